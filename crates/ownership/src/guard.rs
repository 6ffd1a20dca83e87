//! A *guard* is an admission policy that protects a resource from the garbage collector.
//!
//! Its label only says where to look. It is sound if it has both of [`RULES`] and applies them to
//! every object, and it counts only in the namespaces for which a binding denies. More validations
//! can only refuse more, so they are allowed.

use std::sync::Arc;

use api_types::{Meta, Query, Resource};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use serde::{Deserialize, de::IgnoredAny};

use crate::admission::Matching;

/// On a guard and its binding. Its value names the resource.
pub const LABEL: &str = "kinship.dev/guard";

/// Where kube-controller-manager has one identity, its namespace controller shares the collector's
/// name, and must get through.
pub const RULES: [&str; 2] = [
    "request.userInfo.username != 'system:serviceaccount:kube-system:generic-garbage-collector'",
    "request.userInfo.username != 'system:kube-controller-manager' \
     || has(namespaceObject.metadata.deletionTimestamp)",
];

const API_VERSION: &str = "admissionregistration.k8s.io/v1";

pub fn policies() -> Arc<Resource> {
    let plural = "validatingadmissionpolicies";
    Resource::cluster_scoped(API_VERSION, "ValidatingAdmissionPolicy", plural)
}

pub fn bindings() -> Arc<Resource> {
    let plural = "validatingadmissionpolicybindings";
    Resource::cluster_scoped(API_VERSION, "ValidatingAdmissionPolicyBinding", plural)
}

/// Lists every guard.
pub fn query() -> Query {
    Query::all(&policies(), "").labels(LABEL)
}

/// The values of [`LABEL`] that name this resource.
pub fn label_values(resource: &Resource) -> [String; 2] {
    [resource.plural.clone(), resource.to_string()]
}

/// The `spec` of a ValidatingAdmissionPolicy.
#[derive(Debug, Default, Clone, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct PolicySpec {
    failure_policy: Option<String>,
    param_kind: Option<IgnoredAny>,
    pub(crate) match_constraints: Matching,
    match_conditions: Vec<Validation>,
    validations: Vec<Validation>,
}

#[derive(Debug, Clone, Deserialize)]
struct Validation {
    expression: String,
}

impl PolicySpec {
    /// Why it might let the collector delete an object of this type.
    pub fn fault(&self, policy: &Meta, resource: &Resource) -> Option<&'static str> {
        let matching = &self.match_constraints;
        if policy.is_deleting() {
            Some("is being deleted")
        } else if !matching.has_rules() || !matching.matches_every_delete(resource) {
            Some("does not match the delete of every object")
        } else {
            self.doubt()
        }
    }

    /// Whether it refuses every request that it matches.
    pub(crate) fn always_fails(&self) -> bool {
        self.match_conditions.is_empty()
            && self.param_kind.is_none()
            && self.validations.iter().any(|it| it.expression.trim() == "false")
    }

    /// Whether it applies only to the requests of one named user, as a policy that confines an account does.
    pub(crate) fn is_for_one_user(&self) -> bool {
        let is_user = |it: &Validation| {
            it.expression.trim_start().starts_with("request.userInfo.username ==")
                && !it.expression.contains("||")
        };
        self.match_conditions.iter().any(|it| is_user(it) && !it.expression.contains("kube-system"))
    }

    /// Why it might let the collector through even where it matches. Its CEL is not evaluated.
    pub(crate) fn doubt(&self) -> Option<&'static str> {
        let has = |rule: &&str| {
            let mut expressions = self.validations.iter().map(|validation| &validation.expression);
            expressions.any(|text| text.split_whitespace().eq(rule.split_whitespace()))
        };
        let doubts = [
            (!RULES.iter().all(has), "lacks a validation that the chart gives it"),
            (!self.match_conditions.is_empty(), "has matchConditions"),
            (self.param_kind.is_some(), "has a paramKind"),
            (self.failure_policy.as_deref() == Some("Ignore"), "has the failurePolicy Ignore"),
        ];
        doubts.into_iter().find_map(|(is_so, doubt)| is_so.then_some(doubt))
    }
}

/// The `spec` of a ValidatingAdmissionPolicyBinding.
#[derive(Debug, Default, Clone, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct BindingSpec {
    policy_name: String,
    validation_actions: Vec<String>,
    pub(crate) match_resources: Matching,
    pub(crate) param_ref: ParamRef,
}

#[derive(Debug, Default, Clone, Deserialize)]
#[serde(default)]
pub(crate) struct ParamRef {
    pub selector: LabelSelector,
}

impl BindingSpec {
    /// Whether it applies the policy to every object of this type in a namespace, or in all of them.
    pub fn covers(
        &self,
        binding: &Meta,
        policy: &str,
        resource: &Resource,
        namespace: Option<&str>,
    ) -> bool {
        self.policy_name == policy
            && self.match_resources.matches_every_delete_in(resource, namespace)
            && !binding.is_deleting()
    }

    /// Whether it refuses what fails the policy. The binding of a dry run only warns.
    pub fn denies(&self, policy: &str) -> bool {
        self.policy_name == policy && self.validation_actions.iter().any(|action| action == "Deny")
    }
}
