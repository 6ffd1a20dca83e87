//! Tables of what a plan writes, and properties of plans over random clusters.

use std::{slice::from_ref, sync::Arc};

use api_types::{Name, Object, Resource};
use common::Action;
use proptest::{collection::vec, prelude::*, test_runner::RngSeed};
use serde_json::Value;
use vsphere::{ConfigOption, xml::Element};

use self::State::*;
use super::*;
use crate::{
    answer::{Answer, Answers},
    api::{self, ConfigOptions, FINALIZER, MISSING_GUESTS, UPSTREAM_FINALIZER},
    snapshot::{Deletion, Source, Types, VersionView},
};

const API_VERSION: &str = "vim.vmware.com/v1alpha1";
const MINUTE: Duration = Duration::from_secs(60);

/// How a version stands towards the guest `g`. The version at index 0 is `vmx-0`, and so on.
#[derive(Debug, Clone, Copy, PartialEq)]
enum State {
    Lists,
    Omits,
    OmitsLately,
    NotFound,
    /// `Ready` is written, and the rest is not.
    Torn,
    /// Its query fails. It listed the guest before, or did not.
    Fails(bool),
    Offers,
    OffersNothing,
    /// vCenter has given one empty answer.
    OffersNothingOnce,
    /// One of its clusters reports other guests, and another gives no answer.
    OffersInPart,
    /// It is `Ready`, and its status has no list of guests.
    HasNoList,
    Deleting,
    Orphaning,
    /// It has been missing for longer than the grace period.
    Gone,
    GoneLately,
    /// It has just gone, and its delete was seen.
    Went(Deletion),
}

fn types() -> Types {
    Types {
        versions: Resource::cluster_scoped(API_VERSION, api::CONFIG_OPTIONS, "versions"),
        guests: Resource::cluster_scoped(API_VERSION, api::GUEST_OPTIONS, "guests"),
    }
}

fn parse<T: Object>(object: &Value) -> Arc<T> {
    let mut object = T::deserialize(object).unwrap();
    object.slim();
    Arc::new(object)
}

fn answer(ids: &[&str]) -> Source {
    Source::Vcenter(confirmed([reply(ids)]))
}

fn confirmed(given: impl Into<Vec<Arc<Answer>>>) -> Answers {
    Answers { given: given.into(), failures: Vec::new(), is_confirmed: true }
}

fn once(reply: Arc<Answer>) -> Source {
    Source::Vcenter(Answers { is_confirmed: false, ..confirmed([reply]) })
}

fn in_part(ids: &[&str]) -> Source {
    let failures = vec![(api::QUERY_FAILED, "down".into())];
    Source::Vcenter(Answers { failures, ..confirmed([reply(ids)]) })
}

fn reply(ids: &[&str]) -> Arc<Answer> {
    let descriptor = |id: &&str| {
        let fields =
            Element::default().leaf_child("id", id).leaf_child("supportedMaxCPUs", id.len());
        fields.leaf_child("family", "linuxGuest").into()
    };
    let option = ConfigOption {
        description: "hardware".into(),
        guests: ids.iter().map(descriptor).collect(),
        ..Default::default()
    };
    Arc::new(option.into())
}

fn version_object(index: usize, state: State) -> Value {
    let (ready, reason, observed, ids) = match state {
        Lists | Deleting => ("True", "True", 1, json!(["G"])),
        NotFound => ("False", "NotFound", 1, json!(["G"])),
        HasNoList => ("True", "True", 1, Value::Null),
        Torn => ("True", "True", 0, json!([])),
        Fails(listed) => ("False", "QueryFailed", 1, json!([if listed { "G" } else { "other" }])),
        _ => ("True", "True", 1, json!(["other"])),
    };
    let name = format!("vmx-{index}");
    let finalizers = [FINALIZER].into_iter().chain((state == Orphaning).then_some("orphan"));
    json!({
        "metadata": {
            "name": name, "uid": format!("uid-{index}"), "generation": 1, "finalizers": Vec::from_iter(finalizers),
            "deletionTimestamp": matches!(state, Deleting | Orphaning).then_some("2026-01-01T00:00:00Z"),
        },
        "spec": {"hardwareVersion": name},
        "status": {
            "conditions": [{"type": "Ready", "status": ready, "reason": reason}],
            "observedGeneration": observed,
            "guestOSIdentifiers": ids,
        },
    })
}

