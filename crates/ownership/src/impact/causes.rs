//! Why each object has its outcome.

use std::sync::Arc;

use api_types::OwnerRef;
use foldhash::HashMap;

use super::{
    Outcome,
    tally::{Tally, keeper},
    waits::trace,
};
use crate::{
    admission::{Operation, Refusal},
    builtin::Builtin,
    collector::Decision,
    details::NodeFault,
    graph::Id,
    operators::Blocker,
    simulator::{Actor, Hold, Life, Reach, World},
};

/// Why an object has its outcome. There can be a million, so the usual ones take no allocation.
#[derive(Debug, Clone)]
pub enum Cause {
    /// The delete names it.
    Named,
    /// This owner is deleted.
    Owner(Id),
    /// This object is deleted, and Kubernetes or its operator takes the other along.
    Container(Id),
    Other(Arc<Circumstance>),
}

#[derive(Debug, Clone)]
pub enum Circumstance {
    // Why an object is deleted.
    TerminatingAlready,
    OwnersMissing,

    // Why it is kept or leaks.
    Refused(Refusal),
    /// This Namespace deletes it only once its pods are gone.
    AfterPods(Id),
    /// It goes with this object, whose deletion a stall holds up.
    After(Id),
    OwnedBy {
        owner: OwnerRef,
        is_stuck: bool,
    },
    OrphanedBy(Id),
    /// The controller of this owner removes the reference.
    ReleasedBy(Id),
    /// It is a claim that this StatefulSet has made, and leaves behind.
    RetainedBy(Id),
    NoOwner,
    Unresolvable(OwnerRef),
    TypeNotCollected,
    NothingDeletes,

    // Why it is stuck.
    NodeDown(String, NodeFault),
    ApiDown(String),
    /// It waits for `next`, which leads on to `last`, and `root` holds that one.
    WaitsFor {
        next: Id,
        last: Id,
        root: Box<Self>,
    },
    WaitsInCycle(Id),
    /// This dependent blocks its foreground deletion, and stays for this reason.
    BlockedBy(Id, Box<Self>),
    /// Its controller cannot go on.
    Blocked(Blocker),
    /// Its controller waits for this object, which stays.
    Awaits(Id),
    NamedByPod(Id),
    BoundTo(Id),
    /// It is a Namespace or a CRD, and this object in it stays for this reason.
    StillHolds(Id, Box<Self>),

    // Why its outcome is unknown.
    DependsOn(Id, Box<Self>),
    OwnerUnread(OwnerRef),
    /// This finalizer holds it if it is in use.
    MayBeInUse(String),
    /// This owner's controller may remove the reference first, depending on how it is set up.
    MayBeReleasedBy(Id),
    /// A race decides whether the first object's controller cleans up before the second is gone.
    RaceToCleanUp(Id, Id),
    /// It goes either way, but perhaps only after a finalizer.
    RaceToWait,
    RaceToHang,
    /// The collector may or may not reach it while its owner is in foreground deletion.
    RaceToReach,
    /// This owner may orphan it before the collector deletes it.
    RaceToOrphan(Id),
    /// It is an EndpointSlice, and goes if this Service outlasts its orphaning.
    RaceToDropSlice(Id),
    /// A race in a delete with no foreground or orphan deletion, as for the server of an API.
    Race,
}

use Circumstance::*;

pub(super) struct Causes<'a> {
    /// At the end of the plainest run.
    world: &'a World<'a>,
    tally: &'a Tally,
    /// The object at the root of each stall, and of each doubt.
    stalls: HashMap<Id, (Id, Id)>,
    doubts: HashMap<Id, (Id, Id)>,
    /// Why each of the user's own requests was refused, if it was.
    refusals: HashMap<Id, &'a Refusal>,
    /// Whether any object was in foreground deletion, or has orphaned its dependents.
    collector_races: bool,
}

impl<'a> Causes<'a> {
    pub(super) fn new(world: &'a World<'a>, tally: &'a Tally) -> Self {
        let relations = world.relations;
        let refusals = world.refused_requests.iter().map(|(id, it)| (*id, it)).collect();
        let mut all = 0..relations.cluster.graph.len() as Id;
        let collector_races = all.any(|id| tally.has_waited(id) || tally.has_orphaned(id));
        let (stalls, doubts) = Default::default();
        let mut causes = Self { world, tally, stalls, doubts, refusals, collector_races };
        let is_stuck = |id: &Id| world.state(*id).life == Life::Terminating;
        let stuck: Vec<_> = world.touched().iter().copied().filter(is_stuck).collect();
        let next = |id| world.holds(id).into_iter().filter_map(Hold::next);
        causes.stalls = trace(&stuck, |id| causes.own_stall(*id).is_some(), next);

        let is_open = |id: &Id| tally.outcome(*id) == Outcome::Unknown && !tally.must_go(*id);
        let open: Vec<_> = tally.affected().filter(is_open).collect();
        let above = |id| {
            let owners = relations.node(id).edges().filter_map(|edge| relations.edges[edge].by_uid);
            owners
                .chain(relations.namespace(id))
                .chain(relations.crd(id))
                .chain(relations.users(id).to_vec())
                .chain(relations.deleters(id).to_vec())
        };
        causes.doubts = trace(&open, |id| causes.own_doubt(*id).is_some(), above);
        causes
    }

