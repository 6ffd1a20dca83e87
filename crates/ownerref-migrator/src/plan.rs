//! The migrator's rules. Pure: a snapshot in, a plan out.
//!
//! A reference that the garbage collector cannot resolve shields its child. Mending it lifts the
//! shield, so each rewrite rests on a live fact that the child has an owner to keep it, and waits
//! if the collector would then drop another reference that could still be mended.

pub mod collect;
#[cfg(test)]
mod tests;

use std::{collections::HashSet, sync::Arc, time::Duration};

use common::{Fact, Note, OwnerRef, Partial, Patch, Plan, Query, Resource, Step};
use inventory::filter::Filter;
use ownership::{
    catalog::Verdict,
    side_effects,
    snapshot::{Link, Owner, Seen, Snapshot},
};

use crate::args::{Rewrite, Rules};

/// No watch tells us when an owner becomes readable, or its namesake goes.
const RETRY_UNKNOWN: Duration = Duration::from_secs(30);
const RETRY_NAMESAKE: Duration = Duration::from_secs(600);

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
    let in_scope = |link: &Link| link.groups().any(|group| filter.covers_owner_group(group));
    // An owner that keeps the child alive, by a reference that resolves or is about to.
    let keeper = snapshot.links.iter().find_map(|link| {
        let works = link.verdict.resolves() && !link.has_wrong_group()
            || in_scope(link) && link.back_off.is_none();
        link.owner_to_name(&snapshot.object).filter(|owner| works && !owner.meta.is_deleting())
    });
    let links = snapshot.links.iter().enumerate().filter(|(_, link)| in_scope(link));
    let rule = |(index, link)| (index, link, rule(snapshot, link, keeper, rules));
    let mut rulings: Vec<_> = links.map(rule).collect();
    let facts = hold_back(snapshot, &mut rulings);
    assemble(snapshot, rulings, facts)
}

/// Safety rule 11. Takes back the rewrites that would let the collector destroy what could still be
/// saved. If they may go ahead, gives the facts about the other references that they rest on.
fn hold_back<'a>(
    snapshot: &'a Snapshot,
    rulings: &mut Vec<(usize, &'a Link, Ruling)>,
) -> Vec<Fact> {
    let is_rewrite = |ruling: &Ruling| matches!(ruling, Ruling::Rewrite { .. });
    let rewritten: HashSet<_> =
        rulings.iter().filter(|it| is_rewrite(&it.2)).map(|it| it.0).collect();
    let (links, is_rewritten) = (&snapshot.links, |index| rewritten.contains(&index));
    if snapshot.object.meta.is_deleting() || !side_effects::makes_resolvable(links, is_rewritten) {
        return Vec::new();
    }
    let is_held = |(_, link, ruling): &&mut (usize, &Link, Ruling)| {
        is_rewrite(ruling) && !link.verdict.resolves()
    };
    let Some(endangered) = side_effects::of_rewrite(links, is_rewritten) else {
        if side_effects::empties(&snapshot.object, links, is_rewritten) {
            for (_, link, ruling) in rulings.iter_mut().filter(is_held) {
                let message = format!(
                    "the reference to {} stays at {}: after a rewrite the garbage collector would \
                     delete this object and all that belongs to it",
                    link.label(),
                    link.reference.api_version,
                );
                *ruling = Ruling::Report("SideEffect", message);
            }
            return Vec::new();
        }
        let others = links.iter().enumerate().filter(|(index, _)| !is_rewritten(*index));
        let fact = |(_, link): (_, &Link)| match &link.owner {
            Owner::There(owner) => Some(Fact::present(owner.query(), &owner.meta.uid)),
            Owner::Gone(resource) => Some(absent(snapshot, link, resource)),
            _ => None,
        };
        return others.filter_map(fact).collect();
    };
    let mut held = rulings.extract_if(.., |ruling| is_held(&ruling));
    let first = held.next().map_or(endangered, |(_, link, _)| link);
    held.for_each(drop);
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
    let message = format!(
        "the reference to {} stays at {}: a rewrite could make the garbage collector drop the \
         reference to {}, or delete this object; {cure}",
        first.label(),
        first.reference.api_version,
        endangered.label(),
    );
    rulings.push((0, endangered, Ruling::Report(reason, message)));
    Vec::new()
}

