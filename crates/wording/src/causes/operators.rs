//! Operators that run, and by their own rules cannot finish.

use ownership::{
    command::Command,
    graph::Graph,
    operators::Blocker,
    stall::{
        Cause,
        causes::{awaited::StillThere, blocked::Blocked},
    },
};

use super::{Worded, finalizers::quoted, step, worded};
use crate::{outcomes::blocker, several};

pub(super) fn paused(
    Cause { object, .. }: &Cause,
    annotation: Option<&str>,
    is_sure: bool,
    unpause: &Command,
) -> Worded {
    let by = annotation.map(|key| format!(" by the annotation {key}")).unwrap_or_default();
    let effect = match is_sure {
        true => "so no controller takes its finalizer off what belongs to it",
        false => "which may keep its controller from taking its finalizer off",
    };
    let is_moved = ["x-k8s.io", "metal3.io"].iter().any(|it| object.resource.group.ends_with(it));
    let text = match is_moved {
        true => "If a `clusterctl move` is under way, let it finish instead. Otherwise unpause it",
        false => "If the deletion is meant, unpause it",
    };
    let message = format!("{} {} is paused{by}, {effect}.", object.resource.kind, object.name);
    worded("Paused", message, [step(text, std::slice::from_ref(unpause))])
}

pub(super) fn blocked(graph: &Graph, Cause { object, held, .. }: &Cause, it: &Blocked) -> Worded {
    let describe = [Command::Describe(object.clone())];
    let (reason, text, commands) = match &it.blocker {
        Blocker::Detached(_) => (
            "HostDetached",
            "If the server may be wiped, remove the annotation".into(),
            &it.unblock[..],
        ),
        Blocker::NamespaceTerminating => (
            "HostNotDeprovisioned",
            "If the operator's log says that it cannot create that object, turn cleaning off. The host is then deprovisioned with its old data left on its disks"
                .into(),
            &it.unblock[..],
        ),
        Blocker::Missing(kind, name) => {
            ("ControllerBlocked", format!("Create the {kind} {name} again."), &[][..])
        }
        _ => (
            "ControllerBlocked",
            "If it may go, confirm the deletion in Argo CD".into(),
            &describe[..],
        ),
    };
    let state = if it.state.is_empty() {
        String::new()
    } else {
        format!(" The host's state is {}.", it.state)
    };
    let message = format!(
        "{} cannot go: {}.{state}{}",
        several(graph, held),
        blocker(graph, &it.blocker),
        quoted(&it.report)
    );
    worded(reason, message, [step(text, commands)])
}

pub(super) fn awaited(
    graph: &Graph,
    Cause { object, held, .. }: &Cause,
    it: &StillThere,
) -> Worded {
    let message = format!(
        "The controller of {} waits until {} is gone, and nothing deletes that.{}",
        graph.node(it.waiter),
        graph.node(held[0]),
        quoted(&it.report)
    );
    let next = match &it.detach {
        Some(detach) => step(
            "No claim is bound to the volume. To have it detached, delete the attachment",
            std::slice::from_ref(detach),
        ),
        None => step(
            "See what it is doing, and what deleting it would do",
            &[Command::Describe(object.clone()), Command::Impact(object.clone())],
        ),
    };
    worded("InUse", message, [next])
}