fn owner(index: usize) -> Value {
    let (name, uid) = (format!("vmx-{index}"), format!("uid-{index}"));
    json!({"apiVersion": API_VERSION, "kind": api::CONFIG_OPTIONS, "name": name, "uid": uid})
}

fn guest(entries: &[usize], owners: &[usize]) -> Value {
    let entry = |index| json!({"hardwareVersion": format!("vmx-{index}"), "future": true});
    json!({
        "metadata": {"name": "g", "ownerReferences": Value::from_iter(owners.iter().map(|&i| owner(i)))},
        "spec": {"id": "G"},
        "status": {"fullName": "G", "hardwareVersions": Value::from_iter(entries.iter().map(entry))},
    })
}

fn view(states: &[State], guest: &Value) -> GuestView {
    let version = |(index, &state): (usize, &State)| {
        let source = match state {
            Offers => answer(&["G"]),
            OffersNothing => Source::Vcenter(confirmed([Arc::default()])),
            OffersNothingOnce => once(Arc::default()),
            OffersInPart => in_part(&["other"]),
            _ => Source::Status,
        };
        let options = parse(&version_object(index, state));
        let grace = if state == OmitsLately { MINUTE } else { Duration::ZERO };
        let exists = !matches!(state, Gone | GoneLately | Went(_));
        exists.then_some((Version { options, source, taken_over: false }, grace))
    };
    let named = || states.iter().enumerate().map(|(index, state)| (format!("vmx-{index}"), *state));
    let missing = named().filter_map(|(name, state)| match state {
        Gone => Some((name, Duration::ZERO)),
        GoneLately | Went(_) => Some((name, MINUTE)),
        _ => None,
    });
    let deletions = named().filter_map(|(name, state)| match state {
        Went(how) if entries(guest).iter().any(|i| name == format!("vmx-{i}")) => Some((name, how)),
        _ => None,
    });
    GuestView {
        types: types(),
        uninstalling: false,
        name: Name::new("", "g"),
        guest: (!guest.is_null()).then(|| parse(guest)),
        versions: states.iter().enumerate().filter_map(version).collect(),
        unreadable: Vec::new(),
        bare_for: Duration::ZERO,
        missing: missing.collect(),
        deletions: deletions.collect(),
        awaited: None,
        lacking: Vec::new(),
        is_confirmed: !states.contains(&OffersNothingOnce),
        served: vec![API_VERSION.into()],
    }
}

fn planned(view: GuestView) -> Plan {
    plan(&Snapshot::Guest(view), Timestamp::UNIX_EPOCH)
}

/// The reasons of the steps, and then in brackets those of the notes.
fn outline(plan: &Plan) -> String {
    let steps = plan.steps.iter().map(|step| step.reason.to_owned());
    steps.chain(plan.notes.iter().map(|n| format!("({})", n.reason))).collect::<Vec<_>>().join(" ")
}

fn apply(steps: &[Step], object: &Value) -> Value {
    steps.iter().fold(object.clone(), |mut object, step| match &step.action {
        Action::Create(created) => created.clone(),
        Action::Delete { .. } | Action::DeleteWith { .. } => Value::Null,
        Action::Effect(never) => match *never {},
        Action::Patch(patch) | Action::Status(patch) => {
            patch.apply(&mut object).unwrap();
            object
        }
    })
}

/// The indices of the versions that a list of entries or references names.
fn indices(list: &Value, key: &str) -> Vec<usize> {
    let names = list.as_array().into_iter().flatten().filter_map(|item| item[key].as_str());
    let mut all: Vec<_> = names.filter_map(|n| n.strip_prefix("vmx-")?.parse().ok()).collect();
    all.sort_unstable();
    all
}

