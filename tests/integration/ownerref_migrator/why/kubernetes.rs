//! Stalls in Kubernetes' own machinery.

use super::*;

const FAILURE: &str = "NamespaceDeletionContentFailure";
const REMAINING: &str = "NamespaceContentRemaining";

fn lost_pod(name: &str, node: &str) -> Value {
    pod("app", name).with(json!({"spec": {"nodeName": node, "terminationGracePeriodSeconds": 1}}))
}

#[test]
fn a_pod_on_a_dead_node_and_the_finalizer_that_it_hides() {
    let scene = Scene::new(&[]);
    scene.node("dead", false);
    scene.create(&lost_pod("router", "dead"));
    scene.create(&lost_pod("stray", "gone"));
    scene.create_all((0..6).map(|n| child("app", &format!("settings-{n}"), &[])));
    scene.held(WIDGET.named("app", "store"));
    scene.delete(&Kind::NAMESPACE.named("", "app"));
    scene.wait(&POD.named("app", "stray"), "it is terminating", Object::terminating);

    let causes =
        scene.causes("ns/app", &["NodeDown dead", "NodeDown gone", "ControllerGone store"]);
    assert_no_command_has(&causes, "settings");
    scene.causes("pod/router", &["NodeDown dead"]);
    insta::assert_snapshot!("dead-node", scene.text("pod/router"));
    let settings: Vec<_> = (0..6).map(|n| format!("settings-{n}")).collect();
    let lost =
        settings.iter().map(String::as_str).filter(|name| scene.exists(&child("app", name, &[])));
    scene.paste(&causes, &lost.chain(["app", "router", "stray", "store"]).collect::<Vec<_>>());
}

#[test]
fn a_pod_whose_kubelet_does_not_answer() {
    let scene = Scene::new(&[]);
    scene.node("up", true);
    scene.delete(&scene.create(&lost_pod("slow", "up")));
    assert_no_command_has(
        &scene.causes("pod/slow --stuck-after=1h", &["PodNotStopped slow"]),
        "gracePeriodSeconds",
    );
    let causes = scene.causes("--stuck-after=0s", &["PodNotStopped slow"]);
    scene.paste(&causes, &["slow"]);
}

#[test]
fn a_volume_held_by_a_claim_held_by_a_pod() {
    let scene = Scene::new(&[]);
    let [claim, volume] = scene.bound_claim("app", "data", "pv-1", "Retain");
    let finished =
        using(pod("app", "backup"), "gone", "data").with(json!({"status": {"phase": "Succeeded"}}));
    scene.create_with_status(&finished);
    scene.create(&using(lost_pod("db", "gone"), "gone", "data"));
    scene.delete(&volume);
    scene.causes("pv/pv-1", &["InUse data", "InUse backup", "InUse db", "NodeDown gone"]);
    scene.delete(&claim);
    let causes = scene.causes("pvc/data", &["InUse backup", "InUse db", "NodeDown gone"]);
    assert_no_command_has(&causes, "protection");
    insta::assert_snapshot!("claim", scene.text("pvc/data"));
    scene.paste(&causes, &["backup", "data", "db"]);
}

#[test]
fn a_crd_waits_for_its_object_and_keeps_its_own_finalizer() {
    let scene = Scene::new(&[]);
    let store = scene.held(WIDGET.named("app", "store"));
    scene.delete(&Kind::CRD.named("", "widgets.example.com"));
    scene.wait(&store, "it is terminating", Object::terminating);
    let causes = scene.causes("crd/widgets.example.com", &["ControllerGone store"]);
    assert_no_command_has(&causes, "customresourcecleanup");
    scene.paste(&causes, &["store", "widgets.example.com"]);
}

#[test]
fn a_dead_api_and_a_finalizer_in_the_namespaces_spec() {
    let scene = Scene::new(&[]);
    add_dead_api(&scene);
    let spec = json!({"spec": {"finalizers": [HOLD]}});
    let tenant = scene.create(&Kind::NAMESPACE.named("", "tenant").with(spec));
    scene.delete(&tenant);
    scene.delete_app("NamespaceDeletionDiscoveryFailure");
    scene.causes("ns/app", &["APIServiceDown v1.dead.example.com"]);
    let causes =
        scene.causes("ns/tenant", &["APIServiceDown v1.dead.example.com", "ControllerGone tenant"]);
    assert_eq!(causes[0]["object"]["kind"], "APIService");
    scene.paste(&causes, &["app", "tenant"]);
}

