//! Crossplane. A Provider owns its CRDs and its Deployment, and needs no rule.

use api_types::Propagation;
use serde_json::Value;

use super::{Blocker, Context, Destruction, Doubt, External, Rule, Runs, Teardown};
use crate::graph::Node;

const PAUSED: &str = "crossplane.io/paused";
const MANAGEMENT: &str = "/spec/managementPolicies";
const COMPOSITE_POLICY: &str = "/spec/compositeDeletePolicy";
const POLICY: &str = "/spec/deletionPolicy";

pub(super) const RULES: &[Rule] = &[
    Rule {
        finalizers: &["finalizer.managedresource.crossplane.io"],
        controller: Runs::As(&["provider-"]),
        fields: &[POLICY, MANAGEMENT],
        teardown: managed_resource,
        ..Rule::PLAIN
    },
    Rule {
        finalizers: &["finalizer.apiextensions.crossplane.io"],
        controller: Runs::As(&["crossplane"]),
        fields: &["/spec/resourceRef", COMPOSITE_POLICY],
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
    let policies = context.field(object, MANAGEMENT).as_array();
    // An empty list pauses the resource, and what happens then depends on the list that replaces it.
    if policies.is_some_and(Vec::is_empty) {
        return teardown.doubt(finalizer, Doubt::UnknownValue(MANAGEMENT));
    }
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
    let composite = context.referred(claim, context.field(claim, "/spec/resourceRef"));
    if context.text(claim, COMPOSITE_POLICY) == "Foreground" {
        teardown.policy = Some(Propagation::Foreground);
        teardown.delete_and_wait(composite);
    } else {
        teardown.deletes.extend(composite.map(|it| it.id));
    }
}
