//! What a chart tells whoever installs it.

use harness::{Chart, Value, json};

use super::PLANE;

fn notes(controller: &str, values: Value) -> String {
    let folder = Chart::new(controller).folder().display().to_string();
    let helm = PLANE.get().tool("helm").stdin(values.to_string());
    let output = helm.exec(&["install", "notes", &folder, "--dry-run", "-f-"]).expect(0);
    output.stdout.split_once("\nNOTES:\n").unwrap().1.to_owned()
}

#[test]
fn the_notes_are_true_for_each_controller() {
    for chart in Chart::all() {
        let name = &chart.controller;
        let plain = notes(name, json!({}));
        assert_eq!(
            plain.contains("CRDs"),
            !["ownerref-migrator", "delete-guard"].contains(&&**name),
            "{plain}"
        );
        assert_eq!(plain.contains("kubectl label crd"), name == "bmh-ownerref", "{plain}");
        assert_eq!(plain.contains("`helm uninstall` takes"), chart.takes("uninstallHook"));
        assert!(plain.contains("which no registry serves"), "{plain}");

        let dry = notes(name, json!({"image": {"repository": "a.example/b"}, "dryRun": true}));
        assert!(!dry.contains("localhost") && !dry.contains("`helm uninstall` takes"), "{dry}");
        let readme = std::fs::read_to_string(chart.folder().join("README.md")).unwrap();
        assert!(readme.contains(&format!("helm install {name} ")));
    }
}
