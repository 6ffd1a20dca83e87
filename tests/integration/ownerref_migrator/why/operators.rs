//! Stalls on other controllers' finalizers.

use harness::metal3;
use harness::migrator::{cluster_api, cluster_tree};

use super::*;

#[test]
fn a_finalizer_comes_off_by_hand_only_once_its_controller_is_gone() {
    let scene = Scene::new(&[]);
    let operator = scene.operator("default", "acme", "example.com");
    let status = json!({"status": {"conditions": [{"type": "Deleting", "status": "True", "message": "bucket is not empty"}]}});
    let store =
        with_finalizers(WIDGET.named("app", "store"), &[HOLD, "example.com/second"]).with(status);
    scene.delete(&scene.apply(&store, "acme-controller"));

    let causes = scene.causes("wg/store", &["FinalizerPending store"; 2]);
    assert_has(
        causes[0].text("/message"),
        &["likely controller is Deployment default/acme", "acme-controller", "bucket is not empty"],
    );
    assert_no_command_has(&causes, "patch");
    scene.paste(&causes, &[]);

    scene.merge(&operator, json!({"spec": {"replicas": 0}}));
    let causes = scene.causes("wg/store", &["ControllerScaledDown store"; 2]);
    assert_no_command_has(&causes, "patch");
    scene.paste(&causes, &[]);
    assert_eq!(scene.get(&operator)["spec"]["replicas"], 1);

    scene.delete(&operator);
    let causes = scene.causes("wg/store", &["ControllerGone store"; 2]);
    insta::assert_snapshot!("operator-gone", scene.text("wg/store"));
    scene.paste(&causes, &["store"]);
}

#[test]
fn a_chain_of_owners_is_blamed_on_its_deepest_unless_the_cluster_is_paused() {
    let scene = Scene::new(&cluster_api());
    let tree = cluster_tree(&scene, "app", "v1beta2");
    for object in &tree {
        scene.delete(&scene.merge(object, with_finalizers(json!({}), &[HOLD])));
    }
    let deepest = format!("ControllerGone {}", tree[4].name());
    let causes = scene.causes("cluster/prod", &[&deepest]);
    assert_eq!(causes[0].items("/holds").len(), 5);
    assert_eq!(commands(&causes).len(), 1);

    scene.merge(&tree[0], json!({"spec": {"paused": true}}));
    scene.merge(&tree[3], json!({"metadata": {"annotations": {"cluster.x-k8s.io/paused": ""}}}));
    let paused = scene.causes(
        "cluster/prod machine/workers-a-1",
        &["Paused prod", "Paused workers-a-1", &deepest],
    );
    assert_no_command_has(&paused, "finalizers");
    scene.paste(&paused, &[]);

    scene.paste(&scene.causes("cluster/prod", &[&deepest]), &[tree[4].name()]);
    // The operators go on from there.
    scene.causes("cluster/prod", &["ControllerGone workers-a-1"]);
}

/// The Widget `model` in foreground deletion, and its one dependent, which was created after that began.
fn with_a_late_dependent() -> (Scene, Value) {
    let scene = Scene::new(&[]);
    let model = scene.create(&WIDGET.named("app", "model"));
    let worker = |name| scene.held(child("app", name, &[controlling(model.reference())]));
    let first = worker("first");
    scene.delete_with(&model, Propagation::Foreground);
    // Timestamps are in whole seconds.
    std::thread::sleep(std::time::Duration::from_millis(1100));
    let late = worker("late");
    // The collector must know of it before the owner's last other dependent goes.
    scene.wait_for_collector();
    scene.merge(&first, with_finalizers(json!({}), &[]));
    (scene, late)
}

#[test]
fn an_operator_that_makes_dependents_again() {
    let (scene, _) = with_a_late_dependent();

    let causes = scene.causes("wg/model", &["DependentsRecreated model"]);
    assert_has(
        &exec(&scene, "app", "check --stuck-after=0s").expect(0).stdout,
        &["model", "stuck-terminating"],
    );
    scene.paste(&causes, &["model"]);
}

