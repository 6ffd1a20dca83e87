//! The format of a case's file.

use std::{collections::BTreeMap, fs, path::Path};

use anyhow::{Context, Result};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Map, Value, json};

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Case {
    /// The commands, without `kubectl ownerrefs` and `--from`.
    #[serde(default)]
    pub run: Vec<String>,
    /// The files in `fixtures` whose objects the cluster has too.
    #[serde(default)]
    with: Vec<String>,
    /// The keys are `Kind name`, which is in the namespace `shop` if the kind is namespaced, or
    /// `Kind namespace/name`. Each value is a [`Shorthand`], and is merged over a fixture's object
    /// that has the same key. Namespaces, CRDs and the node of the pods are added.
    #[serde(default)]
    pub objects: BTreeMap<String, Value>,
    /// The kinds that the dump leaves out, as if they could not be listed.
    #[serde(default)]
    pub unread: Vec<String>,
    /// The namespaces that have objects, and no Namespace.
    #[serde(default)]
    pub missing_namespaces: Vec<String>,
    /// The custom kinds that references name, although they have no CRD.
    #[serde(default)]
    pub uninstalled: Vec<String>,
    /// The versions of each kind in `crds.json`, which is for `preflight -f`. The first is stored,
    /// and one that begins with `!` is not served.
    #[serde(default)]
    pub new_crds: BTreeMap<String, Vec<String>>,
    /// The minor version of Kubernetes, which is 34 if none is given.
    pub minor: Option<u32>,
    /// Other clusters, each in a bundle of this name, for `preflight --move --to-dump`.
    #[serde(default)]
    pub targets: BTreeMap<String, Self>,
}

/// An object, with short forms for its metadata.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Shorthand {
    /// Each is an object's key and then any of the words `blocks`, `controls`, `apiVersion=…`, `kind=…`,
    /// `name=…` and `uid=…`. The owner need not exist. Its UID is `kind-namespace-name`.
    pub owners: Vec<String>,
    /// How long before the dump the object was created, which is `24h` if none is given.
    pub created: Option<String>,
    /// How long before the dump the object was deleted.
    pub deleted: Option<String>,
    /// These come after the finalizers that Kubernetes gives to every object of the kind.
    pub finalizers: Vec<String>,
    pub labels: Map<String, Value>,
    pub annotations: Map<String, Value>,
    /// The field manager that set the finalizers.
    pub finalizers_by: Option<String>,
    /// The field manager that wrote the references with server-side apply.
    pub applied_by: Option<String>,
    /// Makes this many objects, whose names end in `-1`, `-2` and so on.
    pub copies: Option<usize>,
    /// The other fields, such as `spec` and `status`, are merged over the kind's defaults.
    #[serde(flatten)]
    pub rest: Map<String, Value>,
}

impl Case {
    pub fn read(path: &Path) -> Result<Self> {
        let mut case: Self = read_yaml(path)?;
        case.add_fixtures()?;
        case.targets.values_mut().try_for_each(Self::add_fixtures)?;
        Ok(case)
    }

    fn add_fixtures(&mut self) -> Result<()> {
        let mut layers: Vec<BTreeMap<String, Value>> = Vec::new();
        for name in &self.with {
            layers.push(read_yaml(&crate::folder().join(format!("fixtures/{name}.yaml")))?);
        }
        layers.push(std::mem::take(&mut self.objects));
        for (key, fields) in layers.into_iter().flatten() {
            let object = self.objects.entry(key).or_insert(json!({}));
            if !fields.is_null() {
                json_patch::merge(object, &fields);
            }
        }
        Ok(())
    }
}

pub fn read_yaml<T: DeserializeOwned>(path: &Path) -> Result<T> {
    let read = || -> Result<T> {
        let options = serde_saphyr::options! { strict_booleans: true };
        Ok(serde_saphyr::from_str_with_options(&fs::read_to_string(path)?, options)?)
    };
    read().with_context(|| format!("cannot read {}", path.display()))
}
