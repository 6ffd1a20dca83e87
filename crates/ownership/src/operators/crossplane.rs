//! Crossplane. A Provider owns its CRDs and its Deployment, and needs no rule.

use serde_json::Value;

use super::{Blocker, Context, Destruction, Doubt, External, Rule, Runs, Teardown};
use crate::graph::Node;

const PAUSED: &str = "crossplane.io/paused";
const POLICY: &str = "/spec/deletionPolicy";

pub(super) const RULES: &[Rule] = &[
    Rule {
        finalizers: &["finalizer.managedresource.crossplane.io"],
        controller: Runs::As(&["provider-"]),
        fields: &[POLICY, "/spec/managementPolicies"],
        teardown: managed_resource,
        ..Rule::PLAIN
    },
    Rule {
        finalizers: &["finalizer.apiextensions.crossplane.io"],
        controller: Runs::As(&["crossplane"]),
        fields: &["/spec/resourceRef"],
        teardown: claim,
        ..Rule::PLAIN
    },
    // A composite owns what it is composed of.
    Rule {
        finalizers: &["composite.apiextensions.crossplane.io"],
        controller: Runs::As(&["crossplane"]),
        fields: &[super::deleters::CLAIM],
        ..Rule::PLAIN
    },
];

fn pause(context: &mut Context<'_>, object: Node<'_>) -> Option<Blocker> {
    context.paused_by(object, PAUSED).filter(|_| context.annotation(object, PAUSED) == Some("true"))
}

fn managed_resource<'a>(
    context: &mut Context<'a>,
    object: Node<'a>,
    finalizer: &str,
    teardown: &mut Teardown,
) {
    teardown.blocker = pause(context, object);
    let is_orphaned = match context.text(object, POLICY) {
        "" | "Delete" => false,
        "Orphan" => true,
        _ => return teardown.doubt(finalizer, Doubt::UnknownValue(POLICY)),
    };
    let policies = context.field(object, "/spec/managementPolicies").as_array();
    let has = |wanted: &str| {
        policies.map_or(wanted == "*", |all| {
            all.iter().filter_map(Value::as_str).any(|it| it == wanted)
        })
    };
    // A policy that names `Delete` wins over `deletionPolicy`.
    if has("Delete") || has("*") && !is_orphaned {
        let name =
            context.annotation(object, "crossplane.io/external-name").unwrap_or(object.name());
        teardown.destroys.push(Destruction::External(External::ManagedResource, vec![name.into()]));
    }
}

fn claim<'a>(context: &mut Context<'a>, claim: Node<'a>, _: &str, teardown: &mut Teardown) {
    teardown.blocker = pause(context, claim);
    teardown
        .deletes
        .extend(context.referred(claim, context.field(claim, "/spec/resourceRef")).map(|it| it.id));
}
