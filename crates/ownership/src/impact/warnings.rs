//! What a delete would break or lose, beyond the objects that it deletes.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use api_types::Name;

use super::{Entry, Impact};
use crate::{
    ClusterState,
    builtin::Builtin,
    controllers::{self, Evidence, Suspect, Updaters},
    graph::{Id, Node},
    simulator::{Life, Relations, World},
    wants::Wants,
};

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Warning {
    /// These objects will wait on a finalizer whose likely controller goes too, or is gone already.
    FinalizerOutlivesController {
        objects: Vec<Id>,
        finalizer: String,
        end: ControllerEnd,
        evidence: Evidence,
    },
    /// A Service goes, or the only `workload` behind it does, and something that needs it stays.
    ServiceLost { service: Name, workload: Option<Id>, user: ServiceUser },
    /// A claim is deleted while a pod that stays still names it.
    InUse { claim: Id, pod: Id },
    /// A claim goes whose volume has the reclaim policy `Delete`.
    VolumeDeleted { claim: Id, volume: Id },
}

impl Warning {
    /// Whether it tells of a loss, which can be just what the user means, and not of a fault.
    pub fn is_loss(&self) -> bool {
        matches!(self, Self::VolumeDeleted { .. })
    }
}

/// Why a controller cannot take its finalizer off.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum ControllerEnd {
    Gone,
    MayBeGone,
    ScaledToZero(Id),
    Deleted(Id),
    LosesRights(Id),
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum ServiceUser {
    /// The kind and name of a webhook configuration, and its webhook that fails closed.
    Webhook { kind: String, configuration: String, name: String },
    /// The conversion webhook of this CRD.
    Conversion(Id),
    /// The APIService of this name.
    Api(String),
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
            let Some(controllers) = controllers::infer(self.cluster, pair, finalizer, wants) else {
                continue;
            };
            // A backup tool that may update everything is not the operator of a custom type.
            let is_doubtful = !controllers.is_likely
                && !resource.is_built_in()
                && !controllers.suspects.is_empty();
            if is_doubtful && controllers.suspects.iter().all(|it| self.end(it).is_none()) {
                let evidence = Evidence::without_manager(objects[0], Updaters::Broad);
                found
                    .entry((finalizer, ControllerEnd::MayBeGone, evidence))
                    .or_default()
                    .extend(objects);
                continue;
            }
            let ends: Option<Vec<_>> = controllers.suspects.iter().map(|it| self.end(it)).collect();
            if let Some(ends) = ends {
                let gone = if controllers.is_complete {
                    ControllerEnd::Gone
                } else {
                    ControllerEnd::MayBeGone
                };
                // A workload that runs now says more than one that is scaled to zero.
                let end =
                    ends.into_iter().min_by_key(|it| matches!(it, ControllerEnd::ScaledToZero(_)));
                let key = (finalizer, end.unwrap_or(gone), controllers.evidence(objects[0]));
                found.entry(key).or_default().extend(objects);
            }
        }
        for ((finalizer, end, evidence), objects) in found {
            let (objects, finalizer) = (objects.iter().map(|it| it.id).collect(), finalizer.into());
            self.warnings.insert(Warning::FinalizerOutlivesController {
                objects,
                finalizer,
                end,
                evidence,
            });
        }
    }

    /// How the workload stops being able to take a finalizer off, if it does.
    fn end(&self, Suspect { node, workload, grants }: &Suspect<'_>) -> Option<ControllerEnd> {
        let (namespace, name) = (workload.account.namespace(), workload.account.name());
        let account = self.cluster.graph.named(Builtin::ServiceAccount.resource(), namespace, name);
        if workload.is_scaled_to_zero {
            Some(ControllerEnd::ScaledToZero(node.id))
        } else if self.goes(node.id) {
            Some(ControllerEnd::Deleted(node.id))
        } else {
            let loses_rights = account.is_some_and(|account| self.goes(account.id))
                || grants.iter().all(|grant| grant.iter().any(|uid| self.uid_goes(uid)));
            loses_rights.then_some(ControllerEnd::LosesRights(node.id))
        }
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
            let (kind, configuration) = (builtin.resource().kind.clone(), name.clone());
            let user = ServiceUser::Webhook { kind, configuration, name: webhook.name.clone() };
            Some((webhook.service.as_ref()?, user, &**uid))
        });
        let conversions = catalog.types().filter_map(|ty| {
            let service = ty.conversion()?;
            let crd = graph.named(Builtin::Crd.resource(), "", &ty.current().to_string())?;
            Some((service, ServiceUser::Conversion(crd.id), crd.uid()))
        });
        let apis = details.api_services.iter();
        let apis = apis.map(|api| (&api.service, ServiceUser::Api(api.name.clone()), &*api.uid));
        for (service, user, uid) in webhooks.chain(conversions).chain(apis) {
            if !hit.contains(service.namespace()) || !self.uid_stays(uid) {
                continue;
            }
            wants.one(Builtin::Service, service.namespace(), service.name());
            Builtin::WORKLOADS.into_iter().for_each(|it| wants.all(it, service.namespace()));
            if let Some(workload) = self.loss_of(service) {
                self.warnings.insert(Warning::ServiceLost {
                    service: service.clone(),
                    workload,
                    user,
                });
            }
        }
    }

    /// Whether the delete leaves a Service with nothing to answer. If the Service itself stays,
    /// this gives the workload behind it.
    fn loss_of(&self, service: &Name) -> Option<Option<Id>> {
        let ClusterState { details, graph, .. } = self.cluster;
        let namespace = service.namespace();
        if self.goes(graph.named(Builtin::Service.resource(), namespace, service.name())?.id) {
            return Some(None);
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
        workloads.first().filter(|_| all_go).map(|first| Some(first.id))
    }

    fn claims(&mut self) {
        let relations = self.relations;
        let is_claim = |id: &Id| relations.builtin(*id) == Some(Builtin::Claim);
        for claim in self.going().map(|node| node.id).filter(is_claim).collect::<Vec<_>>() {
            let stays = |pod: &Id| !self.goes(*pod) && self.world.state(*pod).life == Life::Alive;
            let pod = relations.users(claim).iter().copied().find(stays);
            self.warnings.extend(pod.map(|pod| Warning::InUse { claim, pod }));
            let volume = relations.volume(claim).filter(|it| relations.reclaims(*it));
            self.warnings.extend(volume.map(|volume| Warning::VolumeDeleted { claim, volume }));
        }
    }
}
