//! The operators' rules cost no request on a cluster that has none of those operators.

use harness::workloads::{deployment, service, with_finalizers};
use harness::{Crd, Proxy};

use super::*;

/// Creates a namespace whose objects have the labels, annotations and finalizers that the rules
/// look for, each after this prefix. Its Secret is stuck.
fn populate(plane: &Plane, prefix: &str) -> String {
    let namespace = plane.namespace("reads");
    let marks =
        |keys: &[&str]| Value::from_iter(keys.iter().map(|it| (format!("{prefix}{it}"), "apps")));
    let metadata = json!({"metadata": {
        "labels": marks(&["kustomize.toolkit.fluxcd.io/name", "cluster.x-k8s.io/cluster-name"]),
        "annotations": marks(&["argocd.argoproj.io/tracking-id", "hypershift.openshift.io/nodePool"]),
    }});
    let create = |object: Value, finalizer: &str| {
        plane.create(&with_finalizers(
            object.with(metadata.clone()),
            &[&format!("{prefix}{finalizer}")],
        ))
    };
    let owner = create(deployment(&namespace, "web"), "example.com/hold");
    create(service(&namespace, "web"), "example.com/hold");
    let secret =
        harness::migrator::owned(Kind::SECRET.named(&namespace, "bmc"), &[owner.reference()]);
    plane.delete(&create(secret, "baremetalhost.metal3.io/secret"));
    namespace
}

#[test]
fn impact_tree_and_why_send_no_request_for_an_operator_that_is_not_installed() {
    let plane = Plane::start();
    let (marked, plain) = (populate(&plane, ""), populate(&plane, "not-"));
    let requests = |namespace: &str| {
        let proxy = Proxy::start(&plane);
        let mut config: Value =
            serde_json::from_slice(&std::fs::read(plane.kubeconfig()).unwrap()).unwrap();
        config["clusters"][0]["cluster"]["server"] = proxy.url().into();
        let path = plane.folder().join("through-proxy");
        std::fs::write(&path, config.to_string()).unwrap();
        let whole = format!("impact ns/{namespace}");
        for line in [&whole, "impact deploy/web", "tree deploy/web", "why --stuck-after=0s"] {
            let arguments = Vec::from_iter(line.split(' ').chain(["-n", namespace]));
            let output = Binary::new(PLUGIN).kubeconfig(&path).exec(&arguments);
            assert_has(&output.stdout, &["bmc"]);
        }
        let calls = proxy.calls().into_iter().filter(|it| !it.resource.is_empty());
        let mut calls = Vec::from_iter(calls.map(|it| {
            assert!(it.succeeded(), "{} of {} is not served", it.resource, it.group);
            format!("{} {} {} {}", it.verb, it.resource, it.namespace, it.name)
                .replace(namespace, "here")
                .replace(&marked, "there")
                .replace(&plain, "there")
        }));
        calls.sort();
        calls
    };
    assert_eq!(requests(&marked), requests(&plain));

    // With the operator's type, the same objects do cost requests.
    plane.install(&[Crd::new("metal3.io", "BareMetalHost", "baremetalhosts").stand_in()]);
    assert!(requests(&marked).len() > requests(&plain).len());
}
