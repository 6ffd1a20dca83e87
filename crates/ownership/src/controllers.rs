//! Infers which workload is a finalizer's controller. Kubernetes records no such thing, so the
//! answer is only ever *likely*: it rests on who may update the type, and on names.

mod names;

use std::{collections::BTreeSet, rc::Rc, sync::Arc};

use api_types::{Query, Resource};
use foldhash::HashMap;

use crate::{
    ClusterState,
    builtin::Builtin,
    details::Grant,
    finalizers::is_reserved,
    graph::{Id, Node},
    operators::{self, Runs},
    wants::Wants,
    workloads::{self, Workload},
};

/// What is known of a finalizer's controller.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Controller {
    pub state: ControllerState,
    pub evidence: Evidence,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum ControllerState {
    /// This workload is there.
    Installed(Id),
    /// Its containers keep failing, for this reason.
    Down(Id, &'static str),
    ScaledToZero(Id),
    /// No workload fits, but this controller often runs outside the cluster, or is part of Kubernetes.
    Outside,
    /// What it takes to tell could not be read.
    Unread,
    /// Some workloads have the rights, but nothing else speaks for them.
    Doubtful,
    Gone,
    /// A command sets the finalizer, and no controller ever takes it off.
    None,
}

/// What the search for a finalizer's controller rests on.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Evidence {
    /// The field manager that put the finalizer on, unless that only applies manifests.
    pub manager: Option<String>,
    /// The type of the objects that have the finalizer.
    pub resource: Arc<Resource>,
    /// The name of the likely controller's ServiceAccount.
    pub account: Option<String>,
    /// The other workloads that could be the controller.
    pub candidates: Vec<Id>,
}

pub(crate) struct Inference<'a> {
    pub controller: Controller,
    /// The workloads that fit best.
    pub suspects: Vec<Suspect<'a>>,
}

pub(crate) struct Suspect<'a> {
    pub workload: Workload<'a>,
    /// The rights by which it may update the type.
    pub grants: Vec<Grant<'a>>,
}

/// A type, a finalizer, a field manager, and a namespace if that has bindings of its own for the type.
type Question = (Arc<Resource>, String, Option<String>, String, bool);

