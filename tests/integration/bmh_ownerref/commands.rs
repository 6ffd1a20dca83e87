//! Scope, `plan`, `--dry-run` and `uninstall`.

use api_types::IGNORE;
use harness::metal3::{self, CONTROLLER, FINALIZER, Node, controller_reference};
use harness::{Binary, Object, Plane, Value, json};

use super::{annotate, install, nodes, site, written};

fn shard(plane: &Plane, node: &Node, shard: &str) {
    plane.merge(&node.metal3_machine, json!({"metadata": {"labels": {"shard": shard}}}));
}

#[test]
fn two_releases_share_a_namespace_and_let_leavers_go() {
    let (plane, namespace) = site("shards");
    let [left, right] = ["left", "right"]
        .map(|name| install(&plane, &namespace, json!({"selector": format!("shard={name}")})));
    let [a, b, leaver, ignored, handed] =
        nodes(&plane, &namespace, ["a", "b", "leaver", "ignored", "handed"]);
    [&a, &leaver, &ignored, &handed].iter().for_each(|node| shard(&plane, node, "left"));
    shard(&plane, &b, "right");
    let (left_controller, _right_controller) = (left.run(&[]), right.run(&[]));
    [&a, &b, &leaver, &ignored, &handed].iter().for_each(|node| node.wait_linked(&plane));

    shard(&plane, &leaver, "neither");
    annotate(&plane, &ignored.metal3_machine, IGNORE, "true");
    for node in [&leaver, &ignored] {
        node.wait_unowned(&plane);
        node.wait_held(&plane, false);
    }
    shard(&plane, &handed, "right");
    plane.wait(&handed.metal3_machine, "the other release has it", |machine| {
        machine["metadata"]["annotations"][format!("{FINALIZER}-release")] == right.name()
    });

    left_controller.terminate();
    left.uninstall().expect(0);
    assert!(plane.get(&a.host).owners().is_empty());
    assert!(!plane.get(&b.host).owners().is_empty());
    handed.wait_linked(&plane);
    assert_eq!((written(&left, "b").len(), written(&right, "a").len()), (0, 0));
    assert_eq!(written(&right, "b").len(), 2, "nobody made it write again");
}

#[test]
fn a_release_with_a_selector_leaves_a_release_without_one_alone() {
    let (plane, namespace) = site("neighbours");
    let east = install(&plane, &namespace, json!({}));
    let edge = install(&plane, &namespace, json!({"selector": "tier=edge"}));
    let [new, unmarked] = nodes(&plane, &namespace, ["new", "unmarked"]);
    // Earlier versions wrote no mark unless they had a selector.
    plane.merge(&unmarked.metal3_machine, json!({"metadata": {"finalizers": [FINALIZER]}}));
    plane.merge(&unmarked.cluster, json!({"spec": {"paused": true}}));
    unmarked.set_owners(&plane, &[unmarked.metal3_machine.reference()]);
    let controller = east.run(&[]);
    new.wait_linked(&plane);
    plane.wait(&unmarked.metal3_machine, "it is marked", |machine| {
        machine["metadata"]["annotations"][format!("{FINALIZER}-release")] == east.name()
    });
    controller.terminate();

    let plan = edge.exec(&["plan", "--release", edge.name(), "-n", &namespace, "-ltier=edge"]);
    assert!(plan.expect(0).stdout.contains("0 writes"));
    edge.uninstall().expect(0);
    let unscoped = Binary::new(CONTROLLER).kubeconfig(plane.kubeconfig());
    let said = unscoped.exec(&["uninstall", "--release", edge.name(), "-n", &namespace]).expect(0);
    assert!(said.stderr.contains(east.name()), "{}", said.stderr);
    [&new, &unmarked].iter().for_each(|node| node.wait_linked(&plane));

    east.uninstall().expect(0);
    [&new, &unmarked].iter().for_each(|node| node.wait_unowned(&plane));
}

#[test]
fn plan_and_dry_run_write_nothing() {
    let (plane, namespace) = site("plan");
    let release = install(&plane, &namespace, json!({"dryRun": true}));
    let node = Node::create(&plane, &namespace, "a");

    let lines = release.exec(&["plan", "-n", &namespace, "-o", "json"]).expect(0).json();
    let reasons: Vec<_> = lines.iter().map(|line| line.text("/reason")).collect();
    assert_eq!(reasons, ["GuardDryRun", "Hold", "Link"]);
    let added = lines[2].items("/patch").last().map(|op| &op["value"]);
    assert_eq!(added, Some(&node.metal3_machine.reference()));

    let controller = release.run(&[]);
    let rehearsed = [("outcome", "dry_run")];
    controller.wait_metric("kinship_writes_total", &rehearsed, |count| count >= 2.0);
    controller.terminate();
    assert!(release.requests().iter().all(|request| !request.is_write()));
}

