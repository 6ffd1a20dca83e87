//! Draws a situation from a seed.

use fastrand::Rng;
use serde_json::{Value, json};

use super::{DRIVER, HOSTNAME, NODE, Situation, Target};
use crate::workloads::{self, VOLUME};
use crate::{Kind, Object, Propagation};

const RBAC: &str = "rbac.authorization.k8s.io/v1";

struct Generator {
    rng: Rng,
    name: String,
    nodes: [Value; 2],
    situation: Situation,
}

impl Situation {
    pub fn new(seed: u64) -> Self {
        Self::named(seed, format!("s{seed}"))
    }

    /// One of several copies of an application, with no dead node, webhook or policy.
    pub fn healthy(seed: u64, copy: usize) -> Self {
        let situation = Self::named(seed, format!("s{seed}c{copy}"));
        Self { admission: Vec::new(), failing_node: None, ..situation }
    }

    fn named(seed: u64, name: String) -> Self {
        let nodes = ["a", "b"].map(|letter| {
            let name = format!("{name}-{letter}");
            NODE.named("", &name).with(json!({"metadata": {"labels": {HOSTNAME: name}}}))
        });
        let situation = Self {
            seed,
            infrastructure: [&[Kind::NAMESPACE.named("", &name)][..], &nodes[..]].concat(),
            manifest: Vec::new(),
            admission: Vec::new(),
            pods: 0,
            needs: Vec::new(),
            failing_node: None,
            target: Target::Made(0),
            cascade: Propagation::Background,
            is_forced: false,
        };
        let rng = Rng::with_seed(seed.wrapping_mul(0x9e37_79b9_7f4a_7c15));
        let mut generator = Generator { rng, name, nodes, situation };
        for app in ["web", "db"].into_iter().take(generator.rng.usize(1..=2)) {
            generator.workload(app);
        }
        generator.faults();
        generator.delete();
        generator.situation
    }
}

impl Generator {
    fn chance(&mut self, percent: u8) -> bool {
        self.rng.u8(..100) < percent
    }

    /// Adds a namespaced object to the manifest.
    fn add(&mut self, kind: Kind, name: &str, fields: Value) -> Value {
        self.declare(kind.named(&self.name, name).with(fields))
    }

    /// Adds a cluster-scoped object to the manifest.
    fn add_global(&mut self, kind: Kind, name: &str, fields: Value) -> Value {
        self.declare(kind.named("", &format!("{}-{name}", self.name)).with(fields))
    }

    fn declare(&mut self, object: Value) -> Value {
        self.situation.manifest.push(object.clone());
        object
    }

    fn need(&mut self, app: &str, object: Value) -> String {
        self.situation.needs.push((app.into(), object.clone()));
        object.name().into()
    }

    fn workload(&mut self, app: &str) {
        let labels = json!({"app": app});
        let (selector, mut pod) = (json!({"matchLabels": labels}), self.pod_spec(app));
        let kind = [
            "Deployment",
            "Deployment",
            "StatefulSet",
            "StatefulSet",
            "DaemonSet",
            "Job",
            "CronJob",
            "Pod",
        ][self.rng.usize(..8)];
        if ["Job", "CronJob"].contains(&kind) {
            // The kubelet lets a pod finish unless it is to be restarted always.
            pod["restartPolicy"] = "Never".into();
        }
        let template = json!({"metadata": {"labels": labels}, "spec": pod});
        let replicas = self.rng.usize(1..=2);
        let scaled = json!({"replicas": replicas, "selector": selector, "template": template});
        let (api_version, spec, pods) = match kind {
            "Deployment" => ("apps/v1", scaled, replicas),
            "StatefulSet" => ("apps/v1", scaled.with(self.stateful(app)), replicas),
            "DaemonSet" => ("apps/v1", json!({"selector": selector, "template": template}), 1),
            "Job" => ("batch/v1", json!({"template": template}), 1),
            "CronJob" => {
                let job = json!({"spec": {"template": template}});
                ("batch/v1", json!({"schedule": "0 0 29 2 *", "jobTemplate": job}), 0)
            }
            _ => ("v1", pod, 1),
        };
        self.situation.pods += pods;
        if self.chance(50) {
            self.declare(workloads::service(&self.name, app));
        }
        self.add(
            Kind(api_version, kind),
            app,
            json!({"metadata": {"labels": labels}, "spec": spec}),
        );
        if self.chance(15) {
            let spec = json!({"selector": selector, "minAvailable": 1});
            self.add(Kind("policy/v1", "PodDisruptionBudget"), app, json!({"spec": spec}));
        }
        if self.chance(15) {
            let spec = json!({"podSelector": selector});
            self.add(Kind("networking.k8s.io/v1", "NetworkPolicy"), app, json!({"spec": spec}));
        }
    }

