//! HyperShift as far as nodepool-mirror-cleaner sees it: hosted clusters, their pools and mirrors.

use std::sync::Arc;

use base64::prelude::*;
use nodepool_mirror_cleaner::api::{
    GROUP, GUEST_NAMESPACE, HostedClusterSpec, HostedClusterStatus, KUBELET_CONFIG, MIRRORED,
    NodePoolSpec, POOL, SERVICE_KUBECONFIG,
};
use serde_json::{Value, json};

use crate::{Crd, Kind, Object, Plane, Proxy, unique};

pub const CONTROLLER: &str = "nodepool-mirror-cleaner";
pub const HOSTED_CLUSTER: Kind = Kind("hypershift.openshift.io/v1beta1", "HostedCluster");
pub const NODE_POOL: Kind = Kind("hypershift.openshift.io/v1beta1", "NodePool");
/// Who the controller is in a guest, as the guest's audit log has it.
pub const GUEST_USER: &str = "system:serviceaccount:kube-system:tenant";

/// HyperShift's two CRDs.
pub fn crds() -> [Crd; 2] {
    let crd = |kind, plural| Crd::new(GROUP, kind, plural).versions(&["v1beta1"]);
    [
        crd("HostedCluster", "hostedclusters")
            .spec::<HostedClusterSpec>()
            .status::<HostedClusterStatus>(),
        crd("NodePool", "nodepools").spec::<NodePoolSpec>().status::<Value>(),
    ]
}

/// A management cluster, and one API server that stands for all of its guests.
#[derive(Clone, Copy)]
pub struct Fleet<'a> {
    pub management: &'a Plane,
    pub guests: &'a Plane,
}

/// A hosted cluster. Its guest is a namespace of its own, which a proxy shows as
/// `openshift-config-managed`.
pub struct Hosted<'a> {
    pub fleet: Fleet<'a>,
    /// The HostedCluster.
    pub cluster: Value,
    /// The control plane's namespace.
    pub control_plane: String,
    /// Where the copies really are.
    pub guest_namespace: String,
    /// The way into the guest.
    pub proxy: Arc<Proxy>,
}

/// A NodePool with one kubelet configuration.
pub struct Pool {
    pub pool: Value,
    pub source: Value,
    pub mirror: Value,
}

impl<'a> Fleet<'a> {
    /// Installs the CRDs in the management cluster, and an administrator in the guests.
    #[track_caller]
    pub fn install(self) -> Self {
        self.management.install(&crds());
        self.guests.create(&Kind("v1", "ServiceAccount").named("kube-system", "tenant"));
        let binding =
            Kind("rbac.authorization.k8s.io/v1", "ClusterRoleBinding").named("", "tenant");
        self.guests.create(&binding.with(json!({
            "roleRef": {"kind": "ClusterRole", "name": "cluster-admin"},
            "subjects": [{"kind": "ServiceAccount", "namespace": "kube-system", "name": "tenant"}],
        })));
        self.guests.settle_rbac();
        self
    }

    /// A hosted cluster that is up, with its kubeconfig published.
    #[track_caller]
    pub fn host(self, namespace: &str, name: &str) -> Hosted<'a> {
        let hosted = self.sketch(namespace, name);
        hosted.publish(hosted.kubeconfig());
        Hosted { cluster: self.management.create_with_status(&hosted.cluster), ..hosted }
    }

    /// A hosted cluster whose guest is the guests' API server itself, reached by the name `host`
    /// with no proxy between. There can be only one.
    pub fn host_directly(self, namespace: &str, host: &str) -> Hosted<'a> {
        let mut hosted = self.sketch(namespace, "guest");
        hosted.guest_namespace = "openshift-config-managed".to_owned();
        self.guests.create(&Kind::NAMESPACE.named("", &hosted.guest_namespace));
        let kubeconfig =
            std::fs::read_to_string(self.guests.kubeconfig()).expect("the plane's kubeconfig");
        hosted.publish(kubeconfig.replace("127.0.0.1", host));
        hosted.cluster = self.management.create_with_status(&hosted.cluster);
        hosted
    }

    /// A hosted cluster with its namespaces, but whose HostedCluster and Secret are not made yet.
    #[track_caller]
    pub fn sketch(self, namespace: &str, name: &str) -> Hosted<'a> {
        let control_plane = format!("{namespace}-{}", name.replace('.', "-"));
        self.management.apply(&Kind::NAMESPACE.named("", &control_plane), "hypershift");
        let guest_namespace = self.guests.namespace(&unique("guest-copy"));
        let proxy = Proxy::aliasing(self.guests, GUEST_NAMESPACE, &guest_namespace).into();
        let cluster = hosted_cluster(namespace, name);
        Hosted { fleet: self, cluster, control_plane, guest_namespace, proxy }
    }
}

