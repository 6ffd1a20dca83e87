//! Follows what each object waits for, down to the obstacles.

use std::{
    cell::OnceCell,
    collections::{HashMap, HashSet, VecDeque},
};

use super::{
    StuckAfter,
    causes::{
        Obstacle,
        api_service::ApiDown,
        awaited::Awaited,
        conversion, deadlock, finalizer,
        guarded::Guard,
        in_use::User,
        namespace_gone::NamespaceGone,
        node::DeadNode,
        not_deleted::{Ring, Root},
        own_finalizer::OwnFinalizer,
        policy::Policy,
        protected::Protection,
        recreated, reference, refusal,
        stalled::Stalled,
        webhook::DeadWebhook,
    },
    found::Found,
};
use crate::{
    admission::Operation,
    builtin::Builtin,
    collector::{Decision, ReferenceClass},
    controllers::Controllers,
    graph::Id,
    needs,
    simulator::{Actor, AdmissionCheck, CheckKind, Component, Hold, Life, Relations, World},
    wants::Wants,
};

/// The state of the cluster on which a walk is made.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Phase {
    /// As it was read. Work that Kubernetes could do here, and has not done, shows a stalled component.
    AsSeen,
    /// After the simulation has done all that Kubernetes can do.
    AtRest,
}

/// Why an object that is not terminating matters.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
enum Role {
    /// It is asked about, or keeps an object that is.
    Survivor,
    /// It blocks a foreground deletion.
    Blocker,
    /// Kubernetes' own finalizer on this object waits for it.
    UserOf(Id),
    /// The controller of this object waits for it.
    AwaitedBy(Id),
}

pub(super) struct Search<'a> {
    pub relations: &'a Relations<'a>,
    pub found: Found<'a>,
    pub wants: Wants,
    pub reaches_far: bool,
    pub controllers: Controllers<'a>,
    /// One member of the cycle of owners that each object is on.
    rings: OnceCell<HashMap<Id, Id>>,
    /// The objects whose details have been asked for.
    visited: HashSet<Id>,
    walk: Walk<'a>,
}

/// The state of one walk.
struct Walk<'a> {
    phase: Phase,
    pending: VecDeque<(Id, Role)>,
    queued: HashSet<(Id, Role)>,
    /// The obstacles whose remedies have yet to be applied, each with an object that it holds.
    fresh: Vec<(Obstacle<'a>, Id)>,
    /// The objects whose finalizers are no cause, and will come off by themselves.
    finalizing: Vec<Id>,
}

impl<'a> Search<'a> {
    pub(super) fn new(
        relations: &'a Relations<'a>,
        subjects: &'a [Id],
        threshold: StuckAfter,
    ) -> Self {
        let (pending, queued, fresh, finalizing, wants, rings, visited) = Default::default();
        let controllers = Controllers::new(relations.cluster);
        let walk = Walk { phase: Phase::AsSeen, pending, queued, fresh, finalizing };
        let found = Found::new(relations, subjects, threshold);
        Self { relations, found, wants, reaches_far: false, controllers, rings, visited, walk }
    }

    pub(super) fn walk(&mut self, world: &World<'a>, phase: Phase) {
        let subjects = || self.found.subjects.iter().map(|id| (*id, Role::Survivor));
        (self.walk.phase, self.walk.queued, self.walk.pending) =
            (phase, subjects().collect(), subjects().collect());
        let mut terminating = HashSet::new();
        needs::admission(world, &mut self.wants);
        while let Some((id, role)) = self.walk.pending.pop_front() {
            if self.visited.insert(id) {
                needs::object(world, id, &mut self.wants);
            }
            match (world.state(id).life, role) {
                (Life::Gone, _) => {}
                (Life::Terminating, _) if terminating.insert(id) => self.terminating(world, id),
                (Life::Terminating, _) => {}
                (Life::Alive, Role::UserOf(holder)) => self.user(world, id, holder),
                (Life::Alive, Role::AwaitedBy(waiter)) => self.awaited(world, id, waiter),
                (Life::Alive, role) => self.dependent(world, id, role),
            }
        }
        if phase == Phase::AtRest && self.walk.fresh.is_empty() && self.walk.finalizing.is_empty() {
            deadlock::find(self, world, &terminating);
        }
    }

