//! One item for one request, whatever happens on the way.

use harness::vcenter::Trouble;
use harness::{Controller, Object, eventually, eventually_eq, json};

use super::{PLANE, Watched, message};

const ELECT: [&str; 2] = ["--leader-elect", "--lease-duration=4s"];

/// Kills the controller after each of these steps in turn. At two writes a second, the kill lands
/// before the next.
fn killed_after_each(steps: &[&str], library: &str) {
    let plane = PLANE.get();
    let s = Watched::new(&plane);
    s.vcenter.hold_uploads();
    let (request, mut done) = (s.publish("only", library), Vec::new());
    for step in steps {
        let controller = s.start(&["--qps=2", "--burst=1"]);
        match *step {
            "Uploaded" => {
                controller.wait_log(&[("reason", "Uploading")]);
                s.vcenter.release_uploads();
            }
            "ImageFound" => drop(s.products()[0].make_image(&plane, &s.namespace)),
            "Published" if library == "templates" => {
                drop(s.products()[0].make_image(&plane, &s.namespace))
            }
            _ => {}
        }
        let is_step = |line: &harness::Value| line["reason"] == *step && line["verb"].is_string();
        eventually(step, || done.iter().chain(&controller.logs()).any(is_step));
        if *step == "Upload" {
            eventually_eq("the upload runs", 1, || s.vcenter.uploads());
        }
        controller.kill();
        done.extend(controller.logs());
    }
    let request = s.completed(&request);
    let [product] = &s.products()[..] else { panic!("not one product") };
    assert_eq!(request["status"]["imageName"], product.image_name());
    assert_eq!(s.vcenter.calls("Capture") + s.vcenter.calls("CloneVM_Task"), 1);
    assert!(request.finalizers().is_empty());
    assert!(s.vcenter.items().iter().all(|item| item.description.is_empty()));
}

#[test]
fn one_capture_through_a_kill_at_each_step() {
    let before = ["FinalizerAdded", "Attempt", "UploadFailure", "Upload", "Uploaded"];
    let after = ["ImageFound", "Unmark", "Published", "FinalizerRemoved"];
    killed_after_each(&[&before[..], &after].concat(), "ovf");
}

#[test]
fn one_clone_through_a_kill_at_each_step() {
    let steps =
        ["FinalizerAdded", "Attempt", "Upload", "Uploaded", "Published", "FinalizerRemoved"];
    killed_after_each(&steps, "templates");
}

#[test]
fn a_lost_reply_starts_no_second_upload_even_if_the_task_is_never_seen() {
    let plane = PLANE.get();
    let s = Watched::new(&plane);
    let (_controller, _images) = (s.start(&["--task-wait=1s"]), s.image_maker());
    s.vcenter.trouble("Capture", Trouble::LoseReply);
    s.vcenter.trouble("CloneVM_Task", Trouble::LoseReply);
    for hidden in [false, true] {
        s.vcenter.hide_tasks(hidden);
        s.vcenter.hold_uploads();
        let requests = ["ovf", "templates"].map(|to| s.publish(&format!("{to}-{hidden}"), to));
        eventually_eq("both upload", 2, || s.vcenter.uploads());
        for request in requests.iter().filter(|_| hidden) {
            plane.wait(request, "it has seen the half-made item", |request| {
                message(request, "Uploaded").contains("no task shows it finished")
            });
        }
        s.vcenter.release_uploads();
        for request in &requests {
            assert_eq!(s.completed(request)["status"]["attempts"], 1);
        }
    }
    assert_eq!((s.vcenter.calls("Capture"), s.vcenter.calls("CloneVM_Task")), (2, 2));
}

#[test]
fn a_call_that_hangs_before_vcenter_is_given_up_and_frees_its_slot() {
    let plane = PLANE.get();
    let s = Watched::new(&plane);
    let (_controller, _images) =
        (s.start(&["--task-wait=500ms", "--max-uploads=1"]), s.image_maker());
    s.vcenter.trouble_once("Capture", Trouble::Hang);
    assert_eq!(s.completed(&s.publish("only", "ovf"))["status"]["attempts"], 2);
    assert_eq!(s.vcenter.captures(), 1);
}

#[test]
fn a_lost_call_gives_up_its_slot_once_another_leader_has_made_a_later_attempt() {
    let plane = PLANE.get();
    let s = Watched::new(&plane);
    let (_controller, _images) = (s.start(&["--task-wait=1h", "--max-uploads=1"]), s.image_maker());
    s.vcenter.trouble_once("Capture", Trouble::LoseRequest);
    let request = s.publish("only", "ovf");
    let mut failed = s.shows(&request, "Uploaded", "NotStarted")["status"].take();
    let conditions = failed["conditions"].as_array_mut().unwrap();
    let uploaded = conditions.iter_mut().find(|it| it["type"] == "Uploaded").unwrap();
    (uploaded["reason"], uploaded["message"]) =
        (json!("UploadFailure"), json!("attempt 2 failed: "));
    plane.status(&request, failed.with(json!({"attempts": 2})));
    assert_eq!(s.completed(&request)["status"]["attempts"], 3);
}

