//! Flux's kustomize-controller and helm-controller.

use std::borrow::Cow;

use api_types::Propagation;

use super::{Context, Destruction, Doubt, External, Rule, Runs, Teardown, context::Key, helm};
use crate::graph::{Id, Node};

pub(super) const KUSTOMIZATION: (&str, &str) = ("kustomize.toolkit.fluxcd.io", "Kustomization");
pub(super) const HELM_RELEASE: (&str, &str) = ("helm.toolkit.fluxcd.io", "HelmRelease");
/// The labels that say which Kustomization has applied an object.
const APPLIED_BY: [&str; 2] =
    ["kustomize.toolkit.fluxcd.io/name", "kustomize.toolkit.fluxcd.io/namespace"];
/// Any of these, as a label or an annotation, keeps an object from being pruned.
const EXEMPTIONS: [(&str, &str); 3] = [
    ("kustomize.toolkit.fluxcd.io/prune", "disabled"),
    ("kustomize.toolkit.fluxcd.io/reconcile", "disabled"),
    ("kustomize.toolkit.fluxcd.io/ssa", "ignore"),
];
const ACCOUNT: &str = "/spec/serviceAccountName";
const INVENTORY: &str = "/status/inventory";
const ENTRIES: &[(&str, &[&str])] = &[("/status/inventory/entries", &["id"])];

/// Flux gives all of its controllers the same rights on all of its types.
pub(super) const SIBLINGS: &[&str] = &[
    "source-controller",
    "source-watcher",
    "notification-controller",
    "image-reflector",
    "image-automation",
    "flux-operator",
];

pub(super) const RULES: &[Rule] = &[
    Rule {
        of: KUSTOMIZATION,
        versions: &["v1", "v1beta2"],
        finalizers: &["finalizers.fluxcd.io"],
        controller: Runs::As(&["kustomize-controller"]),
        fields: &[
            "/spec/prune",
            "/spec/deletionPolicy",
            ACCOUNT,
            "/spec/suspend",
            "/spec/kubeConfig",
            INVENTORY,
            "/metadata/generation",
            "/status/observedGeneration",
        ],
        tables: ENTRIES,
        teardown: prune,
        recreates: Some(reapply),
    },
    Rule {
        of: HELM_RELEASE,
        versions: &["v2", "v2beta2"],
        finalizers: &["finalizers.fluxcd.io"],
        controller: Runs::As(&["helm-controller"]),
        fields: &[
            "/spec/suspend",
            "/spec/kubeConfig",
            "/spec/uninstall/deletionPropagation",
            "/spec/uninstall/keepHistory",
            ACCOUNT,
            "/status/helmChart",
            INVENTORY,
            "/metadata/generation",
            "/status/observedGeneration",
            "/status/history/0/name",
            "/status/storageNamespace",
        ],
        tables: ENTRIES,
        teardown: uninstall,
        ..Rule::PLAIN
    },
];

fn prune<'a>(
    context: &mut Context<'a>,
    kustomization: Node<'a>,
    finalizer: &str,
    teardown: &mut Teardown,
) {
    let prunes = match context.text(kustomization, "/spec/deletionPolicy") {
        "" | "MirrorPrune" => context.field(kustomization, "/spec/prune") == true,
        "Delete" | "WaitForTermination" => true,
        "Orphan" => false,
        _ => return teardown.doubt(finalizer, Doubt::UnknownValue("/spec/deletionPolicy")),
    };
    if !prunes
        || context.field(kustomization, "/spec/suspend") == true
        || !impersonate(context, kustomization, teardown)
    {
        return;
    }
    let secret = context.field(kustomization, "/spec/kubeConfig")["secretRef"]["name"].as_str();
    if let Some(name) =
        secret.filter(|_| entries(context, kustomization).is_some_and(|it| !it.is_empty()))
    {
        context.need(("", "Secret"), kustomization.namespace(), name, teardown);
    }
    for object in listed(context, kustomization, finalizer, teardown) {
        let [name, namespace] = APPLIED_BY.map(|it| context.label(object, it));
        let is_exempt = EXEMPTIONS.into_iter().any(|(key, value)| {
            [context.label(object, key), context.annotation(object, key)]
                .into_iter()
                .flatten()
                .any(|it| it.eq_ignore_ascii_case(value))
        });
        if (name, namespace) == (Some(kustomization.name()), Some(kustomization.namespace()))
            && !is_exempt
        {
            teardown.deletes.push(object.id);
        }
    }
}

