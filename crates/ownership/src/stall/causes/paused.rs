//! An object, or its Cluster API Cluster, is paused, so its controller leaves its finalizer on.

use api_types::Target;
use serde_json::json;

use super::{Context, Problem, Rule, finalizer::read_whole};
use crate::{
    ClusterState,
    admission::Operation,
    clusterctl::{CLUSTER_NAME, GROUP},
    command::{Command, PatchForm},
    graph::{Id, Node},
    simulator::World,
    stall::search::Search,
};

/// The object that is paused, and whether its controller is known to stop for that.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(in crate::stall) struct Paused(Id, bool);

/// Looks for a pause that no operator's rules speak of. Returns whether it is sure to stop the
/// object's controller: many operators have a `spec.paused` that does not stop a deletion.
pub(super) fn find<'a>(search: &mut Search<'a>, world: &World<'a>, node: Node<'a>) -> bool {
    let state = search.relations.cluster;
    let cluster = cluster_of(state, node).inspect(|it| read_whole(&mut search.wants, *it));
    let is_paused = |node: &Node<'_>| annotation(state, *node).is_some() || has_field(state, *node);
    let Some(paused) = [Some(node), cluster].into_iter().flatten().find(is_paused) else {
        return false;
    };
    let is_sure = annotation(state, paused).is_some() || paused.resource().group == GROUP;
    report(search, world, paused.id, is_sure, node.id);
    is_sure
}

pub(super) fn report<'a>(
    search: &mut Search<'a>,
    world: &World<'a>,
    paused: Id,
    is_sure: bool,
    held: Id,
) {
    read_whole(&mut search.wants, search.relations.node(paused));
    search.needs_admission(world, paused, Operation::Update);
    search.report(Paused(paused, is_sure), held);
}

/// The Cluster API Cluster that the object's label names, or that is among its nearest owners.
fn cluster_of<'a>(state: &'a ClusterState, node: Node<'a>) -> Option<Node<'a>> {
    let clusters = state.catalog.find(GROUP, "Cluster")?.current();
    let label = state.details.metadata(node.uid()).and_then(|it| it.labels.get(CLUSTER_NAME));
    let first_owner = |node: &Node<'a>| node.references().find_map(|it| state.find(&it.uid));
    let mut above = std::iter::successors(Some(node), first_owner).take(8);
    let labelled = label.and_then(|name| state.graph.named(clusters, node.namespace(), name));
    labelled.or_else(|| above.find(|it| clusters.same_type(it.resource())))
}

fn has_field(state: &ClusterState, node: Node<'_>) -> bool {
    state.details.customs.get(node.uid()).is_some_and(|it| it.is_paused)
}

fn annotation<'a>(state: &'a ClusterState, node: Node<'_>) -> Option<&'a str> {
    // Cluster API and Metal3 go by the key alone.
    let pauses = |(key, value): &(&str, &str)| {
        let ignores_value = key.ends_with("x-k8s.io/paused") || key.ends_with("metal3.io/paused");
        key.ends_with("/paused") && (ignores_value || *value != "false")
    };
    state.details.metadata(node.uid())?.annotations.iter().find(pauses).map(|(key, _)| key)
}

impl<'a> Rule<'a> for Paused {
    fn apply_remedy(&self, world: &mut World<'a>, held: Id) {
        world.attend(held);
    }

    fn explain(&self, context: &Context<'_, 'a>, _: &[Id]) -> (Target, Problem) {
        let (state, node) = (context.relations.cluster, context.relations.node(self.0));
        let spec = if has_field(state, node) { json!({"paused": false}) } else { json!({}) };
        let patch = match annotation(state, node) {
            Some(key) => json!({"metadata": {"annotations": {key: null}}, "spec": spec}),
            None => json!({"spec": spec}),
        };
        let (annotation, unpause) = (
            annotation(state, node).map(String::from),
            Command::patch(node, PatchForm::Merge, patch),
        );
        (node.target(), Problem::Paused { annotation, is_sure: self.1, unpause })
    }
}
