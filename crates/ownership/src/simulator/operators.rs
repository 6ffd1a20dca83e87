//! Every other controller. All that is known of them is that they take their finalizers off.

use super::{Life, Task, World};
use crate::graph::Id;

impl World<'_> {
    /// Until this is called, no finalizer comes off but Kubernetes' own.
    pub(crate) fn let_operators_work(&mut self) {
        self.operators_work = true;
        for &id in &self.touched {
            let state = &self.states[id as usize];
            if state.life == Life::Terminating && state.foreign {
                self.agenda.push(Task::Finalize(id));
            }
        }
    }

    pub(super) fn finalize(&mut self, id: Id) {
        if self.update(id, Task::Finalize(id)) {
            self.state_mut(id).foreign = false;
            self.remove_if_finalized(id);
        }
    }
}
