//! A CRD that loses a field, as in an upgrade that renames it.

use serde_json::{Value, json};

use crate::{Client, Kind, Object};

impl Client {
    /// Takes a field of `part`, such as `spec`, out of the first version of the CRD `name`, so that
    /// the API server prunes it. The function that is returned puts it back.
    #[track_caller]
    pub fn drop_field(&self, name: &str, part: &str, field: &str) -> impl FnOnce() {
        let crd = self.get(&Kind::CRD.named("", name));
        let path = format!("/spec/versions/0/schema/openAPIV3Schema/properties/{part}");
        let whole = crd.pointer(&path).expect("the CRD has that part").clone();
        let without = whole.clone().with(json!({
            "properties": {field: null},
            "x-kubernetes-preserve-unknown-fields": null,
            "x-kubernetes-validations": null,
        }));
        let define = move |schema: Value| {
            self.patch(&crd, json!([{"op": "replace", "path": path, "value": schema}]));
        };
        define(without);
        move || define(whole)
    }
}
