//! What is kept and what is deleted.

use std::time::{Duration, Instant};

use harness::hypershift::CONTROLLER;
use harness::{Kind, Object, Plane, Value, eventually, eventually_eq, json};
use nodepool_mirror_cleaner::api::{KUBELET_CONFIG, MIRRORED, POOL};

use super::{PLANES, Planes, decided, finalizer, ignored, metadata, written};

fn without(label: &str) -> Value {
    metadata(json!({"labels": {label: null}}))
}

#[test]
fn a_mirror_that_asks_to_orphan_its_dependents_is_deleted_that_way() {
    let planes = PLANES.get();
    let (hosted, release) = planes.site(json!({}));
    let mirror =
        hosted.mirror("orphaning", "gone").with(metadata(json!({"finalizers": ["orphan"]})));
    let mirror = planes.guests.create(&mirror);
    let _controller = release.run(&[]);
    assert_eq!(
        planes.guests.wait(&mirror, "it is deleted", Object::terminating).finalizers(),
        ["orphan"]
    );
}

#[test]
fn every_row_of_the_table_in_plan_dry_run_and_run() {
    let planes = PLANES.get();
    let Planes { management, guests, .. } = &*planes;
    let (hosted, release) = planes.site(json!({}));
    management.create(&hosted.pool("alive"));
    management.delete(&management.create(&hosted.pool("leaving").with(finalizer())));
    management.create(&hosted.pool("moved").with(json!({"spec": {"clusterName": "another"}})));
    management.create(&hosted.source("sourced", "gone-with-source"));
    management.create(&hosted.source("sourced-unmirrored", ""));
    let rows = [
        (hosted.mirror("sourced", "gone"), "keep", "SourcePresent"),
        (hosted.mirror("sourced-unmirrored", "").with(without(MIRRORED)), "keep", "SourcePresent"),
        (hosted.mirror("of-live-pool", "alive"), "keep", "PoolAlive"),
        (hosted.mirror("of-leaving-pool", "leaving"), "keep", "PoolAlive"),
        (hosted.mirror("sibling", "gone-with-source"), "keep", "PoolHasSources"),
        (hosted.mirror("orphan", "gone"), "delete", "MirrorDeleted"),
        (hosted.mirror("of-moved-pool", "moved"), "delete", "MirrorDeleted"),
        (hosted.mirror("empty-label", ""), "warn", "PoolUnknown"),
        (hosted.mirror("no-label", "").with(without(POOL)), "warn", "PoolUnknown"),
        (hosted.mirror("unmirrored", "gone").with(without(MIRRORED)), "warn", "NotAMirror"),
        (hosted.mirror("ignored", "gone").with(ignored(json!("true"))), "keep", "Ignored"),
    ];
    guests.create_all(rows.iter().map(|(copy, ..)| copy.clone()));
    guests.create(&hosted.mirror("bystander", "gone").with(without(KUBELET_CONFIG)));

    let scope = format!("--namespace={}", hosted.cluster.namespace());
    let plan = release
        .exec(&["plan", &scope, "--guest-route=service", "--grace=0s", "-o", "json"])
        .expect(0)
        .json();
    assert_eq!(plan.len(), rows.len(), "{plan:#?}");
    for (copy, action, reason) in &rows {
        let line = plan.iter().find(|line| line["key"] == hosted.key(copy.name())).unwrap();
        assert_eq!((line.text("/action"), line.text("/reason")), (*action, *reason));
    }
    let dry = release.run(&["--dry-run"]);
    decided(&dry, &hosted, "orphan", "DryRun");
    dry.wait_metric("kinship_notes", &[], |notes| notes == rows.len() as f64);
    assert!(dry.terminate().success());
    assert_eq!((written(&hosted).len(), management.events(&hosted.cluster).len()), (0, 0));

    let controller = release.run(&[]);
    rows.iter()
        .for_each(|(copy, _, reason)| drop(decided(&controller, &hosted, copy.name(), reason)));
    // Everything is judged again at each change to the sources, and nothing is said again.
    let pool = hosted.add_pool("late");
    decided(&controller, &hosted, pool.mirror.name(), "SourcePresent");
    eventually_eq("each delete and report has its Event", 5, || {
        management.events(&hosted.cluster).len()
    });
    for (copy, action, _) in &rows {
        assert_eq!(controller.logged(&[("key", &hosted.key(copy.name()))]).len(), 1, "{copy}");
        assert_eq!(guests.exists(copy), *action != "delete", "{copy}");
    }
    assert_eq!(written(&hosted), ["of-moved-pool", "orphan"]);
    assert_eq!(management.wait_event(&hosted.cluster, "MirrorDeleted")["type"], "Normal");
    assert_eq!(management.wait_event(&hosted.cluster, "NotAMirror")["type"], "Warning");
    drop(controller);

    let controller = release.run(&["--delete-unmirrored"]);
    decided(&controller, &hosted, "unmirrored", "UnmirroredDeleted");
    controller.wait_metric("kinship_notes", &[], |notes| notes == 9.0);
    assert_eq!(written(&hosted), ["of-moved-pool", "orphan", "unmirrored"]);
    assert!(release.writes().is_empty(), "it writes only Events in the management cluster");
}

