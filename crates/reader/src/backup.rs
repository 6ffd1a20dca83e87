//! The owners that a backup records, in the terms of the cluster that it was restored into.

use std::collections::{BTreeMap, HashMap};

use api_types::{Error, Name, OwnerRef, Result};
use jiff::Timestamp;
use ownership::{
    builtin::Builtin,
    graph::Node,
    snapshot::{Link, Owner},
};

use crate::dump::Dump;

/// A namespace of the backup, and the one that it was restored into.
#[derive(Debug, Clone)]
pub struct Mapping(pub String, pub String);

/// An object's group, kind and name.
pub type Identity = (String, String, Name);

#[derive(Debug, Clone)]
pub struct Record {
    /// Its UID when it was backed up. There are several where two objects have come to one name.
    pub uids: Vec<String>,
    /// Each owner once, with its old UID.
    pub owners: Vec<OwnerRef>,
    /// When the original was created, and each of its owners, as far as the backup says.
    pub created: Option<Timestamp>,
    pub owners_created: Vec<Option<Timestamp>>,
    /// Why the record cannot be trusted, if it cannot.
    pub fault: Option<String>,
}

/// Each object of the backup that has a reference.
pub fn records(backup: &Dump, mappings: &[Mapping]) -> Result<BTreeMap<Identity, Record>> {
    let names = namespaces(backup, mappings)?;
    let rename = |name: &str| names.get(name).copied().unwrap_or(name).to_owned();
    let identity = |node: Node<'_>| {
        let name = match Builtin::Namespace.is(node.resource()) {
            true => Name::new("", &rename(node.name())),
            false => Name::new(&rename(node.namespace()), node.name()),
        };
        (node.resource().group.clone(), node.resource().kind.clone(), name)
    };
    let owners = |node: Node<'_>| {
        let mut owners = BTreeMap::new();
        for (place, reference) in node.references().enumerate() {
            let name = if reference.is("", "Namespace") {
                rename(&reference.name)
            } else {
                reference.name.clone()
            };
            let key = (reference.group().to_owned(), reference.kind.to_lowercase(), name.clone());
            owners.entry(key).or_insert((place, OwnerRef { name, ..reference.clone() }));
        }
        BTreeMap::from_iter(owners.into_values()).into_values().collect::<Vec<_>>()
    };
    let (graph, catalog) = (&backup.graph, &backup.catalog);
    let mut records = BTreeMap::new();
    for node in graph.originals(catalog).filter(|node| node.references().next().is_some()) {
        let doubted =
            node.references().filter(|it| graph.owner(catalog, node.namespace(), it).is_none());
        let fault =
            doubted.filter_map(|it| fault(&graph.link(catalog, node.namespace(), it))).next();
        let created = |node: Node<'_>| Some(node.created_at()).filter(|it| it.as_second() > 0);
        let owners = owners(node);
        let owners_created =
            owners.iter().map(|it| graph.original(catalog, &it.uid).and_then(created)).collect();
        let uids = vec![node.uid().into()];
        let record = Record { uids, owners, created: created(node), owners_created, fault };
        records.entry(identity(node)).or_insert(record);
    }
    // Only one of two objects with one name can have been restored.
    for node in graph.originals(catalog) {
        let other = records.get_mut(&identity(node)).filter(|it| it.uids[0] != node.uid());
        if let Some(record) = other {
            record.uids.push(node.uid().into());
            let places = |owners: &[OwnerRef]| {
                Vec::from_iter(
                    owners.iter().map(|it| OwnerRef { uid: String::new(), ..it.clone() }),
                )
            };
            if places(&record.owners) != places(&owners(node)) {
                record.fault =
                    Some("two of its objects have this name, and their owners differ".into());
            }
        }
    }
    Ok(records)
}

/// A reference that did not lead to the object of its name must not be made to.
fn fault(link: &Link) -> Option<String> {
    let why = match &link.owner {
        Owner::Namesake(_) => "the object of that name had another UID".into(),
        Owner::Elsewhere(owner) => format!("its UID was that of {owner}"),
        Owner::Namespaced => "that type is namespaced".into(),
        _ => return None,
    };
    Some(format!("its reference to {} was already wrong, as {why}", link.label()))
}

fn namespaces<'a>(backup: &Dump, mappings: &'a [Mapping]) -> Result<HashMap<&'a str, &'a str>> {
    let mut names = HashMap::new();
    for Mapping(old, new) in mappings {
        let is_known = backup.graph.namespaces().any(|name| name == old)
            || backup.graph.named(Builtin::Namespace.resource(), "", old).is_some();
        if !is_known {
            return Err(Error::usage(format!(
                "--namespace-mappings: the backup has no namespace {old}"
            )));
        }
        if names.insert(&**old, &**new).is_some_and(|other| other != new) {
            return Err(Error::usage(format!("--namespace-mappings gives {old} two new names")));
        }
    }
    Ok(names)
}
