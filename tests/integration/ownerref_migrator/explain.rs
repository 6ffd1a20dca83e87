//! `tree` and `why`.

use harness::Propagation;
use harness::migrator::{controlling, owned};

use super::*;

#[test]
fn tree_foretells_what_the_real_collector_does() {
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
    assert_has(&up, &["└─ ConfigMap/broken", "   └─ Widget/root  [keep: unserved-version]"]);

    plane.delete(&root);
    plane.wait_gone(&leaf);
    plane.wait(&shared, "it loses one owner", |shared| shared.owners() == [other.reference()]);
    plane.wait_for_collector();
    assert_untouched(&plane, &[&broken, &behind]);
}

/// Runs the command that follows the line with `lead`, in a shell, as a person would.
fn paste(plane: &Plane, story: &str, lead: &str) {
    let command = story.lines().skip_while(|line| !line.contains(lead)).nth(1).expect(story);
    let command = if command.contains(" fix ") {
        format!("{command} --yes --grace=0s")
    } else {
        command.to_owned()
    };
    let programs =
        [harness::assets::program("kubectl"), admin(plane).command().get_program().into()];
    let path =
        std::env::join_paths(programs.iter().map(|program| program.parent().unwrap())).unwrap();
    let shell =
        Binary::at("/bin/sh").kubeconfig(plane.kubeconfig()).home(plane.folder()).env("PATH", path);
    shell.exec(&["-c", &command]).expect(0);
}

#[test]
fn why_leads_to_the_blocking_object_and_its_commands_work() {
    let plane = STILL.get();
    let namespace = plane.namespace("why");
    let why = |object: &str| exec(&plane, &namespace, &format!("why {object}")).expect(0).stdout;
    let root = plane.create(&WIDGET.named(&namespace, "root"));
    let middle =
        plane.create(&owned(WIDGET.named(&namespace, "middle"), &[controlling(root.reference())]));
    let role = Kind("rbac.authorization.k8s.io/v1", "Role").named(&namespace, "it's;$(odd)");
    let leaf = plane.create(&owned(role, &[controlling(at(&middle, UNSERVED))]));
    let held = child(&namespace, "held", &[controlling(middle.reference())]);
    let held = plane.create(&held.with(json!({"metadata": {"finalizers": ["example.com/slow"]}})));
    assert_has(
        &why("cm/held"),
        &[
            "is not being deleted",
            "It has no owner",
            &format!("widgets.example.com {namespace}/root"),
        ],
    );

    plane.delete(&held);
    plane.delete_with(&root, Propagation::Foreground);
    plane.delete_with(&middle, Propagation::Foreground);
    let story = why("wg/root");
    assert_has(
        &story,
        &[
            "has been terminating",
            "waits for 2 dependents",
            "unserved-version",
            "The finalizer example.com/slow",
        ],
    );
    paste(&plane, &story, "To mend it");
    assert_eq!(harness::migrator::versions(&plane.get(&leaf)), [CURRENT]);
    paste(&plane, &story, "gone for good");
    assert!(!plane.exists(&held));

    for stuck in [&leaf, &middle, &root] {
        if plane.exists(stuck) {
            paste(&plane, &why("wg/root"), "restart kube-controller-manager");
        }
        assert!(!plane.exists(stuck));
    }

    let owner = plane.create(&WIDGET.named(&namespace, "owner"));
    let role = Kind("rbac.authorization.k8s.io/v1", "Role").named(&namespace, "it's;$(odd)");
    let miskinded = plane.create(&owned(role, &[owner.reference().with(json!({"kind": "Gizmo"}))]));
    paste(&plane, &why("role/it's;$(odd)"), "To mend it");
    assert_eq!(plane.get(&miskinded).owners(), [owner.reference()]);
}
