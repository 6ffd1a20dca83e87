//! Every other controller. Each takes its finalizer off, after whatever `operators` knows it to do.

use api_types::Propagation;

use super::{Actor, Assume, EdgeState, Life, Relations, Task, World, sparse::Sparse};
use crate::{
    ClusterState,
    builtin::Builtin,
    graph::Id,
    operators::{self, Blocker, Context, Destruction, Teardown},
};

/// The teardown of each object that has a known finalizer, and the same relations from the other end.
#[derive(Default)]
pub(super) struct Teardowns {
    of: Sparse<Teardown>,
    deleters: Sparse<Vec<Id>>,
    waiters: Sparse<Vec<Id>>,
    wipers: Sparse<Vec<Id>>,
    /// The objects whose teardowns can go on once this object's has begun, or once it is gone.
    followers: Sparse<Vec<Id>>,
    records: Sparse<()>,
    /// What a teardown with [`Teardown::later`] waits for in turn, each with its group if it has one.
    sequences: Sparse<Vec<(Id, Option<usize>)>>,
}

/// How far a teardown has come through its sequence.
#[derive(Clone, Copy, Default)]
pub(super) struct Progress {
    /// So many objects at its start are known to be gone.
    passed: usize,
    /// The last group whose deletes were sent.
    sent: Option<usize>,
}

impl Teardowns {
    pub(super) fn new(cluster: &ClusterState) -> Self {
        let (mut all, mut context) = (Self::default(), Context::new(cluster));
        for node in cluster.objects().filter(|it| !it.finalizers().is_empty()) {
            let Some(teardown) = operators::teardown(&mut context, node) else { continue };
            teardown.deletes.iter().for_each(|it| all.deleters.entry(*it).push(node.id));
            teardown.waits_for.iter().for_each(|it| all.waiters.entry(*it).push(node.id));
            for destruction in &teardown.destroys {
                if let Destruction::Host(host) = destruction {
                    all.wipers.entry(*host).push(node.id);
                }
            }
            let detached = match teardown.blocker {
                Some(Blocker::Detached(host)) if host != node.id => Some(host),
                _ => None,
            };
            for leader in
                teardown.follows.into_iter().chain(detached).chain(teardown.gives_up_without)
            {
                all.followers.entry(leader).push(node.id);
            }
            teardown.records.iter().for_each(|it| *all.records.entry(*it) = ());
            if !teardown.later.is_empty() {
                let first = teardown.waits_for.iter().filter(|it| !teardown.is_later(**it));
                let later = teardown.later.iter().enumerate();
                let later =
                    later.flat_map(|(place, group)| group.iter().map(move |it| (*it, Some(place))));
                all.sequences.entry(node.id).extend(first.map(|it| (*it, None)).chain(later));
            }
            *all.of.entry(node.id) = teardown;
        }
        all
    }

    /// The objects that any teardown cannot do without.
    pub(super) fn needed(&self) -> impl Iterator<Item = Id> {
        self.of.iter().flat_map(|(_, it)| it.needs.iter().copied().chain(it.gives_up_without))
    }
}

