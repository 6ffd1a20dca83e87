//! A management cluster with the real Cluster API, CAPM3 and baremetal-operator, and a workload
//! cluster for it to provision.

use std::collections::HashSet;
use std::ops::Deref;
use std::time::Duration;

use bmh_ownerref::api::CLUSTER_NAME;
use serde_json::{Value, json};

use super::{BAREMETAL_OPERATOR, CLUSTER_API, Manager, Program};
use crate::metal3::{CLUSTER, HOST, MACHINE, METAL3_MACHINE};
use crate::wait::limit;
use crate::{Client, Crd, Kind, Object, Plane, Verb, eventually_within};

pub const MACHINE_DEPLOYMENT: Kind = Kind(CLUSTER.0, "MachineDeployment");
pub const MACHINE_SET: Kind = Kind(CLUSTER.0, "MachineSet");
pub const MACHINE_TEMPLATE: Kind = Kind(METAL3_MACHINE.0, "Metal3MachineTemplate");
pub const HARDWARE_DATA: Kind = Kind(HOST.0, "HardwareData");
pub const METAL3_CLUSTER: Kind = Kind(METAL3_MACHINE.0, "Metal3Cluster");
const DATA_TEMPLATE: Kind = Kind(METAL3_MACHINE.0, "Metal3DataTemplate");
const NODE: Kind = Kind("v1", "Node");

/// The label of a Node that stands for one in a workload cluster.
pub const WORKLOAD_NODE: &str = "example.com/workload-node";
const CONTROL_PLANE: &str = "cluster.x-k8s.io/control-plane";
const VERSION: &str = "v1.34.0";

/// A control plane with the three operators and a garbage collector. It dereferences to the plane.
pub struct Management {
    capm3: Option<Manager>,
    _others: [Manager; 2],
    plane: Plane,
}

impl Management {
    #[track_caller]
    pub fn start(capm3: &'static Program) -> Self {
        Self::on(Plane::start(), capm3)
    }

    #[track_caller]
    pub fn on(plane: Plane, capm3: &'static Program) -> Self {
        // CAPM3 watches the types of Metal3's address manager, which does not run here.
        let addresses =
            [("IPClaim", "ipclaims"), ("IPAddress", "ipaddresses"), ("IPPool", "ippools")];
        let crd = |(kind, plural)| Crd::new("ipam.metal3.io", kind, plural).versions(&["v1alpha1"]);
        plane.install(&addresses.map(crd));
        let others = [&CLUSTER_API, &BAREMETAL_OPERATOR].map(|it| Manager::start(&plane, it));
        let capm3 = Some(Manager::start(&plane, capm3));
        // Cluster API's rights are in an aggregated role, from which our commands tell that it runs.
        plane.start_manager(&[
            "--controllers=garbage-collector-controller,namespace-controller,clusterrole-aggregation-controller",
        ]);
        Self { capm3, _others: others, plane }
    }

    /// Replaces CAPM3, with its CRDs and webhooks.
    #[track_caller]
    pub fn upgrade(&mut self, capm3: &'static Program) {
        self.capm3 = None;
        self.capm3 = Some(Manager::start(&self.plane, capm3));
    }
}

impl Deref for Management {
    type Target = Plane;

    fn deref(&self) -> &Plane {
        &self.plane
    }
}

/// A Cluster with one control-plane Machine and a MachineDeployment, and the hosts for them.
///
/// No server boots. The plane on which it was created stands for the workload cluster's API server
/// too, and [`Workload::wait_running`] registers the Nodes there, as the kubelets would.
pub struct Workload {
    pub namespace: String,
    /// These stand for the objects on whichever plane has them; they have no UID.
    pub cluster: Value,
    pub workers: Value,
    nodes: Client,
}

impl Workload {
    /// Creates the objects, in a new namespace, with exactly enough hosts.
    #[track_caller]
    pub fn create(plane: &Plane, workers: usize) -> Self {
        Self::create_in(plane, &plane.namespace("metal3"), workers)
    }

    /// Like [`Workload::create`], in a namespace that exists.
    #[track_caller]
    pub fn create_in(plane: &Plane, namespace: &str, workers: usize) -> Self {
        let workload = Self {
            cluster: CLUSTER.named(namespace, "edge"),
            workers: MACHINE_DEPLOYMENT.named(namespace, "workers"),
            nodes: Client::clone(plane),
            namespace: namespace.into(),
        };
        (0..=workers).for_each(|number| workload.add_host(plane, number));
        workload.create_cluster(plane);
        workload.create_machines(plane, workers);
        workload
    }

