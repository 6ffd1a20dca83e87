//! The migrator's rules. Pure: a snapshot in, a plan out.
//!
//! `ownership::repair` decides which references are rewritten. This file gives each rewrite the live
//! facts that it rests on, and each reference that stays its note.

pub mod collect;
pub mod old_operator;
#[cfg(test)]
mod tests;

use std::{sync::Arc, time::Duration};

use api_types::{OwnerRef, Partial, Query, Resource};
use common::{Fact, Note, Patch, Plan, Step};
use ownership::{
    repair::{self, Hold, Options, Repair, Repairs, works},
    snapshot::{Link, Owner, Seen, Snapshot},
};
use reader::filter::Filter;

use crate::args::{Rewrite, Rules};

/// No watch tells us when an owner becomes readable, or its namesake goes.
const RETRY_UNKNOWN: Duration = Duration::from_secs(30);
const RETRY_NAMESAKE: Duration = Duration::from_secs(600);
/// A watch reports an operator's upgrade only if the owner is in scope.
pub(crate) const RETRY_OLD_OPERATOR: Duration = Duration::from_secs(600);

/// What to do with one reference.
enum Ruling {
    Keep,
    /// Leave it, and say why.
    Leave(&'static str, String),
    /// Leave it although the collector cannot work with it, and warn.
    Report(&'static str, String),
    Rewrite {
        reason: &'static str,
        to: OwnerRef,
        facts: Vec<Fact>,
    },
}

pub fn plan(snapshot: &Snapshot, rules: &Rules, filter: &Filter) -> Plan {
    if let Some(plan) = collect::plan(snapshot, rules, filter) {
        return plan;
    }
    let options = Options {
        relink: rules.relink,
        only_broken: rules.rewrite == Rewrite::Broken,
        is_in_scope: &|link| link.groups().any(|group| filter.covers_owner_group(group)),
    };
    let repairs = Repairs::of(&snapshot.object, &snapshot.links, options);
    let (mut rulings, mut facts, mut endangering) = (Vec::new(), Vec::new(), None);
    for (index, link) in snapshot.links.iter().enumerate() {
        match repairs.hold_of(index, link) {
            None => rulings.push((index, link, rule(snapshot, link, repairs.each[index]))),
            Some(Hold::Empties) => {
                let why = "after a rewrite the garbage collector would delete this object and all \
                           that belongs to it";
                rulings.push((index, link, Ruling::Report("SideEffect", stays(link, why))));
            }
            Some(Hold::Endangers(other)) => {
                endangering.get_or_insert_with(|| (index, other, endangers(link, other)));
            }
        }
        // The collector will act on the other references too, so they must still be as they were.
        if repairs.wakes_collector && repairs.hold.is_none() && !repairs.rewrites(index) {
            facts.extend(match &link.owner {
                Owner::There(owner) => Some(Fact::present(owner.query(), &owner.meta.uid)),
                Owner::Gone(resource) => Some(absent(snapshot, link, resource)),
                _ => None,
            });
        }
    }
    rulings.extend(endangering);
    assemble(snapshot, rulings, facts)
}

fn stays(link: &Link, why: &str) -> String {
    format!("the reference to {} stays at {}: {why}", link.label(), link.reference.api_version)
}

/// The report on a rewrite that is held back for the sake of another reference.
fn endangers(held: &Link, endangered: &Link) -> Ruling {
    let (reason, cure) = match &endangered.owner {
        Owner::Namesake(_) => {
            ("SideEffect", "that name has another UID now; see `fix --relink`".into())
        }
        Owner::There(owner) | Owner::Elsewhere(owner) => (
            "SideEffect",
            format!("its UID is that of {owner}; correct or remove that reference first"),
        ),
        Owner::Unknown(error) => ("OwnerUnknown", format!("that owner could not be read: {error}")),
        _ => ("OwnerUnknown", "that owner has not been read".into()),
    };
    let why = format!(
        "a rewrite could make the garbage collector drop the reference to {}, or delete this \
         object; {cure}",
        endangered.label(),
    );
    Ruling::Report(reason, stays(held, &why))
}

fn rule(snapshot: &Snapshot, link: &Link, repair: Repair<'_>) -> Ruling {
    let report = |reason, why: &str| Ruling::Report(reason, stays(link, why));
    match repair {
        Repair::Keep => Ruling::Keep,
        Repair::Rewrite(how) => rewrite(snapshot, link, how),
        Repair::Applied(writer) => {
            let why = format!("{} applies it, and its next apply would conflict", writer.name);
            Ruling::Leave("Applied", stays(link, &why))
        }
        Repair::OldOperator(operator) => {
            let why = format!(
                "the field manager {operator} still works at that version, and could lose sight of \
                 this object after a rewrite; upgrade that operator, or use --rewrite=force if it \
                 is upgraded or gone"
            );
            Ruling::Leave("OldOperator", stays(link, &why))
        }
        Repair::Contested => {
            let rival = link.writer.as_ref().map_or("another controller", |writer| &writer.name);
            let (label, api_version) = (link.label(), &link.reference.api_version);
            let message = format!(
                "{rival} keeps putting {api_version} back into the reference to {label}; backing off"
            );
            Ruling::Report("Contested", message)
        }
        Repair::CannotRelink(namesake) => {
            let why = match namesake.meta.is_deleting() {
                true => "it is being deleted, and would take this object with it",
                false => "another reference names it already",
            };
            Ruling::Report("NotRelinked", format!("cannot relink to {namesake}: {why}"))
        }
        Repair::Impossible => match &link.owner {
            Owner::Unknown(error) => report("OwnerUnknown", &error.to_string()),
            Owner::Gone(_) => report(
                "OwnerMissing",
                "the owner is gone, so after a rewrite the garbage collector would delete this object",
            ),
            Owner::Namesake(_) => {
                report("UidMismatch", "an object of that name has another UID; see `fix --relink`")
            }
            Owner::Elsewhere(owner) => {
                report("OwnerElsewhere", &format!("its UID is that of {owner}"))
            }
            Owner::NoType => {
                report("NoSuchType", "that type is not served, and no owner of its kind was found")
            }
            Owner::Namespaced => {
                report("NamespacedOwner", "a cluster-scoped object cannot have a namespaced owner")
            }
            Owner::There(_) | Owner::Unasked => Ruling::Keep,
        },
    }
}

fn rewrite(snapshot: &Snapshot, link: &Link, how: repair::Rewrite<'_>) -> Ruling {
    let (reason, to, facts) = match how {
        repair::Rewrite::ToOwner(owner) => {
            let mut to = at(&link.reference, &owner.resource);
            let reason = if link.found().is_none() {
                // Its kind is no kind at all, such as a plural or a Go type's name.
                to.kind.clone_from(&owner.resource.kind);
                "WrongKind"
            } else if link.has_wrong_group() {
                "WrongGroup"
            } else if works(link) {
                "StaleVersion"
            } else {
                "UnservedVersion"
            };
            (reason, to, vec![Fact::present(owner.query(), &owner.meta.uid)])
        }
        repair::Rewrite::ToLostOwner { resource, keeper } => {
            let facts = vec![absent(snapshot, link, resource), alive(keeper)];
            ("LostOwner", at(&link.reference, resource), facts)
        }
        repair::Rewrite::ToNamesake(namesake) => {
            let base = match link.verdict.resolves() {
                true => link.reference.clone(),
                false => at(&link.reference, &namesake.resource),
            };
            ("Relinked", OwnerRef { uid: namesake.meta.uid.clone(), ..base }, vec![alive(namesake)])
        }
    };
    Ruling::Rewrite { reason, to, facts }
}

/// Puts all of an object's rewrites into one patch, so that the collector sees them at once.
fn assemble(
    snapshot: &Snapshot,
    rulings: Vec<(usize, &Link, Ruling)>,
    mut all_facts: Vec<Fact>,
) -> Plan {
    let (mut plan, target) = (Plan::new(), snapshot.object.target());
    let (mut patch, mut first_reason, mut changes) = (Patch::new(), None, Vec::new());
    for (index, link, ruling) in rulings {
        match ruling {
            Ruling::Keep => {}
            Ruling::Leave(reason, message) => {
                plan.note(Note::info(&target, reason, message));
                if link.old_operator.is_some() {
                    plan.wake_in(RETRY_OLD_OPERATOR);
                }
            }
            Ruling::Report(reason, message) => {
                let is_unknown = matches!(link.owner, Owner::Unknown(_));
                // One dead API would otherwise put an Event on each of its children.
                let note = Note::warning(&target, reason, message);
                plan.note(if is_unknown { note } else { note.event(&target) });
                // An owner that could not be read may be the keeper that a lost one's rewrite needs.
                let is_in_doubt = is_unknown
                    || matches!(link.owner, Owner::Gone(_))
                        && snapshot.links.iter().any(|it| matches!(it.owner, Owner::Unknown(_)));
                plan.incomplete |= is_in_doubt;
                let is_namesake = matches!(link.owner, Owner::Namesake(_) | Owner::Elsewhere(_));
                let retries = [
                    link.back_off,
                    is_in_doubt.then_some(RETRY_UNKNOWN),
                    is_namesake.then_some(RETRY_NAMESAKE),
                ];
                retries.into_iter().flatten().for_each(|delay| plan.wake_in(delay));
            }
            Ruling::Rewrite { reason, to, facts } => {
                patch = patch.retarget_owner(&snapshot.object.meta, index, &to);
                first_reason.get_or_insert(reason);
                changes.push(describe(link, &to));
                all_facts.extend(facts);
            }
        }
    }
    if let Some(reason) = first_reason {
        plan.step(Step::patch(&target, patch, reason, changes.join("; ")).given_all(all_facts));
    }
    plan
}

fn describe(link: &Link, to: &OwnerRef) -> String {
    let fields = [
        ("apiVersion", &link.reference.api_version, &to.api_version),
        ("kind", &link.reference.kind, &to.kind),
        ("uid", &link.reference.uid, &to.uid),
    ];
    let changed = fields.iter().filter(|(_, old, new)| old != new);
    let changes: Vec<_> =
        changed.map(|(field, old, new)| format!("{field} {old} -> {new}")).collect();
    format!("owner {}: {}", link.label(), changes.join(", "))
}

fn at(reference: &OwnerRef, resource: &Resource) -> OwnerRef {
    OwnerRef { api_version: resource.api_version(), ..reference.clone() }
}

/// Nothing has the lost owner's name: neither it nor a namesake.
fn absent(snapshot: &Snapshot, link: &Link, resource: &Arc<Resource>) -> Fact {
    Fact::absent(Query::one(resource, &snapshot.object.meta.namespace, &link.reference.name))
}

pub(crate) fn alive(owner: &Seen) -> Fact {
    let uid = owner.meta.uid.clone();
    Fact::test(
        owner.query(),
        format!("is there with UID {uid}, and not being deleted"),
        move |found: &[Partial]| found.iter().any(|found| found.metadata.lives_as(&uid)),
    )
}
