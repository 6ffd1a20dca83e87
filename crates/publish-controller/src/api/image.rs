//! `VirtualMachineImage` and `ContentLibraryItem`: what other controllers make of a library item.

use api_types::{Condition, Meta, Object};
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{By, known};

/// At v1alpha1, an image has the last three in place of the first.
const READINESS: [&str; 4] = [
    "Ready",
    "VirtualMachineImageProviderReady",
    "VirtualMachineImageSynced",
    "VirtualMachineImageProviderSecurityCompliance",
];

#[derive(Debug, Clone, Deserialize)]
pub struct Image {
    pub metadata: Meta,
    #[serde(default)]
    spec: ImageSpec,
    #[serde(default)]
    status: ImageStatus,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ImageSpec {
    provider_ref: Named,
    /// Where v1alpha1 has the item's ID.
    #[serde(rename = "imageID")]
    image_id: String,
}

#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ImageStatus {
    #[serde(alias = "imageName")]
    name: String,
    #[serde(rename = "providerItemID")]
    provider_item_id: String,
    conditions: Vec<Condition>,
}

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default)]
struct Named {
    kind: String,
    name: String,
}

impl Image {
    pub fn item_name(&self) -> &str {
        &self.status.name
    }

    pub fn item_id(&self) -> Option<&str> {
        [&self.status.provider_item_id, &self.spec.image_id]
            .into_iter()
            .map(String::as_str)
            .find(|id| !id.is_empty())
    }

    /// The name of its `ContentLibraryItem`.
    pub fn provider(&self) -> Option<&str> {
        let Named { kind, name } = &self.spec.provider_ref;
        (kind == "ContentLibraryItem").then_some(name)
    }

    /// An image can be made while its item is still being filled.
    pub fn is_unready(&self) -> bool {
        self.status.conditions.iter().any(|it| READINESS.contains(&&*it.r#type) && !it.is_true())
    }
}

impl Object for Image {
    fn meta(&self) -> &Meta {
        &self.metadata
    }

    fn slim(&mut self) {
        self.metadata.keep_only(&[], &[]);
        self.status.conditions.retain(|condition| !condition.is_true());
        self.status.conditions.shrink_to_fit();
    }

    fn index(&self) -> Vec<String> {
        let keys = [Some(By::ItemName(self.item_name())), self.item_id().map(By::ItemId)];
        keys.into_iter().flatten().map(|by| by.within(&self.metadata.namespace)).collect()
    }
}

#[derive(Debug, Clone, Deserialize)]
pub struct Item {
    pub metadata: Meta,
    #[serde(default)]
    spec: ItemPlace,
    #[serde(default)]
    status: ItemPlace,
}

/// v1alpha2 names the library in the spec, and v1alpha1 in the status.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ItemPlace {
    library_name: Option<Box<str>>,
    content_library_ref: Option<Box<Named>>,
    creation_time: Option<Timestamp>,
}

impl Item {
    pub fn library(&self) -> Option<&str> {
        let older = self.status.content_library_ref.as_ref().map(|library| &*library.name);
        self.spec.library_name.as_deref().or(older)
    }

    /// When vCenter made it. Unlike the age of its objects, that outlasts a restore of the cluster.
    pub(crate) fn made(&self) -> Option<Timestamp> {
        known(self.status.creation_time)
    }
}

impl Object for Item {
    fn meta(&self) -> &Meta {
        &self.metadata
    }

    fn slim(&mut self) {
        self.metadata.keep_only(&[], &[]);
    }
}
