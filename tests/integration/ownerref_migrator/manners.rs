//! A kubectl user's habits.

use harness::assets::on_path;

use super::*;

/// A namespace with the Widget `owner`, and the ConfigMap `broken`, which names it wrongly.
fn broken(plane: &Plane) -> (String, Value, Value) {
    let namespace = plane.namespace("manners");
    let owner = plane.create(&WIDGET.named(&namespace, "owner"));
    let broken = plane.create(&child(&namespace, "broken", &[at(&owner, UNSERVED)]));
    (namespace, owner, broken)
}

/// What a terminal of 80 columns is sent.
fn on_terminal(plane: &Plane, variables: &str, line: &str) -> String {
    let script =
        Binary::at(on_path("script").expect("`script`, of util-linux, makes the terminal"));
    let program = admin(plane).command().get_program().display().to_string();
    let line = format!("stty cols 80 rows 24; TERM=xterm {variables} '{program}' {line}");
    script.kubeconfig(plane.kubeconfig()).exec(&["-qc", &line, "/dev/null"]).stdout
}

#[test]
fn every_command_prints_names_yaml_and_bare_rows() {
    let plane = STILL.get();
    let (namespace, owner, _) = broken(&plane);
    let run = |line: &str| exec(&plane, &namespace, line).stdout;
    for (command, names) in [
        ("check", "configmap/broken\n"),
        ("plan", "configmap/broken\n"),
        ("fix --dry-run=client", "configmap/broken\n"),
        ("impact wg/owner", "widget.example.com/owner\n"),
        ("tree cm/broken --up", "configmap/broken\nwidget.example.com/owner\n"),
    ] {
        assert_eq!(run(&format!("{command} -o name")), names, "{command}");
        let json = exec(&plane, &namespace, &format!("{command} -o json")).json();
        let yaml = harness::yaml::documents(&run(&format!("{command} -o yaml"))).unwrap();
        assert!(!json.is_empty());
        assert_eq!(yaml, json, "{command}");
    }
    for command in ["check", "check -o wide", "plan"] {
        let rows = run(&format!("{command} --no-headers"));
        assert!(rows.lines().count() == 1 && rows.contains("broken"), "{command}: {rows}");
    }
    assert_has(&run("check -o wide"), &["Widget/owner", owner.uid()]);

    let before = ["--request-timeout=5", "-n", &namespace, "check", "--request-timeout=0"];
    assert_eq!(admin(&plane).exec(&before).expect(3).stdout, run("check"));
    let whole = |flags: &[&str]| admin(&plane).exec(flags).stderr.contains("the whole cluster");
    assert!(whole(&["check"]) && !whole(&["check", "-A"]));
}

#[test]
fn a_terminal_gets_a_table_that_fits_and_the_verdict_last_and_a_pipe_its_released_columns() {
    let plane = STILL.get();
    let (namespace, owner, _) = broken(&plane);
    let check = format!("check -n {namespace}");
    let plain = on_terminal(&plane, "NO_COLOR=1", &check);
    let row = plain.lines().find(|line| line.contains("ConfigMap/broken")).expect(&plain);
    assert!(row.contains("Widget/owner") && row.trim_end().len() <= 80, "{plain}");
    assert!(!plain.contains(owner.uid()) && !plain.contains("\x1b[31m"), "{plain}");
    assert_has(plain.lines().last().unwrap(), &["1 error and 0 warnings"]);
    assert_has(&on_terminal(&plane, "env -u NO_COLOR", &check), &["\x1b[31mError"]);

    let unseen = on_terminal(&plane, "NO_COLOR=1", &format!("{check} --as=nobody"));
    assert_has(&unseen, &["not seen"]);
    assert_has(unseen.lines().last().unwrap(), &["0 errors"]);

    let piped = exec(&plane, &namespace, "check").expect(3).stdout;
    let header: Vec<_> = piped.lines().next().unwrap().split_whitespace().collect();
    assert_eq!(header.join(" "), "GROUP RESOURCE NAMESPACE NAME OWNER_UID LEVEL FINDING MESSAGE");
    assert!(!piped.contains('\x1b'));
}

#[test]
fn someone_with_rights_in_one_namespace_gets_the_answer_and_two_lines_on_the_rest() {
    let plane = STILL.get();
    let namespace = plane.namespace("viewer");
    let root = plane.create(&child(&namespace, "root", &[]));
    plane.create(&child(&namespace, "leaf", &[root.reference()]));
    let rbac = |kind| Kind("rbac.authorization.k8s.io/v1", kind).named(&namespace, "view");
    let rule = json!({"apiGroups": [""], "resources": ["configmaps"], "verbs": ["get", "list"]});
    plane.create(&rbac("Role").with(json!({"rules": [rule]})));
    plane.create(&rbac("RoleBinding").with(json!({
        "roleRef": {"kind": "Role", "name": "view"}, "subjects": [{"kind": "Group", "name": "devs"}],
    })));
    plane.settle_rbac();
    let run = |line: &str| exec(&plane, &namespace, &format!("{line} --as=dev --as-group=devs"));

    for (command, answer) in [
        ("tree cm/root", "ConfigMap/leaf"),
        ("impact cm/root", "leaf"),
        ("why cm/leaf", "leaf"),
        ("check", "in 2 objects"),
    ] {
        let output = run(command).expect(1);
        assert_has(&output.stdout, &[answer]);
        assert_has(&output.stderr, &["forbidden to list secrets", "--show-unseen"]);
        assert!(output.stderr.lines().count() <= 2, "{command}: {}", output.stderr);
        assert!(run(&format!("{command} --show-unseen")).stderr.lines().count() > 10);
        run(&format!("{command} --include=configmaps")).expect(0);
    }
    assert_eq!(run("tree --up cm/leaf").expect(0).stderr, "");
    let stranger = exec(&plane, &namespace, "tree --up cm/leaf --as=dev").expect(1);
    assert_has(&stranger.stderr, &["forbidden"]);
}

#[test]
fn a_server_dry_run_meets_admission_and_stores_nothing() {
    let plane = STILL.get();
    let (namespace, _, broken) = broken(&plane);
    let leaked = plane.create(&child(&namespace, "leaked", &[ghost("gone").reference()]));
    let fix = |how| {
        let collect = "--collect=stalled --collect-resources=configmaps";
        exec(&plane, &namespace, &format!("fix {collect} --dry-run={how}"))
    };
    let output = fix("server").expect(0);
    assert_has(&output.stdout, &["patch", "delete"]);
    assert_has(&output.stderr, &["would take 2 writes"]);
    assert_untouched(&plane, &[&broken, &leaked]);

    refuse(&plane, &namespace, "DELETE");
    fix("client").expect(0);
    assert_has(&fix("server").expect(1).stderr, &["frozen for the holidays"]);
    assert_untouched(&plane, &[&broken, &leaked]);
}
