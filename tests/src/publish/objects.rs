//! VM Operator's types, and the objects of a scenario.

use publish_controller::api;
use serde_json::{Value, json};

use crate::{Client, Crd, Kind, Object, Plane};

const VM_OPERATOR: &str = "vmoperator.vmware.com/v1alpha6";
const REGISTRY: &str = "imageregistry.vmware.com/v1alpha2";

pub const REQUEST: Kind = Kind(VM_OPERATOR, "VirtualMachinePublishRequest");
pub const GROUP: Kind = Kind(VM_OPERATOR, "VirtualMachineGroupPublishRequest");
pub const VM: Kind = Kind(VM_OPERATOR, "VirtualMachine");
pub const VM_GROUP: Kind = Kind(VM_OPERATOR, "VirtualMachineGroup");
pub const IMAGE: Kind = Kind(VM_OPERATOR, "VirtualMachineImage");
pub const LIBRARY: Kind = Kind(REGISTRY, "ContentLibrary");
pub const ITEM: Kind = Kind(REGISTRY, "ContentLibraryItem");

pub const FINALIZER: &str = "kinship.dev/publish-controller";
pub const UPSTREAM_FINALIZER: &str = "vmoperator.vmware.com/virtualmachinepublishrequest";
pub const MANAGED_BY: &str = "vmoperator.vmware.com/virtualmachinepublishrequest-managed-by";
pub const PUBLISH_AGAIN: &str = "kinship.dev/publish-again";
pub const DEFAULT_LIBRARY: &str = "imageregistry.vmware.com/default";

/// The CRDs that publishing needs. The last two, for groups, are missing from older releases.
pub fn crds() -> Vec<Crd> {
    let operator = |kind: Kind, versions: &[&str]| {
        Crd::new(api::VM_OPERATOR, kind.1, &format!("{}s", kind.1.to_lowercase()))
            .versions(versions)
    };
    let registry = |kind: Kind, plural| {
        Crd::new(api::IMAGE_REGISTRY, kind.1, plural).versions(&["v1alpha1", "v1alpha2"])
    };
    let (all, recent) = (["v1alpha1", "v1alpha5", "v1alpha6"], ["v1alpha5", "v1alpha6"]);
    vec![
        operator(REQUEST, &all).spec::<api::RequestSpec>().status::<api::RequestStatus>(),
        operator(VM, &all).status::<api::VmStatus>(),
        operator(IMAGE, &all).status::<api::ImageStatus>(),
        registry(LIBRARY, "contentlibraries").spec::<api::LibrarySpec>().status::<Value>(),
        registry(ITEM, "contentlibraryitems").status::<Value>(),
        operator(GROUP, &recent).spec::<api::GroupSpec>().status::<api::GroupStatus>(),
        operator(VM_GROUP, &recent).status::<api::VmGroupStatus>(),
    ]
}

/// A control plane with those CRDs and a garbage collector.
pub fn plane() -> Plane {
    let plane = Plane::start();
    plane.install(&crds());
    plane.start_collector();
    plane
}

/// A true condition, as VM Operator writes one.
pub fn condition(name: &str) -> Value {
    let since = "2026-01-01T10:05:00Z";
    json!({"type": name, "status": "True", "reason": "True", "message": "", "lastTransitionTime": since})
}

pub fn vm(namespace: &str, name: &str, id: &str) -> Value {
    let spec = json!({"className": "small", "imageName": "base"});
    VM.named(namespace, name).with(json!({"spec": spec, "status": {"uniqueID": id}}))
}

/// A VM group with these linked VMs and nested groups.
pub fn vm_group(namespace: &str, name: &str, vms: &[&str], groups: &[&str]) -> Value {
    let members = [(VM, vms), (VM_GROUP, groups)].into_iter().flat_map(|(kind, names)| {
        let conditions = [condition("GroupLinked")];
        names
            .iter()
            .map(move |name| json!({"kind": kind.1, "name": name, "conditions": conditions}))
    });
    let members: Vec<_> = members.collect();
    VM_GROUP.named(namespace, name).with(json!({"spec": {}, "status": {"members": members}}))
}

pub fn library(namespace: &str, name: &str, id: &str) -> Value {
    LIBRARY.named(namespace, name).with(json!({
        "spec": {"id": id, "allowPublish": true},
        "status": {"conditions": [condition("Ready")]},
    }))
}

pub fn inventory(namespace: &str, name: &str, folder: &str) -> Value {
    library(namespace, name, folder).with(json!({"spec": {"libraryType": "Inventory"}}))
}

/// A request whose item has the request's name.
pub fn request(namespace: &str, name: &str, vm: &str, library: &str) -> Value {
    REQUEST.named(namespace, name).with(json!({"spec": {
        "source": {"name": vm},
        "target": {"item": {"name": name}, "location": {"name": library}},
    }}))
}

/// A group request that leaves everything to the defaults.
pub fn group(namespace: &str, name: &str) -> Value {
    GROUP.named(namespace, name).with(json!({"spec": {}}))
}

/// Creates a request or a group as VM Operator leaves it when the second of its patches fails.
#[track_caller]
pub fn create_torn(client: &Client, object: &Value) -> Value {
    let stages = ["Complete", "SourceValid", "TargetValid", "Uploaded", "ImageAvailable"];
    let stages = if object["kind"] == GROUP.1 { &stages[..1] } else { &stages };
    let conditions: Vec<_> = stages.iter().copied().map(condition).collect();
    let status = json!({"startTime": "2026-01-01T10:00:00Z", "conditions": conditions});
    client.status(&client.create(object), status)
}

/// A request or a group as a restore creates it: with no UID, status or owner reference.
pub fn restored(object: &Value) -> Value {
    let meta = &object["metadata"];
    let kept = ["namespace", "name", "labels", "annotations", "finalizers"];
    let kept = kept.into_iter().filter_map(|field| Some((field, meta.get(field)?.clone())));
    json!({
        "apiVersion": object["apiVersion"],
        "kind": object["kind"],
        "metadata": Value::from_iter(kept),
        "spec": object["spec"],
    })
}

/// A merge patch with the label that Velero puts on what it restores.
pub fn by_velero() -> Value {
    json!({"metadata": {"labels": {"velero.io/restore-name": "nightly"}}})
}

/// Whether its status says that it is held because it was restored.
pub fn is_held(object: &Value) -> bool {
    object.condition("Complete").is_some_and(|it| it.text("/message").contains(PUBLISH_AGAIN))
}

/// Lets a restored request or group run.
#[track_caller]
pub fn allow(client: &Client, object: &Value) {
    let uid = client.get(object).uid().to_owned();
    client.merge(object, json!({"metadata": {"annotations": {PUBLISH_AGAIN: uid}}}));
}

pub fn is_complete(object: &Value) -> bool {
    object.condition("Complete").is_some_and(|condition| condition["status"] == "True")
}

/// Whether a request or a group says that it is complete, and lacks some of what that promises.
/// It is written apart from the controller's own judgement, so that it can check it.
pub fn is_torn(object: &Value) -> bool {
    let (started, ended) =
        (object.text("/status/startTime"), object.text("/status/completionTime"));
    let has_images = if object["kind"] == GROUP.1 {
        let images = object.items("/status/images");
        images.len() >= object.items("/spec/virtualMachines").len().max(1)
            && images.iter().all(|image| !image.text("/imageName").is_empty())
    } else {
        object["status"]["ready"] == true && !object.text("/status/imageName").is_empty()
    };
    is_complete(object) && !(has_images && !ended.is_empty() && ended >= started)
}
