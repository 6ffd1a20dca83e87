//! A workload cluster in a namespace of its own, and one delete in it. A seed decides both.

use std::fmt;

use bmh_ownerref::api::PAUSED;
use fastrand::Rng;
use harness::managers::metal3::{MACHINE_SET, METAL3_CLUSTER, Workload};
use harness::metal3::{HOST, MACHINE, METAL3_MACHINE};
use harness::{Kind, Object, Plane, Propagation, Value, json};

pub const PREFIX: &str = "metal";
/// Any run of this many seeds has each subject with each `--cascade`.
pub const COMBINATIONS: u64 = (SUBJECTS.len() * CASCADES.len()) as u64;

const HOST_PAUSED: &str = "baremetalhost.metal3.io/paused";
const DETACHED: &str = "baremetalhost.metal3.io/detached";

const CASCADES: [Propagation; 3] =
    [Propagation::Background, Propagation::Foreground, Propagation::Orphan];

/// What is deleted.
#[derive(Debug, Clone, Copy, PartialEq)]
enum Subject {
    Cluster,
    MachineDeployment,
    MachineSet,
    Machine,
    Metal3Machine,
    Metal3Cluster,
    UsedHost,
    /// A spare host if there is one, or else the control plane's.
    OtherHost,
    BmcSecret,
    Namespace,
}

const SUBJECTS: [Subject; 10] = [
    Subject::Cluster,
    Subject::MachineDeployment,
    Subject::MachineSet,
    Subject::Machine,
    Subject::Metal3Machine,
    Subject::Metal3Cluster,
    Subject::UsedHost,
    Subject::OtherHost,
    Subject::BmcSecret,
    Subject::Namespace,
];

/// What may hold the delete up. Those of a Machine or a host are on the first worker's.
#[derive(Debug, Clone, Copy, PartialEq)]
enum Obstacle {
    PausedCluster,
    AnnotatedCluster,
    PausedMachine,
    PausedHost,
    DetachedHost,
    /// The host is detached, with the option that delays its deletion.
    DelayedHost,
}

const OBSTACLES: [Obstacle; 8] = [
    Obstacle::PausedCluster,
    Obstacle::PausedCluster,
    Obstacle::AnnotatedCluster,
    Obstacle::PausedMachine,
    Obstacle::PausedHost,
    Obstacle::DetachedHost,
    Obstacle::DetachedHost,
    Obstacle::DelayedHost,
];

pub struct Situation {
    pub seed: u64,
    pub workload: Workload,
    pub workers: usize,
    pub cascade: Propagation,
    subject: Subject,
    obstacle: Option<Obstacle>,
    has_spare: bool,
    is_cleaned: bool,
}

/// The first worker's objects.
pub struct Worker {
    machine: Value,
    host: Value,
}

impl Situation {
    pub fn create(plane: &Plane, seed: u64) -> Self {
        let mut rng = Rng::with_seed(seed);
        let workers = if rng.u8(..5) == 0 { 2 } else { 1 };
        let namespace = plane.create(&Kind::NAMESPACE.named("", &format!("{PREFIX}-{seed}")));
        let situation = Self {
            seed,
            workload: Workload::create_in(plane, namespace.name(), workers),
            workers,
            cascade: CASCADES[seed as usize % CASCADES.len()],
            subject: SUBJECTS[seed as usize % SUBJECTS.len()],
            obstacle: rng.choice(OBSTACLES).filter(|_| rng.bool()),
            has_spare: rng.u8(..3) == 0,
            is_cleaned: rng.u8(..3) != 0,
        };
        if situation.has_spare {
            situation.workload.add_host(plane, workers + 1);
        }
        situation
    }

    pub fn namespace(&self) -> &str {
        &self.workload.namespace
    }

