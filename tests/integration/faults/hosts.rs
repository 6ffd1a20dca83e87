//! bmh-ownerref, under its guard.

use harness::campaign::{Objects, Run, Scenario};
use harness::metal3::{
    self, CAPM3_FINALIZER, CLUSTER, CONTROLLER, FINALIZER, HOST, MACHINE, METAL3_MACHINE, Node,
};
use harness::{Binary, Object, Plane, Propagation, Value, json};

use super::late_news_of;

pub const HANDOVER: Scenario = Scenario {
    name: "handover",
    controller: CONTROLLER,
    values: || json!({}),
    cluster_scoped: false,
    play: handover,
};

pub const FOREGROUND: Scenario = Scenario { name: "foreground", play: foreground, ..HANDOVER };

pub const RESTORE: Scenario = Scenario { name: "restored-hosts", play: restore, ..HANDOVER };

pub const NEIGHBOUR: Scenario = Scenario { name: "neighbour", play: neighbour, ..HANDOVER };

fn observe(run: &mut Run) {
    let namespace = run.namespace.clone();
    [CLUSTER, MACHINE, METAL3_MACHINE].into_iter().for_each(|kind| run.observe(kind, &namespace));
    run.observe_leaves(HOST, &namespace);
    run.always("no host is being deleted", |objects| {
        hosts(objects).all(|host| !host.terminating())
    });
}

fn hosts(objects: &Objects) -> impl Iterator<Item = &Value> {
    objects.values().filter(|object| object["kind"] == HOST.1)
}

/// Safety rule 6, from both ends: no reference before the finalizer, and none after it.
fn every_owner_is_held(objects: &Objects) -> bool {
    hosts(objects).flat_map(Object::owners).all(|owner| {
        let machine = objects.values().find(|object| owner["uid"] == object.uid());
        machine.is_some_and(|machine| machine.finalizers().contains(&FINALIZER))
    })
}

pub fn is_linked(plane: &Plane, host: &Value, machine: &Value) -> bool {
    let is_held = plane.get(machine).finalizers().contains(&FINALIZER);
    is_held && plane.get(host).owners() == [machine.reference()]
}

/// A host's ordinary life: claimed, its machine deleted, deprovisioned, and claimed by another.
fn handover(run: &mut Run) {
    let (plane, namespace) = (run.plane, &run.namespace.clone());
    observe(run);
    run.always("a host's owner has our finalizer", every_owner_is_held);
    let node = run.start(&[], || {
        let node = Node::create(plane, namespace, "node");
        plane.merge(&node.metal3_machine, json!({"metadata": {"finalizers": [CAPM3_FINALIZER]}}));
        node
    });
    let Node { host, metal3_machine: machine, .. } = &node;
    run.until("the host has its reference", || is_linked(plane, host, machine));

    node.set_owners(plane, &[]);
    run.until("a stripped reference is back", || is_linked(plane, host, machine));

    let unserved = json!({"apiVersion": "infrastructure.cluster.x-k8s.io/v1alpha0"});
    node.set_owners(plane, &[machine.reference().with(unserved)]);
    run.until("so is one that no longer resolved", || is_linked(plane, host, machine));

    plane.delete(machine);
    run.until("the deleted machine is held, and owns nothing", || {
        plane.get(host).owners().is_empty()
    });

    node.set_state(plane, "available");
    run.until("only CAPM3 holds it", || plane.get(machine).finalizers() == [CAPM3_FINALIZER]);

    // The cache of machines hears of the successor after the cache of hosts does.
    let late = late_news_of(run, "metal3machines");
    let successor = run.at_once(|| {
        node.strip_finalizers(plane);
        node.set_state(plane, "provisioned");
        plane.create(&metal3::metal3_machine(namespace, "node", "node"))
    });
    run.until("a namesake of the machine has the host", || is_linked(plane, host, &successor));
    drop(late);
    run.finish();
}

/// The two ways in which the garbage collector comes for a host.
fn foreground(run: &mut Run) {
    let (plane, namespace) = (run.plane, &run.namespace.clone());
    observe(run);
    let node = run.start(&[], || Node::create(plane, namespace, "node"));
    let Node { host, metal3_machine: machine, .. } = &node;
    run.until("the host has its reference", || is_linked(plane, host, machine));

    let second = run.at_once(|| {
        node.strip_finalizers(plane);
        plane.delete(machine);
        plane.create(&metal3::metal3_machine(namespace, "node", "node"))
    });
    run.until("the host has outlived a stripped machine", || is_linked(plane, host, &second));

    plane.delete_with(&second, Propagation::Foreground);
    run.until("it has outlived a foreground delete", || {
        plane.get(host).owners().is_empty() && plane.get(&second).finalizers() == [FINALIZER]
    });

    node.release(plane);
    run.until("the machine is gone", || !plane.exists(&second));
    run.finish();
}

/// A restore brings one host before its machine and another after it. Each host comes with no
/// status, and with a reference to the UID that its machine had in the backup.
fn restore(run: &mut Run) {
    let (plane, namespace) = (run.plane, &run.namespace.clone());
    observe(run);
    let machine = |name| {
        let held = json!({"metadata": {"finalizers": [CAPM3_FINALIZER, FINALIZER]}});
        metal3::metal3_machine(namespace, "restored", name).with(held)
    };
    let host = |name| {
        let backed_up = machine(name).with(json!({"metadata": {"uid": "in-the-backup"}}));
        let owned = json!({"metadata": {"ownerReferences": [backed_up.reference()]}});
        plane.create(&metal3::host(&backed_up).with(owned).with(json!({"status": null})))
    };
    let (early_host, early_machine) = run.start(&[], || (host("a"), plane.create(&machine("b"))));
    run.until("neither is tied to what is absent", || {
        plane.get(&early_host).owners().is_empty()
            && plane.get(&early_machine).finalizers() == [CAPM3_FINALIZER]
    });

    let (late_machine, late_host) = run.at_once(|| {
        plane.create(&metal3::cluster(namespace, "restored"));
        (plane.create(&machine("a")), host("b"))
    });
    run.until("both hosts have their machines", || {
        is_linked(plane, &early_host, &late_machine) && is_linked(plane, &late_host, &early_machine)
    });

    plane.delete(&late_machine);
    run.until("a host with no status still holds its deleted machine", || {
        plane.get(&early_host).owners().is_empty()
            && plane.get(&late_machine).finalizers().contains(&FINALIZER)
    });
    run.finish();
}

/// A second release, whose selector picks nothing here, has nothing to write whatever befalls the first.
fn neighbour(run: &mut Run) {
    let (plane, namespace) = (run.plane, &run.namespace.clone());
    observe(run);
    run.always("a host's owner has our finalizer", every_owner_is_held);
    run.protects_in_doubt();
    let binary = Binary::new(CONTROLLER).kubeconfig(plane.kubeconfig());
    let edge = binary.run(&["--release=edge", "--namespace", namespace, "--selector=tier=edge"]);
    let node = run.start(&[], || Node::create(plane, namespace, "node"));
    run.until("the host has its reference", || is_linked(plane, &node.host, &node.metal3_machine));

    node.release(plane);
    run.until("the machine is let go", || plane.get(&node.metal3_machine).finalizers().is_empty());
    run.finish();
    assert_eq!(edge.metric("kinship_writes_total", &[("outcome", "done")]), 0.0);
}
