//! How a rule looks at the cluster. Each look records the read on which it rests.

use std::{cell::OnceCell, collections::BTreeSet, sync::Arc};

use api_types::{Name, Query, Resource, split_api_version};
use foldhash::{HashMap, HashMapExt};
use serde_json::Value;

use super::{Blocker, Teardown};
use crate::{
    ClusterState,
    builtin::Builtin,
    details::Metadata,
    graph::{Id, Node},
    wants::Read,
};

/// What objects are looked up by.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Key {
    Label(&'static str),
    /// The text of the field at this JSON Pointer.
    Field(&'static str),
    /// The UID of any of its owners.
    Owner,
}

type Index = HashMap<String, Vec<Id>>;

pub(crate) struct Context<'a> {
    pub(super) cluster: &'a ClusterState,
    reads: Vec<Read>,
    /// The object whose metadata is the last of those reads. A rule looks at many labels of one object.
    last: Option<(Id, Option<&'a Metadata>)>,
    /// Whether any of those reads has not been answered.
    has_gap: bool,
    /// In each namespace, the objects of each type.
    places: OnceCell<HashMap<&'a str, HashMap<u32, Vec<Id>>>>,
    indices: HashMap<(Arc<Resource>, String, Key), (Index, bool)>,
    annotated: HashMap<&'static str, Index>,
}

impl<'a> Context<'a> {
    pub(crate) fn new(cluster: &'a ClusterState) -> Self {
        let (reads, places, indices, annotated) = Default::default();
        Self { cluster, reads, last: None, has_gap: false, places, indices, annotated }
    }

    /// Hands over the reads since the last call, and returns whether all of them have been answered.
    pub(crate) fn take_reads(&mut self, reads: &mut Vec<Read>) -> bool {
        self.last = None;
        reads.append(&mut self.reads);
        !std::mem::take(&mut self.has_gap)
    }

    fn rests_on(&mut self, read: impl Into<Read>, is_answered: bool) -> bool {
        self.reads.push(read.into());
        self.has_gap |= !is_answered;
        is_answered
    }

    /// Asks for the object's fields, and returns whether they are there.
    pub(super) fn read(&mut self, object: Node<'_>) -> bool {
        self.rests_on(
            Read::Whole(object.id),
            self.cluster.details.customs.contains_key(object.uid()),
        )
    }

    /// One of the rule's fields. It is null if the object lacks it.
    pub(super) fn field(&self, object: Node<'_>, pointer: &str) -> &'a Value {
        let fields =
            self.cluster.details.customs.get(object.uid()).into_iter().flat_map(|it| &it.fields);
        fields
            .into_iter()
            .find(|(known, _)| *known == pointer)
            .map_or(&Value::Null, |(_, value)| value)
    }

    /// A field that holds text. It is empty if the object lacks it.
    pub(super) fn text(&self, object: Node<'_>, pointer: &str) -> &'a str {
        self.field(object, pointer).as_str().unwrap_or_default()
    }

    fn metadata(&mut self, object: Node<'_>) -> Option<&'a Metadata> {
        if let Some((_, found)) = self.last.filter(|(id, _)| *id == object.id) {
            return found;
        }
        let found = self.cluster.details.metadata(object.uid());
        self.last = Some((object.id, found));
        self.rests_on(Read::Metadata(object.id), found.is_some());
        found
    }

    pub(super) fn label(&mut self, object: Node<'_>, key: &str) -> Option<&'a str> {
        self.metadata(object)?.labels.get(key)
    }

    pub(super) fn annotation(&mut self, object: Node<'_>, key: &str) -> Option<&'a str> {
        self.metadata(object)?.annotations.get(key)
    }

    /// The object as a blocker, if it has this annotation with any value.
    pub(super) fn paused_by(&mut self, object: Node<'_>, key: &str) -> Option<Blocker> {
        self.annotation(object, key).map(|_| Blocker::Paused(object.id, Some(key.into())))
    }

    pub(super) fn serves(&self, (group, kind): (&str, &str)) -> bool {
        self.cluster.catalog.find(group, kind).is_some()
    }

    /// The object of this API group, kind and name. Not finding it counts as a gap unless it is known to be gone.
    pub(super) fn get(
        &mut self,
        (group, kind): (&str, &str),
        namespace: &str,
        name: &str,
    ) -> Option<Node<'a>> {
        let ClusterState { catalog, graph, .. } = self.cluster;
        let Some(resource) =
            catalog.find(group, kind).map(|ty| ty.current()).filter(|_| !name.is_empty())
        else {
            self.has_gap |= catalog.unavailable().any(|it| it == group);
            return None;
        };
        let found = graph.named(resource, namespace, name);
        if found.is_none() {
            let query = Query::one(resource, namespace, name).metadata();
            let is_gone = graph.covers(&query);
            self.rests_on(query, is_gone);
        }
        found
    }

    /// Notes that a teardown cannot work without this object, or is blocked as that is gone.
    pub(super) fn need(
        &mut self,
        kind: (&str, &str),
        namespace: &str,
        name: &str,
        teardown: &mut Teardown,
    ) {
        match self.get(kind, namespace, name) {
            Some(object) => teardown.needs.push(object.id),
            None if self.is_sure() && self.serves(kind) => {
                teardown.blocker =
                    Some(Blocker::Missing(kind.1.into(), Name::new(namespace, name)));
            }
            None => {}
        }
    }

    /// The binding from which a ServiceAccount has its rights, if only one names it.
    pub(super) fn only_binding(&mut self, account: Node<'_>) -> Option<Node<'a>> {
        let (details, name) = (&self.cluster.details, account.key());
        let bindings = [Builtin::ClusterRoleBinding, Builtin::RoleBinding];
        self.reads.extend(bindings.map(|it| Query::all(it.resource(), "").into()));
        let uids = BTreeSet::from_iter(details.rbac.bindings_naming(&name));
        self.cluster.find(uids.first().filter(|_| uids.len() == 1)?)
    }

    /// Whether every look so far has been answered, so that what was not found does not exist.
    pub(super) fn is_sure(&self) -> bool {
        !self.has_gap
    }

    /// The object that a reference in one of the fields names, by `apiGroup` or by `apiVersion`.
    pub(super) fn referred(&mut self, object: Node<'_>, reference: &Value) -> Option<Node<'a>> {
        let text = |key| reference[key].as_str().unwrap_or_default();
        let group =
            reference["apiGroup"].as_str().unwrap_or(split_api_version(text("apiVersion")).0);
        let namespace = reference["namespace"].as_str().unwrap_or(object.namespace());
        self.get((group, text("kind")), namespace, text("name"))
    }

    /// The objects of one type in a namespace whose `key` has this value.
    pub(super) fn find(
        &mut self,
        (group, kind): (&str, &str),
        namespace: &str,
        key: Key,
        value: &str,
    ) -> Vec<Node<'a>> {
        let Some(resource) = self.cluster.catalog.find(group, kind).map(|ty| ty.current()) else {
            return Vec::new();
        };
        let place = (resource.clone(), namespace.to_owned(), key);
        if !self.indices.contains_key(&place) {
            self.indices.insert(place.clone(), self.index(resource, namespace, key));
        }
        let (index, is_read) = &self.indices[&place];
        let (found, is_read) = (self.nodes(index.get(value)), *is_read);
        let list = Query::all(resource, namespace);
        let is_answered = is_read && self.cluster.graph.covers(&list);
        self.rests_on(
            if matches!(key, Key::Field(_)) { list } else { list.metadata() },
            is_answered,
        );
        found
    }

    /// The objects by the values of their `key`, and whether that could be read of each.
    fn index(&self, resource: &Resource, namespace: &str, key: Key) -> (Index, bool) {
        let (details, mut index, mut is_read) = (&self.cluster.details, Index::new(), true);
        for node in self.objects(resource, namespace) {
            let values = match key {
                Key::Owner => Some(node.references().map(|it| &*it.uid).collect()),
                Key::Label(key) => {
                    details.metadata(node.uid()).map(|it| Vec::from_iter(it.labels.get(key)))
                }
                Key::Field(pointer) => {
                    details.customs.get(node.uid()).map(|_| vec![self.text(node, pointer)])
                }
            };
            is_read &= values.is_some();
            values
                .into_iter()
                .flatten()
                .for_each(|it| index.entry(it.into()).or_default().push(node.id));
        }
        (index, is_read)
    }

    fn objects(&self, resource: &Resource, namespace: &str) -> Vec<Node<'a>> {
        let is_its = |ids: &&Vec<Id>| **self.cluster.graph.node(ids[0]).resource() == *resource;
        self.nodes(self.lists(namespace).find(is_its))
    }

    /// The objects of each type that has any in this namespace.
    fn lists(&self, namespace: &str) -> impl Iterator<Item = &Vec<Id>> {
        let places = self.places.get_or_init(|| {
            let mut places = HashMap::<_, HashMap<_, Vec<Id>>>::new();
            let (graph, ids) =
                (&self.cluster.graph, Vec::from_iter(self.cluster.objects().map(|it| it.id)));
            let place = |id: &Id| (graph.node(*id).resource_id(), graph.node(*id).namespace_id());
            for run in ids.chunk_by(|a, b| place(a) == place(b)) {
                let node = graph.node(run[0]);
                places
                    .entry(node.namespace())
                    .or_default()
                    .entry(node.resource_id())
                    .or_default()
                    .extend(run);
            }
            places
        });
        places.get(namespace).into_iter().flat_map(HashMap::values)
    }

    fn nodes(&self, ids: Option<&Vec<Id>>) -> Vec<Node<'a>> {
        ids.into_iter().flatten().map(|id| self.cluster.graph.node(*id)).collect()
    }

    /// The objects of any type whose annotation `key` has this text before its first colon. It asks
    /// for the metadata of everything in these namespaces, and of what is cluster-scoped.
    pub(super) fn annotated(
        &mut self,
        key: &'static str,
        start: &str,
        namespaces: &[&str],
    ) -> Vec<Node<'a>> {
        let cluster = self.cluster;
        for namespace in BTreeSet::from_iter(namespaces.iter().chain(&[""])) {
            let lists = Vec::from_iter(self.lists(namespace).map(|it| Read::Beside(it[0])));
            self.reads.extend(lists);
        }
        self.annotated.entry(key).or_insert_with(|| {
            let mut index = Index::new();
            for (uid, metadata) in &cluster.details.metadata {
                let start = metadata.annotations.get(key).and_then(|it| it.split(':').next());
                if let Some((start, node)) = start.zip(cluster.find(uid)) {
                    index.entry(start.into()).or_default().push(node.id);
                }
            }
            index
        });
        self.nodes(self.annotated[key].get(start))
    }
}