#[test]
fn of_two_pools_only_the_deleted_one_loses_its_mirrors() {
    let planes = PLANES.get();
    let (hosted, release) = planes.site(json!({}));
    let [blue, green, red] = ["blue", "green", "red"].map(|name| hosted.add_pool(name));
    planes.guests.create(&hosted.mirror("second-of-blue", "blue"));
    // While it is down one pool goes, and another's source is away.
    hosted.remove_pool(&blue);
    planes.management.delete(&green.source);
    let controller = release.run(&[]);
    decided(&controller, &hosted, "kubelet-green", "PoolAlive");
    eventually_eq("blue's are gone", ["kubelet-green", "kubelet-red"], || hosted.config_maps());

    // HyperShift's finalizer removes the sources long before the machines have gone.
    planes.management.merge(&red.pool, finalizer());
    hosted.remove_pool(&red);
    decided(&controller, &hosted, "kubelet-red", "PoolAlive");
    planes.management.merge(&red.pool, metadata(json!({"finalizers": null})));
    planes.guests.wait_gone(&red.mirror);
    assert_eq!(written(&hosted), ["kubelet-blue", "kubelet-red", "second-of-blue"]);
}

#[test]
fn nothing_happens_in_a_held_cluster_until_the_hold_ends() {
    let planes = PLANES.get();
    let Planes { management, guests, .. } = &*planes;
    let (free, release) =
        planes.site(json!({"selector": "tier!=theirs", "guestRoute": "external"}));
    let pause = |until: Value| json!({"spec": {"pausedUntil": until}});
    let tier = |tier: &str| metadata(json!({"labels": {"tier": tier}}));
    let lifted = [
        ("paused", pause(json!("true")), pause(json!("False")), Some("Paused")),
        (
            "garbled",
            pause(json!("2020-01-01T00:00:00 UTC")),
            pause(json!(null)),
            Some("PauseUnreadable"),
        ),
        ("ignored", ignored(json!("true")), ignored(json!(null)), Some("Ignored")),
        ("unselected", tier("theirs"), tier("ours"), None),
    ]
    .map(|(name, hold, lift, reason)| {
        let hosted = planes.beside(&free, name);
        management.merge(&hosted.cluster, hold);
        (hosted, lift, reason)
    });
    let [deleting, homeless, dotted, dashed] =
        ["deleting", "homeless", "a.b", "a-b"].map(|name| planes.beside(&free, name));
    management.delete(&management.merge(&deleting.cluster, finalizer()));
    management.delete(&Kind::NAMESPACE.named("", &homeless.control_plane));
    let held = lifted.iter().map(|(hosted, _, reason)| (hosted, *reason)).chain([
        (&deleting, Some("ClusterDeleting")),
        (&homeless, Some("NoControlPlane")),
        (&dotted, Some("ControlPlaneShared")),
        (&dashed, Some("ControlPlaneShared")),
    ]);
    held.clone().for_each(|(hosted, _)| drop(hosted.add_orphan("orphan")));

    let controller = release.run(&[]);
    guests.wait_gone(&free.add_orphan("orphan"));
    for (hosted, reason) in held {
        reason.into_iter().for_each(|reason| drop(decided(&controller, hosted, "", reason)));
        assert!(hosted.proxy.calls().is_empty(), "it connected to {}", hosted.key(""));
    }
    for (hosted, lift, _) in &lifted {
        management.merge(&hosted.cluster, lift.clone());
        decided(&controller, hosted, "orphan", "MirrorDeleted");
    }
    management.delete(&dashed.cluster);
    decided(&controller, &dotted, "orphan", "MirrorDeleted");

    // A pause ends by the clock, with no change to tell of it.
    controller.freeze();
    let end = jiff::Timestamp::now() + Duration::from_secs(4);
    management.merge(&free.cluster, pause(json!(format!("{end:.3}"))));
    let orphan = free.add_orphan("during-pause");
    controller.thaw();
    guests.wait_gone(&orphan);
    assert!(jiff::Timestamp::now() >= end);
}

