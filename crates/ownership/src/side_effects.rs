//! Safety rule 11: a write sets off only what it names.
//!
//! Before Kinship changes a reference or deletes, this says whether Kubernetes would go on to
//! destroy an object or a reference that its user has not asked to lose, and could still save.

use std::collections::HashSet;

use api_types::{Propagation, Query, Resource};

use crate::{
    ClusterState,
    builtin::{Builtin, is_in_every_namespace},
    collector::{Decision, ReferenceClass, decide},
    graph::{Id, Node},
    guard,
    operators::{self, Context},
    simulator::{Actor, Assume, Life, Order, Reach, Relations, World},
    snapshot::{Link, Owner, Seen},
    wants::Wants,
};

/// How many orders of events are tried, besides the plainest, where there can be a race.
const ORDERS: u64 = 24;

/// Whether the collector takes this reference's owner for gone, or might, although the reference
/// could be mended: the owner has been restored, is named wrongly, or could not be read.
fn could_be_saved(links: &[Link], link: &Link) -> bool {
    match (ReferenceClass::of(link), &link.owner) {
        (None, _) => true,
        (Some(ReferenceClass::Dangling), Owner::Namesake(_)) => link.relinkable(links).is_some(),
        (Some(ReferenceClass::Dangling), Owner::There(owner) | Owner::Elsewhere(owner)) => {
            !owner.meta.is_deleting()
        }
        _ => false,
    }
}

/// Whether rewriting these of an object's references leaves none that the collector cannot resolve,
/// where there was one. Until then it skips the object, and acts on none of the others.
pub fn makes_resolvable(links: &[Link], is_rewritten: impl Fn(usize) -> bool) -> bool {
    let is_unresolvable = |link| ReferenceClass::of(link) == Some(ReferenceClass::Unresolvable);
    let mut unresolvable =
        links.iter().enumerate().filter(|(_, link)| is_unresolvable(link)).peekable();
    unresolvable.peek().is_some() && unresolvable.all(|(index, _)| is_rewritten(index))
}

/// The reference that the collector would drop, or delete the object despite, if these references
/// were rewritten to lead to their owners.
pub fn of_rewrite(links: &[Link], is_rewritten: impl Fn(usize) -> bool) -> Option<&Link> {
    let untouched = links.iter().enumerate().filter(|(index, _)| !is_rewritten(*index));
    let endangered = untouched.map(|(_, link)| link).find(|link| could_be_saved(links, link));
    endangered.filter(|_| makes_resolvable(links, &is_rewritten))
}

/// Whether deleting an object of this type deletes more than its dependents.
pub fn is_container(resource: &Resource) -> bool {
    Builtin::Namespace.is(resource) || Builtin::Crd.is(resource)
}

/// Whether deleting this object can delete others that are not its dependents.
pub fn acts_beyond_dependents(object: &Seen) -> bool {
    Builtin::of(&object.resource).is_some_and(Builtin::acts_beyond_dependents)
        || object.meta.finalizers.iter().any(|it| operators::rule(&object.resource, it).is_some())
}

/// Whether the collector would delete a Namespace or a CRD, with all that belongs to it, if these
/// of its references were rewritten to lead to their owners.
pub fn empties(child: &Seen, links: &[Link], is_rewritten: impl Fn(usize) -> bool) -> bool {
    let keeps = |(index, link): (usize, &Link)| {
        let owner = link.owner_to_name(child).filter(|_| is_rewritten(index));
        let class =
            owner.map(|it| ReferenceClass::of_owner(&it.meta)).or_else(|| ReferenceClass::of(link));
        let is_relinked = is_rewritten(index) && matches!(link.owner, Owner::Namesake(_));
        is_relinked || class == Some(ReferenceClass::Solid)
    };
    is_container(&child.resource)
        && !child.meta.is_deleting()
        && makes_resolvable(links, &is_rewritten)
        && !links.iter().enumerate().any(keeps)
}

/// Whether a delete of it is more than the collector's plain due, so that only a person may decide.
pub(crate) fn is_risky_to_delete(cluster: &ClusterState, node: Node<'_>) -> bool {
    let links = cluster.links(node);
    is_container(node.resource()) || links.iter().any(|link| could_be_saved(&links, link))
}

