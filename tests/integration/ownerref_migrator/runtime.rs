//! What every binary offers: election, shutdown, dry runs, flags and exit statuses.

use std::io::Read;
use std::process::Stdio;

use harness::process::Scratch;
use harness::{Controller, Fate, Proxy, eventually, eventually_some};

use super::*;

fn leads(controller: &Controller) -> bool {
    controller.metric("kinship_leader", &[]) == 1.0
}

#[test]
fn sigterm_hands_the_lease_over_and_a_standby_is_ready_but_idle() {
    let plane = STILL.get();
    let namespace = plane.namespace("lease");
    let release = plane.release(NAME).watching(&namespace).install();
    // Far longer than any wait, so that only a handover can explain a new leader.
    let first = release.run(&["--leader-elect", "--lease-duration=1h"]);
    eventually("the first replica leads", || leads(&first));
    let second = release.run(&["--leader-elect"]);
    wait_until_looked(&plane, &namespace);
    assert_eq!((leads(&second), second.metric("kinship_writes_total", &[])), (false, 0.0));
    assert_eq!(second.http("/healthz").unwrap().0, 200);

    assert!(first.terminate().success());
    wait_until_looked(&plane, &namespace);
    let lease = plane.get(&Kind::LEASE.named(release.namespace(), release.name()));
    assert_eq!(lease["spec"]["leaseDurationSeconds"], 15);
}

#[test]
fn a_leader_that_is_frozen_past_its_lease_does_not_send_the_write_it_had_planned() {
    let plane = STILL.get();
    let namespace = plane.namespace("frozen");
    let release = plane.release(NAME).watching(&namespace).install();
    let first = release.run(&["--leader-elect", "--lease-duration=6s", "--qps=0.1", "--burst=1"]);
    let owner = plane.create(&WIDGET.named(&namespace, "owner"));
    wait_until_looked(&plane, &namespace);
    let planned = plane.create(&child(&namespace, "planned", &[at(&owner, OLD)]));
    first.wait_metric("kinship_queue_oldest_seconds", &[], |age| age >= 1.0);
    first.freeze();

    // This one takes the Lease and leaves the object alone, so a write could only be the first's.
    let second = release.run(&["--leader-elect", "--rewrite=broken"]);
    eventually("the standby takes over", || leads(&second));
    first.thaw();
    first.wait_log_containing(&["no longer the leader"]);
    first.wait_metric("kinship_writes_total", &[], |writes| writes == 2.0);
    assert_untouched(&plane, &[&planned]);

    assert!(second.terminate().success());
    wait_for(&plane, &planned, &[CURRENT]);
}

#[test]
fn a_leader_that_is_killed_leaves_its_successor_no_new_allowance_of_deletes() {
    let plane = STILL.get();
    let namespace = plane.namespace("allowance");
    let stray = |n| child(&namespace, &format!("map-{n}"), &[ghost("gone").reference()]);
    plane.create_all((0..3).map(stray));
    let collect = json!({"mode": "stalled", "resources": ["configmaps"], "grace": "0s"});
    let values = json!({"collect": collect, "auditInterval": "1s", "maxDeletes": 1});
    let release = plane.release(NAME).watching(&namespace).values(values).install();
    let (proxy, flags) = (Proxy::start(&plane), ["--leader-elect", "--lease-duration=3s"]);

    // The process dies before it can learn what became of its delete.
    let delete = proxy.trap(|call| call.verb == "delete");
    let first = release.run_via(&proxy, &flags);
    delete.wait();
    drop(first);
    delete.release(Fate::Pass);
    eventually("the delete lands", || plane.list(Kind::CONFIG_MAP, &namespace).len() == 2);

    let second = release.run(&flags);
    second.wait_metric("kinship_notes", &[("reason", "DeleteBraked")], |notes| notes == 2.0);
    assert_eq!(plane.list(Kind::CONFIG_MAP, &namespace).len(), 2);
}

#[test]
fn a_lease_that_goes_back_to_an_earlier_revision_has_everything_listed_again() {
    let plane = Plane::start();
    plane.install(&[widgets()]);
    let namespace = plane.namespace("restored");
    let owner = plane.create(&WIDGET.named(&namespace, "owner"));
    let release = plane.release(NAME).watching(&namespace).install();
    let proxy = Proxy::start(&plane);
    let migrator = release.run_via(&proxy, &["--leader-elect", "--lease-duration=3s"]);
    eventually("it leads", || leads(&migrator));
    let backup = plane.back_up();
    plane.create_all((0..100).map(|n| child("default", &format!("map-{n}"), &[])));
    wait_until_looked(&plane, &namespace);

    // No watch gets to check its revision, so only the Lease can tell.
    let _silent = proxy.hold(|call| call.verb == "probe");
    let paused = proxy.pause();
    plane.restore(&backup);
    let broken = plane.create(&child(&namespace, "broken", &[at(&owner, UNSERVED)]));
    drop(paused);
    migrator.wait_log_containing(&["EtcdRestored", "the Lease"]);
    wait_for(&plane, &broken, &[CURRENT]);
}