    /// Applies the remedy of each new obstacle, and returns whether there was anything to do.
    pub(super) fn apply_remedies(&mut self, world: &mut World<'a>) -> bool {
        let mut fresh = std::mem::take(&mut self.walk.fresh);
        let finalizing = std::mem::take(&mut self.walk.finalizing);
        fresh.sort();
        fresh.iter().for_each(|(obstacle, id)| obstacle.rule().apply_remedy(world, *id));
        finalizing.iter().for_each(|id| world.attend(*id));
        !fresh.is_empty() || !finalizing.is_empty()
    }

    /// Records that an obstacle holds this object, if it is of a kind that counts in this phase.
    pub(super) fn report(&mut self, obstacle: impl Into<Obstacle<'a>>, held: Id) {
        let obstacle = obstacle.into();
        if obstacle.rule().counts_in(self.walk.phase) && self.found.add(obstacle.clone(), held) {
            self.walk.fresh.push((obstacle, held));
        }
    }

    /// Records that the object's controller will take its finalizers off with no help.
    pub(super) fn expect_finalizing(&mut self, id: Id) {
        self.walk.finalizing.push(id);
    }

    /// Records that the controller of `id` waits for `next`, and goes on there.
    pub(super) fn waits(&mut self, id: Id, next: Id) {
        self.follow(id, next, Role::AwaitedBy(id));
    }

    fn follow(&mut self, id: Id, next: Id, role: Role) {
        self.found.add_wait(id, next);
        self.walk.pending.extend(self.walk.queued.insert((next, role)).then_some((next, role)));
    }

    /// A remedy sends this request, so a webhook that would refuse it has to be mended first.
    pub(super) fn needs_admission(&mut self, world: &World<'a>, id: Id, operation: Operation) {
        if let Some((check, _)) = world.refusal(id, operation, Actor::User) {
            self.refused(check, id);
        }
    }

    /// One member of the cycle of owners that this object is on.
    pub(super) fn ring(&self, id: Id) -> Option<Id> {
        let rings =
            self.rings.get_or_init(|| crate::cycles::members(&self.relations.cluster.graph));
        rings.get(&id).copied()
    }

    fn terminating(&mut self, world: &World<'a>, id: Id) {
        let (relations, node) = (self.relations, self.relations.node(id));
        self.reaches_far |= node.is_in_foreground_deletion()
            || relations.builtin(id) == Some(Builtin::Crd)
            || relations.tears_down_elsewhere(id);
        self.unreadable_types(id);
        // The namespace controller would end a foreground or orphan deletion there.
        let is_swept =
            relations.namespace(id).is_some_and(|namespace| world.is_due_in(namespace, id));
        for hold in world.holds(id) {
            match hold {
                Hold::Dependent(next) if !is_swept && recreated::find(self, id, next) => {}
                Hold::Dependent(next) => self.follow(id, next, Role::Blocker),
                Hold::User(next) => self.follow(id, next, Role::UserOf(id)),
                Hold::Awaited(next) => self.waits(id, next),
                Hold::Finalizer if world.state(id).is_attended => {}
                Hold::Finalizer => finalizer::find(self, world, id),
                Hold::Node(name, fault) => {
                    self.report(DeadNode(name, fault), id);
                    self.needs_admission(world, id, Operation::Delete);
                }
                Hold::Stalled(Component::Collector | Component::Orphaning) if is_swept => {
                    self.report(Stalled(Component::NamespaceController), id);
                }
                hold => self.report_hold(world, id, hold),
            }
        }
    }

    /// Looks for the causes that show in no object's metadata.
    fn unreadable_types(&mut self, id: Id) {
        let (cluster, node) = (self.relations.cluster, self.relations.node(id));
        if self.relations.builtin(id) == Some(Builtin::Namespace) {
            self.wants.one(Builtin::Namespace, "", node.name());
            if cluster.catalog.unavailable().next().is_some() {
                self.wants.all(Builtin::ApiService, "");
            }
        }
        conversion::find(self, id);
        refusal::find(self, id);
    }

    fn report_hold(&mut self, world: &World<'a>, id: Id, hold: Hold<'a>) {
        match hold {
            Hold::Refused(check, ..) if check.is_guard() => {
                self.report(Guard(check.place), id);
                self.needs_admission(world, id, Operation::Update);
            }
            Hold::Refused(check, _, object) => {
                if object != id {
                    self.found.add_wait(id, object);
                }
                self.refused(check, object);
            }
            Hold::ApiDown(group) => self.report(ApiDown(group), id),
            Hold::Stalled(component) => self.report(Stalled(component), id),
            Hold::OwnFinalizer(name) => self.report(OwnFinalizer(name), id),
            _ => {}
        }
    }

