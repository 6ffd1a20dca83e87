//! `impact`, `why` and `delete` beside the guard.

use harness::migrator::PLUGIN;
use harness::protection::protected;
use harness::{Binary, Object, json};

use super::{config_map, install, stage};

#[test]
fn each_command_names_the_protected_object_behind_a_refusal() {
    let (plane, namespace) = stage();
    let release = install(&plane, &namespace, json!({}));
    let controller = release.run(&[]);
    let plugin = |words: &str| {
        let words = Vec::from_iter(words.split(' ').chain(["-n", namespace.name()]));
        Binary::new(PLUGIN).kubeconfig(plane.kubeconfig()).exec(&words)
    };
    let [owner, a, b] =
        ["owner", "a", "b"].map(|it| plane.create(&config_map(&namespace, it, &[])));
    let data = plane.create(&protected(config_map(&namespace, "data", &[&owner])));
    let mut shared = config_map(&namespace, "shared", &[&a, &b]);
    shared["metadata"]["ownerReferences"][1]["blockOwnerDeletion"] = true.into();
    let shared = plane.create(&protected(shared));
    plane.wait_refused(&owner);
    plane.wait_event(&shared, "Protected");

    let cause = format!("would take the protected {}", data.title());
    for command in ["impact cm/owner", "delete cm/owner --yes"] {
        let answer = plugin(command).expect(3);
        let said = [answer.stdout, answer.stderr]
            .concat()
            .split_whitespace()
            .collect::<Vec<_>>()
            .join(" ");
        assert!(said.contains(&cause) && said.contains("--cascade=orphan"), "{said}");
    }
    assert!(plugin("impact cm/data").expect(3).stdout.contains("delete-guard protects it"));
    let orphaning = plugin("impact cm/owner --cascade=orphan").expect(0).stdout;
    assert!(!orphaning.contains("ValidatingAdmissionPolicy"), "{orphaning}");
    assert!(plane.exists(&owner));

    controller.freeze();
    plane.delete(&a);
    plane.delete_with(&b, harness::Propagation::Foreground);
    let refusal = format!("{} is protected", shared.title());
    harness::eventually("the garbage collector is refused", || {
        plane.collector_log().contains(&refusal)
    });
    let why = plugin("why cm/b -o json").expect(0).json().remove(0);
    assert!(why.to_string().contains(r#""reason":"Protected""#), "{why}");
    assert!(plugin("why cm/b").stdout.contains(&shared.title()));
}
