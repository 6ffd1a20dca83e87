//! Which types, objects and references are in scope.

use std::{fmt, str::FromStr};

use api_types::{
    Error, OwnerRef, Query, Resource, Selector,
    text::{nearest, suggestion},
};
use ownership::{
    builtin::is_event,
    catalog::{Catalog, Type},
};
use wildmatch::WildMatch;

use crate::unseen;

/// How flags spell the core group, whose real name is empty.
const CORE: &str = "core";

/// A glob on `resource.group`. Pods are `pods`, and also `pods.core`. As `*` spans dots, `GROUP/GLOB`
/// holds it to one API group, without the groups below that.
#[derive(Debug, Clone)]
pub struct Glob {
    text: String,
    group: Option<String>,
    pattern: WildMatch,
}

impl FromStr for Glob {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let text = text.trim().to_lowercase();
        let (group, pattern) = text.split_once('/').map_or((None, &*text), |(g, p)| (Some(g), p));
        let is_of = |part: &str, marks: &str| {
            !part.is_empty() && part.chars().all(|c| c.is_ascii_alphanumeric() || marks.contains(c))
        };
        if !is_of(pattern, "*?.-") || !group.is_none_or(|group| is_of(group, ".-")) {
            return Err("write resource.group, such as deployments.apps, '*.cluster.x-k8s.io' or configmaps, or 'GROUP/*'".into());
        }
        Ok(Self { group: group.map(String::from), pattern: WildMatch::new(pattern), text })
    }
}

impl fmt::Display for Glob {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

fn spelt(group: &str) -> &str {
    if group.is_empty() { CORE } else { group }
}

impl Glob {
    pub fn matches(&self, resource: &Resource) -> bool {
        let Resource { plural, group, .. } = resource;
        self.has(group, &format!("{plural}.{}", spelt(group)))
            || (group.is_empty() || self.group.is_some()) && self.has(group, plural)
    }

    fn has(&self, group: &str, name: &str) -> bool {
        self.group.as_ref().is_none_or(|only| only == spelt(group)) && self.pattern.matches(name)
    }

    /// Whether it could match some resource of a group whose resources are not known.
    fn reaches(&self, group: &str) -> bool {
        if let Some(only) = &self.group {
            return only == group;
        }
        let (resource, rest) = self.text.split_once('.').unwrap_or((&self.text, ""));
        let spans_dots = resource.contains('*');
        let pattern = if spans_dots { format!("*{rest}") } else { rest.into() };
        WildMatch::new(&pattern).matches(group)
    }

    /// What to say if it matches no type, with the nearest spelling that would.
    pub fn miss(&self, catalog: &Catalog) -> Option<String> {
        if catalog.types().any(|ty| self.matches(ty.current()))
            || catalog.unavailable().any(|group| self.reaches(group))
        {
            return None;
        }
        let spelling = |Resource { plural, group, .. }: &Resource| match self.text.split_once('/') {
            Some((_, "*")) => format!("{}/*", spelt(group)),
            Some(_) => format!("{}/{plural}", spelt(group)),
            None if self.text.starts_with("*.") => format!("*.{}", spelt(group)),
            None if group.is_empty() => plural.clone(),
            None => format!("{plural}.{group}"),
        };
        let meant = match catalog.named(&self.text) {
            Some(ty) => format!("; did you mean {}?", ty.current()),
            None if self.text.contains(['.', '/']) => {
                suggestion(&self.text, catalog.types().map(|ty| spelling(ty.current())))
            }
            None => suggest_type(catalog, &self.text),
        };
        Some(format!("no resource matches {self}{meant}"))
    }
}

/// A [`suggestion`] of the type whose plural, kind or full name is nearest to what was typed.
pub fn suggest_type(catalog: &Catalog, typed: &str) -> String {
    let spellings = |ty: &Type| {
        let resource = ty.current();
        [resource.plural.clone(), resource.kind.to_lowercase(), resource.to_string()]
    };
    let near = nearest(&typed.to_lowercase(), catalog.types().flat_map(spellings));
    let meant = near.and_then(|name| catalog.named(&name));
    meant.map(|ty| format!("; did you mean {}?", ty.current())).unwrap_or_default()
}

/// The namespaces and the labels of the objects that are in scope. The default is every object.
#[derive(Debug, Clone, Default)]
pub struct Scope {
    /// Sorted and distinct. Empty means all.
    pub namespaces: Vec<String>,
    pub selector: Selector,
}

impl Scope {
    pub fn has_namespace(&self, namespace: &str) -> bool {
        self.namespaces.is_empty() || self.namespaces.iter().any(|ours| ours == namespace)
    }
}

/// The default is everything but Events.
#[derive(Debug, Clone, Default)]
pub struct Filter {
    pub scope: Scope,
    pub include: Vec<Glob>,
    pub exclude: Vec<Glob>,
    pub owner_groups: Vec<Glob>,
}

impl Filter {
    /// Whether a scan under this filter may miss an owner or a dependent.
    pub fn is_narrowed(&self) -> bool {
        let globs = self.include.len() + self.exclude.len();
        globs > 0 || !self.scope.namespaces.is_empty() || !self.scope.selector.is_empty()
    }

    pub fn covers(&self, resource: &Resource) -> bool {
        let is_event = is_event(resource);
        let names_events = |glob: &Glob| glob.text.split('/').any(|it| it.starts_with("events"));
        let includes = |glob: &Glob| glob.matches(resource) && (!is_event || names_events(glob));
        (self.include.iter().any(includes) || self.include.is_empty() && !is_event)
            && !self.excludes(resource)
            && (resource.namespaced || self.scope.namespaces.is_empty())
    }

