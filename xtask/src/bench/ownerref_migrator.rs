//! 100,000 ConfigMaps with 1,000 owners: `check`, the controller at rest, and `fix`, each beside
//! its baseline. Then the controller with 500 CRDs.

use std::time::{Duration, Instant};

use anyhow::Result;
use harness::migrator::{NAME, child, page_raw_metadata};
use harness::{Binary, Controller, Crd, Kind, Object, Output, Plane, Value, Verb, json};

use super::{Options, Report, percentile};

const OBJECTS: usize = 100_000;
const PER_OWNER: usize = 100;
const CRDS: usize = 500;
const NAMESPACE: &str = "bench";
const PEER: &str = "kubectl-check-ownerreferences";
const CONCURRENCY: usize = 16;
/// Each timed command runs this often, in turn with its baseline, and the median counts.
const RUNS: usize = 3;

pub fn measure(options: &Options, report: &mut Report) -> Result<()> {
    let size = options.size(OBJECTS).max(10 * PER_OWNER);
    let (small_rest, small_cpu) = {
        let plane = populated(size / 10);
        let rest = at_rest(&plane, size / 10, report);
        let cpu = median((0..RUNS).map(|_| check(&plane).usage.cpu));
        fix(&plane, report);
        (rest, cpu)
    };
    {
        let plane = populated(size);
        let cpu = check_beside_its_peers(&plane, size, report);
        report.at_most(
            "check: CPU, as a multiple of that at a tenth of the size",
            cpu / small_cpu,
            "",
            11.0,
        );
        let rest = at_rest(&plane, size, report);
        report.at_most(
            "At rest, as a multiple of the memory at a tenth of the size",
            rest / small_rest,
            "",
            1.25,
        );
        plane.start_manager(&["--controllers=garbage-collector-controller"]);
        std::thread::sleep(Duration::from_secs(20));
        let collector = plane.collector_usage().rss_mib;
        report.figure("kube-controller-manager with only its collector", collector, "MiB");
        report.at_most("At rest, as a share of that", rest / collector, "", 0.1);
    }
    many_crds(options.size(CRDS), report);
    Ok(())
}

/// A plane with `size` children. Making them is slow, so its data is kept under `target/`.
fn populated(size: usize) -> Plane {
    let plane = Plane::builder()
        .data(harness::target().join(format!("bench/migrator-{size}")))
        .no_audit()
        .start();
    let ensure = |object: Value| plane.find(&object).unwrap_or_else(|| plane.create(&object));
    ensure(Kind::NAMESPACE.named("", NAMESPACE));
    for index in 0..size / PER_OWNER {
        let owner = ensure(Kind::CONFIG_MAP.named(NAMESPACE, &format!("owner-{index:05}")));
        if owner["data"].is_null() {
            let name = |n| format!("{}-child-{n:03}", owner.name());
            let children = (0..PER_OWNER).map(|n| child(NAMESPACE, &name(n), &[owner.reference()]));
            let content =
                json!({"metadata": {"labels": {"app": "bench"}}, "data": {"key": "value"}});
            // An interrupted run may have made some of them.
            plane.bulk(
                CONCURRENCY,
                children.map(|c| (Verb::ForceApply("bench"), c.with(content.clone()))),
            );
            plane.merge(&owner, json!({"data": {"children": "made"}}));
        }
    }
    plane
}

fn admin(plane: &Plane) -> Binary {
    Binary::new(NAME).kubeconfig(plane.kubeconfig())
}

fn check(plane: &Plane) -> Output {
    admin(plane).exec(&["check"]).expect(0)
}

