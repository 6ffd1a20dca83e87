//! Looks for stages in which a delete does not hang. It starts from the plain delete, and moves
//! whatever would be in trouble into an earlier stage.

mod alone;

use std::collections::BTreeSet;

use api_types::{Name, Propagation};
use foldhash::HashSet;

use super::{Order, Plays, Purpose, Stages, must_go};
use crate::{
    ClusterState,
    builtin::Builtin,
    graph::Id,
    guard,
    impact::{Effort, Impact, Outcome, Trigger, Warning, play},
    operators::Teardown,
    simulator::{Relations, Server, Servers},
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
    best(Plays::new(&Relations::new(cluster), policy, Effort::Usual), named, last).judge()
}

/// Like [`search`], but it plays a large race in few orders, and gives nothing for one stage. `plain`
/// is the assessed impact of deleting `named` at once, if that is known.
pub fn glance(
    cluster: &ClusterState,
    named: &[Id],
    policy: Propagation,
    last: LastStage,
    plain: Option<&Impact>,
) -> Option<Impact> {
    let (relations, known) = (Relations::new(cluster), plain.map(|it| (named, it)));
    let found =
        best(Plays { known, ..Plays::new(&relations, policy, Effort::Glance) }, named, last);
    (found.order.len() > 1).then(|| found.judge())
}

/// The best stages, and what it takes to compare them with the plain delete.
struct Found<'a> {
    plays: Plays<'a>,
    order: Order,
    sure: HashSet<Id>,
    /// The objects that the plain delete may or may not take.
    in_doubt: HashSet<Id>,
    endangered: Vec<Id>,
    /// The plain delete, if the endangered objects lose their finalizers with no clean-up.
    skipping: Option<Impact>,
}

fn best<'a>(mut plays: Plays<'a>, named: &[Id], last: LastStage) -> Found<'a> {
    let Plays { relations, policy, effort, .. } = plays;
    let mut order = vec![(Purpose::Rest, named.to_vec())];
    let mut under_way = under_way(relations, plays.after_each(&order)[0], policy);
    named.iter().for_each(|id| _ = under_way.remove(id));
    order[0].1.extend(under_way);
    let named = &order[0].1.clone()[..];
    let plain = plays.after_each(&order)[0];
    let is_read =
        plain.wants.iter().all(|it| it.metadata_only || relations.cluster.details.has_asked(it));
    let endangered = Vec::from_iter(endangered(relations, plain));
    let skipping = (!endangered.is_empty())
        .then(|| play(relations, Trigger::Skipping(named, &endangered, policy), effort, false));
    let mut sure = sure_to_be_deleted(relations, named, skipping.as_ref().unwrap_or(plain));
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

    let mut search = Search { plays, relations, named, sure, last };
    // Whether a webhook or a policy is in the way shows only once the other stages are known.
    let (webhooks, policies) = (search.dead_webhooks_first(&order), search.policies_first(&order));
    let mut starts = vec![search.policies_first(&webhooks), policies, webhooks];
    let mut tried = HashSet::from_iter([order.clone()]);
    order = search.by_the_rules(order, &operators);
    while let Some(start) = starts.pop().filter(|_| search.troubles(&order) > 0) {
        let other = tried.insert(start.clone()).then(|| search.by_the_rules(start, &operators));
        if let Some(other) = other.filter(|it| search.troubles(it) < search.troubles(&order)) {
            order = other;
        }
    }
    // This is the dearest step, so it waits until the model has no more reads to ask for.
    if is_read && search.troubles(&order) > 0 {
        order = search.one_by_one(&order).unwrap_or(order);
    }

    let Search { plays, sure, .. } = search;
    Found { plays, order, sure, in_doubt, endangered, skipping }
}

impl Found<'_> {
    fn judge(self) -> Impact {
        let Self { plays, order, sure, in_doubt, endangered, skipping } = self;
        let (relations, mut impact) = (plays.relations, plays.into_impact(&order));
        if order.iter().any(|(purpose, _)| *purpose != Purpose::Rest) {
            let is_as_before = |id: &Id| in_doubt.contains(id) && !must_go(&impact, *id);
            let more = impact.doomed().filter(|id| !sure.contains(id) && !is_as_before(id));
            let with = |picks: fn(&Teardown) -> bool| {
                Vec::from_iter(
                    endangered
                        .iter()
                        .copied()
                        .filter(|id| relations.teardown(*id).is_some_and(picks)),
                )
            };
            impact.stages = Stages {
                takes_more: more.collect(),
                pruners: with(|it| !it.deletes.is_empty()),
                unread_pruners: with(|it| !it.doubts.is_empty()),
                ..impact.stages
            };
        }
        skipping.into_iter().for_each(|other| impact.rest_on(other));
        impact
    }
}

