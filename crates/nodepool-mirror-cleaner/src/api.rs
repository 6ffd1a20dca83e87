//! The fields of HyperShift's types that we read, and its names for things.

use std::sync::{Arc, LazyLock};

use api_types::{Fields, IGNORE, Kind, Meta, Object, Resource};
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::kubeconfig::Route;

pub const GROUP: &str = "hypershift.openshift.io";
/// `true` on every source and every copy.
pub const KUBELET_CONFIG: &str = "hypershift.openshift.io/kubeletconfig-config";
/// `true` on a mirror.
pub const MIRRORED: &str = "hypershift.openshift.io/mirrored-config";
/// The NodePool's plain name, on a source and on its copy.
pub const POOL: &str = "hypershift.openshift.io/nodePool";
/// Where the copies are, in the guest.
pub const GUEST_NAMESPACE: &str = "openshift-config-managed";
/// The Secret of the `service` route, in the control-plane namespace.
pub const SERVICE_KUBECONFIG: &str = "service-network-admin-kubeconfig";

pub(crate) static CONFIG_MAPS: LazyLock<Arc<Resource>> =
    LazyLock::new(|| Resource::namespaced("v1", "ConfigMap", "configmaps"));
pub(crate) static NAMESPACES: LazyLock<Arc<Resource>> =
    LazyLock::new(|| Resource::cluster_scoped("v1", "Namespace", "namespaces"));

pub(crate) fn kind(kind: &str) -> Kind {
    Kind::new(GROUP, kind, &["v1beta1"])
}

/// Selects the sources in the management cluster, and the copies in a guest.
pub(crate) fn kubelet_configs() -> String {
    format!("{KUBELET_CONFIG}=true")
}

#[derive(Debug, Clone, Deserialize)]
pub struct HostedCluster {
    pub metadata: Meta,
    #[serde(default)]
    pub spec: HostedClusterSpec,
    #[serde(default)]
    pub status: HostedClusterStatus,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct HostedClusterSpec {
    pub paused_until: Option<String>,
    /// HyperShift gives each new guest its own, and a restore brings it back.
    #[serde(rename = "clusterID")]
    pub cluster_id: Option<String>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Deserialize, JsonSchema)]
pub struct HostedClusterStatus {
    pub kubeconfig: Option<SecretName>,
}

#[derive(Debug, Clone, PartialEq, Eq, Deserialize, JsonSchema)]
pub struct SecretName {
    #[serde(default)]
    pub name: String,
}

/// What `spec.pausedUntil` means at some moment.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Pause {
    No,
    Until(Timestamp),
    Indefinite,
    /// Neither a truth value nor a time. The CRD lets some such values through.
    Unreadable,
}

impl HostedCluster {
    pub fn fields(route: Route) -> Fields {
        let fields = Fields::new().of::<HostedClusterSpec>("spec").optional("spec.clusterID");
        match route {
            Route::External => fields.of::<HostedClusterStatus>("status"),
            Route::Service => fields,
        }
    }

    pub fn control_plane_namespace(&self) -> String {
        format!("{}-{}", self.metadata.namespace, self.metadata.name.replace('.', "-"))
    }

    /// The index key of the HostedClusters with this one's `clusterID`. No namespace has a space.
    pub fn id_key(&self) -> Option<String> {
        let id = self.spec.cluster_id.as_ref().filter(|id| !id.is_empty())?;
        Some(format!("clusterID {id}"))
    }

    /// Whether its user has set it aside as a copy of `original`. Ignoring the original instead
    /// must not hand its guest to the copy.
    pub fn is_ignored_copy_of(&self, original: &Self) -> bool {
        self.metadata.is_ignored()
            && self.metadata.creation_timestamp >= original.metadata.creation_timestamp
    }

    pub fn pause(&self, now: Timestamp) -> Pause {
        match self.spec.paused_until.as_deref() {
            None | Some("false" | "False") => Pause::No,
            Some("true" | "True") => Pause::Indefinite,
            Some(time) => match time.parse() {
                Ok(end) if end > now => Pause::Until(end),
                Ok(_) => Pause::No,
                Err(_) => Pause::Unreadable,
            },
        }
    }
}

impl Object for HostedCluster {
    fn meta(&self) -> &Meta {
        &self.metadata
    }

    fn slim(&mut self) {
        self.metadata.annotations.retain(|key| key == IGNORE);
    }

    fn index(&self) -> Vec<String> {
        self.id_key().into_iter().chain([self.control_plane_namespace()]).collect()
    }
}

#[derive(Debug, Clone, Deserialize)]
pub struct NodePool {
    pub metadata: Meta,
    pub spec: NodePoolSpec,
}

#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct NodePoolSpec {
    pub cluster_name: String,
}

impl NodePool {
    pub fn fields() -> Fields {
        Fields::new().of::<NodePoolSpec>("spec")
    }

    /// One that names no cluster may be any cluster's.
    pub fn may_belong_to(&self, cluster: &str) -> bool {
        ["", cluster].contains(&&*self.spec.cluster_name)
    }
}

impl Object for NodePool {
    fn meta(&self) -> &Meta {
        &self.metadata
    }

    fn slim(&mut self) {
        self.metadata.keep_only(&[], &[IGNORE]);
    }
}

/// A source or a copy. Its data is never read.
#[derive(Debug, Clone, Deserialize)]
pub struct ConfigMap {
    pub metadata: Meta,
}

impl ConfigMap {
    pub fn is_mirror(&self) -> bool {
        self.metadata.labels.get(MIRRORED) == Some("true")
    }

    /// `None` where the label is missing or empty.
    pub fn pool(&self) -> Option<&str> {
        self.metadata.labels.get(POOL).filter(|pool| !pool.is_empty())
    }
}

impl Object for ConfigMap {
    fn meta(&self) -> &Meta {
        &self.metadata
    }

    fn slim(&mut self) {
        self.metadata.keep_only(&[MIRRORED, POOL], &[IGNORE]);
    }
}

#[derive(Debug, Clone, Deserialize)]
pub struct Namespace {
    pub metadata: Meta,
}

impl Object for Namespace {
    fn meta(&self) -> &Meta {
        &self.metadata
    }

    fn slim(&mut self) {
        self.metadata.keep_only(&[], &[IGNORE]);
    }
}
