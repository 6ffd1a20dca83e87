//! A control plane with a batch of situations on it.

use std::collections::BTreeMap;
use std::time::Duration;

use base64::prelude::*;
use serde_json::{Value, json};

use super::agents::{Agents, PROVISIONER};
use super::{NODE, Situation};
use crate::graphs::{State, settle};
use crate::workloads::{self, CLAIM, POD, VOLUME, WEBHOOKS};
use crate::{Identity, Kind, Mock, Object, Plane, Verb, eventually_within};

/// What controllers make for the objects of a manifest.
pub(super) const MADE: [Kind; 7] = [
    POD,
    CLAIM,
    VOLUME,
    Kind("apps/v1", "ReplicaSet"),
    Kind("apps/v1", "ControllerRevision"),
    Kind("v1", "Endpoints"),
    Kind("discovery.k8s.io/v1", "EndpointSlice"),
];

pub struct Stage {
    _agents: Agents,
    _webhook: Mock,
    pub plane: Plane,
    pub situations: Vec<Situation>,
}

impl Stage {
    /// Installs each application, waits until it runs, and then gives it its faults.
    pub fn new(situations: Vec<Situation>) -> Self {
        let plane = Plane::builder().no_audit().start();
        let all = |part: fn(&Situation) -> &[Value]| situations.iter().flat_map(part).cloned();
        let nodes = plane.create_all(all(|it| &it.infrastructure));
        let nodes = nodes.into_iter().filter(|it| it.kind() == NODE);
        plane.bulk(8, nodes.map(|node| (readiness("True"), node)));
        let rule = json!({"apiGroups": [""], "resources": ["persistentvolumes"], "verbs": ["*"]});
        plane.account("kube-system", PROVISIONER, json!([rule]));
        plane.create(&workloads::deployment("kube-system", PROVISIONER));
        // A pod that names a PriorityClass is refused until the API server has seen that.
        let (pods, others): (Vec<_>, _) = all(|it| &it.manifest).partition(|it| it.kind() == POD);
        plane.create_all(others);
        plane.start_every_controller();
        plane.create_all(pods);
        let agents = Agents::start((*plane).clone());
        eventually_within(Duration::from_secs(600), "every pod has started", || {
            let mut pods = plane.list(POD, "");
            pods.retain(|pod| pod["status"]["phase"] != "Pending" && pod.finalizers().is_empty());
            let is_late =
                |it: &&Situation| pods.iter().filter(|pod| it.has(pod)).count() != it.pods;
            situations.iter().find(is_late).map_or(Ok(()), |it| Err(format!("{it:?}")))
        });

        plane
            .bulk(8, all(|it| it.failing_node.as_slice()).map(|node| (readiness("Unknown"), node)));
        let names = Vec::from_iter(situations.iter().map(|it| format!("hook.{}.svc", it.name())));
        let identity = Identity::new(&Vec::from_iter(names.iter().map(String::as_str)));
        let webhook = Mock::start(&identity, |request| {
            let review: Value = serde_json::from_str(request.body()).expect("an AdmissionReview");
            let response = json!({"uid": review["request"]["uid"], "allowed": true});
            (200, review.with(json!({"request": null, "response": response})))
        });
        plane.create_all(all(|it| &it.admission).map(|mut object| {
            if object.kind() == WEBHOOKS {
                let client = &mut object["webhooks"][0]["clientConfig"];
                client["caBundle"] = BASE64_STANDARD.encode(&identity.authority).into();
                client["service"]["port"] = webhook.port.into();
            }
            object
        }));
        plane.settle_policies();
        Self { _agents: agents, _webhook: webhook, plane, situations }
    }

    /// The metadata of every object of the situations that is there.
    pub fn state(&self) -> State {
        let declared =
            self.situations.iter().flat_map(|it| [&it.infrastructure, &it.manifest, &it.admission]);
        let kinds = declared.flatten().map(Object::kind).chain(MADE);
        let kinds = kinds.chain([Kind::CONFIG_MAP, Kind("v1", "ServiceAccount")]);
        let kinds = BTreeMap::from_iter(kinds.map(|it| (it.1, it)));
        let objects = kinds.into_values().flat_map(|kind| self.plane.list(kind, ""));
        let ours = objects.filter(|object| self.situations.iter().any(|it| it.has(object)));
        let brief = |object: Value| {
            let fields = ["uid", "labels", "deletionTimestamp", "finalizers", "ownerReferences"];
            let metadata = Value::from_iter(fields.map(|it| (it, object["metadata"][it].clone())));
            let brief = object.kind().named(object.namespace(), object.name());
            (object.uid().to_owned(), brief.with(json!({"metadata": metadata})))
        };
        ours.map(brief).collect()
    }

    /// Waits until none of these objects changes, and for longer if `is_expected` does not hold by then.
    pub fn settle(&self, start: &State, is_expected: impl Fn(&State) -> bool) -> State {
        let left = || self.state().into_iter().filter(|(uid, _)| start.contains_key(uid)).collect();
        settle(left, |_| {}, is_expected)
    }
}

fn readiness(status: &str) -> Verb<'static> {
    Verb::Status(json!({"conditions": [{"type": "Ready", "status": status}]}))
}
