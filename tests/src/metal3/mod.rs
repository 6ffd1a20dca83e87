//! Metal3's objects, as CAPM3 and Cluster API would leave them, for `bmh-ownerref`.

pub mod moves;

use bmh_ownerref::api::{CLUSTER_NAME, CLUSTERCTL, ClusterSpec, HOST_CRD, HostSpec, HostStatus};
use serde_json::{Value, json};

use crate::{COLLECTOR, Client, Crd, Kind, Object, Plane, Request, eventually_some};

pub const CONTROLLER: &str = "bmh-ownerref";
pub const FINALIZER: &str = "kinship.dev/bmh-ownerref";
pub const CAPM3_FINALIZER: &str = "metal3machine.infrastructure.cluster.x-k8s.io";
pub const MACHINE_CRD: &str = "metal3machines.infrastructure.cluster.x-k8s.io";

pub const HOST: Kind = Kind("metal3.io/v1alpha1", "BareMetalHost");
pub const HARDWARE_DATA: Kind = Kind(HOST.0, "HardwareData");
pub const METAL3_MACHINE: Kind = Kind("infrastructure.cluster.x-k8s.io/v1beta2", "Metal3Machine");
pub const MACHINE: Kind = Kind("cluster.x-k8s.io/v1beta2", "Machine");
pub const CLUSTER: Kind = Kind("cluster.x-k8s.io/v1beta2", "Cluster");

const INFRASTRUCTURE: &str = "infrastructure.cluster.x-k8s.io";

/// Hosts, Metal3Machines, Machines, Clusters, and the older name for a Metal3Machine.
pub fn crds() -> [Crd; 5] {
    let versioned = |group, kind, plural| {
        Crd::new(group, kind, plural).versions(&["v1beta1", "v1beta2"]).status::<Value>()
    };
    let hosts = Crd::new("metal3.io", HOST.1, "baremetalhosts").versions(&["v1alpha1"]);
    [
        hosts.spec::<HostSpec>().status::<HostStatus>(),
        versioned(INFRASTRUCTURE, METAL3_MACHINE.1, "metal3machines"),
        versioned("cluster.x-k8s.io", MACHINE.1, "machines"),
        versioned("cluster.x-k8s.io", CLUSTER.1, "clusters").spec::<ClusterSpec>(),
        Crd::new(INFRASTRUCTURE, "BareMetalMachine", "baremetalmachines").versions(&["v1alpha2"]),
    ]
}

/// Installs [`crds`], labelled as `clusterctl init` leaves them.
pub fn install(client: &Client) {
    let crds = crds();
    client.install(&crds);
    for crd in &crds {
        client.merge(
            &Kind::CRD.named("", crd.name()),
            json!({"metadata": {"labels": {CLUSTERCTL: ""}}}),
        );
    }
}

/// Installs the CRDs of what the bare-metal operator keeps for each host. They have no label.
pub fn install_host_objects(client: &Client) {
    let kinds = [
        (HARDWARE_DATA.1, "hardwaredata"),
        ("HostFirmwareSettings", "hostfirmwaresettings"),
        ("HostFirmwareComponents", "hostfirmwarecomponents"),
        ("FirmwareSchema", "firmwareschemas"),
    ];
    client.install(
        &kinds.map(|(kind, plural)| Crd::new("metal3.io", kind, plural).versions(&["v1alpha1"])),
    );
}

/// A new plane with [`crds`] and a running garbage collector.
pub fn plane() -> Plane {
    let plane = Plane::start();
    install(&plane);
    plane.start_collector();
    plane
}

/// Stands for the hosts' CRD.
pub fn host_crd() -> Value {
    Kind::CRD.named("", HOST_CRD)
}

/// A Cluster that is provisioned, as `clusterctl move` demands.
pub fn cluster(namespace: &str, name: &str) -> Value {
    let initialized = json!({
        "type": "ControlPlaneInitialized", "status": "True", "reason": "Initialized",
        "message": "", "lastTransitionTime": "2025-01-01T00:00:00Z",
    });
    CLUSTER.named(namespace, name).with(json!({
        "spec": {"controlPlaneEndpoint": {"host": "api.invalid", "port": 6443}},
        "status": {"initialization": {"infrastructureProvisioned": true}, "conditions": [initialized]},
    }))
}

/// A Machine of a Cluster that has been created.
pub fn machine(cluster: &Value, name: &str) -> Value {
    MACHINE.named(cluster.namespace(), name).with(json!({
        "metadata": {
            "labels": {CLUSTER_NAME: cluster.name()},
            "ownerReferences": [controller_reference(cluster)],
        },
        "spec": {
            "clusterName": cluster.name(),
            "bootstrap": {"dataSecretName": name},
            "infrastructureRef": {"apiGroup": INFRASTRUCTURE, "kind": METAL3_MACHINE.1, "name": name},
        },
        "status": {"nodeRef": {"name": name}},
    }))
}

/// A Metal3Machine of the named Cluster, with no owner and no finalizer.
pub fn metal3_machine(namespace: &str, cluster: &str, name: &str) -> Value {
    METAL3_MACHINE.named(namespace, name).with(json!({
        "metadata": {
            "labels": {CLUSTER_NAME: cluster},
            "annotations": {"metal3.io/BareMetalHost": format!("{namespace}/{name}")},
        },
        "spec": {"image": image()},
    }))
}

