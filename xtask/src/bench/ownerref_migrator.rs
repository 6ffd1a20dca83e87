//! 100,000 ConfigMaps with 1,000 owners: `check`, the controller at rest, and `fix`, each beside
//! its baseline. Then the controller with 500 CRDs.

use std::time::{Duration, Instant};

use anyhow::Result;
use harness::migrator::NAME;
use harness::process::Usage;
use harness::{Kind, Output, Plane, json};

use super::families::{self, CRDS, Families, NAMESPACE, OBJECTS, PER_OWNER, admin, pages, peer};
use super::runs::{RUNS, in_turn};
use super::{Options, Report, bare, reach};

const PEER: &str = "kubectl-check-ownerreferences";
const CONCURRENCY: &str = "16";

pub fn measure(options: &Options, report: &mut Report) -> Result<()> {
    let size = options.size(OBJECTS).next_multiple_of(10 * PER_OWNER);
    // Beyond the usual size a list takes long enough to need no median.
    let is_large = size > OBJECTS;
    let runs = if is_large { 1 } else { RUNS };
    let small = populated(size / 10);
    let small_rest = Start::of(&small).report_memory(size / 10, report);
    fix(&small, Families::of(size / 10), runs, report);
    drop(small);

    let plane = populated(size);
    let pages = check_beside_its_peers(&plane, size, runs, report);
    // The API server's pace changes as it runs, so the baseline is timed on both sides.
    let check = || admin(&plane).exec(&["check"]).expect(0).wall.as_secs_f64();
    let (before, start, after) = (check(), Start::of(&plane), check());
    let rest = start.report_memory(size, report);
    let what = "At rest, as a multiple of the memory at a tenth of the size";
    report.at_most(what, rest / small_rest, "", 1.25);
    report.cpu("The controller's start and first audit", start.usage.cpu);
    report.at_most("Its pages, as a multiple of check's", start.pages / pages, "", 1.0);
    report.figure("It is ready after", start.ready, "s");
    report.figure("check, just before: wall time", before, "s");
    report.figure("check, just after: wall time", after, "s");
    let multiple = start.ready / before.midpoint(after);
    report.at_most("Ready, as a multiple of their mean", multiple, "", 1.3);
    if is_large {
        return Ok(());
    }
    plane.start_manager(&["--controllers=garbage-collector-controller"]);
    std::thread::sleep(Duration::from_secs(20));
    let collector = plane.collector_usage().rss_mib;
    report.figure("kube-controller-manager with only its collector", collector, "MiB");
    report.at_most("At rest, as a share of that", rest / collector, "", 0.1);
    drop(plane);

    many_crds(options.size(CRDS), report);
    Ok(())
}

fn populated(size: usize) -> Plane {
    let plane = families::plane();
    Families::of(size).create(&plane);
    plane
}

/// Gives how many pages of ConfigMaps `check` reads.
fn check_beside_its_peers(plane: &Plane, size: usize, runs: usize, report: &mut Report) -> f64 {
    let (collection, read) = (plane.collection(Kind::CONFIG_MAP, ""), std::cell::Cell::new(0.0));
    let check = || {
        let before = pages(plane, "configmaps");
        let output = admin(plane).exec(&["check"]).expect(0);
        read.set(pages(plane, "configmaps") - before);
        output
    };
    let raw = || bare(plane).stdin(&*collection).exec(&["pages", "1"]).expect(0);
    let theirs = peer(plane, PEER).map(|peer| move || peer.exec(&[]).expect(0));
    let mut commands: Vec<&dyn Fn() -> Output> = vec![&check, &raw];
    commands.extend(theirs.iter().map(|it| it as &dyn Fn() -> Output));
    let costs = in_turn(runs, &commands);

    let (ours, raw) = (costs[0], costs[1].wall);
    report.figure("Objects", size as f64, "");
    report.cpu("check", Duration::from_secs_f64(ours.cpu));
    report.figure("check: peak memory", ours.peak, "MiB");
    report.figure("check: wall time", ours.wall, "s");
    if let Some(theirs) = costs.get(2).map(|cost| cost.report(PEER, report)) {
        report.at_most("check: CPU, as a share of the peer's", ours.cpu / theirs.cpu, "", 0.1);
        let peak = ours.peak / theirs.peak;
        report.at_most("check: peak memory, as a share of the peer's", peak, "", 0.1);
    }
    report.figure("Paging the raw metadata: wall time", raw, "s");
    report.at_most("check: wall time, as a share of that", ours.wall / raw, "", 1.0);
    read.get()
}

