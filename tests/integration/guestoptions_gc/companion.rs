//! Beside VM Operator.

use ::guestoptions_gc::api::{FINALIZER, MISSING_GUESTS, UPSTREAM_FINALIZER};
use harness::{
    COLLECTOR, Kind, Object, Propagation, Value, eventually, eventually_eq, guestoptions::*, json,
};

use super::{companion, deletes, turn, wait_idle};

const BOTH: &str = "vmx-20 vmx-21";

#[test]
fn adopts_with_one_complete_patch_then_rests_and_uninstalls() {
    let plane = turn();
    let old = Upstream(&plane).version("vmx-20", &["shared", "old"]);
    Upstream(&plane).version("vmx-21", &["shared"]);
    let release = companion(&plane);

    let plan = release.exec(&["plan", "-o", "json"]).expect(0).json();
    let reasons: Vec<_> = plan.iter().map(|line| line.text("/reason")).collect();
    assert_eq!(reasons, ["OwnersAdded", "OwnersAdded", "FinalizerAdded", "FinalizerAdded"]);

    let controller = release.run(&["--grace=0s"]);
    wait_for_guests(&plane, &[("old", "vmx-20"), ("shared", BOTH)]);
    assert!(plane.get(&guest("shared")).owners().iter().all(|owner| owner["controller"].is_null()));
    assert_eq!(plane.get(&old).finalizers(), [UPSTREAM_FINALIZER, FINALIZER]);
    assert!(controller.terminate().success());
    let again = release.run(&["--grace=0s"]);
    wait_idle(&again, 4);
    assert!(again.terminate().success());
    eventually_eq("the writes of both processes", 4, || release.writes().len());

    release.uninstall().expect(0);
    for guest in plane.list(GUEST, "") {
        assert!(owners(&guest).is_empty() && !entries(&guest).is_empty(), "{guest}");
    }
    assert_eq!(plane.get(&old).finalizers(), [UPSTREAM_FINALIZER]);
}

#[test]
fn prunes_the_entry_then_the_reference_and_deletes_with_the_last() {
    let plane = turn();
    let upstream = Upstream(&plane);
    let old = upstream.version("vmx-20", &["shared", "kept"]);
    let new = upstream.version("vmx-21", &["shared", "kept"]);
    let release = companion(&plane);
    let _controller = release.run(&["--grace=1s"]);
    wait_for_guests(&plane, &[("kept", BOTH), ("shared", BOTH)]);

    let watch = plane.watch(GUEST, "");
    upstream.list(&old, &["kept"]);
    watch.wait("the reference to go", |revision| owners(&revision.object) == ["vmx-21"]);
    let first = &watch.revisions()[0].object;
    assert_eq!((entries(first), owners(first)), (vec!["vmx-21"], vec!["vmx-20", "vmx-21"]));

    // The identifiers stay in the status, and mean nothing.
    upstream.ready(&new, "False", "NotFound");
    let doomed = plane.get(&guest("shared"));
    wait_for_guests(&plane, &[("kept", "vmx-20")]);
    assert!(plane.wait_event(&doomed, "Unreported").text("/note").contains("vmx-21"));
}

/// VM Operator prunes guests by itself, and a proposed change makes it set their owners too.
#[test]
fn where_vm_operator_owns_and_prunes_the_guests_it_writes_to_none() {
    let plane = turn();
    let upstream = Upstream(&plane);
    let old = upstream.version("vmx-20", &["shared", "old"]);
    let new = upstream.version("vmx-21", &["shared"]);
    let own = |id, versions: &[&Value]| {
        let owners = Vec::from_iter(versions.iter().map(|it| it.reference()));
        plane.merge(&guest(id), json!({"metadata": {"ownerReferences": owners}}))
    };
    let (shared, doomed) = (own("shared", &[&old, &new]), own("old", &[&old]));
    let release = companion(&plane);
    let controller = release.run(&["--grace=1h"]);
    plane.wait(&old, "it has our finalizer", |it| it.finalizers().contains(&FINALIZER));
    wait_idle(&controller, 4);

    plane.delete(&doomed);
    upstream.list(&old, &["shared"]);
    assert!(release.exec(&["plan", "--grace=0s"]).expect(0).stdout.contains("0 writes"));
    wait_idle(&controller, 5);
    assert_eq!(plane.list(GUEST, ""), [shared]);
    assert!(release.writes().iter().all(|it| it.resource == "virtualmachineconfigoptions"));
}

