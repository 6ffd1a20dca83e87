//! Plays a delete in as many ways as could make a difference, and counts how each object ends.
//!
//! An outcome is stated only if every likely order of events agrees on it. That an object lives is
//! stated only if the unlikely orders agree too, so no delete comes unannounced. That an object
//! goes is stated only if no unlikely order leaves it terminating.

use foldhash::HashSet;

use super::{Outcome, Trigger, start};
use crate::{
    admission::Operation,
    collector::{Decision, ReferenceClass},
    graph::Id,
    simulator::{Actor, Assume, Fate, Life, Order, World},
};

/// How many orders of each sort are played where there can be a race: fewer for a large delete, as each order
/// tips all of its races at once.
const MOST_ORDERS: usize = 300;
const FEWEST_ORDERS: usize = 48;
const OBJECTS_TO_PLAY: usize = 1_500_000;

/// In how many orders a race is played.
#[derive(Debug, Clone, Copy)]
pub(super) enum Effort {
    Usual,
    /// For a hint on which nothing rests. It is the usual number for up to 500 objects.
    Glance,
    /// So many of each sort, and every one of the whole delete.
    Orders(u16),
}

impl Effort {
    fn orders(self, objects: usize) -> u64 {
        let affordable = OBJECTS_TO_PLAY / objects.max(1);
        let orders = match self {
            Self::Usual => affordable.clamp(FEWEST_ORDERS, MOST_ORDERS),
            Self::Glance => (affordable / 10).clamp(2, MOST_ORDERS),
            Self::Orders(orders) => orders.into(),
        };
        orders as u64
    }
}

pub(super) struct Tally {
    counts: Vec<Count>,
    runs: u16,
    /// The runs in which the operators waited until nothing else moved.
    operators_last_runs: u16,
    /// Whether a run has been played on beyond its stalls.
    has_outlasted: bool,
}

#[derive(Clone, Copy, Default)]
struct Count {
    deleted: u16,
    stuck: u16,
    leaked: u16,
    /// Of the runs in which the operators act last, those in which it went before they did.
    unaided: u16,
    /// Whether any unlikely order deletes it.
    is_at_risk: bool,
    /// Whether any unlikely order leaves it terminating.
    can_hang: bool,
    /// Whether it lives through a stall, and is deleted once that ends.
    goes_later: bool,
    is_affected: bool,
    has_orphaned: bool,
    /// Whether it was in foreground deletion in any run.
    has_waited: bool,
}

impl Tally {
    pub(super) fn of(world: &mut World<'_>, trigger: Trigger<'_>, effort: Effort) -> Self {
        Self::with_fates(world, trigger, effort).0
    }

    /// If an order has reached a part that was played only once, the whole delete is played again.
    pub(super) fn with_fates(
        world: &mut World<'_>,
        trigger: Trigger<'_>,
        effort: Effort,
    ) -> (Self, Vec<Fate>) {
        let (tally, fates) =
            Self::play(world, trigger, effort, !matches!(effort, Effort::Orders(_)));
        let holds = |id| {
            !tally.may_go(id) && !tally.may_stick(id) || world.relations.leaves_settled(&fates, id)
        };
        match (0..fates.len() as Id).all(holds) {
            true => (tally, fates),
            false => Self::play(world, trigger, effort, false),
        }
    }

    /// With `narrows`, only the named objects under which there can be a race are deleted again. It
    /// then also gives the fates on which that rests.
    fn play(
        world: &mut World<'_>,
        trigger: Trigger<'_>,
        effort: Effort,
        narrows: bool,
    ) -> (Self, Vec<Fate>) {
        let counts = vec![Count::default(); world.relations.cluster.graph.len()];
        let mut tally = Self { counts, runs: 0, operators_last_runs: 0, has_outlasted: false };
        let mut fates = Vec::new();
        for assume in [Assume::ThatItKeeps, Assume::ThatItDoesNot] {
            start(world, trigger, Order::AsTheyCome, assume);
            tally.count_outcomes(world, true);
            let (mut racing, mut settled) = (Vec::new(), Vec::<Id>::new());
            let trigger = match trigger.plain() {
                Some((objects, policy)) if narrows && world.can_race && !world.has_assumed => {
                    fates = world.fates();
                    let is_settled = |id: &&Id| fates[**id as usize] == Fate::Settled;
                    settled.extend(world.touched().iter().filter(is_settled));
                    racing.extend(objects.iter().filter(|id| !is_settled(id)));
                    Trigger::Delete(&racing, policy)
                }
                _ => trigger,
            };
            if world.has_stalled() {
                tally.count_later_losses(world);
            }
            let can_race = world.can_race && !matches!(trigger, Trigger::Delete([], _));
            let played = world.touched().len().saturating_sub(settled.len());
            for seed in 0..if can_race { effort.orders(played) } else { 0 } {
                start(world, trigger, Order::Likely(seed), assume);
                tally.count_outcomes(world, seed % 4 != 0);
                start(world, trigger, Order::Unlikely(seed), assume);
                tally.count_losses(world, seed % 2 == 0);
            }
            for id in settled {
                let count = &mut tally.counts[id as usize];
                count.deleted = tally.runs;
                count.unaided = count.unaided.min(1) * tally.operators_last_runs;
            }
            if !world.has_assumed {
                break;
            }
        }
        (tally, fates)
    }

