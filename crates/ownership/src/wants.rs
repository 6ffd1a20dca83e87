//! The reads that an answer still needs. The model names them, and its caller makes them.

use std::{borrow::Borrow, collections::BTreeMap, sync::Arc};

use api_types::{Name, Query, Resource};
use foldhash::{HashMap, HashSet};

use crate::{
    ClusterState,
    builtin::Builtin,
    catalog::Type,
    graph::{Graph, Id},
};

/// From this many objects in a namespace, or this many namespaces, one list is cheaper.
const LIST_FROM: usize = 20;

/// What is wanted in one namespace.
#[derive(Default)]
struct Names {
    is_all: bool,
    names: HashSet<String>,
}

/// A type, a label selector, and whether metadata is enough.
type Kind = (Arc<Resource>, String, bool);

/// For each kind of read, what is wanted in each namespace. There are few kinds.
#[derive(Default)]
pub(crate) struct Wants(Vec<(Kind, Places)>);

struct Places {
    /// Whether a list is sure to show what reads by name would.
    is_exact: bool,
    by_namespace: HashMap<String, Names>,
}

/// A read on which something rests. Most are of an object that the graph has, and need no text.
pub(crate) enum Read {
    Whole(Id),
    Metadata(Id),
    /// The metadata of every object that has this one's type and namespace.
    Beside(Id),
    Other(Box<Query>),
}

impl From<Query> for Read {
    fn from(query: Query) -> Self {
        Self::Other(query.into())
    }
}

impl Wants {
    /// Every object of the type in a namespace, whole.
    pub(crate) fn all(&mut self, builtin: Builtin, namespace: &str) {
        self.insert(builtin.resource(), "", false, namespace, None);
    }

    /// One object, whole.
    pub(crate) fn one(&mut self, builtin: Builtin, namespace: &str, name: &str) {
        self.insert(builtin.resource(), "", false, namespace, Some(name));
    }

    /// What it takes to tell whether a Service answers.
    pub(crate) fn service(&mut self, service: &Name) {
        self.one(Builtin::Service, service.namespace(), service.name());
        self.all(Builtin::EndpointSlice, service.namespace());
    }

    pub(crate) fn add(&mut self, query: impl Borrow<Query>) {
        let Query { resource, namespace, name, labels, metadata_only, .. } = query.borrow();
        self.insert(resource, labels, *metadata_only, namespace, name.as_deref());
    }

    pub(crate) fn add_reads(&mut self, graph: &Graph, reads: &[Read]) {
        for read in reads {
            let mut of = |id: &Id, metadata_only, is_named: bool| {
                let node = graph.node(*id);
                let name = is_named.then(|| node.name());
                self.insert(node.resource(), "", metadata_only, node.namespace(), name);
            };
            match read {
                Read::Whole(id) => of(id, false, true),
                Read::Metadata(id) => of(id, true, true),
                Read::Beside(id) => of(id, true, false),
                Read::Other(query) => self.add(&**query),
            }
        }
    }

    /// A large delete wants something for each of its objects, so this copies only what is new.
    fn insert(
        &mut self,
        resource: &Arc<Resource>,
        labels: &str,
        metadata_only: bool,
        namespace: &str,
        name: Option<&str>,
    ) {
        let find = |is_its: fn(&Arc<Resource>, &Arc<Resource>) -> bool| {
            self.0.iter().position(|((ty, selector, is_metadata), _)| {
                is_its(ty, resource)
                    && *is_metadata == metadata_only
                    && (labels.is_empty() && selector.is_empty() || selector == labels)
            })
        };
        let known =
            find(Arc::ptr_eq).or_else(|| find(|a, b| a.same_type(b) && a.version == b.version));
        let place = known.unwrap_or_else(|| {
            let places =
                Places { is_exact: resource.is_built_in(), by_namespace: HashMap::default() };
            self.0.push(((resource.clone(), labels.into(), metadata_only), places));
            self.0.len() - 1
        });
        let Places { is_exact, by_namespace: ref mut places } = self.0[place].1;
        if is_exact && places.len() >= LIST_FROM {
            return;
        }
        let namespace = if resource.namespaced { namespace } else { "" };
        let Names { is_all, names } = match places.get_mut(namespace) {
            Some(known) => known,
            None => places.entry(namespace.into()).or_default(),
        };
        *is_all |= name.is_none() || is_exact && names.len() >= LIST_FROM;
        names.extend(name.filter(|it| !*is_all && !names.contains(*it)).map(String::from));
    }

    pub(crate) fn types(&self) -> impl Iterator<Item = &Arc<Resource>> {
        self.0.iter().map(|((resource, ..), _)| resource)
    }

    pub(crate) fn merge(&mut self, other: Self) {
        for ((resource, labels, metadata_only), places) in other.0 {
            for (namespace, Names { is_all, names }) in places.by_namespace {
                for name in names.iter().map(|it| Some(&**it)).chain(is_all.then_some(None)) {
                    self.insert(&resource, &labels, metadata_only, &namespace, name);
                }
            }
        }
    }

    /// Leaves out the types that the cluster does not serve, and the details that are there.
    pub(crate) fn queries(
        self,
        ClusterState { catalog, details, .. }: &ClusterState,
    ) -> Vec<Query> {
        let mut queries = Vec::new();
        for ((resource, labels, metadata_only), places) in BTreeMap::from_iter(self.0) {
            let mut places = places.by_namespace;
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
                let all = Query::all(&resource, &namespace).labels(labels.clone());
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
