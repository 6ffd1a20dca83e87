//! A Namespace's conditions quote a failure that no other cause explains.

use api_types::{Name, Target};

use super::{Context, Problem, Rule, conversion};
use crate::{builtin::Builtin, graph::Id, simulator::Relations, stall::search::Search};

/// The Namespace.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(in crate::stall) struct QuotedFailure(Id);

impl QuotedFailure {
    pub(in crate::stall) fn text<'a>(&self, relations: &Relations<'a>) -> &'a str {
        failure(relations, self.0)
    }
}

/// What the namespace controller says has failed, if the object is a Namespace.
pub(super) fn failure<'a>(relations: &Relations<'a>, id: Id) -> &'a str {
    let namespace = relations.cluster.details.namespaces.get(relations.node(id).name());
    namespace
        .filter(|_| relations.builtin(id) == Some(Builtin::Namespace))
        .map_or("", |it| &it.failure)
}

pub(in crate::stall) fn find(search: &mut Search<'_>, id: Id) {
    let (relations, failure) = (search.relations, failure(search.relations, id));
    let is_explained = || {
        let mut webhooks = relations.checks.iter().filter_map(|check| check.webhook());
        // The controller says the last of these of any pod that outlasts its grace period.
        conversion::convertible(relations.cluster.catalog.types())
            .any(|ty| conversion::is_quoted(failure, ty))
            || webhooks.any(|(webhook, _)| webhook.is_quoted(failure))
            || failure.contains("unexpected items still remain")
    };
    if failure.contains(" denied ") || !failure.is_empty() && !is_explained() {
        // The simulation knows nothing of this failure, and would go past it.
        search.found.add(QuotedFailure(id).into(), id);
    }
}

impl<'a> Rule<'a> for QuotedFailure {
    fn explain(&self, context: &Context<'_, 'a>, _: &[Id]) -> (Target, Problem) {
        let (cluster, failure) = (context.relations.cluster, failure(context.relations, self.0));
        let named = |builtin, name: &str| cluster.target(builtin, &Name::new("", name));
        let policy = failure.split("ValidatingAdmissionPolicy '").nth(1);
        let policy =
            policy.and_then(|it| it.split('\'').next()).map(|it| named(Builtin::Policy, it));
        let mut webhooks = cluster.details.webhooks.iter();
        let webhook = webhooks.find(|it| failure.contains(&format!("\"{}\"", it.name)));
        let webhook = webhook.map(|it| named(it.configuration.0, &it.configuration.1));
        let object = policy.or(webhook).filter(|it| !it.uid.is_empty());
        let problem = Problem::DeleteRefused { namespace: self.0, failure: failure.into() };
        (object.unwrap_or_else(|| context.target(self.0)), problem)
    }
}
