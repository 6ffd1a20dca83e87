//! Argo CD's application controller and ApplicationSet controller.

use std::collections::{BTreeMap, BTreeSet};

use api_types::{Name, Propagation};
use serde_json::Value;

use super::{
    Blocker, Context, Destruction, Doubt, External, Rule, Runs, Teardown, context::Key, helm,
};
use crate::{
    builtin::Builtin,
    graph::{Id, Node},
};

const GROUP: &str = "argoproj.io";
pub(super) const APPLICATION: (&str, &str) = (GROUP, "Application");
pub(super) const APPLICATION_SET: (&str, &str) = (GROUP, "ApplicationSet");
const FINALIZER: &str = "resources-finalizer.argocd.argoproj.io";
pub(super) const TRACKING: &str = "argocd.argoproj.io/tracking-id";
/// The labels by which older installations track their objects.
pub(super) const INSTANCE: [&str; 2] =
    ["app.kubernetes.io/instance", "argocd.argoproj.io/instance"];
const RESOURCES: &str = "/status/resources";
/// The keys of its entries that are kept.
const COLUMNS: &[&str] = &["group", "kind", "namespace", "name", CONFIRMATION];
const CONFIRMATION: &str = "requiresDeletionConfirmation";
const SET_POLICY: &str = "/spec/syncPolicy/applicationsSync";
const CONTROLLER: Runs = Runs::As(&["application-controller"]);

/// These may update Applications too.
pub(super) const SIBLINGS: &[&str] =
    &["argocd-server", "notifications-controller", "image-updater"];

pub(super) const RULES: &[Rule] = &[
    Rule {
        of: APPLICATION,
        versions: &["v1alpha1"],
        finalizers: &[
            FINALIZER,
            "resources-finalizer.argocd.argoproj.io/foreground",
            "resources-finalizer.argocd.argoproj.io/background",
        ],
        controller: CONTROLLER,
        fields: &[
            "/spec/project",
            "/spec/destination",
            "/spec/syncPolicy",
            RESOURCES,
            "/status/controllerNamespace",
        ],
        tables: &[(RESOURCES, COLUMNS)],
        teardown: prune,
        recreates: Some(self_heal),
    },
    // With no finalizer, an ApplicationSet's Applications simply go by their owner references.
    Rule {
        of: APPLICATION_SET,
        versions: &["v1alpha1"],
        finalizers: &[FINALIZER],
        controller: Runs::As(&["applicationset-controller"]),
        fields: &[SET_POLICY, "/spec/strategy/deletionOrder"],
        teardown: settle_applications,
        ..Rule::PLAIN
    },
    Rule {
        of: (GROUP, "AppProject"),
        finalizers: &[FINALIZER],
        controller: CONTROLLER,
        teardown: await_applications,
        ..Rule::PLAIN
    },
];

fn prune<'a>(
    context: &mut Context<'a>,
    application: Node<'a>,
    finalizer: &str,
    teardown: &mut Teardown,
) {
    let home = controller_namespace(context, application);
    let project = Some(context.text(application, "/spec/project"))
        .filter(|it| !it.is_empty())
        .unwrap_or("default");
    context.need((GROUP, "AppProject"), home, project, teardown);
    let resources = context.field(application, RESOURCES).as_array();
    if !is_local(context, application) {
        let name = |it| {
            let [_, kind, namespace, name] = identity(it);
            format!("{kind} {}", Name::new(namespace, name))
        };
        return match resources {
            Some(all) => teardown.destroys.push(Destruction::External(
                External::RemoteObject,
                all.iter().map(name).collect(),
            )),
            None => teardown.doubt(finalizer, Doubt::UnknownValue(RESOURCES)),
        };
    }
    teardown.policy = (!finalizer.ends_with("/background")).then_some(Propagation::Foreground);
    let options = context.field(application, "/spec/syncPolicy")["syncOptions"].as_array();
    let default = options.into_iter().flatten().filter_map(Value::as_str).find_map(delete_option);
    // The status says so of an object with `Prune=confirm` too.
    let flagged = resources.into_iter().flatten().filter(|it| column(it, CONFIRMATION) == true);
    let flagged = BTreeSet::from_iter(flagged.filter_map(|it| Some(live(context, it)?.id)));
    let is_approved = is_approved(context, application);
    let mut waves = BTreeMap::<_, Vec<_>>::new();
    for object in tracked(context, application).into_iter().filter(|it| it.id != application.id) {
        let option = context
            .annotation(object, "argocd.argoproj.io/sync-options")
            .and_then(|it| it.split(',').find_map(delete_option))
            .or(default);
        let is_spared = Builtin::Crd.is(object.resource())
            || context.annotation(object, helm::RESOURCE_POLICY) == Some("keep")
            || option == Some("false");
        // Argo CD deletes nothing while any of its objects is terminating, even one that it spares.
        if object.deleted_at().is_some() {
            teardown.waits_for.push(object.id);
        } else if !is_spared {
            if !is_approved && (option == Some("confirm") || flagged.contains(&object.id)) {
                teardown.blocker.get_or_insert(Blocker::Unconfirmed(object.id));
            }
            let wave = context.annotation(object, "argocd.argoproj.io/sync-wave");
            let wave: i32 = wave.and_then(|it| it.parse().ok()).unwrap_or_default();
            waves.entry(wave).or_default().push(object);
        }
    }
    // The sync waves are deleted from the last to the first.
    for wave in waves.into_values().rev() {
        match teardown.waits_for.is_empty() {
            true => teardown.delete_and_wait(wave),
            false => teardown.then_delete_and_wait(wave),
        }
    }
}

