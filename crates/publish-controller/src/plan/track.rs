//! What became of the attempts, read off their trail. No new one starts until this says "failed".

use std::time::Duration;

use vsphere::{Progress, TaskState};

use super::request::{Draft, SLOW_POLL, begin, finish, unreachable};
use crate::{
    api::Reason,
    history::{End, History},
    settings::Settings,
    snapshot::{Answer, Call, Occupant, RequestView, Trail},
};

pub const UPLOADING: &str = "the upload is under way";

/// How often to look for a task that may yet appear.
pub const TASK_POLL: Duration = Duration::from_millis(500);

/// For this long, a call that is still open is answer enough. It can hang though its task has ended.
const TRUST: Duration = Duration::from_secs(3);

/// A call that is still open, but shows no task and no item, gets this many times `--task-wait`.
const OPEN_CALL_WAITS: u32 = 10;

/// Whether vCenter need not be asked yet, given this process's own call.
pub fn trusts_call(settings: &Settings, view: &RequestView, trail: &Trail) -> bool {
    trail.call == Some(Call::InFlight)
        && !view.request.metadata.is_deleting()
        && view.subject.age < TRUST.min(settings.task_wait)
}

/// Whether the latest attempt has ended or is overdue, so that a verdict on all of them is near.
pub fn needs_earlier_tasks(settings: &Settings, view: &RequestView, trail: &Trail) -> bool {
    let status = view.request.status();
    trail.maker().is_none()
        && (view.subject.age >= settings.task_wait
            || trail.failure(status.attempts).is_some()
            || matches!(trail.call, Some(Call::Ended(..)))
            || History::of(status).latest().is_some())
}

pub fn plan(d: &mut Draft, view: &RequestView) {
    let trail = match &view.vcenter {
        Answer::Trail(trail) => trail,
        Answer::Failed(cause) => return unreachable(d, cause),
        Answer::Unasked | Answer::Preflight(_) => return,
    };
    begin(d, view);
    if trail.product().is_some() {
        return finish(d, view);
    }
    let history = history(d.settings, view, trail);
    d.record(&history);
    let has_image = view.image.as_ref().is_some_and(|image| !image.is_unready());
    let longest = d.settings.task_wait.max(TASK_POLL);
    let recheck = (d.subject.age / 2).clamp(TRUST.min(longest), longest);
    let patience = (d.subject.age / 4).clamp(TASK_POLL, SLOW_POLL);
    // Only an attempt of which no end was heard can have made an item whole without our knowing.
    let may_be_whole = history.latest().is_none() || history.has(End::Lost);
    match (trail.maker(), &trail.occupant) {
        (Some(Progress { task, percent }), _) => match (&task.state, percent) {
            (TaskState::Queued, _) => {
                report(d, Reason::Queued, &format!("{} is queued", task.id), recheck);
            }
            (TaskState::Running, None) => {
                report(d, Reason::Uploading, &format!("{UPLOADING}: {}", task.id), recheck);
            }
            (TaskState::Running, Some(percent)) => {
                let message = format!("{UPLOADING}: {} is at {percent}%", task.id);
                report(d, Reason::Uploading, &message, recheck);
            }
            _ => {
                let message = format!(
                    "{} succeeded, but names no item, and no item is marked with the request's UID",
                    task.id
                );
                d.warn(Reason::ItemIDInvalid.name(), &message);
                report(d, Reason::ItemIDInvalid, &message, SLOW_POLL);
            }
        },
        // An image is made for a half-made item too, so it cannot vouch for one that may be.
        (None, Occupant::Ours(item)) if history.has(End::HalfMade) || !may_be_whole => {
            let message = format!(
                "an upload failed, and its item {item} is still there; delete it in vCenter to go on"
            );
            d.warn("ItemHalfMade", &message);
            report(d, Reason::Uploading, &message, patience);
        }
        // Until then, a task may still appear, and show that it failed.
        (None, Occupant::Ours(_)) if has_image && d.has_waited(d.settings.task_wait) => {
            finish(d, view)
        }
        (None, Occupant::Ours(_) | Occupant::Unmarked) => {
            let message = "the item is there, but no task shows it finished; waiting for its image";
            report(d, Reason::Uploading, message, patience);
        }
        (None, _) if history.latest().is_some() => fail(d, view, trail, &history),
        (None, _) if trail.call == Some(Call::InFlight) => {
            report(d, Reason::Uploading, UPLOADING, recheck)
        }
        (None, _) => report(d, Reason::NotStarted, "waiting for the task to appear", TASK_POLL),
    }
}

/// The recorded history, with what the trail adds to it.
fn history(settings: &Settings, view: &RequestView, trail: &Trail) -> History {
    let (status, age) = (view.request.status(), view.subject.age);
    let (mut history, latest) = (History::of(status), status.attempts);
    if trail.tasks.contains_key(&latest) && trail.failure(latest).is_none() {
        return history;
    }
    let has_item = matches!(trail.occupant, Occupant::Ours(_) | Occupant::Unmarked);
    let wait = match trail.call {
        Some(Call::InFlight) => settings.task_wait.max(TASK_POLL).saturating_mul(OPEN_CALL_WAITS),
        _ => settings.task_wait,
    };
    let is_overdue =
        age >= wait && !has_item && trail.maker().is_none() && history.latest().is_none();
    let of_call = match &trail.call {
        Some(Call::Ended(end, _)) => Some(*end),
        Some(Call::Erred(_)) if has_item => Some(End::Failed),
        Some(Call::Erred(_)) => is_overdue.then_some(End::Refused),
        _ => is_overdue.then_some(End::Lost),
    };
    let of_tasks =
        trail.tasks.keys().filter_map(|&n| Some((n, End::of_failure(trail.failure(n)?))));
    for (attempt, end) in of_tasks.chain(of_call.map(|end| (latest, end))) {
        history.learn(attempt, if end == End::Failed { End::HalfMade } else { end });
    }
    // Without the library's object, nothing was looked up.
    if !has_item && view.library.is_some() {
        history.clear_item();
    }
    history
}

fn report(d: &mut Draft, reason: Reason, message: &str, again_in: Duration) {
    d.deny(reason, message);
    d.deny(Reason::HasNotBeenUploaded, message);
    d.save(reason.name(), message);
    d.note(reason.name(), message);
    d.plan.wake_in(again_in);
}

fn fail(d: &mut Draft, view: &RequestView, trail: &Trail, history: &History) {
    let latest = d.status.attempts;
    let cause = match (trail.tasks.get(&latest).zip(trail.failure(latest)), &trail.call) {
        (Some((found, error)), _) => format!("{}: {error}", found.task.id),
        (_, Some(Call::Ended(_, cause) | Call::Erred(cause))) => cause.clone(),
        _ => "it left no task and no item".into(),
    };
    let message = d.status.failure_prefix() + &cause;
    d.deny(Reason::UploadFailure, &message);
    match view.request.backoff_limit().filter(|limit| history.failures() >= *limit) {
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