    fn refused(&mut self, check: &AdmissionCheck<'a>, id: Id) {
        match check.kind {
            CheckKind::Webhook(..) => self.report(DeadWebhook(check.place), id),
            CheckKind::Policy(name) => self.report(Policy { name, place: check.place }, id),
            CheckKind::Protection(ref it) => {
                let refuser = it.refuser(self.relations.node(id));
                self.report(Protection { refuser, place: check.place }, id);
            }
            CheckKind::NamespacesGone(_) => {
                self.report(
                    NamespaceGone { name: self.relations.node(id).namespace(), place: check.place },
                    id,
                );
            }
            _ => self.report(Root(id), id),
        }
    }

    /// Visits a living object that the controller of `waiter` waits for.
    fn awaited(&mut self, world: &World<'a>, id: Id, waiter: Id) {
        let is_going = |container: &Id| world.state(*container).life == Life::Terminating;
        let is_due = self.relations.deleters(id).iter().any(|it| world.state(*it).is_torn_down);
        match (
            self.relations.namespace(id).filter(is_going),
            world.refusal(id, Operation::Delete, Actor::Operator),
        ) {
            (Some(namespace), _) => self.content(world, id, namespace),
            (None, Some((check, _))) if is_due => self.refused(check, id),
            (None, _) => {
                self.wants
                    .all(Builtin::Event, finalizer::event_namespace(self.relations.node(waiter)));
                self.report(Awaited { object: id, waiter }, id);
            }
        }
    }

    /// Visits a living object that Kubernetes' own finalizer on `holder` waits for.
    fn user(&mut self, world: &World<'a>, id: Id, holder: Id) {
        let relations = self.relations;
        let is_going = |container: &Id| world.state(*container).life == Life::Terminating;
        match (relations.namespace(id).filter(is_going), relations.builtin(holder)) {
            (_, Some(Builtin::Crd)) => self.report(Stalled(Component::CrdFinalizer), id),
            (Some(namespace), _) => self.content(world, id, namespace),
            (None, _) => {
                self.report(User(id), id);
                self.needs_admission(world, id, Operation::Delete);
            }
        }
    }

    /// Visits a living object in a terminating namespace.
    fn content(&mut self, world: &World<'a>, id: Id, namespace: Id) {
        self.unreadable_types(namespace);
        if !world.is_due_in(namespace, id) {
            return self.follow(id, namespace, Role::Survivor);
        }
        match world.refusal(id, Operation::Delete, Actor::NamespaceController) {
            Some((check, _)) => self.refused(check, id),
            None => self.report(Stalled(Component::NamespaceController), id),
        }
    }

    /// Visits a living object that only the garbage collector could delete.
    fn dependent(&mut self, world: &World<'a>, id: Id, role: Role) {
        let relations = self.relations;
        let is_going = |container: &Id| world.state(*container).life == Life::Terminating;
        if let Some(namespace) = relations.namespace(id).filter(is_going) {
            return self.content(world, id, namespace);
        } else if relations.crd(id).as_ref().is_some_and(is_going) {
            return self.report(Stalled(Component::CrdFinalizer), id);
        }
        let is_faulty = reference::find(self, world, id);
        let mut holds = Vec::new();
        world.collector_holds(id, &mut holds);
        let is_refused = holds.iter().any(|hold| matches!(hold, Hold::Refused(..)));
        holds.into_iter().for_each(|hold| self.report_hold(world, id, hold));
        let is_due = match world.decision(id) {
            Decision::Delete(_) => true,
            Decision::DropReferences => role == Role::Blocker,
            Decision::Leave | Decision::Skip => false,
        };
        if is_due && !is_refused && !is_faulty {
            self.wants.add(relations.node(id).query().metadata());
            self.report(Stalled(Component::Collector), id);
        }
        if role == Role::Survivor {
            self.owners(world, id, is_faulty || is_due);
        }
    }

    /// Goes up to the owners that keep an object alive.
    fn owners(&mut self, world: &World<'a>, id: Id, is_explained: bool) {
        let relations = self.relations;
        let solid =
            world.references(id).filter(|edge| world.classify(*edge) == ReferenceClass::Solid);
        for owner in solid.filter_map(|edge| relations.edges[edge].by_uid).collect::<Vec<_>>() {
            if let Some(ring) = self.ring(id).filter(|ring| Some(*ring) == self.ring(owner)) {
                self.report(Ring(ring), id);
            }
            self.follow(id, owner, Role::Survivor);
        }
        if relations.node(id).edges().is_empty() && !is_explained {
            self.report(Root(id), id);
        }
    }
}
