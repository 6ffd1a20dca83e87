//! The real programs, and how each operator is started.

use std::path::PathBuf;

use super::manifests;

/// A program that is looked for on `PATH`.
pub struct Program {
    pub name: &'static str,
    /// Where a user gets it.
    source: &'static str,
    pub(super) operator: Option<Operator>,
}

/// In flags and variables, `{health}` and `{webhook}` stand for ports, `{certificates}` for the
/// folder with the webhook's certificate, and `{folder}` for a temporary folder.
pub(super) struct Operator {
    pub name_in_image: &'static str,
    pub flags: &'static [&'static str],
    pub environment: &'static [(&'static str, &'static str)],
    /// The path of its probe on the health port. With none, it is ready once its webhook listens.
    pub probe: Option<&'static str>,
    /// The namespace that it runs in, if its manifests do not name that.
    pub namespace: Option<&'static str>,
    /// Where it looks for a copy of itself, below its working folder.
    pub copy: Option<&'static str>,
    /// Whether `clusterctl init` installs it, and so labels its CRDs.
    pub is_provider: bool,
}

impl Program {
    /// Whether it is an operator, which runs only in a network namespace of our own.
    pub fn is_operator(&self) -> bool {
        self.operator.is_some()
    }

    /// Its path, or a sentence that says what is absent and where it comes from.
    pub fn find(&self) -> Result<PathBuf, String> {
        let Self { name, source, operator } = self;
        let path = crate::assets::on_path(name);
        let path = path.ok_or_else(|| format!("{name} is not on PATH; it is {source}"))?;
        let manifests = manifests::beside(&path);
        if operator.is_some() && !manifests.is_file() {
            return Err(format!("{} is missing; it holds {name}'s manifests", manifests.display()));
        }
        Ok(path)
    }
}

/// Metal3's usual rate of requests would make a trial with many clusters slow.
const QPS: &str = "--kube-api-qps=200";
const BURST: &str = "--kube-api-burst=400";

const HEALTH: &str = "--health-addr=127.0.0.1:{health}";
const WEBHOOK: &str = "--webhook-port={webhook}";
const CERTIFICATES: &str = "--webhook-cert-dir={certificates}";

const PLAIN: Operator = Operator {
    name_in_image: "manager",
    flags: &[],
    environment: &[],
    probe: Some("/readyz"),
    namespace: None,
    copy: None,
    is_provider: false,
};

const PROVIDER: Operator = Operator {
    flags: &[HEALTH, WEBHOOK, CERTIFICATES, "--diagnostics-address=0"],
    is_provider: true,
    ..PLAIN
};

/// The fixture provisioner has one power state for all hosts, so released hosts are left on.
const CAPM3: Operator = Operator {
    flags: &[HEALTH, WEBHOOK, CERTIFICATES, "--diagnostics-address=0", QPS, BURST],
    environment: &[("CAPM3_FAST_TRACK", "true")],
    ..PROVIDER
};

pub static CLUSTERCTL: Program = Program {
    name: "clusterctl",
    source: "part of kubernetes-sigs/cluster-api, v1.11 or later",
    operator: None,
};

pub static VCSIM: Program =
    Program { name: "vcsim", source: "part of vmware/govmomi", operator: None };

pub static CLUSTER_API: Program = Program {
    name: "capi-manager",
    source: "the manager of kubernetes-sigs/cluster-api, v1.13",
    operator: Some(PROVIDER),
};

pub static OLD_CLUSTER_API: Program = Program {
    name: "capi-manager-old",
    source: "the manager of kubernetes-sigs/cluster-api, v1.10 or earlier",
    operator: Some(PROVIDER),
};

pub static CAPM3_1_13: Program = Program {
    name: "capm3-1.13",
    source: "the manager of metal3-io/cluster-api-provider-metal3, v1.13",
    operator: Some(CAPM3),
};

pub static CAPM3_1_14: Program = Program {
    name: "capm3-1.14",
    source: "the manager of metal3-io/cluster-api-provider-metal3, v1.14",
    operator: Some(CAPM3),
};

pub static BAREMETAL_OPERATOR: Program = Program {
    name: "baremetal-operator",
    source: "the manager of metal3-io/baremetal-operator, v0.14",
    operator: Some(Operator {
        name_in_image: "baremetal-operator",
        flags: &[HEALTH, WEBHOOK, "--provisioner=fixture", "--metrics-addr=0", QPS, BURST],
        ..PLAIN
    }),
};

