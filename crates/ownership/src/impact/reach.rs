//! Which objects bear on one delete, so that their details are read.

use std::collections::HashSet;

use super::tally::Tally;
use crate::{graph::Id, needs, simulator::World, wants::Wants};

/// Returns whether objects in any namespace could take part.
pub(super) fn add(world: &World<'_>, tally: &Tally, wants: &mut Wants) -> bool {
    let relations = world.relations;
    needs::admission(relations, wants);
    // What becomes of an object also depends on its other owners, on a container that is going
    // anyway, and on whatever those wait for.
    let (mut affected, mut others, mut known) = (tally.affected(), Vec::new(), HashSet::new());
    let is_going = |id: &Id| tally.may_go(*id) || tally.may_stick(*id);
    while let Some(id) = affected.next().or_else(|| others.pop()) {
        needs::object(relations, id, wants);
        let mut add = |id| {
            if !tally.is_affected(id) && known.insert(id) {
                others.push(id);
            }
        };
        relations
            .node(id)
            .edges()
            .filter_map(|edge| relations.edges[edge].by_uid)
            .for_each(&mut add);
        relations
            .namespace(id)
            .into_iter()
            .chain(relations.crd(id))
            .filter(is_going)
            .for_each(&mut add);
        if is_going(&id) {
            relations.dependents(id).for_each(|edge| add(relations.edges[edge].dependent));
            relations.users(id).iter().copied().for_each(add);
        }
    }
    // A cluster-scoped owner can have dependents anywhere, and a reference from any namespace can
    // block a foreground deletion.
    let is_far = |id: Id| {
        tally.has_waited(id) || tally.may_go(id) && !relations.node(id).resource().namespaced
    };
    tally.affected().any(is_far)
}
