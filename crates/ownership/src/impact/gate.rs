//! What `--protect` makes of a delete. The gate fails closed: a controller for which Kinship has no
//! rules is taken to delete whatever its rights allow.

use std::collections::{BTreeMap, BTreeSet};

use api_types::{Query, Resource};
use foldhash::HashMap;

use super::{Impact, Unforeseen, Warning};
use crate::{
    ClusterState,
    builtin::Builtin,
    graph::{Id, Node},
    operators::{self, Context},
    simulator::Relations,
    wants::Wants,
};

/// How an unforeseen finalizer could cost a protected object.
#[derive(Debug, Clone, Copy)]
pub enum Threat {
    UnknownController,
    /// Its controller may delete `object`, which is `protected` or would take that along.
    MayDelete {
        object: Id,
        protected: Id,
    },
}

/// The protected objects that the delete may take. A host or a volume that is wiped counts as deleted.
pub fn lost(
    cluster: &ClusterState,
    impact: &Impact,
    is_protected: impl Fn(&Resource) -> bool,
) -> Vec<Id> {
    let wiped = impact.warnings.iter().flat_map(Warning::wiped);
    let lost = impact.doomed().chain(wiped.copied());
    let mut lost =
        Vec::from_iter(lost.filter(|id| is_protected(cluster.graph.node(*id).resource())));
    lost.sort_unstable();
    lost.dedup();
    lost
}

/// The reads that [`threats`] needs, beside a scan of the whole cluster.
pub fn wants(cluster: &ClusterState) -> Vec<Query> {
    let mut wants = Wants::default();
    for builtin in [Builtin::Role, Builtin::RoleBinding, Builtin::Volume, Builtin::Pod] {
        wants.all(builtin, "");
    }
    let mut context = Context::new(cluster);
    let teardowns = cluster.objects().filter_map(|it| operators::teardown(&mut context, it));
    teardowns.for_each(|it| wants.add_reads(&cluster.graph, &it.reads));
    wants.queries(cluster)
}

/// The threat of each of the delete's unforeseen finalizers, in their order.
pub fn threats(
    cluster: &ClusterState,
    impact: &Impact,
    is_protected: impl Fn(&Resource) -> bool,
) -> Vec<Option<Threat>> {
    if impact.unforeseen.is_empty() {
        return Vec::new();
    }
    let relations = Relations::new(cluster);
    let exposed = exposed(&relations, cluster.graph.of_types(is_protected));
    let threat = |Unforeseen { accounts, .. }: &Unforeseen| {
        if accounts.is_empty() {
            return Some(Threat::UnknownController);
        }
        let rights = cluster.details.rbac.rights_to_delete(accounts);
        let reachable = exposed.iter().flat_map(|(resource, places)| {
            let allowed = BTreeSet::from_iter(rights.namespaces(resource));
            match allowed.contains("") {
                true => Vec::from_iter(places.values().copied()),
                false => allowed.into_iter().filter_map(|it| places.get(it).copied()).collect(),
            }
        });
        let (object, protected) =
            reachable.min_by_key(|(object, protected)| object != protected)?;
        Some(Threat::MayDelete { object, protected })
    };
    impact.unforeseen.iter().map(threat).collect()
}

/// By type and namespace, an object whose deletion would cost a protected one, and that one.
fn exposed<'a>(
    relations: &Relations<'a>,
    protected: impl Iterator<Item = Node<'a>>,
) -> BTreeMap<&'a Resource, BTreeMap<&'a str, (Id, Id)>> {
    let protected = Vec::from_iter(protected.map(|it| it.id));
    let mut costs = HashMap::<_, _>::from_iter(protected.iter().map(|id| (*id, *id)));
    let reached = relations.walk_up(protected, |taker, id| {
        let cost = costs[&id];
        costs.entry(taker).or_insert(cost);
    });
    let mut places = BTreeMap::<_, BTreeMap<_, _>>::new();
    for node in reached.into_iter().map(|id| relations.node(id)) {
        let of_type = places.entry(&**node.resource()).or_default();
        of_type.entry(node.namespace()).or_insert((node.id, costs[&node.id]));
    }
    places
}
