//! Argo CD's application controller. An ApplicationSet owns its Applications, and needs no rule.

use std::collections::BTreeSet;

use api_types::{Name, Propagation};
use serde_json::Value;

use super::{Blocker, Context, Destruction, Doubt, External, Rule, Runs, Teardown, context::Key};
use crate::{
    builtin::Builtin,
    graph::{Id, Node},
};

const GROUP: &str = "argoproj.io";
const FINALIZER: &str = "resources-finalizer.argocd.argoproj.io";
pub(super) const TRACKING: &str = "argocd.argoproj.io/tracking-id";
/// The labels by which older installations track their objects.
pub(super) const INSTANCE: [&str; 2] =
    ["app.kubernetes.io/instance", "argocd.argoproj.io/instance"];
const CONTROLLER: Runs = Runs::As(&["application-controller"]);

/// These may update Applications too.
pub(super) const SIBLINGS: &[&str] =
    &["argocd-server", "applicationset-controller", "notifications-controller", "image-updater"];

pub(super) const RULES: &[Rule] = &[
    Rule {
        of: (GROUP, "Application"),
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
            "/status/resources",
            "/status/controllerNamespace",
        ],
        teardown: prune,
        recreates: Some(self_heal),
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
    match context.get((GROUP, "AppProject"), home, project) {
        Some(project) => teardown.needs.push(project.id),
        None if context.is_sure() && context.serves((GROUP, "AppProject")) => {
            teardown.blocker =
                Some(Blocker::Missing("AppProject".into(), Name::new(home, project)));
        }
        None => {}
    }
    let resources = context.field(application, "/status/resources").as_array();
    if !is_local(context, application) {
        let name = |it| {
            format!("{} {}", text(it, "kind"), Name::new(text(it, "namespace"), text(it, "name")))
        };
        return match resources {
            Some(all) => teardown.destroys.push(Destruction::External(
                External::RemoteObject,
                all.iter().map(name).collect(),
            )),
            None => teardown.doubt(finalizer, Doubt::UnknownValue("/status/resources")),
        };
    }
    teardown.policy = (!finalizer.ends_with("/background")).then_some(Propagation::Foreground);
    let options = context.field(application, "/spec/syncPolicy")["syncOptions"].as_array();
    let default = options.into_iter().flatten().filter_map(Value::as_str).find_map(delete_option);
    let is_approved =
        context.annotation(application, "argocd.argoproj.io/deletion-approved").is_some();
    for object in tracked(context, application) {
        let own = context
            .annotation(object, "argocd.argoproj.io/sync-options")
            .and_then(|it| it.split(',').find_map(delete_option));
        let is_spared = Builtin::Crd.is(object.resource())
            || context.annotation(object, "helm.sh/resource-policy") == Some("keep");
        match own.or(default) {
            _ if is_spared => continue,
            Some("false") => continue,
            Some("confirm") if !is_approved => {
                _ = teardown.blocker.get_or_insert(Blocker::Unconfirmed(object.id))
            }
            _ => {}
        }
        teardown.delete_and_wait([object]);
    }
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
    let resources =
        context.field(application, "/status/resources").as_array().into_iter().flatten();
    resources
        .filter_map(|it| {
            context.get(
                (text(it, "group"), text(it, "kind")),
                text(it, "namespace"),
                text(it, "name"),
            )
        })
        .collect()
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
        // The annotation names its own object, so that a copy of it on another object does not count.
        let names_itself = |id: &str| {
            let (group, kind) = (&object.resource().group, &object.resource().kind);
            let place = id
                .strip_prefix(&format!("{instance}:{group}/{kind}:"))
                .and_then(|it| it.split_once('/'));
            place.is_some_and(|(namespace, name)| {
                name == object.name() && ["", namespace].contains(&object.namespace())
            })
        };
        let is_tracked = match context.annotation(*object, TRACKING) {
            Some(id) => names_itself(id),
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

fn await_applications<'a>(
    context: &mut Context<'a>,
    project: Node<'a>,
    _: &str,
    teardown: &mut Teardown,
) {
    let applications = context.find(
        (GROUP, "Application"),
        project.namespace(),
        Key::Field("/spec/project"),
        project.name(),
    );
    teardown.waits_for.extend(applications.iter().map(|it| it.id));
}
