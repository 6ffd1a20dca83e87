//! What becomes of attempts that do not go well.

use harness::publish::Product;
use harness::vcenter::Trouble;
use harness::{Object, eventually, eventually_eq, json};

use super::{PLANE, Watched, message};

const HISTORY: &str = "kinship.dev/Attempts";

#[test]
fn a_half_made_item_is_never_published_whatever_came_before_and_is_forgotten_after() {
    let plane = PLANE.get();
    let s = Watched::new(&plane);
    let controller = s.start(&[]);
    s.vcenter.trouble_once("Capture", Trouble::Refuse("unauthorized"));
    s.vcenter.trouble_once("Capture", Trouble::LoseRequest);
    s.vcenter.fail_uploads(1);
    s.vcenter.leave_failed_items();
    let request = s.publish("only", "ovf");
    let record = "attempt 1 refused, attempt 2 lost, attempt 3 half-made";
    plane.wait(&request, "all three are on record", |now| message(now, HISTORY) == record);
    let item = s.vcenter.items().remove(0);
    assert!(plane.wait_event(&request, "ItemHalfMade").text("/note").contains(&item.id));

    // Neither our process nor vCenter's tasks remember, and the item has an image.
    controller.kill();
    s.vcenter.hide_tasks(true);
    Product::new("ovf", &item.id, "only").make_image(&plane, &s.namespace);
    let controller = s.start(&["--task-wait=0s"]);
    controller.wait_metric("kinship_notes", &[("reason", "ItemHalfMade")], |n| n == 1.0);

    s.vcenter.hide_tasks(false);
    s.vcenter.delete_item(&item.id);
    let _images = s.image_maker();
    let done = s.completed(&request);
    assert_eq!(done["status"]["imageName"], s.products()[0].image_name());
    assert_eq!(message(&done, HISTORY), record.replace("half-made", "failed"));
}

#[test]
fn an_error_after_which_the_capture_may_go_on_starts_no_second_one() {
    let plane = PLANE.get();
    let s = Watched::new(&plane);
    let (_controller, _images) = (s.start(&["--task-wait=1h", "--max-uploads=9"]), s.image_maker());
    for kind in ["timed_out", "internal_server_error", "resource_busy"] {
        s.vcenter.trouble("Capture", Trouble::FaultAfter(kind));
        s.vcenter.hold_uploads();
        s.vcenter.hide_tasks(true);
        let [kept, deleted] = ["kept", "deleted"]
            .map(|name| s.publish(&format!("{name}-{}", kind.replace('_', "-")), "ovf"));
        eventually_eq("both upload", 2, || s.vcenter.uploads());
        let searches = s.vcenter.calls("CreateCollectorForTasks");
        plane.delete(&deleted);
        eventually("it looks for the tasks", || {
            s.vcenter.calls("CreateCollectorForTasks") > searches + 3
        });
        assert!(plane.exists(&deleted));

        s.vcenter.hide_tasks(false);
        plane.wait_gone(&deleted);
        assert_eq!(s.vcenter.uploads(), 1, "the deleted request's capture is cancelled");
        s.vcenter.release_uploads();
        assert_eq!(s.completed(&kept)["status"]["attempts"], 1);
        s.vcenter.recover();
    }
    assert_eq!(s.vcenter.calls("Capture"), 6);
}

#[test]
fn a_failure_counts_without_its_task_and_a_refusal_is_only_told() {
    let plane = PLANE.get();
    let s = Watched::new(&plane);
    let controller = s.start(&[]);
    let doomed = |name, library| {
        let request = s.publish_with(name, library, json!({"spec": {"backoffLimit": 2}}));
        let failed = s.shows(&request, "Complete", "Fatal");
        assert_eq!(failed["status"]["attempts"], 2);
        message(&failed, "Complete").to_owned()
    };
    s.vcenter.hide_tasks(true);
    s.vcenter.fail_uploads(2);
    let call = format!("Capture of the VM vm-1 to the library {}", s.vcenter.library);
    assert!(doomed("unseen", "ovf").contains(&call));
    s.vcenter.trouble("Capture", Trouble::Refuse("invalid_argument"));
    s.vcenter.trouble("CloneVM_Task", Trouble::Refuse("InvalidName"));
    assert!(doomed("invalid", "ovf").contains("invalid_argument"));
    assert!(
        doomed("misnamed", "templates")
            .contains("CloneVM_Task of the VM vm-1 to the folder group-v3")
    );
    controller.wait_metric("kinship_publish_requests", &[("phase", "failed")], |n| n == 3.0);

    s.vcenter.recover();
    s.vcenter.trouble("Capture", Trouble::Refuse("unauthorized"));
    let refused = s.publish_with("refused", "ovf", json!({"spec": {"backoffLimit": 1}}));
    plane.wait_event(&refused, "Retrying");
    controller.wait_metric("kinship_notes", &[("reason", "Retrying")], |n| n == 1.0);
    s.vcenter.recover();
    let _images = s.image_maker();
    s.completed(&refused);
    controller.wait_metric("kinship_notes", &[("reason", "Retrying")], |n| n == 0.0);
}

#[test]
fn an_upload_shows_its_task_and_every_wait_is_timed() {
    let plane = PLANE.get();
    let s = Watched::new(&plane);
    let controller = s.start(&["--task-wait=30s"]);
    s.shows(&s.publish("uploaded", "ovf"), "Complete", "ImageUnavailable");
    s.publish("blocked", "absent");
    s.vcenter.hold_uploads();
    plane.wait(&s.publish("flying", "ovf"), "it shows its progress", |now| {
        message(now, "Uploaded") == "the upload is under way: task-1 is at 42%"
    });
    for phase in ["pending", "uploading", "awaiting_image"] {
        controller
            .wait_metric("kinship_publish_oldest_seconds", &[("phase", phase)], |it| it > 0.0);
    }
}
