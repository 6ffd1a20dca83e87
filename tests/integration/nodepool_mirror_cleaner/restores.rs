//! Objects that come late, twice, or without a field, as they do in a restore or an upgrade.

use std::sync::Arc;

use harness::hypershift::{self, CONTROLLER, Fleet, Hosted};
use harness::{Object, Plane, Proxy, Release, json};
use nodepool_mirror_cleaner::api::GUEST_NAMESPACE;

use super::{PLANES, Planes, decided, ignored, written};

#[test]
fn a_delete_that_was_seen_counts_at_once_and_an_absence_waits() {
    let planes = PLANES.get();
    let (hosted, release) = planes.site(json!({"grace": null}));
    let [seen, wiped] = ["seen", "wiped"].map(|name| hosted.add_pool(name));
    let late = planes.guests.create(&hosted.mirror("late", "late"));
    let orphan = hosted.add_orphan("orphan");
    let scope = format!("--namespace={}", hosted.cluster.namespace());
    let plan = release.exec(&["plan", &scope, "--guest-route=service"]).expect(0).stdout;
    assert!(plan.contains("if that lasts for 5m") && plan.contains("0 writes"), "{plan}");

    let controller = release.run(&[]);
    decided(&controller, &hosted, "late", "Grace");
    planes.management.create(&hosted.pool("late"));
    decided(&controller, &hosted, "late", "PoolAlive");
    hosted.remove_pool(&seen);
    planes.guests.wait_gone(&seen.mirror);

    // The controller sees this NodePool deleted, but a restored HostedCluster starts afresh.
    planes.management.merge(&hosted.cluster, json!({"spec": {"pausedUntil": "true"}}));
    decided(&controller, &hosted, "", "Paused");
    hosted.remove_pool(&wiped);
    planes.management.delete(&hosted.cluster);
    controller.wait_metric("kinship_notes", &[], |notes| notes == 0.0);
    let restored = planes.fleet().sketch(hosted.cluster.namespace(), "demo").cluster;
    planes.management.create(&restored);
    decided(&controller, &hosted, wiped.mirror.name(), "Grace");
    assert_eq!(written(&hosted), [seen.mirror.name()]);
    drop(controller);

    let _controller = release.run(&["--grace=1s"]);
    planes.guests.wait_gone(&orphan);
    assert!(planes.guests.exists(&late));
}

/// A HostedCluster in another namespace with no NodePools, and a release that serves both.
fn trial_of<'a>(planes: &'a Planes, original: &Hosted) -> (Hosted<'a>, Release<'a>) {
    let namespace = planes.management.namespace("trial");
    let values = json!({"namespaces": [original.cluster.namespace(), namespace], "grace": "0s"});
    let release = planes.management.release(CONTROLLER).values(values).install();
    (planes.fleet().sketch(&namespace, "demo"), release)
}

#[test]
fn two_hosted_clusters_for_one_guest_touch_nothing_until_the_newer_is_ignored() {
    let planes = PLANES.get();
    let Planes { management, guests, .. } = &*planes;
    let original = planes.fleet().host(&management.namespace("clusters"), "demo");
    let [blue, green] = ["blue", "green"].map(|name| original.add_pool(name));
    let (trial, release) = trial_of(&planes, &original);
    let controller = release.run(&[]);
    decided(&controller, &original, blue.mirror.name(), "SourcePresent");

    // The trial reaches the guest by another address, so only the mirrors' UIDs give it away.
    let proxy = Arc::new(Proxy::aliasing(guests, GUEST_NAMESPACE, &original.guest_namespace));
    let trial = Hosted { proxy, ..trial };
    trial.publish(trial.kubeconfig());
    let trial = Hosted { cluster: management.create(&trial.cluster), ..trial };
    for (one, other) in [(&original, &trial), (&trial, &original)] {
        let event = management.wait_event(&one.cluster, "GuestShared");
        assert!(event["type"] == "Warning" && event.text("/note").contains(&other.key("")));
    }
    original.remove_pool(&green);
    let scope = format!("-n{},{}", original.cluster.namespace(), trial.cluster.namespace());
    let plan = release.exec(&["plan", &scope, "--guest-route=service", "--grace=0s"]).expect(0);
    assert!(plan.stdout.contains("0 writes"), "{}", plan.stdout);
    assert!(written(&original).is_empty());

    management.merge(&trial.cluster, ignored(json!("true")));
    guests.wait_gone(&green.mirror);
    assert!(written(&trial).is_empty() && guests.exists(&blue.mirror));
}

#[test]
fn a_paused_original_still_keeps_its_copy_out_of_the_guest() {
    let planes = PLANES.get();
    let management = &planes.management;
    for shares_address in [true, false] {
        let original = planes.fleet().sketch(&management.namespace("clusters"), "demo");
        let (trial, release) = trial_of(&planes, &original);
        let mut spec = json!({});
        if shares_address {
            original.publish(original.kubeconfig());
        } else {
            spec["clusterID"] = management.get(&original.add_pool("id").pool).uid().into();
        }
        let cluster = original.cluster.clone().with(json!({"spec": spec}));
        management.create(&cluster.with(json!({"spec": {"pausedUntil": "true"}})));
        let blue = original.add_pool("blue");
        trial.publish(original.kubeconfig());
        let copy = management.create(&trial.cluster.clone().with(json!({"spec": spec})));

        let controller = release.run(&["--grace=1h"]);
        management.wait_event(&copy, "GuestShared");
        controller.wait_metric("kinship_notes", &[("reason", "Grace")], |notes| notes == 0.0);
        assert!(planes.guests.exists(&blue.mirror));
    }
}

#[test]
fn nothing_is_deleted_while_the_crd_lacks_the_field_that_pauses() {
    let (planes, management) = (PLANES.get(), Plane::start());
    management.install(&hypershift::crds());
    let fleet = Fleet { management: &management, guests: &planes.guests };
    let hosted = fleet.host(&management.namespace("clusters"), "demo");
    let (orphan, crd) = (hosted.add_orphan("orphan"), hypershift::crds()[0].name().to_owned());
    let restore = management.drop_field(&crd, "spec", "pausedUntil");

    let release = management.release(CONTROLLER).values(json!({"grace": "0s"})).install();
    let controller = release.run_unready(&[]);
    controller.wait_metric("kinship_fields_missing", &[], |fields| fields == 1.0);
    assert!(release.exec(&["plan"]).expect(1).stderr.contains("spec.pausedUntil"));
    assert!(planes.guests.exists(&orphan));
    restore();
    planes.guests.wait_gone(&orphan);
}
