//! `tree`.

use super::*;

#[test]
fn tree_predicts_what_the_real_collector_does() {
    let plane = PLANE.get();
    let namespace = plane.namespace("fate");
    let [root, other] = ["root", "other"].map(|name| plane.create(&WIDGET.named(&namespace, name)));
    let map = |name, references: &[Value]| plane.create(&child(&namespace, name, references));
    let middle = map("middle", &[root.reference()]);
    let leaf = map("leaf", &[middle.reference(), root.reference()]);
    let shared = map("shared", &[middle.reference(), other.reference()]);
    let broken = map("broken", &[at(&root, UNSERVED)]);
    let behind = map("behind", &[broken.reference()]);

    let expected = format!(
        "Widget/root in {namespace}
├─ ConfigMap/broken  [leak: the collector cannot follow its reference to {UNSERVED} Widget]
│  └─ ConfigMap/behind  [leak: with ConfigMap/broken]
├─ ConfigMap/leaf  [collect]
└─ ConfigMap/middle  [collect]
   ├─ ConfigMap/leaf  [collect] (see above)
   └─ ConfigMap/shared  [keep: owned by Widget/other]

Deleting the root would collect 2, keep 1 and leak 2.
"
    );
    for name in ["wg/root", "Widget.v1.example.com/root", "widgets root"] {
        assert_eq!(exec(&plane, &namespace, &format!("tree {name}")).expect(0).stdout, expected);
    }
    let json = exec(&plane, &namespace, "tree wg/root -o json").expect(0).json().remove(0);
    assert_eq!((json.items("/nodes").len(), json.items("/edges").len()), (6, 6));
    assert_has(
        &exec(&plane, &namespace, "tree wg/root -o dot").expect(0).stdout,
        &["digraph", "n0 -> n1;"],
    );
    assert_has(
        &exec(&plane, &namespace, "tree wg/root -o mermaid").expect(0).stdout,
        &["flowchart", "n0 --> n1"],
    );
    let up = exec(&plane, &namespace, "tree cm/behind --up").expect(0).stdout;
    assert_has(&up, &["└─ ConfigMap/broken", "   └─ Widget/root  [unserved-version]"]);
    assert!(!up.contains("keep"), "an owner has no fate:\n{up}");

    plane.delete(&root);
    plane.wait_gone(&leaf);
    plane.wait(&shared, "it loses one owner", |shared| shared.owners() == [other.reference()]);
    plane.wait_for_collector();
    assert_untouched(&plane, &[&broken, &behind]);
}

#[test]
fn tree_shows_readiness_and_age_takes_several_roots_and_stops_at_a_depth() {
    let plane = STILL.get();
    let namespace = plane.namespace("depth");
    let [root, _] = ["root", "lone"].map(|name| plane.create(&child(&namespace, name, &[])));
    let pod = harness::migrator::owned(workloads::pod(&namespace, "web"), &[root.reference()]);
    let unready = json!({"type": "Ready", "status": "False", "reason": "Starting"});
    let pod = plane.create_with_status(&pod.with(json!({"status": {"conditions": [unready]}})));
    plane.create(&child(&namespace, "leaf", &[pod.reference()]));

    let wide = exec(&plane, &namespace, "tree cm root lone --depth=1 -o wide").expect(0).stdout;
    assert_has(&wide, &["Pod/web (not ready: Starting, ", "s)  [collect] (+1 not shown)"]);
    assert_has(&wide, &["\nConfigMap/lone in", "Deleting the roots would collect 2,"]);
    assert!(!wide.contains("leaf"), "{wide}");

    let tree = admin(&plane).env("KINSHIP_OUTPUT", "table");
    let piped = tree.exec(&["tree", "cm/root", "-n", &namespace]).expect(0).stdout;
    assert_has(&piped, &["└─ Pod/web  [collect]\n   └─ ConfigMap/leaf  [collect]\n"]);
}
