//! The parts of a delete that end alike in every order of events, and so need only be played once.

use super::{Life, World};
use crate::{builtin::Builtin, graph::Id};

impl World<'_> {
    /// A named object and all below it, if that is a plain tree which the last run has deleted:
    /// nothing in it has a finalizer or a second owner, and nothing else depends on it.
    pub(crate) fn plain_tree(&self, root: Id) -> Option<Vec<Id>> {
        let (relations, mut tree, mut place) = (self.relations, vec![root], 0);
        while let Some(&id) = tree.get(place) {
            let node = relations.node(id);
            let is_plain = self.state(id).life == Life::Gone
                && node.edges().len() == usize::from(id != root)
                && node.finalizers().is_empty()
                && !relations.builtin(id).is_some_and(Builtin::acts_beyond_dependents)
                && relations.claims(id).is_empty()
                && !relations.is_needed(id)
                && !relations.is_awaited(id)
                && !relations.lifts_refusals.contains(&id)
                && !relations
                    .checks_for(id)
                    .any(|check| check.protection().is_none() && check.is_in_force(self));
            if !is_plain {
                return None;
            }
            tree.extend(relations.dependents(id).map(|edge| relations.edges[edge].dependent));
            place += 1;
        }
        Some(tree)
    }
}
