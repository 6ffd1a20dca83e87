//! Looks for stages in which a delete does not hang. It starts from the plain delete, and moves
//! whatever would be in trouble into an earlier stage.

use std::collections::{BTreeSet, HashSet};

use api_types::{Name, Propagation};

use super::{Order, Plays, Purpose, must_go};
use crate::{
    ClusterState,
    builtin::Builtin,
    graph::Id,
    impact::{self, Impact, Outcome, ServiceUser, Trigger, Warning},
    simulator::{Relations, Server},
};

/// Each round mends one level of operators that run operators, or of owners that make objects again.
const MOST_ROUNDS: usize = 24;

/// Who sends the deletes of the last stage.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum LastStage {
    Kinship,
    /// Helm's hooks may need the operator, so that is left to Helm.
    Helm,
}

/// The impact of deleting `named` in the best stages that were found. They need not be clean.
pub fn search(
    cluster: &ClusterState,
    named: &[Id],
    policy: Propagation,
    last: LastStage,
) -> Impact {
    let (mut plays, relations) = (Plays::new(cluster, policy), Relations::new(cluster));
    let mut order = vec![(Purpose::Rest, named.to_vec())];
    let plain = plays.after_each(&order)[0];
    let endangered = Vec::from_iter(endangered(&relations, plain));
    let skipping = (!endangered.is_empty())
        .then(|| impact::predict(cluster, Trigger::Skipping(named, &endangered, policy)));
    let mut sure = sure_to_be_deleted(&relations, named, skipping.as_ref().unwrap_or(plain));
    sure.retain(|id| plain.dooms(*id) || named.contains(id));
    let in_doubt = skipping.as_ref().unwrap_or(plain).doomed().filter(|id| !sure.contains(id));
    let in_doubt = HashSet::<Id>::from_iter(in_doubt);
    let operators =
        BTreeSet::from_iter(plain.warnings.iter().filter_map(|warning| match warning {
            Warning::FinalizerOutlivesController(it) if it.end.is_new() => {
                it.controller.state.workload()
            }
            _ => None,
        }));

    let mut search = Search { plays, relations: &relations, named, sure };
    let other = search.dead_webhooks_first(&order);
    if other != order && search.troubles(&other) < search.troubles(&order) {
        order = other;
    }
    let mut tried = HashSet::from([order.clone()]);
    for _ in 0..MOST_ROUNDS {
        let moves = [Search::makers_instead, Search::awaited_too, Search::endangered_first];
        let mut others = moves.into_iter().filter_map(|step| step(&mut search, &order));
        let Some(other) = others.find(|it| tried.insert(it.clone())) else { break };
        order = other;
    }
    // These two moves are only good manners where nothing hangs, so they must not make things worse.
    for _ in 0..MOST_ROUNDS {
        let other = search.service_users_first(&order).filter(|it| tried.insert(it.clone()));
        match other.filter(|it| search.troubles(it) <= search.troubles(&order)) {
            Some(other) => order = other,
            None => break,
        }
    }
    let other =
        search.operators_before_rights(&order, &operators).filter(|_| last != LastStage::Helm);
    if let Some(other) = other.filter(|it| search.troubles(it) <= search.troubles(&order)) {
        order = other;
    }

    let Search { plays, sure, .. } = search;
    let mut impact = plays.into_impact(&order);
    if order.iter().any(|(purpose, _)| *purpose != Purpose::Rest) {
        let is_as_before = |id: &Id| in_doubt.contains(id) && !must_go(&impact, *id);
        let more = impact.doomed().filter(|id| !sure.contains(id) && !is_as_before(id));
        impact.stages.takes_more = more.collect();
        let prunes = |id: &Id| relations.teardown(*id).is_some_and(|it| !it.deletes.is_empty());
        impact.stages.pruners = endangered.iter().copied().filter(prunes).collect();
        let is_unread = |id: &Id| relations.teardown(*id).is_some_and(|it| !it.doubts.is_empty());
        impact.stages.unread_pruners = endangered.iter().copied().filter(is_unread).collect();
    }
    skipping.into_iter().for_each(|other| impact.rest_on(other));
    impact
}

/// The objects that stay and would break, as their operators or their Services go. A delete that
/// names them too may be clean.
pub fn left_out(cluster: &ClusterState, impact: &Impact) -> Vec<Id> {
    let details = &cluster.details;
    let user = |user: &ServiceUser| match user {
        ServiceUser::Webhook { kind, configuration } => {
            let mut all = details.webhooks.iter().map(|it| &it.configuration);
            let found = all.find(|it| it.0.resource().kind == *kind && it.1 == *configuration);
            cluster.find(&found?.2)
        }
        ServiceUser::Api(name) => {
            cluster.find(&details.api_services.iter().find(|it| it.name == *name)?.uid)
        }
        // Deleting a CRD would take all of its objects.
        ServiceUser::Conversion(_) => None,
    };
    let mut objects = BTreeSet::new();
    for warning in &impact.warnings {
        match warning {
            Warning::FinalizerOutlivesController(it) if it.survive => objects.extend(&it.objects),
            Warning::ServiceLost { users, .. } => {
                objects.extend(users.iter().filter_map(user).map(|it| it.id))
            }
            _ => {}
        }
    }
    objects.into_iter().collect()
}

