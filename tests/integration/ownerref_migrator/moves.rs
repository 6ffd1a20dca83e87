//! `preflight --move`, and the same warnings in `bmh-ownerref plan`. `cargo xtask interop` holds
//! them to the real clusterctl.

use bmh_ownerref::api::{CLUSTER_NAME, MOVE_LABELS};
use harness::dumps::{Everything, pack};
use harness::metal3::{self, CONTROLLER, Node, moves};
use harness::migrator::{NAME, WIDGET, child, owned, widgets};
use harness::{Binary, Kind, Object, Output, Plane, Value, json};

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
    assert_eq!(
        moves::left_behind(&preflight(&odd).expect(3).json()),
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
