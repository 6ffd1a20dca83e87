//! What a delete would do: the outcome for every object that it reaches, once every controller
//! has done its part.

mod causes;
pub mod gate;
mod reach;
pub mod recreated;
pub mod stages;
mod tally;
mod unforeseen;
mod waits;
mod warnings;

use std::{collections::BTreeSet, fmt, sync::Arc};

use api_types::{Propagation, Query, Resource, Target};
pub use causes::{Cause, Circumstance};
use serde::Serialize;
use tally::{Effort, Tally};
pub use unforeseen::{Unchecked, Unforeseen};
pub(crate) use warnings::losses;
pub use warnings::{ControllerEnd, Outlived, ServiceUser, Takes, Warning};

use crate::{
    ClusterState,
    controllers::Controllers,
    graph::{Id, Node},
    needs,
    simulator::{Assume, Fate, Order, Relations, World},
    wants::Wants,
};

/// What sets Kubernetes going.
#[derive(Debug, Clone, Copy)]
pub enum Trigger<'a> {
    /// These objects are deleted, one after the other.
    Delete(&'a [Id], Propagation),
    /// These objects are deleted with a grace period of zero, so no pod waits for its kubelet.
    Force(&'a [Id], Propagation),
    /// Each of these stages is deleted once nothing moves any more after the one before.
    Stages(&'a [Vec<Id>], Propagation),
    /// The first objects are deleted, and the second lose their finalizers with no clean-up.
    Skipping(&'a [Id], &'a [Id], Propagation),
    /// These objects have references that the garbage collector could not resolve until now.
    Resolvable(&'a [Id]),
}

impl<'a> Trigger<'a> {
    /// Its objects and its policy, if it is one ordinary delete.
    fn plain(self) -> Option<(&'a [Id], Propagation)> {
        match self {
            Self::Delete(objects, policy) => Some((objects, policy)),
            Self::Stages([objects], policy) => Some((objects, policy)),
            _ => None,
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Outcome {
    Deleted,
    /// It lives on rightly: it has another owner, is orphaned, or is guarded.
    Kept,
    /// It lives on although its owners are gone.
    Leaked,
    /// It stays terminating, as Kubernetes itself cannot finish it.
    Stuck,
    /// It depends on something that could not be read, or on a race.
    Unknown,
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}

#[derive(Default)]
pub struct Impact {
    /// The named objects and all that they reach, in the order of the graph.
    pub entries: Vec<Entry>,
    /// This list and the next three are filled only by [`assess`].
    pub warnings: Vec<Warning>,
    pub unforeseen: Vec<Unforeseen>,
    pub unchecked: Vec<Unchecked>,
    /// The policies and the configurations of working webhooks that see any of its deletes.
    pub reviewers: Vec<Target>,
    /// Reads that could change the answer. Add what they find to the cluster state, and ask again.
    pub wants: Vec<Query>,
    /// Whether an object in any namespace could take part, and not only one in those of the
    /// named objects.
    pub reaches_far: bool,
    /// Filled only by the functions of [`stages`].
    pub stages: stages::Stages,
    /// The types that the model has asked for.
    asked_for: BTreeSet<Arc<Resource>>,
}

/// There can be a million, so what few of them have is behind a thin pointer.
pub struct Entry {
    pub id: Id,
    pub outcome: Outcome,
    /// Whether any order of events deletes it, and whether every one does. The second can hold of
    /// an unknown outcome, where only the wait for a finalizer is in doubt.
    pub may_go: bool,
    pub must_go: bool,
    /// Whether any order leaves it terminating, or in a namespace that is, or it goes once a stall ends.
    is_held_up: bool,
    /// The nearest objects whose finalizers, not Kubernetes' own, must come off before it can go.
    waits_for: Option<Arc<Vec<Id>>>,
    pub cause: Cause,
}

impl Entry {
    /// Whether it may be deleted, be it only once a stall has ended.
    pub fn is_doomed(&self) -> bool {
        self.may_go || self.is_held_up
    }

    /// The object whose deletion takes this object along.
    pub fn goes_with(&self) -> Option<Id> {
        match self.cause {
            Cause::Owner(id) | Cause::Container(id) => Some(id),
            Cause::Named | Cause::Other(_) => None,
        }
    }

    /// The finalizers that must come off before it can go, each with the object that has it.
    /// There are none exactly when it goes with no other controller's help.
    pub fn waits_for<'a>(&self, cluster: &'a ClusterState) -> Vec<(Node<'a>, &'a str)> {
        let nodes =
            self.waits_for.iter().flat_map(|ids| ids.iter()).map(|id| cluster.graph.node(*id));
        nodes.flat_map(|node| cluster.foreign_finalizers(node).map(move |it| (node, it))).collect()
    }
}

impl Impact {
    pub fn entry(&self, id: Id) -> Option<&Entry> {
        Some(&self.entries[self.entries.binary_search_by_key(&id, |entry| entry.id).ok()?])
    }

    /// Whether the delete may make this object terminate.
    pub fn dooms(&self, id: Id) -> bool {
        self.entry(id).is_some_and(Entry::is_doomed)
    }

    /// The objects that the delete may make terminate.
    pub fn doomed(&self) -> impl Iterator<Item = Id> {
        self.entries.iter().filter(|entry| entry.is_doomed()).map(|entry| entry.id)
    }

    /// Whether objects of this type that could not be read could change the answer. A namespaced
    /// object cannot own a cluster-scoped one.
    pub fn rests_on(&self, resource: &Resource) -> bool {
        self.reaches_far
            || resource.namespaced
            || self.asked_for.iter().any(|it| it.same_type(resource))
    }

    pub fn count(&self, outcome: Outcome) -> usize {
        self.entries.iter().filter(|entry| entry.outcome == outcome).count()
    }
}

/// The reads that [`predict`] is sure to want for these objects. Making them first, until there are
/// no more, mostly saves playing the delete twice.
pub fn first_wants(cluster: &ClusterState, objects: &[Id]) -> Vec<Query> {
    let mut wants = Wants::default();
    needs::admission_checks(cluster, &mut wants);
    needs::named(cluster, objects, &mut wants);
    wants.queries(cluster)
}

/// The outcome for each object.
pub fn predict(cluster: &ClusterState, trigger: Trigger<'_>) -> Impact {
    play(&Relations::new(cluster), trigger, Effort::Usual, false)
}

/// The outcome for each object, with what the delete breaks or loses and what is not known of it.
pub fn assess(cluster: &ClusterState, trigger: Trigger<'_>) -> Impact {
    play(&Relations::new(cluster), trigger, Effort::Usual, true)
}

/// Plays the whole delete in this many orders of events, for the tests that the usual way is enough.
#[doc(hidden)]
pub fn predict_in_orders(
    cluster: &ClusterState,
    trigger: Trigger<'_>,
    orders: Option<u16>,
) -> Impact {
    play(&Relations::new(cluster), trigger, orders.map_or(Effort::Usual, Effort::Orders), false)
}

/// The objects of this delete that are played only once, for the test that no order would differ.
#[doc(hidden)]
pub fn settled(cluster: &ClusterState, trigger: Trigger<'_>) -> Vec<Id> {
    let relations = Relations::new(cluster);
    let fates = Tally::with_fates(&mut World::new(&relations), trigger, Effort::Usual).1;
    (0..fates.len() as Id).filter(|id| fates[*id as usize] == Fate::Settled).collect()
}

fn play<'a>(
    relations: &'a Relations<'a>,
    trigger: Trigger<'_>,
    effort: Effort,
    is_assessed: bool,
) -> Impact {
    let (cluster, mut world) = (relations.cluster, World::new(relations));
    let tally = Tally::of(&mut world, trigger, effort);

    // The causes are read off the plainest order.
    let mut waits = foldhash::HashMap::default();
    if !tally.is_plain() {
        start(&mut world, trigger, Order::AsTheyCome, Assume::ThatItKeeps);
        world.run();
        waits = waits::nearest(&world, &tally);
        world.let_operators_work();
        world.run();
    }
    let causes = causes::Causes::new(&world, &tally);
    let entry = |id| Entry {
        id,
        outcome: tally.outcome(id),
        may_go: tally.may_go(id),
        must_go: tally.must_go(id),
        is_held_up: tally.may_stick(id)
            || tally.goes_later(id)
            || relations.namespace(id).is_some_and(|it| tally.may_stick(it)),
        waits_for: waits.get(&id).cloned(),
        cause: causes.of(id),
    };
    let mut entries = Vec::with_capacity(tally.affected().count());
    entries.extend(tally.affected().map(entry));

    let mut wants = Wants::default();
    let reaches_far = reach::add(&world, &tally, &mut wants);
    let retained = reach::retained_claims(&world, &tally, &mut wants);
    if !retained.is_empty() {
        entries.extend(retained.into_iter().map(|(claim, set)| Entry {
            cause: Cause::Other(Circumstance::RetainedBy(set).into()),
            ..entry(claim)
        }));
        entries.sort_unstable_by_key(|it| it.id);
        entries.dedup_by_key(|it| it.id);
    }
    let mut impact = Impact { entries, reaches_far, ..Impact::default() };
    if is_assessed {
        let mut controllers = Controllers::new(cluster);
        unforeseen::add(&world, &mut controllers, &mut impact);
        warnings::add(&world, &mut controllers, &mut impact);
        wants.merge(controllers.wants);
    }
    impact.asked_for.extend(wants.types().cloned());
    impact.wants = wants.queries(cluster);
    impact
}

fn start(world: &mut World<'_>, trigger: Trigger<'_>, order: Order, assume: Assume) {
    world.restart(order, assume);
    world.is_forced = matches!(trigger, Trigger::Force(..));
    match trigger {
        Trigger::Delete(objects, policy) | Trigger::Force(objects, policy) => {
            world.request(objects, policy)
        }
        Trigger::Stages(stages, policy) => return world.request_in_stages(stages, policy),
        Trigger::Skipping(objects, skipped, policy) => {
            world.skip_clean_up(skipped);
            world.request(objects, policy)
        }
        Trigger::Resolvable(objects) => world.revisit(objects),
    }
    world.resume();
}
