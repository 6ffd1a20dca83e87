use api_types::{Category, Error, FOREGROUND, Meta};
use common::{Action, plan::Expect};
use ownership::{
    catalog::Verdict::{self, *},
    remedy::{self, Remedy},
    snapshot::{Collecting, FieldManager},
};
use proptest::{prelude::*, test_runner::RngSeed};
use serde_json::json;

use super::*;
use crate::args::Collect;

/// What is behind a reference.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Is {
    Alive,
    Dying,
    Waiting,
    Gone,
    Namesake,
    Elsewhere,
    Unknown,
}
use Is::*;

fn widgets() -> Arc<Resource> {
    Resource::namespaced("x.io/v2", "Widget", "widgets")
}

fn link(index: usize, verdict: Verdict, is: Is) -> Link {
    let name = format!("owner-{index}");
    let seen = |uid: &str| {
        let deletion_timestamp = matches!(is, Dying | Waiting).then(jiff::Timestamp::default);
        let finalizers = (is == Waiting).then(|| FOREGROUND.into()).into_iter().collect();
        let meta = Meta {
            name: name.clone(),
            uid: uid.into(),
            deletion_timestamp,
            finalizers,
            ..Meta::default()
        };
        Arc::new(Seen { resource: widgets(), meta })
    };
    let owner = match is {
        Alive | Dying | Waiting => Owner::There(seen(&name)),
        Gone => Owner::Gone(widgets()),
        Namesake => Owner::Namesake(seen(&format!("new-{name}"))),
        Elsewhere => Owner::Elsewhere(seen(&name)),
        Unknown => Owner::Unknown(Error::new(Category::Forbidden, "no").into()),
    };
    let api_version = match verdict {
        Current => "x.io/v2",
        Behind => "x.io/v1",
        Ahead => "x.io/v3",
        Unserved => "x.io/v0",
        NoType | Unsure => "extensions/v1",
    };
    let reference = OwnerRef {
        api_version: api_version.into(),
        controller: Some(index == 0),
        ..OwnerRef::to(&widgets(), &seen(&name).meta)
    };
    Link::new(&reference, verdict, owner)
}

fn snapshot(links: &[(Verdict, Is)]) -> Snapshot {
    let links: Vec<_> =
        links.iter().enumerate().map(|(index, (verdict, is))| link(index, *verdict, *is)).collect();
    let owner_references = links.iter().map(|link| link.reference.clone()).collect();
    let meta =
        Meta { name: "child".into(), namespace: "a".into(), owner_references, ..Meta::default() };
    let collecting = Collecting { guarded: Some(Ok(false)), ..Collecting::default() };
    Snapshot { object: Seen { resource: widgets(), meta }, links, collecting: Some(collecting) }
}

fn collecting(collect: Collect) -> Rules {
    Rules { collect, collect_resources: vec!["widgets.x.io".parse().unwrap()], ..Rules::default() }
}

fn reasons(snapshot: &Snapshot, rules: &Rules) -> String {
    let plan = plan(snapshot, rules, &Filter::default());
    let reasons: Vec<_> = plan
        .steps
        .iter()
        .map(|step| step.reason)
        .chain(plan.notes.iter().map(|note| note.reason))
        .collect();
    reasons.join(" ")
}

#[test]
fn a_keeper_that_could_not_be_read_is_asked_for_again() {
    let wake = |keeper| {
        let snapshot = snapshot(&[(Unserved, Gone), (Current, keeper)]);
        let plan = plan(&snapshot, &Rules::default(), &Filter::default());
        (plan.wake, plan.incomplete)
    };
    assert_eq!(wake(Unknown), (Some(RETRY_UNKNOWN), true));
    assert_eq!(wake(Gone), (None, false));
}