    pub(crate) fn excludes(&self, resource: &Resource) -> bool {
        self.exclude.iter().any(|glob| glob.matches(resource))
    }

    /// Whether the user has left out the type or the API group that could not be read.
    pub fn accepts(&self, catalog: &Catalog, gap: &Error) -> bool {
        let is_out = |resource: &Resource| {
            self.excludes(resource)
                || !self.include.is_empty() && !self.include.iter().any(|it| it.matches(resource))
        };
        let types = catalog.types().map(Type::current).filter(|it| is_out(it));
        let groups = catalog.unavailable().filter(|group| !self.may_cover(group));
        let mut names = types.map(ToString::to_string).chain(groups.map(String::from));
        names.any(|name| unseen::is_about(gap, &name))
    }

    /// Whether a group whose discovery failed might have had a resource in scope.
    pub fn may_cover(&self, group: &str) -> bool {
        let excluded = self.exclude.iter().any(|glob| glob.has(group, &format!("\0.{group}")));
        !excluded
            && (self.include.is_empty() || self.include.iter().any(|glob| glob.reaches(group)))
    }

    pub fn covers_owner_group(&self, group: &str) -> bool {
        self.owner_groups.is_empty()
            || self.owner_groups.iter().any(|it| it.has(group, spelt(group)))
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

    /// Logs what a controller covers. Its types may be installed later, so a glob that matches
    /// nothing is only a warning, and a whole API group that is absent is not even that.
    pub fn warn_of_misses(&self, catalog: &Catalog, collect_resources: &[Glob]) {
        let is_absent_group = |it: &&Glob| it.text.ends_with("/*") && it.miss(catalog).is_some();
        let (absent, others): (Vec<_>, Vec<_>) = self.include.iter().partition(is_absent_group);
        let list = |globs: &[&Glob]| Vec::from_iter(globs.iter().map(|it| &*it.text)).join(", ");
        match (&others[..], &absent[..]) {
            ([], []) => tracing::info!("covering every API group"),
            (_, []) => tracing::info!("covering {}", list(&others)),
            ([], _) => tracing::warn!(
                "covering nothing until one of these is installed: {}",
                list(&absent)
            ),
            _ => {
                tracing::info!("covering {}; and once installed, {}", list(&others), list(&absent))
            }
        }
        let misses = others.into_iter().chain(collect_resources).filter_map(|it| it.miss(catalog));
        misses.for_each(|miss| tracing::warn!("{miss}"));
    }

    /// For a command, which a typo must not let pass: fails unless each glob matches a type, and
    /// the flags leave one of the types that are served.
    pub fn require_types(
        &self,
        catalog: &Catalog,
        collect_resources: &[Glob],
    ) -> Result<(), Error> {
        let mut globs = self.include.iter().chain(collect_resources);
        if let Some(miss) = globs.find_map(|glob| glob.miss(catalog)) {
            return Err(Error::usage(miss));
        }
        let has_any = catalog.types().next().is_none()
            || catalog.types().any(|ty| self.covers(ty.current()))
            || catalog.unavailable().any(|group| self.may_cover(group));
        let hint = if self.scope.namespaces.is_empty() {
            ""
        } else {
            "; -n leaves out the cluster-scoped ones"
        };
        has_any
            .then_some(())
            .ok_or_else(|| Error::usage(format!("no resource is left in scope{hint}")))
    }

    /// Fails unless each `--owner-group` matches one of these groups.
    pub(crate) fn require_owner_groups(&self, groups: &[&str]) -> Result<(), Error> {
        let misses = |glob: &&Glob| !groups.iter().any(|group| glob.has(group, spelt(group)));
        let Some(glob) = self.owner_groups.iter().find(misses) else { return Ok(()) };
        let meant = suggestion(&glob.text, groups.iter().map(|group| spelt(group)));
        Err(Error::usage(format!("--owner-group {glob} matches no API group{meant}")))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn filter(include: &[&str], exclude: &[&str]) -> Filter {
        let globs = |texts: &[&str]| texts.iter().map(|text| text.parse().unwrap()).collect();
        Filter { include: globs(include), exclude: globs(exclude), ..Filter::default() }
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
        assert_eq!(covered(filter(&["*.io"], &[])), ["pods.x.io"]);
        assert_eq!(covered(filter(&["io/*", "core/*", "apps/pods"], &[])), ["pods"]);
        assert_eq!(
            covered(filter(&["x.io/pods", "apps/*.apps"], &[])),
            ["deployments.apps", "pods.x.io"]
        );
        assert_eq!(covered(filter(&["pods", "events"], &[])), ["pods", "events"]);
    }

    #[test]
    fn a_dead_group_matters_unless_the_scope_rules_it_out() {
        let matters = |include, exclude| filter(include, exclude).may_cover("metrics.k8s.io");
        assert!(matters(&[], &["pods.metrics.k8s.io"]));
        assert!(matters(&["*"], &[]));
        assert!(matters(&["*.k8s.io"], &[]));
        assert!(!matters(&[], &["*.metrics.k8s.io"]));
        assert!(!matters(&["*.apps", "pods", "k8s.io/*"], &[]));
        assert!(!matters(&[], &["metrics.k8s.io/*"]));
    }
}