pub static VM_OPERATOR: Program = Program {
    name: "vm-operator",
    source: "the manager of vmware-tanzu/vm-operator, v1.9",
    operator: Some(Operator {
        flags: &[
            HEALTH,
            "--webhook-service-container-port={webhook}",
            "--webhook-secret-volume-mount-path={certificates}",
            "--enable-leader-election=false",
            "--metrics-addr=0",
            "--profiler-address=0",
        ],
        environment: &[
            ("ASYNC_SIGNAL_DISABLED", "true"),
            ("NETWORK_PROVIDER", "NAMED"),
            ("POD_NAMESPACE", super::vm_operator::NAMESPACE),
        ],
        ..PLAIN
    }),
};

/// It works on many objects at once, as each one that waits for a termination holds a worker.
const FLUX: Operator = Operator {
    flags: &[HEALTH, "--metrics-addr=0", "--concurrent=20"],
    environment: &[("RUNTIME_NAMESPACE", super::flux::NAMESPACE)],
    ..PLAIN
};

pub static KUSTOMIZE_CONTROLLER: Program = Program {
    name: "kustomize-controller",
    source: "the manager of fluxcd/kustomize-controller, v1.9",
    operator: Some(Operator { name_in_image: "kustomize-controller", ..FLUX }),
};

pub static HELM_CONTROLLER: Program = Program {
    name: "helm-controller",
    source: "the manager of fluxcd/helm-controller, v1.5 or later",
    operator: Some(Operator { name_in_image: "helm-controller", ..FLUX }),
};

/// Argo CD is one program, whose name tells it which component to be.
const fn argo_cd(
    name_in_image: &'static str,
    probe: Option<&'static str>,
    flags: &'static [&'static str],
) -> Program {
    let environment = &[
        ("ARGOCD_FAKE_IN_CLUSTER", "true"),
        ("ARGOCD_GPG_ENABLED", "false"),
        ("ARGOCD_K8S_CLIENT_QPS", "500"),
        ("ARGOCD_K8S_CLIENT_BURST", "1000"),
        ("ARGOCD_PLUGINSOCKFILEPATH", "{folder}"),
        ("HOME", "{folder}"),
        ("REDIS_SERVER", "127.0.0.1:6379"),
    ];
    let namespace = Some(super::argo_cd::NAMESPACE);
    let operator = Operator { name_in_image, flags, environment, probe, namespace, ..PLAIN };
    Program {
        name: "argocd",
        source: "the program of argoproj/argo-cd, v3",
        operator: Some(operator),
    }
}

pub static ARGO_CD: Program = argo_cd(
    "argocd-application-controller",
    Some("/healthz"),
    &[
        "--namespace=argocd",
        "--metrics-port={health}",
        "--repo-server=127.0.0.1:8081",
        "--repo-server-plaintext",
        "--app-resync=60",
        "--app-resync-jitter=10",
    ],
);

pub(super) static ARGO_CD_REPO_SERVER: Program = argo_cd(
    "argocd-repo-server",
    Some("/healthz"),
    &[
        "--address=127.0.0.1",
        "--port=8081",
        "--metrics-port={health}",
        "--disable-tls",
        "--client-ca-path=",
    ],
);

pub(super) static ARGO_CD_APPLICATION_SETS: Program = argo_cd(
    "argocd-applicationset-controller",
    None,
    &[
        "--namespace=argocd",
        "--probe-addr=127.0.0.1:{health}",
        "--metrics-addr=0",
        "--webhook-addr=127.0.0.1:{webhook}",
        "--argocd-repo-server=127.0.0.1:8081",
    ],
);

pub static REDIS: Program = Program { name: "redis-server", source: "Redis", operator: None };

pub static CLOUDNATIVE_PG: Program = Program {
    name: "cloudnative-pg",
    source: "the manager of cloudnative-pg/cloudnative-pg, v1.30",
    operator: Some(Operator {
        flags: &["controller", WEBHOOK, "--metrics-bind-address=0"],
        environment: &[
            ("MONITORING_QUERIES_CONFIGMAP", "cnpg-default-monitoring"),
            ("OPERATOR_NAMESPACE", "cnpg-system"),
            ("WEBHOOK_CERT_DIR", "{certificates}"),
        ],
        probe: None,
        copy: Some(if cfg!(target_arch = "aarch64") {
            "operator/manager_arm64"
        } else {
            "operator/manager_amd64"
        }),
        ..PLAIN
    }),
};
