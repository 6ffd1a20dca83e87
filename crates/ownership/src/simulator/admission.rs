//! Admission: the guards and the dead webhooks that refuse a request. What a live webhook or any
//! other policy answers cannot be known.

use api_types::Query;

use super::{Actor, Assume, Life, World};
use crate::{
    ClusterState,
    admission::{Matching, Operation, Refusal, Refuser, Subject, all},
    builtin::Builtin,
    details::{ServiceFault, Webhook},
    graph::{Id, Node},
    guard,
};

/// The API server refuses to delete these.
const IMMORTAL: [&str; 3] = ["default", "kube-system", "kube-public"];

/// Something that refuses requests: a guard, a webhook that does not answer, or the API server.
pub(crate) struct AdmissionCheck<'a> {
    /// Its place among the checks.
    pub place: usize,
    kind: CheckKind<'a>,
    /// It refuses for as long as all of these are there.
    pub rests_on: Vec<Id>,
    matching: Vec<&'a Matching>,
    /// Whether it is sure to refuse what it matches.
    pub is_sure: bool,
}

#[derive(Clone, Copy)]
enum CheckKind<'a> {
    /// The policy's name, and the resource that its label names.
    Guard(&'a str, &'a str),
    /// The policies or their bindings could not be read.
    UnreadGuards,
    /// The webhook, and what is wrong with its Service.
    Webhook(&'a Webhook, ServiceFault),
    ImmortalNamespace,
}

pub(super) fn checks(cluster: &ClusterState) -> Vec<AdmissionCheck<'_>> {
    let details = &cluster.details;
    let ids = |uids: &[&str]| uids.iter().filter_map(|uid| Some(cluster.find(uid)?.id)).collect();
    let plain = |kind, is_sure| AdmissionCheck {
        place: 0,
        kind,
        rests_on: Vec::new(),
        matching: Vec::new(),
        is_sure,
    };
    let mut checks = vec![plain(CheckKind::ImmortalNamespace, true)];

    let is_unread = |query: Query| {
        cluster.catalog.type_of(&query.resource).is_some() && !details.has_asked(&query)
    };
    let bindings = Query::all(Builtin::PolicyBinding.resource(), "");
    if is_unread(guard::query()) || !details.policies.is_empty() && is_unread(bindings) {
        checks.push(plain(CheckKind::UnreadGuards, false));
    }
    for policy in &details.policies {
        let (meta, spec) = (&policy.metadata, &policy.spec);
        let Some(resource) = meta.labels.get(guard::LABEL) else { continue };
        let bindings = details.bindings.iter().filter(|binding| binding.spec.denies(&meta.name));
        checks.extend(bindings.map(|binding| AdmissionCheck {
            place: 0,
            kind: CheckKind::Guard(&meta.name, resource),
            rests_on: ids(&[&meta.uid, &binding.metadata.uid]),
            matching: vec![&spec.match_constraints, &binding.spec.match_resources],
            is_sure: spec.doubt().is_none(),
        }));
    }
    for webhook in &details.webhooks {
        let fault = webhook.service.as_ref().and_then(|service| details.service_fault(service));
        let is_quoted =
            || details.namespaces.values().any(|namespace| webhook.is_quoted(&namespace.failure));
        let fault = fault.or_else(|| is_quoted().then_some(ServiceFault::Unreachable));
        checks.extend(fault.map(|fault| AdmissionCheck {
            place: 0,
            kind: CheckKind::Webhook(webhook, fault),
            rests_on: ids(&[&webhook.configuration.2]),
            matching: vec![&webhook.matching],
            is_sure: !webhook.has_conditions,
        }));
    }
    checks.into_iter().enumerate().map(|(place, check)| AdmissionCheck { place, ..check }).collect()
}

impl<'a> AdmissionCheck<'a> {
    /// The webhook that it is, and what is wrong with its server.
    pub(crate) fn webhook(&self) -> Option<(&'a Webhook, ServiceFault)> {
        match self.kind {
            CheckKind::Webhook(webhook, fault) => Some((webhook, fault)),
            _ => None,
        }
    }

