//! What comes back: the deleted objects that a surviving controller makes again.

use std::collections::BTreeMap;

use api_types::Query;
use foldhash::{HashMap, HashSet};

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
    Makers::new(cluster).of(impact, impact.entries.iter().map(|it| it.id))
}

/// What makes objects again, whatever the delete.
pub(super) struct Makers<'a> {
    cluster: &'a ClusterState,
    /// For each object, the GitOps objects that would apply it again.
    sources: HashMap<Id, Vec<Id>>,
    /// How many ControllerRevisions name each UID.
    revisions: HashMap<&'a str, usize>,
}

impl<'a> Makers<'a> {
    pub(super) fn new(cluster: &'a ClusterState) -> Self {
        let (mut context, mut sources) = (Context::new(cluster), HashMap::<_, Vec<_>>::default());
        for (rule, recreates) in operators::recreators().filter_map(|it| Some((it, it.recreates?)))
        {
            for source in cluster.graph.of_types(|it| rule.is_for(it)) {
                for id in recreates(&mut context, source) {
                    sources.entry(id).or_default().push(source.id);
                }
            }
        }
        let mut revisions = HashMap::default();
        let all =
            cluster.graph.of_types(|it| it.group == "apps" && it.kind == "ControllerRevision");
        all.flat_map(Node::references).for_each(|it| *revisions.entry(&*it.uid).or_default() += 1);
        Self { cluster, sources, revisions }
    }

    /// Those of these objects that may be deleted and would come back, each with its maker.
    pub(super) fn of(
        &self,
        impact: &Impact,
        objects: impl Iterator<Item = Id>,
    ) -> BTreeMap<Id, Id> {
        let (cluster, graph) = (self.cluster, &self.cluster.graph);
        let stays = |node: &Node<'_>| node.deleted_at().is_none() && !impact.dooms(node.id);
        let namespace =
            |node: Node<'_>| graph.named(Builtin::Namespace.resource(), "", node.namespace());
        let owners =
            HashSet::<Id>::from_iter(impact.entries.iter().filter_map(|it| it.goes_with()));
        let in_kubernetes = |node: Node<'_>| {
            let owner = node
                .references()
                .find(|it| it.controller == Some(true))
                .and_then(|it| cluster.find(&it.uid));
            // A Job and a CronJob do not repeat what has run, and old revisions are only history.
            let is_history = match &*node.resource().kind {
                "ReplicaSet" => !owners.contains(&node.id),
                "ControllerRevision" => {
                    owner.is_none_or(|it| self.revisions.get(it.uid()) != Some(&1))
                }
                _ => false,
            };
            let owner = owner.filter(|it| it.resource().group != "batch" && !is_history);
            let owner = owner.filter(|it| !operators::only_adopts(it.resource()));
            let home =
                || is_in_every_namespace(node.resource(), node.name()).then(|| namespace(node))?;
            let maker = owner.or_else(home).filter(stays)?;
            namespace(node).as_ref().is_none_or(stays).then_some(maker)
        };
        let maker = |id: Id| {
            let mut sources = self.sources.get(&id).into_iter().flatten().map(|it| graph.node(*it));
            Some((id, sources.rfind(stays).or_else(|| in_kubernetes(graph.node(id)))?.id))
        };
        objects
            .filter(|id| impact.entry(*id).is_some_and(|it| it.may_go))
            .filter_map(maker)
            .collect()
    }
}
