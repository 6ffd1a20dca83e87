//! What a delete would break or lose, beyond the objects that it deletes.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use serde::Serialize;
use vocabulary::{Name, text::count};

use super::{Entry, Impact};
use crate::{
    ClusterState,
    builtin::{Builtin, is_kubernetes_own},
    graph::{Id, Node},
    operators::{self, Suspect},
    simulator::{Life, Relations, World},
    wants::Wants,
};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[non_exhaustive]
pub enum Reason {
    /// An object will wait on a finalizer whose likely controller goes too, or is gone already.
    FinalizerOutlivesController,
    /// A Service or its workload goes, and a fail-closed webhook that needs it stays.
    WebhookOutlivesService,
    /// The same of an APIService.
    #[serde(rename = "APIServiceOutlivesService")]
    ApiServiceOutlivesService,
    /// A claim is deleted while a pod that stays still names it.
    InUse,
    /// A claim goes whose volume has the reclaim policy `Delete`.
    VolumeDeleted,
}

impl std::fmt::Display for Reason {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[non_exhaustive]
pub struct Warning {
    pub reason: Reason,
    pub message: String,
    /// What to do first, as a sentence.
    pub remedy: String,
}

struct Judge<'a> {
    cluster: &'a ClusterState,
    relations: &'a Relations<'a>,
    world: &'a World<'a>,
    impact: &'a Impact,
    warnings: BTreeSet<Warning>,
}

pub(super) fn of(world: &World<'_>, impact: &Impact, wants: &mut Wants) -> Vec<Warning> {
    let (relations, cluster) = (world.relations, world.relations.cluster);
    let mut judge = Judge { cluster, relations, world, impact, warnings: BTreeSet::new() };
    judge.finalizers(wants);
    judge.services(wants);
    judge.claims();
    judge.warnings.into_iter().collect()
}

impl<'a> Judge<'a> {
    fn warn(&mut self, reason: Reason, message: String, remedy: String) {
        self.warnings.insert(Warning { reason, message, remedy });
    }

    /// Whether the delete may make it terminate.
    fn goes(&self, id: Id) -> bool {
        self.impact.entry(id).is_some_and(Entry::is_doomed)
    }

    fn uid_goes(&self, uid: &str) -> bool {
        self.cluster.find(uid).is_some_and(|node| self.goes(node.id))
    }

    fn uid_stays(&self, uid: &str) -> bool {
        let entry = self.cluster.find(uid).and_then(|node| self.impact.entry(node.id));
        !entry.is_some_and(|entry| entry.must_go)
    }

