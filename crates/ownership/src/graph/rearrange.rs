//! Changes to a whole graph.

use std::{
    collections::HashMap,
    sync::{Arc, OnceLock},
};

use api_types::{OwnerRef, Resource};

use super::{Graph, Id, Interned, Record, Shape};

impl Graph {
    /// Replaces each type, for a reader that learns what is served only after it has read the objects.
    pub fn retype(&mut self, real: impl Fn(&Arc<Resource>) -> Arc<Resource>) {
        let values: Vec<_> = self.resources.values.iter().map(real).collect();
        self.resources.places = values.iter().cloned().zip(0..).collect();
        (self.resources.values, self.by_name) = (values, OnceLock::new());
    }

    /// A copy of the graph in which these objects have other references. No [`Id`] changes.
    #[must_use]
    pub fn with_references(&self, changes: &HashMap<Id, Vec<OwnerRef>>) -> Self {
        let mut graph = Self { edges: Vec::new(), by_blocked: OnceLock::new(), ..self.clone() };
        for node in self.nodes() {
            graph.records[node.id as usize].edges = graph.edges.len() as u32;
            match changes.get(&node.id) {
                Some(new) => graph.edges.extend(new.iter().map(|it| graph.references.place(it))),
                None => graph.edges.extend(&self.edges[node.edges()]),
            }
        }
        graph
    }

    /// Every object, by API group, plural and namespace.
    pub fn by_place(&self) -> Vec<Id> {
        let ranks = self.shape_ranks(|resource| (&resource.group, &resource.plural));
        let mut ids = Vec::from_iter(0..self.len() as Id);
        ids.sort_by_key(|id| ranks[self.records[*id as usize].shape as usize]);
        ids
    }

    /// For each shape, numbers that sort like this key of its type and like its namespace.
    fn shape_ranks<'a, K: Ord>(&'a self, key: impl Fn(&'a Resource) -> K) -> Vec<(u32, u32)> {
        let types = ranks(self.resources().map(|resource| key(resource)).collect());
        let namespaces = ranks(self.namespaces().collect());
        let rank = |it: &Shape| (types[it.resource as usize], namespaces[it.namespace as usize]);
        self.shapes.values.iter().map(rank).collect()
    }

    /// Sorts the objects by type, namespace and name, so that no answer depends on the order in which
    /// they were read. Every [`Id`] changes.
    #[must_use]
    pub fn sorted(mut self) -> Self {
        if self.by_uid.len() < self.len() {
            self = self.indexed();
        }
        let ranks = self.shape_ranks(|resource| resource);
        let mut order = Vec::from_iter(0..self.len() as Id);
        // Lists come sorted, and this sort merges such runs.
        order.sort_by_key(|id| {
            (ranks[self.records[*id as usize].shape as usize], self.node(*id).name())
        });

        // The text stays where it is, as it is most of the graph.
        let mut records = Vec::with_capacity(self.len());
        let mut edges = Vec::with_capacity(self.edges.len());
        let (mut shapes, mut resources) =
            (Interned::<Shape>::default(), Interned::<Arc<Resource>>::default());
        let (mut reshaped, mut moved) = (vec![None; ranks.len()], vec![0; order.len()]);
        for node in order.into_iter().map(|id| self.node(id)) {
            moved[node.id as usize] = records.len() as Id;
            let shape = *reshaped[node.record().shape as usize].get_or_insert_with(|| {
                shapes.place(&Shape { resource: resources.place(node.resource()), ..*node.shape() })
            });
            records.push(Record { shape, edges: edges.len() as u32, ..node.record().clone() });
            edges.extend_from_slice(&self.edges[node.edges()]);
        }
        let indexed = self.by_uid.iter_mut().map(|(_, id)| id);
        for id in self.restores.values_mut().flatten().chain(indexed) {
            *id = moved[*id as usize];
        }
        self.by_uid.chunk_by_mut(|a, b| a.0 == b.0).for_each(<[_]>::sort_unstable);
        let deletions =
            self.deletions.iter().map(|(id, since)| (moved[*id as usize], *since)).collect();
        let (by_name, by_blocked) = Default::default();
        Self { records, edges, deletions, shapes, resources, by_name, by_blocked, ..self }
    }
}

/// For each value, how many of them are less.
fn ranks<T: Ord>(values: Vec<T>) -> Vec<u32> {
    let mut sorted = Vec::from_iter(&values);
    sorted.sort_unstable();
    values.iter().map(|value| sorted.partition_point(|other| *other < value) as u32).collect()
}
