//! The root causes, as values. Objects with equal obstacles are told once.

use crate::{graph::Id, remedy::Remedy, simulator::Component};

/// In the order in which to mend them: first what would refuse the other remedies, last the
/// finalizers and the controllers that have only to catch up.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Obstacle<'a> {
    /// The place of its check.
    Webhook(usize),
    /// The name of the CRD whose conversion webhook does not answer.
    Conversion(String),
    /// An API group that does not answer discovery.
    ApiDown(&'a str),
    /// The conditions of this Namespace quote a refusal that nothing else explains.
    Refusal(Id),
    /// This object is paused.
    Paused(Id),
    /// This owner's blocking dependents were created after its deletion began.
    Recreated(Id),
    /// A faulty reference, by its remedy, the dependent's type, and its `apiVersion` and `kind`.
    Reference(Remedy, u32, &'a str, &'a str),
    /// The place of the guard's check.
    Guarded(usize),
    /// Objects wait for each other, and this dependent can stop blocking this owner.
    Deadlock(Id, Id),
    /// This pod names a claim, or this claim is bound to a volume.
    InUse(Id),
    /// A node, and what is wrong with it.
    Node(&'a str, &'static str),
    /// bmh-ownerref holds a machine for this host.
    Host(Id),
    /// A finalizer on objects of one type, and what is known of its controller.
    Finalizer(u32, &'a str, Controller),
    /// One of Kubernetes' own finalizers whose controller is not played.
    OwnFinalizer(&'a str),
    Stalled(Component),
    /// This object has no owner, and nobody has deleted it.
    NotDeleted(Id),
    /// Owners that keep each other alive, by one of them.
    OwnerCycle(Id),
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Controller {
    pub state: ControllerState,
    pub evidence: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum ControllerState {
    /// This workload is there.
    Installed(Id),
    ScaledToZero(Id),
    /// What it takes to tell could not be read, or many workloads fit.
    Unknown,
    Gone,
}
