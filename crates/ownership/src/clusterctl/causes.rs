//! Why an object would stay, and what would make it move.

use std::collections::{HashMap, HashSet};

use vocabulary::OwnerRef;

use super::{EdgeState, GROUP, LABEL, Move, Treatment};
use crate::{
    findings::{Code, Diagnostic},
    snapshot::Seen,
};

const MISSING: &str = "the target cluster lacks the object, and in the source cluster the garbage collector deletes it if all of its owners go";
const LABEL_CRD: &str = "label the CRD clusterctl.cluster.x-k8s.io=\"\", or make the object in the target cluster yourself";
const COPY: &str = "make the object in the target cluster yourself, unless its controller will";
const MOVE_OWNER: &str =
    "remove the reference to the owner that stays, or make that owner move too";
const OWN_SECRET: &str = "give the hosts that stay a Secret of their own, and remove their references from this one; or move every host";
const ADOPT: &str = "give the object an owner that moves, or label it clusterctl.cluster.x-k8s.io/move-hierarchy=\"\"";
const LINK_HOST: &str = "run bmh-ownerref, which gives a consumed host a reference to its machine";

impl Move<'_> {
    pub(super) fn explain(
        &self,
        place: usize,
        moved: &HashSet<usize>,
        edge_states: &HashMap<usize, (usize, EdgeState)>,
    ) -> Diagnostic {
        let (object, (above, tie)) = (&self.objects[place], edge_states[&place]);
        let Seen { resource, meta } = &object.seen;
        let title = |place: usize| {
            let Seen { resource, meta } = &self.objects[place].seen;
            format!("{} {}", resource.kind, meta.name)
        };
        let role = match tie {
            EdgeState::Owned => String::new(),
            EdgeState::Named => {
                format!("its name or label edge_states it to {}, but ", title(above))
            }
            EdgeState::Consumed if self.objects[above].is(GROUP, "Cluster") => {
                format!("it is reserved for reuse by {}, but ", title(above))
            }
            EdgeState::Consumed => format!("{} consumes it, but ", title(above)),
            EdgeState::Credentials => {
                format!("it has the BMC credentials of {}, but ", title(above))
            }
        };
        // An owner outside the Cluster is where the trouble starts.
        let staying = self
            .owners(place)
            .enumerate()
            .filter(|(_, it)| it.is_none_or(|it| !moved.contains(&it)));
        let staying =
            staying.min_by_key(|(_, owner)| owner.is_some_and(|it| edge_states.contains_key(&it)));
        let reference = staying.and_then(|(index, _)| meta.owner_references.get(index));
        let (cause, remedy) = match (staying, reference) {
            _ if object.treatment == Treatment::Unseen && resource.is_built_in() => {
                (format!("clusterctl moves no {resource}"), COPY)
            }
            _ if object.treatment == Treatment::Unseen => (
                format!(
                    "clusterctl does not see {resource}, as no CRD of it has the label {LABEL}"
                ),
                LABEL_CRD,
            ),
            (Some((_, owner)), Some(OwnerRef { kind, name, .. })) => {
                let is_shared = tie == EdgeState::Credentials
                    && owner.is_some_and(|it| !edge_states.contains_key(&it));
                let remedy =
                    if is_shared && kind == "BareMetalHost" { OWN_SECRET } else { MOVE_OWNER };
                (format!("its owner {kind} {name} does not move before it"), remedy)
            }
            (Some((_, Some(owner))), None) => {
                (format!("{} does not move before it", title(owner)), MOVE_OWNER)
            }
            _ => {
                let is_consumed =
                    tie == EdgeState::Consumed && !self.objects[above].is(GROUP, "Cluster");
                let cause = match meta.owner_references.is_empty() {
                    true => "it has no owner",
                    false => "none of its owners takes its dependents along in a move",
                };
                (cause.into(), if is_consumed { LINK_HOST } else { ADOPT })
            }
        };
        Diagnostic {
            code: Code::LeftBehind,
            reference: reference.cloned().unwrap_or_else(|| OwnerRef::to(resource, meta)),
            message: role + &cause,
            consequence: MISSING,
            remedy,
        }
    }
}
