//! What ServiceAccounts may do: who could take a finalizer off, and what that account may delete.

use std::collections::BTreeSet;

use api_types::{Meta, Name, Resource, Result};
use foldhash::HashMap;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use serde::Deserialize;

use super::parse;
use crate::admission::{has, selects};

const DELETES: [&str; 2] = ["delete", "deletecollection"];

#[derive(Default)]
pub(crate) struct Rbac {
    /// A ClusterRole has an empty namespace.
    roles: HashMap<Name, Role>,
    bindings: Vec<Binding>,
    /// The places of the bindings in each namespace, and of those with a subject in each.
    by_namespace: HashMap<String, Vec<usize>>,
    by_subject: HashMap<String, Vec<usize>>,
}

/// One account's right to update one type.
#[derive(Clone)]
pub(crate) struct Grant<'a> {
    /// An empty name stands for every account of the namespace, and an empty namespace for all.
    pub account: Name,
    /// Whether the rule names the type's API group, and not all groups.
    pub is_explicit: bool,
    /// The UIDs of the binding, of its role, and of the role from which that one has the rule.
    pub rests_on: [&'a str; 3],
}

/// The rules that allow a delete, each with the namespace of its binding.
pub(crate) struct RightsToDelete<'a>(Vec<(&'a str, &'a Rule)>);

impl<'a> RightsToDelete<'a> {
    /// The namespaces in which objects of this type may be deleted. The empty one stands for all.
    pub(crate) fn namespaces(&self, resource: &Resource) -> impl Iterator<Item = &'a str> {
        let allows = |(namespace, rule): &&(&str, &Rule)| {
            (resource.namespaced || namespace.is_empty()) && rule.allows(DELETES, resource)
        };
        self.0.iter().filter(allows).map(|(namespace, _)| *namespace)
    }
}

