//! Requests and groups that come back from a backup with new UIDs and no status.

use harness::publish::{self, REQUEST, UPSTREAM_FINALIZER, by_velero, is_held, restored};
use harness::{Object, Value, json};

use super::{PLANE, Watched, message};

#[test]
fn what_any_tool_restores_is_held_until_the_command_in_its_status_is_run() {
    let plane = PLANE.get();
    let s = Watched::new(&plane);
    let (_controller, _images, ns) = (s.start(&[]), s.image_maker(), &s.namespace);
    plane.create_with_status(&publish::vm_group(ns, "shop", &["web"], &[]));
    let group = s.completed(&plane.create(&publish::group(ns, "shop")));
    let child = plane.get(&REQUEST.named(ns, group.text("/status/images/0/publishRequestName")));
    let backup = [group, child, s.completed(&s.publish("single", "ovf"))];
    [&backup[0], &backup[2]].into_iter().for_each(|object| plane.delete(object));
    backup.iter().for_each(|object| plane.wait_gone(object));
    s.vcenter.items().iter().for_each(|item| s.vcenter.delete_item(&item.id));

    let [group, child, single] =
        backup.map(|object| plane.wait(&plane.create(&restored(&object)), "it is held", is_held));
    assert_eq!(plane.wait_event(&single, "Restored")["type"], "Warning");
    plane.wait(&child, "the group owns it again", |now| {
        now.owners().iter().any(|owner| owner["uid"] == group.uid())
    });
    assert_eq!((plane.list(REQUEST, ns).len(), s.vcenter.captures()), (2, 2));

    for held in [&group, &single] {
        let (key, value) =
            message(held, "Complete").rsplit(' ').next().unwrap().split_once('=').unwrap();
        plane.merge(held, json!({"metadata": {"annotations": {key: value}}}));
        s.completed(held);
    }
    assert_eq!((plane.list(REQUEST, ns).len(), s.vcenter.captures()), (2, 4));
}

#[test]
fn vm_operator_s_finalizer_on_what_is_restored_or_out_of_scope_stops_no_upload() {
    let plane = PLANE.get();
    let s = Watched::new(&plane);
    let (_controller, _images) = (s.start(&["--selector=!elsewhere"]), s.image_maker());
    let claimed =
        |patch: Value| patch.with(json!({"metadata": {"finalizers": [UPSTREAM_FINALIZER]}}));
    for (name, patch) in [
        ("restored", by_velero()),
        ("ignored", json!({"metadata": {"annotations": {"kinship.dev/ignore": "true"}}})),
        ("unselected", json!({"metadata": {"labels": {"elsewhere": ""}}})),
    ] {
        s.publish_with(name, "ovf", claimed(patch));
    }
    s.completed(&s.publish("fresh", "ovf"));
}
