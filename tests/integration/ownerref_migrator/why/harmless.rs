//! A printed command destroys nothing that its sentence does not name.

use super::*;

fn overdue_pod(name: &str, node: &str) -> Value {
    pod("app", name).with(json!({"spec": {"nodeName": node, "terminationGracePeriodSeconds": 1}}))
}

#[test]
fn no_command_touches_an_object_that_has_taken_the_name() {
    let scene = Scene::without_controllers(&[]);
    scene.node("dead", false);
    let paused = WIDGET.named("app", "paused").with(json!({"spec": {"paused": true}}));
    let objects = [
        with_finalizers(WIDGET.named("app", "custom"), &[HOLD]),
        with_finalizers(child("app", "built-in", &[]), &[HOLD]),
        with_finalizers(paused, &[HOLD]),
        overdue_pod("db-0", "dead"),
    ];
    let stuck = objects.each_ref().map(|object| scene.create(object));
    stuck.iter().for_each(|object| scene.delete(object));
    let expected =
        ["Paused paused", "NodeDown dead", "ControllerGone built-in", "ControllerGone custom"];
    let causes = scene.causes("--stuck-after=0s", &expected);
    scene.paste(&causes, &["built-in", "custom", "db-0"]);
    scene.merge(&stuck[2], json!({"metadata": {"finalizers": null}}));

    let healthy = objects.each_ref().map(|object| scene.create(object));
    for command in commands(&causes).into_iter().filter(|it| !it.contains(" describe ")) {
        assert_ne!(scene.run(command).code, 0, "{command}");
    }
    assert_untouched(&scene, &Vec::from_iter(&healthy));
}

#[test]
fn a_command_from_a_dump_acts_only_if_the_cluster_bears_it_out() {
    let scene = Scene::without_controllers(&[]);
    let owner = scene.create(&WIDGET.named("app", "orders"));
    let other = scene.create(&WIDGET.named("app", "cache"));
    let claims = ["a", "b"].map(|it| scene.create(&owned(claim("app", it), &[owner.reference()])));
    let paused = |name| WIDGET.named("app", name).with(json!({"spec": {"paused": true}}));
    let [lost, back] = ["lost", "back"].map(|it| scene.held(paused(it)));
    [&lost, &back].into_iter().for_each(|object| scene.delete(object));
    let items = [&other, &claims[0], &claims[1], &lost, &back].map(|it| scene.get(it));
    let dump = json!({"apiVersion": "v1", "kind": "List", "items": items}).to_string();
    let ask = |line: &str| {
        let words = Vec::from_iter(line.split(' ').chain(["-o", "json", "--from=-"]));
        admin(&scene).stdin(dump.clone()).exec(&words).expect(0).json()[0].items("/causes").to_vec()
    };

    // The dump lacks the claims' owner, as one that was made with a selector would.
    assert_eq!(ask("why persistentvolumeclaims/a"), [] as [Value; 0]);
    let misled = ask("why persistentvolumeclaims/a --whole-lists");
    assert!(commands(&misled).iter().any(|it| it.contains("delete --raw")), "{misled:?}");
    commands(&misled).into_iter().for_each(|it| assert_has(&scene.run(it).stderr, &["Not run"]));
    assert_untouched(&scene, &[&claims[0], &claims[1]]);

    // Since the dump, one of the two has been unpaused.
    let causes = ask("why widgets/lost widgets/back");
    scene.merge(&back, json!({"spec": {"paused": false}}));
    let writes = commands(&causes).into_iter().filter(|it| it.contains(" patch "));
    let (refused, sent): (Vec<_>, Vec<_>) = writes.partition(|it| it.contains(back.uid()));
    assert_eq!((scene.run(refused[0]).code, scene.run(sent[0]).code), (3, 0));
    assert_eq!(scene.get(&lost)["spec"]["paused"], false);
}

#[test]
fn the_command_that_keeps_a_volume_comes_before_any_that_would_destroy_it() {
    let scene = Scene::new(&[]);
    let [used, _] = scene.bound_claim("app", "used", "pv-used", "Delete");
    scene.create_with_status(
        &using(pod("app", "ledger"), "up", "used").with(json!({"status": {"phase": "Succeeded"}})),
    );
    let store = scene.held(WIDGET.named("app", "store"));
    let [below, _] = scene.bound_claim("app", "below", "pv-below", "Delete");
    scene.merge(&below, json!({"metadata": {"ownerReferences": [store.reference()]}}));
    [&used, &store].into_iter().for_each(|object| scene.delete(object));

    let causes = scene.causes("pvc/used wg/store", &["InUse ledger", "ControllerGone store"]);
    for (cause, volume) in causes.iter().zip(["pv-used", "pv-below"]) {
        assert_has(cause.text("/steps/0/text"), &[volume, "is destroyed"]);
        assert_has(cause.text("/commands/0"), &[volume, "Retain"]);
    }
    // A dump with neither claim cannot name the volumes, so the cluster refuses its commands.
    let paused = scene.merge(&store, json!({"spec": {"paused": true}}));
    let dump = admin(&scene).stdin(paused.to_string());
    let blind = &dump.exec(&["why", "widgets/store", "-o", "json", "--from=-"]).expect(0).json()[0];
    let unpause = commands(blind.items("/causes"))[0];
    assert_has(&scene.run(unpause).expect(3).stderr, &["destroy the data on a volume"]);
    scene.paste(&causes, &["below", "ledger", "store", "used"]);
    for volume in scene.list(VOLUME, "") {
        assert_eq!(volume["spec"]["persistentVolumeReclaimPolicy"], "Retain");
    }
}

#[test]
fn neither_a_finalizer_of_kubernetes_nor_one_on_a_volume_in_use_is_stripped() {
    const PROVISIONER: &str = "external-provisioner.volume.kubernetes.io/finalizer";
    let scene = Scene::without_controllers(&[]);
    let hold = |object: &Value, finalizer| {
        scene.merge(object, json!({"metadata": {"finalizers": [finalizer]}}));
        scene.delete(object);
    };
    let [_, bound] = scene.bound_claim("app", "data", "bound", "Retain");
    let [claim, released] = scene.bound_claim("app", "old", "released", "Retain");
    scene.merge(&claim, json!({"metadata": {"finalizers": null}}));
    scene.delete(&claim);
    scene.status(&released, json!({"phase": "Released"}));
    hold(&bound, PROVISIONER);
    hold(&released, PROVISIONER);
    hold(&scene.create(&WIDGET.named("app", "group")), "scheduling.k8s.io/podgroup-protection");

    assert_no_command_has(&scene.causes("pv/bound", &["FinalizerPending bound"]), "patch");
    assert_no_command_has(&scene.causes("wg/group", &["FinalizerPending group"]), "patch");
    scene.paste(&scene.causes("pv/released", &["FinalizerPending released"]), &["released"]);
}
