//! The built-in types that take part in a delete.

use std::sync::{Arc, LazyLock};

use api_types::{Crd, Resource};
use strum::VariantArray;

use crate::guard;

/// A type that the model knows by name.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, VariantArray)]
pub enum Builtin {
    Namespace,
    Crd,
    Node,
    Pod,
    Claim,
    Volume,
    Secret,
    ConfigMap,
    Event,
    ServiceAccount,
    Service,
    EndpointSlice,
    Deployment,
    StatefulSet,
    DaemonSet,
    CronJob,
    ReplicaSet,
    PriorityClass,
    StorageClass,
    CsiDriver,
    VolumeAttachment,
    Role,
    RoleBinding,
    ClusterRole,
    ClusterRoleBinding,
    ApiService,
    ValidatingWebhooks,
    MutatingWebhooks,
    Policy,
    PolicyBinding,
}

use Builtin::*;

impl Builtin {
    /// What runs a controller or stands behind a Service.
    pub(crate) const WORKLOADS: [Self; 4] = [Deployment, StatefulSet, DaemonSet, Pod];

    pub fn of(resource: &Resource) -> Option<Self> {
        Self::VARIANTS.iter().copied().find(|builtin| builtin.is(resource))
    }

    /// Whether its going can make Kubernetes delete an object that has no reference to it.
    pub(crate) fn acts_beyond_dependents(self) -> bool {
        matches!(self, Namespace | Self::Crd | Node | Claim | Service | ServiceAccount)
    }

    /// Whether a webhook or an aggregated API can depend on an object of this type.
    pub(crate) fn may_serve(self) -> bool {
        self == Service || Self::WORKLOADS.contains(&self)
    }

    /// Whether it is an admission policy, or the binding of one.
    pub fn is_policy(self) -> bool {
        matches!(self, Policy | PolicyBinding)
    }

    pub fn is(self, resource: &Resource) -> bool {
        self.resource().same_type(resource)
    }

    pub fn resource(self) -> &'static Arc<Resource> {
        static RESOURCES: LazyLock<Vec<Arc<Resource>>> =
            LazyLock::new(|| Builtin::VARIANTS.iter().map(|it| it.describe()).collect());
        &RESOURCES[self as usize]
    }

    fn describe(self) -> Arc<Resource> {
        const RBAC: &str = "rbac.authorization.k8s.io/v1";
        const ADMISSION: &str = "admissionregistration.k8s.io/v1";
        let (api_version, kind, namespaced) = match self {
            Self::Crd => return Crd::resource(),
            Policy => return guard::policies(),
            PolicyBinding => return guard::bindings(),
            Namespace => ("v1", "Namespace", false),
            Node => ("v1", "Node", false),
            Pod => ("v1", "Pod", true),
            Claim => ("v1", "PersistentVolumeClaim", true),
            Volume => ("v1", "PersistentVolume", false),
            Secret => ("v1", "Secret", true),
            Event => ("v1", "Event", true),
            ServiceAccount => ("v1", "ServiceAccount", true),
            Service => ("v1", "Service", true),
            EndpointSlice => ("discovery.k8s.io/v1", "EndpointSlice", true),
            Deployment => ("apps/v1", "Deployment", true),
            StatefulSet => ("apps/v1", "StatefulSet", true),
            DaemonSet => ("apps/v1", "DaemonSet", true),
            ConfigMap => ("v1", "ConfigMap", true),
            CronJob => ("batch/v1", "CronJob", true),
            ReplicaSet => ("apps/v1", "ReplicaSet", true),
            PriorityClass => ("scheduling.k8s.io/v1", "PriorityClass", false),
            StorageClass => ("storage.k8s.io/v1", "StorageClass", false),
            CsiDriver => ("storage.k8s.io/v1", "CSIDriver", false),
            VolumeAttachment => ("storage.k8s.io/v1", "VolumeAttachment", false),
            Role => (RBAC, "Role", true),
            RoleBinding => (RBAC, "RoleBinding", true),
            ClusterRole => (RBAC, "ClusterRole", false),
            ClusterRoleBinding => (RBAC, "ClusterRoleBinding", false),
            ApiService => ("apiregistration.k8s.io/v1", "APIService", false),
            ValidatingWebhooks => (ADMISSION, "ValidatingWebhookConfiguration", false),
            MutatingWebhooks => (ADMISSION, "MutatingWebhookConfiguration", false),
        };
        let ending = if kind.ends_with('s') { "es" } else { "s" };
        Resource::new(api_version, kind, &(kind.to_lowercase() + ending), namespaced)
    }
}

pub fn is_event(resource: &Resource) -> bool {
    resource.plural == "events" && matches!(&*resource.group, "" | "events.k8s.io")
}

/// Whether Kubernetes makes this object in every namespace.
pub(crate) fn is_in_every_namespace(resource: &Resource, name: &str) -> bool {
    resource.group.is_empty()
        && matches!(
            (&*resource.plural, name),
            ("serviceaccounts", "default") | ("configmaps", "kube-root-ca.crt")
        )
}
