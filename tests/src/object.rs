//! Naming and reading Kubernetes objects held as JSON.

use serde_json::{Value, json};

/// An `apiVersion` and a `kind`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Kind<'a>(pub &'a str, pub &'a str);

impl Kind<'static> {
    pub const CONFIG_MAP: Self = Self("v1", "ConfigMap");
    pub const CRD: Self = Self("apiextensions.k8s.io/v1", "CustomResourceDefinition");
    pub const EVENT: Self = Self("events.k8s.io/v1", "Event");
    pub const LEASE: Self = Self("coordination.k8s.io/v1", "Lease");
    pub const NAMESPACE: Self = Self("v1", "Namespace");
    pub const POLICY: Self = Self("admissionregistration.k8s.io/v1", "ValidatingAdmissionPolicy");
    pub const POLICY_BINDING: Self =
        Self("admissionregistration.k8s.io/v1", "ValidatingAdmissionPolicyBinding");
    pub const SECRET: Self = Self("v1", "Secret");
}

impl Kind<'_> {
    /// An object with nothing but its name; `namespace` is empty for a cluster-scoped one.
    pub fn named(self, namespace: &str, name: &str) -> Value {
        let mut object = json!({"apiVersion": self.0, "kind": self.1, "metadata": {"name": name}});
        if !namespace.is_empty() {
            object["metadata"]["namespace"] = namespace.into();
        }
        object
    }
}

/// An object's common fields. A field that is missing reads as empty.
pub trait Object {
    /// The string at a JSON pointer.
    fn text(&self, pointer: &str) -> &str;
    /// The array at a JSON pointer.
    fn items(&self, pointer: &str) -> &[Value];
    /// This object, with `patch` merged in as by a JSON merge patch.
    #[must_use]
    fn with(self, patch: Value) -> Value;

    /// Its `apiVersion` and `kind`.
    fn kind(&self) -> Kind<'_> {
        Kind(self.text("/apiVersion"), self.text("/kind"))
    }
    /// `metadata.name`.
    fn name(&self) -> &str {
        self.text("/metadata/name")
    }
    /// `metadata.namespace`.
    fn namespace(&self) -> &str {
        self.text("/metadata/namespace")
    }
    /// `metadata.uid`.
    fn uid(&self) -> &str {
        self.text("/metadata/uid")
    }
    /// `metadata.ownerReferences`.
    fn owners(&self) -> &[Value] {
        self.items("/metadata/ownerReferences")
    }
    /// `metadata.finalizers`.
    fn finalizers(&self) -> Vec<&str> {
        self.items("/metadata/finalizers").iter().filter_map(Value::as_str).collect()
    }
    /// Whether it is being deleted.
    fn terminating(&self) -> bool {
        !self.text("/metadata/deletionTimestamp").is_empty()
    }
    /// The entry of `status.conditions` with this type.
    fn condition(&self, name: &str) -> Option<&Value> {
        self.items("/status/conditions").iter().find(|condition| condition["type"] == name)
    }
    /// An owner reference to it.
    fn reference(&self) -> Value {
        let Kind(api_version, kind) = self.kind();
        json!({"apiVersion": api_version, "kind": kind, "name": self.name(), "uid": self.uid()})
    }
    /// Its kind and name, for a message.
    fn title(&self) -> String {
        let path = format!("{}/{}", self.namespace(), self.name());
        format!("{} {}", self.kind().1, path.trim_start_matches('/'))
    }
}

impl Object for Value {
    fn text(&self, pointer: &str) -> &str {
        self.pointer(pointer).and_then(Value::as_str).unwrap_or_default()
    }

    fn items(&self, pointer: &str) -> &[Value] {
        self.pointer(pointer).and_then(Value::as_array).map_or(&[], Vec::as_slice)
    }

    fn with(mut self, patch: Value) -> Value {
        json_patch::merge(&mut self, &patch);
        self
    }
}