/// The objects that are terminating already, and whose operator the delete takes. An
/// interrupted run leaves such objects. A stage can wait for one if a second delete changes nothing.
fn under_way(relations: &Relations<'_>, plain: &Impact, policy: Propagation) -> BTreeSet<Id> {
    let outlived = plain.warnings.iter().flat_map(|warning| match warning {
        Warning::FinalizerOutlivesController(it) if it.end.is_new() => &it.objects[..],
        _ => &[],
    });
    let is_under_way = |id: &Id| {
        let node = relations.node(*id);
        node.deleted_at().is_some() && Propagation::of(node.finalizers()) == policy
    };
    outlived.copied().filter(is_under_way).collect()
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

struct Search<'a, 'n> {
    plays: Plays<'a>,
    relations: &'a Relations<'a>,
    named: &'n [Id],
    /// The objects that the plain delete is sure to take. No stage sends a delete for any other.
    sure: HashSet<Id>,
    last: LastStage,
}

impl Search<'_, '_> {
    /// Moves objects into earlier stages for as long as a rule applies.
    fn by_the_rules(&mut self, mut order: Order, operators: &BTreeSet<Id>) -> Order {
        let mut tried = HashSet::from_iter([order.clone()]);
        for _ in 0..MOST_ROUNDS {
            let moves = [Self::makers_instead, Self::awaited_too, Self::endangered_first];
            let mut others = moves.into_iter().filter_map(|step| step(self, &order));
            let Some(other) = others.find(|it| tried.insert(it.clone())) else { break };
            order = other;
        }
        // These three moves are only good manners where nothing hangs, so they must not make things worse.
        let other = self.slow_ones_first(&order);
        order = other.filter(|it| self.troubles(it) <= self.troubles(&order)).unwrap_or(order);
        for _ in 0..MOST_ROUNDS {
            let other = self.service_users_first(&order).filter(|it| tried.insert(it.clone()));
            match other.filter(|it| self.troubles(it) <= self.troubles(&order)) {
                Some(other) => order = other,
                None => break,
            }
        }
        let other = self
            .operators_before_rights(&order, operators)
            .filter(|_| self.last != LastStage::Helm);
        other.filter(|it| self.troubles(it) <= self.troubles(&order)).unwrap_or(order)
    }

    /// Helm deletes nothing if a type in its manifest is no longer served, so it keeps its types.
    fn may_stage(&self, id: Id) -> bool {
        let serves_a_type =
            matches!(self.relations.builtin(id), Some(Builtin::Crd | Builtin::ApiService));
        self.sure.contains(&id) && !(serves_a_type && self.last == LastStage::Helm)
    }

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
        let objects = BTreeSet::from_iter(objects.into_iter().filter(|id| self.may_stage(*id)));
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

    /// Only a policy that is sure to refuse is moved, and never one of Kinship's guards.
    fn policies_first(&self, order: &Order) -> Order {
        let cluster @ ClusterState { details, .. } = self.relations.cluster;
        let refusing = details.policies.iter().filter(|policy| {
            policy.spec.always_fails() && !policy.metadata.labels.contains(guard::LABEL)
        });
        let parts = refusing.flat_map(|policy| {
            let bindings =
                details.bindings.iter().filter(|it| it.spec.denies(&policy.metadata.name));
            bindings.map(|it| &it.metadata).chain([&policy.metadata])
        });
        let parts = parts.filter_map(|it| Some(cluster.find(&it.uid)?.id));
        self.moved(order, 0, Some(Purpose::Policies), parts)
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

    /// Some controllers are slow to finish with an object in a terminating namespace.
    fn slow_ones_first(&mut self, order: &Order) -> Option<Order> {
        let (relations, ends) = (self.relations, self.plays.after_each(order));
        let slow = relations.all_teardowns().filter(|(_, it)| it.prefers_live_namespace);
        let late = Vec::from_iter(slow.filter_map(|(id, _)| {
            let namespace = relations.namespace(id)?;
            let place = ends.iter().position(|end| end.dooms(namespace))?;
            let is_late = must_go(ends[place], id) && !is_gone_before(&ends, place, id);
            is_late.then_some((place, id))
        }));
        let place = late.iter().map(|it| it.0).min()?;
        Some(self.moved(order, place, Some(Purpose::CleanUp), late.into_iter().map(|it| it.1)))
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
            webhooks.chain(apis).chain(conversions).map(|(user, service)| (user.id, service));
        // A CRD that cannot go first needs no conversion once its objects are gone.
        let users = users.filter(|it| self.sure.contains(&it.0)).map(|(user, service)| {
            let objects = if self.may_stage(user) { &[user] } else { self.relations.users(user) };
            (objects.to_vec(), service)
        });
        let users = Vec::from_iter(users);
        let (ends, mut servers) = (self.plays.after_each(order), Servers::new(cluster));
        let late = Vec::from_iter(users.into_iter().filter_map(|(mut objects, service)| {
            let Server { service, workloads } = servers.behind(service);
            let is_hit = |end: &&Impact| service.iter().chain(&workloads).any(|id| end.dooms(*id));
            let place = ends.iter().position(is_hit)?;
            objects.retain(|id| !is_gone_before(&ends, place, *id));
            (!objects.is_empty()).then_some((place, objects))
        }));
        let place = late.iter().map(|it| it.0).min()?;
        let users = late.into_iter().filter(|it| it.0 == place).flat_map(|it| it.1);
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
    let (mut pending, mut below) = (Vec::from_iter(objects.iter().copied()), HashSet::default());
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
