//! The rules for a version: its finalizer and its status.

use api_types::{
    Target,
    text::{count, shorten},
};
use common::{Note, Patch, Plan, Step};
use jiff::Timestamp;

use super::{SECOND_ANSWER, discovery, facts::no_guest, out_of_scope};
use crate::{
    api::{FINALIZER, GuestOptions, MISSING_GUESTS, NOT_FOUND, QUERY_FAILED, UPSTREAM_FINALIZER},
    edit, guest_name,
    snapshot::{Source, Version, VersionView},
};

pub fn plan(view: &VersionView, now: Timestamp) -> Plan {
    match &view.version.options.metadata {
        meta if view.uninstalling || meta.is_ignored() => version_out_of_scope(view),
        meta if meta.is_deleting() => deleted_version(view),
        _ => live_version(view, now),
    }
}

/// An ignored version has no answer, so it still holds the guests that name it.
fn version_out_of_scope(view: &VersionView) -> Plan {
    let meta = &view.version.options.metadata;
    let patch = Patch::new().remove_finalizers(meta, |finalizer| finalizer == FINALIZER);
    let patch = patch.unannotate(meta, MISSING_GUESTS);
    let target = Target::new(&view.types.versions, meta);
    let mut plan = out_of_scope(view.uninstalling, &target, patch, "finalizer");
    if let Some(step) = plan.steps.first_mut().filter(|_| view.uninstalling) {
        let options = view.version.options.clone();
        step.facts.push(no_guest(view, move |guest| guest.refers_to(&options)));
    }
    plan
}

/// The guests' own plans do the clean-up. The finalizer comes off when they have.
fn deleted_version(view: &VersionView) -> Plan {
    let Version { options, taken_over, .. } = view.version.clone();
    let target = Target::new(&view.types.versions, &options.metadata);
    let is_held = |name: &str| name == FINALIZER || taken_over && name == UPSTREAM_FINALIZER;
    let patch = Patch::new().remove_finalizers(&options.metadata, is_held);
    if patch.is_empty() {
        return Plan::new();
    }
    let has_twin = view.has_twin;
    let names_it = move |guest: &GuestOptions| {
        let is_kept = has_twin
            || guest.metadata.is_ignored()
            || guest.orphaned_from().contains(&*options.spec.hardware_version);
        guest.refers_to(&options)
            || (guest.has_entry_for(&options) || guest.has_unreadable_entry()) && !is_kept
    };
    if view.guests.iter().any(|guest| names_it(guest)) {
        let why =
            "waiting until no VirtualMachineGuestOptions has an entry for it or a reference to it";
        return Note::info(&target, "CleaningUp", why).event(&target).into();
    }
    let step =
        Step::patch(&target, patch, "FinalizerRemoved", "remove the finalizer: no guest names it");
    step.given(no_guest(view, names_it)).into()
}

