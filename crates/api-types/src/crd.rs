//! CustomResourceDefinitions without their schemas, and which version of a kind is current.

use std::sync::Arc;

use kube_core::Version;
use serde::Deserialize;

use crate::{Meta, Object, Resource};

#[derive(Debug, Clone, Default, PartialEq, Eq, Deserialize)]
pub struct Crd {
    #[serde(default)]
    pub metadata: Meta,
    pub spec: CrdSpec,
    #[serde(default)]
    pub status: Option<CrdStatus>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Deserialize)]
pub struct CrdSpec {
    pub group: String,
    pub names: CrdNames,
    pub versions: Vec<CrdVersion>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Deserialize)]
pub struct CrdNames {
    pub kind: String,
    pub plural: String,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Deserialize)]
pub struct CrdVersion {
    pub name: String,
    #[serde(default)]
    pub served: bool,
    #[serde(default)]
    pub storage: bool,
    #[serde(default)]
    pub deprecated: bool,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct CrdStatus {
    #[serde(default)]
    pub stored_versions: Option<Vec<String>>,
}

impl Crd {
    pub fn resource() -> Arc<Resource> {
        let kind = "CustomResourceDefinition";
        Resource::cluster_scoped("apiextensions.k8s.io/v1", kind, "customresourcedefinitions")
    }

    pub fn version(&self, name: &str) -> Option<&CrdVersion> {
        self.spec.versions.iter().find(|version| version.name == name)
    }

    pub fn serves(&self, name: &str) -> bool {
        self.version(name).is_some_and(|version| version.served)
    }
}

impl Object for Crd {
    fn meta(&self) -> &Meta {
        &self.metadata
    }

    fn slim(&mut self) {
        self.metadata.annotations.retain(|_| false);
    }
}

/// The version that references should name: the CRD's storage version if it is served, else the
/// first of `served`, which lists one kind's versions with the most preferred first.
pub fn current_version<'a>(
    served: &'a [Arc<Resource>],
    crd: Option<&Crd>,
) -> Option<&'a Arc<Resource>> {
    let stores = |resource: &&Arc<Resource>| {
        crd.and_then(|crd| crd.version(&resource.version)).is_some_and(|version| version.storage)
    };
    served.iter().find(stores).or(served.first())
}

/// Kubernetes' version order: `v2` > `v1` > `v2beta1` > `v1beta2` > `v1alpha1` > anything else.
pub fn is_newer(version: &str, than: &str) -> bool {
    Version::parse(version).priority() > Version::parse(than).priority()
}
