//! One tenant: a namespace of a few applications, each with a database, which Flux or Argo CD applies.

use harness::migrator::{controlling, owned};
use harness::workloads::{self, VOLUME, with_finalizers};
use harness::{Kind, Object, Value, json};

use super::Create;
use super::platform::{self, DATABASE, applied_by_argo_cd, applied_by_flux};

/// Each tenant has this many applications, and each of those has this many pods.
const APPS: usize = 3;
const PODS: usize = 5;
const LONG_AGO: &str = "2025-01-01T00:00:00Z";

#[derive(Clone, Copy)]
pub enum GitOps {
    Flux,
    ArgoCd,
}

/// The tenant's namespace and its node both have this name.
pub fn create(tenant: &str, gitops: GitOps, is_stuck: bool, create: Create<'_>) {
    let namespace = platform::namespace(tenant);
    let ready = json!({"status": {"conditions": [{"type": "Ready", "status": "True"}]}});
    create(vec![
        match gitops {
            GitOps::Flux => applied_by_flux(namespace, "root"),
            GitOps::ArgoCd => namespace,
        },
        Kind("v1", "Node").named("", tenant).with(ready),
    ]);
    let rules =
        json!([{"apiGroups": ["", "apps"], "resources": ["*"], "verbs": ["get", "update"]}]);
    create(platform::rights(tenant, tenant, "", rules));
    let from_git = |object| match gitops {
        GitOps::Flux => applied_by_flux(object, tenant),
        GitOps::ArgoCd => applied_by_argo_cd(object, tenant),
    };
    let mut applied = Vec::new();
    for name in (0..APPS).map(|app| format!("app-{app}")) {
        let database = with_finalizers(DATABASE.named(tenant, &name), &["db.example.com/backup"])
            .with(json!({"metadata": {"deletionTimestamp": is_stuck.then_some(LONG_AGO)}}));
        let deployment = workloads::deployment(tenant, &name)
            .with(json!({"spec": {"template": {"spec": pod_spec(tenant)}}}));
        let made = create(vec![from_git(database), from_git(deployment)]);
        storage(&made[0], create);
        pods(&made[1], create);
        applied.extend(made);
        applied.push(platform::service(from_git(workloads::service(tenant, &name)), create));
    }
    create(vec![match gitops {
        GitOps::Flux => applied_by_flux(platform::kustomization(tenant, &applied), "root"),
        GitOps::ArgoCd => platform::application(tenant, &applied),
    }]);
}

/// The object, with the reference that a controller gives to what it makes.
pub fn made_by(object: Value, owner: &Value) -> Value {
    owned(object, &[controlling(owner.reference()).with(json!({"blockOwnerDeletion": true}))])
}

/// A database's Secret, its claim, and the claim's volume.
fn storage(database: &Value, create: Create<'_>) {
    let (namespace, name) = (database.namespace(), database.name());
    let volume = format!("{namespace}-{name}");
    let claim = workloads::claim(namespace, name).with(json!({"spec": {"volumeName": volume}}));
    let claim = with_finalizers(claim, &["kubernetes.io/pvc-protection"]);
    let secret = Kind::SECRET.named(namespace, name).with(json!({"data": {"key": "c2VjcmV0"}}));
    let made = create(vec![made_by(claim, database), made_by(secret, database)]);
    let volume = VOLUME.named("", &volume).with(json!({"status": {"phase": "Bound"}, "spec": {
        "accessModes": ["ReadWriteOnce"], "capacity": {"storage": "1Gi"},
        "csi": {"driver": "csi.example.com", "volumeHandle": volume},
        "persistentVolumeReclaimPolicy": "Delete",
        "claimRef": {"namespace": namespace, "name": name, "uid": made[0].uid()},
    }}));
    create(vec![with_finalizers(volume, &["kubernetes.io/pv-protection"])]);
}

/// A Deployment's old ReplicaSet, its new one, and the pods of that.
fn pods(deployment: &Value, create: Create<'_>) {
    let (namespace, name) = (deployment.namespace(), deployment.name());
    let set = |revision| {
        let set = Kind("apps/v1", "ReplicaSet").named(namespace, &format!("{name}-{revision}"));
        let (selector, template) =
            (&deployment["spec"]["selector"], &deployment["spec"]["template"]);
        made_by(set.with(json!({"spec": {"selector": selector, "template": template}})), deployment)
    };
    let sets = create(vec![set(0), set(1)]);
    let condition = |name| json!({"type": name, "status": "True", "lastTransitionTime": LONG_AGO});
    let running = |name| {
        json!({
            "name": name, "ready": true, "restartCount": 0, "state": {"running": {"startedAt": LONG_AGO}},
            "imageID": format!("registry.example.com/{name}@sha256:{}", "0123456789abcdef".repeat(4)),
        })
    };
    let status = json!({
        "phase": "Running", "containerStatuses": (["app", "sidecar"].map(running)),
        "conditions": (["Initialized", "Ready", "ContainersReady", "PodScheduled"].map(condition)),
    });
    let pod = |number| {
        let pod = workloads::pod(namespace, &format!("{name}-1-{number}")).with(json!({
            "metadata": {"labels": {"app": name}}, "spec": pod_spec(namespace), "status": status,
        }));
        made_by(workloads::using(pod, namespace, name), &sets[1])
    };
    create((0..PODS).map(pod).collect());
}

fn pod_spec(account: &str) -> Value {
    json!({"serviceAccountName": account, "containers": (["app", "sidecar"].map(container))})
}

fn container(name: &str) -> Value {
    let setting =
        |n| json!({"name": format!("SETTING_{n}"), "value": format!("value-of-setting-{n}")});
    let probe = json!({"httpGet": {"path": "/healthz", "port": 8080}, "periodSeconds": 10});
    json!({
        "name": name, "image": format!("registry.example.com/{name}:1.2.3"),
        "env": Vec::from_iter((0..12).map(setting)), "livenessProbe": probe, "readinessProbe": probe,
        "resources": {"limits": {"memory": "512Mi"}, "requests": {"cpu": "100m", "memory": "256Mi"}},
    })
}
