use vsphere::{Progress, Task, TaskState};

use super::*;
use crate::{
    api::origin::ORIGINAL_UID,
    history::End,
    plan::{checks, needs_preflight, needs_trail, request::plan},
    snapshot::{Call, Namesake, Trail},
};

fn flying(patch: Value) -> Value {
    let status = json!({"attempts": 3, "conditions": [condition("Uploaded", "Uploading")]});
    let annotations = json!({ORIGINAL_UID: "uid-web", format!("{OURS}-release"): "test"});
    let metadata = json!({"finalizers": [OURS], "annotations": annotations});
    request(merged(json!({"metadata": metadata, "status": status}), patch))
}

fn deleted() -> Value {
    json!({"metadata": {"deletionTimestamp": NOW}})
}

/// The third attempt has a task in this state, and `failures` of the three have a failed one.
fn trail(
    call: Option<Call>,
    state: Option<TaskState>,
    occupant: Occupant,
    failures: i64,
) -> Answer {
    let found = |state| Progress { task: Task { id: "task-1".into(), state }, percent: Some(42) };
    let earlier =
        (1..failures).map(|attempt| (attempt, found(TaskState::Failed(vsphere::Error::Http(500)))));
    let tasks = earlier.chain(state.map(|state| (3, found(state)))).collect();
    Answer::Trail(Trail { call, tasks, occupant })
}

fn namesake(name: &str) -> Namesake {
    Namesake { name: name.into(), ..Namesake::default() }
}

#[test]
fn who_does_what() {
    let theirs = || json!({"metadata": {"finalizers": [THEIRS]}});
    let ours = || json!({"metadata": {"finalizers": [OURS]}});
    let ttl = || json!({"spec": {"ttlSecondsAfterFinished": 0}});
    let ignored = json!({"metadata": {"annotations": {api_types::IGNORE: "true"}}});
    let elsewhere = || {
        merged(ours(), json!({"metadata": {"annotations": {format!("{OURS}-release"): "other"}}}))
    };
    let taking = Settings { take_over: true, ..standalone() };
    let leaving = Settings { mode: Mode::Uninstall, ..companion() };
    #[rustfmt::skip]
    let table = [
        (companion(),    json!({}),                        60, ""),
        (companion(),    merged(whole(), ttl()),           60, ""),
        (companion(),    torn(),                           29, "(Torn)"),
        (companion(),    torn(),                           30, "Healed"),
        (companion(),    merged(torn(), ttl()),            0,  "Healed"),
        (companion(),    merged(torn(), deleted()),        60, ""),
        (companion(),    ours(),                           0,  "FinalizerRemoved"),
        (companion(),    elsewhere(),                      0,  ""),
        (companion(),    merged(elsewhere(), deleted()),   0,  "FinalizerRemoved"),
        (leaving.clone(), elsewhere(),                     0,  "(OtherRelease)"),
        (standalone(),   ours(),                           0,  "Marked"),
        (standalone(),   json!({}),                        0,  ""),
        (standalone(),   json!({}),                        1,  "AwaitingSlot (AwaitingSlot)"),
        (standalone(),   theirs(),                         60, "(LeftToVMOperator)"),
        (standalone(),   merged(theirs(), torn()),         0,  "(Torn)"),
        (standalone(),   merged(theirs(), deleted()),      60, "(LeftToVMOperator)"),
        (standalone(),   merged(theirs(), merged(whole(), ttl())), 0, ""),
        (standalone(),   merged(torn(), ttl()),            0,  "Healed"),
        (standalone(),   merged(whole(), ttl()),           0,  "Expired"),
        (standalone(),   merged(whole(), ours()),          0,  "FinalizerRemoved"),
        (standalone(),   merged(merged(whole(), ttl()), merged(ours(), ignored)), 0, "FinalizerRemoved"),
        (taking.clone(), theirs(),                         0,  "TakenOver"),
        (taking.clone(), merged(theirs(), torn()),         0,  "Healed FinalizerRemoved"),
        (taking,         merged(theirs(), deleted()),      0,  "FinalizerRemoved"),
        (leaving,        merged(ours(), torn()),           60, "FinalizerRemoved"),
    ];
    for (settings, patch, age, expected) in table {
        let mut view = view(&settings, &request(patch.clone()));
        (view.subject.age, view.namesakes) = (Duration::from_secs(age), vec![namesake("vmi")]);
        assert_eq!(summary(&plan(&settings, &view, now())), expected, "{patch}");
    }
}

