//! A CRD's conversion webhook does not answer, so Kubernetes cannot read that type.

use api_types::{Name, Query, Target};

use super::{Context, Problem, Rule, Server, refusal};
use crate::{
    builtin::Builtin, catalog::Type, finalizers::is_collectors, graph::Id, stall::search::Search,
};

pub struct ConversionWebhookDown {
    /// `None` if the webhook is called at a URL, or the CRD could not be read.
    pub server: Option<Server>,
}

/// The name of the CRD.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(in crate::stall) struct DeadConversion(String);

/// Looks for types that must be read before this terminating object can go, and cannot be.
pub(in crate::stall) fn find(search: &mut Search<'_>, id: Id) {
    let (relations, cluster) = (search.relations, search.relations.cluster);
    let (node, failure) = (relations.node(id), refusal::failure(relations, id));
    let waits_for_collector = node.finalizers().iter().any(|it| is_collectors(it));
    for ty in convertible(cluster.catalog.types()) {
        let resource = ty.current();
        let is_needed = match relations.builtin(id) {
            Some(Builtin::Namespace) => resource.namespaced,
            Some(Builtin::Crd) => node.name() == resource.to_string(),
            _ => waits_for_collector,
        };
        let is_unlisted = || !cluster.graph.covers(&Query::all(resource, node.namespace()));
        let mut gaps = cluster
            .graph
            .unseen
            .iter()
            .filter(|it| it.query.as_ref().is_some_and(|it| it.resource.same_type(resource)));
        // The API server may only say that the type's cache never fills.
        let has_failed = is_needed
            && gaps.any(|gap| {
                is_quoted(&gap.message, ty)
                    || gap.code != Some(403) && ty.conversion().is_some() && is_unlisted()
            });
        // The collector reads at the preferred version, which may not be the stored one.
        let is_its_own = waits_for_collector && resource.same_type(node.resource());
        let service = ty.conversion().filter(|_| is_its_own && ty.versions().nth(1).is_some());
        service.inspect(|service| search.wants.service(service));
        let is_down = service.is_some_and(|it| cluster.details.service_fault(it).is_some());
        if is_quoted(failure, ty) || has_failed || is_down {
            ty.conversion().inspect(|service| search.wants.service(service));
            // The simulation knows nothing of conversion, and would go past it.
            search.found.add(DeadConversion(resource.to_string()).into(), id);
        }
    }
}

pub(super) fn convertible<'a>(
    types: impl Iterator<Item = &'a Type>,
) -> impl Iterator<Item = &'a Type> {
    types.filter(|ty| ty.versions().nth(1).is_some() || ty.conversion().is_some())
}

/// Whether an error of the API server says that this type's conversion failed.
pub(super) fn is_quoted(error: &str, ty: &Type) -> bool {
    let resource = ty.current();
    error.split("conversion webhook for ").skip(1).any(|rest| {
        let (version, rest) = rest.split_once(", Kind=").unwrap_or_default();
        version.split('/').next() == Some(&resource.group)
            && rest.split(' ').next() == Some(&resource.kind)
    })
}

impl<'a> Rule<'a> for DeadConversion {
    fn explain(&self, context: &Context<'_, 'a>, _: &[Id]) -> (Target, Problem) {
        let cluster = context.relations.cluster;
        let ty = cluster.catalog.types().find(|ty| ty.current().to_string() == self.0);
        let server = ty.and_then(Type::conversion).map(|service| Server::new(cluster, service));
        let problem = Problem::ConversionWebhookDown(ConversionWebhookDown { server });
        (cluster.target(Builtin::Crd, &Name::new("", &self.0)), problem)
    }
}
