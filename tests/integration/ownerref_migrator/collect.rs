//! `--collect`: the only place where the migrator deletes.

use harness::migrator::{controlling, owned};
use harness::{Crd, Fate, Propagation, Proxy, eventually};

use super::*;

#[test]
fn it_finishes_for_a_collector_that_remembers_a_removed_version() {
    let plane = Plane::start();
    let crd = widgets().versions(&["v1"]);
    plane.install(std::slice::from_ref(&crd));
    let [by_fix, by_run] = ["fix", "run"].map(|name| plane.namespace(name));
    let family = |namespace: &str, name: &str| {
        let widget = |name: &str, owners: &[Value]| {
            plane.create(&owned(Kind(OLD, "Widget").named(namespace, name), owners))
        };
        let owner = widget(name, &[]);
        let dependent = widget(&format!("{name}-child"), &[controlling(owner.reference())]);
        [owner, dependent].map(|widget| widget.with(json!({"apiVersion": CURRENT})))
    };
    let families =
        [&by_fix, &by_run].map(|namespace| [family(namespace, "back"), family(namespace, "fore")]);
    plane.start_collector();

    plane.serve(crd.name(), &["v2"], "v2");
    admin(&plane).exec(&["fix", "--yes"]).expect(0);
    // When the collector takes a new Widget away, it has found the new version.
    plane.wait_gone(
        &plane.create(&owned(WIDGET.named(&by_fix, "garbage"), &[ghost("gone").reference()])),
    );
    for [back, fore] in &families {
        plane.delete(&back[0]);
        plane.delete_with(&fore[0], Propagation::Foreground);
    }
    plane.wait_for_collector();
    let check = exec(&plane, &by_fix, "check -o json --stuck-after=1s").expect(3).json();
    let found: Vec<_> =
        check.iter().map(|line| (line.text("/name"), line.text("/finding"))).collect();
    assert_eq!(
        found,
        [("back-child", "missing-owner"), ("fore", "stuck-owner"), ("fore", "stuck-terminating")]
    );

    exec(
        &plane,
        &by_fix,
        "fix --yes --collect=stalled --collect-resources=widgets.example.com --grace=1s",
    )
    .expect(0);
    assert_eq!(plane.list(WIDGET, &by_fix), [] as [Value; 0]);

    assert_eq!(plane.list(WIDGET, &by_run).len(), 3);
    let collect = json!({"mode": "stalled", "resources": ["widgets.example.com"], "grace": "1s"});
    let release =
        plane.release(NAME).values(json!({"collect": collect, "auditInterval": "1s"})).install();
    let _migrator = release.run(&[]);
    families[1].iter().flatten().for_each(|object| plane.wait_gone(object));
    plane.wait_event(&families[1][0][1], "Collected");
}

#[test]
fn it_deletes_nothing_past_its_limits() {
    let plane = Plane::start();
    plane.install(&[widgets(), Crd::new("example.com", "Host", "hosts")]);
    let (namespace, other) = (plane.namespace("limits"), plane.namespace("other"));
    let alive = plane.create(&WIDGET.named(&namespace, "alive"));
    let stranger = plane.create(&WIDGET.named(&other, "stranger"));
    let gone = [ghost("gone").reference()];
    let map = |name, references: &[Value]| plane.create(&child(&namespace, name, references));
    let ignore = json!({"metadata": {"annotations": {"kinship.dev/ignore": "true"}}});
    let kept = [
        map("no-owner", &[]),
        map("live-owner", &[gone[0].clone(), alive.reference()]),
        map("namesake", &[ghost("alive").reference()]),
        map("other-kind", &[alive.reference().with(json!({"apiVersion": "v1", "kind": "Secret"}))]),
        map("other-namespace", &[stranger.reference()]),
        map("type-gone", &[at(&ghost("gone"), "gone.example.com/v1")]),
        map("renamed-group", &[at(&ghost("gone"), "extensions/v1beta1")]),
        plane.create(&child(&namespace, "ignored", &gone).with(ignore)),
        plane.create(&child(&other, "out-of-scope", &gone)),
        plane.create(&owned(Kind::SECRET.named(&namespace, "not-named"), &gone)),
        plane.create(&owned(Kind(OLD, "Host").named(&namespace, "guarded"), &gone)),
    ];
    let guard = refuse(&plane, &plane.namespace("guard"), "DELETE");
    plane.merge(&guard, json!({"metadata": {"labels": {"kinship.dev/guard": "hosts"}}}));
    let (stalled, leaked) = (map("stalled", &gone), map("leaked", &[at(&ghost("gone"), UNSERVED)]));
    let fix = |flags: &str| {
        exec(
            &plane,
            &namespace,
            &format!("fix --collect-resources=configmaps,*.example.com {flags}"),
        )
    };

    assert_has(&fix("--dry-run --collect=all").expect(0).stdout, &["2 writes planned", "Guarded"]);
    assert_has(
        &fix("--yes --collect=all --grace=0s --max-deletes=0").expect(1).stderr,
        &["--max-deletes"],
    );
    plane.wait_event(&stalled, "DeleteBraked");

    // An object that finds a new owner during the grace is not deleted.
    let saved = map("saved", &gone);
    let waiting = admin(&plane).spawn(&[
        "fix",
        "--yes",
        "-n",
        &namespace,
        "--collect=stalled",
        "--collect-resources=configmaps",
        "--grace=6s",
    ]);
    eventually("it waits", || waiting.stderr().contains("Waiting 6s"));
    waiting.freeze();
    assert_untouched(&plane, &[&stalled]);
    let saved = plane.merge(&saved, owned(json!({}), &[alive.reference()]));
    waiting.thaw();
    assert!(waiting.wait().success(), "{}", waiting.stderr());
    assert_eq!((plane.exists(&stalled), plane.exists(&leaked)), (false, true));

    fix("--yes --collect=all --grace=0s").expect(0);
    assert!(!plane.exists(&leaked));
    assert_untouched(&plane, &[&kept.each_ref()[..], &[&saved]].concat());

    // A release needs a scan that is complete, and that no filter narrows.
    let owner = plane.create(&WIDGET.named(&namespace, "waiting"));
    let blocker = plane.create(&owned(
        Kind::SECRET.named(&namespace, "blocker"),
        &[controlling(owner.reference())],
    ));
    plane.delete_with(&owner, Propagation::Foreground);
    let release = || fix("--yes --collect=stalled --grace=0s --include=widgets.example.com");
    assert_has(&release().expect(0).stdout, &["waits for secrets"]);
    plane.delete(&blocker);
    let service = add_dead_api(&plane);
    assert_has(&release().expect(1).stdout, &["dead.example.com"]);
    assert!(plane.exists(&owner));
    plane.delete(&service);
    eventually("the owner is released", || release().code == 0);
    assert!(!plane.exists(&owner));
}

