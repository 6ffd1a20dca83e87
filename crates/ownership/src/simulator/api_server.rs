//! The API server: what a delete does to one object, and when an object is removed.

use api_types::Propagation;

use super::{Actor, Assume, Life, Task, World};
use crate::{admission::Operation, builtin::Builtin, graph::Id};

impl World<'_> {
    /// With no `policy`, the object's own finalizers stand. Returns false if an admission check refuses.
    pub(super) fn delete(&mut self, id: Id, by: Actor, policy: Option<Propagation>) -> bool {
        let (before, builtin) = (*self.state(id), self.relations.builtin(id));
        self.can_race |= by != Actor::Operator && self.relations.is_record(id);
        if before.life == Life::Gone {
            return true;
        }
        if self.refuses(id, Operation::Delete, by) {
            return false;
        }
        let is_first = before.life == Life::Alive;
        let policy = match builtin {
            // A CRD's first delete ignores the policy, and adds the finalizer that empties it.
            Some(Builtin::Crd) if is_first => {
                self.state_mut(id).protected = true;
                None
            }
            // Deleting these again changes nothing.
            Some(Builtin::Namespace) if !is_first && before.protected => return true,
            Some(Builtin::Pod) if !is_first && before.running => return true,
            _ => policy,
        };
        let state = self.state_mut(id);
        state.life = Life::Terminating;
        state.deleted_by = state.deleted_by.or(is_first.then_some(by));
        // The policy replaces both finalizers, so `Background` strips `orphan`.
        if let Some(policy) = policy {
            state.orphan = policy == Propagation::Orphan;
            state.foreground = policy == Propagation::Foreground;
        }
        let has_changed = (state.orphan, state.foreground) != (before.orphan, before.foreground);
        self.can_race |= before.orphan || before.foreground;
        if is_first || has_changed {
            self.on_terminating(id);
        }
        true
    }

    /// Tells each controller that has a finalizer on the object.
    pub(super) fn on_terminating(&mut self, id: Id) {
        let state = *self.state(id);
        self.process_transition(id);
        if state.protected {
            self.agenda.push(match self.relations.builtin(id) {
                Some(Builtin::Namespace) => Task::EmptyNamespace(id),
                Some(Builtin::Crd) => Task::EmptyCrd(id),
                _ => Task::Unprotect(id),
            });
        }
        if state.running {
            self.agenda.push(Task::StopPod(id));
        }
        if !state.running && self.relations.builtin(id) == Some(Builtin::Pod) {
            self.release_ephemeral_claims(id);
        }
        if state.foreign && (self.operators_work || state.is_attended) {
            self.agenda.push(Task::Finalize(id));
        }
        self.delete_content_again(id);
        self.remove_if_finalized(id);
    }

    /// Sends a change to the object. Returns false if an admission check refuses; `task` is then kept for later.
    pub(super) fn update(&mut self, id: Id, task: Task) -> bool {
        let is_refused = self.refuses(id, Operation::Update, Actor::Collector);
        self.refused.extend(is_refused.then_some(task));
        !is_refused
    }

    /// Sends the request that lets a Namespace or a CRD go. If it is refused, `task` is kept for later.
    pub(super) fn may_finalize(&mut self, id: Id, task: Task) -> bool {
        let is_refused = self.refuses(id, Operation::Finalize, Actor::Collector);
        self.refused.extend(is_refused.then_some(task));
        !is_refused
    }

    /// A terminating object goes when its last finalizer does.
    pub(super) fn remove_if_finalized(&mut self, id: Id) {
        let state = self.state(id);
        let is_held =
            state.orphan || state.foreground || state.foreign || state.protected || state.running;
        if state.life != Life::Terminating || is_held {
            return;
        }
        if state.may_be_in_use {
            self.has_assumed = true;
            if self.assume == Assume::ThatItKeeps {
                return;
            }
        }
        self.state_mut(id).life = Life::Gone;
        self.process_removal(id);
        self.leave_namespace(id);
        self.leave_crd(id);
        self.release_storage(id);
        self.release_companions(id);
        self.end_waits_for(id);
        // Who comes first decides whether a request still finds this server, or this object.
        self.can_race |=
            self.relations.is_needed(id) && self.state(id).deleted_by != Some(Actor::User);
        if self.relations.lifts_refusals.has(id) {
            for task in std::mem::take(&mut self.refused) {
                task.object().into_iter().for_each(|object| self.affect(id, object));
                self.agenda.push(task);
            }
        }
    }

    /// One of `holder`'s users has gone. Returns whether a terminating holder now has none.
    pub(super) fn leave(&mut self, user: Id, holder: Id) -> bool {
        let state = self.state_mut(holder);
        state.users -= 1;
        let is_free = state.users == 0 && state.life == Life::Terminating;
        if is_free {
            self.affect(user, holder);
        }
        is_free
    }
}

impl Task {
    fn object(self) -> Option<Id> {
        match self {
            Self::Request(_) => None,
            Self::Collect(id)
            | Self::Orphan(id)
            | Self::EmptyNamespace(id)
            | Self::DeleteContent(id)
            | Self::EmptyCrd(id)
            | Self::DeleteInstance(id)
            | Self::Unprotect(id)
            | Self::Reclaim(id)
            | Self::DeleteCompanion(id)
            | Self::StopPod(id)
            | Self::Finalize(id)
            | Self::Prune(id) => Some(id),
        }
    }
}
