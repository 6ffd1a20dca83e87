//! Cuts a cluster down to what is fit to be kept in the repository.

use serde_json::{Value, json};

use crate::{Kind, Object};

/// Fields that no answer reads, and that are long, secret, or an upstream project's text.
const OMITTED: &[&str] = &[
    "/data",
    "/metadata/annotations/kubectl.kubernetes.io~1last-applied-configuration",
    "/metadata/resourceVersion",
    "/spec/conversion/webhook/clientConfig/caBundle",
    "/spec/template/spec/affinity",
    "/spec/template/spec/initContainers",
    "/spec/imageName",
    "/status/image",
    "/status/pgDataImageInfo",
    "/status/operationState",
    "/status/sync",
    "/status/hardware",
];

/// The object without those fields. It is `None` for what every control plane has by itself, and
/// for the API server's records of the addresses that it has given to Services.
pub(super) fn object(object: &Value) -> Option<Value> {
    let labels = &object["metadata"]["labels"];
    let is_built_in = object.namespace() == "kube-system" && object["kind"] != "Deployment"
        || object.kind().0.starts_with("flowcontrol.")
        || object["kind"] == "IPAddress"
        || labels["kube-aggregator.kubernetes.io/automanaged"].is_string()
        || labels["kubernetes.io/bootstrapping"].is_string() && object.name() != "cluster-admin";
    if is_built_in || labels[crate::managers::metal3::WORKLOAD_NODE].is_string() {
        return None;
    }
    let mut object = object.clone();
    for (parent, key) in OMITTED.iter().filter_map(|it| it.rsplit_once('/')) {
        remove(object.pointer_mut(parent), &[&key.replace("~1", "/")]);
    }
    if ["x-k8s.io/", "metal3.io/"].iter().any(|group| object.kind().0.contains(group)) {
        trim_cluster_api(&mut object);
    }
    if object.kind() == Kind::CRD {
        each(&mut object, "/spec/versions", |it| {
            remove(Some(it), &["schema", "additionalPrinterColumns", "deprecationWarning"]);
        });
    }
    each(&mut object, "/webhooks", |it| remove(it.get_mut("clientConfig"), &["caBundle"]));
    each(&mut object, "/spec/template/spec/containers", |it| {
        // An image's registry says nothing about the program in it.
        let image = it.text("/image").rsplit('/').next().unwrap_or_default().to_owned();
        *it = json!({"name": it["name"], "image": image});
    });
    // A field manager matters only as the one that added a finalizer.
    let managers = object.items("/metadata/managedFields").iter().filter_map(|it| {
        let finalizers = it.pointer("/fieldsV1/f:metadata/f:finalizers")?;
        let fields = json!({"f:metadata": {"f:finalizers": finalizers}});
        Some(json!({"manager": it["manager"], "operation": it["operation"], "fieldsV1": fields}))
    });
    let managers = Some(Vec::from_iter(managers)).filter(|it| !it.is_empty());
    let object = object.with(json!({"metadata": {"managedFields": managers}})).to_string();
    let object = object.replace(&*std::env::temp_dir().to_string_lossy(), "TMPDIR");
    Some(serde_json::from_str(&object).expect("it is still JSON"))
}

/// Removes the long fields of Cluster API's and Metal3's objects that `impact` does not read.
fn trim_cluster_api(object: &mut Value) {
    remove(object.pointer_mut("/metadata/annotations"), &["baremetalhost.metal3.io/status"]);
    remove(object.get_mut("spec"), &["hardware", "image"]);
    let history = ["conditions", "deprecated", "operationHistory"];
    let details = ["addresses", "goodCredentials", "nodeInfo", "triedCredentials"];
    remove(object.get_mut("status"), &[&history[..], &details].concat());
}

/// The discovery data without subresources, and without the groups of single situations.
pub(super) fn discovery(mut discovery: Value, is_omitted: impl Fn(&str) -> bool) -> Value {
    retain(&mut discovery["groups"], |it| !is_omitted(it.text("/name")));
    retain(&mut discovery["resources"], |it| !is_omitted(it.text("/groupVersion")));
    each(&mut discovery, "/resources", |served| {
        retain(&mut served["resources"], |it| !it.text("/name").contains('/'));
        each(served, "/resources", |it| remove(Some(it), &["storageVersionHash"]));
    });
    let version = ["major", "minor", "gitVersion"].map(|it| (it, discovery["version"][it].take()));
    discovery["version"] = Value::from_iter(version);
    discovery
}

fn each(value: &mut Value, list: &str, change: impl FnMut(&mut Value)) {
    value.pointer_mut(list).and_then(Value::as_array_mut).into_iter().flatten().for_each(change);
}

fn retain(list: &mut Value, keeps: impl FnMut(&Value) -> bool) {
    if let Some(list) = list.as_array_mut() {
        list.retain(keeps);
    }
}

fn remove(object: Option<&mut Value>, keys: &[&str]) {
    if let Some(fields) = object.and_then(Value::as_object_mut) {
        fields.retain(|key, _| !keys.contains(&key.as_str()));
    }
}
