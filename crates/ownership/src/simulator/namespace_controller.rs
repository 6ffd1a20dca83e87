//! The namespace controller. It deletes all that is in a terminating namespace, in the background,
//! whatever owns or guards it.

use api_types::Propagation;

use super::{Actor, Life, Task, World};
use crate::{builtin::Builtin, graph::Id};

impl<'a> World<'a> {
    pub(super) fn empty_namespace(&mut self, namespace: Id) {
        for &id in self.relations.users(namespace) {
            self.can_race |= self.relations.is_record(id);
            if self.state(id).life != Life::Gone {
                self.affect(namespace, id);
                if self.is_due_in(namespace, id) {
                    self.agenda.push(Task::DeleteContent(id));
                }
            }
        }
        // It cannot call a namespace empty while any API does not answer discovery.
        let is_empty = self.state(namespace).users == 0;
        if is_empty && self.dead_apis().next().is_some() {
            self.refused.push(Task::EmptyNamespace(namespace));
        } else if is_empty && self.may_finalize(namespace, Task::EmptyNamespace(namespace)) {
            self.state_mut(namespace).protected = false;
            self.remove_if_finalized(namespace);
        }
    }

    /// The API groups that do not answer discovery now.
    pub(super) fn dead_apis(&self) -> impl Iterator<Item = &'a str> {
        let is_gone = |id: Id| self.state(id).life == Life::Gone;
        let (relations, works) = (self.relations, self.discovery_works);
        let is_removed =
            move |group: &str| relations.apis.iter().any(|it| it.group == group && is_gone(it.api));
        let down =
            relations.cluster.catalog.unavailable().filter(move |it| !works && !is_removed(it));
        let lost = relations.apis.iter().filter(move |it| {
            !self.is_outlasting && !is_gone(it.api) && it.server.is_lost(self) != Some(false)
        });
        down.chain(lost.map(|it| it.group))
    }

    /// Pods go first, and nothing else until they are gone, unless the delete of one is refused.
    pub(crate) fn is_due_in(&self, namespace: Id, id: Id) -> bool {
        let state = self.state(namespace);
        let waits_for_pods = self.relations.cluster.pods_go_first()
            && state.pods > 0
            && !state.has_refused_pod
            && self.relations.builtin(id) != Some(Builtin::Pod);
        state.life == Life::Terminating && state.protected && !waits_for_pods
    }

    pub(super) fn delete_content(&mut self, id: Id) {
        if !self.delete(id, Actor::NamespaceController, Some(Propagation::Background)) {
            self.refused.push(Task::DeleteContent(id));
            // The controller counts no remaining pods after an error, and goes on to the other types.
            if self.relations.builtin(id) == Some(Builtin::Pod)
                && let Some(namespace) = self.relations.namespace(id)
                && !std::mem::replace(&mut self.state_mut(namespace).has_refused_pod, true)
            {
                self.agenda.push(Task::EmptyNamespace(namespace));
            }
        }
    }

    /// It goes round until the namespace is empty, so no other policy lasts there.
    pub(super) fn delete_content_again(&mut self, id: Id) {
        let state = self.state(id);
        if (state.orphan || state.foreground)
            && self.relations.namespace(id).is_some_and(|namespace| self.is_due_in(namespace, id))
        {
            self.agenda.push(Task::DeleteContent(id));
        }
    }

    pub(super) fn leave_namespace(&mut self, id: Id) {
        let Some(namespace) = self.relations.namespace(id) else { return };
        let is_empty = self.leave(id, namespace);
        let is_pod = self.relations.builtin(id) == Some(Builtin::Pod);
        let state = self.state_mut(namespace);
        state.pods -= u32::from(is_pod);
        if is_empty || is_pod && state.pods == 0 && state.life == Life::Terminating {
            self.affect(id, namespace);
            self.agenda.push(Task::EmptyNamespace(namespace));
        }
    }
}
