//! The guard: what it refuses, what it lets through, and what the controller does without it.

use harness::metal3::{self, CONTROLLER, Node, controller_reference};
use harness::{COLLECTOR, Chart, Kind, Object, Plane, Propagation, Value, Verb, json};

use super::{install, nodes, site};

const GAUGE: &str = "kinship_guard_effective";

fn guard_of(objects: &[Value]) -> [Value; 2] {
    let is_guard = |o: &&Value| o["metadata"]["labels"]["kinship.dev/guard"] == "baremetalhosts";
    let found: Vec<_> = objects.iter().filter(is_guard).cloned().collect();
    found.try_into().expect("the chart renders a policy and a binding")
}

/// Shows that the tests of survival can fail.
#[test]
fn without_the_guard_a_host_is_lost_and_the_controller_backs_off() {
    let plane = metal3::plane();
    let namespace = plane.namespace("unguarded");
    let release = install(&plane, &namespace, json!({}));
    let [policy, binding] = guard_of(release.objects());
    let [lost, stripped, ours, capm3s] =
        nodes(&plane, &namespace, ["lost", "stripped", "ours", "capm3s"]);
    let theirs = [controller_reference(&capm3s.metal3_machine)];
    capm3s.set_owners(&plane, &theirs);
    lost.set_owners(&plane, &[controller_reference(&lost.metal3_machine)]);
    let controller = release.run(&[]);
    [&lost, &stripped, &ours, &capm3s].iter().for_each(|node| node.wait_linked(&plane));
    assert_eq!(controller.metric(GAUGE, &[]), 1.0);

    // An edit that disarms it counts as its absence, and mending it brings the references back.
    let edits = [
        (&binding, json!({"validationActions": ["Warn"]})),
        (&policy, json!({"validations": [{"expression": "true"}]})),
    ];
    for (object, edit) in edits {
        plane.merge(object, json!({"spec": edit}));
        ours.wait_unowned(&plane);
        ours.wait_held(&plane, false);
        assert_eq!(controller.metric(GAUGE, &[]), 0.0);
        assert!(plane.wait_event(&ours.host, "GuardMissing").text("/note").contains(policy.name()));
        plane.merge(object, json!({"spec": object["spec"]}));
        ours.wait_linked(&plane);
    }
    stripped.wait_linked(&plane);
    controller.kill();

    plane.delete(&binding);
    plane.delete(&policy);
    plane.settle_policies();
    plane.delete_with(&lost.metal3_machine, Propagation::Foreground);
    plane.delete(&stripped.metal3_machine);
    stripped.strip_finalizers(&plane);
    for node in [&lost, &stripped] {
        plane.wait_gone(&node.host);
        assert!(node.wait_attempt(&plane).succeeded());
    }

    let controller = release.run(&[]);
    let new = Node::create(&plane, &namespace, "new");
    let event = plane.wait_event(&new.host, "GuardMissing");
    assert_eq!(event["type"], "Warning");
    assert!(event.text("/note").contains("no admission policy is labelled"), "{event}");
    assert!(plane.get(&new.host).owners().is_empty());
    ours.wait_unowned(&plane);
    assert_eq!(controller.metrics().get(GAUGE, &[]), Some(0.0));

    // CAPM3's reference stays, and the finalizer alone sees it through a background delete.
    assert_eq!(plane.get(&capm3s.host).owners(), theirs);
    plane.delete(&capm3s.metal3_machine);
    plane.wait_event(&capm3s.metal3_machine, "WaitingForHost");
    capm3s.release(&plane);
    plane.wait_gone(&capm3s.metal3_machine);
    plane.wait_for_collector();
    assert!(capm3s.host_lives(&plane));
}

#[test]
fn it_knows_a_collector_that_has_no_account_of_its_own() {
    let plane = harness::Plane::start();
    metal3::install(&plane);
    // Such a controller manager is given its rights by whoever sets it up.
    let user = "system:kube-controller-manager";
    let binding = Kind("rbac.authorization.k8s.io/v1", "ClusterRoleBinding").named("", "manager");
    plane.create(&binding.with(json!({
        "roleRef": {"kind": "ClusterRole", "name": "cluster-admin"},
        "subjects": [{"kind": "User", "name": user}],
    })));
    let namespace = plane.namespace("one-identity");
    install(&plane, &namespace, json!({}));
    plane.start_manager(&["--use-service-account-credentials=false"]);
    let node = Node::create(&plane, &namespace, "a");
    node.set_owners(&plane, &[node.metal3_machine.reference()]);

    plane.delete(&node.metal3_machine);
    assert_eq!(node.wait_attempt_by(&plane, user).code, 403);
    assert!(node.host_lives(&plane));

    plane.delete(&Kind::NAMESPACE.named("", &namespace));
    plane.wait_gone(&node.host);
}