fn entries(guest: &Value) -> Vec<usize> {
    indices(&guest["status"]["hardwareVersions"], "hardwareVersion")
}

fn owners(guest: &Value) -> Vec<usize> {
    indices(&guest["metadata"]["ownerReferences"], "name")
}

#[test]
fn the_rules_for_a_guest() {
    #[rustfmt::skip]
    let table: &[(&[State], Value, &str)] = &[
        (&[Lists, Lists],          guest(&[0, 1], &[0, 1]), ""),
        (&[Lists, Lists],          guest(&[0], &[]),        "OwnersAdded"),
        (&[Lists],                 guest(&[], &[]),         "OwnersAdded"),
        (&[Lists, Fails(false)],   guest(&[0, 1], &[0]),    "OwnersAdded"),
        (&[Lists, Fails(false)],   guest(&[0], &[0]),       ""),
        (&[Lists, Fails(false)],   guest(&[0], &[0, 1]),    ""),
        (&[Lists, Torn],           guest(&[0, 1], &[0, 1]), ""),
        (&[Lists, OmitsLately],    guest(&[0, 1], &[0]),    "OwnersAdded (NotListed)"),
        (&[Lists, Omits],          guest(&[0, 1], &[0, 1]), "EntriesPruned OwnersRemoved"),
        (&[Lists, NotFound],       guest(&[0, 1], &[0, 1]), "EntriesPruned OwnersRemoved"),
        (&[Lists, Deleting],       guest(&[0, 1], &[1]),    "OwnersAdded EntriesPruned OwnersRemoved"),
        (&[Lists, Gone],           guest(&[0, 1], &[0]),    "EntriesPruned"),
        (&[Lists, Omits],          guest(&[0], &[0, 1]),    "OwnersRemoved"),
        (&[Omits],                 guest(&[0], &[0]),       "Unreported"),
        (&[Deleting, Gone],        guest(&[0, 1], &[0]),    "Unreported"),
        (&[Omits],                 guest(&[], &[]),         "Unreported"),
        (&[Omits, Fails(false)],   guest(&[0], &[0]),       "Unreported"),
        (&[OmitsLately],           guest(&[0], &[0]),       "(NotListed)"),
        (&[Fails(false)],          guest(&[0], &[]),        "OwnersAdded (Held)"),
        (&[Fails(false)],          guest(&[], &[]),         "(Held)"),
        (&[Deleting, Fails(true)], guest(&[0], &[0]),       "EntriesPruned OwnersRemoved (Held)"),
        (&[Lists],                 Value::Null,             ""),
        (&[Offers, Lists],         Value::Null,             "Reported EntriesFilled"),
        (&[Offers, OffersNothing], guest(&[1], &[1]),       "OwnersAdded EntriesPruned OwnersRemoved"),
        (&[OffersNothing],         guest(&[0], &[0]),       "Unreported"),
    ];
    for (states, guest, expected) in table {
        assert_eq!(outline(&planned(view(states, guest))), *expected, "{states:?} {guest}");
    }
}

#[test]
fn a_delete_that_was_seen_counts_at_once_and_an_absence_that_was_found_waits() {
    let seen = Went(Deletion::Cascading);
    #[rustfmt::skip]
    let table: &[(&[State], Value, &str)] = &[
        (&[seen],                        guest(&[0], &[0]),       "Unreported"),
        (&[Lists, seen],                 guest(&[0, 1], &[0]),    "EntriesPruned"),
        (&[GoneLately],                  guest(&[0], &[]),        "(VersionMissing)"),
        (&[Lists, GoneLately],           guest(&[0, 1], &[0]),    "(VersionMissing)"),
        (&[Deleting, GoneLately],        guest(&[0, 1], &[0]),    "EntriesPruned OwnersRemoved (VersionMissing)"),
        (&[Gone],                        guest(&[0], &[]),        "Unreported"),
        (&[OffersNothingOnce],           guest(&[0], &[0]),       "(NotListed)"),
        (&[OffersNothingOnce],           guest(&[], &[]),         "(NotListed)"),
        (&[OffersNothingOnce, Gone],     guest(&[1], &[]),        "(VersionMissing)"),
        (&[OffersNothingOnce, Deleting], guest(&[1], &[1]),       "Unreported"),
        (&[Offers, OffersNothingOnce],   guest(&[0, 1], &[0, 1]), "EntriesFilled (NotListed)"),
        (&[OffersInPart],                guest(&[0], &[0]),       "(Held)"),
        (&[HasNoList],                   guest(&[0], &[0]),       "(Held)"),
    ];
    for (states, guest, expected) in table {
        assert_eq!(outline(&planned(view(states, guest))), *expected, "{states:?} {guest}");
    }
    assert_eq!(planned(view(&[GoneLately], &guest(&[0], &[]))).wake, Some(MINUTE));
}