    /// `None` if it may or may not.
    fn refuses(
        &self,
        world: &World<'_>,
        node: Node<'_>,
        operation: Operation,
        by: Actor,
    ) -> Option<bool> {
        let (cluster, resource) = (world.relations.cluster, node.resource());
        let builtin = world.relations.builtin(node.id);
        let is_collected = operation == Operation::Delete && by == Actor::Collector;
        let applies = match self.kind {
            CheckKind::ImmortalNamespace => {
                operation == Operation::Delete
                    && builtin == Some(Builtin::Namespace)
                    && IMMORTAL.contains(&node.name())
            }
            CheckKind::Guard(_, label) => {
                is_collected && guard::label_values(resource).iter().any(|name| name == label)
            }
            // Kinship guards no built-in type.
            CheckKind::UnreadGuards => is_collected && !resource.is_built_in(),
            // No webhook is asked about webhooks or policies, lest it could not be removed.
            CheckKind::Webhook(..) => {
                !matches!(by, Actor::CrdFinalizer | Actor::ApiServer)
                    && resource.group != "admissionregistration.k8s.io"
            }
        };
        let is_gone = || self.rests_on.iter().any(|id| world.state(*id).life == Life::Gone);
        if !applies || is_gone() || world.opened.contains(&self.place) {
            return Some(false);
        }
        let home = if builtin == Some(Builtin::Namespace) { node.name() } else { node.namespace() };
        let subject = Subject {
            operation,
            ty: cluster.catalog.type_of(resource)?,
            name: node.name(),
            labels: cluster.details.metadata(node.uid()).map(|metadata| &metadata.labels),
            namespace_labels: cluster.details.namespaces.get(home).map(|found| &found.labels),
        };
        let matches = self.matching.iter().map(|matching| matching.matches(&subject));
        all(matches.chain([self.is_sure.then_some(true)]))
    }

    pub(crate) fn is_guard(&self) -> bool {
        matches!(self.kind, CheckKind::Guard(..) | CheckKind::UnreadGuards)
    }

    /// Whether its answer could depend on this object's labels.
    pub(crate) fn reads_labels(&self, cluster: &ClusterState, node: Node<'_>) -> bool {
        let may_match = |ty| {
            let all = |operation| self.matching.iter().all(|it| it.may_match(operation, ty));
            [Operation::Delete, Operation::Update, Operation::Finalize].into_iter().any(all)
        };
        self.matching.iter().any(|matching| matching.selects_objects())
            && cluster.catalog.type_of(node.resource()).is_some_and(may_match)
    }

    pub(crate) fn selects_namespaces(&self) -> bool {
        self.matching.iter().any(|matching| matching.selects_namespaces())
    }

    /// Its refusal of this operation, as a value that outlives the simulation.
    pub(crate) fn refusal(&self, operation: Operation, is_sure: bool) -> Refusal {
        let by = match self.kind {
            CheckKind::Guard(policy, _) => Refuser::Guard(policy.into()),
            CheckKind::UnreadGuards => Refuser::UnreadGuards,
            CheckKind::ImmortalNamespace => Refuser::ImmortalNamespace,
            CheckKind::Webhook(Webhook { name, service, .. }, fault) => {
                Refuser::Webhook { name: name.clone(), service: service.clone(), fault }
            }
        };
        Refusal { by, operation, is_sure }
    }
}

impl<'a> World<'a> {
    /// The check that refuses this request, and whether that is certain.
    pub(crate) fn refusal(
        &self,
        id: Id,
        operation: Operation,
        by: Actor,
    ) -> Option<(&'a AdmissionCheck<'a>, bool)> {
        self.refusals(id, operation, by).min_by_key(|(_, is_sure)| !is_sure)
    }

    pub(crate) fn refusals(
        &self,
        id: Id,
        operation: Operation,
        by: Actor,
    ) -> impl Iterator<Item = (&'a AdmissionCheck<'a>, bool)> {
        let node = self.relations.node(id);
        let answers = self
            .relations
            .checks
            .iter()
            .map(move |check| (check, check.refuses(self, node, operation, by)));
        answers
            .filter(|(_, answer)| *answer != Some(false))
            .map(|(check, answer)| (check, answer.is_some()))
    }

    pub(super) fn refuses(&mut self, id: Id, operation: Operation, by: Actor) -> bool {
        let Some((_, is_sure)) = self.refusal(id, operation, by) else { return false };
        self.has_assumed |= !is_sure;
        is_sure || self.assume == Assume::ThatItKeeps
    }
}