    pub(super) fn of(&self, id: Id) -> Cause {
        let circumstance = match self.tally.outcome(id) {
            Outcome::Deleted => return self.deletion(id),
            Outcome::Kept => self.survival(id),
            Outcome::Leaked => self.leak(id),
            Outcome::Stuck => self.stall(id),
            Outcome::Unknown => self.doubt(id),
        };
        Cause::Other(circumstance.into())
    }

    fn deletion(&self, id: Id) -> Cause {
        let (world, relations) = (self.world, self.world.relations);
        let container = match world.state(id).deleted_by {
            Some(Actor::User) => return Cause::Named,
            _ if world.state(id).is_named => return Cause::Named,
            None => return Cause::Other(TerminatingAlready.into()),
            Some(Actor::NamespaceController) => relations.namespace(id),
            Some(Actor::CrdFinalizer) => relations.crd(id),
            Some(Actor::Provisioner) => relations.users(id).first().copied(),
            Some(
                Actor::ApiServer
                | Actor::TokenController
                | Actor::EndpointsController
                | Actor::PodCollector
                | Actor::AttachDetachController,
            ) => relations.principal(id),
            Some(Actor::Operator) => {
                relations.deleters(id).iter().copied().find(|it| world.state(*it).is_torn_down)
            }
            Some(Actor::Collector) => None,
        };
        let is_going = |owner: &Id| world.state(*owner).is_affected && world.is_going(*owner);
        let owner = relations
            .node(id)
            .edges()
            .filter_map(|edge| relations.edges[edge].by_uid)
            .find(is_going);
        let cause = container.map(Cause::Container).or(owner.map(Cause::Owner));
        cause.unwrap_or_else(|| Cause::Other(OwnersMissing.into()))
    }

    fn survival(&self, id: Id) -> Circumstance {
        let (world, relations) = (self.world, self.world.relations);
        let refused = |by| {
            let (check, _) = world.refusal(id, Operation::Delete, by)?;
            Some(Refused(check.refusal(relations.node(id), Operation::Delete, true)))
        };
        // What refused the request may have been deleted by a later one.
        if let Some(refusal) = self.refusals.get(&id) {
            return Refused(Refusal { is_sure: true, ..(*refusal).clone() });
        }
        let is_stuck = |id: &Id| world.state(*id).life == Life::Terminating;
        if let Some(namespace) = relations.namespace(id).filter(is_stuck) {
            return refused(Actor::NamespaceController).unwrap_or(AfterPods(namespace));
        }
        if let Some(refused) =
            refused(Actor::Operator).filter(|_| !relations.deleters(id).is_empty())
        {
            return refused;
        }
        if let Some(refused) = relations
            .principal(id)
            .filter(|it| world.state(*it).life == Life::Gone)
            .and_then(|_| refused(Actor::PodCollector))
        {
            return refused;
        }
        let goes_later = self.tally.goes_later(id);
        let kept_by = keeper(world, id).and_then(|edge| relations.edges[edge].by_uid);
        if let Some(owner) =
            kept_by.filter(|it| is_stuck(it) && world.state(*it).orphan && !goes_later)
        {
            return OrphanedBy(owner);
        }
        let is_held_up = |it: &Id| is_stuck(it) || self.tally.goes_later(*it);
        if goes_later
            && !kept_by.as_ref().is_some_and(is_stuck)
            && let Some(taker) = relations.takers(id).find(is_held_up)
        {
            return After(taker);
        }
        if let Some(edge) = keeper(world, id) {
            let is_stuck = kept_by.as_ref().is_some_and(is_stuck);
            return OwnedBy { owner: relations.reference(edge).clone(), is_stuck };
        }
        let mut owners = relations.node(id).edges().filter_map(|edge| relations.edges[edge].by_uid);
        let releases =
            |owner: &Id| relations.teardown(*owner).is_some_and(|it| it.releases.contains(&id));
        match (world.decision(id), owners.clone().find(|owner| world.state(*owner).has_orphaned)) {
            (Decision::Delete(_), _) => self.leak(id),
            (_, Some(owner)) => OrphanedBy(owner),
            _ => owners.find(releases).map_or(NoOwner, ReleasedBy),
        }
    }

    /// Why the collector does not take a living object.
    fn leak(&self, id: Id) -> Circumstance {
        let mut holds = Vec::new();
        self.world.collector_holds(id, &mut holds);
        let otherwise =
            if self.world.relations.is_collected(id) { NothingDeletes } else { TypeNotCollected };
        holds.into_iter().find_map(|hold| self.of_hold(id, hold)).unwrap_or(otherwise)
    }