#[derive(Deserialize)]
struct Role {
    metadata: Meta,
    rules: Option<Vec<Rule>>,
    #[serde(rename = "aggregationRule")]
    aggregation: Option<Aggregation>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Aggregation {
    cluster_role_selectors: Option<Vec<LabelSelector>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Rule {
    api_groups: Vec<String>,
    resources: Vec<String>,
    verbs: Vec<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Binding {
    metadata: Meta,
    role_ref: Subject,
    #[serde(default)]
    subjects: Vec<Subject>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Subject {
    kind: String,
    namespace: String,
    name: String,
}

impl Subject {
    /// The ServiceAccounts that it stands for, in a binding of this namespace.
    fn accounts(&self, home: &str) -> Option<Name> {
        let Self { kind, namespace, name } = self;
        match (&**kind, &**name) {
            ("ServiceAccount", _) => {
                Some(Name::new(if namespace.is_empty() { home } else { namespace }, name))
            }
            ("User", _) => {
                let (namespace, name) =
                    name.strip_prefix("system:serviceaccount:")?.split_once(':')?;
                Some(Name::new(namespace, name))
            }
            ("Group", "system:serviceaccounts" | "system:authenticated") => Some(Name::new("", "")),
            ("Group", _) => Some(Name::new(name.strip_prefix("system:serviceaccounts:")?, "")),
            _ => None,
        }
    }
}

impl Grant<'_> {
    pub(crate) fn is_for(&self, account: &Name) -> bool {
        stands_for(&self.account, account)
    }
}

fn stands_for(subject: &Name, account: &Name) -> bool {
    ["", account.namespace()].contains(&subject.namespace())
        && ["", account.name()].contains(&subject.name())
}

impl Rule {
    fn allows(&self, verbs: [&str; 2], resource: &Resource) -> bool {
        // A Namespace's own `spec.finalizers` come off through `finalize`, and a cloud controller
        // takes its finalizer off a Service through `status`.
        let below = |name: &String| {
            name.strip_prefix(&resource.plural).is_some_and(|it| {
                it == "/finalize" || it == "/status" && resource.plural == "services"
            })
        };
        verbs.iter().any(|verb| has(&self.verbs, verb))
            && has(&self.api_groups, &resource.group)
            && (has(&self.resources, &resource.plural) || self.resources.iter().any(below))
    }
}

impl Role {
    /// Whether it lets its subjects update the type, and if so whether a rule names the API group.
    fn allows_update(&self, resource: &Resource) -> Option<bool> {
        let rules =
            self.rules.iter().flatten().filter(|it| it.allows(["update", "patch"], resource));
        rules.map(|rule| rule.api_groups.contains(&resource.group)).max()
    }
}

impl Binding {
    fn accounts(&self) -> impl Iterator<Item = Name> {
        self.subjects.iter().filter_map(|it| it.accounts(&self.metadata.namespace))
    }
}

impl Rbac {
    pub(super) fn add_role(&mut self, json: &[u8]) -> Result<()> {
        let role: Role = parse(json)?;
        self.roles.insert(role.metadata.key(), role);
        Ok(())
    }

    pub(super) fn add_binding(&mut self, json: &[u8]) -> Result<()> {
        let (binding, place): (Binding, _) = (parse(json)?, self.bindings.len());
        self.by_namespace.entry(binding.metadata.namespace.clone()).or_default().push(place);
        for account in binding.accounts() {
            self.by_subject.entry(account.namespace().into()).or_default().push(place);
        }
        self.bindings.push(binding);
        Ok(())
    }

    fn role_of(&self, Binding { metadata, role_ref, .. }: &Binding) -> Option<&Role> {
        let home = if role_ref.kind == "Role" { &*metadata.namespace } else { "" };
        self.roles.get(&Name::new(home, &role_ref.name))
    }

    fn bindings_of(&self, account: &Name) -> impl Iterator<Item = &Binding> {
        let places = ["", account.namespace()]
            .into_iter()
            .filter_map(|it| self.by_subject.get(it))
            .flatten();
        places
            .map(|place| &self.bindings[*place])
            .filter(|it| it.accounts().any(|subject| stands_for(&subject, account)))
    }

    /// The rights to update a type that the bindings in this namespace give. The empty namespace
    /// stands for the ClusterRoleBindings.
    pub(crate) fn updaters(&self, resource: &Resource, namespace: &str) -> Vec<Grant<'_>> {
        let mut grants = Vec::new();
        for binding in
            self.by_namespace.get(namespace).into_iter().flatten().map(|it| &self.bindings[*it])
        {
            let Some(role) = self.role_of(binding) else { continue };
            let Some(is_explicit) = role.allows_update(resource) else { continue };
            for source in self.sources(role, resource) {
                let rests_on = [&*binding.metadata.uid, &role.metadata.uid, &source.metadata.uid];
                grants.extend(binding.accounts().map(|account| Grant {
                    account,
                    is_explicit,
                    rests_on,
                }));
            }
        }
        grants
    }

    /// The roles from which an aggregated ClusterRole has its right to update a type, or else the role itself.
    fn sources<'a>(&'a self, role: &'a Role, resource: &Resource) -> Vec<&'a Role> {
        let Some(selectors) =
            role.aggregation.as_ref().and_then(|it| it.cluster_role_selectors.as_ref())
        else {
            return vec![role];
        };
        let is_source = |other: &&Role| {
            other.metadata.namespace.is_empty()
                && other.allows_update(resource).is_some()
                && selectors
                    .iter()
                    .any(|it| selects(it, Some(&other.metadata.labels)) == Some(true))
        };
        let sources = Vec::from_iter(self.roles.values().filter(is_source));
        if sources.is_empty() { vec![role] } else { sources }
    }

    /// What any of these accounts may delete.
    pub(crate) fn rights_to_delete(&self, accounts: &[Name]) -> RightsToDelete<'_> {
        let accounts = BTreeSet::from_iter(accounts);
        let bindings = accounts.into_iter().flat_map(|account| self.bindings_of(account));
        let rules = bindings.flat_map(|binding| {
            let rules = self.role_of(binding).into_iter().flat_map(|it| it.rules.iter().flatten());
            let deletes = rules.filter(|it| DELETES.iter().any(|verb| has(&it.verbs, verb)));
            deletes.map(|rule| (&*binding.metadata.namespace, rule))
        });
        RightsToDelete(rules.collect())
    }

    /// The UIDs of the bindings that name this very account.
    pub(crate) fn bindings_naming<'a>(
        &'a self,
        account: &'a Name,
    ) -> impl Iterator<Item = &'a str> {
        let names = move |binding: &&Binding| binding.accounts().any(|it| it == *account);
        self.bindings_of(account).filter(names).map(|it| &*it.metadata.uid)
    }

    /// Whether a ClusterRoleBinding names this very account, so that it may work in any namespace.
    pub(crate) fn is_bound_everywhere(&self, account: &Name) -> bool {
        self.bindings_of(account)
            .any(|it| it.metadata.namespace.is_empty() && it.accounts().any(|it| it == *account))
    }
}
