//! The rules of `fix --restore-from`. Pure: a snapshot in, a plan out.
//!
//! A child gets all of its recorded owners in one write, or none: with fewer, the garbage collector
//! would delete it sooner than before the backup.

use std::sync::Arc;

use api_types::{Error, OwnerRef};
use common::{Note, Patch, Plan, Step};
use jiff::Timestamp;
use ownership::{
    side_effects,
    snapshot::{Link, Seen},
};
use reader::backup::Record;

use super::evidence::Origin;
use crate::plan::alive;

/// The reason for leaving a child that, or whose owner, may not come from the restore.
pub const NOT_RESTORED: &str = "NotRestored";

#[derive(Clone)]
pub struct Snapshot {
    pub child: Seen,
    /// The references that it has now.
    pub links: Vec<Link>,
    pub record: Arc<Record>,
    /// What has the group, kind and name of each recorded owner now.
    pub owners: Vec<Now>,
    /// How the child came to be, and each of those owners.
    pub origin: Origin,
    pub owner_origins: Vec<Origin>,
    /// The value of `--restored-since`.
    pub since: Option<Timestamp>,
}

impl Snapshot {
    /// Why the child or one of its owners may be another object than the backup's, if one may.
    fn doubt(&self) -> Option<String> {
        let Self { child, record, origin, since, .. } = self;
        // A copy that still names an owner by its old UID can only have come from the backup.
        let names = |uid: &str| child.meta.owner_references.iter().any(|it| it.uid == uid);
        let is_copy = record.owners.iter().any(|recorded| names(&recorded.uid));
        if let Some(doubt) = origin.doubt(record.created, *since).filter(|_| !is_copy) {
            return Some(format!("it {doubt}"));
        }
        record.owners.iter().enumerate().find_map(|(index, OwnerRef { kind, name, uid, .. })| {
            let (Now::Living(owner), theirs) = (&self.owners[index], &self.owner_origins[index])
            else {
                return None;
            };
            // If the child names this owner already, by either UID, the write ties nothing new.
            if owner.meta.uid == *uid || names(&owner.meta.uid) || names(uid) {
                return None;
            }
            let other_backup = since.is_none() && theirs.is_of_another_backup(origin);
            let doubt = theirs.doubt(record.owners_created[index], *since);
            let doubt = doubt.or(other_backup.then_some("was restored from another backup"))?;
            Some(format!("its owner {kind} {name} {doubt}"))
        })
    }
}

#[derive(Clone)]
pub enum Now {
    Living(Seen),
    /// It is being deleted, or Kubernetes is about to delete it.
    Going(Seen),
    Missing,
    Unknown(Error),
}