/// The objects whose controllers could clean up now, and may no longer be able to during this delete.
fn endangered(relations: &Relations<'_>, impact: &Impact) -> BTreeSet<Id> {
    let outlived = impact.warnings.iter().flat_map(|warning| match warning {
        Warning::FinalizerOutlivesController(it) if it.end.is_new() && !it.survive => {
            &it.objects[..]
        }
        _ => &[],
    });
    let loses_what_it_needs = |id: &Id| {
        relations.teardown(*id).is_some_and(|teardown| {
            let namespace = relations.namespace(*id).filter(|_| teardown.needs_live_namespace);
            teardown.needs.iter().chain(&namespace).any(|it| impact.dooms(*it))
        })
    };
    let blocked = impact.doomed().filter(|id| !must_go(impact, *id)).filter(loses_what_it_needs);
    outlived.copied().chain(blocked).collect()
}

/// The objects that no order of events saves from a delete, even if that then hangs.
fn sure_to_be_deleted(relations: &Relations<'_>, named: &[Id], impact: &Impact) -> HashSet<Id> {
    let sure = impact.entries.iter().filter(|it| it.must_go || it.outcome == Outcome::Stuck);
    let mut sure = HashSet::from_iter(sure.map(|it| it.id).chain(named.iter().copied()));
    let is_contained = |id: &Id| {
        let mut containers = relations.namespace(*id).into_iter().chain(relations.crd(*id));
        containers.any(|it| sure.contains(&it) && impact.dooms(it))
    };
    let contained = Vec::from_iter(impact.doomed().filter(is_contained));
    sure.extend(contained);
    sure
}

struct Search<'a> {
    plays: Plays<'a>,
    relations: &'a Relations<'a>,
    named: &'a [Id],
    /// The objects that the plain delete is sure to take. No stage sends a delete for any other.
    sure: HashSet<Id>,
}

