//! An operator keeps creating the dependents that block a foreground deletion.

use api_types::{Propagation, Target};

use super::{Context, Problem, Rule};
use crate::{
    command::Command,
    graph::Id,
    simulator::World,
    stall::search::{Phase, Search},
};

/// The owner.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(in crate::stall) struct Recreated(Id);

/// Returns whether this blocking dependent was created after its owner's deletion began.
pub(in crate::stall) fn find(search: &mut Search<'_>, owner: Id, blocker: Id) -> bool {
    let (since, blocker) =
        (search.relations.node(owner).deleted_at(), search.relations.node(blocker));
    // A dependent that is stuck itself has a cause of its own.
    let is_new = since.is_some_and(|since| blocker.created_at() > since)
        && !search.found.threshold.is_over(blocker.deleted_at());
    if is_new {
        search.report(Recreated(owner), owner);
    }
    is_new
}

impl<'a> Rule<'a> for Recreated {
    /// The simulation would delete the new dependents, and see no more of them.
    fn counts_in(&self, _: Phase) -> bool {
        true
    }

    fn apply_remedy(&self, world: &mut World<'a>, owner: Id) {
        world.delete_by_hand(owner);
    }

    fn explain(&self, context: &Context<'_, 'a>, held: &[Id]) -> (Target, Problem) {
        let deletes =
            context.nodes(held).map(|node| Command::delete(node, Propagation::Background));
        (
            context.target(self.0),
            Problem::DependentsRecreated { delete_in_background: deletes.collect() },
        )
    }
}
