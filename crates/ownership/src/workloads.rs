//! What runs in a namespace. A workload is found from its pods too, so a Rollout counts.

use std::collections::{BTreeMap, HashMap};

use api_types::Query;

use crate::{
    ClusterState,
    builtin::Builtin,
    details::{Pod, Template},
    graph::Node,
    wants::Wants,
};

#[derive(Clone)]
pub(crate) struct Workload<'a> {
    /// A Deployment, StatefulSet, DaemonSet or CronJob, any other owner of pods, or a pod by itself.
    pub node: Node<'a>,
    pub template: &'a Template,
    pub is_scaled_to_zero: bool,
    /// Those that have not finished.
    pub pods: Vec<(Node<'a>, &'a Pod)>,
}

impl Workload<'_> {
    /// Why its containers do not run, if none of its pods is ready and one keeps failing.
    pub(crate) fn failure(&self) -> Option<&'static str> {
        let failure = self.pods.iter().find_map(|(_, pod)| pod.failure);
        failure.filter(|_| !self.pods.iter().any(|(_, pod)| pod.is_ready))
    }

    /// Whether it runs all the time, as a controller or a server does.
    pub(crate) fn is_lasting(&self) -> bool {
        self.node.resource().group != "batch"
    }
}

/// Asks for the workloads of a namespace, or of all if it is empty. Returns whether all have been read.
pub(crate) fn want(cluster: &ClusterState, namespace: &str, wants: &mut Wants) -> bool {
    Builtin::WORKLOADS.iter().for_each(|builtin| wants.all(*builtin, namespace));
    Builtin::WORKLOADS.iter().all(|builtin| cluster.details.covers(*builtin, namespace, None))
}

/// The workloads that have been read in a namespace, or in all if it is empty.
pub(crate) fn all_in<'a>(
    cluster: &'a ClusterState,
    namespace: &str,
    wants: &mut Wants,
) -> Vec<Workload<'a>> {
    let details = &cluster.details;
    if namespace.is_empty() {
        let names = BTreeMap::from_iter(
            details.workloads.keys().chain(details.pods_in.keys()).map(|it| (it, ())),
        );
        return names
            .into_keys()
            .filter(|it| !it.is_empty())
            .flat_map(|it| all_in(cluster, it, wants))
            .collect();
    }
    let declared = details.workloads.get(namespace).into_iter().flatten().filter_map(|it| {
        let (node, is_scaled_to_zero) = (cluster.find(&it.uid)?, it.is_scaled_to_zero);
        Some(Workload { node, template: &it.template, is_scaled_to_zero, pods: Vec::new() })
    });
    let mut all = Vec::from_iter(declared);
    let mut places =
        HashMap::<_, _>::from_iter(all.iter().enumerate().map(|(place, it)| (it.node.id, place)));
    for uid in details.pods_in.get(namespace).into_iter().flatten() {
        let pod = &details.pods[uid];
        let Some(node) = cluster.find(uid).filter(|_| !pod.is_finished) else { continue };
        let top = maker(cluster, node, |it| places.contains_key(&it.id), wants);
        let place = *places.entry(top.id).or_insert_with(|| {
            all.push(Workload {
                node: top,
                template: &pod.template,
                is_scaled_to_zero: false,
                pods: Vec::new(),
            });
            all.len() - 1
        });
        all[place].pods.push((node, pod));
    }
    all.sort_by_key(|it| it.node.name());
    all
}

/// The nearest owner of a pod that is more than a ReplicaSet or a Job of another workload.
fn maker<'a>(
    cluster: &'a ClusterState,
    pod: Node<'a>,
    is_known: impl Fn(Node<'_>) -> bool,
    wants: &mut Wants,
) -> Node<'a> {
    let mut node = pod;
    for _ in 0..2 {
        // The kubelet makes the Node the owner of a static pod.
        let Some(reference) = node.references().find(|it| !it.is("", "Node")) else { break };
        let Some(owner) = cluster.find(&reference.uid) else {
            let ty = cluster.catalog.find(reference.group(), &reference.kind);
            ty.inspect(|ty| {
                wants.add(Query::one(ty.current(), pod.namespace(), &reference.name).metadata())
            });
            break;
        };
        node = owner;
        if is_known(node) || !["ReplicaSet", "Job"].contains(&&*node.resource().kind) {
            break;
        }
    }
    node
}
