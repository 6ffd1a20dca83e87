//! The part of an object's metadata that controllers use.

use std::borrow::Cow;

use jiff::Timestamp;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use crate::{Error, Name, Pairs, Resource, Result};

/// With the value `"true"`, this annotation takes an object out of scope.
pub const IGNORE: &str = "kinship.dev/ignore";

/// The fields of an upstream type that a controller reads. Everything else is skipped unparsed.
pub trait Object: DeserializeOwned + Send + Sync + 'static {
    fn meta(&self) -> &Meta;

    /// Drops what is not worth keeping, before the object goes into a cache.
    fn slim(&mut self) {}

    /// The keys under which `Cache::indexed` finds this object.
    fn index(&self) -> Vec<String> {
        Vec::new()
    }
}

/// Any object, of which only the metadata matters.
#[derive(Debug, Clone, Default, PartialEq, Eq, Deserialize)]
pub struct Partial {
    pub metadata: Meta,
}

impl Object for Partial {
    fn meta(&self) -> &Meta {
        &self.metadata
    }
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Meta {
    pub name: String,
    /// Empty for a cluster-scoped object.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub namespace: String,
    pub uid: String,
    pub resource_version: String,
    pub generation: i64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub creation_timestamp: Option<Timestamp>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub deletion_timestamp: Option<Timestamp>,
    #[serde(skip_serializing_if = "Pairs::is_absent")]
    pub labels: Pairs,
    #[serde(skip_serializing_if = "Pairs::is_absent")]
    pub annotations: Pairs,
    // Boxed slices, because a deserialized `Vec` has room for four.
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    pub finalizers: Box<[String]>,
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    pub owner_references: Box<[OwnerRef]>,
}

impl Meta {
    /// The metadata of a whole object.
    pub fn of(object: &serde_json::Value) -> Result<Self> {
        Self::deserialize(&object["metadata"]).map_err(|e| Error::from_chain("Unreadable", &e))
    }

    pub fn key(&self) -> Name {
        Name::new(&self.namespace, &self.name)
    }

    pub fn is_deleting(&self) -> bool {
        self.deletion_timestamp.is_some()
    }

    /// Whether it has this UID, and is not being deleted.
    pub fn lives_as(&self, uid: &str) -> bool {
        self.uid == uid && !self.is_deleting()
    }

    pub fn is_ignored(&self) -> bool {
        self.annotations.get(IGNORE) == Some("true")
    }

    pub fn has_finalizer(&self, name: &str) -> bool {
        self.finalizers.iter().any(|finalizer| finalizer == name)
    }

    /// Slims an object that is never patched: of its lists, only these labels and annotations stay.
    pub fn keep_only(&mut self, labels: &[&str], annotations: &[&str]) {
        self.labels.retain(|key| labels.contains(&key));
        self.annotations.retain(|key| annotations.contains(&key));
        (self.owner_references, self.finalizers) = Default::default();
    }
}

/// A CRD's schema may say nothing more about `metadata`.
impl JsonSchema for Meta {
    fn schema_name() -> Cow<'static, str> {
        "Meta".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({"type": "object"})
    }

    fn inline_schema() -> bool {
        true
    }
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct OwnerRef {
    pub api_version: String,
    pub kind: String,
    pub name: String,
    pub uid: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub controller: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub block_owner_deletion: Option<bool>,
}

impl OwnerRef {
    /// A plain reference: neither `controller` nor `blockOwnerDeletion`.
    pub fn to(resource: &Resource, owner: &Meta) -> Self {
        Self {
            api_version: resource.api_version(),
            kind: resource.kind.clone(),
            name: owner.name.clone(),
            uid: owner.uid.clone(),
            ..Self::default()
        }
    }

    pub fn group(&self) -> &str {
        split_api_version(&self.api_version).0
    }

    pub fn version(&self) -> &str {
        split_api_version(&self.api_version).1
    }

    /// Whether it holds up the owner's foreground deletion.
    pub fn blocks(&self) -> bool {
        self.block_owner_deletion == Some(true)
    }

    /// Safety rule 10: an owner is recognised by group and kind, never by version.
    pub fn is(&self, group: &str, kind: &str) -> bool {
        self.group() == group && self.kind == kind
    }
}

/// Splits `apps/v1` into group and version. The core group is the empty string.
pub fn split_api_version(api_version: &str) -> (&str, &str) {
    api_version.split_once('/').unwrap_or(("", api_version))
}
