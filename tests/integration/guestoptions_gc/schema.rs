//! CRDs that change under the running controller.

use harness::{Kind, Object, Plane, Value, guestoptions::*, json, vcenter::FakeVcenter};

use super::deletes;

/// Changes the schema of a guest's entries, and has the API server drop what it does not name.
fn change_entries(plane: &Plane, key: &str, change: impl FnOnce(&mut Value)) {
    let mut crd = crds()[2].manifest();
    let schema = "/spec/versions/0/schema/openAPIV3Schema/properties/status/properties";
    let entries = &mut crd.pointer_mut(schema).expect("it has a status")["hardwareVersions"];
    *entries = json!({"type": "array", "items": {"type": "object", "properties": {key: {"type": "string"}}}});
    change(&mut entries["items"]);
    plane.merge(&Kind::CRD.named("", crd.name()), json!({"spec": crd["spec"]}));
}

#[test]
fn a_missing_field_holds_up_only_the_writes_that_depend_on_it() {
    let (plane, vcenter) = (plane(), FakeVcenter::start().unwrap());
    vcenter.report("vmx-21", &["old"]);
    version(&plane, "vmx-21", &[&target(&plane, &vcenter.cluster)], &[]);
    let release = standalone(&plane, &vcenter);
    let controller = release.run(&flags(&vcenter.args(), &["--refresh=1s", "--grace=0s"]));
    wait_for_guests(&plane, &[("old", "vmx-21")]);
    assert_eq!(controller.metric("kinship_fields_missing", &[]), 0.0);

    change_entries(&plane, "version", |_| ());
    controller.wait_log_containing(&["FieldMissing", "status.hardwareVersions.hardwareVersion"]);
    vcenter.report("vmx-21", &["new"]);
    let plan = release.exec(&[vec!["plan", "--grace=0s"], flags(&vcenter.args(), &[])].concat());
    assert!(!plan.expect(1).stdout.contains("Unreported"));
    assert!(deletes(&release).is_empty() && !plane.exists(&guest("new")));

    // The key is back, but of the descriptor's fields only one is.
    change_entries(&plane, "hardwareVersion", |entry| {
        entry["properties"]["supportedMaxCPUs"] = json!({"type": "integer"});
    });
    wait_for_guests(&plane, &[("new", "vmx-21")]);
    let entry = json!({"hardwareVersion": "vmx-21", "supportedMaxCPUs": 768});
    assert_eq!(plane.get(&guest("new"))["status"]["hardwareVersions"], json!([entry]));
    let plan = release.exec(&[vec!["plan"], flags(&vcenter.args(), &[])].concat());
    assert!(!plan.stdout.contains("EntriesFilled"), "{plan:?}");
    assert!(controller.metric("kinship_fields_missing", &[]) > 0.0);
}
