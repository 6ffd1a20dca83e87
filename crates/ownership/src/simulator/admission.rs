//! Admission: the guards, policies and dead webhooks that refuse a request. What a live webhook
//! answers cannot be known, and no CEL is evaluated.

use std::{cell::OnceCell, collections::HashSet};

use api_types::{Pairs, Query, Resource};

use super::{Actor, Assume, Life, Protection, Server, World, servers::Servers};
use crate::{
    ClusterState,
    admission::{Matching, Operation, Refusal, Refuser, Subject, all},
    builtin::Builtin,
    catalog::Type,
    details::{ServiceFault, Webhook},
    graph::{Id, Node},
    guard, protection,
};

/// The API server refuses to delete these.
const IMMORTAL: [&str; 3] = ["default", "kube-system", "kube-public"];

/// Something that refuses requests: a policy, a webhook that does not answer, or the API server.
pub(crate) struct AdmissionCheck<'a> {
    /// Its place among the checks.
    pub place: usize,
    pub kind: CheckKind<'a>,
    /// It refuses for as long as all of these are there.
    pub rests_on: Vec<Id>,
    /// The server of a webhook that answers now. It refuses only once the delete has taken that.
    pub server: Option<Server>,
    matching: Vec<&'a Matching>,
    /// What those have said of each request, as every order of events sends it again.
    matches: OnceCell<Vec<Answers>>,
    /// Whether it is sure to refuse what it matches.
    pub is_sure: bool,
}

/// One for each [`Operation`].
type Answers = [OnceCell<Option<bool>>; 3];

pub(crate) enum CheckKind<'a> {
    /// The policy's name, and the resource that its label names.
    Guard(&'a str, &'a str),
    /// The policies or their bindings could not be read.
    UnreadGuards,
    Protection(Protection<'a>),
    /// Any other policy that always fails, or that is written for particular objects.
    Policy(&'a str),
    /// The webhook, and what is wrong with its Service.
    Webhook(&'a Webhook, ServiceFault),
    ImmortalNamespace,
    /// These namespaces have objects, and do not exist.
    NamespacesGone(HashSet<&'a str>),
}

pub(super) fn checks<'a>(
    cluster: &'a ClusterState,
    servers: &mut Servers<'a>,
) -> Vec<AdmissionCheck<'a>> {
    let ClusterState { details, graph, .. } = cluster;
    let ids = |uids: &[&str]| uids.iter().filter_map(|uid| Some(cluster.find(uid)?.id)).collect();
    let plain = |kind, is_sure| AdmissionCheck {
        place: 0,
        kind,
        rests_on: Vec::new(),
        server: None,
        matching: Vec::new(),
        matches: OnceCell::new(),
        is_sure,
    };
    let mut checks = vec![plain(CheckKind::ImmortalNamespace, true)];

    let namespaces = Builtin::Namespace.resource();
    let is_gone = |name: &&str| !name.is_empty() && graph.named(namespaces, "", name).is_none();
    if cluster.updates_need_namespace() && graph.covers(&Query::all(namespaces, "")) {
        let gone = HashSet::from_iter(graph.namespaces().filter(is_gone));
        checks.extend((!gone.is_empty()).then(|| plain(CheckKind::NamespacesGone(gone), true)));
    }
    let is_unread = |query: Query| {
        cluster.catalog.type_of(&query.resource).is_some() && !details.has_asked(&query)
    };
    let bindings = Query::all(Builtin::PolicyBinding.resource(), "");
    let has_guards = details.policies.iter().any(|it| it.metadata.labels.contains(guard::LABEL));
    if is_unread(guard::query()) || has_guards && is_unread(bindings) {
        checks.push(plain(CheckKind::UnreadGuards, false));
    }
    for policy in &details.policies {
        let (meta, spec) = (&policy.metadata, &policy.spec);
        for binding in details.bindings.iter().filter(|binding| binding.spec.denies(&meta.name)) {
            let matching = vec![&spec.match_constraints, &binding.spec.match_resources];
            let (kind, is_sure) = match meta.labels.get(guard::LABEL) {
                Some(resource) => (CheckKind::Guard(&meta.name, resource), spec.doubt().is_none()),
                None if meta.labels.contains(protection::POLICY) => {
                    let Some(it) = Protection::of(cluster, meta, &binding.spec) else { continue };
                    (CheckKind::Protection(it), true)
                }
                None if spec.always_fails() => (CheckKind::Policy(&meta.name), true),
                None if matching.iter().any(|it| it.singles_out_objects())
                    && !spec.is_for_one_user() =>
                {
                    (CheckKind::Policy(&meta.name), false)
                }
                None => continue,
            };
            checks.push(AdmissionCheck {
                rests_on: ids(&[&meta.uid, &binding.metadata.uid]),
                matching,
                ..plain(kind, is_sure)
            });
        }
    }
    for webhook in details.webhooks.iter().filter(|it| it.fails_closed) {
        let fault = webhook.service.as_ref().and_then(|service| details.service_fault(service));
        let is_quoted = || {
            details
                .namespaces
                .values()
                .any(|it| !it.failure.is_empty() && webhook.is_quoted(&it.failure))
        };
        let fault = fault.or_else(|| is_quoted().then_some(ServiceFault::Unreachable));
        let server =
            webhook.service.as_ref().filter(|_| fault.is_none()).map(|it| servers.behind(it));
        if fault.is_some() || server.is_some() {
            let kind = CheckKind::Webhook(webhook, fault.unwrap_or(ServiceFault::Deleted));
            let (rests_on, matching) = (ids(&[&webhook.configuration.2]), vec![&webhook.matching]);
            checks.push(AdmissionCheck {
                rests_on,
                matching,
                server,
                ..plain(kind, !webhook.has_conditions)
            });
        }
    }
    checks.into_iter().enumerate().map(|(place, check)| AdmissionCheck { place, ..check }).collect()
}

/// What is known of the object of a request, or `None` if its type is not served.
pub(crate) fn subject<'a>(
    cluster: &'a ClusterState,
    node: Node<'a>,
    operation: Operation,
) -> Option<Subject<'a>> {
    Some(subject_of_type(cluster, node, cluster.catalog.type_of(node.resource())?, operation))
}

