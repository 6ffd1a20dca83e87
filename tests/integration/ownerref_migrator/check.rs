//! `check`, and the controller's audit.

use std::sync::atomic::{AtomicBool, Ordering};

use harness::Propagation;
use harness::migrator::{GADGET, controlling, owned};

use super::*;

fn findings(output: &Output) -> Vec<String> {
    let mut findings: Vec<_> = output
        .json()
        .iter()
        .map(|f| format!("{} {}", f.text("/name"), f.text("/finding")))
        .collect();
    findings.sort();
    findings
}

#[test]
fn it_reports_each_finding_and_nothing_else() {
    let plane = STILL.get();
    let (namespace, other) = (plane.namespace("check"), plane.namespace("other"));
    let mine = json!({"metadata": {"labels": {"test": namespace}}});
    let create = |object: Value| plane.create(&object.with(mine.clone()));
    let map = |name, references: &[Value]| create(child(&namespace, name, references));
    // The owners are outside the selector, and must be found all the same.
    let owner = plane.create(&WIDGET.named(&namespace, "owner"));
    let stranger = plane.create(&WIDGET.named(&other, "stranger"));
    let gadget = plane.create(&GADGET.named("", &other));
    let changed = |patch| [owner.reference().with(patch)];

    map("healthy", &[owner.reference(), gadget.reference()]);
    map("lower-case", &changed(json!({"kind": "widget"})));
    map("stale", &[at(&owner, OLD)]);
    let unserved = map("unserved", &[controlling(at(&owner, UNSERVED))]);
    map("group", &[at(&owner, "old.example.com/v2")]);
    map("kind", &changed(json!({"apiVersion": "v1", "kind": "Secret"})));
    map("missing", &[ghost("gone").reference()]);
    map("typeless", &[ghost("gone").reference().with(json!({"kind": "Relic"}))]);
    map("restored", &[ghost("owner").reference()]);
    map("across", &[stranger.reference()]);
    map("twice", &[owner.reference(), controlling(owner.reference())]);
    create(owned(GADGET.named("", &namespace), &[owner.reference()]));
    let hen = map("hen", &[]);
    plane.merge(&hen, owned(json!({}), &[map("egg", &[hen.reference()]).reference()]));
    let stuck = create(WIDGET.named(&namespace, "stuck"));
    map("blocker", &[controlling(stuck.reference())]);
    plane.delete_with(&stuck, Propagation::Foreground);
    // This one's dependent is on its way out, so the collector has nothing left to do.
    let patient = create(WIDGET.named(&namespace, "patient"));
    let slow =
        child(&namespace, "slow", &[controlling(patient.reference()), ghost("gone").reference()]);
    plane.delete(&create(slow.with(json!({"metadata": {"finalizers": ["example.com/slow"]}}))));
    plane.delete_with(&patient, Propagation::Foreground);

    let selector = format!("--selector=test={namespace}");
    let check = |flags: &[&str]| {
        admin(&plane).exec(&[&["check", &selector, "--stuck-after=0s"], flags].concat())
    };
    let output = check(&["-o", "json", "--qps", "100", "--burst", "200"]).expect(3);
    let mut expected = vec![
        "across cross-namespace".to_owned(),
        "egg cycle".into(),
        "group wrong-type".into(),
        "hen cycle".into(),
        "kind wrong-type".into(),
        "missing missing-owner".into(),
        "restored uid-mismatch".into(),
        "stale stale-version".into(),
        "patient stuck-terminating".into(),
        "slow stuck-terminating".into(),
        "stuck stuck-owner".into(),
        "stuck stuck-terminating".into(),
        "twice duplicate".into(),
        "typeless missing-owner".into(),
        "unserved unserved-version".into(),
        format!("{namespace} namespaced-owner"),
    ];
    expected.sort();
    assert_eq!(findings(&output), expected);

    let line = output.json().into_iter().find(|line| line["name"] == "unserved").unwrap();
    assert!(["message", "consequence", "remedy"].iter().all(|field| line[field].is_string()));
    let rest = line.with(json!({"message": null, "consequence": null, "remedy": null}));
    assert_eq!(
        rest,
        json!({
            "resource": {"group": "", "version": "v1", "resource": "configmaps"},
            "kind": {"group": "", "version": "v1", "kind": "ConfigMap"},
            "namespace": namespace, "name": "unserved", "ownerReference": unserved.owners()[0],
            "level": "Error", "finding": "unserved-version",
        })
    );
    let table = check(&["--fail-on=never"]).expect(0).stdout;
    assert_has(&table, &["OWNER_UID", "Warning cycle: 2", "Remedy:", "9 errors and 7 warnings"]);

    let migrator =
        plane.release(NAME).install().run(&[&selector, "--dry-run", "--audit-interval=1s"]);
    migrator.wait_metric("kinship_findings", &[("finding", "missing-owner")], |count| count == 2.0);
    assert_eq!(migrator.metric("kinship_findings", &[("finding", "cycle")]), 2.0);
    migrator
        .wait_metric("kinship_findings", &[("finding", "stuck-terminating")], |count| count == 3.0);
}

