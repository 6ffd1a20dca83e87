//! The rules for one request, from end to end.

use std::time::Duration;

use common::{Action, Patch};
use jiff::Timestamp;

use super::{
    Plan, Step, attempt, cancel,
    draft::{self, Passed},
    heal, restored, track, ttl,
};
use crate::{
    api::{
        Image, Phase, Reason, RequestStatus, UPSTREAM_FINALIZERS, has_upstream_finalizer, origin,
    },
    settings::{Role, Settings},
    snapshot::{Answer, RequestView},
    vcenter::Effect,
};

pub type Draft<'a> = draft::Draft<'a, RequestStatus>;

/// How often to look again at what no watch reports, such as an item in vCenter.
pub const SLOW_POLL: Duration = Duration::from_secs(60);

const MARKED: &str = "mark the finalizer as this release's";

pub fn plan(settings: &Settings, view: &RequestView, now: Timestamp) -> Plan {
    let (request, meta) = (&*view.request, &view.request.metadata);
    let mut draft = Draft::new(settings, &view.subject, meta, request.status.as_ref(), now);
    let d = &mut draft;
    match (view.subject.role, request.phase()) {
        (Role::Bystander, _) => {
            d.plan.notes.extend(settings.scope.left_to_another(d.target(), meta));
        }
        (Role::Leaver, _) => d.let_go("it is out of scope, or the controller is being removed"),
        (Role::Companion, phase) => {
            if phase == Phase::Torn && !meta.is_deleting() {
                heal::request(d, view);
            }
            heal::stand_back(d, phase);
        }
        (Role::Publisher, _) if meta.is_deleting() => cancel::plan(d, view),
        (Role::Publisher, Phase::Torn) => {
            heal::request(d, view);
            release(d);
        }
        (Role::Publisher, Phase::Complete) => {
            release(d);
            ttl::plan(
                d,
                request.spec.ttl_seconds_after_finished,
                request.status().completed_at(),
                now,
                [],
            );
        }
        (Role::Publisher, Phase::Failed) => release(d),
        (Role::Publisher, _) if has_upstream_finalizer(meta) => take_over(d),
        (Role::Publisher, Phase::Pending) if origin::is_held(meta) => {
            restored::hold(d, Reason::HasNotBeenUploaded);
            release(d);
            restored::forget_quota(d);
        }
        (Role::Publisher, Phase::Pending) => {
            tell_of_retries(d, d.status.attempts);
            attempt::plan(d, view);
        }
        (Role::Publisher, Phase::Uploading) => {
            if !matches!(&view.vcenter, Answer::Trail(trail) if trail.maker().is_some() || trail.product().is_some())
            {
                tell_of_retries(d, d.status.attempts.saturating_sub(1));
            }
            hold(d);
            track::plan(d, view);
        }
        (Role::Publisher, Phase::AwaitingImage) => finish(d, view),
    }
    if view.subject.role == Role::Publisher {
        mark(d);
    }
    draft.plan
}

/// A finalizer that an older version or another release added gets this release's mark, unless the
/// plan changes the metadata anyway.
fn mark(d: &mut Draft) {
    if !d.plan.steps.iter().any(|step| matches!(step.action, Action::Patch(_))) {
        d.edit(d.settings.scope.mark(d.meta), "Marked", MARKED);
    }
}

/// `backoffLimit` does not end a request whose attempts are refused or lost, so a person is told.
fn tell_of_retries(d: &mut Draft, fruitless: i64) {
    if fruitless >= 3 {
        let message =
            "three or more upload attempts have not succeeded; its UploadFailure Events say why";
        d.warn("Retrying", message);
    }
}

/// Whether the plan needs to know what the attempts have left in vCenter.
pub fn needs_trail(settings: &Settings, view: &RequestView) -> bool {
    let meta = &view.request.metadata;
    match view.request.phase() {
        Phase::Uploading if meta.is_deleting() => cancel::is_waiting(settings, view),
        _ if meta.is_deleting() || has_upstream_finalizer(meta) => false,
        Phase::Uploading => true,
        Phase::AwaitingImage => view.image.is_none(),
        _ => false,
    }
}

/// The finalizer guards uploads: it goes on before the first, and comes off when none can follow.
/// The UID that is recorded with it stays, so that a restored copy is recognised.
pub fn hold(d: &mut Draft) {
    let patch = d.settings.scope.hold(d.meta).then(origin::record_uid(d.meta));
    match d.settings.scope.holds(d.meta) {
        true => d.edit(patch, "Marked", MARKED),
        false => d.edit(
            patch,
            "FinalizerAdded",
            "add the finalizer, so that a delete cancels the upload",
        ),
    }
}

