//! What the API server says that it serves.
//!
//! kube has types for this too. They refuse the whole document where one entry has `"verbs": null`.

use std::collections::BTreeMap;

use api_types::Meta;
use serde::Deserialize;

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
