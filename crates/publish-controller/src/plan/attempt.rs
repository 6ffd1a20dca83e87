//! The rules for starting an upload. The first that applies is why a request waits.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use api_types::text;
use common::Patch;
use vsphere::{Capture, CloneSpec};

use super::{
    Step,
    checks::{self, Quota},
    draft::Passed,
    heal,
    request::{Draft, SLOW_POLL, begin, hold, unreachable},
    track::UPLOADING,
};
use crate::{
    api::{
        Library, Phase, QUOTA_CAPACITY, QUOTA_CHECK, Reason, Request, RequestStatus, Stage, Status,
        Vm, has_upstream_finalizer, origin,
    },
    history::History,
    settings::Settings,
    snapshot::{Answer, Occupant, Policy, Preflight, RequestView},
    vcenter::{Attempt, Effect, Method, TEMPLATE_MARKER},
};

const LONGEST_RETRY_DELAY: Duration = Duration::from_secs(600);

/// Whether only a free slot and vCenter's word stand between the request and its next step.
pub fn needs_preflight(settings: &Settings, view: &RequestView) -> bool {
    let (request, meta) = (&view.request, &view.request.metadata);
    let quota = checks::target(view).map(|library| checks::quota(view, library));
    request.phase() == Phase::Pending
        && !meta.is_deleting()
        && !has_upstream_finalizer(meta)
        && !origin::is_held(meta)
        && !request.status().has_lost_count()
        && view.subject.rival.is_none()
        && view.subject.age >= delay(settings, request.status().attempts)
        && checks::source(view).is_ok()
        && matches!(quota, Ok(Quota::Passed | Quota::Unasked))
}

/// The wait before the next attempt.
fn delay(settings: &Settings, attempts: i64) -> Duration {
    match attempts {
        ..=0 => settings.head_start,
        _ => {
            let doubled = settings.retry_delay.saturating_mul(1 << (attempts - 1).min(20));
            doubled.min(LONGEST_RETRY_DELAY.max(settings.retry_delay))
        }
    }
}

/// What the cluster says.
pub fn plan(d: &mut Draft, view: &RequestView) {
    let delay = delay(d.settings, d.status.attempts);
    if !d.has_waited(delay) {
        if d.status.attempts > 0 {
            d.note(
                "RetryDelay",
                format!("trying again {} after the failure", text::duration(delay)),
            );
        }
        return;
    }
    begin(d, view);
    if d.status.has_lost_count() {
        let message = "status.attempts is missing although an upload was tried, so no more are \
                       tried; create a new request";
        d.warn("AttemptsUnknown", message);
        return wait(d, "AttemptsUnknown", message);
    }
    if let Some(rival) = &view.subject.rival {
        let message = format!("{}: {}", RequestStatus::RIVALLED, heal::advice(rival));
        d.warn("VMOperatorPublishing", &message);
        return wait(d, "VMOperatorPublishing", &message);
    }
    let (source, target) = (checks::source(view), checks::target(view));
    if source.is_ok() {
        d.pass(Passed::Source);
    }
    if target.is_ok() && !is_vcenters_verdict(&d.status) {
        d.pass(Passed::Target);
    }
    let (vm, library) = match (source, target) {
        (Ok(vm), Ok(library)) => (vm, library),
        (Err((reason, message)), Err((other, why))) => {
            d.deny(other, &why);
            return refuse(d, reason, &message);
        }
        (Err((reason, message)), _) | (_, Err((reason, message))) => {
            return refuse(d, reason, &message);
        }
    };
    match (checks::quota(view, library), &view.vcenter) {
        (Quota::Refused(message), _) => {
            d.deny(Reason::TargetContentLibraryFailedQuotaCheck, &message);
            d.deny(Reason::Fatal, &message);
            d.announce_fault(Reason::Fatal.name(), message);
        }
        (Quota::Asked, _) => pause(d, "AwaitingQuota", AWAITING_QUOTA),
        (_, Answer::Failed(cause)) => {
            wait(d, "VCenterFailed", "waiting for vCenter; the request's Events say why");
            unreachable(d, cause);
        }
        (quota, Answer::Preflight(preflight)) => cleared(d, view, vm, library, quota, preflight),
        _ => pause(d, "AwaitingSlot", "waiting for an upload slot (--max-uploads)"),
    }
}

const AWAITING_QUOTA: &str = "waiting for the storage quota check";

/// What vCenter says, with an upload slot in hand.
fn cleared(
    d: &mut Draft,
    view: &RequestView,
    vm: &Vm,
    library: &Library,
    quota: Quota,
    preflight: &Preflight,
) {
    let item = view.request.destination().item.name;
    let (place, class) = (&library.metadata.name, &library.spec.storage_class);
    let (reason, message) = match (&preflight.occupant, &preflight.policy) {
        (Occupant::Ours(_), _) => {
            // An attempt that was given up has got through after all. `track` takes it from here.
            let message = format!("an earlier attempt has made the item {item}");
            d.pass(Passed::Target);
            d.deny(Reason::Uploading, &message);
            return wait(d, "ItemFound", &message);
        }
        (Occupant::Stranger | Occupant::Unmarked, _) => (
            Reason::TargetItemAlreadyExists,
            format!("the library {place} already has an item named {item}"),
        ),
        (_, Policy::Missing) => (
            Reason::TargetContentLibraryIncompatibleStorageClass,
            format!("the storage class {class} is missing, or has no storagePolicyID"),
        ),
        (_, Policy::Named { fits: false, .. }) => (
            Reason::TargetContentLibraryIncompatibleStorageClass,
            format!("the VM's disks are encrypted, and the storage class {class} does not encrypt"),
        ),
        (Occupant::Nobody, _) => {
            d.pass(Passed::Target);
            return match quota {
                Quota::Unasked => ask_for_quota(d, preflight),
                _ => start(d, &view.request, vm, library, preflight),
            };
        }
    };
    refuse(d, reason, &message);
    d.plan.wake_in(SLOW_POLL);
}

