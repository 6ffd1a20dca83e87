//! `preflight --move`, and the same warnings in `bmh-ownerref plan`. `cargo xtask interop` holds
//! them to the real clusterctl.

use std::collections::BTreeSet;

use bmh_ownerref::api::{CLUSTER_NAME, MOVE_LABELS};
use harness::dumps::{Everything, pack};
use harness::metal3::{self, CONTROLLER, HARDWARE_DATA, Node, moves};
use harness::migrator::{NAME, WIDGET, child, owned, widgets};
use harness::{Binary, Kind, Object, Output, Plane, Value, assets, json};

use super::{admin, assert_has, exec};

fn warned(plan: &Output) -> Vec<String> {
    let warnings = plan.json().into_iter().filter(|line| line["action"] == "warn");
    let name = |line: Value| {
        assert_eq!(line["reason"], "LeftBehind", "{line}");
        let kind =
            if line.text("/object").starts_with("secrets") { "Secret" } else { "BareMetalHost" };
        format!("{kind}/{}", line.text("/object").rsplit('/').next().unwrap())
    };
    let mut names: Vec<_> = warnings.map(name).collect();
    names.sort();
    names
}

#[test]
fn what_a_move_would_leave_behind_is_named_with_its_cause() {
    let plane = Plane::start();
    metal3::install(&plane);
    plane.install(&[widgets()]);
    let [namespace, clean, odd] = ["traps", "clean", "odd"].map(|prefix| plane.namespace(prefix));
    let staying = moves::with_traps(&plane, &namespace);
    let preflight = |namespace| exec(&plane, namespace, "preflight --move -o json");

    let live = preflight(&namespace).expect(3);
    assert_eq!(moves::left_behind(&live.json()), staying);
    assert_has(
        &live.stdout,
        &["its owner ConfigMap rack", "its owner BareMetalHost spare", "reserved for reuse"],
    );
    let backup = Binary::new(NAME).stdin(pack(&Everything::of(&plane).velero_backup()));
    let dumped =
        backup.exec(&["preflight", "--move", "-n", &namespace, "-o", "json", "--from=-"]).expect(3);
    assert_eq!(dumped.stdout, live.stdout);

    // A host that is about to get its reference is no cause for `plan` to warn.
    let node = Node::create(&plane, &clean, "new");
    let release = plane.release(CONTROLLER).install();
    let exact = Binary::new(CONTROLLER).kubeconfig(plane.kubeconfig());
    let plans =
        || [release.binary(), exact.clone()].map(|it| it.exec(&["plan", "-o", "json"]).expect(0));
    let [guessed, known] = plans();
    assert_eq!([warned(&guessed), warned(&known)], [staying; 2]);
    assert!(guessed.stdout.contains("would likely leave") && !known.stdout.contains("likely"));
    assert_eq!(moves::left_behind(&preflight(&clean).expect(3).json()), ["BareMetalHost/new"]);
    node.set_owners(&plane, &[node.metal3_machine.reference()]);
    preflight(&clean).expect(0);

    let cluster = plane.create(&metal3::cluster(&odd, "edge"));
    let unseen = plane.create(&owned(WIDGET.named(&odd, "unseen"), &[cluster.reference()]));
    let ring = plane.create(&child(&odd, "ring", &[cluster.reference()]));
    let round = plane.create(&child(&odd, "round", &[ring.reference()]));
    plane.merge(
        &ring,
        json!({"metadata": {"ownerReferences": [cluster.reference(), round.reference()]}}),
    );
    plane.create_all([
        child(&odd, "below-unseen", &[unseen.reference()]),
        child(&odd, "labelled", &[]).with(json!({"metadata": {"labels": {CLUSTER_NAME: "edge"}}})),
        child(&odd, "unrelated", &[]),
        Kind::SECRET.named(&odd, "edge-apiserver-etcd-client"),
    ]);
    let lines = preflight(&odd).expect(3).json().into_iter();
    let (blocks, rest): (Vec<_>, Vec<_>) = lines.partition(|it| it["finding"] == "move-blocked");
    assert_eq!(Vec::from_iter(blocks.iter().map(|it| it.text("/name"))), ["ring", "round"]);
    assert_eq!(
        moves::left_behind(&rest),
        [
            "ConfigMap/below-unseen",
            "ConfigMap/labelled",
            "ConfigMap/ring",
            "ConfigMap/round",
            "Secret/edge-apiserver-etcd-client",
            "Widget/unseen"
        ]
    );
    assert_has(
        &admin(&plane).exec(&["preflight", "--move", "-n", "default"]).expect(1).stderr,
        &["no Cluster"],
    );

    // With the labels every host is picked, and a second owner still holds one back.
    let labels = Value::from_iter(MOVE_LABELS.map(|label| (label, "")));
    plane.merge(&metal3::host_crd(), json!({"metadata": {"labels": labels}}));
    let staying = ["BareMetalHost/racked", "Secret/racked"];
    assert_eq!(moves::left_behind(&preflight(&namespace).json()), staying);
    assert_eq!(plans().each_ref().map(warned), [staying; 2]);
}

