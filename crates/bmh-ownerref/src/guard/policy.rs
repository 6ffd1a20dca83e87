//! An admission policy and its binding, as far as they decide whether a host's delete gets through.

use common::{Meta, Object};
use serde::{Deserialize, de::IgnoredAny};

use super::RULES;

/// A `ValidatingAdmissionPolicy`.
#[derive(Debug, Deserialize)]
pub struct Policy {
    pub metadata: Meta,
    #[serde(default)]
    spec: PolicySpec,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct PolicySpec {
    failure_policy: Option<String>,
    param_kind: Option<IgnoredAny>,
    match_constraints: Matching,
    match_conditions: Vec<IgnoredAny>,
    validations: Vec<Validation>,
}

#[derive(Debug, Deserialize)]
struct Validation {
    expression: String,
}

impl Policy {
    /// Why it might let a delete through.
    pub fn fault(&self) -> Option<&'static str> {
        let spec = &self.spec;
        let has = |rule: &&str| {
            let mut expressions = spec.validations.iter().map(|validation| &validation.expression);
            expressions.any(|text| text.split_whitespace().eq(rule.split_whitespace()))
        };
        let matching = &spec.match_constraints;
        let faults = [
            (self.metadata.is_deleting(), "is being deleted"),
            (!RULES.iter().all(has), "lacks a validation that the chart gives it"),
            (
                matching.resource_rules.is_empty() || matching.spares_a_host(),
                "does not match the delete of every host",
            ),
            (!spec.match_conditions.is_empty(), "has matchConditions"),
            (spec.param_kind.is_some(), "has a paramKind"),
            (spec.failure_policy.as_deref() == Some("Ignore"), "has the failurePolicy Ignore"),
        ];
        faults.into_iter().find_map(|(is_so, fault)| is_so.then_some(fault))
    }
}

/// A `ValidatingAdmissionPolicyBinding`.
#[derive(Debug, Deserialize)]
pub struct Binding {
    pub metadata: Meta,
    #[serde(default)]
    spec: BindingSpec,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct BindingSpec {
    policy_name: String,
    validation_actions: Vec<String>,
    match_resources: Matching,
}

impl Binding {
    pub fn enforces(&self, policy: &str) -> bool {
        self.spec.policy_name == policy
            && self.spec.validation_actions.iter().any(|action| action == "Deny")
            && !self.spec.match_resources.spares_a_host()
            && !self.metadata.is_deleting()
    }
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Matching {
    namespace_selector: LabelSelector,
    object_selector: LabelSelector,
    /// In a binding, none means all that the policy matches.
    resource_rules: Vec<Rule>,
    exclude_resource_rules: Vec<IgnoredAny>,
}

impl Matching {
    fn spares_a_host(&self) -> bool {
        let rules = &self.resource_rules;
        self.namespace_selector.narrows()
            || self.object_selector.narrows()
            || !self.exclude_resource_rules.is_empty()
            || !(rules.is_empty() || rules.iter().any(Rule::covers_every_host))
    }
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct LabelSelector {
    match_labels: common::Pairs,
    match_expressions: Vec<IgnoredAny>,
}

impl LabelSelector {
    fn narrows(&self) -> bool {
        !self.match_labels.is_absent() || !self.match_expressions.is_empty()
    }
}

#[derive(Debug, Default, Deserialize)]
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
    fn covers_every_host(&self) -> bool {
        let has = |list: &[String], wanted| list.iter().any(|item| item == "*" || item == wanted);
        has(&self.api_groups, "metal3.io")
            && has(&self.api_versions, "*")
            && has(&self.operations, "DELETE")
            && has(&self.resources, "baremetalhosts")
            && self.resource_names.is_empty()
            && self.scope != "Cluster"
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