#[test]
fn a_dry_run_logs_and_counts_its_writes_and_sends_none() {
    let plane = STILL.get();
    let namespace = plane.namespace("dry");
    let owner = plane.create(&WIDGET.named(&namespace, "owner"));
    let broken = plane.create(&child(&namespace, "broken", &[at(&owner, UNSERVED)]));
    plane.create(&child(&namespace, "orphan", &[at(&ghost("gone"), UNSERVED)]));
    let release = plane.release(NAME).watching(&namespace).install();
    let migrator = release
        .binary()
        .env("KINSHIP_DRY_RUN", "1")
        .env("KINSHIP_NAMESPACE", &namespace)
        .run(&["--leader-elect"]);
    migrator.wait_log_containing(&["DryRun", "would patch", "broken"]);
    migrator.wait_log(&[("reason", "OwnerMissing")]);
    assert_eq!(migrator.metric("kinship_writes_total", &[("outcome", "dry_run")]), 1.0);
    assert!(migrator.terminate().success());
    assert_eq!(release.requests().iter().filter(|request| request.is_write()).count(), 0);
    assert_untouched(&plane, &[&broken]);
}

#[test]
fn it_is_not_ready_without_its_cluster_and_says_why() {
    let plane = STILL.get();
    let nowhere = format!("https://127.0.0.1:{}", harness::process::free_port());
    let release = plane.release(NAME).install();
    let binary = Binary::new(NAME).kubeconfig(release.kubeconfig_via(&nowhere));
    let migrator = binary.run_unready(&[]);
    let unready = || migrator.http("/readyz").filter(|(_, why)| why.contains("cannot reach"));
    assert_eq!(eventually_some("/readyz names the cause", unready).0, 503);
    assert!(migrator.terminate().success());
    assert_has(&binary.exec(&["plan"]).expect(1).stderr, &["cannot reach the API server"]);
    assert_has(&binary.exec(&["check"]).expect(1).stderr, &["cannot reach the API server"]);
}

#[test]
fn bad_input_names_its_cause_and_never_quotes_a_credential() {
    let (plane, scratch) = (STILL.get(), Scratch::default());
    for (line, code, cause) in [
        ("run --selector=a=b,", 2, "not a label key"),
        ("run --grace=5", 2, "a number and a unit"),
        ("run --concurrency=0", 2, "--concurrency"),
        ("run --collect=stalled", 2, "--collect-resources"),
        ("run --collect=all --collect-resources=pods", 2, "is for `fix`"),
        ("plan --namespace=../x", 2, "lower-case"),
        ("plan --context=nope", 1, "no context named \"nope\""),
        ("plan --kubeconfig=/no/such/file", 1, "/no/such/file"),
        ("uninstall", 2, "unrecognized"),
        ("tree widgets", 2, "KIND/NAME"),
        ("tree nothings/x", 1, "no resource type"),
        ("why wg/x", 1, "there is no widgets.example.com default/x"),
        ("fix", 2, "--yes"),
    ] {
        let output =
            program_for(&plane, line).exec(&line.split(' ').collect::<Vec<_>>()).expect(code);
        assert_has(&output.stderr, &[cause]);
    }
    let broken = scratch.write("config", "users:\n- name: a\n  user: {token: hunter2: }}\n");
    let stderr = Binary::new(NAME).kubeconfig(broken).exec(&["plan"]).expect(1).stderr;
    assert!(stderr.contains("line 3") && !stderr.contains("hunter2"), "{stderr}");
}

#[test]
fn version_completions_and_a_closed_pipe() {
    let binary = Binary::new(NAME);
    assert!(binary.exec(&["--version"]).expect(0).stdout.starts_with("ownerref-migrator 0."));
    assert_has(
        &binary.exec(&["completions", "bash"]).expect(0).stdout,
        &["preflight", "--owner-group"],
    );

    let plane = STILL.get();
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let mut check = admin(&plane).command();
    let mut check = check
        .args(["check", "-n", "default"])
        .stdout(writer)
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let mut stderr = String::new();
    check.stderr.take().unwrap().read_to_string(&mut stderr).unwrap();
    assert_eq!((check.wait().unwrap().code(), &*stderr), (Some(0), ""));
}
