//! Every scanned object and its references, in about a hundred bytes an object.

use std::{
    collections::{HashMap, HashSet},
    hash::Hash,
    ops::Range,
    sync::Arc,
};

use common::{Error, Meta, OwnerRef, Resource};
use jiff::Timestamp;

use crate::{
    api::{FOREGROUND, in_foreground_deletion},
    catalog::Catalog,
    snapshot::Seen,
};

#[derive(Default)]
pub struct Graph {
    records: Vec<Record>,
    /// Each object's UID and then its name.
    text: String,
    /// Each object's references, as places in `references`.
    edges: Vec<u32>,
    resources: Interned<Arc<Resource>>,
    namespaces: Interned<String>,
    references: Interned<OwnerRef>,
    /// The few objects that are terminating: since when, and whether in the foreground.
    deletions: HashMap<u32, (Timestamp, bool)>,
    /// A digest of each UID with its object, sorted.
    by_uid: Vec<(u32, u32)>,
    /// What could not be listed.
    pub unseen: Vec<Error>,
}

/// Its text and edges end where the next record's begin.
struct Record {
    resource: u32,
    namespace: u32,
    uid: u32,
    name: u32,
    edges: u32,
}

/// Each distinct value once.
struct Interned<T> {
    values: Vec<Arc<T>>,
    places: HashMap<Arc<T>, u32>,
    /// Neighbours in a list mostly share their values, and comparing is cheaper than hashing.
    last: u32,
}

impl<T> Default for Interned<T> {
    fn default() -> Self {
        Self { values: Vec::new(), places: HashMap::new(), last: 0 }
    }
}

impl<T: Clone + Eq + Hash> Interned<T> {
    fn place(&mut self, value: &T) -> u32 {
        if self.values.get(self.last as usize).is_none_or(|last| **last != *value) {
            self.last = self.places.get(value).copied().unwrap_or_else(|| {
                let (value, place) = (Arc::new(value.clone()), self.values.len() as u32);
                self.values.push(value.clone());
                self.places.insert(value, place);
                place
            });
        }
        self.last
    }

    fn get(&self, place: u32) -> &T {
        &self.values[place as usize]
    }
}

impl Graph {
    pub fn of<'a>(objects: impl Iterator<Item = &'a Seen>) -> Self {
        let mut graph = Self::default();
        objects.for_each(|object| graph.add(&object.resource, &object.meta));
        graph.indexed()
    }

    pub fn add(&mut self, resource: &Arc<Resource>, meta: &Meta) {
        if let Some(since) = meta.deletion_timestamp {
            self.deletions.insert(self.records.len() as u32, (since, in_foreground_deletion(meta)));
        }
        self.records.push(Record {
            resource: self.resources.place(resource),
            namespace: self.namespaces.place(&meta.namespace),
            uid: self.text.len() as u32,
            name: (self.text.len() + meta.uid.len()) as u32,
            edges: self.edges.len() as u32,
        });
        self.text.extend([&*meta.uid, &meta.name]);
        self.edges
            .extend(meta.owner_references.iter().map(|reference| self.references.place(reference)));
    }

    /// Call it once, after the last [`Graph::add`].
    pub fn indexed(mut self) -> Self {
        self.by_uid = self.nodes().map(|node| (digest(node.uid()), node.id)).collect();
        self.by_uid.sort_unstable();
        self
    }

    pub fn len(&self) -> usize {
        self.records.len()
    }

    pub fn node(&self, id: u32) -> Node<'_> {
        Node { graph: self, id }
    }

    pub fn nodes(&self) -> impl Iterator<Item = Node<'_>> {
        (0..self.records.len() as u32).map(|id| self.node(id))
    }

    /// Several, where an object is served under more than one type.
    pub fn with_uid<'a>(&'a self, uid: &str) -> impl Iterator<Item = Node<'a>> {
        let wanted = digest(uid);
        let from = &self.by_uid[self.by_uid.partition_point(|(digest, _)| *digest < wanted)..];
        let nodes = from
            .iter()
            .take_while(move |(digest, _)| *digest == wanted)
            .map(|(_, id)| self.node(*id));
        nodes.filter(move |node| node.uid() == uid)
    }

    /// The object that a reference in this namespace names by group, kind, name and UID.
    pub fn owner(
        &self,
        catalog: &Catalog,
        namespace: &str,
        reference: &OwnerRef,
    ) -> Option<Node<'_>> {
        let resource = catalog.find(reference.group(), &reference.kind)?.current();
        self.with_uid(&reference.uid).find(|node| {
            node.resource() == resource
                && node.name() == reference.name
                && ["", namespace].contains(&node.namespace())
        })
    }

    /// The UIDs that any reference names.
    pub fn owner_uids(&self) -> HashSet<&str> {
        self.references.values.iter().map(|reference| &*reference.uid).collect()
    }

    /// The objects that name each UID as an owner.
    pub fn dependents(&self) -> HashMap<&str, Vec<Node<'_>>> {
        let mut dependents = HashMap::<_, Vec<Node<'_>>>::new();
        for node in self.nodes() {
            for uid in node.references().map(|reference| &*reference.uid).collect::<HashSet<_>>() {
                dependents.entry(uid).or_default().push(node);
            }
        }
        dependents
    }

    /// The objects that hold up the foreground deletion of the owner with this UID.
    pub fn blockers<'a>(&'a self, uid: &str) -> impl Iterator<Item = Node<'a>> {
        let blocks = move |r: &OwnerRef| r.block_owner_deletion == Some(true) && r.uid == uid;
        self.nodes().filter(move |node| node.references().any(blocks))
    }
}

