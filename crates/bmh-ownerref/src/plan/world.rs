//! A cluster in memory, for tests of plans: one namespace, and steps applied as the write path would.

use std::{sync::Arc, time::Duration};

use api_client::Item;
use api_types::{Name, Object, Query, Resource};
use common::{Action, Plan, Scope, ScopeArgs, Step, plan::Expect};
use serde_json::{Value, json};

use super::Settings;
use crate::{
    api::{CLUSTER_NAME, Cluster, HELD_FOR, Host, Machine, MachineId},
    guard::{self, Guard},
    snapshot::{ClusterState, Family, Member, Snapshot},
};

pub const GROUP: &str = "infrastructure.cluster.x-k8s.io";
pub const OURS: &str = "kinship.dev/bmh-ownerref";
pub const MARK: &str = "kinship.dev/bmh-ownerref-release";
pub const CAPM3: &str = "metal3machine.infrastructure.cluster.x-k8s.io";
pub const NOW: &str = "2030-01-01T12:00:00Z";

#[derive(Debug, Clone)]
pub struct World {
    pub machines: Vec<Value>,
    pub hosts: Vec<Value>,
    /// `None` if it cannot be read; so too for `guarded`.
    pub paused: Option<bool>,
    pub guarded: Option<bool>,
    pub abandoned_for: Duration,
    pub provider_restores: bool,
    pub settings: Settings,
}

pub fn scope(release: &str, selector: &str) -> Scope {
    let args = ScopeArgs { selector: selector.parse().ok(), ..Default::default() };
    Scope::new("bmh-ownerref", release, args)
}

/// A live machine whose UID is its name.
pub fn machine(name: &str) -> Value {
    json!({"metadata": {
        "namespace": "ns", "name": name, "uid": name, "resourceVersion": "1",
        "labels": {CLUSTER_NAME: "c"}, "annotations": {"other": "x"}, "finalizers": [CAPM3],
    }})
}

pub fn held(mut machine: Value, hosts: &str) -> Value {
    machine["metadata"]["finalizers"].as_array_mut().unwrap().push(OURS.into());
    machine["metadata"]["annotations"][HELD_FOR] = hosts.into();
    machine["metadata"]["annotations"][MARK] = "a".into();
    machine
}

pub fn reference(name: &str) -> Value {
    json!({"apiVersion": format!("{GROUP}/v1beta2"), "kind": "Metal3Machine", "name": name, "uid": name})
}

pub fn host(name: &str, consumer: Option<&str>, owners: &[Value]) -> Value {
    let consumer = consumer.map(|name| {
        json!({"apiVersion": format!("{GROUP}/v1beta1"), "kind": "Metal3Machine", "namespace": "ns", "name": name})
    });
    json!({
        "metadata": {
            "namespace": "ns", "name": name, "uid": name, "resourceVersion": "1",
            "ownerReferences": owners,
        },
        "spec": {"consumerRef": consumer},
        "status": {"provisioning": {"state": "provisioned"}, "poweredOn": true},
    })
}

pub fn id(name: &str) -> MachineId {
    let consumer = Arc::new(format!("Metal3Machine.{GROUP}").parse().unwrap());
    MachineId { name: Name::new("ns", name), consumer }
}

/// As a cache would hold it.
pub fn cached<T: Object>(object: &Value) -> Arc<T> {
    let mut object = T::deserialize(object).unwrap();
    object.slim();
    object.into()
}

impl World {
    pub fn new(machines: Vec<Value>, hosts: Vec<Value>) -> Self {
        let settings = Settings {
            scope: scope("a", ""),
            max_hold: Duration::from_secs(600),
            references: true,
            uninstall: false,
        };
        let (paused, guarded, abandoned_for) = (Some(false), Some(true), Duration::ZERO);
        Self { machines, hosts, paused, guarded, abandoned_for, provider_restores: false, settings }
    }

    pub fn machine(&self, name: &str) -> Option<Arc<Machine>> {
        self.machines.iter().find(|machine| machine["metadata"]["name"] == name).map(cached)
    }

