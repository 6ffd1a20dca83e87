//! The rules of `--collect`: finishing what a stuck garbage collector should have done.

use api_types::{FOREGROUND, Partial, Propagation, Query, text};
use common::{Fact, Note, Patch, Plan, Step};
use ownership::{
    finalizers::{blocks, in_foreground_deletion},
    repair::{owners_have_let_go, works},
    side_effects::{self, Write},
    snapshot::{Collecting, Owner, Search, Seen, Snapshot},
};
use reader::{filter::Filter, guards::guards};

use super::{RETRY_NAMESAKE, RETRY_UNKNOWN, absent};
use crate::args::{Collect, Rules};

/// The reason of the note that says "not yet".
pub const GRACE: &str = "Grace";

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Task {
    /// Every owner is gone or in foreground deletion.
    Delete,
    /// The object itself is in foreground deletion.
    Release,
}

/// What the collector owes this object, as far as we may step in.
pub fn task(snapshot: &Snapshot, rules: &Rules, filter: &Filter) -> Option<Task> {
    let Snapshot { object, links, .. } = snapshot;
    if rules.collect == Collect::Off {
        return None;
    }
    // Mend its own references first: whoever waits for it needs those.
    if links.iter().any(|link| link.found().is_some() && !works(link)) {
        return None;
    }
    if in_foreground_deletion(&object.meta) {
        return filter.covers_owner_group(&object.resource.group).then_some(Task::Release);
    }
    let is_due = owners_have_let_go(links, rules.collect == Collect::All)
        && !object.meta.is_deleting()
        && links.iter().all(|link| filter.covers_owner_group(link.reference.group()))
        && rules.collect_resources.iter().any(|glob| glob.matches(&object.resource));
    is_due.then_some(Task::Delete)
}

pub fn plan(snapshot: &Snapshot, rules: &Rules, filter: &Filter) -> Option<Plan> {
    let (task, collecting) = (task(snapshot, rules, filter)?, snapshot.collecting.as_ref()?);
    let object = &snapshot.object;
    match collecting.guarded.as_ref()? {
        Err(error) => {
            return Some(unknown(
                object,
                format!("cannot tell whether a policy guards it: {error}"),
            ));
        }
        Ok(true) => {
            return Some(
                Note::info(
                    object,
                    "Guarded",
                    "not collected: a kinship.dev/guard policy protects its resource",
                )
                .into(),
            );
        }
        Ok(false) => {}
    }
    if collecting.waited < rules.grace {
        let what = if task == Task::Delete {
            "it is deleted"
        } else {
            "its foreground deletion is finished"
        };
        let message = format!(
            "the garbage collector has {} to act before {what} by --collect",
            text::duration(rules.grace)
        );
        let plan = Plan::from(Note::info(object, GRACE, message));
        return Some(plan.waking_in(rules.grace - collecting.waited));
    }
    let unguarded = Fact::absent(guards(&object.resource));
    Some(match (task, &collecting.search) {
        (_, Some(Err(error))) => {
            unknown(object, format!("cannot search everywhere for its dependents: {error}"))
        }
        (Task::Delete, Some(Ok(Search { blocker: Some(loss), .. }))) => {
            let why = format!("not collected: that would also destroy {loss}");
            let note = Note::warning(object, "SideEffect", why).event(&object.target());
            Plan::from(note).waking_in(RETRY_NAMESAKE)
        }
        (Task::Delete, _) => delete(snapshot, collecting).given(unguarded).into(),
        (Task::Release, None) => Plan::new(),
        (Task::Release, Some(Ok(Search { blocker: Some(blocker), .. }))) => {
            let why = format!("its foreground deletion waits for {blocker}");
            Plan::from(Note::info(object, "Blocked", why))
                .waking_in(rules.grace.max(std::time::Duration::from_secs(5)))
        }
        (Task::Release, Some(Ok(search))) => release(object, search).given(unguarded).into(),
    })
}

/// The write that does a task, as the collector would send it.
pub(crate) fn write(
    task: Task,
    Snapshot { object, links, .. }: &Snapshot,
    collecting: &Collecting,
) -> Write {
    let policy =
        side_effects::collectors_policy(links, &object.meta.finalizers, collecting.has_dependents);
    match task {
        Task::Delete => Write::Delete(policy.unwrap_or(Propagation::Background)),
        Task::Release => Write::FinishForeground,
    }
}

fn delete(snapshot: &Snapshot, collecting: &Collecting) -> Step {
    let (mut facts, mut causes) = (Vec::new(), Vec::new());
    for link in &snapshot.links {
        let (fact, state) = match &link.owner {
            Owner::Gone(resource) => (absent(snapshot, link, resource), "gone"),
            Owner::There(owner) => (waiting(owner), "in foreground deletion"),
            _ => unreachable!("`task` admits no other owner"),
        };
        facts.push(fact);
        causes.push(format!("{} is {state}", link.label()));
    }
    let message = format!("collected, as the garbage collector did not: {}", causes.join(", "));
    let mut step = Step::delete(&snapshot.object.target(), "Collected", message).given_all(facts);
    // Otherwise the write path goes by the object's own finalizers, as the collector does.
    let foreground =
        matches!(write(Task::Delete, snapshot, collecting), Write::Delete(Propagation::Foreground));
    step.action = common::Action::Delete { foreground };
    step
}

fn release(owner: &Seen, search: &Search) -> Step {
    let unblocked = |resource| {
        let uid = owner.meta.uid.clone();
        Fact::none(
            Query::all(resource, "").metadata(),
            "holds no blocking dependent",
            move |item| Ok(blocks(&item.outline()?, &uid)),
        )
    };
    let (target, patch) =
        (owner.target(), Patch::new().remove_finalizers(&owner.meta, |name| name == FOREGROUND));
    let message =
        "took foregroundDeletion off, as nothing blocks it and the garbage collector did not";
    Step::patch(&target, patch, "Released", message)
        .given_all(search.scanned.iter().map(unblocked))
        .event(&target)
}

fn waiting(owner: &Seen) -> Fact {
    let uid = owner.meta.uid.clone();
    Fact::test(owner.query(), "is in foreground deletion", move |found: &[Partial]| {
        found
            .iter()
            .any(|found| found.metadata.uid == uid && in_foreground_deletion(&found.metadata))
    })
}

fn unknown(object: &Seen, why: String) -> Plan {
    let note = Note::warning(object, "NotCollected", format!("not collected: {why}"));
    Plan { wake: Some(RETRY_UNKNOWN), incomplete: true, ..note.into() }
}