#[test]
fn an_orphaned_guest_stays_until_its_version_is_back() {
    // The garbage collector has yet to start, has finished, or has let the version go as well.
    let stages = [(Orphaning, &[0][..]), (Deleting, &[]), (Went(Deletion::Orphaning), &[])];
    for (state, references) in stages {
        let before = guest(&[0], references);
        let after = apply(&planned(view(&[state], &before)).steps, &before);
        assert_eq!((entries(&after), owners(&after)), (vec![0], vec![]), "{state:?}");
        assert_eq!(outline(&planned(view(&[Gone], &after))), "(Orphaned)");

        let release = |guest: &Value| {
            let object = version_object(0, Deleting);
            outline(&planned_version(version_view(&object, Source::Nowhere, from_ref(guest))))
        };
        assert_eq!([release(&before), release(&after)], ["(CleaningUp)", "FinalizerRemoved"]);
        assert_eq!(outline(&planned(view(&[Lists], &after))), "Readopted OwnersAdded");
    }
}

#[test]
fn an_absent_hardware_version_is_unknown() {
    let mut renamed = guest(&[], &[0]);
    renamed["status"]["hardwareVersions"] = json!([{"version": "vmx-0"}]);
    for state in [Lists, Offers, Omits, Deleting] {
        assert_eq!(outline(&planned(view(&[state], &renamed))), "(UnreadableEntry)");
    }

    let mut nameless = version_object(0, Omits);
    nameless["spec"] = json!({"version": "vmx-0"});
    let mut view = view(&[Omits], &guest(&[0], &[]));
    view.versions[0].0.options = parse(&nameless);
    view.missing.insert("vmx-0".into(), Duration::ZERO);
    assert_eq!(outline(&planned(view)), "(Held)");
}

#[test]
fn a_bare_guest_waits_for_grace_and_for_an_unreadable_version() {
    let bare = || view(&[Omits], &json!({"metadata": {"name": "g"}}));
    let young = planned(GuestView { bare_for: MINUTE, ..bare() });
    assert_eq!((outline(&young).as_str(), young.wake), ("(NotListed)", Some(MINUTE)));
    let unreadable = vec![Name::new("", "vmx-9")];
    assert_eq!(outline(&planned(GuestView { unreadable, ..bare() })), "(Held)");
}

#[test]
fn an_ignored_guest_only_loses_our_references() {
    let mut ignored = guest(&[0, 1], &[0, 1]);
    ignored["metadata"]["annotations"] = json!({api_types::IGNORE: "true"});
    let plan = planned(view(&[Offers, Omits], &ignored));
    assert_eq!(outline(&plan), "OutOfScope (Ignored)");
    let after = apply(&plan.steps, &ignored);
    assert_eq!((owners(&after), &after["status"]), (vec![], &ignored["status"]));
}

#[test]
fn a_guest_that_is_being_deleted_is_only_pruned() {
    let mut leaving = guest(&[1], &[1]);
    leaving["metadata"]["deletionTimestamp"] = json!("2026-01-01T00:00:00Z");
    for states in [[Offers, Deleting], [Omits, Deleting]] {
        let plan = planned(view(&states, &leaving));
        let after = apply(&plan.steps, &leaving);
        assert_eq!(outline(&plan), "EntriesPruned OwnersRemoved");
        assert_eq!((entries(&after), owners(&after)), (vec![], vec![]));
    }
}

