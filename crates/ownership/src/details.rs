//! The few facts that take more than an object's compact record. They are read on demand, for the
//! objects in question alone. No Secret is ever read whole.

mod admission;
mod custom;
mod pods;
mod rbac;
mod services;
mod storage;

use std::{collections::BTreeMap, sync::Arc};

pub(crate) use admission::{ApiService, Webhook};
use api_types::{Condition, Error, Meta, Name, Pairs, Query, Resource, Result};
use foldhash::{HashMap, HashSet};
pub use pods::NodeFault;
pub(crate) use pods::{Pod, Template, Workload};
pub(crate) use rbac::{Grant, Rbac};
use serde::{Deserialize, de::DeserializeOwned};
pub(crate) use services::Service;
pub use services::ServiceFault;
pub(crate) use storage::{Attachment, Claim, Reclaim, Volume};

use crate::{
    builtin::Builtin,
    graph::Coverage,
    guard::{self, BindingSpec, PolicySpec},
    protection::LienSet,
    snapshot::FieldManager,
};

/// On a token Secret, the name of its ServiceAccount.
pub(crate) const TOKEN_OF: &str = "kubernetes.io/service-account.name";

#[derive(Default)]
pub struct Details {
    covered: Coverage,
    /// The lists of which a dump has some objects, and may lack others.
    covered_in_part: Coverage,
    /// The UIDs of the whole objects that have been added.
    added: HashSet<String>,
    /// By UID.
    pub(crate) metadata: HashMap<String, Metadata>,
    pub(crate) namespaces: HashMap<String, Namespace>,
    nodes: HashMap<String, pods::Node>,
    /// By UID.
    pub(crate) pods: HashMap<String, Pod>,
    /// The UIDs of the pods in each namespace.
    pub(crate) pods_in: HashMap<String, Vec<String>>,
    /// By namespace.
    pub(crate) workloads: HashMap<String, Vec<Workload>>,
    /// Each distinct template once, as the pods of one workload share theirs.
    templates: HashSet<Arc<Template>>,
    pub(crate) services: HashMap<Name, Service>,
    /// Whether each Service has a ready endpoint.
    endpoints: HashMap<Name, bool>,
    /// By UID.
    pub(crate) claims: HashMap<String, Claim>,
    /// By name.
    pub(crate) volumes: HashMap<String, Volume>,
    /// By the name of their volume.
    pub(crate) attachments: HashMap<String, Vec<Attachment>>,
    pub(crate) webhooks: Vec<Webhook>,
    pub(crate) api_services: Vec<ApiService>,
    pub(crate) policies: Vec<Specified<PolicySpec>>,
    pub(crate) bindings: Vec<Specified<BindingSpec>>,
    pub(crate) lien_sets: Vec<LienSet>,
    pub(crate) rbac: Rbac,
    /// By UID.
    pub(crate) customs: HashMap<String, custom::Custom>,
    /// The last Event about each UID.
    pub(crate) events: HashMap<String, (jiff::Timestamp, String)>,
}

/// What the compact record leaves out of an object's metadata.
pub(crate) struct Metadata {
    pub labels: Pairs,
    /// The field manager that put each finalizer on.
    pub managers: Pairs,
    /// The one that wrote each reference, by the owner's UID.
    pub writers: BTreeMap<String, FieldManager>,
    /// Only those that [`Details::reads_annotation`] accepts.
    pub annotations: Pairs,
}

impl Metadata {
    pub(crate) fn is_ignored(&self) -> bool {
        self.annotations.get(api_types::IGNORE) == Some("true")
    }
}

/// The parts of an object that are wanted.
#[derive(Deserialize)]
#[serde(bound = "S: DeserializeOwned + Default, T: DeserializeOwned + Default")]
pub(crate) struct Specified<S, T = serde::de::IgnoredAny> {
    pub metadata: Meta,
    #[serde(default)]
    pub spec: S,
    #[serde(default)]
    pub status: T,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(crate) struct Conditions {
    pub conditions: Vec<Condition>,
}

pub(crate) struct Namespace {
    pub labels: Pairs,
    /// Its `spec.finalizers`.
    pub finalizers: Vec<String>,
    /// What its conditions say has failed in the deletion of its content, and what is left of that.
    pub failure: String,
    pub remains: String,
}

impl Details {
    /// Whether the model ever asks for a whole object of this type.
    pub fn reads_whole(resource: &Resource) -> bool {
        match Builtin::of(resource) {
            Some(
                Builtin::Crd
                | Builtin::Secret
                | Builtin::ConfigMap
                | Builtin::ServiceAccount
                | Builtin::ReplicaSet
                | Builtin::PriorityClass
                | Builtin::StorageClass
                | Builtin::CsiDriver,
            ) => false,
            Some(_) => true,
            None => !resource.is_built_in(),
        }
    }

    pub fn reads_annotation(key: &str) -> bool {
        key.starts_with("kinship.dev/")
            || key.ends_with("/paused")
            || [TOKEN_OF, crate::clusterctl::DELETE_FOR_MOVE].contains(&key)
            || crate::operators::reads_annotation(key)
    }

