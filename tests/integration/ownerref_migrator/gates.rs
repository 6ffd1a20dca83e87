//! A scope with a typo is an error, and never a check that passes.

use super::*;

#[test]
fn a_scope_that_matches_nothing_fails_and_suggests_the_nearest_name() {
    let plane = STILL.get();
    plane.create(&Kind::NAMESPACE.named("", "storefront"));
    plane.create(&child("storefront", "map", &[]));
    let scoped = ["check", "fix --yes", "preflight --remove=example.com/v1"];
    let named = ["tree cm/map", "impact cm/map", "impact cm --all", "why"];
    for command in scoped.iter().chain(&named) {
        let run = |flags| {
            let line = format!("{command} {flags}");
            admin(&plane).exec(&line.split(' ').collect::<Vec<_>>())
        };
        run("-n storefront --include=configmaps").expect(0);
        for (flags, code, complaint) in [
            ("-n storefrnt", 1, "there is no namespace storefrnt; did you mean storefront?"),
            ("-n storefront --include=widgets", 2, "did you mean widgets.example.com?"),
            ("-n storefront --include=configmaps,*.example.con", 2, "did you mean *.example.com?"),
            ("-n storefront --exclude=*", 2, "no resource is left in scope"),
        ] {
            assert_has(&run(flags).expect(code).stderr, &[complaint]);
        }
    }
    for (line, complaint) in [
        ("preflight --remove=example.con/v1", "did you mean example.com?"),
        ("preflight --remove=example.com/w1", "w1 is no version"),
        ("check --owner-group=example.con", "did you mean example.com?"),
        ("fix --yes --collect=stalled --collect-resources=configmap", "did you mean configmaps?"),
        ("impact cm/map --protect=secrest", "did you mean secrets?"),
    ] {
        assert_has(&exec(&plane, "storefront", line).expect(2).stderr, &[complaint]);
    }
}

#[test]
fn the_controller_waits_for_a_type_that_may_come_later() {
    let plane = STILL.get();
    let namespace = plane.namespace("later");
    let release = plane.release(NAME).watching(&namespace).install();
    let migrator = release.run(&["--include=*.later.example.com"]);
    migrator.wait_log_containing(&["no resource matches *.later.example.com"]);

    plane.install(&[harness::Crd::new("later.example.com", "Late", "lates")]);
    let owner = plane.create(&WIDGET.named(&namespace, "owner"));
    let late = Kind("later.example.com/v1", "Late").named(&namespace, "late");
    let late = plane.create(&harness::migrator::owned(late, &[at(&owner, UNSERVED)]));
    wait_for(&plane, &late, &[CURRENT]);
}

#[test]
fn leaving_a_type_out_cannot_get_a_delete_past_protect() {
    let plane = STILL.get();
    let namespace = plane.namespace("protect");
    let root = plane.create(&WIDGET.named(&namespace, "root"));
    let between = plane.create(&child(&namespace, "between", &[root.reference()]));
    let secret = Kind::SECRET.named(&namespace, "key");
    plane.create(&harness::migrator::owned(secret, &[between.reference()]));

    let impact = |flags| exec(&plane, &namespace, &format!("impact wg/root {flags}"));
    impact("--protect=secrets --exclude=configmaps").expect(3);
    impact("--protect=secrets --exclude=secrets").expect(2);
    let narrowed = impact("--exclude=configmaps").expect(0);
    assert_has(&narrowed.stderr, &["claims nothing about the resources that are left out"]);
}
