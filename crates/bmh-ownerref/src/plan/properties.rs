//! What holds of every plan, over seeded random clusters of two machines and two hosts.

use std::time::Duration;

use api_types::{IGNORE, Meta, OwnerRef};
use common::InScope;
use proptest::{
    bool::weighted, collection::vec, option, prelude::*, sample::select, test_runner::RngSeed,
};
use serde_json::{Value, json};

use super::world::*;
use crate::api::{DELETE_FOR_MOVE, HELD_FOR, Host, PAUSED, is_ours};

const NAMES: [&str; 2] = ["m", "n"];

prop_compose! {
    fn a_machine(name: &'static str)(
        is_held in any::<bool>(), deleted in weighted(0.3), abandoned in any::<bool>(),
        recorded in weighted(0.8), marked in weighted(0.8),
        mark in option::weighted(0.25, select(&[PAUSED, DELETE_FOR_MOVE, IGNORE][..])),
    ) -> Value {
        let mut machine = machine(name);
        if abandoned {
            machine["metadata"]["finalizers"] = json!(["example.com/other"]);
        }
        if is_held {
            machine = held(machine, if recorded { "h,i" } else { "" });
        }
        if !marked {
            machine["metadata"]["annotations"].as_object_mut().unwrap().remove(MARK);
        }
        if deleted {
            machine["metadata"]["deletionTimestamp"] = NOW.into();
        }
        if let Some(mark) = mark {
            machine["metadata"]["annotations"][mark] = "true".into();
        }
        machine
    }
}

prop_compose! {
    fn an_owner()(
        name in select(&NAMES[..]), stale in weighted(0.2), controller in weighted(0.3),
        group in select(&[GROUP, GROUP, GROUP, "example.com"][..]),
        version in select(&["v1alpha5", "v1beta1", "v1beta2"][..]),
    ) -> Value {
        let mut owner = reference(name);
        owner["apiVersion"] = format!("{group}/{version}").into();
        if stale {
            owner["uid"] = "old".into();
        }
        if controller {
            owner["controller"] = true.into();
        }
        owner
    }
}

prop_compose! {
    fn a_host(name: &'static str)(
        consumer in option::weighted(0.8, select(&NAMES[..])), owners in vec(an_owner(), 0..4),
        state in select(&["provisioned", "available"][..]), deleted in weighted(0.1),
    ) -> Value {
        let mut host = host(name, consumer, &owners);
        host["status"]["provisioning"]["state"] = state.into();
        if deleted {
            host["metadata"]["deletionTimestamp"] = NOW.into();
        }
        host
    }
}

prop_compose! {
    fn a_world()(
        machines in NAMES.map(|name| option::weighted(0.85, a_machine(name))),
        hosts in ["h", "i"].map(a_host),
        paused in option::weighted(0.95, weighted(0.15)),
        guarded in option::weighted(0.95, weighted(0.8)),
        abandoned_for in 0..1200u64, references in weighted(0.85), uninstall in weighted(0.1),
    ) -> World {
        let mut world = World::new(machines.into_iter().flatten().collect(), hosts.into());
        (world.paused, world.guarded) = (paused, guarded);
        world.abandoned_for = Duration::from_secs(abandoned_for);
        (world.settings.references, world.settings.uninstall) = (references, uninstall);
        world
    }
}

/// The objects, without what only counts their revisions.
fn content(world: &World) -> Vec<Value> {
    let mut objects = [world.machines.clone(), world.hosts.clone()].concat();
    objects.iter_mut().for_each(|object| drop(object["metadata"]["resourceVersion"].take()));
    objects
}

/// An object without the fields that are ours to change.
fn not_ours(object: &Value) -> Value {
    let mut object = object.clone();
    let meta = &mut object["metadata"];
    meta["resourceVersion"].take();
    meta["annotations"][HELD_FOR].take();
    meta["annotations"][MARK].take();
    meta["finalizers"].as_array_mut().into_iter().for_each(|all| all.retain(|name| name != OURS));
    let foreign = |owner: &Value| !owner["apiVersion"].as_str().unwrap().starts_with(GROUP);
    meta["ownerReferences"].as_array_mut().into_iter().for_each(|all| all.retain(foreign));
    object
}

fn owners(host: &Value) -> Vec<OwnerRef> {
    let mut owners = Meta::of(host).unwrap().owner_references.into_vec();
    owners.retain(|owner| owner.group() == GROUP);
    owners
}

