//! An operator that takes its finalizer off only while its workload and its rights exist.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use serde_json::{Value, json};

use crate::modelled::plural;
use crate::workloads::{deployment, with_finalizers};
use crate::{Client, Kind, Object, Verb};

const RBAC: &str = "rbac.authorization.k8s.io/v1";
/// What follows the operator's name in its finalizer.
pub(super) const SUFFIX: &str = ".example.com/hold";
/// A clean-up takes this long, in which a delete in the wrong order ends the operator.
const CLEAN_UP: Duration = Duration::from_millis(700);

pub(super) struct Operator {
    /// Its Deployment, ServiceAccount, role and binding.
    pub parts: Vec<Value>,
    /// The objects that have its finalizer.
    pub charges: Vec<Value>,
    /// When it first saw each of them terminating, by UID.
    started: Mutex<HashMap<String, Instant>>,
}

impl Operator {
    /// With `prefers_role`, it has a Role in place of a ClusterRole if that is enough.
    pub(super) fn new(name: &str, home: &str, charges: Vec<Value>, prefers_role: bool) -> Self {
        let rule = |object: &Value| {
            let group = object.kind().0.split_once('/').map_or("", |it| it.0);
            json!({"apiGroups": [group], "resources": [plural(object.kind().1)], "verbs": ["get", "update", "patch"]})
        };
        let namespace = charges[0].namespace();
        let is_local =
            !namespace.is_empty() && charges.iter().all(|it| it.namespace() == namespace);
        let (role, binding, namespace) = match is_local && prefers_role {
            true => ("Role", "RoleBinding", namespace),
            false => ("ClusterRole", "ClusterRoleBinding", ""),
        };
        let rules = Vec::from_iter(charges.iter().map(rule));
        let parts = vec![
            deployment(home, name),
            Kind("v1", "ServiceAccount").named(home, name),
            Kind(RBAC, role).named(namespace, name).with(json!({"rules": rules})),
            Kind(RBAC, binding).named(namespace, name).with(json!({
                "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": role, "name": name},
                "subjects": [{"kind": "ServiceAccount", "namespace": home, "name": name}],
            })),
        ];
        Self { parts, charges, started: Mutex::default() }
    }

    fn name(&self) -> &str {
        self.parts[0].name()
    }

    pub(super) fn finalizer(&self) -> String {
        format!("{}{SUFFIX}", self.name())
    }

    /// Its parts, after its namespace if that is its own.
    pub(super) fn objects(&self) -> Vec<Value> {
        let is_apart = self.parts[0].namespace() == self.name();
        let home = is_apart.then(|| Kind::NAMESPACE.named("", self.name()));
        home.into_iter().chain(self.parts.iter().cloned()).collect()
    }

    pub(super) fn install(&self, client: &Client) {
        self.objects().iter().for_each(|it| drop(client.create(it)));
        for object in &self.charges {
            let named = object.kind().named(object.namespace(), object.name());
            // A situation's webhook or policy may refuse every update, and the object then stays free.
            let _ = client
                .attempt(Verb::Apply(self.name()), &with_finalizers(named, &[&self.finalizer()]));
        }
    }

    /// Takes one look at its objects. The API server checks its rights.
    pub(super) fn work(&self, client: &Client) {
        let (finalizer, home) = (self.finalizer(), self.parts[0].namespace());
        let own = client.as_user(&format!("system:serviceaccount:{home}:{}", self.name()));
        let exists = |part| client.find(part).is_some_and(|it| !it.terminating());
        for object in self.charges.iter().filter_map(|it| own.attempt(Verb::Get, it).ok()) {
            let place = object.finalizers().iter().position(|it| *it == finalizer);
            let Some(place) = place.filter(|_| object.terminating()) else { continue };
            let start =
                *self.started.lock().entry(object.uid().into()).or_insert_with(Instant::now);
            if start.elapsed() >= CLEAN_UP && self.parts[..2].iter().all(exists) {
                let path = format!("/metadata/finalizers/{place}");
                let patch = json!([{"op": "test", "path": path, "value": finalizer}, {"op": "remove", "path": path}]);
                // If the list has changed, the next look tries again.
                let _ = own.attempt(Verb::Patch(patch), &object);
            }
        }
    }
}
