//! The propagation policy of a delete, and the finalizers that record it.

use crate::Resource;

/// The garbage collector's finalizer on an owner whose dependents must go first.
pub const FOREGROUND: &str = "foregroundDeletion";
/// Its finalizer on an owner whose dependents must be set free first.
pub const ORPHAN: &str = "orphan";

/// What a delete does to the object's dependents.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, serde::Serialize)]
pub enum Propagation {
    Background,
    Foreground,
    Orphan,
}

impl Propagation {
    /// The policy that an object asks for with its own finalizers.
    pub fn of(finalizers: &[String]) -> Self {
        let has = |wanted| finalizers.iter().any(|name| name == wanted);
        if has(ORPHAN) {
            Self::Orphan
        } else if has(FOREGROUND) {
            Self::Foreground
        } else {
            Self::Background
        }
    }
}

/// Whether a delete that names no policy orphans the dependents of an object of this type.
pub fn orphans_by_default(resource: &Resource) -> bool {
    matches!(
        (&*resource.group, &*resource.plural),
        ("", "replicationcontrollers") | ("batch", "jobs")
    )
}