/// Eight bytes at a time, as UIDs are random already. Equal digests are told apart by the UIDs.
fn digest(uid: &str) -> u32 {
    let (words, rest) = uid.as_bytes().as_chunks();
    let words = words
        .iter()
        .map(|word| u64::from_le_bytes(*word))
        .chain(rest.iter().map(|byte| u64::from(*byte)));
    (words.fold(0, |hash, word| (hash ^ word).wrapping_mul(0x9e37_79b9_7f4a_7c15)) >> 32) as u32
}

#[derive(Clone, Copy)]
pub struct Node<'a> {
    graph: &'a Graph,
    pub id: u32,
}

impl<'a> Node<'a> {
    pub fn resource(self) -> &'a Arc<Resource> {
        self.graph.resources.get(self.record().resource)
    }

    pub fn namespace(self) -> &'a str {
        self.graph.namespaces.get(self.namespace_id())
    }

    pub fn namespace_id(self) -> u32 {
        self.record().namespace
    }

    pub fn uid(self) -> &'a str {
        &self.graph.text[self.record().uid as usize..self.record().name as usize]
    }

    pub fn name(self) -> &'a str {
        &self.graph.text[self.span(self.record().name, |next| next.uid, self.graph.text.len())]
    }

    /// Each reference with a number that equal references share.
    pub fn reference_ids(self) -> impl Iterator<Item = (u32, &'a OwnerRef)> {
        let edges = &self.graph.edges
            [self.span(self.record().edges, |next| next.edges, self.graph.edges.len())];
        edges.iter().map(move |place| (*place, self.graph.references.get(*place)))
    }

    pub fn references(self) -> impl Iterator<Item = &'a OwnerRef> {
        self.reference_ids().map(|(_, reference)| reference)
    }

    pub fn has_duplicate(self) -> bool {
        let repeats = |(index, r): (usize, &OwnerRef)| {
            self.references().take(index).any(|earlier| earlier.uid == r.uid)
        };
        self.references().enumerate().any(repeats)
    }

    pub fn is_in_foreground_deletion(self) -> bool {
        self.graph.deletions.get(&self.id).is_some_and(|(_, foreground)| *foreground)
    }

    /// All that the graph holds of it: no resourceVersion, and no finalizer but the collector's.
    pub fn seen(self) -> Seen {
        let meta = Meta {
            name: self.name().into(),
            namespace: self.namespace().into(),
            uid: self.uid().into(),
            deletion_timestamp: self.graph.deletions.get(&self.id).map(|(since, _)| *since),
            finalizers: self
                .is_in_foreground_deletion()
                .then(|| FOREGROUND.into())
                .into_iter()
                .collect(),
            owner_references: self.references().cloned().collect(),
            ..Meta::default()
        };
        Seen { resource: self.resource().clone(), meta }
    }

    fn record(self) -> &'a Record {
        &self.graph.records[self.id as usize]
    }

    fn span(self, start: u32, end: fn(&Record) -> u32, last: usize) -> Range<usize> {
        start as usize
            ..self.graph.records.get(self.id as usize + 1).map_or(last, |next| end(next) as usize)
    }
}
