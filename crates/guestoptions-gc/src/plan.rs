//! The rules. A guest's plan follows from what each version says about it:
//!
//! | The version | Its entry | Its reference |
//! |---|---|---|
//! | lists the guest | stays; vCenter's answer fills it | is there |
//! | has no answer | stays | is there if the entry is, and stays |
//! | leaves it out, within grace or in one answer only | stays | as with no answer |
//! | is found to be missing, within grace | stays | goes |
//! | was deleted with `--cascade=orphan` | stays | goes |
//! | leaves it out, is deleted, or stays missing | goes first | goes second |
//!
//! A guest is deleted when all of its versions are in the last row; `holds` sorts them. The rules
//! for the versions themselves are in `version` and `discovery`.

mod discovery;
mod facts;
mod holds;
#[cfg(test)]
mod tests;
mod version;

use std::time::Duration;

use api_types::{IGNORE, Meta, OwnerRef, Target};
use common::{Note, Patch, Plan, Step};
use jiff::Timestamp;
use serde_json::json;

use self::{
    facts::{all_live, versions_unchanged},
    holds::Holds,
};
use crate::{
    answer::Offer,
    api::{GuestOptions, ORPHANED_FROM, is_ours},
    edit,
    snapshot::{GuestView, Says, Snapshot, Version},
};

/// A guest of twenty versions takes some 90 kB on the wire.
pub const GUESTS_PER_PAGE: u32 = 10;

/// How long guests wait for a version to get our finalizer. One that cannot stalls nothing.
pub const FINALIZER_WAIT: Duration = Duration::from_secs(5);

const GRACE: &str = "waiting for --grace to pass";
const SECOND_ANSWER: &str = "waiting for --grace to pass, and for a second answer from vCenter";

pub fn plan(snapshot: &Snapshot, now: Timestamp) -> Plan {
    match snapshot {
        Snapshot::Guest(view) => match &view.guest {
            None => missing_guest(view),
            Some(guest) if view.uninstalling || guest.metadata.is_ignored() => disown(view, guest),
            Some(guest) => existing_guest(view, guest),
        },
        Snapshot::Version(view) => version::plan(view, now),
        // The finalizer or the answer queues every guest. Only the end of the wait does not.
        Snapshot::Settling => Plan::new().waking_in(FINALIZER_WAIT),
        Snapshot::Unborn(types, name, found) => discovery::unborn(types, name, found),
        Snapshot::Discovery(found) => discovery::targets(found),
        Snapshot::Nothing => Plan::new(),
    }
}

/// Only vCenter's word makes a guest. It is born with all of its owners.
fn missing_guest(view: &GuestView) -> Plan {
    let Some(id) = offers(view, None).iter().map(|(_, offer)| &*offer.id).min() else {
        return Plan::new();
    };
    let reporters: Vec<_> = saying(view, Says::Listed).collect();
    let owners: Vec<_> = reporters.iter().map(|version| reference(view, version)).collect();
    let object = json!({"metadata": {"ownerReferences": owners}, "spec": {"id": id}});
    let why = format!("reported by {}", names(reporters.iter().map(|version| version.name())));
    let create = Step::create(&view.types.guests, &view.name, object, "Reported", why);
    let mut plan = Plan::from(create.given(all_live(view, &reporters)));

    let offers = offers(view, Some(id));
    let patch = edit::guest_status(
        None,
        offers.last().map(|(_, offer)| *offer),
        &offers,
        &[],
        &view.lacking,
    );
    let target = Target::unborn(&view.types.guests, view.name.clone());
    plan.step(Step::status(&target, patch, "EntriesFilled", "write what vCenter reports"));
    plan
}

/// All of our references go in one patch, so that the garbage collector is given no reason to act.
fn disown(view: &GuestView, guest: &GuestOptions) -> Plan {
    let target = Target::new(&view.types.guests, &guest.metadata);
    let patch = Patch::new().remove_owners(&guest.metadata, is_ours);
    out_of_scope(view.uninstalling, &target, patch, "references")
}

