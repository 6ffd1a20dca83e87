//! Finalizers that are not Kubernetes' own.

use ownership::{
    command::Command,
    controllers::ControllerState,
    graph::Graph,
    stall::{
        Cause,
        causes::{
            finalizer::{FinalizerPending, LastReport},
            host::{self, HostNotDeprovisioned},
        },
    },
};

use super::{Worded, step, step_if_any, worded};
use crate::{evidence, several};

pub(super) fn quoted(LastReport { status, event }: &LastReport) -> String {
    let status = status.as_ref().map(|text| format!(" Its status says: {text:?}."));
    let event = event.as_ref().map(|text| format!(" Its last Event says: {text:?}."));
    status.unwrap_or_default() + &event.unwrap_or_default()
}

pub(super) fn host(
    graph: &Graph,
    Cause { object, held, .. }: &Cause,
    it: &HostNotDeprovisioned,
) -> Worded {
    let state =
        it.state.as_deref().map_or("not known", |it| if it.is_empty() { "not set" } else { it });
    let message = format!(
        "bmh-ownerref keeps the finalizer {} on a machine until its host is deprovisioned, and the state of {} is {state}.{}",
        host::FINALIZER,
        graph.node(held[0]),
        quoted(&it.report)
    );
    let text = "The bare-metal operator has to deprovision the host, so check that it runs and can reach the BMC. A host whose finalizer is taken off is neither wiped nor powered off";
    worded("HostNotDeprovisioned", message, [step(text, &[Command::Describe(object.clone())])])
}

pub(super) fn pending(
    graph: &Graph,
    Cause { object, held, .. }: &Cause,
    it: &FinalizerPending,
) -> Worded {
    let (name, evidence) = (&it.name, evidence(graph, &it.controller));
    let describe = || Command::Describe(object.clone());
    let (reason, about, first_step) = match it.controller.state {
        ControllerState::Installed(id) => (
            "FinalizerPending",
            format!("Its likely controller is {} ({evidence}).", graph.node(id)),
            step(
                "Look at the object's Events, at that controller's pods, and at their logs",
                &[describe(), Command::Describe(graph.node(id).target())],
            ),
        ),
        ControllerState::Down(id, why) => (
            "ControllerDown",
            format!("Its likely controller, {}, is down with {why} ({evidence}).", graph.node(id)),
            step("Mend that controller's pods", &[Command::Describe(graph.node(id).target())]),
        ),
        ControllerState::None => (
            "NoController",
            "A command set it, and no controller takes it off.".into(),
            step("Run that command again, so that it finishes its work.", &[]),
        ),
        ControllerState::ScaledToZero(id) => (
            "ControllerScaledDown",
            format!("Its likely controller, {}, is scaled to zero ({evidence}).", graph.node(id)),
            step("Start it", &[Command::ScaleUp(graph.node(id).target())]),
        ),
        _ if it.is_reserved => (
            "FinalizerPending",
            "It belongs to Kubernetes or to one of its add-ons.".into(),
            step(
                "It stays while something needs the object, so leave it on. See the object's Events, and the log of kube-controller-manager or of the add-on that set it",
                &[describe()],
            ),
        ),
        ControllerState::Outside | ControllerState::Unread | ControllerState::Doubtful => (
            "FinalizerPending",
            format!("Its controller is not known: {evidence}."),
            step(
                "Find the controller that set it, and see why it has not cleaned up",
                &[describe()],
            ),
        ),
        ControllerState::Gone => {
            let text = match name.strip_prefix("kinship.dev/") {
                Some(ours) => format!("Install {ours} again, or run `{ours} uninstall`, which removes the finalizer safely."),
                None => "Install that controller again, and it cleans up. If it runs outside the cluster, look there.".into(),
            };
            (
                "ControllerGone",
                format!("Its controller is likely gone ({evidence})."),
                step(text, &[]),
            )
        }
    };
    let when = match it.controller.state {
        ControllerState::None => "that command cannot be run again",
        _ => "that controller is gone for good",
    };
    let released = match it.released.is_empty() {
        true => String::new(),
        false => format!(
            ". {} would be garbage collected then, so its reference is removed first",
            several(graph, &it.released)
        ),
    };
    let strip = step_if_any(
        format!("Only if {when}, take the finalizer off. {}{released}", loss(name)),
        &it.strip,
    );
    let again = (strip.is_some() && it.has_finalizers_above)
        .then(|| step("The objects that wait for it have finalizers too. If they stay stuck, run `why` again.", &[]));
    let verb = if graph.node(held[0]).deleted_at().is_some() { "holds" } else { "will next hold" };
    let message = format!(
        "The finalizer {name} {verb} {}. {about}{}",
        several(graph, held),
        quoted(&it.report)
    );
    worded(reason, message, [first_step].into_iter().chain(strip).chain(again))
}

/// What is lost if the finalizer is taken off by hand.
fn loss(finalizer: &str) -> &'static str {
    match finalizer {
        host::FINALIZER => "Nothing then waits for the host to be deprovisioned",
        "kinship.dev/guestoptions-gc" => {
            "The VirtualMachineGuestOptions then keep their entries for this hardware version, or are garbage collected with it"
        }
        "kinship.dev/publish-controller" => "An upload that is running is then not cancelled",
        "baremetalhost.metal3.io" => "The host is then neither wiped nor powered off",
        _ => "Its clean-up is then skipped, and what it manages elsewhere is left behind",
    }
}
