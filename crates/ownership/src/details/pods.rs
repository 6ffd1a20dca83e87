//! Pods, the workloads that make them, and the nodes that run them.

use std::sync::Arc;

use api_types::{Condition, Meta, Name, Pairs, Result};
use serde::Deserialize;

use super::{Conditions, Details, Specified, parse};
use crate::builtin::Builtin;

/// The reasons for which a container waits that do not pass by themselves.
const FAILURES: [&str; 5] = [
    "CrashLoopBackOff",
    "ImagePullBackOff",
    "ErrImagePull",
    "InvalidImageName",
    "CreateContainerConfigError",
];

pub(crate) struct Pod {
    pub template: Arc<Template>,
    /// Empty until it is scheduled.
    pub node: String,
    /// Whether its delete waits for the kubelet to stop it.
    pub is_running: bool,
    pub is_finished: bool,
    pub is_ready: bool,
    /// One of the [`FAILURES`], if a container has it.
    pub failure: Option<&'static str>,
    /// The claims that it names.
    pub claims: Vec<String>,
    /// The claims of its ephemeral volumes, which it holds until it is deleted and has stopped.
    pub ephemeral_claims: Vec<String>,
}

/// What the pods of one workload have in common.
#[derive(PartialEq, Eq, Hash)]
pub(crate) struct Template {
    pub labels: Pairs,
    pub account: Name,
    /// The names of its images and commands.
    pub programs: Vec<String>,
    /// The objects without which such a pod cannot be made or cannot start, by type and name.
    pub needs: Vec<(Builtin, String)>,
}

/// A Deployment, a StatefulSet, a DaemonSet or a CronJob.
pub(crate) struct Workload {
    pub uid: String,
    pub template: Arc<Template>,
    pub is_scaled_to_zero: bool,
    /// The names of a StatefulSet's `volumeClaimTemplates`.
    pub claim_templates: Vec<String>,
}

pub(super) struct Node {
    is_ready: bool,
    /// It has the taint with which a person says that the machine is off.
    is_out_of_service: bool,
}