    /// Adds a host, with a BMC Secret of its own.
    #[track_caller]
    pub fn add_host(&self, client: &Client, number: usize) {
        let name = format!("host-{number}");
        let credentials = json!({"stringData": {"username": "admin", "password": "none"}});
        let secret = Kind::SECRET.named(&self.namespace, &format!("{name}-bmc"));
        client.create(&secret.clone().with(credentials));
        client.create(&HOST.named(&self.namespace, &name).with(json!({"spec": {
            // The fixture provisioner has one power state for all hosts, so none may turn it off.
            "online": true,
            "disablePowerOff": true,
            "bootMACAddress": format!("02:00:00:00:00:{number:02x}"),
            "bmc": {"address": format!("ipmi://{name}.invalid"), "credentialsName": secret.name()},
        }})));
    }

    fn labelled(&self, kind: Kind, name: &str) -> Value {
        let labels = json!({CLUSTER_NAME: self.cluster.name()});
        kind.named(&self.namespace, name).with(json!({"metadata": {"labels": labels}}))
    }

    fn create_cluster(&self, plane: &Plane) {
        let name = self.cluster.name();
        let secret = |suffix: &str, value: String| {
            let content =
                json!({"type": "cluster.x-k8s.io/secret", "stringData": {"value": value}});
            self.labelled(Kind::SECRET, &format!("{name}-{suffix}")).with(content)
        };
        let kubeconfig = std::fs::read_to_string(plane.kubeconfig()).expect("the plane wrote it");
        plane.create(&secret("kubeconfig", kubeconfig));
        let endpoint = json!({"controlPlaneEndpoint": {"host": "api.invalid", "port": 6443}});
        let infrastructure = self.labelled(METAL3_CLUSTER, name).with(json!({"spec": endpoint}));
        let infrastructure = plane.create(&infrastructure);
        let spec = json!({"infrastructureRef": reference(&infrastructure)});
        let cluster = plane.create(&self.cluster.clone().with(json!({"spec": spec})));
        let owned = json!({"metadata": {"ownerReferences": [cluster.reference()]}});
        plane.create(&secret("bootstrap", "#cloud-config".into()).with(owned));
        // This needs each host's inspected NICs, so a machine hangs on a host that has lost them.
        let from_nic = json!({"fromHostInterfaces": [{"key": "mac", "interface": "nic-1"}]});
        let spec = json!({"clusterName": name, "metaData": from_nic});
        plane.create(&self.labelled(DATA_TEMPLATE, "workers").with(json!({"spec": spec})));
    }

    fn create_machines(&self, plane: &Plane, workers: usize) {
        let name = self.cluster.name();
        let machine = |infrastructure: &Value| {
            json!({
                "clusterName": name,
                "version": VERSION,
                "bootstrap": {"dataSecretName": format!("{name}-bootstrap")},
                "infrastructureRef": reference(infrastructure),
            })
        };
        let first = self.labelled(METAL3_MACHINE, "control-plane");
        let first = plane.create(&first.with(json!({"spec": {"image": image("first")}})));
        let spec = json!({"metadata": {"labels": {CONTROL_PLANE: ""}}, "spec": machine(&first)});
        plane.create(&self.labelled(MACHINE, "control-plane").with(spec));
        // There is no spare host, so an old machine has to go before a new one comes.
        let in_place = json!({"maxSurge": 0, "maxUnavailable": 1});
        plane.create(&self.workers.clone().with(json!({"spec": {
            "clusterName": name,
            "replicas": workers,
            "selector": {"matchLabels": {CLUSTER_NAME: name}},
            "rollout": {"strategy": {"type": "RollingUpdate", "rollingUpdate": in_place}},
            "template": {
                "metadata": {"labels": {CLUSTER_NAME: name}},
                "spec": machine(&self.create_template(plane, "first")),
            },
        }})));
    }

    fn create_template(&self, client: &Client, name: &str) -> Value {
        let spec = json!({"image": image(name), "dataTemplate": {"name": "workers"}});
        let template = self.labelled(MACHINE_TEMPLATE, name);
        client.create(&template.with(json!({"spec": {"template": {"spec": spec}}})))
    }

    /// Starts to replace the workers by ones with the image `name`. With `reuse`, CAPM3 reserves
    /// each old worker's host for a new one.
    #[track_caller]
    pub fn roll_out(&self, client: &Client, name: &str, reuse: bool) {
        let workers = client.get(&self.workers);
        let old = workers.text("/spec/template/spec/infrastructureRef/name");
        let old = MACHINE_TEMPLATE.named(&self.namespace, old);
        client.merge(&old, json!({"spec": {"nodeReuse": reuse}}));
        let spec = json!({"infrastructureRef": reference(&self.create_template(client, name))});
        client.merge(&self.workers, json!({"spec": {"template": {"spec": spec}}}));
    }

