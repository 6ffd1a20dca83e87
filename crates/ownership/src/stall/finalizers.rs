//! Why a finalizer that is not Kubernetes' own has not come off, and what to do about it.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::json;
use vocabulary::Query;

use super::{
    Action, Cause, PatchForm, Step,
    obstacle::{Controller, ControllerState, Obstacle},
    steps::{patches, several, step},
    target,
    walk::Walker,
};
use crate::{
    admission::Operation,
    builtin::{Builtin, is_kubernetes_own},
    finalizers::{is_reserved, marks_attachment},
    graph::{Id, Node},
    operators,
    simulator::World,
};

const CLUSTER_NAME: &str = "cluster.x-k8s.io/cluster-name";
const HOLDS_MACHINE: &str = "kinship.dev/bmh-ownerref";
const HELD_FOR: &str = "kinship.dev/bmh-ownerref-hosts";

impl<'a> Walker<'a> {
    /// For an object that has such a finalizer, and is terminating or will be.
    pub(super) fn finalizers(&mut self, world: &World<'a>, id: Id) {
        let (relations, node) = (self.relations, self.relations.node(id));
        self.read_whole(node);
        if let Some(paused) = self.paused(node) {
            self.needs_admission(world, paused, Operation::Update);
            return self.meet(Obstacle::Paused(paused), id);
        }
        let hosts = self.hosts(node);
        for host in &hosts {
            self.link(id, *host);
            self.meet(Obstacle::Host(*host), *host);
        }
        // An operator takes its finalizer off last, when the dependents that it deleted are gone.
        let is_awaited = |other: &Id| {
            relations.node(*other).deleted_at().is_some()
                && self.ring(id).is_none_or(|ring| Some(ring) != self.ring(*other))
        };
        let dependents = relations.dependents(id).map(|edge| relations.edges[edge].dependent);
        let awaited: Vec<_> = dependents.filter(is_awaited).collect();
        awaited.iter().for_each(|next| self.waits(id, *next));
        if !hosts.is_empty() {
            return self.patient.push(id);
        }
        for finalizer in relations.cluster.foreign_finalizers(node) {
            let has_it = |other: &Id| {
                let other = relations.node(*other);
                other.resource_id() == node.resource_id()
                    && other.finalizers().iter().any(|it| it == finalizer)
            };
            // Beside a deeper cause, it is one only if it is sure to have the same controller.
            if !awaited.is_empty() && !awaited.iter().any(has_it) {
                self.patient.push(id);
                continue;
            }
            let controller = self.controller(node, finalizer);
            let is_sure_to_hang = matches!(
                controller.state,
                ControllerState::Gone | ControllerState::ScaledToZero(_)
            );
            if node.deleted_at().is_some() && awaited.is_empty() || is_sure_to_hang {
                self.wants.all(
                    Builtin::Event,
                    if node.namespace().is_empty() { "default" } else { node.namespace() },
                );
                self.meet(Obstacle::Finalizer(node.resource_id(), finalizer, controller), id);
            } else {
                self.patient.push(id);
            }
        }
    }

    fn read_whole(&mut self, node: Node<'_>) {
        self.wants.add(node.query().metadata());
        if !is_kubernetes_own(node.resource()) {
            self.wants.add(node.query());
        }
    }

