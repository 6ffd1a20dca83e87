//! The files that `cargo install` makes, as the real kubectl finds them.

use super::*;

#[test]
fn kubectl_runs_the_plugin_and_completes_its_commands_flags_kinds_and_names() {
    let plane = STILL.get();
    let namespace = plane.namespace("complete");
    for name in ["alpha", "also", "beta"] {
        plane.create(&WIDGET.named(&namespace, name));
    }
    let kubectl = plane.tool("kubectl").env("PATH", harness::target().join("debug"));
    let run = |line: &str| kubectl.exec(&line.split(' ').collect::<Vec<_>>()).expect(0).stdout;
    assert_has(&run(&format!("ownerrefs -n {namespace} tree wg/beta")), &["Widget/beta"]);
    assert_has(&run("ownerrefs --help"), &["Usage: kubectl ownerrefs"]);
    assert_has(&run("ownerrefs check --help"), &["Usage: kubectl ownerrefs check"]);
    assert_has(&run("ownerrefs --version"), &["kubectl-ownerrefs 0."]);
    for shell in ["bash", "zsh", "fish", "elvish", "powershell"] {
        assert_has(&run(&format!("ownerrefs completions {shell}")), &["kubectl-ownerrefs"]);
    }

    for (typed, expected) in [
        ("", "check completions delete fix impact preflight tree why"),
        ("im", "impact"),
        ("tree --dep", "--depth"),
        ("impact --cascade o", "orphan"),
        ("check -o y", "yaml"),
        ("tree widg", "widgets.example.com"),
        ("check --include gad", "gadgets.example.com"),
        ("check -n kube-s", "kube-system"),
        ("tree -n kube-s", "kube-system"),
        ("preflight --remove exam", "example.com/v1 example.com/v2"),
        (&format!("tree -n {namespace} wg al"), "alpha also"),
        (&format!("why -n {namespace} wg/b"), "wg/beta"),
    ] {
        // The plugin offers nothing if a busy API server takes over five seconds to answer.
        harness::eventually_eq(&format!("`{typed}` is completed"), expected, || {
            let answer = run(&format!("__complete ownerrefs {typed}"));
            Vec::from_iter(answer.lines().filter(|line| !line.starts_with(':'))).join(" ")
        });
    }
}

#[test]
fn each_program_says_where_the_commands_of_the_other_are() {
    for (program, line, expected) in [
        (NAME, "impact ns/shop --cascade=orphan", "run `kubectl ownerrefs impact`"),
        (NAME, "-n shop tree cm/a", "run `kubectl ownerrefs tree`"),
        (NAME, "--as someone why --help", "run `kubectl ownerrefs why`"),
        (PLUGIN, "run --leader-elect", "run `ownerref-migrator run`"),
        (PLUGIN, "plan", "run `ownerref-migrator plan`"),
    ] {
        let output = Binary::new(program).exec(&Vec::from_iter(line.split(' '))).expect(2);
        assert_has(&output.stderr, &[expected]);
    }
    // A flag's value is no command.
    Binary::new(NAME).exec(&["-n", "tree", "check", "--help"]).expect(0);
}
