//! Turns a case's short forms into whole objects.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result, bail};
use jiff::{SignedDuration, Timestamp};
use json_patch::merge;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{
    case::{Case, Shorthand},
    types::{Type, Types},
};

/// Every dump is taken at 2026-01-01T12:00:00Z.
pub const NOW: Timestamp = Timestamp::constant(1_767_268_800, 0);

pub struct Cluster {
    /// The built-in types, and the custom ones that the case mentions.
    pub served: Vec<Type>,
    pub namespaces: BTreeSet<String>,
    pub objects: Vec<Value>,
    /// The content of `crds.json`.
    pub new_crds: Value,
}

/// An object's kind, namespace and name.
struct Key<'a> {
    ty: &'a Type,
    namespace: &'a str,
    name: &'a str,
}

impl<'a> Key<'a> {
    /// Reads the first two words. A namespaced object that names no namespace is in `home`.
    fn parse(types: &'a Types, text: &'a str, home: &'a str) -> Result<Self> {
        let mut words = text.split(' ');
        let ty = types.get(words.next().unwrap_or_default())?;
        let name = words.next().with_context(|| format!("{text:?} is not `Kind name`"))?;
        let home = if ty.cluster_scoped { "" } else { home };
        let (namespace, name) = name.split_once('/').unwrap_or((home, name));
        Ok(Self { ty, namespace, name })
    }

    fn uid(&self) -> String {
        [&self.ty.kind.to_lowercase(), self.namespace, self.name].join("-").replace("--", "-")
    }
}

impl Cluster {
    pub fn new(case: &Case) -> Result<Self> {
        let types = Types::read()?;
        let (mut all, mut kinds) = (case.objects.clone(), BTreeSet::new());
        let mut namespaces = BTreeSet::new();
        for (text, fields) in &case.objects {
            let key = Key::parse(&types, text, "shop")?;
            let namespace = if key.ty.kind == "Namespace" { key.name } else { key.namespace };
            namespaces.extend((!namespace.is_empty()).then(|| namespace.to_owned()));
            kinds.insert(key.ty.kind.clone());
            for owner in Shorthand::deserialize(fields)?.owners {
                kinds.insert(Key::parse(&types, &owner, "")?.ty.kind.clone());
            }
        }
        let crd_key = |ty: &Type| format!("CustomResourceDefinition {}", ty.crd_name());
        let is_mentioned = |ty: &Type| kinds.contains(&ty.kind) || all.contains_key(&crd_key(ty));
        let is_served =
            |ty: &&Type| !ty.custom || is_mentioned(ty) && !case.uninstalled.contains(&ty.kind);
        let served: Vec<_> = types.iter().filter(is_served).cloned().collect();

        let mut implied = BTreeMap::new();
        let existing = namespaces.iter().filter(|it| !case.missing_namespaces.contains(it));
        implied.extend(existing.map(|name| (format!("Namespace {name}"), json!({}))));
        implied.extend(kinds.contains("Pod").then(|| ("Node node-1".into(), json!({}))));
        for ty in served.iter().filter(|ty| ty.custom) {
            let status = json!({"storedVersions": [ty.versions[0]]});
            implied
                .insert(crd_key(ty), json!({"spec": ty.crd_spec(&ty.versions), "status": status}));
        }
        for (key, mut fields) in implied {
            all.get(&key).inspect(|given| merge(&mut fields, given));
            all.insert(key, fields);
        }

        let mut objects = Vec::new();
        for (text, fields) in &all {
            let (key, short) = (Key::parse(&types, text, "shop")?, Shorthand::deserialize(fields)?);
            let names = match short.copies {
                Some(copies) => (1..=copies).map(|it| format!("{}-{it}", key.name)).collect(),
                None => vec![key.name.to_owned()],
            };
            for name in &names {
                objects.push(object(&types, &Key { name, ..key }, &short).context(text.clone())?);
            }
        }
        let new_crd = |(kind, versions): (&String, &Vec<String>)| {
            let ty = types.get(kind)?;
            Ok(json!({
                "apiVersion": "apiextensions.k8s.io/v1",
                "kind": "CustomResourceDefinition",
                "metadata": {"name": ty.crd_name()},
                "spec": ty.crd_spec(versions),
            }))
        };
        let new_crds = case.new_crds.iter().map(new_crd).collect::<Result<_>>()?;
        Ok(Self { served, namespaces, objects, new_crds })
    }
}

fn object(types: &Types, key: &Key<'_>, short: &Shorthand) -> Result<Value> {
    let ago = |age: &str| anyhow::Ok(NOW - age.parse::<SignedDuration>()?);
    let home = if key.namespace.is_empty() { "shop" } else { key.namespace };
    let owners = short.owners.iter().map(|text| reference(types, text, home));
    let owners = owners.collect::<Result<Vec<_>>>()?;

    let mut managers = Vec::new();
    let mut manage = |manager: &Option<String>, operation, field: &str, keys: Vec<String>| {
        let set = Value::from_iter(keys.into_iter().map(|key| (key, json!({}))));
        let fields = json!({"f:metadata": {field: set}});
        let entry = |name| json!({"manager": name, "operation": operation, "fieldsV1": fields});
        managers.extend(manager.as_ref().map(entry));
    };
    let finalizers = short.finalizers.iter().map(|name| format!("v:{name:?}"));
    manage(&short.finalizers_by, "Update", "f:finalizers", finalizers.collect());
    let references = owners.iter().map(|owner| format!("k:{}", json!({"uid": owner["uid"]})));
    manage(&short.applied_by, "Apply", "f:ownerReferences", references.collect());

    let mut object = json!({
        "apiVersion": key.ty.api_version(),
        "kind": key.ty.kind,
        "metadata": {
            "namespace": key.namespace,
            "name": key.name,
            "uid": key.uid(),
            "resourceVersion": "1",
            "creationTimestamp": ago(short.created.as_deref().unwrap_or("24h"))?,
            "labels": short.labels,
            "annotations": short.annotations,
            "finalizers": [],
            "ownerReferences": owners,
            "managedFields": managers,
        },
    });
    key.ty.defaults.as_ref().inspect(|fields| merge(&mut object, fields));
    if let Some(age) = &short.deleted {
        object["metadata"]["deletionTimestamp"] = json!(ago(age)?);
        key.ty.when_deleted.as_ref().inspect(|fields| merge(&mut object, fields));
    }
    let finalizers = object["metadata"]["finalizers"].as_array_mut().context("no finalizers")?;
    finalizers.extend(short.finalizers.iter().map(|name| json!(name)));
    merge(&mut object, &short.rest.clone().into());
    Ok(object)
}

fn reference(types: &Types, text: &str, home: &str) -> Result<Value> {
    let key = Key::parse(types, text, home)?;
    let mut reference = json!({
        "apiVersion": key.ty.api_version(),
        "kind": key.ty.kind,
        "name": key.name,
        "uid": key.uid(),
    });
    for word in text.split(' ').skip(2) {
        match word.split_once('=') {
            Some((field, value)) if reference.get(field).is_some() => {
                reference[field] = json!(value);
            }
            None if word == "controls" => reference["controller"] = json!(true),
            None if word == "blocks" => reference["blockOwnerDeletion"] = json!(true),
            _ => bail!("the reference {text:?} has the unknown word {word:?}"),
        }
    }
    Ok(reference)
}