#[test]
fn people_and_namespace_deletion_can_delete_hosts_but_the_controller_cannot() {
    let (plane, namespace) = site("deleters");
    let release = install(&plane, &namespace, json!({}));
    let [by_hand, swept] = nodes(&plane, &namespace, ["by-hand", "swept"]);
    let _controller = release.run(&[]);
    by_hand.wait_linked(&plane);
    swept.wait_linked(&plane);

    let (host, machine) = (&swept.host, &swept.metal3_machine);
    let delete = || Verb::Delete(Propagation::Background);
    let refusal = plane.as_user(COLLECTOR).attempt(delete(), host).unwrap_err();
    assert!(refusal.message.contains("the garbage collector may not"), "{refusal}");
    let metadata = |fields| Verb::Merge(json!({"metadata": fields}));
    let account = release.client();
    let forbidden = [
        (delete(), host),
        (Verb::Merge(json!({"spec": {"online": false}})), host),
        (Verb::Status(json!({"poweredOn": false})), host),
        (metadata(json!({"annotations": {"reboot.metal3.io": ""}})), host),
        (delete(), machine),
        (Verb::Merge(json!({"spec": {"providerID": "x"}})), machine),
        (metadata(json!({"finalizers": ["example.com/other"]})), machine),
        (metadata(json!({"annotations": {"metal3.io/BareMetalHost": null}})), machine),
    ];
    for (verb, object) in forbidden {
        let what = format!("{verb:?} {}", object.title());
        assert_eq!(account.attempt(verb, object).err().map(|e| e.code), Some(403), "{what}");
    }

    plane.delete(&by_hand.host);
    by_hand.wait_held(&plane, false);
    plane.delete(&Kind::NAMESPACE.named("", &namespace));
    plane.wait_gone(&swept.host);
}

/// A ConfigMap, and a spare host that blocks its foreground deletion.
fn owned_host(plane: &Plane, namespace: &str) -> [Value; 2] {
    let owner = plane.create(&Kind::CONFIG_MAP.named(namespace, "site"));
    let host = metal3::HOST.named(namespace, "spare").with(json!({
        "metadata": {"ownerReferences": [controller_reference(&owner)]},
        "spec": {"online": false},
    }));
    [owner, plane.create(&host)]
}

#[test]
fn it_keeps_to_its_namespaces_only_warns_in_a_dry_run_and_says_what_it_holds() {
    let plane = metal3::plane();
    let [inside, trial, outside] = ["inside", "trial", "outside"].map(|it| plane.namespace(it));
    let release = install(&plane, &inside, json!({}));
    let dry = install(&plane, &trial, json!({"dryRun": true}));
    let [held, warned, free] = [&inside, &trial, &outside].map(|it| owned_host(&plane, it));
    let plan = dry.exec(&["plan", "-n", &trial]).expect(0).stdout;
    assert!(plan.contains("GuardDryRun") && !plan.contains("GuardHolds"), "{plan}");
    let controller = release.run(&[]);
    for [owner, _] in [&held, &warned, &free] {
        plane.delete_with(owner, Propagation::Foreground);
    }
    [warned, free].iter().flatten().for_each(|object| plane.wait_gone(object));
    let event = plane.wait_event(&held[1], "GuardHolds");
    assert!(event.text("/note").contains("foreground delete of ConfigMap site waits"), "{event}");
    assert!(plane.exists(&held[0]) && !plane.get(&held[1]).terminating());
    plane.merge(&held[1], json!({"metadata": {"ownerReferences": null}}));
    plane.wait_gone(&held[0]);
    controller.wait_metric("kinship_notes", &[("reason", "GuardHolds")], |notes| notes == 0.0);

    // A process that writes takes neither another namespace's guard nor a dry run's for its own.
    let [guarded, rehearsed, unguarded] =
        [&inside, &trial, &outside].map(|it| Node::create(&plane, it, "node"));
    guarded.wait_linked(&plane);
    controller.terminate();
    let rehearsal = dry.run(&[]);
    rehearsal.wait_metric("kinship_writes_total", &[("reason", "Link")], |count| count > 0.0);
    assert_eq!(rehearsal.metric(GAUGE, &[]), 0.0);
    let everywhere =
        plane.release(CONTROLLER).values(json!({"guard": {"enabled": false}})).install();
    let _controller = everywhere.run(&[]);
    for node in [rehearsed, unguarded] {
        plane.wait_event(&node.host, "GuardMissing");
        assert!(plane.get(&node.host).owners().is_empty());
    }
    guarded.wait_linked(&plane);
}

#[test]
fn an_upgrade_to_a_dry_run_or_to_fewer_namespaces_disarms_nothing() {
    let plane = metal3::plane();
    let hosts = ["kept", "dropped"].map(|it| Node::create(&plane, &plane.namespace(it), "a").host);
    let [kept, dropped] = hosts.each_ref().map(Object::namespace);
    let chart = Chart::new(CONTROLLER).folder().display().to_string();
    for values in [
        json!({"namespaces": [kept, dropped]}),
        json!({"namespaces": [kept]}),
        json!({"namespaces": [kept], "dryRun": true}),
    ] {
        let helm = plane.tool("helm").stdin(values.to_string());
        helm.exec(&["upgrade", "--install", "hosts", &chart, "-f-"]).expect(0);
    }
    plane.settle_policies();
    for host in &hosts {
        let delete = plane.as_user(COLLECTOR).attempt(Verb::Delete(Propagation::Background), host);
        assert!(delete.unwrap_err().message.contains("the garbage collector may not"));
    }
}

#[test]
fn it_outlives_its_release() {
    for object in guard_of(&Chart::new(CONTROLLER).render()) {
        let annotations = &object["metadata"]["annotations"];
        assert_eq!(annotations["helm.sh/resource-policy"], "keep");
        assert_eq!(annotations["argocd.argoproj.io/sync-options"], "Prune=false,Delete=false");
        assert_eq!(annotations["kustomize.toolkit.fluxcd.io/prune"], "disabled");
    }
}
