//! Each obstacle in words, with the commands that end it.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};
use vocabulary::{Name, Target, text::count};

use super::{Action, Cause, PatchForm, Step, obstacle::Obstacle, target, walk::Walker};
use crate::{
    Inventory,
    admission::Operation,
    builtin::Builtin,
    collector::{Decision, Propagation, Standing},
    details::Namespace,
    graph::{Id, Node},
    simulator::{Actor, Idler, Life, Wiring, World},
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

pub(super) fn step(text: impl Into<String>, actions: impl IntoIterator<Item = Action>) -> Step {
    Step { text: text.into(), actions: actions.into_iter().collect() }
}

/// "Pod a/b", or "Pod a/b and 2 other objects".
pub(super) fn several(wiring: &Wiring<'_>, ids: &[Id]) -> String {
    match ids.len() - 1 {
        0 => wiring.node(ids[0]).to_string(),
        others => format!("{} and {}", wiring.node(ids[0]), count(others, "other object")),
    }
}

/// One command for all the objects of one type and namespace that take the same patch.
pub(super) fn patches<'a>(
    edits: impl IntoIterator<Item = (Node<'a>, PatchForm, Value)>,
) -> Vec<Action> {
    let mut groups = BTreeMap::<_, (Vec<_>, Value)>::new();
    for (node, form, patch) in edits {
        let key = (node.namespace(), node.resource(), form, patch.to_string());
        groups.entry(key).or_insert((Vec::new(), patch)).0.push(target(node));
    }
    let action = |((_, _, form, _), (objects, patch))| Action::Patch { objects, form, patch };
    groups.into_iter().map(action).collect()
}

/// The same for deletes.
pub(super) fn deletes<'a>(
    objects: impl IntoIterator<Item = (Node<'a>, Propagation)>,
    force: bool,
) -> Vec<Action> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for (node, policy) in objects {
        groups.entry((node.namespace(), node.resource(), policy)).or_default().push(target(node));
    }
    groups
        .into_iter()
        .map(|((_, _, policy), objects)| Action::Delete { objects, policy, force })
        .collect()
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
        let (wiring, first) = (self.wiring, self.wiring.node(held[0]));
        let nodes = || held.iter().map(|id| wiring.node(*id));
        let in_background = || nodes().map(|node| (node, Propagation::Background));
        let those = several(wiring, held);
        match obstacle {
            Obstacle::Webhook(gate) => self.describe_webhook(*gate, held),
            Obstacle::Conversion(crd) => self.describe_conversion(crd),
            Obstacle::ApiDown(group) => self.describe_api(group),
            Obstacle::Refusal(namespace) => self.describe_refusal(*namespace),
            Obstacle::Paused(id) => self.describe_paused(*id),
            Obstacle::Reference(remedy, ..) => self.describe_reference(*remedy, held),
            Obstacle::Host(host) => self.describe_host(*host),
            Obstacle::Finalizer(_, name, controller) => {
                self.describe_finalizer((name, controller), held, found)
            }
            Obstacle::Idle(idler) => self.describe_idle(world, *idler, held),
            Obstacle::Recreated(_) => {
                let message = format!(
                    "The dependents that block the foreground deletion of {first} were created after that \
                     deletion began. Some operator makes them again as fast as they are deleted."
                );
                let text = "Stop that operator, or let the owner go first, so that it has nothing to make them for";
                Cause::new(
                    "DependentsRecreated",
                    target(first),
                    message,
                    vec![step(text, deletes(in_background(), false))],
                )
            }
            Obstacle::Guarded(gate) => {
                let gate = &wiring.gates[*gate];
                let how = if gate.is_sure {
                    gate.describe(Operation::Delete)
                } else {
                    gate.describe_doubt(Operation::Delete)
                };
                let message = format!("The garbage collector cannot delete {those}: {how}.");
                let unlink =
                    |node: Node<'a>| (node, PatchForm::Json, remove_references(node, |_| true));
                let steps =
                    vec![step("To keep it, and let its owners go", patches(nodes().map(unlink)))];
                Cause::new("Guarded", target(first), message, steps)
            }
            Obstacle::Deadlock(_, owner) => {
                let owner = wiring.node(*owner);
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
                    vec![step("Let the owner go first", unblock)],
                )
            }
            Obstacle::InUse(_) => {
                let (message, text) = match wiring.builtin(first.id) {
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
                let look = (!node.uid.is_empty())
                    .then(|| step("Bring the node back", [Action::Describe(node.clone())]));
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
    fn named(&self, builtin: Builtin, name: &Name) -> Target {
        let node =
            self.wiring.inventory.graph.named(builtin.resource(), name.namespace(), name.name());
        node.map_or_else(|| Target::unborn(builtin.resource(), name.clone()), target)
    }

    /// The first step for anything that needs a Service which does not answer.
    fn mend_service(&self, service: Option<&Name>, what: &str) -> Step {
        let Some(service) = service else {
            return step(format!("Start the server of {what} again."), []);
        };
        let found = self.named(Builtin::Service, service);
        match self.wiring.inventory.details.service_fault(service) {
            Some("is gone") => step(
                format!("If {what} is still wanted, install its Service and its pods again."),
                [],
            ),
            _ if found.uid.is_empty() => {
                step(format!("Mend the pods behind the Service {service}."), [])
            }
            _ => step("Mend the pods behind the Service", [Action::Describe(found)]),
        }
    }

    fn describe_webhook(&self, gate: usize, held: &[Id]) -> Cause {
        let gate = &self.wiring.gates[gate];
        let Some((webhook, fault)) = gate.webhook() else {
            unreachable!("only a webhook's gate is met as one")
        };
        let (builtin, name, _) = &webhook.configuration;
        let configuration = self.named(*builtin, &Name::new("", name));
        let server =
            webhook.service.as_ref().map_or("its server".into(), |it| format!("its Service {it}"));
        let message = format!(
            "The webhook {} in {} {name} fails closed, and {server} {fault}. It {}refuses the requests for {}.",
            webhook.name,
            builtin.resource().kind,
            if gate.is_sure { "" } else { "likely " },
            several(self.wiring, held),
        );
        let patch = json!({"webhooks": [{"name": webhook.name, "failurePolicy": "Ignore"}]});
        let open = Action::Patch {
            objects: vec![configuration.clone()],
            form: PatchForm::Strategic,
            patch,
        };
        let text = "Otherwise let requests pass unchecked, and delete the configuration if its operator is gone for good";
        let mut steps =
            vec![self.mend_service(webhook.service.as_ref(), "the webhook"), step(text, [open])];

        // The collector may not come back to these for a quarter of an hour.
        let now = World::new(self.wiring);
        let due = held.iter().filter(|id| now.state(**id).life == Life::Alive).filter_map(|id| {
            let is_awaited =
                now.references(*id).any(|edge| now.standing(edge) == Standing::Waiting);
            let Decision::Delete(policy) = now.decision(*id) else { return None };
            (is_awaited && now.refusals(*id, Operation::Delete, Actor::Collector).count() == 1)
                .then(|| (self.wiring.node(*id), policy))
        });
        let due = deletes(due, false);
        let text =
            "The garbage collector may not try again for a quarter of an hour. To do its part now";
        steps.extend((!due.is_empty()).then(|| step(text, due)));
        Cause::new("WebhookDown", configuration, message, steps)
    }

    fn describe_conversion(&self, crd: &str) -> Cause {
        let inventory = self.wiring.inventory;
        let service = inventory
            .catalog
            .types()
            .find(|ty| ty.current().to_string() == crd)
            .and_then(|ty| ty.conversion());
        let fault = service.and_then(|it| {
            Some(format!(": its Service {it} {}", inventory.details.service_fault(it)?))
        });
        let message = format!(
            "The conversion webhook of the CRD {crd} does not answer{}. Kubernetes cannot read that type, \
             and so cannot finish.",
            fault.unwrap_or_default()
        );
        let warning = "This has to happen first. Turning conversion off instead can lose fields of every object of that type.";
        let steps = vec![self.mend_service(service, "the conversion webhook"), step(warning, [])];
        Cause::new(
            "ConversionWebhookDown",
            self.named(Builtin::Crd, &Name::new("", crd)),
            message,
            steps,
        )
    }

    fn describe_api(&self, group: &str) -> Cause {
        let inventory = self.wiring.inventory;
        let names: Vec<_> = inventory
            .catalog
            .unavailable_versions(group)
            .map(|it| format!("{it}.{group}"))
            .collect();
        let apis: Vec<_> = names
            .iter()
            .map(|name| self.named(Builtin::ApiService, &Name::new("", name)))
            .collect();
        let known = inventory.details.api_services.iter().find(|api| api.name == names[0]);
        let because = known
            .filter(|api| !api.failure.is_empty())
            .map(|api| format!(" It says: {:?}.", api.failure));
        let message = format!(
            "The APIService {} does not answer, and no namespace can finish terminating until every API does.{}",
            names.join(" and "),
            because.unwrap_or_default()
        );
        let delete =
            Action::Delete { objects: apis.clone(), policy: Propagation::Background, force: false };
        let text =
            "Otherwise remove it. Whatever that API stores for the namespace is then left behind";
        let steps =
            vec![self.mend_service(known.map(|api| &api.service), "the API"), step(text, [delete])];
        Cause::new("APIServiceDown", apis[0].clone(), message, steps)
    }

    fn describe_refusal(&self, namespace: Id) -> Cause {
        let (details, node) = (&self.wiring.inventory.details, self.wiring.node(namespace));
        let failure = details.namespaces.get(node.name()).map_or("", |it| &it.failure);
        let policy = failure
            .split("ValidatingAdmissionPolicy '")
            .nth(1)
            .and_then(|it| it.split('\'').next());
        let policy = policy.map(|name| self.named(Builtin::Policy, &Name::new("", name)));
        let webhook =
            details.webhooks.iter().find(|it| failure.contains(&format!("\"{}\"", it.name)));
        let webhook =
            webhook.map(|it| self.named(it.configuration.0, &Name::new("", &it.configuration.1)));
        let object = policy.or(webhook).filter(|it| !it.uid.is_empty()).unwrap_or(target(node));
        let message = format!(
            "The namespace controller cannot empty {node}. It says: {:?}.",
            vocabulary::text::shorten(failure, 600)
        );
        let text =
            "That has to be allowed or mended first. The controller tries again within a minute";
        Cause::new(
            "DeleteRefused",
            object.clone(),
            message,
            vec![step(text, [Action::Describe(object)])],
        )
    }

    fn describe_idle(&self, world: &World<'a>, idler: Idler, held: &[Id]) -> Cause {
        let (wiring, first, those) =
            (self.wiring, self.wiring.node(held[0]), several(self.wiring, held));
        let restart = |program| {
            step(
                format!("If this lasts, check that {program} runs, read its log, and restart it."),
                [],
            )
        };
        let (reason, who, steps) = match idler {
            Idler::Collector => {
                let steps = [restart("kube-controller-manager")]
                    .into_iter()
                    .chain(self.collect(world, held));
                ("CollectorStalled", "the garbage collector", steps.collect())
            }
            Idler::Orphaning => (
                "CollectorStalled",
                "the garbage collector",
                vec![restart("kube-controller-manager")],
            ),
            Idler::NamespaceController => (
                "ControllerStalled",
                "the namespace controller",
                vec![restart("kube-controller-manager")],
            ),
            Idler::Protection => (
                "ControllerStalled",
                "the storage protection controller",
                vec![restart("kube-controller-manager")],
            ),
            Idler::CrdFinalizer => {
                let text = "The API server empties five CRDs at a time, so end the stalls of other CRDs first.";
                (
                    "ControllerStalled",
                    "the API server's CRD finalizer",
                    vec![step(text, []), restart("kube-apiserver")],
                )
            }
            Idler::Kubelet => {
                let message =
                    format!("The kubelet has not yet confirmed that {those} has stopped.");
                let late = held
                    .iter()
                    .map(|id| wiring.node(*id))
                    .filter(|it| self.patience.is_over(it.deleted_at()));
                let late = deletes(late.map(|node| (node, Propagation::Background)), true);
                let text = "Only once the containers are known to have stopped, as the pod could otherwise run twice";
                let steps = [step(
                    "See the pod's Events, and the kubelet's log",
                    [Action::Describe(target(first))],
                )];
                let steps = steps.into_iter().chain((!late.is_empty()).then(|| step(text, late)));
                return Cause::new("PodNotStopped", target(first), message, steps.collect());
            }
        };
        let Inventory { graph, details, .. } = wiring.inventory;
        let namespace = details
            .namespaces
            .get(first.name())
            .filter(|_| wiring.builtin(first.id) == Some(Builtin::Namespace));
        if let Some(Namespace { remains, .. }) =
            namespace.filter(|it| !it.remains.is_empty() && !graph.unseen.is_empty())
        {
            let message = format!(
                "What is left in {first} could not be read. Its conditions say: {remains:?}."
            );
            let steps = vec![step("Run this again as someone who may list those resources.", [])];
            return Cause::new("ContentNotSeen", target(first), message, steps);
        }
        let nothing =
            if graph.unseen.is_empty() { "Nothing" } else { "Nothing that could be read" };
        let message = format!(
            "{nothing} keeps {who} from dealing with {those}, so it is likely behind or has stalled."
        );
        Cause::new(reason, target(first), message, steps)
    }

    /// Does the collector's job for these objects, for what they wait for, and for what waits for them.
    fn collect(&self, world: &World<'a>, held: &[Id]) -> Option<Step> {
        let (wiring, now) = (self.wiring, World::new(self.wiring));
        // `--collect` drops no references.
        let is_kept = |id: &&Id| {
            now.state(**id).life == Life::Alive && now.decision(**id) == Decision::DropReferences
        };
        let unlink = |id: &Id| {
            let node = wiring.node(*id);
            let is_waiting = |index| now.standing(node.edges().start + index) == Standing::Waiting;
            (node, PatchForm::Json, remove_references(node, is_waiting))
        };
        let mut actions = patches(held.iter().filter(is_kept).map(unlink));

        let (mut involved, mut place) = (held.to_vec(), 0);
        let mut known: BTreeSet<_> = held.iter().copied().collect();
        while let Some(&id) = involved.get(place) {
            place += 1;
            let below = wiring.dependents(id).map(|edge| wiring.edges[edge].dependent);
            let below = below.filter(|it| {
                world.state(*it).deleted_by == Some(Actor::Collector)
                    || wiring.node(*it).is_in_foreground_deletion()
            });
            let above = wiring.node(id).edges().filter_map(|edge| wiring.edges[edge].by_uid);
            let above = above.filter(|owner| wiring.node(*owner).is_in_foreground_deletion());
            involved.extend(below.chain(above).filter(|next| known.insert(*next)));
        }
        let nodes = || involved.iter().map(|id| wiring.node(*id));
        let types = |nodes: Vec<Node<'_>>| {
            Vec::from_iter(BTreeSet::from_iter(nodes.iter().map(|it| it.resource().clone())))
        };
        let doomed: Vec<_> =
            nodes().filter(|it| world.state(it.id).deleted_by == Some(Actor::Collector)).collect();
        let (number, include) = (doomed.len(), types(nodes().collect()));
        let first = wiring.node(held[0]).namespace();
        let namespace = if nodes().all(|node| node.namespace() == first) { first } else { "" };
        let collect =
            Some((if doomed.is_empty() { include.clone() } else { types(doomed) }, number));
        let is_ignored = |node: Node<'_>| {
            wiring.inventory.details.metadata(node.uid()).is_some_and(|it| it.is_ignored())
        };
        // It finishes a foreground deletion only after it has read every type.
        let can_act = number > 0 || wiring.inventory.graph.unseen.is_empty();
        if can_act && !held.iter().all(|id| is_ignored(wiring.node(*id))) {
            actions.push(Action::Fix { namespace: namespace.into(), include, collect });
        }
        let text = "Or do its job. This deletes only objects of these types whose owners are all gone or in foreground deletion";
        (!actions.is_empty()).then(|| step(text, actions))
    }
}

/// A JSON Patch that removes the object's references whose indices `pick` accepts.
fn remove_references(node: Node<'_>, pick: impl Fn(usize) -> bool) -> Value {
    let picked: Vec<_> = node.references().enumerate().filter(|(index, _)| pick(*index)).collect();
    let edits = picked.into_iter().rev().flat_map(|(index, reference)| {
        let path = format!("/metadata/ownerReferences/{index}");
        [
            json!({"op": "test", "path": format!("{path}/uid"), "value": reference.uid}),
            json!({"op": "remove", "path": path}),
        ]
    });
    edits.collect()
}
