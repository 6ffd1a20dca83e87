//! References and finalizers through a machine's life.

use std::time::Duration;

use bmh_ownerref::api::{CLUSTERCTL, DELETE_FOR_MOVE, PAUSED};
use harness::metal3::{self, CAPM3_FINALIZER, FINALIZER, Node, consumer_ref, controller_reference};
use harness::{Kind, Object, Plane, Value, eventually_eq, json, throughout};

use super::{annotate, install, nodes, site, written};

const MACHINES: &str = "metal3machines";
const HOSTS: &str = "baremetalhosts";

fn wait_owners(plane: &Plane, node: &Node, owners: &[Value]) {
    eventually_eq("the host has these owners", owners, || plane.get(&node.host).owners().to_vec());
}

#[test]
fn from_claim_to_deprovisioning() {
    let (plane, namespace) = site("life");
    let release = install(&plane, &namespace, json!({}));
    let node = Node::create(&plane, &namespace, "a");
    let (machine, rack) = (&node.metal3_machine, Kind::CONFIG_MAP.named(&namespace, "rack"));
    let rack = plane.create(&rack).reference();
    node.set_owners(&plane, std::slice::from_ref(&rack));
    plane.merge(machine, json!({"metadata": {"finalizers": [CAPM3_FINALIZER]}}));
    let controller = release.run(&["--max-hold=0s"]);
    wait_owners(&plane, &node, &[rack.clone(), machine.reference()]);
    eventually_eq("the finalizer comes first", [MACHINES, HOSTS], || written(&release, "a"));

    let reconciles = controller.metric("kinship_reconciles_total", &[]);
    node.set_state(&plane, "provisioning");
    controller.wait_metric("kinship_reconciles_total", &[], |now| now > reconciles);
    throughout(Duration::from_secs(1), "it is at rest", || release.writes().len() == 2);

    plane.delete(machine);
    wait_owners(&plane, &node, &[rack]);
    let event = plane.wait_event(machine, "WaitingForHost");
    assert!(event.text("/note").contains("host a is provisioning"), "{event}");
    let waiting = [("reason", "WaitingForHost")];
    controller.wait_metric("kinship_notes", &waiting, |count| count == 1.0);
    assert_eq!(plane.get(machine).finalizers(), [CAPM3_FINALIZER, FINALIZER]);

    node.set_state(&plane, "available");
    plane.wait(machine, "only CAPM3 holds it", |now| now.finalizers() == [CAPM3_FINALIZER]);
    controller.wait_metric("kinship_notes", &waiting, |count| count == 0.0);
    eventually_eq("and goes last", [MACHINES, HOSTS, HOSTS, MACHINES], || written(&release, "a"));
}

#[test]
fn an_abandoned_machine_goes_after_max_hold() {
    let (plane, namespace) = site("abandoned");
    let release = install(&plane, &namespace, json!({"maxHold": "2s"}));
    let node = Node::create(&plane, &namespace, "a");
    let _controller = release.run(&[]);
    node.wait_linked(&plane);
    plane.delete(&node.metal3_machine);
    plane.wait_event(&node.metal3_machine, "WaitingForHost");
    assert_eq!(plane.wait_event(&node.metal3_machine, "HoldExpired")["type"], "Warning");
    plane.wait_gone(&node.metal3_machine);
    let host = plane.get(&node.host);
    assert!(host.owners().is_empty());
    assert_eq!((&host["spec"], &host["status"]), (&node.host["spec"], &node.host["status"]));
}

#[test]
fn references_follow_the_consumer() {
    let (plane, namespace) = site("follow");
    let release = install(&plane, &namespace, json!({}));
    let [released, passed, stripped, restored, leftover] =
        nodes(&plane, &namespace, ["released", "passed", "stripped", "restored", "leftover"]);
    let old = controller_reference(&restored.metal3_machine).with(json!({"uid": "before-restore"}));
    restored.set_owners(&plane, &[old]);
    leftover.set_owners(&plane, &[controller_reference(&leftover.metal3_machine)]);
    leftover.release(&plane);
    let _controller = release.run(&[]);

    wait_owners(&plane, &restored, &[controller_reference(&restored.metal3_machine)]);
    leftover.wait_unowned(&plane);
    [&released, &passed, &stripped].iter().for_each(|node| node.wait_linked(&plane));

    released.release(&plane);
    let order = [MACHINES, HOSTS, HOSTS, MACHINES];
    eventually_eq("the reference goes first", order, || written(&release, "released"));
    assert_eq!(
        plane.get(&released.metal3_machine)["metadata"]["annotations"],
        released.metal3_machine["metadata"]["annotations"]
    );

    let next = &released.metal3_machine;
    plane.merge(&passed.host, json!({"spec": {"consumerRef": consumer_ref(next)}}));
    wait_owners(&plane, &passed, &[next.reference()]);
    passed.wait_held(&plane, false);
    released.wait_held(&plane, true);

    stripped.set_owners(&plane, &[]);
    stripped.strip_finalizers(&plane);
    stripped.wait_linked(&plane);
}