pub enum Ruling<'a> {
    /// It has the UID of the backup.
    NotRestored,
    Whole,
    Leave(&'static str, String),
    Refuse(&'static str, String),
    Mend(Vec<Change<'a>>),
}

pub struct Change<'a> {
    /// The reference that names the owner with another UID, as after a plain `kubectl apply`.
    pub replaces: Option<usize>,
    pub reference: OwnerRef,
    owner: &'a Seen,
}

pub fn rule(snapshot @ Snapshot { child, links, record, owners, .. }: &Snapshot) -> Ruling<'_> {
    let (meta, now) = (&child.meta, &child.meta.owner_references);
    let is_same = |a: &OwnerRef, b: &OwnerRef| {
        a.group() == b.group() && a.kind.eq_ignore_ascii_case(&b.kind) && a.name == b.name
    };
    let is_controller = |reference: &&OwnerRef| reference.controller == Some(true);
    let has = |owner: &Now| matches!(owner, Now::Living(it) | Now::Going(it) if now.iter().any(|r| r.uid == it.meta.uid));
    if record.uids.contains(&meta.uid) {
        return Ruling::NotRestored;
    }
    if owners.iter().all(has) {
        return Ruling::Whole;
    }
    if meta.is_deleting() {
        return Ruling::Leave("Terminating", "it is being deleted".into());
    }
    if let Some(controller) = now.iter().find(is_controller) {
        let recorded = record.owners.iter().find(is_controller);
        let is_recorded = |it: &OwnerRef| is_same(it, controller);
        if !recorded.map_or_else(|| record.owners.iter().any(is_recorded), is_recorded) {
            let OwnerRef { kind, name, .. } = controller;
            return Ruling::Leave(
                "OtherController",
                format!("its controller is now {kind} {name}"),
            );
        }
    }
    if let Some(fault) = &record.fault {
        return Ruling::Refuse("WrongInBackup", format!("in the backup, {fault}"));
    }

    let mut changes = Vec::new();
    for (recorded @ OwnerRef { kind, name, .. }, owner) in record.owners.iter().zip(owners) {
        let refuse =
            |reason, why: &str| Ruling::Refuse(reason, format!("its owner {kind} {name} {why}"));
        let owner = match owner {
            Now::Living(owner) => owner,
            Now::Going(owner) if owner.meta.is_deleting() => {
                return refuse("OwnerTerminating", "is being deleted");
            }
            Now::Going(_) => {
                return refuse(
                    "SideEffect",
                    "is about to be deleted with its own owners or its namespace",
                );
            }
            Now::Missing => return refuse("OwnerMissing", "is not there"),
            Now::Unknown(error) => {
                return refuse("OwnerUnknown", &format!("could not be read: {error}"));
            }
        };
        let (controller, block_owner_deletion) =
            (recorded.controller, recorded.block_owner_deletion);
        let reference = OwnerRef {
            controller,
            block_owner_deletion,
            ..OwnerRef::to(&owner.resource, &owner.meta)
        };
        let by_uid = now.iter().position(|it| it.uid == reference.uid);
        let replaces = by_uid.or_else(|| now.iter().position(|it| is_same(it, recorded)));
        changes.push(Change { replaces, reference, owner });
    }
    if let Some(doubt) = snapshot.doubt() {
        return Ruling::Refuse(NOT_RESTORED, doubt);
    }
    let is_replaced = |index| changes.iter().any(|change| change.replaces == Some(index));
    match side_effects::of_rewrite(links, is_replaced) {
        Some(link) => Ruling::Refuse(
            "SideEffect",
            format!(
                "the garbage collector would then drop its reference to {}; correct or remove that first",
                link.label()
            ),
        ),
        None => Ruling::Mend(changes),
    }
}

pub fn plan(snapshot: &Snapshot) -> Plan {
    let (mut plan, target, meta) = (Plan::new(), snapshot.child.target(), &snapshot.child.meta);
    match rule(snapshot) {
        Ruling::NotRestored | Ruling::Whole => {}
        Ruling::Leave(reason, why) => {
            plan.note(Note::info(&target, reason, format!("left as it is: {why}")))
        }
        Ruling::Refuse(reason, why) => {
            plan.incomplete = snapshot.owners.iter().any(|owner| matches!(owner, Now::Unknown(_)));
            plan.note(Note::warning(
                &target,
                reason,
                format!("gets none of its owners back: {why}"),
            ));
        }
        Ruling::Mend(changes) => {
            let patch = changes.iter().fold(Patch::new(), |patch, change| match change.replaces {
                Some(index) => patch.retarget_owner(meta, index, &change.reference),
                None => patch.add_owner(meta, &change.reference),
            });
            let names =
                changes.iter().map(|it| format!("{} {}", it.reference.kind, it.reference.name));
            let message = format!("owned again by {}", Vec::from_iter(names).join(", "));
            let facts = changes.iter().map(|change| alive(change.owner));
            plan.step(Step::patch(&target, patch, "Restored", message).given_all(facts));
        }
    }
    plan
}

/// The child's references once it is mended, if it has any that lead to an old UID. Until then the
/// collector may delete it.
pub fn in_place_of_stale(snapshot: &Snapshot) -> Option<Vec<OwnerRef>> {
    let Ruling::Mend(changes) = rule(snapshot) else { return None };
    let (mut references, mut was_stale) = (snapshot.child.meta.owner_references.to_vec(), false);
    for Change { replaces, reference, .. } in changes {
        match replaces {
            Some(index) => {
                was_stale |= std::mem::replace(&mut references[index], reference).uid
                    != references[index].uid
            }
            None => references.push(reference),
        }
    }
    was_stale.then_some(references)
}
