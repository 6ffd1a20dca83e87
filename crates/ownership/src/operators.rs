//! What operators do on a delete. Each product has a file of [`Rule`]s, one for each of its
//! finalizers. A rule says, from an object's own fields, what the controller deletes, waits for,
//! needs and destroys outside the cluster. The simulator plays the result like the garbage collector.

mod argo_cd;
mod cloudnative_pg;
mod cluster_api;
mod context;
mod crossplane;
pub(crate) mod deleters;
mod flux;
pub mod helm;
mod hypershift;
mod kinship;
mod kubernetes;
mod metal3;
mod vm_operator;

use std::collections::BTreeSet;

use api_types::{Name, Propagation, Resource};
pub(crate) use cloudnative_pg::companions;
pub(crate) use cluster_api::only_adopts;
pub(crate) use context::Context;
pub(crate) use metal3::DETACHED;
use serde_json::Value;

use crate::{
    graph::{Id, Node},
    wants::Read,
};

const PRODUCTS: [&[Rule]; 10] = [
    argo_cd::RULES,
    cloudnative_pg::RULES,
    cluster_api::RULES,
    crossplane::RULES,
    flux::RULES,
    hypershift::RULES,
    kinship::RULES,
    kubernetes::RULES,
    metal3::RULES,
    vm_operator::RULES,
];

/// The annotations that any rule reads, by the start of their keys.
const ANNOTATIONS: &[&str] = &[
    cluster_api::HOOKS[0],
    cluster_api::HOOKS[1],
    "argocd.argoproj.io/",
    DETACHED,
    "crossplane.io/external-name",
    helm::RESOURCE_POLICY,
    "kustomize.toolkit.fluxcd.io/",
    "meta.helm.sh/",
    hypershift::KEEPS_NAMESPACE,
    hypershift::NODE_POOL,
    vm_operator::KEEPS_MACHINE,
];

/// The labels that any rule reads, by the start of their keys.
const LABELS: &[&str] = &[
    "app.kubernetes.io/instance",
    "argocd.argoproj.io/",
    "cluster.x-k8s.io/",
    "helm.toolkit.fluxcd.io/",
    hypershift::NODE_POOL,
    "kustomize.toolkit.fluxcd.io/",
    "name",
];

/// What the controller of one finalizer does.
pub(crate) struct Rule {
    /// The API group and the kind of the objects. `*` stands for any.
    pub of: (&'static str, &'static str),
    /// The API versions whose fields the rule knows. None means that it reads no field.
    pub versions: &'static [&'static str],
    /// A `*` at the end stands for any text.
    pub finalizers: &'static [&'static str],
    pub controller: Runs,
    /// The JSON Pointers of the fields that it reads.
    pub fields: &'static [&'static str],
    /// The long lists among those, each with the keys that it reads of an entry. An entry is kept as
    /// the array of their values, so that no key is stored.
    pub tables: &'static [(&'static str, &'static [&'static str])],
    pub teardown: for<'a> fn(&mut Context<'a>, Node<'a>, &str, &mut Teardown),
    /// The objects that a living object of this type makes again if they are deleted.
    pub recreates: Option<for<'a> fn(&mut Context<'a>, Node<'a>) -> Vec<Id>>,
}

impl Rule {
    /// The rule of a finalizer whose controller touches nothing else.
    const PLAIN: Self = Self {
        of: ("*", "*"),
        versions: &[],
        finalizers: &[],
        controller: Runs::As(&[]),
        fields: &[],
        tables: &[],
        teardown: |_, _, _, _| {},
        recreates: None,
    };

    pub(crate) fn is_for(&self, resource: &Resource) -> bool {
        ["*", &resource.group].contains(&self.of.0) && ["*", &resource.kind].contains(&self.of.1)
    }

    fn has(&self, finalizer: &str) -> bool {
        let matches = |it: &&str| {
            it.strip_suffix('*').map_or(*it == finalizer, |start| finalizer.starts_with(start))
        };
        self.finalizers.iter().any(matches)
    }
}

/// Where a finalizer's controller runs, with parts of the usual names of its workload or image.
#[derive(Clone, Copy)]
pub(crate) enum Runs {
    As(&'static [&'static str]),
    /// No workload with another name can be this controller.
    Only(&'static [&'static str]),
    /// It may also run outside the cluster, as on a managed control plane.
    Anywhere(&'static [&'static str]),
    /// A command sets the finalizer, and no controller takes it off.
    Never,
}

impl Runs {
    pub(crate) fn names(self) -> &'static [&'static str] {
        match self {
            Self::As(names) | Self::Only(names) | Self::Anywhere(names) => names,
            Self::Never => &[],
        }
    }
}

