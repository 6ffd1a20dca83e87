//! Objects in foreground deletion wait for each other.

use std::collections::{BTreeSet, HashSet};

use api_types::Target;
use serde_json::json;

use super::{Context, Problem, Rule};
use crate::{
    admission::Operation,
    command::{Command, PatchForm},
    graph::Id,
    simulator::{Hold, World},
    stall::search::Search,
};

/// The cycle ends if this dependent stops blocking this owner.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(in crate::stall) struct Deadlock {
    blocker: Id,
    owner: Id,
}

/// With no other obstacle left, whatever is still terminating waits for itself.
pub(in crate::stall) fn find<'a>(
    search: &mut Search<'a>,
    world: &World<'a>,
    terminating: &HashSet<Id>,
) {
    let mut walked = HashSet::new();
    for start in terminating.iter().copied().collect::<BTreeSet<_>>() {
        let (mut path, mut id) = (Vec::new(), start);
        let is_stuck =
            |hold: &Hold<'_>| hold.next().is_some_and(|next| terminating.contains(&next));
        while walked.insert(id) {
            let Some(hold) = world.holds(id).into_iter().find(is_stuck) else { break };
            path.push((id, hold));
            id = hold.next().unwrap_or(id);
        }
        let mut cycle = path.iter().skip_while(|(from, _)| *from != id);
        if let Some(&(owner, Hold::Dependent(blocker))) =
            cycle.find(|it| matches!(it.1, Hold::Dependent(_)))
        {
            search.report(Deadlock { blocker, owner }, blocker);
            search.needs_admission(world, blocker, Operation::Update);
        }
    }
}

impl<'a> Rule<'a> for Deadlock {
    fn apply_remedy(&self, world: &mut World<'a>, _: Id) {
        world.unblock(self.blocker, self.owner);
    }

    fn explain(&self, context: &Context<'_, 'a>, _: &[Id]) -> (Target, Problem) {
        let [blocker, owner] = [self.blocker, self.owner].map(|id| context.relations.node(id));
        let to_owner = blocker.references().enumerate().filter(|(_, it)| it.uid == owner.uid());
        let edits = to_owner.flat_map(|(index, reference)| {
            let path = format!("/metadata/ownerReferences/{index}");
            [
                json!({"op": "test", "path": format!("{path}/uid"), "value": reference.uid}),
                json!({"op": "add", "path": format!("{path}/blockOwnerDeletion"), "value": false}),
            ]
        });
        let unblock = Command::patch(blocker, PatchForm::Json, edits.collect());
        (blocker.target(), Problem::Deadlock { owner: self.owner, unblock })
    }
}
