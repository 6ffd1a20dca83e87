//! `delete-guard` refuses a delete that the deletion needs.

use api_types::Target;
use serde_json::json;

use super::{Context, Problem, Rule};
use crate::{
    admission::Refuser,
    command::{Command, PatchForm},
    graph::{Id, Node},
    protection::PROTECT,
    simulator::World,
};

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(in crate::stall) struct Protection {
    pub refuser: Refuser,
    /// Its place among the admission checks.
    pub place: usize,
}

pub struct Protected {
    pub refuser: Refuser,
    /// These keep the objects, and end the wait for them. Nothing does in a terminating namespace,
    /// or where an operator deletes them.
    pub unlink: Vec<Command>,
    /// These remove the labels that cause the refusal.
    pub unlabel: Vec<Command>,
}

impl<'a> Rule<'a> for Protection {
    fn apply_remedy(&self, world: &mut World<'a>, _: Id) {
        world.open(&world.relations.checks[self.place]);
    }

    fn explain(&self, context: &Context<'_, 'a>, held: &[Id]) -> (Target, Problem) {
        let (relations, cluster) = (context.relations, context.relations.cluster);
        let protected: Vec<_> = match &self.refuser {
            Refuser::Lien { protected, .. } => {
                let queries = protected.iter().filter_map(|it| it.query(&cluster.catalog));
                queries
                    .filter_map(|it| {
                        cluster.graph.named(&it.resource, &it.namespace, it.name.as_ref()?)
                    })
                    .collect()
            }
            _ => context.nodes(held).collect(),
        };
        let is_going = |id: Id| {
            relations.node(id).deleted_at().is_some()
                || context.mended.state(id).deleted_by.is_some()
        };
        let can_be_kept = |node: &Node<'_>| {
            let deleters = relations.deleters(node.id).iter().copied();
            node.references().next().is_some()
                && !deleters.chain(relations.namespace(node.id)).any(is_going)
        };
        let unlabel = json!({"metadata": {"labels": {PROTECT: null}}});
        let problem = Protected {
            refuser: self.refuser.clone(),
            unlink: Vec::from_iter(
                context
                    .nodes(held)
                    .filter(can_be_kept)
                    .map(|it| Command::remove_references(it, |_| true)),
            ),
            unlabel: Vec::from_iter(
                protected.iter().map(|it| Command::patch(*it, PatchForm::Merge, unlabel.clone())),
            ),
        };
        let object = protected.first().map_or_else(|| context.target(held[0]), |it| it.target());
        (object, Problem::Protected(problem))
    }
}