#[test]
fn pause_and_move_are_respected() {
    let (plane, namespace) = site("pause");
    let release = install(&plane, &namespace, json!({}));
    let [by_spec, by_annotation, moved] =
        nodes(&plane, &namespace, ["by-spec", "by-annotation", "moved"]);
    plane.merge(&by_spec.cluster, json!({"spec": {"paused": true}}));
    annotate(&plane, &by_annotation.metal3_machine, PAUSED, "");
    let controller = release.run(&[]);
    controller.wait_metric("kinship_notes", &[("reason", "Paused")], |count| count == 2.0);
    moved.wait_linked(&plane);
    assert!(release.writes().iter().all(|write| write.name == "moved"));

    plane.merge(&by_spec.cluster, json!({"spec": {"paused": false}}));
    annotate(&plane, &by_annotation.metal3_machine, PAUSED, Value::Null);
    by_spec.wait_linked(&plane);
    by_annotation.wait_linked(&plane);

    let mark =
        json!([{"op": "add", "path": "/metadata/annotations", "value": {DELETE_FOR_MOVE: ""}}]);
    plane.patch(&moved.metal3_machine, mark);
    plane.delete(&moved.metal3_machine);
    plane.wait_gone(&moved.metal3_machine);
    assert!(moved.host_lives(&plane) && plane.get(&moved.host).owners().is_empty());
}

#[test]
fn beside_capm3s_own_reference_it_writes_to_no_host() {
    let (plane, namespace) = site("capm3s");
    let release = install(&plane, &namespace, json!({}));
    let node = Node::create(&plane, &namespace, "a");
    let theirs = [harness::metal3::controller_reference(&node.metal3_machine)];
    node.set_owners(&plane, &theirs);
    let _controller = release.run(&[]);
    node.wait_linked(&plane);

    // CAPM3 releases the host and removes its reference in one write.
    let released = json!({"metadata": {"ownerReferences": null}, "spec": {"consumerRef": null}});
    plane.merge(&node.host, released);
    node.wait_held(&plane, false);
    harness::eventually_eq("it only held the machine and let go", ["metal3machines"; 2], || {
        super::written(&release, "a")
    });
}

#[test]
fn another_consumer_kind_works() {
    let (plane, namespace) = site("kinds");
    let consumers = json!({"consumers": ["BareMetalMachine.infrastructure.cluster.x-k8s.io"]});
    let release = install(&plane, &namespace, consumers);
    let other = Node::create(&plane, &namespace, "other");
    let kind = Kind("infrastructure.cluster.x-k8s.io/v1alpha2", "BareMetalMachine");
    let machine = plane.create(&kind.named(&namespace, "old"));
    let host = plane.create_with_status(&metal3::host(&machine));
    let _controller = release.run(&[]);
    plane.wait(&host, "it is owned", |host| host.owners() == [machine.reference()]);
    plane.delete(&machine);
    plane.wait_event(&machine, "WaitingForHost");
    assert!(plane.get(&other.host).owners().is_empty());
}

#[test]
fn no_references_adds_nothing_and_still_cleans_up() {
    let (plane, namespace) = site("no-references");
    let release = install(&plane, &namespace, json!({"noReferences": true}));
    let [_plain, old] = nodes(&plane, &namespace, ["plain", "old"]);
    old.set_owners(&plane, &[controller_reference(&old.metal3_machine)]);
    let controller = release.run(&[]);
    controller.wait_log_containing(&["CrdNotLabelled", "move-hierarchy"]);
    plane.delete(&old.metal3_machine);
    old.wait_unowned(&plane);
    assert!(old.host_lives(&plane));
    eventually_eq("it has written once", 1, || release.writes().len());
}

#[test]
fn it_waits_for_its_crds_and_follows_their_versions() {
    let plane = Plane::start();
    let release = plane.release(metal3::CONTROLLER).install();
    assert!(release.uninstall().expect(0).stdout.contains("Sent 0 writes"));
    let controller = release.run_unready(&[]);
    controller.wait_log_containing(&["the CRD for BareMetalHost.metal3.io is not installed"]);
    assert!(!controller.ready());
    plane.install(&metal3::crds());
    let event = plane.wait_event(&metal3::host_crd(), "CrdNotLabelled");
    assert!(event.text("/note").contains(CLUSTERCTL), "{event}");

    let [old, current] = nodes(&plane, "default", ["old", "current"]);
    let at = |node: &Node, version: &str| {
        let api_version = format!("infrastructure.cluster.x-k8s.io/{version}");
        [node.metal3_machine.reference().with(json!({"apiVersion": api_version}))]
    };
    old.wait_linked(&plane);
    old.set_owners(&plane, &at(&old, "v1beta1"));
    wait_owners(&plane, &current, &at(&current, "v1beta2"));

    plane.serve(metal3::MACHINE_CRD, &["v1beta1", "v1"], "v1");
    wait_owners(&plane, &current, &at(&current, "v1"));
    assert_eq!(plane.get(&old.host).owners(), at(&old, "v1beta1"), "it still resolves");
}
