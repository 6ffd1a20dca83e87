//! Every scanned object and its references, in about a hundred bytes an object.

mod rearrange;

use std::{
    borrow::Borrow,
    collections::{BTreeMap, HashSet},
    fmt,
    hash::Hash,
    ops::Range,
    sync::{Arc, OnceLock},
};

use api_types::{Error, FOREGROUND, Meta, Name, OwnerRef, Query, Resource, Target};
use foldhash::HashMap;
use jiff::Timestamp;

use crate::{
    catalog::{Catalog, Type},
    snapshot::Seen,
};

/// An object's place in its [`Graph`].
pub type Id = u32;

#[derive(Default, Clone)]
pub struct Graph {
    records: Vec<Record>,
    /// Each object's UID and then its name.
    text: String,
    /// Each object's references, as places in `references`.
    edges: Vec<u32>,
    shapes: Interned<Shape>,
    resources: Interned<Arc<Resource>>,
    namespaces: Interned<Arc<String>>,
    finalizers: Interned<Arc<Box<[String]>>>,
    references: Interned<Arc<OwnerRef>>,
    /// The few objects that are terminating, and since when.
    deletions: HashMap<Id, Timestamp>,
    /// A digest of each UID with its object, sorted.
    by_uid: Vec<(u32, Id)>,
    /// A digest of each name with its object, sorted. Few questions need it.
    by_name: OnceLock<Vec<(u32, Id)>>,
    /// A digest of each owner's UID with each object that blocks that owner, sorted.
    by_blocked: OnceLock<Vec<(u32, Id)>>,
    /// Where the graph holds every object. Nothing can be called gone anywhere else.
    covered: Coverage,
    /// What could not be listed.
    pub unseen: Vec<Error>,
    /// The objects that each Velero restore has made, by its name.
    pub restores: BTreeMap<String, Vec<Id>>,
}

#[derive(Clone)]
struct Record {
    shape: u32,
    /// In seconds since 1970.
    created: u32,
    /// Its UID stands right before this part of the text.
    name: Range<u32>,
    /// They end where the next record's begin.
    edges: u32,
}

/// What many objects have in common.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Shape {
    resource: u32,
    namespace: u32,
    finalizers: u32,
    uid_length: u32,
}

/// The lists that were read to their end, by type, namespace, name and label selector.
#[derive(Debug, Default, Clone)]
pub(crate) struct Coverage(foldhash::HashSet<Box<str>>);

impl Coverage {
    pub(crate) fn add(&mut self, query: &Query) {
        let mut key = String::new();
        Self::write_key(&mut key, query, &query.namespace, &query.name, &query.labels);
        self.0.insert(key.into());
    }

    /// Whether the lists held all that this query would find.
    pub(crate) fn has(&self, query: &Query) -> bool {
        let places = [("", &None), (&*query.namespace, &None), (&*query.namespace, &query.name)];
        let mut key = String::with_capacity(128);
        let mut has = |labels: &str| {
            places.iter().any(|(place, name)| {
                Self::write_key(&mut key, query, place, name, labels);
                self.0.contains(&*key)
            })
        };
        has("") || !query.labels.is_empty() && has(&query.labels)
    }

    /// A dump has a list for each type in each namespace, so one short string stands for each.
    fn write_key(
        key: &mut String,
        query: &Query,
        namespace: &str,
        name: &Option<String>,
        labels: &str,
    ) {
        let Resource { plural, group, .. } = &*query.resource;
        key.clear();
        for part in [plural, group, namespace, name.as_deref().unwrap_or("\0"), labels] {
            key.push_str(part);
            key.push('\0');
        }
    }
}

/// Each distinct value once. It holds two clones of each, so a large one is behind an `Arc`.
#[derive(Clone)]
struct Interned<T> {
    values: Vec<T>,
    places: HashMap<T, u32>,
    /// Neighbours in a list mostly share their values, and comparing is cheaper than hashing.
    last: u32,
}

impl<T> Default for Interned<T> {
    fn default() -> Self {
        Self { values: Vec::new(), places: HashMap::default(), last: 0 }
    }
}

