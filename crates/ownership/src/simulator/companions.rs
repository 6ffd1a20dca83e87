//! What Kubernetes deletes along with an object, although no reference ties the two: a Service's
//! Endpoints, a ServiceAccount's token Secrets, a Node's pods, and the attachments of a claim's volume.
//! An operator that cleans up with no finalizer does so in the same way.

use super::{Actor, Relations, Task, World, sparse::Sparse};
use crate::{
    ClusterState,
    builtin::Builtin,
    details::{Details, TOKEN_OF},
    graph::{Id, Node},
    operators,
};

/// The companions of each object that has any. `used` are the claims that a pod uses.
pub(super) fn of(cluster: &ClusterState, used: &Sparse<()>) -> Sparse<Vec<Id>> {
    let mut companions = Sparse::<Vec<_>>::default();
    let ClusterState { graph, details, .. } = cluster;
    let mut add =
        |plural: &str,
         builtin: Builtin,
         name: &dyn for<'n> Fn(Node<'n>, &'n Details) -> Option<&'n str>| {
            for node in graph.of_types(|it| it.group.is_empty() && it.plural == plural) {
                let principal = name(node, details)
                    .and_then(|it| graph.named(builtin.resource(), node.namespace(), it));
                principal.inspect(|it| companions.entry(it.id).push(node.id));
            }
        };
    add("endpoints", Builtin::Service, &|node, _| Some(node.name()));
    add("pods", Builtin::Node, &|node, details| Some(&details.pods.get(node.uid())?.node));
    add("secrets", Builtin::ServiceAccount, &|node, details| {
        details.metadata(node.uid())?.annotations.get(TOKEN_OF)
    });
    for (principal, companion) in operators::companions(cluster) {
        companions.entry(principal).push(companion);
    }
    // A volume is detached once its pods are gone, and the claim goes only after those.
    for (name, attachments) in &cluster.details.attachments {
        let claim = cluster.details.volumes.get(name).and_then(|it| it.claim_ref.as_ref());
        let claim = claim
            .and_then(|it| cluster.graph.named(Builtin::Claim.resource(), &it.namespace, &it.name));
        for claim in claim.filter(|it| used.has(it.id)).iter() {
            let ids = attachments.iter().filter_map(|it| Some(cluster.find(&it.uid)?.id));
            companions.entry(claim.id).extend(ids);
        }
    }
    companions
}

impl Relations<'_> {
    /// The object that this one is a companion of.
    pub(crate) fn principal(&self, id: Id) -> Option<Id> {
        let pairs = || {
            self.companions
                .iter()
                .flat_map(|(principal, all)| all.iter().map(move |it| (*it, principal)))
                .collect()
        };
        self.principals.get_or_init(pairs).get(&id).copied()
    }
}

impl World<'_> {
    /// An object is gone.
    pub(super) fn release_companions(&mut self, id: Id) {
        for &companion in self.relations.companions.list(id) {
            self.affect(id, companion);
            self.agenda.push(Task::DeleteCompanion(companion));
        }
    }

    /// The controller of EndpointSlices deletes those that a Service has orphaned, if a finalizer
    /// keeps that Service until it looks again.
    pub(super) fn drop_orphaned_slices(&mut self, id: Id) {
        let relations = self.relations;
        if relations.builtin(id) == Some(Builtin::Service) && self.state(id).foreign {
            let dependents = relations.dependents(id).map(|edge| relations.edges[edge].dependent);
            for slice in
                dependents.filter(|it| relations.builtin(*it) == Some(Builtin::EndpointSlice))
            {
                self.agenda.push(Task::DeleteCompanion(slice));
            }
        }
    }

    pub(super) fn delete_companion(&mut self, id: Id) {
        let actor = match self.relations.builtin(id) {
            Some(Builtin::Secret) => Actor::TokenController,
            Some(Builtin::Pod) => Actor::PodCollector,
            Some(Builtin::EndpointSlice) => Actor::EndpointsController,
            Some(Builtin::VolumeAttachment) => Actor::AttachDetachController,
            _ if self.relations.cluster.api_server_deletes_endpoints() => Actor::ApiServer,
            _ => Actor::EndpointsController,
        };
        if !self.delete(id, actor, None) {
            self.refused.push(Task::DeleteCompanion(id));
        } else if actor == Actor::PodCollector {
            self.force_pod_to_stop(id);
        }
    }
}
