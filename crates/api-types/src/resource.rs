//! Resource types: as a controller asks for them, and as a cluster serves them.

use std::{fmt, sync::Arc};

use crate::text::url_part;

/// Not every group under `k8s.io` is built in: `metrics.k8s.io` is aggregated, for one.
const BUILT_IN_K8S_IO: [&str; 18] = [
    "admissionregistration",
    "apiextensions",
    "apiregistration",
    "authentication",
    "authorization",
    "certificates",
    "coordination",
    "discovery",
    "events",
    "flowcontrol.apiserver",
    "internal.apiserver",
    "networking",
    "node",
    "rbac.authorization",
    "resource",
    "scheduling",
    "storage",
    "storagemigration",
];

/// A type that a controller wants, at whichever version the cluster serves.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Kind {
    pub group: String,
    pub kind: String,
    /// The versions that the controller understands, best first. Empty means any.
    pub versions: Vec<String>,
}

impl Kind {
    pub fn new(group: &str, kind: &str, versions: &[&str]) -> Self {
        let versions = versions.iter().map(ToString::to_string).collect();
        Self { group: group.into(), kind: kind.into(), versions }
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        qualified(f, &self.kind, &self.group)
    }
}

/// A type at one served version.
#[derive(Debug, Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Resource {
    pub group: String,
    pub plural: String,
    pub version: String,
    pub kind: String,
    pub namespaced: bool,
}

impl Resource {
    pub fn namespaced(api_version: &str, kind: &str, plural: &str) -> Arc<Self> {
        Self::new(api_version, kind, plural, true)
    }

    pub fn cluster_scoped(api_version: &str, kind: &str, plural: &str) -> Arc<Self> {
        Self::new(api_version, kind, plural, false)
    }

    pub fn new(api_version: &str, kind: &str, plural: &str, namespaced: bool) -> Arc<Self> {
        let (group, version) = super::split_api_version(api_version);
        let [group, plural, version, kind] = [group, plural, version, kind].map(String::from);
        Arc::new(Self { group, plural, version, kind, namespaced })
    }

    pub fn api_version(&self) -> String {
        match &*self.group {
            "" => self.version.clone(),
            group => format!("{group}/{}", self.version),
        }
    }

    /// Whether both are one type, whatever their versions.
    pub fn same_type(&self, other: &Self) -> bool {
        // The core group is empty, and glibc's AVX-512 `memcmp` is slow on the dangling pointer of
        // an empty string.
        let is_core = self.group.is_empty() && other.group.is_empty();
        self.plural == other.plural && (is_core || self.group == other.group)
    }

    /// Whether kube-apiserver has the type's group built in. Any other type comes from a CRD, or from
    /// an aggregated API server.
    pub fn is_built_in(&self) -> bool {
        Self::is_built_in_group(&self.group)
    }

    /// A name under `k8s.io` does not make a group built in: Gateways and VolumeSnapshots have CRDs.
    pub fn is_built_in_group(group: &str) -> bool {
        match group.strip_suffix(".k8s.io") {
            Some(group) => BUILT_IN_K8S_IO.contains(&group),
            None => ["", "apps", "autoscaling", "batch", "policy"].contains(&group),
        }
    }

    pub fn is_secret(&self) -> bool {
        self.group.is_empty() && self.plural == "secrets"
    }

    /// The URL path of the collection in a namespace, or in all of them if that is empty.
    pub fn path(&self, namespace: &str) -> String {
        let base = group_path(&self.group);
        let (version, plural) = (url_part(&self.version), url_part(&self.plural));
        if self.namespaced && !namespace.is_empty() {
            format!("{base}/{version}/namespaces/{}/{plural}", url_part(namespace))
        } else {
            format!("{base}/{version}/{plural}")
        }
    }

    pub fn object_path(&self, namespace: &str, name: &str) -> String {
        format!("{}/{}", self.path(namespace), url_part(name))
    }
}

/// `resource.group`, as kubectl takes it.
impl fmt::Display for Resource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        qualified(f, &self.plural, &self.group)
    }
}

/// The URL path of an API group.
pub fn group_path(group: &str) -> String {
    if group.is_empty() { "/api".into() } else { format!("/apis/{}", url_part(group)) }
}

fn qualified(f: &mut fmt::Formatter<'_>, name: &str, group: &str) -> fmt::Result {
    if group.is_empty() { f.write_str(name) } else { write!(f, "{name}.{group}") }
}
