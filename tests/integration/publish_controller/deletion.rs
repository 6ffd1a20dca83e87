//! Deleting a request, by hand or by its TTL.

use std::time::Duration;

use harness::publish::{self, GROUP, REQUEST};
use harness::vcenter::Trouble;
use harness::{Kind, Object, eventually_eq, json};
use jiff::Timestamp;

use super::{PLANE, Watched, key, ttl};

#[test]
fn a_delete_cancels_the_task_even_after_a_restart() {
    let plane = PLANE.get();
    let s = Watched::new(&plane);
    s.vcenter.hold_uploads();
    let controller = s.start(&[]);
    let [own, inherited] =
        [["a", "b"], ["c", "d"]].map(|[a, b]| [s.publish(a, "ovf"), s.publish(b, "templates")]);
    eventually_eq("all upload", 4, || s.vcenter.uploads());
    own.iter().for_each(|request| plane.delete(request));
    own.iter().for_each(|request| plane.wait_gone(request));
    assert_eq!(s.vcenter.uploads(), 2);

    controller.kill();
    inherited.iter().for_each(|request| plane.delete(request));
    let _controller = s.start(&[]);
    inherited.iter().for_each(|request| plane.wait_gone(request));
    assert_eq!(
        (s.vcenter.uploads(), s.vcenter.items().len(), s.vcenter.templates().len()),
        (0, 0, 0)
    );
}

#[test]
fn without_vcenter_only_an_unresolved_attempt_is_held_and_not_for_ever() {
    let plane = PLANE.get();
    let s = Watched::new(&plane);
    let controller = s.start(&[]);
    let uploaded = s.shows(&s.publish("uploaded", "ovf"), "Complete", "ImageUnavailable");
    s.vcenter.hold_uploads();
    let flying = s.publish("flying", "ovf");
    eventually_eq("it uploads", 1, || s.vcenter.uploads());

    s.vcenter.trouble("*", Trouble::Unavailable);
    [&uploaded, &flying].into_iter().for_each(|request| plane.delete(request));
    plane.wait_gone(&uploaded);
    assert!(plane.wait_event(&uploaded, "Leftover").text("/note").contains("the item uploaded in"));
    plane.wait_event(&flying, "VCenterFailed");
    controller.wait_metric("kinship_publish_finalizer_held_seconds", &[], |seconds| seconds > 0.0);
    assert!(plane.exists(&flying));

    controller.kill();
    let _controller = s.start(&["--finalizer-timeout=1s"]);
    plane.wait_gone(&flying);
    assert!(plane.wait_event(&flying, "Leftover").text("/note").contains("may be left behind"));
    assert_eq!(s.vcenter.items().len(), 2);
}

#[test]
fn a_ttl_keeps_until_its_end_across_a_restart_and_then_deletes() {
    let plane = PLANE.get();
    let s = Watched::new(&plane);
    let (controller, _images) = (s.start(&[]), s.image_maker());
    plane.create_with_status(&publish::vm_group(&s.namespace, "all", &["web"], &[]));
    let group = |name, seconds| {
        let group = publish::group(&s.namespace, name).with(json!({"spec": {"source": "all"}}));
        plane.create(&group.with(ttl(seconds)))
    };
    let request = |name, seconds| s.publish_with(name, "ovf", ttl(seconds));
    let at_once = request("at-once", 0);
    let brief = [request("brief", 6), group("brief", 6)];
    // In nanoseconds, this wraps an int64 round to under a second.
    let lasting =
        [request("wraps", 18_446_744_074), request("max", i64::MAX), group("max", i64::MAX)];
    let unset = s.completed(&s.publish("unset", "ovf"));
    for object in &lasting {
        s.completed(object);
    }
    plane.wait_gone(&at_once);

    controller.kill();
    let controller = s.start(&[]);
    for (object, watch) in brief.iter().zip(&s.watches) {
        let last = watch
            .wait("it is deleted", |r| r.change == "DELETED" && r.object.uid() == object.uid());
        let completed: Timestamp = last.object.text("/status/completionTime").parse().unwrap();
        let plural = format!("{}s", object.kind().1.to_lowercase());
        let delete = harness::eventually_some("the delete is in the audit log", || {
            let mut writes = s.release.writes().into_iter();
            writes.find(|w| w.verb == "delete" && w.name == "brief" && w.resource == plural)
        });
        assert!(
            delete.received.parse::<Timestamp>().unwrap() >= completed + Duration::from_secs(6)
        );
    }
    controller.wait_log(&[("reason", "AwaitingTTL"), ("key", &key(&lasting[0]))]);
    controller.wait_metric("kinship_notes", &[("reason", "AwaitingTTL")], |n| n == 3.0);
    assert!(lasting.iter().chain([&unset]).all(|object| plane.exists(object)));
    eventually_eq("the group's child goes with it", 4, || plane.list(REQUEST, &s.namespace).len());
    assert_eq!((plane.list(GROUP, &s.namespace).len(), s.vcenter.items().len()), (1, 7));
}

#[test]
fn the_brake_holds_back_deletes_and_nothing_else() {
    let plane = PLANE.get();
    let s = Watched::new(&plane);
    let (controller, _images) = (s.start(&["--max-deletes=1"]), s.image_maker());
    let requests = ["a", "b"].map(|name| s.publish_with(name, "ovf", ttl(0)));
    controller.wait_metric("kinship_notes", &[("reason", "DeleteBraked")], |n| n == 1.0);
    s.completed(&s.publish("later", "ovf"));
    let left: Vec<_> = requests.iter().filter(|request| plane.exists(request)).collect();
    assert_eq!(left.len(), 1);
    plane.wait_event(left[0], "DeleteBraked");
}

#[test]
fn a_deleted_request_is_cancelled_and_let_go_although_the_other_crds_went_first() {
    let plane = publish::plane();
    let studio = publish::Studio::new(&plane);
    studio.vcenter.hold_uploads();
    let controller = studio.run(&studio.standalone(), &[]);
    let request = studio.publish("flying", "ovf");
    eventually_eq("it uploads", 1, || studio.vcenter.uploads());

    let crds: Vec<_> = publish::crds().iter().map(|crd| Kind::CRD.named("", crd.name())).collect();
    crds[1..].iter().for_each(|crd| plane.delete(crd));
    crds[1..].iter().for_each(|crd| plane.wait_gone(crd));
    controller.wait_metric("kinship_sources_failing", &[], |failing| failing >= 4.0);
    plane.delete(&request);
    plane.wait_gone(&request);
    assert_eq!(studio.vcenter.uploads(), 0);
}
