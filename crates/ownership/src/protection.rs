//! What `delete-guard` has the API server refuse. One admission policy refuses the delete of an
//! object that has the label [`PROTECT`]. Another refuses the delete of an object that has a *lien*,
//! which is an entry in a [`LienSet`] that says what the delete would take along.

mod lien_set;
pub mod record;
mod takers;

use api_types::{Meta, Resource};
pub use lien_set::{Deletes, LienSet, LienSetSpec, ProtectedName};
pub use takers::{Lien, Takers};

use crate::{builtin::Builtin, clusterctl::DELETE_FOR_MOVE};

/// With the value `true`, this label protects an object.
pub const PROTECT: &str = "kinship.dev/protect";

/// On each of the two policies and on its binding. Its value is one of [`POLICIES`].
pub const POLICY: &str = "kinship.dev/delete-guard";
pub const FOR_LABELS: &str = "labels";
pub const FOR_LIENS: &str = "liens";
pub const POLICIES: [&str; 2] = [FOR_LABELS, FOR_LIENS];

/// Why the label [`PROTECT`] protects nothing on an object.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Exemption {
    /// Its value is not `true`.
    Value,
    /// See [`is_always_admitted`].
    Type,
    Terminating,
    /// `clusterctl move` has copied the object, and is about to delete the original.
    Moving,
}

impl Exemption {
    pub fn of(resource: &Resource, meta: &Meta) -> Option<Self> {
        let exemptions = [
            (meta.labels.get(PROTECT) != Some("true"), Self::Value),
            (is_always_admitted(resource), Self::Type),
            (meta.is_deleting(), Self::Terminating),
            (meta.annotations.contains(DELETE_FOR_MOVE), Self::Moving),
        ];
        exemptions.into_iter().find_map(|(applies, it)| applies.then_some(it))
    }
}

/// Whether no delete of this type is ever refused. A pod whose last delete is refused hangs its
/// node's drain, Kubernetes copies a Service's labels to its Endpoints and EndpointSlices, and the
/// API server asks no policy about policies.
pub fn is_always_admitted(resource: &Resource) -> bool {
    use Builtin::{EndpointSlice, Pod, Policy, PolicyBinding};
    matches!(Builtin::of(resource), Some(Pod | EndpointSlice | Policy | PolicyBinding))
        || (&*resource.group, &*resource.plural) == ("", "endpoints")
}
