//! Plays a delete. A [`World`] is a small state machine over the objects of a cluster, and runs
//! until nothing moves. Each part of Kubernetes that acts has a file:
//!
//! | File | Stands for |
//! |---|---|
//! | `api_server` | what a delete does to one object, and when an object is removed |
//! | `admission` | the guards and the dead webhooks that refuse a request |
//! | `protection` | the policies of `delete-guard` |
//! | `garbage_collector` | the garbage collector |
//! | `namespace_controller` | the controller that empties a namespace |
//! | `crd_finalizer` | the controller that deletes a CRD's objects |
//! | `storage` | the protection finalizers, and the reclaiming of volumes |
//! | `companions` | what goes with an object although no reference ties the two |
//! | `kubelet` | the stopping of pods |
//! | `operators` | every other controller, with the rules of the known ones |
//! | `remedies` | a person who follows the advice of `why` |
//! | `stages` | a person who deletes in stages |
//!
//! They act concurrently, so `order` chooses whose turn it is. Whatever is left terminating is
//! stuck, and `holds` says which rule could not fire.

mod admission;
mod api_server;
mod companions;
mod crd_finalizer;
mod garbage_collector;
mod holds;
mod kubelet;
mod namespace_controller;
mod operators;
mod order;
mod protection;
mod races;
mod relations;
mod remedies;
mod servers;
mod sparse;
mod stages;
mod storage;

use std::rc::Rc;

pub(crate) use admission::{AdmissionCheck, CheckKind, subject};
use api_types::Propagation;
use foldhash::HashMap;
pub use holds::Component;
pub(crate) use holds::Hold;
use order::Agenda;
pub(crate) use order::Order;
pub(crate) use protection::Protection;
pub(crate) use races::Fate;
pub(crate) use relations::Relations;
pub(crate) use servers::{Server, Servers};

pub(crate) use crate::resolve::Reach;
use crate::{
    admission::{Operation, Refusal},
    collector::ReferenceClass,
    graph::Id,
};

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Life {
    #[default]
    Alive,
    Terminating,
    Gone,
}

/// Who sends a request.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Actor {
    User,
    Collector,
    NamespaceController,
    CrdFinalizer,
    Provisioner,
    TokenController,
    EndpointsController,
    ApiServer,
    PodCollector,
    AttachDetachController,
    /// The controller of a finalizer on the object's [`Relations::deleters`].
    Operator,
}

/// What to make of an owner that was not seen, and of an admission check that may or may not refuse.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Assume {
    ThatItKeeps,
    ThatItDoesNot,
}

/// One object, as the run has left it.
#[derive(Debug, Clone, Copy, Default)]
pub(crate) struct State {
    pub life: Life,
    /// Who deleted it during this run.
    pub deleted_by: Option<Actor>,
    /// Whether the user's delete has reached it.
    pub is_affected: bool,
    /// Whether the user names it.
    pub is_named: bool,
    /// Whether the collector has set its dependents free.
    pub has_orphaned: bool,
    /// Whether its controllers have begun their teardown.
    pub is_torn_down: bool,
    /// Whether its controllers work, whatever the others do and whatever blocks them.
    pub is_attended: bool,
    /// It is a pod that has let go of its ephemeral claims.
    has_released: bool,
    /// It is a Namespace whose controller was refused the delete of a pod.
    has_refused_pod: bool,
    /// How many of the objects that its teardown waits for are still there.
    awaited: u32,
    /// It has the finalizer `orphan`.
    pub orphan: bool,
    /// It has the finalizer `foregroundDeletion`.
    foreground: bool,
    /// It has a finalizer that is not Kubernetes' own.
    foreign: bool,
    /// It has Kubernetes' finalizer for a Namespace, CRD, claim or volume, until `users` is 0.
    protected: bool,
    /// It has a finalizer of Kubernetes that stays while something which is not played uses it.
    may_be_in_use: bool,
    /// It is a pod that its kubelet has yet to stop.
    running: bool,
    /// The collector has seen it in foreground deletion, and never forgets that.
    pub deletes_dependents: bool,
    is_queued: bool,
    is_touched: bool,
    /// A Namespace's content, a CRD's objects, a claim's pods, or a volume's claim.
    users: u32,
    /// Those of a Namespace's content that are pods.
    pods: u32,
    dependents: u32,
    /// Those of its dependents' references that have `blockOwnerDeletion`.
    blockers: u32,
}