/// Gives our CPU time.
fn check_beside_its_peers(plane: &Plane, size: usize, report: &mut Report) -> f64 {
    let peer = harness::assets::on_path(PEER)
        .map(|path| Binary::at(path).kubeconfig(plane.kubeconfig()).home(plane.folder()));
    let (mut ours, mut theirs, mut raw) = (Vec::new(), Vec::new(), Vec::new());
    for _ in 0..RUNS {
        ours.push(check(plane));
        theirs.extend(peer.iter().map(|peer| peer.exec(&[]).expect(0)));
        let start = Instant::now();
        page_raw_metadata(plane, &plane.collection(Kind::CONFIG_MAP, ""));
        raw.push(start.elapsed());
    }
    let mut figures = |name: &str, runs: &[Output]| {
        let cpu = median(runs.iter().map(|run| run.usage.cpu));
        let peak = runs.iter().map(|run| run.usage.peak_mib).fold(0.0, f64::max);
        let wall = median(runs.iter().map(|run| run.wall));
        report.figure(&format!("{name}, {size} objects: CPU"), cpu, "s");
        report.figure(&format!("{name}: peak memory"), peak, "MiB");
        report.figure(&format!("{name}: wall time"), wall, "s");
        (cpu, peak, wall)
    };
    let (cpu, peak, wall) = figures("check", &ours);
    if theirs.is_empty() {
        eprintln!("  NOT MEASURED: {PEER} is not on PATH");
    } else {
        let (their_cpu, their_peak, _) = figures(PEER, &theirs);
        report.at_most("check: CPU, as a share of the peer's", cpu / their_cpu, "", 0.1);
        report.at_most("check: peak memory, as a share of the peer's", peak / their_peak, "", 0.1);
    }
    let raw = median(raw.into_iter());
    report.figure("Paging the raw metadata: wall time", raw, "s");
    report.at_most("check: wall time, as a share of that", wall / raw, "", 1.0);
    cpu
}

/// The resident memory once every type is listed and an audit has come and gone.
fn at_rest(plane: &Plane, size: usize, report: &mut Report) -> f64 {
    let migrator = audited(plane);
    let usage = migrator.usage();
    report.at_most(&format!("The controller at rest, {size} objects"), usage.rss_mib, "MiB", 30.0);
    report.figure("Its peak, in the audit", usage.peak_mib, "MiB");
    usage.rss_mib
}

fn audited(plane: &Plane) -> Controller {
    let migrator = plane.release(NAME).name("bench").install().run(&["--audit-interval=15s"]);
    migrator.wait_metric("kinship_audit_timestamp_seconds", &[], |time| time > 0.0);
    std::thread::sleep(Duration::from_secs(2));
    migrator
}

/// Bare patches break every reference, and `fix` mends them.
fn fix(plane: &Plane, report: &mut Report) {
    let maps = plane.list(Kind::CONFIG_MAP, NAMESPACE);
    let children: Vec<_> = maps.into_iter().filter(|map| !map.owners().is_empty()).collect();
    let patch = json!([{"op": "replace", "path": "/metadata/ownerReferences/0/apiVersion", "value": "v1alpha1"}]);
    let (mut bare, mut ours) = (Vec::new(), Vec::new());
    for _ in 0..RUNS {
        let start = Instant::now();
        plane.bulk(
            CONCURRENCY,
            children.iter().map(|child| (Verb::Patch(patch.clone()), child.clone())),
        );
        bare.push(start.elapsed());
        let fixed = admin(plane)
            .exec(&["fix", "--yes", "--qps=0", &format!("--concurrency={CONCURRENCY}")])
            .expect(0);
        assert!(fixed.stderr.contains(&format!("{} writes sent", children.len())));
        ours.push(fixed.wall);
    }
    let (bare, ours) = (median(bare.into_iter()), median(ours.into_iter()));
    report.figure(&format!("{} bare patches", children.len()), bare, "s");
    report.figure("fix, for as many references", ours, "s");
    report.at_most("fix, as a multiple of the bare patches", ours / bare, "", 1.25);
}

fn many_crds(count: usize, report: &mut Report) {
    let plane = Plane::builder().no_audit().start();
    let crd = |n| {
        Crd::new(&format!("g{}.example.com", n / 10), &format!("Kind{n}"), &format!("kind{n}s"))
    };
    plane.install(&(0..count).map(crd).collect::<Vec<_>>());
    let usage = audited(&plane).usage();
    report.figure(&format!("The controller at rest, {count} CRDs"), usage.rss_mib, "MiB");
    report.figure("Its peak", usage.peak_mib, "MiB");
    report.figure("Its CPU time to start and audit", usage.cpu.as_secs_f64(), "s");
}

fn median(samples: impl Iterator<Item = Duration>) -> f64 {
    percentile(&samples.collect::<Vec<_>>(), 50).as_secs_f64()
}
