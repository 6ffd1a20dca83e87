//! One request's way from its checks to its image.

use harness::publish::{self, LIBRARY, Product, REQUEST, VM};
use harness::vcenter::{Site, Trouble};
use harness::{Kind, Object, eventually_eq, json};

use super::{PLANE, Watched, key, message};

#[test]
fn a_vm_is_captured_with_the_defaults_and_then_left_at_rest() {
    let plane = PLANE.get();
    let s = Watched::new(&plane);
    let controller = s.start(&[]);
    let target = json!({"item": {"description": "<two>\nlines"}, "location": {"name": "ovf"}});
    let request = plane.create(&REQUEST.named(&s.namespace, "web").with(json!({
        "metadata": {"finalizers": ["example.com/theirs"]},
        "spec": {"target": target},
    })));

    let waiting = s.shows(&request, "ImageAvailable", "VirtualMachineImageNotFound");
    assert_eq!(waiting.finalizers(), ["example.com/theirs", publish::FINALIZER]);
    let marker = format!("virtualmachinepublishrequest.vmoperator.vmware.com: {}", request.uid());
    assert_eq!(s.vcenter.items()[0].description, format!("{marker}\n<two>\nlines"));

    // An image of the right name is not enough.
    Product::new("ovf", "another", "web-image").make_image(&plane, &s.namespace);
    let image = s.products()[0].make_image(&plane, &s.namespace);
    s.completed(&request);
    let done =
        plane.wait(&request, "our finalizer is off", |r| r.finalizers() == ["example.com/theirs"]);
    assert_eq!(done["status"]["imageName"], image.name());
    assert_eq!(done["status"]["attempts"], 1);
    assert_eq!(done.text("/status/targetRef/item/name"), "web-image");
    for stage in ["SourceValid", "TargetValid", "Uploaded", "ImageAvailable", "Complete"] {
        assert_eq!(done.condition(stage).unwrap()["status"], "True", "{stage}");
    }
    assert_eq!(s.vcenter.items()[0].description, "<two>\nlines");
    plane.wait_event(&request, "Published");

    controller.wait_metric("kinship_publish_requests", &[("phase", "complete")], |n| n == 1.0);
    assert_eq!(
        controller.metric("kinship_publish_finished_total", &[("outcome", "published")]),
        1.0
    );
    assert_eq!(controller.metric("kinship_publish_upload_duration_seconds_count", &[]), 1.0);
    assert_eq!(s.vcenter.tokens(), [request.uid()]);
    let lines = controller.logs().into_iter().filter(|line| line["reason"].is_string());
    lines.for_each(|line| assert_eq!(line["key"], key(&request), "{line}"));
    assert!(controller.terminate().success());
    assert_eq!(s.vcenter.sessions(), 0);

    let (writes, calls) = (s.release.writes().len(), s.vcenter.work());
    s.start(&[]).wait_metric("kinship_reconciles_total", &[], |n| n >= 1.0);
    assert_eq!((s.release.writes().len(), s.vcenter.work()), (writes, calls));
}

#[test]
fn each_failed_check_has_its_reason_and_the_request_goes_on_when_it_is_mended() {
    let plane = PLANE.get();
    let s = Watched::new(&plane);
    let (_controller, _images, ns) = (s.start(&[]), s.image_maker(), &s.namespace);
    let request = plane.create(&publish::request(ns, "late", "db", "new"));

    s.shows(&request, "SourceValid", "SourceVirtualMachineNotExist");
    s.shows(&request, "TargetValid", "TargetContentLibraryNotExist");
    plane.wait_event(&request, "SourceVirtualMachineNotExist");
    let vm = plane.create(&publish::vm(ns, "db", ""));
    s.shows(&request, "SourceValid", "SourceVirtualMachineNotCreated");
    plane.status(&vm, json!({"uniqueID": s.vcenter.vm}));
    let library = publish::library(ns, "new", &s.vcenter.library);
    plane.create(&library.clone().with(json!({"spec": {"allowPublish": false}})));
    s.shows(&request, "TargetValid", "TargetContentLibraryNotWritable");
    plane.merge(&library, json!({"spec": {"allowPublish": true}}));
    let waiting = s.shows(&request, "TargetValid", "TargetContentLibraryNotReady");
    assert!(waiting["status"]["attempts"].is_null() && waiting.finalizers().is_empty());
    assert_eq!(s.vcenter.work(), 0);

    plane.status(&library, library["status"].clone());
    s.completed(&request);
}

