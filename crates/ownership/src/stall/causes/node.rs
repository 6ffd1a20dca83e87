//! A pod's node is gone or not ready, so nothing confirms that the pod has stopped.

use api_types::{Name, Target};

use super::{Context, Problem, Rule};
use crate::{builtin::Builtin, command::Command, details::NodeFault, graph::Id, simulator::World};

/// The node's name, and what is wrong with it.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(in crate::stall) struct DeadNode<'a>(pub &'a str, pub NodeFault);

impl<'a> Rule<'a> for DeadNode<'a> {
    fn apply_remedy(&self, world: &mut World<'a>, pod: Id) {
        world.force_pod_to_stop(pod);
    }

    fn explain(&self, context: &Context<'_, 'a>, held: &[Id]) -> (Target, Problem) {
        let force = context.nodes(held).map(Command::force_delete).collect();
        let node = context.relations.cluster.target(Builtin::Node, &Name::new("", self.0));
        (node, Problem::NodeDown { fault: self.1, force })
    }
}
