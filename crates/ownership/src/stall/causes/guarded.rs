//! A guard stops the garbage collector from deleting a dependent.

use api_types::Target;

use super::{Context, Problem, Rule};
use crate::{admission::Operation, command::Command, graph::Id, simulator::World};

/// The place of the guard among the admission checks.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(in crate::stall) struct Guard(pub usize);

impl<'a> Rule<'a> for Guard {
    fn apply_remedy(&self, world: &mut World<'a>, held: Id) {
        world.unlink(held);
    }

    fn explain(&self, context: &Context<'_, 'a>, held: &[Id]) -> (Target, Problem) {
        let check = &context.relations.checks[self.0];
        let problem = Problem::Guarded {
            refusal: check.refusal(
                context.relations.node(held[0]),
                Operation::Delete,
                check.is_sure,
            ),
            unlink: context
                .nodes(held)
                .map(|node| Command::remove_references(node, |_| true))
                .collect(),
        };
        (context.target(held[0]), problem)
    }
}
