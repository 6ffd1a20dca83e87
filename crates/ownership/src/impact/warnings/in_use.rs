//! Objects that are deleted while something that stays still needs them.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::{Judge, Warning};
use crate::{
    builtin::{Builtin, is_in_every_namespace},
    graph::{Id, Node},
    simulator::Life,
    workloads,
};

impl Judge<'_, '_> {
    pub(super) fn in_use(&mut self) {
        use Builtin::{
            Claim, ConfigMap, CronJob, CsiDriver, PriorityClass, Secret, ServiceAccount,
            StorageClass, Volume,
        };
        let (relations, mut users) = (self.relations, BTreeMap::<Id, BTreeSet<Id>>::new());
        let mut needed = HashMap::new();
        for node in self.going() {
            let goes_with_all = relations.namespace(node.id).is_some_and(|it| self.goes(it));
            match relations.builtin(node.id) {
                Some(Claim) => {
                    let stays = |pod: &&Id| {
                        !self.goes(**pod) && self.world.state(**pod).life == Life::Alive
                    };
                    users
                        .entry(node.id)
                        .or_default()
                        .extend(relations.users(node.id).iter().filter(stays));
                }
                _ if goes_with_all || is_in_every_namespace(node.resource(), node.name()) => {}
                Some(
                    builtin @ (Secret | ConfigMap | ServiceAccount | PriorityClass | StorageClass
                    | CsiDriver),
                ) => {
                    needed.insert((builtin, node.namespace(), node.name()), node.id);
                }
                _ => {}
            }
        }
        let mut uses = |builtin: Builtin, name: &str, user: Node<'_>| {
            let namespace = if builtin.resource().namespaced { user.namespace() } else { "" };
            if let Some(object) = needed.get(&(builtin, namespace, name)) {
                users.entry(*object).or_default().insert(user.id);
            }
        };
        let (cluster, mut namespaces) =
            (self.cluster, BTreeSet::from_iter(needed.keys().map(|it| it.1)));
        if namespaces.contains("") {
            namespaces = [""].into();
        }
        for namespace in namespaces {
            let wants = &mut self.controllers.wants;
            workloads::want(cluster, namespace, wants);
            wants.all(CronJob, namespace);
            for workload in workloads::all_in(cluster, namespace, wants) {
                // The pods of a workload that is deleted stay if they are orphaned.
                let pods = workload.pods.iter().map(|(node, pod)| (*node, &*pod.template));
                let survivor = [(workload.node, workload.template)]
                    .into_iter()
                    .chain(pods)
                    .find(|(it, _)| self.stays(*it));
                if let Some((user, template)) = survivor {
                    template.needs.iter().for_each(|(builtin, name)| uses(*builtin, name, user));
                }
            }
        }
        let is_needed = |builtin| needed.keys().any(|it| it.0 == builtin);
        if is_needed(StorageClass) {
            self.controllers.wants.all(Claim, "");
            for (uid, claim) in
                cluster.details.claims.iter().filter(|(_, it)| it.volume_name.is_empty())
            {
                let pair = claim
                    .storage_class_name
                    .as_ref()
                    .zip(cluster.find(uid).filter(|it| self.stays(*it)));
                pair.into_iter().for_each(|(class, user)| uses(StorageClass, class, user));
            }
        }
        if is_needed(CsiDriver) {
            self.controllers.wants.all(Volume, "");
            for (name, volume) in cluster.details.volumes.iter().filter(|(_, it)| it.is_bound) {
                let user =
                    cluster.graph.named(Volume.resource(), "", name).filter(|it| self.stays(*it));
                volume
                    .driver
                    .as_ref()
                    .zip(user)
                    .into_iter()
                    .for_each(|(driver, user)| uses(CsiDriver, driver, user));
            }
        }
        let used = users.into_iter().filter(|(_, users)| !users.is_empty());
        self.warnings.extend(
            used.map(|(object, users)| Warning::InUse { object, users: Vec::from_iter(users) }),
        );
    }
}
