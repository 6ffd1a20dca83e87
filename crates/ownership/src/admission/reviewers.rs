//! The policies and live webhooks that see a request, and whose answer Kinship cannot know.

use api_types::{Name, Target};

use super::Operation;
use crate::{ClusterState, builtin::Builtin, graph::Node, guard, simulator::subject};

/// The ValidatingAdmissionPolicies and webhook configurations that may refuse or change this request.
pub(crate) fn reviewers(
    cluster: &ClusterState,
    object: Node<'_>,
    operation: Operation,
) -> Vec<Target> {
    let details = &cluster.details;
    let subject = subject(cluster, object, operation)
        .filter(|_| object.resource().group != "admissionregistration.k8s.io");
    let Some(subject) = subject else { return Vec::new() };
    let may_match = |matching: &super::Matching| matching.matches(&subject) != Some(false);
    let policies = details.policies.iter().filter(|policy| {
        let mut bindings =
            details.bindings.iter().filter(|it| it.spec.denies(&policy.metadata.name));
        !policy.metadata.labels.contains(guard::LABEL)
            && !policy.spec.is_for_one_user()
            && may_match(&policy.spec.match_constraints)
            && bindings.any(|it| may_match(&it.spec.match_resources))
    });
    let answers = |service: &Option<Name>| {
        service.as_ref().is_none_or(|it| details.service_fault(it).is_none())
    };
    let webhooks =
        details.webhooks.iter().filter(|it| answers(&it.service) && may_match(&it.matching));
    let named = policies
        .map(|it| (Builtin::Policy, &it.metadata.name))
        .chain(webhooks.map(|it| (it.configuration.0, &it.configuration.1)));
    let mut named = Vec::from_iter(named);
    named.sort_unstable();
    named.dedup();
    named.into_iter().map(|(builtin, name)| cluster.target(builtin, &Name::new("", name))).collect()
}