fn uninstall<'a>(
    context: &mut Context<'a>,
    release: Node<'a>,
    finalizer: &str,
    teardown: &mut Teardown,
) {
    if context.field(release, "/spec/suspend") == true {
        return;
    }
    let chart = context.text(release, "/status/helmChart").split_once('/');
    let chart = chart.and_then(|(namespace, name)| {
        context.get(("source.toolkit.fluxcd.io", "HelmChart"), namespace, name)
    });
    teardown.deletes.extend(chart.map(|it| it.id));
    teardown.regardless.extend(chart.map(|it| it.id));
    if !impersonate(context, release, teardown) {
        return;
    }
    teardown.policy = match context.text(release, "/spec/uninstall/deletionPropagation") {
        "" | "background" => None,
        "foreground" => Some(Propagation::Foreground),
        "orphan" => Some(Propagation::Orphan),
        _ => {
            return teardown
                .doubt(finalizer, Doubt::UnknownValue("/spec/uninstall/deletionPropagation"));
        }
    };
    for object in listed(context, release, finalizer, teardown) {
        // The CRDs of a chart's `crds` folder are listed too, but Helm does not mark or delete them.
        let is_helms = context.annotation(object, helm::RELEASE_NAME).is_some();
        match context.annotation(object, helm::RESOURCE_POLICY) {
            _ if !is_helms => {}
            Some("keep") => teardown.doubt(finalizer, Doubt::KeptByAnnotation),
            _ => teardown.deletes.push(object.id),
        }
    }
    let (name, namespace) = (
        context.text(release, "/status/history/0/name"),
        context.text(release, "/status/storageNamespace"),
    );
    if !namespace.is_empty() && context.field(release, "/spec/kubeConfig").is_null() {
        let found = context.find(("", "Secret"), namespace, Key::Label("name"), name);
        teardown
            .records
            .extend(found.iter().filter(|it| it.name().starts_with(helm::RECORD)).map(|it| it.id));
        if context.field(release, "/spec/uninstall/keepHistory") != true {
            teardown.deletes.extend(&teardown.records);
        }
    }
}

/// Whether Flux has the ServiceAccount as which it is to delete. Without that account it deletes
/// nothing and lets go, but with an account that has lost its rights it tries for ever.
fn impersonate<'a>(context: &mut Context<'a>, object: Node<'a>, teardown: &mut Teardown) -> bool {
    let name = context.text(object, ACCOUNT);
    if name.is_empty() || !context.field(object, "/spec/kubeConfig").is_null() {
        return true;
    }
    let Some(account) = context.get(("", "ServiceAccount"), object.namespace(), name) else {
        return !(context.is_sure() && context.serves(("", "ServiceAccount")));
    };
    teardown.gives_up_without = Some(account.id);
    teardown.needs.extend(context.only_binding(account).map(|it| it.id));
    true
}

/// The objects of this cluster that are in the inventory. Those of another cluster are a loss there.
fn listed<'a>(
    context: &mut Context<'a>,
    object: Node<'a>,
    finalizer: &str,
    teardown: &mut Teardown,
) -> Vec<Node<'a>> {
    let observed = context.field(object, "/status/observedGeneration");
    if !observed.is_null() && observed != context.field(object, "/metadata/generation") {
        teardown.doubt(finalizer, Doubt::StaleInventory);
    }
    let Some(entries) = entries(context, object) else {
        teardown.doubt(finalizer, Doubt::UnknownValue(INVENTORY));
        return Vec::new();
    };
    if !context.field(object, "/spec/kubeConfig").is_null() {
        let names = Vec::from_iter(
            entries
                .iter()
                .map(|it| format!("{} {}", it.kind, api_types::Name::new(it.namespace, &it.name))),
        );
        teardown.destroys.extend(
            (!names.is_empty()).then_some(Destruction::External(External::RemoteObject, names)),
        );
        return Vec::new();
    }
    entries
        .iter()
        .filter_map(|it| context.get((it.group, it.kind), it.namespace, &it.name))
        .collect()
}

fn reapply<'a>(context: &mut Context<'a>, kustomization: Node<'a>) -> Vec<Id> {
    let is_active = context.field(kustomization, "/spec/suspend") != true
        && context.field(kustomization, "/spec/kubeConfig").is_null();
    let entries = entries(context, kustomization).filter(|_| is_active).unwrap_or_default();
    entries
        .iter()
        .filter_map(|it| Some(context.get((it.group, it.kind), it.namespace, &it.name)?.id))
        .collect()
}

struct Entry<'a> {
    namespace: &'a str,
    name: Cow<'a, str>,
    group: &'a str,
    kind: &'a str,
}

/// Each ID reads `NAMESPACE_NAME_GROUP_KIND`, with `__` for a colon in the name.
fn entries<'a>(context: &Context<'a>, object: Node<'a>) -> Option<Vec<Entry<'a>>> {
    let entry = |entry: &'a serde_json::Value| {
        let (namespace, rest) = entry[0].as_str()?.split_once('_')?;
        let (rest, kind) = rest.rsplit_once('_')?;
        let (name, group) = rest.rsplit_once('_')?;
        let name = if name.contains('_') { name.replace("__", ":").into() } else { name.into() };
        Some(Entry { namespace, name, group, kind })
    };
    context.field(object, INVENTORY)["entries"].as_array()?.iter().map(entry).collect()
}
