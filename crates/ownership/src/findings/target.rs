//! What the target cluster of a `clusterctl move` lacks for the objects that would arrive.

use std::{collections::BTreeMap, sync::Arc};

use api_types::{Crd, Query, Resource};

use super::{
    Consequence, Fault, Finding,
    controllers::{Held, controller_name, have_controllers},
    hosts,
};
use crate::{
    ClusterState,
    clusterctl::{GROUP, LABEL, MOVE, MOVE_HIERARCHY, Object, is_host},
    finalizers::is_foreign,
    remedy::Remedy,
    snapshot::Seen,
};

#[derive(Debug, Clone)]
pub enum Lack {
    Crd,
    /// The CRD does not serve this version, at which clusterctl writes the objects.
    Version(String),
    /// The CRD has these labels of clusterctl only in the source cluster.
    Labels(Vec<&'static str>),
    /// A Cluster of this name is there already.
    FreeName,
    /// So many hosts would arrive with a reference to a machine.
    Guard {
        hosts: usize,
    },
    Controller {
        finalizer: String,
        /// How many objects would arrive with the finalizer.
        objects: usize,
        /// This is false if the source cluster shows no controller either, so that the controller
        /// may run outside of both.
        is_sure: bool,
    },
}

/// A comparison of two clusters, as far as they have been read.
#[derive(Default)]
pub struct Comparison {
    /// A finding that concerns many objects is on the first of them.
    pub findings: Vec<(Seen, Finding)>,
    /// The reads that could change the findings.
    pub source_wants: Vec<Query>,
    pub target_wants: Vec<Query>,
    /// Whether every question about the target cluster has an answer.
    pub is_complete: bool,
}

/// `moved` are the objects of one namespace that would move. `crds` are those of the target.
pub fn compare(
    moved: &[&Object],
    source: &ClusterState,
    target: &ClusterState,
    crds: &[Arc<Crd>],
) -> Comparison {
    let mut by_type = BTreeMap::<_, Vec<&Object>>::new();
    moved.iter().for_each(|it| by_type.entry(&it.seen.resource).or_default().push(it));
    let mut result = Comparison { is_complete: true, ..Comparison::default() };
    let mut finalizers = BTreeMap::<_, Vec<&Seen>>::new();
    for (resource, objects) in by_type {
        let ours = source.catalog.type_of(resource).and_then(|ty| ty.crd.as_ref());
        if let Some(ours) = ours {
            let theirs = crds.iter().find(|it| it.metadata.name == ours.metadata.name);
            let crd = Seen { resource: Crd::resource(), meta: ours.metadata.clone() };
            lacks_of_crd(ours, theirs).into_iter().for_each(|lack| result.add(&crd, lack));
        }
        if is_host(resource) {
            result.check_guard(target, resource, &objects);
        }
        for object @ Object { seen, .. } in objects {
            if object.is(GROUP, "Cluster") {
                result.check_name(target, seen);
            }
            for finalizer in seen.meta.finalizers.iter().filter(|it| is_foreign(it)) {
                let held = Held { resource, namespace: &seen.meta.namespace, finalizer };
                finalizers.entry(held).or_default().push(seen);
            }
        }
    }
    result.check_controllers(source, target, &finalizers);
    result
}

fn lacks_of_crd(ours: &Crd, theirs: Option<&Arc<Crd>>) -> Vec<Lack> {
    let Some(theirs) = theirs.filter(|it| !it.metadata.is_deleting()) else {
        return vec![Lack::Crd];
    };
    let stored = ours.spec.versions.iter().find(|it| it.storage && !theirs.serves(&it.name));
    let is_lacking = |label: &&str| {
        ours.metadata.labels.contains(label) && !theirs.metadata.labels.contains(label)
    };
    let labels = Vec::from_iter([LABEL, MOVE, MOVE_HIERARCHY].into_iter().filter(is_lacking));
    let labels = (!labels.is_empty()).then_some(Lack::Labels(labels));
    stored.map(|it| Lack::Version(it.name.clone())).into_iter().chain(labels).collect()
}

impl Comparison {
    fn add(&mut self, object: &Seen, lack: Lack) {
        let (consequence, remedy) = match lack {
            Lack::Crd | Lack::Version(_) => (Consequence::MoveStops, Remedy::InstallCrd),
            Lack::Labels(_) => (Consequence::StaysInNextMove, Remedy::CopyCrdLabels),
            Lack::FreeName => (Consequence::ManagedTwice, Remedy::ChooseOneCopy),
            Lack::Guard { .. } => (Consequence::HostGoesWithMachine, Remedy::InstallGuard),
            Lack::Controller { .. } => (Consequence::DeleteHangs, Remedy::InstallController),
        };
        let finding = Finding::on_object(object, Fault::Target(lack), consequence, remedy);
        self.findings.push((object.clone(), finding));
    }

    fn check_guard(&mut self, target: &ClusterState, resource: &Resource, hosts: &[&Object]) {
        let owned =
            Vec::from_iter(hosts.iter().filter(|it| hosts::reference_to_machine(it).is_some()));
        let Some(Object { seen: first, .. }) = owned.first() else { return };
        self.target_wants.extend(hosts::guard_queries());
        match hosts::is_guarded(target, resource, &first.meta.namespace) {
            Some(true) => {}
            Some(false) => self.add(first, Lack::Guard { hosts: owned.len() }),
            None => self.is_complete = false,
        }
    }

    fn check_name(&mut self, target: &ClusterState, cluster: &Seen) {
        let Some(ty) = target.catalog.type_of(&cluster.resource) else { return };
        let (namespace, name) = (&cluster.meta.namespace, &cluster.meta.name);
        self.target_wants.push(Query::all(ty.current(), namespace).metadata());
        if target.graph.named(ty.current(), namespace, name).is_some() {
            self.add(cluster, Lack::FreeName);
        }
    }

    fn check_controllers(
        &mut self,
        source: &ClusterState,
        target: &ClusterState,
        finalizers: &BTreeMap<Held<'_>, Vec<&Seen>>,
    ) {
        let (on_target, wants) = have_controllers(target, finalizers.keys());
        self.target_wants.extend(wants);
        self.is_complete &= !on_target.contains(&None);
        let lacking = finalizers.iter().zip(on_target).filter(|(_, has)| *has == Some(false));
        let lacking = Vec::from_iter(lacking.map(|(entry, _)| entry));
        let (on_source, wants) = have_controllers(source, lacking.iter().map(|(held, _)| *held));
        self.source_wants.extend(wants);
        for ((Held { finalizer, .. }, objects), has) in lacking.into_iter().zip(on_source) {
            let is_sure = has != Some(false) || controller_name(finalizer).is_some();
            let finalizer = finalizer.to_string();
            self.add(objects[0], Lack::Controller { finalizer, objects: objects.len(), is_sure });
        }
    }
}
