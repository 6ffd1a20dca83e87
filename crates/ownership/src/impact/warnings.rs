//! What a delete would break or lose, beyond the objects that it deletes.

mod finalizers;
mod in_use;
mod losses;
mod services;

use std::collections::BTreeMap;

use api_types::Name;
pub use finalizers::{ControllerEnd, Outlived};
pub use losses::Takes;
pub(crate) use losses::of as losses;
pub use services::ServiceUser;

use super::{Impact, Unchecked};
use crate::{
    ClusterState,
    admission::Refusal,
    builtin::Builtin,
    controllers::Controllers,
    graph::{Id, Node},
    operators::External,
    simulator::{Relations, World},
};

pub enum Warning {
    FinalizerOutlivesController(Box<Outlived>),
    /// A Service goes, or the only `workload` behind it does, and these `users` stay.
    ServiceLost {
        service: Name,
        workload: Option<Id>,
        users: Vec<ServiceUser>,
    },
    /// An object is deleted while these pods, workloads, claims or volumes stay and need it.
    InUse {
        object: Id,
        users: Vec<Id>,
    },
    /// The API server refuses the user's own requests for these objects.
    DeleteRefused {
        objects: Vec<Id>,
        refusal: Refusal,
    },
    /// A claim goes, and its volume is deleted or else recycled.
    VolumeDeleted {
        claim: Id,
        volume: Id,
        bytes: u64,
        is_recycled: bool,
    },
    /// These BareMetalHosts lose their installed systems.
    HostDeprovisioned(Vec<Id>),
    /// The controllers of these objects destroy the things of these names outside the cluster.
    ExternalDeleted {
        objects: Vec<Id>,
        kind: External,
        names: Vec<String>,
    },
}

impl Warning {
    /// Whether it tells of a loss, which can be just what the user means, and not of a fault.
    pub fn is_loss(&self) -> bool {
        matches!(
            self,
            Self::VolumeDeleted { .. } | Self::HostDeprovisioned(_) | Self::ExternalDeleted { .. }
        )
    }

    /// The hosts or the volume whose data it says is lost.
    pub(crate) fn wiped(&self) -> &[Id] {
        match self {
            Self::HostDeprovisioned(hosts) => hosts,
            Self::VolumeDeleted { volume, .. } => std::slice::from_ref(volume),
            _ => &[],
        }
    }

    /// The objects that it is about. A lost Service is given by its name instead.
    pub fn objects(&self) -> &[Id] {
        match self {
            Self::FinalizerOutlivesController(it) => &it.objects,
            Self::ServiceLost { .. } => &[],
            Self::InUse { object, .. } | Self::VolumeDeleted { claim: object, .. } => {
                std::slice::from_ref(object)
            }
            Self::DeleteRefused { objects, .. }
            | Self::HostDeprovisioned(objects)
            | Self::ExternalDeleted { objects, .. } => objects,
        }
    }
}

/// Looks at the end of the plainest run, and collects the warnings.
struct Judge<'j, 'a> {
    cluster: &'a ClusterState,
    relations: &'a Relations<'a>,
    world: &'j World<'a>,
    impact: &'j Impact,
    /// It also collects the reads that the warnings rest on.
    controllers: &'j mut Controllers<'a>,
    warnings: Vec<Warning>,
    unchecked: Vec<Unchecked>,
    reaches_far: bool,
}

pub(super) fn add<'a>(world: &World<'a>, controllers: &mut Controllers<'a>, impact: &mut Impact) {
    let (relations, cluster) = (world.relations, world.relations.cluster);
    let (warnings, unchecked, reaches_far) = Default::default();
    let mut judge =
        Judge { cluster, relations, world, impact, controllers, warnings, unchecked, reaches_far };
    judge.finalizers();
    let needs_conversions = judge.services();
    judge.in_use();
    judge.refusals();
    judge.losses();
    let Judge { warnings, unchecked, reaches_far, .. } = judge;
    impact.warnings = warnings;
    impact.unchecked.extend(unchecked);
    impact.reaches_far |= reaches_far;
    impact.asked_for.extend(needs_conversions.then(|| Builtin::Crd.resource().clone()));
}

impl<'j, 'a> Judge<'j, 'a> {
    fn goes(&self, id: Id) -> bool {
        self.impact.dooms(id)
    }

    fn uid_goes(&self, uid: &str) -> bool {
        self.cluster.find(uid).is_some_and(|node| self.goes(node.id))
    }

    /// Whether the object is alive, and the delete leaves it so.
    fn stays(&self, node: Node<'_>) -> bool {
        node.deleted_at().is_none() && !self.goes(node.id)
    }

    fn going(&self) -> impl Iterator<Item = Node<'a>> + use<'j, 'a> {
        let relations = self.relations;
        self.impact.doomed().map(move |id| relations.node(id))
    }

    fn refusals(&mut self) {
        let mut groups = BTreeMap::<_, Vec<_>>::new();
        for (id, refusal) in self.world.refused_requests.iter().filter(|(_, it)| it.is_sure) {
            groups.entry(refusal).or_default().push(*id);
        }
        let warning = |(refusal, objects): (&Refusal, _)| Warning::DeleteRefused {
            objects,
            refusal: refusal.clone(),
        };
        self.warnings.extend(groups.into_iter().map(warning));
    }
}
