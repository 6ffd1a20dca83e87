//! Which deletes would take a protected object. It looks upwards from the protected objects, so it
//! needs to know nothing of any other part of the cluster.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
};

use api_types::{Propagation, Query, Resource};

use super::{Deletes, is_always_admitted};
use crate::{
    ClusterState,
    builtin::Builtin,
    details::TOKEN_OF,
    graph::{Id, Node},
    impact,
    operators::{self, Context, Doubt},
    simulator::{Assume, Order, Relations, World},
};

/// How many orders of events of each sort are played where a race could decide.
const ORDERS: u64 = 24;

/// The protected objects, and every object whose deletion could take one of them along.
pub struct Takers<'a> {
    relations: Relations<'a>,
    is_protected: Vec<bool>,
    members: Vec<Id>,
    /// Each object with one that it could take, sorted.
    takes: Vec<(Id, Id)>,
}

/// These deletes of `object` would take protected objects.
pub struct Lien {
    pub object: Id,
    pub deletes: Deletes,
    /// The first of each type.
    pub protected: Vec<Id>,
}

impl<'a> Takers<'a> {
    pub fn of(cluster: &'a ClusterState, protected: &[Id]) -> Self {
        let (relations, mut is_protected) =
            (Relations::new(cluster), vec![false; cluster.graph.len()]);
        protected.iter().for_each(|id| is_protected[*id as usize] = true);
        let mut takes = Vec::new();
        let members = relations.walk_up(protected.to_vec(), |taker, id| takes.push((taker, id)));
        takes.sort_unstable();
        Self { relations, is_protected, members, takes }
    }

    /// Visits each read that could find an object which takes one of these along, with that one.
    /// Add what the reads find to the cluster state, and ask again.
    pub fn wants(&self, mut visit: impl FnMut(Id, &Query)) {
        let cluster = self.relations.cluster;
        let mut context = Context::new(cluster);
        for &id in &self.members {
            let node = self.relations.node(id);
            in_kubernetes(cluster, node, |query| visit(id, &query));
            operators::deleters::wants(&mut context, node)
                .iter()
                .for_each(|query| visit(id, query));
        }
    }

    /// The objects whose controllers do something that Kinship cannot predict, although it has a
    /// rule for them, each with the cause.
    pub fn doubts(&self) -> impl Iterator<Item = (Id, &Doubt)> {
        let is_lasting =
            |it: &&Doubt| matches!(it, Doubt::UnknownVersion(_) | Doubt::UnknownValue(_));
        self.relations.all_teardowns().filter_map(move |(id, teardown)| {
            Some((id, teardown.doubts.iter().map(|(_, it)| it).find(is_lasting)?))
        })
    }

    /// The protected objects at or below these, each with the value of one of those.
    pub fn protected_below<T: Clone>(&self, start: BTreeMap<Id, T>) -> BTreeMap<Id, T> {
        let (mut pending, mut found) = (Vec::from_iter(start.keys().copied()), start);
        while let Some(id) = pending.pop() {
            let (value, from) = (found[&id].clone(), self.takes.partition_point(|it| it.0 < id));
            for (_, taken) in self.takes[from..].iter().take_while(|it| it.0 == id) {
                found.entry(*taken).or_insert_with(|| {
                    pending.push(*taken);
                    value.clone()
                });
            }
        }
        found.retain(|id, _| self.is_protected[*id as usize]);
        found
    }

    /// Plays each object's delete. An owner that was not read counts as gone, and every stall as ending.
    pub fn liens(&self) -> Vec<Lien> {
        let mut world = World::new(&self.relations);
        let takers = self.takes.chunk_by(|a, b| a.0 == b.0).map(|run| run[0].0);
        let takers = takers.filter(|id| !is_always_admitted(self.relations.node(*id).resource()));
        let lien = |object| {
            Deletes::ALL.into_iter().find_map(|(deletes, policy)| {
                Some(Lien { object, deletes, protected: self.lost(&mut world, object, policy)? })
            })
        };
        takers.filter_map(lien).collect()
    }

    /// The first protected object of each type that some order of events takes with this delete.
    fn lost(&self, world: &mut World<'_>, object: Id, policy: Propagation) -> Option<Vec<Id>> {
        let shuffled = (0..ORDERS).flat_map(|seed| [Order::Likely(seed), Order::Unlikely(seed)]);
        world.can_race = false;
        for order in [Order::AsTheyCome].into_iter().chain(shuffled) {
            world.restart(order, Assume::ThatItDoesNot);
            world.request(&[object], policy);
            world.let_operators_work();
            world.run();
            if world.has_stalled() {
                world.outlast_stalls();
            }
            let going = || world.going();
            let losses = impact::losses(&self.relations, going());
            let wiped = losses.iter().flat_map(impact::Warning::wiped).copied();
            let mut first = HashMap::new();
            for id in
                going().chain(wiped).filter(|id| *id != object && self.is_protected[*id as usize])
            {
                let known = first.entry(self.relations.node(id).resource_id()).or_insert(id);
                *known = id.min(*known);
            }
            if !first.is_empty() {
                let mut lost = Vec::from_iter(first.into_values());
                lost.sort_unstable();
                return Some(lost);
            }
            // A race needs a second object that is being deleted.
            if !world.can_race || going().nth(1).is_none() {
                break;
            }
        }
        None
    }
}

/// Visits the reads of what Kubernetes itself deletes this object with.
fn in_kubernetes(cluster: &ClusterState, node: Node<'_>, mut visit: impl FnMut(Query)) {
    let (resource, namespace) = (node.resource(), node.namespace());
    let mut one = |resource: &Arc<Resource>, namespace, name: &str| {
        visit(Query::one(resource, namespace, name).metadata());
    };
    for reference in node.references() {
        let ty = cluster.catalog.find(reference.group(), &reference.kind);
        match ty.map(|ty| ty.current()) {
            Some(owner) if !owner.namespaced || resource.namespaced => {
                one(owner, namespace, &reference.name)
            }
            // This stands for a type that is not known only because its API does not answer.
            None if cluster.catalog.unavailable().any(|it| it == reference.group()) => {
                one(
                    &Resource::namespaced(&reference.api_version, &reference.kind, &reference.kind),
                    namespace,
                    &reference.name,
                );
            }
            _ => {}
        }
    }
    if resource.namespaced {
        one(Builtin::Namespace.resource(), "", namespace);
    }
    match Builtin::of(resource) {
        Some(Builtin::Secret) => {
            let metadata = cluster.details.metadata(node.uid());
            if let Some(account) = metadata.and_then(|it| it.annotations.get(TOKEN_OF)) {
                one(Builtin::ServiceAccount.resource(), namespace, account);
            }
        }
        Some(Builtin::Volume) => {
            let volume = cluster.details.volumes.get(node.name());
            if let Some(claim) = volume.and_then(|it| it.claim_ref.as_ref()) {
                one(Builtin::Claim.resource(), &claim.namespace, &claim.name);
            }
            visit(node.query());
        }
        None if !resource.is_built_in() => {
            one(Builtin::Crd.resource(), "", &resource.to_string());
            // A guard can keep the garbage collector from a custom resource.
            for policies in [Builtin::Policy, Builtin::PolicyBinding] {
                visit(Query::all(policies.resource(), ""));
            }
        }
        _ => {}
    }
}
