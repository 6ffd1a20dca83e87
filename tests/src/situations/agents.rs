//! Stand-ins for the parts of a cluster that are not in kube-controller-manager: the scheduler, the
//! kubelets and a CSI provisioner. A request that fails is sent again in the next round.

use std::sync::mpsc::{RecvTimeoutError, Sender, channel};
use std::thread::JoinHandle;
use std::time::Duration;

use serde_json::{Value, json};

use super::{DRIVER, HOSTNAME, NODE};
use crate::workloads::{CLAIM, POD, VOLUME};
use crate::{Client, Kind, Object, Propagation, Verb};

/// The name of the provisioner's Deployment and account, in `kube-system`.
pub const PROVISIONER: &str = "csi-provisioner";
const FINALIZER: &str = "external-provisioner.volume.kubernetes.io/finalizer";
const ROUND: Duration = Duration::from_millis(800);

/// They work until this is dropped.
pub(super) struct Agents(Option<(Sender<()>, JoinHandle<()>)>);

impl Agents {
    pub(super) fn start(client: Client) -> Self {
        let (stop, stopped) = channel();
        let thread = std::thread::spawn(move || {
            while stopped.recv_timeout(ROUND) == Err(RecvTimeoutError::Timeout) {
                let [nodes, pods, claims, volumes] =
                    [NODE, POD, CLAIM, VOLUME].map(|kind| client.list(kind, ""));
                for pod in &pods {
                    match nodes.iter().find(|it| it.name() == pod.text("/spec/nodeName")) {
                        Some(node) if is_ready(node) => run(&client, pod),
                        Some(_) => {}
                        None => schedule(&client, pod, &nodes, &claims),
                    }
                }
                claims.iter().for_each(|claim| provision(&client, claim, &volumes));
                volumes.iter().for_each(|volume| reclaim(&client, volume));
            }
        });
        Self(Some((stop, thread)))
    }
}

impl Drop for Agents {
    fn drop(&mut self) {
        if let Some((stop, thread)) = self.0.take() {
            drop(stop);
            let _ = thread.join();
        }
    }
}

fn is_ready(object: &Value) -> bool {
    object.condition("Ready").is_some_and(|it| it["status"] == "True")
}

/// Binds a pod to the node that it asks for, once all of its claims are bound.
fn schedule(client: &Client, pod: &Value, nodes: &[Value], claims: &[Value]) {
    let is_bound = |name: &str| {
        let mut all = claims.iter().filter(|it| it.namespace() == pod.namespace());
        all.any(|it| it.name() == name && it["status"]["phase"] == "Bound" && !it.terminating())
    };
    let has_claims = pod.items("/spec/volumes").iter().all(|volume| {
        match volume.text("/persistentVolumeClaim/claimName") {
            "" if volume["ephemeral"].is_null() => true,
            "" => is_bound(&format!("{}-{}", pod.name(), volume.text("/name"))),
            name => is_bound(name),
        }
    });
    let node = nodes.iter().find(|it| pod["spec"]["nodeSelector"][HOSTNAME] == it.name());
    if let Some(node) = node.filter(|it| is_ready(it) && has_claims)
        && pod.text("/spec/nodeName").is_empty()
    {
        let binding = Kind("v1", "Binding").named(pod.namespace(), pod.name());
        let binding = binding.with(json!({"target": {"name": node.name()}}));
        let _ = client.raw("POST", &format!("{}/binding", client.path(pod)), Some(&binding));
    }
}

/// Starts a pod, and stops and removes one that is terminating.
fn run(client: &Client, pod: &Value) {
    let has_finished = pod.terminating() || pod["spec"]["restartPolicy"] == "Never";
    let (phase, ready) = if has_finished { ("Succeeded", "False") } else { ("Running", "True") };
    if pod["status"]["phase"] != phase {
        // Nothing dials this address, which is reserved for documentation.
        let status = json!({"phase": phase, "podIP": "192.0.2.1", "conditions": [{"type": "Ready", "status": ready}]});
        let _ = client.attempt(Verb::Status(status), pod);
    }
    if pod["metadata"]["deletionGracePeriodSeconds"].as_u64() > Some(0) {
        let options = json!({"gracePeriodSeconds": 0, "preconditions": {"uid": pod.uid()}});
        let _ = client.raw("DELETE", &client.path(pod), Some(&options));
    }
}

fn provision(client: &Client, claim: &Value, volumes: &[Value]) {
    let (class, name) =
        (claim.text("/spec/storageClassName"), format!("{}-{}", claim.namespace(), claim.uid()));
    let is_waiting = claim.text("/spec/volumeName").is_empty() && !claim.terminating();
    if !is_waiting || class.is_empty() || volumes.iter().any(|it| it.name() == name) {
        return;
    }
    let Some(class) = client.find(&Kind("storage.k8s.io/v1", "StorageClass").named("", class))
    else {
        return;
    };
    let finalizers = Vec::from_iter((class["reclaimPolicy"] == "Delete").then_some(FINALIZER));
    let volume = VOLUME.named("", &name).with(json!({
        "metadata": {"annotations": {"pv.kubernetes.io/provisioned-by": DRIVER}, "finalizers": finalizers},
        "spec": {
            "accessModes": ["ReadWriteOnce"],
            "capacity": {"storage": "1Gi"},
            "csi": {"driver": DRIVER, "volumeHandle": name},
            "storageClassName": class.name(),
            "persistentVolumeReclaimPolicy": class["reclaimPolicy"],
            "claimRef": claim.reference().with(json!({"namespace": claim.namespace()})),
        },
    }));
    let _ = client.attempt(Verb::Apply(PROVISIONER), &volume);
}

fn reclaim(client: &Client, volume: &Value) {
    let Some(index) = volume.finalizers().iter().position(|it| *it == FINALIZER) else { return };
    if volume["status"]["phase"] == "Released" {
        let path = format!("/metadata/finalizers/{index}");
        let patch = json!([{"op": "test", "path": path, "value": FINALIZER}, {"op": "remove", "path": path}]);
        if volume.terminating()
            || client.attempt(Verb::Delete(Propagation::Background), volume).is_ok()
        {
            let _ = client.attempt(Verb::Patch(patch), volume);
        }
    }
}