impl Relations<'_> {
    pub(crate) fn teardown(&self, id: Id) -> Option<&Teardown> {
        self.teardowns.of.get(id)
    }

    /// Whether the object's teardown can delete objects outside its own namespace.
    pub(crate) fn tears_down_elsewhere(&self, id: Id) -> bool {
        let node = self.node(id);
        self.teardown(id).is_some_and(|teardown| {
            operators::recreators().any(|rule| rule.is_for(node.resource()))
                || teardown.deletes.iter().any(|it| self.node(*it).namespace() != node.namespace())
        })
    }

    /// Whether the owner's controller undoes the orphaning of this dependent.
    pub(super) fn readopts(&self, owner: Id, dependent: Id) -> bool {
        let readopts = self.teardown(owner).and_then(|it| it.readopts);
        readopts.is_some_and(|it| it(self.node(dependent).resource()))
    }

    /// Whether another teardown can go on once this object's has begun, or once it is gone.
    pub(super) fn is_followed(&self, id: Id) -> bool {
        self.teardowns.followers.has(id)
    }

    /// Whether it is one of any teardown's [records](Teardown::records).
    pub(super) fn is_record(&self, id: Id) -> bool {
        self.teardowns.records.has(id)
    }

    /// Each object that has a teardown.
    pub(crate) fn all_teardowns(&self) -> impl Iterator<Item = (Id, &Teardown)> {
        self.teardowns.of.iter()
    }

    /// The objects whose deletion can take this one along.
    pub(crate) fn takers(&self, id: Id) -> impl Iterator<Item = Id> {
        let owners = self.node(id).edges().filter_map(|edge| self.edges[edge].by_uid);
        let is_volume = self.builtin(id) == Some(Builtin::Volume) && self.reclaims(id);
        let claims = self.users(id).iter().filter(move |_| is_volume);
        let containers =
            [self.namespace(id), self.crd(id), self.principal(id)].into_iter().flatten();
        owners.chain(containers).chain(self.deleters(id).iter().chain(claims).copied())
    }

    /// Walks upwards from these objects, nearest first. It visits each object that could take or wipe
    /// one that it has reached, with that one. Gives all that it has reached.
    pub(crate) fn walk_up(&self, mut reached: Vec<Id>, mut visit: impl FnMut(Id, Id)) -> Vec<Id> {
        let (mut is_reached, mut place) = (vec![false; self.cluster.graph.len()], 0);
        reached.iter().for_each(|id| is_reached[*id as usize] = true);
        while let Some(&id) = reached.get(place) {
            for taker in self.takers(id).chain(self.wipers(id)) {
                visit(taker, id);
                if !std::mem::replace(&mut is_reached[taker as usize], true) {
                    reached.push(taker);
                }
            }
            place += 1;
        }
        reached
    }

    /// The objects whose deletion erases this host's or volume's data, although it may stay.
    fn wipers(&self, id: Id) -> impl Iterator<Item = Id> {
        let is_erased = self.builtin(id) == Some(Builtin::Volume)
            && self
                .cluster
                .details
                .volumes
                .get(self.node(id).name())
                .is_some_and(|it| !it.is_retained());
        let claims = self.users(id).iter().filter(move |_| is_erased);
        self.teardowns.wipers.list(id).iter().chain(claims).copied()
    }

    /// The objects whose controllers delete this one when they are deleted.
    pub(crate) fn deleters(&self, id: Id) -> &[Id] {
        self.teardowns.deleters.list(id)
    }
}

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
        let Some(teardown) = self.relations.teardown(id).filter(|_| self.state(id).foreign) else {
            return self.remove_foreign_finalizers(id);
        };
        let has_given_up =
            teardown.gives_up_without.is_some_and(|it| self.state(it).life == Life::Gone);
        if has_given_up {
            return self.remove_foreign_finalizers(id);
        }
        let blocker = self.blocker(id);
        // The other controllers of an object do not wait for a finalizer that has none.
        let starts = teardown.starts_despite_blocker
            || blocker.as_ref().is_none_or(|it| matches!(it, Blocker::NoController(_)));
        if starts && !std::mem::replace(&mut self.state_mut(id).is_torn_down, true) {
            let is_gone = |it: &Id| self.state(*it).life == Life::Gone;
            let has_forgotten =
                !teardown.records.is_empty() && teardown.records.iter().all(is_gone);
            let deletes = if has_forgotten { &teardown.regardless } else { &teardown.deletes };
            let first = deletes.iter().filter(|it| !teardown.is_later(**it));
            first.for_each(|other| self.delete_for(id, *other));
            self.wake_followers(id);
        }
        if let Some((passed, due)) = self.due_group(id) {
            let before = self.progress.insert(id, Progress { passed, sent: due });
            if let Some(group) = due.filter(|_| before.unwrap_or_default().sent != due) {
                teardown.later[group].iter().for_each(|other| self.delete_for(id, *other));
            }
        }
        if blocker.is_none() && self.state(id).awaited == 0 && self.leader(id).is_none() {
            self.has_assumed |= teardown.is_release_unsure;
            if !teardown.is_release_unsure || self.assume == Assume::ThatItKeeps {
                teardown.releases.iter().for_each(|dependent| self.release(*dependent, id));
            }
            self.remove_foreign_finalizers(id);
        }
    }

    fn delete_for(&mut self, deleter: Id, id: Id) {
        // Flux sends its deletes one after the other, so what another teardown needs may last
        // until that has used it. A controller that waits sends them all at once.
        let waits = self.relations.teardown(deleter).is_some_and(|it| !it.waits_for.is_empty());
        let times = if self.relations.is_needed(id) && !waits { 6 } else { 2 };
        self.affect(deleter, id);
        self.agenda.push_within(Task::Prune(id), times);
    }

    /// The place in its sequence of the first object that is left, and its group of [`Teardown::later`].
    fn due_group(&self, id: Id) -> Option<(usize, Option<usize>)> {
        let sequence =
            self.relations.teardowns.sequences.get(id).filter(|_| self.state(id).is_torn_down)?;
        let passed = self.progress.get(&id).map_or(0, |it| it.passed);
        let place =
            (passed..sequence.len()).find(|it| self.state(sequence[*it].0).life != Life::Gone)?;
        Some((place, sequence[place].1))
    }

    /// The object that this one [follows](Teardown::follows), while its teardown has yet to begin.
    pub(crate) fn leader(&self, id: Id) -> Option<Id> {
        let leader = self.relations.teardown(id)?.follows?;
        let state = self.state(leader);
        (state.life != Life::Gone && !state.is_torn_down).then_some(leader)
    }

    /// The objects for which this one's teardown is waiting now.
    pub(super) fn awaited(&self, id: Id) -> impl Iterator<Item = Id> {
        let teardown = self.relations.teardown(id).filter(|_| self.state(id).is_torn_down);
        let due = self.due_group(id).and_then(|(_, group)| group);
        let awaited = teardown.into_iter().flat_map(move |teardown| {
            teardown.waits_for.iter().copied().filter(move |it| match self.state(*it).life {
                Life::Alive => {
                    !teardown.is_later(*it)
                        || due.is_some_and(|group| teardown.later[group].binary_search(it).is_ok())
                }
                life => life == Life::Terminating,
            })
        });
        awaited.chain(self.leader(id))
    }

    fn wake_followers(&mut self, id: Id) {
        for &follower in self.relations.teardowns.followers.list(id) {
            let state = self.state(follower);
            if state.life == Life::Terminating && (self.operators_work || state.is_attended) {
                self.affect(id, follower);
                self.agenda.push(Task::Finalize(follower));
            }
        }
    }

    /// The policy with which an operator deletes the object for one of its [`Relations::deleters`].
    pub(super) fn pruning_policy(&self, id: Id) -> Propagation {
        let relations = self.relations;
        let deleter = relations.deleters(id).iter().find(|it| self.state(**it).is_torn_down);
        deleter.and_then(|it| relations.teardown(*it)?.policy).unwrap_or(Propagation::Background)
    }

    pub(super) fn prune(&mut self, id: Id) {
        let policy = self.pruning_policy(id);
        if self.state(id).life == Life::Alive && !self.delete(id, Actor::Operator, Some(policy)) {
            self.refused.push(Task::Prune(id));
        }
    }

    /// A record of this object's teardown that something else than that teardown may have deleted.
    pub(crate) fn endangered_record(&self, id: Id) -> Option<Id> {
        let relations = self.relations;
        let is_endangered = |it: &Id| {
            let mut others = relations.takers(*it).filter(|taker| *taker != id);
            self.state(*it).is_named || others.any(|it| self.is_going(it))
        };
        relations.teardown(id)?.records.iter().copied().find(is_endangered)
    }

    /// Why the object's controllers cannot go on with its teardown.
    pub(crate) fn blocker(&self, id: Id) -> Option<Blocker> {
        let teardown = self
            .relations
            .teardown(id)
            .filter(|_| !self.state(id).is_attended && !self.is_outlasting)?;
        let lost = teardown
            .needs
            .iter()
            .find(|it| self.state(**it).life == Life::Gone)
            .map(|it| self.relations.node(*it));
        let is_shut_out = teardown.needs_live_namespace
            && self.relations.namespace(id).is_some_and(|it| self.is_going(it));
        // A machine has nothing more to deprovision once its detached host is gone.
        let is_over = |it: &Blocker| matches!(it, Blocker::Detached(host) if self.state(*host).life == Life::Gone);
        (teardown.blocker.clone().filter(|it| !is_over(it)))
            .or(lost.map(|it| Blocker::Missing(it.resource().kind.clone(), it.key())))
            .or(is_shut_out.then_some(Blocker::NamespaceTerminating))
    }

    fn release(&mut self, dependent: Id, owner: Id) {
        let relations = self.relations;
        for edge in relations
            .node(dependent)
            .edges()
            .filter(|it| relations.edges[*it].by_uid == Some(owner))
        {
            self.affect(owner, dependent);
            self.set_edge_state(edge, EdgeState::Removed);
        }
    }

    fn remove_foreign_finalizers(&mut self, id: Id) {
        if self.update(id, Task::Finalize(id)) {
            self.state_mut(id).foreign = false;
            self.remove_if_finalized(id);
        }
    }

    /// An object is gone.
    pub(super) fn end_waits_for(&mut self, id: Id) {
        self.wake_followers(id);
        for &waiter in self.relations.teardowns.waiters.list(id) {
            let later = self.relations.teardown(waiter).into_iter().flat_map(|it| &it.later);
            let (later, state) = (later.map(Vec::len).sum(), self.state_mut(waiter));
            state.awaited -= 1;
            if state.awaited as usize <= later && state.is_torn_down {
                self.affect(id, waiter);
                self.agenda.push(Task::Finalize(waiter));
            }
        }
    }
}
