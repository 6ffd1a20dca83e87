//! Finalizers whose controllers cannot take them off, or no longer will after the delete.

use std::collections::{BTreeMap, BTreeSet};

use api_types::Name;

use super::{Judge, Takes, Warning};
use crate::{
    builtin::Builtin,
    controllers::{Controller, ControllerState, Inference, Suspect},
    graph::{Id, Node},
    impact::Unchecked,
    simulator::World,
    workloads,
};

/// Objects with finalizers whose likely controller goes, or is out of action already.
pub struct Outlived {
    pub objects: Vec<Id>,
    /// Whether the objects survive the delete, so that only a later delete of them hangs.
    pub survive: bool,
    pub finalizers: BTreeSet<String>,
    pub end: ControllerEnd,
    pub controller: Controller,
    /// What goes with the objects if they are deleted while their controller works.
    pub takes: Takes,
}

/// Why a controller cannot take its finalizer off.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum ControllerEnd {
    Deleted(Id),
    LosesRights(Id),
    /// Its containers keep failing, for this reason.
    Down(Id, &'static str),
    ScaledToZero(Id),
    Gone,
    MayBeGone,
}

impl ControllerEnd {
    /// Whether the controller works until this delete.
    pub fn is_new(self) -> bool {
        matches!(self, Self::Deleted(_) | Self::LosesRights(_))
    }
}

impl<'a> Judge<'_, 'a> {
    pub(super) fn finalizers(&mut self) {
        let (cluster, hits_controller) = (self.cluster, self.may_hit_a_controller());
        let survivors =
            cluster.objects().take_while(|_| hits_controller).filter(|it| !self.goes(it.id));
        let mut groups = BTreeMap::<_, Vec<_>>::new();
        for node in self.going().chain(survivors) {
            for finalizer in cluster.foreign_finalizers(node) {
                let key = (node.resource(), finalizer, node.namespace(), !self.goes(node.id));
                groups.entry(key).or_default().push(node);
            }
        }
        // Rights differ by type and namespace, but one controller gives one warning.
        let (mut found, mut unread) = (BTreeMap::new(), BTreeSet::new());
        for ((_, finalizer, _, survive), objects) in groups {
            let inference = self.controllers.of(objects[0], finalizer);
            unread.extend(
                (inference.controller.state == ControllerState::Unread).then(|| finalizer.into()),
            );
            let Some(end) = self.end(&inference).filter(|end| !survive || end.is_new()) else {
                continue;
            };
            let is_missing = matches!(end, ControllerEnd::Gone | ControllerEnd::MayBeGone);
            let outlived =
                found.entry((end, survive, is_missing.then_some(finalizer))).or_insert_with(|| {
                    let (objects, finalizers, takes) = Default::default();
                    Outlived {
                        objects,
                        survive,
                        finalizers,
                        end,
                        controller: inference.controller.clone(),
                        takes,
                    }
                });
            outlived.objects.extend(objects.iter().map(|it| it.id));
            outlived.finalizers.insert(finalizer.into());
        }
        self.unchecked.extend((!unread.is_empty()).then_some(Unchecked::Controllers(unread)));
        let mut world = None;
        for mut outlived in found.into_values() {
            outlived.objects.sort_unstable();
            outlived.objects.dedup();
            if outlived.end.is_new() {
                let world = world.get_or_insert_with(|| World::new(self.relations));
                outlived.takes = Takes::of(world, &outlived.objects, &mut self.controllers.wants);
                self.reaches_far |=
                    outlived.objects.iter().any(|id| self.relations.tears_down_elsewhere(*id));
            }
            self.warnings.push(Warning::FinalizerOutlivesController(outlived.into()));
        }
    }

    /// Whether the delete takes a workload or a right. If that one's account is bound in the whole
    /// cluster, its finalizers can be in any namespace.
    fn may_hit_a_controller(&mut self) -> bool {
        use Builtin::{
            ClusterRole, ClusterRoleBinding, DaemonSet, Deployment, Pod, Role, RoleBinding,
            ServiceAccount, StatefulSet,
        };
        let (mut has_rights, mut namespaces, mut accounts) = (false, BTreeSet::new(), Vec::new());
        let has_maker = |pod: Node<'_>| {
            pod.references().any(|it| self.cluster.find(&it.uid).is_some_and(|it| self.stays(it)))
        };
        for node in self.going() {
            match self.relations.builtin(node.id) {
                Some(Pod) if has_maker(node) => {}
                Some(Deployment | StatefulSet | DaemonSet | Pod) => {
                    _ = namespaces.insert(node.namespace())
                }
                Some(ServiceAccount) => accounts.push(Name::new(node.namespace(), node.name())),
                Some(Role | RoleBinding | ClusterRole | ClusterRoleBinding) => has_rights = true,
                _ => {}
            }
        }
        let may_hit = has_rights || !namespaces.is_empty() || !accounts.is_empty();
        if may_hit && !self.impact.reaches_far {
            let wants = &mut self.controllers.wants;
            wants.all(ClusterRoleBinding, "");
            for namespace in namespaces {
                workloads::want(self.cluster, namespace, wants);
                let going = workloads::all_in(self.cluster, namespace, wants)
                    .into_iter()
                    .filter(|it| self.impact.dooms(it.node.id));
                accounts.extend(going.map(|it| it.template.account.clone()));
            }
            self.reaches_far |=
                accounts.iter().any(|it| self.cluster.details.rbac.is_bound_everywhere(it));
        }
        may_hit
    }

    /// How the controller ends, unless any workload that could be it goes on working.
    fn end(&self, Inference { controller, suspects }: &Inference<'_>) -> Option<ControllerEnd> {
        let ends: Option<Vec<_>> = suspects.iter().map(|it| self.end_of(it)).collect();
        let end = ends.and_then(|ends| ends.into_iter().min());
        match controller.state {
            ControllerState::None => None,
            ControllerState::Gone => Some(ControllerEnd::Gone),
            // A backup tool that may update everything is not the operator of a custom type.
            ControllerState::Doubtful if !controller.evidence.resource.is_built_in() => {
                Some(ControllerEnd::MayBeGone)
            }
            ControllerState::Outside | ControllerState::Unread => None,
            _ => end,
        }
    }

    fn end_of(&self, Suspect { workload, grants }: &Suspect<'_>) -> Option<ControllerEnd> {
        let (id, account) = (workload.node.id, &workload.template.account);
        let account = self.cluster.graph.named(
            Builtin::ServiceAccount.resource(),
            account.namespace(),
            account.name(),
        );
        let loses_rights = || {
            account.is_some_and(|account| self.goes(account.id))
                || grants.iter().all(|grant| grant.rests_on.iter().any(|uid| self.uid_goes(uid)))
        };
        if workload.is_scaled_to_zero {
            Some(ControllerEnd::ScaledToZero(id))
        } else if let Some(reason) = workload.failure() {
            Some(ControllerEnd::Down(id, reason))
        } else if self.goes(id) {
            Some(ControllerEnd::Deleted(id))
        } else {
            loses_rights().then_some(ControllerEnd::LosesRights(id))
        }
    }
}
