//! Torn statuses, as a companion finds them.

use harness::publish::{self, MANAGED_BY, Product, Studio, create_torn, is_torn};
use harness::{Object, Value, json};

use super::{PLANE, Watched, key, ttl};

fn torn(s: &Studio, name: &str, patch: Value) -> Value {
    create_torn(s.plane, &publish::request(&s.namespace, name, "web", "ovf").with(patch))
}

fn image(s: &Studio, library: &str, id: &str, name: &str) -> Value {
    Product::new(library, id, name).make_old_image(s.plane, &s.namespace)
}

fn healed(s: &Studio, object: &Value) -> Value {
    s.plane.wait(object, "it is whole", |now| !is_torn(now))
}

#[test]
fn a_companion_waits_out_the_grace_unless_a_ttl_is_about_to_strike() {
    let plane = PLANE.get();
    let s = Studio::new(&plane);
    let release = s.companion();
    for name in ["plain", "hurried"] {
        image(&s, "templates", &format!("{name}-elsewhere"), name);
        image(&s, "ovf", name, name);
    }
    let (fresh, plain) = (s.publish("fresh", "ovf"), torn(&s, "plain", json!({})));
    let foreign = json!({"observedGeneration": 1, "type": "Audited"});
    let foreign = publish::condition("").with(foreign);
    let plain =
        plane.status(&plain, json!({"conditions": [foreign, publish::condition("Complete")]}));
    let controller = release.run(&["--grace=1h"]);
    let hurried = healed(&s, &torn(&s, "hurried", ttl(0)));
    assert_eq!(hurried["status"]["imageName"], "vmi-hurried");
    controller.wait_log(&[("reason", "Torn"), ("key", &key(&plain))]);
    assert!(is_torn(&plane.get(&plain)));

    controller.kill();
    let _controller = release.run(&["--grace=1s"]);
    let filled =
        json!({"ready": true, "imageName": "vmi-plain", "completionTime": "2026-01-01T10:05:00Z"});
    assert_eq!(healed(&s, &plain)["status"], plain["status"].clone().with(filled));
    plane.wait_event(&plain, "Healed");
    assert!(plane.exists(&hurried) && plane.get(&fresh) == fresh, "a companion only heals");
    harness::eventually_eq("each took one write", ["status", "status"], || {
        release.writes().into_iter().map(|write| write.subresource).collect::<Vec<_>>()
    });
}

#[test]
fn a_status_that_vm_operator_writes_in_one_patch_is_left_alone() {
    let plane = PLANE.get();
    let s = Studio::new(&plane);
    let release = s.companion();
    let _controller = release.run(&["--grace=0s"]);
    let complete = |object: &Value, status: Value| {
        let times =
            json!({"startTime": "2026-01-01T10:00:00Z", "completionTime": "2026-01-01T10:05:00Z"});
        let conditions = json!({"conditions": [publish::condition("Complete")]});
        plane.status(&plane.create(object), status.with(times).with(conditions))
    };
    image(&s, "ovf", "whole", "whole");
    let request = publish::request(&s.namespace, "whole", "web", "ovf").with(ttl(0));
    let request = complete(&request, json!({"ready": true, "imageName": "vmi-whole"}));
    let spec = json!({"spec": {"source": "shop", "target": "ovf", "virtualMachines": ["web"]}});
    let images = json!({"images": [{"source": "web", "publishRequestName": "whole", "imageName": "vmi-whole"}]});
    let group = complete(&publish::group(&s.namespace, "shop").with(spec), images);

    // A status that an earlier VM Operator left half-written shows that the controller is at work.
    image(&s, "ovf", "earlier", "earlier");
    healed(&s, &torn(&s, "earlier", json!({})));
    assert!(
        release
            .exec(&["plan", "-n", &s.namespace, "--grace=0s"])
            .expect(0)
            .stdout
            .contains("0 writes")
    );
    assert_eq!([plane.get(&request), plane.get(&group)], [request, group]);
}