fn ask_for_quota(d: &mut Draft, preflight: &Preflight) {
    let Some(capacity) = preflight.original.as_deref().and_then(checks::capacity) else {
        let cause = "it shows no files for the VM, so the quota to ask for is not known";
        wait(d, "VCenterFailed", &format!("waiting for vCenter: {cause}"));
        return unreachable(d, cause);
    };
    wait(d, "AwaitingQuota", AWAITING_QUOTA);
    let patch = Patch::new().annotate(d.meta, QUOTA_CHECK, "true");
    let patch = patch.annotate(d.meta, QUOTA_CAPACITY, &capacity);
    d.edit(patch, "QuotaRequested", format!("asked for {capacity} of storage quota"));
}

/// Once only: the call follows a write that raises `attempts` under the resourceVersion. Of two
/// processes with the same snapshot one gets that far, and a later one can find its task.
fn start(d: &mut Draft, request: &Request, vm: &Vm, library: &Library, preflight: &Preflight) {
    hold(d);
    let number = d.status.attempts.max(0).saturating_add(1);
    (d.status.attempts, d.status.last_attempt_time) = (number, Some(d.now));
    let mut history = History::of(&d.status);
    history.clear_item();
    d.record(&history);
    d.deny(Reason::Uploading, UPLOADING);
    d.deny(Reason::HasNotBeenUploaded, UPLOADING);
    d.save("Attempt", format!("attempt {number}"));

    let (item, activation_id) = (request.destination().item, request.activation_id(number));
    let message = format!(
        "upload the VM {} to the library {} as {}",
        vm.metadata.name, library.metadata.name, item.name
    );
    let method = match &preflight.original {
        None => Method::Capture(Capture {
            vm: vm.status.unique_id.clone(),
            library: library.spec.id.clone(),
            description: format!("{}\n{}", request.marker(), item.description),
            name: item.name,
            activation_id,
        }),
        Some(original) => {
            let storage_policy = match &preflight.policy {
                Policy::Named { id, .. } => Some(id.clone()),
                _ => None,
            };
            let spec = CloneSpec {
                folder: library.spec.id.clone(),
                extra_config: extra_config(original, request, &item.name),
                name: item.name,
                annotation: item.description,
                storage_policy,
                policy_on_disks: vm.status.crypto.is_some(),
                activation_id,
            };
            Method::Clone(Arc::clone(original), spec)
        }
    };
    let attempt = Attempt { number, ..Attempt::latest(request) };
    let upload = Effect::Upload { attempt, slot: preflight.slot.clone(), method: method.into() };
    d.plan.step(Step::effect(d.target(), upload, "Upload", message).event(d.target()));
}

/// A template must not carry the VM's identity, or the secrets of its guest's set-up.
fn extra_config(original: &vsphere::Vm, request: &Request, name: &str) -> BTreeMap<String, String> {
    const PRIVATE: [&str; 3] = ["guestinfo.", "vmservice.", "imageregistry."];
    const KEPT: [&str; 2] = ["vmservice.virtualmachine.pvc.disk.data", "vmservice.vmi.labels"];
    let change = |key: &String| match key.to_lowercase() {
        lower if lower == "nvram" => Some((key.clone(), format!("{name}.nvram"))),
        lower if KEPT.contains(&&*lower) => None,
        lower => PRIVATE.iter().any(|p| lower.starts_with(p)).then(|| (key.clone(), String::new())),
    };
    let marker = (TEMPLATE_MARKER.into(), request.metadata.uid.clone());
    original.extra_config.keys().filter_map(change).chain([marker]).collect()
}

/// Only a new answer from vCenter lifts these.
fn is_vcenters_verdict(status: &RequestStatus) -> bool {
    status.condition(Stage::TargetValid).is_none()
        || status.because(Reason::TargetItemAlreadyExists).is_some()
        || status.because(Reason::TargetContentLibraryIncompatibleStorageClass).is_some()
}

/// A failed check is not final: the request goes on when its cause is mended.
fn refuse(d: &mut Draft, reason: Reason, message: &str) {
    d.deny(reason, message);
    d.warn(reason.name(), message);
    wait(d, reason.name(), message);
}

fn pause(d: &mut Draft, reason: &'static str, message: &str) {
    d.note(reason, message);
    wait(d, reason, message);
}

fn wait(d: &mut Draft, reason: &'static str, message: &str) {
    d.deny(Reason::HasNotBeenUploaded, message);
    d.save(reason, message);
}
