//! A delete in stages, each of which is sent only once the one before it has finished.
//!
//! [`search`] looks for stages in which a delete does not hang, and [`assess`] judges given ones.
//! Both play each stage after those before it, so the answer does not rest on how they were found.

mod left_out;
mod search;

use std::cell::OnceCell;

use foldhash::{HashMap, HashSet};
pub use left_out::left_out;
pub use search::{LastStage, glance, search};
use serde::Serialize;

use api_types::Propagation;

use super::{
    Effort, Impact, Trigger, Warning, play,
    recreated::{self, Makers},
};
use crate::{ClusterState, builtin::Builtin, graph::Id, simulator::Relations};

/// Why a stage comes before the later ones.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize)]
pub enum Purpose {
    /// These webhooks do not answer, and would refuse what follows.
    DeadWebhooks,
    /// These admission policies, or their bindings, would refuse what follows.
    Policies,
    /// These objects' controllers can clean up only while the later stages have not been sent.
    CleanUp,
    /// These webhook configurations, APIServices and CRDs name a Service that goes later.
    ServiceUsers,
    /// These workloads are operators whose rights go later.
    Operators,
    /// No rule moves this object, but with it gone first, the rest neither hangs nor races.
    Alone,
    /// The rest of the named objects.
    Rest,
}

/// Each stage's purpose, and the objects for which it sends a delete.
pub type Order = Vec<(Purpose, Vec<Id>)>;

pub struct Stage {
    pub purpose: Purpose,
    /// The objects for which it sends a delete, in that order.
    pub objects: Vec<Id>,
    /// The objects that are sure to go in this stage. It has finished once they are gone.
    pub awaited: Vec<Id>,
    /// The names of the webhooks whose configurations are among those.
    pub webhooks: Vec<String>,
    /// The names of the admission policies that are among those, or whose bindings all are.
    pub policies: Vec<String>,
}

/// The stages of a delete, and what speaks against them beside the rest of its [`Impact`].
#[derive(Default)]
pub struct Stages {
    pub list: Vec<Stage>,
    /// The objects that may still be there when their stage should have finished.
    pub unfinished: Vec<Id>,
    /// The staged objects that come back, each with the object whose controller makes it again.
    pub made_again: Vec<(Id, Id)>,
    /// The objects that the stages take, and that could have survived the plain delete.
    pub takes_more: Vec<Id>,
    /// The objects whose clean-up deletes others, and which the plain delete might have skipped.
    pub pruners: Vec<Id>,
    /// Those of the objects with such a clean-up for which the operator's rules could not be applied.
    pub unread_pruners: Vec<Id>,
}

/// What these stages would do, break and lose.
pub fn assess(cluster: &ClusterState, order: &Order, policy: Propagation) -> Impact {
    Plays::new(&Relations::new(cluster), policy, Effort::Usual).into_impact(order)
}

/// Remembers how each sequence of stages ends.
struct Plays<'a> {
    relations: &'a Relations<'a>,
    policy: Propagation,
    effort: Effort,
    ends: HashMap<Vec<Vec<Id>>, Impact>,
    /// The end of this one stage, if the caller knows it already.
    known: Option<(&'a [Id], &'a Impact)>,
    makers: OnceCell<Makers<'a>>,
}

fn requests(order: &[(Purpose, Vec<Id>)]) -> Vec<Vec<Id>> {
    order.iter().map(|(_, objects)| objects.clone()).collect()
}

fn must_go(impact: &Impact, id: Id) -> bool {
    impact.entry(id).is_some_and(|it| it.must_go)
}

impl<'a> Plays<'a> {
    fn new(relations: &'a Relations<'a>, policy: Propagation, effort: Effort) -> Self {
        let (ends, known, makers) = Default::default();
        Self { relations, policy, effort, ends, known, makers }
    }

    fn end_of(&self, stages: &[Vec<Id>]) -> Option<&Impact> {
        let known = self.known.filter(|(objects, _)| stages == [*objects]);
        known.map(|(_, impact)| impact).or_else(|| self.ends.get(stages))
    }

    /// For each stage, the impact of all stages up to it.
    fn after_each(&mut self, order: &Order) -> Vec<&Impact> {
        let all = requests(order);
        for stages in (1..=all.len()).map(|length| &all[..length]) {
            if self.end_of(stages).is_none() {
                let trigger = Trigger::Stages(stages, self.policy);
                self.ends.insert(stages.to_vec(), play(self.relations, trigger, self.effort, true));
            }
        }
        self.played(order)
    }