    fn going(&self) -> impl Iterator<Item = Node<'a>> {
        let entries = self.impact.entries.iter().filter(|entry| entry.is_doomed());
        entries.map(|entry| self.relations.node(entry.id))
    }

    fn finalizers(&mut self, wants: &mut Wants) {
        let (mut groups, mut samples) = (BTreeMap::<_, Vec<_>>::new(), HashMap::new());
        for node in self.going() {
            for finalizer in self.cluster.foreign_finalizers(node) {
                samples.entry((node.resource(), finalizer)).or_insert(node);
                groups
                    .entry((node.resource(), finalizer, node.namespace()))
                    .or_default()
                    .push(node);
            }
        }
        // Rights differ by namespace, but one operator's objects are told once.
        let mut found = BTreeMap::<_, Vec<_>>::new();
        for ((resource, finalizer, _), objects) in groups {
            let pair = (objects[0], samples[&(resource, finalizer)]);
            let Some(controllers) = operators::infer(self.cluster, pair, finalizer, wants) else {
                continue;
            };
            // A backup tool that may update everything is not the operator of a custom type.
            let is_doubtful = !controllers.is_likely
                && !is_kubernetes_own(resource)
                && !controllers.suspects.is_empty();
            if is_doubtful && controllers.suspects.iter().all(|it| self.end(it).is_none()) {
                let evidence = format!("only workloads with broad rights may update {resource}");
                let key = (finalizer, " may be gone already".to_owned(), evidence, true);
                found.entry(key).or_default().extend(objects);
                continue;
            }
            let ends: Option<Vec<_>> = controllers.suspects.iter().map(|it| self.end(it)).collect();
            if let Some(ends) = ends {
                let is_gone = controllers.suspects.iter().all(|it| it.workload.is_scaled_to_zero);
                let gone = if controllers.is_complete {
                    " is gone already"
                } else {
                    " may be gone already"
                };
                let end = ends.into_iter().next().unwrap_or_else(|| gone.into());
                let key = (finalizer, end, controllers.evidence(objects[0]), is_gone);
                found.entry(key).or_default().extend(objects);
            }
        }
        for ((finalizer, end, evidence, is_gone), objects) in found {
            let (first, others) = (objects[0], objects.len() - 1);
            let who = match others {
                0 => first.to_string(),
                _ => format!("{first} and {} of its kind", count(others, "other")),
            };
            let message = format!(
                "{who} will wait on the finalizer {finalizer}, whose likely controller{end} ({evidence})"
            );
            let remedy = match is_gone {
                true => "Make sure that the controller runs before you delete.".into(),
                false => format!("Delete {who} first, and wait until that has finished."),
            };
            self.warn(Reason::FinalizerOutlivesController, message, remedy);
        }
    }

    /// How the workload stops being able to take a finalizer off, if it does.
    fn end(&self, Suspect { node, workload, grants }: &Suspect<'_>) -> Option<String> {
        let (namespace, name) = (workload.account.namespace(), workload.account.name());
        let account = self.cluster.graph.named(Builtin::ServiceAccount.resource(), namespace, name);
        let how = if workload.is_scaled_to_zero {
            "is scaled to zero"
        } else if self.goes(node.id) {
            "goes in the same delete"
        } else if account.is_some_and(|account| self.goes(account.id))
            || grants.iter().all(|grant| grant.iter().any(|uid| self.uid_goes(uid)))
        {
            "loses its rights in the same delete"
        } else {
            return None;
        };
        Some(format!(", {node}, {how}"))
    }

    fn services(&mut self, wants: &mut Wants) {
        let serves = |node: &Node<'_>| {
            let builtin = self.relations.builtin(node.id);
            builtin.is_some_and(|it| it == Builtin::Service || Builtin::WORKLOADS.contains(&it))
        };
        let hit: BTreeSet<_> = self.going().filter(serves).map(Node::namespace).collect();
        if hit.is_empty() {
            return;
        }
        wants.all(Builtin::ApiService, "");
        let ClusterState { details, catalog, graph, .. } = self.cluster;
        let webhooks = details.webhooks.iter().filter_map(|webhook| {
            let (builtin, name, uid) = &webhook.configuration;
            let user = format!("{} {name}", builtin.resource().kind);
            let harm =
                format!("its webhook {} then refuses every request that it matches", webhook.name);
            Some((Reason::WebhookOutlivesService, webhook.service.as_ref()?, user, &**uid, harm))
        });
        let conversions = catalog.types().filter_map(|ty| {
            let (service, name) = (ty.conversion()?, ty.current().to_string());
            let crd = graph.named(Builtin::Crd.resource(), "", &name)?;
            let harm = "its objects then cannot be converted between versions, which can stall the \
                        garbage collector";
            Some((Reason::WebhookOutlivesService, service, crd.to_string(), crd.uid(), harm.into()))
        });
        let apis = details.api_services.iter().map(|api| {
            let harm = "discovery then fails, and no namespace can finish terminating".into();
            let user = format!("APIService {}", api.name);
            (Reason::ApiServiceOutlivesService, &api.service, user, &*api.uid, harm)
        });
        for (reason, service, user, uid, harm) in webhooks.chain(conversions).chain(apis) {
            if !hit.contains(service.namespace()) || !self.uid_stays(uid) {
                continue;
            }
            wants.one(Builtin::Service, service.namespace(), service.name());
            Builtin::WORKLOADS.into_iter().for_each(|it| wants.all(it, service.namespace()));
            if let Some(loss) = self.loss_of(service) {
                let message = format!("{loss}, and {user} stays: {harm}");
                self.warn(reason, message, format!("Remove {user} first, or point it elsewhere."));
            }
        }
    }

    /// How the delete leaves a Service with nothing to answer, if it does.
    fn loss_of(&self, service: &Name) -> Option<String> {
        let ClusterState { details, graph, .. } = self.cluster;
        let namespace = service.namespace();
        if self.goes(graph.named(Builtin::Service.resource(), namespace, service.name())?.id) {
            return Some(format!("the Service {service} is deleted"));
        }
        let found = details.services.get(service)?;
        let mut pods = details
            .pods
            .iter()
            .filter(|(_, it)| it.namespace == namespace && found.selects(&it.labels));
        let workloads = details.workloads.iter().filter(|it| {
            it.account.namespace() == namespace
                && found.selects(&it.labels)
                && !it.is_scaled_to_zero
        });
        let workloads: Vec<_> = workloads.filter_map(|it| self.cluster.find(&it.uid)).collect();
        let all_go =
            workloads.iter().all(|it| self.goes(it.id)) && pods.all(|(uid, _)| self.uid_goes(uid));
        let first = workloads.first().filter(|_| all_go)?;
        Some(format!("{first}, which is behind the Service {service}, is deleted"))
    }

    fn claims(&mut self) {
        let relations = self.relations;
        let is_claim = |node: &Node<'_>| relations.builtin(node.id) == Some(Builtin::Claim);
        for claim in self.going().filter(is_claim).collect::<Vec<_>>() {
            let stays =
                |pod: &&Id| !self.goes(**pod) && self.world.state(**pod).life == Life::Alive;
            if let Some(pod) =
                relations.users(claim.id).iter().find(stays).map(|pod| relations.node(*pod))
            {
                let message =
                    format!("{claim} is deleted while {pod}, which stays, still names it");
                self.warn(Reason::InUse, message, format!("Delete {pod}, or what runs it, first."));
            }
            if let Some(volume) = relations.volume(claim.id).filter(|it| relations.reclaims(*it)) {
                let volume = relations.node(volume);
                let message = format!(
                    "{claim} goes, and its data with it: {volume} has the reclaim policy Delete"
                );
                let remedy = format!(
                    "To keep the data, set the reclaim policy of {volume} to Retain first."
                );
                self.warn(Reason::VolumeDeleted, message, remedy);
            }
        }
    }
}