    /// The object itself if it is paused, or else its Cluster API Cluster if that is.
    fn paused(&mut self, node: Node<'a>) -> Option<Id> {
        let cluster = self.relations.cluster;
        let is_paused = |node: &Node<'_>| {
            pause_annotation(cluster, *node).is_some()
                || cluster.details.customs.get(node.uid()).is_some_and(|it| it.is_paused)
        };
        let clusters = cluster.catalog.find("cluster.x-k8s.io", "Cluster").map(|ty| ty.current());
        let label = cluster.details.metadata(node.uid()).and_then(|it| it.labels.get(CLUSTER_NAME));
        let labelled = clusters
            .zip(label)
            .and_then(|(ty, name)| cluster.graph.named(ty, node.namespace(), name));
        let first_owner = |node: &Node<'a>| node.references().find_map(|it| cluster.find(&it.uid));
        let mut above = std::iter::successors(Some(node), first_owner).take(8);
        let is_cluster = |node: &Node<'_>| clusters.is_some_and(|ty| ty.same_type(node.resource()));
        let cluster = labelled.or_else(|| above.find(is_cluster));
        cluster.inspect(|cluster| self.read_whole(*cluster));
        [Some(node), cluster].into_iter().flatten().find(is_paused).map(|node| node.id)
    }

    /// The hosts for which bmh-ownerref holds this machine.
    fn hosts(&mut self, machine: Node<'a>) -> Vec<Id> {
        let cluster = self.relations.cluster;
        let ty = cluster.catalog.find("metal3.io", "BareMetalHost");
        let Some(ty) = ty.filter(|_| machine.finalizers().iter().any(|it| it == HOLDS_MACHINE))
        else {
            return Vec::new();
        };
        let names =
            cluster.details.metadata(machine.uid()).and_then(|it| it.annotations.get(HELD_FOR));
        let mut hosts = Vec::new();
        for name in names.into_iter().flat_map(|names| names.split(',')) {
            self.wants.add(Query::one(ty.current(), machine.namespace(), name));
            let host = cluster.graph.named(ty.current(), machine.namespace(), name);
            let is_busy = |host: &Node<'_>| {
                let found = cluster.details.customs.get(host.uid());
                found.is_none_or(|it| {
                    it.has_consumer && !matches!(&*it.state, "available" | "ready")
                })
            };
            hosts.extend(host.filter(is_busy).map(|host| host.id));
        }
        hosts
    }

    fn controller(&mut self, node: Node<'a>, finalizer: &'a str) -> Controller {
        let (relations, key) =
            (self.relations, (node.resource_id(), finalizer, node.namespace_id()));
        if let Some(known) = self.controllers.get(&key) {
            return known.clone();
        }
        let sample = relations.node(*self.samples.entry((key.0, finalizer)).or_insert(node.id));
        let controller =
            match operators::infer(relations.cluster, (node, sample), finalizer, &mut self.wants) {
                None => Controller {
                    state: ControllerState::Unknown,
                    evidence: "the roles and workloads could not be read".into(),
                },
                Some(mut found) => {
                    // A workload that is being deleted, with its namespace or by itself, is as good as gone.
                    let is_going = |id: Id| relations.node(id).deleted_at().is_some();
                    found.suspects.retain(|it| {
                        !is_going(it.node.id)
                            && !relations.namespace(it.node.id).is_some_and(is_going)
                    });
                    found.suspects.sort_by_key(|suspect| suspect.workload.is_scaled_to_zero);
                    let state = match found.suspects.first() {
                        None if found.is_complete => ControllerState::Gone,
                        None => ControllerState::Unknown,
                        Some(_) if !found.is_likely => ControllerState::Unknown,
                        Some(it) if it.workload.is_scaled_to_zero => {
                            ControllerState::ScaledToZero(it.node.id)
                        }
                        Some(it) => ControllerState::Installed(it.node.id),
                    };
                    let evidence = match state {
                        ControllerState::Unknown if !found.suspects.is_empty() => {
                            "only workloads with broad rights may update its type".into()
                        }
                        _ => found.evidence(node),
                    };
                    Controller { state, evidence }
                }
            };
        self.controllers.entry(key).or_insert(controller).clone()
    }

    /// What the object's status and its last Event since its deletion say, as sentences.
    fn last_report(&self, node: Node<'_>) -> String {
        let details = &self.relations.cluster.details;
        let complaint = details.customs.get(node.uid()).and_then(|it| it.complaint.as_ref());
        let event =
            details.events.get(node.uid()).filter(|(time, _)| Some(*time) >= node.deleted_at());
        let status = complaint.map(|text| format!(" Its status says: {text:?}."));
        let event = event.map(|(_, text)| format!(" Its last Event says: {text:?}."));
        status.unwrap_or_default() + &event.unwrap_or_default()
    }

    pub(super) fn describe_paused(&self, id: Id) -> Cause {
        let node = self.relations.node(id);
        let patch = match pause_annotation(self.relations.cluster, node) {
            Some(key) => {
                json!({"metadata": {"annotations": {key: null}}, "spec": self.unpaused_spec(node)})
            }
            None => json!({"spec": {"paused": false}}),
        };
        let action = Action::Patch { object: target(node), form: PatchForm::Merge, patch };
        let text =
            "If a `clusterctl move` is under way, let it finish instead. Otherwise unpause it";
        let message = format!(
            "{node} is paused, so no controller takes its finalizer off what belongs to it."
        );
        Cause::new("Paused", target(node), message, vec![step(text, [action])])
    }

    fn unpaused_spec(&self, node: Node<'_>) -> serde_json::Value {
        let custom = self.relations.cluster.details.customs.get(node.uid());
        if custom.is_some_and(|it| it.is_paused) { json!({"paused": false}) } else { json!({}) }
    }

    pub(super) fn describe_host(&self, id: Id) -> Cause {
        let host = self.relations.node(id);
        let custom = self.relations.cluster.details.customs.get(host.uid());
        let state = custom
            .map_or("not known", |it| if it.state.is_empty() { "not set" } else { &it.state });
        let message = format!(
            "bmh-ownerref keeps the finalizer {HOLDS_MACHINE} on a machine until its host is deprovisioned, \
             and the state of {host} is {state}.{}",
            self.last_report(host)
        );
        let text = "The bare-metal operator has to deprovision the host, so check that it runs and can reach \
                    the BMC. A host whose finalizer is taken off is neither wiped nor powered off";
        Cause::new(
            "HostNotDeprovisioned",
            target(host),
            message,
            vec![step(text, [Action::Describe(target(host))])],
        )
    }

    pub(super) fn describe_finalizer(
        &self,
        (name, controller): (&str, &Controller),
        held: &[Id],
        found: &BTreeMap<Obstacle<'a>, BTreeSet<Id>>,
    ) -> Cause {
        let (relations, evidence) = (self.relations, &controller.evidence);
        let first = relations.node(held[0]);
        let (reason, about, mut steps) = match controller.state {
            ControllerState::Installed(id) => {
                let (workload, text) = (
                    relations.node(id),
                    "Look at the object's Events, at that controller's pods, and at their logs",
                );
                let looks = [first, workload].map(|node| Action::Describe(target(node)));
                (
                    "FinalizerPending",
                    format!("Its likely controller is {workload} ({evidence})."),
                    vec![step(text, looks)],
                )
            }
            ControllerState::ScaledToZero(id) => {
                let workload = relations.node(id);
                let about =
                    format!("Its likely controller, {workload}, is scaled to zero ({evidence}).");
                (
                    "ControllerScaledDown",
                    about,
                    vec![step("Start it", [Action::ScaleUp(target(workload))])],
                )
            }
            ControllerState::Unknown | ControllerState::Gone if is_reserved(name) => {
                let text = "It stays while something needs the object, so leave it on. See the object's Events, and the log of kube-controller-manager or of the add-on that set it";
                let about = "It belongs to Kubernetes or to one of its add-ons.".to_owned();
                ("FinalizerPending", about, vec![step(text, [Action::Describe(target(first))])])
            }
            ControllerState::Unknown => {
                let text = "Find the controller that set it, and see why it has not cleaned up";
                let about = format!("Its controller is not known: {evidence}.");
                ("FinalizerPending", about, vec![step(text, [Action::Describe(target(first))])])
            }
            ControllerState::Gone => {
                let about = format!("Its controller is likely gone ({evidence}).");
                let text = match name.strip_prefix("kinship.dev/") {
                    Some(ours) => format!("Install {ours} again, or run `{ours} uninstall`, which removes the finalizer safely."),
                    None => "Install that controller again, and it cleans up. If it runs outside the cluster, look there.".into(),
                };
                ("ControllerGone", about, vec![step(text, [])])
            }
        };
        let abandoned: Vec<_> =
            held.iter().copied().filter(|id| self.may_strip(*id, name, controller)).collect();
        if !abandoned.is_empty() {
            // The commands for earlier causes have moved this finalizer up the list.
            let is_taken = |id: Id, other: &str| {
                other < name
                    && found.iter().any(|(obstacle, held)| {
                        matches!(obstacle, Obstacle::Finalizer(_, it, by) if *it == other && self.may_strip(id, other, by))
                            && held.contains(&id)
                    })
            };
            let text = format!(
                "Only if that controller is gone for good, take the finalizer off. {}",
                loss(name)
            );
            steps.push(Step { text, actions: self.strip(name, &abandoned, is_taken) });
            let is_next = |id: &Id| {
                !held.contains(id)
                    && relations.cluster.foreign_finalizers(relations.node(*id)).next().is_some()
            };
            let text = "The objects that wait for it have finalizers too. If they stay stuck, run `why` again.";
            steps.extend(self.held_up(held).iter().any(is_next).then(|| step(text, [])));
        }
        let verb = if first.deleted_at().is_some() { "holds" } else { "will next hold" };
        let message = format!(
            "The finalizer {name} {verb} {}. {about}{}",
            several(relations, held),
            self.last_report(first)
        );
        Cause::new(reason, target(first), message, steps)
    }

    /// Whether taking the finalizer off by hand may be offered.
    fn may_strip(&self, id: Id, finalizer: &str, controller: &Controller) -> bool {
        let (relations, node) = (self.relations, self.relations.node(id));
        let volume = relations.cluster.details.volumes.get(node.name());
        let is_volume_in_use = relations.builtin(id) == Some(Builtin::Volume)
            && (volume.is_none_or(|it| it.is_bound) || !relations.users(id).is_empty());
        !(is_reserved(finalizer) || marks_attachment(finalizer) || is_volume_in_use)
            && self.is_abandoned(id, controller)
    }

    /// Whether nothing shows a controller at work on the object. One that runs outside the cluster
    /// shows only by its Events.
    fn is_abandoned(&self, id: Id, controller: &Controller) -> bool {
        let node = self.relations.node(id);
        let event = self.relations.cluster.details.events.get(node.uid()).map(|(time, _)| *time);
        let event = event.filter(|time| node.deleted_at().is_some_and(|since| *time >= since));
        match controller.state {
            ControllerState::Gone => event.is_none() || self.threshold.is_over(event),
            ControllerState::Unknown => event.is_none(),
            ControllerState::Installed(_) | ControllerState::ScaledToZero(_) => false,
        }
    }

    fn strip(&self, name: &str, held: &[Id], is_taken: impl Fn(Id, &str) -> bool) -> Vec<Action> {
        let (mut actions, mut edits) = (Vec::new(), Vec::new());
        for node in held.iter().map(|id| self.relations.node(*id)) {
            let removal = |list: &[String], path: &str| {
                let index =
                    list.iter().filter(|it| !is_taken(node.id, it)).position(|it| it == name)?;
                let path = format!("{path}/{index}");
                Some(
                    json!([{"op": "test", "path": path, "value": name}, {"op": "remove", "path": path}]),
                )
            };
            let in_spec = self.relations.cluster.details.namespaces.get(node.name());
            let in_spec =
                in_spec.filter(|_| self.relations.builtin(node.id) == Some(Builtin::Namespace));
            let finalize =
                in_spec.and_then(|namespace| removal(&namespace.finalizers, "/spec/finalizers"));
            actions.extend(finalize.map(|patch| Action::Finalize(target(node), patch)));
            edits.extend(removal(node.finalizers(), "/metadata/finalizers").map(|patch| {
                // By value where the type allows it, as Kubernetes' own may come off meanwhile.
                match node.resource().group.contains('.') {
                    true => (node, PatchForm::Json, patch),
                    false => {
                        let patch =
                            json!({"metadata": {"$deleteFromPrimitiveList/finalizers": [name]}});
                        (node, PatchForm::Strategic, patch)
                    }
                }
            }));
        }
        actions.extend(patches(edits));
        actions
    }
}

fn pause_annotation<'a>(cluster: &'a crate::ClusterState, node: Node<'_>) -> Option<&'a String> {
    // Cluster API and Metal3 go by the key alone.
    let pauses = |(key, value): &(&String, &String)| {
        let ignores_value = key.ends_with("x-k8s.io/paused") || key.ends_with("metal3.io/paused");
        key.ends_with("/paused") && (ignores_value || *value != "false")
    };
    cluster.details.metadata(node.uid())?.annotations.iter().find(pauses).map(|(key, _)| key)
}

/// What is lost if the finalizer is taken off by hand.
fn loss(finalizer: &str) -> &'static str {
    match finalizer {
        HOLDS_MACHINE => "A host may then keep its reference to the machine",
        "kinship.dev/guestoptions-gc" => {
            "The VirtualMachineGuestOptions then keep their entries for this hardware version, or are garbage collected with it"
        }
        "kinship.dev/publish-controller" => "An upload that is running is then not cancelled",
        "baremetalhost.metal3.io" => "The host is then neither wiped nor powered off",
        _ => "Its clean-up is then skipped, and what it manages elsewhere is left behind",
    }
}
