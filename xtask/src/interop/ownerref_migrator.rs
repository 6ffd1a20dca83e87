//! `preflight --move` against what a real `clusterctl move` takes to a second control plane.

use std::collections::BTreeSet;

use anyhow::{Context, Result, ensure};
use bmh_ownerref::api::{CLUSTER_NAME, CLUSTERCTL, MOVE_LABELS};
use fastrand::Rng;
use harness::graphs::seeds;
use harness::metal3::{self, HOST, moves};
use harness::migrator::{NAME, owned};
use harness::{Binary, Crd, Kind, Object, Plane, Value, json};

use crate::narrate::{act, ok, say};

const CLASS: Kind = Kind("cluster.x-k8s.io/v1beta2", "ClusterClass");
const SET: Kind = Kind("addons.cluster.x-k8s.io/v1beta2", "ClusterResourceSet");
const BINDING: Kind = Kind(SET.0, "ClusterResourceSetBinding");
/// Each crash takes clusterctl a gigabyte of stack, so it is given only so many cycles.
const CRASHES: usize = 2;
/// Each custom kind, and the labels of its CRD.
const CUSTOM: [(Kind, &[&str]); 8] = [
    (CLASS, &[CLUSTERCTL]),
    (SET, &[CLUSTERCTL]),
    (BINDING, &[CLUSTERCTL]),
    (Kind("example.com/v1", "Seen"), &[CLUSTERCTL]),
    (Kind("example.com/v1", "Unseen"), &MOVE_LABELS),
    (Kind("example.com/v1", "Picked"), &[CLUSTERCTL, MOVE_LABELS[0]]),
    (Kind("example.com/v1", "Root"), &[CLUSTERCTL, MOVE_LABELS[1]]),
    (Kind("example.com/v1", "Global"), &[CLUSTERCTL]),
];

pub fn trial() -> Result<()> {
    // No collector runs, so that faulty references stay.
    let [here, there] = &[(); 2].map(|()| plane());
    let clusterctl = harness::managers::cluster_api::clusterctl(here)?;
    let ours = Binary::new(NAME).kubeconfig(here.kubeconfig());
    let ask =
        |namespace: &str| ours.exec(&["preflight", "--move", "-n", namespace, "-o", "json"]).json();
    let predict = |namespace: &str| moves::left_behind(&ask(namespace));
    let from = format!("--kubeconfig={}", here.kubeconfig().display());
    let relocate = |namespace: &str, to: &str| {
        clusterctl.exec(&["move", "-n", namespace, &from, to]).expect(0)
    };
    let to = format!("--to-kubeconfig={}", there.kubeconfig().display());
    let missing = |objects: &[Value]| names(objects.iter().filter(|it| there.find(it).is_none()));

    act("A shared BMC Secret, a host with a second owner, and one that is reserved for reuse");
    let namespace = here.namespace("traps");
    moves::with_traps(here, &namespace);
    let kinds = [metal3::CLUSTER, metal3::MACHINE, metal3::METAL3_MACHINE, HOST, Kind::SECRET];
    let mut objects = kinds.map(|kind| here.list(kind, &namespace)).concat();
    objects.retain(|object| object.name() != "spare");
    let predicted = predict(&namespace);

    let folder = here.folder().join("moved");
    std::fs::create_dir(&folder)?;
    relocate(&namespace, &format!("--to-directory={}", folder.display()));
    let check =
        Binary::new(NAME).exec(&["check", &format!("--from={}", folder.display())]).expect(0);
    let written = std::fs::read_dir(&folder)?.count();
    ensure!(check.stdout.contains(&format!("0 warnings in {written} objects")), "{}", check.stdout);
    ok(format!("check --from reads the {written} files of --to-directory, with no finding."));

    relocate(&namespace, &to);
    ensure!(
        predicted == missing(&objects),
        "said {predicted:?}, and {:?} stayed",
        missing(&objects)
    );
    ok(format!("As predicted, these stayed: {}.", predicted.join(", ")));

    act("Seeded graphs");
    let (mut all, mut stayed, mut cycles) = (0, 0, 0);
    for seed in seeds(100) {
        let namespace = here.namespace(&format!("seed-{seed}"));
        let objects = graph(here, &namespace, seed);
        while let Some(block) = ask(&namespace).iter().find(|it| it["finding"] == "move-blocked") {
            cycles += 1;
            if cycles <= CRASHES {
                let to = format!("--to-directory={}", folder.display());
                let stderr = clusterctl.exec(&["move", "-n", &namespace, &from, &to]).stderr;
                ensure!(stderr.contains("stack overflow"), "seed {seed}: no crash for {block}");
            }
            let is_its = |it: &&Value| {
                (it.kind().1, it.name()) == (block.text("/kind/kind"), block.text("/name"))
            };
            let object = here.get(objects.iter().find(is_its).context("it names an object")?);
            let mut references = object.items("/metadata/ownerReferences").to_vec();
            references.retain(|it| it["uid"] != block["ownerReference"]["uid"]);
            here.merge(&object, json!({"metadata": {"ownerReferences": references}}));
        }
        let predicted = predict(&namespace);
        // Where these stay, a move ends by trying for minutes to unpause them in the target.
        let missing = if ["Cluster/edge", "ClusterClass/class"]
            .iter()
            .any(|it| predicted.iter().any(|name| name == it))
        {
            relocate(&namespace, &format!("--to-directory={}", folder.display()));
            let file =
                |it: &Value| folder.join(format!("{}_{namespace}_{}.yaml", it.kind().1, it.name()));
            names(objects.iter().filter(|object| !file(object).exists()))
        } else {
            relocate(&namespace, &to);
            missing(&objects)
        };
        ensure!(predicted == missing, "seed {seed}: said {predicted:?}, and {missing:?} stayed");
        (all, stayed) = (all + objects.len(), stayed + missing.len());
        say(format!("seed {seed}: {} of {} stayed", missing.len(), objects.len()));
    }
    ok(format!(
        "{cycles} cycles were named and broken. clusterctl crashed on the {} that it was given.",
        cycles.min(CRASHES)
    ));
    ok(format!("No difference: {stayed} of {all} objects stayed, each as predicted."));
    Ok(())
}

