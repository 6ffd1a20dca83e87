//! The fields of each watched type that its CRD must have. The API server prunes a field that the
//! CRD lacks, and the gap would otherwise read as a default: another VM, or no attempt so far.

use api_types::Fields;

use super::{GroupSpec, GroupStatus, LibrarySpec, RequestSpec, RequestStatus, VmStatus};

/// Without its TTL an object is kept, so all other work can go on.
const TTL: &str = "spec.ttlSecondsAfterFinished";

/// Only a clone depends on these fields of a VM.
pub const ENCRYPTION: [&str; 2] = ["status.crypto", "status.volumes"];

pub fn request(standalone: bool) -> Fields {
    let fields =
        Fields::new().of::<RequestSpec>("spec").of::<RequestStatus>("status").separable(TTL);
    match standalone {
        true => fields.since("v1alpha5", "spec.backoffLimit"),
        false => fields.optional("spec.backoffLimit"),
    }
}

pub fn group() -> Fields {
    Fields::new().of::<GroupSpec>("spec").of::<GroupStatus>("status").separable(TTL)
}

// The names that only v1alpha1 has are left out below. Without them an image, an item or a library
// matches no request, so nothing is published or repaired with it.

pub fn image() -> Fields {
    conditions("status")
        .and("spec.providerRef.kind")
        .and("spec.providerRef.name")
        .since("v1alpha2", "status.name")
        .since("v1alpha2", "status.providerItemID")
}

pub fn item() -> Fields {
    Fields::new().and("status.creationTime").since("v1alpha2", "spec.libraryName")
}

pub fn library() -> Fields {
    conditions("status").of::<LibrarySpec>("spec").since("v1alpha2", "spec")
}

pub fn vm() -> Fields {
    let fields =
        ENCRYPTION.into_iter().fold(Fields::new().of::<VmStatus>("status"), Fields::separable);
    fields.since("v1alpha3", "status.crypto").since("v1alpha3", "status.volumes.crypto")
}

pub fn vm_group() -> Fields {
    conditions("status.members").and("status.members.kind").and("status.members.name")
}

fn conditions(parent: &str) -> Fields {
    Fields::new()
        .and(&format!("{parent}.conditions.type"))
        .and(&format!("{parent}.conditions.status"))
}
