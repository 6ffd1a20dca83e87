//! `impact` and `tree` beside the real `helm` and `kubectl`.

use std::collections::BTreeSet;

use harness::{Crd, Verb, assets, eventually};

use super::*;

/// The plugin, with the harness's `helm` and `kubectl` on `PATH`.
fn ask(plane: &Plane, namespace: &str, line: &str) -> Output {
    let plugin = admin(plane).env("PATH", assets::program("helm").with_file_name(""));
    let words = Vec::from_iter(line.split(' ').chain(["-n", namespace]));
    plugin.home(plane.folder()).exec(&words)
}

fn helm(plane: &Plane, namespace: &str, arguments: &[&str]) -> Output {
    plane.tool("helm").exec(&[arguments, &["-n", namespace]].concat())
}

/// Installs the release `shop`.
fn install(plane: &Plane, namespace: &str, objects: &[&Value]) {
    let chart = json!({"apiVersion": "v2", "name": "shop", "version": "1.0.0"});
    let templates = objects.iter().enumerate();
    let templates = templates.map(|(at, it)| (format!("templates/{at}.yaml"), it.to_string()));
    let folder = plane.folder().join(namespace);
    let files = templates.chain([("Chart.yaml".into(), chart.to_string())]);
    harness::dumps::write(&files.collect(), &folder);
    helm(plane, namespace, &["install", "shop", folder.to_str().unwrap()]).expect(0);
}

fn annotated(object: Value, key: &str, value: &str) -> Value {
    object.with(json!({"metadata": {"annotations": {key: value}}}))
}

/// The names of the objects with this outcome.
fn with_outcome(answer: &Output, outcome: &str) -> BTreeSet<String> {
    let document = answer.json().remove(0);
    let objects = document.items("/objects").iter().filter(|it| it["outcome"] == outcome);
    objects.map(|it| it.text("/name").into()).collect()
}

fn names<const N: usize>(names: [&str; N]) -> BTreeSet<String> {
    names.map(String::from).into()
}

const RECORD: &str = "sh.helm.release.v1.shop.v1";

#[test]
fn an_uninstall_takes_what_was_predicted() {
    let plane = PLANE.get();
    let namespace = &plane.namespace("uninstall");
    let map = |name| Kind::CONFIG_MAP.named(namespace, name);
    let secret = Kind::SECRET.named(namespace, "key").with(json!({"stringData": {"a": "hunter2"}}));
    let kept = annotated(map("kept"), "helm.sh/resource-policy", "keep");
    let hook = annotated(map("farewell"), "helm.sh/hook", "pre-delete");
    install(&plane, namespace, &[&secret, &kept, &map("late"), &hook]);
    let late = plane.merge(&map("late"), annotated(json!({}), "helm.sh/resource-policy", "keep"));
    let dependent = plane.create(&child(namespace, "dependent", &[late.reference()]));

    let ask = |line| ask(&plane, namespace, line);
    let answer = ask("impact --helm shop -o json").expect(0);
    assert_eq!(with_outcome(&answer, "deleted"), names(["dependent", "key", "late", RECORD]));
    assert_eq!(with_outcome(&answer, "kept"), names(["kept"]));
    let gate = ask("impact --helm shop --protect pvc -o wide").expect(1);
    assert_has(&gate.stdout, &["pre-delete hooks ConfigMap", "A protected object may be deleted"]);
    ask("impact --helm shop --protect pvc --accept Unforeseen=post-delete").expect(1);
    ask("impact --helm shop --protect pvc --accept Unforeseen=helm.sh/hook").expect(0);
    let tree = ask("tree --helm shop").expect(0);
    assert_has(&tree.stdout, &["ConfigMap/dependent", RECORD]);
    for output in [answer, gate, tree] {
        assert!(!format!("{output:?}").contains("hunter2"));
    }
    assert_has(&ask("impact --helm shoe").expect(1).stderr, &["there is no Helm release shoe"]);
    ask("impact --helm shop,owner!=helm").expect(2);

    helm(&plane, namespace, &["uninstall", "shop"]).expect(0);
    for object in [secret, late, dependent, Kind::SECRET.named(namespace, RECORD)] {
        plane.wait_gone(&object);
    }
    assert!(plane.exists(&kept));
}

