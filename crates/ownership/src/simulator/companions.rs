//! What Kubernetes deletes along with an object, although no reference ties the two: a Service's
//! Endpoints, and a ServiceAccount's token Secrets.

use std::collections::HashMap;

use super::{Actor, Relations, Task, World};
use crate::{
    ClusterState,
    builtin::Builtin,
    details::TOKEN_OF,
    graph::{Id, Node},
};

/// The companions of each object that has any.
pub(super) fn of(cluster: &ClusterState) -> HashMap<Id, Vec<Id>> {
    let mut companions = HashMap::<_, Vec<_>>::new();
    for node in cluster.graph.nodes() {
        if let Some(principal) = principal(cluster, node) {
            companions.entry(principal).or_default().push(node.id);
        }
    }
    companions
}

fn principal(cluster: &ClusterState, node: Node<'_>) -> Option<Id> {
    let resource = node.resource();
    let (builtin, name) = match (&*resource.group, &*resource.plural) {
        ("", "endpoints") => (Builtin::Service, node.name()),
        ("", "secrets") => {
            let annotations = &cluster.details.metadata(node.uid())?.annotations;
            (Builtin::ServiceAccount, annotations.get(TOKEN_OF)?.as_str())
        }
        _ => return None,
    };
    Some(cluster.graph.named(builtin.resource(), node.namespace(), name)?.id)
}

impl Relations<'_> {
    /// The object that this one is a companion of.
    pub(crate) fn principal(&self, id: Id) -> Option<Id> {
        principal(self.cluster, self.node(id))
    }
}

impl World<'_> {
    /// An object is gone.
    pub(super) fn release_companions(&mut self, id: Id) {
        for &companion in self.relations.companions.get(&id).into_iter().flatten() {
            self.affect(id, companion);
            self.agenda.push(Task::DeleteCompanion(companion));
        }
    }

    pub(super) fn delete_companion(&mut self, id: Id) {
        let is_token = self.relations.builtin(id) == Some(Builtin::Secret);
        self.delete(id, if is_token { Actor::TokenController } else { Actor::ApiServer }, None);
    }
}
