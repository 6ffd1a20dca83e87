//! What a delete would also have to name in order to be clean.

use std::collections::{BTreeSet, HashSet};

use crate::{
    ClusterState,
    builtin::Builtin,
    graph::{Id, Node},
    impact::{Impact, ServiceUser, Warning},
};

/// The objects that stay and would break, and those that would make a deleted object again. Where
/// an object has a controller, this gives that instead. A delete that names them too may be clean.
pub fn left_out(cluster: &ClusterState, impact: &Impact) -> Vec<Id> {
    let ClusterState { details, graph, .. } = cluster;
    let user = |user: &ServiceUser| match user {
        ServiceUser::Webhook { kind, configuration } => {
            let mut all = details.webhooks.iter().map(|it| &it.configuration);
            let found = all.find(|it| it.0.resource().kind == *kind && it.1 == *configuration);
            cluster.find(&found?.2)
        }
        ServiceUser::Api(name) => {
            cluster.find(&details.api_services.iter().find(|it| it.name == *name)?.uid)
        }
        // Deleting a CRD would take all of its objects.
        ServiceUser::Conversion(_) => None,
    };
    let nodes = |ids: &[Id]| Vec::from_iter(ids.iter().map(|id| graph.node(*id)));
    let broken = impact.warnings.iter().flat_map(|warning| match warning {
        Warning::FinalizerOutlivesController(it) if it.survive => nodes(&it.objects),
        Warning::ServiceLost { users, .. } => users.iter().filter_map(user).collect(),
        Warning::InUse { users, .. } => nodes(users),
        _ => Vec::new(),
    });
    // Deleting a Kustomization that lists the object would take all else that it lists.
    let makers = impact.stages.made_again.iter();
    let makers = makers.filter_map(|(id, _)| controller(cluster, graph.node(*id)));
    let holds_data = |it: &Node<'_>| {
        use Builtin::{Claim, Crd, Namespace, Volume};
        matches!(Builtin::of(it.resource()), Some(Claim | Volume | Namespace | Crd))
    };
    let topmost = |node| {
        let mut seen = HashSet::new();
        let chain = std::iter::successors(Some(node), |it| controller(cluster, *it));
        chain.take_while(|it| !impact.dooms(it.id) && seen.insert(it.id)).last()
    };
    let objects = broken.chain(makers).filter_map(topmost).filter(|it| !holds_data(it));
    Vec::from_iter(BTreeSet::from_iter(objects.map(|it| it.id)))
}

fn controller<'a>(cluster: &'a ClusterState, node: Node<'_>) -> Option<Node<'a>> {
    cluster.find(&node.references().find(|it| it.controller == Some(true))?.uid)
}