    /// Like [`Plays::after_each`], once that has been called.
    fn played(&self, order: &Order) -> Vec<&Impact> {
        let all = requests(order);
        (1..=all.len()).filter_map(|length| self.end_of(&all[..length])).collect()
    }

    /// Each staged object that would come back, with its stage's place and its maker.
    fn made_again(&mut self, order: &Order) -> Vec<(usize, Id, Id)> {
        let (cluster, mut found) = (self.relations.cluster, Vec::new());
        self.after_each(order);
        let makers = self.makers.get_or_init(|| Makers::new(cluster));
        for (place, end) in self.played(order).into_iter().enumerate() {
            let (purpose, objects) = &order[place];
            let makers = makers.of(end, objects.iter().copied());
            // Kubernetes puts a few objects into every namespace, and `--all` names those too.
            let counts = |maker: &&Id| {
                *purpose != Purpose::Rest
                    || !Builtin::Namespace.is(cluster.graph.node(**maker).resource())
            };
            let maker = |id: &Id| Some((place, *id, *makers.get(id).filter(counts)?));
            found.extend(objects.iter().filter_map(maker));
        }
        found
    }

    /// The objects of any stage but the last that are not sure to go in it, each with its place.
    fn unfinished(&mut self, order: &Order) -> Vec<(usize, Id)> {
        let (ends, mut found) = (self.after_each(order), Vec::new());
        for (place, (_, objects)) in order.iter().enumerate().rev().skip(1) {
            found.extend(
                objects.iter().filter(|id| !must_go(ends[place], **id)).map(|id| (place, *id)),
            );
        }
        found
    }

    fn into_impact(mut self, order: &Order) -> Impact {
        let cluster = self.relations.cluster;
        let made_again = self.made_again(order).into_iter().map(|(_, id, by)| (id, by)).collect();
        let unfinished = self.unfinished(order).into_iter().map(|(_, id)| id).collect();
        let (mut list, mut gone, mut cleaned_up) =
            (Vec::new(), HashSet::default(), HashSet::default());
        for ((purpose, objects), end) in order.iter().zip(self.after_each(order)) {
            let going = end.entries.iter().filter(|it| it.must_go).map(|it| it.id);
            let awaited = Vec::from_iter(going.filter(|id| gone.insert(*id)));
            let outlived = end.warnings.iter().flat_map(|warning| match warning {
                Warning::FinalizerOutlivesController(it) => &it.objects[..],
                _ => &[],
            });
            let outlived = HashSet::<&Id>::from_iter(outlived);
            cleaned_up.extend(awaited.iter().copied().filter(|id| !outlived.contains(id)));
            let goes = |uid: &str| {
                cluster.find(uid).is_some_and(|it| awaited.binary_search(&it.id).is_ok())
            };
            let webhooks = cluster.details.webhooks.iter().filter(|it| goes(&it.configuration.2));
            let webhooks = webhooks.map(|it| it.name.clone()).collect();
            let policies =
                cluster.details.policies.iter().map(|it| &it.metadata).filter(|policy| {
                    let bindings = cluster.details.bindings.iter();
                    let mut bindings =
                        bindings.filter(|it| it.spec.denies(&policy.name)).peekable();
                    goes(&policy.uid)
                        || bindings.peek().is_some() && bindings.all(|it| goes(&it.metadata.uid))
                });
            let (policies, objects) =
                (policies.map(|it| it.name.clone()).collect(), objects.clone());
            list.push(Stage { purpose: *purpose, objects, awaited, webhooks, policies });
        }

        let mut impact = self.ends.remove(&requests(order)).unwrap_or_default();
        // An object that is gone before its controller's stage is sent does not outlive that.
        impact.warnings.retain_mut(|warning| {
            let Warning::FinalizerOutlivesController(it) = warning else { return true };
            it.objects.retain(|id| !cleaned_up.contains(id));
            !it.objects.is_empty()
        });
        self.ends.into_values().for_each(|other| impact.rest_on(other));
        impact.wants.extend(recreated::wants(cluster));
        impact.stages = Stages { list, unfinished, made_again, ..Stages::default() };
        impact
    }
}

impl Impact {
    /// This answer also rests on whatever the other one does.
    fn rest_on(&mut self, other: Self) {
        self.wants.extend(other.wants);
        self.asked_for.extend(other.asked_for);
        self.reaches_far |= other.reaches_far;
    }
}
