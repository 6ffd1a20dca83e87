//! The garbage collector. It looks at an object only when one of its owners or dependents changes.

use super::{Actor, Life, Reach, Task, Tie, World, order::Act};
use crate::{
    collector::{Decision, Propagation, Standing, decide},
    graph::Id,
};

impl World<'_> {
    /// An object has become terminating, or has been given another policy.
    pub(super) fn process_transition(&mut self, id: Id) {
        let state = *self.state(id);
        if !self.wiring.is_collected(id) {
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
        self.wiring.node(id).edges().for_each(|edge| self.untie(edge, Tie::Removed));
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
        decide(self.references(id).map(|edge| self.standing(edge)), own, state.dependents > 0)
    }

    fn collect(&mut self, id: Id) {
        let (task, edges) = (Task::Collect(id), self.wiring.node(id).edges());
        self.has_assumed |=
            edges.clone().any(|edge| self.wiring.edges[edge].reach == Reach::Unseen);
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
                    self.references(id).any(|edge| self.standing(edge) == Standing::Waiting);
                if is_awaited && self.has_dependent_in_foreground_deletion(id) {
                    if !self.update(id, task) {
                        return;
                    }
                    let has_changed = edges.clone().any(|edge| self.ties[edge] == Tie::Blocks);
                    edges.for_each(|edge| self.untie(edge, Tie::Holds));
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
        let wiring = self.wiring;
        // Where an object has the UID, its number is quicker to compare.
        let uid =
            |edge: usize| wiring.edges[edge].by_uid.ok_or_else(|| &wiring.reference(edge).uid);
        let lost = self.references(id).filter(|edge| self.standing(*edge) != Standing::Solid);
        let mut lost: Vec<_> = lost.map(uid).collect();
        lost.sort_unstable();
        let edges = wiring.node(id).edges().filter(|edge| lost.binary_search(&uid(*edge)).is_ok());
        edges.for_each(|edge| self.untie(edge, Tie::Removed));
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
        let wiring = self.wiring;
        for edge in
            wiring.dependents(owner).filter(|_| !self.agenda.is_unlikely()).collect::<Vec<_>>()
        {
            let dependent = wiring.edges[edge].dependent;
            let state = self.state(dependent);
            if state.is_queued
                && state.life == Life::Alive
                && wiring.node(dependent).edges().len() == 1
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
        let (wiring, task) = (self.wiring, Task::Orphan(id));
        let mut is_done = true;
        for edge in wiring.dependents(id) {
            let dependent = wiring.edges[edge].dependent;
            if self.ties[edge] != Tie::Removed && wiring.is_collected(dependent) {
                self.affect(id, dependent);
                self.state_mut(id).has_orphaned = true;
                match self.update(dependent, task) {
                    true => self.untie(edge, Tie::Removed),
                    false => is_done = false,
                }
            }
        }
        if is_done && self.update(id, task) {
            self.state_mut(id).orphan = false;
            self.remove_if_finalized(id);
        }
    }

    fn has_dependent_in_foreground_deletion(&self, id: Id) -> bool {
        self.wiring.dependents(id).any(|edge| {
            self.ties[edge] != Tie::Removed
                && self.state(self.wiring.edges[edge].dependent).deletes_dependents
        })
    }

    /// Removes a reference, or only its `blockOwnerDeletion`.
    pub(super) fn untie(&mut self, edge: usize, to: Tie) {
        let (from, wired) = (self.ties[edge], &self.wiring.edges[edge]);
        if from == Tie::Removed {
            return;
        }
        self.ties[edge] = to;
        let Some(owner) = wired.by_uid.filter(|_| self.wiring.is_collected(wired.dependent)) else {
            return;
        };
        let state = self.state_mut(owner);
        state.dependents -= u32::from(to == Tie::Removed);
        state.blockers -= u32::from(from == Tie::Blocks);
        if from == Tie::Blocks && state.blockers == 0 && state.deletes_dependents {
            self.affect(wired.dependent, owner);
            self.enqueue(owner);
        }
    }

    fn enqueue_dependents(&mut self, id: Id) {
        let wiring = self.wiring;
        for edge in wiring.dependents(id) {
            if self.ties[edge] != Tie::Removed {
                self.affect(id, wiring.edges[edge].dependent);
                self.enqueue(wiring.edges[edge].dependent);
            }
        }
    }

    pub(super) fn enqueue(&mut self, id: Id) {
        if self.wiring.is_collected(id)
            && !std::mem::replace(&mut self.state_mut(id).is_queued, true)
        {
            // It reads each owner in turn, and a look that is under way has to end first.
            let is_slow =
                self.state(id).life == Life::Alive && self.wiring.node(id).edges().len() > 1;
            self.agenda.push_within(Task::Collect(id), if is_slow { 4 } else { 2 });
        }
    }
}
