//! A cluster's version of Kubernetes, on which the order of some deletes depends.

use serde::Deserialize;

/// What `/version` answers.
#[derive(Deserialize)]
pub(crate) struct Version {
    minor: String,
    /// Requiring it tells this document from others in a dump.
    #[serde(rename = "gitVersion")]
    _git_version: String,
}

impl Version {
    /// From a support bundle's `cluster_version.json`, or the output of `kubectl version -o json`.
    pub(crate) fn in_document(json: &str) -> Option<Self> {
        #[derive(Deserialize)]
        struct Document {
            #[serde(alias = "serverVersion")]
            info: Version,
        }
        serde_json::from_str::<Document>(json).ok().map(|document| document.info)
    }

    /// Managed clusters append a `+` to it.
    pub(crate) fn minor(self) -> Option<u32> {
        self.minor.trim_end_matches('+').parse().ok()
    }
}
