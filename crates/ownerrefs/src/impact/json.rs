//! `impact -o json`: one document, with a line for each object, so that it need not be held whole.

use api_types::Result;
use common::output::{self, LINES_AT_ONCE};
use ownership::{
    graph::{Id, Node},
    impact::{Entry, Outcome},
    operators::helm::HOOK,
};
use serde_json::{Value, json};

use super::{Answer, verdict};
use wording::{helm, outcomes, stages, unforeseen};

pub(super) fn print(answer: &Answer<'_>) -> Result<()> {
    output::print("{\"objects\": [")?;
    let mut separator = "\n";
    for chunk in answer.objects().chunks(LINES_AT_ONCE) {
        let mut text = String::new();
        for (node, entry) in chunk {
            let object = object(answer, *node, entry);
            text += &format!("{}  {object}", std::mem::replace(&mut separator, ",\n"));
        }
        output::print(&text)?;
    }
    for object in left_by_helm(answer) {
        output::print(&format!("{}  {object}", std::mem::replace(&mut separator, ",\n")))?;
    }
    let rest = rest(answer).into_iter().map(|(key, list)| format!(",\n\"{key}\": {list:#}"));
    output::print(&format!("\n]{}}}\n", String::from_iter(rest)))
}

/// Prints the JSON document as YAML. Lists that are printed one after the other make one list.
pub(super) fn print_as_yaml(answer: &Answer<'_>) -> Result<()> {
    let objects = answer.objects();
    output::print(if objects.is_empty() { "objects: []\n" } else { "objects:\n" })?;
    for chunk in objects.chunks(LINES_AT_ONCE) {
        let chunk = chunk.iter().map(|(node, entry)| object(answer, *node, entry));
        output::print(&output::yaml(&Value::from_iter(chunk))?)?;
    }
    if !answer.left_by_helm.is_empty() {
        output::print(&output::yaml(&Value::from_iter(left_by_helm(answer)))?)?;
    }
    output::print(&output::yaml(&Value::from_iter(rest(answer)))?)
}

fn left_by_helm(answer: &Answer<'_>) -> Vec<Value> {
    let objects = answer.left_by_helm.iter().map(|(node, cause)| {
        let mut object = identity(*node);
        object["outcome"] = json!(Outcome::Kept);
        object["cause"] = json!(cause);
        object["waitsFor"] = json!([]);
        object
    });
    objects.collect()
}

/// What follows `objects`.
fn rest(answer: &Answer<'_>) -> Vec<(&'static str, Value)> {
    let graph = &answer.cluster.graph;
    let identities = |ids: &[Id]| Value::from_iter(ids.iter().map(|id| identity(graph.node(*id))));
    let warnings = answer.warnings.iter().map(|judged| {
        let mut warning = json!(judged.it);
        warning["accepted"] = judged.is_accepted.into();
        warning
    });
    let finalizers = answer.unforeseen.iter().map(|judged| {
        let (it, threat) = judged.it;
        json!({
            "finalizer": it.finalizer,
            "objects": identities(&it.objects),
            "message": unforeseen::finalizer(graph, it, threat),
            "controller": it.controller.state.workload().map(|id| identity(graph.node(id))),
            "candidates": identities(&it.controller.evidence.candidates),
            "mayDelete": Value::from_iter(it.may_delete.iter().map(ToString::to_string)),
            "mayDeleteProtected": threat.is_some(),
            "accepted": judged.is_accepted,
        })
    });
    let hooks = answer.hooks.iter().map(|judged| {
        let objects =
            judged.it.objects.iter().map(|(kind, name)| json!({"kind": kind, "name": name.name()}));
        json!({
            "finalizer": HOOK,
            "event": judged.it.event,
            "hooks": Value::from_iter(objects),
            "objects": [],
            "message": helm::hooks(judged.it.event, &judged.it.objects),
            "controller": null,
            "candidates": [],
            "mayDelete": [],
            "mayDeleteProtected": !answer.question.protect.is_empty(),
            "accepted": judged.is_accepted,
        })
    });
    let reviewers = answer
        .impact
        .reviewers
        .iter()
        .map(|it| json!({"kind": it.resource.kind, "name": it.name.name()}));
    let unchecked = answer.impact.unchecked.iter().map(|it| unforeseen::unchecked(graph, it));
    let mut rest = vec![
        ("warnings", warnings.collect()),
        ("unforeseen", finalizers.chain(hooks).collect()),
        ("mayRefuse", reviewers.collect()),
        ("unchecked", unchecked.collect()),
    ];
    if !answer.stages.list.is_empty() {
        let release = answer.question.helm.release.as_ref().map(|it| it.name.name());
        let list = answer.stages.list.iter().map(|it| {
            let message = stages::stage(graph, it, release);
            json!({"reason": it.purpose, "message": message, "objects": identities(&it.objects)})
        });
        rest.push(("stages", list.collect()));
        let sentences = stages::takes_more(graph, answer.stages);
        rest.extend((!sentences.is_empty()).then(|| {
            let objects = identities(&answer.stages.takes_more);
            ("takesMore", json!({"message": sentences.join(" "), "objects": objects}))
        }));
    }
    if let Some((version, other)) = verdict::worse_order(answer) {
        let objects = other.differences(answer).map(|(node, entry)| object(other, node, entry));
        let mut order = Value::from_iter(self::rest(other));
        (order["version"], order["objects"]) = (json!(*version as u8), objects.collect());
        rest.push(("inHelmOrder", order));
    }
    rest
}

fn identity(node: Node<'_>) -> Value {
    json!({
        "apiVersion": node.resource().api_version(),
        "kind": node.resource().kind,
        "namespace": node.namespace(),
        "name": node.name(),
        "uid": node.uid(),
    })
}

fn object(answer: &Answer<'_>, node: Node<'_>, entry: &Entry) -> Value {
    let cluster = answer.cluster;
    let waits = entry.waits_for(cluster).into_iter();
    let waits =
        waits.map(|(holder, finalizer)| json!({"uid": holder.uid(), "finalizer": finalizer}));
    let mut object = identity(node);
    object["outcome"] = json!(entry.outcome);
    object["cause"] = outcomes::cause(&cluster.graph, entry).into();
    object["waitsFor"] = waits.collect();
    if let Some(maker) = answer.recreated.get(&node.id) {
        object["recreatedBy"] = identity(cluster.graph.node(*maker));
    }
    object
}
