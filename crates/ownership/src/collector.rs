//! What the garbage collector decides when it looks at an object that is not being deleted.

use api_types::Propagation;

use crate::{
    catalog::Verdict,
    finalizers::in_foreground_deletion,
    snapshot::{Link, Owner},
};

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
    pub fn of_owner(owner: &api_types::Meta) -> Self {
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
