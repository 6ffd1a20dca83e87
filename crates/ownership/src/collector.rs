//! What the garbage collector decides when it looks at an object that is not being deleted.

use crate::{
    catalog::Verdict,
    finalizers::{FOREGROUND, ORPHAN, in_foreground_deletion},
    snapshot::{Link, Owner},
};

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

/// What the collector makes of one reference.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ReferenceClass {
    /// The owner is there. It may be terminating, so long as that is not in the foreground.
    Solid,
    /// The owner is in foreground deletion, and waits for its dependents.
    Waiting,
    /// Nothing with the owner's UID is where the reference says.
    Dangling,
    /// The type is not served at that version, or is namespaced while the dependent is not.
    Unresolvable,
}

impl ReferenceClass {
    /// `None` where the owner was not read, or its API does not answer.
    pub fn of(link: &Link) -> Option<Self> {
        Some(match &link.owner {
            _ if link.verdict == Verdict::Unsure => return None,
            _ if !link.verdict.resolves() => Self::Unresolvable,
            Owner::Unasked | Owner::Unknown(_) => return None,
            Owner::Namespaced | Owner::NoType => Self::Unresolvable,
            Owner::There(owner) if !link.has_wrong_group() => Self::of_owner(&owner.meta),
            Owner::There(_) | Owner::Elsewhere(_) | Owner::Namesake(_) | Owner::Gone(_) => {
                Self::Dangling
            }
        })
    }

    /// Of a reference that leads to this owner.
    pub fn of_owner(owner: &vocabulary::Meta) -> Self {
        if in_foreground_deletion(owner) { Self::Waiting } else { Self::Solid }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Decision {
    /// It has no reference, or only solid ones.
    Leave,
    /// One reference cannot be resolved, so it does nothing, whatever the others say.
    Skip,
    /// It keeps the object, and removes the references that are not solid.
    DropReferences,
    Delete(Propagation),
}

/// `own` is the policy of the object's [own finalizers](Propagation::of).
pub fn decide(
    references: impl IntoIterator<Item = ReferenceClass>,
    own: Propagation,
    has_dependents: bool,
) -> Decision {
    let (mut solid, mut waiting, mut dangling) = (false, false, false);
    for reference in references {
        match reference {
            ReferenceClass::Solid => solid = true,
            ReferenceClass::Waiting => waiting = true,
            ReferenceClass::Dangling => dangling = true,
            ReferenceClass::Unresolvable => return Decision::Skip,
        }
    }
    if !waiting && !dangling {
        Decision::Leave
    } else if solid {
        Decision::DropReferences
    } else if waiting && has_dependents {
        // So that the waiting owner outlives its whole tree. This overrides `orphan`.
        Decision::Delete(Propagation::Foreground)
    } else {
        Decision::Delete(own)
    }
}

/// Whether a delete that names no policy orphans the dependents of an object of this type.
pub fn orphans_by_default(resource: &vocabulary::Resource) -> bool {
    matches!(
        (&*resource.group, &*resource.plural),
        ("", "replicationcontrollers") | ("batch", "jobs")
    )
}
