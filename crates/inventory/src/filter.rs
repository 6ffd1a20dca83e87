//! Which types, objects and references are in scope.

use std::{fmt, str::FromStr};

use clap::Args;
use common::{OwnerRef, Query, Resource, Scope, ScopeArgs};
use ownership::{
    builtin::is_event,
    catalog::{Catalog, Type},
};
use wildmatch::WildMatch;

/// How flags spell the core group, whose real name is empty.
const CORE: &str = "core";

/// A glob on `resource.group`. Pods are `pods`, and also `pods.core`.
#[derive(Debug, Clone)]
pub struct Glob(String, WildMatch);

impl FromStr for Glob {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim().to_lowercase();
        if text.is_empty() || !text.chars().all(|c| c.is_ascii_alphanumeric() || "*?.-".contains(c))
        {
            return Err("write resource.group, such as deployments.apps, '*.cluster.x-k8s.io' or configmaps".into());
        }
        let pattern = WildMatch::new(&text);
        Ok(Self(text, pattern))
    }
}

impl fmt::Display for Glob {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl Glob {
    pub fn matches(&self, resource: &Resource) -> bool {
        self.1.matches(&resource.to_string())
            || resource.group.is_empty() && self.1.matches(&format!("{}.{CORE}", resource.plural))
    }

    /// Whether it could match some resource of a group whose resources are not known.
    fn reaches(&self, group: &str) -> bool {
        let (resource, rest) = self.0.split_once('.').unwrap_or((&self.0, ""));
        let spans_dots = resource.contains('*');
        let pattern = if spans_dots { format!("*{rest}") } else { rest.into() };
        WildMatch::new(&pattern).matches(group)
    }
}

#[derive(Debug, Clone, Default, Args)]
#[command(next_help_heading = "Scope")]
pub struct FilterArgs {
    #[command(flatten)]
    pub scope: ScopeArgs,

    /// Work only on these resources: globs on resource.group (repeatable) [default: all but Events]
    #[arg(long, value_name = "GLOB", value_delimiter = ',')]
    pub include: Vec<Glob>,

    /// Leave these resources out: globs on resource.group (repeatable)
    #[arg(long, value_name = "GLOB", value_delimiter = ',')]
    pub exclude: Vec<Glob>,

    /// Work only on references to owners in these API groups; `core` is the core group (repeatable)
    #[arg(long, value_name = "GLOB", value_delimiter = ',')]
    pub owner_group: Vec<Glob>,
}

#[derive(Debug, Clone)]
pub struct Filter {
    pub scope: Scope,
    include: Vec<Glob>,
    exclude: Vec<Glob>,
    owner_groups: Vec<Glob>,
}

impl From<FilterArgs> for Filter {
    fn from(FilterArgs { scope, include, exclude, owner_group }: FilterArgs) -> Self {
        // The migrator adds no finalizer, so the release's name is of no account.
        let scope = Scope::new("ownerref-migrator", "", scope);
        Self { scope, include, exclude, owner_groups: owner_group }
    }
}

impl Default for Filter {
    fn default() -> Self {
        FilterArgs::default().into()
    }
}

impl Filter {
    /// Whether a scan under this filter may miss an owner or a dependent.
    pub fn is_narrowed(&self) -> bool {
        let globs = self.include.len() + self.exclude.len();
        globs > 0 || !self.scope.namespaces.is_empty() || !self.scope.selector.is_empty()
    }

    pub fn covers(&self, resource: &Resource) -> bool {
        let is_event = is_event(resource);
        let includes =
            |glob: &Glob| glob.matches(resource) && (!is_event || glob.0.starts_with("events"));
        (self.include.iter().any(includes) || self.include.is_empty() && !is_event)
            && !self.exclude.iter().any(|glob| glob.matches(resource))
            && (resource.namespaced || self.scope.namespaces.is_empty())
    }

    /// Whether a group whose discovery failed might have had a resource in scope.
    pub fn may_cover(&self, group: &str) -> bool {
        let excluded = self.exclude.iter().any(|glob| glob.1.matches(&format!("\0.{group}")));
        !excluded
            && (self.include.is_empty() || self.include.iter().any(|glob| glob.reaches(group)))
    }

    pub fn covers_owner_group(&self, group: &str) -> bool {
        let group = if group.is_empty() { CORE } else { group };
        self.owner_groups.is_empty() || self.owner_groups.iter().any(|glob| glob.1.matches(group))
    }

    /// Before the owner is looked up: a reference to a wrong group may yet turn out to be in scope.
    pub fn may_cover_reference(&self, catalog: &Catalog, reference: &OwnerRef) -> bool {
        let in_scope = |ty: &Type| self.covers_owner_group(&ty.current().group);
        self.covers_owner_group(reference.group())
            || !catalog.verdict(reference).resolves()
                && catalog.of_kind(&reference.kind).any(in_scope)
    }

    /// The metadata lists that cover the scope, for the types that support `verbs`.
    pub fn queries(&self, catalog: &Catalog, verbs: &[&str]) -> Vec<Query> {
        let selector = &self.scope.selector.to_string();
        let types = catalog.types().filter(|ty| ty.supports(verbs) && self.covers(ty.current()));
        let queries = types.flat_map(|ty| {
            Query::spread(&self.scope.namespaces).map(|n| Query::all(ty.current(), n))
        });
        queries.map(|query| query.metadata().labels(selector)).collect()
    }

    /// Warns of globs that match nothing, which are mostly typos.
    pub fn warn_of_misses(&self, catalog: &Catalog, collect_resources: &[Glob]) {
        for glob in self.include.iter().chain(collect_resources) {
            if !catalog.types().any(|ty| glob.matches(ty.current())) {
                let meant =
                    catalog.named(&glob.0).map(|ty| format!("; did you mean {}?", ty.current()));
                tracing::warn!("no resource matches {glob}{}", meant.unwrap_or_default());
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn filter(include: &[&str], exclude: &[&str]) -> Filter {
        let globs = |texts: &[&str]| texts.iter().map(|text| text.parse().unwrap()).collect();
        FilterArgs { include: globs(include), exclude: globs(exclude), ..Default::default() }.into()
    }

    #[test]
    fn globs_pick_resources_and_events_need_naming() {
        let all =
            [("v1", "pods"), ("v1", "events"), ("apps/v1", "deployments"), ("x.io/v1", "pods")];
        let covered = |filter: Filter| {
            let all = all.map(|(version, plural)| Resource::namespaced(version, "K", plural));
            all.iter().filter(|r| filter.covers(r)).map(ToString::to_string).collect::<Vec<_>>()
        };
        assert_eq!(covered(filter(&[], &[])), ["pods", "deployments.apps", "pods.x.io"]);
        assert_eq!(covered(filter(&["*"], &["*.apps"])), ["pods", "pods.x.io"]);
        assert_eq!(covered(filter(&["*.core"], &[])), ["pods"]);
        assert_eq!(covered(filter(&["pods", "events"], &[])), ["pods", "events"]);
    }

    #[test]
    fn a_dead_group_matters_unless_the_scope_rules_it_out() {
        let matters = |include, exclude| filter(include, exclude).may_cover("metrics.k8s.io");
        assert!(matters(&[], &["pods.metrics.k8s.io"]));
        assert!(matters(&["*"], &[]));
        assert!(matters(&["*.k8s.io"], &[]));
        assert!(!matters(&[], &["*.metrics.k8s.io"]));
        assert!(!matters(&["*.apps", "pods"], &[]));
    }
}
