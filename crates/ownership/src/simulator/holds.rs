//! Why an object has not gone: the rules that cannot fire.

use super::{Actor, AdmissionCheck, EdgeState, Life, Reach, World};
use crate::{
    admission::Operation,
    builtin::Builtin,
    collector::{Decision, ReferenceClass},
    details::NodeFault,
    finalizers::is_unplayed,
    graph::Id,
};

#[derive(Clone, Copy)]
pub(crate) enum Hold<'a> {
    /// Its foreground deletion waits for this dependent.
    Dependent(Id),
    /// Kubernetes' own finalizer waits for this content, custom object, pod or claim.
    User(Id),
    /// It is not being deleted, as this owner is there.
    Owner(Id),
    /// It is not being deleted, as its Namespace, CRD or claim has not come to that.
    Container(Id),
    /// A finalizer that is not Kubernetes' own.
    Finalizer,
    /// The collector cannot resolve this reference.
    Unresolvable(usize),
    /// Its controller waits for this object to go.
    Awaited(Id),
    /// Its controller cannot go on, as [`World::blocker`] says.
    Blocked,
    /// An admission check refuses this operation on this object, which may be a dependent.
    Refused(&'a AdmissionCheck<'a>, Operation, Id),
    /// Its node, and what is wrong with that.
    Node(&'a str, NodeFault),
    /// The namespace controller cannot discover this API group.
    ApiDown(&'a str),
    /// One of Kubernetes' own finalizers whose controller is not played.
    OwnFinalizer(&'a str),
    /// Nothing keeps this controller from acting. No run ends with that.
    Stalled(Component),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
/// A part of Kubernetes that acts on a delete.
pub enum Component {
    Kubelet,
    Protection,
    CrdFinalizer,
    NamespaceController,
    /// The garbage collector, which has dependents to set free.
    Orphaning,
    Collector,
}

impl Hold<'_> {
    /// The object that it leads on to.
    pub(crate) fn next(self) -> Option<Id> {
        match self {
            Self::Dependent(id)
            | Self::User(id)
            | Self::Owner(id)
            | Self::Container(id)
            | Self::Awaited(id) => Some(id),
            _ => None,
        }
    }
}

impl<'a> World<'a> {
    pub(crate) fn holds(&self, id: Id) -> Vec<Hold<'a>> {
        let mut holds = Vec::new();
        match self.state(id).life {
            Life::Gone => {}
            Life::Terminating => self.finalizer_holds(id, &mut holds),
            Life::Alive => {
                self.collector_holds(id, &mut holds);
                self.container_holds(id, &mut holds);
            }
        }
        holds
    }

    fn refused(&self, id: Id, operation: Operation, by: Actor) -> Option<Hold<'a>> {
        self.refusal(id, operation, by).map(|(check, _)| Hold::Refused(check, operation, id))
    }

    fn finalizer_holds(&self, id: Id, holds: &mut Vec<Hold<'a>>) {
        let (relations, state) = (self.relations, self.state(id));
        let dependents = |picks: fn(EdgeState) -> bool| {
            let edges = relations.dependents(id).filter(move |edge| picks(self.edge_states[*edge]));
            edges
                .map(|edge| relations.edges[edge].dependent)
                .filter(|id| relations.is_collected(*id))
        };
        let builtin = relations.builtin(id);
        let is_namespace = builtin == Some(Builtin::Namespace);
        // The finalizers of a Namespace and a CRD come off through a subresource.
        let is_protected = state.protected && !is_namespace && builtin != Some(Builtin::Crd);
        let needs_update = state.orphan || state.foreground || state.foreign || is_protected;
        let refusal =
            self.refused(id, Operation::Update, Actor::Collector).filter(|_| needs_update);
        let mut rule = |component, mut found: Vec<Hold<'a>>| {
            found.extend(
                (found.is_empty() && refusal.is_none()).then_some(Hold::Stalled(component)),
            );
            holds.extend(found);
        };
        if state.foreground {
            rule(
                Component::Collector,
                dependents(|edge| edge == EdgeState::Blocking).map(Hold::Dependent).collect(),
            );
        }
        if state.orphan {
            let refused = |id| self.refused(id, Operation::Update, Actor::Collector);
            rule(
                Component::Orphaning,
                dependents(|edge| edge != EdgeState::Removed).filter_map(refused).collect(),
            );
        }
        if state.protected {
            let is_awaited = |user: &&Id| {
                self.state(**user).life != Life::Gone
                    && (!is_namespace || self.is_due_in(id, **user))
            };
            let users = relations.users(id).iter().filter(is_awaited).map(|user| Hold::User(*user));
            let apis = self.dead_apis().filter(|_| is_namespace);
            let component = match builtin {
                Some(Builtin::Namespace) => Component::NamespaceController,
                Some(Builtin::Crd) => Component::CrdFinalizer,
                _ => Component::Protection,
            };
            let refused =
                self.refused(id, Operation::Finalize, Actor::Collector).filter(|_| !is_protected);
            let users = users.filter(|_| is_namespace || refused.is_none());
            rule(component, users.chain(apis.map(Hold::ApiDown)).chain(refused).collect());
        }
        if state.running {
            let dead = relations.dead_node(id).map(|(node, fault)| Hold::Node(node, fault));
            holds.push(dead.unwrap_or(Hold::Stalled(Component::Kubelet)));
        }
        holds.extend(state.foreign.then_some(Hold::Finalizer).into_iter().chain(refusal));
        if state.foreign {
            holds.extend(self.blocker(id).map(|_| Hold::Blocked));
            holds.extend(self.awaited(id).map(Hold::Awaited));
        }
        // Their controllers mostly wait for the others, as that of a Job does for its pod to stop.
        if holds.is_empty() {
            let unplayed = relations.node(id).finalizers().iter().filter(|name| is_unplayed(name));
            holds.extend(unplayed.map(|name| Hold::OwnFinalizer(name)));
        }
    }

    /// Why the collector neither deletes a living object nor drops its references.
    pub(crate) fn collector_holds(&self, id: Id, holds: &mut Vec<Hold<'a>>) {
        let with = |class| self.references(id).filter(move |edge| self.classify(*edge) == class);
        match self.decision(id) {
            Decision::Skip => {
                holds.extend(with(ReferenceClass::Unresolvable).map(Hold::Unresolvable))
            }
            Decision::Delete(_) => {
                holds.extend(self.refused(id, Operation::Delete, Actor::Collector))
            }
            decision => {
                if decision == Decision::DropReferences {
                    holds.extend(self.refused(id, Operation::Update, Actor::Collector));
                }
                holds.extend(with(ReferenceClass::Solid).filter_map(|edge| {
                    match self.relations.edges[edge].reach {
                        Reach::Owner(owner) => Some(Hold::Owner(owner)),
                        _ => None,
                    }
                }));
            }
        }
    }

    /// Why a living object is not deleted with its Namespace, its CRD or its claim.
    fn container_holds(&self, id: Id, holds: &mut Vec<Hold<'a>>) {
        let relations = self.relations;
        holds.extend(relations.namespace(id).and_then(|namespace| {
            match self.is_due_in(namespace, id) {
                true => self.refused(id, Operation::Delete, Actor::NamespaceController),
                false => Some(Hold::Container(namespace)),
            }
        }));
        holds.extend(relations.crd(id).map(Hold::Container));
        holds.extend(relations.deleters(id).iter().map(|deleter| Hold::Container(*deleter)));
        if relations.builtin(id) == Some(Builtin::Volume) && relations.reclaims(id) {
            holds.extend(relations.users(id).iter().map(|claim| Hold::Container(*claim)));
        }
    }
}