/// What the controllers of one object's finalizers do once it is deleted.
#[derive(Default)]
pub(crate) struct Teardown {
    pub deletes: Vec<Id>,
    /// The policy of those deletes, if it is not `Background`.
    pub policy: Option<Propagation>,
    /// The objects that must be gone before the finalizers come off.
    pub waits_for: Vec<Id>,
    /// Those of `deletes` that have to wait their turn. Each group is deleted once the groups
    /// before it, and all the rest of `waits_for`, are gone.
    pub later: Vec<Vec<Id>>,
    /// The object whose own teardown takes one of this object's finalizers off.
    pub follows: Option<Id>,
    /// The dependents from which it removes their references to the object.
    pub releases: Vec<Id>,
    /// Whether it does so only under a setting of the controller, which Kinship cannot see.
    pub is_release_unsure: bool,
    /// Once this object is gone, it takes its finalizer off and deletes nothing.
    pub gives_up_without: Option<Id>,
    /// The objects from which it learns what to delete. Once all are gone, it deletes only `regardless`.
    pub records: Vec<Id>,
    pub regardless: Vec<Id>,
    /// The types of the dependents to which it gives their references back when they are orphaned.
    pub readopts: Option<fn(&Resource) -> bool>,
    /// The objects without which it cannot work.
    pub needs: Vec<Id>,
    /// It creates objects beside the one that it tears down, which a terminating namespace refuses.
    pub needs_live_namespace: bool,
    /// It ends in a terminating namespace too, but only after its controller has backed off for minutes.
    pub prefers_live_namespace: bool,
    pub blocker: Option<Blocker>,
    /// It sends its deletes before it meets its blocker.
    pub starts_despite_blocker: bool,
    pub destroys: Vec<Destruction>,
    /// The finalizers whose rules could not be applied, each with the cause.
    pub doubts: Vec<(String, Doubt)>,
    /// The reads on which all this rests.
    pub reads: Vec<Read>,
}

impl Teardown {
    /// Whether it waits for objects that are not its own to delete.
    pub(crate) fn only_waits(&self) -> bool {
        self.follows.is_some() || self.deletes.is_empty() && !self.waits_for.is_empty()
    }

    pub(crate) fn is_later(&self, id: Id) -> bool {
        self.later.iter().any(|group| group.binary_search(&id).is_ok())
    }

    /// Deletes these objects, and keeps the finalizer on until they are gone.
    fn delete_and_wait<'a>(&mut self, objects: impl IntoIterator<Item = Node<'a>>) {
        for object in objects {
            self.deletes.push(object.id);
            self.waits_for.push(object.id);
        }
    }

    /// Like [`Teardown::delete_and_wait`], once all that was named before is gone.
    fn then_delete_and_wait<'a>(&mut self, objects: impl IntoIterator<Item = Node<'a>>) {
        let first = self.deletes.len();
        self.delete_and_wait(objects);
        let group = BTreeSet::from_iter(self.deletes[first..].iter().copied());
        self.later.extend((!group.is_empty()).then(|| Vec::from_iter(group)));
    }

    fn doubt(&mut self, finalizer: &str, doubt: Doubt) {
        self.doubts.push((finalizer.into(), doubt));
    }
}

/// Why a controller leaves its finalizer on although it runs.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Blocker {
    /// This object is paused by this annotation, or else by `spec.paused`.
    Paused(Id, Option<String>),
    /// This host has the annotation that detaches it from the bare-metal operator.
    Detached(Id),
    /// The controller needs the object of this kind and name, which does not exist.
    Missing(String, Name),
    /// Argo CD waits for a person to confirm the deletion of this object.
    Unconfirmed(Id),
    NamespaceTerminating,
    /// No controller takes this finalizer off.
    NoController(String),
}

/// What is lost outside the cluster.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Destruction {
    /// This BareMetalHost is deprovisioned.
    Host(Id),
    /// Things of one kind, by their names there.
    External(External, Vec<String>),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum External {
    LoadBalancer,
    Database,
    VirtualMachine,
    HostedCluster,
    /// Whatever a Crossplane provider manages, such as a bucket.
    ManagedResource,
    /// An object in another cluster.
    RemoteObject,
}

/// Why Kinship cannot say what a finalizer's controller does.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Doubt {
    NoRules,
    /// There are no rules, and the name is in a domain of Kubernetes, whose release may be newer
    /// than the model.
    Reserved,
    /// The object is served at this API version, which the rule does not know.
    UnknownVersion(String),
    /// The field at this JSON Pointer is missing, or has a value that the rule does not know.
    UnknownValue(&'static str),
    /// The object's list of what it manages is older than its `spec`.
    StaleInventory,
    /// The controller waits until some other controller has removed this annotation.
    Hook(String),
    /// An object has the annotation with which Helm keeps it, but the chart may not have put it there.
    KeptByAnnotation,
    /// The object, or something that it lists, could not be read.
    Unread,
}

