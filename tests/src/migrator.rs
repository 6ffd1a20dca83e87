//! Owners and children for ownerref-migrator's tests, demo scene and benchmark.

use serde_json::{Value, json};

use crate::{Client, Crd, Kind, Object};

pub const NAME: &str = "ownerref-migrator";
/// The file of `kubectl ownerrefs`, which the migrator's package builds too.
pub const PLUGIN: &str = "kubectl-ownerrefs";

/// A namespaced custom type at its current version. It is also served at `v1`.
pub const WIDGET: Kind = Kind("example.com/v2", "Widget");
/// A cluster-scoped custom type.
pub const GADGET: Kind = Kind("example.com/v1", "Gadget");

pub fn widgets() -> Crd {
    let names = json!({"spec": {"names": {"shortNames": ["wg"]}}});
    Crd::new("example.com", "Widget", "widgets").versions(&["v1", "v2"]).with(names)
}

pub fn gadgets() -> Crd {
    Crd::new("example.com", "Gadget", "gadgets").cluster_scoped()
}

/// A reference that names `owner` at this `apiVersion`.
pub fn at(owner: &Value, api_version: &str) -> Value {
    owner.reference().with(json!({"apiVersion": api_version}))
}

/// The reference, as a controller sets it.
pub fn controlling(reference: Value) -> Value {
    reference.with(json!({"controller": true, "blockOwnerDeletion": true}))
}

pub fn owned(object: Value, references: &[Value]) -> Value {
    object.with(json!({"metadata": {"ownerReferences": references}}))
}

/// A ConfigMap with these references.
pub fn child(namespace: &str, name: &str, references: &[Value]) -> Value {
    owned(Kind::CONFIG_MAP.named(namespace, name), references)
}

/// The `apiVersion` of each of an object's references.
pub fn versions(object: &Value) -> Vec<&str> {
    object.owners().iter().map(|owner| owner.text("/apiVersion")).collect()
}

/// Cluster API's types, served at `v1beta1` and stored at `v1beta2`.
pub fn cluster_api() -> Vec<Crd> {
    let crd = |kind: &str| {
        let plural = format!("{}s", kind.to_lowercase());
        Crd::new("cluster.x-k8s.io", kind, &plural).versions(&["v1beta1", "v1beta2"])
    };
    ["Cluster", "MachineDeployment", "MachineSet", "Machine"].map(crd).into()
}

/// Creates a Cluster, MachineDeployment, MachineSet, Machine and bootstrap Secret, each owned by
/// the one before it through a reference at `version`.
pub fn cluster_tree(client: &Client, namespace: &str, version: &str) -> [Value; 5] {
    let infrastructure =
        json!({"apiGroup": "infrastructure.cluster.x-k8s.io", "kind": "M", "name": "m"});
    let machine = json!({"clusterName": "prod", "bootstrap": {"dataSecretName": "s"}, "infrastructureRef": infrastructure});
    let set = json!({"clusterName": "prod", "selector": {"matchLabels": {"a": "b"}}, "template": {"spec": machine}});
    let object = |kind, name, spec: &Value| {
        Kind("cluster.x-k8s.io/v1beta2", kind).named(namespace, name).with(json!({"spec": spec}))
    };
    let mut owners = Vec::new();
    [
        object("Cluster", "prod", &json!({"paused": false})),
        object("MachineDeployment", "workers", &set),
        object("MachineSet", "workers-a", &set),
        object("Machine", "workers-a-1", &machine),
        Kind::SECRET.named(namespace, "workers-a-1-bootstrap"),
    ]
    .map(|object| {
        let created = client.create(&owned(object, &owners));
        owners = vec![controlling(at(&created, &format!("cluster.x-k8s.io/{version}")))];
        created
    })
}
