//! Which details the simulation of one delete depends on.

use std::collections::HashSet;

use vocabulary::Query;

use super::tally::Tally;
use crate::{
    builtin::Builtin,
    graph::Id,
    guard,
    simulator::{Reach, Wiring, World},
    wants::Wants,
};

/// Returns whether objects in any namespace could take part.
pub(super) fn add(world: &World<'_>, tally: &Tally, wants: &mut Wants) -> bool {
    let wiring = world.wiring;
    admission(wiring, wants);
    // What becomes of an object also depends on its other owners, on a container that is going
    // anyway, and on whatever those wait for.
    let mut relevant: Vec<_> = tally.affected().collect();
    let mut known = HashSet::new();
    let mut place = 0;
    while let Some(&id) = relevant.get(place) {
        place += 1;
        object(wiring, id, wants);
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

/// The guards, the webhooks, and whether those answer.
pub(crate) fn admission(wiring: &Wiring<'_>, wants: &mut Wants) {
    let details = &wiring.inventory.details;
    wants.add(guard::query());
    if !details.policies.is_empty() {
        wants.all(Builtin::PolicyBinding, "");
    }
    wants.all(Builtin::ValidatingWebhooks, "");
    wants.all(Builtin::MutatingWebhooks, "");
    for service in details.webhooks.iter().filter_map(|webhook| webhook.service.as_ref()) {
        wants.one(Builtin::Service, service.namespace(), service.name());
        wants.all(Builtin::EndpointSlice, service.namespace());
    }
    if wiring.gates.iter().any(|gate| gate.selects_namespaces()) {
        wants.all(Builtin::Namespace, "");
    }
}

pub(crate) fn object(wiring: &Wiring<'_>, id: Id, wants: &mut Wants) {
    let (inventory, node) = (wiring.inventory, wiring.node(id));
    let (details, namespace, name) = (&inventory.details, node.namespace(), node.name());
    // The owner may have been made after its type was listed, or be of a type that was not.
    for edge in node
        .edges()
        .filter(|edge| matches!(wiring.edges[*edge].reach, Reach::Nothing | Reach::Unseen))
    {
        let reference = wiring.reference(edge);
        let ty = inventory.catalog.find(reference.group(), &reference.kind);
        ty.inspect(|ty| wants.add(Query::one(ty.current(), namespace, &reference.name).metadata()));
    }
    let reads_labels = |gate: &crate::simulator::Gate<'_>| gate.reads_labels(inventory, node);
    if wiring.gates.iter().any(reads_labels) {
        wants.add(node.query().metadata());
    }
    match wiring.builtin(id) {
        Some(Builtin::Namespace) => wants.one(Builtin::Namespace, "", name),
        Some(Builtin::Pod) => {
            wants.one(Builtin::Pod, namespace, name);
            let running = details.pods.get(node.uid()).filter(|pod| pod.is_running);
            running.inspect(|pod| wants.one(Builtin::Node, "", &pod.node));
        }
        Some(Builtin::Claim) => {
            wants.one(Builtin::Claim, namespace, name);
            wants.all(Builtin::Pod, namespace);
            let bound = details.claims.get(node.uid()).filter(|it| !it.volume_name.is_empty());
            bound.inspect(|claim| wants.one(Builtin::Volume, "", &claim.volume_name));
        }
        Some(Builtin::Volume) => wants.one(Builtin::Volume, "", name),
        _ => {}
    }
}