impl Hosted<'_> {
    /// A kubeconfig for the guest, with a new token.
    pub fn kubeconfig(&self) -> Value {
        let guests = self.fleet.guests;
        let mut file = guests.kubeconfig_for(&guests.token("kube-system", "tenant"), "default");
        file["clusters"][0]["cluster"]["server"] = self.proxy.url().into();
        file
    }

    /// Writes the Secrets of both routes, and returns the one that the HostedCluster's status names.
    #[track_caller]
    pub fn publish(&self, kubeconfig: impl ToString) -> Value {
        let write = |namespace, name| {
            let secret = kubeconfig_secret(namespace, name, &kubeconfig.to_string());
            self.fleet.management.apply(&secret, "hypershift")
        };
        write(&self.control_plane, SERVICE_KUBECONFIG);
        write(self.cluster.namespace(), self.cluster.text("/status/kubeconfig/name"))
    }

    /// A NodePool of this cluster, not yet created; so too [`Hosted::source`] and [`Hosted::mirror`].
    pub fn pool(&self, name: &str) -> Value {
        NODE_POOL.named(self.cluster.namespace(), name).with(json!({"spec": {
            "clusterName": self.cluster.name(),
            "management": {"upgradeType": "Replace"},
            "platform": {"type": "None"},
            "release": {"image": "release.example/ocp:4.20"},
        }}))
    }

    pub fn source(&self, name: &str, pool: &str) -> Value {
        kubelet_config(&self.control_plane, name, pool)
    }

    pub fn mirror(&self, name: &str, pool: &str) -> Value {
        kubelet_config(&self.guest_namespace, name, pool)
    }

    /// Creates a pool, its source `kubelet-<name>` and its mirror, in HyperShift's order.
    #[track_caller]
    pub fn add_pool(&self, name: &str) -> Pool {
        let (Fleet { management, guests }, config) = (self.fleet, format!("kubelet-{name}"));
        Pool {
            pool: management.create(&self.pool(name)),
            source: management.create(&self.source(&config, name)),
            mirror: guests.create(&self.mirror(&config, name)),
        }
    }

    /// Deletes a pool as HyperShift does: first its source, then the NodePool, and not the mirror.
    #[track_caller]
    pub fn remove_pool(&self, pool: &Pool) {
        self.fleet.management.delete(&pool.source);
        self.fleet.management.delete(&pool.pool);
    }

    /// Creates the mirror of a pool that has long gone.
    #[track_caller]
    pub fn add_orphan(&self, name: &str) -> Value {
        self.fleet.guests.create(&self.mirror(name, "long-gone"))
    }

    /// The names of the guest's ConfigMaps, in order.
    #[track_caller]
    pub fn config_maps(&self) -> Vec<String> {
        let all = self.fleet.guests.list(Kind::CONFIG_MAP, &self.guest_namespace);
        all.iter().map(|config_map| config_map.name().to_owned()).collect()
    }

    /// The `key` of the controller's log lines about the cluster or, given a name, about a copy.
    pub fn key(&self, copy: &str) -> String {
        let key = format!("{}/{}/{copy}", self.cluster.namespace(), self.cluster.name());
        key.trim_end_matches('/').to_owned()
    }
}

/// A Secret with a kubeconfig in it.
pub fn kubeconfig_secret(namespace: &str, name: &str, kubeconfig: &str) -> Value {
    let data = json!({"data": {"kubeconfig": BASE64_STANDARD.encode(kubeconfig)}});
    Kind::SECRET.named(namespace, name).with(data)
}

/// The least that upstream's CRD accepts.
fn hosted_cluster(namespace: &str, name: &str) -> Value {
    let services = ["APIServer", "OAuthServer", "Konnectivity", "Ignition"]
        .map(|service| json!({"service": service, "servicePublishingStrategy": {"type": "Route"}}));
    HOSTED_CLUSTER.named(namespace, name).with(json!({
        "spec": {
            "platform": {"type": "None"},
            "pullSecret": {"name": "pull-secret"},
            "release": {"image": "release.example/ocp:4.20"},
            "services": services,
        },
        "status": {"kubeconfig": {"name": format!("{name}-admin-kubeconfig")}},
    }))
}

fn kubelet_config(namespace: &str, name: &str, pool: &str) -> Value {
    Kind::CONFIG_MAP.named(namespace, name).with(json!({
        "metadata": {"labels": {KUBELET_CONFIG: "true", MIRRORED: "true", POOL: pool}},
        "data": {"config": "kind: KubeletConfig\nspec:\n  kubeletConfig:\n    maxPods: 250\n"},
    }))
}