fn names<'a>(objects: impl Iterator<Item = &'a Value>) -> Vec<String> {
    let names = objects.map(|object| format!("{}/{}", object.kind().1, object.name()));
    Vec::from_iter(BTreeSet::from_iter(names))
}

fn plane() -> Plane {
    let plane = Plane::builder().no_audit().start();
    metal3::install(&plane);
    let crd = |(Kind(api_version, kind), labels): (Kind, &[&str])| {
        let (group, version) = api_version.split_once('/').expect("a group");
        let plural = kind.to_lowercase() + if kind.ends_with('s') { "es" } else { "s" };
        let labels = Value::from_iter(labels.iter().map(|label| (*label, "")));
        let crd = Crd::new(group, kind, &plural).versions(&[version]).stand_in();
        let crd = crd.with(json!({"metadata": {"labels": labels}}));
        if kind == "Global" { crd.cluster_scoped() } else { crd }
    };
    plane.install(&CUSTOM.map(crd));
    plane
}

/// Makes a Cluster and some objects that have its label, so that all of them count as its own.
fn graph(plane: &Plane, namespace: &str, seed: u64) -> Vec<Value> {
    let rng = &mut Rng::with_seed(seed.wrapping_mul(0x9e37_79b9_7f4a_7c15));
    let topology = rng.bool().then(|| json!({"classRef": {"name": "class"}, "version": "v1.34.0"}));
    let cluster = metal3::cluster(namespace, "edge").with(json!({"spec": {"topology": topology}}));
    let mut objects = vec![plane.create_with_status(&cluster)];
    let mut secrets = vec!["edge-ca", "edge-kubeconfig", "edge-apiserver-etcd-client", "other-ca"];
    for place in 0..rng.usize(8..20) {
        let kind = match rng.usize(..16) {
            _ if place == 0 => CLASS,
            choice @ 1..8 => CUSTOM[choice].0,
            8..10 => Kind::SECRET,
            10 => Kind("v1", "ServiceAccount"),
            _ => Kind::CONFIG_MAP,
        };
        let name = match kind {
            CLASS => "class".into(),
            Kind::SECRET if !secrets.is_empty() => {
                secrets.swap_remove(rng.usize(..secrets.len())).into()
            }
            _ => format!("{namespace}-{place}"),
        };
        let forced = rng.choice(MOVE_LABELS).filter(|_| rng.f64() < 0.12);
        let labels =
            Value::from_iter([(CLUSTER_NAME, "edge")].into_iter().chain(forced.map(|it| (it, ""))));
        let spec = (kind == BINDING).then(|| json!({"clusterName": rng.choice(["edge", "other"])}));
        let object = kind.named(if kind.1 == "Global" { "" } else { namespace }, &name);
        objects.push(
            plane.create(&object.with(json!({"metadata": {"labels": labels}, "spec": spec}))),
        );
    }
    for (place, object) in objects.iter().enumerate().filter(|(_, it)| !it.namespace().is_empty()) {
        let chance = if place < 2 { 0.1 } else { 0.8 };
        let number = usize::from(rng.f64() < chance) + usize::from(rng.f64() < chance / 5.0);
        let owners = (0..number).map(|_| match rng.f64() {
            // Later owners make the cycles.
            _ if place < 2 => rng.usize(..objects.len()),
            ..0.45 => 0,
            0.9.. => rng.usize(..objects.len()),
            _ => rng.usize(..place),
        });
        let owners = BTreeSet::from_iter(owners);
        let reference = |owner: usize| match objects[owner].kind().1 {
            "ConfigMap" if rng.f64() < 0.15 => {
                objects[owner].reference().with(json!({"uid": format!("gone-{owner}")}))
            }
            _ => objects[owner].reference(),
        };
        let references: Vec<_> = owners.into_iter().map(reference).collect();
        plane.merge(object, owned(json!({}), &references));
    }
    objects.retain(|object| !object.namespace().is_empty());
    objects
}
