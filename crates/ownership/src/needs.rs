//! Which details the simulation of an object depends on.

use std::collections::HashSet;

use api_types::Query;

use crate::{
    ClusterState,
    builtin::Builtin,
    graph::{Id, Node},
    protection::{self, LienSet},
    simulator::{Reach, World},
    wants::Wants,
};

/// The [`admission_checks`], and the labels by which they select namespaces.
pub(crate) fn admission(world: &World<'_>, wants: &mut Wants) {
    admission_checks(world.relations.cluster, wants);
    if world.relations.checks.iter().any(|check| check.selects_namespaces(world)) {
        wants.all(Builtin::Namespace, "");
    }
}

/// The policies, the webhooks, and whether those answer.
pub(crate) fn admission_checks(ClusterState { details, .. }: &ClusterState, wants: &mut Wants) {
    wants.all(Builtin::Policy, "");
    if !details.policies.is_empty() {
        wants.all(Builtin::PolicyBinding, "");
    }
    if details.policies.iter().any(|it| it.metadata.labels.contains(protection::POLICY)) {
        wants.add(Query::all(LienSet::resource(), ""));
    }
    wants.all(Builtin::ValidatingWebhooks, "");
    wants.all(Builtin::MutatingWebhooks, "");
    for service in
        details.webhooks.iter().filter(|it| it.fails_closed).filter_map(|it| it.service.as_ref())
    {
        wants.service(service);
    }
}

/// The details of the objects that a delete names, and of all that is in a Namespace among them.
pub(crate) fn named(cluster: &ClusterState, objects: &[Id], wants: &mut Wants) {
    let graph = &cluster.graph;
    let builtins = Vec::from_iter(graph.resources().map(|resource| Builtin::of(resource)));
    let builtin = |node: Node<'_>| builtins[node.resource_id() as usize];
    let named = objects.iter().map(|id| graph.node(*id));
    let namespaces = named.clone().filter(|node| builtin(*node) == Some(Builtin::Namespace));
    let namespaces: HashSet<_> = namespaces.map(Node::name).collect();
    let content = graph.nodes().take_while(|_| !namespaces.is_empty());
    let content =
        content.filter(|it| builtin(*it).is_some() && namespaces.contains(it.namespace()));
    named.chain(content).for_each(|node| details(cluster, node, builtin(node), wants));
}

pub(crate) fn object(world: &World<'_>, id: Id, wants: &mut Wants) {
    let relations = world.relations;
    let (cluster, node) = (relations.cluster, relations.node(id));
    // The owner may have been made after its type was listed, or be of a type that was not.
    for edge in node
        .edges()
        .filter(|edge| matches!(relations.edges[*edge].reach, Reach::Nothing | Reach::Unseen))
    {
        let reference = relations.reference(edge);
        let ty = cluster.catalog.find(reference.group(), &reference.kind);
        ty.inspect(|ty| {
            wants.add(Query::one(ty.current(), node.namespace(), &reference.name).metadata())
        });
    }
    let protections = relations.checks_for(id).filter_map(|check| check.protection());
    protections.for_each(|it| it.want(cluster, node, wants));
    if relations.checks_for(id).any(|check| check.reads_labels(world)) {
        wants.add(node.query().metadata());
    }
    if let Some(teardown) = relations.teardown(id).filter(|_| world.is_going(id)) {
        wants.add_reads(&cluster.graph, &teardown.reads);
    }
    details(cluster, node, relations.builtin(id), wants);
}

fn details(cluster: &ClusterState, node: Node<'_>, builtin: Option<Builtin>, wants: &mut Wants) {
    let Some(builtin) = builtin else { return };
    let (details, namespace, name) = (&cluster.details, node.namespace(), node.name());
    match builtin {
        Builtin::Namespace => wants.one(Builtin::Namespace, "", name),
        Builtin::Pod => {
            wants.one(Builtin::Pod, namespace, name);
            let running = details.pods.get(node.uid()).filter(|pod| pod.is_running);
            running.inspect(|pod| wants.one(Builtin::Node, "", &pod.node));
        }
        Builtin::Claim => {
            wants.one(Builtin::Claim, namespace, name);
            wants.all(Builtin::Pod, namespace);
            let bound = details.claims.get(node.uid()).filter(|it| !it.volume_name.is_empty());
            bound.inspect(|claim| wants.one(Builtin::Volume, "", &claim.volume_name));
        }
        Builtin::Node => wants.all(Builtin::Pod, ""),
        Builtin::Volume => wants.one(Builtin::Volume, "", name),
        Builtin::ServiceAccount => {
            wants.add(Query::all(Builtin::Secret.resource(), namespace).metadata());
        }
        _ => {}
    }
}
