//! The rule for a restored request or group. It may have been published before the backup, and its
//! item withdrawn since, so it publishes nothing until a user says so.

use common::Patch;

use super::draft::{Draft, Writable};
use crate::api::{
    QUOTA_CAPACITY, QUOTA_CHECK, QUOTA_MESSAGE, QUOTA_STATUS, Reason, origin::PUBLISH_AGAIN,
};

const RESTORED: &str = "Restored";

/// Says in the status, under this reason of `Complete`, and in an Event how to let it run.
pub fn hold<S: Writable>(d: &mut Draft<S>, reason: Reason) {
    d.deny(reason, &advice(d));
    d.save(RESTORED, "hold it, because it was restored or copied");
    warn(d);
}

pub fn warn<S: Writable>(d: &mut Draft<S>) {
    d.warn(RESTORED, advice(d));
}

/// The answer to a quota check was about the earlier upload, so a new upload must ask again.
pub fn forget_quota<S: Writable>(d: &mut Draft<S>) {
    let keys = [QUOTA_CHECK, QUOTA_CAPACITY, QUOTA_STATUS, QUOTA_MESSAGE];
    let patch = keys.into_iter().fold(Patch::new(), |patch, key| patch.unannotate(d.meta, key));
    d.edit(patch, "QuotaReset", "remove the quota check that was restored with it");
}

fn advice<S: Writable>(d: &Draft<S>) -> String {
    let (meta, kind) = (d.meta, d.target().resource.kind.to_lowercase());
    format!(
        "it was restored or copied, and may have been published before, so it is held. Delete it, \
         or publish today's disks with: kubectl -n {} annotate --overwrite {kind}/{} \
         {PUBLISH_AGAIN}={}",
        meta.namespace, meta.name, meta.uid
    )
}
