//! A cluster in which every reference is broken, beside the same cluster when it was healthy. Then
//! a hundred owners that a stalled garbage collector leaves in foreground deletion.

use std::time::Duration;

use harness::migrator::{NAME, WIDGET, widgets};
use harness::{Kind, Object, Plane, Propagation};

use super::families::{self, Families, NAMESPACE, OBJECTS, PER_OWNER, admin, owner, pages};
use super::{Options, Report, reach};

const BYTES_PER_FAULT: f64 = 600.0;
const FOREGROUND_OWNERS: usize = 100;

pub fn measure(options: &Options, report: &mut Report) {
    let size = options.size(OBJECTS).next_multiple_of(PER_OWNER);
    report.figure("References", size as f64, "");
    for per_owner in [PER_OWNER, 1] {
        let owner = Kind("example.com/v1", WIDGET.1);
        stale(Families { owner, per_owner, ..Families::of(size) }, options, report);
    }
    foreground(size, report);
}

/// An upgrade of the owners' CRD drops the version that every reference names.
fn stale(families: Families, options: &Options, report: &mut Report) {
    let (plane, crd) = (families::plane(), widgets().versions(&["v1"]));
    plane.install(std::slice::from_ref(&crd));
    families.create(&plane);
    let peak = |arguments: &[&str], code| admin(&plane).exec(arguments).expect(code).usage.peak_mib;
    let (check, fix) = (peak(&["check"], 0), peak(&["fix", "--yes"], 0));
    let run = dry_run(&plane, "healthy", 0);

    plane.serve(crd.name(), &["v2"], "v2");
    let faults = families.dependents;
    let mut compare = |work: &str, healthy: f64, damaged: f64| {
        let what = format!("{work}, {} to an owner", families.per_owner);
        report.figure(&format!("{what}: healthy"), healthy, "MiB");
        // An owner for each reference makes even the healthy cluster another size.
        match families.per_owner {
            PER_OWNER => {
                report.at_most(&format!("{what}: damaged"), damaged, "MiB", options.memory(80.0))
            }
            _ => report.figure(&format!("{what}: damaged"), damaged, "MiB"),
        }
        let per_fault = (damaged - healthy) * f64::from(1 << 20) / faults as f64;
        report.at_most(&format!("{what}: for each fault"), per_fault, "bytes", BYTES_PER_FAULT);
    };
    compare("check", check, peak(&["check"], 3));
    compare("check -o json", check, peak(&["check", "-o", "json"], 3));
    compare("fix --dry-run", fix, peak(&["fix", "--dry-run"], 0));
    compare("run --dry-run", run, dry_run(&plane, "damaged", faults));
    if families.per_owner == PER_OWNER {
        let fixed = admin(&plane).exec(&["fix", "--yes", "--qps=0"]).expect(0);
        assert!(fixed.stderr.contains(&format!("{faults} writes sent")));
        compare("fix", fix, fixed.usage.peak_mib);
        let owners = plane.collection(WIDGET, NAMESPACE);
        plane.raw("DELETE", &owners, None).expect("the owners can be deleted");
        compare("check with the owners gone", check, peak(&["check"], 3));
    }
}

/// The controller's peak, once it has planned a write for each fault and has audited.
fn dry_run(plane: &Plane, name: &str, faults: usize) -> f64 {
    let release = plane.release(NAME).name(name).install();
    let migrator = release.run_unready(&["--dry-run", "--audit-interval=20s", "--qps=0"]);
    reach(&migrator, "kinship_writes_total", &[("outcome", "dry_run")], faults);
    reach(&migrator, "kinship_audit_timestamp_seconds", &[], 1);
    std::thread::sleep(Duration::from_secs(2));
    migrator.usage().peak_mib
}

fn foreground(size: usize, report: &mut Report) {
    let plane = families::plane();
    Families::of(size).create(&plane);
    let namespace = plane.namespace("waiting");
    for number in 0..FOREGROUND_OWNERS {
        let owner = plane.create(&Kind::CONFIG_MAP.named(&namespace, &owner(number)));
        plane.delete_with(&owner, Propagation::Foreground);
        assert!(plane.exists(&owner), "{} does not wait", owner.title());
    }
    // There is no Secret, so each of their lists is one page.
    let before = pages(&plane, "secrets");
    let collect = ["--collect=stalled", "--collect-resources=configmaps", "--grace=0s"];
    let fixed = admin(&plane).exec(&[&["fix", "--yes"], &collect[..]].concat()).expect(0);
    assert!(fixed.stderr.contains(&format!("{FOREGROUND_OWNERS} writes sent")));
    let what = format!("fix --collect, {FOREGROUND_OWNERS} owners in foreground deletion");
    report.figure(&format!("{what}: scans"), pages(&plane, "secrets") - before, "");
    report.figure(&format!("{what}: wall time"), fixed.wall.as_secs_f64(), "s");
}
