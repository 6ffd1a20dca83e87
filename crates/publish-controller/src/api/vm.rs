//! `VirtualMachine` and `VirtualMachineGroup`: what is published.

use api_types::{Condition, Meta, Object};
use schemars::JsonSchema;
use serde::Deserialize;

#[derive(Debug, Clone, Deserialize)]
pub struct Vm {
    pub metadata: Meta,
    #[serde(default)]
    pub status: VmStatus,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(default)]
pub struct VmStatus {
    /// The VM's ID in vCenter.
    #[serde(rename = "uniqueID")]
    pub unique_id: String,
    pub crypto: Option<Crypto>,
    volumes: Box<[Volume]>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Crypto {
    encrypted: Box<[String]>,
}

#[derive(Debug, Clone, PartialEq, Eq, Deserialize, JsonSchema)]
struct Volume {
    crypto: Option<VolumeCrypto>,
}

#[derive(Debug, Clone, PartialEq, Eq, Deserialize, JsonSchema)]
struct VolumeCrypto {}

impl VmStatus {
    pub fn has_encrypted_disks(&self) -> bool {
        self.crypto.iter().flat_map(|crypto| &crypto.encrypted).any(|part| part == "Disks")
    }

    pub fn has_plain_disks(&self) -> bool {
        self.volumes.iter().any(|volume| volume.crypto.is_none())
    }
}

impl Object for Vm {
    fn meta(&self) -> &Meta {
        &self.metadata
    }

    fn slim(&mut self) {
        self.metadata.keep_only(&[], &[]);
    }
}

#[derive(Debug, Clone, Deserialize)]
pub struct VmGroup {
    pub metadata: Meta,
    #[serde(default)]
    pub status: VmGroupStatus,
}

#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct VmGroupStatus {
    members: Vec<Member>,
}

#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Member {
    pub kind: String,
    pub name: String,
    conditions: Vec<Condition>,
}

impl VmGroup {
    /// The members that name this group as theirs.
    pub fn linked(&self) -> impl Iterator<Item = &Member> {
        self.status.members.iter().filter(|member| {
            Condition::find(&member.conditions, "GroupLinked").is_some_and(Condition::is_true)
        })
    }
}

impl Object for VmGroup {
    fn meta(&self) -> &Meta {
        &self.metadata
    }

    fn slim(&mut self) {
        self.metadata.keep_only(&[], &[]);
    }
}
