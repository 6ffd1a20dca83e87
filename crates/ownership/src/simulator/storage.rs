//! The protection finalizers: a claim stays while a pod names it, and a volume while it is bound.
//! A volume whose reclaim policy is `Delete` goes with its claim.

use super::{Actor, Task, World};
use crate::{builtin::Builtin, graph::Id};

impl World<'_> {
    pub(super) fn unprotect(&mut self, id: Id) {
        let is_free = self.state(id).users == 0
            || self.is_outlasting && self.relations.builtin(id) == Some(Builtin::Claim);
        if is_free && self.update(id, Task::Unprotect(id)) {
            self.state_mut(id).protected = false;
            self.remove_if_finalized(id);
        }
    }

    pub(super) fn reclaim(&mut self, volume: Id) {
        if !self.delete(volume, Actor::Provisioner, None) {
            self.refused.push(Task::Reclaim(volume));
        }
    }

    /// An object is gone.
    pub(super) fn release_storage(&mut self, id: Id) {
        match self.relations.builtin(id) {
            Some(Builtin::Pod) => self.release_claims(id, false),
            Some(Builtin::Claim) => self.release_volume(id),
            _ => {}
        }
    }

    /// A pod that is being deleted has stopped.
    pub(super) fn release_ephemeral_claims(&mut self, pod: Id) {
        if !std::mem::replace(&mut self.state_mut(pod).has_released, true) {
            self.release_claims(pod, true);
        }
    }

    fn release_claims(&mut self, pod: Id, ephemeral: bool) {
        for &(claim, _) in self.relations.claims(pod).iter().filter(|claim| claim.1 == ephemeral) {
            if self.leave(pod, claim) {
                self.agenda.push(Task::Unprotect(claim));
            }
        }
    }

    fn release_volume(&mut self, claim: Id) {
        let Some(volume) = self.relations.volume(claim) else { return };
        if self.leave(claim, volume) {
            self.agenda.push(Task::Unprotect(volume));
        }
        if self.relations.reclaims(volume) {
            self.affect(claim, volume);
            self.agenda.push(Task::Reclaim(volume));
        }
    }
}

impl super::Relations<'_> {
    /// Whether this volume is deleted once its claim is gone.
    pub(crate) fn reclaims(&self, volume: Id) -> bool {
        self.reclaimed.has(volume)
    }
}