#[test]
fn what_a_trail_means_for_a_request_and_for_its_deletion() {
    use Occupant::{Nobody, Stranger, Unmarked};
    let ours = || Occupant::Ours("item".into());
    let failed = || Some(TaskState::Failed(vsphere::Error::Http(500)));
    let (made, refused) =
        (Some(Call::Made("item".into())), Some(Call::Ended(End::Refused, "no".into())));
    let done = |item: Option<&str>| Some(TaskState::Succeeded(item.map(Into::into)));
    #[rustfmt::skip]
    let table = [
        // call              task                      occupant  failures, age, steps, and steps if deleted
        (made,               None,                     Nobody,   0, 0,  "Uploaded",      "Leftover"),
        (None,               done(Some("item")),       Nobody,   0, 0,  "Uploaded",      "Leftover"),
        (None,               done(None),               ours(),   0, 0,  "Uploaded",      "Leftover"),
        (None,               done(None),               Stranger, 0, 0,  "ItemIDInvalid", "Leftover"),
        (None,               Some(TaskState::Queued),  Nobody,   0, 99, "Queued",        "Cancel"),
        (Some(Call::Lost),   Some(TaskState::Running), Nobody,   0, 99, "Uploading",     "Cancel"),
        (Some(Call::InFlight), None,                   Nobody,   0, 99, "Uploading",     ""),
        (Some(Call::InFlight), None,                   Nobody,   0, 300, "UploadFailure", ""),
        (Some(Call::Lost),   None,                     Nobody,   0, 29, "NotStarted",    ""),
        (Some(Call::Lost),   None,                     Nobody,   0, 30, "UploadFailure", "FinalizerRemoved"),
        (None,               None,                     ours(),   0, 99, "Uploading",     "Leftover"),
        (None,               None,                     Unmarked, 0, 99, "Uploading",     "Leftover"),
        (None,               failed(),                 ours(),   3, 99, "Uploading",     "Leftover"),
        (refused,            None,                     Stranger, 0, 0,  "UploadFailure", "FinalizerRemoved"),
        (Some(Call::Erred("no".into())), None,         Nobody,   0, 29, "NotStarted",    ""),
        (None,               failed(),                 Nobody,   2, 0,  "UploadFailure", "FinalizerRemoved"),
        (None,               failed(),                 Nobody,   3, 0,  "Fatal",         "FinalizerRemoved"),
    ];
    for (row, (call, task, occupant, failures, age, alive, deleting)) in
        table.into_iter().enumerate()
    {
        for (object, expected) in [(flying(json!({})), alive), (flying(deleted()), deleting)] {
            let mut view = view(&standalone(), &object);
            view.subject.age = Duration::from_secs(age);
            view.vcenter = trail(call.clone(), task.clone(), occupant.clone(), failures);
            assert!(needs_trail(&standalone(), &view) && !needs_preflight(&standalone(), &view));
            let plan = plan(&standalone(), &view, now());
            assert_eq!(summary(&Plan { notes: Vec::new(), ..plan }), expected, "row {row}");
        }
    }
}