impl Search<'_> {
    /// How many things speak against an order, to compare it with another.
    fn troubles(&mut self, order: &Order) -> usize {
        let of_stages = self.plays.made_again(order).len() + self.plays.unfinished(order).len();
        let ends = self.plays.after_each(order);
        let endangered =
            (0..ends.len()).map(|it| newly_endangered(self.relations, &ends, it).len());
        let last = ends[ends.len() - 1];
        let refused = last.warnings.iter().filter(|it| matches!(it, Warning::DeleteRefused { .. }));
        let outcomes = [Outcome::Stuck, Outcome::Leaked, Outcome::Unknown].map(|it| last.count(it));
        of_stages + endangered.sum::<usize>() + refused.count() + outcomes.iter().sum::<usize>()
    }

    /// Puts the objects into a new stage before the one at `place`, or with no `purpose` into that one.
    fn moved(
        &self,
        order: &Order,
        place: usize,
        purpose: Option<Purpose>,
        objects: impl IntoIterator<Item = Id>,
    ) -> Order {
        let objects = BTreeSet::from_iter(objects.into_iter().filter(|id| self.sure.contains(id)));
        let mut order = order.clone();
        order.iter_mut().for_each(|(_, stage)| stage.retain(|id| !objects.contains(id)));
        match purpose {
            Some(purpose) => order.insert(place, (purpose, Vec::from_iter(objects))),
            None => order[place].1.extend(objects),
        }
        order.retain(|(purpose, stage)| *purpose != Purpose::Rest && !stage.is_empty());
        let staged = HashSet::<&Id>::from_iter(order.iter().flat_map(|(_, stage)| stage));
        let rest = Vec::from_iter(self.named.iter().copied().filter(|id| !staged.contains(id)));
        order.extend((!rest.is_empty()).then_some((Purpose::Rest, rest)));
        order
    }

    fn dead_webhooks_first(&self, order: &Order) -> Order {
        let cluster = self.relations.cluster;
        let dead = cluster.details.webhooks.iter().filter(|it| {
            let fault = it.service.as_ref().and_then(|it| cluster.details.service_fault(it));
            it.fails_closed && fault.is_some()
        });
        let configurations = dead.filter_map(|it| Some(cluster.find(&it.configuration.2)?.id));
        self.moved(order, 0, Some(Purpose::DeadWebhooks), configurations)
    }

    /// Deleting a Machine is of no use while its MachineSet is there, so the stage takes that instead.
    fn makers_instead(&mut self, order: &Order) -> Option<Order> {
        let mut found = self.plays.made_again(order);
        found.retain(|(place, _, maker)| {
            order[*place].0 == Purpose::CleanUp
                && self.sure.contains(maker)
                && self.relations.builtin(*maker) != Some(Builtin::Namespace)
        });
        let place = found.first()?.0;
        found.retain(|it| it.0 == place);
        let (mut order, made) =
            (order.clone(), HashSet::<Id>::from_iter(found.iter().map(|it| it.1)));
        order[place].1.retain(|id| !made.contains(id));
        Some(self.moved(&order, place, None, found.iter().map(|it| it.2)))
    }

    /// A stage cannot finish without the objects that its own wait for, such as a claim's pods.
    fn awaited_too(&mut self, order: &Order) -> Option<Order> {
        let relations = self.relations;
        let unfinished = self.plays.unfinished(order);
        let place = unfinished.iter().map(|it| it.0).min()?;
        let end = self.plays.after_each(order)[place];
        let stuck = end.doomed().filter(|id| !must_go(end, *id));
        let awaited = stuck.flat_map(|id| {
            let by_operator = relations.teardown(id).into_iter().flat_map(|it| &it.waits_for);
            by_operator.chain(relations.users(id)).copied()
        });
        let awaited = Vec::from_iter(awaited.filter(|id| !end.dooms(*id)));
        Some(self.moved(order, place, None, awaited))
    }

    fn endangered_first(&mut self, order: &Order) -> Option<Order> {
        let (relations, ends) = (self.relations, self.plays.after_each(order));
        let all = Vec::from_iter((0..ends.len()).map(|it| newly_endangered(relations, &ends, it)));
        all.into_iter().enumerate().find_map(|(place, mut objects)| {
            objects.retain(|id| self.sure.contains(id));
            let other =
                self.moved(order, place, Some(Purpose::CleanUp), topmost(relations, objects));
            (other != *order).then_some(other)
        })
    }

    /// A webhook, an aggregated API or a conversion without its server refuses requests, also others'.
    fn service_users_first(&mut self, order: &Order) -> Option<Order> {
        let cluster @ ClusterState { details, catalog, graph, .. } = self.relations.cluster;
        let webhooks = details.webhooks.iter().filter(|it| it.fails_closed);
        let webhooks = webhooks
            .filter_map(|it| Some((cluster.find(&it.configuration.2)?, it.service.as_ref()?)));
        let apis = details
            .api_services
            .iter()
            .filter_map(|it| Some((cluster.find(&it.uid)?, &it.service)));
        let conversions = catalog.types().filter_map(|ty| {
            let service: &Name = ty.conversion()?;
            Some((graph.named(Builtin::Crd.resource(), "", &ty.current().to_string())?, service))
        });
        let users =
            webhooks.chain(apis).chain(conversions).filter(|it| self.sure.contains(&it.0.id));
        let ends = self.plays.after_each(order);
        let late = Vec::from_iter(users.filter_map(|(user, service)| {
            let Server { service, workloads } = Server::new(cluster, service);
            let is_hit = |end: &&Impact| service.iter().chain(&workloads).any(|id| end.dooms(*id));
            let place = ends.iter().position(is_hit)?;
            (!is_gone_before(&ends, place, user.id)).then_some((place, user.id))
        }));
        let place = late.iter().map(|it| it.0).min()?;
        let users = late.iter().filter(|it| it.0 == place).map(|it| it.1);
        Some(self.moved(order, place, Some(Purpose::ServiceUsers), users))
    }

    /// An operator that loses its rights while it runs cannot shut down in order.
    fn operators_before_rights(&self, order: &Order, operators: &BTreeSet<Id>) -> Option<Order> {
        use Builtin::{ClusterRole, ClusterRoleBinding, Role, RoleBinding, ServiceAccount};
        let (_, rest) = order.last().filter(|it| it.0 == Purpose::Rest)?;
        rest.iter().find(|id| {
            matches!(
                self.relations.builtin(**id),
                Some(ServiceAccount | Role | RoleBinding | ClusterRole | ClusterRoleBinding)
            )
        })?;
        let operators = rest.iter().copied().filter(|id| operators.contains(id));
        Some(self.moved(order, order.len() - 1, Some(Purpose::Operators), operators))
    }
}

fn is_gone_before(ends: &[&Impact], place: usize, id: Id) -> bool {
    place > 0 && must_go(ends[place - 1], id)
}

/// The objects that the stage at `place` endangers, and that no earlier one has removed.
fn newly_endangered(relations: &Relations<'_>, ends: &[&Impact], place: usize) -> BTreeSet<Id> {
    let mut objects = endangered(relations, ends[place]);
    objects.retain(|id| !is_gone_before(ends, place, *id));
    objects
}

/// Leaves out the objects that another one takes along or works on. Its controller has its own order
/// for those, as Cluster API has for the parts of a cluster. In a cycle, all are kept.
fn topmost(relations: &Relations<'_>, objects: BTreeSet<Id>) -> BTreeSet<Id> {
    let (mut pending, mut below) = (Vec::from_iter(objects.iter().copied()), HashSet::new());
    while let Some(id) = pending.pop() {
        let dependents = relations.dependents(id).map(|edge| relations.edges[edge].dependent);
        let teardown = relations.teardown(id).into_iter();
        let handled =
            teardown.flat_map(|it| it.deletes.iter().chain(&it.releases).chain(&it.needs));
        pending.extend(dependents.chain(handled.copied()).filter(|id| below.insert(*id)));
    }
    let top = BTreeSet::from_iter(objects.iter().copied().filter(|id| !below.contains(id)));
    if top.is_empty() { objects } else { top }
}