fn existing_guest(view: &GuestView, guest: &GuestOptions) -> Plan {
    let meta = &guest.metadata;
    let (mut plan, target) = (Plan::new(), Target::new(&view.types.guests, meta));
    if guest.has_unreadable_entry() {
        let why = "it is left as it is, because an entry of its status has no hardwareVersion";
        return Plan { incomplete: true, ..Note::warning(&target, "UnreadableEntry", why).into() };
    }

    let Holds { holders, orphaned_from, stale, is_kept } = Holds::of(view, guest, &mut plan);
    if !is_kept && !meta.is_deleting() {
        let why = match &*stale {
            [] => "no hardware version reports it".into(),
            last => format!("no hardware version reports it; it was last in {}", names(last)),
        };
        return Step::delete(&target, "Unreported", why).given(versions_unchanged(view)).into();
    }

    // Nothing else in the cluster will tell of the orphaning once the version has gone, or once
    // the guest has another owner.
    if orphaned_from != guest.orphaned_from() {
        let list = Vec::from_iter(orphaned_from).join(",");
        let step = if list.is_empty() {
            let patch = Patch::new().unannotate(meta, ORPHANED_FROM);
            Step::patch(
                &target,
                patch,
                "Readopted",
                "its hardware version has a ConfigOptions again",
            )
        } else {
            let patch = Patch::new().annotate(meta, ORPHANED_FROM, &list);
            let why = format!("record that a delete of {list} orphaned it, so that it stays");
            Step::patch(&target, patch, "Orphaned", why).event(&target)
        };
        plan.step(step.given(versions_unchanged(view)));
    }

    // Owners come together, before anything is removed: a partial set would let the garbage
    // collector take the guest.
    if !meta.is_deleting() {
        let wanted = Vec::from_iter(holders.iter().map(|holder| reference(view, holder)));
        let (patch, owners) = own(meta, &wanted, &view.served);
        let why = format!("owned by {}", names(owners));
        plan.step(Step::patch(&target, patch, "OwnersAdded", why).given(versions_unchanged(view)));
    }

    let offers = if meta.is_deleting() { Vec::new() } else { offers(view, Some(&guest.spec.id)) };
    // The newest version names the guest. While that one has no answer, the name stands.
    let newest = holders.iter().map(|holder| by_age(holder.hardware_version())).max();
    let naming = offers.last().filter(|(version, _)| {
        Some(by_age(version)) == newest
            || guest.status.as_ref().is_none_or(|s| s.full_name.is_empty())
    });
    let naming = naming.map(|(_, offer)| *offer);
    let patch = edit::guest_status(guest.status.as_ref(), naming, &offers, &stale, &view.lacking);
    plan.step(if stale.is_empty() {
        Step::status(&target, patch, "EntriesFilled", "write what vCenter reports")
    } else {
        let why = format!("no longer reported by {}", names(&stale));
        Step::status(&target, patch, "EntriesPruned", why).given(versions_unchanged(view))
    });

    let is_stale = |r: &OwnerRef| {
        is_ours(r) && holders.iter().all(|holder| holder.options.metadata.uid != r.uid)
    };
    let former = meta.owner_references.iter().filter(|r| is_stale(r)).map(|r| &r.name);
    let why = format!("no longer owned by {}", names(former));
    let patch = Patch::new().remove_owners(meta, is_stale);
    plan.step(Step::patch(&target, patch, "OwnersRemoved", why).given(versions_unchanged(view)));
    plan
}

/// Adds the references that are missing, and mends those that no longer resolve.
fn own<'a>(meta: &Meta, owners: &'a [OwnerRef], served: &[String]) -> (Patch, Vec<&'a str>) {
    let (mut patch, mut changed) = (Patch::new(), Vec::new());
    for wanted in owners {
        let mut existing = meta.owner_references.iter().enumerate();
        patch = match existing
            .find(|(_, r)| r.is(wanted.group(), &wanted.kind) && r.uid == wanted.uid)
        {
            None => patch.add_owner(meta, wanted),
            Some((_, r)) if r.name == wanted.name && served.contains(&r.api_version) => continue,
            Some((index, _)) => patch.retarget_owner(meta, index, wanted),
        };
        changed.push(&*wanted.name);
    }
    (patch, changed)
}

fn out_of_scope(uninstalling: bool, target: &Target, patch: Patch, what: &str) -> Plan {
    let reason = if uninstalling { "Uninstalled" } else { "OutOfScope" };
    let mut plan =
        Plan::from(Step::patch(target, patch, reason, format!("remove this controller's {what}")));
    if !uninstalling {
        plan.note(Note::info(target, "Ignored", format!("it is annotated {IGNORE}")));
    }
    plan
}

/// Plans again when a grace period ends. Once it has, vCenter's second answer queues the key.
fn wake_after(plan: &mut Plan, grace_left: Duration) {
    if !grace_left.is_zero() {
        plan.wake_in(grace_left);
    }
}

fn saying(view: &GuestView, says: Says) -> impl Iterator<Item = &Version> {
    let versions = view.versions.iter().map(|(version, _)| version);
    versions.filter(move |version| version.says(view.name.name()) == says)
}

/// What vCenter says of the guest, once for each hardware version, oldest first.
fn offers<'a>(view: &'a GuestView, id: Option<&str>) -> Vec<(&'a str, &'a Offer)> {
    let offer = |version: &'a Version| {
        Some((version.hardware_version(), version.answers()?.offer(view.name.name(), id)?))
    };
    let mut offers: Vec<_> = saying(view, Says::Listed).filter_map(offer).collect();
    offers.sort_by_key(|(version, _)| by_age(version));
    offers.dedup_by_key(|(version, _)| *version);
    offers
}

/// Puts `vmx-9` before `vmx-10`.
fn by_age(hardware_version: &str) -> (usize, &str) {
    (hardware_version.len(), hardware_version)
}

fn reference(view: &GuestView, version: &Version) -> OwnerRef {
    OwnerRef::to(&view.types.versions, &version.options.metadata)
}

fn names(names: impl IntoIterator<Item = impl ToString>) -> String {
    names.into_iter().map(|name| name.to_string()).collect::<Vec<_>>().join(", ")
}