#[test]
fn the_rules() {
    let (plain, stalled, all) =
        (Rules::default(), collecting(Collect::Stalled), collecting(Collect::All));
    let broken = Rules { rewrite: Rewrite::Broken, ..Rules::default() };
    let relink = Rules { relink: true, ..Rules::default() };
    let table: &[(&Rules, &[_], &str)] = &[
        (&plain, &[(Current, Alive), (Ahead, Alive)], ""),
        (&plain, &[(Behind, Alive)], "StaleVersion"),
        (&plain, &[(Behind, Gone)], ""),
        (&plain, &[(Unserved, Waiting)], "UnservedVersion"),
        (&plain, &[(NoType, Alive)], "WrongGroup"),
        (&plain, &[(Unserved, Gone)], "OwnerMissing"),
        (&plain, &[(Unserved, Gone), (Current, Alive)], "LostOwner"),
        (&plain, &[(Unserved, Gone), (Unserved, Alive)], "LostOwner"),
        (&plain, &[(Unserved, Gone), (Current, Dying)], "OwnerMissing"),
        (&plain, &[(Unserved, Namesake), (Current, Alive)], "UidMismatch"),
        (&plain, &[(Unserved, Unknown), (Behind, Alive)], "StaleVersion OwnerUnknown"),
        (&plain, &[(Unserved, Waiting), (Current, Namesake)], "SideEffect"),
        (&plain, &[(Unserved, Alive), (Current, Namesake)], "SideEffect"),
        (&plain, &[(Unserved, Alive), (Current, Elsewhere)], "SideEffect"),
        (&plain, &[(Unserved, Gone), (Current, Alive), (Current, Namesake)], "SideEffect"),
        (
            &plain,
            &[(Unserved, Alive), (Behind, Alive), (Current, Namesake)],
            "StaleVersion SideEffect",
        ),
        (&plain, &[(Unserved, Alive), (Current, Unknown)], "OwnerUnknown"),
        (&plain, &[(Unserved, Alive), (Current, Gone)], "UnservedVersion"),
        (&plain, &[(Unserved, Alive), (Unserved, Namesake)], "UnservedVersion UidMismatch"),
        (&relink, &[(Unserved, Waiting), (Current, Namesake)], "UnservedVersion"),
        (&relink, &[(Unserved, Namesake), (Current, Elsewhere)], "SideEffect"),
        (&plain, &[(NoType, Elsewhere)], "WrongKind"),
        (&plain, &[(Unserved, Elsewhere)], "OwnerElsewhere"),
        (&broken, &[(Behind, Alive)], ""),
        (&broken, &[(Unserved, Alive)], "UnservedVersion"),
        (&relink, &[(Current, Namesake)], "Relinked"),
        (&stalled, &[], ""),
        (&stalled, &[(Current, Gone), (Behind, Waiting)], "Collected"),
        (&stalled, &[(Current, Gone), (Current, Dying)], ""),
        (&stalled, &[(Unserved, Gone)], "OwnerMissing"),
        (&stalled, &[(Unserved, Waiting)], "UnservedVersion"),
        (&all, &[(Unserved, Gone)], "Collected"),
        (&all, &[(NoType, Gone)], "OwnerMissing"),
    ];
    for (rules, links, expected) in table {
        assert_eq!(reasons(&snapshot(links), rules), *expected, "{links:?}");
    }
}

#[test]
fn an_applier_keeps_only_a_reference_that_resolves() {
    for (verdict, expected) in [(Behind, "Applied"), (Unserved, "UnservedVersion")] {
        let mut snapshot = snapshot(&[(verdict, Alive)]);
        snapshot.links[0].writer = Some(FieldManager { name: "gitops".into(), applies: true });
        assert_eq!(reasons(&snapshot, &Rules::default()), expected);
    }
}

#[test]
fn an_old_operator_keeps_only_a_reference_that_resolves() {
    for (verdict, expected) in [(Behind, "OldOperator"), (Unserved, "UnservedVersion")] {
        let mut snapshot = snapshot(&[(verdict, Alive)]);
        snapshot.links[0].old_operator = Some("manager".into());
        assert_eq!(reasons(&snapshot, &Rules::default()), expected);
    }
}