fn subject_of_type<'a>(
    cluster: &'a ClusterState,
    node: Node<'a>,
    ty: &'a Type,
    operation: Operation,
) -> Subject<'a> {
    let home = if Builtin::Namespace.is(node.resource()) { node.name() } else { node.namespace() };
    Subject {
        operation,
        ty,
        name: node.name(),
        labels: cluster.details.metadata(node.uid()).map(|metadata| &metadata.labels),
        namespace_labels: cluster.details.namespaces.get(home).map(|found| &found.labels),
    }
}

impl<'a> AdmissionCheck<'a> {
    /// The webhook that it is, and what is wrong with its server.
    pub(crate) fn webhook(&self) -> Option<(&'a Webhook, ServiceFault)> {
        match self.kind {
            CheckKind::Webhook(webhook, fault) => Some((webhook, fault)),
            _ => None,
        }
    }

    /// Whether it can refuse any request for an object of this type.
    pub(super) fn may_apply(&self, cluster: &ClusterState, resource: &Resource) -> bool {
        let may_match = |ty| {
            let all = |operation| self.matching.iter().all(|it| it.may_match(operation, ty));
            [Operation::Delete, Operation::Update, Operation::Finalize].into_iter().any(all)
        };
        let is_subject = match self.kind {
            CheckKind::ImmortalNamespace => Builtin::Namespace.is(resource),
            CheckKind::NamespacesGone(_) => resource.namespaced,
            CheckKind::Guard(_, label) => {
                guard::label_values(resource).iter().any(|name| name == label)
            }
            CheckKind::Protection(_) => !protection::is_always_admitted(resource),
            // Kinship guards no built-in type.
            CheckKind::UnreadGuards => !resource.is_built_in(),
            // Admission is not asked about webhooks or policies, lest it could not be removed.
            CheckKind::Webhook(..) | CheckKind::Policy(_) => {
                resource.group != "admissionregistration.k8s.io"
            }
        };
        is_subject && cluster.catalog.type_of(resource).is_some_and(may_match)
    }

    /// Whether it can refuse any request in a namespace with these labels.
    pub(super) fn may_apply_in(&self, namespace: Option<&Pairs>) -> bool {
        self.matching.iter().all(|it| it.matches_namespace(namespace) != Some(false))
    }

