//! What Kubernetes deletes along with an object, although no reference ties the two: a Service's
//! Endpoints, and a ServiceAccount's token Secrets.

use std::collections::HashMap;

use super::{Actor, Task, Wiring, World};
use crate::{
    Inventory,
    builtin::Builtin,
    details::TOKEN_OF,
    graph::{Id, Node},
};

/// The companions of each object that has any.
pub(super) fn of(inventory: &Inventory) -> HashMap<Id, Vec<Id>> {
    let mut companions = HashMap::<_, Vec<_>>::new();
    for node in inventory.graph.nodes() {
        if let Some(principal) = principal(inventory, node) {
            companions.entry(principal).or_default().push(node.id);
        }
    }
    companions
}

fn principal(inventory: &Inventory, node: Node<'_>) -> Option<Id> {
    let resource = node.resource();
    let (builtin, name) = match (&*resource.group, &*resource.plural) {
        ("", "endpoints") => (Builtin::Service, node.name()),
        ("", "secrets") => {
            let annotations = &inventory.details.metadata(node.uid())?.annotations;
            (Builtin::ServiceAccount, annotations.get(TOKEN_OF)?.as_str())
        }
        _ => return None,
    };
    Some(inventory.graph.named(builtin.resource(), node.namespace(), name)?.id)
}

impl Wiring<'_> {
    /// The object that this one is a companion of.
    pub(crate) fn principal(&self, id: Id) -> Option<Id> {
        principal(self.inventory, self.node(id))
    }
}

impl World<'_> {
    /// An object is gone.
    pub(super) fn release_companions(&mut self, id: Id) {
        for &companion in self.wiring.companions.get(&id).into_iter().flatten() {
            self.affect(id, companion);
            self.agenda.push(Task::DeleteCompanion(companion));
        }
    }

    pub(super) fn delete_companion(&mut self, id: Id) {
        let is_token = self.wiring.builtin(id) == Some(Builtin::Secret);
        self.delete(id, if is_token { Actor::TokenController } else { Actor::ApiServer }, None);
    }
}