fn rules() -> impl Iterator<Item = &'static Rule> {
    PRODUCTS.into_iter().flatten()
}

pub(crate) fn rule(resource: &Resource, finalizer: &str) -> Option<&'static Rule> {
    rules().find(|rule| rule.has(finalizer) && rule.is_for(resource))
}

/// The rules of the types whose objects make others again.
pub(crate) fn recreators() -> impl Iterator<Item = &'static Rule> {
    rules().filter(|rule| rule.recreates.is_some())
}

/// Whether an object of this type lists the objects that it has applied.
pub(crate) fn has_inventory(resource: &Resource) -> bool {
    rules().any(|rule| !rule.tables.is_empty() && rule.is_for(resource))
}

/// The names of the programs that are known to be a particular controller, or no controller.
pub(crate) fn controller_names() -> impl Iterator<Item = &'static [&'static str]> {
    rules().map(|rule| rule.controller.names()).chain([flux::SIBLINGS, argo_cd::SIBLINGS])
}

pub(crate) fn reads_label(key: &str) -> bool {
    LABELS.iter().any(|start| key.starts_with(start))
}

pub(crate) fn reads_annotation(key: &str) -> bool {
    ANNOTATIONS.iter().any(|start| key.starts_with(start))
}

/// The JSON Pointers of the fields that any rule reads of an object with these finalizers.
pub(crate) fn pointers(
    resource: &Resource,
    finalizers: &[impl AsRef<str>],
) -> impl Iterator<Item = &'static str> {
    let applies = |rule: &&Rule| {
        rule.is_for(resource)
            && (rule.of.1 != "*" || finalizers.iter().any(|it| rule.has(it.as_ref())))
    };
    rules().filter(applies).flat_map(|rule| rule.fields).copied()
}

/// The fields of a whole object that any rule reads.
pub(crate) fn fields_of(resource: &Resource, mut object: Value) -> Vec<(&'static str, Value)> {
    let finalizers = object["metadata"]["finalizers"].as_array().into_iter().flatten();
    let finalizers = Vec::from_iter(finalizers.filter_map(Value::as_str));
    let mut all = Vec::from_iter(pointers(resource, &finalizers));
    all.sort_unstable();
    all.dedup();
    for (pointer, keys) in rules().filter(|it| it.is_for(resource)).flat_map(|it| it.tables) {
        for entry in object.pointer_mut(pointer).and_then(Value::as_array_mut).into_iter().flatten()
        {
            let take = |key: &&str| entry.get_mut(key).map(Value::take).unwrap_or_default();
            *entry = keys.iter().map(take).collect();
        }
    }
    // An inventory can be large, so each field is moved. One that is inside another is copied first.
    let take = |pointer: &&'static str| {
        let is_inner = all.iter().any(|outer| outer != pointer && pointer.starts_with(outer));
        let value = object.pointer_mut(pointer)?;
        Some((*pointer, if is_inner { value.clone() } else { value.take() }))
    };
    all.iter().rev().filter_map(take).collect()
}

/// What the known controllers do when this object is deleted, if it has any of their finalizers.
pub(crate) fn teardown<'a>(context: &mut Context<'a>, object: Node<'a>) -> Option<Teardown> {
    let mut all = None;
    for finalizer in object.finalizers() {
        let Some(rule) = rule(object.resource(), finalizer) else { continue };
        let (teardown, version) =
            (all.get_or_insert_with(Teardown::default), &object.resource().version);
        if !rule.versions.is_empty() && !rule.versions.contains(&&**version) {
            teardown.doubt(finalizer, Doubt::UnknownVersion(version.clone()));
        } else if rule.fields.is_empty() || context.read(object) {
            (rule.teardown)(context, object, finalizer, teardown);
        }
        if matches!(rule.controller, Runs::Never) {
            teardown.blocker.get_or_insert(Blocker::NoController(finalizer.clone()));
        }
        if !context.take_reads(&mut teardown.reads) {
            teardown.doubt(finalizer, Doubt::Unread);
        }
    }
    let mut teardown = all?;
    for ids in [&mut teardown.deletes, &mut teardown.waits_for] {
        ids.sort_unstable();
        ids.dedup();
        ids.retain(|id| *id != object.id);
    }
    Some(teardown)
}
