//! What comes back: the deleted objects that a surviving controller makes again.

use std::collections::{BTreeMap, HashSet};

use api_types::Query;

use super::Impact;
use crate::{
    ClusterState,
    builtin::{Builtin, is_in_every_namespace},
    graph::{Id, Node},
    operators::{self, Context},
    wants::Wants,
};

/// The reads that [`all`] needs: the objects of the GitOps types that the cluster serves.
pub fn wants(cluster: &ClusterState) -> Vec<Query> {
    let mut wants = Wants::default();
    let types =
        operators::recreators().filter_map(|rule| cluster.catalog.find(rule.of.0, rule.of.1));
    types.for_each(|ty| wants.add(Query::all(ty.current(), "")));
    wants.queries(cluster)
}

/// Each object that may be deleted and would come back, with the object whose controller makes it again.
pub fn all(cluster: &ClusterState, impact: &Impact) -> BTreeMap<Id, Id> {
    let graph = &cluster.graph;
    let stays = |node: &Node<'_>| node.deleted_at().is_none() && !impact.dooms(node.id);
    let namespace =
        |node: Node<'_>| graph.named(Builtin::Namespace.resource(), "", node.namespace());
    let owners = HashSet::<Id>::from_iter(impact.entries.iter().filter_map(|it| it.goes_with()));
    let maker = |node: Node<'_>| {
        let owner = node
            .references()
            .find(|it| it.controller == Some(true))
            .and_then(|it| cluster.find(&it.uid));
        // A Job and a CronJob do not repeat what has run, and old revisions are only history.
        let is_history = ["ControllerRevision", "ReplicaSet"].contains(&&*node.resource().kind)
            && !owners.contains(&node.id);
        let owner = owner.filter(|it| it.resource().group != "batch" && !is_history);
        let owner = owner.filter(|it| !operators::only_adopts(it.resource()));
        let home = namespace(node).filter(|_| is_in_every_namespace(node.resource(), node.name()));
        let maker = owner.or(home).filter(stays)?;
        namespace(node).as_ref().is_none_or(stays).then_some((node.id, maker.id))
    };
    let going = impact.entries.iter().filter(|it| it.may_go);
    let mut all = BTreeMap::from_iter(going.filter_map(|it| maker(graph.node(it.id))));

    let mut context = Context::new(cluster);
    for rule in
        operators::recreators().filter(|rule| cluster.catalog.find(rule.of.0, rule.of.1).is_some())
    {
        for source in cluster.objects().filter(|it| rule.is_for(it.resource())).filter(stays) {
            let listed =
                rule.recreates.into_iter().flat_map(|recreates| recreates(&mut context, source));
            let going = listed.filter(|id| impact.entry(*id).is_some_and(|it| it.may_go));
            all.extend(going.map(|id| (id, source.id)));
        }
    }
    all
}