    fn pod_spec(&mut self, app: &str) -> Value {
        let node = self.nodes[usize::from(self.chance(30))].name().to_owned();
        let mut spec = json!({
            "nodeSelector": {HOSTNAME: node},
            "tolerations": [{"operator": "Exists"}],
            "containers": [{"name": "c", "image": app}],
        });
        let mut volumes = Vec::new();
        for (kind, field, key) in
            [(Kind::CONFIG_MAP, "configMap", "name"), (Kind::SECRET, "secret", "secretName")]
        {
            if self.chance(45) {
                let (source, is_optional) = (self.add(kind, app, json!({})), self.chance(25));
                let name = field.to_lowercase();
                volumes.push(json!({"name": name, field: {key: app, "optional": is_optional}}));
                if !is_optional {
                    self.need(app, source);
                }
            }
        }
        if self.chance(45) {
            spec["serviceAccountName"] = self.account(app).into();
        }
        if self.chance(10) {
            let kind = Kind("scheduling.k8s.io/v1", "PriorityClass");
            let class = self.add_global(kind, app, json!({"value": 100}));
            spec["priorityClassName"] = self.need(app, class).into();
        }
        if self.chance(35) {
            self.claim(app);
            volumes.push(json!({"name": "data", "persistentVolumeClaim": {"claimName": app}}));
        }
        if self.chance(15) {
            let template = self.claim_template(app, "scratch");
            volumes
                .push(json!({"name": "scratch", "ephemeral": {"volumeClaimTemplate": template}}));
        }
        spec.with(json!({"volumes": volumes}))
    }

    fn account(&mut self, app: &str) -> String {
        let account = self.add(Kind("v1", "ServiceAccount"), app, json!({}));
        if self.chance(25) {
            let token = json!({
                "type": "kubernetes.io/service-account-token",
                "metadata": {"annotations": {"kubernetes.io/service-account.name": app}},
            });
            self.add(Kind::SECRET, &format!("{app}-token"), token);
        }
        let rules = json!({"rules": [{"apiGroups": [""], "resources": ["configmaps"], "verbs": ["get", "update"]}]});
        let subjects = json!([{"kind": "ServiceAccount", "namespace": self.name, "name": app}]);
        let binding = |role: Value| json!({"roleRef": {"kind": role["kind"], "name": role.name()}, "subjects": subjects});
        if self.chance(60) {
            let role = self.add(Kind(RBAC, "Role"), app, rules);
            self.add(Kind(RBAC, "RoleBinding"), app, binding(role));
        } else {
            let role = self.add_global(Kind(RBAC, "ClusterRole"), app, rules);
            self.add_global(Kind(RBAC, "ClusterRoleBinding"), app, binding(role));
        }
        self.need(app, account)
    }

    fn class(&mut self, name: &str) -> Value {
        let policy = if self.chance(70) { "Delete" } else { "Retain" };
        let class = Kind("storage.k8s.io/v1", "StorageClass")
            .named("", &format!("{}-{name}", self.name))
            .with(json!({"provisioner": DRIVER, "reclaimPolicy": policy}));
        self.situation.infrastructure.push(class.clone());
        class
    }

    /// A template of claims, which needs its class for each new pod.
    fn claim_template(&mut self, app: &str, name: &str) -> Value {
        let class = self.class(&format!("{app}-{name}"));
        let class = json!({"storageClassName": self.need(app, class)});
        json!({"spec": workloads::claim("", "")["spec"].clone().with(class)})
    }

    fn stateful(&mut self, app: &str) -> Value {
        let template =
            self.claim_template(app, "state").with(json!({"metadata": {"name": "state"}}));
        let policy = if self.chance(50) { "Delete" } else { "Retain" };
        json!({
            "serviceName": app,
            "podManagementPolicy": "Parallel",
            "volumeClaimTemplates": [template],
            "persistentVolumeClaimRetentionPolicy": {"whenDeleted": policy},
        })
    }

