//! Why objects are stuck terminating, or are still there: the root causes, and what ends each.
//!
//! This is the simulation of `impact` from another start. It plays on from the cluster as it is,
//! with no operator acting, and `search` follows what each object waits for down to an obstacle.
//! It then plays the remedies for those and searches again, to find the causes that they hid.
//! Each kind of obstacle has a file in `causes`.

pub mod causes;
mod found;
mod search;
mod stakes;

use std::time::Duration;

use api_types::{Query, Target};
pub use causes::Problem;
use jiff::Timestamp;
use search::{Phase, Search};
use stakes::Stakes;
pub use stakes::VolumesAtStake;

use crate::{
    ClusterState,
    graph::Id,
    impact::Warning,
    simulator::{Relations, World},
};

/// How many causes can hide one another.
const ROUNDS: usize = 12;

/// When an object that is terminating counts as stuck.
#[derive(Debug, Clone, Copy)]
pub struct StuckAfter {
    now: Timestamp,
    after: Duration,
}

impl StuckAfter {
    pub fn new(now: Timestamp, after: Duration) -> Self {
        Self { now, after }
    }

    /// A pod's `deletionTimestamp` is the end of its grace period, so that is waited out first.
    pub fn is_over(self, deleted_at: Option<Timestamp>) -> bool {
        let age = |since| self.now.duration_since(since).as_secs_f64();
        deleted_at.is_some_and(|since| age(since) >= self.after.as_secs_f64())
    }
}

pub struct Explanation {
    /// The causes, in the order in which to mend them.
    pub causes: Vec<Cause>,
    /// Reads that could change the answer. Add what they find to the cluster state, and ask again.
    pub wants: Vec<Query>,
    /// Whether an object in any namespace could take part.
    pub reaches_far: bool,
}

pub struct Cause {
    pub problem: Problem,
    /// The thing at fault. Its UID is empty if it is gone.
    pub object: Target,
    /// The objects that it holds directly. There is at least one.
    pub held: Vec<Id>,
    /// Those and all that wait for them, as far as they are terminating or were asked about.
    pub holds: Vec<Id>,
    /// The data that is lost once it is mended.
    pub volumes: Option<VolumesAtStake>,
    /// The servers that are wiped, and the things outside the cluster that are destroyed, once it is mended.
    pub losses: Vec<Warning>,
    /// The objects that operators go on to delete by their own logic once it is mended.
    pub pruned: Vec<Id>,
}

pub fn explain(cluster: &ClusterState, subjects: &[Id], threshold: StuckAfter) -> Explanation {
    let relations = Relations::new(cluster);
    let mut world = World::new(&relations);
    let mut search = Search::new(&relations, subjects, threshold);
    search.walk(&world, Phase::AsSeen);
    world.resume();
    for _ in 0..ROUNDS {
        world.run();
        search.walk(&world, Phase::AtRest);
        if !search.apply_remedies(&mut world) {
            break;
        }
    }
    let Search { found, mut wants, mut reaches_far, controllers, .. } = search;
    let mut causes = found.into_causes(&world);
    // Whatever the remedies set going is played to its end, to see what is then lost.
    world.let_operators_work();
    world.run();
    let stakes = Stakes::new(&world, &mut wants);
    for cause in &mut causes {
        reaches_far |=
            cause.held.iter().chain(&cause.holds).any(|id| relations.tears_down_elsewhere(*id));
        stakes.add_to(cause);
    }
    wants.merge(controllers.wants);
    Explanation { causes, wants: wants.queries(cluster), reaches_far }
}