/// One reference, as the run has left it.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
enum EdgeState {
    #[default]
    Plain,
    Blocking,
    Removed,
}

/// One turn of one actor.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Task {
    /// The user deletes the named object that has this place in the list.
    Request(u32),
    Collect(Id),
    Orphan(Id),
    EmptyNamespace(Id),
    DeleteContent(Id),
    EmptyCrd(Id),
    DeleteInstance(Id),
    Unprotect(Id),
    Reclaim(Id),
    DeleteCompanion(Id),
    StopPod(Id),
    Finalize(Id),
    Prune(Id),
}

pub(crate) struct World<'a> {
    pub relations: &'a Relations<'a>,
    states: Vec<State>,
    edge_states: Vec<EdgeState>,
    /// The objects that this run has changed. Starting again costs only as much as the run did.
    touched: Vec<Id>,
    agenda: Agenda,
    request: (Rc<[Id]>, Propagation),
    /// Whether the user's delete has a grace period of zero.
    pub is_forced: bool,
    assume: Assume,
    operators_work: bool,
    /// How far the teardowns have come that delete in several groups.
    progress: HashMap<Id, operators::Progress>,
    /// Tasks that a check has refused. They are tried again when an admission check goes.
    refused: Vec<Task>,
    /// The user's deletes that were refused, or may have been. Nobody sends those again.
    pub refused_requests: Vec<(Id, Refusal)>,
    /// What a person has mended: admission checks, objects' references, and discovery.
    opened: Vec<usize>,
    /// Each has the delete that the collector then owes it, if an owner waits for that.
    mended: HashMap<Id, Option<Propagation>>,
    discovery_works: bool,
    /// Whether [`World::outlast_stalls`] is under way.
    is_outlasting: bool,
    /// Whether any run has met an orphan or foreground deletion. Without those, every order of
    /// events ends the same way.
    pub can_race: bool,
    /// Whether any run has had to [`Assume`].
    pub has_assumed: bool,
}

impl<'a> World<'a> {
    /// The cluster as it was seen.
    pub(crate) fn new(relations: &'a Relations<'a>) -> Self {
        Self {
            relations,
            states: relations.initial_states(),
            edge_states: relations.edges.iter().map(relations::Edge::initial_state).collect(),
            touched: Vec::with_capacity(relations.cluster.graph.len()),
            agenda: Agenda::new(Order::AsTheyCome),
            request: (Rc::default(), Propagation::Background),
            is_forced: false,
            assume: Assume::ThatItKeeps,
            operators_work: false,
            progress: HashMap::default(),
            refused: Vec::new(),
            refused_requests: Vec::new(),
            opened: Vec::new(),
            mended: HashMap::default(),
            discovery_works: relations.cluster.catalog.unavailable().next().is_none(),
            is_outlasting: false,
            can_race: false,
            has_assumed: false,
        }
    }

    /// Goes back to the cluster as it was seen, for another run.
    pub(crate) fn restart(&mut self, order: Order, assume: Assume) {
        for id in self.touched.drain(..) {
            self.states[id as usize] = self.relations.kept_states()[id as usize];
            for edge in self.relations.node(id).edges() {
                self.edge_states[edge] = self.relations.edges[edge].initial_state();
            }
        }
        self.progress.clear();
        self.refused.clear();
        self.refused_requests.clear();
        (self.agenda, self.assume, self.operators_work) = (Agenda::new(order), assume, false);
    }

    /// Takes up what Kubernetes had not finished when the cluster was seen.
    pub(crate) fn resume(&mut self) {
        for &id in &self.relations.unfinished {
            match self.state_mut(id).life {
                Life::Terminating => self.on_terminating(id),
                _ => self.enqueue(id),
            }
        }
    }

    /// The user deletes these objects, one after the other.
    pub(crate) fn request(&mut self, objects: &[Id], policy: Propagation) {
        self.request = (objects.into(), policy);
        for &id in objects {
            let state = self.state_mut(id);
            (state.is_affected, state.is_named) = (true, true);
        }
        self.agenda.push(Task::Request(0));
    }