#[test]
fn source_grace_removes_a_live_pools_mirror_only_after_an_unbroken_absence() {
    let planes = PLANES.get();
    let (hosted, release) = planes.site(json!({"sourceGrace": "5s"}));
    let [flapping, away] = ["flapping", "away"].map(|name| hosted.add_pool(name));
    let controller = release.run(&[]);
    decided(&controller, &hosted, "kubelet-away", "SourcePresent");

    planes.management.delete(&flapping.source);
    let left = Instant::now();
    planes.management.delete(&away.source);
    eventually("the mirror of the absent source is gone", || {
        planes
            .management
            .delete(&planes.management.create(&hosted.source("kubelet-flapping", "flapping")));
        !planes.guests.exists(&away.mirror)
    });
    assert!(left.elapsed() >= Duration::from_secs(5));
    planes.management.wait_event(&hosted.cluster, "SourceGraceExpired");
    assert_eq!(written(&hosted), ["kubelet-away"]);
}

#[test]
fn the_brake_holds_back_deletes_past_the_limit() {
    let planes = PLANES.get();
    let (hosted, release) = planes.site(json!({"maxDeletes": 2}));
    ["a", "b", "c", "d"].into_iter().for_each(|name| drop(hosted.add_orphan(name)));
    let controller = release.run(&[]);
    planes.management.wait_event(&hosted.cluster, "DeleteBraked");
    controller.wait_metric("kinship_writes_total", &[("outcome", "done")], |done| done == 2.0);
    controller.wait_metric("kinship_notes", &[("reason", "DeleteBraked")], |held| held == 2.0);
    assert_eq!(hosted.config_maps().len(), 2);
}

#[test]
fn without_the_nodepool_crd_it_waits_and_takes_no_pool_for_gone() {
    let (planes, management) = (PLANES.get(), Plane::start());
    let [clusters, pools] = harness::hypershift::crds();
    management.install(&[clusters]);
    let fleet = harness::hypershift::Fleet { management: &management, guests: &planes.guests };
    let hosted = fleet.host(&management.namespace("clusters"), "demo");
    let orphan = hosted.add_orphan("orphan");
    let release = management.release(CONTROLLER).values(json!({"grace": "0s"})).install();
    assert!(release.exec(&["plan"]).expect(1).stderr.contains("NodePool"));

    let controller = release.run_unready(&[]);
    controller.wait_log_containing(&["NodePool", "not installed"]);
    assert!(!controller.ready() && planes.guests.exists(&orphan));
    management.install(&[pools]);
    planes.guests.wait_gone(&orphan);
}
