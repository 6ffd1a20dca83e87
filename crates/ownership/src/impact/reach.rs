//! Which objects bear on one delete, so that their details are read.

use std::collections::BTreeSet;

use foldhash::{HashMap, HashSet};

use super::tally::Tally;
use crate::{
    builtin::Builtin,
    graph::Id,
    needs,
    operators::{self, Doubt},
    simulator::{Relations, World},
    wants::{Read, Wants},
    workloads,
};

/// Returns whether objects in any namespace could take part.
pub(super) fn add(world: &World<'_>, tally: &Tally, wants: &mut Wants) -> bool {
    let relations = world.relations;
    needs::admission(world, wants);
    // What becomes of an object also depends on its other owners, on a container that is going
    // anyway, and on whatever those wait for.
    let (mut affected, mut others, mut known) = (tally.affected(), Vec::new(), HashSet::default());
    let mut asked = HashSet::default();
    let is_going = |id: &Id| tally.may_go(*id) || tally.may_stick(*id) || tally.goes_later(*id);
    while let Some(id) = affected.next().or_else(|| others.pop()) {
        needs::object(world, id, wants);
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
            relations.users(id).iter().copied().for_each(&mut add);
            if let Some(teardown) = relations.teardown(id) {
                teardown_reads(relations, id, &mut asked, wants);
                teardown.waits_for.iter().copied().chain(teardown.follows).for_each(add);
            }
        }
    }
    servers(world, tally.affected().filter(is_going), wants);
    // A cluster-scoped owner can have dependents anywhere, and a reference from any namespace can
    // block a foreground deletion.
    let is_far = |id: Id| {
        tally.has_waited(id)
            || tally.may_go(id) && !relations.node(id).resource().namespaced
            || is_going(&id) && relations.tears_down_elsewhere(id)
    };
    tally.affected().any(is_far)
}

/// Asks for what a teardown rests on. While an inventory's objects are unread, it also asks for
/// those of the inventories among them, or each level would cost another round.
fn teardown_reads(relations: &Relations<'_>, id: Id, asked: &mut HashSet<Id>, wants: &mut Wants) {
    let has_inventory = |id: &Id| operators::has_inventory(relations.node(*id).resource());
    let mut pending = vec![id];
    while let Some(id) = pending.pop() {
        let Some(teardown) = relations.teardown(id).filter(|_| asked.insert(id)) else { continue };
        wants.add_reads(&relations.cluster.graph, &teardown.reads);
        if teardown.doubts.iter().any(|(_, it)| *it == Doubt::Unread) && has_inventory(&id) {
            let listed = teardown.reads.iter().filter_map(|read| match read {
                Read::Metadata(id) => relations.teardown(*id).and(Some(*id)),
                _ => None,
            });
            pending.extend(listed.filter(has_inventory));
        }
    }
}

/// Asks for what stands behind the webhooks and APIs of the namespaces that lose a Service or a workload.
fn servers(world: &World<'_>, going: impl Iterator<Item = Id>, wants: &mut Wants) {
    let (relations, cluster) = (world.relations, world.relations.cluster);
    let serving = going.filter(|id| relations.builtin(*id).is_some_and(Builtin::may_serve));
    let hit = BTreeSet::from_iter(serving.map(|id| relations.node(id).namespace()));
    if hit.is_empty() {
        return;
    }
    wants.all(Builtin::ApiService, "");
    let webhooks = cluster
        .details
        .webhooks
        .iter()
        .filter(|it| it.fails_closed)
        .filter_map(|it| it.service.as_ref());
    let apis = cluster.details.api_services.iter().map(|it| &it.service);
    let conversions = cluster.catalog.types().filter_map(|ty| ty.conversion());
    for service in webhooks.chain(apis).chain(conversions).filter(|it| hit.contains(it.namespace()))
    {
        wants.one(Builtin::Service, service.namespace(), service.name());
        workloads::want(cluster, service.namespace(), wants);
    }
}

/// The claims that a deleted StatefulSet has made and does not own, each with that StatefulSet.
pub(super) fn retained_claims(
    world: &World<'_>,
    tally: &Tally,
    wants: &mut Wants,
) -> Vec<(Id, Id)> {
    let (relations, cluster) = (world.relations, world.relations.cluster);
    let is_set =
        |id: &Id| relations.builtin(*id) == Some(Builtin::StatefulSet) && tally.may_go(*id);
    let stays = |namespace| !tally.is_affected(namespace);
    let sets =
        tally.affected().filter(is_set).filter(|id| relations.namespace(*id).is_none_or(stays));
    let sets =
        HashMap::<_, _>::from_iter(sets.map(|id| (relations.node(id).uid(), relations.node(id))));
    sets.values().for_each(|set| wants.one(Builtin::StatefulSet, set.namespace(), set.name()));
    // A claim is named after its template, its StatefulSet and its pod's ordinal.
    let mut stems = HashMap::default();
    for workload in cluster.details.workloads.values().flatten() {
        let Some(set) = sets.get(&*workload.uid) else { continue };
        stems.extend(
            workload
                .claim_templates
                .iter()
                .map(|it| ((set.namespace(), format!("{it}-{}", set.name())), set.id)),
        );
    }
    let claims = cluster.graph.nodes().take_while(|_| !stems.is_empty());
    let claims = claims
        .filter(|it| relations.builtin(it.id) == Some(Builtin::Claim) && !tally.is_affected(it.id));
    let retained = claims.filter(|it| it.deleted_at().is_none()).filter_map(|claim| {
        let (stem, _) =
            claim.name().rsplit_once('-').filter(|(_, ordinal)| ordinal.parse::<u32>().is_ok())?;
        Some((claim.id, *stems.get(&(claim.namespace(), stem.into()))?))
    });
    retained.collect()
}
