//! A request says "Complete" with no image; a companion heals it, and standalone it cannot happen.

use harness::publish::{self, GROUP, Product, REQUEST, Studio, is_complete, is_torn};
use harness::{Object, Value, eventually_eq};

use crate::narrate::{act, fault, ok, say, show};

pub fn scene() {
    say("Starting a control plane and a fake vCenter.");
    let plane = publish::plane();
    let studio = Studio::new(&plane);
    companion(&studio);
    standalone(&studio);
}

fn companion(studio: &Studio) {
    let (plane, namespace) = (studio.plane, &studio.namespace);
    act("Without the controller");
    say("VM Operator has published the VM web, and the image is there.");
    let image = Product::new("ovf", "0f1e", "golden").make_old_image(plane, namespace);
    say("It writes the request's conditions. Its second patch, with the rest, fails.");
    let torn = publish::create_torn(plane, &publish::request(namespace, "golden", "web", "ovf"));
    show_status(&torn);
    assert!(is_torn(&torn));
    fault("Complete, with no image name. VM Operator skips complete requests, so it stays so.");

    act("With the controller as a companion");
    let controller = studio.companion().run(&["--grace=1s"]);
    let healed = plane.wait(&torn, "it is healed", |now| !is_torn(now));
    show_status(&healed);
    assert_eq!(healed["status"]["imageName"], image.name());
    ok("Healed from the image, in one write, with no access to vCenter.");
    controller.terminate();
    plane.delete(&healed);
}

fn standalone(studio: &Studio) {
    let (plane, namespace, vcenter) = (studio.plane, &studio.namespace, &studio.vcenter);
    act("With the controller in place of VM Operator's");
    let (release, _images) = (studio.standalone(), studio.image_maker());
    let watches = [REQUEST, GROUP].map(|kind| plane.watch(kind, namespace));
    studio.add_vm("db");
    plane.create_with_status(&publish::vm_group(namespace, "shop", &["web", "db"], &[]));
    say("Publishing the VM group shop, of the VMs web and db.");
    vcenter.hold_uploads();
    let controller = studio.run(&release, &[]);
    let group = plane.create(&publish::group(namespace, "shop"));
    eventually_eq("both captures run", 2, || vcenter.uploads());
    say("Both captures are running. Killing the controller, and starting another.");
    controller.kill();
    let controller = studio.run(&release, &[]);
    controller.wait_metric("kinship_publish_uploads_running", &[], |running| running == 2.0);
    vcenter.release_uploads();

    for image in studio.completed(&group).items("/status/images") {
        show(format!("{}: {}", image.text("/source"), image.text("/imageName")));
    }
    assert_eq!((vcenter.calls("Capture"), vcenter.items().len()), (2, 2));
    ok("The new process found the two tasks again: one capture and one item for each VM.");
    watches[1].wait("the group is complete", |revision| is_complete(&revision.object));
    let revisions: Vec<_> = watches.iter().flat_map(|watch| watch.revisions()).collect();
    assert!(!revisions.iter().any(|revision| is_torn(&revision.object)));
    ok(format!("None of the {} revisions on the way was half written.", revisions.len()));
}

fn show_status(request: &Value) {
    let field = |name| format!("{name}: {}", request["status"][name]);
    let fields = ["ready", "imageName", "completionTime"].map(field).join(", ");
    show(format!("Complete: {}, {fields}", is_complete(request)));
}
