//! What every chart renders, with no cluster.

use std::collections::BTreeMap;

use harness::{Binary, Chart, Object, Value, json};

fn of_kind<'a>(objects: &'a [Value], kind: &'a str) -> impl Iterator<Item = &'a Value> {
    objects.iter().filter(move |object| object["kind"] == kind)
}

/// The verbs other than reads that the roles of this kind grant.
fn write_verbs<'a>(objects: &'a [Value], kind: &'a str) -> Vec<&'a str> {
    let rules = of_kind(objects, kind).flat_map(|role| role.items("/rules"));
    let verbs = rules.flat_map(|rule| rule.items("/verbs")).filter_map(Value::as_str);
    verbs.filter(|verb| !["get", "list", "watch"].contains(verb)).collect()
}

/// The objects, without any rule for Kinship's own types, which are cluster-scoped.
fn without_own_types(objects: &[Value]) -> Vec<Value> {
    let mut objects = objects.to_vec();
    for rules in objects.iter_mut().filter_map(|it| it.get_mut("rules")?.as_array_mut()) {
        rules.retain(|rule| rule["apiGroups"] != json!(["kinship.dev"]));
    }
    objects
}

fn arguments(workload: &Value) -> Vec<&str> {
    let arguments = workload.items("/spec/template/spec/containers/0/args");
    arguments.iter().map(|argument| argument.as_str().unwrap()).collect()
}

#[test]
fn rendering_is_repeatable_and_asks_no_cluster() {
    for chart in Chart::all() {
        let chart = Chart { hooks: false, ..chart.with_everything() };
        let objects = chart.render();
        assert_eq!(objects, chart.render());
        // Applied as a plain manifest, the hook would uninstall what has just been installed.
        assert!(!objects.iter().any(|object| object.name().contains("uninstall")));
        let folder = chart.folder().display().to_string();
        Binary::at("grep").exec(&["-rE", r"\{\{[^}]*\blookup\b", &folder]).expect(1);
    }
}

#[test]
fn a_misspelt_or_mistyped_value_is_refused_by_name() {
    for chart in Chart::all() {
        for (values, name) in [
            (json!({"dryrun": true}), "dryrun"),
            (json!({"dryRun": "true"}), "dryRun"),
            (json!({"image": {"tags": "1"}}), "tags"),
            (json!({"maxDeletes": -1}), "maxDeletes"),
        ] {
            let complaint = chart.clone().values(values).try_render().unwrap_err();
            assert!(complaint.contains(name), "{}: {complaint}", chart.controller);
        }
    }
}

#[test]
fn a_dry_run_is_granted_no_write() {
    for chart in Chart::all() {
        let objects = chart.with_everything().values(json!({"dryRun": true})).render();
        assert_eq!(
            [write_verbs(&objects, "Role"), write_verbs(&objects, "ClusterRole")].concat(),
            [""; 0]
        );
        let deployment = of_kind(&objects, "Deployment").next().unwrap();
        assert!(arguments(deployment).contains(&"--dry-run"));
        assert!(!arguments(deployment).contains(&"--leader-elect"));
        assert_eq!(deployment["spec"]["replicas"], 1);
    }
}

#[test]
fn with_namespaces_it_may_write_only_there() {
    for chart in Chart::all().into_iter().filter(|chart| chart.takes("namespaces")) {
        let objects = chart.with_everything().values(json!({"namespaces": ["a", "123"]})).render();
        assert_eq!(write_verbs(&without_own_types(&objects), "ClusterRole"), [""; 0]);
        for namespace in ["a", "123"] {
            assert!(of_kind(&objects, "RoleBinding").any(|role| role.namespace() == namespace));
        }
    }
}

#[test]
fn releases_share_no_object_that_one_of_them_would_remove() {
    let mut owners = BTreeMap::new();
    for chart in Chart::all() {
        let scope =
            if chart.takes("namespaces") { json!({"namespaces": ["a"]}) } else { json!({}) };
        let chart = chart.with_everything().values(scope);
        let long = "a-release-whose-name-is-as-long-as-helm-allows-it-";
        for (release, namespace) in [
            ("one", "a"),
            ("two", "a"),
            ("one", "b"),
            (&format!("{long}one"), "a"),
            (&format!("{long}onx"), "a"),
        ] {
            let chart =
                Chart { release: release.into(), namespace: namespace.into(), ..chart.clone() };
            for object in chart.render() {
                let kept = object["metadata"]["annotations"]["helm.sh/resource-policy"] == "keep"
                    || object["kind"] == "CustomResourceDefinition";
                let earlier = owners.insert(object.title(), chart.controller.clone());
                assert!(kept || earlier.is_none(), "{earlier:?} also has {}", object.title());
            }
        }
    }
}

#[test]
fn the_binary_takes_every_flag_that_its_chart_passes() {
    for chart in Chart::all() {
        let mut values = json!({"concurrency": 2, "qps": 0.5, "burst": 1_000_000, "maxDeletes": 0});
        if chart.takes("selector") {
            values = values.with(json!({"namespaces": ["a", "b"], "selector": "a in (b,c), !d"}));
        }
        if chart.controller == "ownerref-migrator" {
            values = values.with(json!({
                "apiGroups": ["core", "apps"], "exclude": ["pods.core"], "ownerGroups": ["apps"],
                "rewrite": "all", "auditInterval": "1h",
                "collect": {"mode": "stalled", "resources": ["*.apps"], "grace": "5m"},
            }));
        }
        let objects = chart.clone().with_everything().values(values).render();
        let deployment = of_kind(&objects, "Deployment").next().unwrap();
        assert!(arguments(deployment).contains(&"--max-deletes=0"));
        for workload in of_kind(&objects, "Job").chain([deployment]) {
            let mut arguments = arguments(workload);
            arguments.retain(|argument| !argument.starts_with("--listen"));
            // Wrong usage would be 2. With no cluster and no vCenter credentials, it gets no further.
            Binary::new(&chart.controller).exec(&arguments).expect(1);
        }
    }
}

#[test]
fn each_alert_has_a_section_in_the_manual() {
    let manual = std::fs::read_to_string(harness::root().join("docs/operations.md")).unwrap();
    for chart in Chart::all() {
        let objects = chart.with_everything().render();
        let rules =
            of_kind(&objects, "PrometheusRule").next().unwrap().items("/spec/groups/0/rules");
        assert!(!rules.is_empty());
        for alert in rules.iter().map(|rule| rule.text("/alert")) {
            assert!(manual.contains(&format!("\n### {alert}\n")), "{alert} has no section");
        }
    }
}
