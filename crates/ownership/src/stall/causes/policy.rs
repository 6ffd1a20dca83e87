//! A ValidatingAdmissionPolicy refuses a request that the deletion needs.

use api_types::{Name, Target};

use super::{Context, Problem, Rule};
use crate::{builtin::Builtin, graph::Id, simulator::World};

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(in crate::stall) struct Policy<'a> {
    pub name: &'a str,
    /// Its place among the admission checks.
    pub place: usize,
}

impl<'a> Rule<'a> for Policy<'a> {
    fn apply_remedy(&self, world: &mut World<'a>, _: Id) {
        world.open(&world.relations.checks[self.place]);
    }

    fn explain(&self, context: &Context<'_, 'a>, _: &[Id]) -> (Target, Problem) {
        let policy = context.relations.cluster.target(Builtin::Policy, &Name::new("", self.name));
        (policy, Problem::PolicyRefuses { is_sure: context.relations.checks[self.place].is_sure })
    }
}