    /// Takes what the model needs from a whole object, in JSON.
    pub fn add(&mut self, resource: &Resource, uid: &str, json: &[u8]) -> Result<()> {
        #[derive(Default, Deserialize)]
        #[serde(default)]
        struct NamespaceSpec {
            finalizers: Vec<String>,
        }
        if !self.added.insert(uid.into()) {
            return Ok(());
        }
        if LienSet::is(resource) {
            self.lien_sets.push(parse(json)?);
            return Ok(());
        }
        let Some(builtin) = Builtin::of(resource) else {
            return self.add_custom(resource, uid, json);
        };
        match builtin {
            Builtin::Namespace => {
                let Specified::<NamespaceSpec, Conditions> { metadata, spec, status } =
                    parse(json)?;
                let says = |r#type| {
                    let condition =
                        Condition::find(&status.conditions, r#type).filter(|it| it.is_true());
                    condition.map(|it| it.message.clone()).unwrap_or_default()
                };
                let namespace = Namespace {
                    labels: metadata.labels,
                    finalizers: spec.finalizers,
                    failure: says("NamespaceDeletionContentFailure"),
                    remains: says("NamespaceContentRemaining"),
                };
                self.namespaces.insert(metadata.name, namespace);
            }
            Builtin::Node => self.add_node(json)?,
            Builtin::Event => self.add_event(json)?,
            Builtin::Pod => self.add_pod(json)?,
            Builtin::Deployment | Builtin::StatefulSet | Builtin::DaemonSet | Builtin::CronJob => {
                self.add_workload(json)?;
            }
            Builtin::Service => self.add_service(json)?,
            Builtin::EndpointSlice => self.add_endpoints(json)?,
            Builtin::Claim => self.add_claim(json)?,
            Builtin::Volume => self.add_volume(json)?,
            Builtin::ValidatingWebhooks | Builtin::MutatingWebhooks => {
                self.add_webhooks(builtin, json)?;
            }
            Builtin::ApiService => self.add_api_service(json)?,
            Builtin::Policy => self.policies.push(parse(json)?),
            Builtin::PolicyBinding => self.bindings.push(parse(json)?),
            Builtin::Role | Builtin::ClusterRole => self.rbac.add_role(json)?,
            Builtin::RoleBinding | Builtin::ClusterRoleBinding => self.rbac.add_binding(json)?,
            Builtin::VolumeAttachment => self.add_attachment(json)?,
            _ => {}
        }
        Ok(())
    }

    /// Takes an object's whole metadata, the field manager that put each finalizer on, and the one
    /// that wrote each reference.
    pub fn add_metadata(
        &mut self,
        meta: &Meta,
        managers: Pairs,
        writers: Vec<Option<FieldManager>>,
    ) {
        let writers = meta.owner_references.iter().zip(writers);
        let annotations = meta.annotations.iter().filter(|(key, _)| Self::reads_annotation(key));
        let metadata = Metadata {
            labels: meta.labels.clone(),
            managers,
            writers: writers
                .filter_map(|(reference, writer)| Some((reference.uid.clone(), writer?)))
                .collect(),
            annotations: annotations.collect(),
        };
        self.metadata.insert(meta.uid.clone(), metadata);
    }

    /// Whether any policy is labelled as a guard of this resource, sound or not. `--collect` leaves
    /// such a resource alone.
    pub(crate) fn has_guard_for(&self, resource: &Resource) -> bool {
        let names = guard::label_values(resource);
        let mut labels = self.policies.iter().filter_map(|it| it.metadata.labels.get(guard::LABEL));
        labels.any(|label| names.iter().any(|name| name == label))
    }

    /// Records that every whole object which this query finds has been added.
    pub fn cover(&mut self, query: &Query) {
        self.covered.add(query);
    }

    /// Records that some of them have, and that no more can be read.
    pub fn cover_in_part(&mut self, query: &Query) {
        self.covered_in_part.add(query);
    }

    /// Whether this query was answered, though perhaps by a dump that has only some of its objects.
    pub(crate) fn has_asked(&self, query: &Query) -> bool {
        self.has(query) || self.covered_in_part.has(query)
    }

    /// Whether an object that is not among the details does not exist.
    pub(crate) fn covers(&self, builtin: Builtin, namespace: &str, name: Option<&str>) -> bool {
        let all = Query::all(builtin.resource(), namespace);
        self.has(&Query { name: name.map(String::from), ..all })
    }

    pub(crate) fn has(&self, query: &Query) -> bool {
        self.covered.has(query)
    }

    pub(crate) fn metadata(&self, uid: &str) -> Option<&Metadata> {
        self.metadata.get(uid)
    }
}

fn parse<T: DeserializeOwned>(json: &[u8]) -> Result<T> {
    serde_json::from_slice(json)
        .map_err(|error| Error::new("Unreadable", format!("cannot parse it: {error}")))
}
