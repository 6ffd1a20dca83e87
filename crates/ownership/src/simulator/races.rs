//! The parts of a delete that end alike in every order of events, and so need only be played once.
//!
//! The objects that a run has deleted fall into groups that nothing ties to each other. In a group of
//! *tame* objects, nothing orphans, refuses or depends on a server, so whatever has deleted an object
//! in that run does so in any other, sooner or later. Another order can then only end differently if
//! objects wait for each other for ever, and that takes a cycle among the waits that are possible.

use api_types::Propagation;

use super::{Life, Reach, Relations, World};
use crate::{builtin::Builtin, graph::Id};

/// What is known of each object after one run.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Fate {
    /// That run has left it alive.
    Lives,
    /// That run has deleted it, and another could end differently for it.
    Open,
    /// Every order removes it, and either all of them or none before the operators act.
    Settled,
}

/// Why an object could still be there when nothing moves any more.
#[derive(Clone, Copy)]
enum Stall {
    /// Nothing has deleted it.
    Undeleted,
    Terminating,
    /// It is terminating, and waits for something else than its dependents.
    Held,
}

use Stall::{Held, Terminating, Undeleted};

#[derive(Clone, Copy, Default)]
struct Group {
    is_open: bool,
    waits_in_foreground: bool,
    needs_an_operator: bool,
}

impl World<'_> {
    /// Call it at the end of a run of one delete in which nothing was assumed.
    pub(crate) fn fates(&self) -> Vec<Fate> {
        let relations = self.relations;
        let going = Vec::from_iter(self.going());
        let mut leaders = Leaders(Vec::from_iter(0..self.states.len() as Id));
        let mut open = Vec::new();
        for &id in &going {
            let mut is_tame = self.is_tame(id);
            for other in relations.below(id) {
                match self.is_going(other) {
                    true => leaders.join(id, other),
                    false => is_tame = false,
                }
            }
            open.extend((!is_tame).then_some(id));
        }
        let mut groups = vec![Group::default(); self.states.len()];
        open.into_iter().for_each(|id| groups[leaders.of(id) as usize].is_open = true);
        for &id in &going {
            let group = &mut groups[leaders.of(id) as usize];
            group.needs_an_operator |= relations.kept_states()[id as usize].foreign;
            group.waits_in_foreground |= self.request.1 == Propagation::Foreground
                && self.state(id).is_named
                && relations.dependents(id).next().is_some();
            // Whether an owner waits for that operator can depend on the order.
            group.is_open |= group.needs_an_operator && group.waits_in_foreground;
        }
        let tame = going.iter().copied().filter(|id| !groups[leaders.of(*id) as usize].is_open);
        for id in self.behind_cycles(&Vec::from_iter(tame)) {
            groups[leaders.of(id) as usize].is_open = true;
        }
        let mut fates = vec![Fate::Lives; self.states.len()];
        for id in going {
            let is_open = groups[leaders.of(id) as usize].is_open;
            fates[id as usize] = if is_open { Fate::Open } else { Fate::Settled };
        }
        fates
    }

    fn is_tame(&self, id: Id) -> bool {
        let (relations, before) = (self.relations, &self.relations.kept_states()[id as usize]);
        let is_sound = |edge: usize| {
            let edge = &relations.edges[edge];
            edge.by_uid.is_some_and(|owner| edge.reach == Reach::Owner(owner))
        };
        let can_be_emptied = || {
            let mut servers = relations.apis.iter().flat_map(|it| it.server.objects());
            before.protected && self.discovery_works && !servers.any(|it| self.is_going(it))
        };
        self.state(id).life == Life::Gone
            && before.life == Life::Alive
            && !(before.orphan || before.foreground || self.request.1 == Propagation::Orphan)
            && relations.is_collected(id)
            && relations.node(id).edges().all(is_sound)
            && !relations.is_needed(id)
            && !relations.is_followed(id)
            && self.endangered_record(id).is_none()
            && !relations.lifts_refusals.has(id)
            && !relations.checks_at(id).any(|check| check.may_refuse(self, id))
            && (relations.builtin(id) != Some(Builtin::Namespace) || can_be_emptied())
            && relations.teardown(id).is_none_or(|it| {
                let home = relations.namespace(id).filter(|_| it.needs_live_namespace);
                let mut needed = it.needs.iter().chain(&it.gives_up_without).chain(&home);
                it.blocker.is_none()
                    && it.follows.is_none()
                    && it.releases.is_empty()
                    && it.policy != Some(Propagation::Orphan)
                    && !needed.any(|it| self.is_going(*it))
            })
    }

    /// Those of these objects with a stall that is on a cycle of causes, or is the cause of one.
    fn behind_cycles(&self, objects: &[Id]) -> Vec<Id> {
        let all =
            || objects.iter().flat_map(|id| [Undeleted, Terminating, Held].map(|it| (*id, it)));
        let mut effects = vec![[0u32; 3]; self.states.len()];
        all().for_each(|it| self.causes(it, |id, stall| effects[id as usize][stall as usize] += 1));
        let is_free = |(id, stall): &(Id, Stall)| effects[*id as usize][*stall as usize] == 0;
        let mut free = Vec::from_iter(all().filter(is_free));
        while let Some(next) = free.pop() {
            self.causes(next, |id, stall| {
                let left = &mut effects[id as usize][stall as usize];
                *left -= 1;
                free.extend((*left == 0).then_some((id, stall)));
            });
        }
        objects.iter().copied().filter(|id| effects[*id as usize] != [0; 3]).collect()
    }

    /// Visits each stall that could be the cause of this one. A tame object's has no other cause.
    fn causes(&self, (id, stall): (Id, Stall), mut visit: impl FnMut(Id, Stall)) {
        let (relations, builtin) = (self.relations, self.relations.builtin(id));
        let mut cause = |other: Id, stall: Stall, applies: bool| {
            if applies && self.is_going(other) {
                visit(other, stall);
            }
        };
        match (stall, relations.namespace(id).filter(|it| self.is_going(*it))) {
            // An owner in foreground deletion has its dependents deleted or set free.
            (Terminating, _) => {
                cause(id, Held, true);
                let dependents = relations.dependents(id).map(|it| relations.edges[it].dependent);
                dependents.for_each(|it| cause(it, Terminating, true));
            }
            (Held, _) => {
                for &user in relations.users(id) {
                    cause(user, Terminating, true);
                    cause(
                        user,
                        Undeleted,
                        matches!(builtin, Some(Builtin::Claim | Builtin::Volume)),
                    );
                }
                let Some(teardown) = relations.teardown(id) else { return };
                for &awaited in &teardown.waits_for {
                    cause(awaited, Terminating, true);
                    cause(awaited, Undeleted, teardown.deletes.binary_search(&awaited).is_err());
                }
            }
            (Undeleted, _) if self.state(id).is_named => {}
            // Pods go first.
            (Undeleted, Some(namespace)) => {
                cause(namespace, Undeleted, true);
                cause(namespace, Held, builtin != Some(Builtin::Pod));
            }
            (Undeleted, None) => {
                relations.takers(id).for_each(|it| cause(it, Undeleted, true));
                let owners = relations.node(id).edges().filter_map(|it| relations.edges[it].by_uid);
                owners.for_each(|it| cause(it, Held, true));
                for &deleter in relations.deleters(id) {
                    cause(
                        deleter,
                        Held,
                        relations.teardown(deleter).is_some_and(|it| it.is_later(id)),
                    );
                }
                let claims =
                    relations.users(id).iter().filter(|_| builtin == Some(Builtin::Volume));
                claims
                    .copied()
                    .chain(relations.principal(id))
                    .for_each(|it| cause(it, Terminating, true));
            }
        }
    }
}