#[test]
fn an_image_does_not_vouch_for_an_item_that_only_failed_tasks_can_have_made() {
    let duplicate = vsphere::Error::AlreadyExists(String::new());
    // The second attempt is lost, or on record as refused. The third has failed, and so has the first.
    for (error, record, expected) in [
        (vsphere::Error::Http(500), "attempt 1 failed, attempt 2 refused", "(ItemHalfMade)"),
        (vsphere::Error::Http(500), "attempt 1 failed, attempt 2 lost", "(ItemHalfMade)"),
        (vsphere::Error::Http(500), "", "(ItemHalfMade)"),
        (duplicate.clone(), "attempt 1 failed, attempt 2 refused", "(ItemHalfMade)"),
        (duplicate, "attempt 1 failed, attempt 2 lost", "Published"),
    ] {
        let history = merged(condition("kinship.dev/Attempts", "True"), json!({"message": record}));
        let mut view = view(&standalone(), &flying(json!({"status": {"conditions": [history]}})));
        view.vcenter =
            trail(None, Some(TaskState::Failed(error)), Occupant::Ours("item".into()), 2);
        view.image = Some(parse(&object("vmi", json!({}))));
        let steps = summary(&plan(&standalone(), &view, now()));
        assert!(steps.contains(expected), "{record}: {steps}");
    }
}

#[test]
fn an_image_that_is_not_ready_at_any_version_vouches_for_nothing() {
    for (stage, is_published) in [
        ("Ready", false),
        ("VirtualMachineImageProviderReady", false),
        ("VirtualMachineImageSynced", false),
        ("VirtualMachineImageProviderSecurityCompliance", false),
        ("VirtualMachineImageOSTypeSupported", true),
    ] {
        let mut view = view(&standalone(), &flying(json!({})));
        view.vcenter = trail(None, None, Occupant::Ours("item".into()), 0);
        let status = json!({"status": {"conditions": [condition(stage, "NotSo")]}});
        view.image = Some(parse(&object("vmi", status)));
        assert_eq!(
            summary(&plan(&standalone(), &view, now())).contains("Published"),
            is_published,
            "{stage}"
        );
    }
}

#[test]
fn an_image_that_came_later_or_is_another_request_s_is_not_taken() {
    let made = |at: &str| Namesake { made: at.parse().ok(), ..namesake("vmi") };
    let theirs = Namesake { named_by: Some("other".into()), ..made(EARLIER) };
    let found = json!({"status": {"conditions": [condition("Uploaded", "True"), condition("ImageAvailable", "True")]}});
    for (namesakes, is_taken) in [
        (vec![made(EARLIER)], true),
        (vec![made("2026-01-01T10:05:00.9Z")], true),
        (vec![made("2026-01-01T10:05:01Z")], false),
        (vec![theirs], false),
        (vec![Namesake { name: "later".into(), ..made(NOW) }, made(EARLIER)], true),
    ] {
        for patch in [torn(), found.clone()] {
            let object = request(patch);
            let mut view = view(&standalone(), &object);
            (view.namesakes, view.vcenter) =
                (namesakes.clone(), trail(None, None, Occupant::Stranger, 0));
            let after = applied(&plan(&standalone(), &view, now()), &object);
            assert_eq!(
                after["status"]["imageName"].as_str(),
                is_taken.then_some("vmi"),
                "{namesakes:?}"
            );
        }
    }
}

