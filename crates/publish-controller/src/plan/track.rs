//! What became of an attempt, read off its trail. No new one starts until this says "failed".

use std::time::Duration;

use vsphere::TaskState;

use super::request::{Draft, SLOW_POLL, begin, finish, unreachable};
use crate::{
    api::Reason,
    snapshot::{Answer, Call, Occupant, RequestView},
};

pub const UPLOADING: &str = "the upload is under way";

/// How often to look for a task that may yet appear.
pub const TASK_POLL: Duration = Duration::from_millis(500);

/// A call that is still open, but shows no task and no item, gets this many times `--task-wait`.
const OPEN_CALL_WAITS: u32 = 10;

pub fn plan(d: &mut Draft, view: &RequestView) {
    let trail = match &view.vcenter {
        Answer::Trail(trail) => trail,
        Answer::Failed(cause) => return unreachable(d, cause),
        Answer::Unasked | Answer::Preflight(_) => return,
    };
    begin(d, view);
    let has_image = view.image.as_ref().is_some_and(|image| !image.is_unready());
    let recheck = d.settings.task_wait.max(TASK_POLL);
    let patience = (d.subject.age / 4).clamp(TASK_POLL, SLOW_POLL);
    match (trail.state(), &trail.occupant, &trail.call) {
        _ if trail.product().is_some() => finish(d, view),
        (Some(TaskState::Queued), ..) => report(d, Reason::Queued, "the task is queued", recheck),
        (Some(TaskState::Running), ..) => report(d, Reason::Uploading, UPLOADING, recheck),
        // Only a task that failed can have made this item, so no image vouches for it.
        (Some(TaskState::Failed(_)), Occupant::Ours(_), _)
            if trail.failures >= d.status.attempts =>
        {
            let message =
                "the task failed, and its item is still there; trying again once it is gone";
            d.warn("ItemHalfMade", message);
            report(d, Reason::Uploading, message, patience);
        }
        // Our item, with no task to vouch for it, may be half made. Its image settles that.
        (_, Occupant::Ours(_), _) if has_image => finish(d, view),
        (_, Occupant::Ours(_) | Occupant::Unmarked, _) => {
            let message = "the item is there, but no task shows it finished; waiting for its image";
            report(d, Reason::Uploading, message, patience);
        }
        (Some(TaskState::Succeeded(_)), ..) => {
            let message = "the task succeeded, but names no item, and none has our marker";
            d.warn(Reason::ItemIDInvalid.name(), message);
            report(d, Reason::ItemIDInvalid, message, SLOW_POLL);
        }
        (Some(TaskState::Failed(error)), ..) => fail(d, view, &error.to_string(), trail.failures),
        // An attempt that left no task and no item does not count against `backoffLimit`.
        (None, _, Some(Call::Refused(cause))) => fail(d, view, cause, 0),
        (None, _, Some(Call::InFlight)) if d.subject.age < recheck * OPEN_CALL_WAITS => {
            report(d, Reason::Uploading, UPLOADING, recheck);
        }
        (None, ..) if d.has_waited(d.settings.task_wait) => {
            fail(d, view, "it left no task and no item", 0);
        }
        (None, ..) => report(d, Reason::NotStarted, "waiting for the task to appear", TASK_POLL),
    }
}

fn report(d: &mut Draft, reason: Reason, message: &str, again_in: Duration) {
    d.deny(reason, message);
    d.deny(Reason::HasNotBeenUploaded, message);
    d.save(reason.name(), message);
    d.note(reason.name(), message);
    d.plan.wake_in(again_in);
}

fn fail(d: &mut Draft, view: &RequestView, cause: &str, failures: i64) {
    let message = d.status.failure_prefix() + cause;
    d.deny(Reason::UploadFailure, &message);
    match view.request.backoff_limit().filter(|limit| failures >= *limit) {
        Some(limit) => {
            let message = format!("the backoffLimit of {limit} is reached; {message}");
            d.deny(Reason::Fatal, &message);
            d.announce_fault(Reason::Fatal.name(), message);
        }
        None => {
            d.deny(Reason::HasNotBeenUploaded, &message);
            d.announce_fault(Reason::UploadFailure.name(), message);
        }
    }
}