    fn stall(&self, id: Id) -> Circumstance {
        let root = self
            .stalls
            .get(&id)
            .and_then(|&(next, last)| Some((next, last, self.own_stall(last)?)));
        match root {
            Some((next, _, root)) if next == id => root,
            Some((next, last, root)) => WaitsFor { next, last, root: root.into() },
            None => self
                .world
                .holds(id)
                .into_iter()
                .find_map(Hold::next)
                .map_or(TypeNotCollected, WaitsInCycle),
        }
    }

    /// What holds a terminating object, unless that is only another terminating object.
    fn own_stall(&self, id: Id) -> Option<Circumstance> {
        let (world, relations) = (self.world, self.world.relations);
        world.holds(id).into_iter().find_map(|hold| {
            let Some(next) = hold.next() else { return self.of_hold(id, hold) };
            (world.state(next).life == Life::Alive).then(|| match (hold, relations.builtin(id)) {
                (Hold::Dependent(_), _) => BlockedBy(next, self.leak(next).into()),
                (Hold::Awaited(_), _) => Awaits(next),
                (_, Some(Builtin::Claim)) => NamedByPod(next),
                (_, Some(Builtin::Volume)) => BoundTo(next),
                _ => StillHolds(next, self.survival(next).into()),
            })
        })
    }

    fn of_hold(&self, id: Id, hold: Hold<'_>) -> Option<Circumstance> {
        Some(match hold {
            Hold::Unresolvable(edge) => Unresolvable(self.world.relations.reference(edge).clone()),
            Hold::Refused(check, operation, of) if of == id => {
                Refused(check.refusal(self.world.relations.node(of), operation, true))
            }
            Hold::Refused(check, operation, of) => BlockedBy(
                of,
                Refused(check.refusal(self.world.relations.node(of), operation, true)).into(),
            ),
            Hold::Blocked => Blocked(self.world.blocker(id)?),
            Hold::Node(node, fault) => NodeDown(node.into(), fault),
            Hold::ApiDown(group) => ApiDown(group.into()),
            _ => return None,
        })
    }

    fn doubt(&self, id: Id) -> Circumstance {
        match self.doubts.get(&id).and_then(|&(_, root)| Some((root, self.own_doubt(root)?))) {
            Some((root, doubt)) if root == id => doubt,
            Some((root, doubt)) => DependsOn(root, doubt.into()),
            None if !self.collector_races => Race,
            None if self.tally.must_go(id) => RaceToWait,
            None if self.tally.may_hang(id) => RaceToHang,
            None => RaceToReach,
        }
    }

    /// What is in doubt about this object itself.
    fn own_doubt(&self, id: Id) -> Option<Circumstance> {
        let (world, relations) = (self.world, self.world.relations);
        let mut edges = relations.node(id).edges();
        if let Some(edge) = edges.clone().find(|edge| relations.edges[*edge].reach == Reach::Unseen)
        {
            return Some(OwnerUnread(relations.reference(edge).clone()));
        }
        let is_container = crate::side_effects::is_container(relations.node(id).resource());
        let operations = [Operation::Delete, Operation::Update].into_iter();
        for operation in operations.chain(is_container.then_some(Operation::Finalize)) {
            // A request that comes before the webhook's server goes is still admitted.
            if let Some((check, is_sure)) = world.refusal(id, operation, Actor::Collector)
                && (!is_sure || check.has_lost_its_server(world))
            {
                return Some(Refused(check.refusal(relations.node(id), operation, false)));
            }
        }
        let mut names = relations.node(id).finalizers().iter();
        if let Some(name) = names.find(|name| crate::finalizers::waits_while_in_use(name)) {
            return Some(MayBeInUse(name.clone()));
        }
        let may_release = |owner: &Id| {
            relations
                .teardown(*owner)
                .is_some_and(|it| it.is_release_unsure && it.releases.contains(&id))
        };
        if let Some(owner) =
            edges.clone().filter_map(|it| relations.edges[it].by_uid).find(may_release)
        {
            return Some(MayBeReleasedBy(owner));
        }
        // A teardown that loses what it needs either hangs or gives up.
        let lost = |deleter: &Id| {
            let teardown = relations.teardown(*deleter)?;
            let mut needed = teardown.gives_up_without.iter().chain(&teardown.needs);
            let lost = needed.find(|it| self.tally.may_go(**it)).copied();
            Some(RaceToCleanUp(*deleter, lost.or_else(|| world.endangered_record(*deleter))?))
        };
        if let Some(race) = relations.deleters(id).iter().chain([&id]).find_map(lost) {
            return Some(race);
        }
        let orphans =
            |edge: usize| relations.edges[edge].by_uid.filter(|it| self.tally.has_orphaned(*it));
        let owner = edges.find_map(orphans).filter(|_| !self.tally.may_hang(id))?;
        Some(match [id, owner].map(|it| relations.builtin(it)) {
            [Some(Builtin::EndpointSlice), Some(Builtin::Service)] => RaceToDropSlice(owner),
            _ => RaceToOrphan(owner),
        })
    }
}
