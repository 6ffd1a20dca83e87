//! The rules for a request that is being deleted. Its task is cancelled; an item is never deleted.

use std::time::Duration;

use api_types::text;
use vsphere::TaskState;

use super::{
    Step,
    request::{Draft, release, unreachable},
    track::TASK_POLL,
};
use crate::{
    api::{Phase, has_upstream_finalizer},
    settings::Settings,
    snapshot::{Answer, Call, Occupant, RequestView},
    vcenter::Effect,
};

/// How often a task that goes on is asked again to stop.
const CANCEL_AGAIN: Duration = Duration::from_secs(30);

/// Whether a finalizer of ours, or one that we take over, still waits for the attempt's end.
pub fn is_waiting(settings: &Settings, view: &RequestView) -> bool {
    let meta = &view.request.metadata;
    (settings.scope.holds(meta) || has_upstream_finalizer(meta))
        && view.subject.age < settings.finalizer_timeout
}

pub fn plan(d: &mut Draft, view: &RequestView) {
    let target = view.request.destination();
    let item = format!("the item {} in the library {}", target.item.name, target.location.name);
    let is_left = format!("{item} is left behind; Kinship never deletes an item");
    match view.request.phase() {
        Phase::Uploading => {}
        Phase::AwaitingImage => return leave(d, is_left),
        _ => return release(d),
    }
    if !is_waiting(d.settings, view) {
        let timeout = text::duration(d.settings.finalizer_timeout);
        return leave(
            d,
            format!("the upload was not seen to end in {timeout}; {item} may be left behind"),
        );
    }
    d.has_waited(d.settings.finalizer_timeout);
    let trail = match &view.vcenter {
        Answer::Trail(trail) => trail,
        Answer::Failed(cause) => return unreachable(d, cause),
        Answer::Unasked | Answer::Preflight(_) => return,
    };
    let (is_in_flight, is_early) =
        (trail.call == Some(Call::InFlight), d.subject.age < d.settings.task_wait);
    let has_ended = matches!(trail.call, Some(Call::Ended(..)))
        || trail.failure(view.request.status().attempts).is_some();
    // An item is found through the library's object, and a clone's task through the VM's.
    let has_vm = view.vm.as_ref().is_some_and(|vm| !vm.status.unique_id.is_empty());
    let could_look = view.library.as_ref().is_some_and(|library| has_vm || !library.is_inventory());
    match (trail.running(), trail.state(), &trail.occupant) {
        _ if trail.product().is_some() => leave(d, is_left),
        (Some(task), ..) => {
            let message = format!("cancel {}, as the request is being deleted", task.id);
            let cancel = Effect::Cancel { task: task.id.clone() };
            d.plan.step(Step::effect(d.target(), cancel, "Cancel", message).event(d.target()));
            d.plan.wake_in(CANCEL_AGAIN);
        }
        (_, None, _) if !has_ended && (is_in_flight || is_early) => {
            d.note("AwaitingTask", "waiting for the upload's task to appear, to cancel it");
            d.plan.wake_in((d.subject.age / 8).clamp(TASK_POLL, CANCEL_AGAIN));
        }
        (_, Some(TaskState::Succeeded(_)), _) | (.., Occupant::Ours(_)) => leave(d, is_left),
        (.., Occupant::Unmarked) => leave(d, format!("{item} may be left behind")),
        _ if !could_look && !has_ended => leave(d, format!("{item} may be left behind")),
        _ => release(d),
    }
}

fn leave(d: &mut Draft, message: String) {
    d.plan.step(d.release("Leftover", message).warning_event(d.target()));
}