fn rule(snapshot: &Snapshot, link: &Link, keeper: Option<&Arc<Seen>>, rules: &Rules) -> Ruling {
    use Ruling::{Keep, Leave, Report};
    let (label, api_version) = (link.label(), &link.reference.api_version);
    let resolves = link.verdict.resolves() && !link.has_wrong_group();

    if let Owner::Namesake(namesake) = &link.owner
        && rules.relink
    {
        return relink(snapshot, link, namesake);
    }
    if resolves && (link.verdict != Verdict::Behind || rules.rewrite == Rewrite::Broken) {
        return Keep;
    }
    if let Some(writer) = link.writer.as_ref().filter(|writer| resolves && writer.applies) {
        let why = format!("{} applies it, and its next apply would conflict", writer.name);
        return Leave("Applied", format!("the reference to {label} stays at {api_version}: {why}"));
    }
    if link.back_off.is_some() {
        let rival = link.writer.as_ref().map_or("another controller", |writer| &writer.name);
        return Report(
            "Contested",
            format!(
                "{rival} keeps putting {api_version} back into the reference to {label}; backing off"
            ),
        );
    }
    let stays = |why: String| format!("the reference to {label} stays at {api_version}: {why}");
    match (&link.owner, keeper) {
        // Its kind is no kind at all, such as a plural or a Go type's name.
        (Owner::Elsewhere(owner), _) if link.owner_to_name(&snapshot.object).is_some() => Ruling::Rewrite {
            reason: "WrongKind",
            to: OwnerRef { kind: owner.resource.kind.clone(), ..at(&link.reference, &owner.resource) },
            facts: vec![Fact::present(owner.query(), &owner.meta.uid)],
        },
        (Owner::There(owner), _) => Ruling::Rewrite {
            reason: if link.has_wrong_group() {
                "WrongGroup"
            } else if resolves {
                "StaleVersion"
            } else {
                "UnservedVersion"
            },
            to: at(&link.reference, &owner.resource),
            facts: vec![Fact::present(owner.query(), &owner.meta.uid)],
        },
        (Owner::Unknown(error), _) => Report("OwnerUnknown", stays(error.to_string())),
        // The collector can see for itself that this owner is gone.
        _ if resolves => Keep,
        // Left as it is, it would make the collector skip the child even after the keeper goes.
        (Owner::Gone(resource), Some(keeper)) => Ruling::Rewrite {
            reason: "LostOwner",
            to: at(&link.reference, resource),
            facts: vec![absent(snapshot, link, resource), alive(keeper)],
        },
        (Owner::Gone(_), None) => Report(
            "OwnerMissing",
            stays("the owner is gone, so after a rewrite the garbage collector would delete this object".into()),
        ),
        (Owner::Namesake(_), _) => Report(
            "UidMismatch",
            stays("an object of that name has another UID; see `fix --relink`".into()),
        ),
        (Owner::Elsewhere(owner), _) => {
            Report("OwnerElsewhere", stays(format!("its UID is that of {owner}")))
        }
        (Owner::NoType, _) => Report(
            "NoSuchType",
            stays("that type is not served, and no owner of its kind was found".into()),
        ),
        (Owner::Namespaced, _) => Report(
            "NamespacedOwner",
            stays("a cluster-scoped object cannot have a namespaced owner".into()),
        ),
        (Owner::Unasked, _) => Keep,
    }
}

fn relink(snapshot: &Snapshot, link: &Link, namesake: &Seen) -> Ruling {
    let refused =
        |why| Ruling::Report("NotRelinked", format!("cannot relink to {namesake}: {why}"));
    if namesake.meta.is_deleting() {
        return refused("it is being deleted, and would take this object with it");
    }
    if snapshot.links.iter().any(|other| other.reference.uid == namesake.meta.uid) {
        return refused("another reference names it already");
    }
    let keeps_version = link.verdict.resolves();
    let base = if keeps_version {
        link.reference.clone()
    } else {
        at(&link.reference, &namesake.resource)
    };
    let to = OwnerRef { uid: namesake.meta.uid.clone(), ..base };
    Ruling::Rewrite { reason: "Relinked", to, facts: vec![alive(namesake)] }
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
            Ruling::Leave(reason, message) => plan.note(Note::info(&target, reason, message)),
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