/// Answers many questions about one cluster, and works out what they share only once.
pub struct Controllers<'a> {
    cluster: &'a ClusterState,
    pub(crate) wants: Wants,
    answers: HashMap<Question, Rc<Inference<'a>>>,
    /// The answers again, by type, namespace and finalizer, for the next object that shares those.
    by_place: HashMap<(u32, u32, &'a str), Rc<Inference<'a>>>,
    /// By type and finalizer, the object whose field managers stand for those of the others.
    samples: HashMap<(u32, &'a str), Node<'a>>,
    /// The rights to update each type that the ClusterRoleBindings give.
    cluster_grants: HashMap<Arc<Resource>, Vec<Grant<'a>>>,
    /// By namespace, with whether all of them could be read.
    workloads: HashMap<String, (Rc<[Workload<'a>]>, bool)>,
}

impl<'a> Controllers<'a> {
    pub fn new(cluster: &'a ClusterState) -> Self {
        let (wants, answers, by_place, samples, cluster_grants, workloads) = Default::default();
        Self { cluster, wants, answers, by_place, samples, cluster_grants, workloads }
    }

    /// The controller that a finalizer would have on an object of this type in this namespace.
    pub fn lookup(
        &mut self,
        resource: &Arc<Resource>,
        namespace: &str,
        finalizer: &str,
    ) -> Controller {
        self.infer(resource, namespace, finalizer, None).controller.clone()
    }

    /// The reads that could change the answers so far.
    pub fn into_queries(self) -> Vec<Query> {
        self.wants.queries(self.cluster)
    }

    pub(crate) fn of(&mut self, object: Node<'a>, finalizer: &'a str) -> Rc<Inference<'a>> {
        let place = (object.resource_id(), object.namespace_id(), finalizer);
        if let Some(known) = self.by_place.get(&place) {
            return known.clone();
        }
        let wants = &mut self.wants;
        let sample = self.samples.entry((object.resource_id(), finalizer)).or_insert_with(|| {
            wants.add(object.query().metadata());
            object
        });
        let manager =
            self.cluster.details.metadata(sample.uid()).and_then(|it| it.managers.get(finalizer));
        let manager = manager.filter(|name| !names::only_applies(name, object.resource()));
        let inference = self.infer(object.resource(), object.namespace(), finalizer, manager);
        self.by_place.entry(place).or_insert(inference).clone()
    }

    fn infer(
        &mut self,
        resource: &Arc<Resource>,
        namespace: &str,
        finalizer: &str,
        manager: Option<&str>,
    ) -> Rc<Inference<'a>> {
        let details = &self.cluster.details;
        let mut is_complete = self.want(&[Builtin::ClusterRole, Builtin::ClusterRoleBinding], "");
        let mut grants = Vec::new();
        if !namespace.is_empty() {
            is_complete &= self.want(&[Builtin::Role, Builtin::RoleBinding], namespace);
            grants = details.rbac.updaters(resource, namespace);
        }
        let place = if grants.is_empty() { "" } else { namespace };
        let question = (
            resource.clone(),
            finalizer.into(),
            manager.map(String::from),
            place.into(),
            is_complete,
        );
        if let Some(known) = self.answers.get(&question) {
            return known.clone();
        }
        let everywhere = self.cluster_grants.entry(resource.clone());
        grants.extend_from_slice(everywhere.or_insert_with(|| details.rbac.updaters(resource, "")));
        let mut homes = BTreeSet::from_iter(grants.iter().map(|grant| grant.account.namespace()));
        if homes.contains("") {
            homes = [""].into();
        }
        let mut suspects = Vec::new();
        for home in homes {
            let (workloads, is_whole) = self.workloads_in(home);
            is_complete &= is_whole;
            suspects.extend(workloads.iter().filter(|it| it.is_lasting()).filter_map(|workload| {
                let grants = Vec::from_iter(
                    grants.iter().filter(|it| it.is_for(&workload.template.account)).cloned(),
                );
                (!grants.is_empty()).then(|| Suspect { workload: workload.clone(), grants })
            }));
        }
        let inference =
            self.conclude(resource, finalizer, manager, (suspects, &grants), is_complete);
        self.answers.entry(question).or_insert(Rc::new(inference)).clone()
    }

    /// Asks for these types, and returns whether all of their objects have been read.
    fn want(&mut self, builtins: &[Builtin], namespace: &str) -> bool {
        builtins.iter().for_each(|builtin| self.wants.all(*builtin, namespace));
        builtins.iter().all(|builtin| self.cluster.details.covers(*builtin, namespace, None))
    }

    fn workloads_in(&mut self, namespace: &str) -> (Rc<[Workload<'a>]>, bool) {
        let (cluster, wants) = (self.cluster, &mut self.wants);
        let read = || {
            (
                workloads::all_in(cluster, namespace, wants).into(),
                workloads::want(cluster, namespace, wants),
            )
        };
        self.workloads.entry(namespace.into()).or_insert_with(read).clone()
    }

    fn conclude(
        &self,
        resource: &Arc<Resource>,
        finalizer: &str,
        manager: Option<&str>,
        (suspects, grants): (Vec<Suspect<'a>>, &[Grant<'a>]),
        is_complete: bool,
    ) -> Inference<'a> {
        let runs = operators::rule(resource, finalizer).map(|rule| rule.controller);
        let clues = names::Clues::new(resource, finalizer, manager, runs);
        let (mut suspects, is_likely) = clues.best(suspects, grants);
        let is_going = |node: Node<'_>| {
            let namespace =
                self.cluster.graph.named(Builtin::Namespace.resource(), "", node.namespace());
            [Some(node), namespace].into_iter().flatten().any(|it| it.deleted_at().is_some())
        };
        // A workload that is being deleted, with its namespace or by itself, is as good as gone.
        suspects.retain(|it| !is_going(it.workload.node));
        suspects.sort_by_key(|it| (it.workload.is_scaled_to_zero, it.workload.failure().is_some()));
        let likely = suspects.first().map(|it| &it.workload).filter(|_| is_likely);
        let may_be_outside =
            runs.map_or(is_reserved(finalizer), |it| matches!(it, Runs::Anywhere(_)));
        let state = match likely {
            _ if matches!(runs, Some(Runs::Never)) => ControllerState::None,
            Some(it) if it.is_scaled_to_zero => ControllerState::ScaledToZero(it.node.id),
            Some(it) => it.failure().map_or(ControllerState::Installed(it.node.id), |why| {
                ControllerState::Down(it.node.id, why)
            }),
            None if may_be_outside => ControllerState::Outside,
            None if !is_complete => ControllerState::Unread,
            None if suspects.is_empty() => ControllerState::Gone,
            None => ControllerState::Doubtful,
        };
        let evidence = Evidence {
            manager: manager.map(String::from),
            resource: resource.clone(),
            account: likely.map(|it| it.template.account.name().into()),
            candidates: suspects
                .iter()
                .skip(likely.iter().len())
                .map(|it| it.workload.node.id)
                .collect(),
        };
        Inference { controller: Controller { state, evidence }, suspects }
    }
}

impl ControllerState {
    pub fn workload(self) -> Option<Id> {
        match self {
            Self::Installed(id) | Self::Down(id, _) | Self::ScaledToZero(id) => Some(id),
            _ => None,
        }
    }

    /// Whether the finalizer stays on until a person acts.
    pub fn is_out_of_action(self) -> bool {
        matches!(self, Self::Down(..) | Self::ScaledToZero(_) | Self::Gone | Self::None)
    }
}
