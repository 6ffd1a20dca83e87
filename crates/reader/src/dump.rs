//! A cluster as a dump or a backup shows it.
//!
//! `objects` takes in what the reader finds, `extras` keeps what the graph leaves out, `types` works
//! out what the cluster served, and `gathered` where the dump holds every object. `layout` knows the
//! habits of the tools that write dumps.

mod builtin;
mod extras;
mod gathered;
mod layout;
mod objects;
#[cfg(test)]
mod tests;
mod types;

use std::{
    collections::{BTreeSet, HashMap, HashSet},
    path::PathBuf,
    sync::{Arc, OnceLock},
};

use api_client::{Item, Manager};
use api_types::{Error, Meta, Query, Resource, Result, Selector};
use extras::Extras;
use jiff::Timestamp;
use objects::Objects;
use ownership::{
    builtin::Builtin,
    catalog::Catalog,
    details::Details,
    graph::{Graph, Id, Node},
    resolve::NOT_SEEN,
};
use parking_lot::Mutex;

use crate::{Progress, files, filter::Filter, readiness::Readiness, scan};

/// How much of each object to keep. A Secret's data is never kept.
#[derive(Debug, Clone)]
pub enum Keep {
    /// What it takes to judge references, hosts and finalizers, and the labels that this selector
    /// reads.
    References(Selector),
    /// Also what it takes to play a delete or a move.
    Details,
}

impl Keep {
    fn takes_details(&self, resource: &Resource, meta: &Meta) -> bool {
        use Builtin::*;
        match (self, Builtin::of(resource)) {
            (Self::Details, _) => Details::reads_whole(resource),
            // These show whether a guard is enforced, and whether a finalizer's controller runs.
            (_, Some(Policy | PolicyBinding | Role | RoleBinding)) => true,
            (_, Some(ClusterRole | ClusterRoleBinding)) => true,
            (_, Some(Deployment | StatefulSet | DaemonSet)) => true,
            (_, Some(Pod)) => meta.owner_references.is_empty(),
            _ => false,
        }
    }
}

/// Where an object that a dump lacks counts as gone.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Absence {
    /// Only where the dump has a list that is known to be whole. `kubectl get` writes the same
    /// `List` whether or not it was given a selector or names.
    FromWholeLists,
    /// Wherever the dump has an object of that type.
    FromAnyObject,
}

pub struct Dump {
    pub catalog: Arc<Catalog>,
    /// It covers the places where, by the chosen [`Absence`], the dump has every object.
    pub graph: Arc<Graph>,
    /// The files that could not be read to their end.
    pub problems: Vec<Error>,
    /// When its newest file was written.
    pub(crate) taken_at: Timestamp,
    /// The cluster's minor version of Kubernetes, if the dump records it.
    pub(crate) minor: Option<u32>,
    absence: Absence,
    extras: Extras,
    /// Until a survey takes them.
    details: Mutex<Details>,
    /// The members of kubectl's categories, as `resource.group`.
    categories: HashMap<String, BTreeSet<String>>,
    /// Every object, by type and then by namespace. Few questions need it.
    by_place: OnceLock<Vec<Id>>,
}

impl Dump {
    /// Reads these files, folders and archives. A damaged archive is an error, as is input with no
    /// object. Any other file that cannot be read is one of the [`Dump::problems`].
    pub fn read(
        paths: &[PathBuf],
        keep: Keep,
        absence: Absence,
        progress: &Progress,
    ) -> Result<Self> {
        progress.start("reading files", 0);
        let mut objects = Objects::new(keep, progress.clone());
        let dump =
            files::read(paths, true, &mut objects).and_then(|()| objects.finish(paths, absence));
        progress.finish();
        dump
    }

    /// Reads one file's content, for the fuzzer.
    #[doc(hidden)]
    pub fn parse(content: &[u8], keep: Keep) -> Result<Self> {
        let mut objects = Objects::new(keep, Progress::default());
        files::read_from(content, &mut objects)?;
        objects.finish(&["-".into()], Absence::FromAnyObject)
    }

    pub(crate) fn each(
        &self,
        query: &Query,
        mut visit: impl FnMut(&Item) -> Result<()>,
    ) -> Result<()> {
        self.each_node(query, |node| visit(&self.extras.item(node)))
    }