/// The reads that [`at_risk`], [`doomed`] and [`of_collection`] need. Add what they find to the
/// cluster state, and ask again until none is left.
///
/// They are the guards, and whatever lets a delete reach further: a claim's volume, a
/// ServiceAccount's tokens, and what an operator deletes for an object. What only holds a delete
/// up, such as a webhook or a node that is down, is left unread, because it can end at any moment
/// after our write.
pub fn wants(cluster: &ClusterState) -> Vec<Query> {
    let mut wants = Wants::default();
    wants.add(guard::query());
    // Almost any object can go with a Namespace, a CRD or an operator's object, so all are asked.
    let (mut context, mut pruned) = (Context::new(cluster), HashSet::new());
    for teardown in cluster.objects().filter_map(|it| operators::teardown(&mut context, it)) {
        pruned.extend(teardown.deletes);
        wants.add_reads(&cluster.graph, &teardown.reads);
    }
    let may_go = |node: &Node<'_>| {
        !node.edges().is_empty() || node.deleted_at().is_some() || pruned.contains(&node.id)
    };
    let of_type = |builtin: Builtin| cluster.objects().filter(move |it| builtin.is(it.resource()));
    let namespaces: HashSet<_> =
        of_type(Builtin::Namespace).filter(may_go).map(Node::name).collect();
    let may_go_along = |node: &Node<'_>| may_go(node) || namespaces.contains(node.namespace());
    for claim in of_type(Builtin::Claim).filter(may_go_along) {
        wants.one(Builtin::Claim, claim.namespace(), claim.name());
        let bound = cluster.details.claims.get(claim.uid()).filter(|it| !it.volume_name.is_empty());
        bound.inspect(|claim| wants.one(Builtin::Volume, "", &claim.volume_name));
    }
    for account in of_type(Builtin::ServiceAccount).filter(may_go) {
        wants.add(Query::all(Builtin::Secret.resource(), account.namespace()).metadata());
    }
    wants.queries(cluster)
}

/// The reads that [`doomed`] needs first, if only some namespaces were scanned. An object with an
/// inventory, such as a Kustomization, can take objects from any other namespace.
pub fn from_afar(cluster: &ClusterState) -> Vec<Query> {
    let types = cluster.catalog.types().map(|ty| ty.current());
    types
        .filter(|it| operators::has_inventory(it))
        .map(|it| Query::all(it, "").metadata())
        .collect()
}

/// The objects at which [`of_collection`] could find anything: those that references tie to a
/// Namespace, a CRD, a claim, an object for which an operator deletes others, or a reference that
/// could be mended. Asking about many objects then costs one pass over the cluster, and not one for each.
pub fn at_risk(cluster: &ClusterState) -> HashSet<Id> {
    let relations = Relations::new(cluster);
    let is_seed = |node: &Node<'_>| {
        let is_going = |id: Id| relations.node(id).deleted_at().is_some();
        let dangles = node.edges().any(|edge| relations.edges[edge].reach == Reach::Nothing);
        relations.builtin(node.id).is_some_and(Builtin::acts_beyond_dependents)
            || relations.teardown(node.id).is_some_and(|it| !it.deletes.is_empty())
            || relations.namespace(node.id).into_iter().chain(relations.crd(node.id)).any(is_going)
            || dangles && is_risky_to_delete(cluster, *node)
    };
    let mut pending: Vec<_> = cluster.graph.nodes().filter(is_seed).map(|node| node.id).collect();
    let mut found: HashSet<_> = pending.iter().copied().collect();
    while let Some(id) = pending.pop() {
        let below = relations.dependents(id).map(|edge| relations.edges[edge].dependent);
        let above = relations.node(id).edges().filter_map(|edge| relations.edges[edge].by_uid);
        pending.extend(below.chain(above).filter(|next| found.insert(*next)));
    }
    found
}

