//! What the realistic cluster has once: CRDs, operators, webhooks, and the root of its GitOps.

use harness::migrator::owned;
use harness::workloads::{self, WEBHOOKS, with_finalizers};
use harness::{Crd, Kind, Object, Value, json};

use super::{Create, fleet};

const UNUSED_GROUPS: usize = 20;
const CRDS_PER_GROUP: usize = 10;
const WEBHOOKS_PER_GROUP: usize = 5;

pub const DATABASE: Kind = Kind("db.example.com/v1", "Database");
pub const KUSTOMIZATION: Kind = Kind("kustomize.toolkit.fluxcd.io/v1", "Kustomization");
pub const APPLICATION: Kind = Kind("argoproj.io/v1alpha1", "Application");
const PROJECT: Kind = Kind("argoproj.io/v1alpha1", "AppProject");
const RBAC: &str = "rbac.authorization.k8s.io/v1";
/// The namespace of the operators of the unused groups.
const OPERATORS: &str = "operators";

fn unused_group(number: usize) -> String {
    format!("g{number}.example.com")
}

fn group(Kind(api_version, _): Kind<'_>) -> &str {
    api_version.split_once('/').map_or("", |(group, _)| group)
}

pub fn crds() -> Vec<Value> {
    let field = json!({"type": "string", "description": "What the field is for. ".repeat(6)});
    let fields = Value::from_iter((0..40).map(|number| (format!("field{number}"), field.clone())));
    let schema = json!({"openAPIV3Schema": {"type": "object", "properties": fields}});
    let version = json!({"name": "v1", "served": true, "storage": true, "schema": schema});
    let unused = (0..UNUSED_GROUPS * CRDS_PER_GROUP).map(|n| {
        Crd::new(&unused_group(n / CRDS_PER_GROUP), &format!("Kind{n}"), &format!("kind{n}s"))
            .stand_in()
            .manifest()
            .with(json!({"spec": {"versions": [version]}}))
    });
    let used = [DATABASE, KUSTOMIZATION, APPLICATION, PROJECT].into_iter().chain(fleet::KINDS);
    let used = used.map(|Kind(api_version, kind)| {
        let (group, version) = api_version.split_once('/').expect("it has a group");
        let crd = Crd::new(group, kind, &format!("{}s", kind.to_lowercase()));
        crd.versions(&[version]).stand_in().manifest()
    });
    unused.chain(used).collect()
}

/// The operators, and a Kustomization that lists the Namespace and the Kustomization of each tenant.
pub fn create(tenants: &[String], create: Create<'_>) {
    for (home, name, kind) in [
        ("databases", "db-operator", DATABASE),
        ("flux-system", "kustomize-controller", KUSTOMIZATION),
        ("argocd", "argocd-application-controller", APPLICATION),
        ("capi-system", "capi-controller-manager", fleet::CLUSTER),
        ("capm3-system", "capm3-controller-manager", fleet::METAL3_MACHINE),
        ("metal3", "baremetal-operator", fleet::HOST),
    ] {
        create(vec![namespace(home)]);
        operator(home, name, group(kind), create);
    }
    create(vec![namespace(OPERATORS), namespace(fleet::NAMESPACE)]);
    for number in 0..UNUSED_GROUPS {
        operator(OPERATORS, &format!("operator-{number}"), &unused_group(number), create);
    }
    let listed = tenants
        .iter()
        .flat_map(|it| [Kind::NAMESPACE.named("", it), KUSTOMIZATION.named("flux-system", it)]);
    create(vec![
        PROJECT.named("argocd", "default"),
        kustomization("root", &Vec::from_iter(listed)),
    ]);
}

pub fn namespace(name: &str) -> Value {
    Kind::NAMESPACE.named("", name).with(json!({"spec": {"finalizers": ["kubernetes"]}}))
}

/// A Deployment that may update this API group and delete Secrets, and a Service before it.
fn operator(namespace: &str, name: &str, group: &str, create: Create<'_>) {
    let rules = json!([
        {"apiGroups": [group], "resources": ["*"], "verbs": ["get", "update"]},
        {"apiGroups": [""], "resources": ["secrets"], "verbs": ["delete"]},
    ]);
    create(rights(namespace, name, "Cluster", rules));
    create(vec![workloads::deployment(namespace, name)]);
    service(workloads::service(namespace, name), create);
}

