//! Which details the simulation of an object depends on.

use vocabulary::Query;

use crate::{
    builtin::Builtin,
    graph::Id,
    guard,
    simulator::{Reach, Wiring},
    wants::Wants,
};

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
        wants.service(service);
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
        Some(Builtin::ServiceAccount) => {
            wants.add(Query::all(Builtin::Secret.resource(), namespace).metadata());
        }
        _ => {}
    }
}
