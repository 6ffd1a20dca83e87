//! `impact`: what it takes, what it prints, and what it warns of. That its outcomes are right is
//! proven on random graphs, in `ownership`.

use harness::migrator::{controlling, owned};
use harness::process::Scratch;
use harness::workloads::*;
use harness::{Crd, Propagation};

use super::*;

/// Each listed object as `name outcome`, and the reason of each warning.
fn said(output: &Output) -> (Vec<String>, Vec<String>) {
    let document = output.json().remove(0);
    let object = |it: &Value| format!("{} {}", it.text("/name"), it.text("/outcome"));
    let mut objects: Vec<_> = document.items("/objects").iter().map(object).collect();
    objects.sort();
    (objects, document.items("/warnings").iter().map(|it| it.text("/reason").into()).collect())
}

fn impact(plane: &Plane, namespace: &str, line: &str) -> Output {
    exec(plane, namespace, &format!("impact -o json {line}"))
}

#[test]
fn it_takes_what_kubectl_delete_takes_and_only_reads() {
    let (plane, scratch) = (STILL.get(), Scratch::default());
    let (namespace, other) = (plane.namespace("select"), plane.namespace("other"));
    let labelled = |object: Value| {
        plane.create(&object.with(json!({"metadata": {"labels": {"of": namespace}}})))
    };
    let a = labelled(child(&namespace, "a", &[]));
    plane.create(&child(&namespace, "b", &[]));
    labelled(pod(&namespace, "c"));
    let far = labelled(child(&other, "far", &[]));
    plane.create(&owned(Kind::SECRET.named(&namespace, "of-a"), &[a.reference()]));
    let deleted = |line: &str| {
        said(&impact(&plane, &namespace, line).expect(0)).0.join(", ").replace(" deleted", "")
    };

    let selector = format!("-l of={namespace}");
    for (line, expected) in [
        ("cm/a", "a, of-a"),
        ("cm a b", "a, b, of-a"),
        ("configmaps/b po/c cm/b", "b, c"),
        ("cm --all", "a, b, of-a"),
        (&format!("cm,pods {selector}"), "a, c, of-a"),
        (&format!("all {selector}"), "c"),
        (&format!("cm -A {selector}"), "a, far, of-a"),
        ("cm/a --cascade=orphan", "a, of-a kept"),
        ("cm/a --cascade foreground", "a, of-a"),
        ("cm/b cm/nothing --ignore-not-found", "b"),
    ] {
        assert_eq!(deleted(line), expected, "{line}");
    }

    let manifest = format!(
        "\u{feff}---\r\n# Source: a\r\napiVersion: v1\r\nkind: ConfigMap\r\nmetadata: {{name: b}}\r\n---\r\n{far}\r\n---\r\n\
         {absent}\r\n---\r\n{absent}\r\n---\r\n{}\r\n",
        Kind("gone.example.com/v1", "Relic").named("", "old"),
        absent =
            Kind::SECRET.named("", "absent").with(json!({"stringData": {"password": "hunter2"}})),
    );
    let file = scratch.write("release.yaml", &manifest);
    for path in ["-", file.to_str().unwrap(), scratch.path().to_str().unwrap()] {
        let output = admin(&plane)
            .stdin(&*manifest)
            .exec(&["impact", "-n", &namespace, "-o", "json", "-f", path]);
        let output = output.expect(0);
        assert_eq!(said(&output).0, ["b deleted", "far deleted"]);
        assert_eq!(output.stderr.matches("/absent").count(), 1, "{}", output.stderr);
        assert!(output.stderr.contains("Relic old") && !output.stderr.contains("hunter2"));
    }

    for (line, code, cause) in [
        ("cm/nothing", 1, "there is no configmaps"),
        ("gizmos/a", 1, "no resource type"),
        ("cm -l of=nothing", 1, "no object matches"),
        ("cm", 2, "--all"),
        ("cm/a --all", 2, "no names"),
        ("cm/a -A", 2, "-A needs"),
        ("cm/a --protect secrest", 2, "names no resource"),
    ] {
        assert_has(&impact(&plane, &namespace, line).expect(code).stderr, &[cause]);
    }
    for (protect, code) in
        [("secrets", 3), ("secret", 3), ("*.core", 3), ("pvc", 0), ("*.example.com", 0)]
    {
        impact(&plane, &namespace, &format!("cm/a --protect {protect}")).expect(code);
    }
    assert_untouched(&plane, &[&a]);
}

