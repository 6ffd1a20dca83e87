//! Causes that show in no object's metadata: types that cannot be read, and refusals that only a
//! Namespace's conditions tell of.

use vocabulary::Query;

use super::{obstacle::Obstacle, walk::Walker};
use crate::{builtin::Builtin, catalog::Type, graph::Id};

impl Walker<'_> {
    /// For an object that is terminating.
    pub(super) fn discovery(&mut self, id: Id) {
        let (cluster, node) = (self.relations.cluster, self.relations.node(id));
        let builtin = self.relations.builtin(id);
        if builtin == Some(Builtin::Namespace) {
            self.wants.one(Builtin::Namespace, "", node.name());
            if cluster.catalog.unavailable().next().is_some() {
                self.wants.all(Builtin::ApiService, "");
            }
        }
        let namespace = cluster.details.namespaces.get(node.name());
        let failure =
            namespace.filter(|_| builtin == Some(Builtin::Namespace)).map_or("", |it| &it.failure);
        let has_collector_finalizer =
            node.finalizers().iter().any(|it| crate::finalizers::is_collectors(it));
        let mut is_explained = false;
        for ty in cluster
            .catalog
            .types()
            .filter(|ty| ty.versions().nth(1).is_some() || ty.conversion().is_some())
        {
            let resource = ty.current();
            let is_quoted = conversion_is_quoted(failure, ty);
            let concerns = match builtin {
                Some(Builtin::Namespace) => resource.namespaced,
                Some(Builtin::Crd) => node.name() == resource.to_string(),
                _ => has_collector_finalizer,
            };
            let prefix = format!("listing {resource}");
            let is_unlisted = || !cluster.graph.covers(&Query::all(resource, node.namespace()));
            let mut gaps = cluster.graph.unseen.iter().filter(|it| it.message.starts_with(&prefix));
            // The API server may only say that the type's cache never fills.
            let has_failed = concerns
                && gaps.any(|gap| {
                    conversion_is_quoted(&gap.message, ty)
                        || gap.code != Some(403) && ty.conversion().is_some() && is_unlisted()
                });
            // The collector reads at the preferred version, which may not be the stored one.
            let is_its_own = has_collector_finalizer && resource.same_type(node.resource());
            let service = ty.conversion().filter(|_| is_its_own && ty.versions().nth(1).is_some());
            service.inspect(|service| self.wants.service(service));
            let is_down = service.is_some_and(|it| cluster.details.service_fault(it).is_some());
            if is_quoted || has_failed || is_down {
                is_explained |= is_quoted;
                ty.conversion().inspect(|service| self.wants.service(service));
                self.meet_now(Obstacle::Conversion(resource.to_string()), id);
            }
        }
        let mut webhooks = self.relations.checks.iter().filter_map(|check| check.webhook());
        is_explained |= webhooks.any(|(webhook, _)| webhook.is_quoted(failure));
        // The controller says this of any pod that outlasts its grace period.
        is_explained |= failure.contains("unexpected items still remain");
        if failure.contains(" denied ") || !failure.is_empty() && !is_explained {
            self.meet_now(Obstacle::Refusal(id), id);
        }
    }

    /// A run knows nothing of these, and would go past them.
    fn meet_now(&mut self, obstacle: Obstacle<'static>, id: Id) {
        self.found.entry(obstacle).or_default().insert(id);
    }
}

fn conversion_is_quoted(text: &str, ty: &Type) -> bool {
    let resource = ty.current();
    text.split("conversion webhook for ").skip(1).any(|rest| {
        let (version, rest) = rest.split_once(", Kind=").unwrap_or_default();
        version.split('/').next() == Some(&resource.group)
            && rest.split(' ').next() == Some(&resource.kind)
    })
}
