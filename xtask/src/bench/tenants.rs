//! A realistic cluster: many small namespaces, with large pods, operators' finalizers, RBAC, volumes,
//! and the inventories of Flux and Argo CD.

use harness::migrator::owned;
use harness::workloads::{self, VOLUME, with_finalizers};
use harness::{Crd, Kind, Object, Value, json};

pub const OBJECTS_PER_TENANT: usize = 44;
/// Each tenant has this many applications, and each of those has this many pods.
const APPS: usize = 3;
const PODS: usize = 5;
const UNUSED_CRDS: usize = 200;

const RBAC: &str = "rbac.authorization.k8s.io/v1";
const ACCOUNT: Kind = Kind("v1", "ServiceAccount");
const DATABASE: Kind = Kind("db.example.com/v1", "Database");
const KUSTOMIZATION: Kind = Kind("kustomize.toolkit.fluxcd.io/v1", "Kustomization");
const APPLICATION: Kind = Kind("argoproj.io/v1alpha1", "Application");
pub const DATABASE_CRD: &str = "crd/databases.db.example.com";

/// Stores objects, and gives them back in their order, with UIDs.
pub type Create<'a> = &'a mut dyn FnMut(Vec<Value>) -> Vec<Value>;

pub fn tenant(number: usize) -> String {
    format!("tenant-{number}")
}

pub fn crds() -> Vec<Value> {
    let field = json!({"type": "string", "description": "What the field is for. ".repeat(6)});
    let fields = Value::from_iter((0..40).map(|number| (format!("field{number}"), field.clone())));
    let schema = json!({"openAPIV3Schema": {"type": "object", "properties": fields}});
    let version = json!({"name": "v1", "served": true, "storage": true, "schema": schema});
    let unused = (0..UNUSED_CRDS).map(|n| {
        Crd::new(&format!("g{}.example.com", n / 10), &format!("Kind{n}"), &format!("kind{n}s"))
            .manifest()
            .with(json!({"spec": {"versions": [version]}}))
    });
    let used = [DATABASE, KUSTOMIZATION, APPLICATION].map(|Kind(api_version, kind)| {
        let (group, version) = api_version.split_once('/').expect("it has a group");
        Crd::new(group, kind, &format!("{}s", kind.to_lowercase())).versions(&[version]).stand_in()
    });
    unused.chain(used.iter().map(Crd::manifest)).collect()
}

/// Everything but the [`crds`].
pub fn create(tenants: usize, create: Create<'_>) {
    for (name, Kind(api_version, _)) in
        [("db-operator", DATABASE), ("flux-system", KUSTOMIZATION), ("argocd", APPLICATION)]
    {
        create(vec![Kind::NAMESPACE.named("", name)]);
        let group = api_version.split('/').next();
        create(rights(name, "Cluster", json!([group])));
        create(vec![workloads::deployment(name, name)]);
    }
    let ready = json!({"status": {"conditions": [{"type": "Ready", "status": "True"}]}});
    create(vec![Kind("v1", "Node").named("", "node").with(ready)]);
    for number in 0..tenants {
        let namespace = &tenant(number);
        create(vec![Kind::NAMESPACE.named("", namespace)]);
        create(rights(namespace, "", json!(["", "apps"])));
        let applied: Vec<_> = (0..APPS)
            .flat_map(|app| application(namespace, &format!("app-{app}"), create))
            .collect();
        create(vec![inventory(namespace, number.is_multiple_of(2), &applied)]);
    }
}

/// An account with the namespace's name, and its role. `scope` is `Cluster` or empty.
fn rights(namespace: &str, scope: &str, groups: Value) -> Vec<Value> {
    let (role, binding) = (format!("{scope}Role"), format!("{scope}RoleBinding"));
    let home = if scope.is_empty() { namespace } else { "" };
    let rules = json!([{"apiGroups": groups, "resources": ["*"], "verbs": ["get", "update"]}]);
    vec![
        ACCOUNT.named(namespace, namespace),
        Kind(RBAC, &role).named(home, namespace).with(json!({"rules": rules})),
        Kind(RBAC, &binding).named(home, namespace).with(json!({
            "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": role, "name": namespace},
            "subjects": [{"kind": "ServiceAccount", "namespace": namespace, "name": namespace}],
        })),
    ]
}

/// Gives the objects that come from Git.
fn application(namespace: &str, name: &str, create: Create<'_>) -> Vec<Value> {
    let spec =
        json!({"serviceAccountName": namespace, "containers": (["app", "sidecar"].map(container))});
    let deployment =
        workloads::deployment(namespace, name).with(json!({"spec": {"template": {"spec": spec}}}));
    let applied = create(vec![
        with_finalizers(DATABASE.named(namespace, name), &["db.example.com/backup"]),
        deployment.clone(),
        workloads::service(namespace, name).with(json!({"spec": {"clusterIP": "None"}})),
    ]);
    let (of_database, of_deployment) = ([applied[0].reference()], [applied[1].reference()]);
    let volume = format!("{namespace}-{name}");
    let set = |revision| {
        let set = Kind("apps/v1", "ReplicaSet").named(namespace, &format!("{name}-{revision}"));
        owned(set.with(json!({"spec": deployment["spec"]})), &of_deployment)
    };
    let claim = workloads::claim(namespace, name).with(json!({"spec": {"volumeName": volume}}));
    let secret = Kind::SECRET.named(namespace, name).with(json!({"data": {"key": "c2VjcmV0"}}));
    let made =
        create(vec![set(1), owned(claim, &of_database), owned(secret, &of_database), set(0)]);
    let pod = |number| {
        let pod = workloads::pod(namespace, &format!("{name}-1-{number}"));
        let pod = pod.with(json!({"metadata": {"labels": {"app": name}}, "spec": spec}));
        owned(workloads::using(pod, "node", name), &[made[0].reference()])
    };
    let volume = VOLUME.named("", &volume).with(json!({"status": {"phase": "Bound"}, "spec": {
        "accessModes": ["ReadWriteOnce"], "capacity": {"storage": "1Gi"},
        "csi": {"driver": "csi.example.com", "volumeHandle": volume},
        "persistentVolumeReclaimPolicy": "Delete",
        "claimRef": {"namespace": namespace, "name": name, "uid": made[1].uid()},
    }}));
    create((0..PODS).map(pod).chain([volume]).collect());
    applied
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

/// The Kustomization or the Application that has applied these objects.
fn inventory(namespace: &str, is_flux: bool, applied: &[Value]) -> Value {
    let entry = |object: &Value| {
        let (Kind(api_version, kind), name) = (object.kind(), object.name());
        let (group, version) = api_version.split_once('/').unwrap_or(("", api_version));
        match is_flux {
            true => json!({"id": format!("{namespace}_{name}_{group}_{kind}"), "v": version}),
            false => {
                json!({"group": group, "version": version, "kind": kind, "namespace": namespace, "name": name})
            }
        }
    };
    let entries = Vec::from_iter(applied.iter().map(entry));
    if is_flux {
        let fields =
            json!({"spec": {"prune": true}, "status": {"inventory": {"entries": entries}}});
        let object = KUSTOMIZATION.named("flux-system", namespace).with(fields);
        return with_finalizers(object, &["finalizers.fluxcd.io"]);
    }
    let destination = json!({"server": "https://kubernetes.default.svc", "namespace": namespace});
    let spec = json!({"project": "default", "destination": destination});
    let object = APPLICATION.named("argocd", namespace);
    let object = object.with(json!({"spec": spec, "status": {"resources": entries}}));
    with_finalizers(object, &["resources-finalizer.argocd.argoproj.io"])
}
