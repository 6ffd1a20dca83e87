//! The root causes. Each has a file that says how it is found, how its remedy is simulated, and
//! what is reported of it.

pub mod api_service;
pub mod awaited;
pub mod blocked;
pub mod conversion;
pub(super) mod deadlock;
pub mod finalizer;
pub(super) mod guarded;
pub mod host;
pub(super) mod in_use;
pub(super) mod namespace_gone;
pub(super) mod node;
pub(super) mod not_deleted;
pub(super) mod own_finalizer;
pub(super) mod paused;
pub(super) mod policy;
pub mod protected;
pub(super) mod recreated;
pub mod reference;
pub(super) mod refusal;
pub mod stalled;
pub mod webhook;

use std::collections::HashMap;

use api_types::{Name, Target};

use super::{found::Found, search::Phase};
use crate::{
    ClusterState,
    admission::Refusal,
    builtin::Builtin,
    command::Command,
    details::{NodeFault, ServiceFault},
    graph::{Id, Node},
    simulator::{Relations, World},
};

/// What is wrong, with the commands that end it.
pub enum Problem {
    WebhookDown(webhook::WebhookDown),
    ConversionWebhookDown(conversion::ConversionWebhookDown),
    ApiServiceDown(api_service::ApiServiceDown),
    /// The conditions of this Namespace quote a failure that nothing else explains.
    DeleteRefused {
        namespace: Id,
        failure: String,
    },
    /// A ValidatingAdmissionPolicy refuses the requests, or is written for just such objects.
    PolicyRefuses {
        is_sure: bool,
    },
    Protected(protected::Protected),
    /// The objects' namespace does not exist, so the API server refuses every change to them.
    NamespaceGone {
        create: Command,
    },
    Paused {
        /// The annotation that pauses it. With none, `spec.paused` does.
        annotation: Option<String>,
        /// Whether its controller is known to stop for that.
        is_sure: bool,
        unpause: Command,
    },
    Blocked(blocked::Blocked),
    Awaited(awaited::StillThere),
    DependentsRecreated {
        delete_in_background: Vec<Command>,
    },
    FaultyReference(reference::FaultyReference),
    Guarded {
        refusal: Refusal,
        unlink: Vec<Command>,
    },
    /// The dependent that is at fault blocks this owner, which in turn waits for it.
    Deadlock {
        owner: Id,
        unblock: Command,
    },
    /// A pod names a claim, or a claim is bound to a volume.
    InUse {
        is_pod: bool,
        delete: Vec<Command>,
    },
    NodeDown {
        fault: NodeFault,
        force: Vec<Command>,
    },
    HostNotDeprovisioned(host::HostNotDeprovisioned),
    FinalizerPending(finalizer::FinalizerPending),
    /// One of Kubernetes' own finalizers, whose controller is not simulated, with the policies and
    /// webhook configurations that see its removal.
    OwnFinalizer(String, Vec<Target>),
    Stalled(stalled::Stall),
    NotDeleted,
    OwnerCycle,
}

/// The Service of a webhook or an API. Its UID is empty if it was not seen.
pub struct Server {
    pub service: Target,
    pub fault: Option<ServiceFault>,
}

impl Server {
    fn new(cluster: &ClusterState, service: &Name) -> Self {
        let fault = cluster.details.service_fault(service);
        Self { service: cluster.target(Builtin::Service, service), fault }
    }
}

pub(super) trait Rule<'a> {
    /// Whether the obstacle is real when it is met in this phase. Most of what holds an object in
    /// the cluster as it was seen is work that Kubernetes is still doing.
    fn counts_in(&self, phase: Phase) -> bool {
        phase == Phase::AtRest
    }

    /// Changes the world as the advised commands would, for one object that the obstacle holds.
    fn apply_remedy(&self, _world: &mut World<'a>, _held: Id) {}

    /// The thing at fault, and what to report of it.
    fn explain(&self, context: &Context<'_, 'a>, held: &[Id]) -> (Target, Problem);
}

/// What a rule can look at once the search has ended.
pub(super) struct Context<'c, 'a> {
    pub relations: &'a Relations<'a>,
    /// The cluster as it was read.
    pub seen: &'c World<'a>,
    /// The cluster once every remedy has been applied.
    pub mended: &'c World<'a>,
    pub found: &'c Found<'a>,
    /// The obstacles that hold each object directly.
    pub holders: HashMap<Id, Vec<&'c Obstacle<'a>>>,
    pub has_pauses: bool,
}

impl<'a> Context<'_, 'a> {
    fn nodes(&self, ids: &[Id]) -> impl Iterator<Item = Node<'a>> {
        ids.iter().map(|id| self.relations.node(*id))
    }

    fn holders(&self, id: Id) -> impl Iterator<Item = &Obstacle<'a>> {
        self.holders.get(&id).into_iter().flatten().copied()
    }

    fn target(&self, id: Id) -> Target {
        self.relations.node(id).target()
    }
}

macro_rules! obstacles {
    ($($name:ident($rule:ty),)*) => {
        /// Objects that equal obstacles hold are reported together.
        #[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
        pub(super) enum Obstacle<'a> {
            $($name($rule),)*
        }

        impl<'a> Obstacle<'a> {
            pub(super) fn rule(&self) -> &dyn Rule<'a> {
                match self {
                    $(Self::$name(rule) => rule,)*
                }
            }
        }

        $(impl<'a> From<$rule> for Obstacle<'a> {
            fn from(rule: $rule) -> Self {
                Self::$name(rule)
            }
        })*
    };
}

// They are listed in the order in which to mend them: first what would refuse the other remedies,
// and last the finalizers and the components that have only to catch up.
obstacles! {
    NamespaceGone(namespace_gone::NamespaceGone<'a>),
    Webhook(webhook::DeadWebhook),
    Conversion(conversion::DeadConversion),
    Api(api_service::ApiDown<'a>),
    Refusal(refusal::QuotedFailure),
    Policy(policy::Policy<'a>),
    Protection(protected::Protection),
    Paused(paused::Paused),
    Blocked(blocked::Block),
    Recreated(recreated::Recreated),
    Reference(reference::Fault<'a>),
    Guard(guarded::Guard),
    Deadlock(deadlock::Deadlock),
    User(in_use::User),
    Awaited(awaited::Awaited),
    Node(node::DeadNode<'a>),
    Host(host::BusyHost),
    Finalizer(finalizer::Finalizer<'a>),
    OwnFinalizer(own_finalizer::OwnFinalizer<'a>),
    Stalled(stalled::Stalled),
    Root(not_deleted::Root),
    Ring(not_deleted::Ring),
}
