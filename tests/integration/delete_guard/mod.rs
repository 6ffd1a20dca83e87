//! delete-guard, with its chart's policies on a real API server.

mod commands;
mod failures;
mod plugin;
mod random;
mod refusals;

use std::sync::Arc;

use harness::migrator::{gadgets, widgets};
use harness::protection::CONTROLLER;
use harness::{Kind, Object, Plane, Release, Shared, Value, json};

static PLANE: Shared<Plane> = Shared::new(|| {
    let plane = Plane::start();
    plane.install(&[widgets(), gadgets()]);
    plane.wait_served(&plane.create(&harness::protection::crd()));
    plane.start_collector();
    plane
});

/// The shared plane, and a new Namespace on it.
fn stage() -> (Arc<Plane>, Value) {
    let plane = PLANE.get();
    let namespace = plane.get(&Kind::NAMESPACE.named("", &plane.namespace("guarded")));
    (plane, namespace)
}

/// A release for which only the labels in this namespace count.
fn install<'a>(plane: &'a Plane, namespace: &Value, values: Value) -> Release<'a> {
    plane.release(CONTROLLER).watching(namespace.name()).values(values).install()
}

fn object(kind: Kind, namespace: &Value, name: &str, owners: &[&Value]) -> Value {
    let references = Vec::from_iter(owners.iter().map(|it| it.reference()));
    kind.named(namespace.name(), name).with(json!({"metadata": {"ownerReferences": references}}))
}

fn config_map(namespace: &Value, name: &str, owners: &[&Value]) -> Value {
    object(Kind::CONFIG_MAP, namespace, name, owners)
}