/// The objects that Kubernetes is deleting, or will delete with no further cause. An object that is
/// given one of them as its owner goes with it.
pub fn doomed(cluster: &ClusterState) -> HashSet<Id> {
    let relations = Relations::new(cluster);
    let mut world = World::new(&relations);
    world.resume();
    world.let_operators_work();
    world.run();
    world.outlast_stalls();
    let ids = cluster.graph.nodes().map(|node| node.id);
    ids.filter(|id| {
        [Some(*id), relations.namespace(*id), relations.crd(*id)]
            .into_iter()
            .flatten()
            .any(|it| world.is_going(it))
    })
    .collect()
}

/// The policy with which the collector would delete an object whose owners have all let go.
pub fn collectors_policy(
    links: &[Link],
    finalizers: &[String],
    has_dependents: bool,
) -> Option<Propagation> {
    let class = |link: &Link| {
        link.found().map_or(ReferenceClass::Dangling, |it| ReferenceClass::of_owner(&it.meta))
    };
    match decide(links.iter().map(class), Propagation::of(finalizers), has_dependents) {
        Decision::Delete(policy) => Some(policy),
        _ => None,
    }
}

/// A write that does the garbage collector's job.
#[derive(Debug, Clone, Copy)]
pub enum Write {
    Delete(Propagation),
    /// Takes `foregroundDeletion` off.
    FinishForeground,
}

/// What a write would destroy.
pub enum Loss<'a> {
    /// An object, or its reference to an owner that is there.
    Mendable(Node<'a>, Box<Link>),
    /// An object that would go although it is no dependent, and is guarded.
    Guarded(Node<'a>),
    /// An object that would go although it is no dependent, and that we have not been allowed to delete.
    Content(Node<'a>),
}

/// What this write to one object would destroy, beyond the dependents that have no other owner.
/// `may_delete` says which types may go with a Namespace or a CRD, or be pruned by an operator.
pub fn of_collection<'a>(
    cluster: &'a ClusterState,
    object: Id,
    write: Write,
    may_delete: impl Fn(&Resource) -> bool,
) -> Option<Loss<'a>> {
    let (relations, objects) = (Relations::new(cluster), [object]);
    let mut world = World::new(&relations);
    let loss = |world: &World<'_>, id: Id| {
        let (node, state) = (cluster.graph.node(id), world.state(id));
        let is_owned_by_going = || {
            let mut owners = node.edges().filter_map(|edge| relations.edges[edge].by_uid);
            owners.any(|owner| world.is_going(owner))
        };
        let is_no_dependent = match state.deleted_by {
            Some(Actor::NamespaceController | Actor::CrdFinalizer) => true,
            Some(Actor::Operator) => !is_owned_by_going(),
            _ => false,
        };
        if is_no_dependent {
            let resource = node.resource();
            if cluster.details.has_guard_for(resource) {
                return Some(Loss::Guarded(node));
            }
            let is_allowed = may_delete(resource) || is_in_every_namespace(resource, node.name());
            return (!is_allowed).then_some(Loss::Content(node));
        }
        let is_hit = state.life != Life::Alive || world.references(id).count() < node.edges().len();
        let has_dangling = node.edges().any(|edge| relations.edges[edge].reach == Reach::Nothing);
        if id == object || node.deleted_at().is_some() || !is_hit || !has_dangling {
            return None;
        }
        let links = cluster.links(node);
        let is_mendable =
            |link: &&Link| ReferenceClass::of(link).is_some() && could_be_saved(&links, link);
        links.iter().find(is_mendable).map(|link| Loss::Mendable(node, link.clone().into()))
    };
    for order in [Order::AsTheyCome].into_iter().chain((0..ORDERS).map(Order::Unlikely)) {
        world.restart(order, Assume::ThatItDoesNot);
        match write {
            Write::Delete(policy) => world.request(&objects, policy),
            Write::FinishForeground => world.remove_foreground_finalizer(object),
        }
        world.let_operators_work();
        world.run();
        world.outlast_stalls();
        let found = world.touched().iter().find_map(|id| loss(&world, *id));
        if found.is_some() || !world.can_race {
            return found;
        }
    }
    None
}

#[cfg(test)]
mod tests;
