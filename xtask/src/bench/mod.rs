//! `cargo xtask bench`: measures release builds, and sets each figure beside its goal.

mod bmh_ownerref;
mod guestoptions_gc;
mod nodepool_mirror_cleaner;
mod ownerref_migrator;
mod publish_controller;
mod report;

use anyhow::{Result, ensure};

pub use self::report::{Report, percentile};
use crate::{narrate, workspace};

type Benchmark = fn(&Options, &mut Report) -> Result<()>;

#[rustfmt::skip]
const BENCHMARKS: &[(&str, Benchmark)] = &[
    ("ownerref-migrator", ownerref_migrator::measure),
    ("bmh-ownerref", bmh_ownerref::measure),
    ("nodepool-mirror-cleaner", nodepool_mirror_cleaner::run),
    ("guestoptions-gc", guestoptions_gc::benchmark),
    ("publish-controller", publish_controller::benchmark),
];

/// What to measure.
#[derive(clap::Args)]
pub struct Options {
    /// Only this controller
    controller: Option<String>,
    /// Multiply each benchmark's usual size by this
    #[arg(long, default_value_t = 1.0)]
    pub scale: f64,
}

impl Options {
    /// How many objects to use where `usual` is the usual number.
    pub fn size(&self, usual: usize) -> usize {
        ((usual as f64 * self.scale).round() as usize).max(1)
    }
}

/// Runs one controller's benchmark, or all.
pub fn run(options: &Options) -> Result<()> {
    ensure!(options.scale > 0.0 && options.scale.is_finite(), "--scale must be above 0");
    let benchmarks = workspace::select(BENCHMARKS, options.controller.as_deref())?;
    let binaries = benchmarks.iter().map(|(name, _)| format!("--bin={name}"));
    workspace::cargo(&workspace::shell()?).args(["build", "--release"]).args(binaries).run()?;
    harness::use_release_binaries();
    for (name, benchmark) in benchmarks {
        narrate::title(name);
        let mut report = Report::default();
        let outcome = benchmark(options, &mut report);
        report.print();
        outcome?;
    }
    Ok(())
}