#[test]
fn a_reference_is_mended_only_if_it_does_not_resolve() {
    let mut old = guest(&[0], &[0]);
    old["metadata"]["ownerReferences"][0]["apiVersion"] = json!("vim.vmware.com/v0");
    assert_eq!(apply(&planned(view(&[Lists], &old)).steps, &old), guest(&[0], &[0]));
    let served = vec![API_VERSION.into(), "vim.vmware.com/v0".into()];
    assert_eq!(outline(&planned(GuestView { served, ..view(&[Lists], &old) })), "");

    let mut namesake = guest(&[0], &[0]);
    namesake["metadata"]["ownerReferences"][0]["uid"] = json!("an earlier one");
    assert_eq!(apply(&planned(view(&[Lists], &namesake)).steps, &namesake), guest(&[0], &[0]));
}

#[test]
fn an_update_keeps_unknown_fields_and_follows_the_guests_own_id() {
    let mut before = guest(&[0], &[0]);
    before["spec"]["id"] = json!("g__");
    before["status"]["hardwareVersions"][0]["supportsVMI"] = json!(true);
    let mut view = view(&[Offers], &before);
    view.versions[0].0.source = answer(&["g__", "G"]);
    let entry = json!({"hardwareVersion": "vmx-0", "future": true, "supportedMaxCPUs": 3});
    let status = json!({"fullName": "g__", "family": "Linux", "hardwareVersions": [entry]});
    assert_eq!(apply(&planned(view).steps, &before)["status"], status);
}

#[test]
fn a_field_that_the_crd_lacks_is_not_written() {
    let lacking = |guest: &Value| {
        let lacking = vec!["family", "supportedMaxCPUs"];
        planned(GuestView { lacking, ..view(&[Offers], guest) })
    };
    let created = apply(&lacking(&Value::Null).steps, &Value::Null);
    let entries = json!([{"hardwareVersion": "vmx-0"}]);
    assert_eq!(created["status"], json!({"fullName": "G", "hardwareVersions": entries}));
    assert_eq!(outline(&lacking(&created)), "");

    let lacking = |object: &Value| {
        let view = version_view(object, answer(&["G"]), &[]);
        planned_version(VersionView { lacking: vec!["description"], ..view })
    };
    let object = version_object(0, Omits);
    let written = apply(&lacking(&object).steps, &object);
    assert_eq!(written["status"]["guestOSIdentifiers"], json!(["G"]));
    assert!(written["status"].get("description").is_none());
    assert_eq!(outline(&lacking(&written)), "");
}

fn version_view(object: &Value, source: Source, guests: &[Value]) -> VersionView {
    let version = Version { options: parse::<ConfigOptions>(object), source, taken_over: false };
    let guests = guests.iter().map(parse).collect();
    VersionView {
        types: types(),
        uninstalling: false,
        version,
        has_twin: false,
        guests,
        no_guests: None,
        discovery: None,
        lacking: Vec::new(),
        dropped_for: Duration::ZERO,
        missing_guests: Default::default(),
    }
}

fn planned_version(view: VersionView) -> Plan {
    plan(&Snapshot::Version(view), Timestamp::UNIX_EPOCH)
}