#[test]
fn a_template_waits_for_its_quota_and_leaves_the_guests_secrets_behind() {
    const CAPACITY: &str = "vcfa.storage.quota.check.vmware.com/requested-capacity";
    let plane = PLANE.get();
    let s = Watched::new(&plane);
    let (_controller, _images) = (s.start(&[]), s.image_maker());
    let config =
        [("guestinfo.userdata", "secret"), ("nvram", "web.nvram"), ("svga.present", "TRUE")];
    s.vcenter.add_vm(&s.vcenter.vm, &config);
    let check = json!({"metadata": {"labels": {"vmware-system-vcfa-storage-quota": ""}}});
    let library = plane.merge(&LIBRARY.named(&s.namespace, "templates"), check);
    let [granted, refused] = ["granted", "refused"].map(|name| s.publish(name, library.name()));

    for request in [&granted, &refused] {
        let asked =
            plane.wait(request, "it asks", |r| r["metadata"]["annotations"][CAPACITY] == "1Gi");
        assert_eq!(asked["metadata"]["annotations"]["vmware-system-vcfa-storage-quota"], "true");
    }
    let answer = json!({
        CAPACITY: null,
        "vcfa.storage.quota.check.vmware.com/status": "Failed",
        "vcfa.storage.quota.check.vmware.com/message": "only 3Mi are left",
    });
    plane.merge(&refused, json!({"metadata": {"annotations": answer}}));
    let failed = s.shows(&refused, "Complete", "Fatal");
    assert_eq!(
        failed.condition("TargetValid").unwrap()["reason"],
        "TargetContentLibraryFailedQuotaCheck"
    );
    assert!(message(&failed, "Complete").contains("only 3Mi are left"));
    assert_eq!(s.vcenter.clones(), 0);

    plane.merge(&granted, json!({"metadata": {"annotations": {CAPACITY: null}}}));
    s.completed(&granted);
    let [template] = &s.vcenter.templates()[..] else { panic!("not one template") };
    let expected = [
        ("nvram", "granted.nvram"),
        ("svga.present", "TRUE"),
        ("vmservice.vmpub.uuid", granted.uid()),
    ];
    assert_eq!(
        template.extra_config,
        expected.map(|(key, value)| (key.into(), value.into())).into()
    );
}

#[test]
fn an_encrypted_vm_needs_a_storage_class_that_encrypts() {
    let plane = PLANE.get();
    let s = Watched::new(&plane);
    let (_controller, _images, ns) = (s.start(&[]), s.image_maker(), &s.namespace);
    let [plain, sealed] = [Site::PLAIN_POLICY, Site::ENCRYPTING_POLICY].map(|policy| {
        let class = Kind("storage.k8s.io/v1", "StorageClass").named("", &harness::unique("class"));
        let fields =
            json!({"provisioner": "example.com/disk", "parameters": {"storagePolicyID": policy}});
        let name = plane.create(&class.with(fields)).name().to_owned();
        let library = publish::inventory(ns, &name, &s.vcenter.folder);
        plane.create_with_status(&library.with(json!({"spec": {"storageClass": name}})));
        name
    });
    let disk = |name| json!({"name": name, "type": "Classic", "crypto": {"keyID": "k"}});
    let mixed = json!([disk("a"), disk("b").with(json!({"crypto": null}))]);
    let vm = plane.status(
        &VM.named(ns, "web"),
        json!({"crypto": {"encrypted": ["Disks"]}, "volumes": mixed}),
    );
    let (unfit, fit) = (s.publish("unfit", &plain), s.publish("fit", &sealed));

    s.shows(&fit, "SourceValid", "SourceVirtualMachineUnsupportedEncryption");
    plane.status(&vm, json!({"volumes": [disk("a"), disk("b")]}));
    s.shows(&unfit, "TargetValid", "TargetContentLibraryIncompatibleStorageClass");
    s.completed(&fit);
    let [template] = &s.vcenter.templates()[..] else { panic!("not one template") };
    let profile = template.spec.child("location").and_then(|location| location.child("profile"));
    assert_eq!(profile.unwrap().text_of("profileId"), Site::ENCRYPTING_POLICY);
}

