//! The garbage collector. It looks at an object only when one of its owners or dependents changes.

use api_types::Propagation;

use super::{Actor, EdgeState, Life, Reach, Task, World, order::Act};
use crate::{
    collector::{Decision, ReferenceClass, decide},
    graph::Id,
};

impl World<'_> {
    /// An object has become terminating, or has been given another policy.
    pub(super) fn process_transition(&mut self, id: Id) {
        let state = *self.state(id);
        if !self.relations.is_collected(id) {
            return;
        }
        self.can_race |= state.orphan || state.foreground;
        if state.orphan {
            self.agenda.push(Task::Orphan(id));
        } else if state.foreground {
            self.state_mut(id).deletes_dependents = true;
            self.enqueue_dependents(id);
            self.enqueue(id);
        }
    }

    /// An object is gone.
    pub(super) fn process_removal(&mut self, id: Id) {
        self.enqueue_dependents(id);
        self.relations
            .node(id)
            .edges()
            .for_each(|edge| self.set_edge_state(edge, EdgeState::Removed));
    }

    pub(super) fn attempt_to_delete(&mut self, id: Id) {
        let state = self.state_mut(id);
        state.is_queued = false;
        match (state.life, state.foreground) {
            (Life::Alive, _) => self.collect(id),
            (Life::Terminating, true) => self.finish_foreground_deletion(id),
            // Being deleted is a one-way trip: its references no longer matter.
            _ => {}
        }
    }

    /// What the collector would do with an object that is not being deleted.
    pub(crate) fn decision(&self, id: Id) -> Decision {
        let state = self.state(id);
        let own = match (state.orphan, state.foreground) {
            (true, _) => Propagation::Orphan,
            (_, true) => Propagation::Foreground,
            _ => Propagation::Background,
        };
        decide(self.references(id).map(|edge| self.classify(edge)), own, state.dependents > 0)
    }

    fn collect(&mut self, id: Id) {
        let (task, edges) = (Task::Collect(id), self.relations.node(id).edges());
        self.has_assumed |=
            edges.clone().any(|edge| self.relations.edges[edge].reach == Reach::Unseen);
        match self.decision(id) {
            Decision::Leave | Decision::Skip => {}
            Decision::DropReferences => {
                if self.agenda.is_turn_of(Act::DropReferences, task) && self.update(id, task) {
                    self.drop_references(id);
                }
            }
            Decision::Delete(policy) if self.agenda.is_turn_of(Act::Delete(policy), task) => {
                // So that no cycle waits for itself, it unblocks whatever might be on one.
                let is_awaited =
                    self.references(id).any(|edge| self.classify(edge) == ReferenceClass::Waiting);
                if is_awaited && self.has_dependent_in_foreground_deletion(id) {
                    if !self.update(id, task) {
                        return;
                    }
                    let has_changed =
                        edges.clone().any(|edge| self.edge_states[edge] == EdgeState::Blocking);
                    edges.for_each(|edge| self.set_edge_state(edge, EdgeState::Plain));
                    // A newer collector's delete names the version from before that patch, and fails.
                    if has_changed && self.agenda.toss() {
                        return self.agenda.push(task);
                    }
                }
                if !self.delete(id, Actor::Collector, Some(policy)) {
                    self.refused.push(task);
                }
            }
            Decision::Delete(_) => {}
        }
    }

    /// The patch goes by UID, so a solid reference is lost if one that is not has the same UID.
    fn drop_references(&mut self, id: Id) {
        let relations = self.relations;
        // Where an object has the UID, its number is quicker to compare.
        let uid = |edge: usize| {
            relations.edges[edge].by_uid.ok_or_else(|| &relations.reference(edge).uid)
        };
        let lost = self.references(id).filter(|edge| self.classify(*edge) != ReferenceClass::Solid);
        let mut lost: Vec<_> = lost.map(uid).collect();
        lost.sort_unstable();
        let edges =
            relations.node(id).edges().filter(|edge| lost.binary_search(&uid(*edge)).is_ok());
        edges.for_each(|edge| self.set_edge_state(edge, EdgeState::Removed));
    }

    fn finish_foreground_deletion(&mut self, id: Id) {
        let task = Task::Collect(id);
        if self.state(id).blockers == 0
            && self.agenda.is_turn_of(Act::FinishForeground, task)
            && self.update(id, task)
        {
            self.let_dependents_look(id);
            self.remove_foreground_finalizer(id);
        }
    }

    /// The dependents were queued before their owner, and finishing takes it three requests. So a
    /// dependent with no other owner reads that one in time. One with several may be busy.
    fn let_dependents_look(&mut self, owner: Id) {
        let relations = self.relations;
        for edge in
            relations.dependents(owner).filter(|_| !self.agenda.is_unlikely()).collect::<Vec<_>>()
        {
            let dependent = relations.edges[edge].dependent;
            let state = self.state(dependent);
            if state.is_queued
                && state.life == Life::Alive
                && relations.node(dependent).edges().len() == 1
            {
                self.collect(dependent);
            }
        }
    }

    pub(crate) fn remove_foreground_finalizer(&mut self, id: Id) {
        self.state_mut(id).foreground = false;
        self.remove_if_finalized(id);
    }

    /// Takes the owner's references off its dependents, and then `orphan` off the owner.
    pub(super) fn orphan_dependents(&mut self, id: Id) {
        let (relations, task) = (self.relations, Task::Orphan(id));
        let mut is_done = true;
        for edge in relations.dependents(id) {
            let dependent = relations.edges[edge].dependent;
            if self.edge_states[edge] != EdgeState::Removed && relations.is_collected(dependent) {
                self.affect(id, dependent);
                if relations.readopts(id, dependent) {
                    continue;
                }
                self.state_mut(id).has_orphaned = true;
                match self.update(dependent, task) {
                    true => self.set_edge_state(edge, EdgeState::Removed),
                    false => is_done = false,
                }
            }
        }
        if is_done && self.update(id, task) {
            self.state_mut(id).orphan = false;
            self.drop_orphaned_slices(id);
            self.remove_if_finalized(id);
        }
    }

    fn has_dependent_in_foreground_deletion(&self, id: Id) -> bool {
        self.relations.dependents(id).any(|edge| {
            self.edge_states[edge] != EdgeState::Removed
                && self.state(self.relations.edges[edge].dependent).deletes_dependents
        })
    }

    /// Removes a reference, or only its `blockOwnerDeletion`.
    pub(super) fn set_edge_state(&mut self, edge: usize, to: EdgeState) {
        let (from, wired) = (self.edge_states[edge], &self.relations.edges[edge]);
        if from == EdgeState::Removed {
            return;
        }
        self.edge_states[edge] = to;
        let Some(owner) = wired.by_uid.filter(|_| self.relations.is_collected(wired.dependent))
        else {
            return;
        };
        let state = self.state_mut(owner);
        state.dependents -= u32::from(to == EdgeState::Removed);
        state.blockers -= u32::from(from == EdgeState::Blocking);
        if from == EdgeState::Blocking && state.blockers == 0 && state.deletes_dependents {
            self.affect(wired.dependent, owner);
            self.enqueue(owner);
        }
    }

    fn enqueue_dependents(&mut self, id: Id) {
        let relations = self.relations;
        for edge in relations.dependents(id) {
            if self.edge_states[edge] != EdgeState::Removed {
                self.affect(id, relations.edges[edge].dependent);
                self.enqueue(relations.edges[edge].dependent);
            }
        }
    }

    pub(super) fn enqueue(&mut self, id: Id) {
        if self.relations.is_collected(id)
            && !std::mem::replace(&mut self.state_mut(id).is_queued, true)
        {
            // It reads each owner in turn, and a look that is under way has to end first.
            let is_slow =
                self.state(id).life == Life::Alive && self.relations.node(id).edges().len() > 1;
            self.agenda.push_within(Task::Collect(id), if is_slow { 4 } else { 2 });
        }
    }
}
