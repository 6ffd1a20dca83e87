//! A finalizer that is not Kubernetes' own has not come off.

use std::collections::HashMap;

use api_types::Target;
use serde_json::json;

use super::{Context, Obstacle, Problem, Rule, host, paused};
use crate::{
    builtin::Builtin,
    command::{Command, PatchForm},
    controllers::{self, Evidence, Updaters},
    details::Details,
    finalizers::{is_reserved, marks_attachment},
    graph::{Id, Node},
    simulator::{Relations, World},
    stall::search::Search,
    wants::Wants,
};

pub struct FinalizerPending {
    pub name: String,
    pub controller: Controller,
    /// Its name is in a domain that Kubernetes reserves.
    pub is_reserved: bool,
    pub report: LastReport,
    /// Takes the finalizer off the objects on which no controller seems to be at work.
    pub strip: Vec<Command>,
    /// An object that waits for these has such a finalizer too.
    pub has_finalizers_above: bool,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Controller {
    pub state: ControllerState,
    pub evidence: Evidence,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum ControllerState {
    /// This workload is there.
    Installed(Id),
    ScaledToZero(Id),
    /// What it takes to tell could not be read, or many workloads fit.
    Unknown,
    Gone,
}

/// What an object's status says of a failure, and its last Event since its deletion.
pub struct LastReport {
    pub status: Option<String>,
    pub event: Option<String>,
}

impl LastReport {
    pub(super) fn of(details: &Details, node: Node<'_>) -> Self {
        let event =
            details.events.get(node.uid()).filter(|(time, _)| Some(*time) >= node.deleted_at());
        let status = details.customs.get(node.uid()).and_then(|it| it.complaint.clone());
        Self { status, event: event.map(|(_, text)| text.clone()) }
    }
}

/// A finalizer on the objects of one type.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(in crate::stall) struct Finalizer<'a> {
    resource_id: u32,
    name: &'a str,
    controller: Controller,
}

/// Visits an object that has such a finalizer, and is terminating or will be.
pub(in crate::stall) fn find<'a>(search: &mut Search<'a>, world: &World<'a>, id: Id) {
    let (relations, node) = (search.relations, search.relations.node(id));
    read_whole(&mut search.wants, node);
    if paused::find(search, world, node) {
        return;
    }
    let waits_for_host = host::find(search, node);
    // An operator takes its finalizer off last, when the dependents that it deleted are gone.
    let is_awaited = |other: &Id| {
        relations.node(*other).deleted_at().is_some()
            && search.ring(id).is_none_or(|ring| Some(ring) != search.ring(*other))
    };
    let dependents = relations.dependents(id).map(|edge| relations.edges[edge].dependent);
    let awaited: Vec<_> = dependents.filter(is_awaited).collect();
    awaited.iter().for_each(|next| search.waits(id, *next));
    if waits_for_host {
        return search.expect_finalizing(id);
    }
    for name in relations.cluster.foreign_finalizers(node) {
        let has_it = |other: &Id| {
            let other = relations.node(*other);
            other.resource_id() == node.resource_id()
                && other.finalizers().iter().any(|it| it == name)
        };
        // Above a deeper cause, the finalizer is one too only if it is sure to have the same controller.
        if !awaited.is_empty() && !awaited.iter().any(has_it) {
            search.expect_finalizing(id);
            continue;
        }
        let controller = search.controllers.of(relations, node, name, &mut search.wants);
        let is_sure_to_hang =
            matches!(controller.state, ControllerState::Gone | ControllerState::ScaledToZero(_));
        if node.deleted_at().is_some() && awaited.is_empty() || is_sure_to_hang {
            let home = if node.namespace().is_empty() { "default" } else { node.namespace() };
            search.wants.all(Builtin::Event, home);
            search.report(Finalizer { resource_id: node.resource_id(), name, controller }, id);
        } else {
            search.expect_finalizing(id);
        }
    }
}

pub(super) fn read_whole(wants: &mut Wants, node: Node<'_>) {
    wants.add(node.query().metadata());
    if !node.resource().is_built_in() {
        wants.add(node.query());
    }
}

