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
    let mut relevant: Vec<_> = tally.affected().collect();
    let mut known = HashSet::new();
    let mut place = 0;
    while let Some(&id) = relevant.get(place) {
        place += 1;
        needs::object(wiring, id, wants);
        let owners = wiring.node(id).edges().filter_map(|edge| wiring.edges[edge].by_uid);
        let is_going = |id: &Id| tally.may_go(*id) || tally.may_stick(*id);
        let containers =
            [wiring.namespace(id), wiring.crd(id)].into_iter().flatten().filter(is_going);
        let dependents = wiring.dependents(id).map(|edge| wiring.edges[edge].dependent);
        let awaited = is_going(&id).then(|| dependents.chain(wiring.users(id).iter().copied()));
        let next = owners.chain(containers).chain(awaited.into_iter().flatten());
        relevant.extend(next.filter(|next| !tally.is_affected(*next) && known.insert(*next)));
    }
    // A cluster-scoped owner can have dependents anywhere, and a reference from any namespace can
    // block a foreground deletion.
    let is_far =
        |id: Id| tally.has_waited(id) || tally.may_go(id) && !wiring.node(id).resource().namespaced;
    tally.affected().any(is_far)
}
