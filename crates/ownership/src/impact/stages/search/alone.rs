//! Where the rules leave a delete in trouble, tries giving single objects a stage of their own. That
//! mends a race in the garbage collector, or a cycle of owners that wait for each other.

use std::{
    cmp::Reverse,
    collections::{BTreeSet, BinaryHeap, HashSet},
};

use api_types::Propagation;

use super::{Order, Purpose, Search, endangered};
use crate::{
    builtin::Builtin,
    graph::Id,
    impact::{Cause, Circumstance, Impact, Outcome, Warning},
};

/// The most orders that are tried. A large delete, or a large cluster, gets fewer.
const MOST_TRIES: usize = 200;
const OBJECTS_TO_PLAY: usize = 2_000_000;
/// A delete with a race is played about this often.
const RUNS_OF_A_TRY: usize = 600;

impl Search<'_, '_> {
    /// An order with no trouble at all, if one is found. The most promising order is extended first.
    /// One that takes more than the plain delete is sure to is given only if no other turns up.
    pub(super) fn one_by_one(&mut self, start: &Order) -> Option<Order> {
        if self.is_hopeless(start) {
            return None;
        }
        let cost = self.relations.cluster.graph.len() + RUNS_OF_A_TRY * self.sure.len();
        let mut tries = (OBJECTS_TO_PLAY / cost.max(1)).min(MOST_TRIES);
        let (mut orders, mut takes_more) = (vec![start.clone()], None);
        let (mut pending, mut states) = (BinaryHeap::from([Reverse((0, 0))]), HashSet::new());
        while let Some(Reverse((_, next))) = pending.pop() {
            let order = orders[next].clone();
            let place = order.iter().filter(|it| it.0 != Purpose::Rest).count();
            for id in self.suspects(&order, place) {
                let Some(left) = tries.checked_sub(1) else { return takes_more };
                tries = left;
                let other = self.moved(&order, place, Some(Purpose::Alone), [id]);
                // The object may have left an earlier stage empty, and then its own has moved up.
                let place = other.iter().filter(|it| it.0 != Purpose::Rest).count() - 1;
                let stages = other[..=place].to_vec();
                let end = self.plays.after_each(&stages)[place];
                let gone = end.entries.iter().filter(|it| it.must_go).map(|it| it.id);
                let gone = Vec::from_iter(gone);
                if !gone.contains(&id) || !states.insert(gone) {
                    continue;
                }
                match self.troubles(&other) {
                    0 if !self.takes_more(&other) => return Some(other),
                    0 => _ = takes_more.get_or_insert_with(|| other.clone()),
                    troubles => pending.push(Reverse((troubles, orders.len()))),
                }
                orders.push(other);
            }
        }
        takes_more
    }

    /// Whether the delete has a fault that lies in what goes, and not in when it goes.
    fn is_hopeless(&mut self, order: &Order) -> bool {
        let is_background = self.plays.policy == Propagation::Background;
        let last = self.plays.after_each(order)[order.len() - 1];
        let lasts = |warning: &Warning| match warning {
            Warning::FinalizerOutlivesController(it) => it.survive || !it.end.is_new(),
            other => matches!(other, Warning::InUse { .. }),
        };
        let never_stops = |cause: &Cause| matches!(cause, Cause::Other(it) if matches!(**it, Circumstance::NodeDown(..)));
        last.warnings.iter().any(lasts)
            || last.entries.iter().any(|it| never_stops(&it.cause))
            // The other policies make the garbage collector remove references, which can end a leak.
            || is_background && last.count(Outcome::Leaked) > 0
    }

    fn takes_more(&mut self, order: &Order) -> bool {
        let last = self.plays.after_each(order)[order.len() - 1];
        last.doomed().any(|id| !self.sure.contains(&id))
    }

    /// The objects that are in trouble, and those tied to them, if they are still there before the
    /// stage at `place`.
    fn suspects(&mut self, order: &Order, place: usize) -> Vec<Id> {
        let (relations, ends) = (self.relations, self.plays.after_each(order));
        let last: &Impact = ends[ends.len() - 1];
        let troubled = last
            .entries
            .iter()
            .filter(|it| matches!(it.outcome, Outcome::Stuck | Outcome::Leaked | Outcome::Unknown));
        let mut found = Vec::from_iter(troubled.map(|it| it.id).chain(endangered(relations, last)));
        let (mut seen, mut next) = (BTreeSet::from_iter(found.iter().copied()), 0);
        while let Some(&id) = found.get(next) {
            let dependents = relations.dependents(id).map(|edge| relations.edges[edge].dependent);
            let is_container = matches!(relations.builtin(id), Some(Builtin::Namespace));
            let users = relations.users(id).iter().copied().filter(|_| !is_container);
            let tied = relations.takers(id).chain(dependents).chain(users);
            found.extend(tied.filter(|it| last.entry(*it).is_some() && seen.insert(*it)));
            next += 1;
        }
        found.retain(|id| !super::is_gone_before(&ends, place, *id));
        // A policy that guards objects must not go merely because that makes the rest predictable.
        let is_policy = |id| relations.builtin(id).is_some_and(Builtin::is_policy);
        found.retain(|id| self.may_stage(*id) && !is_policy(*id));
        found
    }
}
