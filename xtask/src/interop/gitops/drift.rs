//! What people and other controllers do to a situation after it has been deployed.

use harness::managers::argo_cd::{NAMESPACE, PROJECT};
use harness::migrator::child;
use harness::workloads::{self, CLAIM};
use harness::{Kind, Object, Plane, Value, json};

use super::DEAD_NODE;
use super::generate::{ACCOUNT, Bundle, Product, Situation};

const TRACKING: &str = "argocd.argoproj.io/tracking-id";

/// Changes the situation, and gives the accounts and projects that someone is about to remove.
pub fn apply(plane: &Plane, situation: &mut Situation) -> Vec<Value> {
    let mut lost = Vec::new();
    for Bundle { product, deployer, objects, .. } in std::mem::take(&mut situation.bundles) {
        let deployer = plane.get(&deployer);
        let has_waves = situation.one_in(3);
        for object in objects.iter().map(|it| plane.get(it)) {
            add_dependents(plane, situation, &object);
            match product {
                Product::Kustomization => of_flux_object(plane, situation, &object),
                Product::HelmRelease => {}
                Product::Application => of_argo_cd_object(plane, situation, &object, has_waves),
            }
        }
        add_dependents(plane, situation, &deployer);
        match product {
            Product::Kustomization | Product::HelmRelease => {
                lost.extend(of_flux_deployer(plane, situation, &deployer))
            }
            Product::Application => lost.extend(of_application(plane, situation, &deployer)),
        }
    }
    lost.retain(|it| it.title() != situation.target.title());
    lost
}

fn annotate(plane: &Plane, object: &Value, key: &str, value: impl Into<Value>) {
    plane.merge(object, json!({"metadata": {"annotations": {key: value.into()}}}));
}

/// A name that has the situation's in it, and that no other object has.
fn fresh_name(situation: &mut Situation) -> String {
    let suffix = String::from_iter(std::iter::repeat_with(|| situation.rng.lowercase()).take(5));
    format!("{}-{suffix}", situation.home)
}

/// Adds an object that this one owns, or a pod that keeps this claim from going.
fn add_dependents(plane: &Plane, situation: &mut Situation, object: &Value) {
    let namespace = Some(object.namespace()).filter(|it| !it.is_empty());
    let (name, namespace) =
        (fresh_name(situation), namespace.unwrap_or(&situation.home).to_owned());
    if object.kind() == CLAIM && situation.one_in(4) {
        plane.create(&workloads::using(
            workloads::pod(&namespace, &name),
            DEAD_NODE,
            object.name(),
        ));
    } else if situation.one_in(6) {
        let owner = object.reference().with(json!({"blockOwnerDeletion": situation.rng.bool()}));
        let is_pod = object.kind() == workloads::DEPLOYMENT;
        let pod = workloads::pod(&namespace, &name).with(json!({"spec": {"nodeName": DEAD_NODE}}));
        let pod = harness::migrator::owned(pod, std::slice::from_ref(&owner));
        plane.create(&if is_pod { pod } else { child(&namespace, &name, &[owner]) });
    }
}

fn of_flux_object(plane: &Plane, situation: &mut Situation, object: &Value) {
    if situation.one_in(8) {
        let (part, key, value) = situation.pick(&[
            ("labels", "name", None),
            ("labels", "name", Some("another")),
            ("labels", "namespace", Some("another")),
            ("annotations", "reconcile", Some("disabled")),
            ("annotations", "ssa", Some("Ignore")),
        ]);
        plane.merge(
            object,
            json!({"metadata": {part: {format!("kustomize.toolkit.fluxcd.io/{key}"): value}}}),
        );
    } else if object.kind() == Kind::SECRET && situation.one_in(3) {
        add_copy(plane, situation, object);
    }
}

/// Copies an object with its labels and annotations, as a tool that mirrors Secrets does.
fn add_copy(plane: &Plane, situation: &mut Situation, object: &Value) {
    let metadata = ["labels", "annotations"].map(|it| (it, object["metadata"][it].clone()));
    let name = fresh_name(situation);
    let copy = object.kind().named(&situation.home, &name);
    plane.create(&copy.with(json!({"metadata": Value::from_iter(metadata)})));
}

fn of_flux_deployer(plane: &Plane, situation: &mut Situation, deployer: &Value) -> Option<Value> {
    let account = deployer.text("/spec/serviceAccountName");
    let account = ACCOUNT.named(deployer.namespace(), account);
    if situation.one_in(10) {
        plane.merge(deployer, json!({"spec": {"suspend": true}}));
    }
    (!account.name().is_empty() && situation.one_in(4)).then_some(account)
}

fn of_argo_cd_object(plane: &Plane, situation: &mut Situation, object: &Value, has_waves: bool) {
    if has_waves {
        annotate(plane, object, "argocd.argoproj.io/sync-wave", situation.pick(&["-1", "0", "2"]));
    }
    if object.kind() != Kind::SECRET {
        return;
    }
    match situation.rng.u8(..8) {
        0 => annotate(plane, object, TRACKING, Value::Null),
        1 => add_copy(plane, situation, object),
        2 => {
            let owner = plane.create(&child(object.namespace(), &fresh_name(situation), &[]));
            plane.merge(object, json!({"metadata": {"ownerReferences": [owner.reference()]}}));
        }
        _ => {}
    }
}

fn of_application(plane: &Plane, situation: &mut Situation, application: &Value) -> Option<Value> {
    let project = plane.get(&PROJECT.named(NAMESPACE, application.text("/spec/project")));
    let can_go = project.name() != "default" && project.finalizers().is_empty();
    if application.owners().is_empty() && situation.one_in(3) {
        // This is the approval of an earlier prune.
        annotate(
            plane,
            application,
            "argocd.argoproj.io/deletion-approved",
            "2020-01-01T00:00:00Z",
        );
    }
    (can_go && situation.one_in(3)).then_some(project)
}