pub fn release(d: &mut Draft) {
    d.plan.step(d.release("FinalizerRemoved", "remove the finalizer: no upload is left to cancel"));
}

fn take_over(d: &mut Draft) {
    let swap =
        d.settings.scope.hold(d.meta).then(
            Patch::new().remove_finalizers(d.meta, |name| UPSTREAM_FINALIZERS.contains(&name)),
        );
    d.edit(swap, "TakenOver", "replace VM Operator's finalizer with this controller's");
}

/// Records the start, and the source and target with their defaults.
pub fn begin(d: &mut Draft, view: &RequestView) {
    d.status.start_time.get_or_insert(d.now);
    let (mut source, mut target) = (view.request.source(), view.request.destination());
    // The CRD fills these in where the spec has none, and we must not take them out again.
    let (old_source, old_target) = (d.status.source_ref.take(), d.status.target_ref.take());
    let old_location = old_target.map(|target| target.location);
    for (new, old) in [(&mut source, old_source), (&mut target.location, old_location)] {
        let old = old.unwrap_or_default();
        for (new, old) in [(&mut new.api_version, old.api_version), (&mut new.kind, old.kind)] {
            if new.is_empty() {
                *new = old;
            }
        }
    }
    (d.status.source_ref, d.status.target_ref) = (Some(source), Some(target));
}

/// The item is uploaded. Nothing from here on starts another upload.
pub fn finish(d: &mut Draft, view: &RequestView) {
    begin(d, view);
    d.pass(Passed::Upload);
    let name = view.request.destination().item.name;
    let image: &str = match (
        &view.image,
        &view.vcenter,
        heal::image_name(&view.request, &view.namesakes),
    ) {
        (Some(image), ..) => &image.metadata.name,
        (None, Answer::Failed(cause), _) => return unreachable(d, cause),
        // The image was found earlier, and its name was recorded or is beyond doubt.
        _ if !d.status.image_name.is_empty() => &view.request.status().image_name,
        (None, Answer::Trail(trail), Ok(image)) if trail.item().is_none() => image,
        (None, answer, _) => {
            let message = format!("the item {name} has no VirtualMachineImage yet");
            d.deny(Reason::VirtualMachineImageNotFound, &message);
            d.deny(Reason::ImageUnavailable, &message);
            d.save("Uploaded", format!("uploaded; {message}"));
            // Without the library's object, the item was not looked for.
            if matches!(answer, Answer::Trail(trail) if trail.item().is_none())
                && view.library.is_some()
            {
                d.warn("ItemLost", format!("the item {name} was uploaded, and vCenter no longer shows it; to publish again, make a new request"));
                d.plan.wake_in(SLOW_POLL);
            } else {
                d.note("AwaitingImage", message);
            }
            return;
        }
    };
    d.pass(Passed::Image);
    d.status.image_name = image.into();

    // Once the marker is gone only the status leads to the item, so the image's name is saved first.
    if let Some(item) = marked_item(view) {
        d.deny(
            Reason::ImageUnavailable,
            "the request's UID is being removed from the item's description",
        );
        d.save("ImageFound", format!("the image is {image}"));
        let unmark = Effect::Unmark { item: item.into(), marker: view.request.marker() };
        let message = format!("remove the request's UID from the description of {name}");
        d.plan.step(Step::effect(d.target(), unmark, "Unmark", message));
    }
    d.complete(image, d.now);
    d.announce("Published", format!("published as the image {image}"));
    release(d);
}

/// A template's marker stays. The library's object may be gone, so its kind is told by the ID.
fn marked_item(view: &RequestView) -> Option<&str> {
    let traced = match &view.vcenter {
        Answer::Trail(trail) => trail.item(),
        _ => None,
    };
    traced.or(view.image.as_deref().and_then(Image::item_id)).filter(|id| !id.starts_with("vm-"))
}

/// Not knowing is not absence: nothing is decided, and vCenter is asked ever less often.
pub fn unreachable(d: &mut Draft, cause: &str) {
    d.plan.incomplete = true;
    d.warn("VCenterFailed", format!("waiting for vCenter: {cause}"));
    d.plan.wake_in((d.subject.age / 4).clamp(Duration::from_secs(1), SLOW_POLL / 2));
}