    /// Something that no delete did makes the collector look at these objects again.
    pub(crate) fn revisit(&mut self, objects: &[Id]) {
        for &id in objects {
            self.state_mut(id).is_affected = true;
            self.enqueue(id);
        }
    }

    /// Plays until nothing moves.
    pub(crate) fn run(&mut self) {
        while let Some(task) = self.agenda.pop() {
            match task {
                Task::Request(place) => self.send_request(place),
                Task::Collect(id) => self.attempt_to_delete(id),
                Task::Orphan(id) => self.orphan_dependents(id),
                Task::EmptyNamespace(id) => self.empty_namespace(id),
                Task::DeleteContent(id) => self.delete_content(id),
                Task::EmptyCrd(id) => self.empty_crd(id),
                Task::DeleteInstance(id) => self.delete_instance(id),
                Task::Unprotect(id) => self.unprotect(id),
                Task::Reclaim(id) => self.reclaim(id),
                Task::DeleteCompanion(id) => self.delete_companion(id),
                Task::StopPod(id) => self.stop_pod(id),
                Task::Finalize(id) => self.finalize(id),
                Task::Prune(id) => self.prune(id),
            }
        }
    }

    fn send_request(&mut self, place: u32) {
        if let Some(&id) = self.request.0.get(place as usize) {
            match self.refusal(id, Operation::Delete, Actor::User) {
                Some((check, is_sure)) if self.state(id).life != Life::Gone => {
                    self.refused_requests.push((
                        id,
                        check.refusal(self.relations.node(id), Operation::Delete, is_sure),
                    ));
                }
                _ => {}
            }
            if self.delete(id, Actor::User, Some(self.request.1)) && self.is_forced {
                self.force_pod_to_stop(id);
            }
            self.agenda.push(Task::Request(place + 1));
        }
    }

    pub(crate) fn touched(&self) -> &[Id] {
        &self.touched
    }

    pub(crate) fn state(&self, id: Id) -> &State {
        &self.states[id as usize]
    }

    /// Whether the object is terminating or gone.
    pub(crate) fn is_going(&self, id: Id) -> bool {
        self.state(id).life != Life::Alive
    }

    /// The objects that this run has touched, and that are terminating or gone.
    pub(crate) fn going(&self) -> impl Iterator<Item = Id> {
        self.touched.iter().copied().filter(|id| self.is_going(*id))
    }

    fn state_mut(&mut self, id: Id) -> &mut State {
        let state = &mut self.states[id as usize];
        if !std::mem::replace(&mut state.is_touched, true) {
            self.touched.push(id);
        }
        state
    }

    /// What happens to `from` has consequences for `to`.
    fn affect(&mut self, from: Id, to: Id) {
        self.state_mut(to).is_affected |= self.states[from as usize].is_affected;
    }

    /// The references that the object still has, as places in [`Relations::edges`].
    pub(crate) fn references(&self, id: Id) -> impl Iterator<Item = usize> {
        self.relations.node(id).edges().filter(|edge| self.edge_states[*edge] != EdgeState::Removed)
    }

    /// What the collector would make of this reference now.
    pub(crate) fn classify(&self, edge: usize) -> ReferenceClass {
        let relations::Edge { dependent, by_uid, reach, .. } = self.relations.edges[edge];
        if self.is_mended(dependent) && reach != Reach::Unseen {
            return by_uid.map_or(ReferenceClass::Dangling, |owner| self.classify_owner(owner));
        }
        match (reach, self.assume) {
            (Reach::Owner(owner), _) => self.classify_owner(owner),
            (Reach::Unresolvable, _) => ReferenceClass::Unresolvable,
            (Reach::Unseen, Assume::ThatItKeeps) => ReferenceClass::Solid,
            (Reach::Nothing | Reach::Unseen, _) => ReferenceClass::Dangling,
        }
    }

    pub(crate) fn is_mended(&self, id: Id) -> bool {
        !self.mended.is_empty() && self.mended.contains_key(&id)
    }

    /// What the collector would now make of any reference that leads to this owner.
    pub(crate) fn classify_owner(&self, owner: Id) -> ReferenceClass {
        match self.state(owner) {
            State { life: Life::Gone, .. } => ReferenceClass::Dangling,
            State { life: Life::Terminating, foreground: true, .. } => ReferenceClass::Waiting,
            _ => ReferenceClass::Solid,
        }
    }
}
