//! 100,000 ConfigMaps with 1,000 owners: `check`, the controller at rest, and `fix`, each beside
//! its baseline. Then the controller with 500 CRDs.

use std::time::Duration;

use anyhow::Result;
use harness::migrator::{NAME, child};
use harness::process::Usage;
use harness::{Binary, Crd, Kind, Object, Output, Plane, json};

use super::{Options, Report, bare, median, reach};

const OBJECTS: usize = 100_000;
const PER_OWNER: usize = 100;
const CRDS: usize = 500;
const NAMESPACE: &str = "bench";
const PEER: &str = "kubectl-check-ownerreferences";
const CONCURRENCY: &str = "16";
/// Each timed command runs this often, in turn with its baseline, and the median counts.
const RUNS: usize = 3;

pub fn measure(options: &Options, report: &mut Report) -> Result<()> {
    let size = options.size(OBJECTS).next_multiple_of(10 * PER_OWNER);
    // Beyond the usual size a list takes long enough to need no median.
    let is_large = size > OBJECTS;
    let runs = if is_large { 1 } else { RUNS };
    let small = populated(size / 10);
    let small_rest = at_rest(&small, size / 10, report).rss_mib;
    fix(&small, size / 10, runs, report);
    drop(small);

    let plane = populated(size);
    check_beside_its_peers(&plane, size, runs, report);
    let Usage { rss_mib: rest, cpu, .. } = at_rest(&plane, size, report);
    report.cpu("The controller's start and first audit", cpu);
    let what = "At rest, as a multiple of the memory at a tenth of the size";
    report.at_most(what, rest / small_rest, "", 1.25);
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

fn owner(number: usize) -> String {
    format!("owner-{number:06}")
}

fn children(owner: String) -> impl Iterator<Item = String> {
    (0..PER_OWNER).map(move |number| format!("{owner}-child-{number:03}"))
}

/// A plane with `size` children.
fn populated(size: usize) -> Plane {
    let plane = Plane::builder().no_audit().start();
    plane.create(&Kind::NAMESPACE.named("", NAMESPACE));
    let first = plane.create(&Kind::CONFIG_MAP.named(NAMESPACE, &owner(0)));
    let content = json!({"metadata": {"labels": {"app": "bench"}}, "data": {"key": "value"}});
    let child = |name: String| child(NAMESPACE, &name, &[first.reference()]).with(content.clone());
    let mut family = plane.create_all(children(owner(0)).map(child));
    family.push(first);
    plane.replicate(&family, &owner(0), (1..size / PER_OWNER).map(owner));
    plane
}

fn admin(plane: &Plane) -> Binary {
    Binary::new(NAME).kubeconfig(plane.kubeconfig())
}

fn check_beside_its_peers(plane: &Plane, size: usize, runs: usize, report: &mut Report) {
    let peer = harness::assets::on_path(PEER)
        .map(|path| Binary::at(path).kubeconfig(plane.kubeconfig()).home(plane.folder()));
    let (mut ours, mut theirs, mut raw) = (Vec::new(), Vec::new(), Vec::new());
    for _ in 0..runs {
        ours.push(admin(plane).exec(&["check"]).expect(0));
        theirs.extend(peer.iter().map(|peer| peer.exec(&[]).expect(0)));
        raw.push(bare(plane).exec(&["page", &plane.collection(Kind::CONFIG_MAP, "")]).expect(0));
    }
    report.figure("Objects", size as f64, "");
    let mut figures = |name, runs: &[Output]| {
        let cpu = median(runs, |run| run.usage.cpu);
        let peak = runs.iter().map(|run| run.usage.peak_mib).fold(0.0, f64::max);
        let wall = median(runs, |run| run.wall).as_secs_f64();
        match name {
            "check" => report.cpu(name, cpu),
            _ => report.figure(&format!("{name}: CPU"), cpu.as_secs_f64(), "s"),
        }
        report.figure(&format!("{name}: peak memory"), peak, "MiB");
        report.figure(&format!("{name}: wall time"), wall, "s");
        (cpu.as_secs_f64(), peak, wall)
    };
    let (cpu, peak, wall) = figures("check", &ours);
    if theirs.is_empty() {
        eprintln!("  NOT MEASURED: {PEER} is not on PATH");
    } else {
        let (their_cpu, their_peak, _) = figures(PEER, &theirs);
        report.at_most("check: CPU, as a share of the peer's", cpu / their_cpu, "", 0.1);
        report.at_most("check: peak memory, as a share of the peer's", peak / their_peak, "", 0.1);
    }
    let raw = median(&raw, |run| run.wall).as_secs_f64();
    report.figure("Paging the raw metadata: wall time", raw, "s");
    report.at_most("check: wall time, as a share of that", wall / raw, "", 1.0);
}

fn at_rest(plane: &Plane, size: usize, report: &mut Report) -> Usage {
    let usage = audited(plane, size);
    report.at_most(&format!("The controller at rest, {size} objects"), usage.rss_mib, "MiB", 30.0);
    report.figure("Its peak, in the audit", usage.peak_mib, "MiB");
    usage
}

/// What the controller has used once every type is listed, and one audit has come and gone.
fn audited(plane: &Plane, size: usize) -> Usage {
    // A short interval saves waiting for the first audit, but a long list would see several.
    let interval = if size > OBJECTS { "--audit-interval=1h" } else { "--audit-interval=15s" };
    let release = plane.release(NAME).name("bench").install();
    let migrator = release.run_unready(&[interval]);
    reach(&migrator, "kinship_ready", &[], 1);
    reach(&migrator, "kinship_audit_timestamp_seconds", &[], 1);
    std::thread::sleep(Duration::from_secs(2));
    migrator.usage()
}

/// Bare patches break every reference, and `fix` mends them.
fn fix(plane: &Plane, size: usize, runs: usize, report: &mut Report) {
    let collection = plane.collection(Kind::CONFIG_MAP, NAMESPACE);
    let names = (0..size / PER_OWNER).map(owner).flat_map(children);
    let paths: String = names.map(|name| format!("{collection}/{name}\n")).collect();
    let path = "/metadata/ownerReferences/0/apiVersion";
    let patch = json!([{"op": "replace", "path": path, "value": "v1alpha1"}]).to_string();
    let (mut theirs, mut ours) = (Vec::new(), Vec::new());
    for _ in 0..runs {
        theirs.push(bare(plane).stdin(&*paths).exec(&["patch", CONCURRENCY, &patch]).expect(0));
        let fixed =
            admin(plane).exec(&["fix", "--yes", "--qps=0", "--concurrency", CONCURRENCY]).expect(0);
        assert!(fixed.stderr.contains(&format!("{size} writes sent")));
        ours.push(fixed);
    }
    let [bare, wall] = [&theirs, &ours].map(|runs| median(runs, |run| run.wall).as_secs_f64());
    report.figure(&format!("{size} bare patches"), bare, "s");
    report.figure("fix, for as many references", wall, "s");
    report.at_most("fix, as a multiple of the bare patches", wall / bare, "", 1.25);
    report.cpu("fix", median(&ours, |run| run.usage.cpu));
    report.figure("fix: peak memory", ours[0].usage.peak_mib, "MiB");
}

fn many_crds(count: usize, report: &mut Report) {
    let plane = Plane::builder().no_audit().start();
    let crd = |n| {
        Crd::new(&format!("g{}.example.com", n / 10), &format!("Kind{n}"), &format!("kind{n}s"))
    };
    plane.install(&(0..count).map(crd).collect::<Vec<_>>());
    let usage = audited(&plane, 0);
    report.figure(&format!("The controller at rest, {count} CRDs"), usage.rss_mib, "MiB");
    report.figure("Its peak", usage.peak_mib, "MiB");
    report.figure("Its CPU time to start and audit", usage.cpu.as_secs_f64(), "s");
}
