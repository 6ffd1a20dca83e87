//! What the model plays only once ends alike in every order of events. No control plane is needed.

use api_types::Propagation::{Background, Foreground};
use fastrand::Rng;
use harness::graphs::seeds;
use harness::workloads::{self, CLAIM, POD, SERVICE, VOLUME, WEBHOOKS, with_finalizers};
use harness::{Kind, Object, Value, json, modelled};
use ownership::impact::{self, Outcome, Trigger};

const APPLICATION: Kind = Kind("argoproj.io/v1alpha1", "Application");
const PROJECT: Kind = Kind("argoproj.io/v1alpha1", "AppProject");
const WIDGET: Kind = Kind("example.com/v1", "Widget");
const HOME: &str = "shop";

/// A few objects that own, use, prune and wait for each other in any way, cycles included.
fn tangle(rng: &mut Rng) -> Vec<Value> {
    let kinds = [POD, POD, CLAIM, CLAIM, WIDGET, WIDGET, WIDGET, APPLICATION, SERVICE, PROJECT];
    let with_uid = |it: Value| it.clone().with(json!({"metadata": {"uid": it.title()}}));
    let bare =
        |number| with_uid(kinds[rng.usize(..kinds.len())].named(HOME, &format!("o{number}")));
    let bare = Vec::from_iter((0..7).map(bare));
    let any = |rng: &mut Rng, kind| {
        rng.choice(Vec::from_iter(bare.iter().filter(|it| it.kind() == kind)))
    };
    let mut all = vec![
        Kind::NAMESPACE.named("", HOME).with(json!({"spec": {"finalizers": ["kubernetes"]}})),
        Kind("v1", "Node")
            .named("", "node")
            .with(json!({"status": {"conditions": [{"type": "Ready", "status": "True"}]}})),
        PROJECT.named(HOME, "default"),
    ];
    for (place, object) in bare.iter().enumerate() {
        let owner = |rng: &mut Rng| {
            let among = if place == 0 || rng.u8(..12) == 0 { bare.len() } else { place };
            bare[rng.usize(..among)]
                .reference()
                .with(json!({"blockOwnerDeletion": rng.u8(..3) > 0}))
        };
        let owners = Vec::from_iter((0..[0, 0, 1, 1, 1, 2][rng.usize(..6)]).map(|_| owner(rng)));
        let mut object = object.clone().with(json!({"metadata": {"ownerReferences": owners}}));
        if let Some(application) = any(rng, APPLICATION).filter(|_| owners.is_empty()) {
            object = object.with(json!({"metadata": {"annotations": {
                "argocd.argoproj.io/tracking-id": format!("{}:x", application.name()),
                "argocd.argoproj.io/sync-wave": rng.u8(..2).to_string(),
            }}}));
        }
        let name = object.name().to_owned();
        let object = match object.kind().1 {
            "Pod" => {
                let claim = any(rng, CLAIM).map_or("none", Object::name);
                workloads::using(object, "node", claim)
            }
            "PersistentVolumeClaim" => {
                let volume = VOLUME.named("", &name).with(json!({"status": {"phase": "Bound"}, "spec": {
                    "csi": {"driver": "csi.example.com"}, "claimRef": {"namespace": HOME, "name": name},
                    "persistentVolumeReclaimPolicy": if rng.bool() { "Delete" } else { "Retain" },
                }}));
                all.push(with_finalizers(volume, &["kubernetes.io/pv-protection"]));
                with_finalizers(
                    object.with(json!({"spec": {"volumeName": name}})),
                    &["kubernetes.io/pvc-protection"],
                )
            }
            "Application" => {
                let policy = ["", "/background"][rng.usize(..2)];
                let project = any(rng, PROJECT).map_or("default", Object::name);
                let destination = json!({"name": "in-cluster", "namespace": HOME});
                let object =
                    object.with(json!({"spec": {"destination": destination, "project": project}}));
                with_finalizers(
                    object,
                    &[&format!("resources-finalizer.argocd.argoproj.io{policy}")],
                )
            }
            "Service" => {
                let (group, plural) =
                    [("example.com", "widgets"), ("", "persistentvolumes")][rng.usize(..2)];
                let rule = json!({"apiGroups": [group], "apiVersions": ["*"], "operations": ["*"], "resources": [plural]});
                let webhook = json!({"name": name, "rules": [rule], "clientConfig": {"service": {"namespace": HOME, "name": name}}});
                all.extend(
                    rng.bool()
                        .then(|| WEBHOOKS.named("", &name).with(json!({"webhooks": [webhook]}))),
                );
                all.push(Kind("v1", "Endpoints").named(HOME, &name));
                object.with(json!({"spec": {"type": "ExternalName"}}))
            }
            _ => {
                let finalizers =
                    ["example.com/own", "example.com/own", "orphan", "foregroundDeletion"];
                with_finalizers(object, &Vec::from_iter(finalizers.get(rng.usize(..10)).copied()))
            }
        };
        all.push(object);
    }
    all.into_iter().map(with_uid).collect()
}

#[test]
fn what_is_played_once_is_deleted_alike_in_every_order() {
    let (mut settled, mut beside_a_race, mut wrong) = (0, 0, Vec::new());
    for seed in seeds(3000) {
        let mut rng = Rng::with_seed(seed);
        let objects = tangle(&mut rng);
        let cluster = modelled::cluster(&objects, |_| None);
        let chosen = objects
            .iter()
            .filter(|it| rng.u8(..if it.name().starts_with('o') { 3 } else { 12 }) == 0);
        let named = Vec::from_iter(chosen.filter_map(|it| Some(cluster.find(it.uid())?.id)));
        let trigger = Trigger::Delete(&named, if rng.bool() { Foreground } else { Background });
        let once = impact::settled(&cluster, trigger);
        if once.is_empty() {
            continue;
        }
        let whole = impact::predict_in_orders(&cluster, trigger, Some(60));
        let usual = impact::predict(&cluster, trigger);
        settled += once.len();
        beside_a_race += usize::from(whole.count(Outcome::Unknown) > 0);
        for entry in &whole.entries {
            let found = usual.entry(entry.id);
            let is_announced = !entry.may_go || found.is_some_and(|it| it.may_go);
            let is_stated = found.is_none_or(|it| it.outcome != Outcome::Unknown);
            if !is_announced || is_stated && found.map(|it| it.outcome) != Some(entry.outcome) {
                wrong.push(format!("seed {seed}: {}", cluster.graph.node(entry.id)));
            }
        }
    }
    println!("{settled} objects were played once, in {beside_a_race} deletes beside a race");
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
    assert!(settled > 0 && beside_a_race > 0, "the sample shows nothing");
}
