//! The rules as tables: a situation, and the writes and notes that it gives.

use std::time::Duration;

use api_types::IGNORE;
use common::Patch;
use serde_json::{Value, json};

use super::world::*;
use crate::{
    api::{CLUSTERCTL, DELETE_FOR_MOVE, HELD_FOR, MOVE_LABELS, PAUSED},
    guard::Guard,
    snapshot::Snapshot,
};

type Start = fn() -> World;
type Edit = fn(&mut World);

const MACHINE: usize = 0;
const HOST: usize = 1;

/// The machine `m` consumes the host `h`, and we have not seen either yet.
fn fresh() -> World {
    World::new(vec![machine("m")], vec![host("h", Some("m"), &[])])
}

fn linked() -> World {
    World::new(vec![held(machine("m"), "h")], vec![host("h", Some("m"), &[reference("m")])])
}

fn deleted() -> World {
    let mut world = linked();
    delete(&mut world);
    world
}

fn set(world: &mut World, which: usize, path: &str, value: impl serde::Serialize) {
    let object = if which == HOST { &mut world.hosts[0] } else { &mut world.machines[0] };
    Patch::new().set(path, value).apply(object).unwrap();
}

fn annotate(world: &mut World, key: &str) {
    world.machines[0]["metadata"]["annotations"][key] = "true".into();
}

fn delete(world: &mut World) {
    set(world, MACHINE, "/metadata/deletionTimestamp", NOW);
}

fn release(world: &mut World) {
    set(world, HOST, "/spec/consumerRef", Value::Null);
}

fn owner(world: &mut World, field: &str, value: impl serde::Serialize) {
    set(world, HOST, &format!("/metadata/ownerReferences/0/{field}"), value);
}

fn by_capm3(world: &mut World) {
    owner(world, "controller", true);
    owner(world, "blockOwnerDeletion", true);
}

fn state(world: &mut World, state: &str) {
    set(world, HOST, "/status/provisioning/state", state);
}

fn abandon(world: &mut World, seconds: u64) {
    set(world, MACHINE, "/metadata/finalizers", [OURS]);
    world.abandoned_for = Duration::from_secs(seconds);
}

/// Each row's plan for `m`, written as its steps and then its notes in brackets.
#[track_caller]
fn check(start: Start, rows: &[(&str, Edit, &str)]) {
    for (situation, edit, expected) in rows {
        let mut world = start();
        edit(&mut world);
        let plan = world.plan("m");
        let steps = plan.steps.iter().map(|s| format!("{}:{}", s.target.name.name(), s.reason));
        let notes = plan.notes.iter().map(|note| format!("({})", note.reason));
        assert_eq!(steps.chain(notes).collect::<Vec<_>>().join(" "), *expected, "{situation}");
        assert_eq!(plan.steps.len(), world.apply(plan.steps), "{situation}: a fact is untrue");
    }
}

#[test]
#[rustfmt::skip]
fn a_newly_consumed_host() {
    check(fresh, &[
        ("as usual", |_| {}, "m:Hold h:Link"),
        ("no namespace in consumerRef", |w| set(w, HOST, "/spec/consumerRef/namespace", ""), "m:Hold h:Link"),
        ("consumer elsewhere", |w| set(w, HOST, "/spec/consumerRef/namespace", "far"), "(OtherNamespace)"),
        ("consumer is a Cluster", |w| set(w, HOST, "/spec/consumerRef/kind", "Cluster"), ""),
        ("consumer of another group", |w| set(w, HOST, "/spec/consumerRef/apiVersion", "x.io/v1"), ""),
        ("consumerRef lacks its version", |w| set(w, HOST, "/spec/consumerRef/apiVersion", ""), ""),
        ("no such machine", |w| w.machines.clear(), ""),
        ("machine deleted", delete, ""),
        ("host deleted", |w| set(w, HOST, "/metadata/deletionTimestamp", NOW), ""),
        ("Cluster paused", |w| w.paused = Some(true), "(Paused)"),
        ("Cluster unreadable", |w| w.paused = None, "(Paused)"),
        ("machine paused", |w| annotate(w, PAUSED), "(Paused)"),
        ("machine moving", |w| annotate(w, DELETE_FOR_MOVE), "(Paused)"),
        ("machine ignored", |w| annotate(w, IGNORE), ""),
        ("no guard", |w| w.guarded = Some(false), "(GuardMissing)"),
        ("guard unreadable", |w| w.guarded = None, "(GuardUnknown)"),
        ("--no-references", |w| w.settings.references = false, ""),
    ]);
}

