//! The cluster moves on while the controller's caches stand still.

use harness::publish::{self, REQUEST};
use harness::{Call, Controller, Object, Propagation, Proxy, eventually_eq, json};

use super::{BRISK, PLANE, Watched, ttl};

fn start_via(s: &Watched, proxy: &Proxy) -> Controller {
    let site = s.vcenter.args();
    s.release.run_via(proxy, &site.iter().map(String::as_str).chain(BRISK).collect::<Vec<_>>())
}

/// Waits until a step has been tried, whatever came of it.
fn tried(controller: &Controller, reason: &str, times: f64) {
    controller.wait_metric("kinship_writes_total", &[("reason", reason)], |n| n >= times);
}

#[test]
fn of_two_processes_with_one_snapshot_only_one_calls_vcenter() {
    let plane = PLANE.get();
    let (s, proxy) = (Watched::new(&plane), Proxy::start(&plane));
    let request = s.publish("only", "ovf");
    let attempt = proxy.trap(|call| call.is_write() && call.subresource == "status");
    let slow = start_via(&s, &proxy);
    attempt.wait();
    let _fast = s.start(&[]);
    s.shows(&request, "Complete", "ImageUnavailable");
    drop(attempt);
    tried(&slow, "Attempt", 1.0);
    slow.wait_log(&[("reason", "AwaitingImage")]);
    assert_eq!(s.vcenter.calls("Capture"), 1);
}

#[test]
fn a_reference_is_not_restored_to_a_group_that_has_orphaned_its_children() {
    let plane = PLANE.get();
    let (s, proxy) = (Watched::new(&plane), Proxy::start(&plane));
    let controller = start_via(&s, &proxy);
    plane.create_with_status(&publish::vm_group(&s.namespace, "shop", &["web"], &[]));
    let group = plane.create(&publish::group(&s.namespace, "shop"));
    let _images = s.image_maker();
    s.completed(&group);
    let done = [("kind", "group"), ("phase", "complete")];
    controller.wait_metric("kinship_publish_requests", &done, |n| n == 1.0);

    let _blind = proxy.hold(|call| call.is_event() && call.resource.contains("grouppublish"));
    plane.delete_with(&group, Propagation::Orphan);
    plane.wait_gone(&group);
    tried(&controller, "ReferenceRestored", 2.0);
    let children = plane.list(REQUEST, &s.namespace);
    assert!(children.len() == 1 && children[0].owners().is_empty(), "{children:?}");
}

#[test]
fn a_ttl_that_is_lifted_or_a_child_that_is_ignored_at_the_last_moment_stops_the_delete() {
    let plane = PLANE.get();
    let (s, proxy) = (Watched::new(&plane), Proxy::start(&plane));
    let (controller, _images) = (s.start(&["--max-deletes=0"]), s.image_maker());
    plane.create_with_status(&publish::vm_group(&s.namespace, "shop", &["web"], &[]));
    let group = plane.create(&publish::group(&s.namespace, "shop").with(ttl(0)));
    let request = s.publish_with("single", "ovf", ttl(0));
    let child = REQUEST
        .named(&s.namespace, s.completed(&group).text("/status/images/0/publishRequestName"));
    eventually_eq("both have expired", 2.0, || {
        controller.metric("kinship_notes", &[("reason", "DeleteBraked")])
    });
    controller.kill();

    // Once the caches are filled, they hear nothing, and what follows waits for the change.
    let _blind = proxy.hold(Call::is_event);
    let mut seen = std::collections::HashSet::new();
    let later = proxy.hold(move |call| {
        let is_of_objects = call.verb == "list" && call.resource != "customresourcedefinitions";
        call.verb == "delete" || is_of_objects && !seen.insert(call.resource.clone())
    });
    let controller = start_via(&s, &proxy);
    later.wait();
    plane.merge(&request, json!({"spec": {"ttlSecondsAfterFinished": null}}));
    plane.merge(&child, json!({"metadata": {"annotations": {"kinship.dev/ignore": "true"}}}));
    drop(later);
    tried(&controller, "Expired", 6.0);
    assert!([&request, &group, &child].iter().all(|object| plane.exists(object)));
}
