//! No fault of ours blocks an unrelated delete, what is protected stays so, and each fault shows in
//! a metric that an alert reads.

use std::time::Duration;

use harness::Propagation::Background;
use harness::migrator::{WIDGET, widgets};
use harness::protection::{CONTROLLER, LIEN_SET, crd, protected};
use harness::{Kind, Object, Plane, eventually, json, throughout};

use super::{config_map, install, object, stage};

/// Really deletes a new object that has nothing to do with any protected one.
#[track_caller]
fn assert_others_can_be_deleted(plane: &Plane) {
    let namespace = plane.get(&Kind::NAMESPACE.named("", &plane.namespace("unrelated")));
    plane.delete(&plane.create(&config_map(&namespace, "unrelated", &[])));
    plane.delete(&namespace);
}

#[test]
fn a_missing_crd_parameter_or_binding_blocks_nothing_else() {
    let plane = Plane::start();
    let namespace = plane.get(&Kind::NAMESPACE.named("", &plane.namespace("shop")));
    let data = plane.create(&protected(config_map(&namespace, "data", &[])));

    // The policies come first, as in an install that stops halfway.
    let rendered = harness::Chart::new(CONTROLLER).render();
    let policies = rendered.iter().filter(|it| it.kind().0 == Kind::POLICY.0);
    policies.for_each(|it| _ = plane.apply(it, "helm"));
    plane.wait_refused(&data);
    assert_others_can_be_deleted(&plane);

    let release = plane.release(CONTROLLER).name(CONTROLLER).install();
    assert_others_can_be_deleted(&plane);
    let controller = release.run(&[]);
    plane.wait_refused(&namespace);

    let set = plane.list(LIEN_SET, "").remove(0);
    plane.delete(&set);
    assert_others_can_be_deleted(&plane);
    eventually("the LienSet is made again", || {
        plane.find(&set).is_some_and(|it| it.uid() != set.uid())
    });

    plane.delete(&crd());
    controller.wait_metric("kinship_ready", &[], |it| it == 0.0);
    assert_others_can_be_deleted(&plane);
    plane.wait_refused(&data);
    plane.wait_gone(&crd());
    plane.create(&crd());
    controller.wait_ready();
    plane.wait_refused(&namespace);

    // The way out that the refusal names.
    let refusal = plane.wait_refused(&namespace);
    let binding = Kind::POLICY_BINDING.named("", refusal.rsplit(' ').next().unwrap());
    plane.delete(&binding);
    plane.wait_admitted(&namespace);
    controller.wait_metric("kinship_notes", &[("reason", "PolicyMissing")], |it| it == 1.0);
    let late = plane.create(&protected(config_map(&namespace, "late", &[])));
    plane.wait_event(&late, "NotProtected");
    plane.release(CONTROLLER).name(CONTROLLER).install();
    plane.wait_event(&late, "Protected");
    plane.wait_refused(&namespace);
    controller.wait_metric("kinship_notes", &[("reason", "PolicyMissing")], |it| it == 0.0);

    drop(controller);
    assert_others_can_be_deleted(&plane);
    assert!(plane.refusal(&namespace, Background).is_some());
}

#[test]
fn a_lien_stays_for_as_long_as_its_own_objects_cannot_be_read() {
    let (plane, namespace) = stage();
    let group = widgets().manifest()["spec"]["group"].clone();
    let release = install(&plane, &namespace, json!({"apiGroups": [group]}));
    let controller = release.run(&[]);
    let owner = |name| plane.create(&config_map(&namespace, name, &[]));
    let [over_widget, over_chain, over_plain] = ["a", "b", "c"].map(owner);
    plane.create(&protected(object(WIDGET, &namespace, "protected", &[&over_widget])));
    let link = plane.create(&object(WIDGET, &namespace, "link", &[&over_chain]));
    let chained = plane.create(&protected(config_map(&namespace, "chained", &[&link])));
    let plain = plane.create(&protected(config_map(&namespace, "plain", &[&over_plain])));
    let held = [&over_widget, &over_chain, &link, &namespace];
    held.into_iter().chain([&over_plain]).for_each(|it| _ = plane.wait_refused(it));
    drop(controller);

    let role = release.object("ClusterRole");
    let mut narrowed = role.clone();
    for rule in narrowed["rules"].as_array_mut().unwrap() {
        rule["apiGroups"].as_array_mut().unwrap().retain(|it| *it != group);
    }
    plane.apply(&narrowed, "helm");
    plane.settle_rbac();
    let controller = release.run(&[]);
    plane.wait_event(&chained, "OwnerUnreadable");
    let scope = format!("--namespace={}", namespace.name());
    let plan = release.exec(&["plan", "-o", "name", &scope]).expect(1).stderr;
    assert!(plan.lines().any(|it| it.starts_with("warning:") && it.contains("chained")), "{plan}");
    assert!(controller.metric("kinship_sources_failing", &[]) > 0.0);
    plane.unprotect(&plain);
    plane.wait_admitted(&over_plain);
    throughout(Duration::from_millis(500), "the other liens stay", || {
        held.iter().all(|it| plane.refusal(it, Background).is_some())
    });
    assert_others_can_be_deleted(&plane);

    plane.apply(role, "helm");
    plane.merge(&link, json!({"metadata": {"ownerReferences": null}}));
    plane.wait_admitted(&over_chain);
    controller.wait_metric("kinship_notes", &[("reason", "OwnerUnreadable")], |it| it == 0.0);
}
