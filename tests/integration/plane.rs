//! What the other tests take for granted of the harness.

use harness::{COLLECTOR, Crd, Kind, Object, Plane, eventually, json};

#[test]
fn the_collector_the_audit_log_and_a_watch_all_see_a_delete() {
    let plane = Plane::start();
    let crd = Crd::new("example.com", "Widget", "widgets").versions(&["v1", "v2"]);
    plane.install(std::slice::from_ref(&crd));
    plane.start_collector();
    let owner = plane.create(&Kind("example.com/v1", "Widget").named("default", "owner"));
    let watch = plane.watch(Kind::CONFIG_MAP, "default");
    let child = Kind::CONFIG_MAP.named("default", "child");
    plane
        .create(&child.clone().with(json!({"metadata": {"ownerReferences": [owner.reference()]}})));

    plane.delete(&owner);
    plane.wait_gone(&child);
    watch.wait("the child goes", |revision| revision.change == "DELETED");
    assert_eq!(watch.revisions().len(), 2);
    eventually("the delete is logged", || {
        plane.writes(COLLECTOR).iter().any(|write| write.verb == "delete" && write.name == "child")
    });

    // A version that is not served must never pass for an object that is gone.
    plane.serve(crd.name(), &["v2"], "v2");
    plane.restart_api_server();
    let find = std::panic::AssertUnwindSafe(|| plane.find(&owner));
    assert!(std::panic::catch_unwind(find).is_err());
}
