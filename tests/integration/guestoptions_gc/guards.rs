//! Races, failures and the brake.

use ::guestoptions_gc::api::FINALIZER;
use harness::{
    Controller, Kind, Object, Plane, Release, Value, eventually, eventually_some, guestoptions::*,
    json,
};

use super::{companion, deletes, turn};

/// Starts a controller that has two objects to get rid of, but may write only every few seconds.
/// Gives the second object while its write is planned and waits, with the controller frozen.
fn caught_waiting(plane: &Plane, release: &Release, kind: Kind) -> (Controller, Value) {
    let controller = release.run(&["--grace=0s", "--qps=0.25", "--burst=1"]);
    let second = eventually_some("the first of the two to go", || {
        let mut left = plane.list(kind, "");
        left.pop().filter(|_| left.is_empty())
    });
    controller.freeze();
    (controller, second)
}

fn wait_stale(controller: &Controller, reason: &str) {
    controller.thaw();
    let stale = [("reason", reason), ("outcome", "stale")];
    controller.wait_metric("kinship_writes_total", &stale, |count| count > 0.0);
}

/// A version that we hold and that lists nothing, and two guests with its entry.
fn two_unlisted_guests(plane: &Plane) -> Value {
    let version = Upstream(plane).version("vmx-21", &["a", "b"]);
    plane.merge(&version, json!({"metadata": {"finalizers": [FINALIZER]}}));
    Upstream(plane).list(&version, &[])
}

#[test]
fn a_guest_that_is_listed_again_while_its_delete_waits_stays() {
    let plane = turn();
    let (version, release) = (two_unlisted_guests(&plane), companion(&plane));
    let (controller, second) = caught_waiting(&plane, &release, GUEST);
    Upstream(&plane).list(&version, &[second.name()]);
    wait_stale(&controller, "Unreported");
    assert!(plane.exists(&second));
}

#[test]
fn a_racing_writer_makes_the_delete_conflict() {
    let plane = turn();
    two_unlisted_guests(&plane);
    version(&plane, "vmx-22", &[], &[FINALIZER]);
    let release = companion(&plane);
    let (controller, second) = caught_waiting(&plane, &release, GUEST);
    Upstream(&plane).add_entry(second.name(), "vmx-22");
    wait_stale(&controller, "Unreported");
    eventually("a conflict", || {
        release.writes().iter().any(|w| w.verb == "delete" && w.code == 409)
    });
    assert!(plane.exists(&second));
}

#[test]
fn a_version_that_gains_an_entry_while_its_release_waits_is_held() {
    let plane = turn();
    for name in ["vmx-20", "vmx-21"] {
        plane.delete(&version(&plane, name, &[], &[FINALIZER]));
    }
    let release = companion(&plane);
    let (controller, second) = caught_waiting(&plane, &release, VERSION);
    Upstream(&plane).create_guest("late");
    Upstream(&plane).add_entry("late", second.name());
    wait_stale(&controller, "FinalizerRemoved");
    assert!(plane.exists(&second));
}

#[test]
fn the_finalizer_outlasts_a_failure_between_the_two_patches() {
    let plane = turn();
    let old = Upstream(&plane).version("vmx-20", &["shared"]);
    plane.merge(&old, json!({"metadata": {"finalizers": null}}));
    Upstream(&plane).version("vmx-21", &["shared"]);
    let release = companion(&plane);
    let controller = release.run(&[]);
    wait_for_guests(&plane, &[("shared", "vmx-20 vmx-21")]);

    // This refuses a patch to a guest, but not one to its status.
    let name = release.name();
    let policy = plane.create(&Kind::POLICY.named("", name).with(json!({"spec": {
        "matchConstraints": {"resourceRules": [{
            "apiGroups": ["vim.vmware.com"], "apiVersions": ["*"], "operations": ["UPDATE"],
            "resources": ["virtualmachineguestoptions"],
        }]},
        "validations": [{"expression": format!("request.userInfo.username != '{}'", release.user())}],
    }})));
    let binding = json!({"spec": {"policyName": name, "validationActions": ["Deny"]}});
    plane.create(&Kind::POLICY_BINDING.named("", name).with(binding));
    plane.settle_policies();

    plane.delete(&old);
    controller.wait_log_containing(&["guest/shared", "cannot patch"]);
    plane.wait_event(&old, "CleaningUp");
    controller.kill();
    let shared = plane.get(&guest("shared"));
    assert_eq!((entries(&shared), owners(&shared)), (vec!["vmx-21"], vec!["vmx-20", "vmx-21"]));
    assert_eq!(plane.get(&old).finalizers(), [FINALIZER]);

    plane.delete(&policy);
    let _controller = release.run(&[]);
    plane.wait_gone(&old);
    assert_eq!(owners(&plane.get(&shared)), ["vmx-21"]);
}

#[test]
fn a_dry_run_sends_nothing_and_the_brake_stops_deletes() {
    let plane = turn();
    two_unlisted_guests(&plane);
    let release = companion(&plane);
    let dry = release.run(&["--grace=0s", "--dry-run"]);
    dry.wait_metric("kinship_notes", &[("reason", "DryRun")], |notes| notes == 2.0);
    drop(dry);
    assert!(release.writes().is_empty());

    let controller = release.run(&["--grace=0s", "--max-deletes=1"]);
    controller.wait_log(&[("reason", "DeleteBraked")]);
    eventually("one delete", || deletes(&release).len() == 1);
    assert_eq!(plane.list(GUEST, "").len(), 1);
}