fn leader_and_standby(s: &Watched) -> (Controller, Controller) {
    let leader = s.start(&ELECT);
    leader.wait_metric("kinship_leader", &[], |n| n == 1.0);
    (leader, s.start(&ELECT))
}

#[test]
fn a_new_leader_follows_the_old_one_s_capture() {
    let plane = PLANE.get();
    let s = Watched::new(&plane);
    let ((old, new), _images) = (leader_and_standby(&s), s.image_maker());
    s.vcenter.hold_uploads();
    let request = s.publish("only", "ovf");
    eventually_eq("the capture runs", 1, || s.vcenter.uploads());
    assert!(old.terminate().success());
    new.wait_metric("kinship_publish_uploads_running", &[], |n| n == 1.0);
    s.vcenter.release_uploads();
    assert_eq!(s.completed(&request)["status"]["attempts"], 1);
    assert_eq!((s.vcenter.calls("Capture"), s.vcenter.items().len()), (1, 1));
}

#[test]
fn a_frozen_leader_s_late_call_is_refused_as_a_duplicate() {
    let plane = PLANE.get();
    let s = Watched::new(&plane);
    let (old, _new) = leader_and_standby(&s);
    s.vcenter.trouble_once("Capture", Trouble::Hang);
    let request = s.publish_with("only", "ovf", json!({"spec": {"backoffLimit": 1}}));
    eventually_eq("the call is on its way", 1, || s.vcenter.calls("Capture"));
    old.freeze();
    s.shows(&request, "ImageAvailable", "VirtualMachineImageNotFound");

    s.vcenter.recover();
    old.thaw();
    old.wait_metric("kinship_publish_uploads_total", &[("outcome", "failed")], |n| n == 1.0);
    let _images = s.image_maker();
    assert_eq!(s.completed(&request)["status"]["attempts"], 2);
    assert_eq!((s.vcenter.captures(), s.vcenter.items().len()), (1, 1));
}

#[test]
fn an_attempt_that_gets_through_after_it_was_given_up_is_the_one_that_counts() {
    let plane = PLANE.get();
    let s = Watched::new(&plane);
    let (old, _images) = (s.start(&[]), s.image_maker());
    s.vcenter.trouble_once("Capture", Trouble::Hang);
    let request = s.publish("only", "ovf");
    eventually_eq("the call is on its way", 1, || s.vcenter.calls("Capture"));
    old.freeze();
    let hesitant = s.start(&["--retry-delay=1h"]);
    s.shows(&request, "Uploaded", "UploadFailure");
    hesitant.kill();

    s.vcenter.recover();
    eventually_eq("the late call makes its item", 1, || s.products().len());
    let _new = s.start(&[]);
    assert_eq!(s.completed(&request)["status"]["attempts"], 1);
    assert_eq!(s.vcenter.calls("Capture"), 1);
}

#[test]
fn a_stranger_s_item_is_neither_overwritten_nor_claimed() {
    let plane = PLANE.get();
    let s = Watched::new(&plane);
    let theirs = "virtualmachinepublishrequest.vmoperator.vmware.com: another-uid\n";
    s.vcenter.add_item(&s.vcenter.library, "ovf", theirs);
    s.vcenter.add_template(&s.vcenter.folder, "templates");
    let (_controller, _images) = (s.start(&[]), s.image_maker());
    for request in ["ovf", "templates"].map(|library| s.publish(library, library)) {
        let refused = s.shows(&request, "TargetValid", "TargetItemAlreadyExists");
        assert!(refused["status"]["attempts"].is_null());
    }

    // This stranger comes between our look and our call.
    s.vcenter.trouble_once("Capture", Trouble::Hang);
    let request = s.publish("raced", "ovf");
    eventually_eq("the call is on its way", 1, || s.vcenter.calls("Capture"));
    s.vcenter.add_item(&s.vcenter.library, "raced", theirs);
    s.vcenter.recover();
    assert!(
        s.shows(&request, "TargetValid", "TargetItemAlreadyExists")["status"]["imageName"]
            .is_null()
    );
    assert_eq!(s.vcenter.captures() + s.vcenter.clones() + s.vcenter.calls("UpdateItem"), 0);
}