#[test]
fn the_brake_puts_deletes_off_and_other_work_goes_on() {
    let plane = STILL.get();
    let namespace = plane.namespace("brake");
    plane.create_all(
        (0..5).map(|n| child(&namespace, &format!("map-{n}"), &[ghost("gone").reference()])),
    );
    let collect = json!({"mode": "stalled", "resources": ["configmaps"], "grace": "0s"});
    let values = json!({"collect": collect, "auditInterval": "1s", "maxDeletes": 2});
    let migrator = plane.release(NAME).watching(&namespace).values(values).install().run(&[]);
    migrator.wait_metric("kinship_notes", &[("reason", "DeleteBraked")], |notes| notes == 3.0);
    migrator.wait_metric(
        "kinship_writes_total",
        &[("verb", "delete"), ("outcome", "done")],
        |deletes| deletes == 2.0,
    );
    assert!(migrator.metric("kinship_deletes_braked_total", &[]) >= 3.0);
    wait_until_looked(&plane, &namespace);
    assert_eq!(
        plane
            .list(Kind::CONFIG_MAP, &namespace)
            .iter()
            .filter(|map| map.name().starts_with("map-"))
            .count(),
        3
    );
}

#[test]
fn owners_that_are_ready_together_share_the_scans_and_each_gets_its_own_answer() {
    let plane = Plane::start();
    let namespace = plane.namespace("together");
    let owners = plane
        .create_all((0..100).map(|n| Kind::CONFIG_MAP.named(&namespace, &format!("o-{n:02}"))));
    owners.iter().for_each(|owner| plane.delete_with(owner, Propagation::Foreground));
    let collect = json!({"mode": "stalled", "resources": ["configmaps"]});
    let release = plane.release(NAME).values(json!({"collect": collect})).install();
    let proxy = Proxy::start(&plane);
    let is_scan = |call: &harness::Call| call.verb == "list" && call.resource == "secrets";

    // The scan after the first writes is the live read for the next 16, which are planned by then.
    let mut has_written = false;
    let live_read = proxy.trap(move |call| {
        has_written |= call.verb == "patch";
        has_written && is_scan(call)
    });
    let fix = Binary::new(NAME).kubeconfig(release.kubeconfig_via(proxy.url())).spawn(&[
        "fix",
        "--yes",
        "--collect=stalled",
        "--collect-resources=configmaps",
        "--grace=0s",
    ]);
    live_read.wait();
    let late = &owners[20..22];
    plane.create_all(late.iter().map(|owner| {
        owned(Kind::SECRET.named(&namespace, owner.name()), &[controlling(owner.reference())])
    }));
    live_read.release(Fate::Pass);
    assert!(fix.wait().success(), "{}", fix.stderr());
    let left = plane.list(Kind::CONFIG_MAP, &namespace);
    assert_eq!(Vec::from_iter(left.iter().map(Value::name)), ["o-20", "o-21"]);
    let scans = proxy.calls().iter().filter(|call| is_scan(call)).count();
    assert!(scans <= 25, "{scans} scans for 100 owners");
}
