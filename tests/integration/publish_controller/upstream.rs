//! Standalone, with VM Operator's finalizers, webhooks and older API versions about.

use harness::publish::{self, FINALIZER, MANAGED_BY, REQUEST, UPSTREAM_FINALIZER};
use harness::vcenter::{FakeVcenter, block_on};
use harness::{Kind, Object, Plane, Value, eventually, eventually_eq, json};

use super::{PLANE, Watched, key, message};

fn claimed() -> Value {
    json!({"metadata": {"finalizers": [UPSTREAM_FINALIZER]}})
}

#[test]
fn vm_operator_s_requests_are_left_alone_until_they_are_taken_over() {
    let plane = PLANE.get();
    let s = Watched::new(&plane);
    let (ns, _images) = (&s.namespace, s.image_maker());
    let older =
        json!({"metadata": {"finalizers": ["virtualmachinepublishrequest.vmoperator.vmware.com"]}});
    let unstarted = s.publish_with("unstarted", "ovf", older);
    let group = plane.create(&publish::group(ns, "shop").with(json!({
        "metadata": {"finalizers": ["vmoperator.vmware.com/virtualmachinegrouppublishrequest"]},
        "spec": {"source": "shop", "target": "ovf", "virtualMachines": ["web"]},
    })));
    let meta = json!({"labels": {MANAGED_BY: group.uid()}, "ownerReferences": [group.reference()]});
    let flying = s.publish_with("shop-x7k2p", "ovf", claimed().with(json!({"metadata": meta})));

    let controller = s.start(&[]);
    s.completed(&s.publish("ours", "ovf"));
    controller.wait_metric("kinship_notes", &[("reason", "LeftToVMOperator")], |n| n == 3.0);
    assert!([&unstarted, &group, &flying].iter().all(|object| plane.get(object) == **object));
    controller.kill();

    // VM Operator is stopped in its second attempt, whose status still shows the first one's failure.
    let failure = json!({"status": "False", "reason": "UploadFailure", "message": "no room"});
    plane.status(
        &flying,
        json!({"attempts": 2, "conditions": [publish::condition("Uploaded").with(failure)]}),
    );
    s.vcenter.hold_uploads();
    let capture = vsphere::Capture {
        vm: s.vcenter.vm.clone(),
        library: s.vcenter.library.clone(),
        name: flying.name().into(),
        description: format!(
            "virtualmachinepublishrequest.vmoperator.vmware.com: {}\n",
            flying.uid()
        ),
        activation_id: format!("{}-2", flying.uid()),
    };
    s.vcenter.trouble_once("Capture", harness::vcenter::Trouble::LoseReply);
    assert!(block_on(async { Ok(s.vcenter.client()?.capture(&capture, None).await??) }).is_err());

    let values =
        json!({"takeOver": true, "vcenter": {"url": s.vcenter.url, "credentialsSecret": "x"}});
    let release = plane.release(publish::CONTROLLER).watching(ns).values(values).install();
    let _controller = s.run(&release, &[]);
    for request in [&unstarted, &flying] {
        assert_eq!(s.shows(request, "Uploaded", "Uploading").finalizers(), [FINALIZER]);
    }
    s.vcenter.release_uploads();
    s.completed(&unstarted);
    let done = s.completed(&group);
    assert_eq!(done.text("/status/images/0/publishRequestName"), flying.name());
    assert!(done.finalizers().is_empty());
    assert_eq!((s.vcenter.calls("Capture"), plane.list(REQUEST, ns).len()), (3, 3));
}

#[test]
fn no_upload_starts_once_vm_operator_claims_a_new_request() {
    let plane = PLANE.get();
    let s = Watched::new(&plane);
    let (controller, _images) = (s.start(&["--take-over"]), s.image_maker());
    s.vcenter.hold_uploads();
    let begun = s.publish("begun", "ovf");
    eventually_eq("it uploads", 1, || s.vcenter.uploads());

    let theirs = plane.merge(&s.publish("theirs", "absent"), claimed());
    plane.wait_event(&theirs, "VMOperatorPublishing");
    let held = s.publish("held", "ovf");
    assert!(plane.wait_event(&held, "VMOperatorPublishing").text("/note").contains("/theirs"));
    plane.wait(&held, "it says why", |now| {
        message(now, "Complete").contains("VM Operator publishes too")
    });
    s.vcenter.release_uploads();
    s.completed(&begun);
    assert_eq!(plane.get(&theirs).finalizers(), [UPSTREAM_FINALIZER]);

    controller.kill();
    let controller = s.start(&[]);
    controller.wait_log(&[("reason", "VMOperatorPublishing"), ("key", &key(&held))]);
    assert_eq!(s.vcenter.calls("Capture"), 1);
    controller.kill();
    let _controller = s.start(&["--take-over"]);
    s.completed(&held);
}

