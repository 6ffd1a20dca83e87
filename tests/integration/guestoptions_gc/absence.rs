//! What is late, left out of one answer, or orphaned is not gone.

use ::guestoptions_gc::api::{FINALIZER, ORPHANED_FROM};
use harness::{
    Object, Plane, Propagation, Value, eventually,
    guestoptions::*,
    json,
    vcenter::{FakeVcenter, Trouble},
};

use super::{companion, deletes, turn};

const QUERY: &str = "QueryConfigOptionEx";

/// A version that VM Operator has reconciled, without its finalizer.
fn listing(plane: &Plane, name: &str, ids: &[&str]) -> Value {
    let version = Upstream(plane).version(name, ids);
    plane.merge(&version, json!({"metadata": {"finalizers": null}}))
}

#[test]
fn a_delete_that_was_seen_prunes_at_once_and_a_restored_guest_waits() {
    let (plane, ids) = (turn(), ["shared"]);
    let upstream = Upstream(&plane);
    let (old, new) = (listing(&plane, "vmx-20", &ids), listing(&plane, "vmx-21", &ids));
    let release = companion(&plane);
    let controller = release.run(&[]);
    wait_for_guests(&plane, &[("shared", "vmx-20 vmx-21")]);
    // Without finalizers it is never Terminating, so only the watch tells of its delete.
    controller.freeze();
    plane.merge(&old, json!({"metadata": {"finalizers": null}}));
    plane.delete(&old);
    controller.thaw();
    wait_for_guests(&plane, &[("shared", "vmx-21")]);
    plane.delete(&new);
    plane.wait_gone(&new);
    wait_for_guests(&plane, &[]);

    let restored = upstream.create_guest("shared");
    upstream.add_entry("shared", "vmx-21");
    controller.wait_log(&[("key", "guest/shared"), ("reason", "VersionMissing")]);
    let plan = release.exec(&["plan"]).expect(0).stdout;
    assert!(
        plan.contains("vmx-21 has no VirtualMachineConfigOptions; waiting for --grace"),
        "{plan}"
    );
    version(&plane, "vmx-21", &[], &[]);
    wait_for_guests(&plane, &[("shared", "vmx-21")]);
    assert_eq!(plane.get(&restored).uid(), restored.uid());
}

#[test]
fn an_orphaning_delete_keeps_guests_whether_or_not_the_controller_was_running() {
    let plane = turn();
    let (seen, missed) = (listing(&plane, "vmx-20", &["a"]), listing(&plane, "vmx-21", &["b"]));
    let release = companion(&plane);
    let controller = release.run(&["--grace=0s"]);
    wait_for_guests(&plane, &[("a", "vmx-20"), ("b", "vmx-21")]);
    plane.delete_with(&seen, Propagation::Orphan);
    plane.wait_gone(&seen);
    controller.kill();
    plane.delete_with(&missed, Propagation::Orphan);
    plane.wait(&missed, "the collector to finish", |it| it.finalizers() == [FINALIZER]);

    let _controller = release.run(&["--grace=0s"]);
    plane.wait_gone(&missed);
    let plan = release.exec(&["plan", "--grace=0s", "-o", "json"]).expect(0).json();
    assert_eq!(Vec::from_iter(plan.iter().map(|it| it.text("/reason"))), ["Orphaned"; 2]);
    assert_eq!(entries(&plane.get(&guest("a"))), ["vmx-20"]);
    assert_eq!(entries(&plane.get(&guest("b"))), ["vmx-21"]);

    plane.merge(&guest("a"), json!({"metadata": {"annotations": {ORPHANED_FROM: null}}}));
    version(&plane, "vmx-21", &[], &[]);
    wait_for_guests(&plane, &[("b", "vmx-21")]);
    plane.wait(&guest("b"), "its annotation to go", |it| {
        it["metadata"]["annotations"][ORPHANED_FROM].is_null()
    });
}

#[test]
fn an_empty_answer_prunes_only_after_the_grace_period_and_a_second_answer() {
    let (plane, vcenter) = (turn(), FakeVcenter::start().unwrap());
    vcenter.report("vmx-21", &["kept"]);
    target(&plane, &vcenter.cluster);
    let (release, site) = (discovering(&plane, &vcenter), vcenter.args());
    let controller = release.run(&flags(&site, &[]));
    wait_for_guests(&plane, &[("kept", "vmx-21")]);
    let version =
        plane.wait(&VERSION.named("", "vmx-21"), "a status", |it| it["status"].is_object());
    drop(controller);

    vcenter.withdraw("vmx-21");
    let plan = |grace| {
        let arguments = [vec!["plan", "--discover-versions", grace], flags(&site, &[])].concat();
        release.exec(&arguments).expect(0).stdout
    };
    let (waiting, at_once) = (plan("--grace=5m"), plan("--grace=0s"));
    assert!(waiting.contains("second answer") && !waiting.contains("Unreported"), "{waiting}");
    assert!(at_once.contains("Unreported"), "{at_once}");

    // The grace period passes while the second question hangs.
    let controller = release.run(&flags(&site, &["--grace=2s"]));
    controller.wait_log(&[("key", "guest/kept"), ("reason", "NotListed")]);
    vcenter.trouble("*", Trouble::Hang);
    let (calls, asked) = (vcenter.calls("*"), vcenter.calls(QUERY));
    eventually("the second question, long before --refresh", || vcenter.calls("*") > calls);
    harness::throughout(std::time::Duration::from_millis(500), "nothing is pruned", || {
        plane.exists(&guest("kept")) && plane.get(&version)["status"] == version["status"]
    });
    assert!(deletes(&release).is_empty());

    vcenter.recover();
    wait_for_guests(&plane, &[]);
    assert!(vcenter.calls(QUERY) > asked);
    plane.wait_gone(&version);
}
