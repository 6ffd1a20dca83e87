//! A controller runs, and by its own rules cannot go on with a teardown.

use api_types::Target;
use serde_json::json;

use super::{Context, Problem, Rule, finalizer::LastReport, paused};
use crate::{
    admission::Operation,
    command::{Command, PatchForm},
    graph::{Id, Node},
    operators::{Blocker, DETACHED},
    simulator::World,
    stall::search::Search,
};

pub struct Blocked {
    pub blocker: Blocker,
    /// The provisioning state of the host at fault, if that is one.
    pub state: String,
    pub report: LastReport,
    pub unblock: Vec<Command>,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(in crate::stall) struct Block(Blocker);

/// Returns whether the object's controllers are known to be blocked.
pub(super) fn find<'a>(search: &mut Search<'a>, world: &World<'a>, node: Node<'a>) -> bool {
    match world.blocker(node.id) {
        None | Some(Blocker::NoController(_)) => return paused::find(search, world, node),
        Some(Blocker::Paused(object, _)) => paused::report(search, world, object, true, node.id),
        Some(blocker) => {
            if let Blocker::Detached(host) = blocker {
                search.needs_admission(world, host, Operation::Update);
            }
            search.report(Block(blocker), node.id);
        }
    }
    true
}

impl<'a> Rule<'a> for Block {
    fn apply_remedy(&self, world: &mut World<'a>, held: Id) {
        world.attend(held);
    }

    fn explain(&self, context: &Context<'_, 'a>, held: &[Id]) -> (Target, Problem) {
        let (relations, details) = (context.relations, &context.relations.cluster.details);
        let patch = |id: &Id, patch| Command::patch(relations.node(*id), PatchForm::Merge, patch);
        let (object, unblock) = match &self.0 {
            Blocker::Detached(host) => {
                (*host, vec![patch(host, json!({"metadata": {"annotations": {DETACHED: null}}}))])
            }
            Blocker::NamespaceTerminating => (
                held[0],
                held.iter()
                    .map(|it| patch(it, json!({"spec": {"automatedCleaningMode": "disabled"}})))
                    .collect(),
            ),
            _ => (held[0], Vec::new()),
        };
        let object = relations.node(object);
        let state =
            details.customs.get(object.uid()).map(|it| it.state.clone()).unwrap_or_default();
        let problem = Blocked {
            blocker: self.0.clone(),
            state,
            report: LastReport::of(details, object),
            unblock,
        };
        (object.target(), Problem::Blocked(problem))
    }
}