/// The controllers that have been inferred so far.
#[derive(Default)]
pub(in crate::stall) struct Controllers<'a> {
    /// By type, finalizer and namespace.
    known: HashMap<(u32, &'a str, u32), Controller>,
    /// By type and finalizer, the object whose field managers stand for those of the others.
    samples: HashMap<(u32, &'a str), Id>,
}

impl<'a> Controllers<'a> {
    fn of(
        &mut self,
        relations: &Relations<'a>,
        node: Node<'a>,
        finalizer: &'a str,
        wants: &mut Wants,
    ) -> Controller {
        let key = (node.resource_id(), finalizer, node.namespace_id());
        let sample = relations.node(*self.samples.entry((key.0, finalizer)).or_insert(node.id));
        let unknown = |updaters| Controller {
            state: ControllerState::Unknown,
            evidence: Evidence::without_manager(node, updaters),
        };
        let infer = || {
            let Some(mut found) =
                controllers::infer(relations.cluster, (node, sample), finalizer, wants)
            else {
                return unknown(Updaters::Unread);
            };
            // A workload that is being deleted, with its namespace or by itself, is as good as gone.
            let is_going = |id: Id| relations.node(id).deleted_at().is_some();
            found.suspects.retain(|it| {
                !is_going(it.node.id) && !relations.namespace(it.node.id).is_some_and(is_going)
            });
            found.suspects.sort_by_key(|suspect| suspect.workload.is_scaled_to_zero);
            let state = match found.suspects.first() {
                None if found.is_complete => ControllerState::Gone,
                None => ControllerState::Unknown,
                Some(_) if !found.is_likely => return unknown(Updaters::Broad),
                Some(it) if it.workload.is_scaled_to_zero => {
                    ControllerState::ScaledToZero(it.node.id)
                }
                Some(it) => ControllerState::Installed(it.node.id),
            };
            Controller { state, evidence: found.evidence(node) }
        };
        self.known.entry(key).or_insert_with(infer).clone()
    }
}

impl<'a> Rule<'a> for Finalizer<'a> {
    fn apply_remedy(&self, world: &mut World<'a>, held: Id) {
        world.take_foreign_finalizers_off(held);
    }

    fn explain(&self, context: &Context<'_, 'a>, held: &[Id]) -> (Target, Problem) {
        let (cluster, first) = (context.relations.cluster, context.relations.node(held[0]));
        let abandoned = context.nodes(held).filter(|node| self.may_strip(context, *node));
        let has_finalizer = |id: &Id| {
            held.binary_search(id).is_err()
                && cluster.foreign_finalizers(context.relations.node(*id)).next().is_some()
        };
        let problem = FinalizerPending {
            name: self.name.into(),
            controller: self.controller.clone(),
            is_reserved: is_reserved(self.name),
            report: LastReport::of(&cluster.details, first),
            strip: abandoned.flat_map(|node| self.strip(context, node)).collect(),
            has_finalizers_above: context.found.held_up(held).iter().any(has_finalizer),
        };
        (first.target(), Problem::FinalizerPending(problem))
    }
}

impl<'a> Finalizer<'a> {
    /// Whether taking the finalizer off by hand may be offered. A controller that runs outside the
    /// cluster shows only by its Events.
    fn may_strip(&self, context: &Context<'_, 'a>, node: Node<'_>) -> bool {
        let (relations, details) = (context.relations, &context.relations.cluster.details);
        let is_volume_in_use = relations.builtin(node.id) == Some(Builtin::Volume)
            && (details.volumes.get(node.name()).is_none_or(|it| it.is_bound)
                || !relations.users(node.id).is_empty());
        let event = details.events.get(node.uid()).map(|(time, _)| *time);
        let event = event.filter(|time| node.deleted_at().is_some_and(|since| *time >= since));
        let is_abandoned = match self.controller.state {
            ControllerState::Gone => event.is_none() || context.found.threshold.is_over(event),
            ControllerState::Unknown => event.is_none(),
            ControllerState::Installed(_) | ControllerState::ScaledToZero(_) => false,
        };
        is_abandoned && !(is_reserved(self.name) || marks_attachment(self.name) || is_volume_in_use)
    }

    fn strip(&self, context: &Context<'_, 'a>, node: Node<'_>) -> impl Iterator<Item = Command> {
        // The commands of earlier causes move this finalizer up the list.
        let is_stripped_first = |other: &str| {
            other < self.name
                && context.found.obstacles.iter().any(|(obstacle, held)| {
                    matches!(obstacle, Obstacle::Finalizer(it) if it.name == other && held.contains(&node.id) && it.may_strip(context, node))
                })
        };
        let removal = |list: &[String], path: &str| {
            let index =
                list.iter().filter(|it| !is_stripped_first(it)).position(|it| it == self.name)?;
            let path = format!("{path}/{index}");
            Some(
                json!([{"op": "test", "path": path, "value": self.name}, {"op": "remove", "path": path}]),
            )
        };
        let namespace = context.relations.cluster.details.namespaces.get(node.name());
        let namespace =
            namespace.filter(|_| context.relations.builtin(node.id) == Some(Builtin::Namespace));
        let in_spec = namespace.and_then(|it| removal(&it.finalizers, "/spec/finalizers"));
        let in_metadata = removal(node.finalizers(), "/metadata/finalizers").map(|patch| {
            // It goes by value where the type allows that, as Kubernetes' own may come off meanwhile.
            let by_value =
                json!({"metadata": {"$deleteFromPrimitiveList/finalizers": [self.name]}});
            match node.resource().group.contains('.') {
                true => Command::patch(node, PatchForm::Json, patch),
                false => Command::patch(node, PatchForm::Strategic, by_value),
            }
        });
        in_spec.map(|patch| Command::Finalize(node.target(), patch)).into_iter().chain(in_metadata)
    }
}
