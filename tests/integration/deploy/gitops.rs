//! What a parent chart, Argo CD and Flux need of a chart.

use harness::process::Scratch;
use harness::{Binary, Chart, Object, Value, assets, json};

fn hooks(chart: &Chart) -> Vec<Value> {
    let is_hook = |object: &Value| !object["metadata"]["annotations"]["helm.sh/hook"].is_null();
    chart.render().into_iter().filter(is_hook).collect()
}

#[test]
fn each_chart_can_be_a_conditional_subchart() {
    for chart in Chart::all() {
        let (parent, name) = (Scratch::default(), &chart.controller);
        let dependency =
            json!({"name": name, "version": "*", "condition": format!("{name}.enabled")});
        let metadata = json!({"apiVersion": "v2", "name": "p", "version": "1.0.0", "dependencies": [dependency]});
        parent.write("Chart.yaml", metadata.to_string());
        std::fs::create_dir(parent.path().join("charts")).unwrap();
        std::os::unix::fs::symlink(chart.folder(), parent.path().join("charts").join(name))
            .unwrap();
        let (home, folder) = (Scratch::default(), parent.path().display().to_string());
        let helm = Binary::at(assets::program("helm")).home(home.path());
        for is_on in [true, false] {
            let output =
                helm.exec(&["template", &folder, &format!("--set={name}.enabled={is_on}")]);
            assert_eq!(output.expect(0).stdout.contains("kind: Deployment"), is_on, "{name}");
        }
    }
}

#[test]
fn no_hook_is_cluster_scoped_and_a_value_turns_the_hook_off() {
    let mut hooked = 0;
    for chart in Chart::all() {
        let hooks = hooks(&chart);
        assert_eq!(!hooks.is_empty(), chart.takes("uninstallHook"), "{}", chart.controller);
        assert!(hooks.iter().all(|hook| !hook.namespace().is_empty()));
        if !hooks.is_empty() {
            hooked += 1;
            let without = chart.clone().values(json!({"uninstallHook": false}));
            assert_eq!(without.render(), Chart { hooks: false, ..chart }.render());
        }
    }
    assert_eq!(hooked, 4);
}

#[test]
fn the_lease_can_be_left_to_the_controller() {
    for chart in Chart::all() {
        let has_lease = |chart: Chart| chart.render().iter().any(|it| it["kind"] == "Lease");
        assert!(
            has_lease(chart.clone()) && !has_lease(chart.values(json!({"createLease": false})))
        );
    }
}
