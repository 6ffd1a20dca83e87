//! The Services behind webhooks and aggregated APIs, which a delete can take while they are needed.

use api_types::Name;

use super::{Life, World};
use crate::{ClusterState, builtin::Builtin, graph::Id, wants::Wants, workloads};

pub(crate) struct Server {
    /// `None` if the Service was not seen.
    pub service: Option<Id>,
    /// The workloads behind it that run, as far as they have been read.
    pub workloads: Vec<Id>,
}

/// An APIService that is served from behind a Service.
pub(super) struct Api<'a> {
    pub group: &'a str,
    pub api: Id,
    pub server: Server,
}

pub(super) fn apis(cluster: &ClusterState) -> Vec<Api<'_>> {
    let apis = cluster.details.api_services.iter().filter_map(|it| {
        let group = it.name.split_once('.')?.1;
        Some(Api {
            group,
            api: cluster.find(&it.uid)?.id,
            server: Server::new(cluster, &it.service),
        })
    });
    apis.collect()
}

impl Server {
    pub(crate) fn new(cluster: &ClusterState, name: &Name) -> Self {
        let service =
            cluster.graph.named(Builtin::Service.resource(), name.namespace(), name.name());
        let behind = cluster.details.services.get(name).into_iter().flat_map(|service| {
            let all =
                workloads::all_in(cluster, name.namespace(), &mut Wants::default()).into_iter();
            all.filter(|it| service.selects(&it.template.labels) && !it.is_scaled_to_zero)
                .map(|it| it.node.id)
        });
        Self { service: service.map(|it| it.id), workloads: behind.collect() }
    }

    pub(super) fn objects(&self) -> impl Iterator<Item = Id> {
        self.service.into_iter().chain(self.workloads.iter().copied())
    }

    /// Whether the run has left it with nothing to answer. That is not known while only its
    /// workloads have gone, as their pods take a moment to stop.
    pub(super) fn is_lost(&self, world: &World<'_>) -> Option<bool> {
        let is_gone = |id: &Id| world.state(*id).life == Life::Gone;
        match self.service.as_ref().is_some_and(is_gone) {
            false if !self.workloads.is_empty() && self.workloads.iter().all(is_gone) => None,
            is_lost => Some(is_lost),
        }
    }
}
