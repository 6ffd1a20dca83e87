//! Which requests an admission policy or a webhook applies to, and how one is refused.

mod namespace;
mod reviewers;

use std::sync::OnceLock;

use api_types::{Name, Pairs, Resource};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube_core::{Selector, SelectorExt};
pub(crate) use reviewers::reviewers;
use serde::Deserialize;

use crate::{
    builtin::Builtin,
    catalog::Type,
    details::ServiceFault,
    protection::{Deletes, ProtectedName},
};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Operation {
    Update,
    Delete,
    /// An update of a Namespace's `finalize` subresource, or of a CRD's `status`.
    Finalize,
}

/// A request that the API server refuses, or may refuse.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Refusal {
    pub by: Refuser,
    pub operation: Operation,
    pub is_sure: bool,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Refuser {
    /// The guard whose policy has this name.
    Guard(String),
    /// Any other admission policy of this name.
    Policy(String),
    /// delete-guard refuses it, as the object has the label that protects it.
    Protected,
    /// delete-guard refuses it, as it would take these protected objects along.
    Lien { protected: Box<[ProtectedName]>, deletes: Deletes },
    /// The object's namespace no longer exists, so the API server admits nothing but a delete.
    NamespaceGone,
    /// The policies or their bindings could not be read, and one may be a guard.
    UnreadGuards,
    /// The API server never deletes `default`, `kube-system` or `kube-public`.
    ImmortalNamespace,
    /// A webhook that fails closed. It has no Service if it is called at a URL.
    Webhook { name: String, service: Option<Name>, fault: ServiceFault },
}

#[derive(Debug, Default, Clone, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Matching {
    namespace_selector: LabelSelector,
    object_selector: LabelSelector,
    /// In a binding, none means all that the policy matches.
    #[serde(alias = "rules")]
    resource_rules: Vec<Rule>,
    exclude_resource_rules: Vec<Rule>,
    match_policy: Option<String>,
    /// The two selectors, for objects and for namespaces, once they have been needed.
    #[serde(skip)]
    parsed: OnceLock<[Parsed; 2]>,
}

/// What is known of the object of a request.
pub(crate) struct Subject<'a> {
    pub operation: Operation,
    pub ty: &'a Type,
    pub name: &'a str,
    pub labels: Option<&'a Pairs>,
    /// Those of its namespace, or its own if it is one. Not asked for a cluster-scoped object.
    pub namespace_labels: Option<&'a Pairs>,
}

impl Matching {
    pub(crate) fn has_rules(&self) -> bool {
        !self.resource_rules.is_empty()
    }

    fn is_exact(&self) -> bool {
        self.match_policy.as_deref() == Some("Exact")
    }

    /// Whether it is written for particular objects, by their labels or their names.
    pub(crate) fn singles_out_objects(&self) -> bool {
        self.object_selector.match_labels.as_ref().is_some_and(|it| !it.is_empty())
            || self
                .object_selector
                .match_expressions
                .iter()
                .flatten()
                .any(|it| ["In", "Exists"].contains(&&*it.operator))
            || self.has_rules()
                && self.resource_rules.iter().all(|rule| !rule.resource_names.is_empty())
    }

    pub(crate) fn selects_objects(&self) -> bool {
        narrows(&self.object_selector)
    }

    pub(crate) fn selects_namespaces(&self) -> bool {
        narrows(&self.namespace_selector)
    }

    /// Whether it applies to this operation on any object of the type.
    pub(crate) fn may_match(&self, operation: Operation, ty: &Type) -> bool {
        !self.has_rules()
            || self.resource_rules.iter().any(|rule| rule.matches(operation, ty, self.is_exact()))
    }

    fn parsed(&self) -> &[Parsed; 2] {
        self.parsed
            .get_or_init(|| [&self.object_selector, &self.namespace_selector].map(Parsed::new))
    }

    /// Whether its `namespaceSelector` takes in a namespace with these labels.
    pub(crate) fn matches_namespace(&self, labels: Option<&Pairs>) -> Option<bool> {
        self.parsed()[1].selects(labels)
    }

