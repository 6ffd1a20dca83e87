//! Follows what each object waits for, down to the obstacles.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet, VecDeque};

use super::{
    StuckAfter,
    obstacle::{Controller, Obstacle},
};
use crate::{
    admission::Operation,
    builtin::Builtin,
    collector::{Decision, Propagation, ReferenceClass},
    graph::Id,
    needs,
    simulator::{Actor, AdmissionCheck, Component, Hold, Life, Relations, World},
    wants::Wants,
};

/// Why an object that is not terminating matters.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
enum Role {
    /// It is asked about, or keeps an object that is.
    Survivor,
    /// It blocks a foreground deletion.
    Blocker,
    /// Kubernetes' own finalizer on this object waits for it.
    UserOf(Id),
}

pub(super) struct Walker<'a> {
    pub relations: &'a Relations<'a>,
    pub threshold: StuckAfter,
    pub wants: Wants,
    pub subjects: &'a [Id],
    /// Each obstacle, with the objects that it holds directly.
    pub found: BTreeMap<Obstacle<'a>, BTreeSet<Id>>,
    /// Those whose remedies have yet to be played.
    fresh: Vec<(Obstacle<'a>, Id)>,
    /// Objects whose finalizers are no cause, and will come off by themselves.
    pub patient: Vec<Id>,
    /// The objects that wait for each object.
    pub waiters: HashMap<Id, BTreeSet<Id>>,
    pub controllers: HashMap<(u32, &'a str, u32), Controller>,
    pub samples: HashMap<(u32, &'a str), Id>,
    pub rings: std::cell::OnceCell<HashMap<Id, Id>>,
    /// What the collector will do to an object once its references are mended.
    pub due: HashMap<Id, Propagation>,
    pub reaches_far: bool,
    // The state of one walk.
    is_first: bool,
    pending: VecDeque<(Id, Role)>,
    seen: HashSet<(Id, Role)>,
    visited: HashSet<Id>,
}

impl<'a> Walker<'a> {
    pub(super) fn new(
        relations: &'a Relations<'a>,
        subjects: &'a [Id],
        threshold: StuckAfter,
    ) -> Self {
        let mut wants = Wants::default();
        needs::admission(relations, &mut wants);
        let (found, fresh, patient, waiters, controllers, samples) = Default::default();
        let (rings, due, pending, seen, visited) = Default::default();
        Self {
            relations,
            threshold,
            wants,
            subjects,
            found,
            fresh,
            patient,
            waiters,
            controllers,
            samples,
            rings,
            due,
            pending,
            seen,
            visited,
            reaches_far: false,
            is_first: true,
        }
    }

    /// The first walk is of the cluster as it is, and finds only what a run would hide.
    pub(super) fn walk(&mut self, world: &World<'a>, is_first: bool) {
        self.is_first = is_first;
        self.seen = self.subjects.iter().map(|id| (*id, Role::Survivor)).collect();
        self.pending = self.subjects.iter().map(|id| (*id, Role::Survivor)).collect();
        let mut terminating = HashSet::new();
        while let Some((id, role)) = self.pending.pop_front() {
            if self.visited.insert(id) {
                needs::object(self.relations, id, &mut self.wants);
            }
            match (world.state(id).life, role) {
                (Life::Gone, _) => {}
                (Life::Terminating, _) if terminating.insert(id) => self.terminating(world, id),
                (Life::Terminating, _) => {}
                (Life::Alive, Role::UserOf(holder)) => self.user(world, id, holder),
                (Life::Alive, role) => self.dependent(world, id, role),
            }
        }
        if !is_first && self.fresh.is_empty() && self.patient.is_empty() {
            self.deadlocks(world, terminating);
        }
    }

    /// `id` waits for `next`, which is terminating.
    pub(super) fn waits(&mut self, id: Id, next: Id) {
        self.follow(id, next, Role::Blocker);
    }

    fn follow(&mut self, id: Id, next: Id, role: Role) {
        self.link(id, next);
        self.pending.extend(self.seen.insert((next, role)).then_some((next, role)));
    }

    /// Records that `id` waits for `next`, and does not go there.
    pub(super) fn link(&mut self, id: Id, next: Id) {
        self.waiters.entry(next).or_default().insert(id);
    }

    /// What a run would get past counts only in the first walk, and all else only after a run.
    pub(super) fn meet(&mut self, obstacle: Obstacle<'a>, id: Id) {
        let is_of_now = matches!(obstacle, Obstacle::Stalled(_) | Obstacle::OwnFinalizer(_));
        let is_of_both = matches!(obstacle, Obstacle::Recreated(_) | Obstacle::Reference(..));
        if (is_of_both || is_of_now == self.is_first)
            && self.found.entry(obstacle.clone()).or_default().insert(id)
        {
            self.fresh.push((obstacle, id));
        }
    }

    fn terminating(&mut self, world: &World<'a>, id: Id) {
        let (relations, node) = (self.relations, self.relations.node(id));
        self.reaches_far |=
            node.is_in_foreground_deletion() || relations.builtin(id) == Some(Builtin::Crd);
        self.discovery(id);
        let threshold = self.threshold;
        let is_new = |other: Id| {
            let other = relations.node(other);
            // One that is stuck itself has a cause of its own.
            let is_stuck = threshold.is_over(other.deleted_at());
            node.deleted_at().is_some_and(|since| other.created_at() > since) && !is_stuck
        };
        // The namespace controller would end a foreground or orphan deletion there.
        let sweeper = relations.namespace(id).filter(|namespace| world.is_due_in(*namespace, id));
        for hold in world.holds(id) {
            match hold {
                Hold::Dependent(next) if is_new(next) && sweeper.is_none() => {
                    self.meet(Obstacle::Recreated(id), id)
                }
                Hold::Dependent(next) => self.follow(id, next, Role::Blocker),
                Hold::User(next) => self.follow(id, next, Role::UserOf(id)),
                Hold::Finalizer => self.finalizers(world, id),
                Hold::Node(name, fault) => {
                    self.meet(Obstacle::Node(name, fault), id);
                    self.needs_admission(world, id, Operation::Delete);
                }
                Hold::Stalled(Component::Collector | Component::Orphaning) if sweeper.is_some() => {
                    self.meet(Obstacle::Stalled(Component::NamespaceController), id);
                }
                hold => self.other(world, id, hold),
            }
        }
    }

    fn other(&mut self, world: &World<'a>, id: Id, hold: Hold<'a>) {
        match hold {
            Hold::Refused(check, _) if check.is_guard() => {
                self.meet(Obstacle::Guarded(check.place), id);
                self.needs_admission(world, id, Operation::Update);
            }
            Hold::Refused(check, _) => self.refused(check, id),
            Hold::ApiDown(group) => self.meet(Obstacle::ApiDown(group), id),
            Hold::Stalled(component) => self.meet(Obstacle::Stalled(component), id),
            Hold::OwnFinalizer(name) => self.meet(Obstacle::OwnFinalizer(name), id),
            _ => {}
        }
    }

    fn refused(&mut self, check: &AdmissionCheck<'a>, id: Id) {
        if check.webhook().is_some() {
            self.meet(Obstacle::Webhook(check.place), id);
        } else {
            self.meet(Obstacle::NotDeleted(id), id);
        }
    }

    /// A remedy sends this request, so a webhook that would refuse it has to be mended first.
    pub(super) fn needs_admission(&mut self, world: &World<'a>, id: Id, operation: Operation) {
        if let Some((check, _)) = world.refusal(id, operation, Actor::User) {
            self.refused(check, id);
        }
    }

    /// A living object that Kubernetes' own finalizer on `holder` waits for.
    fn user(&mut self, world: &World<'a>, id: Id, holder: Id) {
        let relations = self.relations;
        let is_going = |container: &Id| world.state(*container).life == Life::Terminating;
        match (relations.namespace(id).filter(is_going), relations.builtin(holder)) {
            (_, Some(Builtin::Crd)) => self.meet(Obstacle::Stalled(Component::CrdFinalizer), id),
            (Some(namespace), _) => self.content(world, id, namespace),
            (None, _) => {
                self.meet(Obstacle::InUse(id), id);
                self.needs_admission(world, id, Operation::Delete);
            }
        }
    }

    /// A living object in a terminating namespace.
    fn content(&mut self, world: &World<'a>, id: Id, namespace: Id) {
        self.discovery(namespace);
        if !world.is_due_in(namespace, id) {
            return self.follow(id, namespace, Role::Survivor);
        }
        match world.refusal(id, Operation::Delete, Actor::NamespaceController) {
            Some((check, _)) => self.refused(check, id),
            None => self.meet(Obstacle::Stalled(Component::NamespaceController), id),
        }
    }

    /// A living object that is the garbage collector's to deal with, if anybody's.
    fn dependent(&mut self, world: &World<'a>, id: Id, role: Role) {
        let relations = self.relations;
        let is_going = |container: &Id| world.state(*container).life == Life::Terminating;
        if let Some(namespace) = relations.namespace(id).filter(is_going) {
            return self.content(world, id, namespace);
        } else if relations.crd(id).as_ref().is_some_and(is_going) {
            return self.meet(Obstacle::Stalled(Component::CrdFinalizer), id);
        }
        let is_faulty = self.references(world, id);
        let (mut holds, decision) = (Vec::new(), world.decision(id));
        world.collector_holds(id, &mut holds);
        let is_refused = holds.iter().any(|hold| matches!(hold, Hold::Refused(..)));
        holds.into_iter().for_each(|hold| self.other(world, id, hold));
        let is_due = match decision {
            Decision::Delete(_) => true,
            Decision::DropReferences => role == Role::Blocker,
            Decision::Leave | Decision::Skip => false,
        };
        if is_due && !is_refused && !is_faulty {
            self.wants.add(relations.node(id).query().metadata());
            self.meet(Obstacle::Stalled(Component::Collector), id);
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
            match self.ring(id).filter(|ring| Some(*ring) == self.ring(owner)) {
                Some(ring) => self.meet(Obstacle::OwnerCycle(ring), id),
                None => self.link(id, owner),
            }
            self.follow(id, owner, Role::Survivor);
        }
        if relations.node(id).edges().is_empty() && !is_explained {
            self.meet(Obstacle::NotDeleted(id), id);
        }
    }

    /// One object of the cycle of owners that this object is on.
    pub(super) fn ring(&self, id: Id) -> Option<Id> {
        self.rings
            .get_or_init(|| crate::cycles::members(&self.relations.cluster.graph))
            .get(&id)
            .copied()
    }

    /// With no obstacle left, whatever is still terminating waits for itself.
    fn deadlocks(&mut self, world: &World<'a>, terminating: HashSet<Id>) {
        let mut walked = HashSet::new();
        for start in terminating.iter().copied().collect::<BTreeSet<_>>() {
            let (mut path, mut id) = (Vec::new(), start);
            let is_stuck =
                |hold: &Hold<'_>| hold.next().is_some_and(|next| terminating.contains(&next));
            while walked.insert(id) {
                let Some(hold) = world.holds(id).into_iter().find(is_stuck) else { break };
                path.push((id, hold));
                id = hold.next().unwrap_or(id);
            }
            let mut cycle = path.iter().skip_while(|(from, _)| *from != id);
            if let Some(&(owner, Hold::Dependent(blocker))) =
                cycle.find(|it| matches!(it.1, Hold::Dependent(_)))
            {
                self.meet(Obstacle::Deadlock(blocker, owner), blocker);
                self.needs_admission(world, blocker, Operation::Update);
            }
        }
    }

    /// Returns whether there were any.
    pub(super) fn play_remedies(&mut self, world: &mut World<'a>) -> bool {
        let (mut fresh, patient) =
            (std::mem::take(&mut self.fresh), std::mem::take(&mut self.patient));
        fresh.sort();
        for (obstacle, id) in &fresh {
            match *obstacle {
                Obstacle::Webhook(check) => world.open(&self.relations.checks[check]),
                Obstacle::ApiDown(_) => world.mend_discovery(*id),
                Obstacle::Recreated(_) | Obstacle::InUse(_) => world.delete_by_hand(*id),
                Obstacle::Reference(..) => self.mend(world, *id),
                Obstacle::Guarded(_) => world.unlink(*id),
                Obstacle::Deadlock(blocker, owner) => world.unblock(blocker, owner),
                Obstacle::Node(..) => world.force_pod_to_stop(*id),
                Obstacle::Paused(_) | Obstacle::Host(_) | Obstacle::Finalizer(..) => {
                    world.take_foreign_finalizers_off(*id);
                }
                _ => {}
            }
        }
        patient.iter().for_each(|id| world.take_foreign_finalizers_off(*id));
        !fresh.is_empty() || !patient.is_empty()
    }
}
