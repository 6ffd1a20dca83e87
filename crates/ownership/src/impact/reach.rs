//! Which objects bear on one delete, so that their details are read.

use std::collections::HashSet;

use super::tally::Tally;
use crate::{graph::Id, needs, simulator::World, wants::Wants};

/// Returns whether objects in any namespace could take part.
pub(super) fn add(world: &World<'_>, tally: &Tally, wants: &mut Wants) -> bool {
    let wiring = world.wiring;
    needs::admission(wiring, wants);
    // What becomes of an object also depends on its other owners, on a container that is going
    // anyway, and on whatever those wait for.
    let (mut affected, mut others, mut known) = (tally.affected(), Vec::new(), HashSet::new());
    let is_going = |id: &Id| tally.may_go(*id) || tally.may_stick(*id);
    while let Some(id) = affected.next().or_else(|| others.pop()) {
        needs::object(wiring, id, wants);
        let mut add = |id| {
            if !tally.is_affected(id) && known.insert(id) {
                others.push(id);
            }
        };
        wiring.node(id).edges().filter_map(|edge| wiring.edges[edge].by_uid).for_each(&mut add);
        wiring.namespace(id).into_iter().chain(wiring.crd(id)).filter(is_going).for_each(&mut add);
        if is_going(&id) {
            wiring.dependents(id).for_each(|edge| add(wiring.edges[edge].dependent));
            wiring.users(id).iter().copied().for_each(add);
        }
    }
    // A cluster-scoped owner can have dependents anywhere, and a reference from any namespace can
    // block a foreground deletion.
    let is_far =
        |id: Id| tally.has_waited(id) || tally.may_go(id) && !wiring.node(id).resource().namespaced;
    tally.affected().any(is_far)
}