#[test]
fn an_image_fits_only_between_the_start_and_the_end_with_room_for_vcenter_s_clock() {
    let at = |time: &str| format!("2026-01-01T{time}Z");
    let started = || json!({"status": {"startTime": at("09:00:00")}});
    let original = || json!({"metadata": {"creationTimestamp": at("09:00:00")}});
    let restored = || merged(started(), json!({"metadata": {"creationTimestamp": NOW}}));
    let waited = json!({"status": {"attempts": 1, "lastAttemptTime": at("09:50:00")}});
    // The request was complete at 10:00:00.
    #[rustfmt::skip]
    let table = [
        // request                  by vCenter  by the cluster
        (started(),                 "08:54:59", "09:30:00", false),
        (started(),                 "08:58:30", "09:30:00", true),
        (started(),                 "",         "03:00:00", false),
        (original(),                "03:00:00", "03:00:00", false),
        (restored(),                "03:00:00", "12:00:00", false),
        (restored(),                "09:30:00", "12:00:00", true),
        (merged(started(), waited), "09:30:00", "09:30:00", false),
        (original(),                "10:01:30", "09:59:59", true),
        (original(),                "10:01:30", "10:01:30", false),
        (restored(),                "10:01:30", "12:00:00", true),
        (original(),                "",         "10:00:01", false),
    ];
    for (row, (patch, made, created, fits)) in table.into_iter().enumerate() {
        let mut view = view(&companion(), &request(merged(torn(), patch)));
        let [made, created] = [made, created].map(|time| at(time).parse().ok());
        view.namesakes = vec![Namesake { made, created, ..namesake("vmi") }];
        let expected = if fits { "Healed" } else { "(CannotHeal)" };
        assert_eq!(summary(&plan(&companion(), &view, now())), expected, "row {row}");
    }
}

#[test]
fn a_repair_that_is_impossible_is_never_promised() {
    for (mode, reason) in [(Mode::Run, "(Torn)"), (Mode::Plan, "(CannotHeal)")] {
        let settings = Settings { mode, ..companion() };
        let mut view = view(&settings, &request(torn()));
        view.subject.age = Duration::ZERO;
        let plan = plan(&settings, &view, now());
        assert_eq!(summary(&plan), reason);
        assert!(plan.notes[0].message.contains("cannot be repaired: no image was found"));
    }
}

#[test]
fn what_could_not_be_looked_for_is_not_called_gone() {
    let uploaded = request(json!({"status": {"conditions": [condition("Uploaded", "True")]}}));
    let mut waiting = view(&standalone(), &uploaded);
    waiting.vcenter = trail(None, None, Occupant::Nobody, 0);
    assert_eq!(summary(&plan(&standalone(), &waiting, now())), "Uploaded (ItemLost)");
    waiting.library = None;
    assert_eq!(summary(&plan(&standalone(), &waiting, now())), "Uploaded (AwaitingImage)");

    let mut cloning = view(&standalone(), &flying(deleted()));
    cloning.library = Some(parse(&library("lib", json!({"spec": {"libraryType": "Inventory"}}))));
    cloning.vcenter = trail(None, None, Occupant::Nobody, 0);
    assert_eq!(summary(&plan(&standalone(), &cloning, now())), "FinalizerRemoved");
    cloning.vm = None;
    assert_eq!(summary(&plan(&standalone(), &cloning, now())), "Leftover");
}

#[test]
fn silence_from_vcenter_decides_nothing_until_the_finalizer_s_time_is_up() {
    for (patch, minutes, expected) in [
        (json!({}), 1000, "(VCenterFailed)"),
        (deleted(), 9, "(VCenterFailed)"),
        (deleted(), 10, "Leftover"),
    ] {
        let mut view = view(&standalone(), &flying(patch));
        (view.subject.age, view.vcenter) = (MINUTE * minutes, Answer::Failed("down".into()));
        let plan = plan(&standalone(), &view, now());
        assert_eq!(summary(&plan), expected);
        assert_eq!(plan.wake.is_some(), plan.steps.is_empty());
    }
}

#[test]
fn a_backoff_limit_of_zero_is_none() {
    let mut view = view(&standalone(), &flying(json!({"spec": {"backoffLimit": 0}})));
    let failed = Some(TaskState::Failed(vsphere::Error::Http(500)));
    view.vcenter = trail(None, failed, Occupant::Nobody, 3);
    assert_eq!(summary(&plan(&standalone(), &view, now())), "UploadFailure");
}