#[test]
fn the_gate_is_safe_in_the_order_of_either_helm() {
    // A dead webhook would show in the answers of the other tests.
    let plane = Plane::start();
    let namespace = &plane.namespace("order");
    let (data, gone) = (child(namespace, "data", &[]), workloads::SERVICE.named(namespace, "gone"));
    let webhook = workloads::webhook("shop", &gone, namespace, &["DELETE"], &["configmaps"]);
    install(&plane, namespace, &[&data, &webhook]);
    eventually("the webhook refuses", || {
        let probe = plane.create(&child(namespace, &harness::unique("probe"), &[]));
        plane.attempt(Verb::Delete(harness::Propagation::Background), &probe).is_err()
    });

    let manifest = helm(&plane, namespace, &["get", "manifest", "shop"]).expect(0).stdout;
    let gate = ["impact", "-n", namespace, "--protect=cm", "--accept=DeleteRefused"];
    let piped = admin(&plane).stdin(manifest).exec(&[&gate[..], &["-f", "-"]].concat()).expect(3);
    assert_has(&piped.stdout, &["Helm 4 uninstalls", "1 protected object deleted", "--helm shop"]);
    let without_helm = admin(&plane).env("PATH", plane.folder());
    without_helm.exec(&[&gate[..], &["--helm=shop"]].concat()).expect(3);

    // Helm 3 is refused, and then keeps its record.
    let answer = ask(&plane, namespace, "impact --helm shop -o json");
    if helm(&plane, namespace, &["version", "--short"]).stdout.starts_with("v3") {
        assert_eq!(with_outcome(&answer.expect(3), "kept"), names(["data", RECORD]));
        helm(&plane, namespace, &["uninstall", "shop"]).expect(1);
        assert!(plane.exists(&data) && plane.exists(&Kind::SECRET.named(namespace, RECORD)));
    } else {
        assert_eq!(with_outcome(&answer.expect(0), "deleted"), names(["data", "shop", RECORD]));
    }
}

#[test]
fn fields_and_kustomizations_select_as_they_do_for_kubectl() {
    let plane = STILL.get();
    let namespace = &plane.namespace("select");
    plane.create(&Kind::SECRET.named(namespace, "plain"));
    plane.create(&Kind::SECRET.named(namespace, "x-typed").with(json!({"type": "a&b"})));
    let ask = |line: &str| ask(&plane, namespace, line);
    let by_type = ask("impact secrets --field-selector type=a&b -o name").expect(0);
    assert_eq!(by_type.stdout, "secret/x-typed\n");
    assert_has(&ask("impact secrets --field-selector colour=red").expect(1).stderr, &["colour"]);

    let files = [
        ("kustomization.yaml", json!({"namePrefix": "x-", "resources": ["secret.yaml"]})),
        ("secret.yaml", Kind::SECRET.named("", "typed")),
    ];
    let folder = plane.folder().join(namespace);
    harness::dumps::write(&files.map(|(path, it)| (path.into(), it.to_string())).into(), &folder);
    let kustomized = ask(&format!("impact -k {} -o name", folder.display())).expect(0);
    assert_eq!(kustomized.stdout, "secret/x-typed\n");
    let missing = ask(&format!("impact -k {}/absent", folder.display())).expect(1);
    assert_has(&missing.stderr, &["No folder has that name"]);
}

#[test]
fn two_kinds_of_one_name_are_told_apart() {
    let plane = STILL.get();
    let namespace = &plane.namespace("twins");
    let groups = ["one.example.org", "two.example.org"];
    plane.install(&groups.map(|group| Crd::new(group, "Twin", "twins")));
    let root = plane.create(&child(namespace, "root", &[]));
    for group in groups {
        let twin = Kind(&format!("{group}/v1"), "Twin").named(namespace, "a");
        plane.create(&harness::migrator::owned(twin, &[root.reference()]));
    }
    let wide = ask(&plane, namespace, "impact cm/root -o wide").expect(0).stdout;
    for group in groups {
        assert_has(&wide, &[&format!("Twin.{group}/a"), &format!("Twin.{group}  a")]);
    }
}
