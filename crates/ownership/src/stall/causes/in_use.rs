//! A pod that nothing deletes names a claim, or such a claim is bound to a volume.

use api_types::{Propagation, Target};

use super::{Context, Problem, Rule};
use crate::{builtin::Builtin, command::Command, graph::Id, simulator::World};

/// The pod or the claim.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(in crate::stall) struct User(pub Id);

impl<'a> Rule<'a> for User {
    fn apply_remedy(&self, world: &mut World<'a>, user: Id) {
        world.delete_by_hand(user);
    }

    fn explain(&self, context: &Context<'_, 'a>, held: &[Id]) -> (Target, Problem) {
        let problem = Problem::InUse {
            is_pod: context.relations.builtin(self.0) == Some(Builtin::Pod),
            delete: context
                .nodes(held)
                .map(|it| Command::delete(it, Propagation::Background))
                .collect(),
        };
        (context.target(self.0), problem)
    }
}