    pub fn family(&self, name: &str) -> Family {
        let id = id(name);
        // Discovery prefers a version that is not the stored one.
        let machines =
            Resource::namespaced(&format!("{GROUP}/v1beta3"), "Metal3Machine", "machines");
        let versions = json!([
            {"name": "v1alpha5"}, {"name": "v1beta1", "served": true},
            {"name": "v1beta2", "served": true, "storage": true}, {"name": "v1beta3", "served": true},
        ]);
        let names = json!({"kind": "Metal3Machine", "plural": "machines"});
        let member = |host: Arc<Host>| {
            let mut dead = host.metadata.owner_references.to_vec();
            dead.retain(|owner| {
                let lives = self.machine(&owner.name).is_some_and(|m| m.lives_as(&owner.uid));
                owner.group() == GROUP && owner.name != name && !lives
            });
            let dead = dead.into_iter().map(|o| (o.clone(), Query::one(&machines, "ns", &o.name)));
            Member { dead: dead.collect(), host, is_kept_by_provider: self.provider_restores }
        };
        let hosts = self.hosts.iter().map(cached::<Host>);
        let hosts =
            hosts.filter(|h| h.consumer_like(&id).is_some() || h.references(&id).count() > 0);
        let clusters =
            Resource::namespaced("cluster.x-k8s.io/v1", &Cluster::kind().kind, "clusters");
        Family {
            no_machines: None,
            no_hosts: None,
            machine: self.machine(name),
            machine_crd: Some(cached(
                &json!({"spec": {"group": GROUP, "names": names, "versions": versions}}),
            )),
            hosts: hosts.map(member).collect(),
            host_type: Resource::namespaced("metal3.io/v1alpha1", "BareMetalHost", "hosts"),
            cluster: match self.paused {
                Some(true) => ClusterState::Paused,
                Some(false) => ClusterState::Running(Query::one(&clusters, "ns", "c")),
                None => ClusterState::Unknown("forbidden".into()),
            },
            guard: match (self.guard(0), self.guard(1)) {
                (Some(policies), Some(bindings)) => guard::tests::judge(&policies, &bindings),
                _ => Guard::Unknown("forbidden".into()),
            },
            abandoned_for: self.abandoned_for,
            machine_type: Some(machines),
            id,
        }
    }

    fn guard(&self, part: usize) -> Option<Vec<Value>> {
        self.guarded.map(|is| Vec::from_iter(is.then(|| guard::tests::sound()[part].clone())))
    }

    pub fn plan(&self, name: &str) -> Plan {
        super::plan(
            &Snapshot::Machine(self.family(name).into()),
            &self.settings,
            NOW.parse().unwrap(),
        )
    }

    fn read(&self, query: &Query) -> Option<Vec<Item>> {
        let mut found = match &*query.resource.plural {
            "machines" => self.machines.clone(),
            "hosts" => self.hosts.clone(),
            "clusters" => {
                vec![json!({"metadata": {"name": "c"}, "spec": {"paused": self.paused?}})]
            }
            "validatingadmissionpolicies" => self.guard(0)?,
            _ => self.guard(1)?,
        };
        found.retain(|object| query.name.iter().all(|name| object["metadata"]["name"] == **name));
        let only_metadata = |object: &Value| Item::from(&json!({"metadata": object["metadata"]}));
        Some(
            found
                .iter()
                .map(|o| if query.metadata_only { only_metadata(o) } else { o.into() })
                .collect(),
        )
    }

    /// Carries out the first of `steps`, unless its facts or preconditions fail, and hands the new
    /// resourceVersion on to the rest.
    pub fn step(&mut self, steps: &mut [Step]) -> bool {
        let (step, later) = steps.split_first_mut().unwrap();
        let Action::Patch(patch) = &step.action else { panic!("not a patch: {step:?}") };
        let true_now = |fact: &common::Fact| {
            self.read(&fact.query).is_some_and(|found| fact.holds(&found).unwrap())
        };
        if !step.facts.iter().all(true_now) {
            return false;
        }
        let target = &step.target;
        let Some(object) = self.machines.iter_mut().chain(&mut self.hosts).find(|object| {
            let meta = &object["metadata"];
            meta["uid"] == target.uid && meta["resourceVersion"] == target.resource_version
        }) else {
            return false;
        };
        patch.apply(object).unwrap();
        let version = format!("{}+", target.resource_version);
        object["metadata"]["resourceVersion"] = version.clone().into();
        for fact in later.iter_mut().flat_map(|step| &mut step.facts) {
            if let Expect::Version { uid, resource_version } = &mut fact.expect
                && *uid == target.uid
            {
                resource_version.clone_from(&version);
            }
        }
        true
    }

    /// Carries out steps up to the first that is not done, and says how many were.
    pub fn apply(&mut self, mut steps: Vec<Step>) -> usize {
        (0..steps.len()).take_while(|index| self.step(&mut steps[*index..])).count()
    }
}