#[test]
fn the_rules_for_a_version() {
    let failed = || Source::Failed(api::QUERY_FAILED, "down".into());
    let (ours, theirs) = (FINALIZER, UPSTREAM_FINALIZER);
    // Its state and finalizers, its source, whether it is taken over, and the plan.
    #[rustfmt::skip]
    let table: Vec<(State, Vec<&str>, Source, bool, &str)> = vec![
        (Lists,    vec![],             Source::Status,      false, "FinalizerAdded"),
        (Lists,    vec![ours, theirs], Source::Status,      false, ""),
        (Torn,     vec![ours],         Source::Status,      false, "(NoAnswer)"),
        (Lists,    vec![ours],         Source::NotAskedYet, false, ""),
        (Lists,    vec![],             answer(&["_"]),      false, "FinalizerAdded StatusWritten (InvalidGuestId)"),
        (Lists,    vec![ours],         failed(),            false, "StatusWritten (QueryFailed)"),
        (Lists,    vec![theirs],       Source::NotAskedYet, true,  "TakenOver"),
        (Deleting, vec![ours, theirs], Source::Nowhere,     false, "FinalizerRemoved"),
        (Deleting, vec![theirs],       Source::Nowhere,     false, ""),
        (Deleting, vec![theirs],       Source::Nowhere,     true,  "FinalizerRemoved"),
    ];
    for (state, finalizers, source, taken_over, expected) in table {
        let mut object = version_object(0, state);
        object["metadata"]["finalizers"] = json!(finalizers);
        let plan = |object: &Value| {
            let mut view = version_view(object, source.clone(), &[]);
            view.version.taken_over = taken_over;
            planned_version(view)
        };
        let first = plan(&object);
        assert_eq!(outline(&first), expected, "{object}");
        let after = apply(&first.steps, &object);
        assert!(plan(&after).steps.is_empty(), "{after}");
        let kept = Meta::of(&after).unwrap().has_finalizer(theirs);
        assert_eq!(kept, finalizers.contains(&theirs) && !taken_over);
    }
}

#[test]
fn a_deleted_version_is_held_while_a_guest_names_it() {
    let plan = |guest: Value, has_twin| {
        let view = version_view(&version_object(0, Deleting), Source::Nowhere, &[guest]);
        outline(&planned_version(VersionView { has_twin, ..view }))
    };
    assert_eq!(plan(guest(&[0], &[]), false), "(CleaningUp)");
    assert_eq!(plan(guest(&[], &[0]), false), "(CleaningUp)");
    assert_eq!(plan(guest(&[1], &[1]), false), "FinalizerRemoved");
    assert_eq!(plan(guest(&[0], &[]), true), "FinalizerRemoved");
}

#[test]
fn a_status_is_written_whole_and_a_failure_keeps_the_identifiers() {
    let write = |object: &Value, source| {
        apply(&planned_version(version_view(object, source, &[])).steps, object)
    };
    let mut object = version_object(0, Lists);
    object.as_object_mut().unwrap().remove("status");
    let answered = write(&object, answer(&["G"]));
    let options = parse::<ConfigOptions>(&answered);
    assert!(options.is_answered() && options.listed.contains("g"));

    let failed =
        parse::<ConfigOptions>(&write(&answered, Source::Failed("QueryFailed", "x".into())));
    assert!(!failed.is_answered() && failed.listed.contains("g"));
    let none = write(&answered, Source::Vcenter(confirmed([Arc::default()])));
    assert_eq!(none["status"]["guestOSIdentifiers"], json!([]));

    assert_eq!(write(&answered, once(Arc::default())), answered);
    let ids = |source| write(&answered, source)["status"]["guestOSIdentifiers"].take();
    assert_eq!(ids(once(reply(&["H"]))), json!(["H", "G"]));
    assert_eq!(ids(in_part(&["H"])), json!(["H", "G"]));
    let clusters = confirmed([Arc::default(), reply(&["I", "H"]), reply(&["H", "J"])]);
    assert_eq!(ids(Source::Vcenter(clusters)), json!(["I", "H", "J"]));
}

#[test]
fn vm_operator_is_asked_once_for_guests_that_stay_missing() {
    let plan = |object: &Value, missing: &[&str], wait| {
        let missing_guests = (missing.iter().map(ToString::to_string).collect(), wait);
        planned_version(VersionView { missing_guests, ..version_view(object, Source::Status, &[]) })
    };
    let object = version_object(0, Lists);
    let early = plan(&object, &["g"], MINUTE);
    assert_eq!((outline(&early).as_str(), early.wake), ("(GuestsMissing)", Some(MINUTE)));
    let asked = apply(&plan(&object, &["g"], Duration::ZERO).steps, &object);
    assert_eq!(asked["metadata"]["annotations"][MISSING_GUESTS], "1 guest, such as g");
    assert_eq!(outline(&plan(&asked, &["g"], Duration::ZERO)), "");
    assert_eq!(outline(&plan(&asked, &[], Duration::ZERO)), "GuestsPresent");
}

