//! Why objects are stuck terminating, or are still there: the root causes, and what ends each.
//!
//! This is the simulation of `impact` from another start. It plays on from the cluster as it is,
//! with no operator acting, and walks from each object to the rules that cannot fire. It then plays
//! the remedies for those, and walks again, so that a cause which another hides is found too.

mod conclude;
mod discovery;
mod finalizers;
mod idle;
mod obstacle;
mod references;
mod servers;
mod steps;
mod volumes;
mod walk;
mod words;

use std::{sync::Arc, time::Duration};

use jiff::Timestamp;
use serde_json::Value;
use vocabulary::{Query, Resource, Target};
use walk::Walker;

use crate::{
    ClusterState,
    collector::Propagation,
    graph::{Id, Node},
    simulator::{Relations, World},
};

/// How many causes can hide one another.
const ROUNDS: usize = 12;

/// When an object that is terminating counts as stuck.
#[derive(Debug, Clone, Copy)]
#[non_exhaustive]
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

#[non_exhaustive]
pub struct Explanation {
    /// In the order in which to mend them.
    pub causes: Vec<Cause>,
    /// Reads that could change the answer. Add what they find to the cluster state, and ask again.
    pub wants: Vec<Query>,
    /// Whether an object in any namespace could take part.
    pub reaches_far: bool,
    /// The API groups and the types that cannot be read for one of the causes.
    pub explained: Vec<String>,
}

#[non_exhaustive]
pub struct Cause {
    /// One CamelCase word.
    pub reason: &'static str,
    /// The thing at fault. Its UID is empty if it is gone.
    pub object: Target,
    pub message: String,
    /// The objects that it holds up, the nearest first.
    pub holds: Vec<Id>,
    /// The safe ones come first.
    pub steps: Vec<Step>,
}

/// What to do, as a sentence, and the commands that do it. Some steps have none.
#[non_exhaustive]
pub struct Step {
    pub text: String,
    pub actions: Vec<Action>,
}

/// One command. One that writes holds only for the object's UID.
pub enum Action {
    Describe(Target),
    Impact(Target),
    Delete {
        object: Target,
        policy: Propagation,
        force: bool,
    },
    Patch {
        object: Target,
        form: PatchForm,
        patch: Value,
    },
    /// A JSON Patch to a Namespace, sent through its `finalize` subresource.
    Finalize(Target, Value),
    /// A JSON Patch that sets a volume's reclaim policy to `Retain`.
    Retain(Target, Value),
    /// Scales a workload from zero to one.
    ScaleUp(Target),
    /// `fix` in a namespace, or in all, on these types. With `collect`, it may delete so many of those.
    Fix {
        namespace: String,
        include: Vec<Arc<Resource>>,
        collect: Option<(Vec<Arc<Resource>>, usize)>,
    },
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum PatchForm {
    Json,
    Merge,
    Strategic,
}

pub fn explain(cluster: &ClusterState, subjects: &[Id], threshold: StuckAfter) -> Explanation {
    let relations = Relations::new(cluster);
    let (mut world, mut walker) =
        (World::new(&relations), Walker::new(&relations, subjects, threshold));
    // What could move now and does not is the work of a controller that has stalled.
    walker.walk(&world, true);
    world.resume();
    for _ in 0..ROUNDS {
        world.run();
        walker.walk(&world, false);
        if !walker.play_remedies(&mut world) {
            break;
        }
    }
    walker.conclude(&world)
}

fn target(node: Node<'_>) -> Target {
    Target { uid: node.uid().into(), ..Target::unborn(node.resource(), node.key()) }
}