#[test]
fn without_exactly_one_image_nothing_is_guessed() {
    let plane = PLANE.get();
    let s = Studio::new(&plane);
    let twins = ["one", "two"].map(|id| image(&s, "ovf", id, "several"));
    let release = s.companion();
    let (several, none) = (torn(&s, "several", ttl(0)), torn(&s, "none", json!({})));
    let planned = release.exec(&["plan", "-n", &s.namespace]).expect(0).stdout;
    assert!(planned.contains("no image was found for the item none"), "{planned}");
    let _controller = release.run(&["--grace=0s"]);
    for (request, why) in
        [(&several, "vmi-one, vmi-two"), (&none, "no image was found for the item none")]
    {
        let event = plane.wait_event(request, "CannotHeal");
        assert!(event["type"] == "Warning" && event.text("/note").contains(why), "{event}");
    }
    assert!(release.writes().is_empty());

    plane.delete(&twins[0]);
    image(&s, "ovf", "late", "none");
    assert_eq!(healed(&s, &several)["status"]["imageName"], "vmi-two");
    assert_eq!(healed(&s, &none)["status"]["imageName"], "vmi-late");
}

#[test]
fn a_group_is_healed_from_its_children() {
    let plane = PLANE.get();
    let s = Studio::new(&plane);
    let _controller = s.companion().run(&["--grace=0s"]);
    let spec =
        json!({"spec": {"source": "shop", "target": "ovf", "virtualMachines": ["web", "db"]}});
    let group = create_torn(&plane, &publish::group(&s.namespace, "shop").with(spec));
    let child = |vm: &str| {
        image(&s, "ovf", vm, vm);
        let meta =
            json!({"labels": {MANAGED_BY: group.uid()}, "ownerReferences": [group.reference()]});
        torn(&s, vm, json!({"metadata": meta, "spec": {"source": {"name": vm}}}))
    };
    healed(&s, &child("web"));
    assert!(plane.wait_event(&group, "CannotHeal").text("/note").contains("the VM db has no"));
    assert_eq!(plane.get(&group), group);

    child("db");
    let whole = healed(&s, &group);
    let names: Vec<_> =
        whole.items("/status/images").iter().map(|i| i.text("/imageName")).collect();
    assert_eq!(names, ["vmi-db", "vmi-web"]);
    assert_eq!(whole["status"]["completionTime"], "2026-01-01T10:05:00Z");
}

#[test]
fn standalone_heals_too_and_neither_publishes_nor_expires_what_stays_torn() {
    let plane = PLANE.get();
    let s = Watched::new(&plane);
    image(&s, "ovf", "found", "torn-found");
    let (found, lost) = (torn(&s, "torn-found", ttl(i64::MAX)), torn(&s, "torn-lost", ttl(0)));
    let _controller = s.start(&[]);
    healed(&s, &found);
    plane.wait_event(&lost, "CannotHeal");
    assert_eq!((plane.get(&lost), s.vcenter.work()), (lost, 0));
}

#[test]
fn an_image_of_an_earlier_or_a_later_item_of_that_name_heals_nothing() {
    let plane = PLANE.get();
    let s = Studio::new(&plane);
    let make = |name| Product::new("ovf", name, name).make_image(&plane, &s.namespace);
    make("young");
    make("remade");
    let item = publish::ITEM.named(&s.namespace, "clitem-remade");
    plane.status(&item, json!({"creationTime": "2026-01-01T10:10:01Z"}));
    make("ancient");
    let item = publish::ITEM.named(&s.namespace, "clitem-ancient");
    plane.status(&item, json!({"creationTime": "2025-01-01T10:00:00Z"}));
    let claimed = image(&s, "ovf", "claimed", "claimed");
    let whole = json!({"ready": true, "imageName": claimed.name(), "completionTime": "2026-01-01T10:06:00Z"});
    plane.status(&torn(&s, "other", json!({})), whole);
    let requests = ["young", "remade", "ancient", "claimed"].map(|name| torn(&s, name, json!({})));
    let release = s.companion();
    let _controller = release.run(&["--grace=0s"]);
    for (request, why) in requests.iter().zip([
        "was made at",
        "was made at 2026-01-01T10:10:01Z",
        "before this request began",
        "belongs to the request other",
    ]) {
        let event = plane.wait_event(request, "CannotHeal");
        assert!(event.text("/note").contains(why), "{event}");
    }
    assert!(release.writes().is_empty());
}
