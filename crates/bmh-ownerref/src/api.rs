//! The fields of Metal3's and Cluster API's types that we read, and the names that they agree on.

use std::{fmt, str::FromStr, sync::Arc};

use api_types::{Fields, Kind, Meta, Name, Object, OwnerRef, split_api_version};
use common::{Scope, cli::dns_label};
use ownership::clusterctl;
use schemars::JsonSchema;
use serde::Deserialize;

pub const HOST_CRD: &str = "baremetalhosts.metal3.io";

/// clusterctl sees the objects of a CRD only if it has this label.
pub const CLUSTERCTL: &str = clusterctl::LABEL;
/// With either label on their CRD, objects move whoever owns them.
pub const MOVE_LABELS: [&str; 2] = [clusterctl::MOVE, clusterctl::MOVE_HIERARCHY];
pub const DELETE_FOR_MOVE: &str = clusterctl::DELETE_FOR_MOVE;
pub const PAUSED: &str = clusterctl::PAUSED;
pub const CLUSTER_NAME: &str = clusterctl::CLUSTER_NAME;

/// On a held machine: the hosts that may have a reference to it. It is written before any such
/// reference, so that the finalizer's removal can read those hosts live instead of listing all.
pub const HELD_FOR: &str = "kinship.dev/bmh-ownerref-hosts";

/// A kind of machine, at any version.
#[derive(Debug, Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Consumer {
    pub kind: String,
    pub group: String,
}

impl Consumer {
    /// The garbage collector also resolves a kind that is written all in lower case.
    pub fn is(&self, api_version: &str, kind: &str) -> bool {
        split_api_version(api_version).0 == self.group && kind.eq_ignore_ascii_case(&self.kind)
    }

    /// The finalizer that the machine's own provider keeps on it while it deprovisions the host.
    pub fn provider_finalizer(&self) -> String {
        match (&*self.kind, &*self.group) {
            ("HostClaim", "metal3.io") => "metal3.io/hostclaim".into(),
            (kind, group) => format!("{}.{group}", kind.to_ascii_lowercase()),
        }
    }

    /// The name that Cluster API's contract gives to the CRD of a `...Machine`.
    pub fn crd_name(&self) -> String {
        format!("{}.{}", self.plural(), self.group)
    }

    pub(crate) fn plural(&self) -> String {
        format!("{}s", self.kind.to_ascii_lowercase())
    }
}

impl FromStr for Consumer {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let valid = |(kind, group): &(&str, &str)| {
            kind.starts_with(|c: char| c.is_ascii_uppercase())
                && kind.chars().all(|c| c.is_ascii_alphanumeric())
                && group.split('.').all(|part| dns_label(part).is_ok())
        };
        let (kind, group) = text.trim().split_once('.').filter(valid).ok_or(
            "write a kind and its group, such as Metal3Machine.infrastructure.cluster.x-k8s.io",
        )?;
        Ok(Self { kind: kind.into(), group: group.into() })
    }
}

/// A machine as hosts name it. A move or a restore changes every UID, so that is no part of it.
#[derive(Debug, Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct MachineId {
    pub name: Name,
    pub consumer: Arc<Consumer>,
}

impl MachineId {
    /// For a reference on an object of the machine's namespace.
    pub fn is_named_by(&self, reference: &OwnerRef) -> bool {
        reference.name == self.name.name()
            && self.consumer.is(&reference.api_version, &reference.kind)
    }
}

impl fmt::Display for MachineId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.consumer.kind, self.name)
    }
}

/// Whether a reference is of our making. CAPM3's are `controller` references.
pub fn is_ours(reference: &OwnerRef) -> bool {
    reference.controller != Some(true) && !reference.blocks()
}

