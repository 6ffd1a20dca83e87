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
    for shell in ["bash", "zsh", "fish", "elvish", "powershell"] {
        assert_has(&run(&format!("ownerrefs completions {shell}")), &["kubectl-ownerrefs"]);
    }

    for (typed, expected) in [
        ("im", "impact"),
        ("tree --dep", "--depth"),
        ("impact --cascade o", "orphan"),
        ("check -o y", "yaml"),
        ("tree widg", "widgets.example.com"),
        ("check --include gad", "gadgets.example.com"),
        ("check -n kube-s", "kube-system"),
        ("preflight --remove exam", "example.com/v1 example.com/v2"),
        (&format!("tree -n {namespace} wg al"), "alpha also"),
        (&format!("why -n {namespace} wg/b"), "wg/beta"),
    ] {
        let answer = run(&format!("__complete ownerrefs {typed}"));
        let words: Vec<_> = answer.lines().filter(|line| !line.starts_with(':')).collect();
        assert_eq!(words.join(" "), expected, "{typed}");
    }
}
