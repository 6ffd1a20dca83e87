//! One cluster of Cluster API, on Metal3's servers. All such clusters share a namespace.

use harness::workloads::with_finalizers;
use harness::{Kind, Object, Value, json};

use super::Create;
use super::tenants::made_by;

pub const NAMESPACE: &str = "fleet";
const MACHINES: usize = 12;

const CORE: &str = "cluster.x-k8s.io/v1beta1";
const PROVIDER: &str = "infrastructure.cluster.x-k8s.io/v1beta1";
pub const CLUSTER: Kind = Kind(CORE, "Cluster");
const DEPLOYMENT: Kind = Kind(CORE, "MachineDeployment");
const SET: Kind = Kind(CORE, "MachineSet");
const MACHINE: Kind = Kind(CORE, "Machine");
const METAL3_CLUSTER: Kind = Kind(PROVIDER, "Metal3Cluster");
pub const METAL3_MACHINE: Kind = Kind(PROVIDER, "Metal3Machine");
pub const HOST: Kind = Kind("metal3.io/v1alpha1", "BareMetalHost");
pub const KINDS: [Kind; 7] =
    [CLUSTER, DEPLOYMENT, SET, MACHINE, METAL3_CLUSTER, METAL3_MACHINE, HOST];

pub fn create(cluster: &str, create: Create<'_>) {
    let labels = json!({"metadata": {"labels": {"cluster.x-k8s.io/cluster-name": cluster}}});
    let object = |kind: Kind, name: &str, finalizer| {
        with_finalizers(kind.named(NAMESPACE, name), &[finalizer]).with(labels.clone())
    };
    let reference = |Kind(api_version, kind), name: &str| json!({"apiVersion": api_version, "kind": kind, "namespace": NAMESPACE, "name": name});
    let on = |kind, name: &str| json!({"spec": {"infrastructureRef": reference(kind, name)}});
    let mut one = |object: Value| create(vec![object]).remove(0);

    let root = object(CLUSTER, cluster, "cluster.cluster.x-k8s.io");
    let root = one(root.with(on(METAL3_CLUSTER, cluster)));
    let finalizer = "metal3cluster.infrastructure.cluster.x-k8s.io";
    one(made_by(object(METAL3_CLUSTER, cluster, finalizer), &root));
    let deployment = object(DEPLOYMENT, cluster, "cluster.x-k8s.io/machinedeployment");
    let deployment = one(made_by(deployment, &root));
    let set = one(made_by(object(SET, cluster, "cluster.x-k8s.io/machineset"), &deployment));
    for name in (0..MACHINES).map(|number| format!("{cluster}-{number}")) {
        let machine = object(MACHINE, &name, "machine.cluster.x-k8s.io");
        let machine = one(made_by(machine.with(on(METAL3_MACHINE, &name)), &set));
        let finalizer = "metal3machine.infrastructure.cluster.x-k8s.io";
        one(made_by(object(METAL3_MACHINE, &name, finalizer), &machine));
        let host = one(object(HOST, &name, "baremetalhost.metal3.io").with(json!({
            "spec": {"consumerRef": reference(METAL3_MACHINE, &name), "bmc": {"credentialsName": name}},
            "status": {"provisioning": {"state": "provisioned"}},
        })));
        one(made_by(object(Kind::SECRET, &name, "baremetalhost.metal3.io/secret"), &host));
    }
}