impl Relations<'_> {
    /// The objects that this one takes along, waits for or goes by.
    fn below(&self, id: Id) -> impl Iterator<Item = Id> {
        let dependents = self.dependents(id).map(|edge| self.edges[edge].dependent);
        let teardown = self.teardown(id).into_iter();
        let handled =
            teardown.flat_map(|it| it.deletes.iter().chain(&it.waits_for).chain(&it.records));
        let others = self.users(id).iter().chain(self.companions.list(id)).chain(handled).copied();
        dependents.chain(others).chain(self.volume(id).filter(|it| self.reclaims(*it)))
    }

    /// Whether these fates hold in an order that deletes this object too.
    pub(crate) fn leaves_settled(&self, fates: &[Fate], id: Id) -> bool {
        fates[id as usize] != Fate::Lives
            || !self.is_needed(id) && self.below(id).all(|it| fates[it as usize] != Fate::Settled)
    }
}

/// For each object, one that is in its group. Following those leads to the group's leader.
struct Leaders(Vec<Id>);

impl Leaders {
    fn of(&mut self, mut id: Id) -> Id {
        while self.0[id as usize] != id {
            self.0[id as usize] = self.0[self.0[id as usize] as usize];
            id = self.0[id as usize];
        }
        id
    }

    fn join(&mut self, first: Id, second: Id) {
        let (first, second) = (self.of(first), self.of(second));
        self.0[second as usize] = first;
    }
}