/// Up to five versions, and a guest that may have an entry and a reference for each.
fn cluster() -> impl Strategy<Value = (Vec<State>, Value)> {
    #[rustfmt::skip]
    let state = prop::sample::select(vec![
        Lists, Omits, OmitsLately, NotFound, Torn, Fails(true), Fails(false), Offers, OffersNothing,
        OffersNothingOnce, OffersInPart, HasNoList, Deleting, Orphaning, Gone, GoneLately,
        Went(Deletion::Cascading), Went(Deletion::Orphaning),
    ]);
    (vec((state, any::<[bool; 2]>()), 0..5), 0..8).prop_map(|(versions, shape)| {
        let with =
            |part: usize| Vec::from_iter((0..versions.len()).filter(|&i| versions[i].1[part]));
        let mut guest = guest(&with(0), &with(1));
        match shape {
            0 => guest = Value::Null,
            1 => drop(guest.as_object_mut().unwrap().remove("status")),
            2 => guest["metadata"]["ownerReferences"].as_array_mut().unwrap().insert(0, stranger()),
            _ => {}
        }
        (versions.iter().map(|(state, _)| *state).collect(), guest)
    })
}

fn stranger() -> Value {
    json!({"apiVersion": "other.test/v1", "kind": api::CONFIG_OPTIONS, "name": "x", "uid": "x"})
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 1000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn after_any_prefix_a_fresh_plan_finishes_the_job((states, before) in cluster()) {
        let steps = planned(view(&states, &before)).steps;
        let end = apply(&steps, &before);
        prop_assert!(planned(view(&states, &end)).steps.is_empty(), "{end}");
        for done in 0..steps.len() {
            let midway = apply(&steps[..done], &before);
            prop_assert_eq!(&apply(&planned(view(&states, &midway)).steps, &midway), &end);
        }
    }

    #[test]
    fn nothing_that_may_be_reported_is_lost((states, before) in cluster()) {
        prop_assume!(!before.is_null());
        let after = apply(&planned(view(&states, &before)).steps, &before);
        for (index, state) in states.iter().enumerate() {
            let has = |guest| [entries(guest), owners(guest)].map(|all| all.contains(&index));
            let [entry, reference] = has(&before);
            let expected = match state {
                Offers => [true, true],
                Lists => [entry, true],
                OmitsLately | Torn | Fails(_) | OffersNothingOnce | OffersInPart | HasNoList => {
                    [entry, entry || reference]
                }
                GoneLately | Orphaning | Went(Deletion::Orphaning) => [entry, false],
                Deleting => [entry && owners(&before).is_empty(), false],
                Gone => [entry && states.contains(&OffersNothingOnce), false],
                Omits | NotFound | OffersNothing | Went(Deletion::Cascading) => [false, false],
            };
            prop_assert_eq!(has(&after), expected, "vmx-{} in {}", index, after);
        }
        if !after.is_null() && before["metadata"]["ownerReferences"][0] == stranger() {
            prop_assert_eq!(&after["metadata"]["ownerReferences"][0], &stranger());
        }
    }

    #[test]
    fn every_revision_is_safe_to_leave_to_the_garbage_collector((states, before) in cluster()) {
        let steps = planned(view(&states, &before)).steps;
        let (end, mut last) = (apply(&steps, &before), before.clone());
        for step in &steps {
            let next = apply(from_ref(step), &last);
            let only_annotates = step.reason == "Orphaned";
            prop_assert!(only_annotates || owners(&end).iter().all(|it| owners(&next).contains(it)));
            // An entry that goes does so before its reference.
            let dropped = |i: &usize| owners(&last).contains(i) && !owners(&next).contains(i);
            prop_assert!(entries(&next).iter().filter(|i| dropped(i)).all(|i| entries(&end).contains(i)));
            let is_harmless = step.reason == "EntriesFilled";
            prop_assert!(is_harmless || !step.facts.is_empty(), "{} rests on nothing", step.reason);
            last = next;
        }
    }
}