#[test]
fn plan_and_preflight_agree_and_the_printed_commands_prepare_both_clusters() {
    let [source, target] = std::thread::scope(|scope| {
        let start = || {
            let plane = Plane::start();
            metal3::install(&plane);
            metal3::install_host_objects(&plane);
            plane
        };
        [start; 2].map(|it| scope.spawn(it)).map(|it| it.join().unwrap())
    });
    let namespace = source.namespace("fleet");
    let node = Node::create(&source, &namespace, "edge");
    let release = source.release(CONTROLLER).install();
    let controller = release.run(&[]);
    node.wait_linked(&source);
    controller.terminate();
    source.create(&owned(HARDWARE_DATA.named(&namespace, "edge"), &[node.host.reference()]));
    let service = harness::workloads::service(&namespace, "api");
    source.create(&owned(service.clone(), &[node.cluster.reference()]));
    source.merge(&node.cluster, json!({"spec": {"paused": true}}));
    source.create(&metal3::host(&metal3::HOST.named(&namespace, "reserved")).with(json!({
        "metadata": {"annotations": {"clusterctl.cluster.x-k8s.io/block-move": ""}},
        "spec": {"consumerRef": metal3::consumer_ref(&node.cluster)},
    })));

    let reported = |output: &Output, field: &str| {
        let names =
            output.json().into_iter().filter(|line| line["action"] != "patch").map(|line| {
                match field {
                    "/name" => format!("{}/{}", line.text("/resource/resource"), line.text(field)),
                    _ => {
                        let (resource, name) = line.text(field).split_once(' ').unwrap();
                        format!(
                            "{}/{}",
                            resource.split('.').next().unwrap(),
                            name.rsplit('/').next().unwrap()
                        )
                    }
                }
            });
        BTreeSet::from_iter(names)
    };
    let plan =
        |binary: Binary| reported(&binary.exec(&["plan", "-o", "json"]).expect(0), "/object");
    let mut found =
        reported(&exec(&source, &namespace, "preflight --move -o json").expect(3), "/name");
    let expected =
        ["baremetalhosts/reserved", "clusters/edge", "hardwaredata/edge", "services/api"];
    assert_eq!(Vec::from_iter(&found), expected);
    assert_eq!(plan(Binary::new(CONTROLLER).kubeconfig(source.kubeconfig())), found);
    // The chart's account cannot list Services, and goes by the labels of HardwareData's CRD.
    found.remove("services/api");
    found.insert("hardwaredata/reserved".into());
    found.insert("secrets/bmc".into());
    assert_eq!(plan(release.binary()), found);
    source.delete(&service);

    let to = |plane: &Plane| format!("--to-kubeconfig={}", plane.kubeconfig().display());
    let preflight = |plane: &Plane| {
        let kubeconfig = format!("--kubeconfig={}", source.kubeconfig().display());
        Binary::new(NAME).exec(&[
            "preflight",
            "--move",
            "-n",
            &namespace,
            "-ojson",
            &kubeconfig,
            &to(plane),
        ])
    };
    assert_has(&preflight(&source).expect(1).stderr, &["the target is the source cluster itself"]);
    // The first round's commands let more objects move, and the second mends what those need.
    for _ in 0..2 {
        for line in preflight(&target).expect(3).json() {
            let shell =
                Binary::at("/bin/sh").env("PATH", assets::program("kubectl").with_file_name(""));
            shell.home(source.folder()).exec(&["-c", line.text("/command")]).expect(0);
        }
    }
    let left = preflight(&target).expect(3);
    assert_eq!(left.json().len(), 2, "{}", left.stdout);
    assert_has(&left.stdout, &["enforces no guard", "kinship.dev/bmh-ownerref"]);
    let installed = target.release(CONTROLLER).install();
    target.create(installed.object("Deployment"));
    assert_has(&preflight(&target).expect(0).stderr, &["The target is ready."]);

    // The source has the chart's guard and rights, but no Deployment.
    let check = || exec(&source, &namespace, "check -o json");
    assert_eq!(
        Vec::from_iter(check().expect(3).json().iter().map(|it| it.text("/finding"))),
        ["no-controller"]
    );
    source.create(release.object("Deployment"));
    check().expect(0);
}
