//! `delete --helm`, beside the real Helm.

use std::path::{Path, PathBuf};

use harness::assets;

use super::*;

fn helm(shop: &Shop, program: &Path) -> Binary {
    Binary::at(program).kubeconfig(shop.plane.kubeconfig()).home(shop.plane.folder())
}

fn is_helm_4(program: &Path) -> bool {
    Binary::at(program).exec(&["version", "--short"]).stdout.starts_with("v4.")
}

/// Makes a Helm release of the shop's objects and the `others`, and gives the plugin with Helm on its PATH.
fn release(shop: &Shop, program: &Path, others: &[Value]) -> Binary {
    let folder = shop.plane.folder().join(format!("{}-chart", shop.name));
    let objects = shop.operator.parts.iter().chain([&shop.database]).chain(others);
    let templates = objects.map(|object| {
        let mut plain = object.clone();
        plain["metadata"] = json!({"name": object.name()});
        (format!("templates/{}.yaml", object.kind().1), plain.to_string())
    });
    let chart = ("Chart.yaml".into(), "{apiVersion: v2, name: shop, version: 1.0.0}".into());
    harness::dumps::write(&templates.chain([chart]).collect(), &folder);
    let install =
        ["install", "shop", folder.to_str().unwrap(), "-n", &shop.name, "--take-ownership"];
    // Helm 4 applies on the server, where the test's own fields would conflict with it.
    let force = Vec::from_iter(is_helm_4(program).then_some("--force-conflicts"));
    helm(shop, program).exec(&[&install[..], &force].concat()).expect(0);
    // Over TLS, as Helm sends no token otherwise.
    let plugin = shop.plugin().kubeconfig(shop.plane.kubeconfig()).home(shop.plane.folder());
    plugin.env("PATH", program.parent().unwrap()).env("HELM_KUBECONTEXT", "another")
}

fn uninstall(shop: &Shop, plugin: &Binary) -> Output {
    plugin.exec(&["delete", "--helm=shop", "-n", &shop.name, "--yes", "--timeout=0"])
}

fn is_installed(shop: &Shop, program: &Path) -> bool {
    helm(shop, program).exec(&["status", "shop", "-n", &shop.name]).code == 0
}

/// Helm could not uninstall the release if a stage had taken the CRD, whose conversion needs the Service.
fn goes_after_its_database(program: &Path) {
    with_own_crd(|shop, crd| {
        let server = shop.plane.create(&service(&shop.name, "database-operator"));
        let client = json!({"service": {"namespace": shop.name, "name": server.name()}});
        let webhook = json!({"conversionReviewVersions": ["v1"], "clientConfig": client});
        let conversion =
            json!({"spec": {"conversion": {"strategy": "Webhook", "webhook": webhook}}});
        shop.plane.merge(&crd, conversion.clone());
        let plugin = release(shop, program, &[server, crd.clone().with(conversion)]);
        let parts = ["Stage 2 of 2: helm uninstall shop", "Deleted 8 objects, as planned."];
        assert_says(uninstall(shop, &plugin), 0, &parts);
        assert_eq!(shop.operator.cleaned_up(), ["orders"]);
        assert!(!shop.plane.exists(&crd) && !is_installed(shop, program));
    });
}

fn stays_if_it_changes(program: &Path) {
    let shop = shop();
    let plugin = release(&shop, program, &[]);
    let owner = |name| json!({"metadata": {"annotations": {"meta.helm.sh/release-name": name}}});
    shop.plane.merge(&shop.database, owner("other"));
    assert_says(uninstall(&shop, &plugin), 1, &["now belongs to the release", "/other"]);
    assert!(!shop.plane.merge(&shop.database, owner("shop")).terminating());

    let (namespace, helm) = (shop.name.clone(), helm(&shop, program));
    shop.operator.meanwhile(move |_| {
        drop(helm.exec(&["rollback", "shop", "1", "-n", &namespace]).expect(0))
    });
    let cause = "sh.helm.release.v1.shop.v2, which the plan did not show";
    assert_says(uninstall(&shop, &plugin), 1, &[cause]);
    assert!(shop.plane.exists(&shop.operator.parts[0]) && is_installed(&shop, program));
    assert_says(uninstall(&shop, &plugin), 0, &["as planned."]);
    assert!(!is_installed(&shop, program));
}

#[test]
fn a_release_goes_after_its_database() {
    goes_after_its_database(&assets::program("helm"));
}

#[test]
fn a_release_that_changes_stays() {
    stays_if_it_changes(&assets::program("helm"));
}

#[test]
#[ignore = "it needs Helm 4, from conda-forge or PATH"]
fn helm_4_does_the_same() {
    let program: PathBuf = assets::tool("helm", "kubernetes-helm=4.2.0").unwrap();
    assert!(is_helm_4(&program));
    goes_after_its_database(&program);
    stays_if_it_changes(&program);
}
