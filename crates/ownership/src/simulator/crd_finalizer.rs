//! The CRD finalizer. It deletes every object of a terminating CRD, from inside the API server, so
//! no admission applies to those. It gives no policy, so each object's own finalizers stand.

use super::{Actor, Life, Task, World};
use crate::graph::Id;

impl World<'_> {
    pub(super) fn empty_crd(&mut self, crd: Id) {
        // It starts by writing a condition.
        if !self.may_finalize(crd, Task::EmptyCrd(crd)) {
            return;
        }
        for &id in self.relations.users(crd) {
            if self.state(id).life != Life::Gone {
                self.affect(crd, id);
                self.agenda.push(Task::DeleteInstance(id));
            }
        }
        if self.state(crd).users == 0 {
            self.state_mut(crd).protected = false;
            self.remove_if_finalized(crd);
        }
    }

    pub(super) fn delete_instance(&mut self, id: Id) {
        self.delete(id, Actor::CrdFinalizer, None);
    }

    pub(super) fn leave_crd(&mut self, id: Id) {
        if let Some(crd) = self.relations.crd(id)
            && self.leave(id, crd)
        {
            self.agenda.push(Task::EmptyCrd(crd));
        }
    }
}
