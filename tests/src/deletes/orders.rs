//! Tries every order in which the objects of a plain delete can be deleted, one after the other.
//! It shares the model's simulation with `delete`, and none of its rules for finding stages.

use std::collections::{BTreeSet, HashSet, VecDeque};

use ownership::builtin::Builtin;
use ownership::graph::{Id, Node};
use ownership::impact::stages::{self, Purpose};
use ownership::impact::{self, Cause, Circumstance, Impact, Outcome, Trigger, Warning};

use super::model::Model;

const MOST_PLAYS: usize = 6000;
/// A first look plays a race in only this many ways. An order that passes is then played in full.
const FIRST_LOOK: Option<u16> = Some(2);

pub(super) enum Found {
    /// With these deleted first, the rest of the named objects can go together.
    Order(Vec<String>),
    None,
    TooMany,
}

fn ends_well(impact: &Impact) -> bool {
    impact.entries.iter().all(|it| matches!(it.outcome, Outcome::Deleted | Outcome::Kept))
}

/// Whether `delete` goes on, once each loss is accepted.
pub(super) fn is_clean(impact: &Impact) -> bool {
    ends_well(impact)
        && impact.warnings.iter().all(Warning::is_loss)
        && impact.unchecked.is_empty()
        && impact.stages.made_again.is_empty()
        && impact.stages.unfinished.is_empty()
}

/// The objects that the plain delete is sure to take, even if they then hang.
pub(super) fn allowed(Model { cluster, named, policy }: &Model) -> BTreeSet<Id> {
    let plain = impact::predict(cluster, Trigger::Delete(named, *policy));
    let sure = plain.entries.iter().filter(|it| it.must_go || it.outcome == Outcome::Stuck);
    let mut sure = BTreeSet::from_iter(sure.map(|it| it.id).chain(named.iter().copied()));
    let is_contained = |id: &Id| {
        let node = cluster.graph.node(*id);
        let containers = [
            (Builtin::Namespace, node.namespace().into()),
            (Builtin::Crd, node.resource().to_string()),
        ];
        containers.iter().any(|(builtin, name)| {
            cluster
                .graph
                .named(builtin.resource(), "", name)
                .is_some_and(|it| sure.contains(&it.id))
        })
    };
    let contained = Vec::from_iter(plain.doomed().filter(is_contained));
    sure.extend(contained);
    sure
}

/// Whether the delete has a fault that lies in what goes, and not in when it goes.
fn is_hopeless(model: &Model, allowed: &BTreeSet<Id>) -> bool {
    let order = vec![(Purpose::Rest, model.named.clone())];
    let plain = stages::assess(&model.cluster, &order, model.policy);
    let breaks = |warning: &Warning| match warning {
        Warning::InUse { object, .. } => allowed.contains(object),
        Warning::FinalizerOutlivesController(it) if it.survive => {
            it.controller.state.workload().is_some_and(|id| allowed.contains(&id))
        }
        Warning::FinalizerOutlivesController(it) => {
            !it.end.is_new() && it.objects.iter().any(|id| allowed.contains(id))
        }
        _ => false,
    };
    let never_stops = |cause: &Cause| matches!(cause, Cause::Other(it) if matches!(**it, Circumstance::NodeDown(..)));
    !plain.stages.made_again.is_empty()
        || plain.warnings.iter().any(breaks)
        || plain.entries.iter().any(|it| it.outcome == Outcome::Stuck && never_stops(&it.cause))
}

/// Whether nothing is gained by deleting the object early: it has no finalizer, it is no owner and
/// has none, and nothing in Kubernetes waits for it or is refused by it.
fn is_inert(node: Node<'_>, owners: &HashSet<&str>) -> bool {
    use Builtin::*;
    let acts = matches!(
        Builtin::of(node.resource()),
        Some(
            Namespace
                | Crd
                | Node
                | Pod
                | Claim
                | Volume
                | ValidatingWebhooks
                | Policy
                | PolicyBinding
        )
    );
    !acts
        && node.finalizers().is_empty()
        && node.references().next().is_none()
        && !owners.contains(node.uid())
}

/// Orders after which the same objects are gone count as one.
pub(super) fn search(model: &Model) -> Found {
    let (Model { cluster, named, policy }, allowed) = (model, allowed(model));
    if is_hopeless(model, &allowed) {
        return Found::None;
    }
    let owners = cluster.graph.owner_uids();
    let is_worth_a_stage = |id: &Id| !is_inert(cluster.graph.node(*id), &owners);
    let movable = Vec::from_iter(allowed.iter().copied().filter(is_worth_a_stage));
    let glance = |stages: &[Vec<Id>]| {
        impact::predict_in_orders(cluster, Trigger::Stages(stages, *policy), FIRST_LOOK)
    };
    let mut pending = VecDeque::from([(Vec::<Vec<Id>>::new(), Vec::new())]);
    let (mut states, mut plays) = (HashSet::new(), 0);
    while let Some((first, gone)) = pending.pop_front() {
        let rest = Vec::from_iter(named.iter().copied().filter(|id| !gone.contains(id)));
        let all = Vec::from_iter(first.iter().cloned().chain((!rest.is_empty()).then_some(rest)));
        let order = Vec::from_iter(all.iter().map(|it| (Purpose::Rest, it.clone())));
        if ends_well(&glance(&all)) {
            plays += order.len();
            let end = stages::assess(cluster, &order, *policy);
            if is_clean(&end) && allowed.iter().all(|id| end.dooms(*id)) {
                let names = first.concat().into_iter().map(|id| cluster.graph.node(id).to_string());
                return Found::Order(names.collect());
            }
        }
        for id in movable.iter().filter(|id| !gone.contains(id)) {
            let longer = [&first[..], &[vec![*id]]].concat();
            let gone = Vec::from_iter(
                glance(&longer).entries.iter().filter(|it| it.must_go).map(|it| it.id),
            );
            if gone.contains(id) && states.insert(gone.clone()) {
                pending.push_back((longer, gone));
            }
            plays += 1;
        }
        if plays > MOST_PLAYS {
            return Found::TooMany;
        }
    }
    Found::None
}
