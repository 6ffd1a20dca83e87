//! Each obstacle in words, with the commands that end it.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::json;
use vocabulary::{Name, Target};

use super::{
    Action, Cause, PatchForm, Step,
    obstacle::Obstacle,
    steps::{deletes, patches, remove_references, several, step},
    target,
    walk::Walker,
};
use crate::{
    admission::Operation,
    builtin::Builtin,
    collector::Propagation,
    graph::{Id, Node},
    simulator::World,
};

impl Cause {
    pub(super) fn new(
        reason: &'static str,
        object: Target,
        message: String,
        steps: Vec<Step>,
    ) -> Self {
        Self { reason, object, message, holds: Vec::new(), steps }
    }
}

impl<'a> Walker<'a> {
    /// `world` is where the last run ended.
    pub(super) fn describe(
        &self,
        world: &World<'a>,
        obstacle: &Obstacle<'a>,
        held: &[Id],
        found: &BTreeMap<Obstacle<'a>, BTreeSet<Id>>,
    ) -> Cause {
        let (relations, first) = (self.relations, self.relations.node(held[0]));
        let nodes = || held.iter().map(|id| relations.node(*id));
        let in_background = || nodes().map(|node| (node, Propagation::Background));
        let those = several(relations, held);
        match obstacle {
            Obstacle::Webhook(check) => self.describe_webhook(*check, held),
            Obstacle::Conversion(crd) => self.describe_conversion(crd),
            Obstacle::ApiDown(group) => self.describe_api(group),
            Obstacle::Refusal(namespace) => self.describe_refusal(*namespace),
            Obstacle::Paused(id) => self.describe_paused(*id),
            Obstacle::Reference(remedy, ..) => self.describe_reference(*remedy, held),
            Obstacle::Host(host) => self.describe_host(*host),
            Obstacle::Finalizer(_, name, controller) => {
                self.describe_finalizer((name, controller), held, found)
            }
            Obstacle::Stalled(component) => self.describe_idle(world, *component, held),
            Obstacle::Recreated(_) => {
                let message = format!(
                    "The dependents that block the foreground deletion of {first} were created after that \
                     deletion began. Some operator makes them again as fast as they are deleted."
                );
                let text = "Stop that operator, or delete the owner in the background, so that the operator has no reason to recreate them";
                Cause::new(
                    "DependentsRecreated",
                    target(first),
                    message,
                    vec![step(text, deletes(in_background(), false))],
                )
            }
            Obstacle::Guarded(check) => {
                let check = &relations.checks[*check];
                let how = if check.is_sure {
                    check.describe(Operation::Delete)
                } else {
                    check.describe_doubt(Operation::Delete)
                };
                let message = format!("The garbage collector cannot delete {those}: {how}.");
                let unlink =
                    |node: Node<'a>| (node, PatchForm::Json, remove_references(node, |_| true));
                let steps = vec![step(
                    "To keep it and let its owners be deleted, remove its owner references",
                    patches(nodes().map(unlink)),
                )];
                Cause::new("Guarded", target(first), message, steps)
            }
            Obstacle::Deadlock(_, owner) => {
                let owner = relations.node(*owner);
                let message =
                    format!("{owner} waits for its dependent {first}, which in turn waits for it.");
                let to_owner =
                    first.references().enumerate().filter(|(_, it)| it.uid == owner.uid());
                let edits = to_owner.flat_map(|(index, reference)| {
                    let path = format!("/metadata/ownerReferences/{index}");
                    [
                        json!({"op": "test", "path": format!("{path}/uid"), "value": reference.uid}),
                        json!({"op": "add", "path": format!("{path}/blockOwnerDeletion"), "value": false}),
                    ]
                });
                let unblock = patches([(first, PatchForm::Json, edits.collect())]);
                Cause::new(
                    "Deadlock",
                    target(first),
                    message,
                    vec![step("Stop that reference from blocking the owner's deletion", unblock)],
                )
            }
            Obstacle::InUse(_) => {
                let (message, text) = match relations.builtin(first.id) {
                    Some(Builtin::Pod) => (
                        format!(
                            "{first} still names a claim, which stays for as long as any scheduled pod does, even a finished one."
                        ),
                        "The claim goes on working meanwhile. Once the pod may stop, delete it",
                    ),
                    _ => (
                        format!(
                            "{first} is still bound to a volume, which stays for as long as its claim does."
                        ),
                        "The volume goes on working meanwhile. Only if its data is no longer needed, delete the claim",
                    ),
                };
                Cause::new(
                    "InUse",
                    target(first),
                    message,
                    vec![step(text, deletes(in_background(), false))],
                )
            }
            Obstacle::Node(name, fault) => {
                let node = self.named(Builtin::Node, &Name::new("", name));
                let message = format!(
                    "The node {name} {fault}, so nothing confirms that {those} has stopped."
                );
                let look = (!node.uid.is_empty()).then(|| {
                    step(
                        "Find out what is wrong with the node, and bring it back",
                        [Action::Describe(node.clone())],
                    )
                });
                let text = "Only once the machine is known to be off, as a pod that still runs could then run twice";
                let steps = look.into_iter().chain([step(text, deletes(in_background(), true))]);
                Cause::new("NodeDown", node, message, steps.collect())
            }
            Obstacle::OwnFinalizer(name) => {
                let message = format!("Kubernetes' own finalizer {name} holds {those}.");
                let text = "See the object's Events, and the log of kube-controller-manager or of the cloud controller";
                Cause::new(
                    "FinalizerPending",
                    target(first),
                    message,
                    vec![step(text, [Action::Describe(target(first))])],
                )
            }
            Obstacle::NotDeleted(_) => {
                let message = format!(
                    "{first} is not being deleted. It has no owner, so nothing collects it."
                );
                Cause::new(
                    "NotDeleted",
                    target(first),
                    message,
                    vec![step("To see what deleting it would do", [Action::Impact(target(first))])],
                )
            }
            Obstacle::OwnerCycle(_) => {
                let message = format!("{those} own each other, and so keep each other alive.");
                Cause::new(
                    crate::findings::Class::Cycle.reason(),
                    target(first),
                    message,
                    vec![step(
                        "To see what deleting one would do",
                        [Action::Impact(target(first))],
                    )],
                )
            }
        }
    }

    /// With an empty UID if it was not seen.
    pub(super) fn named(&self, builtin: Builtin, name: &Name) -> Target {
        let node =
            self.relations.cluster.graph.named(builtin.resource(), name.namespace(), name.name());
        node.map_or_else(|| Target::unborn(builtin.resource(), name.clone()), target)
    }
}