#[test]
fn a_dead_webhook_that_refuses_the_deletes_and_the_advised_patch() {
    let scene = Scene::new(&[]);
    scene.create(&Kind::SECRET.named("app", "peer"));
    scene.held(WIDGET.named("app", "store"));
    let service = SERVICE.named("default", "gone");
    scene.create(&webhook("deletes", &service, "app", &["DELETE"], &["secrets"]));
    scene.create(&webhook("updates", &service, "app", &["UPDATE"], &["widgets"]));
    scene.create(&webhook("unrelated", &service, "elsewhere", &["*"], &["*"]));
    scene.settle_policies();
    scene.delete_app(FAILURE);
    let causes = scene
        .causes("ns/app", &["WebhookDown deletes", "WebhookDown updates", "ControllerGone store"]);
    insta::assert_snapshot!("webhooks", scene.text("ns/app"));
    scene.paste(&causes, &["app", "peer", "store"]);
}

#[test]
fn a_dead_webhook_that_refuses_the_collector() {
    let scene = Scene::new(&[]);
    let [fore, orphan] = ["fore", "orphan"].map(|name| scene.create(&WIDGET.named("app", name)));
    scene.create(&owned(Kind::SECRET.named("app", "blocker"), &[controlling(fore.reference())]));
    scene.create(&child("app", "freed", &[orphan.reference()]));
    let service =
        scene.create(&service("default", "empty").with(json!({"spec": {"clusterIP": "None"}})));
    scene.create(&webhook("deletes", &service, "app", &["DELETE"], &["secrets"]));
    scene.create(&webhook("updates", &service, "app", &["UPDATE"], &["configmaps"]));
    scene.settle_policies();
    scene.delete_with(&fore, Propagation::Foreground);
    scene.delete_with(&orphan, Propagation::Orphan);
    let causes = scene.causes("wg/fore wg/orphan", &["WebhookDown deletes", "WebhookDown updates"]);
    assert_has(causes[0].text("/message"), &["has no ready endpoint"]);
    scene.paste(&causes, &["blocker", "fore", "orphan"]);
}

#[test]
fn what_only_the_namespaces_conditions_tell() {
    let scene = Scene::new(&[]);
    scene.create(&Kind::SECRET.named("app", "peer"));
    scene.create(&child("app", "frozen", &[]));
    // It takes the connection, and closes it.
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let mut hook = webhook("by-url", &Value::Null, "app", &["DELETE"], &["secrets"]);
    hook["webhooks"][0]["clientConfig"] =
        json!({"url": format!("https://{}/", listener.local_addr().unwrap())});
    std::thread::spawn(move || listener.incoming().for_each(drop));
    scene.create(&hook);
    let policy = refuse(&scene, "app", "DELETE");
    scene.delete_app(FAILURE);

    let causes = scene.causes("ns/app", &["WebhookDown by-url", "DeleteRefused app"]);
    assert_eq!(causes[1]["object"]["kind"], Kind::POLICY.1);
    assert_has(causes[1].text("/message"), &["frozen for the holidays"]);
    scene.paste(&causes, &["peer"]);
    scene.delete(&policy);
    scene.wait_gone(&Kind::NAMESPACE.named("", "app"));
}

#[test]
fn a_dead_conversion_webhook() {
    let scene = Scene::new(&[]);
    let crd = Kind::CRD.named("", "widgets.example.com");
    scene.create(&WIDGET.named("app", "store"));
    let client = json!({"service": {"namespace": "default", "name": "gone"}});
    let conversion = json!({"strategy": "Webhook", "webhook": {"clientConfig": client, "conversionReviewVersions": ["v1"]}});
    scene.merge(&crd, json!({"spec": {"conversion": conversion}}));
    scene.serve(crd.name(), &["v1", "v2"], "v1");
    scene.delete_app(FAILURE);

    let causes =
        scene.causes("ns/app --request-timeout=5s", &["ConversionWebhookDown widgets.example.com"]);
    assert_has(causes[0].text("/message"), &["default/gone is gone"]);
    assert_has(&causes[0]["steps"].to_string(), &["has to happen first"]);
    scene.merge(&crd, json!({"spec": {"conversion": {"strategy": "None", "webhook": null}}}));
    scene.wait_gone(&Kind::NAMESPACE.named("", "app"));
}

