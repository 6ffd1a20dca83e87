//! `impact --helm` against Helm 3 and Helm 4: asks about seeded releases, really uninstalls them,
//! and compares.

use std::path::Path;

use anyhow::{Result, ensure};
use fastrand::Rng;
use harness::{
    Binary, Crd, Kind, Object, Plane, Propagation, Value, Verb, assets, eventually, json,
    migrator::{PLUGIN, child},
    workloads,
};

use crate::narrate::{act, fault, ok, say};

const SITUATIONS: u64 = 30;
const HELM_4: &str = "kubernetes-helm=4.2.0";
const POLICY: &str = "helm.sh/resource-policy";
const ROLE: Kind = Kind("rbac.authorization.k8s.io/v1", "Role");

/// What was said about one uninstall, and every object that was there before it.
struct Run {
    seed: u64,
    answer: Value,
    before: Vec<Value>,
}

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
    let runs = (0..SITUATIONS).map(|seed| uninstall(&plane, &helms[seed as usize % 2].1, seed));
    let runs = runs.collect::<Result<Vec<_>>>()?;

    let outcome = |run: &Run, object: &Value| {
        let entry = run.answer.items("/objects").iter().find(|it| it["uid"] == object.uid());
        entry.map_or("kept", |it| it.text("/outcome")).to_owned()
    };
    let all = || runs.iter().flat_map(|run| run.before.iter().map(move |it| (run, it)));
    // An object's type may be gone too.
    let find = |object: &Value| match plane.attempt(Verb::Get, object) {
        Err(error) if error.code == 404 => None,
        found => Some(found.expect("the object can be read")).filter(|it| it.uid() == object.uid()),
    };
    for (run, object) in all().filter(|(run, it)| outcome(run, it) == "deleted") {
        eventually(&format!("seed {}: {} is gone", run.seed, object.title()), || {
            find(object).is_none()
        });
    }
    plane.wait_for_collector();
    let (mut wrong, mut unknown) = (0, 0);
    for (run, object) in all().filter(|(run, it)| outcome(run, it) != "deleted") {
        let truth = match find(object) {
            None => "deleted",
            Some(now) if now.terminating() => "stuck",
            Some(_) => "kept",
        };
        match &*outcome(run, object) {
            "unknown" => unknown += 1,
            said if said.replace("leaked", "kept") == truth => {}
            said => {
                fault(format!("seed {}: {} is {truth}, not {said}", run.seed, object.title()));
                wrong += 1;
            }
        }
    }
    let total = all().count();
    ensure!(wrong == 0, "{wrong} of {total} outcomes were wrong");
    ok(format!("{} of {total} outcomes were right, and {unknown} unknown", total - unknown));
    Ok(())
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

fn uninstall(plane: &Plane, program: &Path, seed: u64) -> Result<Run> {
    let (rng, home) = (&mut Rng::with_seed(seed), &format!("helm-{seed}"));
    let (extra, group) = (&format!("{home}-extra"), &format!("{home}.example.com"));
    plane.create(&Kind::NAMESPACE.named("", home));
    let helm = Binary::at(program).kubeconfig(plane.kubeconfig()).home(plane.folder());
    let helm = |arguments: &[&str]| helm.exec(&[arguments, &["-n", home]].concat());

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
        helm(&["upgrade", "--install", "shop", &folder.to_string_lossy()]).expect(0);
    }

    let mut before = Vec::from_iter(chart.iter().map(|it| plane.get(it)));
    if rng.bool() {
        plane.merge(&before[0], annotated(json!({}), POLICY, "keep"));
    }
    for name in ["first", "second", "third"] {
        let owners =
            Vec::from_iter(before[..5].iter().filter(|_| rng.u8(..3) == 0).map(Object::reference));
        before.push(plane.create(&child(home, name, &owners)));
    }
    if has_crd {
        let path = format!("/apis/{group}/v1/ovens");
        eventually("the CRD is served", || plane.raw("GET", &path, None).is_ok());
        let oven = Kind(&format!("{group}/v1"), "Oven").named(home, "big");
        before.push(plane.create(&oven));
    }
    if has_webhook {
        eventually("the webhook refuses", || {
            let probe = plane.create(&workloads::claim(home, &harness::unique("probe")));
            plane.attempt(Verb::Delete(Propagation::Background), &probe).is_err()
        });
    }
    let records = plane.list(Kind::SECRET, home).into_iter().filter(|it| it.name() != "key");
    before.extend(records);

    let cascade = format!("--cascade={}", ["background", "foreground", "orphan"][rng.usize(..3)]);
    let plugin = Binary::new(PLUGIN).kubeconfig(plane.kubeconfig());
    let plugin = plugin.env("PATH", program.with_file_name(""));
    let asked = plugin.exec(&["impact", "--helm=shop", "-n", home, &cascade, "-o=json"]);
    ensure!(!asked.stdout.is_empty(), "seed {seed}: {}", asked.stderr);
    let answer = asked.json().remove(0);
    let is_refused = answer.items("/warnings").iter().any(|it| it["reason"] == "DeleteRefused");
    let mut done = helm(&["uninstall", "shop", &cascade]);
    if done.code != 0 && has_webhook && !is_refused {
        say(format!(
            "seed {seed}: the API server still called the deleted webhook, so Helm is run again"
        ));
        done = helm(&["uninstall", "shop", &cascade]);
    }
    ensure!(is_refused == (done.code != 0), "seed {seed}: {}{}", asked.stderr, done.stderr);
    Ok(Run { seed, answer, before })
}