    /// `None` if it may or may not.
    fn refuses(
        &self,
        world: &World<'_>,
        node: Node<'_>,
        operation: Operation,
        by: Actor,
    ) -> Option<bool> {
        let is_delete = operation == Operation::Delete;
        let is_admitted = !matches!(by, Actor::CrdFinalizer | Actor::ApiServer);
        let applies = match &self.kind {
            CheckKind::ImmortalNamespace => is_delete && IMMORTAL.contains(&node.name()),
            CheckKind::NamespacesGone(names) => !is_delete && names.contains(node.namespace()),
            CheckKind::Guard(..) | CheckKind::UnreadGuards => is_delete && by == Actor::Collector,
            CheckKind::Policy(_) => is_admitted && (is_delete || self.is_sure),
            CheckKind::Protection(it) => is_admitted && is_delete && it.refuses(world, node, by),
            CheckKind::Webhook(..) => is_admitted,
        };
        let is_gone = || self.rests_on.iter().any(|id| world.state(*id).life == Life::Gone);
        let is_down = self.server.as_ref().map_or(Some(true), |it| it.is_lost(world));
        if !applies || is_down == Some(false) || is_gone() || world.opened.contains(&self.place) {
            return Some(false);
        }
        let ty = world.relations.served_type(node.id)?;
        let known = self.matches.get_or_init(|| vec![Answers::default(); node.graph().len()]);
        let matches = *known[node.id as usize][operation as usize].get_or_init(|| {
            let subject = subject_of_type(world.relations.cluster, node, ty, operation);
            all(self.matching.iter().map(|matching| matching.matches(&subject)))
        });
        all([matches, is_down, self.is_sure.then_some(true)])
    }

    pub(crate) fn is_guard(&self) -> bool {
        matches!(self.kind, CheckKind::Guard(..) | CheckKind::UnreadGuards)
    }

    pub(crate) fn protection(&self) -> Option<&Protection<'a>> {
        match &self.kind {
            CheckKind::Protection(it) => Some(it),
            _ => None,
        }
    }

    /// Whether its answer could depend on an object's labels in this run.
    pub(crate) fn reads_labels(&self, world: &World<'_>) -> bool {
        self.protection().is_none()
            && self.is_in_force(world)
            && self.matching.iter().any(|matching| matching.selects_objects())
    }

    pub(crate) fn selects_namespaces(&self, world: &World<'_>) -> bool {
        self.is_in_force(world)
            && self.matching.iter().any(|matching| matching.selects_namespaces())
    }

    /// Whether it could refuse a request for this object, which the run has removed, in another order.
    pub(super) fn may_refuse(&self, world: &World<'_>, id: Id) -> bool {
        let node = world.relations.node(id);
        match &self.kind {
            CheckKind::ImmortalNamespace => false,
            CheckKind::NamespacesGone(names) => names.contains(node.namespace()),
            CheckKind::Protection(it) => it.concerns(world.relations.cluster, node),
            _ => self.is_in_force(world),
        }
    }

    /// Whether it is a webhook that answers now, and whose server this run has taken.
    pub(crate) fn has_lost_its_server(&self, world: &World<'_>) -> bool {
        self.server.is_some() && self.is_in_force(world)
    }

    fn is_in_force(&self, world: &World<'_>) -> bool {
        self.server.as_ref().is_none_or(|it| it.objects().any(|id| world.is_going(id)))
    }

    /// Its refusal of this operation, as a value that outlives the simulation.
    pub(crate) fn refusal(&self, node: Node<'_>, operation: Operation, is_sure: bool) -> Refusal {
        let by = match self.kind {
            CheckKind::Guard(policy, _) => Refuser::Guard(policy.into()),
            CheckKind::Policy(policy) => Refuser::Policy(policy.into()),
            CheckKind::Protection(ref it) => it.refuser(node),
            CheckKind::UnreadGuards => Refuser::UnreadGuards,
            CheckKind::ImmortalNamespace => Refuser::ImmortalNamespace,
            CheckKind::NamespacesGone(_) => Refuser::NamespaceGone,
            CheckKind::Webhook(Webhook { name, service, .. }, fault) => {
                Refuser::Webhook { name: name.clone(), service: service.clone(), fault }
            }
        };
        Refusal { by, operation, is_sure }
    }
}

impl<'a> World<'a> {
    /// The admission check that refuses this request, and whether that is certain.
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
            .checks_at(id)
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