/// Panics unless one write, which led from `before` to `after`, was safe.
fn assert_safe(before: &World, after: &World) {
    let scope = &before.settings.scope;
    let others = |world| content(world).iter().map(not_ours).collect::<Vec<_>>();
    assert_eq!(others(before), others(after), "touched what is not ours");

    let is_open = |name: &str| {
        let machine = before.machine(name).expect("the machine is there");
        let stopped = machine.is_paused() || machine.is_moving() || machine.metadata.is_deleting();
        before.settings.references && before.paused == Some(false) && !stopped
    };
    for (old, new) in before.hosts.iter().zip(&after.hosts) {
        for added in owners(new).iter().filter(|owner| !owners(old).contains(owner)) {
            let machine = before.machine(&added.name).expect("a reference to no machine");
            assert!(is_open(&added.name) && machine.lives_as(&added.uid), "a forbidden reference");
            assert!(scope.holds(&machine.metadata), "a reference before its finalizer");
            assert!(machine.held_for().any(|name| new["metadata"]["name"] == name), "unrecorded");
            assert_eq!(before.guarded, Some(true), "a reference without the guard");
            assert!(cached::<Host>(new).is_consumed_by(&id(&added.name)), "not its consumer");
        }
    }
    for name in NAMES {
        let holds = |world: &World| world.machine(name).is_some_and(|m| scope.holds(&m.metadata));
        if !holds(before) && holds(after) {
            assert!(is_open(name), "a forbidden finalizer");
        }
        if holds(before) && !holds(after) {
            let meta = &before.machine(name).unwrap().metadata;
            let left_to_capm3 = scope.standing(meta) == InScope::No && !meta.is_deleting();
            let mut left = after.hosts.iter().flat_map(owners).filter(|owner| owner.name == name);
            assert!(left.all(|owner| left_to_capm3 && !is_ours(&owner)), "let go while an owner");
        }
    }
}

/// Carries out the plan that `cache` gives, on `world`, and checks each write.
fn run_checked(cache: &World, world: &mut World) {
    let mut steps = cache.plan("m").steps;
    for index in 0..steps.len() {
        let before = world.clone();
        if !world.step(&mut steps[index..]) {
            return;
        }
        assert_safe(&before, world);
    }
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 1000,
        rng_seed: RngSeed::Fixed(4),
        failure_persistence: None,
        ..Default::default()
    })]

    #[test]
    fn applying_a_plan_leaves_nothing_to_do(mut world in a_world()) {
        let steps = world.plan("m").steps;
        prop_assert_eq!(steps.len(), world.apply(steps));
        let again = world.plan("m").steps;
        prop_assert!(again.is_empty(), "{again:?}");
    }

    #[test]
    fn a_fresh_plan_finishes_any_prefix(world in a_world()) {
        let (steps, mut whole) = (world.plan("m").steps, world.clone());
        whole.apply(steps.clone());
        for done in 1..steps.len() {
            let mut crashed = world.clone();
            crashed.apply(steps[..done].to_vec());
            crashed.apply(crashed.plan("m").steps);
            prop_assert_eq!(content(&crashed), content(&whole));
        }
    }

    #[test]
    fn no_write_breaks_a_safety_rule(mut world in a_world()) {
        run_checked(&world.clone(), &mut world);
    }

    #[test]
    fn nor_does_one_planned_from_a_cache_that_lies(
        mut world in a_world(), mut lie in a_world(), lies in any::<[bool; 3]>(),
    ) {
        for object in lie.machines.iter_mut().chain(&mut lie.hosts) {
            object["metadata"]["resourceVersion"] = "0".into();
        }
        let mut cache = world.clone();
        if lies[0] {
            cache.machines = lie.machines;
        }
        if lies[1] {
            cache.hosts = lie.hosts;
        }
        if lies[2] {
            (cache.paused, cache.guarded) = (lie.paused, lie.guarded);
        }
        run_checked(&cache, &mut world);
    }

    #[test]
    fn in_the_end_every_reference_in_scope_names_a_live_consumer(mut world in a_world()) {
        for name in NAMES {
            world.apply(world.plan(name).steps);
        }
        for (host, owner) in world.hosts.iter().flat_map(|h| owners(h).into_iter().map(move |o| (h, o))) {
            let machine = world.machine(&owner.name).expect("a reference to no machine");
            if !machine.metadata.is_ignored() {
                prop_assert!(!world.settings.uninstall && machine.lives_as(&owner.uid));
                prop_assert!(cached::<Host>(host).is_consumed_by(&id(&owner.name)));
                prop_assert!(world.guarded != Some(false) || !is_ours(&owner));
            }
        }
    }
}