/// The controller, until every type is listed and one audit has come and gone.
struct Start {
    usage: Usage,
    /// In seconds.
    ready: f64,
    /// Of ConfigMaps.
    pages: f64,
}

impl Start {
    fn of(plane: &Plane) -> Self {
        let release = plane.release(NAME).name("bench").install();
        let (before, start) = (pages(plane, "configmaps"), Instant::now());
        // The first audit comes after one interval. A short one saves waiting for it.
        let migrator = release.run_unready(&["--audit-interval=15s"]);
        // `reach` looks too seldom to time this.
        while !migrator.ready() {
            assert!(migrator.exited().is_none(), "it has ended:\n{}", migrator.tail(20));
            std::thread::sleep(Duration::from_millis(50));
        }
        let ready = start.elapsed().as_secs_f64();
        reach(&migrator, "kinship_audit_timestamp_seconds", &[], 1);
        std::thread::sleep(Duration::from_secs(2));
        Self { usage: migrator.usage(), ready, pages: pages(plane, "configmaps") - before }
    }

    /// Gives the memory at rest.
    fn report_memory(&self, size: usize, report: &mut Report) -> f64 {
        let Usage { rss_mib, peak_mib, .. } = self.usage;
        report.at_most(&format!("The controller at rest, {size} objects"), rss_mib, "MiB", 30.0);
        report.at_most("Its peak, in the audit", peak_mib, "MiB", 128.0);
        rss_mib
    }
}

/// Bare patches break every reference, and `fix` mends them.
fn fix(plane: &Plane, families: Families, runs: usize, report: &mut Report) {
    let (collection, size) = (plane.collection(Kind::CONFIG_MAP, NAMESPACE), families.dependents);
    let names = (0..families.owners()).flat_map(|number| families.dependents_of(number));
    let paths: String = names.map(|name| format!("{collection}/{name}\n")).collect();
    let path = "/metadata/ownerReferences/0/apiVersion";
    let patch = json!([{"op": "replace", "path": path, "value": "v1alpha1"}]).to_string();
    let patches = || bare(plane).stdin(&*paths).exec(&["patch", CONCURRENCY, &patch]).expect(0);
    let fix = || {
        let fixed =
            admin(plane).exec(&["fix", "--yes", "--qps=0", "--concurrency", CONCURRENCY]).expect(0);
        assert!(fixed.stderr.contains(&format!("{size} writes sent")));
        fixed
    };
    let [bare, fix] = in_turn(runs, &[&patches, &fix])[..] else { unreachable!() };
    report.figure(&format!("{size} bare patches"), bare.wall, "s");
    report.figure("fix, for as many references", fix.wall, "s");
    report.figure("fix, as a multiple of the bare patches", fix.wall / bare.wall, "");
    report.cpu("fix", Duration::from_secs_f64(fix.cpu));
    report.figure("fix: peak memory", fix.peak, "MiB");
}

fn many_crds(count: usize, report: &mut Report) {
    let plane = families::plane();
    families::install_crds(&plane, count);
    let usage = Start::of(&plane).usage;
    report.figure(&format!("The controller at rest, {count} CRDs"), usage.rss_mib, "MiB");
    report.figure("Its peak", usage.peak_mib, "MiB");
    report.figure("Its CPU time to start and audit", usage.cpu.as_secs_f64(), "s");
}