impl<T: Clone + Eq + Hash> Interned<T> {
    fn place<V: Clone + Eq + Hash>(&mut self, value: &V) -> u32
    where
        T: Borrow<V> + From<V>,
    {
        if self.values.get(self.last as usize).is_none_or(|last| last.borrow() != value) {
            self.last = self.places.get(value).copied().unwrap_or_else(|| {
                let (value, place) = (T::from(value.clone()), self.values.len() as u32);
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
            self.deletions.insert(self.records.len() as Id, since);
        }
        let shape = Shape {
            resource: self.resources.place(resource),
            namespace: self.namespaces.place(&meta.namespace),
            finalizers: self.finalizers.place(&meta.finalizers),
            uid_length: meta.uid.len() as u32,
        };
        self.text.extend([&*meta.uid, &meta.name]);
        self.records.push(Record {
            shape: self.shapes.place(&shape),
            created: meta.creation_timestamp.map_or(0, |time| time.as_second() as u32),
            name: (self.text.len() - meta.name.len()) as u32..self.text.len() as u32,
            edges: self.edges.len() as u32,
        });
        self.edges
            .extend(meta.owner_references.iter().map(|reference| self.references.place(reference)));
    }

    /// Records that the object which was added last was made by this restore.
    pub fn add_to_restore(&mut self, restore: String) {
        self.restores.entry(restore).or_default().push(self.records.len() as Id - 1);
    }

    /// Records that every object which this query finds has been added.
    pub fn cover(&mut self, query: &Query) {
        self.covered.add(query);
    }

    /// Whether the graph holds every object that this query would find.
    pub fn covers(&self, query: &Query) -> bool {
        self.covered.has(query)
    }

    /// Call it after the last [`Graph::add`], before anything is looked up.
    #[must_use]
    pub fn indexed(mut self) -> Self {
        self.by_uid = self.index(|node| [digest(node.uid())]);
        (self.by_name, self.by_blocked) = Default::default();
        self
    }

    fn index<'a, I: IntoIterator<Item = u32>>(
        &'a self,
        keys: impl Fn(Node<'a>) -> I,
    ) -> Vec<(u32, Id)> {
        let entries = |node: Node<'a>| keys(node).into_iter().map(move |key| (key, node.id));
        let mut index = Vec::with_capacity(self.len());
        self.nodes().flat_map(entries).for_each(|entry| index.push(entry));
        index.sort_unstable();
        index.dedup();
        index
    }

    fn look_up<'a>(
        &'a self,
        index: &'a [(u32, Id)],
        wanted: u32,
    ) -> impl Iterator<Item = Node<'a>> {
        let from = &index[first_at_least(index, wanted)..];
        from.iter().take_while(move |(digest, _)| *digest == wanted).map(|(_, id)| self.node(*id))
    }

    pub fn is_empty(&self) -> bool {
        self.records.is_empty()
    }

    pub fn len(&self) -> usize {
        self.records.len()
    }

