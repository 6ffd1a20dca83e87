//! `cargo xtask bench`: measures release builds, and sets each figure beside its goal.

mod bmh_ownerref;
mod damage;
mod delete_guard;
mod deletes;
mod dumps;
mod families;
mod guestoptions_gc;
mod idle;
mod latency;
mod nodepool_mirror_cleaner;
mod ownerref_migrator;
mod publish_controller;
mod questions;
mod realistic;
mod report;
mod runs;
mod simulator;

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, ensure};
use harness::{Binary, Controller, Plane, eventually_within};

pub use self::report::{Report, percentile};
use crate::{narrate, workspace};

/// The program that plays the baselines.
const BARE: &str = "bare";

type Benchmark = fn(&Options, &mut Report) -> Result<()>;

#[rustfmt::skip]
const BENCHMARKS: &[(&str, Benchmark)] = &[
    ("ownerref-migrator", ownerref_migrator::measure),
    ("bmh-ownerref", bmh_ownerref::measure),
    ("nodepool-mirror-cleaner", nodepool_mirror_cleaner::measure),
    ("guestoptions-gc", guestoptions_gc::measure),
    ("publish-controller", publish_controller::measure),
    ("delete-guard", delete_guard::measure),
];

/// What to measure.
#[derive(Clone, clap::Args)]
pub struct Options {
    /// Only this controller
    controller: Option<String>,
    /// Only these parts
    #[arg(
        long,
        value_delimiter = ',',
        default_value = "idle,latency,dumps,realistic-dumps,realistic,damage,questions,deletes,simulator,size,tenfold"
    )]
    parts: Vec<Part>,
    /// Multiply each benchmark's usual size by this
    #[arg(long, default_value_t = 1.0)]
    pub scale: f64,
    /// Measure the programs that are in target/release, and build none
    #[arg(long)]
    no_build: bool,
    /// Write the realistic cluster's dumps into this folder, and leave them there for profiling
    #[arg(long, value_name = "FOLDER")]
    keep: Option<PathBuf>,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Part {
    /// On an empty cluster
    Idle,
    /// From a change to its write
    Latency,
    /// `check --from`, which needs no cluster
    Dumps,
    /// The commands on dumps of a realistic cluster, which need no cluster
    RealisticDumps,
    /// The commands on a realistic cluster
    Realistic,
    /// The migrator's memory when every reference is broken, and the scans of `--collect`
    Damage,
    /// `impact`, `tree` and `why`
    Questions,
    /// `delete`, beside `impact` and `kubectl delete`
    Deletes,
    /// The simulator alone, which needs no cluster
    Simulator,
    /// At the usual size
    Size,
    /// At the usual size, and then at ten times it
    Tenfold,
}

impl Options {
    /// How many objects to use where `usual` is the usual number.
    pub fn size(&self, usual: usize) -> usize {
        ((usual as f64 * self.scale).round() as usize).max(1)
    }

    /// The most memory that may be used, where `usual` is the goal at the usual size.
    fn memory(&self, usual: f64) -> f64 {
        usual * self.scale.max(1.0)
    }
}

/// Runs one controller's benchmarks, or all.
pub fn run(options: &Options) -> Result<()> {
    ensure!(options.scale > 0.0 && options.scale.is_finite(), "--scale must be above 0");
    let benchmarks = workspace::select(BENCHMARKS, options.controller.as_deref())?;
    let names = workspace::names(&benchmarks);
    let packages = names.iter().chain([&BARE]).flat_map(|name| ["--package", name]);
    let programs = names.iter().chain([&BARE]).flat_map(|name| workspace::programs(name));
    if !options.no_build {
        workspace::cargo(&workspace::shell()?)
            .args(["build", "--release"])
            .args(packages)
            .args(programs.flat_map(|name| ["--bin", name]))
            .run()?;
    }
    harness::use_release_binaries();

    let wants = |part| options.parts.contains(&part);
    if wants(Part::Idle) {
        section("On an empty cluster", |report| idle::measure(&names, report));
    }
    if wants(Part::Latency) {
        section("From change to write", |report| {
            names.iter().for_each(|name| latency::measure(name, report))
        });
    }
    let wants_of_migrator = |part| wants(part) && names.contains(&harness::migrator::NAME);
    if wants_of_migrator(Part::Dumps) {
        section("A dump", |report| dumps::measure(options, report))?;
    }
    if wants_of_migrator(Part::RealisticDumps) {
        section("A realistic cluster's dumps", |report| {
            realistic::dumps::measure(options, report)
        })?;
    }
    if wants_of_migrator(Part::Realistic) {
        section("A realistic cluster", |report| realistic::live::measure(options, report));
    }
    if wants_of_migrator(Part::Damage) {
        section("A damaged cluster", |report| damage::measure(options, report));
    }
    if wants_of_migrator(Part::Questions) {
        section("impact, tree and why", |report| questions::measure(options, report));
    }
    if wants_of_migrator(Part::Deletes) {
        section("delete", |report| deletes::measure(options, report));
    }
    if wants_of_migrator(Part::Simulator) {
        section("The simulator", |report| simulator::measure(options, report))?;
    }
    for (name, benchmark) in benchmarks.iter().filter(|_| wants(Part::Size) || wants(Part::Tenfold))
    {
        let usual =
            section(name, |report| benchmark(options, report).map(|()| report.work.clone()))?;
        if wants(Part::Tenfold) {
            section(&format!("{name}, ten times the size"), |report| {
                benchmark(&Options { scale: options.scale * 10.0, ..options.clone() }, report)?;
                for ((work, large), (_, usual)) in report.work.clone().into_iter().zip(usual) {
                    let what = format!("{work}: CPU, as a multiple of that at the usual size");
                    report.at_most(&what, large / usual, "", 11.0);
                }
                anyhow::Ok(())
            })?;
        }
    }
    Ok(())
}

fn bare(plane: &Plane) -> Binary {
    Binary::new(BARE).kubeconfig(plane.kubeconfig())
}

/// Waits until a metric reaches `count`, for as long as the largest size can take.
fn reach(controller: &Controller, metric: &str, labels: &[(&str, &str)], count: usize) {
    eventually_within(Duration::from_secs(3600), &format!("{metric} reaches {count}"), || {
        let value = controller.metric(metric, labels);
        if value >= count as f64 { Ok(()) } else { Err(format!("it is {value}")) }
    });
}

/// Waits until `count` writes have been done for this reason.
fn written(controller: &Controller, reason: &str, count: usize) {
    reach(controller, "kinship_writes_total", &[("reason", reason), ("outcome", "done")], count);
}

fn section<T>(title: &str, measure: impl FnOnce(&mut Report) -> T) -> T {
    narrate::title(title);
    let mut report = Report::default();
    let outcome = measure(&mut report);
    report.print();
    outcome
}