#[test]
fn a_webhook_s_refusal_names_the_privileged_users_setting() {
    let plane = PLANE.get();
    let s = Watched::new(&plane);
    let (ns, quota) = (&s.namespace, "vmware-system-vcfa-storage-quota");
    let policy = Kind::POLICY.named("", ns).with(json!({"spec": {
        "matchConstraints": {"resourceRules": [{
            "apiGroups": ["vmoperator.vmware.com"], "apiVersions": ["*"],
            "resources": ["virtualmachinepublishrequests"], "operations": ["UPDATE"],
        }]},
        "matchConditions": [{
            "name": "unprivileged",
            "expression": format!("request.userInfo.username == '{}'", s.release.user()),
        }],
        "validations": [
            {
                "expression": format!("!('{MANAGED_BY}' in oldObject.metadata.?labels.orValue({{}}))"),
                "message": "a group's request cannot be updated",
                "reason": "Forbidden",
            },
            {
                "expression": format!("!('{quota}' in object.metadata.?annotations.orValue({{}}))"),
                "message": "only an administrator may set this annotation",
            },
        ],
    }}));
    let binding = json!({"spec": {"policyName": ns, "validationActions": ["Deny"]}});
    let created = plane.create_all([policy, Kind::POLICY_BINDING.named("", ns).with(binding)]);
    plane.settle_policies();
    plane.merge(
        &publish::LIBRARY.named(ns, "templates"),
        json!({"metadata": {"labels": {quota: ""}}}),
    );
    plane.create_with_status(&publish::vm_group(ns, "shop", &["web"], &[]));
    let (_controller, _images) = (s.start(&[]), s.image_maker());
    let (group, _) = (plane.create(&publish::group(ns, "shop")), s.publish("metered", "templates"));

    eventually_eq("the child is there", 2, || plane.list(REQUEST, ns).len());
    for request in plane.list(REQUEST, ns) {
        eventually("an Event names the setting", || {
            plane
                .events(&request)
                .iter()
                .any(|event| event.text("/note").contains("PRIVILEGED_USERS"))
        });
    }
    assert_eq!(s.vcenter.captures() + s.vcenter.clones(), 0, "no upload without the finalizer");
    created.iter().for_each(|object| plane.delete(object));
    s.completed(&group);
}

#[test]
fn it_waits_for_its_crds_and_works_with_the_oldest_versions_and_no_groups() {
    let (plane, vcenter) = (Plane::start(), FakeVcenter::start().unwrap());
    let values = json!({"vcenter": {"url": vcenter.url, "credentialsSecret": "x"}});
    let release = plane.release(publish::CONTROLLER).values(values).install();
    let flags = vcenter.args();
    let controller = release.run_unready(&flags.iter().map(String::as_str).collect::<Vec<_>>());
    controller.wait_log_containing(&["VirtualMachinePublishRequest", "not installed"]);
    assert!(!controller.ready());
    for crd in &publish::crds()[..5] {
        let mut manifest = crd.manifest();
        let oldest =
            manifest.items("/spec/versions").iter().find(|v| v["name"] == "v1alpha1").cloned();
        manifest["spec"]["versions"] = json!([oldest.unwrap().with(json!({"storage": true}))]);
        plane.wait_served(&plane.create(&manifest));
    }
    controller.wait_ready();

    let ns = &plane.namespace("old");
    let oldest = |object: Value| {
        let group = object.text("/apiVersion").split('/').next().unwrap().to_owned();
        object.with(json!({"apiVersion": format!("{group}/v1alpha1")}))
    };
    let spec = json!({"id": null, "allowPublish": null, "uuid": vcenter.library, "writable": true});
    plane.create_with_status(&oldest(publish::library(ns, "ovf", "").with(json!({"spec": spec}))));
    plane.create_with_status(&oldest(publish::vm(ns, "web", &vcenter.vm)));
    let request = plane.create(&oldest(publish::request(ns, "web", "web", "ovf")));
    eventually_eq("it is captured", 1, || vcenter.items().len());
    let item = plane.create_with_status(&oldest(publish::ITEM.named(ns, "clitem-1")).with(json!({
        "spec": {"uuid": vcenter.items()[0].id},
        "status": {"contentLibraryRef": {"name": "ovf"}},
    })));
    let provider = json!({"kind": item["kind"], "name": item.name()});
    plane.create_with_status(&oldest(publish::IMAGE.named(ns, "vmi-1")).with(json!({
        "spec": {"type": "OVF", "imageID": item["spec"]["uuid"], "providerRef": provider},
        "status": {"imageName": "web"},
    })));
    let is_whole = |now: &Value| now["status"]["imageName"] == "vmi-1" && publish::is_complete(now);
    plane.wait(&request, "it is complete", is_whole);
    plane.status(&request, json!({"imageName": null}));
    plane.wait(&request, "it is healed", is_whole);
    // Or the chart's alert would fire for ever, for want of the groups' types.
    controller.wait_metric("kinship_sources_failing", &[], |failing| failing == 0.0);
}
