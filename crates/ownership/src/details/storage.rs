//! Claims, volumes and their attachments.

use api_types::Result;
use serde::Deserialize;

use super::{Details, Specified, parse};

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Claim {
    /// Empty until it is bound.
    pub volume_name: String,
    pub storage_class_name: Option<String>,
}

pub(crate) struct Volume {
    pub reclaim: Reclaim,
    pub claim_ref: Option<ClaimRef>,
    pub is_bound: bool,
    /// The name of its CSI driver, if it has one.
    pub driver: Option<String>,
    pub bytes: u64,
}

/// What becomes of a volume once its claim is gone.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Reclaim {
    /// Its policy is `Retain`, or is `Delete` while nothing can delete it.
    Stays,
    /// It stays, and its data is erased.
    Recycled,
    Deleted,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct ClaimRef {
    pub namespace: String,
    pub name: String,
    pub uid: String,
}

pub(crate) struct Attachment {
    pub uid: String,
    /// The last error of attaching or detaching, if any.
    pub error: Option<String>,
}

impl Volume {
    /// Whether its data outlasts its claim.
    pub(crate) fn is_retained(&self) -> bool {
        self.reclaim == Reclaim::Stays
    }

    /// Whether it is deleted, with its data, once its claim is gone.
    pub(crate) fn goes_with_its_claim(&self) -> bool {
        self.reclaim == Reclaim::Deleted
    }
}

impl Details {
    pub(super) fn add_claim(&mut self, json: &[u8]) -> Result<()> {
        let Specified::<Claim> { metadata, spec, .. } = parse(json)?;
        self.claims.insert(metadata.uid, spec);
        Ok(())
    }

    pub(super) fn add_volume(&mut self, json: &[u8]) -> Result<()> {
        #[derive(Default, Deserialize)]
        #[serde(default, rename_all = "camelCase")]
        struct Spec {
            persistent_volume_reclaim_policy: String,
            claim_ref: Option<ClaimRef>,
            csi: Option<Csi>,
            host_path: Option<HostPath>,
            capacity: Capacity,
        }
        #[derive(Default, Deserialize)]
        #[serde(default)]
        struct Csi {
            driver: String,
        }
        #[derive(Default, Deserialize)]
        #[serde(default)]
        struct HostPath {
            path: String,
        }
        #[derive(Default, Deserialize)]
        #[serde(default)]
        struct Capacity {
            storage: serde_json::Value,
        }
        #[derive(Default, Deserialize)]
        #[serde(default)]
        struct Status {
            phase: String,
        }
        let Specified::<Spec, Status> { metadata, spec, status } = parse(json)?;
        // kube-controller-manager itself deletes only a host path below /tmp.
        let has_deleter = spec.csi.is_some()
            || ["provisioned-by", "migrated-to"]
                .iter()
                .any(|it| metadata.annotations.contains(&format!("pv.kubernetes.io/{it}")))
            || spec.host_path.is_some_and(|it| it.path.starts_with("/tmp/"));
        let reclaim = match &*spec.persistent_volume_reclaim_policy {
            "Delete" if has_deleter => Reclaim::Deleted,
            "Recycle" => Reclaim::Recycled,
            _ => Reclaim::Stays,
        };
        let volume = Volume {
            reclaim,
            claim_ref: spec.claim_ref,
            is_bound: status.phase == "Bound",
            driver: spec.csi.map(|it| it.driver),
            bytes: spec.capacity.storage.as_str().and_then(bytes).unwrap_or_default(),
        };
        self.volumes.insert(metadata.name, volume);
        Ok(())
    }

    pub(super) fn add_attachment(&mut self, json: &[u8]) -> Result<()> {
        let object: serde_json::Value = parse(json)?;
        let text = |pointer| object.pointer(pointer).and_then(|it| it.as_str()).map(String::from);
        let attachment = Attachment {
            uid: text("/metadata/uid").unwrap_or_default(),
            error: text("/status/detachError/message")
                .or_else(|| text("/status/attachError/message")),
        };
        let volume = text("/spec/source/persistentVolumeName").unwrap_or_default();
        self.attachments.entry(volume).or_default().push(attachment);
        Ok(())
    }
}

/// The value of a quantity such as `20Gi` or `500M`.
fn bytes(quantity: &str) -> Option<u64> {
    let (number, unit) =
        quantity.split_at(quantity.find(char::is_alphabetic).unwrap_or(quantity.len()));
    let base: f64 = if unit.ends_with('i') { 1024.0 } else { 1000.0 };
    let prefix = unit.trim_end_matches('i');
    let power = ["", "k", "M", "G", "T", "P", "E"]
        .iter()
        .position(|it| *it == prefix || (*it, prefix) == ("k", "K"))?;
    Some((number.parse::<f64>().ok()? * base.powi(power as i32)) as u64)
}
