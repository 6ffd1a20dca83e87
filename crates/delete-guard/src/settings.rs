//! Which types a release reads, whose labels count, and which LienSets and policies are its own.

use api_types::{Meta, Resource, Selector};
use common::Context;
use ownership::{
    builtin::{Builtin, is_event},
    protection::{LienSet, PROTECT},
};

use crate::{
    Args, Key,
    api::{RELEASE, RELEASE_NAMESPACE},
};

#[derive(Debug, Default)]
pub struct Settings {
    /// Empty means all, here and in `namespaces`.
    pub api_groups: Vec<String>,
    pub reads_secrets: bool,
    pub namespaces: Vec<String>,
    pub selector: Selector,
    pub release: String,
    pub release_namespace: String,
    /// The label selector of its LienSets and policies.
    pub own: String,
}

impl Settings {
    pub fn new(Args { api_groups, secrets, scope }: Args, context: &Context<Key>) -> Self {
        let release = context.release().to_owned();
        // `plan` is not told the release's namespace.
        let own = match &scope.lease_namespace {
            Some(namespace) => format!("{RELEASE}={release},{RELEASE_NAMESPACE}={namespace}"),
            None => format!("{RELEASE}={release}"),
        };
        let home = || context.cluster.default_namespace().into();
        Self {
            api_groups,
            reads_secrets: secrets,
            namespaces: scope.namespaces,
            selector: scope.selector.unwrap_or_default(),
            release,
            release_namespace: scope.lease_namespace.unwrap_or_else(home),
            own,
        }
    }

    pub fn reads_group(&self, group: &str) -> bool {
        let group = if group.is_empty() { "core" } else { group };
        self.api_groups.is_empty() || self.api_groups.iter().any(|it| it == "*" || it == group)
    }

    pub fn reads(&self, resource: &Resource) -> bool {
        // These take other objects along in any cluster.
        matches!(Builtin::of(resource), Some(Builtin::Namespace | Builtin::Crd))
            || self.reads_group(&resource.group)
                && (self.reads_secrets || !resource.is_secret())
                && !is_event(resource)
                && !LienSet::is(resource)
    }

    /// Whether the object has the label, with any value, in a place where that counts.
    pub fn is_labelled(&self, resource: &Resource, meta: &Meta) -> bool {
        let home = if Builtin::Namespace.is(resource) { &meta.name } else { &meta.namespace };
        meta.labels.contains(PROTECT)
            && (home.is_empty() || self.namespaces.is_empty() || self.namespaces.contains(home))
            && self.selector.matches(&meta.labels)
    }
}
