//! One of Kubernetes' own controllers as a cause: nothing keeps it from acting, and it does not.

use std::{collections::BTreeSet, sync::Arc};

use vocabulary::Resource;

use super::{
    Action, Cause, PatchForm, Step,
    steps::{deletes, patches, remove_references, several, step},
    target,
    walk::Walker,
};
use crate::{
    ClusterState,
    builtin::Builtin,
    collector::{Decision, Propagation, ReferenceClass},
    details::Namespace,
    graph::{Id, Node},
    resolve::NOT_SEEN,
    side_effects,
    simulator::{Actor, Component, Life, Reach, World},
};

impl<'a> Walker<'a> {
    pub(super) fn describe_idle(
        &self,
        world: &World<'a>,
        component: Component,
        held: &[Id],
    ) -> Cause {
        let (relations, first, those) =
            (self.relations, self.relations.node(held[0]), several(self.relations, held));
        let restart = |program| {
            step(
                format!("If this lasts, check that {program} runs, read its log, and restart it."),
                [],
            )
        };
        let (reason, who, steps) = match component {
            Component::Collector => {
                let steps = [restart("kube-controller-manager")]
                    .into_iter()
                    .chain(self.collect(world, held));
                ("CollectorStalled", "the garbage collector", steps.collect())
            }
            Component::Orphaning => (
                "CollectorStalled",
                "the garbage collector",
                vec![restart("kube-controller-manager")],
            ),
            Component::NamespaceController => (
                "ControllerStalled",
                "the namespace controller",
                vec![restart("kube-controller-manager")],
            ),
            Component::Protection => (
                "ControllerStalled",
                "the storage protection controller",
                vec![restart("kube-controller-manager")],
            ),
            Component::CrdFinalizer => {
                let text = "The API server empties five CRDs at a time, so first fix the other CRDs that are stuck terminating.";
                (
                    "ControllerStalled",
                    "the API server's CRD finalizer",
                    vec![step(text, []), restart("kube-apiserver")],
                )
            }
            Component::Kubelet => {
                let message =
                    format!("The kubelet has not yet confirmed that {those} has stopped.");
                let late = held
                    .iter()
                    .map(|id| relations.node(*id))
                    .filter(|it| self.threshold.is_over(it.deleted_at()));
                let late = deletes(late.map(|node| (node, Propagation::Background)), true);
                let text = "Only once the containers are known to have stopped, as the pod could otherwise run twice";
                let steps = [step(
                    "See the pod's Events, and the kubelet's log",
                    [Action::Describe(target(first))],
                )];
                let steps = steps.into_iter().chain((!late.is_empty()).then(|| step(text, late)));
                return Cause::new("PodNotStopped", target(first), message, steps.collect());
            }
        };
        let ClusterState { graph, details, .. } = relations.cluster;
        let namespace = details
            .namespaces
            .get(first.name())
            .filter(|_| relations.builtin(first.id) == Some(Builtin::Namespace));
        if let Some(Namespace { remains, .. }) =
            namespace.filter(|it| !it.remains.is_empty() && !graph.unseen.is_empty())
        {
            let message = format!(
                "What is left in {first} could not be read. Its conditions say: {remains:?}."
            );
            let steps = vec![step("Run this again as someone who may list those resources.", [])];
            return Cause::new("ContentNotSeen", target(first), message, steps);
        }
        // What a dump lacks is no sign that nothing holds the object.
        let lacks = |builtin| !details.covers(builtin, first.namespace(), None);
        let may_wait = match (component, relations.builtin(first.id)) {
            (Component::Protection, Some(Builtin::Claim)) => lacks(Builtin::Pod),
            _ => first.deleted_at().is_some(),
        };
        if may_wait && graph.unseen.iter().any(|gap| gap.category == NOT_SEEN) {
            let message = format!(
                "What {who} waits for before it can finish {those} may be missing from the dump."
            );
            let steps = vec![step("Run this again on the cluster.", [])];
            return Cause::new("ContentNotSeen", target(first), message, steps);
        }
        let nothing =
            if graph.unseen.is_empty() { "Nothing" } else { "Nothing that could be read" };
        let message = format!(
            "{nothing} keeps {who} from dealing with {those}, so it is likely behind or has stalled."
        );
        Cause::new(reason, target(first), message, steps)
    }