#[test]
fn the_text_gives_the_verdict_the_data_and_each_trouble() {
    let plane = Plane::start();
    plane.install(&[widgets(), gadgets()]);
    let [shop, _] = ["shop", "audit"].map(|name| plane.create(&Kind::NAMESPACE.named("", name)));
    plane.node("node-1", true);
    plane.operator("shop", "widget-operator", "example.com");
    plane.bound_claim("shop", "data", "pv-1", "Delete");
    plane.create(&using(pod("shop", "db-0"), "node-1", "data"));
    let store = plane.apply(
        &with_finalizers(WIDGET.named("shop", "store"), &["example.com/widget"]),
        "widget-operator",
    );
    plane.create_all((0..6).map(|n| child("shop", &format!("settings-{n}"), &[store.reference()])));
    plane.create(&Kind::SECRET.named("shop", "db-password"));
    plane.create(&child("audit", "trail", &[controlling(at(&shop, "v0"))]));

    let run =
        |flags: &[&str]| admin(&plane).exec(&[&["impact", "ns/shop"], flags].concat()).expect(3);
    insta::assert_snapshot!("impact-text", run(&[]).stdout);
    insta::assert_snapshot!(
        "impact-wide",
        run(&["-o", "wide", "--cascade=foreground", "--protect=pv"]).stdout
    );
    insta::assert_snapshot!(
        "tree-namespace",
        admin(&plane).exec(&["tree", "ns/shop"]).expect(0).stdout
    );

    let document = run(&["-o", "json"]).json().remove(0);
    let listed = |name| document.items("/objects").iter().find(|it| it["name"] == name).unwrap();
    let waits = json!([{"uid": store.uid(), "finalizer": "example.com/widget"}]);
    assert_eq!(
        *listed("shop"),
        json!({
            "apiVersion": "v1", "kind": "Namespace", "namespace": "", "name": "shop", "uid": shop.uid(),
            "outcome": "deleted", "cause": "the delete names it", "waitsFor": waits,
        })
    );
    assert_eq!(listed("settings-0")["waitsFor"], json!([]));
}

#[test]
fn it_warns_of_a_finalizer_only_if_its_controller_goes_or_is_gone() {
    let plane = Plane::start();
    plane.install(&[widgets()]);
    let (namespace, home) = (plane.namespace("app"), plane.namespace("operator"));
    let widget = with_finalizers(WIDGET.named(&namespace, "w"), &["example.com/cleanup"]);
    plane.apply(&widget, "acme-controller");
    let warned = |line: &str| {
        let output = impact(&plane, &home, format!("ns/{namespace} {line}").trim());
        let warnings = output.json()[0].items("/warnings").to_vec();
        assert!(warnings.iter().all(|it| it["reason"] == "FinalizerOutlivesController"));
        output.expect(if warnings.is_empty() { 0 } else { 3 });
        warnings.iter().map(|it| it.text("/message").to_owned()).collect::<String>()
    };
    // That another workload may do anything is no sign that it knows this finalizer.
    plane.operator(&plane.namespace("gitops"), "deployer", "*");
    assert_has(&warned(""), &["example.com/cleanup", "is gone already", "acme-controller"]);

    let plain = plane
        .apply(&with_finalizers(WIDGET.named(&home, "w"), &["example.com/cleanup"]), "manager");
    assert_has(
        &exec(&plane, &home, "impact wg/w").expect(3).stdout,
        &["may be gone already", "/deployer may update"],
    );
    plane.merge(&plain, with_finalizers(json!({}), &[]));

    let operator = plane.operator(&home, "acme", "example.com");
    assert_eq!(warned(""), "");
    assert_has(&warned("deploy/acme"), &["Deployment", "goes in the same delete"]);
    assert_has(&warned(&format!("ns/{home}")), &["goes in the same delete"]);
    assert_has(&warned(&format!("clusterrolebinding/{home}-acme")), &["loses its rights"]);
    plane.merge(&operator, json!({"spec": {"replicas": 0}}));
    assert_has(&warned(""), &["is scaled to zero"]);
}

