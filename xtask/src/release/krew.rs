//! The manifest with which krew installs `kubectl ownerrefs`.

use anyhow::Result;
use harness::assets::sha256;
use harness::{Value, json};

use crate::source::Source;

/// The controller whose release carries the plugin.
pub const CONTROLLER: &str = "ownerref-migrator";
/// krew wants the file named as the plugin is.
pub const FILE: &str = "ownerrefs.yaml";

/// The entry for one command-line archive, which is to be had at `uri`.
pub fn platform(os: &str, architecture: &str, program: &str, uri: &str, archive: &[u8]) -> Value {
    json!({
        "selector": {"matchLabels": {"os": os, "arch": architecture}},
        "uri": uri,
        "sha256": sha256(archive),
        "files": [{"from": program, "to": "."}, {"from": "LICENSE", "to": "."}],
        "bin": program,
    })
}

/// The manifest, as YAML.
pub fn manifest(source: &Source, platforms: &[Value]) -> Result<String> {
    let mut spec = json!({
        "version": format!("v{}", source.version),
        "shortDescription": "Audit, explain and repair owner references",
        "description": "Predicts what a delete will do, explains why an object is stuck \
                        Terminating, and finds and repairs faulty owner references.",
        "caveats": "krew installs no completion. For that, link kubectl-ownerrefs as \
                    kubectl_complete-ownerrefs in a folder on your PATH.",
        "platforms": platforms,
    });
    if !source.repository.is_empty() {
        spec["homepage"] = source.repository.as_str().into();
    }
    Ok(serde_saphyr::to_string(&json!({
        "apiVersion": "krew.googlecontainertools.github.com/v1alpha2",
        "kind": "Plugin",
        "metadata": {"name": "ownerrefs"},
        "spec": spec,
    }))?)
}
