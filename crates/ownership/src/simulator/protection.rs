//! The two admission policies of `delete-guard`. They are known by their label, and their CEL is
//! not evaluated.

use api_types::{Meta, Propagation, Query};

use super::{Actor, World};
use crate::{
    ClusterState,
    admission::{Refuser, selects},
    clusterctl::DELETE_FOR_MOVE,
    collector::Decision,
    details::Metadata,
    graph::Node,
    guard::BindingSpec,
    protection::{self, Deletes, LienSet, LienSetSpec, PROTECT, ProtectedName},
    wants::Wants,
};

pub(crate) enum Protection<'a> {
    Labels,
    Liens(Vec<&'a LienSetSpec>),
}

impl<'a> Protection<'a> {
    /// `None` if the policy is not one of the two, or its parameters were not read.
    pub(crate) fn of(
        cluster: &'a ClusterState,
        policy: &Meta,
        binding: &BindingSpec,
    ) -> Option<Self> {
        let details = &cluster.details;
        match policy.labels.get(protection::POLICY)? {
            protection::FOR_LABELS => Some(Self::Labels),
            protection::FOR_LIENS => {
                let is_read = cluster.catalog.type_of(LienSet::resource()).is_none()
                    || details.has(&Query::all(LienSet::resource(), ""));
                let is_its = |set: &&LienSet| {
                    selects(&binding.param_ref.selector, Some(&set.metadata.labels)) == Some(true)
                };
                let sets = details.lien_sets.iter().filter(is_its).map(|it| &it.spec);
                is_read.then(|| Self::Liens(sets.collect()))
            }
            _ => None,
        }
    }

    fn lien(&self, node: Node<'_>) -> Option<(Deletes, &'a [ProtectedName])> {
        let Self::Liens(sets) = self else { return None };
        sets.iter().filter_map(|it| it.get(node.uid())).min()
    }

    /// Whether the object has the label, or a lien.
    pub(super) fn concerns(&self, cluster: &ClusterState, node: Node<'_>) -> bool {
        match self {
            Self::Labels => {
                cluster.details.metadata(node.uid()).is_some_and(|it| it.labels.contains(PROTECT))
            }
            Self::Liens(_) => self.lien(node).is_some(),
        }
    }

    pub(super) fn refuses(&self, world: &World<'_>, node: Node<'_>, by: Actor) -> bool {
        let cluster = world.relations.cluster;
        let is_moving = |it: &Metadata| it.annotations.contains(DELETE_FOR_MOVE);
        let applies = match self.lien(node) {
            Some((deletes, _)) => deletes.include(world.policy_of(by, node)),
            None => matches!(self, Self::Labels) && self.concerns(cluster, node),
        };
        applies
            && !world.is_going(node.id)
            && !cluster.details.metadata(node.uid()).is_some_and(is_moving)
    }

    pub(crate) fn refuser(&self, node: Node<'_>) -> Refuser {
        self.lien(node).map_or(Refuser::Protected, |(deletes, protected)| Refuser::Lien {
            protected: protected.into(),
            deletes,
        })
    }

    /// Asks for what its answer about this object rests on. Few objects have the label, so it asks
    /// for those that do.
    pub(crate) fn want(&self, cluster: &ClusterState, node: Node<'_>, wants: &mut Wants) {
        if matches!(self, Self::Labels) {
            wants.add(Query::all(node.resource(), node.namespace()).labels(PROTECT).metadata());
        }
        if let Some((_, protected)) = self.lien(node) {
            wants.add(node.query().metadata());
            protected
                .iter()
                .filter_map(|it| it.query(&cluster.catalog))
                .for_each(|it| wants.add(it));
        }
    }
}

impl World<'_> {
    /// The propagation policy with which this actor deletes the object.
    fn policy_of(&self, by: Actor, node: Node<'_>) -> Propagation {
        match (by, self.decision(node.id)) {
            (Actor::User, _) => self.request.1,
            (Actor::Collector, Decision::Delete(policy)) => policy,
            (Actor::Operator, _) => self.pruning_policy(node.id),
            _ => Propagation::Background,
        }
    }
}