/// An approval counts only if it was given after the deletion began.
fn is_approved(context: &mut Context<'_>, application: Node<'_>) -> bool {
    let approval = context.annotation(application, "argocd.argoproj.io/deletion-approved");
    let approval = approval.and_then(|it| it.parse::<jiff::Timestamp>().ok());
    approval.zip(application.deleted_at()).is_some_and(|(approved, deleted)| approved >= deleted)
}

fn text<'a>(value: &'a Value, key: &str) -> &'a str {
    value[key].as_str().unwrap_or_default()
}

fn delete_option(option: &str) -> Option<&str> {
    option.trim().strip_prefix("Delete=")
}

fn controller_namespace<'a>(context: &Context<'a>, application: Node<'a>) -> &'a str {
    context
        .field(application, "/status/controllerNamespace")
        .as_str()
        .unwrap_or(application.namespace())
}

fn is_local(context: &Context<'_>, application: Node<'_>) -> bool {
    let destination = context.field(application, "/spec/destination");
    text(destination, "server").starts_with("https://kubernetes.default.svc")
        || text(destination, "name") == "in-cluster"
}

fn listed<'a>(context: &mut Context<'a>, application: Node<'a>) -> Vec<Node<'a>> {
    let resources = context.field(application, RESOURCES).as_array().into_iter().flatten();
    resources.filter_map(|it| live(context, it)).collect()
}

/// The object of one entry of `status.resources`.
fn live<'a>(context: &mut Context<'a>, entry: &Value) -> Option<Node<'a>> {
    let [group, kind, namespace, name] = identity(entry);
    context.get((group, kind), namespace, name)
}

/// The group, kind, namespace and name of such an entry.
fn identity(entry: &Value) -> [&str; 4] {
    ["group", "kind", "namespace", "name"]
        .map(|key| column(entry, key).as_str().unwrap_or_default())
}

fn column<'a>(entry: &'a Value, key: &str) -> &'a Value {
    COLUMNS.iter().position(|it| *it == key).map_or(&Value::Null, |place| &entry[place])
}

/// The live objects that say that they are the Application's, whether or not its status lists them.
fn tracked<'a>(context: &mut Context<'a>, application: Node<'a>) -> Vec<Node<'a>> {
    let instance = match controller_namespace(context, application) == application.namespace() {
        true => application.name().to_owned(),
        false => format!("{}_{}", application.namespace(), application.name()),
    };
    let mut objects = listed(context, application);
    let destination = text(context.field(application, "/spec/destination"), "namespace");
    let namespaces =
        BTreeSet::from_iter(objects.iter().map(|it| it.namespace()).chain([destination]));
    objects.extend(context.annotated(TRACKING, &instance, &Vec::from_iter(namespaces)));
    objects.retain(|object| {
        let is_tracked = match context.annotation(*object, TRACKING) {
            // A sync passes over a copy of another object's annotation, but a deletion does not.
            Some(id) => id.split(':').next() == Some(&instance),
            None => INSTANCE.iter().any(|it| context.label(*object, it) == Some(&instance)),
        };
        is_tracked && object.references().next().is_none()
    });
    objects
}

fn self_heal<'a>(context: &mut Context<'a>, application: Node<'a>) -> Vec<Id> {
    let automated = &context.field(application, "/spec/syncPolicy")["automated"];
    match automated["selfHeal"] == true
        && automated["enabled"] != false
        && is_local(context, application)
    {
        true => listed(context, application).iter().map(|it| it.id).collect(),
        false => Vec::new(),
    }
}

fn settle_applications<'a>(
    context: &mut Context<'a>,
    set: Node<'a>,
    finalizer: &str,
    teardown: &mut Teardown,
) {
    let applications = context.find(APPLICATION, set.namespace(), Key::Owner, set.uid());
    if context.text(set, "/spec/strategy/deletionOrder").eq_ignore_ascii_case("Reverse") {
        return teardown.delete_and_wait(applications);
    }
    match context.text(set, SET_POLICY) {
        "" | "sync" | "create-delete" => {}
        // A controller that is started with `--policy` ignores this field, unless it is told otherwise.
        "create-only" | "create-update" => {
            teardown.releases.extend(applications.iter().map(|it| it.id));
            teardown.is_release_unsure = true;
        }
        _ => teardown.doubt(finalizer, Doubt::UnknownValue(SET_POLICY)),
    }
}

fn await_applications<'a>(
    context: &mut Context<'a>,
    project: Node<'a>,
    _: &str,
    teardown: &mut Teardown,
) {
    let applications =
        context.find(APPLICATION, project.namespace(), Key::Field("/spec/project"), project.name());
    teardown.waits_for.extend(applications.iter().map(|it| it.id));
}
