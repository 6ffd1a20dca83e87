//! A person's remedies. `why` plays each one that it advises, to see what holds the deletion next.

use api_types::Propagation;

use super::{Actor, AdmissionCheck, EdgeState, Life, Task, World};
use crate::{
    admission::Operation,
    collector::{Decision, ReferenceClass},
    graph::Id,
};

impl World<'_> {
    /// The object's controllers are started or unblocked, and do their work.
    pub(crate) fn attend(&mut self, id: Id) {
        self.state_mut(id).is_attended = true;
        if self.state(id).life == Life::Terminating {
            self.agenda.push(Task::Finalize(id));
        }
    }

    /// Deletes in the background. Of an object in foreground deletion, that ends the wait.
    pub(crate) fn delete_by_hand(&mut self, id: Id) {
        self.delete(id, Actor::User, Some(Propagation::Background));
    }

    pub(crate) fn open(&mut self, check: &AdmissionCheck<'_>) {
        self.opened.push(check.place);
        self.refused.drain(..).for_each(|task| self.agenda.push(task));
    }

    /// Plays on from a run that has ended, as if every node, webhook, API and operator that holds it
    /// up had come back, and every terminating claim had lost its pods. Guards and policies stay.
    pub(crate) fn outlast_stalls(&mut self) {
        let (relations, opened, discovery_works) =
            (self.relations, self.opened.len(), self.discovery_works);
        self.discovery_works = true;
        relations.checks.iter().filter(|it| it.webhook().is_some()).for_each(|it| self.open(it));
        self.refused.drain(..).for_each(|task| self.agenda.push(task));
        self.is_outlasting = true;
        for id in self.touched.clone() {
            if self.state(id).life == Life::Terminating {
                self.on_terminating(id);
            }
        }
        self.run();
        self.opened.truncate(opened);
        (self.discovery_works, self.is_outlasting) = (discovery_works, false);
    }

    /// Whether a run that has ended leaves anything terminating, or any request to be sent again.
    pub(crate) fn has_stalled(&self) -> bool {
        let is_stuck =
            |id: &Id| self.state(*id).is_affected && self.state(*id).life == Life::Terminating;
        !self.refused.is_empty() || self.touched.iter().any(is_stuck)
    }

    /// Every API answers discovery again.
    pub(crate) fn mend_discovery(&mut self, namespace: Id) {
        self.discovery_works = true;
        self.agenda.push(Task::EmptyNamespace(namespace));
    }

    /// Makes each of the object's references lead to the object that has its UID.
    /// With `keeps`, the references whose owners are going are removed.
    pub(crate) fn mend_references(&mut self, id: Id, keeps: bool) {
        self.mended.insert(id, None);
        self.enqueue(id);
        if keeps {
            return self.unlink(id);
        }
        let is_awaited = self.references(id).any(|it| self.classify(it) == ReferenceClass::Waiting);
        if let Decision::Delete(policy) = self.decision(id)
            && is_awaited
            && self.refusal(id, Operation::Delete, Actor::Collector).is_none()
        {
            self.mended.insert(id, Some(policy));
        }
    }

    /// The delete that an owner was waiting for when the object's references were mended.
    pub(crate) fn delete_owed_since_mending(&self, id: Id) -> Option<Propagation> {
        *self.mended.get(&id)?
    }

    /// Removes the object's references that are not solid.
    pub(crate) fn unlink(&mut self, id: Id) {
        self.state_mut(id);
        let edges: Vec<_> =
            self.references(id).filter(|it| self.classify(*it) != ReferenceClass::Solid).collect();
        edges.into_iter().for_each(|edge| self.set_edge_state(edge, EdgeState::Removed));
    }

    /// Takes `blockOwnerDeletion` off the object's references to this owner.
    pub(crate) fn unblock(&mut self, id: Id, owner: Id) {
        self.state_mut(id);
        let relations = self.relations;
        let edges =
            relations.node(id).edges().filter(|edge| relations.edges[*edge].by_uid == Some(owner));
        edges.for_each(|edge| self.set_edge_state(edge, EdgeState::Plain));
    }
}