/// A provisioned host that `consumer` has claimed, and that has its name.
pub fn host(consumer: &Value) -> Value {
    HOST.named(consumer.namespace(), consumer.name()).with(json!({
        "spec": {
            "online": true,
            "bmc": {"address": "redfish://bmc.invalid/redfish/v1/Systems/1", "credentialsName": "bmc"},
            "consumerRef": consumer_ref(consumer),
            "image": image(),
        },
        "status": {
            "errorCount": 0, "errorMessage": "", "operationalStatus": "OK", "poweredOn": true,
            "provisioningFailCount": 0, "provisioning": {"ID": "0", "state": "provisioned"},
        },
    }))
}

fn image() -> Value {
    json!({"url": "http://images.invalid/node.raw", "checksum": "http://images.invalid/node.sum"})
}

/// A host's `spec.consumerRef`.
pub fn consumer_ref(consumer: &Value) -> Value {
    consumer.reference().with(json!({"namespace": consumer.namespace(), "uid": null}))
}

/// A reference such as CAPM3 up to v1.13 sets on a host.
pub fn controller_reference(owner: &Value) -> Value {
    owner.reference().with(json!({"controller": true, "blockOwnerDeletion": true}))
}

/// One node of a cluster: each object is owned by the one before it, but for the host.
#[derive(Clone, Debug)]
pub struct Node {
    pub cluster: Value,
    pub machine: Value,
    pub metal3_machine: Value,
    pub host: Value,
}

impl Node {
    /// Creates a node in a Cluster of its own. All four objects get this name.
    pub fn create(client: &Client, namespace: &str, name: &str) -> Self {
        Self::join(client, &client.create_with_status(&cluster(namespace, name)), name)
    }

    /// Creates a node of `cluster`.
    pub fn join(client: &Client, cluster: &Value, name: &str) -> Self {
        let machine = client.create_with_status(&machine(cluster, name));
        let owned = json!({"metadata": {"ownerReferences": [controller_reference(&machine)]}});
        let metal3_machine = metal3_machine(cluster.namespace(), cluster.name(), name).with(owned);
        let metal3_machine = client.create(&metal3_machine);
        let host = client.create_with_status(&host(&metal3_machine));
        Self { cluster: cluster.clone(), machine, metal3_machine, host }
    }

    /// Waits until the host has a reference to its Metal3Machine, which has our finalizer.
    #[track_caller]
    pub fn wait_linked(&self, client: &Client) {
        let uid = self.metal3_machine.uid();
        client.wait(&self.host, "it has its reference", |host| {
            host.owners().iter().any(|owner| owner["uid"] == uid)
        });
        self.wait_held(client, true);
    }

    /// Waits until the host has no owner.
    #[track_caller]
    pub fn wait_unowned(&self, client: &Client) {
        client.wait(&self.host, "it has no owner", |host| host.owners().is_empty());
    }

    /// Waits until the Metal3Machine has our finalizer, or has not.
    #[track_caller]
    pub fn wait_held(&self, client: &Client, held: bool) {
        client.wait(&self.metal3_machine, &format!("held is {held}"), |machine| {
            machine.finalizers().contains(&FINALIZER) == held
        });
    }

    /// Replaces the host's references.
    pub fn set_owners(&self, client: &Client, owners: &[Value]) {
        client.merge(&self.host, json!({"metadata": {"ownerReferences": owners}}));
    }

    /// Sets the host's `status.provisioning.state`.
    pub fn set_state(&self, client: &Client, state: &str) {
        client.status(&self.host, json!({"provisioning": {"state": state}}));
    }

    /// Clears the host's `consumerRef`.
    pub fn release(&self, client: &Client) {
        client.merge(&self.host, json!({"spec": {"consumerRef": null}}));
    }

    /// Takes every finalizer off the Metal3Machine, as an impatient administrator would.
    pub fn strip_finalizers(&self, client: &Client) {
        client.merge(&self.metal3_machine, json!({"metadata": {"finalizers": null}}));
    }

    /// Whether the host is there, as created, and not being deleted.
    pub fn host_lives(&self, client: &Client) -> bool {
        client
            .find(&self.host)
            .is_some_and(|now| now.uid() == self.host.uid() && !now.terminating())
    }

    /// Waits until the garbage collector has tried to delete the host, and gives that request.
    #[track_caller]
    pub fn wait_attempt(&self, plane: &Plane) -> Request {
        self.wait_attempt_by(plane, COLLECTOR)
    }

    /// As [`Node::wait_attempt`], for a collector with another name.
    #[track_caller]
    pub fn wait_attempt_by(&self, plane: &Plane, user: &str) -> Request {
        eventually_some(&format!("{user} tries to delete {}", self.host.title()), || {
            plane.writes(user).into_iter().find(|request| {
                request.verb == "delete"
                    && request.resource == "baremetalhosts"
                    && request.namespace == self.host.namespace()
                    && request.name == self.host.name()
            })
        })
    }
}

/// Whether a request lists hosts other than by name.
pub fn lists_all_hosts(request: &Request) -> bool {
    request.verb == "list" && request.resource == "baremetalhosts" && request.name.is_empty()
}
