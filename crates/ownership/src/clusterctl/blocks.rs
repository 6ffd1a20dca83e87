//! What makes `clusterctl move` give up before it has moved anything.

use std::collections::HashSet;

use super::{BLOCK_MOVE, GROUP, Membership, Move, PAUSED, is_host};
use crate::{
    cycles,
    findings::{Consequence, Fault, Finding},
    remedy::Remedy,
    snapshot::Seen,
};

impl<'a> Move<'a> {
    pub(super) fn blocks(&self, picked: &HashSet<usize>) -> Vec<(&'a Seen, Finding)> {
        // Cluster API and its providers act on no delete while the Cluster is paused.
        let has_deletes = picked.iter().any(|it| self.objects[*it].seen.meta.is_deleting());
        let block = |place: usize| {
            let object = &self.objects[place];
            let has = |annotation| object.seen.meta.annotations.contains(annotation);
            let must_run = object.is(GROUP, "Cluster") || object.is(GROUP, "ClusterClass");
            let (fault, consequence, remedy) = if must_run && (object.spec.is_paused || has(PAUSED))
            {
                let remedy = if has_deletes { Remedy::SettleDeletes } else { Remedy::Unpause };
                (Fault::Paused { by_spec: object.spec.is_paused }, Consequence::MoveRefused, remedy)
            } else if is_host(&object.seen.resource) && has(BLOCK_MOVE) && !self.is_in_use(place) {
                (Fault::StaleBlockMove, Consequence::MoveTimesOut, Remedy::RemoveBlockMove)
            } else {
                return None;
            };
            Some((&object.seen, Finding::on_object(&object.seen, fault, consequence, remedy)))
        };
        (0..self.objects.len()).filter(|place| picked.contains(place)).filter_map(block).collect()
    }

    /// clusterctl walks down from each root, and keeps no note of where it has been.
    pub(super) fn cycles(&self, below_roots: &HashSet<usize>) -> Vec<(&'a Seen, Finding)> {
        let pairs = below_roots.iter().flat_map(|place| {
            self.owners(*place).flatten().map(|owner| (*place as u32, owner as u32))
        });
        let rings = cycles::rings(pairs);
        let ring = |place: usize| rings.get(&(place as u32));
        let finding = |place: usize| {
            let (seen, own) = (&self.objects[place].seen, ring(place)?);
            let mut references = seen.meta.owner_references.iter().zip(self.owners(place));
            let (reference, _) = references.find(|(_, owner)| owner.and_then(ring) == Some(own))?;
            let (fault, reference) = (Fault::CycleInMove, reference.clone());
            let (consequence, remedy) = (Consequence::MoveCrashes, Remedy::BreakCycle);
            Some((seen, Finding { fault, reference, consequence, remedy }))
        };
        (0..self.objects.len()).filter_map(finding).collect()
    }

    /// CAPM3 1.14 keeps the annotation on a machine's host, and lifts it once the Cluster is paused.
    fn is_in_use(&self, host: usize) -> bool {
        matches!(self.claimant(host), Some((_, Membership::Consumed)))
    }
}