    pub fn node(&self, id: Id) -> Node<'_> {
        Node { graph: self, id }
    }

    pub fn nodes(&self) -> impl Iterator<Item = Node<'_>> {
        (0..self.records.len() as u32).map(|id| self.node(id))
    }

    /// The objects of the types that `picks` accepts.
    pub(crate) fn of_types(
        &self,
        picks: impl Fn(&Resource) -> bool,
    ) -> impl Iterator<Item = Node<'_>> {
        let types = Vec::from_iter(self.resources().map(|it| picks(it)));
        let shapes =
            Vec::from_iter(self.shapes.values.iter().map(|it| types[it.resource as usize]));
        let nodes = self.nodes().take(if types.contains(&true) { self.len() } else { 0 });
        nodes.filter(move |node| shapes[node.record().shape as usize])
    }

    /// The objects with this UID. There are several where more than one type serves an object.
    pub fn with_uid<'a>(&'a self, uid: &str) -> impl Iterator<Item = Node<'a>> {
        self.look_up(&self.by_uid, digest(uid)).filter(move |node| node.uid() == uid)
    }

    /// The object of this type and name. The namespace counts only for a namespaced type.
    pub fn named(&self, resource: &Resource, namespace: &str, name: &str) -> Option<Node<'_>> {
        let index = self.by_name.get_or_init(|| {
            self.index(|it| [digest_of_name(it.resource(), it.namespace(), it.name())])
        });
        let wanted =
            digest_of_name(resource, if resource.namespaced { namespace } else { "" }, name);
        self.look_up(index, wanted).find(|node| node.is_at(resource, namespace, name))
    }

    /// The object with this UID. Where several types serve it, under the one that stands for it.
    pub fn original(&self, catalog: &Catalog, uid: &str) -> Option<Node<'_>> {
        let mut nodes = self.with_uid(uid).peekable();
        let first = nodes.next()?;
        if nodes.peek().is_none() {
            return Some(first);
        }
        let rank = |node: &Node<'_>| {
            let rank = catalog.type_of(node.resource()).map(Type::rank);
            (rank.is_none(), rank)
        };
        [first].into_iter().chain(nodes).min_by_key(rank)
    }

    /// The [`Graph::original`] with the UID of each of [`Graph::references`]. One walk along the
    /// index finds them all, where a search for each would leap all over the memory.
    pub(crate) fn referents(&self, catalog: &Catalog) -> Vec<Option<Id>> {
        let mut wanted = Vec::from_iter(self.references().map(|it| digest(&it.uid)).zip(0u32..));
        wanted.sort_unstable();
        let mut found = vec![None; wanted.len()];
        let mut runs = self.by_uid.chunk_by(|a, b| a.0 == b.0).peekable();
        for (digest, place) in wanted {
            while runs.next_if(|run| run[0].0 < digest).is_some() {}
            found[place as usize] = match runs.peek().filter(|run| run[0].0 == digest) {
                None => None,
                Some([(_, id)]) => Some(*id),
                Some(_) => self.original(catalog, &self.reference(place).uid).map(|it| it.id),
            };
        }
        for (found, reference) in found.iter_mut().zip(self.references()) {
            found.take_if(|id| self.node(*id).uid() != reference.uid);
        }
        found
    }

    /// Each object once, as its [`Graph::original`].
    pub fn originals<'a>(&'a self, catalog: &Catalog) -> impl Iterator<Item = Node<'a>> + use<'a> {
        let copies = self.copies(catalog);
        self.nodes().filter(move |node| !copies.contains(&node.id))
    }

    /// The objects that are only another type's view of their [`Graph::original`].
    pub(crate) fn copies(&self, catalog: &Catalog) -> HashSet<Id> {
        let runs = self.by_uid.chunk_by(|a, b| a.0 == b.0).filter(|run| run.len() > 1);
        let is_copy =
            |id: &Id| self.original(catalog, self.node(*id).uid()).is_some_and(|it| it.id != *id);
        runs.flatten().map(|(_, id)| *id).filter(is_copy).collect()
    }

    /// The types that have objects, in the order of [`Node::resource_id`].
    pub(crate) fn resources(&self) -> impl Iterator<Item = &Arc<Resource>> {
        self.resources.values.iter()
    }

    /// The namespaces that have objects, in the order of [`Node::namespace_id`].
    pub fn namespaces(&self) -> impl Iterator<Item = &str> {
        self.namespaces.values.iter().map(|namespace| namespace.as_str())
    }

    /// The distinct references, in the order of [`Node::reference_ids`].
    pub fn references(&self) -> impl Iterator<Item = &OwnerRef> {
        self.references.values.iter().map(|reference| &**reference)
    }

    /// How many references all objects have together.
    pub(crate) fn edge_count(&self) -> usize {
        self.edges.len()
    }

    /// The namespace that has this [`Node::namespace_id`].
    pub fn namespace(&self, id: u32) -> &str {
        self.namespaces.get(id)
    }

    /// The reference that has this number in [`Node::reference_ids`].
    pub fn reference(&self, id: u32) -> &OwnerRef {
        self.references.get(id)
    }

    /// The number of this reference in [`Node::reference_ids`], if any object has it.
    pub fn reference_id(&self, reference: &OwnerRef) -> Option<u32> {
        self.references.places.get(reference).copied()
    }

    /// A list that failed and could succeed: it was neither forbidden nor of an API that is down.
    pub fn failure(&self, catalog: &Catalog) -> Option<&Error> {
        let down = catalog.gaps(|_| true);
        self.unseen.iter().find(|gap| gap.code != Some(403) && !down.contains(gap))
    }

    /// The UIDs that any reference names.
    pub fn owner_uids(&self) -> HashSet<&str> {
        self.references.values.iter().map(|reference| &*reference.uid).collect()
    }

    /// The objects that hold up the foreground deletion of the owner with this UID.
    pub fn blockers<'a>(&'a self, uid: &str) -> impl Iterator<Item = Node<'a>> {
        let blocked = |node: Node<'a>| node.references().filter(|it| it.blocks());
        let index = self.by_blocked.get_or_init(|| {
            self.index(move |node| blocked(node).map(|reference| digest(&reference.uid)))
        });
        let nodes = self.look_up(index, digest(uid));
        nodes.filter(move |node| blocked(*node).any(|reference| reference.uid == uid))
    }
}

