//! A narrowed migrator watches just what its chart grants.

use harness::migrator::{self, NAME, at, owned, versions};
use harness::{Chart, Crd, Kind, Object, Plane, json};

#[test]
fn include_picks_among_what_is_granted() {
    let includes = |include: &[&str]| {
        let values = json!({
            "apiGroups": ["x.io", "a.x.io", "ax.io", "core"], "apiResources": ["jobs.batch"],
            "include": include,
        });
        let objects = Chart::new(NAME).values(values).render();
        let deployment = objects.iter().find(|it| it["kind"] == "Deployment").unwrap();
        let arguments = deployment.items("/spec/template/spec/containers/0/args").iter();
        Vec::from_iter(arguments.filter_map(|it| it.as_str()?.strip_prefix("--include="))).join(" ")
    };
    assert_eq!(includes(&[]), "x.io/* a.x.io/* ax.io/* core/* jobs.batch");
    assert_eq!(includes(&["*.x.io"]), "x.io/*.x.io a.x.io/*.x.io");
    assert_eq!(includes(&["pods", "b.x.io", "*.batch"]), "core/pods x.io/b.x.io jobs.batch");
    // The user may have granted it, and an empty list would mean everything.
    assert_eq!(includes(&["*.apps"]), "*.apps");
}

#[test]
fn the_values_for_cluster_api_mend_its_control_plane_and_secrets_and_raise_no_alert() {
    let plane = Plane::start();
    let provider = |group: &str, kind, plural| {
        Crd::new(&format!("{group}.cluster.x-k8s.io"), kind, plural)
            .versions(&["v1beta1", "v1beta2"])
    };
    plane.install(&migrator::cluster_api());
    plane.install(&[
        provider("controlplane", "KubeadmControlPlane", "kubeadmcontrolplanes"),
        provider("addons", "ClusterResourceSet", "clusterresourcesets"),
        provider("ungranted", "Stranger", "strangers"),
    ]);
    let namespace = plane.namespace("fleet");
    let [cluster, rest @ ..] = migrator::cluster_tree(&plane, &namespace, "v1beta1");
    let under = |owner: &harness::Value, object| {
        let old = owner.text("/apiVersion").replace("v1beta2", "v1beta1");
        plane.create(&owned(object, &[at(owner, &old)]))
    };
    let control_plane = Kind("controlplane.cluster.x-k8s.io/v1beta2", "KubeadmControlPlane");
    let control_plane = under(&cluster, control_plane.named(&namespace, "prod"));
    let authority = under(&control_plane, Kind::SECRET.named(&namespace, "prod-ca"));
    let set = Kind("addons.cluster.x-k8s.io/v1beta2", "ClusterResourceSet");
    let set = plane.create(&set.named(&namespace, "cni"));
    let addon = under(&set, Kind::CONFIG_MAP.named(&namespace, "cni"));
    let foreign = plane.create(&Kind("v1", "ServiceAccount").named(&namespace, "foreign"));
    under(&foreign, Kind::SECRET.named(&namespace, "foreign"));

    let file = Chart::new(NAME).folder().join("values-cluster-api.yaml");
    let values = harness::yaml::documents(&std::fs::read_to_string(file).unwrap()).unwrap();
    let release = plane.release(NAME).values(values[0].clone()).install();
    let controller = release.run(&["--audit-interval=2s"]);
    for object in rest.iter().chain([&control_plane, &authority, &addon]) {
        plane.wait(object, "its reference is current", |it| versions(it)[0].ends_with("/v1beta2"));
    }
    controller.wait_metric("kinship_audit_timestamp_seconds", &[], |time| time > 0.0);
    for metric in ["kinship_sources_failing", "kinship_keys_failing", "kinship_audit_unseen"] {
        assert_eq!(controller.metric(metric, &[]), 0.0, "{metric}: {:#?}", controller.logs());
    }
    assert_eq!(controller.logged(&[("reason", "Forbidden")]), [] as [harness::Value; 0]);
}

#[test]
fn values_that_name_a_scope_get_no_default_one() {
    let groups = |values: harness::Value| {
        let objects = Chart::new(NAME).values(values).render();
        let rules = objects.iter().flat_map(|it| it.items("/rules"));
        let patching = rules.filter(|it| it.items("/verbs").contains(&json!("patch")));
        Vec::from_iter(patching.flat_map(|it| it.items("/apiGroups").to_vec()))
    };
    assert!(!groups(json!({"dryRun": false, "rewrite": "broken"})).contains(&json!("*")));
    for values in [
        json!({"apiGroups": ["*"]}),
        json!({"include": ["*.example.com"]}),
        json!({"ownerGroups": ["example.com"]}),
        json!({"namespaces": ["shop"]}),
    ] {
        let groups = groups(values);
        assert!(
            groups.contains(&json!("*")) && !groups.contains(&json!("metal3.io")),
            "{groups:?}"
        );
    }
}

#[test]
fn the_default_scope_covers_metal3_and_can_neither_read_a_secret_nor_shed_its_policy() {
    let plane = Plane::start();
    plane.install(&migrator::cluster_api());
    let hosts = Crd::new("metal3.io", "HostFirmwareSettings", "hostfirmwaresettings");
    plane.install(&[hosts.versions(&["v1"])]);
    let namespace = plane.namespace("fleet");
    let [cluster, ..] = migrator::cluster_tree(&plane, &namespace, "v1beta1");
    let old = [at(&cluster, "cluster.x-k8s.io/v1beta1")];
    let dependents = [Kind("metal3.io/v1", "HostFirmwareSettings"), Kind::CONFIG_MAP]
        .map(|kind| plane.create(&owned(kind.named(&namespace, "a"), &old)));

    let release = plane.release(NAME).values(json!({"apiGroups": []})).install();
    let controller = release.run(&["--audit-interval=2s"]);
    for object in &dependents {
        plane.wait(object, "its reference is current", |it| versions(it)[0].ends_with("/v1beta2"));
    }
    controller.wait_metric("kinship_audit_timestamp_seconds", &[], |time| time > 0.0);
    for metric in ["kinship_sources_failing", "kinship_keys_failing", "kinship_audit_unseen"] {
        assert_eq!(controller.metric(metric, &[]), 0.0, "{metric}: {:#?}", controller.logs());
    }
    assert_eq!(controller.logged(&[("level", "WARN")]), [] as [harness::Value; 0]);
    let is_scope = |line: &harness::Value| line.text("/message").starts_with("covering cluster.");
    assert!(controller.logs().iter().any(is_scope), "{:#?}", controller.logs());

    let user = format!("--as={}", release.user());
    for (question, answer) in [
        (["patch", "configmaps"], "yes"),
        (["get", "secrets"], "no"),
        (["list", "secrets"], "no"),
        (["watch", "secrets"], "no"),
        (["delete", "validatingadmissionpolicies"], "no"),
        (["patch", "validatingadmissionpolicybindings"], "no"),
    ] {
        let output =
            plane.tool("kubectl").exec(&[&["auth", "can-i", "-A", &user], &question[..]].concat());
        assert_eq!(output.stdout.trim(), answer, "{question:?}");
    }
}
