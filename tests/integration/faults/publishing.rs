//! publish-controller, against the fake vCenter.

use harness::campaign::{Run, Scenario};
use harness::publish::{
    self, CONTROLLER, IMAGE, ITEM, LIBRARY, Product, Studio, VM, VM_GROUP, create_torn,
    is_complete, is_torn,
};
use harness::vcenter::FakeVcenter;
use harness::{Object, Value, json};

pub const REQUEST: Scenario = Scenario {
    name: "publish",
    controller: CONTROLLER,
    values: super::standalone,
    cluster_scoped: false,
    play: request,
};

pub const GROUP: Scenario = Scenario { name: "group", play: group, ..REQUEST };
pub const RESTORE: Scenario = Scenario { name: "republish", play: restore, ..REQUEST };
pub const BRAKE: Scenario = Scenario { name: "brake", play: brake, ..REQUEST };
pub const HEAL: Scenario = Scenario { name: "heal", values: || json!({}), play: heal, ..REQUEST };

/// Starts a standalone controller, with a VM, both kinds of library, and what `set_up` makes.
fn open<'a>(run: &mut Run<'a>, set_up: impl FnOnce(&Studio) -> Value) -> (Studio<'a>, Value) {
    let (plane, namespace) = (run.plane, &run.namespace.clone());
    let vcenter = FakeVcenter::start().unwrap().into();
    let studio = Studio { plane, namespace: namespace.clone(), vcenter };
    for kind in [VM, VM_GROUP, LIBRARY, ITEM, IMAGE, publish::GROUP, publish::REQUEST] {
        run.observe(kind, namespace);
    }
    run.ignore_numbers();
    run.always("no status is torn", |objects| !objects.values().any(is_torn));
    run.use_vcenter(&studio.vcenter);
    let made = run.start(&["--task-wait=2s", "--retry-delay=100ms"], || {
        let site = &studio.vcenter;
        plane.create_with_status(&publish::vm(namespace, "web", &site.vm));
        plane.create_with_status(&publish::library(namespace, "ovf", &site.library));
        plane.create_with_status(&publish::inventory(namespace, "templates", &site.folder));
        set_up(&studio)
    });
    (studio, made)
}

/// Plays the image controller, and says whether `object` is complete and let go.
fn is_done(studio: &Studio, object: &Value) -> bool {
    let Studio { plane, namespace, .. } = studio;
    for product in studio.products() {
        if plane.find(&IMAGE.named(namespace, &product.image_name())).is_none() {
            product.make_image(plane, namespace);
        }
    }
    let requests = plane.list(publish::REQUEST, namespace);
    let is_let_go = |request: &Value| !request.finalizers().contains(&publish::FINALIZER);
    is_complete(&plane.get(object)) && requests.iter().all(is_let_go)
}

/// An OVF capture, whose request then expires, and a capture that is cancelled.
fn request(run: &mut Run) {
    let (studio, request) = open(run, |studio| studio.publish("image", "ovf"));
    let Studio { plane, vcenter, .. } = &studio;
    run.until("it is published", || is_done(&studio, &request));

    plane.merge(&request, json!({"spec": {"ttlSecondsAfterFinished": 0}}));
    run.until("its time to live is over", || !plane.exists(&request));

    vcenter.hold_uploads();
    let cancelled = studio.publish("cancelled", "ovf");
    run.until("a second upload runs", || {
        let uploaded = plane.get(&cancelled).condition("Uploaded").cloned();
        vcenter.uploads() == 1 && uploaded.is_some_and(|it| it.text("/message").ends_with('%'))
    });

    plane.delete(&cancelled);
    run.until("deleting its request has cancelled it", || !plane.exists(&cancelled));
    run.finish();
    assert_eq!(
        (vcenter.captures(), vcenter.uploads()),
        (2, 0),
        "captures, and those that still run"
    );
    let [item] = &vcenter.items()[..] else { panic!("not one item: {:?}", vcenter.items()) };
    assert!(item.complete && item.description.is_empty(), "{item:?}");
}

/// A group of one VM, cloned to a template.
fn group(run: &mut Run) {
    let (studio, group) = open(run, |Studio { plane, namespace, .. }| {
        plane.create_with_status(&publish::vm_group(namespace, "shop", &["web"], &[]));
        plane.create(
            &publish::group(namespace, "shop").with(json!({"spec": {"target": "templates"}})),
        )
    });
    run.until("the group is published", || is_done(&studio, &group));
    run.finish();
    assert_eq!(
        (studio.vcenter.clones(), studio.vcenter.templates().len()),
        (1, 1),
        "clones, and templates"
    );
}