#[test]
fn a_delete_waits_for_the_grace_and_for_word_of_the_guards() {
    let rules = Rules { grace: Duration::from_secs(60), ..collecting(Collect::Stalled) };
    let unreadable = Err(Error::new(Category::Forbidden, "no"));
    for (waited, guarded, expected) in [
        (59, Ok(false), "Grace"),
        (60, Ok(false), "Collected"),
        (60, Ok(true), "Guarded"),
        (60, unreadable, "NotCollected"),
    ] {
        let collecting = Collecting {
            waited: Duration::from_secs(waited),
            guarded: Some(guarded),
            ..Collecting::default()
        };
        let snapshot = Snapshot { collecting: Some(collecting), ..snapshot(&[(Current, Gone)]) };
        assert_eq!(reasons(&snapshot, &rules), expected);
    }
}

fn any_links() -> impl Strategy<Value = Vec<(Verdict, Is)>> {
    let verdict = prop::sample::select(vec![Current, Behind, Ahead, Unserved, NoType]);
    let is =
        prop::sample::select(vec![Alive, Dying, Waiting, Gone, Gone, Namesake, Elsewhere, Unknown]);
    prop::collection::vec((verdict, is), 0..4)
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 3000, rng_seed: RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn a_rewrite_changes_only_versions_arms_no_delete_and_is_the_last(links in any_links()) {
        let before = snapshot(&links);
        let steps = plan(&before, &Rules::default(), &Filter::default()).steps;
        let mut object = json!({"metadata": before.object.meta});
        for step in &steps {
            let Action::Patch(patch) = &step.action else { panic!("{step:?}") };
            patch.apply(&mut object).unwrap();
        }
        let (references, mut after) = (Meta::of(&object).unwrap().owner_references, links.clone());
        prop_assert_eq!(references.len(), links.len());
        for (index, (new, old)) in references.iter().zip(&before.links).enumerate().filter(|(_, (new, old))| **new != old.reference) {
            prop_assert_eq!(new, &at(&old.reference, &widgets()));
            prop_assert!(steps[0].facts.iter().any(|fact| fact.query.name.as_ref() == Some(&new.name)));
            let is_kept = links.iter().any(|link| link.1 == Alive || *link == (NoType, Elsewhere)) && steps[0].facts.iter().any(|f| matches!(f.expect, Expect::Test(_)));
            prop_assert!(old.owner_to_name(&before.object).is_some() || links[index].1 == Gone && is_kept);
            after[index] = (Current, if links[index].1 == Elsewhere { Alive } else { links[index].1 });
        }
        prop_assert!(plan(&snapshot(&after), &Rules::default(), &Filter::default()).steps.is_empty());
    }

    #[test]
    fn a_command_is_advised_exactly_where_it_does_something(links in any_links()) {
        let before = snapshot(&links);
        let remedies = remedy::of(&before.object, &before.links, false);
        let changes = |rules: Rules, index: usize| {
            plan(&before, &rules, &Filter::default()).steps.iter().any(|step| match &step.action {
                Action::Patch(patch) => json!(patch).to_string().contains(&format!("References/{index}/")),
                _ => true,
            })
        };
        for (index, remedy) in remedies.into_iter().enumerate() {
            prop_assert_eq!(remedy == Remedy::Fix, changes(Rules::default(), index), "{} {:?}", index, remedy);
            let advised = match remedy {
                Remedy::Relink | Remedy::RelinkTheOther => Rules { relink: true, ..Rules::default() },
                Remedy::CollectStalled => collecting(Collect::Stalled),
                Remedy::CollectAll => collecting(Collect::All),
                _ => continue,
            };
            prop_assert!(changes(advised, index), "{} {:?}", index, remedy);
        }
    }

    #[test]
    fn a_delete_needs_every_owner_gone_or_waiting_and_a_live_fact_for_each(links in any_links(), all: bool) {
        let rules = collecting(if all { Collect::All } else { Collect::Stalled });
        let plan = plan(&snapshot(&links), &rules, &Filter::default());
        for step in plan.steps.iter().filter(|step| matches!(step.action, Action::Delete { .. })) {
            prop_assert!(!links.is_empty());
            prop_assert!(links.iter().all(|(_, is)| matches!(is, Gone | Waiting)));
            prop_assert!(links.iter().all(|(verdict, _)| verdict.resolves() || all && *verdict == Unserved));
            prop_assert_eq!(step.facts.len(), links.len() + 1);
        }
    }
}