/// Digests are spread evenly, so the search starts where `wanted` should be and widens from there.
/// That stays within a few pages of memory, where halving the whole index leaps all over it.
fn first_at_least(index: &[(u32, Id)], wanted: u32) -> usize {
    let guess = ((u64::from(wanted) * index.len() as u64) >> 32) as usize;
    let (mut from, mut to, mut step) = (guess, guess, 64);
    while from > 0 && index[from - 1].0 >= wanted {
        (from, to, step) = (from.saturating_sub(step), from, step * 4);
    }
    while to < index.len() && index[to].0 < wanted {
        (from, to, step) = (to, index.len().min(to + step), step * 4);
    }
    from + index[from..to].partition_point(|(digest, _)| *digest < wanted)
}

fn digest_of_name(resource: &Resource, namespace: &str, name: &str) -> u32 {
    digest(&resource.plural).rotate_left(8) ^ digest(namespace).rotate_left(16) ^ digest(name)
}

/// Eight bytes at a time, as UIDs are random already. Equal digests are told apart by their texts.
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
    pub id: Id,
}

impl<'a> Node<'a> {
    pub fn graph(self) -> &'a Graph {
        self.graph
    }

    pub fn resource(self) -> &'a Arc<Resource> {
        self.graph.resources.get(self.resource_id())
    }

    pub fn resource_id(self) -> u32 {
        self.shape().resource
    }

    pub fn namespace(self) -> &'a str {
        self.graph.namespaces.get(self.namespace_id())
    }

    pub fn namespace_id(self) -> u32 {
        self.shape().namespace
    }

    pub fn uid(self) -> &'a str {
        let end = self.record().name.start as usize;
        &self.graph.text[end - self.shape().uid_length as usize..end]
    }

    pub fn name(self) -> &'a str {
        let name = &self.record().name;
        &self.graph.text[name.start as usize..name.end as usize]
    }

    pub fn key(self) -> Name {
        Name::new(self.namespace(), self.name())
    }

    pub fn target(self) -> Target {
        Target { uid: self.uid().into(), ..Target::unborn(self.resource(), self.key()) }
    }

    /// Reads this object.
    pub fn query(self) -> Query {
        Query::one(self.resource(), self.namespace(), self.name())
    }

    /// Whether a read of this type and name, from this namespace, finds this object.
    pub(crate) fn is_at(self, resource: &Resource, namespace: &str, name: &str) -> bool {
        self.resource().same_type(resource)
            && self.name() == name
            && (self.namespace().is_empty() || self.namespace() == namespace)
    }

    pub fn finalizers(self) -> &'a [String] {
        self.graph.finalizers.get(self.shape().finalizers)
    }

    pub fn created_at(self) -> Timestamp {
        Timestamp::from_second(self.record().created.into()).unwrap_or_default()
    }

    /// Its `deletionTimestamp`.
    pub fn deleted_at(self) -> Option<Timestamp> {
        self.graph.deletions.get(&self.id).copied()
    }

    /// Where its references stand among those of all objects.
    pub(crate) fn edges(self) -> Range<usize> {
        let next = self.graph.records.get(self.id as usize + 1);
        self.record().edges as usize..next.map_or(self.graph.edges.len(), |it| it.edges as usize)
    }

    /// The reference at one of its [`Node::edges`].
    pub(crate) fn reference_at(self, edge: usize) -> &'a OwnerRef {
        self.graph.references.get(self.graph.edges[edge])
    }

    /// Each reference with a number that equal references share.
    pub fn reference_ids(self) -> impl Iterator<Item = (u32, &'a OwnerRef)> {
        let edges = &self.graph.edges[self.edges()];
        edges.iter().map(move |place| (*place, self.graph.reference(*place)))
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
        self.deleted_at().is_some() && self.finalizers().iter().any(|name| name == FOREGROUND)
    }

    /// Whether [`Node::seen`] agrees with this reading of the object.
    pub fn is_as(self, meta: &Meta) -> bool {
        (self.uid(), self.namespace(), self.name()) == (&meta.uid, &meta.namespace, &meta.name)
            && self.deleted_at() == meta.deletion_timestamp
            && *self.finalizers() == *meta.finalizers
            && self.references().eq(&meta.owner_references)
    }

    /// All that the graph holds of it: no resourceVersion, labels or annotations.
    pub fn seen(self) -> Seen {
        let meta = Meta {
            name: self.name().into(),
            namespace: self.namespace().into(),
            uid: self.uid().into(),
            deletion_timestamp: self.deleted_at(),
            finalizers: self.finalizers().into(),
            owner_references: self.references().cloned().collect(),
            ..Meta::default()
        };
        Seen { resource: self.resource().clone(), meta }
    }

    fn shape(self) -> &'a Shape {
        self.graph.shapes.get(self.record().shape)
    }

    fn record(self) -> &'a Record {
        &self.graph.records[self.id as usize]
    }
}

