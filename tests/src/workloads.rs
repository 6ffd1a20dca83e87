//! Built-in objects, with the least that the API server accepts.

use serde_json::{Value, json};

use crate::{Client, Kind, Object, Plane};

pub const POD: Kind = Kind("v1", "Pod");
pub const CLAIM: Kind = Kind("v1", "PersistentVolumeClaim");
pub const VOLUME: Kind = Kind("v1", "PersistentVolume");
pub const SERVICE: Kind = Kind("v1", "Service");
pub const DEPLOYMENT: Kind = Kind("apps/v1", "Deployment");
pub const WEBHOOKS: Kind =
    Kind("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration");
const RBAC: &str = "rbac.authorization.k8s.io/v1";

/// Every controller of kube-controller-manager that takes part in a delete.
pub const DELETING_CONTROLLERS: &str = "--controllers=garbage-collector-controller,namespace-controller,\
    persistentvolumeclaim-protection-controller,persistentvolume-protection-controller";

fn pod_spec() -> Value {
    json!({"containers": [{"name": "c", "image": "none"}]})
}

/// A pod that is not scheduled.
pub fn pod(namespace: &str, name: &str) -> Value {
    POD.named(namespace, name).with(json!({"spec": pod_spec()}))
}

/// The pod, on this node and with this claim.
pub fn using(pod: Value, node: &str, claim: &str) -> Value {
    let volume = json!({"name": "v", "persistentVolumeClaim": {"claimName": claim}});
    pod.with(json!({"spec": {"nodeName": node, "volumes": [volume]}}))
}

pub fn claim(namespace: &str, name: &str) -> Value {
    let spec =
        json!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}});
    CLAIM.named(namespace, name).with(json!({"spec": spec}))
}

/// Its pods have the label `app=NAME`, and run under the account of that name.
pub fn deployment(namespace: &str, name: &str) -> Value {
    let labels = json!({"app": name});
    let spec = pod_spec().with(json!({"serviceAccountName": name}));
    DEPLOYMENT.named(namespace, name).with(json!({
        "metadata": {"labels": labels},
        "spec": {"selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}, "spec": spec}},
    }))
}

/// Before the pods of the [`deployment`] of that name.
pub fn service(namespace: &str, name: &str) -> Value {
    SERVICE
        .named(namespace, name)
        .with(json!({"spec": {"selector": {"app": name}, "ports": [{"port": 443}]}}))
}

/// A fail-closed webhook on these operations in the namespace `watched`, behind this Service.
pub fn webhook(
    name: &str,
    service: &Value,
    watched: &str,
    operations: &[&str],
    resources: &[&str],
) -> Value {
    WEBHOOKS.named("", name).with(json!({"webhooks": [{
        "name": format!("{name}.example.com"),
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
        "timeoutSeconds": 1,
        "clientConfig": {"service": {"namespace": service.namespace(), "name": service.name()}},
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": watched}},
        "rules": [{
            "apiGroups": ["*"], "apiVersions": ["*"], "scope": "Namespaced",
            "operations": operations, "resources": resources,
        }],
    }]}))
}

/// An aggregated API behind this Service.
pub fn api_service(group: &str, service: &Value) -> Value {
    Kind("apiregistration.k8s.io/v1", "APIService").named("", &format!("v1.{group}")).with(json!({"spec": {
        "group": group, "version": "v1", "groupPriorityMinimum": 100, "versionPriority": 1,
        "service": {"namespace": service.namespace(), "name": service.name()}, "insecureSkipTLSVerify": true,
    }}))
}

pub fn with_finalizers(object: Value, finalizers: &[&str]) -> Value {
    object.with(json!({"metadata": {"finalizers": finalizers}}))
}

impl Plane {
    /// Starts, or restarts, every controller that kube-controller-manager runs by default. A Node
    /// keeps the status that it is given, although no kubelet renews that.
    #[track_caller]
    pub fn start_every_controller(&self) {
        let path = |name| self.folder().join(name).display().to_string();
        self.start_manager(&[
            "--controllers=*",
            &format!(
                "--service-account-private-key-file={}",
                path("service-account-signing-key-file")
            ),
            &format!("--flex-volume-plugin-dir={}", path("flex-volumes")),
            "--node-monitor-grace-period=24h",
            "--node-startup-grace-period=24h",
            "--pvclaimbinder-sync-period=5s",
        ]);
    }
}

impl Client {
    /// Creates a claim, and a volume with this reclaim policy that is bound to it.
    #[track_caller]
    pub fn bound_claim(
        &self,
        namespace: &str,
        name: &str,
        volume: &str,
        policy: &str,
    ) -> [Value; 2] {
        let claim =
            self.create(&claim(namespace, name).with(json!({"spec": {"volumeName": volume}})));
        let volume = self.create_with_status(&VOLUME.named("", volume).with(json!({
            "spec": {
                "accessModes": ["ReadWriteOnce"],
                "capacity": {"storage": "1Gi"},
                "csi": {"driver": "example.com", "volumeHandle": volume},
                "persistentVolumeReclaimPolicy": policy,
                "claimRef": {"namespace": namespace, "name": name, "uid": claim.uid()},
            },
            "status": {"phase": "Bound"},
        })));
        [claim, volume]
    }

    /// Creates a ServiceAccount that has these rules everywhere, and gives its ClusterRoleBinding.
    #[track_caller]
    pub fn account(&self, namespace: &str, name: &str, rules: Value) -> Value {
        let role = format!("{namespace}-{name}");
        self.create(&Kind("v1", "ServiceAccount").named(namespace, name));
        self.create(&Kind(RBAC, "ClusterRole").named("", &role).with(json!({"rules": rules})));
        self.create(&Kind(RBAC, "ClusterRoleBinding").named("", &role).with(json!({
            "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": role},
            "subjects": [{"kind": "ServiceAccount", "namespace": namespace, "name": name}],
        })))
    }

    /// Creates a Deployment whose account may update every type of this API group.
    #[track_caller]
    pub fn operator(&self, namespace: &str, name: &str, group: &str) -> Value {
        self.account(
            namespace,
            name,
            json!([{"apiGroups": [group], "resources": ["*"], "verbs": ["update"]}]),
        );
        self.create(&deployment(namespace, name))
    }

    /// Creates a Node that is ready, or is not.
    #[track_caller]
    pub fn node(&self, name: &str, is_ready: bool) -> Value {
        let ready = json!({"type": "Ready", "status": if is_ready { "True" } else { "Unknown" }});
        self.create_with_status(
            &Kind("v1", "Node").named("", name).with(json!({"status": {"conditions": [ready]}})),
        )
    }
}