#[test]
#[rustfmt::skip]
fn a_linked_host() {
    check(linked, &[
        ("at rest", |_| {}, ""),
        ("an older version that resolves", |w| owner(w, "apiVersion", format!("{GROUP}/v1beta1")), ""),
        ("a version that does not", |w| owner(w, "apiVersion", format!("{GROUP}/v1alpha5")), "h:Refresh"),
        ("an old UID", |w| owner(w, "uid", "old"), "h:Refresh"),
        ("an old UID, paused", |w| { owner(w, "uid", "old"); w.paused = Some(true) }, "h:MachineGone (Paused)"),
        ("reference stripped", |w| set(w, HOST, "/metadata/ownerReferences", json!([])), "h:Link"),
        ("finalizer stripped", |w| set(w, MACHINE, "/metadata/finalizers", [CAPM3]), "m:Hold"),
        ("released", release, "h:HostReleased m:NoHost"),
        ("released, CAPM3's reference left", |w| { by_capm3(w); release(w) }, "h:HostReleased m:NoHost"),
        ("consumerRef lacks its version", |w| set(w, HOST, "/spec/consumerRef/apiVersion", ""), ""),
        ("passed on", |w| set(w, HOST, "/spec/consumerRef/name", "next"), "h:HostReleased m:NoHost"),
        ("host gone", |w| w.hosts.clear(), "m:NoHost"),
        ("host not moved in yet", |w| { w.hosts.clear(); w.paused = Some(true) }, ""),
        ("machine gone", |w| w.machines.clear(), "h:MachineGone"),
        ("machine gone, kind in lower case", |w| { owner(w, "kind", "metal3machine"); w.machines.clear() }, "h:MachineGone"),
        ("no guard", |w| w.guarded = Some(false), "h:GuardMissing m:NoHost (GuardMissing)"),
        ("no guard, paused", |w| { w.guarded = Some(false); w.paused = Some(true) }, "h:GuardMissing (GuardMissing)"),
        ("no guard, CAPM3's reference", |w| { by_capm3(w); w.guarded = Some(false) }, "(GuardMissing)"),
        ("guard unreadable", |w| w.guarded = None, ""),
        ("--no-references", |w| w.settings.references = false, ""),
        ("--no-references, released", |w| { w.settings.references = false; release(w) }, "h:HostReleased m:NoHost"),
        ("ignored", |w| annotate(w, IGNORE), "h:OutOfScope m:OutOfScope"),
        ("ignored, CAPM3's reference", |w| { by_capm3(w); annotate(w, IGNORE) }, "m:OutOfScope"),
        ("not selected", |w| w.settings.scope = scope("a", "shard=a"), "h:OutOfScope m:OutOfScope"),
        ("another release's", |w| { w.settings.scope = scope("a", "shard=a"); annotate(w, MARK) }, ""),
        ("uninstall", |w| { by_capm3(w); w.paused = Some(true); w.settings.uninstall = true }, "h:Uninstall m:Uninstall"),
        ("uninstall, CAPM3's reference is back", |w| { by_capm3(w); uninstall_beside_capm3(w) }, "m:Uninstall (ProviderOwns)"),
        ("uninstall, it is back on a released host", |w| { by_capm3(w); release(w); uninstall_beside_capm3(w) }, "h:Uninstall m:Uninstall"),
        ("uninstall, it is back and the machine deleted", |w| { by_capm3(w); delete(w); uninstall_beside_capm3(w) }, "h:Uninstall m:Uninstall"),
    ]);
}

