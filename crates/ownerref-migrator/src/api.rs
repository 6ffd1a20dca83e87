//! The built-in types and names that the migrator reads.

use std::{collections::BTreeMap, sync::Arc};

use common::{Meta, Query, Resource, Selector, api::guard};
use serde::Deserialize;

/// The garbage collector's finalizer on an owner whose dependents must go first.
pub const FOREGROUND: &str = "foregroundDeletion";
/// Its finalizer on an owner whose dependents must be set free first.
pub const ORPHAN: &str = "orphan";

pub fn in_foreground_deletion(meta: &Meta) -> bool {
    meta.is_deleting() && meta.has_finalizer(FOREGROUND)
}

/// Whether an object holds up the foreground deletion of the owner with this UID.
pub fn blocks(dependent: &Meta, owner: &str) -> bool {
    dependent
        .owner_references
        .iter()
        .any(|r| r.uid == owner && r.block_owner_deletion == Some(true))
}

/// The label on an admission policy that protects a resource from the garbage collector, and so from us.
pub const GUARD: &str = guard::LABEL;

pub fn all_guards() -> Query {
    Query::all(&guard::policies(), "").metadata().labels(GUARD)
}

/// The policies that protect one resource.
pub fn guards(resource: &Resource) -> Query {
    let names = [resource.plural.clone(), resource.to_string()];
    let names: Vec<_> = names.into_iter().filter(|name| Selector::is_value(name)).collect();
    all_guards().labels(format!("{GUARD} in ({})", names.join(",")))
}

pub fn api_services() -> Arc<Resource> {
    Resource::cluster_scoped("apiregistration.k8s.io/v1", "APIService", "apiservices")
}

/// Aggregated discovery: every group in one document.
#[derive(Debug, Deserialize)]
pub struct Discovery {
    pub items: Vec<DiscoveredGroup>,
}

impl Discovery {
    /// Clusters before 1.30 serve the same document as `v2beta1`.
    pub const ACCEPT: &str = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList,\
        application/json;g=apidiscovery.k8s.io;v=v2beta1;as=APIGroupDiscoveryList";
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct DiscoveredGroup {
    pub metadata: Meta,
    /// Most preferred first.
    pub versions: Vec<DiscoveredVersion>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct DiscoveredVersion {
    pub version: String,
    pub resources: Vec<DiscoveredResource>,
    /// `Stale` where the server behind it does not answer.
    pub freshness: String,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct DiscoveredResource {
    pub resource: String,
    pub response_kind: Option<BTreeMap<String, String>>,
    pub scope: String,
    pub singular_resource: String,
    pub short_names: Option<Vec<String>>,
    pub verbs: Option<Vec<String>>,
}
