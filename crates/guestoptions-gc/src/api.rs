//! The fields of VM Operator's `vim.vmware.com` types that we read or write.

use std::collections::BTreeSet;

use common::{IGNORE, Kind, Meta, Object, OwnerRef, api::Condition};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use crate::entry::StoredEntry;
use crate::guest_name;

pub const GROUP: &str = "vim.vmware.com";
pub const CONFIG_TARGET: &str = "ConfigTarget";
pub const CONFIG_OPTIONS: &str = "VirtualMachineConfigOptions";
pub const GUEST_OPTIONS: &str = "VirtualMachineGuestOptions";

pub const FINALIZER: &str = "kinship.dev/guestoptions-gc";
pub const UPSTREAM_FINALIZER: &str = "vmoperator.vmware.com/virtualmachineconfigoptions";

/// The `Ready` condition and its reasons, as upstream spells them.
pub const READY: &str = "Ready";
pub const NOT_FOUND: &str = "NotFound";
pub const QUERY_FAILED: &str = "QueryFailed";
pub const TARGET_NOT_FOUND: &str = "ConfigTargetNotFound";

pub fn kind(kind: &str) -> Kind {
    Kind::new(GROUP, kind, &["v1alpha1"])
}

/// Whether a reference is to a ConfigOptions, and so ours to add and remove.
pub fn is_ours(reference: &OwnerRef) -> bool {
    reference.is(GROUP, CONFIG_OPTIONS)
}

pub(crate) fn is_to_target(reference: &OwnerRef) -> bool {
    reference.is(GROUP, CONFIG_TARGET)
}

/// A vCenter cluster.
#[derive(Debug, Clone, Deserialize)]
pub struct ConfigTarget {
    pub metadata: Meta,
    #[serde(default)]
    pub spec: TargetSpec,
}

#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct TargetSpec {
    pub id: TargetId,
}

#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct TargetId {
    pub id: String,
}

/// A hardware version.
#[derive(Debug, Clone, Deserialize)]
pub struct ConfigOptions {
    pub metadata: Meta,
    #[serde(default)]
    pub spec: VersionSpec,
    pub status: Option<VersionStatus>,
    /// The names of the guests that the status lists, whether or not it is an answer.
    #[serde(skip)]
    pub listed: BTreeSet<String>,
}

#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct VersionSpec {
    pub hardware_version: String,
}

#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct VersionStatus {
    pub observed_generation: Option<i64>,
    pub conditions: Vec<Condition>,
    #[serde(flatten)]
    pub summary: Summary,
}

/// The part of a version's status that comes from vCenter.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Summary {
    pub description: String,
    #[serde(rename = "guestOSIdentifiers")]
    pub guest_ids: Vec<String>,
    #[serde(rename = "guestOSDefaultIndex")]
    pub default_guest: i32,
    pub supported_monitor_types: Vec<String>,
    pub supported_ovf_environment_transports: Vec<String>,
    pub supported_ovf_install_transports: Vec<String>,
}

/// A guest OS.
#[derive(Debug, Clone, Deserialize)]
pub struct GuestOptions {
    pub metadata: Meta,
    #[serde(default)]
    pub spec: GuestSpec,
    pub status: Option<GuestStatus>,
}

#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct GuestSpec {
    pub id: String,
}

#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct GuestStatus {
    pub full_name: String,
    pub family: String,
    #[schemars(with = "Vec<serde_json::Map<String, serde_json::Value>>")]
    pub hardware_versions: Vec<StoredEntry>,
}

impl ConfigOptions {
    pub fn ready(&self) -> Option<&Condition> {
        Condition::find(&self.status.as_ref()?.conditions, READY)
    }

    /// Whether the status tells which guests the version has now. VM Operator writes `Ready` first,
    /// and the generation together with the identifiers.
    pub fn is_answered(&self) -> bool {
        let observed = self.status.as_ref().and_then(|status| status.observed_generation);
        observed == Some(self.metadata.generation)
            && self.ready().is_some_and(|ready| ready.is_true() || ready.reason == NOT_FOUND)
    }

    /// On `NotFound`, VM Operator leaves the old identifiers in place. They mean nothing.
    pub fn guest_ids(&self) -> &[String] {
        let not_found = self.ready().is_some_and(|ready| ready.reason == NOT_FOUND);
        self.status.as_ref().filter(|_| !not_found).map_or(&[], |status| &status.summary.guest_ids)
    }
}

impl GuestOptions {
    pub fn entries(&self) -> &[StoredEntry] {
        self.status.as_ref().map_or(&[], |status| &status.hardware_versions)
    }

    pub fn has_entry_for(&self, version: &ConfigOptions) -> bool {
        self.entries().iter().any(|entry| entry.hardware_version == version.spec.hardware_version)
    }

    pub fn refers_to(&self, version: &ConfigOptions) -> bool {
        self.metadata.owner_references.iter().any(|r| is_ours(r) && r.uid == version.metadata.uid)
    }
}

impl Object for ConfigTarget {
    fn meta(&self) -> &Meta {
        &self.metadata
    }
}

impl Object for ConfigOptions {
    fn meta(&self) -> &Meta {
        &self.metadata
    }

    fn slim(&mut self) {
        self.listed = self.guest_ids().iter().filter_map(|id| guest_name(id)).collect();
    }
}

impl Object for GuestOptions {
    fn meta(&self) -> &Meta {
        &self.metadata
    }

    fn slim(&mut self) {
        self.metadata.annotations.retain(|key| key == IGNORE);
    }
}
