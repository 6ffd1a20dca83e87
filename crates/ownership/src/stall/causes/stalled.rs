//! Nothing keeps one of Kubernetes' own components from acting, and it does not act.

use std::{collections::BTreeSet, sync::Arc};

use api_types::{Propagation, Resource, Target};

use super::{Context, Problem, Rule};
pub use crate::simulator::Component;
use crate::{
    ClusterState,
    admission::{Operation, reviewers},
    builtin::Builtin,
    collector::{Decision, ReferenceClass},
    command::Command,
    graph::{Id, Node},
    resolve::NOT_SEEN,
    side_effects,
    simulator::{Actor, Life, Reach},
    stall::search::Phase,
};

pub enum Stall {
    /// The kubelet has not confirmed that the pods have stopped. The commands force those that are overdue.
    Kubelet(Vec<Command>),
    /// The Namespace's conditions say that this is left in it, and that could not be read.
    ContentUnread(String),
    /// The dump may lack what this component waits for.
    NotInDump(Component),
    Component {
        component: Component,
        /// Whether everything could be read.
        is_sure: bool,
        /// The policies and webhook configurations that see its request, and may be refusing that.
        reviewers: Vec<Target>,
        by_hand: Option<Collection>,
    },
}

/// How a person can do the garbage collector's job.
pub enum Collection {
    /// It would delete this Namespace or CRD, so only `impact` is offered.
    Container(Id),
    /// Object by object, as `fix --collect` might also delete this bystander.
    ByName(Id, Vec<Command>),
    ByType(Vec<Command>),
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(in crate::stall) struct Stalled(pub Component);

impl<'a> Rule<'a> for Stalled {
    /// In the simulation, every component does its work.
    fn counts_in(&self, phase: Phase) -> bool {
        phase == Phase::AsSeen
    }

    fn explain(&self, context: &Context<'_, 'a>, held: &[Id]) -> (Target, Problem) {
        let (relations, first) = (context.relations, context.relations.node(held[0]));
        let (ClusterState { graph, details, .. }, component) = (relations.cluster, self.0);
        let namespace = details.namespaces.get(first.name());
        let namespace =
            namespace.filter(|_| relations.builtin(first.id) == Some(Builtin::Namespace));
        let may_wait = match (component, relations.builtin(first.id)) {
            (Component::Protection, Some(Builtin::Claim)) => {
                !details.covers(Builtin::Pod, first.namespace(), None)
            }
            _ => first.deleted_at().is_some(),
        };
        let stall = if component == Component::Kubelet {
            let late =
                context.nodes(held).filter(|it| context.found.threshold.is_over(it.deleted_at()));
            Stall::Kubelet(late.map(Command::force_delete).collect())
        } else if let Some(namespace) =
            namespace.filter(|it| !it.remains.is_empty() && !graph.unseen.is_empty())
        {
            Stall::ContentUnread(namespace.remains.clone())
        } else if may_wait && graph.unseen.iter().any(|gap| gap.category == NOT_SEEN) {
            Stall::NotInDump(component)
        } else {
            let by_hand =
                (component == Component::Collector).then(|| collection(context, held)).flatten();
            let operation =
                if first.deleted_at().is_some() { Operation::Update } else { Operation::Delete };
            let is_alike =
                |it: &Node<'_>| it.deleted_at().is_some() == first.deleted_at().is_some();
            let reviewers =
                reviewers(relations.cluster, context.nodes(held).filter(is_alike), operation);
            Stall::Component { component, is_sure: graph.unseen.is_empty(), reviewers, by_hand }
        };
        (first.target(), Problem::Stalled(stall))
    }
}

/// Does the collector's job for these objects, for what they wait for, and for what waits for them.
fn collection(context: &Context<'_, '_>, held: &[Id]) -> Option<Collection> {
    let Context { relations, seen, mended, .. } = context;
    let cluster = relations.cluster;
    // `--collect` drops no references.
    let is_kept = |node: &Node<'_>| {
        seen.state(node.id).life == Life::Alive
            && seen.decision(node.id) == Decision::DropReferences
    };
    let unlink = |node: Node<'_>| {
        Command::remove_references(node, |index| {
            seen.classify(node.edges().start + index) == ReferenceClass::Waiting
        })
    };
    let mut commands = Vec::from_iter(context.nodes(held).filter(is_kept).map(unlink));

    let involved = involved(context, held);
    let nodes = || involved.iter().map(|id| relations.node(*id));
    let is_doomed = |node: &Node<'_>| mended.state(node.id).deleted_by == Some(Actor::Collector);
    let doomed: Vec<_> = nodes().filter(is_doomed).collect();
    if let Some(container) = doomed.iter().find(|it| side_effects::is_container(it.resource())) {
        return Some(Collection::Container(container.id));
    }
    let (number, include) = (doomed.len(), types(nodes()));
    let first = relations.node(held[0]).namespace();
    let namespace = if nodes().all(|node| node.namespace() == first) { first } else { "" };
    let collect = if doomed.is_empty() { include.clone() } else { types(doomed.iter().copied()) };

    // `--collect` goes by type, so it is offered only where that takes nothing else.
    let may_keep = |edge: usize| {
        seen.classify(edge) == ReferenceClass::Solid && relations.edges[edge].reach != Reach::Unseen
    };
    let bystander = cluster.graph.nodes().find(|node| {
        (is_doomed(node) || !node.edges().is_empty() && !node.edges().any(may_keep))
            && node.deleted_at().is_none()
            && ["", node.namespace()].contains(&namespace)
            && collect.contains(node.resource())
            && !involved.contains(&node.id)
    });
    if let Some(bystander) = bystander {
        let doomed =
            doomed.into_iter().filter(|it| !side_effects::is_risky_to_delete(cluster, *it));
        let waiting = nodes().filter(|node| node.is_in_foreground_deletion());
        commands
            .extend(doomed.chain(waiting).map(|it| Command::delete(it, Propagation::Background)));
        return Some(Collection::ByName(bystander.id, commands));
    }
    let is_ignored =
        |node: Node<'_>| cluster.details.metadata(node.uid()).is_some_and(|it| it.is_ignored());
    // `--collect` finishes a foreground deletion only after it has read every type.
    let can_act = number > 0 || cluster.graph.unseen.is_empty();
    if can_act && !context.nodes(held).all(is_ignored) {
        commands.push(Command::Fix {
            namespace: namespace.into(),
            include,
            collect: Some((collect, number)),
        });
    }
    (!commands.is_empty()).then_some(Collection::ByType(commands))
}

/// These objects, what the collector would delete below them, and what waits for them.
fn involved(Context { relations, mended, .. }: &Context<'_, '_>, held: &[Id]) -> BTreeSet<Id> {
    let (mut pending, mut involved) = (held.to_vec(), BTreeSet::from_iter(held.iter().copied()));
    while let Some(id) = pending.pop() {
        let below = relations.dependents(id).map(|edge| relations.edges[edge].dependent);
        let below = below.filter(|it| {
            mended.state(*it).deleted_by == Some(Actor::Collector)
                || relations.node(*it).is_in_foreground_deletion()
        });
        let above = relations.node(id).edges().filter_map(|edge| relations.edges[edge].by_uid);
        let above = above.filter(|owner| relations.node(*owner).is_in_foreground_deletion());
        pending.extend(below.chain(above).filter(|next| involved.insert(*next)));
    }
    involved
}

fn types<'a>(nodes: impl Iterator<Item = Node<'a>>) -> Vec<Arc<Resource>> {
    nodes.map(|node| node.resource().clone()).collect::<BTreeSet<_>>().into_iter().collect()
}