/// How a node is known to be out of action.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum NodeFault {
    Gone,
    NotReady,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct PodSpec {
    node_name: String,
    service_account_name: String,
    priority_class_name: String,
    termination_grace_period_seconds: Option<i64>,
    image_pull_secrets: Vec<Source>,
    containers: Vec<Container>,
    init_containers: Vec<Container>,
    volumes: Vec<PodVolume>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Container {
    image: String,
    command: Vec<String>,
    env: Vec<Variable>,
    env_from: Vec<Sources>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Variable {
    value_from: Option<Sources>,
}

/// Wherever a pod can take data from a Secret or a ConfigMap.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Sources {
    #[serde(alias = "secretRef", alias = "secretKeyRef")]
    secret: Option<Source>,
    #[serde(alias = "configMapRef", alias = "configMapKeyRef")]
    config_map: Option<Source>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Source {
    #[serde(alias = "secretName", alias = "claimName", alias = "driver")]
    name: String,
    optional: Option<bool>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct PodVolume {
    name: String,
    persistent_volume_claim: Option<Source>,
    secret: Option<Source>,
    config_map: Option<Source>,
    csi: Option<Source>,
    projected: Option<Projected>,
    ephemeral: Option<Ephemeral>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Projected {
    sources: Option<Vec<Sources>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Ephemeral {
    volume_claim_template: ClaimTemplate,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ClaimTemplate {
    metadata: Meta,
    spec: super::Claim,
}

impl Template {
    fn new(namespace: &str, pod: &Meta, spec: &PodSpec, claims: &[ClaimTemplate]) -> Self {
        let last_part = |path: &String| {
            let last = path.split('@').next().and_then(|path| path.rsplit('/').next());
            last.and_then(|last| last.split(':').next()).unwrap_or_default().to_owned()
        };
        let programs =
            spec.containers.iter().flat_map(|c| c.command.first().into_iter().chain([&c.image]));
        let account =
            Some(&*spec.service_account_name).filter(|name| !name.is_empty()).unwrap_or("default");

        let containers = spec.containers.iter().chain(&spec.init_containers);
        let of_containers = containers
            .flat_map(|it| it.env.iter().flat_map(|it| &it.value_from).chain(&it.env_from));
        let projected = spec
            .volumes
            .iter()
            .flat_map(|it| &it.projected)
            .flat_map(|it| it.sources.iter().flatten());
        let data = of_containers
            .chain(projected)
            .flat_map(|it| [(Builtin::Secret, &it.secret), (Builtin::ConfigMap, &it.config_map)]);
        let mounted = spec.volumes.iter().flat_map(|it| {
            [
                (Builtin::Secret, &it.secret),
                (Builtin::ConfigMap, &it.config_map),
                (Builtin::CsiDriver, &it.csi),
            ]
        });
        let sources =
            data.chain(mounted).filter_map(|(builtin, source)| Some((builtin, source.as_ref()?)));
        let sources = sources.chain(spec.image_pull_secrets.iter().map(|it| (Builtin::Secret, it)));
        let required = sources
            .filter(|(_, it)| it.optional != Some(true))
            .map(|(builtin, it)| (builtin, &*it.name));
        let ephemeral =
            spec.volumes.iter().flat_map(|it| &it.ephemeral).map(|it| &it.volume_claim_template);
        let classes = ephemeral
            .chain(claims)
            .filter_map(|it| Some((Builtin::StorageClass, it.spec.storage_class_name.as_deref()?)));
        let named = [
            (Builtin::ServiceAccount, account),
            (Builtin::PriorityClass, &spec.priority_class_name),
        ];
        let needs = required.chain(classes).chain(named).filter(|(_, name)| !name.is_empty());
        let mut needs = Vec::from_iter(needs.map(|(builtin, name)| (builtin, name.to_owned())));
        needs.sort_unstable();
        needs.dedup();
        Self {
            labels: pod.labels.clone(),
            account: Name::new(namespace, account),
            programs: programs.map(last_part).collect(),
            needs,
        }
    }
}

impl Details {
    fn share(&mut self, template: Template) -> Arc<Template> {
        self.templates.get(&template).cloned().unwrap_or_else(|| {
            let shared = Arc::new(template);
            self.templates.insert(shared.clone());
            shared
        })
    }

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
        #[derive(Default, Deserialize)]
        #[serde(default, rename_all = "camelCase")]
        struct Status {
            phase: String,
            container_statuses: Vec<ContainerStatus>,
            init_container_statuses: Vec<ContainerStatus>,
        }
        #[derive(Default, Deserialize)]
        #[serde(default)]
        struct ContainerStatus {
            ready: bool,
            state: ContainerState,
        }
        #[derive(Default, Deserialize)]
        #[serde(default)]
        struct ContainerState {
            waiting: Option<Waiting>,
        }
        #[derive(Default, Deserialize)]
        #[serde(default)]
        struct Waiting {
            reason: String,
        }
        let Specified::<PodSpec, Status> { metadata, spec, status } = parse(json)?;
        let is_finished = matches!(&*status.phase, "Succeeded" | "Failed");
        let is_running = match metadata.is_deleting() {
            true => parse::<Graceful>(json)?.metadata.deletion_grace_period_seconds > Some(0),
            false => {
                !spec.node_name.is_empty()
                    && spec.termination_grace_period_seconds != Some(0)
                    && !is_finished
            }
        };
        let containers = &status.container_statuses;
        let mut waiting = containers
            .iter()
            .chain(&status.init_container_statuses)
            .flat_map(|it| &it.state.waiting);
        let claims = spec.volumes.iter().filter_map(|v| v.persistent_volume_claim.as_ref());
        let ephemeral = spec
            .volumes
            .iter()
            .filter(|it| it.ephemeral.is_some() && (is_running || !metadata.is_deleting()));
        let pod = Pod {
            template: self.share(Template::new(&metadata.namespace, &metadata, &spec, &[])),
            is_running,
            is_finished,
            is_ready: !containers.is_empty() && containers.iter().all(|it| it.ready),
            failure: waiting
                .find_map(|it| FAILURES.into_iter().find(|reason| *reason == it.reason)),
            claims: claims.map(|source| source.name.clone()).collect(),
            ephemeral_claims: ephemeral.map(|v| format!("{}-{}", metadata.name, v.name)).collect(),
            node: spec.node_name,
        };
        self.pods_in.entry(metadata.namespace).or_default().push(metadata.uid.clone());
        self.pods.insert(metadata.uid, pod);
        Ok(())
    }

    pub(super) fn add_workload(&mut self, json: &[u8]) -> Result<()> {
        #[derive(Default, Deserialize)]
        #[serde(default, rename_all = "camelCase")]
        struct Spec {
            replicas: Option<i32>,
            template: PodTemplate,
            volume_claim_templates: Vec<ClaimTemplate>,
            job_template: Option<Box<JobTemplate>>,
        }
        #[derive(Default, Deserialize)]
        #[serde(default)]
        struct JobTemplate {
            spec: Spec,
        }
        #[derive(Default, Deserialize)]
        #[serde(default)]
        struct PodTemplate {
            metadata: Meta,
            spec: PodSpec,
        }
        let Specified::<Spec> { metadata, spec, .. } = parse(json)?;
        let (pod, claims) = (
            spec.job_template.as_ref().map_or(&spec.template, |it| &it.spec.template),
            &spec.volume_claim_templates,
        );
        let workload = Workload {
            uid: metadata.uid,
            template: self.share(Template::new(
                &metadata.namespace,
                &pod.metadata,
                &pod.spec,
                claims,
            )),
            is_scaled_to_zero: spec.replicas == Some(0),
            claim_templates: claims.iter().map(|it| it.metadata.name.clone()).collect(),
        };
        self.workloads.entry(metadata.namespace).or_default().push(workload);
        Ok(())
    }

    pub(super) fn add_node(&mut self, json: &[u8]) -> Result<()> {
        #[derive(Default, Deserialize)]
        #[serde(default)]
        struct Spec {
            taints: Vec<Taint>,
        }
        #[derive(Deserialize)]
        struct Taint {
            key: String,
        }
        let Specified::<Spec, Conditions> { metadata, spec, status } = parse(json)?;
        let node = Node {
            is_ready: Condition::find(&status.conditions, "Ready").is_some_and(Condition::is_true),
            is_out_of_service: spec
                .taints
                .iter()
                .any(|it| it.key == "node.kubernetes.io/out-of-service"),
        };
        self.nodes.insert(metadata.name, node);
        Ok(())
    }

    /// What keeps the terminating pods of a node from going. Kubernetes' pod garbage collector
    /// removes those of a node that is out of service.
    pub(crate) fn node_fault(&self, name: &str) -> Option<NodeFault> {
        match self.nodes.get(name) {
            Some(node) => {
                (!node.is_ready && !node.is_out_of_service).then_some(NodeFault::NotReady)
            }
            None => self.covers(Builtin::Node, "", Some(name)).then_some(NodeFault::Gone),
        }
    }
}
