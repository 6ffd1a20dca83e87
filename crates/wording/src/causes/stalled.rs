//! Components of Kubernetes that do not act.

use ownership::{
    command::Command,
    graph::Graph,
    stall::{
        Cause,
        causes::stalled::{Collection, Component, Stall},
    },
};

use super::{Instruction, Worded, step, step_if_any, suspect, worded};
use crate::several;

fn name(component: Component) -> &'static str {
    match component {
        Component::Collector | Component::Orphaning => "the garbage collector",
        Component::NamespaceController => "the namespace controller",
        Component::Protection => "the storage protection controller",
        Component::CrdFinalizer => "the API server's CRD finalizer",
        Component::Kubelet => "the kubelet",
    }
}

pub(super) fn stall(graph: &Graph, Cause { object, held, .. }: &Cause, it: &Stall) -> Worded {
    let those = several(graph, held);
    match it {
        Stall::Kubelet(force) => {
            let look = step(
                "See the pod's Events, and the kubelet's log",
                &[Command::Describe(object.clone())],
            );
            let force = step_if_any(
                "Only once the containers are known to have stopped, as the pod could otherwise run twice",
                force,
            );
            let message = format!("The kubelet has not yet confirmed that {those} has stopped.");
            worded("PodNotStopped", message, [look].into_iter().chain(force))
        }
        Stall::ContentUnread(remains) => worded(
            "ContentNotSeen",
            format!(
                "What is left in {} could not be read. Its conditions say: {remains:?}.",
                graph.node(held[0])
            ),
            [step("Run this again on the cluster, as someone who may list those resources.", &[])],
        ),
        Stall::NotInDump(component) => worded(
            "ContentNotSeen",
            format!(
                "What {} waits for before it can finish {those} may be missing from the dump.",
                name(*component)
            ),
            [step("Run this again on the cluster.", &[])],
        ),
        &Stall::Component { component, is_sure, ref reviewers, ref by_hand } => {
            let nothing = match (is_sure, reviewers.is_empty()) {
                (true, true) => "Nothing",
                (true, false) => "Nothing that Kinship can evaluate",
                (false, _) => "Nothing that could be read",
            };
            let check = match is_sure && reviewers.is_empty() {
                true => "runs, read its log, and restart it",
                false => "runs, and read its log",
            };
            let message = format!(
                "{nothing} keeps {} from dealing with {those}, so it is likely behind or has stalled.",
                name(component)
            );
            let is_collector = matches!(component, Component::Collector | Component::Orphaning);
            let is_api_server = component == Component::CrdFinalizer;
            let program = if is_api_server { "kube-apiserver" } else { "kube-controller-manager" };
            let steps = [
                suspect(reviewers),
                is_api_server.then(|| step("The API server empties five CRDs at a time, so first fix the other CRDs that are stuck terminating.", &[])),
                Some(step(format!("If this lasts, check that {program} {check}."), &[])),
                by_hand.as_ref().map(|it| collection(graph, it)),
            ];
            worded(
                if is_collector { "CollectorStalled" } else { "ControllerStalled" },
                message,
                steps.into_iter().flatten(),
            )
        }
    }
}

fn collection(graph: &Graph, it: &Collection) -> Instruction {
    match it {
        Collection::Container(id) => step(
            format!(
                "The garbage collector would delete {} with all that belongs to it. To see what that is",
                graph.node(*id)
            ),
            &[Command::Impact(graph.node(*id).target())],
        ),
        Collection::ByName(bystander, commands) => step(
            format!(
                "Or do the garbage collector's job by name, as `fix --collect` might also delete {}",
                graph.node(*bystander)
            ),
            commands,
        ),
        Collection::ByType(commands) => step(
            "Or do the garbage collector's job. This deletes only objects of these types whose owners are all gone or in foreground deletion",
            commands,
        ),
    }
}
