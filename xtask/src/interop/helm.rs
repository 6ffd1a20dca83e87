//! `impact --helm` against Helm 3 and Helm 4: asks about seeded releases, really uninstalls them,
//! and compares.

use std::path::Path;

use anyhow::{Result, ensure};
use fastrand::Rng;
use harness::{
    Binary, Crd, Kind, Object, Output, Plane, Propagation, Value, Verb, assets, eventually, json,
    migrator::{PLUGIN, child},
    predictions::Round,
    workloads,
};

use crate::narrate::{act, say};

const SITUATIONS: u64 = 30;
const HELM_4: &str = "kubernetes-helm=4.2.0";
const POLICY: &str = "helm.sh/resource-policy";
const ROLE: Kind = Kind("rbac.authorization.k8s.io/v1", "Role");

pub fn trial() -> Result<()> {
    let helms = [("v3", assets::find("helm")?), ("v4", assets::tool("helm", HELM_4)?)];
    for (major, path) in &helms {
        let version = Binary::at(path).exec(&["version", "--short"]).stdout;
        ensure!(version.starts_with(major), "{} is not Helm {major}", path.display());
        say(format!("Helm {}", version.trim()));
    }
    let plane = Plane::start();
    plane.start_manager(&[workloads::DELETING_CONTROLLERS]);
    act(format!("{SITUATIONS} uninstalls"));
    let program = |seed: u64| &helms[seed as usize % 2].1;
    let cascades = Vec::from_iter((0..SITUATIONS).map(|seed| install(&plane, program(seed), seed)));
    let mut round = Round::begin(&plane, "helm");
    for (seed, cascade) in (0..).zip(&cascades) {
        let home = &format!("helm-{seed}");
        let plugin = Binary::new(PLUGIN).env("PATH", program(seed).with_file_name(""));
        let run = round.ask_cluster(plugin, seed, &["--helm=shop", "-n", home, cascade]);
        let is_refused = run.warnings("DeleteRefused").next().is_some();
        let uninstall = || helm(&plane, program(seed), home, &["uninstall", "shop", cascade]);
        let mut done = uninstall();
        if done.code != 0 && !is_refused {
            say(format!(
                "{home}: the API server still called the deleted webhook, so Helm is run again"
            ));
            done = uninstall();
        }
        ensure!(is_refused == (done.code != 0), "{home}: {}\n{}", run.answer, done.stderr);
    }
    super::conclude(&round.settle(|| true))
}

fn helm(plane: &Plane, program: &Path, namespace: &str, arguments: &[&str]) -> Output {
    let helm = Binary::at(program).kubeconfig(plane.kubeconfig()).home(plane.folder());
    helm.exec(&[arguments, &["-n", namespace]].concat())
}

fn annotated(object: Value, key: &str, value: &str) -> Value {
    object.with(json!({"metadata": {"annotations": {key: value}}}))
}

/// Gives some objects a resource policy.
fn perhaps_kept(rng: &mut Rng, object: Value) -> Value {
    match rng.u8(..10) {
        0..=2 => annotated(object, POLICY, "keep"),
        3 => annotated(object, POLICY, "delete"),
        _ => object,
    }
}

/// Installs a seeded release, and gives the `--cascade` flag of its uninstall.
fn install(plane: &Plane, program: &Path, seed: u64) -> String {
    let (rng, home) = (&mut Rng::with_seed(seed), &format!("helm-{seed}"));
    let (extra, group) = (&format!("{home}-extra"), &format!("{home}.example.com"));
    plane.create(&Kind::NAMESPACE.named("", home));

    let mut chart = vec![
        child(home, "a", &[]),
        child(home, "b", &[]),
        Kind::SECRET.named(home, "key"),
        workloads::claim(home, "data"),
        workloads::deployment(home, "web"),
        ROLE.named(home, "web"),
    ];
    let (has_namespace, has_crd, has_webhook) =
        (rng.u8(..3) == 0, rng.u8(..3) == 0, rng.u8(..3) == 0);
    if has_namespace {
        chart.extend([Kind::NAMESPACE.named("", extra), child(extra, "inside", &[])]);
    }
    chart.extend(has_crd.then(|| Crd::new(group, "Oven", "ovens").manifest()));
    let mut chart = Vec::from_iter(chart.into_iter().map(|it| perhaps_kept(rng, it)));
    if has_webhook {
        let absent = workloads::SERVICE.named(home, "absent");
        chart.push(workloads::webhook(
            home,
            &absent,
            home,
            &["DELETE"],
            &["persistentvolumeclaims"],
        ));
    }
    let mut documents = chart.clone();
    if rng.bool() {
        chart.push(perhaps_kept(rng, child(home, "listed", &[])));
        documents.push(json!({"apiVersion": "v1", "kind": "List", "items": [chart.last()]}));
    }
    if let Some(events) =
        rng.choice(["pre-install", "pre-install,pre-delete", "pre-install,post-delete"])
    {
        chart.push(annotated(child(home, "hook", &[]), "helm.sh/hook", events));
        documents.extend(chart.last().cloned());
    }

    let folder = plane.folder().join(home);
    let description = json!({"apiVersion": "v2", "name": "shop", "version": "1.0.0"});
    let templates = documents.iter().enumerate();
    let templates = templates.map(|(at, it)| (format!("templates/{at}.yaml"), it.to_string()));
    let files = templates.chain([("Chart.yaml".into(), description.to_string())]);
    harness::dumps::write(&files.collect(), &folder);
    for _ in 0..rng.u8(1..=2) {
        let arguments = ["upgrade", "--install", "shop", &folder.to_string_lossy()];
        helm(plane, program, home, &arguments).expect(0);
    }

    let live = Vec::from_iter(chart.iter().map(|it| plane.get(it)));
    if rng.bool() {
        plane.merge(&live[0], annotated(json!({}), POLICY, "keep"));
    }
    for name in ["first", "second", "third"] {
        let owners =
            Vec::from_iter(live[..5].iter().filter(|_| rng.u8(..3) == 0).map(Object::reference));
        plane.create(&child(home, name, &owners));
    }
    if has_crd {
        let path = format!("/apis/{group}/v1/ovens");
        eventually("the CRD is served", || plane.raw("GET", &path, None).is_ok());
        let oven = Kind(&format!("{group}/v1"), "Oven").named(home, "big");
        plane.create(&oven);
    }
    if has_webhook {
        eventually("the webhook refuses", || {
            let probe = plane.create(&workloads::claim(home, &harness::unique("probe")));
            plane.attempt(Verb::Delete(Propagation::Background), &probe).is_err()
        });
    }
    format!("--cascade={}", ["background", "foreground", "orphan"][rng.usize(..3)])
}
