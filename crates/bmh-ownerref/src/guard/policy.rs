//! An admission policy and its binding, as far as they decide whether a host's delete gets through.

use std::sync::Arc;

use api_types::{Meta, Object, Resource};
use ownership::guard::{BindingSpec, PolicySpec};
use serde::Deserialize;

/// The chart puts this annotation on the bindings of a dry run.
const DRY_RUN: &str = "kinship.dev/dry-run";

/// A sound guard matches every version, so this one stands for any.
fn hosts() -> Arc<Resource> {
    Resource::namespaced("metal3.io/v1alpha1", "BareMetalHost", "baremetalhosts")
}

/// A `ValidatingAdmissionPolicy`.
#[derive(Debug, Deserialize)]
pub struct Policy {
    pub metadata: Meta,
    #[serde(default)]
    spec: PolicySpec,
}

impl Policy {
    /// Why it might let a delete through.
    pub fn fault(&self) -> Option<&'static str> {
        self.spec.fault(&self.metadata, &hosts())
    }
}

/// A `ValidatingAdmissionPolicyBinding`.
#[derive(Debug, Deserialize)]
pub struct Binding {
    pub metadata: Meta,
    #[serde(default)]
    spec: BindingSpec,
}

impl Binding {
    /// Whether it makes the policy deny for every host of a namespace, or of the cluster.
    pub fn enforces(&self, policy: &str, namespace: Option<&str>) -> bool {
        self.spec.denies(policy) && self.spec.covers(&self.metadata, policy, &hosts(), namespace)
    }

    /// Whether a dry run has installed it in place of one that enforces the policy.
    pub fn stands_in(&self, policy: &str, namespace: Option<&str>) -> bool {
        self.metadata.annotations.contains(DRY_RUN)
            && self.spec.covers(&self.metadata, policy, &hosts(), namespace)
    }
}

impl Object for Policy {
    fn meta(&self) -> &Meta {
        &self.metadata
    }
}

impl Object for Binding {
    fn meta(&self) -> &Meta {
        &self.metadata
    }
}
