//! The reads that an answer still needs. The model names them, and its caller makes them.

use std::{collections::BTreeMap, sync::Arc};

use api_types::{Name, Query, Resource};
use foldhash::{HashMap, HashSet};

use crate::{ClusterState, builtin::Builtin, catalog::Type};

/// From this many objects in a namespace, or this many namespaces, one list is cheaper.
const LIST_FROM: usize = 20;

/// What is wanted in one namespace.
#[derive(Default)]
struct Names {
    is_all: bool,
    names: HashSet<String>,
}

/// A type, a label selector, and whether metadata is enough.
type Kind = (Arc<Resource>, Option<String>, bool);

/// For each kind of read, what is wanted in each namespace.
#[derive(Default)]
pub(crate) struct Wants(HashMap<Kind, HashMap<String, Names>>);

impl Names {
    fn add(&mut self, name: Option<String>) {
        match name {
            Some(name) if !self.is_all => _ = self.names.insert(name),
            _ => self.is_all = true,
        }
    }
}

impl Wants {
    /// Every object of the type in a namespace, whole.
    pub(crate) fn all(&mut self, builtin: Builtin, namespace: &str) {
        self.add(Query::all(builtin.resource(), namespace));
    }

    /// One object, whole.
    pub(crate) fn one(&mut self, builtin: Builtin, namespace: &str, name: &str) {
        self.add(Query::one(builtin.resource(), namespace, name));
    }

    /// What it takes to tell whether a Service answers.
    pub(crate) fn service(&mut self, service: &Name) {
        self.one(Builtin::Service, service.namespace(), service.name());
        self.all(Builtin::EndpointSlice, service.namespace());
    }

    pub(crate) fn add(&mut self, query: Query) {
        let Query { resource, namespace, name, labels, metadata_only, .. } = query;
        let labels = Some(labels).filter(|it| !it.is_empty());
        let places = self.0.entry((resource, labels, metadata_only)).or_default();
        places.entry(namespace).or_default().add(name);
    }

    pub(crate) fn types(&self) -> impl Iterator<Item = &Arc<Resource>> {
        self.0.keys().map(|(resource, ..)| resource)
    }

    pub(crate) fn merge(&mut self, other: Self) {
        for (key, places) in other.0 {
            let known = self.0.entry(key).or_default();
            for (namespace, Names { is_all, names }) in places {
                let known = known.entry(namespace).or_default();
                known.is_all |= is_all;
                known.names.extend(names);
            }
        }
    }

    /// Leaves out the types that the cluster does not serve, and the details that are there.
    pub(crate) fn queries(
        self,
        ClusterState { catalog, details, .. }: &ClusterState,
    ) -> Vec<Query> {
        let mut queries = Vec::new();
        for ((resource, labels, metadata_only), mut places) in BTreeMap::from_iter(self.0) {
            // Only a read by name shows that an object of an aggregated API is gone.
            let is_exact = !catalog.type_of(&resource).is_some_and(Type::may_be_aggregated);
            if is_exact && places.len() >= LIST_FROM
                || resource.namespaced && places.contains_key("")
            {
                places.clear();
                places.entry(String::new()).or_default().is_all = true;
            }
            for (namespace, Names { is_all, names }) in BTreeMap::from_iter(places) {
                let mut names = match is_all || is_exact && names.len() >= LIST_FROM {
                    true => vec![None],
                    false => Vec::from_iter(names.into_iter().map(Some)),
                };
                names.sort_unstable();
                let all =
                    Query::all(&resource, &namespace).labels(labels.clone().unwrap_or_default());
                let all = if metadata_only { all.metadata() } else { all };
                queries.extend(names.into_iter().map(|name| Query { name, ..all.clone() }));
            }
        }
        queries.retain(|query| {
            catalog.type_of(&query.resource).is_some()
                && (query.metadata_only || !details.has(query))
        });
        queries
    }
}
