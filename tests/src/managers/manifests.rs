//! Installs a release's manifests, with its webhooks pointed at a local process.

use std::path::{Path, PathBuf};

use base64::prelude::*;
use bmh_ownerref::api::CLUSTERCTL;
use regex::Regex;
use serde_json::{Value, json};

use super::programs::Operator;
use crate::{Client, Identity, Kind, Object, yaml};

/// The file with the manifests of the program at `path`.
pub(super) fn beside(path: &Path) -> PathBuf {
    PathBuf::from(format!("{}.yaml", path.display()))
}

/// Applies everything but cert-manager's objects. No pod runs, but each Deployment says that it is
/// available, as it would where the operator runs in one.
#[track_caller]
pub(super) fn install(
    client: &Client,
    file: &Path,
    operator: &Operator,
    port: u16,
    identity: &Identity,
) {
    let mut objects = read(file);
    objects.retain(|object| !object.kind().0.starts_with("cert-manager.io/"));
    if let Some(namespace) = operator.namespace {
        let is_namespaced =
            |it: &&mut Value| it.kind() != Kind::CRD && !it.kind().1.starts_with("Cluster");
        objects
            .iter_mut()
            .filter(is_namespaced)
            .for_each(|it| it["metadata"]["namespace"] = namespace.into());
    }
    let services = objects.iter().filter(|object| object["kind"] == "Service");
    let services = Vec::from_iter(services.map(|service| service.name().to_owned()));
    let redirect = |config: &mut Value| {
        let url = format!("https://127.0.0.1:{port}{}", config.text("/service/path"));
        *config = json!({"url": url, "caBundle": BASE64_STANDARD.encode(&identity.authority)});
    };
    let mut namespaces = Vec::from_iter(objects.iter().map(|it| it.namespace().to_owned()));
    namespaces.sort();
    namespaces.dedup();
    for namespace in namespaces.iter().filter(|name| !name.is_empty()) {
        client.apply(&Kind::NAMESPACE.named("", namespace), "harness");
    }
    for mut object in objects {
        if let Some(config) = object.pointer_mut("/spec/conversion/webhook/clientConfig") {
            redirect(config);
        }
        if let Some(Value::Array(webhooks)) = object.get_mut("webhooks") {
            // A webhook of some other program's Service has nothing here to answer it.
            webhooks
                .retain(|it| services.iter().any(|s| s == it.text("/clientConfig/service/name")));
            webhooks.iter_mut().for_each(|webhook| redirect(&mut webhook["clientConfig"]));
        }
        let labels = if operator.is_provider { json!({CLUSTERCTL: ""}) } else { json!({}) };
        let object = object.with(json!({"metadata": {"labels": labels}, "status": null}));
        let applied = client.apply(&object, "installer");
        match applied.kind() {
            Kind::CRD => client.wait_served(&applied),
            Kind(_, "Deployment" | "StatefulSet") => mark_available(client, &applied),
            _ => {}
        }
    }
}

/// Writes the status of a Deployment whose program runs here as a local process.
#[track_caller]
pub fn mark_available(client: &Client, deployment: &Value) {
    let counts = ["replicas", "readyReplicas", "availableReplicas", "updatedReplicas"];
    client.status(deployment, Value::from_iter(counts.map(|count| (count, 1))));
}

/// The objects of a file, with each `${VARIABLE:=default}` replaced by its default.
#[track_caller]
fn read(file: &Path) -> Vec<Value> {
    let variable = Regex::new(r"\$\{\w+:=([^}]*)\}").expect("a valid pattern");
    let text = std::fs::read_to_string(file).map_err(anyhow::Error::from);
    let objects = text.and_then(|text| yaml::documents(&variable.replace_all(&text, "$1")));
    objects.unwrap_or_else(|error| panic!("cannot read {}: {error}", file.display()))
}
