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

pub(super) struct Operator {
    pub name_in_image: &'static str,
    pub webhook_port_flag: &'static str,
    /// It is needed by an operator that does not look for its certificate under `TMPDIR`.
    pub certificate_flag: Option<&'static str>,
    pub flags: &'static [&'static str],
    pub environment: &'static [(&'static str, &'static str)],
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

const PROVIDER: Operator = Operator {
    name_in_image: "manager",
    webhook_port_flag: "--webhook-port",
    certificate_flag: Some("--webhook-cert-dir"),
    flags: &["--diagnostics-address=0"],
    environment: &[],
    is_provider: true,
};

/// The fixture provisioner has one power state for all hosts, so released hosts are left on.
const CAPM3: Operator = Operator {
    flags: &["--diagnostics-address=0", QPS, BURST],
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
        webhook_port_flag: "--webhook-port",
        certificate_flag: None,
        flags: &["--provisioner=fixture", "--metrics-addr=0", QPS, BURST],
        environment: &[],
        is_provider: false,
    }),
};

pub static VM_OPERATOR: Program = Program {
    name: "vm-operator",
    source: "the manager of vmware-tanzu/vm-operator, v1.9",
    operator: Some(Operator {
        name_in_image: "manager",
        webhook_port_flag: "--webhook-service-container-port",
        certificate_flag: Some("--webhook-secret-volume-mount-path"),
        flags: &["--enable-leader-election=false", "--metrics-addr=0", "--profiler-address=0"],
        environment: &[
            ("ASYNC_SIGNAL_DISABLED", "true"),
            ("NETWORK_PROVIDER", "NAMED"),
            ("POD_NAMESPACE", super::vm_operator::NAMESPACE),
        ],
        is_provider: false,
    }),
};