#[test]
fn keeps_what_upstream_is_still_writing() {
    let plane = turn();
    let upstream = Upstream(&plane);
    let old = upstream.version("vmx-20", &["shared"]);
    let release = companion(&plane);
    let controller = release.run(&["--grace=1h"]);

    // An answered version gains a guest: first the object, then its entry, then the listing.
    upstream.create_guest("new");
    controller.wait_log_containing(&["guest/new", "no entries, and nothing reports it"]);
    upstream.add_entry("new", "vmx-20");
    controller.wait_log_containing(&["guest/new", "vmx-20 does not list it"]);
    wait_for_guests(&plane, &[("new", "vmx-20"), ("shared", "vmx-20")]);
    upstream.list(&old, &["shared", "new"]);
    controller.wait_metric("kinship_notes", &[("reason", "NotListed")], |notes| notes == 0.0);
    drop(controller);

    // A new version needs no grace: until its status is whole, it has no answer.
    let controller = release.run(&["--grace=0s"]);
    let new = version(&plane, "vmx-21", &[], &[UPSTREAM_FINALIZER]);
    upstream.add_entry("shared", "vmx-21");
    upstream.ready(&new, "True", "True");
    wait_for_guests(&plane, &[("new", "vmx-20"), ("shared", BOTH)]);
    force_delete(&plane, &old);
    wait_for_guests(&plane, &[("shared", "vmx-21")]);
    controller.wait_log(&[("key", "guest/shared"), ("reason", "Held")]);
    assert!(!deletes(&release).contains(&"shared".into()));
}

#[test]
fn a_first_install_among_failed_queries_prunes_nothing() {
    let plane = turn();
    let upstream = Upstream(&plane);
    for name in ["vmx-20", "vmx-21"] {
        let version = upstream.version(name, &["shared"]);
        upstream.ready(&version, "False", "QueryFailed");
        upstream.list(&version, &[]);
    }
    upstream.create_guest("bare");
    let release = companion(&plane);
    let controller = release.run(&["--grace=0s"]);
    controller.wait_metric("kinship_notes", &[("reason", "Held")], |notes| notes == 2.0);
    wait_for_guests(&plane, &[("bare", ""), ("shared", BOTH)]);
    assert_eq!(controller.metric("kinship_notes", &[("reason", "NoAnswer")]), 2.0);
}

#[test]
fn a_force_delete_while_stopped_is_collected_and_then_pruned() {
    let plane = turn();
    let old = Upstream(&plane).version("vmx-20", &["shared", "forced"]);
    Upstream(&plane).version("vmx-21", &["shared"]);
    let release = companion(&plane);
    let controller = release.run(&[]);
    wait_for_guests(&plane, &[("forced", "vmx-20"), ("shared", BOTH)]);
    controller.kill();

    force_delete(&plane, &old);
    eventually("the garbage collector's delete", || {
        plane.writes(COLLECTOR).iter().any(|write| write.verb == "delete" && write.name == "forced")
    });
    let shared = plane.wait(&guest("shared"), "to lose an owner", |g| owners(g) == ["vmx-21"]);
    assert_eq!(entries(&shared), ["vmx-20", "vmx-21"]);

    let _controller = release.run(&["--grace=300ms"]);
    wait_for_guests(&plane, &[("shared", "vmx-21")]);
}

#[test]
fn vm_operator_is_woken_for_a_guest_that_the_garbage_collector_took() {
    let (plane, asked) =
        (turn(), |it: &Value| it["metadata"]["annotations"][MISSING_GUESTS].clone());
    let upstream = Upstream(&plane);
    let old = upstream.version("vmx-20", &["shared"]);
    let release = companion(&plane);
    let controller = release.run(&[]);
    wait_for_guests(&plane, &[("shared", "vmx-20")]);
    controller.kill();
    let new = upstream.version("vmx-21", &["shared"]);
    force_delete(&plane, &old);
    plane.wait_gone(&guest("shared"));

    let _controller = release.run(&["--grace=0s"]);
    plane.wait(&new, "the annotation", |it| asked(it) == "1 guest, such as shared");
    upstream.create_guest("shared");
    plane.wait(&new, "the annotation to go", |it| asked(it).is_null());
}