#[test]
fn it_warns_of_a_webhook_or_an_api_that_outlives_its_service() {
    let plane = Plane::start();
    let namespace = plane.namespace("hooks");
    plane.create(&deployment(&namespace, "hook"));
    let service = plane.create(&service(&namespace, "hook"));
    let hook = plane.create(&webhook("strict", &service, "nowhere", &["CREATE"], &["*"]));
    let warnings = |line: &str| said(&impact(&plane, &namespace, line)).1;
    for line in ["svc/hook", "deploy/hook", &format!("ns/{namespace}")] {
        assert_eq!(warnings(line), ["WebhookOutlivesService"], "{line}");
    }
    impact(&plane, &namespace, "svc/hook").expect(3);
    assert_eq!(warnings("svc/hook validatingwebhookconfiguration/strict"), [""; 0]);
    plane.patch(
        &hook,
        json!([{"op": "replace", "path": "/webhooks/0/failurePolicy", "value": "Ignore"}]),
    );
    impact(&plane, &namespace, "svc/hook").expect(0);

    let client = json!({"service": {"namespace": namespace, "name": "hook"}});
    let conversion = json!({"strategy": "Webhook", "webhook": {"clientConfig": client, "conversionReviewVersions": ["v1"]}});
    plane.install(&[Crd::new("example.com", "Gizmo", "gizmos")
        .with(json!({"spec": {"conversion": conversion}}))]);
    assert_eq!(warnings("deploy/hook"), ["WebhookOutlivesService"]);
    assert_eq!(warnings("deploy/hook crd/gizmos.example.com"), [""; 0]);

    plane.create(&api_service("gauges.example.com", &service));
    assert_eq!(warnings("svc/hook crd/gizmos.example.com"), ["APIServiceOutlivesService"]);
    harness::eventually("the namespace is predicted to hang on the dead API", || {
        said(&impact(&plane, &namespace, &format!("ns/{namespace}")))
            .0
            .contains(&format!("{namespace} stuck"))
    });
}

#[test]
fn a_claim_takes_its_volume_along_and_waits_for_its_pod() {
    let plane = Plane::start();
    plane.start_manager(&[DELETING_CONTROLLERS]);
    let namespace = plane.namespace("storage");
    plane.bound_claim(&namespace, "scratch", "pv-scratch", "Delete");
    let [kept, volume] = plane.bound_claim(&namespace, "kept", "pv-kept", "Retain");
    plane.node("up", true);
    plane.node("down", false);
    plane.create(&using(pod(&namespace, "user"), "up", "kept"));
    plane.create(&pod(&namespace, "lost").with(json!({"spec": {"nodeName": "down"}})));
    let predicted = |line, code| {
        let (objects, warnings) = said(&impact(&plane, &namespace, line).expect(code));
        [objects, warnings].concat().join(", ")
    };
    assert_eq!(predicted("pvc/scratch", 0), "pv-scratch deleted, scratch deleted, VolumeDeleted");
    assert_eq!(predicted("pvc/kept pod/user", 0), "kept deleted, user deleted");
    assert_eq!(predicted("pvc/kept", 3), "kept stuck, InUse");
    assert_eq!(predicted("pv/pv-kept", 3), "pv-kept stuck");
    assert_eq!(predicted("pod/lost", 3), "lost stuck");

    [&kept, &volume].into_iter().for_each(|object| plane.delete(object));
    // A delete that ends a stall is also what makes the stalled objects go.
    assert_eq!(predicted("pod/user", 0), "kept deleted, pv-kept deleted, user deleted");
    plane.wait_for_collector();
    assert!(plane.exists(&kept) && plane.exists(&volume));
}

/// The claim waits for the pod, and the pod goes first only if the garbage collector reaches it
/// before the claim's foreground deletion ends.
#[test]
fn a_delete_that_hangs_under_a_slow_collector_is_not_called_clean() {
    let plane = Plane::start();
    plane.node("up", true);
    let namespace = plane.namespace("slow");
    let predicted = |name: &str, blocks: bool| {
        let claim = plane.create(&claim(&namespace, name));
        let user = using(pod(&namespace, &format!("{name}-user")), "up", name);
        plane
            .create(&owned(user, &[claim.reference().with(json!({"blockOwnerDeletion": blocks}))]));
        impact(&plane, &namespace, &format!("pvc/{name} --cascade=foreground"))
    };

    assert_eq!(said(&predicted("sure", true).expect(0)).0, ["sure deleted", "sure-user deleted"]);
    let racy = predicted("racy", false);
    assert_eq!(said(&racy).0, ["racy unknown", "racy-user deleted"]);
    assert!(racy.stdout.contains("it may hang: a race"), "{}", racy.stdout);
    racy.expect(1);
}

#[test]
fn a_dead_webhook_that_refuses_deletes_is_foreseen() {
    let plane = Plane::start();
    plane.start_collector();
    let namespace = plane.namespace("refused");
    let root = plane.create(&child(&namespace, "root", &[]));
    let secret = |name, labels| {
        let secret = owned(Kind::SECRET.named(&namespace, name), &[controlling(root.reference())]);
        plane.create(&secret.with(json!({"metadata": {"labels": labels}})))
    };
    let (matched, spared) =
        (secret("matched", json!({"checked": "yes"})), secret("spared", json!({})));
    let mut hook =
        webhook("dead", &SERVICE.named(&namespace, "gone"), &namespace, &["DELETE"], &["secrets"]);
    hook["webhooks"][0]["objectSelector"] = json!({"matchLabels": {"checked": "yes"}});
    plane.create(&hook);
    plane.settle_policies();

    let output = impact(&plane, &namespace, "cm/root --cascade=foreground").expect(3);
    assert_eq!(said(&output).0, ["matched leaked", "root stuck", "spared deleted"]);
    assert_has(&output.stdout, &["dead.example.com refuses to delete it"]);
    plane.delete_with(&root, Propagation::Foreground);
    plane.wait_gone(&spared);
    plane.wait_for_collector();
    assert!(plane.exists(&root) && !plane.get(&matched).terminating());
}

