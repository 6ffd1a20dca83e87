//! Plans, applied to objects as the API server would apply them.

mod attempts;
mod groups;
mod properties;
mod requests;
mod restores;

use std::{sync::Arc, time::Duration};

use api_types::{Meta, Resource, Target};
use common::{Action, Mode, Scope, ScopeArgs};
use jiff::Timestamp;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::Plan;
use crate::{
    api::{Request, UPSTREAM_FINALIZERS},
    settings::Settings,
    snapshot::{Answer, Occupant, Policy, Preflight, RequestView, Subject},
};

const OURS: &str = "kinship.dev/publish-controller";
const THEIRS: &str = UPSTREAM_FINALIZERS[0];
const EARLIER: &str = "2026-01-01T10:00:00Z";
const NOW: &str = "2026-01-01T12:00:00Z";
const MINUTE: Duration = Duration::from_secs(60);

fn now() -> Timestamp {
    NOW.parse().unwrap()
}

fn standalone() -> Settings {
    Settings {
        scope: Scope::new("publish-controller", "test", ScopeArgs::default()),
        mode: Mode::Run,
        standalone: true,
        take_over: false,
        grace: MINUTE / 2,
        head_start: Duration::from_secs(1),
        task_wait: MINUTE / 2,
        retry_delay: MINUTE / 6,
        finalizer_timeout: MINUTE * 10,
    }
}

fn companion() -> Settings {
    Settings { standalone: false, ..standalone() }
}

fn parse<T: DeserializeOwned>(object: &Value) -> Arc<T> {
    serde_json::from_value(object.clone()).unwrap()
}

/// Merges objects key by key.
fn merged(mut base: Value, patch: Value) -> Value {
    match (base.as_object_mut(), patch) {
        (Some(fields), Value::Object(patch)) => {
            for (key, value) in patch {
                let old = fields.remove(&key).unwrap_or_default();
                fields.extend((!value.is_null()).then(|| (key, merged(old, value))));
            }
            base
        }
        (_, patch) => patch,
    }
}

fn object(name: &str, rest: Value) -> Value {
    let uid = format!("uid-{name}");
    merged(
        json!({"metadata": {"namespace": "ns", "name": name, "uid": uid, "resourceVersion": "1"}}),
        rest,
    )
}

/// True if `reason` is.
fn condition(stage: &str, reason: &str) -> Value {
    let status = if reason == "True" { "True" } else { "False" };
    json!({"type": stage, "status": status, "reason": reason, "message": "", "lastTransitionTime": EARLIER})
}

fn torn() -> Value {
    json!({"status": {"conditions": [condition("Complete", "True")]}})
}

fn whole() -> Value {
    merged(
        torn(),
        json!({"status": {"ready": true, "imageName": "vmi", "completionTime": EARLIER}}),
    )
}

fn request(patch: Value) -> Value {
    merged(object("web", json!({"spec": {"target": {"location": {"name": "lib"}}}})), patch)
}

fn library(name: &str, patch: Value) -> Value {
    let status = json!({"conditions": [condition("Ready", "True")]});
    merged(
        object(name, json!({"spec": {"id": "id", "allowPublish": true}, "status": status})),
        patch,
    )
}

fn resource(kind: &str) -> Arc<Resource> {
    Resource::namespaced("vmoperator.vmware.com/v1alpha6", kind, &format!("{kind}s").to_lowercase())
}

fn subject(settings: &Settings, kind: &str, meta: &Meta) -> Subject {
    let (target, role) = (Target::new(&resource(kind), meta), settings.role(meta, false));
    Subject { target, role, age: MINUTE, rival: None }
}

/// A request whose VM and library are fit, and that has been as it is for a minute.
fn view(settings: &Settings, object_now: &Value) -> RequestView {
    let request: Arc<Request> = parse(object_now);
    RequestView {
        subject: subject(settings, "VirtualMachinePublishRequest", &request.metadata),
        request,
        vm: Some(parse(&object("web", json!({"status": {"uniqueID": "vm-1"}})))),
        library: Some(parse(&library("lib", json!({})))),
        namesakes: Vec::new(),
        image: None,
        vcenter: Answer::Unasked,
    }
}

fn preflight(occupant: Occupant) -> Answer {
    let (slot, policy) = (Arc::default(), Policy::Inherited);
    Answer::Preflight(Preflight { slot, occupant, original: None, policy })
}

/// The reasons of the steps, then those of the notes in brackets.
fn summary(plan: &Plan) -> String {
    let steps = plan.steps.iter().map(|step| step.reason.to_owned());
    let notes = plan.notes.iter().map(|note| format!("({})", note.reason));
    steps.chain(notes).collect::<Vec<_>>().join(" ")
}

fn apply(step: &super::Step, object: &mut Value) {
    if let Action::Patch(patch) | Action::Status(patch) = &step.action
        && step.target.name.name() == object["metadata"]["name"]
    {
        patch.apply(object).unwrap();
    }
}

fn applied(plan: &Plan, object: &Value) -> Value {
    let mut object = object.clone();
    plan.steps.iter().for_each(|step| apply(step, &mut object));
    object
}
