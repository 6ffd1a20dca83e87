//! `VirtualMachineGroupPublishRequest`.

use std::collections::BTreeSet;

use api_types::{Condition, Meta, Object};
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::{By, Phase, Reason, Stage, Status, is_default, known};

#[derive(Debug, Clone, Deserialize)]
pub struct Group {
    pub metadata: Meta,
    #[serde(default)]
    pub spec: GroupSpec,
    pub status: Option<GroupStatus>,
}

#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct GroupSpec {
    pub source: String,
    pub target: String,
    pub virtual_machines: Vec<String>,
    pub ttl_seconds_after_finished: Option<i64>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct GroupStatus {
    #[serde(skip_serializing_if = "is_default")]
    pub source: String,
    /// VM Operator leaves this empty. We set it in the write that fixes the members.
    #[serde(skip_serializing_if = "is_default")]
    pub target: String,
    #[schemars(with = "Option<String>")]
    pub start_time: Option<Timestamp>,
    #[schemars(with = "Option<String>")]
    pub completion_time: Option<Timestamp>,
    #[serde(skip_serializing_if = "is_default")]
    pub images: Vec<MemberImage>,
    #[serde(skip_serializing_if = "is_default")]
    pub conditions: Vec<Condition>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct MemberImage {
    pub source: String,
    pub publish_request_name: String,
    #[serde(skip_serializing_if = "is_default")]
    pub image_name: String,
    #[serde(skip_serializing_if = "is_default")]
    pub conditions: Vec<Condition>,
}

static NO_STATUS: GroupStatus = GroupStatus {
    source: String::new(),
    target: String::new(),
    start_time: None,
    completion_time: None,
    images: Vec::new(),
    conditions: Vec::new(),
};

impl Status for GroupStatus {
    fn conditions(&self) -> &[Condition] {
        &self.conditions
    }
}

impl Status for MemberImage {
    fn conditions(&self) -> &[Condition] {
        &self.conditions
    }
}

impl GroupStatus {
    pub fn completed_at(&self) -> Option<Timestamp> {
        known(self.completion_time)
    }

    pub fn image(&self, vm: &str) -> Option<&MemberImage> {
        self.images.iter().find(|image| image.source == vm)
    }
}

impl Group {
    pub fn status(&self) -> &GroupStatus {
        self.status.as_ref().unwrap_or(&NO_STATUS)
    }

    /// Whether the members are in the status, where the spec can no longer change them.
    pub fn is_fixed(&self) -> bool {
        !self.status().target.is_empty() && !self.status().images.is_empty()
    }

    /// The VMs that a whole status has an image for.
    pub fn members(&self) -> BTreeSet<&str> {
        let listed = self.spec.virtual_machines.iter().filter(|_| !self.is_fixed());
        let recorded = self.status().images.iter().map(|image| &image.source);
        listed.chain(recorded).map(String::as_str).collect()
    }

    pub fn phase(&self) -> Phase {
        let status = self.status();
        if status.says(Stage::Complete) {
            let named = status.images.iter().filter(|image| !image.image_name.is_empty()).count();
            let is_named =
                named > 0 && named == status.images.len() && named >= self.members().len();
            if is_named && status.completed_at().is_some() { Phase::Complete } else { Phase::Torn }
        } else if status.because(Reason::Fatal).is_some() {
            Phase::Failed
        } else if self.is_fixed() {
            Phase::Uploading
        } else {
            Phase::Pending
        }
    }

    /// The one name that a VM's child can have, so that a second create is refused.
    pub fn child_name(&self, vm: &str) -> String {
        // Names may have 253 characters, but one of 63 can also be a label's value.
        const READABLE: usize = 63 - 11;
        let Meta { name, uid, .. } = &self.metadata;
        let plain = |c: char| if c.is_ascii_lowercase() || c.is_ascii_digit() { c } else { '-' };
        let readable: String = format!("{name}-{vm}").chars().map(plain).take(READABLE).collect();
        let digest = Sha256::digest(format!("{uid}/{vm}"));
        let hash: String = digest.iter().take(5).map(|byte| format!("{byte:02x}")).collect();
        format!("{}-{hash}", readable.trim_end_matches('-'))
    }
}

impl Object for Group {
    fn meta(&self) -> &Meta {
        &self.metadata
    }

    fn index(&self) -> Vec<String> {
        let children =
            self.status().images.iter().map(|image| By::Child(&image.publish_request_name));
        let unstarted = (self.phase() == Phase::Pending).then_some(By::Unstarted);
        children.chain(unstarted).map(|by| by.within(&self.metadata.namespace)).collect()
    }
}
