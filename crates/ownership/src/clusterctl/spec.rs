//! The few fields outside metadata that tie objects together in a move.

use api_types::{Name, OwnerRef, Resource};
use serde_json::Value;

use super::{ADDONS, CONTROL_PLANES, GROUP, METAL3};

#[derive(Debug, Clone, Default)]
pub struct Spec {
    /// A Cluster's ClusterClass.
    pub class: Option<Name>,
    /// A ClusterResourceSetBinding's Cluster.
    pub cluster: String,
    /// Whether a Cluster is paused.
    pub is_paused: bool,
    /// A host's consumer. It has no UID.
    pub consumer: Option<OwnerRef>,
    pub consumer_namespace: String,
    /// A host's BMC Secret.
    pub credentials: String,
}

/// Whether objects of this type have any of those fields.
pub fn reads_spec(resource: &Resource) -> bool {
    let kind = (&*resource.group, &*resource.kind);
    is_host(resource) || matches!(kind, (GROUP, "Cluster") | (ADDONS, "ClusterResourceSetBinding"))
}

pub fn is_host(resource: &Resource) -> bool {
    resource.group == METAL3 && resource.kind == "BareMetalHost"
}

/// What CAPM3 writes before the name of an object of this type when it reserves a host for it.
pub fn pool_prefix(resource: &Resource) -> Option<&'static str> {
    match (&*resource.group, &*resource.kind) {
        (GROUP, "MachineDeployment") => Some("md-"),
        (CONTROL_PLANES, kind) if kind.ends_with("ControlPlane") => Some("cp-"),
        _ => None,
    }
}

impl Spec {
    pub fn new(namespace: &str, spec: &Value) -> Self {
        let text = |path| spec.pointer(path).and_then(Value::as_str).filter(|it| !it.is_empty());
        let owned = |path| text(path).unwrap_or_default().to_owned();
        // The second of each is v1beta1's.
        let class = text("/topology/classRef/name").or(text("/topology/class"));
        let home = text("/topology/classRef/namespace").or(text("/topology/classNamespace"));
        Self {
            class: class.map(|name| Name::new(home.unwrap_or(namespace), name)),
            cluster: owned("/clusterName"),
            is_paused: spec["paused"] == true,
            consumer_namespace: text("/consumerRef/namespace").unwrap_or(namespace).into(),
            consumer: text("/consumerRef/name").map(|name| OwnerRef {
                api_version: owned("/consumerRef/apiVersion"),
                kind: owned("/consumerRef/kind"),
                name: name.into(),
                ..OwnerRef::default()
            }),
            credentials: owned("/bmc/credentialsName"),
        }
    }
}