#[test]
fn uninstall_leaves_no_reference_and_holds_no_machine() {
    let (plane, namespace) = site("uninstall");
    let release = install(&plane, &namespace, json!({}));
    let all = nodes(&plane, &namespace, ["plain", "capm3s", "paused", "waiting", "gone"]);
    let [_, capm3s, paused, waiting, gone] = &all;
    capm3s.set_owners(&plane, &[controller_reference(&capm3s.metal3_machine)]);
    let controller = release.run(&[]);
    all.iter().for_each(|node| node.wait_linked(&plane));
    controller.terminate();
    plane.merge(&paused.cluster, json!({"spec": {"paused": true}}));
    plane.delete(&waiting.metal3_machine);
    plane.delete(&gone.metal3_machine);
    gone.strip_finalizers(&plane);

    release.uninstall().expect(0);
    for node in &all {
        assert!(node.host_lives(&plane) && plane.get(&node.host).owners().is_empty());
        let machine = plane.find(&node.metal3_machine).unwrap_or(Value::Null);
        let marks = (machine.finalizers(), machine["metadata"]["annotations"].to_string());
        assert!(marks.0.is_empty() && !marks.1.contains("kinship.dev"), "{marks:?}");
    }
    assert!(!plane.exists(&waiting.metal3_machine));
    assert!(release.uninstall().expect(0).stdout.contains("Sent 0 writes"));
}

#[test]
fn uninstall_ends_beside_a_provider_that_puts_its_reference_back() {
    let (plane, namespace) = site("capm3");
    let release = install(&plane, &namespace, json!({}));
    let node = Node::create(&plane, &namespace, "a");
    let theirs = [controller_reference(&node.metal3_machine)];
    node.set_owners(&plane, &theirs);
    let controller = release.run(&[]);
    node.wait_linked(&plane);
    controller.terminate();

    let (output, restored) = std::thread::scope(|scope| {
        let (uninstall, mut restored) = (scope.spawn(|| release.uninstall()), 0);
        while !uninstall.is_finished() {
            if plane.get(&node.host).owners().is_empty() {
                node.set_owners(&plane, &theirs);
                restored += 1;
            }
            std::thread::sleep(std::time::Duration::from_millis(20));
        }
        (uninstall.join().unwrap(), restored)
    });
    assert!(output.expect(0).stderr.contains("keep the guard"));
    assert_eq!(restored, 1);
    node.wait_held(&plane, false);
}

#[test]
fn a_bad_consumer_is_wrong_usage() {
    let output = Binary::new(CONTROLLER).exec(&["plan", "--consumer=metal3machines"]).expect(2);
    assert!(output.stderr.contains("write a kind and its group"), "{}", output.stderr);
}

#[test]
fn once_the_hosts_crd_is_gone_machines_are_let_go_by_run_and_by_uninstall() {
    let plane = metal3::plane();
    let [running, stopped] = ["running", "stopped"].map(|name| {
        let namespace = plane.namespace(name);
        let (release, node) =
            (install(&plane, &namespace, json!({})), Node::create(&plane, &namespace, "a"));
        let controller = release.run(&[]);
        node.wait_linked(&plane);
        (release, node, controller)
    });
    let hosts = plane.get(&metal3::host_crd());
    stopped.2.kill();
    // Not served is not gone: the hosts are still stored, with their references.
    let served = |is| {
        plane.patch(
            &hosts,
            json!([{"op": "replace", "path": "/spec/versions/0/served", "value": is}]),
        )
    };
    plane.wait_served(&served(false));
    assert!(
        stopped
            .0
            .uninstall()
            .expect(1)
            .stderr
            .contains("will try again: the CRD for BareMetalHost")
    );
    stopped.1.wait_held(&plane, true);

    plane.uproot(&hosts);
    running.1.wait_held(&plane, false);
    stopped.0.uninstall().expect(0);
    stopped.1.wait_held(&plane, false);
}

#[test]
fn a_host_whose_crd_lacks_the_consumer_is_not_taken_for_a_released_one() {
    let plane = metal3::plane();
    let namespace = plane.namespace("renamed");
    let release = install(&plane, &namespace, json!({}));
    let node = Node::create(&plane, &namespace, "a");
    let controller = release.run(&[]);
    node.wait_linked(&plane);
    let writes = release.writes().len();

    let restore = plane.drop_field(bmh_ownerref::api::HOST_CRD, "spec", "consumerRef");
    controller.wait_metric("kinship_fields_missing", &[], |fields| fields > 0.0);
    assert!(release.exec(&["plan", "-n", &namespace]).expect(1).stderr.contains("consumerRef"));
    assert_eq!(release.writes().len(), writes);
    restore();
    controller.wait_metric("kinship_fields_missing", &[], |fields| fields == 0.0);
    Node::create(&plane, &namespace, "b").wait_linked(&plane);
    assert_eq!(written(&release, "a").len(), 2);
}
