//! `bmh-ownerref`, under its chart's account, with the real garbage collector.

mod commands;
mod guard;
mod lifecycle;
mod races;
mod survival;

use std::sync::Arc;

use harness::metal3::{self, CONTROLLER, Node};
use harness::{Plane, Release, Shared, Value, json};

/// The guard is cluster-wide, so a test that needs it gone has a plane of its own.
static PLANE: Shared<Plane> = Shared::new(metal3::plane);

/// The shared plane, and a new namespace on it.
fn site(name: &str) -> (Arc<Plane>, String) {
    let plane = PLANE.get();
    let namespace = plane.namespace(name);
    (plane, namespace)
}

fn install<'a>(plane: &'a Plane, namespace: &str, values: Value) -> Release<'a> {
    plane.release(CONTROLLER).watching(namespace).values(values).install()
}

fn nodes<const N: usize>(plane: &Plane, namespace: &str, names: [&str; N]) -> [Node; N] {
    names.map(|name| Node::create(plane, namespace, name))
}

/// Sets an annotation, or with `null` removes it.
fn annotate(plane: &Plane, object: &Value, key: &str, value: impl Into<Value>) {
    plane.merge(object, json!({"metadata": {"annotations": {key: value.into()}}}));
}

/// The resources that `release` has changed under this name, in order.
fn written(release: &Release, name: &str) -> Vec<String> {
    let writes = release.writes().into_iter();
    writes.filter(|write| write.succeeded() && write.name == name).map(|w| w.resource).collect()
}