#[test]
fn a_machine_that_our_finalizer_holds_is_blamed_on_its_host() {
    let scene = Scene::new(&metal3::crds());
    let _controller = scene.release(metal3::CONTROLLER).install().run(&[]);
    let machine = scene.create(&metal3::metal3_machine("app", "", "node-1"));
    let host = scene
        .create_with_status(&with_finalizers(metal3::host(&machine), &["baremetalhost.metal3.io"]));
    scene.wait(&host, "it is linked", |now| !now.owners().is_empty());
    scene.delete_app("NamespaceFinalizersRemaining");
    scene.status(
        &host,
        json!({"provisioning": {"state": "deprovisioning"}, "errorMessage": "BMC timed out"}),
    );

    for subject in ["ns/app", "metal3machine/node-1"] {
        let causes = scene.causes(subject, &["HostNotDeprovisioned node-1"]);
        assert_eq!(causes[0]["object"]["kind"], metal3::HOST.1);
        assert_has(causes[0].text("/message"), &["deprovisioning", "BMC timed out"]);
        assert_no_command_has(&causes, "patch");
        scene.paste(&causes, &[]);
    }
    scene.merge(&host, with_finalizers(json!({}), &[]));
    scene.wait_gone(&Kind::NAMESPACE.named("", "app"));
}

#[test]
fn a_guarded_host_that_blocks_its_owner_is_kept() {
    let scene = Scene::new(&metal3::crds());
    scene.release(metal3::CONTROLLER).install();
    let owner = scene.create(&child("app", "owner", &[]));
    let host = metal3::HOST.named("app", "host").with(json!({"spec": {"online": false}}));
    let host = scene.create(&owned(host, &[controlling(owner.reference())]));
    scene.delete_with(&owner, Propagation::Foreground);
    scene.paste(&scene.causes("cm/owner", &["Guarded host"]), &["owner"]);

    // `--collect` would leave it, so `check` does not advise that.
    scene.merge(&host, owned(json!({}), &[owner.reference()]));
    let check = exec(&scene, "app", "check -o json").expect(3).json();
    assert_eq!(
        (check[0].text("/finding"), check[0].text("/remedy").contains("--collect")),
        ("missing-owner", false)
    );
}

#[test]
fn a_finalizer_stays_on_while_anything_shows_its_controller() {
    let scene = Scene::new(&[]);
    let store = scene.apply(&with_finalizers(WIDGET.named("app", "store"), &[HOLD]), "manager");
    scene.delete(&store);
    let rules = json!([{"apiGroups": ["example.com"], "resources": ["*"], "verbs": ["update"]}]);
    let binding = scene.account("default", "acme", rules);
    let operator = scene.create(&deployment("default", "acme"));
    for (kind, name) in [
        ("Group", "system:serviceaccounts:default"),
        ("User", "system:serviceaccount:default:acme"),
    ] {
        scene.merge(&binding, json!({"subjects": [{"kind": kind, "name": name}]}));
        assert_no_command_has(&scene.causes("wg/store", &["FinalizerPending store"]), "patch");
    }

    scene.delete(&operator);
    scene.operator("default", "backup", "*");
    assert_has(
        &commands(&scene.causes("wg/store", &["FinalizerPending store"])).concat(),
        &["patch"],
    );
    let now = scene.get(&store)["metadata"]["deletionTimestamp"].clone();
    scene.create(&Kind("v1", "Event").named("app", "working").with(json!({
        "involvedObject": {"kind": "Widget", "namespace": "app", "name": "store", "uid": store.uid()},
        "reason": "Deleting", "message": "taking the last backup", "lastTimestamp": now,
    })));
    assert_no_command_has(&scene.causes("wg/store", &["FinalizerPending store"]), "patch");
}

#[test]
fn an_uninstalled_operators_parent_and_child_go_in_one_run() {
    let scene = Scene::new(&[]);
    let not_paused = json!({"metadata": {"annotations": {"autoscaling.keda.sh/paused": "false"}}});
    let parent = scene.held(WIDGET.named("app", "parent").with(not_paused));
    scene.held(owned(WIDGET.named("app", "child"), &[parent.reference()]));
    scene.delete_app("NamespaceFinalizersRemaining");
    let causes = scene.causes("ns/app", &["ControllerGone child"]);
    scene.paste(&causes, &["app", "child", "parent"]);
}

#[test]
fn a_late_dependent_that_is_stuck_itself_is_the_cause() {
    let (scene, late) = with_a_late_dependent();
    scene.delete(&late);
    let causes = scene.causes("wg/model --stuck-after=0s", &["ControllerGone late"]);
    scene.paste(&causes, &["late", "model"]);
}
