//! The kinds that a case can use, which are listed in `types.yaml`.

use std::collections::BTreeMap;

use anyhow::{Context, Result};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::case::read_yaml;

#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Type {
    #[serde(skip)]
    pub kind: String,
    pub group: String,
    /// The first is the current one. If none is given, `v1` alone is served.
    pub versions: Vec<String>,
    /// If none is given, it is the kind with an `s`.
    pub plural: String,
    short: Option<String>,
    pub cluster_scoped: bool,
    /// Whether it has a CRD.
    pub custom: bool,
    /// Whether it lacks the verb `watch`, without which the garbage collector passes it over.
    unwatched: bool,
    /// The fields that every object has unless its case says otherwise.
    pub defaults: Option<Value>,
    /// The fields that the API server adds on a delete.
    pub when_deleted: Option<Value>,
}

pub struct Types(BTreeMap<String, Type>);

impl Types {
    pub fn read() -> Result<Self> {
        let mut types: BTreeMap<String, Type> = read_yaml(&crate::folder().join("types.yaml"))?;
        for (kind, ty) in &mut types {
            ty.kind.clone_from(kind);
            if ty.versions.is_empty() {
                ty.versions.push("v1".into());
            }
            if ty.plural.is_empty() {
                ty.plural = kind.to_lowercase() + "s";
            }
        }
        Ok(Self(types))
    }

    pub fn get(&self, kind: &str) -> Result<&Type> {
        self.0.get(kind).with_context(|| format!("types.yaml has no kind {kind}"))
    }

    pub fn iter(&self) -> impl Iterator<Item = &Type> {
        self.0.values()
    }
}

impl Type {
    pub fn api_version(&self) -> String {
        api_version(&self.group, &self.versions[0])
    }

    pub fn crd_name(&self) -> String {
        format!("{}.{}", self.plural, self.group)
    }

    /// The `spec` of its CRD with these versions. The first is stored, and one that begins with `!`
    /// is not served.
    pub fn crd_spec(&self, versions: &[String]) -> Value {
        let version = |text: &String| {
            let name = text.trim_start_matches('!');
            json!({"name": name, "served": name == text, "storage": *text == versions[0]})
        };
        json!({
            "group": self.group,
            "names": {"kind": self.kind, "plural": self.plural},
            "scope": if self.cluster_scoped { "Cluster" } else { "Namespaced" },
            "versions": Value::from_iter(versions.iter().map(version)),
        })
    }

    /// Its entry in an APIResourceList.
    pub fn discovery(&self) -> Value {
        let verbs = ["create", "delete", "get", "list", "patch", "update"].into_iter();
        json!({
            "name": self.plural,
            "singularName": self.kind.to_lowercase(),
            "kind": self.kind,
            "namespaced": !self.cluster_scoped,
            "shortNames": Vec::from_iter(&self.short),
            "verbs": Vec::from_iter(verbs.chain((!self.unwatched).then_some("watch"))),
        })
    }
}

pub fn api_version(group: &str, version: &str) -> String {
    if group.is_empty() { version.into() } else { format!("{group}/{version}") }
}
