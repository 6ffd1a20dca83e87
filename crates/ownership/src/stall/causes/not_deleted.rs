//! An object still exists because nothing has deleted it or its owners.

use api_types::Target;

use super::{Context, Problem, Rule};
use crate::graph::Id;

/// An object that has no owner.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(in crate::stall) struct Root(pub Id);

impl<'a> Rule<'a> for Root {
    fn explain(&self, context: &Context<'_, 'a>, _: &[Id]) -> (Target, Problem) {
        (context.target(self.0), Problem::NotDeleted)
    }
}

/// One member of a cycle of owners, which keep each other alive.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(in crate::stall) struct Ring(pub Id);

impl<'a> Rule<'a> for Ring {
    fn explain(&self, context: &Context<'_, 'a>, held: &[Id]) -> (Target, Problem) {
        (context.target(held[0]), Problem::OwnerCycle)
    }
}
