//! An object has outlived its Namespace, as after a forced finalize, and can no longer be changed.

use api_types::{Name, Target};

use super::{Context, Problem, Rule};
use crate::{builtin::Builtin, command::Command, graph::Id, simulator::World};

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(in crate::stall) struct NamespaceGone<'a> {
    pub name: &'a str,
    /// The place of the API server's refusal among the admission checks.
    pub place: usize,
}

impl<'a> Rule<'a> for NamespaceGone<'a> {
    fn apply_remedy(&self, world: &mut World<'a>, _: Id) {
        world.open(&world.relations.checks[self.place]);
    }

    fn explain(&self, context: &Context<'_, 'a>, _: &[Id]) -> (Target, Problem) {
        let namespace =
            context.relations.cluster.target(Builtin::Namespace, &Name::new("", self.name));
        (namespace, Problem::NamespaceGone { create: Command::CreateNamespace(self.name.into()) })
    }
}
