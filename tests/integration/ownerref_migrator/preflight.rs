//! `preflight`.

use harness::process::Scratch;

use super::*;

#[test]
fn it_lists_what_an_upgrade_would_break_however_the_upgrade_is_given() {
    let (plane, scratch) = (STILL.get(), Scratch::default());
    let namespace = plane.namespace("preflight");
    let owner = plane.create(&WIDGET.named(&namespace, "owner"));
    for (name, version) in [("old", OLD), ("current", CURRENT), ("broken", UNSERVED)] {
        plane.create(&child(&namespace, name, &[at(&owner, version)]));
    }
    let crd = |versions: &[&str]| widgets().versions(versions).manifest().to_string();
    let helm = format!("\u{feff}# Source: chart\r\nkind: Secret\r\n---\r\n{}\r\n", crd(&["v2"]));
    let file = scratch.write("crds.yaml", &helm);
    scratch.write("notes.txt", "{ not a manifest");
    let run = |flags: &[&str], stdin: &str| {
        admin(&plane)
            .stdin(stdin)
            .exec(&[&["preflight", "-n", &namespace, "-o", "json"], flags].concat())
    };
    let names = |output: &Output| {
        output.json().iter().map(|line| line.text("/name").to_owned()).collect::<Vec<_>>()
    };

    for flags in [
        ["-f", file.to_str().unwrap()],
        ["-f", scratch.path().to_str().unwrap()],
        ["-f", "-"],
        ["--remove", OLD],
    ] {
        let output = run(&flags, &helm).expect(3);
        assert_eq!(names(&output), ["old"]);
        assert_has(
            &output.stderr,
            &["restart kube-controller-manager", "`fix` before", "1 other reference"],
        );
    }
    let output = run(&["-f", "-"], &crd(&["v1", "v3"])).expect(3);
    assert_eq!(names(&output), ["current", "widgets.example.com"]);

    // Each of these breaks no reference in scope, and the API server refuses it.
    let keeps = widgets().versions(&["v1", "v2"]).manifest();
    for (new, cause) in [
        (widgets().versions(&["v1", "v3"]).manifest(), "drops v2, which is still in status.stored"),
        (keeps.clone().with(json!({"spec": {"scope": "Cluster"}})), "changes spec.scope"),
        (keeps.with(json!({"spec": {"names": {"kind": "Gizmo"}}})), "changes spec.names.kind"),
    ] {
        let preflight = admin(&plane).stdin(new.to_string());
        let output = preflight.exec(&["preflight", "-n", "kube-public", "-f", "-"]).expect(3);
        assert_has(&output.stdout, &["upgrade-refused", cause, "would refuse 1 CRD"]);
        let kubectl = plane.tool("kubectl").stdin(new.to_string());
        assert_has(
            &kubectl.exec(&["apply", "--dry-run=server", "-f", "-"]).expect(1).stderr,
            &["is invalid"],
        );
    }

    let harmless = run(&["-f", "-"], &crd(&["v1", "v2", "v3"])).expect(0);
    assert!(!harmless.stderr.contains("kube-controller-manager"));
    assert_has(&run(&["--remove", "example.com/v9"], "").expect(0).stderr, &["not served now"]);

    assert_has(
        &run(&["-f", "-"], "kind: Pod\n").expect(1).stderr,
        &["no CustomResourceDefinition"],
    );
    assert_has(
        &run(&["-f", "-"], "a: b\n c: d\n").expect(1).stderr,
        &["standard input:2: invalid YAML"],
    );
    assert_has(&run(&["-f", "/dev/zero"], "").expect(1).stderr, &["/dev/zero", "limit of 64 MiB"]);
    assert_has(
        &run(&["-f", file.to_str().unwrap(), "-f", "-"], &crd(&["v1"])).expect(1).stderr,
        &["also defined at"],
    );
}
