//! Helm and a real API server, with no node. `cargo xtask e2e` runs the pods.

use harness::{Chart, Kind, Object, Plane, json};

#[test]
fn all_charts_install_together_twice_as_restricted_pods_and_leave_only_the_guard() {
    let plane = Plane::start();
    let restricted = json!({"pod-security.kubernetes.io/enforce": "restricted"});
    plane.create(
        &Kind::NAMESPACE.named("", "kinship").with(json!({"metadata": {"labels": restricted}})),
    );
    let helm = plane.tool("helm");

    let mut releases = Vec::new();
    for (scope, chart) in [plane.namespace("a"), plane.namespace("b")]
        .iter()
        .flat_map(|scope| Chart::all().into_iter().map(move |chart| (scope, chart)))
    {
        let off = json!({"enabled": false});
        let mut chart =
            chart.with_everything().values(json!({"serviceMonitor": off, "alerts": off}));
        if chart.takes("namespaces") {
            chart = chart.values(json!({"namespaces": [scope]}));
        }
        let (name, folder) =
            (format!("{scope}-{}", chart.controller), chart.folder().display().to_string());
        let install = helm.clone().stdin(chart.values.to_string());
        let notes = install.exec(&["install", &name, &folder, "-n", "kinship", "-f-"]).expect(0);
        assert!(notes.stdout.contains(&format!("rollout status deployment/{name}")));
        releases.push(name);

        for template in chart.render().iter().filter_map(|object| object.pointer("/spec/template"))
        {
            let pod = Kind("v1", "Pod").named("kinship", "pod").with(template.clone());
            let path = "/api/v1/namespaces/kinship/pods?dryRun=All&fieldValidation=Strict";
            plane.raw("POST", path, Some(&pod)).unwrap();
        }
    }

    let leftovers =
        || Chart::all().iter().flat_map(|c| plane.leftovers(&c.controller)).collect::<Vec<_>>();
    assert!(leftovers().len() > releases.len());
    let mut uninstall = vec!["uninstall", "--no-hooks", "-n", "kinship"];
    uninstall.extend(releases.iter().map(String::as_str));
    helm.exec(&uninstall).expect(0);
    assert_eq!(leftovers(), [""; 0]);
}
