//! The fields of VM Operator's `vim.vmware.com` types that we read or write.

use std::collections::BTreeSet;

use api_types::{Condition, Fields, IGNORE, Kind, Meta, Object, OwnerRef};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use crate::entry::StoredEntry;
use crate::{fields::FIELDS, guest_name};

pub const GROUP: &str = "vim.vmware.com";
pub const CONFIG_TARGET: &str = "ConfigTarget";
pub const CONFIG_OPTIONS: &str = "VirtualMachineConfigOptions";
pub const GUEST_OPTIONS: &str = "VirtualMachineGuestOptions";

pub const FINALIZER: &str = "kinship.dev/guestoptions-gc";
pub const UPSTREAM_FINALIZER: &str = "vmoperator.vmware.com/virtualmachineconfigoptions";

/// On a guest: the hardware versions, separated by commas, whose ConfigOptions were deleted with
/// `--cascade=orphan`. The guest and those entries stay.
pub const ORPHANED_FROM: &str = "kinship.dev/orphaned-from";
/// On a ConfigOptions: guests that it lists and that do not exist. VM Operator reconciles a
/// ConfigOptions whenever it changes, and so creates them again.
pub const MISSING_GUESTS: &str = "kinship.dev/missing-guests";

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
    /// It is empty if the object does not say.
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
    pub guest_ids: Option<Vec<String>>,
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

/// The fields of a [`Summary`] that decide nothing. Only standalone mode uses them.
pub(crate) const DESCRIPTIVE_FIELDS: [&str; 5] = [
    "description",
    "guestOSDefaultIndex",
    "supportedMonitorTypes",
    "supportedOvfEnvironmentTransports",
    "supportedOvfInstallTransports",
];

impl ConfigTarget {
    pub(crate) fn fields() -> Fields {
        Fields::new().of::<TargetSpec>("spec")
    }
}

impl ConfigOptions {
    pub(crate) fn fields(is_standalone: bool) -> Fields {
        let fields = Fields::new().of::<VersionSpec>("spec").of::<VersionStatus>("status");
        let descriptive = DESCRIPTIVE_FIELDS.iter().map(|name| format!("status.{name}"));
        let adjust = if is_standalone { Fields::separable } else { Fields::optional };
        descriptive.fold(fields, |fields, path| adjust(fields, &path))
    }

    pub fn ready(&self) -> Option<&Condition> {
        Condition::find(&self.status.as_ref()?.conditions, READY)
    }

    /// Whether the status tells which guests the version has now. VM Operator writes `Ready` first,
    /// and the generation together with the identifiers. An absent list is not an empty one.
    pub fn is_answered(&self) -> bool {
        let (Some(status), Some(ready)) = (&self.status, self.ready()) else { return false };
        let has_list = ready.is_true() && status.summary.guest_ids.is_some();
        status.observed_generation == Some(self.metadata.generation)
            && (has_list || ready.reason == NOT_FOUND)
    }

    /// On `NotFound`, VM Operator leaves the old identifiers in place. They mean nothing.
    pub fn guest_ids(&self) -> &[String] {
        let not_found = self.ready().is_some_and(|ready| ready.reason == NOT_FOUND);
        let status = self.status.as_ref().filter(|_| !not_found);
        status.and_then(|status| status.summary.guest_ids.as_deref()).unwrap_or_default()
    }

    /// Whether the garbage collector has yet to finish a delete with `--cascade=orphan`.
    pub fn is_orphaning(&self) -> bool {
        self.metadata.is_deleting() && self.metadata.has_finalizer("orphan")
    }
}

impl GuestOptions {
    pub(crate) fn fields(is_standalone: bool) -> Fields {
        let fields = Fields::new().and("status.hardwareVersions.hardwareVersion");
        if !is_standalone {
            return fields;
        }
        let fields =
            fields.of::<GuestSpec>("spec").and("status.fullName").separable("status.family");
        FIELDS.iter().fold(fields, |fields, field| {
            let (path, parts) = (field.path(), field.parts().iter());
            parts
                .fold(fields, |fields, part| fields.and(&format!("{path}.{part}")))
                .separable(&path)
        })
    }

    pub fn entries(&self) -> &[StoredEntry] {
        self.status.as_ref().map_or(&[], |status| &status.hardware_versions)
    }

    /// The hardware versions of the entries that name one.
    pub fn hardware_versions(&self) -> impl Iterator<Item = &str> {
        self.entries().iter().filter_map(|entry| entry.hardware_version.as_deref())
    }

    /// Whether an entry names no hardware version, so that it may be any version's.
    pub fn has_unreadable_entry(&self) -> bool {
        self.entries().iter().any(|entry| entry.hardware_version.is_none())
    }

    pub fn has_entry_for(&self, version: &ConfigOptions) -> bool {
        self.hardware_versions().any(|entry| entry == version.spec.hardware_version)
    }

    /// Whether it has an entry for the version, or a reference to its name. After a restore, the
    /// reference has an earlier UID.
    pub fn names(&self, version: &ConfigOptions) -> bool {
        let is_to_it = |r: &OwnerRef| is_ours(r) && r.name == version.metadata.name;
        self.has_entry_for(version) || self.metadata.owner_references.iter().any(is_to_it)
    }

    /// The hardware versions in the annotation [`ORPHANED_FROM`].
    pub fn orphaned_from(&self) -> BTreeSet<&str> {
        let list = self.metadata.annotations.get(ORPHANED_FROM).unwrap_or_default();
        list.split(',').map(str::trim).filter(|version| !version.is_empty()).collect()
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
        self.metadata.annotations.retain(|key| key == IGNORE || key == ORPHANED_FROM);
    }
}
