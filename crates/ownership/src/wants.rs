//! The reads that an answer still needs. The model names them, and its caller makes them.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use api_types::{Name, Query, Resource};

use crate::{ClusterState, builtin::Builtin, catalog::Type};

/// From this many objects in a namespace, or this many namespaces, one list is cheaper.
const LIST_FROM: usize = 20;

/// By namespace. `None` stands for all that is in it.
type Names = BTreeMap<String, BTreeSet<Option<String>>>;

/// By type, label selector, and whether metadata is enough.
#[derive(Default)]
pub(crate) struct Wants(BTreeMap<(Arc<Resource>, String, bool), Names>);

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
        let names = self.0.entry((resource, labels, metadata_only)).or_default();
        names.entry(namespace).or_default().insert(name);
    }

    pub(crate) fn types(&self) -> impl Iterator<Item = &Arc<Resource>> {
        self.0.keys().map(|(resource, ..)| resource)
    }

    pub(crate) fn merge(&mut self, other: Self) {
        for (key, places) in other.0 {
            let known = self.0.entry(key).or_default();
            places
                .into_iter()
                .for_each(|(namespace, names)| known.entry(namespace).or_default().extend(names));
        }
    }

    /// Leaves out the types that the cluster does not serve, and the details that are there.
    pub(crate) fn queries(
        self,
        ClusterState { catalog, details, .. }: &ClusterState,
    ) -> Vec<Query> {
        let mut queries = Vec::new();
        for ((resource, labels, metadata_only), mut places) in self.0 {
            // Only a read by name shows that an object of an aggregated API is gone.
            let is_exact = !catalog.type_of(&resource).is_some_and(Type::may_be_aggregated);
            if is_exact && places.len() >= LIST_FROM
                || resource.namespaced && places.contains_key("")
            {
                places = Names::from([(String::new(), [None].into())]);
            }
            for (namespace, mut names) in places {
                if is_exact && names.len() >= LIST_FROM || names.contains(&None) {
                    names = [None].into();
                }
                let all = Query::all(&resource, &namespace).labels(&*labels);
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