    /// Like [`Dump::each`], with no detour through JSON.
    pub(crate) fn each_metadata(
        &self,
        query: &Query,
        mut visit: impl FnMut(&Meta, &[Manager]),
    ) -> Result<()> {
        self.each_node(query, |node| {
            let (meta, managers) = self.extras.metadata(node);
            visit(&meta, &managers);
            Ok(())
        })
    }

    /// A list gives what there is. Only a read by name fails where the type was not gathered, as its
    /// empty answer would say that the object is gone.
    fn each_node(
        &self,
        query: &Query,
        mut visit: impl FnMut(Node<'_>) -> Result<()>,
    ) -> Result<()> {
        let selector: Selector = query.labels.parse().unwrap_or_default();
        let mut visit = |node: Node<'_>| match self.matches(node, &selector) {
            true => visit(node),
            false => Ok(()),
        };
        let Some(name) = &query.name else {
            return self.list(&query.resource, &query.namespace).try_for_each(visit);
        };
        match self.graph.named(&query.resource, &query.namespace, name) {
            Some(node) => visit(node),
            None if self.graph.covers(query) => Ok(()),
            None => Err(self.gap(&Query { name: None, ..query.clone() })),
        }
    }

    /// The error for a list that the dump does not cover.
    pub fn gap(&self, list: &Query) -> Error {
        match self.list(&list.resource, &list.namespace).next() {
            None => not_gathered(list),
            Some(_) if self.absence == Absence::FromAnyObject => {
                Error::new(NOT_SEEN, format!("the dump may have only some {list}"))
            }
            Some(_) => Error::new(
                NOT_SEEN,
                format!(
                    "the dump may have only some {list}; give --whole-lists if it was made with no selector and no names"
                ),
            ),
        }
    }

    /// The objects of a type in a namespace, or in all if that is empty.
    fn list(&self, resource: &Resource, namespace: &str) -> impl Iterator<Item = Node<'_>> {
        let place = |id: &Id| {
            let node = self.graph.node(*id);
            (&*node.resource().group, &*node.resource().plural, node.namespace())
        };
        let ids = self.by_place.get_or_init(|| self.graph.by_place());
        let first =
            ids.partition_point(|id| place(id) < (&resource.group, &resource.plural, namespace));
        let nodes = ids[first..].iter().map(|id| self.graph.node(*id));
        nodes.take_while(move |node| {
            node.resource().same_type(resource) && ["", node.namespace()].contains(&namespace)
        })
    }

    pub(crate) fn matches(&self, node: Node<'_>, selector: &Selector) -> bool {
        selector.is_empty() || selector.matches(&self.extras.labels(node))
    }

    pub(crate) fn take_details(&self) -> Details {
        std::mem::take(&mut self.details.lock())
    }

    /// Takes back the details of a survey that has ended, for the next one.
    pub fn return_details(&self, details: Details) {
        *self.details.lock() = details;
    }

    pub(crate) fn is_in_category(&self, resource: &Resource, category: &str) -> bool {
        self.categories.get(category).is_some_and(|it| it.contains(&resource.to_string()))
    }

    pub(crate) fn namespaces(&self) -> HashSet<&str> {
        gathered::namespaces(&self.graph)
    }

    pub(crate) fn readiness(&self, node: Node<'_>) -> Option<Readiness> {
        self.extras.readiness(node)
    }

    /// Only these types, covered where the dump covers them.
    pub(crate) fn graph_of(&self, types: &Filter) -> Graph {
        let mut graph = scan::part(self, types);
        let resources = self.catalog.types().map(|ty| ty.current()).filter(|it| types.covers(it));
        let namespaces = self.namespaces();
        for resource in resources {
            let queries = namespaces.iter().chain(&[""]).map(|it| Query::all(resource, it));
            queries.filter(|it| self.graph.covers(it)).for_each(|query| graph.cover(&query));
        }
        graph
    }

    pub(crate) fn only_namespace(&self) -> Option<&str> {
        let mut namespaces = self.graph.namespaces().filter(|name| !name.is_empty());
        namespaces.next().filter(|_| namespaces.next().is_none())
    }

    /// Whether it may lack objects of some type that the cluster had.
    pub fn is_partial(&self) -> bool {
        self.graph.unseen.iter().any(is_not_gathered)
    }
}

pub fn not_gathered(what: &impl std::fmt::Display) -> Error {
    Error::new(NOT_SEEN, format!("the dump has not gathered {what}"))
}

/// Whether it only says that a dump does not reach so far. That is no failure.
pub fn is_not_gathered(error: &Error) -> bool {
    error.category == NOT_SEEN
}
