//! Claims and volumes.

use api_types::Result;
use serde::Deserialize;

use super::{Details, Specified, parse};

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Claim {
    /// Empty until it is bound.
    pub volume_name: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Volume {
    persistent_volume_reclaim_policy: String,
    pub claim_ref: Option<ClaimRef>,
    #[serde(skip)]
    pub is_bound: bool,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct ClaimRef {
    pub namespace: String,
    pub name: String,
    pub uid: String,
}

impl Volume {
    /// Whether its data outlasts its claim. `Recycle` erases it, and `Delete` deletes the disk.
    pub(crate) fn is_retained(&self) -> bool {
        ["", "Retain"].contains(&&*self.persistent_volume_reclaim_policy)
    }

    /// Whether it is deleted, with its data, once its claim is gone.
    pub(crate) fn goes_with_its_claim(&self) -> bool {
        self.persistent_volume_reclaim_policy == "Delete"
    }
}

impl Details {
    pub(super) fn add_claim(&mut self, json: &[u8]) -> Result<()> {
        let Specified::<Claim> { metadata, spec, .. } = parse(json)?;
        self.claims.insert(metadata.uid, spec);
        Ok(())
    }

    pub(super) fn add_volume(&mut self, json: &[u8]) -> Result<()> {
        let Specified::<Volume, Phase> { metadata, spec, status } = parse(json)?;
        self.volumes.insert(metadata.name, Volume { is_bound: status.phase == "Bound", ..spec });
        Ok(())
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Phase {
    pub phase: String,
}
