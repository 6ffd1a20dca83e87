//! The world changes between what the caches show and the delete.

use harness::hypershift::{Hosted, Pool};
use harness::{Call, Controller, Fate, Kind, Object, Proxy, eventually, json};

use super::{PLANES, Planes, decided, finalizer, ignored, written};

fn wait_for_a_stale_plan(controller: &Controller) {
    controller.wait_metric("kinship_writes_total", &[("outcome", "stale")], |stale| stale > 0.0);
}

#[test]
fn a_source_made_again_a_hundred_times_leaves_the_mirror_alone() {
    let planes = PLANES.get();
    let (hosted, release) = planes.site(json!({}));
    let Pool { source, mirror, .. } = hosted.add_pool("blue");
    let controller = release.run(&[]);
    let key = hosted.key(mirror.name());
    // Each round waits for the decision, so the controller really sees every gap.
    let seen = |reason, times| {
        let count = || controller.logged(&[("key", &key), ("reason", reason)]).len();
        eventually(reason, || count() == times);
    };
    for round in 1..=100 {
        seen("SourcePresent", round);
        planes.management.delete(&source);
        seen("PoolAlive", round);
        planes.management.create(&hosted.source(source.name(), "blue"));
    }
    assert_eq!(planes.guests.get(&mirror).uid(), mirror.uid());
    assert!(written(&hosted).is_empty());
}

/// Deletes a pool, and makes `change` once the delete is planned. No watch tells of the change.
fn kept_after(change: fn(&Planes, &Hosted)) {
    let planes = PLANES.get();
    let (hosted, release) = planes.site(json!({}));
    let (blue, proxy) = (hosted.add_pool("blue"), Proxy::start(&planes.management));
    let controller = release.run_via(&proxy, &[]);
    decided(&controller, &hosted, "kubelet-blue", "SourcePresent");

    let reads = proxy.hold(|call| call.verb == "list");
    hosted.remove_pool(&blue);
    eventually("the delete is planned", || {
        reads.caught().is_some() || !written(&hosted).is_empty()
    });
    let _blind = proxy.hold(Call::is_event);
    change(&planes, &hosted);
    drop(reads);
    eventually("it has decided", || {
        assert!(written(&hosted).is_empty(), "it deleted on the word of its caches");
        controller.metric("kinship_writes_total", &[("outcome", "stale")]) > 0.0
    });
    assert!(planes.guests.exists(&blue.mirror));
}

#[test]
fn a_pool_made_again_between_plan_and_delete_keeps_its_mirror() {
    kept_after(|planes, hosted| drop(planes.management.create(&hosted.pool("blue"))));
}

#[test]
fn so_does_a_source_made_again() {
    kept_after(|planes, hosted| drop(planes.management.create(&hosted.source("kubelet-blue", ""))));
}

#[test]
fn so_does_another_source_of_the_pool() {
    kept_after(|planes, hosted| drop(planes.management.create(&hosted.source("other", "blue"))));
}

#[test]
fn so_does_a_pause() {
    kept_after(|planes, hosted| {
        planes.management.merge(&hosted.cluster, json!({"spec": {"pausedUntil": "true"}}));
    });
}

#[test]
fn so_does_the_clusters_deletion() {
    kept_after(|planes, hosted| {
        planes.management.delete(&planes.management.merge(&hosted.cluster, finalizer()));
    });
}

#[test]
fn so_does_the_control_planes_deletion() {
    kept_after(|planes, hosted| {
        planes.management.delete(&Kind::NAMESPACE.named("", &hosted.control_plane));
    });
}

#[test]
fn a_failed_live_read_is_not_absence() {
    let planes = PLANES.get();
    let (hosted, release) = planes.site(json!({}));
    let proxy = Proxy::start(&planes.management);
    let controller = release.run_via(&proxy, &[]);
    for (code, reason) in [(404, "NotServed"), (403, "Forbidden"), (500, "ServerError")] {
        let is_read = |call: &Call| call.verb == "list" && call.resource == "nodepools";
        let failing = proxy.rule(Fate::Refuse(code), is_read);
        let orphan = hosted.add_orphan(&format!("orphan-{code}"));
        decided(&controller, &hosted, orphan.name(), reason);
        assert!(planes.guests.exists(&orphan));
        drop(failing);
        planes.guests.wait_gone(&orphan);
    }
}

#[test]
fn a_mirror_that_changes_under_the_delete_is_judged_again() {
    let planes = PLANES.get();
    let (hosted, release) = planes.site(json!({}));
    let (orphan, delete) = (hosted.add_orphan("orphan"), hosted.proxy.trap(Call::is_write));
    let controller = release.run(&[]);
    delete.wait();
    planes.guests.merge(&orphan, ignored(json!("true")));
    drop(delete);
    wait_for_a_stale_plan(&controller);
    decided(&controller, &hosted, "orphan", "Ignored");
    assert!(planes.guests.exists(&orphan));
}

/// From OpenShift 4.23 on, the control plane deletes a mirror once its pool has no source.
#[test]
fn beside_hypershifts_own_clean_up_it_deletes_no_mirror_that_was_made_again() {
    let planes = PLANES.get();
    let (hosted, release) = planes.site(json!({}));
    let blue = hosted.add_pool("blue");
    let controller = release.run(&[]);
    decided(&controller, &hosted, "kubelet-blue", "SourcePresent");

    // HyperShift deletes the mirror first, and makes a new pool's, while our delete is on its way.
    let delete = hosted.proxy.trap(Call::is_write);
    hosted.remove_pool(&blue);
    delete.wait();
    planes.guests.delete(&blue.mirror);
    let again = hosted.add_pool("blue");
    drop(delete);
    wait_for_a_stale_plan(&controller);
    assert_eq!(planes.guests.get(&again.mirror), again.mirror);

    // It deletes the mirror before the NodePool has gone, which leaves nothing to do.
    planes.management.delete(&again.source);
    planes.guests.delete(&again.mirror);
    planes.management.delete(&again.pool);
    let orphan = hosted.add_orphan("orphan");
    planes.guests.wait_gone(&orphan);
    assert_eq!(written(&hosted), ["kubelet-blue", "orphan"]);
    assert_eq!(controller.metric("kinship_writes_total", &[("outcome", "failed")]), 0.0);
}
