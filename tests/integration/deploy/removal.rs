//! Removing one of two releases, by Helm's hook and by a prune.

use harness::metal3::{self, CONTROLLER, Node};
use harness::{Binary, Chart, Kind, Object, json};

#[test]
fn a_pruned_release_is_cleaned_up_by_hand_and_neither_way_touches_another_release() {
    let plane = metal3::plane();
    let namespace = plane.namespace("hosts");
    let teams = ["pruned", "hooked", "staying"];
    let scope = |team| json!({"namespaces": [namespace], "selector": format!("team={team}")});
    let [pruned, hooked, staying] = teams.map(|team| {
        let node = Node::create(&plane, &namespace, team);
        plane.merge(&node.metal3_machine, json!({"metadata": {"labels": {"team": team}}}));
        node
    });

    // As Argo CD or Flux would: render with no cluster, and apply.
    let chart = Chart { release: "pruned".into(), hooks: false, ..Chart::new(CONTROLLER) };
    let manifests = chart.values(scope("pruned")).render();
    plane.create(&Kind::NAMESPACE.named("", "kinship-system"));
    let kubectl = |verb, items| {
        let list = json!({"apiVersion": "v1", "kind": "List", "items": items});
        plane.tool("kubectl").stdin(list.to_string()).exec(&[verb, "-f-"]).expect(0)
    };
    kubectl("apply", manifests.clone());

    let releases =
        teams.map(|team| plane.release(CONTROLLER).name(team).values(scope(team)).install());
    let controllers = releases.each_ref().map(|release| release.run(&[]));
    [&pruned, &hooked, &staying].iter().for_each(|node| node.wait_linked(&plane));
    // With all of them stopped, none can mend what another's removal breaks.
    drop(controllers);
    let state = |node: &Node| {
        assert!(node.host_lives(&plane));
        (plane.get(&node.host).owners().len(), plane.get(&node.metal3_machine).finalizers().len())
    };

    let (kept, prunable): (Vec<_>, _) = manifests.into_iter().partition(|object| {
        let annotations = &object["metadata"]["annotations"];
        annotations["argocd.argoproj.io/sync-options"] == "Prune=false,Delete=false"
            && annotations["kustomize.toolkit.fluxcd.io/prune"] == "disabled"
    });
    kubectl("delete", prunable);
    let kinds: Vec<_> = kept.iter().map(|object| object.kind().1).collect();
    assert_eq!(kinds, [Kind::POLICY.1, Kind::POLICY_BINDING.1]);
    assert_eq!(state(&pruned), (1, 1));

    let by_hand = ["uninstall", "--release", releases[0].name(), "-n", &namespace, "-lteam=pruned"];
    Binary::new(CONTROLLER).kubeconfig(plane.kubeconfig()).exec(&by_hand).expect(0);
    assert_eq!([&pruned, &hooked, &staying].map(state), [(0, 0), (1, 1), (1, 1)]);

    let deployment = plane.create(releases[1].object("Deployment"));
    releases[1].uninstall().expect(0);
    assert_eq!(plane.get(&deployment)["spec"]["replicas"], 0);
    assert_eq!([&pruned, &hooked, &staying].map(state), [(0, 0), (0, 0), (1, 1)]);
}
