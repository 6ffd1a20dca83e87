//! What keeps a guest and each of its entries.
//!
//! A delete that shows on the version, or that this process saw, counts at once. An absence that
//! is only found may be a restore that is under way or a bad answer, so it waits.

use std::collections::BTreeSet;

use api_types::Target;
use common::{Note, Plan};

use super::{GRACE, SECOND_ANSWER, names, saying, wake_after};
use crate::{
    api::{FINALIZER, GuestOptions, ORPHANED_FROM, is_ours},
    snapshot::{Deletion, GuestView, Says, Version},
};

pub struct Holds<'a> {
    /// The versions that should own the guest.
    pub holders: Vec<&'a Version>,
    /// The hardware versions whose delete orphaned the guest, and that have not come back.
    pub orphaned_from: BTreeSet<&'a str>,
    /// The hardware versions whose entries go.
    pub stale: Vec<&'a str>,
    /// Whether the guest itself stays.
    pub is_kept: bool,
}

impl<'a> Holds<'a> {
    /// Adds a note to the plan for each thing that is kept although nothing reports it.
    pub fn of(view: &'a GuestView, guest: &'a GuestOptions, plan: &mut Plan) -> Self {
        let (name, target) = (view.name.name(), Target::new(&view.types.guests, &guest.metadata));
        let mut wait = |reason, why: String, grace_left| {
            plan.note(Note::info(&target, reason, why));
            wake_after(plan, grace_left);
        };

        let mut holders = Vec::new();
        for (version, left) in &view.versions {
            let named = guest.names(&version.options);
            match version.says(name) {
                Says::Listed => holders.push(version),
                Says::Unknown if named => holders.push(version),
                Says::NotListed if named && (!left.is_zero() || version.is_unconfirmed()) => {
                    holders.push(version);
                    let until = if version.follows_status() { GRACE } else { SECOND_ANSWER };
                    wait(
                        "NotListed",
                        format!("{} does not list it; {until}", version.name()),
                        *left,
                    );
                }
                Says::Unknown | Says::NotListed | Says::Deleted => {}
            }
        }
        let mut is_kept = holders.iter().any(|holder| holder.says(name) != Says::Unknown);

        let orphaned_from = orphaned_from(view, guest);
        if !orphaned_from.is_empty() {
            is_kept = true;
            let why = format!(
                "a delete of {} orphaned it; remove the annotation {ORPHANED_FROM} to have it cleaned up",
                names(&orphaned_from)
            );
            wait("Orphaned", why, Default::default());
        }

        let until = if view.is_confirmed { GRACE } else { SECOND_ANSWER };
        let mut stale = Vec::new();
        for entry in guest.hardware_versions() {
            if orphaned_from.contains(entry)
                || holders.iter().any(|it| it.hardware_version() == entry)
            {
                continue;
            }
            match (view.missing.get(entry), possible_owner(view)) {
                (Some(&left), doubt) if !view.deletions.contains_key(entry) => {
                    if let Some(why) = doubt {
                        wait("Held", why, Default::default());
                    } else if !left.is_zero() || !view.is_confirmed {
                        let why = format!("{entry} has no VirtualMachineConfigOptions; {until}");
                        wait("VersionMissing", why, left);
                    } else {
                        stale.push(entry);
                        continue;
                    }
                    is_kept = true;
                }
                _ => stale.push(entry),
            }
        }
        if is_kept || guest.metadata.is_deleting() {
            return Self { holders, orphaned_from, stale, is_kept };
        }

        // Not knowing is not absence. A guest without entries may be anybody's.
        let is_bare = guest.entries().is_empty();
        let silent = saying(view, Says::Unknown).find(|version| {
            is_bare || guest.names(&version.options) || version.options.listed.contains(name)
        });
        let unreadable = view.unreadable.first().filter(|_| is_bare).map(|name| name.name());
        let doubt = silent.map(Version::name).or(unreadable).map(until_known);
        is_kept = true;
        if let Some(why) = doubt.or_else(|| possible_owner(view).filter(|_| is_bare)) {
            wait("Held", why, Default::default());
        } else if is_bare && (!view.bare_for.is_zero() || !view.is_confirmed) {
            // VM Operator and a restore both create a guest before its status.
            let why = format!("it has no entries, and nothing reports it; {until}");
            wait("NotListed", why, view.bare_for);
        } else {
            is_kept = false;
        }
        Self { holders, orphaned_from, stale, is_kept }
    }
}

/// Why an entry that matches no version may have one after all.
fn possible_owner(view: &GuestView) -> Option<String> {
    let mut versions = view.versions.iter().map(|(version, _)| version);
    let nameless = versions.find(|version| version.hardware_version().is_empty());
    nameless.map(|version| until_known(version.name())).or_else(|| {
        let target = view.awaited.as_ref()?;
        Some(format!(
            "it may belong to a hardware version of {target} that has no ConfigOptions yet"
        ))
    })
}

fn until_known(version: &str) -> String {
    format!("it is kept until it is known whether {version} reports it")
}

fn orphaned_from<'a>(view: &'a GuestView, guest: &'a GuestOptions) -> BTreeSet<&'a str> {
    let mut all = guest.orphaned_from();
    let seen = view.deletions.iter().filter(|(_, how)| **how == Deletion::Orphaning);
    all.extend(seen.map(|(version, _)| &**version));

    // The garbage collector takes `orphan` off within moments, perhaps while this controller is
    // down. What remains is a guest with an entry and no reference, which no other delete leaves.
    let is_unowned = !guest.metadata.owner_references.iter().any(is_ours);
    let orphaning = saying(view, Says::Deleted).filter(|Version { options, .. }| {
        guest.names(options)
            && (options.is_orphaning() || is_unowned && options.metadata.has_finalizer(FINALIZER))
    });
    all.extend(orphaning.map(Version::hardware_version).filter(|version| !version.is_empty()));

    for (version, _) in view.versions.iter().filter(|(it, _)| !it.options.metadata.is_deleting()) {
        all.remove(version.hardware_version());
    }
    all
}
