//! The policies and live webhooks that see a request, and whose answer Kinship cannot know.

use api_types::{Name, Target};
use foldhash::{HashSet, HashSetExt};

use super::{Matching, Operation, Subject};
use crate::{
    ClusterState,
    builtin::Builtin,
    graph::Node,
    guard,
    simulator::{Protection, subject},
};

/// The ValidatingAdmissionPolicies and webhook configurations that may refuse or change this
/// request for any of these objects.
pub(crate) fn reviewers<'a>(
    cluster: &'a ClusterState,
    objects: impl IntoIterator<Item = Node<'a>>,
    operation: Operation,
) -> Vec<Target> {
    let (details, subjects) = (&cluster.details, distinct_subjects(cluster, objects, operation));
    let may_match = |matching: &Matching, subject| matching.matches(subject) != Some(false);
    let policies = details.policies.iter().filter(|policy| {
        let bindings = details.bindings.iter().filter(|it| {
            it.spec.denies(&policy.metadata.name)
                && Protection::of(cluster, &policy.metadata, &it.spec).is_none()
        });
        let mut matched =
            subjects.iter().filter(|it| may_match(&policy.spec.match_constraints, it));
        !policy.metadata.labels.contains(guard::LABEL)
            && !policy.spec.is_for_one_user()
            && matched.any(|subject| {
                bindings.clone().any(|it| may_match(&it.spec.match_resources, subject))
            })
    });
    let answers = |service: &Option<Name>| {
        service.as_ref().is_none_or(|it| details.service_fault(it).is_none())
    };
    // Most webhooks are for a few types, and each type can have a subject in every namespace.
    let by_type = Vec::from_iter(subjects.chunk_by(|a, b| std::ptr::eq(a.ty, b.ty)));
    let webhooks = details.webhooks.iter().filter(|it| {
        let types = by_type.iter().filter(|all| it.matching.may_match(operation, all[0].ty));
        types.copied().flatten().any(|subject| may_match(&it.matching, subject))
            && answers(&it.service)
    });
    let named = policies
        .map(|it| (Builtin::Policy, &it.metadata.name))
        .chain(webhooks.map(|it| (it.configuration.0, &it.configuration.1)));
    let mut named = Vec::from_iter(named);
    named.sort_unstable();
    named.dedup();
    named.into_iter().map(|(builtin, name)| cluster.target(builtin, &Name::new("", name))).collect()
}

/// One subject for each group of objects that no policy or webhook can tell apart.
fn distinct_subjects<'a>(
    cluster: &'a ClusterState,
    objects: impl IntoIterator<Item = Node<'a>>,
    operation: Operation,
) -> Vec<Subject<'a>> {
    let details = &cluster.details;
    let matchings = (details.policies.iter().map(|it| &it.spec.match_constraints))
        .chain(details.bindings.iter().map(|it| &it.spec.match_resources))
        .chain(details.webhooks.iter().map(|it| &it.matching));
    let selects_objects = matchings.clone().any(Matching::selects_objects);
    let rules = matchings.flat_map(|it| it.resource_rules.iter().chain(&it.exclude_resource_rules));
    let names = HashSet::<&str>::from_iter(rules.flat_map(|it| &it.resource_names).map(|it| &**it));
    let mut seen = HashSet::new();
    let is_new = |object: &Node<'_>| {
        let metadata = selects_objects.then(|| details.metadata(object.uid())).flatten();
        // A `namespaceSelector` goes by a Namespace's own labels.
        let is_namespace = Builtin::Namespace.is(object.resource());
        let is_singled_out = is_namespace || names.contains(object.name());
        let place = (object.resource_id(), object.namespace_id());
        seen.insert((place, metadata.map(|it| &it.labels), is_singled_out.then_some(object.id)))
    };
    (objects.into_iter().filter(is_new))
        .filter(|it| it.resource().group != "admissionregistration.k8s.io")
        .filter_map(|it| subject(cluster, it, operation))
        .collect()
}
