//! The few fields outside metadata that tie objects together in a move.

use api_types::{Name, OwnerRef, Resource};
use serde_json::Value;

use super::{ADDONS, GROUP};

#[derive(Debug, Clone, Default)]
pub struct Spec {
    /// A Cluster's ClusterClass.
    pub class: Option<Name>,
    /// A ClusterResourceSetBinding's Cluster.
    pub cluster: String,
    /// A host's consumer, if that is in its namespace. It has no UID.
    pub consumer: Option<OwnerRef>,
    /// A host's BMC Secret.
    pub credentials: String,
}

/// Whether objects of this type have any of those fields.
pub fn reads_spec(resource: &Resource) -> bool {
    matches!(
        (&*resource.group, &*resource.kind),
        (GROUP, "Cluster") | (ADDONS, "ClusterResourceSetBinding") | ("metal3.io", "BareMetalHost")
    )
}

impl Spec {
    pub fn new(namespace: &str, spec: &Value) -> Self {
        let text = |path| spec.pointer(path).and_then(Value::as_str).filter(|it| !it.is_empty());
        let owned = |path| text(path).unwrap_or_default().to_owned();
        // The second of each is v1beta1's.
        let class = text("/topology/classRef/name").or(text("/topology/class"));
        let home = text("/topology/classRef/namespace").or(text("/topology/classNamespace"));
        let is_near = text("/consumerRef/namespace").is_none_or(|it| it == namespace);
        Self {
            class: class.map(|name| Name::new(home.unwrap_or(namespace), name)),
            cluster: owned("/clusterName"),
            consumer: text("/consumerRef/name").filter(|_| is_near).map(|name| OwnerRef {
                api_version: owned("/consumerRef/apiVersion"),
                kind: owned("/consumerRef/kind"),
                name: name.into(),
                ..OwnerRef::default()
            }),
            credentials: owned("/bmc/credentialsName"),
        }
    }
}
