//! An admission webhook that fails closed does not answer.

use api_types::{Name, Target};
use serde_json::json;

use super::{Context, Problem, Rule, Server};
use crate::{
    admission::Operation,
    collector::{Decision, ReferenceClass},
    command::{Command, PatchForm},
    details::ServiceFault,
    graph::Id,
    side_effects,
    simulator::{Actor, Life, World},
};

pub struct WebhookDown {
    pub name: String,
    /// `None` if the webhook is called at a URL.
    pub server: Option<Server>,
    pub fault: ServiceFault,
    /// It has no `matchConditions` that might let the requests pass.
    pub is_sure: bool,
    /// Sets its `failurePolicy` to `Ignore`. While any object is endangered, it instead lets all
    /// requests pass but deletes.
    pub open: Command,
    /// The objects that the collector may delete once requests pass, although they could be saved.
    pub endangered: Vec<Id>,
    /// The deletes that the collector owes once requests pass.
    pub overdue: Vec<Command>,
}

/// The place of the webhook among the admission checks.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(in crate::stall) struct DeadWebhook(pub usize);

impl<'a> Rule<'a> for DeadWebhook {
    fn apply_remedy(&self, world: &mut World<'a>, _: Id) {
        world.open(&world.relations.checks[self.0]);
    }

    fn explain(&self, context: &Context<'_, 'a>, held: &[Id]) -> (Target, Problem) {
        let (cluster, seen) = (context.relations.cluster, context.seen);
        let check = &context.relations.checks[self.0];
        let Some((webhook, fault)) = check.webhook() else {
            unreachable!("only a webhook's check is reported as one")
        };
        let (builtin, name, uid) = &webhook.configuration;
        let object = Target { uid: uid.clone(), ..cluster.target(*builtin, &Name::new("", name)) };

        let (mut endangered, mut overdue) = (Vec::new(), Vec::new());
        for node in context.nodes(held).filter(|node| seen.state(node.id).life == Life::Alive) {
            let Decision::Delete(policy) = seen.decision(node.id) else { continue };
            if side_effects::is_risky_to_delete(cluster, node) {
                endangered.push(node.id);
            } else if seen
                .references(node.id)
                .any(|it| seen.classify(it) == ReferenceClass::Waiting)
                && seen.refusals(node.id, Operation::Delete, Actor::Collector).count() == 1
            {
                overdue.push(Command::delete(node, policy));
            }
        }
        let only_deletes = json!([{"name": "kinship.dev/only-deletes", "expression": "request.operation == 'DELETE'"}]);
        let patch = match endangered.is_empty() {
            true => json!({"webhooks": [{"name": webhook.name, "failurePolicy": "Ignore"}]}),
            false => json!({"webhooks": [{"name": webhook.name, "matchConditions": only_deletes}]}),
        };
        let problem = WebhookDown {
            name: webhook.name.clone(),
            server: webhook.service.as_ref().map(|service| Server::new(cluster, service)),
            fault,
            is_sure: check.is_sure,
            open: Command::Patch { object: object.clone(), form: PatchForm::Strategic, patch },
            endangered,
            overdue,
        };
        (object, Problem::WebhookDown(problem))
    }
}
