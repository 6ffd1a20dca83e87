//! Why an object has not gone: the rules that cannot fire.

use super::{Actor, Gate, Life, Reach, Tie, World};
use crate::{
    admission::Operation,
    builtin::Builtin,
    collector::{Decision, Standing},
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
    /// A gate refuses this operation.
    Refused(&'a Gate<'a>, Operation),
    /// Its node, and what is wrong with that.
    Node(&'a str, &'static str),
    /// The namespace controller cannot discover this API group.
    ApiDown(&'a str),
    /// One of Kubernetes' own finalizers whose controller is not played.
    OwnFinalizer(&'a str),
    /// Nothing keeps this controller from acting. No run ends with that.
    Idle(Idler),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Idler {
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
            Self::Dependent(id) | Self::User(id) | Self::Owner(id) | Self::Container(id) => {
                Some(id)
            }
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
        self.refusal(id, operation, by).map(|(gate, _)| Hold::Refused(gate, operation))
    }

    fn finalizer_holds(&self, id: Id, holds: &mut Vec<Hold<'a>>) {
        let (wiring, state) = (self.wiring, self.state(id));
        let dependents = |tie: fn(Tie) -> bool| {
            let edges = wiring.dependents(id).filter(move |edge| tie(self.ties[*edge]));
            edges.map(|edge| wiring.edges[edge].dependent).filter(|id| wiring.is_collected(*id))
        };
        let builtin = wiring.builtin(id);
        let is_namespace = builtin == Some(Builtin::Namespace);
        // The finalizers of a Namespace and a CRD come off through a subresource.
        let is_protected = state.protected && !is_namespace && builtin != Some(Builtin::Crd);
        let needs_update = state.orphan || state.foreground || state.foreign || is_protected;
        let refusal =
            self.refused(id, Operation::Update, Actor::Collector).filter(|_| needs_update);
        let mut rule = |idler, mut found: Vec<Hold<'a>>| {
            found.extend((found.is_empty() && refusal.is_none()).then_some(Hold::Idle(idler)));
            holds.extend(found);
        };
        if state.foreground {
            rule(
                Idler::Collector,
                dependents(|tie| tie == Tie::Blocks).map(Hold::Dependent).collect(),
            );
        }
        if state.orphan {
            let refused = |id| self.refused(id, Operation::Update, Actor::Collector);
            rule(
                Idler::Orphaning,
                dependents(|tie| tie != Tie::Removed).filter_map(refused).collect(),
            );
        }
        if state.protected {
            let is_awaited = |user: &&Id| {
                self.state(**user).life != Life::Gone
                    && (!is_namespace || self.is_due_in(id, **user))
            };
            let users = wiring.users(id).iter().filter(is_awaited).map(|user| Hold::User(*user));
            let apis = wiring
                .inventory
                .catalog
                .unavailable()
                .filter(|_| is_namespace && !self.discovery_works);
            let idler = match builtin {
                Some(Builtin::Namespace) => Idler::NamespaceController,
                Some(Builtin::Crd) => Idler::CrdFinalizer,
                _ => Idler::Protection,
            };
            let refused =
                self.refused(id, Operation::Finalize, Actor::Collector).filter(|_| !is_protected);
            let users = users.filter(|_| is_namespace || refused.is_none());
            rule(idler, users.chain(apis.map(Hold::ApiDown)).chain(refused).collect());
        }
        if state.running {
            let dead = wiring.dead_node(id).map(|(node, fault)| Hold::Node(node, fault));
            holds.push(dead.unwrap_or(Hold::Idle(Idler::Kubelet)));
        }
        holds.extend(state.foreign.then_some(Hold::Finalizer).into_iter().chain(refusal));
        // Their controllers mostly wait for the others, as that of a Job does for its pod to stop.
        if holds.is_empty() {
            let unplayed = wiring.node(id).finalizers().iter().filter(|name| is_unplayed(name));
            holds.extend(unplayed.map(|name| Hold::OwnFinalizer(name)));
        }
    }

    /// Why the collector neither deletes a living object nor drops its references.
    pub(crate) fn collector_holds(&self, id: Id, holds: &mut Vec<Hold<'a>>) {
        let with =
            |standing| self.references(id).filter(move |edge| self.standing(*edge) == standing);
        match self.decision(id) {
            Decision::Skip => holds.extend(with(Standing::Unresolvable).map(Hold::Unresolvable)),
            Decision::Delete(_) => {
                holds.extend(self.refused(id, Operation::Delete, Actor::Collector))
            }
            decision => {
                if decision == Decision::DropReferences {
                    holds.extend(self.refused(id, Operation::Update, Actor::Collector));
                }
                holds.extend(with(Standing::Solid).filter_map(|edge| {
                    match self.wiring.edges[edge].reach {
                        Reach::Owner(owner) => Some(Hold::Owner(owner)),
                        _ => None,
                    }
                }));
            }
        }
    }

    /// Why a living object is not deleted with its Namespace, its CRD or its claim.
    fn container_holds(&self, id: Id, holds: &mut Vec<Hold<'a>>) {
        let wiring = self.wiring;
        holds.extend(wiring.namespace(id).and_then(
            |namespace| match self.is_due_in(namespace, id) {
                true => self.refused(id, Operation::Delete, Actor::NamespaceController),
                false => Some(Hold::Container(namespace)),
            },
        ));
        holds.extend(wiring.crd(id).map(Hold::Container));
        if wiring.builtin(id) == Some(Builtin::Volume) && wiring.reclaims(id) {
            holds.extend(wiring.users(id).iter().map(|claim| Hold::Container(*claim)));
        }
    }
}
