//! The Services behind webhooks and aggregated APIs, which a delete can take while they are needed.

use api_types::Name;
use foldhash::HashMap;

use super::{Life, World};
use crate::{
    ClusterState,
    builtin::Builtin,
    graph::Id,
    wants::Wants,
    workloads::{self, Workload},
};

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

pub(super) fn apis<'a>(cluster: &'a ClusterState, servers: &mut Servers<'a>) -> Vec<Api<'a>> {
    let apis = cluster.details.api_services.iter().filter_map(|it| {
        let group = it.name.split_once('.')?.1;
        Some(Api { group, api: cluster.find(&it.uid)?.id, server: servers.behind(&it.service) })
    });
    apis.collect()
}

/// Finds many servers, and the workloads of each namespace only once.
pub(crate) struct Servers<'a> {
    cluster: &'a ClusterState,
    workloads: HashMap<String, Vec<Workload<'a>>>,
}

impl<'a> Servers<'a> {
    pub(crate) fn new(cluster: &'a ClusterState) -> Self {
        Self { cluster, workloads: HashMap::default() }
    }

    /// The server behind the Service of this name.
    pub(crate) fn behind(&mut self, name: &Name) -> Server {
        let (cluster, namespace) = (self.cluster, name.namespace());
        let workloads = cluster.details.services.get(name).map(|service| {
            let read = || workloads::all_in(cluster, namespace, &mut Wants::default());
            let all = self.workloads.entry(namespace.into()).or_insert_with(read).iter();
            let running =
                all.filter(|it| service.selects(&it.template.labels) && !it.is_scaled_to_zero);
            running.map(|it| it.node.id).collect()
        });
        let service = cluster.graph.named(Builtin::Service.resource(), namespace, name.name());
        Server { service: service.map(|it| it.id), workloads: workloads.unwrap_or_default() }
    }
}

impl Server {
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