#[test]
fn a_foreground_delete_spares_shared_guests() {
    let plane = turn();
    let old = Upstream(&plane).version("vmx-20", &["shared", "old"]);
    plane.merge(&old, json!({"metadata": {"finalizers": null}}));
    Upstream(&plane).version("vmx-21", &["shared"]);
    let release = companion(&plane);
    let _controller = release.run(&[]);
    wait_for_guests(&plane, &[("old", "vmx-20"), ("shared", BOTH)]);
    plane.delete_with(&old, Propagation::Foreground);
    plane.wait_gone(&old);
    wait_for_guests(&plane, &[("shared", "vmx-21")]);
}

#[test]
fn restores_references_and_leaves_strangers_and_ignored_guests_alone() {
    let plane = turn();
    let version = Upstream(&plane).version("vmx-21", &["stripped", "ignored"]);
    let release = companion(&plane);
    let controller = release.run(&["--grace=0s"]);
    wait_for_guests(&plane, &[("ignored", "vmx-21"), ("stripped", "vmx-21")]);

    let stranger = target(&plane, "stranger").reference();
    let unserved = version.reference().with(json!({"apiVersion": "vim.vmware.com/v1alpha0"}));
    for references in [json!([stranger]), json!([stranger, unserved])] {
        let changed =
            plane.merge(&guest("stripped"), json!({"metadata": {"ownerReferences": references}}));
        plane.wait(&changed, "its reference back", |g| {
            g.owners() == [stranger.clone(), version.reference()]
        });
    }

    let ignore = json!({"metadata": {"annotations": {"kinship.dev/ignore": "true"}}});
    plane.merge(&guest("ignored"), ignore);
    controller.wait_log(&[("key", "guest/ignored"), ("reason", "OutOfScope")]);
    plane.delete(&version);
    plane.wait(&version, "to be let go", |v| v.finalizers() == [UPSTREAM_FINALIZER]);
    force_delete(&plane, &version);
    plane.wait_for_collector();
    assert_eq!(entries(&plane.get(&guest("ignored"))), ["vmx-21"]);
    assert_eq!(deletes(&release), ["stripped"]);
}

#[test]
fn once_the_guests_crd_is_gone_versions_are_let_go_after_a_restart_too() {
    let plane = plane();
    let [deleted, kept] = ["vmx-20", "vmx-21"].map(|name| version(&plane, name, &[], &[]));
    let release = companion(&plane);
    let controller = release.run(&[]);
    [&deleted, &kept]
        .iter()
        .for_each(|it| drop(plane.wait(it, "it is held", |it| it.finalizers() == [FINALIZER])));
    controller.kill();
    let guests = Kind::CRD.named("", "virtualmachineguestoptions.vim.vmware.com");
    plane.delete(&guests);
    plane.wait_gone(&guests);
    plane.delete(&deleted);

    let controller = release.run_unready(&[]);
    plane.wait_gone(&deleted);
    assert!(controller.http("/readyz").unwrap().1.contains("is not installed"));
    controller.kill();
    release.uninstall().expect(0);
    assert!(plane.get(&kept).finalizers().is_empty());
}

#[test]
fn no_guest_is_deleted_because_the_versions_crd_is_gone() {
    let plane = plane();
    Upstream(&plane).version("vmx-21", &["shared"]);
    let release = companion(&plane);
    let controller = release.run(&["--grace=0s"]);
    wait_for_guests(&plane, &[("shared", "vmx-21")]);
    plane.stop_collector();
    plane.uproot(&plane.get(&Kind::CRD.named("", "virtualmachineconfigoptions.vim.vmware.com")));
    controller.wait_log_containing(&["VirtualMachineConfigOptions", "is gone"]);
    let before = controller.metric("kinship_reconciles_total", &[]);
    plane.merge(&guest("shared"), json!({"metadata": {"labels": {"look": "again"}}}));
    wait_idle(&controller, before as usize + 1);
    assert!(controller.terminate().success());
    assert_eq!(entries(&plane.get(&guest("shared"))), ["vmx-21"]);
    let is_attempt = |line: &Value| line.text("/message").starts_with("cannot ");
    assert!(!controller.logs().iter().any(is_attempt), "{}", controller.stderr());

    release.uninstall().expect(0);
    assert!(owners(&plane.get(&guest("shared"))).is_empty());
}
