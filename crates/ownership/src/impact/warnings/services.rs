//! Webhooks and aggregated APIs that stay while their servers go.

use std::collections::{BTreeMap, BTreeSet};

use super::{Judge, Warning};
use crate::{
    ClusterState,
    builtin::Builtin,
    graph::Id,
    simulator::{Server, Servers},
};

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum ServiceUser {
    /// The kind and name of a configuration that has a webhook which fails closed.
    Webhook { kind: String, configuration: String },
    /// The conversion webhook of this CRD.
    Conversion(Id),
    /// The APIService of this name.
    Api(String),
}

impl Judge<'_, '_> {
    /// Returns whether the delete takes any Service or workload.
    pub(super) fn services(&mut self) -> bool {
        let serving =
            self.going().filter(|it| self.relations.builtin(it.id).is_some_and(Builtin::may_serve));
        let hit = BTreeSet::from_iter(serving.map(|it| it.namespace()));
        let ClusterState { details, catalog, graph, .. } = self.cluster;
        let webhooks = details.webhooks.iter().filter(|it| it.fails_closed).filter_map(|webhook| {
            let (builtin, name, uid) = &webhook.configuration;
            let (kind, configuration) = (builtin.resource().kind.clone(), name.clone());
            Some((webhook.service.as_ref()?, ServiceUser::Webhook { kind, configuration }, &**uid))
        });
        let conversions = catalog.types().filter_map(|ty| {
            let service = ty.conversion()?;
            let crd = graph.named(Builtin::Crd.resource(), "", &ty.current().to_string())?;
            Some((service, ServiceUser::Conversion(crd.id), crd.uid()))
        });
        let apis = details
            .api_services
            .iter()
            .map(|api| (&api.service, ServiceUser::Api(api.name.clone()), &*api.uid));
        let mut groups = BTreeMap::<_, BTreeSet<_>>::new();
        for (service, user, uid) in webhooks.chain(conversions).chain(apis) {
            let entry = self.cluster.find(uid).and_then(|node| self.impact.entry(node.id));
            if hit.contains(service.namespace()) && !entry.is_some_and(|it| it.must_go) {
                groups
                    .entry((service, matches!(user, ServiceUser::Api(_))))
                    .or_default()
                    .insert(user);
            }
        }
        let mut servers = Servers::new(self.cluster);
        for ((service, _), users) in groups {
            if let Some(workload) = self.loss_of(servers.behind(service)) {
                self.warnings.push(Warning::ServiceLost {
                    service: service.clone(),
                    workload,
                    users: Vec::from_iter(users),
                });
            }
        }
        !hit.is_empty()
    }

    /// Whether the delete leaves a Service with nothing to answer. If the Service itself stays,
    /// this gives the workload behind it.
    fn loss_of(&self, Server { service, workloads }: Server) -> Option<Option<Id>> {
        if self.goes(service?) {
            return Some(None);
        }
        workloads
            .first()
            .filter(|_| workloads.iter().all(|it| self.goes(*it)))
            .map(|first| Some(*first))
    }
}
