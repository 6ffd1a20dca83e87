//! Work gets done against a slow API server, and work that does not is told.

use std::time::Duration;

use harness::migrator::owned;
use harness::{Call, Fate, Proxy};

use super::*;

fn lists(resource: &'static str) -> impl Fn(&Call) -> bool {
    move |call| call.verb == "list" && call.resource == resource
}

#[test]
fn a_write_lands_although_one_of_its_reads_is_steadily_slow() {
    let plane = STILL.get();
    let namespace = plane.namespace("slow");
    let owners = [WIDGET.named(&namespace, "slow"), Kind::SECRET.named(&namespace, "quick")]
        .map(|it| plane.create(&it));
    let map =
        plane.create(&child(&namespace, "map", &[at(&owners[0], UNSERVED), at(&owners[1], "v0")]));
    let (release, proxy) =
        (plane.release(NAME).watching(&namespace).install(), Proxy::start(&plane));
    let _slow = proxy.rule(Fate::Delay(Duration::from_millis(700)), lists("widgets"));
    let _migrator = release.run_via(&proxy, &["--audit-interval=0s"]);
    wait_for(&plane, &map, &[CURRENT, "v1"]);
}

#[test]
fn an_object_with_a_thousand_references_is_mended() {
    let plane = STILL.get();
    let namespace = plane.namespace("thousand");
    let owners =
        plane.create_all((0..1000).map(|n| WIDGET.named(&namespace, &format!("owner-{n}"))));
    let references: Vec<_> = owners.iter().map(|owner| at(owner, UNSERVED)).collect();
    let map = plane.create(&child(&namespace, "map", &references));
    let _migrator =
        plane.release(NAME).watching(&namespace).install().run(&["--audit-interval=0s"]);
    wait_for(&plane, &map, &[CURRENT; 1000]);
}

#[test]
fn a_key_that_is_only_ever_planned_again_is_told_and_counts_as_failing() {
    let plane = STILL.get();
    let namespace = plane.namespace("stalled");
    let owner = plane.create(&WIDGET.named(&namespace, "owner"));
    let map = plane.create(&child(&namespace, "map", &[at(&owner, UNSERVED)]));
    let (release, proxy) =
        (plane.release(NAME).watching(&namespace).install(), Proxy::start(&plane));
    let conflicts = proxy.rule(Fate::Refuse(409), Call::is_write);
    let migrator = release.run_via(&proxy, &["--audit-interval=0s"]);
    assert_has(
        plane.wait_event(&map, "NoProgress").text("/note"),
        &["cannot patch", "has changed"],
    );
    assert_eq!(migrator.metric("kinship_keys_failing", &[]), 1.0);

    drop(conflicts);
    wait_for(&plane, &map, &[CURRENT]);
    migrator.wait_metric("kinship_keys_failing", &[], |failing| failing == 0.0);
    assert_eq!(migrator.logged(&[("reason", "NoProgress")]).len(), 1);
}

#[test]
fn the_last_line_of_a_command_that_fails_has_the_cause_although_warnings_are_off() {
    let plane = STILL.get();
    let namespace = plane.namespace("causes");
    let owner = plane.create(&WIDGET.named(&namespace, "owner"));
    plane.create(&child(&namespace, "map", &[at(&owner, UNSERVED)]));
    let (release, proxy) = (plane.release(NAME).install(), Proxy::start(&plane));
    let binary = Binary::new(NAME).kubeconfig(release.kubeconfig_via(proxy.url()));
    let error = |line: &str| {
        let line = Vec::from_iter(line.split(' ').chain(["--log-level=error", "-n", &namespace]));
        binary.exec(&line).expect(1).stderr
    };
    for (code, cause) in [(409, "gave up after 6 tries"), (403, "the proxy answers 403")] {
        let _refusal = proxy.rule(Fate::Refuse(code), Call::is_write);
        assert_has(&error("fix --yes"), &["1 object could not be mended: configmaps", cause]);
    }
    let _refusal = proxy.rule(Fate::Refuse(403), lists("customresourcedefinitions"));
    assert_has(&error("plan"), &["error: cannot plan: ", "the proxy answers 403"]);
}

#[test]
fn a_reply_or_a_list_without_end_fails_by_name_and_the_rest_is_checked() {
    let plane = STILL.get();
    let namespace = plane.namespace("endless");
    let owner = plane.create(&WIDGET.named(&namespace, "owner"));
    plane.create(&child(&namespace, "broken", &[at(&owner, UNSERVED)]));
    let (release, proxy) = (plane.release(NAME).install(), Proxy::plain(&plane));
    let _rules =
        [proxy.rule(Fate::Endless, lists("secrets")), proxy.rule(Fate::Circle, lists("pods"))];
    let check = Binary::new(NAME)
        .kubeconfig(release.kubeconfig_via(proxy.url()))
        .exec(&["check", "-n", &namespace]);
    assert_has(&check.stdout, &["broken"]);
    assert_has(
        &check.stderr,
        &[
            &format!("secrets in {namespace}: the reply is larger than the limit of 48 MiB"),
            &format!("pods in {namespace}: the list does not end"),
        ],
    );
}

#[test]
fn a_page_that_is_too_large_is_asked_for_again_with_fewer_objects() {
    let plane = STILL.get();
    let namespace = plane.namespace("large");
    let owner = plane.create(&WIDGET.named(&namespace, "owner"));
    plane.create(&child(&namespace, "broken", &[at(&owner, UNSERVED)]));
    let (release, proxy) = (plane.release(NAME).install(), Proxy::plain(&plane));
    let mut pages = 0;
    let first = proxy.rule(Fate::Endless, move |call| {
        pages += usize::from(lists("configmaps")(call));
        lists("configmaps")(call) && pages == 1
    });
    let check = Binary::new(NAME)
        .kubeconfig(release.kubeconfig_via(proxy.url()))
        .exec(&["check", "-n", &namespace]);
    assert!(first.caught().is_some() && !check.stderr.contains("not seen"), "{}", check.stderr);
    assert_has(&check.expect(3).stdout, &["broken"]);
}

#[test]
fn collect_waits_where_a_list_that_could_hold_dependents_times_out() {
    let plane = STILL.get();
    let namespace = plane.namespace("timeout");
    let leaked =
        plane.create(&owned(WIDGET.named(&namespace, "leaked"), &[ghost("gone").reference()]));
    let collect = json!({"mode": "stalled", "resources": ["widgets.example.com"]});
    let (release, proxy) =
        (plane.release(NAME).values(json!({"collect": collect})).install(), Proxy::start(&plane));
    let binary = Binary::new(NAME).kubeconfig(release.kubeconfig_via(proxy.url()));
    let fix = || {
        binary.exec(&[
            "fix",
            "--yes",
            "-n",
            &namespace,
            "--collect=all",
            "--collect-resources=*",
            "--grace=0s",
            "--request-timeout=5s",
        ])
    };
    let hang = proxy.rule(Fate::Hang, lists("secrets"));
    let waited = fix();
    assert_untouched(&plane, &[&leaked]);
    assert_has(
        &waited.expect(1).stdout,
        &["cannot search everywhere for its dependents", "secrets"],
    );
    drop(hang);
    fix().expect(0);
    assert!(!plane.exists(&leaked));
}