    /// Waits until there are exactly this many running workers beside the control plane, none of
    /// them among the Machines `replaced`. Gives their Machines.
    #[track_caller]
    pub fn wait_running(&self, client: &Client, workers: usize, replaced: &[Value]) -> Vec<Value> {
        // The fixture provisioner takes ten seconds for each stage, and CAPM3 polls it.
        eventually_within(limit() * 3, &format!("{workers} workers run"), || {
            let hosts = client.list(HOST, &self.namespace);
            hosts.iter().for_each(|host| _ = register_node(&self.nodes, host));
            let mut machines = client.list(MACHINE, &self.namespace);
            let runs = |machine: &Value| {
                machine["status"]["phase"] == "Running"
                    && !machine.terminating()
                    && !replaced.iter().any(|old| old.name() == machine.name())
            };
            let count = client.list(METAL3_MACHINE, &self.namespace).len();
            if machines.len() != workers + 1 || count != workers + 1 || !machines.iter().all(runs) {
                return Err(describe(&machines, &hosts));
            }
            machines.retain(|machine| machine["metadata"]["labels"][CONTROL_PLANE].is_null());
            Ok(machines)
        })
    }

    /// Waits until this many Machines run, counting those of every workload on the plane.
    #[track_caller]
    pub fn wait_all_running(plane: &Plane, count: usize) {
        let mut registered = HashSet::new();
        eventually_within(limit() * 5, &format!("{count} machines run"), || {
            std::thread::sleep(Duration::from_secs(2));
            for host in plane.list(HOST, "") {
                if !registered.contains(host.uid()) && register_node(plane, &host) {
                    registered.insert(host.uid().to_owned());
                }
            }
            let mut machines = plane.list(MACHINE, "");
            let is_complete = machines.len() == count;
            machines.retain(|it| it["status"]["phase"] != "Running");
            (is_complete && machines.is_empty())
                .then_some(())
                .ok_or_else(|| describe(&machines, &[]))
        });
    }

    /// The host that a Machine runs on.
    #[track_caller]
    pub fn host_of(&self, client: &Client, machine: &Value) -> Value {
        let name = machine.text("/spec/infrastructureRef/name");
        let mut hosts = client.list(HOST, &self.namespace).into_iter();
        hosts.find(|host| host.text("/spec/consumerRef/name") == name).expect("a host names it")
    }
}

/// Does what the kubelet on a host would. Returns whether the host has a machine to run.
fn register_node(nodes: &Client, host: &Value) -> bool {
    let consumer = &host["spec"]["consumerRef"];
    if consumer["kind"] != METAL3_MACHINE.1 || host["spec"]["image"].is_null() {
        return false;
    }
    let (namespace, name) = (host.namespace(), consumer.text("/name"));
    let id = format!("metal3://{namespace}/{}/{name}", host.name());
    let node = NODE.named("", &format!("{namespace}-{name}")).with(json!({
        "metadata": {"labels": {WORKLOAD_NODE: ""}},
        "spec": {"providerID": id},
        "status": {"conditions": [{"type": "Ready", "status": "True", "reason": "KubeletReady"}]},
    }));
    if let Err(error) = nodes.attempt(Verb::Create, &node) {
        assert_eq!(error.code, 409, "cannot register {}: {error}", node.title());
    }
    true
}

fn reference(object: &Value) -> Value {
    let Kind(api_version, kind) = object.kind();
    json!({"apiGroup": api_version.split('/').next(), "kind": kind, "name": object.name()})
}

fn image(name: &str) -> Value {
    let url = format!("http://images.invalid/{name}.raw");
    json!({"checksum": format!("{url}.sum"), "checksumType": "sha256", "diskFormat": "raw", "url": url})
}

fn describe(machines: &[Value], hosts: &[Value]) -> String {
    let machines = machines.iter().map(|machine| {
        let ready = machine.condition("Ready").map_or("", |ready| ready.text("/message"));
        format!("{}: {} {ready}\n", machine.title(), machine.text("/status/phase"))
    });
    let hosts = hosts.iter().map(|host| {
        let (state, consumer) = ("/status/provisioning/state", "/spec/consumerRef/name");
        format!("{}: {} {}\n", host.title(), host.text(state), host.text(consumer))
    });
    machines.chain(hosts).collect()
}