    /// Sets the cleaning mode and the obstacle, once the machines run.
    pub fn prepare(&self, plane: &Plane) -> Worker {
        let mut machines = plane.list(MACHINE, self.namespace()).into_iter();
        let machine = machines.find(|it| it.name().starts_with("workers")).expect("a worker runs");
        let worker = Worker { host: self.workload.host_of(plane, &machine), machine };
        // The fixture provisioner has one image for all hosts, so a host that is provisioned and one
        // that is deprovisioned can undo each other's work for ever. This mark keeps a replaced
        // Machine from getting a host.
        for host in plane.list(HOST, self.namespace()) {
            let keys = ["capm3.metal3.io/unhealthy", "capi.metal3.io/unhealthy"];
            let annotations = Value::from_iter(keys.map(|key| (key, "")));
            plane.merge(&host, json!({"metadata": {"annotations": annotations}}));
        }
        if !self.is_cleaned {
            plane.merge(&worker.host, json!({"spec": {"automatedCleaningMode": "disabled"}}));
        }
        if let Some((object, set, _)) = self.obstacle(&worker) {
            plane.merge(&object, set);
        }
        worker
    }

    /// Whether the operators have seen the obstacle, and passed it on.
    pub fn is_prepared(&self, plane: &Plane, worker: &Worker) -> bool {
        let host = || plane.get(&worker.host);
        match self.obstacle {
            Some(Obstacle::PausedCluster) => {
                host()["metadata"]["annotations"][HOST_PAUSED].is_string()
            }
            Some(Obstacle::DetachedHost | Obstacle::DelayedHost) => {
                host()["status"]["operationalStatus"] == "detached"
            }
            _ => true,
        }
    }

    /// The object that has the obstacle, the patch that sets it, and the one that lifts it.
    pub fn obstacle(&self, Worker { machine, host }: &Worker) -> Option<(Value, Value, Value)> {
        let annotated = |object: &Value, key: &str, value: &str| {
            let patch = |value: Value| json!({"metadata": {"annotations": {key: value}}});
            (object.clone(), patch(value.into()), patch(Value::Null))
        };
        let (cluster, paused) = (&self.workload.cluster, |it| json!({"spec": {"paused": it}}));
        Some(match self.obstacle? {
            Obstacle::PausedCluster => (cluster.clone(), paused(true), paused(false)),
            Obstacle::AnnotatedCluster => annotated(cluster, PAUSED, ""),
            Obstacle::PausedMachine => annotated(machine, PAUSED, ""),
            Obstacle::PausedHost => annotated(host, HOST_PAUSED, "maintenance"),
            Obstacle::DetachedHost => annotated(host, DETACHED, ""),
            Obstacle::DelayedHost => annotated(host, DETACHED, r#"{"deleteAction":"delay"}"#),
        })
    }

    /// Whether the subject is still in use, so that its delete hangs with no obstacle.
    pub fn is_subject_in_use(&self) -> bool {
        [Subject::Metal3Cluster, Subject::BmcSecret].contains(&self.subject)
    }

    pub fn subject(&self, plane: &Plane, Worker { machine, host }: &Worker) -> Value {
        let named = |kind: Kind, name: &str| kind.named(self.namespace(), name);
        match self.subject {
            Subject::Cluster => self.workload.cluster.clone(),
            Subject::MachineDeployment => self.workload.workers.clone(),
            Subject::MachineSet => named(MACHINE_SET, machine.owners()[0].text("/name")),
            Subject::Machine => machine.clone(),
            Subject::Metal3Machine => named(METAL3_MACHINE, host.text("/spec/consumerRef/name")),
            Subject::Metal3Cluster => named(METAL3_CLUSTER, self.workload.cluster.name()),
            Subject::UsedHost => host.clone(),
            Subject::OtherHost => {
                let consumer = if self.has_spare { "" } else { "control-plane" };
                let mut hosts = plane.list(HOST, self.namespace()).into_iter();
                hosts.find(|it| it.text("/spec/consumerRef/name") == consumer).expect("it is there")
            }
            Subject::BmcSecret => named(Kind::SECRET, host.text("/spec/bmc/credentialsName")),
            Subject::Namespace => Kind::NAMESPACE.named("", self.namespace()),
        }
    }
}

impl fmt::Display for Situation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {:?}, {:?}", self.namespace(), self.subject, self.cascade)?;
        self.obstacle.iter().try_for_each(|it| write!(f, ", {it:?}"))
    }
}
