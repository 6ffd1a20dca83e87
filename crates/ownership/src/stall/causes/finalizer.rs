//! A finalizer that is not Kubernetes' own has not come off.

use api_types::Target;
use serde_json::json;

use super::{Context, Obstacle, Problem, Rule, blocked, host};
use crate::{
    builtin::Builtin,
    command::{Command, PatchForm},
    controllers::{Controller, ControllerState},
    details::Details,
    finalizers::{is_reserved, marks_attachment},
    graph::{Id, Node},
    operators::Teardown,
    simulator::{Life, World},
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
    /// The dependents that the controller would have set free, and that `strip` therefore unlinks first.
    pub released: Vec<Id>,
    /// An object that waits for these has such a finalizer too.
    pub has_finalizers_above: bool,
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
    let teardown = relations.teardown(id);
    teardown.inspect(|it| search.wants.add_reads(node.graph(), &it.reads));
    let is_blocked = blocked::find(search, world, node);
    // A host is still in use until its machine has really been deleted.
    let waits_for_host = !is_blocked && node.deleted_at().is_some() && host::find(search, node);
    // An operator takes its finalizer off last, when the dependents that it deleted are gone. Those
    // that wait for others, as a BMC Secret does for its host, are not among them.
    let is_awaited = |other: &Id| {
        relations.node(*other).deleted_at().is_some()
            && !relations.teardown(*other).is_some_and(Teardown::only_waits)
            && search.ring(id).is_none_or(|ring| Some(ring) != search.ring(*other))
    };
    let dependents = relations.dependents(id).map(|edge| relations.edges[edge].dependent);
    let mut awaited: Vec<_> = dependents.filter(is_awaited).collect();
    // What a known controller has yet to delete is no excuse for it.
    awaited.extend(teardown.into_iter().flat_map(|it| {
        it.waits_for.iter().filter(|other| match world.state(**other).life {
            Life::Alive => it.deletes.binary_search(other).is_err(),
            Life::Terminating => true,
            Life::Gone => relations.node(**other).deleted_at().is_some(),
        })
    }));
    awaited.extend(world.leader(id));
    awaited.iter().for_each(|next| search.waits(id, *next));
    for name in relations.cluster.foreign_finalizers(node) {
        let has_it = |other: &Id| {
            let other = relations.node(*other);
            other.resource_id() == node.resource_id()
                && other.finalizers().iter().any(|it| it == name)
        };
        // Above a deeper cause, the finalizer is one too only if it is sure to have the same controller.
        let is_excused = waits_for_host || !awaited.is_empty() && !awaited.iter().any(has_it);
        let controller =
            (!is_excused).then(|| search.controllers.of(node, name).controller.clone());
        let is_overdue = node.deleted_at().is_some() && awaited.is_empty() && !is_blocked;
        match controller.filter(|it| is_overdue || it.state.is_out_of_action()) {
            Some(controller) => {
                search.wants.all(Builtin::Event, event_namespace(node));
                search.report(Finalizer { resource_id: node.resource_id(), name, controller }, id);
            }
            None => search.expect_finalizing(id),
        }
    }
}

pub(super) fn read_whole(wants: &mut Wants, node: Node<'_>) {
    wants.add(node.query().metadata());
    if !node.resource().is_built_in() {
        wants.add(node.query());
    }
}

/// The namespace in which the Events about this object are.
pub(in crate::stall) fn event_namespace(node: Node<'_>) -> &str {
    if node.namespace().is_empty() { "default" } else { node.namespace() }
}

impl<'a> Rule<'a> for Finalizer<'a> {
    fn apply_remedy(&self, world: &mut World<'a>, held: Id) {
        world.attend(held);
    }

    fn explain(&self, context: &Context<'_, 'a>, held: &[Id]) -> (Target, Problem) {
        let (cluster, first) = (context.relations.cluster, context.relations.node(held[0]));
        let mut abandoned =
            Vec::from_iter(context.nodes(held).filter(|node| self.may_strip(context, *node)));
        // A pause often means a move, during which the controller may be absent on purpose.
        let has_pause = |id| context.holders(id).any(|it| matches!(it, Obstacle::Paused(_)));
        let is_paused =
            |id| has_pause(id) || context.found.held_up(&[id]).into_iter().any(has_pause);
        abandoned.retain(|node| !context.has_pauses || !is_paused(node.id));
        let (mut released, mut strip) = (Vec::new(), Vec::new());
        for owner in &abandoned {
            let releases = context.relations.teardown(owner.id).map_or(&[][..], |it| &it.releases);
            for dependent in
                context.nodes(releases).filter(|it| it.references().any(|it| it.uid == owner.uid()))
            {
                let is_owner = |index| {
                    dependent.references().nth(index).is_some_and(|it| it.uid == owner.uid())
                };
                if released.last() != Some(&dependent.id) {
                    released.push(dependent.id);
                    strip.push(Command::remove_references(dependent, is_owner));
                }
            }
            strip.extend(self.strip(context, *owner));
        }
        let has_finalizer = |id: &Id| {
            held.binary_search(id).is_err()
                && cluster.foreign_finalizers(context.relations.node(*id)).next().is_some()
        };
        let problem = FinalizerPending {
            name: self.name.into(),
            controller: self.controller.clone(),
            is_reserved: is_reserved(self.name),
            report: LastReport::of(&cluster.details, first),
            strip,
            released,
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
            ControllerState::Doubtful | ControllerState::Outside => event.is_none(),
            ControllerState::None => true,
            _ => false,
        };
        is_abandoned && !(is_reserved(self.name) || marks_attachment(self.name) || is_volume_in_use)
    }

    fn strip(&self, context: &Context<'_, 'a>, node: Node<'_>) -> impl Iterator<Item = Command> {
        // The commands of earlier causes move this finalizer up the list.
        let is_stripped_first = |other: &str| {
            other < self.name
                && context.holders(node.id).any(|obstacle| {
                    matches!(obstacle, Obstacle::Finalizer(it) if it.name == other && it.may_strip(context, node))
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
