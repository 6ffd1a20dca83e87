//! Why an object would stay, and what would make it move.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use api_types::{OwnerRef, Resource};

use super::{Membership, Move, Treatment};
use crate::{
    findings::{Consequence, Fault, Finding},
    remedy::Remedy,
    snapshot::Seen,
};

#[derive(Debug, Clone)]
pub struct LeftBehind {
    /// How the object belongs to a Cluster, and through which other object.
    pub membership: Membership,
    pub through: OwnerRef,
    pub obstacle: Obstacle,
}

#[derive(Debug, Clone)]
pub enum Obstacle {
    /// clusterctl moves no object of this built-in type.
    BuiltIn(Arc<Resource>),
    /// This type's CRD lacks clusterctl's label.
    Unlabelled(Arc<Resource>),
    /// The owner that the finding's reference names stays.
    OwnerStays,
    /// This object stays, and clusterctl counts it as an owner although no reference names it.
    SoftOwnerStays(OwnerRef),
    NoOwner,
    /// None of its owners takes its dependents along.
    NoRoot,
}

impl Move<'_> {
    pub(super) fn explain(
        &self,
        place: usize,
        moved: &HashSet<usize>,
        members: &HashMap<usize, (usize, Membership)>,
    ) -> Finding {
        let (object, (above, membership)) = (&self.objects[place], members[&place]);
        let Seen { resource, meta } = &object.seen;
        let named = |place: usize| {
            OwnerRef::to(&self.objects[place].seen.resource, &self.objects[place].seen.meta)
        };
        // An owner outside the Cluster is where the trouble starts.
        let staying = self
            .owners(place)
            .enumerate()
            .filter(|(_, it)| it.is_none_or(|it| !moved.contains(&it)));
        let staying =
            staying.min_by_key(|(_, owner)| owner.is_some_and(|it| members.contains_key(&it)));
        let reference = staying.and_then(|(index, _)| meta.owner_references.get(index));
        let (obstacle, remedy) = match (staying, reference) {
            _ if object.treatment == Treatment::Unseen && resource.is_built_in() => {
                (Obstacle::BuiltIn(resource.clone()), Remedy::CopyByHand)
            }
            _ if object.treatment == Treatment::Unseen => {
                (Obstacle::Unlabelled(resource.clone()), Remedy::LabelCrd)
            }
            (Some((_, owner)), Some(reference)) => {
                let is_shared = membership == Membership::Credentials
                    && owner.is_some_and(|it| !members.contains_key(&it))
                    && reference.kind == "BareMetalHost";
                (
                    Obstacle::OwnerStays,
                    if is_shared { Remedy::SeparateSecret } else { Remedy::MoveOwner },
                )
            }
            (Some((_, Some(owner))), None) => {
                (Obstacle::SoftOwnerStays(named(owner)), Remedy::MoveOwner)
            }
            _ => {
                let remedy = match membership {
                    Membership::Consumed => Remedy::LinkHost,
                    Membership::Reserved => Remedy::LabelHost,
                    _ => Remedy::Adopt,
                };
                let obstacle = if meta.owner_references.is_empty() {
                    Obstacle::NoOwner
                } else {
                    Obstacle::NoRoot
                };
                (obstacle, remedy)
            }
        };
        Finding {
            fault: Fault::LeftBehind(LeftBehind { membership, through: named(above), obstacle }),
            reference: reference.cloned().unwrap_or_else(|| named(place)),
            consequence: Consequence::MissingOnTarget,
            remedy,
        }
    }
}