    /// A claim whose volume the CSI provisioner makes, or an administrator has made.
    fn claim(&mut self, app: &str) {
        let spec = if self.chance(60) {
            json!({"storageClassName": self.class(app).name()})
        } else {
            let policy = ["Retain", "Delete", "Recycle"][self.rng.usize(..3)];
            let volume = VOLUME.named("", &format!("{}-{app}", self.name)).with(json!({"spec": {
                "accessModes": ["ReadWriteOnce"],
                "capacity": {"storage": "1Gi"},
                "nfs": {"server": "127.0.0.1", "path": "/none"},
                "persistentVolumeReclaimPolicy": policy,
            }}));
            let spec = json!({"storageClassName": "", "volumeName": volume.name()});
            self.situation.infrastructure.push(volume);
            spec
        };
        self.declare(workloads::claim(&self.name, app).with(json!({"spec": spec})));
    }

    fn faults(&mut self) {
        if self.chance(10) {
            self.situation.failing_node = Some(self.nodes[0].clone());
        }
        let resources: &[&str] = match self.rng.u8(..4) {
            0 => &["pods"],
            1 => &["configmaps", "secrets"],
            2 => &["persistentvolumeclaims", "replicasets"],
            _ => &["*"],
        };
        let operations: &[&str] =
            [&["DELETE"][..], &["UPDATE"], &["UPDATE", "DELETE"]][self.rng.usize(..3)];
        match self.rng.u8(..100) {
            ..22 => self.webhook(operations, resources),
            22..30 => self.policy(operations, resources),
            _ => {}
        }
    }

    /// A webhook that admits everything while its Service is there, or one that is dead already.
    fn webhook(&mut self, operations: &[&str], resources: &[&str]) {
        let service = workloads::service(&self.name, "hook");
        let name = format!("{}-hook", self.name);
        let mut webhook = workloads::webhook(&name, &service, &self.name, operations, resources);
        webhook["webhooks"][0]["timeoutSeconds"] = 20.into();
        let fails_open = self.chance(20);
        if fails_open {
            webhook["webhooks"][0]["failurePolicy"] = "Ignore".into();
        }
        if self.chance(60) {
            let spec =
                json!({"type": "ExternalName", "externalName": "localhost", "selector": null});
            let service = self.declare(service.with(json!({"spec": spec})));
            if !fails_open {
                self.need("hook", service);
            }
        }
        self.situation
            .admission
            .push(webhook.with(json!({"metadata": {"labels": {"app": "hook"}}})));
    }

    /// A policy that refuses every request for the objects of one app, or one that admits all of ours.
    fn policy(&mut self, operations: &[&str], resources: &[&str]) {
        let name = format!("{}-policy", self.name);
        let (objects, expression) = match self.chance(50) {
            true => (json!({"matchLabels": {"app": "web"}}), "false"),
            false => (json!({}), "!has(request.name) || size(request.name) < 200"),
        };
        let rule = json!({
            "apiGroups": ["*"], "apiVersions": ["*"], "scope": "Namespaced",
            "operations": operations, "resources": resources,
        });
        let policy = Kind::POLICY.named("", &name).with(json!({"spec": {
            "matchConstraints": {"resourceRules": [rule], "objectSelector": objects},
            "validations": [{"expression": expression}],
        }}));
        let namespaces = json!({"matchLabels": {"kubernetes.io/metadata.name": self.name}});
        let binding = Kind::POLICY_BINDING.named("", &name).with(json!({"spec": {
            "policyName": name,
            "validationActions": ["Deny"],
            "matchResources": {"namespaceSelector": namespaces},
        }}));
        self.situation.admission.extend([policy, binding]);
    }

    fn delete(&mut self) {
        let Self { rng, situation, nodes, .. } = self;
        let mut all = [&situation.manifest[..], &situation.admission].concat();
        let storage = situation.infrastructure.iter().skip(1 + nodes.len());
        situation.target = match rng.u8(..100) {
            ..18 => Target::Objects(vec![situation.infrastructure[0].clone()]),
            18..24 => Target::Objects(vec![nodes[0].clone()]),
            24..42 => Target::Made(rng.usize(..1000)),
            42..54 => Target::Objects(all),
            54..60 => Target::Objects(all.into_iter().rev().collect()),
            60..68 => {
                rng.shuffle(&mut all);
                all.truncate(3);
                Target::Objects(all)
            }
            68..84 => {
                all.retain(|it| it["spec"].is_object() && it["metadata"]["labels"].is_object());
                Target::Objects(rng.choice(all).into_iter().collect())
            }
            _ => {
                all.extend(storage.cloned());
                Target::Objects(rng.choice(all).into_iter().collect())
            }
        };
        situation.cascade = match rng.u8(..100) {
            ..65 => Propagation::Background,
            65..87 => Propagation::Foreground,
            _ => Propagation::Orphan,
        };
        situation.is_forced = rng.u8(..100) < 5;
    }
}
