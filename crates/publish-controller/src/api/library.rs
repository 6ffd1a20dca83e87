//! `ContentLibrary`, at either version, and its `StorageClass`: where a VM is published.

use api_types::{Condition, Meta, Object};
use schemars::JsonSchema;
use serde::Deserialize;

use super::QUOTA_CHECK;

#[derive(Debug, Clone, Deserialize)]
pub struct Library {
    pub metadata: Meta,
    #[serde(default)]
    pub spec: LibrarySpec,
    #[serde(default)]
    status: LibraryStatus,
}

#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct LibrarySpec {
    /// A content library's UUID, or an inventory library's folder.
    #[serde(alias = "uuid")]
    pub id: String,
    #[serde(alias = "writable")]
    pub allow_publish: bool,
    pub library_type: String,
    pub storage_class: String,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
struct LibraryStatus {
    conditions: Vec<Condition>,
}

impl Library {
    /// With the empty value, this label marks a namespace's default library.
    pub const DEFAULT: &str = "imageregistry.vmware.com/default";

    pub fn is_default(&self) -> bool {
        self.metadata.labels.get(Self::DEFAULT) == Some("")
    }

    /// Whether it is a folder of templates, rather than a library of OVF items.
    pub fn is_inventory(&self) -> bool {
        self.spec.library_type == "Inventory"
    }

    /// Whether this controller knows how to publish to its type. v1alpha1 has no types.
    pub fn has_known_type(&self) -> bool {
        matches!(&*self.spec.library_type, "" | "ContentLibrary" | "Inventory")
    }

    pub fn needs_quota_check(&self) -> bool {
        self.is_inventory() && self.metadata.labels.contains(QUOTA_CHECK)
    }

    pub fn is_ready(&self) -> bool {
        Condition::find(&self.status.conditions, "Ready").is_some_and(Condition::is_true)
    }
}

impl Object for Library {
    fn meta(&self) -> &Meta {
        &self.metadata
    }

    fn slim(&mut self) {
        self.metadata.keep_only(&[Self::DEFAULT, QUOTA_CHECK], &[]);
    }
}

#[derive(Debug, Deserialize)]
pub struct StorageClass {
    #[serde(default)]
    parameters: api_types::Pairs,
}

impl StorageClass {
    pub fn policy(&self) -> Option<&str> {
        self.parameters.get("storagePolicyID").filter(|id| !id.is_empty())
    }
}