/// `Kind namespace/name`, for messages.
impl fmt::Display for Node<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.resource().kind, self.key())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_index_is_searched_rightly_however_its_digests_are_spread() {
        let mut rng = fastrand::Rng::with_seed(1);
        for (length, range) in [(0, 0..1), (900, 0..u32::MAX), (900, 0..9), (900, !9..u32::MAX)] {
            let mut index = Vec::from_iter((0..length).map(|id| (rng.u32(range.clone()), id)));
            index.sort_unstable();
            let near = index.iter().flat_map(|it| [it.0, it.0 + 1]);
            for wanted in near.chain([0, 1 << 31, u32::MAX]) {
                let expected = index.partition_point(|it| it.0 < wanted);
                assert_eq!(first_at_least(&index, wanted), expected);
            }
        }
    }

    #[test]
    fn a_uid_is_not_taken_for_another_with_its_digest() {
        let (mut seen, mut rng) = (HashMap::default(), fastrand::Rng::with_seed(1));
        let mut uids = std::iter::repeat_with(|| format!("{:x}", rng.u128(..)));
        let (a, b) = uids.find_map(|it| Some((seen.insert(digest(&it), it.clone())?, it))).unwrap();
        let referents = |objects: &[&str]| {
            let (mut graph, pods) = (Graph::default(), Resource::namespaced("v1", "Pod", "pods"));
            let reference = |uid: &str| OwnerRef { uid: uid.into(), ..Default::default() };
            let owner_references = [&a, &b, "gone"].map(reference).into();
            graph.add(&pods, &Meta { name: "child".into(), owner_references, ..Meta::default() });
            for (uid, name) in objects.iter().zip(["z", "a"]) {
                graph
                    .add(&pods, &Meta { uid: (*uid).into(), name: name.into(), ..Meta::default() });
            }
            let graph = graph.indexed().sorted();
            let name = |id: Option<Id>| id.map_or("-", |id| graph.node(id).name());
            Vec::from_iter(graph.referents(&Catalog::default()).into_iter().map(name)).concat()
        };
        assert_eq!(referents(&[&a]), "z--");
        assert_eq!(referents(&[&b]), "-z-");
        assert_eq!(referents(&[&a, &b]), "za-");
    }
}