#[test]
fn many_findings_of_one_cause_are_one_paragraph_and_warnings_fail_only_when_asked() {
    let plane = STILL.get();
    let namespace = plane.namespace("many");
    let owner = plane.create(&WIDGET.named(&namespace, "owner"));
    assert_has(
        &exec(&plane, &namespace, "check --fail-on=warning").expect(0).stdout,
        &["0 errors and 0 warnings"],
    );
    plane.create_all((0..120).map(|n| child(&namespace, &format!("map-{n}"), &[at(&owner, OLD)])));
    let table = exec(&plane, &namespace, "check").expect(0).stdout;
    assert_has(&table, &["120  configmaps owned by example.com/v1 Widget"]);
    assert_eq!(table.matches("Consequence:").count(), 1);
    exec(&plane, &namespace, "check --fail-on=warning").expect(3);
    exec(&plane, &namespace, "check --fail-on=warning --owner-group=apps").expect(0);
}

#[test]
fn a_busy_cluster_gives_no_false_alarm() {
    let plane = PLANE.get();
    let (namespace, done) = (plane.namespace("busy"), AtomicBool::new(false));
    let outputs = std::thread::scope(|threads| {
        threads.spawn(|| {
            for n in (0..2000).take_while(|_| !done.load(Ordering::Relaxed)) {
                let owner = plane.create(&WIDGET.named(&namespace, &format!("owner-{}", n % 2)));
                plane.create(&child(
                    &namespace,
                    &format!("map-{n}"),
                    &[controlling(owner.reference())],
                ));
                plane.delete(&owner);
                std::thread::sleep(std::time::Duration::from_millis(20));
            }
        });
        let outputs = [(); 3].map(|()| exec(&plane, &namespace, "check -o json"));
        done.store(true, Ordering::Relaxed);
        outputs
    });
    for output in outputs {
        assert_eq!(findings(&output.expect(0)), [""; 0]);
    }
}

#[test]
fn what_a_slow_collector_is_working_through_is_no_finding() {
    let plane = STILL.get();
    let namespace = plane.namespace("slow");
    let [back, fore] = ["back", "fore"].map(|name| plane.create(&WIDGET.named(&namespace, name)));
    let owner = |n: usize| controlling([&back, &fore][n % 2].reference());
    let children =
        plane.create_all((0..60).map(|n| child(&namespace, &format!("map-{n}"), &[owner(n)])));
    plane.delete(&back);
    plane.delete_with(&fore, Propagation::Foreground);

    // The test plays the collector, and outlasts the scan.
    let check = admin(&plane).spawn(&["check", "-n", &namespace, "--stuck-after=0s"]);
    for child in &children {
        plane.delete(child);
        std::thread::sleep(std::time::Duration::from_millis(100));
    }
    assert!(check.wait().success(), "{}", check.stdout());
}
