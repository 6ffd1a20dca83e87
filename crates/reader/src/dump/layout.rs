//! What a file's path tells of the tool that wrote it, and so of what the file leaves unsaid.

use std::{ffi::OsStr, path::Path};

use serde_json::Value;

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub(super) enum Layout {
    #[default]
    Unknown,
    /// `cluster-resources/NAME…` of a troubleshoot.sh support bundle, whose lists are whole. Older
    /// versions leave out the `apiVersion` and `kind` of the objects, which this has.
    Troubleshoot(Option<(&'static str, &'static str)>),
    /// `resources/TYPE/cluster/NAME.json` of a Velero backup. A backup of some namespaces has only
    /// the cluster-scoped objects that those use.
    VeleroClusterScoped,
    /// A file of rancher's support-bundle-kit, which is a plain `List` of all objects of one type.
    BundleKit(KitList),
}

/// `yamls/namespaced/NAMESPACE/API_VERSION/PLURAL.yaml`, or `yamls/cluster/API_VERSION/PLURAL.yaml`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) struct KitList {
    pub namespace: String,
    pub api_version: String,
    pub plural: String,
}

impl Layout {
    pub(super) fn of(path: &Path) -> Self {
        let folders = path.parent().into_iter().flatten();
        let mut parts: Vec<_> = folders.chain(path.file_stem()).filter_map(OsStr::to_str).collect();
        let is_anchor = |part: &&str| ["cluster-resources", "resources", "yamls"].contains(part);
        // A namespace or an object can have such a name too.
        while let Some(place) = parts.iter().position(is_anchor) {
            match Self::below(&parts[place..]) {
                Self::Unknown => drop(parts.drain(..=place)),
                layout => return layout,
            }
        }
        Self::Unknown
    }

    fn below(parts: &[&str]) -> Self {
        let kit = |namespace: &str, api_version: &[&str], plural: &str| match api_version {
            [version] | [_, version] if is_version(version) => Self::BundleKit(KitList {
                namespace: namespace.into(),
                api_version: api_version.join("/"),
                plural: plural.into(),
            }),
            _ => Self::Unknown,
        };
        match parts {
            ["cluster-resources", name, ..] => Self::Troubleshoot(troubleshoot_type(name)),
            ["resources", _, "cluster", _] => Self::VeleroClusterScoped,
            ["resources", _, version, "cluster", _] if is_version(version) => {
                Self::VeleroClusterScoped
            }
            ["yamls", "cluster", api_version @ .., plural] => kit("", api_version, plural),
            ["yamls", "namespaced", namespace, api_version @ .., plural] => {
                kit(namespace, api_version, plural)
            }
            _ => Self::Unknown,
        }
    }
}

fn is_version(text: &str) -> bool {
    matches!(text.as_bytes(), [b'v', b'0'..=b'9', ..])
}

fn troubleshoot_type(name: &str) -> Option<(&'static str, &'static str)> {
    Some(match name {
        "custom-resource-definitions" => ("apiextensions.k8s.io/v1", "CustomResourceDefinition"),
        "cronjobs" => ("batch/v1", "CronJob"),
        "deployments" => ("apps/v1", "Deployment"),
        "events" => ("v1", "Event"),
        "ingress" => ("networking.k8s.io/v1", "Ingress"),
        "jobs" => ("batch/v1", "Job"),
        "limitranges" => ("v1", "LimitRange"),
        "namespaces" => ("v1", "Namespace"),
        "nodes" => ("v1", "Node"),
        "pods" => ("v1", "Pod"),
        "pvcs" => ("v1", "PersistentVolumeClaim"),
        "pvs" => ("v1", "PersistentVolume"),
        "replicasets" => ("apps/v1", "ReplicaSet"),
        "services" => ("v1", "Service"),
        "statefulsets" => ("apps/v1", "StatefulSet"),
        "storage-classes" => ("storage.k8s.io/v1", "StorageClass"),
        _ => return None,
    })
}

/// support-bundle-kit writes the string `"null"` for every empty string, and for a null field whose
/// name has only letters. Such a field is dropped, as both mean that it is not set.
pub(super) fn undo_kit_nulls(value: &mut Value, is_string_map: bool) {
    match value {
        Value::String(text) if text == "null" => text.clear(),
        Value::Array(items) => items.iter_mut().for_each(|item| undo_kit_nulls(item, false)),
        Value::Object(fields) => fields.retain(|key, value| {
            let is_unset = value == "null" && key.bytes().all(|byte| byte.is_ascii_alphabetic());
            let has_strings = ["labels", "annotations", "matchLabels"].contains(&&**key);
            undo_kit_nulls(value, has_strings);
            is_string_map || !is_unset || key == "name"
        }),
        _ => {}
    }
}
