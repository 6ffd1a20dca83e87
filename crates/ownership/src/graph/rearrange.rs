//! Changes to a whole graph.

use std::{
    collections::HashMap,
    sync::{Arc, OnceLock},
};

use vocabulary::{OwnerRef, Resource};

use super::{Graph, Id, Interned, Record, Shape};

impl Graph {
    /// Replaces each type, for a reader that learns what is served only after it has read the objects.
    pub fn retype(&mut self, real: impl Fn(&Arc<Resource>) -> Arc<Resource>) {
        let values: Vec<_> = self.resources.values.iter().map(|it| Arc::new(real(it))).collect();
        self.resources.places = values.iter().cloned().zip(0..).collect();
        self.resources.values = values;
    }

    /// The same objects in the same places, some of them with other references.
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

    /// The same objects by type, namespace and name, so that no answer depends on the order in which
    /// they were read. Every [`Id`] changes.
    #[must_use]
    pub fn sorted(mut self) -> Self {
        let place = |shape: &Shape| {
            (self.resources.get(shape.resource), self.namespaces.get(shape.namespace))
        };
        let mut places = Vec::from_iter(self.shapes.values.iter().map(|shape| place(shape)));
        places.sort_unstable();
        let rank = |shape: &Arc<Shape>| places.partition_point(|other| *other < place(shape));
        let ranks = Vec::from_iter(self.shapes.values.iter().map(rank));
        let mut order = Vec::from_iter(0..self.len() as Id);
        // Lists come sorted, and this sort merges such runs.
        order.sort_by_key(|id| {
            (ranks[self.records[*id as usize].shape as usize], self.node(*id).name())
        });

        let (mut records, mut text, mut edges) = (Vec::new(), String::new(), Vec::new());
        let (mut shapes, mut resources) = (Interned::default(), Interned::default());
        let mut moved = vec![0; order.len()];
        for node in order.into_iter().map(|id| self.node(id)) {
            moved[node.id as usize] = records.len() as Id;
            let (uid, name) = (text.len() as u32, (text.len() + node.uid().len()) as u32);
            let shape = Shape { resource: resources.place(node.resource()), ..*node.shape() };
            let (shape, created) = (shapes.place(&shape), node.record().created);
            records.push(Record { shape, created, uid, name, edges: edges.len() as u32 });
            text.extend([node.uid(), node.name()]);
            edges.extend(&self.edges[node.edges()]);
        }
        self.restores.values_mut().flatten().for_each(|id| *id = moved[*id as usize]);
        let deletions =
            self.deletions.iter().map(|(id, since)| (moved[*id as usize], *since)).collect();
        Self { records, text, edges, deletions, shapes, resources, ..self }.indexed()
    }
}
