//! The few facts that take more than an object's compact record. They are read on demand, for the
//! objects in question alone. No Secret is ever read whole.

mod admission;
mod rbac;
mod storage;
mod workloads;

use std::collections::{BTreeMap, HashMap, HashSet};

pub(crate) use admission::{ApiService, Webhook};
pub(crate) use rbac::Rbac;
use serde::{Deserialize, de::DeserializeOwned};
pub(crate) use storage::{Claim, Volume};
use vocabulary::{Condition, Error, Meta, Name, Query, Resource, Result};
pub(crate) use workloads::{Pod, Service, Workload};

use crate::{
    admission::Labels,
    builtin::Builtin,
    graph::Coverage,
    guard::{BindingSpec, PolicySpec},
};

#[derive(Default)]
pub struct Details {
    covered: Coverage,
    /// The UIDs of the whole objects that have been added.
    added: HashSet<String>,
    /// By UID.
    metadata: HashMap<String, Metadata>,
    pub(crate) namespaces: HashMap<String, Namespace>,
    /// Whether each is ready.
    nodes: HashMap<String, bool>,
    /// By UID.
    pub(crate) pods: HashMap<String, Pod>,
    pub(crate) workloads: Vec<Workload>,
    pub(crate) services: HashMap<Name, Service>,
    /// Whether each Service has a ready endpoint.
    endpoints: HashMap<Name, bool>,
    /// By UID.
    pub(crate) claims: HashMap<String, Claim>,
    /// By name.
    pub(crate) volumes: HashMap<String, Volume>,
    pub(crate) webhooks: Vec<Webhook>,
    pub(crate) api_services: Vec<ApiService>,
    pub(crate) policies: Vec<Specified<PolicySpec>>,
    pub(crate) bindings: Vec<Specified<BindingSpec>>,
    pub(crate) rbac: Rbac,
}

/// What the compact record leaves out of an object's metadata.
pub(crate) struct Metadata {
    pub labels: Labels,
    /// The field manager that put each finalizer on.
    pub managers: BTreeMap<String, String>,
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
    pub labels: Labels,
    /// Its `spec.finalizers`.
    pub finalizers: Vec<String>,
}

impl Details {
    /// Takes what the model needs from a whole object, in JSON.
    pub fn add(&mut self, resource: &Resource, uid: &str, json: &[u8]) -> Result<()> {
        #[derive(Default, Deserialize)]
        #[serde(default)]
        struct NamespaceSpec {
            finalizers: Vec<String>,
        }
        let is_new = self.added.insert(uid.into());
        let Some(builtin) = Builtin::of(resource).filter(|_| is_new) else { return Ok(()) };
        match builtin {
            Builtin::Namespace => {
                let Specified::<NamespaceSpec> { metadata, spec, .. } = parse(json)?;
                let namespace =
                    Namespace { labels: labels(&metadata), finalizers: spec.finalizers };
                self.namespaces.insert(metadata.name, namespace);
            }
            Builtin::Node => {
                let node: Specified<serde::de::IgnoredAny, Conditions> = parse(json)?;
                let ready = Condition::find(&node.status.conditions, "Ready");
                self.nodes.insert(node.metadata.name, ready.is_some_and(Condition::is_true));
            }
            Builtin::Pod => self.add_pod(json)?,
            Builtin::Deployment | Builtin::StatefulSet | Builtin::DaemonSet => {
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
            Builtin::Crd | Builtin::Secret | Builtin::ServiceAccount => {}
        }
        Ok(())
    }

    /// Takes an object's whole metadata, and the field manager that put each finalizer on.
    pub fn add_metadata(&mut self, meta: &Meta, managers: BTreeMap<String, String>) {
        self.metadata.insert(meta.uid.clone(), Metadata { labels: labels(meta), managers });
    }

    /// Records that every whole object which this query finds has been added.
    pub fn cover(&mut self, query: &Query) {
        self.covered.add(query);
    }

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

fn labels(meta: &Meta) -> Labels {
    meta.labels.iter().map(|(key, value)| (key.into(), value.into())).collect()
}