#[test]
fn failed_tasks_exhaust_the_backoff_limit_and_lost_attempts_do_not() {
    let plane = PLANE.get();
    let s = Watched::new(&plane);
    let (_controller, _images) = (s.start(&[]), s.image_maker());
    let twice = json!({"spec": {"backoffLimit": 2}});

    s.vcenter.trouble_once("Capture", Trouble::LoseRequest);
    s.vcenter.trouble_once("Capture", Trouble::Fault);
    s.vcenter.fail_uploads(1);
    let patient = s.completed(&s.publish_with("patient", "ovf", twice.clone()));
    assert_eq!((patient["status"]["attempts"].as_i64(), s.vcenter.captures()), (Some(4), 2));

    s.vcenter.fail_uploads(usize::MAX);
    let doomed = s.shows(&s.publish_with("doomed", "templates", twice), "Complete", "Fatal");
    assert!(message(&doomed, "Complete").contains("The datastore is full"), "{doomed}");
    plane.wait(&doomed, "our finalizer is off", |request| request.finalizers().is_empty());
    assert_eq!((doomed["status"]["attempts"].as_i64(), s.vcenter.clones()), (Some(2), 2));
}

#[test]
fn max_uploads_bounds_the_captures_across_a_restart_and_blocks_nothing_else() {
    let plane = PLANE.get();
    let s = Watched::new(&plane);
    let flags = ["--max-uploads=2", "--concurrency=1"];
    let (controller, _images) = (s.start(&flags), s.image_maker());
    s.vcenter.hold_uploads();
    let requests = ["a", "b", "c", "d"].map(|name| s.publish(name, "ovf"));
    let two_wait = |controller: &harness::Controller| {
        controller.wait_metric("kinship_notes", &[("reason", "AwaitingSlot")], |n| n == 2.0);
        eventually_eq("two uploads run", 2, || s.vcenter.uploads());
        let attempts = requests.iter().filter_map(|r| plane.get(r)["status"]["attempts"].as_i64());
        assert_eq!(attempts.sum::<i64>(), 2, "a request that waits for a slot makes no attempt");
    };
    two_wait(&controller);
    s.shows(&s.publish("other", "absent"), "TargetValid", "TargetContentLibraryNotExist");

    controller.kill();
    let controller = s.start(&flags);
    two_wait(&controller);
    s.vcenter.release_uploads();
    for request in &requests {
        s.completed(request);
    }
    assert_eq!(s.vcenter.captures(), 4);
    controller.wait_metric("kinship_publish_uploads_running", &[], |n| n == 0.0);
}

#[test]
fn an_outage_is_reported_and_costs_no_attempt() {
    let plane = PLANE.get();
    let s = Watched::new(&plane);
    let (controller, _images) = (s.start(&[]), s.image_maker());
    s.vcenter.trouble("*", Trouble::Unavailable);
    let request = s.publish("patient", "ovf");
    assert_eq!(plane.wait_event(&request, "VCenterFailed")["type"], "Warning");
    assert_eq!(controller.metrics().get("kinship_vcenter_up", &[]), Some(0.0));
    s.vcenter.recover();
    assert_eq!(s.completed(&request)["status"]["attempts"], 1);
    assert!(!controller.stderr().contains("s3cret"));
}
