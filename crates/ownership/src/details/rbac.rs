//! Which ServiceAccounts may update a type, and so could take a finalizer off its objects.

use std::collections::HashMap;

use api_types::{Meta, Name, Resource, Result};
use serde::Deserialize;

use super::parse;
use crate::admission::has;

#[derive(Default)]
pub(crate) struct Rbac {
    /// A ClusterRole has an empty namespace.
    roles: HashMap<Name, Role>,
    bindings: Vec<Binding>,
}

/// One account's right to update one type.
pub(crate) struct Grant<'a> {
    /// An empty name stands for every account of the namespace, and an empty namespace for all.
    pub account: Name,
    /// Whether the rule names the type's API group, and not all groups.
    pub is_explicit: bool,
    /// The UIDs of the role and the binding.
    pub rests_on: [&'a str; 2],
}

#[derive(Deserialize)]
struct Role {
    metadata: Meta,
    rules: Option<Vec<Rule>>,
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
        ["", account.namespace()].contains(&self.account.namespace())
            && ["", account.name()].contains(&self.account.name())
    }
}

impl Rbac {
    pub(super) fn add_role(&mut self, json: &[u8]) -> Result<()> {
        let role: Role = parse(json)?;
        self.roles.insert(role.metadata.key(), role);
        Ok(())
    }

    pub(super) fn add_binding(&mut self, json: &[u8]) -> Result<()> {
        self.bindings.push(parse(json)?);
        Ok(())
    }

    /// For objects in this namespace, which is empty for a cluster-scoped type.
    pub(crate) fn updaters(&self, resource: &Resource, namespace: &str) -> Vec<Grant<'_>> {
        let allows = |rule: &&Rule| {
            // A Namespace's own `spec.finalizers` come off through that subresource.
            let resources = [resource.plural.clone(), format!("{}/finalize", resource.plural)];
            has(&rule.api_groups, &resource.group)
                && resources.iter().any(|name| has(&rule.resources, name))
                && (has(&rule.verbs, "update") || has(&rule.verbs, "patch"))
        };
        let mut grants = Vec::new();
        for Binding { metadata, role_ref, subjects } in &self.bindings {
            let home = if role_ref.kind == "Role" { &*metadata.namespace } else { "" };
            let role = self.roles.get(&Name::new(home, &role_ref.name));
            let Some(role) = role.filter(|_| ["", namespace].contains(&&*metadata.namespace))
            else {
                continue;
            };
            let rules = role.rules.iter().flatten().filter(allows);
            let Some(is_explicit) = rules.map(|r| r.api_groups.contains(&resource.group)).max()
            else {
                continue;
            };
            let accounts = subjects.iter().filter_map(|it| it.accounts(&metadata.namespace));
            grants.extend(accounts.map(|account| Grant {
                account,
                is_explicit,
                rests_on: [&role.metadata.uid, &metadata.uid],
            }));
        }
        grants
    }
}