#[test]
#[rustfmt::skip]
fn a_deleted_machine() {
    const WAITS: &str = "h:MachineDeleted (WaitingForHost)";
    const DONE: &str = "h:MachineDeleted m:HostDone";
    check(deleted, &[
        ("provisioned", |_| {}, WAITS),
        ("CAPM3's reference", by_capm3, WAITS),
        ("deprovisioning", |w| state(w, "deprovisioning"), WAITS),
        ("a state that we do not know", |w| state(w, "novel"), WAITS),
        ("available", |w| state(w, "available"), DONE),
        ("ready", |w| state(w, "ready"), DONE),
        ("an empty state", |w| state(w, ""), DONE),
        ("restored with no status", |w| set(w, HOST, "/status", json!({})), WAITS),
        ("external, power unknown", |w| set(w, HOST, "/status", json!({"provisioning": {"state": "externally provisioned"}})), WAITS),
        ("consumerRef lacks its name", |w| set(w, HOST, "/spec/consumerRef/name", ""), WAITS),
        ("external and on", |w| state(w, "externally provisioned"), WAITS),
        ("external and off", |w| { state(w, "externally provisioned"); set(w, HOST, "/status/poweredOn", false) }, DONE),
        ("released", release, DONE),
        ("host gone", |w| w.hosts.clear(), "m:HostDone"),
        ("paused, guard unreadable", |w| { w.paused = Some(true); w.guarded = None }, WAITS),
        ("marked for move", |w| annotate(w, DELETE_FOR_MOVE), "h:MachineDeleted m:Moving"),
        ("abandoned lately", |w| abandon(w, 599), WAITS),
        ("abandoned for --max-hold", |w| abandon(w, 600), "h:MachineDeleted m:HoldExpired"),
        ("CAPM3 is slow", |w| { w.settings.max_hold = Duration::ZERO; set(w, MACHINE, "/metadata/deletionTimestamp", "2030-01-01T11:00:00Z") },
            "h:MachineDeleted (WaitingForHost) (HeldLong)"),
        ("out of scope, and blocked by the guard", |w| { by_capm3(w); w.machines[0] = machine("m"); delete(w); annotate(w, IGNORE);
            set(w, MACHINE, "/metadata/finalizers", ["foregroundDeletion"]) }, "(GuardHolds)"),
        ("never held", |w| set(w, MACHINE, "/metadata/finalizers", [CAPM3]), "h:MachineDeleted"),
        ("ignored, CAPM3's reference", |w| { by_capm3(w); annotate(w, IGNORE) }, "h:OutOfScope m:OutOfScope"),
    ]);
}

#[test]
#[rustfmt::skip]
fn a_release_removes_only_its_own() {
    fn unmark(world: &mut World) {
        world.machines[0]["metadata"]["annotations"].as_object_mut().unwrap().remove(MARK);
    }
    fn edge(world: &mut World) {
        world.settings.scope = scope("edge", "tier=edge");
    }
    check(linked, &[
        ("a neighbour with a selector", edge, ""),
        ("that neighbour's uninstall", |w| { edge(w); w.settings.uninstall = true }, ""),
        ("its uninstall, with no selector", |w| { w.settings.scope = scope("edge", ""); w.settings.uninstall = true }, "(OtherRelease)"),
        ("a reference to a machine that was never held", |w| { edge(w); w.machines[0] = machine("m") }, ""),
        ("a reference to its predecessor", |w| { edge(w); w.machines[0] = machine("m"); owner(w, "uid", "old") }, "h:MachineGone"),
        ("a renamed release", |w| w.settings.scope = scope("b", ""), "m:Hold"),
        ("unmarked", unmark, "m:Hold"),
        ("unmarked, paused", |w| { unmark(w); w.paused = Some(true) }, "m:Mark"),
        ("unmarked, --no-references", |w| { unmark(w); w.settings.references = false }, "m:Mark"),
        ("unmarked, deleted", |w| { unmark(w); delete(w) }, "h:MachineDeleted m:Mark (WaitingForHost)"),
        ("unmarked, not selected", |w| { unmark(w); edge(w) }, "h:OutOfScope m:OutOfScope"),
        ("unmarked, uninstall", |w| { unmark(w); w.settings.uninstall = true }, "h:Uninstall m:Uninstall"),
    ]);
}

fn uninstall_beside_capm3(world: &mut World) {
    (world.settings.uninstall, world.provider_restores) = (true, true);
}

/// The host's references after the plan for `m`.
fn owners_after(mut world: World) -> Value {
    world.apply(world.plan("m").steps);
    world.hosts[0]["metadata"]["ownerReferences"].take()
}

#[test]
fn a_new_reference_is_plain_and_on_the_stored_version() {
    assert_eq!(owners_after(fresh()), json!([reference("m")]));
}