    /// `None` if that depends on labels that are not known.
    pub(crate) fn matches(&self, subject: &Subject<'_>) -> Option<bool> {
        let applies = |rule: &Rule| {
            rule.matches(subject.operation, subject.ty, self.is_exact())
                && (rule.resource_names.is_empty()
                    || rule.resource_names.iter().any(|name| name == subject.name))
        };
        let resource = subject.ty.current();
        let has_namespace = resource.namespaced || Builtin::Namespace.is(resource);
        all([
            Some(!self.has_rules() || self.resource_rules.iter().any(applies)),
            Some(!self.exclude_resource_rules.iter().any(applies)),
            self.parsed()[0].selects(subject.labels),
            match has_namespace {
                true => self.matches_namespace(subject.namespace_labels),
                false => Some(true),
            },
        ])
    }

    /// Whether it applies to the delete of every object of this type, at any version.
    pub(crate) fn matches_every_delete(&self, resource: &Resource) -> bool {
        let is_whole = |rule: &Rule| {
            rule.names(Operation::Delete, resource)
                && has(&rule.api_versions, "*")
                && rule.resource_names.is_empty()
        };
        !narrows(&self.namespace_selector)
            && !narrows(&self.object_selector)
            && self.exclude_resource_rules.is_empty()
            && (!self.has_rules() || self.resource_rules.iter().any(is_whole))
    }
}

/// "And", where `None` is "not known".
pub(crate) fn all(answers: impl IntoIterator<Item = Option<bool>>) -> Option<bool> {
    let mut all = Some(true);
    for answer in answers {
        if answer == Some(false) {
            return answer;
        }
        all = all.and(answer);
    }
    all
}

fn narrows(selector: &LabelSelector) -> bool {
    selector.match_labels.as_ref().is_some_and(|labels| !labels.is_empty())
        || selector.match_expressions.as_ref().is_some_and(|terms| !terms.is_empty())
}

pub(crate) fn selects(selector: &LabelSelector, labels: Option<&Pairs>) -> Option<bool> {
    Parsed::new(selector).selects(labels)
}

#[derive(Debug, Clone)]
enum Parsed {
    Everything,
    Selector(Selector),
    Invalid,
}

impl Parsed {
    fn new(selector: &LabelSelector) -> Self {
        match narrows(selector) {
            true => Selector::try_from(selector.clone()).map_or(Self::Invalid, Self::Selector),
            false => Self::Everything,
        }
    }

    fn selects(&self, labels: Option<&Pairs>) -> Option<bool> {
        match self {
            Self::Everything => Some(true),
            Self::Selector(selector) => {
                Some(selector.matches(&labels?.iter().map(|(k, v)| (k.into(), v.into())).collect()))
            }
            Self::Invalid => None,
        }
    }
}

#[derive(Debug, Default, Clone, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Rule {
    api_groups: Vec<String>,
    api_versions: Vec<String>,
    operations: Vec<String>,
    resources: Vec<String>,
    resource_names: Vec<String>,
    scope: String,
}

impl Rule {
    /// A rule for one served version applies to them all, unless its `matchPolicy` is `Exact`.
    /// kubectl and the garbage collector send their requests at the preferred version.
    fn matches(&self, operation: Operation, ty: &Type, is_exact: bool) -> bool {
        self.names(operation, ty.current())
            && ty
                .versions()
                .take(if is_exact { 1 } else { usize::MAX })
                .any(|version| has(&self.api_versions, version))
    }

    fn names(&self, operation: Operation, resource: &Resource) -> bool {
        let (operation, subresource) = match operation {
            Operation::Update => ("UPDATE", ""),
            Operation::Delete => ("DELETE", ""),
            Operation::Finalize if Builtin::Namespace.is(resource) => ("UPDATE", "finalize"),
            Operation::Finalize => ("UPDATE", "status"),
        };
        // `pods/*` takes in `pods` itself.
        let is_it = |entry: &String| {
            let (plural, below) = entry.split_once('/').unwrap_or((entry, ""));
            ["*", &resource.plural].contains(&plural) && ["*", subresource].contains(&below)
        };
        has(&self.api_groups, &resource.group)
            && has(&self.operations, operation)
            && self.resources.iter().any(is_it)
            && self.scope != if resource.namespaced { "Cluster" } else { "Namespaced" }
    }
}

/// Whether a rule's list has this entry, or the wildcard.
pub(crate) fn has(list: &[String], wanted: &str) -> bool {
    list.iter().any(|entry| entry == "*" || entry == wanted)
}