#[test]
fn a_stalled_collector_and_the_finalizer_that_it_hides() {
    let scene = Scene::without_controllers(&[]);
    let [root, other] = ["root", "other"].map(|name| scene.create(&WIDGET.named("app", name)));
    let middle = scene.create(&child("app", "middle", &[controlling(root.reference())]));
    scene.held(owned(Kind::SECRET.named("app", "leaf"), &[controlling(middle.reference())]));
    let shared =
        scene.create(&child("app", "shared", &[controlling(root.reference()), other.reference()]));
    scene.delete_with(&root, Propagation::Foreground);
    let causes = scene
        .causes("wg/root --stuck-after=0s", &["ControllerGone leaf", "CollectorStalled middle"]);
    assert_no_command_has(&causes, "foregroundDeletion");
    insta::assert_snapshot!("stalled", scene.text("wg/root --stuck-after=0s"));
    scene.paste(&causes, &["leaf", "middle", "root"]);
    assert_eq!(scene.get(&shared).owners(), [other.reference()]);

    // Nothing but the controllers themselves can finish these.
    scene.delete_with(&other, Propagation::Orphan);
    assert_eq!(commands(&scene.causes("wg/other", &["CollectorStalled other"])), [""; 0]);
    scene.delete(&Kind::NAMESPACE.named("", "app"));
    let causes = scene.causes("ns/app", &["ControllerStalled shared"]);
    assert_has(causes[0].text("/message"), &["the namespace controller"]);
    scene.start_collector();
    scene.wait_gone(&Kind::NAMESPACE.named("", "app"));
}

#[test]
fn foreground_deletions_that_wait_for_each_other() {
    let scene = Scene::without_controllers(&[]);
    let hen = scene.create(&child("app", "hen", &[]));
    let egg = scene.create(&child("app", "egg", &[controlling(hen.reference())]));
    scene.merge(&hen, owned(json!({}), &[controlling(egg.reference())]));
    let causes = scene.causes("cm/hen", &["Cycle egg"]);
    scene.paste(&causes, &[]);
    [&hen, &egg].into_iter().for_each(|it| scene.delete_with(it, Propagation::Foreground));
    scene.start_collector();
    let causes = scene.causes("cm/hen", &["Deadlock hen"]);
    scene.paste(&causes, &["egg", "hen"]);
}

#[test]
fn a_namespace_whose_content_may_not_be_listed_is_told_by_its_conditions() {
    let scene = Scene::new(&[]);
    scene.held(WIDGET.named("app", "store"));
    scene.delete_app(REMAINING);
    scene.account(
        "default",
        "narrow",
        json!([{"apiGroups": [""], "resources": ["namespaces"], "verbs": ["list"]}]),
    );
    scene.settle_rbac();
    let told = account_binary(&scene, "default", "narrow").exec(&["why", "ns/app"]).expect(1);
    assert_has(
        &told.stdout,
        &["widgets.example.com has 1 resource instances", "could not be read"],
    );
}

#[test]
fn a_dead_webhook_on_the_subresources_that_finish_a_namespace_and_a_crd() {
    let scene = Scene::new(&[]);
    let mut hook = webhook(
        "all",
        &service("default", "gone"),
        "app",
        &["UPDATE"],
        &["*/status", "*/finalize"],
    );
    hook["webhooks"][0]["rules"][0]["scope"] = json!("Cluster");
    scene.create(&hook);
    let (app, crd) = (Kind::NAMESPACE.named("", "app"), Kind::CRD.named("", "widgets.example.com"));
    let status = "/api/v1/namespaces/app/status?dryRun=All";
    eventually_eq("the webhook refuses", true, || {
        scene.raw("PUT", status, Some(&scene.get(&app))).is_err()
    });
    for subject in ["ns/app", "crd/widgets.example.com"] {
        let predicted = exec(&scene, "app", &format!("impact {subject}")).expect(3).stdout;
        assert_has(&predicted, &["all.example.com refuses to finalize it"]);
    }
    scene.delete(&app);
    scene.delete(&crd);
    let causes = scene.causes("ns/app crd/widgets.example.com", &["WebhookDown all"]);
    assert!(scene.exists(&app) && scene.exists(&crd));
    scene.paste(&causes, &["app", "widgets.example.com"]);
}

/// The API server refuses the update up to 1.36, and admits it from 1.37 on.
#[test]
fn a_namespace_that_is_gone_is_a_cause_only_where_it_stops_updates() {
    let scene = Scene::without_controllers(&[]);
    let held = scene.held(child("app", "held", &[]));
    scene.delete(&held);
    scene.delete(&Kind::NAMESPACE.named("", "app"));
    let app = Kind::NAMESPACE.named("", "app").with(json!({"spec": {"finalizers": []}}));
    let finalize = "kubectl replace --raw /api/v1/namespaces/app/finalize -f -";
    scene.run(&format!("echo '{app}' | {finalize}")).expect(0);
    scene.run("kubectl delete namespace app --wait=false --ignore-not-found").expect(0);
    scene.wait_gone(&app);

    let why = scene.why("-o json configmap/held").expect(0).json().remove(0);
    let is_cause = why.items("/causes").iter().any(|it| it["reason"] == "NamespaceGone");
    eventually_eq("the update is refused exactly if `why` says so", is_cause, || {
        scene.run("kubectl label configmap held -n app --dry-run=server a=b").code != 0
    });
}
