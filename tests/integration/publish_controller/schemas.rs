//! CRDs that lose a field under the running controller.

use harness::publish::{self, Studio};
use harness::{Controller, Kind, Object, Plane, eventually_eq, json};

const LIBRARY: &str = "contentlibraries.imageregistry.vmware.com";
const REQUEST: &str = "virtualmachinepublishrequests.vmoperator.vmware.com";

/// Renames a field of the spec in every version, as a release of the CRD might.
fn rename(plane: &Plane, name: &str, old: &str, new: &str) {
    let mut crd = plane.get(&Kind::CRD.named("", name));
    for version in crd["spec"]["versions"].as_array_mut().unwrap() {
        let spec = &mut version["schema"]["openAPIV3Schema"]["properties"]["spec"];
        spec.as_object_mut().unwrap().remove("x-kubernetes-preserve-unknown-fields");
        if let Some(field) = spec["properties"].as_object_mut().unwrap().remove(old) {
            spec["properties"][new] = field;
        }
    }
    plane.merge(&crd, json!({"spec": {"versions": crd["spec"]["versions"]}}));
}

fn wait_for_alarms(controller: &Controller, count: f64) {
    controller.wait_metric("kinship_fields_missing", &[], |missing| missing == count);
}

#[test]
fn a_renamed_field_publishes_no_other_vm_and_holds_up_no_cancellation() {
    let plane = publish::plane();
    let s = Studio::new(&plane);
    s.vcenter.hold_uploads();
    let (release, _images) = (s.standalone(), s.image_maker());
    let controller = s.run(&release, &[]);
    let flying = s.publish("flying", "ovf");
    eventually_eq("it uploads", 1, || s.vcenter.uploads());
    rename(&plane, LIBRARY, "storageClass", "class");
    wait_for_alarms(&controller, 1.0);
    plane.delete(&flying);
    plane.wait_gone(&flying);
    assert_eq!(s.vcenter.uploads(), 0);

    rename(&plane, LIBRARY, "class", "storageClass");
    wait_for_alarms(&controller, 0.0);
    rename(&plane, REQUEST, "source", "from");
    wait_for_alarms(&controller, 1.0);
    // With no source, this request would publish the VM that has its name.
    let spec = json!({"spec": {"source": null, "from": {"name": "db"}}});
    let request = plane.create(&publish::request(&s.namespace, "web", "", "ovf").with(spec));
    controller.wait_metric("kinship_keys_failing", &[], |failing| failing >= 1.0);
    assert_eq!((plane.get(&request), s.vcenter.captures()), (request, 1));
    assert!(controller.stderr().contains("lacks spec.source"));
    release.uninstall().expect(0);
}