/// A `BareMetalHost`.
#[derive(Debug, Deserialize)]
pub struct Host {
    pub metadata: Meta,
    #[serde(default)]
    pub spec: HostSpec,
    #[serde(default)]
    pub status: HostStatus,
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct HostSpec {
    pub consumer_ref: Option<ConsumerRef>,
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct ConsumerRef {
    pub api_version: Box<str>,
    pub kind: Box<str>,
    pub namespace: Box<str>,
    pub name: Box<str>,
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct HostStatus {
    pub provisioning: Provisioning,
    pub powered_on: Option<bool>,
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Provisioning {
    pub state: Option<Box<str>>,
}

impl Host {
    pub fn kind() -> Kind {
        Kind::new("metal3.io", "BareMetalHost", &["v1alpha1"])
    }

    /// A missing status only makes a deleted machine wait, so references are still looked after.
    pub fn fields() -> Fields {
        Fields::new().of::<HostSpec>("spec").of::<HostStatus>("status").separable("status")
    }

    /// Its `consumerRef`, if that has this machine's kind and name, in whichever namespace.
    pub fn consumer_like(&self, machine: &MachineId) -> Option<&ConsumerRef> {
        self.spec.consumer_ref.as_ref().filter(|consumer| {
            *consumer.name == *machine.name.name()
                && machine.consumer.is(&consumer.api_version, &consumer.kind)
        })
    }

    pub fn is_consumed_by(&self, machine: &MachineId) -> bool {
        self.consumer_like(machine)
            .is_some_and(|consumer| ["", machine.name.namespace()].contains(&&*consumer.namespace))
    }

    /// Whether it has a `consumerRef`, and no part of that rules this machine out.
    pub fn may_be_consumed_by(&self, MachineId { name, consumer }: &MachineId) -> bool {
        self.spec.consumer_ref.as_ref().is_some_and(|it| {
            ["", name.name()].contains(&&*it.name)
                && ["", name.namespace()].contains(&&*it.namespace)
                && (it.kind.is_empty() || it.kind.eq_ignore_ascii_case(&consumer.kind))
                && (it.api_version.is_empty()
                    || split_api_version(&it.api_version).0 == consumer.group)
        })
    }

    pub fn references(&self, machine: &MachineId) -> impl Iterator<Item = &OwnerRef> {
        self.metadata.owner_references.iter().filter(|reference| machine.is_named_by(reference))
    }

    /// As CAPM3 judges it, except that an absent value is unknown. A restored host has no status,
    /// while its server still runs.
    pub fn is_deprovisioned(&self) -> bool {
        let Some(state) = &self.status.provisioning.state else { return false };
        match &**state {
            "" | "registering" | "match profile" | "inspecting" | "ready" | "available"
            | "unmanaged" => true,
            "externally provisioned" => self.status.powered_on == Some(false),
            _ => false,
        }
    }

    pub fn is_leaving(&self) -> bool {
        self.metadata.is_deleting() || self.metadata.annotations.contains(DELETE_FOR_MOVE)
    }
}

impl Object for Host {
    fn meta(&self) -> &Meta {
        &self.metadata
    }

    fn slim(&mut self) {
        self.metadata.labels.retain(|_| false);
        self.metadata.annotations.retain(|key| key == DELETE_FOR_MOVE);
        self.metadata.finalizers = Box::default();
    }

    /// Its consumer and its owners, as [`Name`]s in its own namespace.
    fn index(&self) -> Vec<String> {
        let consumer = self.spec.consumer_ref.iter().map(|consumer| &*consumer.name);
        let owners = self.metadata.owner_references.iter().map(|owner| &*owner.name);
        let key = |name| Name::new(&self.metadata.namespace, name).to_string();
        consumer.chain(owners).map(key).collect()
    }
}

/// An object of a [`Consumer`] kind.
#[derive(Debug, Deserialize)]
pub struct Machine {
    pub metadata: Meta,
}

impl Machine {
    pub fn cluster(&self) -> Option<Name> {
        let name = self.metadata.labels.get(CLUSTER_NAME).filter(|name| !name.is_empty())?;
        Some(Name::new(&self.metadata.namespace, name))
    }

    pub fn is_paused(&self) -> bool {
        self.metadata.annotations.contains(PAUSED)
    }

    /// Whether it has this UID, and is not being deleted.
    pub fn lives_as(&self, uid: &str) -> bool {
        self.metadata.lives_as(uid)
    }

    pub fn is_moving(&self) -> bool {
        self.metadata.annotations.contains(DELETE_FOR_MOVE)
    }

    /// Whether it has our finalizer, or anything that is written beside it.
    pub fn was_held(&self, scope: &Scope) -> bool {
        !scope.let_go(&self.metadata).is_empty() || self.metadata.annotations.contains(HELD_FOR)
    }

    /// The names in [`HELD_FOR`].
    pub fn held_for(&self) -> impl Iterator<Item = &str> {
        let names = self.metadata.annotations.get(HELD_FOR).unwrap_or_default();
        names.split(',').filter(|name| !name.is_empty())
    }
}

impl Object for Machine {
    fn meta(&self) -> &Meta {
        &self.metadata
    }

    fn slim(&mut self) {
        let read =
            |key: &str| key.starts_with("kinship.dev/") || [PAUSED, DELETE_FOR_MOVE].contains(&key);
        self.metadata.annotations.retain(read);
        self.metadata.owner_references = Box::default();
    }
}

/// Cluster API's `Cluster`.
#[derive(Debug, Deserialize)]
pub struct Cluster {
    pub metadata: Meta,
    #[serde(default)]
    pub spec: ClusterSpec,
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ClusterSpec {
    pub paused: Option<bool>,
}

impl Cluster {
    pub fn kind() -> Kind {
        Kind::new("cluster.x-k8s.io", "Cluster", &[])
    }

    pub fn fields() -> Fields {
        Fields::new().of::<ClusterSpec>("spec")
    }

    pub fn is_paused(&self) -> bool {
        self.spec.paused == Some(true) || self.metadata.annotations.contains(PAUSED)
    }
}

impl Object for Cluster {
    fn meta(&self) -> &Meta {
        &self.metadata
    }

    fn slim(&mut self) {
        self.metadata.labels.retain(|_| false);
        self.metadata.annotations.retain(|key| key == PAUSED);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_consumer_is_a_kind_and_a_group() {
        let consumer: Consumer =
            "BareMetalMachine.infrastructure.cluster.x-k8s.io".parse().unwrap();
        assert_eq!(consumer.crd_name(), "baremetalmachines.infrastructure.cluster.x-k8s.io");
        let finalizer = |text: &str| text.parse::<Consumer>().unwrap().provider_finalizer();
        assert_eq!(finalizer("Metal3Machine.x.io"), "metal3machine.x.io");
        assert_eq!(finalizer("HostClaim.metal3.io"), "metal3.io/hostclaim");
        assert!(consumer.is("infrastructure.cluster.x-k8s.io/v1alpha2", "BareMetalMachine"));
        assert!(!consumer.is("example.com/v1alpha2", "BareMetalMachine"));
        for bad in ["", "Metal3Machine", "Metal3Machine.", "metal3machines.x.io", "A.x.io/v1"] {
            assert!(bad.parse::<Consumer>().is_err(), "{bad:?}");
        }
    }
}
