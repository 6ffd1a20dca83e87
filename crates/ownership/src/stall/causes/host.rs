//! bmh-ownerref keeps its finalizer on a machine until the machine's host is deprovisioned.

use api_types::{Query, Target};

use super::{Context, Problem, Rule, finalizer::LastReport};
use crate::{
    graph::{Id, Node},
    simulator::World,
    stall::search::Search,
};

pub const FINALIZER: &str = "kinship.dev/bmh-ownerref";
/// On a machine, the names of the hosts for which it is held.
const HELD_FOR: &str = "kinship.dev/bmh-ownerref-hosts";

pub struct HostNotDeprovisioned {
    /// The host's provisioning state, or `None` if the host could not be read.
    pub state: Option<String>,
    pub report: LastReport,
}

/// The host.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(in crate::stall) struct BusyHost(pub Id);

/// Returns whether bmh-ownerref holds this machine for any host.
pub(super) fn find<'a>(search: &mut Search<'a>, machine: Node<'a>) -> bool {
    let cluster = search.relations.cluster;
    let ty = cluster.catalog.find("metal3.io", "BareMetalHost");
    let Some(ty) = ty.filter(|_| machine.finalizers().iter().any(|it| it == FINALIZER)) else {
        return false;
    };
    let is_busy = |host: &Node<'_>| {
        let found = cluster.details.customs.get(host.uid());
        found.is_none_or(|it| it.has_consumer && !matches!(&*it.state, "available" | "ready"))
    };
    let names = cluster.details.metadata(machine.uid()).and_then(|it| it.annotations.get(HELD_FOR));
    let mut is_held = false;
    for name in names.into_iter().flat_map(|names| names.split(',')) {
        search.wants.add(Query::one(ty.current(), machine.namespace(), name));
        if let Some(host) =
            cluster.graph.named(ty.current(), machine.namespace(), name).filter(is_busy)
        {
            search.found.add_wait(machine.id, host.id);
            search.report(BusyHost(host.id), host.id);
            is_held = true;
        }
    }
    is_held
}

impl<'a> Rule<'a> for BusyHost {
    fn apply_remedy(&self, world: &mut World<'a>, host: Id) {
        world.attend(host);
    }

    fn explain(&self, context: &Context<'_, 'a>, _: &[Id]) -> (Target, Problem) {
        let (details, host) = (&context.relations.cluster.details, context.relations.node(self.0));
        let state = details.customs.get(host.uid()).map(|it| it.state.clone());
        let problem = HostNotDeprovisioned { state, report: LastReport::of(details, host) };
        (host.target(), Problem::HostNotDeprovisioned(problem))
    }
}
