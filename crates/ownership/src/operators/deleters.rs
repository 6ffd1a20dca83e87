//! The rules, read backwards: where to look for the objects whose teardown could delete or wipe a
//! given one. It may name too many, as each of those is then asked by its own rule.

use api_types::Query;

use super::{
    Context, Rule,
    argo_cd::{APPLICATION, APPLICATION_SET},
    cluster_api,
    flux::{HELM_RELEASE, KUSTOMIZATION},
    helm, hypershift, metal3,
};
use crate::{builtin::Builtin, clusterctl, graph::Node};

/// The field of a Crossplane composite that names its claim.
pub(super) const CLAIM: &str = "/spec/claimRef";

/// The reads that find those objects, with the fields that their rules need.
pub(crate) fn wants<'a>(context: &mut Context<'a>, object: Node<'a>) -> Vec<Query> {
    let (catalog, resource, mut wants) = (&context.cluster.catalog, object.resource(), Vec::new());
    let mut want = |(group, kind): (&str, &str), namespace: &str, name: Option<&str>| {
        let ty = catalog.find(group, kind).map(|ty| Query::all(ty.current(), namespace));
        wants.extend(ty.map(|all| Query { name: name.map(String::from), ..all }));
    };
    let mut want_all = |rules: &[Rule], namespace: &str| {
        let is_its_own = |it: &&Rule| !it.of.0.is_empty() && it.of.1 != "*";
        rules.iter().filter(is_its_own).for_each(|rule| want(rule.of, namespace, None));
    };
    // Cluster API follows references in `spec` to any type, but only within a namespace.
    let is_of_a_cluster =
        [clusterctl::GROUP, clusterctl::METAL3].iter().any(|it| resource.group.ends_with(it))
            || object.references().any(|it| it.group().ends_with(clusterctl::GROUP));
    if is_of_a_cluster && resource.namespaced {
        want_all(cluster_api::RULES, object.namespace());
        want_all(metal3::RULES, object.namespace());
    }
    // HyperShift derives the name of a control plane's namespace from its HostedCluster.
    let is_of_a_pool = context.cluster.details.metadata(object.uid()).is_some_and(|it| {
        [&it.labels, &it.annotations].iter().any(|marks| marks.contains(hypershift::NODE_POOL))
    });
    if is_of_a_cluster
        || is_of_a_pool
        || Builtin::Namespace.is(resource)
        || resource.group == hypershift::GROUP
    {
        want_all(hypershift::RULES, "");
    }

    // An ApplicationSet can delete its Applications itself, even when it is to orphan them.
    for owner in object.references().filter(|it| it.is(APPLICATION_SET.0, APPLICATION_SET.1)) {
        want(APPLICATION_SET, object.namespace(), Some(&owner.name));
    }

    // Flux and Argo CD write on an object who has applied it.
    let metadata = context.cluster.details.metadata(object.uid());
    let label = |key: &str| metadata?.labels.get(key);
    let annotation = |key: &str| metadata?.annotations.get(key);
    let is_helms = annotation(helm::RELEASE_NAME).is_some()
        || object.name().starts_with(helm::RECORD)
        || resource.kind == "HelmChart";
    for ty @ (group, _) in [KUSTOMIZATION, HELM_RELEASE] {
        match ["namespace", "name"].map(|it| label(&format!("{group}/{it}"))) {
            [Some(namespace), name @ Some(_)] => want(ty, namespace, name),
            _ if ty == HELM_RELEASE && is_helms => want(ty, "", None),
            _ => {}
        }
    }
    let tracking = annotation(super::argo_cd::TRACKING).and_then(|it| it.split(':').next());
    for instance in super::argo_cd::INSTANCE.map(label).into_iter().chain([tracking]).flatten() {
        let (namespace, name) = instance.split_once('_').unwrap_or(("", instance));
        want(APPLICATION, namespace, Some(name));
    }

    // A Crossplane composite names its claim in `spec`.
    let claim = context.field(object, CLAIM);
    let text = |key| claim[key].as_str().unwrap_or_default();
    if claim.is_object() {
        let group = api_types::split_api_version(text("apiVersion")).0;
        want((group, text("kind")), text("namespace"), Some(text("name")));
    }
    if super::pointers(resource, object.finalizers()).any(|it| it == CLAIM) {
        wants.push(object.query());
    }
    wants
}
