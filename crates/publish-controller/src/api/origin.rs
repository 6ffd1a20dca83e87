//! Tells a request or a group that a restore has made from one that a user has made.

use api_types::Meta;
use common::Patch;

/// Velero puts this label on each object that it restores.
pub const VELERO_RESTORE: &str = "velero.io/restore-name";

/// This annotation holds the UID that the object had when publishing began. Every backup tool keeps
/// annotations and none can keep the UID, so the two differ after a restore.
pub const ORIGINAL_UID: &str = "kinship.dev/original-uid";

/// A user lets a restored object run by setting this annotation to its UID. The permission thus
/// does not pass to the next restore.
pub const PUBLISH_AGAIN: &str = "kinship.dev/publish-again";

pub fn is_restored(meta: &Meta) -> bool {
    meta.labels.contains(VELERO_RESTORE)
        || meta.annotations.get(ORIGINAL_UID).is_some_and(|uid| uid != meta.uid)
}

/// Whether the object was restored, and nobody has said that it may publish again.
pub fn is_held(meta: &Meta) -> bool {
    is_restored(meta) && meta.annotations.get(PUBLISH_AGAIN) != Some(&meta.uid)
}

/// Records the object's UID, unless one is recorded already.
pub fn record_uid(meta: &Meta) -> Patch {
    match meta.annotations.contains(ORIGINAL_UID) {
        true => Patch::new(),
        false => Patch::new().annotate(meta, ORIGINAL_UID, &meta.uid),
    }
}