/// A restore brings two groups, one before its child and one after it, and one of VM Operator's
/// requests.
/// Nothing is uploaded until a user lets the groups run, and then each VM is uploaded once.
fn restore(run: &mut Run) {
    let earlier = "00000000-0000-0000-0000-000000000000";
    let library = |group: &str| if group == "early" { "templates" } else { "ovf" };
    let group = |namespace: &str, name: &str| {
        let meta = json!({"annotations": {"kinship.dev/original-uid": earlier}});
        let spec = json!({"source": "shop", "target": library(name)});
        publish::group(namespace, name).with(json!({"metadata": meta, "spec": spec}))
    };
    let child = |namespace: &str, group: &str| {
        let meta = json!({"labels": {publish::MANAGED_BY: earlier}});
        let request = publish::request(namespace, &format!("{group}-web"), "web", library(group));
        request.with(json!({"metadata": meta})).with(publish::by_velero())
    };
    run.always("no group makes a second child", |objects| {
        let mut requests = objects.values().filter(|it| it["kind"] == publish::REQUEST.1);
        requests.all(|it| it["metadata"]["labels"]["velero.io/restore-name"].is_string())
    });
    let (studio, early) = open(run, |Studio { plane, namespace, .. }| {
        plane.create(&child(namespace, "late"));
        plane.create(&group(namespace, "early"))
    });
    let Studio { plane, namespace, vcenter } = &studio;
    let all_are_held = || {
        let all = [publish::GROUP, publish::REQUEST].map(|kind| plane.list(kind, namespace));
        all.iter().flatten().all(publish::is_held)
    };
    run.until("the first arrivals are held", all_are_held);

    let claimed = json!({"metadata": {"finalizers": [publish::UPSTREAM_FINALIZER]}});
    let late = run.at_once(|| {
        plane.create_with_status(&publish::vm_group(namespace, "shop", &["web"], &[]));
        plane.create(&child(namespace, "early"));
        plane.create(&group(namespace, "late"))
    });
    run.until("all are held, and the children have their owners", || {
        let requests = plane.list(publish::REQUEST, namespace);
        all_are_held() && requests.iter().all(|it| it.owners().len() == 1)
    });
    assert_eq!(vcenter.clones() + vcenter.captures(), 0, "uploads while all are held");

    let single = publish::request(namespace, "single", "web", "ovf");
    plane.create(&single.with(publish::by_velero()).with(claimed));
    // One upload at a time, so that a fault at one request finds the other at rest.
    for group in [&early, &late] {
        publish::allow(plane, group);
        run.until("the group that may run is published", || is_done(&studio, group));
    }
    run.finish();
    assert_eq!((vcenter.clones(), vcenter.captures()), (1, 1), "clones, and captures");
}

/// Starts the controller beside a torn request that has an image, and one that has none.
fn start_torn(run: &mut Run, flags: &[&str], spec: Value) -> Value {
    let (plane, namespace) = (run.plane, &run.namespace.clone());
    [LIBRARY, ITEM, IMAGE].into_iter().for_each(|kind| run.observe(kind, namespace));
    run.observe_leaves(publish::REQUEST, namespace);
    let request = |name| publish::request(namespace, name, "web", "ovf");
    run.start(&[flags, &["--grace=200ms"]].concat(), || {
        plane.create_with_status(&publish::library(namespace, "ovf", "library"));
        Product::new("ovf", "item", "found").make_old_image(plane, namespace);
        create_torn(plane, &request("lost"));
        create_torn(plane, &request("found").with(json!({"spec": spec})))
    })
}

/// A companion heals the one, and guesses nothing for the other.
fn heal(run: &mut Run) {
    let (plane, found) = (run.plane, start_torn(run, &[], json!({})));
    run.until("the one with an image is healed", || !is_torn(&plane.get(&found)));
    run.finish();
}

/// Safety rule 9: once healed, the request is due for deletion, and no fault gets it past the brake.
fn brake(run: &mut Run) {
    let (plane, vcenter) = (run.plane, FakeVcenter::start().unwrap());
    run.use_vcenter(&vcenter);
    let found = start_torn(run, &["--max-deletes=0"], json!({"ttlSecondsAfterFinished": 0}));
    run.until("it is healed, and kept", || plane.find(&found).is_some_and(|now| !is_torn(&now)));
    run.finish();
}