/// Creates this Service with a ready endpoint, and gives it back.
pub fn service(service: Value, create: Create<'_>) -> Value {
    let service = create(vec![service.with(json!({"spec": {"clusterIP": "None"}}))]).remove(0);
    let (namespace, name) = (service.namespace(), service.name());
    let slice = Kind("discovery.k8s.io/v1", "EndpointSlice").named(namespace, name).with(json!({
        "metadata": {"labels": {"kubernetes.io/service-name": name}},
        "addressType": "IPv4",
        "endpoints": [{"addresses": ["192.0.2.1"], "conditions": {"ready": true}}],
    }));
    create(vec![owned(slice, &[service.reference()])]);
    service
}

/// An account and its role. `scope` is `Cluster` or empty.
pub fn rights(namespace: &str, name: &str, scope: &str, rules: Value) -> Vec<Value> {
    let (role, binding) = (format!("{scope}Role"), format!("{scope}RoleBinding"));
    let home = if scope.is_empty() { namespace } else { "" };
    vec![
        Kind("v1", "ServiceAccount").named(namespace, name),
        Kind(RBAC, &role).named(home, name).with(json!({"rules": rules})),
        Kind(RBAC, &binding).named(home, name).with(json!({
            "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": role, "name": name},
            "subjects": [{"kind": "ServiceAccount", "namespace": namespace, "name": name}],
        })),
    ]
}

/// Webhooks with running servers. They match only types that have no objects, so none is called.
pub fn webhooks() -> Vec<Value> {
    let configuration = |number| {
        let name = format!("operator-{number}");
        webhook_configuration(&name, &unused_group(number), WEBHOOKS_PER_GROUP)
    };
    (0..UNUSED_GROUPS).map(configuration).collect()
}

/// Webhooks on a group with no objects, whose Service does not exist.
pub fn dead_webhooks(count: usize) -> Value {
    webhook_configuration("uninstalled", &unused_group(0), count)
}

fn webhook_configuration(service: &str, group: &str, count: usize) -> Value {
    let rule = json!({"apiGroups": [group], "apiVersions": ["*"], "operations": ["*"], "resources": ["*"]});
    let webhook = |number| {
        json!({
            "name": format!("check-{number}.{group}"), "rules": [rule], "failurePolicy": "Fail",
            "admissionReviewVersions": ["v1"], "sideEffects": "None",
            "clientConfig": {"service": {"namespace": OPERATORS, "name": service}},
        })
    };
    WEBHOOKS.named("", service).with(json!({"webhooks": Vec::from_iter((0..count).map(webhook))}))
}

/// The labels by which Flux knows an object as this Kustomization's.
pub fn applied_by_flux(object: Value, kustomization: &str) -> Value {
    object.with(json!({"metadata": {"labels": {
        "kustomize.toolkit.fluxcd.io/name": kustomization,
        "kustomize.toolkit.fluxcd.io/namespace": "flux-system",
    }}}))
}

pub fn kustomization(name: &str, applied: &[Value]) -> Value {
    let entry = |object: &Value| {
        let Kind(api_version, kind) = object.kind();
        let id = [object.namespace(), object.name(), group(object.kind()), kind].join("_");
        json!({"id": id, "v": api_version.rsplit('/').next()})
    };
    let inventory = json!({"entries": Vec::from_iter(applied.iter().map(entry))});
    let fields = json!({"spec": {"prune": true}, "status": {"inventory": inventory}});
    let object = KUSTOMIZATION.named("flux-system", name).with(fields);
    with_finalizers(object, &["finalizers.fluxcd.io"])
}

/// The annotation by which Argo CD knows an object as this Application's.
pub fn applied_by_argo_cd(object: Value, application: &str) -> Value {
    let (kind, namespace, name) = (object.kind(), object.namespace(), object.name());
    let id = format!("{application}:{}/{}:{namespace}/{name}", group(kind), kind.1);
    object.with(json!({"metadata": {"annotations": {"argocd.argoproj.io/tracking-id": id}}}))
}

/// An Application that deploys into the namespace of its own name.
pub fn application(name: &str, applied: &[Value]) -> Value {
    let entry = |object: &Value| {
        let Kind(api_version, kind) = object.kind();
        json!({
            "group": group(object.kind()), "version": api_version.rsplit('/').next(), "kind": kind,
            "namespace": object.namespace(), "name": object.name(),
            "status": "Synced", "health": {"status": "Healthy"},
        })
    };
    let object = APPLICATION.named("argocd", name).with(json!({
        "spec": {
            "project": "default", "syncPolicy": {"automated": {"selfHeal": true}},
            "destination": {"server": "https://kubernetes.default.svc", "namespace": name},
        },
        "status": {"resources": Vec::from_iter(applied.iter().map(entry))},
    }));
    with_finalizers(object, &["resources-finalizer.argocd.argoproj.io"])
}