#[test]
fn what_stops_an_attempt() {
    type Change = fn(&mut RequestView);
    #[rustfmt::skip]
    let table: [(Value, Change, &str); 10] = [
        (json!({}), |_| {}, "FinalizerAdded"),
        (json!({}), |v| v.subject.rival = Some(api_types::Name::new("ns", "x")), "VMOperatorPublishing"),
        (json!({}), |v| v.vm = None, "SourceVirtualMachineNotExist"),
        (json!({"spec": {"source": {"kind": "Pod"}}}), |_| {}, "SourceVirtualMachineNotExist"),
        (json!({"spec": {"target": null}}), |_| {}, "TargetContentLibraryNotExist"),
        (json!({"spec": {"target": {"location": {"kind": "Pod"}}}}), |_| {}, "TargetContentLibraryNotExist"),
        (json!({}), |v| v.library = Some(parse(&library("lib", json!({"spec": {"libraryType": "Tape"}})))), "TargetContentLibraryNotWritable"),
        (json!({}), |v| v.vcenter = preflight(Occupant::Stranger), "TargetItemAlreadyExists"),
        (json!({}), |v| v.vcenter = preflight(Occupant::Unmarked), "TargetItemAlreadyExists"),
        (json!({}), |v| v.vcenter = preflight(Occupant::Ours("item".into())), "ItemFound"),
    ];
    for (patch, change, expected) in table {
        let mut view = view(&standalone(), &request(patch));
        view.vcenter = preflight(Occupant::Nobody);
        change(&mut view);
        let plan = plan(&standalone(), &view, now());
        assert_eq!(plan.steps[0].reason, expected);
        assert_eq!(plan.steps.len() == 1, expected != "FinalizerAdded", "{}", summary(&plan));
    }
}

#[test]
fn a_healed_time_is_the_later_of_the_start_and_the_transition() {
    const BEFORE: &str = "2026-01-01T09:00:00Z";
    const AFTER: &str = "2026-01-01T11:00:00Z";
    for (status, expected) in [
        (json!({}), EARLIER),
        (json!({"startTime": BEFORE}), EARLIER),
        (json!({"startTime": AFTER}), AFTER),
        (json!({"completionTime": AFTER}), AFTER),
        (json!({"completionTime": "0001-01-01T00:00:00Z", "ready": true}), EARLIER),
    ] {
        let status = merged(status, json!({"imageName": "recorded", "unknown": 1}));
        let object = request(merged(torn(), json!({"status": status})));
        let healed = applied(&plan(&companion(), &view(&companion(), &object), now()), &object);
        assert_eq!(
            healed,
            merged(object, json!({"status": {"ready": true, "completionTime": expected}}))
        );
    }
}

#[test]
fn a_status_that_names_its_image_is_never_published_again() {
    let start = "2027-01-01T00:00:00Z";
    let object =
        request(json!({"status": {"ready": true, "imageName": "vmi", "startTime": start}}));
    let mut view = view(&standalone(), &object);
    view.vcenter = trail(None, None, Occupant::Stranger, 0);
    let plan = plan(&standalone(), &view, now());
    assert_eq!(summary(&plan), "Published");
    assert_eq!(
        applied(&plan, &object)["status"]["completionTime"],
        start,
        "another clock ran ahead"
    );
}

#[test]
fn the_source_and_target_are_fixed_by_the_first_attempt() {
    let status =
        |attempts| json!({"status": {"attempts": attempts, "sourceRef": {"name": "first"}}});
    let item = |attempts| parse::<Request>(&request(status(attempts))).destination().item.name;
    assert_eq!([item(0), item(1)], ["web-image", "first-image"]);
}

#[test]
fn a_capacity_is_a_canonical_quantity() {
    for (bytes, expected) in
        [(0, None), (1000, Some("1000")), (3 << 29, Some("1536Mi")), (1 << 62, Some("4Ei"))]
    {
        let mut vm = vsphere::Vm::default();
        vm.files =
            ["diskExtent", "log"].map(|kind| vsphere::VmFile { kind: kind.into(), bytes }).into();
        assert_eq!(checks::capacity(&vm).as_deref(), expected);
    }
}