#[test]
fn a_guard_counts_only_while_it_is_bound_and_can_be_read() {
    let plane = harness::metal3::plane();
    let release = plane.release("bmh-ownerref").install();
    let namespace = plane.namespace("guard");
    let machine = plane.create(&child(&namespace, "machine", &[]));
    let host =
        harness::metal3::HOST.named(&namespace, "host").with(json!({"spec": {"online": false}}));
    let host = plane.create(&owned(host, &[machine.reference()]));
    let fate = |binary: Binary| {
        let tree =
            binary.exec(&["tree", "cm/machine", "-n", &namespace, "-o", "json"]).json().remove(0);
        tree.text("/nodes/1/fate").to_owned()
    };
    assert_eq!(fate(admin(&plane)), "keep");

    let rules = json!([{"apiGroups": ["", "metal3.io"], "resources": ["configmaps", "baremetalhosts"], "verbs": ["list"]}]);
    plane.account(&namespace, "narrow", rules);
    plane.settle_rbac();
    let narrow = account_binary(&plane, &namespace, "narrow");
    assert_eq!(fate(narrow.clone()), "unknown");
    narrow.exec(&["impact", "cm/machine", "-n", &namespace]).expect(1);

    let guard = |kind| {
        release
            .objects()
            .iter()
            .find(|it| it["kind"] == kind && it.name().ends_with(".guard"))
            .unwrap()
    };
    let (policy, binding) = (guard(Kind::POLICY.1), guard(Kind::POLICY_BINDING.1));
    let both = impact(
        &plane,
        &namespace,
        &format!("cm/machine validatingadmissionpolicybinding/{}", binding.name()),
    );
    assert!(said(&both).0.contains(&"host deleted".to_owned()));
    let elsewhere = json!({"namespaceSelector": {"matchLabels": {"zone": "other"}}});
    plane.merge(policy, json!({"spec": {"matchConstraints": elsewhere}}));
    assert_eq!(fate(admin(&plane)), "collect");
    plane.merge(policy, json!({"spec": {"matchConstraints": {"namespaceSelector": null}, "validations": [{"expression": "1 > 2"}]}}));
    assert_eq!(fate(admin(&plane)), "unknown");

    plane.delete(binding);
    plane.settle_policies();
    assert_eq!(fate(admin(&plane)), "collect");
    plane.delete(&machine);
    plane.wait_gone(&host);
}

#[test]
fn it_lists_what_kubernetes_deletes_without_a_reference() {
    let plane = Plane::start();
    let key = plane.folder().join("service-account-signing-key-file");
    let key = format!("--service-account-private-key-file={}", key.display());
    plane.start_manager(&[
        "--controllers=garbage-collector-controller,serviceaccount-token-controller,endpoints-controller",
        &key,
    ]);
    let account = plane.create(&Kind("v1", "ServiceAccount").named("default", "ci"));
    let token = plane.create(&Kind::SECRET.named("default", "token").with(json!({
        "type": "kubernetes.io/service-account-token",
        "metadata": {"annotations": {"kubernetes.io/service-account.name": "ci"}},
    })));
    let database = plane
        .create(&SERVICE.named("default", "db").with(json!({"spec": {"ports": [{"port": 5432}]}})));
    let endpoints = plane.create(&Kind("v1", "Endpoints").named("default", "db"));
    let predicted = impact(&plane, "default", "sa/ci svc/db --protect secrets").expect(3);
    assert_eq!(said(&predicted).0, ["ci deleted", "db deleted", "db deleted", "token deleted"]);
    for (principal, companion) in [(account, token), (database, endpoints)] {
        plane.delete(&principal);
        plane.wait_gone(&companion);
    }

    plane
        .create(&with_finalizers(child("default", "gold", &[]), &["kubernetes.io/vac-protection"]));
    let predicted = impact(&plane, "default", "cm/gold");
    assert_eq!(said(&predicted).0, ["gold unknown"]);
    assert_has(&predicted.stdout, &["holds it if it is in use"]);
    assert_ne!(predicted.code, 0);
}
