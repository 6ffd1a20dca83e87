//! Group requests and their children.

use harness::publish::{self, MANAGED_BY, REQUEST, vm_group};
use harness::{Object, Propagation, Value, eventually_eq, eventually_some, json};

use super::{PLANE, Watched, message};

fn children(s: &Watched, count: usize) -> Vec<Value> {
    eventually_some("the children are there", || {
        Some(s.plane.list(REQUEST, &s.namespace)).filter(|children| children.len() == count)
    })
}

#[test]
fn a_nested_group_gets_the_defaults_and_one_child_for_each_vm_that_it_began_with() {
    let plane = PLANE.get();
    let s = Watched::new(&plane);
    let (ns, long) = (&s.namespace, format!("{}.x", "g".repeat(251)));
    for name in ["app", "db", "late"] {
        s.add_vm(name);
    }
    let mut outer = vm_group(ns, &long, &["web", "unlinked"], &["inner"]);
    outer["status"]["members"][1]["conditions"] = json!([]);
    plane.create_with_status(&outer);
    let inner = plane.create_with_status(&vm_group(ns, "inner", &["db", "app"], &[]));
    let controller = s.start(&["--qps=2", "--burst=1"]);
    let group = plane.create(&publish::group(ns, &long));

    controller.wait_log(&[("reason", "ChildCreated")]);
    controller.kill();
    s.shows(&group, "Complete", "VirtualMachinePublishRequestsPending");
    plane.status(&inner, vm_group(ns, "inner", &["late"], &[])["status"].clone());
    let (_controller, _images) = (s.start(&[]), s.image_maker());

    let done = s.completed(&group);
    assert_eq!((&done["spec"], &done["metadata"]["generation"]), (&json!({}), &json!(1)));
    assert_eq!((done.text("/status/source"), done.text("/status/target")), (&*long, "ovf"));
    let images = done.items("/status/images");
    assert_eq!(
        images.iter().map(|image| image.text("/source")).collect::<Vec<_>>(),
        ["app", "db", "web"]
    );
    for image in images {
        let child = plane.get(&REQUEST.named(ns, image.text("/publishRequestName")));
        assert_eq!(child["status"]["imageName"], image["imageName"]);
        assert_eq!(child["metadata"]["labels"][MANAGED_BY], group.uid());
        assert_eq!(
            child.text("/spec/target/item/name"),
            format!("{long}-{}", image.text("/source"))
        );
    }
    assert_eq!((plane.list(REQUEST, ns).len(), s.vcenter.captures()), (3, 3));
}

#[test]
fn an_invalid_spec_is_explained_in_a_status_that_the_crd_accepts() {
    let plane = PLANE.get();
    let s = Watched::new(&plane);
    let (_controller, _images, ns) = (s.start(&[]), s.image_maker(), &s.namespace);
    plane.create_with_status(&vm_group(ns, "ring", &["web"], &["back"]));
    let back = plane.create_with_status(&vm_group(ns, "back", &[], &["ring"]));
    let [ring, absent] = ["ring", "absent"].map(|name| plane.create(&publish::group(ns, name)));
    for (group, cause) in [(&ring, "ring is in a cycle"), (&absent, "no VM group named absent")] {
        assert!(message(&s.shows(group, "Complete", "InvalidSpec"), "Complete").contains(cause));
        assert_eq!(plane.wait_event(group, "InvalidSpec")["type"], "Warning");
    }
    assert!(plane.list(REQUEST, ns).is_empty());
    plane.status(&back, json!({"members": []}));
    s.completed(&ring);
}

#[test]
fn a_child_that_fails_for_good_shows_in_the_group_and_is_tried_again_when_deleted() {
    let plane = PLANE.get();
    let s = Watched::new(&plane);
    let (_controller, _images, ns) = (s.start(&["--grace=1h"]), s.image_maker(), &s.namespace);
    plane.create_with_status(&vm_group(ns, "shop", &["web"], &[]));
    s.vcenter.fail_uploads(3);
    let group =
        plane.create(&publish::group(ns, "shop").with(json!({"spec": {"target": "templates"}})));
    let failed = s.shows(&group, "Complete", "Fatal");
    assert!(message(&failed, "Complete").contains("web: the backoffLimit of 3"), "{failed}");
    assert!(failed.items("/status/images/0/conditions").iter().any(|c| c["reason"] == "Fatal"));
    plane.delete(&children(&s, 1)[0]);
    s.completed(&group);
}

#[test]
fn a_child_that_is_only_found_missing_is_made_again_after_the_grace() {
    let plane = PLANE.get();
    let s = Watched::new(&plane);
    let (controller, ns) = (s.start(&[]), &s.namespace);
    plane.create_with_status(&vm_group(ns, "shop", &["absent"], &[]));
    let group = plane.create(&publish::group(ns, "shop"));
    plane.wait(&group, "it shows its child", |now| message(now, "Complete").contains("no VM"));
    controller.kill();
    plane.delete(&children(&s, 1)[0]);

    let controller = s.start(&["--grace=1h"]);
    controller.wait_log(&[("reason", "ChildMissing")]);
    assert!(plane.list(REQUEST, ns).is_empty());
    controller.kill();
    let _controller = s.start(&["--grace=200ms"]);
    children(&s, 1);
}

#[test]
fn references_are_restored_so_that_deleting_the_group_cancels_its_uploads() {
    let plane = PLANE.get();
    let s = Watched::new(&plane);
    let _controller = s.start(&[]);
    s.add_vm("db");
    s.add_vm("app");
    plane.create_with_status(&vm_group(&s.namespace, "shop", &["web", "db", "app"], &[]));
    s.vcenter.hold_uploads();
    let group = plane.create(&publish::group(&s.namespace, "shop"));
    eventually_eq("all upload", 3, || s.vcenter.uploads());
    let [older, stripped, dead] = &children(&s, 3)[..] else { unreachable!() };
    let at = |version: &str| {
        let reference = older.owners()[0].clone();
        json!([reference.with(json!({"apiVersion": format!("vmoperator.vmware.com/{version}")}))])
    };
    for (child, owners) in
        [(older, at("v1alpha5")), (stripped, Value::Null), (dead, at("v1alpha0"))]
    {
        plane.merge(child, json!({"metadata": {"ownerReferences": owners}}));
    }
    for child in [stripped, dead] {
        plane.wait(child, "its reference is back", |now| now.owners() == child.owners());
    }
    assert_eq!(
        plane.get(older)["metadata"]["ownerReferences"],
        at("v1alpha5"),
        "it still resolves"
    );

    plane.delete_with(&group, Propagation::Foreground);
    plane.wait_gone(&group);
    assert_eq!((plane.list(REQUEST, &s.namespace).len(), s.vcenter.uploads()), (0, 0));
    assert_eq!(s.vcenter.captures(), 3);
}

#[test]
fn orphaned_children_stay_and_finish() {
    let plane = PLANE.get();
    let s = Watched::new(&plane);
    let _controller = s.start(&[]);
    plane.create_with_status(&vm_group(&s.namespace, "shop", &["web"], &[]));
    let group = plane.create(&publish::group(&s.namespace, "shop"));
    let child = s.shows(&children(&s, 1)[0], "Complete", "ImageUnavailable");
    plane.delete_with(&group, Propagation::Orphan);
    plane.wait_gone(&group);
    let _images = s.image_maker();
    assert!(s.completed(&child).owners().is_empty());
}
