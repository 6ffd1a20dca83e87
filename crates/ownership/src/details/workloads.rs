//! Pods, what runs them, and the Services before them.

use api_types::{Meta, Name, Result};
use serde::Deserialize;

use super::{Details, Specified, labels, parse, storage::Phase};
use crate::{admission::Labels, builtin::Builtin};

pub(crate) struct Pod {
    pub namespace: String,
    pub labels: Labels,
    /// Empty until it is scheduled.
    pub node: String,
    /// Whether its delete waits for the kubelet to stop it.
    pub is_running: bool,
    /// The claims that it names.
    pub claims: Vec<String>,
    /// The claims of its ephemeral volumes, which it holds only until it has stopped.
    pub ephemeral_claims: Vec<String>,
}

/// A Deployment, a StatefulSet, a DaemonSet, or a pod that has no owner.
pub(crate) struct Workload {
    pub uid: String,
    /// Its pods' labels.
    pub labels: Labels,
    /// Its pods' ServiceAccount.
    pub account: Name,
    /// Its own name, and those of its images and commands.
    pub names: Vec<String>,
    pub is_scaled_to_zero: bool,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Service {
    r#type: String,
    selector: Labels,
}

impl Service {
    pub(crate) fn selects(&self, labels: &Labels) -> bool {
        !self.selector.is_empty()
            && self.selector.iter().all(|(key, value)| labels.get(key) == Some(value))
    }
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct PodSpec {
    node_name: String,
    service_account_name: String,
    termination_grace_period_seconds: Option<i64>,
    containers: Vec<Container>,
    volumes: Vec<PodVolume>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Container {
    image: String,
    command: Vec<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct PodVolume {
    name: String,
    persistent_volume_claim: Option<ClaimSource>,
    ephemeral: Option<serde::de::IgnoredAny>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ClaimSource {
    claim_name: String,
}

impl Workload {
    fn new(meta: &Meta, pod: &Meta, spec: &PodSpec) -> Self {
        let last_part = |path: &String| {
            let last = path.split('@').next().and_then(|path| path.rsplit('/').next());
            last.and_then(|last| last.split(':').next()).unwrap_or_default().to_owned()
        };
        let programs =
            spec.containers.iter().flat_map(|c| c.command.first().into_iter().chain([&c.image]));
        let account = Some(&*spec.service_account_name).filter(|name| !name.is_empty());
        Self {
            uid: meta.uid.clone(),
            labels: labels(pod),
            account: Name::new(&meta.namespace, account.unwrap_or("default")),
            names: programs.map(last_part).chain([meta.name.clone()]).collect(),
            is_scaled_to_zero: false,
        }
    }
}

impl Details {
    pub(super) fn add_pod(&mut self, json: &[u8]) -> Result<()> {
        #[derive(Deserialize)]
        struct Graceful {
            metadata: Grace,
        }
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Grace {
            deletion_grace_period_seconds: Option<i64>,
        }
        let Specified::<PodSpec, Phase> { metadata, spec, status } = parse(json)?;
        let is_running = match metadata.is_deleting() {
            true => parse::<Graceful>(json)?.metadata.deletion_grace_period_seconds > Some(0),
            false => {
                !spec.node_name.is_empty()
                    && spec.termination_grace_period_seconds != Some(0)
                    && !matches!(&*status.phase, "Succeeded" | "Failed")
            }
        };
        if metadata.owner_references.is_empty() {
            self.workloads.push(Workload::new(&metadata, &metadata, &spec));
        }
        let claims = spec.volumes.iter().filter_map(|v| v.persistent_volume_claim.as_ref());
        let ephemeral = spec.volumes.iter().filter(|volume| volume.ephemeral.is_some());
        let pod = Pod {
            labels: labels(&metadata),
            is_running,
            claims: claims.map(|source| source.claim_name.clone()).collect(),
            ephemeral_claims: ephemeral.map(|v| format!("{}-{}", metadata.name, v.name)).collect(),
            node: spec.node_name,
            namespace: metadata.namespace,
        };
        self.pods.insert(metadata.uid, pod);
        Ok(())
    }

    pub(super) fn add_workload(&mut self, json: &[u8]) -> Result<()> {
        #[derive(Default, Deserialize)]
        #[serde(default)]
        struct Spec {
            replicas: Option<i32>,
            template: Template,
        }
        #[derive(Default, Deserialize)]
        #[serde(default)]
        struct Template {
            metadata: Meta,
            spec: PodSpec,
        }
        let Specified::<Spec> { metadata, spec, .. } = parse(json)?;
        let workload = Workload::new(&metadata, &spec.template.metadata, &spec.template.spec);
        self.workloads.push(Workload { is_scaled_to_zero: spec.replicas == Some(0), ..workload });
        Ok(())
    }

    pub(super) fn add_service(&mut self, json: &[u8]) -> Result<()> {
        let Specified::<Service> { metadata, spec, .. } = parse(json)?;
        self.services.insert(metadata.key(), spec);
        Ok(())
    }

    pub(super) fn add_endpoints(&mut self, json: &[u8]) -> Result<()> {
        #[derive(Deserialize)]
        struct Slice {
            metadata: Meta,
            endpoints: Option<Vec<Endpoint>>,
        }
        #[derive(Default, Deserialize)]
        #[serde(default)]
        struct Endpoint {
            conditions: Readiness,
        }
        #[derive(Default, Deserialize)]
        struct Readiness {
            ready: Option<bool>,
        }
        let Slice { metadata, endpoints } = parse(json)?;
        let service = metadata.labels.get("kubernetes.io/service-name").unwrap_or_default();
        *self.endpoints.entry(Name::new(&metadata.namespace, service)).or_default() |=
            endpoints.iter().flatten().any(|endpoint| endpoint.conditions.ready != Some(false));
        Ok(())
    }

    pub(crate) fn node_fault(&self, node: &str) -> Option<NodeFault> {
        match self.nodes.get(node) {
            Some(ready) => (!ready).then_some(NodeFault::NotReady),
            None => self.covers(Builtin::Node, "", Some(node)).then_some(NodeFault::Gone),
        }
    }

    pub(crate) fn service_fault(&self, service: &Name) -> Option<ServiceFault> {
        let namespace = service.namespace();
        let Some(found) = self.services.get(service) else {
            return self
                .covers(Builtin::Service, namespace, Some(service.name()))
                .then_some(ServiceFault::Gone);
        };
        let is_empty = found.r#type != "ExternalName"
            && self.covers(Builtin::EndpointSlice, namespace, None)
            && self.endpoints.get(service) != Some(&true);
        is_empty.then_some(ServiceFault::NoReadyEndpoint)
    }
}

/// How a node is known to be out of action.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum NodeFault {
    Gone,
    NotReady,
}

/// How the server of a webhook or an API is known not to answer.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ServiceFault {
    Gone,
    NoReadyEndpoint,
    /// An error of the API server says that it could not be called.
    Unreachable,
}
