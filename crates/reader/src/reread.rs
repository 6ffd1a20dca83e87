//! Reads scanned objects again, in full.

use std::{
    cmp::Ordering,
    collections::{BTreeMap, BTreeSet, HashSet},
    sync::Arc,
};

use api_client::Item;
use api_types::{Error, Meta, Query, Resource, Result, Target};
use futures::{FutureExt, StreamExt, stream};
use indexmap::IndexSet;
use ownership::{
    graph::{Graph, Id, Node},
    snapshot::FieldManager,
};
use parking_lot::Mutex;

use crate::{Child, Packed, Progress, Source, lookup::LOOKUPS_AT_ONCE};

/// From this many objects of one type, listing is cheaper than asking for each.
const LIST_FROM: usize = 50;

/// Objects of a graph as they were read again, but for those that are gone or ask to be ignored.
/// It keeps only what the graph does not have, as a damaged cluster can have very many.
pub struct Children {
    graph: Arc<Graph>,
    /// By type, namespace and name.
    entries: Vec<(Id, State)>,
    writers: IndexSet<Vec<Option<FieldManager>>>,
}

enum State {
    AsScanned { resource_version: Box<str>, writers: u32 },
    Changed(Packed),
}

impl Children {
    pub fn none(graph: Arc<Graph>) -> Self {
        Self { graph, entries: Vec::new(), writers: IndexSet::new() }
    }

    /// Reads these objects, in place of any earlier reading of them. Returns what could not be read.
    pub async fn read(&mut self, source: &Source, ids: &[Id], progress: &Progress) -> Vec<Error> {
        let (graph, wanted) = (self.graph.clone(), HashSet::<Id>::from_iter(ids.iter().copied()));
        self.entries.retain(|(id, _)| !wanted.contains(id));
        self.entries.reserve_exact(ids.len());
        let nodes = ids.iter().map(|id| graph.node(*id));
        let queries = queries(nodes.map(|node| (node.resource(), node.namespace(), node.name())));
        let find = |resource: &Resource, meta: &Meta| {
            let mut nodes = graph.with_uid(&meta.uid);
            nodes.find(|node| wanted.contains(&node.id) && **node.resource() == *resource)
        };
        let keep = |node, child| self.add(node, child);
        let failures = each(source, queries, progress, find, Child::read, keep).await;
        self.entries.sort_by(|(a, _), (b, _)| order(graph.node(*a), graph.node(*b)));
        self.entries.dedup_by_key(|(id, _)| *id);
        failures
    }

    fn add(&mut self, node: Node<'_>, child: Child) {
        let state = if node.is_as(&child.object.meta) {
            let writers = self.writers.insert_full(child.writers).0 as u32;
            State::AsScanned {
                resource_version: child.object.meta.resource_version.into(),
                writers,
            }
        } else {
            State::Changed(Packed::new(&child))
        };
        self.entries.push((node.id, state));
    }

    pub fn len(&self) -> usize {
        self.entries.len()
    }

    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    /// The object in this place, as the scan saw it.
    pub fn node(&self, place: usize) -> Node<'_> {
        self.graph.node(self.entries[place].0)
    }

    /// The object in this place, as it was read again.
    pub fn get(&self, place: usize) -> Child {
        let node = self.node(place);
        match &self.entries[place].1 {
            State::Changed(packed) => packed.unpack(node.resource(), node.namespace(), node.name()),
            State::AsScanned { resource_version, writers } => {
                let mut object = node.seen();
                object.meta.resource_version = resource_version.to_string();
                Child { object, writers: self.writers[*writers as usize].clone() }
            }
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = (Node<'_>, Child)> {
        (0..self.len()).map(|place| (self.node(place), self.get(place)))
    }

    /// Those whose references, finalizers or deletion are not as the scan saw them.
    pub fn changed(&self) -> impl Iterator<Item = (Node<'_>, Child)> {
        let is_changed = |place: &usize| matches!(self.entries[*place].1, State::Changed(_));
        (0..self.len()).filter(is_changed).map(|place| (self.node(place), self.get(place)))
    }
}

/// By type, and then as [`Name`](api_types::Name)s are ordered.
fn order(a: Node<'_>, b: Node<'_>) -> Ordering {
    let namespace = |node: Node<'_>| format!("{}/", node.namespace());
    let by_place = match (a.resource_id(), a.namespace_id()) == (b.resource_id(), b.namespace_id())
    {
        true => Ordering::Equal,
        false => (a.resource(), namespace(a)).cmp(&(b.resource(), namespace(b))),
    };
    by_place.then_with(|| a.name().cmp(b.name()))
}

/// Reads the metadata of objects that are in no one graph. Gives what `parse` makes of those that
/// are still there, and what could not be read.
pub async fn reread<T: Send>(
    source: &Source,
    objects: Vec<Target>,
    progress: &Progress,
    parse: impl Fn(&Arc<Resource>, &Item) -> Result<Option<T>> + Sync,
) -> (Vec<T>, Vec<Error>) {
    let uids: HashSet<_> = objects.iter().map(|it| &*it.uid).collect();
    let queries =
        queries(objects.iter().map(|it| (&it.resource, it.name.namespace(), it.name.name())));
    let find = |_: &Resource, meta: &Meta| uids.contains(&*meta.uid).then_some(());
    let mut found = Vec::new();
    let failures = each(source, queries, progress, find, parse, |(), it| found.push(it)).await;
    (found, failures)
}

/// The cheapest reads that find these objects, each given by its type, namespace and name.
fn queries<'a>(objects: impl Iterator<Item = (&'a Arc<Resource>, &'a str, &'a str)>) -> Vec<Query> {
    let mut by_type = BTreeMap::<_, Vec<_>>::new();
    for (resource, namespace, name) in objects {
        by_type.entry(resource).or_default().push((namespace, name));
    }
    let mut queries = Vec::new();
    for (resource, objects) in by_type {
        let namespaces: BTreeSet<_> = objects.iter().map(|(namespace, _)| *namespace).collect();
        if objects.len() < LIST_FROM || objects.len() < 2 * namespaces.len() {
            let one = |(namespace, name)| Query::one(resource, namespace, name).metadata();
            queries.extend(objects.into_iter().map(one));
        } else {
            queries.extend(namespaces.iter().map(|name| Query::all(resource, name).metadata()));
        }
    }
    queries
}

/// Gives `keep` each object that the queries find and `find` knows. Returns what could not be read.
async fn each<T, P>(
    source: &Source,
    queries: Vec<Query>,
    progress: &Progress,
    find: impl Fn(&Resource, &Meta) -> Option<T> + Sync,
    parse: impl Fn(&Arc<Resource>, &Item) -> Result<Option<P>> + Sync,
    keep: impl FnMut(T, P) + Send,
) -> Vec<Error> {
    progress.start("confirming", queries.len());
    let (find, parse, keep) = (&find, &parse, &Mutex::new(keep));
    let read = |query: Query| {
        async move {
            let mut meta = Meta::default();
            let visit = |item: &Item| {
                item.outline_into(&mut meta)?;
                if let Some(known) = find(&query.resource, &meta)
                    && let Some(child) = parse(&query.resource, item)?
                {
                    keep.lock()(known, child);
                }
                Ok(())
            };
            source.each(&query, visit).await
        }
        .boxed()
    };
    let mut results = stream::iter(queries).map(read).buffer_unordered(LOOKUPS_AT_ONCE);
    let mut failures = Vec::new();
    while let Some(result) = results.next().await {
        progress.advance(1);
        failures.extend(result.err());
    }
    failures
}