#[test]
fn capm3s_reference_keeps_its_flags_and_wins_over_ours() {
    let mut world = linked();
    by_capm3(&mut world);
    let expected = world.hosts[0]["metadata"]["ownerReferences"].clone();
    owner(&mut world, "uid", "old");
    owner(&mut world, "apiVersion", format!("{GROUP}/v1alpha5"));
    set(&mut world, HOST, "/metadata/ownerReferences/-", reference("m"));
    assert_eq!(owners_after(world), expected);
}

#[test]
fn a_removal_leaves_other_owners_but_never_only_a_dead_machine() {
    let rack = json!({"apiVersion": "x.io/v1", "kind": "Metal3Machine", "name": "m", "uid": "r"});
    let owners = [reference("gone"), rack.clone(), reference("m"), reference("next")];
    let machines = vec![held(machine("m"), "h"), machine("next")];
    let world = World::new(machines, vec![host("h", Some("next"), &owners)]);
    assert_eq!(owners_after(world), json!([rack, reference("next")]));
}

#[test]
fn a_wait_names_the_host_and_ends_with_max_hold() {
    let mut world = deleted();
    abandon(&mut world, 590);
    let plan = world.plan("m");
    assert!(plan.notes[0].message.ends_with("host h is provisioned"), "{:?}", plan.notes);
    assert_eq!(plan.wake, Some(Duration::from_secs(10)));
}

#[test]
fn a_guard_that_is_still_loading_is_waited_for() {
    let (world, left) = (fresh(), Duration::from_secs(2));
    let family = crate::snapshot::Family { guard: Guard::Loading(left), ..world.family("m") };
    let plan =
        super::plan(&Snapshot::Machine(family.into()), &world.settings, NOW.parse().unwrap());
    assert_eq!((plan.steps.len(), plan.wake), (0, Some(left)));
}

/// The plan is made from the first world, and meets the second.
#[test]
#[rustfmt::skip]
fn a_stale_cache_justifies_nothing() {
    let rows: &[(&str, Start, Edit, Edit, usize)] = &[
        ("the guard has gone", fresh, |_| {}, |w| w.guarded = Some(false), 1),
        ("the Cluster has paused", fresh, |_| {}, |w| w.paused = Some(true), 0),
        ("the machine has gone", linked, |w| owner(w, "uid", "old"), |w| w.machines.clear(), 0),
        ("the machine is there after all", linked, |w| w.machines.clear(), |_| {}, 0),
        ("the guard is there after all", linked, |w| w.guarded = Some(false), |_| {}, 0),
        ("the host is there after all", deleted, |w| w.hosts.clear(), |_| {}, 0),
        ("the same, with no record of it", linked, |w| { w.hosts.clear(); w.machines[0]["metadata"]["annotations"][HELD_FOR] = "".into() }, |_| {}, 0),
        ("the host is provisioned after all", deleted, |w| { state(w, "available"); set(w, HOST, "/metadata/ownerReferences", json!([])) },
            |w| set(w, HOST, "/metadata/ownerReferences", json!([])), 0),
    ];
    for (situation, start, cached, live, done) in rows {
        let (mut cache, mut world) = (start(), start());
        cached(&mut cache);
        live(&mut world);
        let steps = cache.plan("m").steps;
        assert!(steps.len() > *done, "{situation}");
        assert_eq!(world.apply(steps), *done, "{situation}");
    }
}

#[test]
fn the_setup_is_checked() {
    let warnings = |labels: &[&str], references, guarded| {
        let mut world = fresh();
        (world.settings.references, world.guarded) = (references, Some(guarded));
        let labels = Value::from_iter(labels.iter().map(|label| (*label, "")));
        let host_crd = Some(cached(&json!({"metadata": {"labels": labels}})));
        let setup = Snapshot::Setup { guard: world.family("m").guard, host_crd };
        let plan = super::plan(&setup, &world.settings, NOW.parse().unwrap());
        plan.notes.iter().map(|note| note.reason).collect::<Vec<_>>().join(" ")
    };
    assert_eq!(warnings(&[CLUSTERCTL], true, true), "");
    assert_eq!(warnings(&[], true, false), "GuardMissing CrdNotLabelled");
    assert_eq!(warnings(&[CLUSTERCTL], false, true), "CrdNotLabelled");
    assert_eq!(warnings(&[CLUSTERCTL, MOVE_LABELS[1]], false, true), "");
}