    /// Does the collector's job for these objects, for what they wait for, and for what waits for them.
    fn collect(&self, world: &World<'a>, held: &[Id]) -> Option<Step> {
        let (relations, now) = (self.relations, World::new(self.relations));
        // `--collect` drops no references.
        let is_kept = |id: &&Id| {
            now.state(**id).life == Life::Alive && now.decision(**id) == Decision::DropReferences
        };
        let unlink = |id: &Id| {
            let node = relations.node(*id);
            let is_waiting =
                |index| now.classify(node.edges().start + index) == ReferenceClass::Waiting;
            (node, PatchForm::Json, remove_references(node, is_waiting))
        };
        let mut actions = patches(held.iter().filter(is_kept).map(unlink));

        let involved = self.involved(world, held);
        let nodes = || involved.iter().map(|id| relations.node(*id));
        let is_doomed = |node: &Node<'_>| world.state(node.id).deleted_by == Some(Actor::Collector);
        let doomed: Vec<_> = nodes().filter(is_doomed).collect();
        if let Some(container) = doomed.iter().find(|it| side_effects::is_container(it.resource()))
        {
            let text = format!(
                "The garbage collector would delete {container} with all that belongs to it. To see what that is"
            );
            return Some(step(text, [Action::Impact(target(*container))]));
        }
        let (number, include) = (doomed.len(), types(nodes()));
        let first = relations.node(held[0]).namespace();
        let namespace = if nodes().all(|node| node.namespace() == first) { first } else { "" };
        let collect =
            if doomed.is_empty() { include.clone() } else { types(doomed.iter().copied()) };

        // `--collect` goes by type, so it is offered only where that takes nothing else.
        let may_keep = |edge: usize| {
            now.classify(edge) == ReferenceClass::Solid
                && relations.edges[edge].reach != Reach::Unseen
        };
        let bystander = relations.cluster.graph.nodes().find(|node| {
            (is_doomed(node) || !node.edges().is_empty() && !node.edges().any(may_keep))
                && node.deleted_at().is_none()
                && ["", node.namespace()].contains(&namespace)
                && collect.contains(node.resource())
                && !involved.contains(&node.id)
        });
        if let Some(bystander) = bystander {
            let doomed = doomed
                .into_iter()
                .filter(|it| !side_effects::is_risky_to_delete(relations.cluster, *it));
            let waiting = nodes().filter(|node| node.is_in_foreground_deletion());
            actions.extend(deletes(doomed.map(|it| (it, Propagation::Background)), false));
            actions.extend(deletes(waiting.map(|it| (it, Propagation::Background)), false));
            let text = format!(
                "Or do the garbage collector's job by name, as `fix --collect` might also delete {bystander}"
            );
            return Some(step(text, actions));
        }
        let is_ignored = |node: Node<'_>| {
            relations.cluster.details.metadata(node.uid()).is_some_and(|it| it.is_ignored())
        };
        // It finishes a foreground deletion only after it has read every type.
        let can_act = number > 0 || relations.cluster.graph.unseen.is_empty();
        if can_act && !held.iter().all(|id| is_ignored(relations.node(*id))) {
            let collect = Some((collect, number));
            actions.push(Action::Fix { namespace: namespace.into(), include, collect });
        }
        let text = "Or do the garbage collector's job. This deletes only objects of these types whose owners are all gone or in foreground deletion";
        (!actions.is_empty()).then(|| step(text, actions))
    }

    /// These objects, what the collector would delete below them, and what waits for them.
    fn involved(&self, world: &World<'a>, held: &[Id]) -> BTreeSet<Id> {
        let (relations, mut pending) = (self.relations, held.to_vec());
        let mut involved: BTreeSet<_> = held.iter().copied().collect();
        while let Some(id) = pending.pop() {
            let below = relations.dependents(id).map(|edge| relations.edges[edge].dependent);
            let below = below.filter(|it| {
                world.state(*it).deleted_by == Some(Actor::Collector)
                    || relations.node(*it).is_in_foreground_deletion()
            });
            let above = relations.node(id).edges().filter_map(|edge| relations.edges[edge].by_uid);
            let above = above.filter(|owner| relations.node(*owner).is_in_foreground_deletion());
            pending.extend(below.chain(above).filter(|next| involved.insert(*next)));
        }
        involved
    }
}

fn types<'a>(nodes: impl Iterator<Item = Node<'a>>) -> Vec<Arc<Resource>> {
    nodes.map(|node| node.resource().clone()).collect::<BTreeSet<_>>().into_iter().collect()
}