fn live_version(view: &VersionView, now: Timestamp) -> Plan {
    let Version { options, source, taken_over } = &view.version;
    let meta = &options.metadata;
    let target = Target::new(&view.types.versions, meta);
    let hold = Patch::new().add_finalizer(meta, FINALIZER);
    let mut plan = Plan::from(if *taken_over && meta.has_finalizer(UPSTREAM_FINALIZER) {
        let swap = hold.remove_finalizers(meta, |finalizer| finalizer == UPSTREAM_FINALIZER);
        Step::patch(
            &target,
            swap,
            "TakenOver",
            "replace VM Operator's finalizer with this controller's",
        )
        .event(&target)
    } else {
        Step::patch(
            &target,
            hold,
            "FinalizerAdded",
            "add the finalizer, so that a delete cleans up its guests",
        )
    });

    if let Some(found) = view.discovery.as_ref().filter(|_| !view.version.follows_status())
        && !discovery::owners(&mut plan, &target, options, found, view.dropped_for)
    {
        return plan;
    }

    let status = |ready, summary, why: String| {
        Step::status(
            &target,
            edit::version_status(options, ready, summary, &view.lacking, now),
            "StatusWritten",
            why,
        )
    };
    match source {
        Source::Vcenter(answers) => {
            // Others read the status, so it loses a guest no sooner than the guest loses its entry.
            let is_settled = answers.is_confirmed && answers.failures.is_empty();
            let kept = if is_settled { &[] } else { options.guest_ids() };
            let summary = answers.summary(kept);
            let reported = answers.summary(&[]).guest_ids.map_or(0, |ids| ids.len());
            if answers.failures.is_empty() && summary.guest_ids.iter().flatten().count() > reported
            {
                let why =
                    format!("vCenter leaves out guests that its status lists; {SECOND_ANSWER}");
                plan.note(Note::info(&target, "NotListed", why));
            }
            match answers.is_found() {
                _ if reported == 0 && !kept.is_empty() => {
                    plan.step(status((true, "True", ""), None, "vCenter answers again".into()));
                }
                true => {
                    let why = format!("vCenter reports {}", count(reported, "guest"));
                    plan.step(status((true, "True", ""), Some(&summary), why));
                }
                false => {
                    let why = "vCenter has no config option for this hardware version";
                    plan.step(status((false, NOT_FOUND, why), Some(&summary), why.into()));
                }
            }
            answers
                .failures
                .iter()
                .for_each(|(reason, why)| failed(&mut plan, &target, reason, why));
        }
        Source::Failed(reason, why) => {
            plan.step(status((false, reason, why), None, format!("not ready: {reason}")));
            failed(&mut plan, &target, reason, why);
        }
        Source::Upstream { again: true } => {
            let why = "VM Operator has put its finalizer back, so vCenter is not asked about it; \
                       turn its controller off, then restart this one";
            plan.note(Note::warning(&target, "UpstreamActive", why).event(&target));
        }
        Source::Upstream { again: false } => {
            let why =
                "it has VM Operator's finalizer, so vCenter is not asked about it; see --take-over";
            plan.note(Note::info(&target, "LeftToUpstream", why));
        }
        Source::Status | Source::NotAskedYet | Source::Nowhere => {}
    }
    if view.version.follows_status() && !options.is_answered() {
        plan.note(Note::info(
            &target,
            "NoAnswer",
            "its guests are kept, as its status is out of date, incomplete or not Ready",
        ));
    }

    ask_for_missing_guests(&mut plan, &target, view);

    let reported = view.version.answers().and_then(|answers| answers.summary(&[]).guest_ids);
    let ids = reported.as_deref().unwrap_or(options.guest_ids());
    for id in ids.iter().filter(|id| guest_name(id).is_none()) {
        let why =
            format!("skipping the guest ID {:?}, which gives no valid name", shorten(id, 100));
        plan.note(Note::warning(&target, "InvalidGuestId", why).event(&target));
    }
    plan
}

fn failed(plan: &mut Plan, target: &Target, reason: &'static str, why: &str) {
    let message = format!("its guests are kept, as it is not known which it supports: {why}");
    plan.note(Note::warning(target, reason, message).event(target));
    plan.incomplete |= reason == QUERY_FAILED;
}

/// VM Operator does not watch guests, so one that the garbage collector took would stay away until
/// the next resync. The same guests give the same annotation, so VM Operator is asked only once.
fn ask_for_missing_guests(plan: &mut Plan, target: &Target, view: &VersionView) {
    let (meta, (missing, wait)) = (&view.version.options.metadata, &view.missing_guests);
    match missing.first() {
        // A status that is no answer does not say that the guests are back.
        None if view.version.follows_status() && !view.version.options.is_answered() => {}
        None => {
            let patch = Patch::new().unannotate(meta, MISSING_GUESTS);
            plan.step(Step::patch(
                target,
                patch,
                "GuestsPresent",
                "every guest that it lists exists",
            ));
        }
        Some(_) if !wait.is_zero() => {
            let why =
                "it lists guests that do not exist; if that lasts, VM Operator is asked for them";
            plan.note(Note::info(target, "GuestsMissing", why));
            plan.wake_in(*wait);
        }
        Some(first) => {
            let which = format!("{}, such as {first}", count(missing.len(), "guest"));
            let patch = Patch::new().annotate(meta, MISSING_GUESTS, &which);
            let why = format!("annotate it, so that VM Operator creates what is missing: {which}");
            plan.step(Step::patch(target, patch, "GuestsMissing", why).event(target));
        }
    }
}
