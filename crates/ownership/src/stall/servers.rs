//! Webhooks, aggregated APIs and refusals as causes.

use serde_json::json;
use vocabulary::{Name, Target};

use super::{
    Action, Cause, PatchForm, Step,
    steps::{overdue, several, step},
    target,
    walk::Walker,
};
use crate::{
    admission::Operation,
    builtin::Builtin,
    collector::{Decision, Propagation, ReferenceClass},
    graph::Id,
    side_effects,
    simulator::{Actor, Life, World},
};

impl Walker<'_> {
    /// The first step for anything that needs a Service which does not answer.
    fn mend_service(&self, service: Option<&Name>, what: &str) -> Step {
        let Some(service) = service else {
            return step(format!("Start the server of {what} again."), []);
        };
        let found = self.named(Builtin::Service, service);
        match self.relations.cluster.details.service_fault(service) {
            Some("is gone") => step(
                format!("If {what} is still wanted, install its Service and its pods again."),
                [],
            ),
            _ if found.uid.is_empty() => {
                step(format!("Mend the pods behind the Service {service}."), [])
            }
            _ => step("Mend the pods behind the Service", [Action::Describe(found)]),
        }
    }

    pub(super) fn describe_webhook(&self, check: usize, held: &[Id]) -> Cause {
        let check = &self.relations.checks[check];
        let Some((webhook, fault)) = check.webhook() else {
            unreachable!("only a webhook's check is met as one")
        };
        let (builtin, name, uid) = &webhook.configuration;
        let configuration =
            Target { uid: uid.clone(), ..self.named(*builtin, &Name::new("", name)) };
        let server =
            webhook.service.as_ref().map_or("its server".into(), |it| format!("its Service {it}"));
        let message = format!(
            "The webhook {} in {} {name} fails closed, and {server} {fault}. It {}refuses the requests for {}.",
            webhook.name,
            builtin.resource().kind,
            if check.is_sure { "" } else { "likely " },
            several(self.relations, held),
        );
        let patch = json!({"webhooks": [{"name": webhook.name, "failurePolicy": "Ignore"}]});
        let open =
            Action::Patch { object: configuration.clone(), form: PatchForm::Strategic, patch };
        let text = "Otherwise let requests pass unchecked, and delete the configuration if its operator is gone for good";
        let now = World::new(self.relations);
        let due = held.iter().filter(|id| now.state(**id).life == Life::Alive).filter_map(|id| {
            let Decision::Delete(policy) = now.decision(*id) else { return None };
            Some((self.relations.node(*id), policy))
        });
        let (risky, due): (Vec<_>, Vec<_>) = due
            .partition(|(node, _)| side_effects::is_risky_to_delete(self.relations.cluster, *node));
        let due = due.into_iter().filter(|(node, _)| {
            now.references(node.id).any(|edge| now.classify(edge) == ReferenceClass::Waiting)
                && now.refusals(node.id, Operation::Delete, Actor::Collector).count() == 1
        });
        let risky: Vec<_> = risky.iter().map(|(node, _)| node.id).collect();
        let warning = (!risky.is_empty()).then(|| {
            let those = several(self.relations, &risky);
            step(format!("Once requests pass, the garbage collector may delete {those}. To prevent that, mend or remove its references at once."), [])
        });
        let steps =
            [self.mend_service(webhook.service.as_ref(), "the webhook"), step(text, [open])];
        let steps = steps.into_iter().chain(warning).chain(overdue(due)).collect();
        Cause::new("WebhookDown", configuration, message, steps)
    }

    pub(super) fn describe_conversion(&self, crd: &str) -> Cause {
        let cluster = self.relations.cluster;
        let service = cluster
            .catalog
            .types()
            .find(|ty| ty.current().to_string() == crd)
            .and_then(|ty| ty.conversion());
        let fault = service.and_then(|it| {
            Some(format!(": its Service {it} {}", cluster.details.service_fault(it)?))
        });
        let message = format!(
            "The conversion webhook of the CRD {crd} does not answer{}. Kubernetes cannot read that type, \
             and so cannot finish.",
            fault.unwrap_or_default()
        );
        let warning = "This has to happen first. Turning conversion off instead can lose fields of every object of that type.";
        let steps = vec![self.mend_service(service, "the conversion webhook"), step(warning, [])];
        Cause::new(
            "ConversionWebhookDown",
            self.named(Builtin::Crd, &Name::new("", crd)),
            message,
            steps,
        )
    }

    pub(super) fn describe_api(&self, group: &str) -> Cause {
        let cluster = self.relations.cluster;
        let names: Vec<_> =
            cluster.catalog.unavailable_versions(group).map(|it| format!("{it}.{group}")).collect();
        let apis: Vec<_> = names
            .iter()
            .map(|name| self.named(Builtin::ApiService, &Name::new("", name)))
            .collect();
        let known = cluster.details.api_services.iter().find(|api| api.name == names[0]);
        let because = known
            .filter(|api| !api.failure.is_empty())
            .map(|api| format!(" It says: {:?}.", api.failure));
        let message = format!(
            "The APIService {} does not answer, and no namespace can finish terminating until every API does.{}",
            names.join(" and "),
            because.unwrap_or_default()
        );
        let policy = Propagation::Background;
        let seen = apis.iter().filter(|api| !api.uid.is_empty()).cloned();
        let deletes =
            Vec::from_iter(seen.map(|object| Action::Delete { object, policy, force: false }));
        let text =
            "Otherwise remove it. Whatever that API stores for the namespace is then left behind";
        let mend = self.mend_service(known.map(|api| &api.service), "the API");
        let steps =
            [mend].into_iter().chain((!deletes.is_empty()).then(|| step(text, deletes))).collect();
        Cause::new("APIServiceDown", apis[0].clone(), message, steps)
    }

    pub(super) fn describe_refusal(&self, namespace: Id) -> Cause {
        let (details, node) = (&self.relations.cluster.details, self.relations.node(namespace));
        let failure = details.namespaces.get(node.name()).map_or("", |it| &it.failure);
        let policy = failure
            .split("ValidatingAdmissionPolicy '")
            .nth(1)
            .and_then(|it| it.split('\'').next());
        let policy = policy.map(|name| self.named(Builtin::Policy, &Name::new("", name)));
        let webhook =
            details.webhooks.iter().find(|it| failure.contains(&format!("\"{}\"", it.name)));
        let webhook =
            webhook.map(|it| self.named(it.configuration.0, &Name::new("", &it.configuration.1)));
        let object = policy.or(webhook).filter(|it| !it.uid.is_empty()).unwrap_or(target(node));
        let message = format!(
            "The namespace controller cannot empty {node}. It says: {:?}.",
            vocabulary::text::shorten(failure, 600)
        );
        let text =
            "That has to be allowed or mended first. The controller tries again within a minute";
        Cause::new(
            "DeleteRefused",
            object.clone(),
            message,
            vec![step(text, [Action::Describe(object)])],
        )
    }
}