    /// Plays a likely order to its end.
    fn count_outcomes(&mut self, world: &mut World<'_>, operators_act_last: bool) {
        if operators_act_last {
            world.run();
            self.operators_last_runs += 1;
            for &id in world.touched() {
                self.counts[id as usize].unaided += u16::from(world.state(id).life == Life::Gone);
            }
        }
        world.let_operators_work();
        world.run();
        self.runs += 1;
        for &id in world.touched() {
            let (count, state) = (&mut self.counts[id as usize], world.state(id));
            count.is_affected |= state.is_affected;
            count.has_orphaned |= state.has_orphaned;
            count.has_waited |= state.deletes_dependents;
            match state.life {
                Life::Gone => count.deleted += 1,
                Life::Terminating => count.stuck += 1,
                Life::Alive => {
                    count.leaked += u16::from(state.is_affected && has_leaked(world, id))
                }
            }
        }
    }

    /// Plays an unlikely order to its end. Only what it deletes or leaves terminating counts.
    fn count_losses(&mut self, world: &mut World<'_>, operators_act_last: bool) {
        if operators_act_last {
            world.run();
        }
        world.let_operators_work();
        world.run();
        for &id in world.touched() {
            let (count, state) = (&mut self.counts[id as usize], world.state(id));
            count.has_orphaned |= state.has_orphaned;
            if state.is_affected && state.life != Life::Alive {
                count.is_affected = true;
                count.is_at_risk |= state.life == Life::Gone;
                count.can_hang |= state.life == Life::Terminating;
            }
        }
    }

    /// Plays on from a run that has stalled. Only what it deletes from then on counts.
    fn count_later_losses(&mut self, world: &mut World<'_>) {
        let going = HashSet::<Id>::from_iter(world.going());
        // The races of a cluster that has been mended are no reason to play more orders of this one.
        let doubts = (world.can_race, world.has_assumed);
        world.outlast_stalls();
        (world.can_race, world.has_assumed) = doubts;
        self.has_outlasted = true;
        for &id in world.touched().iter().filter(|id| !going.contains(id)) {
            let (count, state) = (&mut self.counts[id as usize], world.state(id));
            if state.is_affected && state.life != Life::Alive {
                (count.is_affected, count.goes_later) = (true, true);
            }
        }
    }

    /// Whether there was one run, in which nothing stalled or waited for an operator.
    pub(super) fn is_plain(&self) -> bool {
        self.runs == 1
            && !self.has_outlasted
            && self.counts.iter().all(|count| count.deleted == count.unaided)
    }

    pub(super) fn affected(&self) -> impl Iterator<Item = Id> {
        (0..self.counts.len() as Id).filter(|id| self.count(*id).is_affected)
    }

    pub(super) fn is_affected(&self, id: Id) -> bool {
        self.count(id).is_affected
    }

    fn count(&self, id: Id) -> &Count {
        &self.counts[id as usize]
    }

    pub(super) fn outcome(&self, id: Id) -> Outcome {
        let Count { deleted, stuck, leaked, unaided, is_at_risk, can_hang, .. } = *self.count(id);
        if self.must_go(id) && [0, self.operators_last_runs].contains(&unaided) {
            Outcome::Deleted
        } else if stuck == self.runs {
            Outcome::Stuck
        } else if is_at_risk || can_hang {
            Outcome::Unknown
        } else if leaked == self.runs {
            Outcome::Leaked
        } else if deleted + stuck + leaked == 0 {
            Outcome::Kept
        } else {
            Outcome::Unknown
        }
    }

    pub(super) fn may_go(&self, id: Id) -> bool {
        self.count(id).deleted > 0 || self.count(id).is_at_risk
    }

    pub(super) fn must_go(&self, id: Id) -> bool {
        self.count(id).deleted == self.runs && !self.count(id).can_hang
    }

    pub(super) fn may_stick(&self, id: Id) -> bool {
        self.count(id).stuck > 0 || self.count(id).can_hang
    }

    /// Whether some run leaves it terminating, and every other deletes it.
    pub(super) fn may_hang(&self, id: Id) -> bool {
        self.may_stick(id) && self.count(id).stuck + self.count(id).deleted == self.runs
    }

    pub(super) fn goes_later(&self, id: Id) -> bool {
        self.count(id).goes_later
    }

    pub(super) fn has_orphaned(&self, id: Id) -> bool {
        self.count(id).has_orphaned
    }

    pub(super) fn has_waited(&self, id: Id) -> bool {
        self.count(id).has_waited
    }
}

/// Whether a living object has references, no owner to show for any, and no guard.
fn has_leaked(world: &World<'_>, id: Id) -> bool {
    let is_guarded = matches!(world.decision(id), Decision::Delete(_))
        && world
            .refusal(id, Operation::Delete, Actor::Collector)
            .is_some_and(|(check, _)| check.is_guard() || check.protection().is_some());
    world.references(id).next().is_some() && !is_guarded && keeper(world, id).is_none()
}

/// A reference whose owner is there and does not wait for this object, even if the garbage
/// collector cannot follow it.
pub(super) fn keeper(world: &World<'_>, id: Id) -> Option<usize> {
    let is_there = |edge: &usize| match world.classify(*edge) {
        ReferenceClass::Solid => true,
        ReferenceClass::Unresolvable => world.relations.edges[*edge]
            .by_uid
            .is_some_and(|it| world.classify_owner(it) == ReferenceClass::Solid),
        ReferenceClass::Waiting | ReferenceClass::Dangling => false,
    };
    world.references(id).find(is_there)
}
