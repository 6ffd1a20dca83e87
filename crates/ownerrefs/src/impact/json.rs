//! `impact -o json`: one document, with a line for each object, so that it need not be held whole.

use api_types::Result;
use common::output::{self, LINES_AT_ONCE};
use ownership::{ClusterState, graph::Node, impact::Entry};
use serde_json::{Value, json};

use super::Answer;
use wording::outcomes;

pub(super) fn print(answer: &Answer<'_>) -> Result<()> {
    output::print("{\"objects\": [")?;
    let mut separator = "\n";
    for chunk in answer.objects().chunks(LINES_AT_ONCE) {
        let mut text = String::new();
        for (node, entry) in chunk {
            let object = object(answer.cluster, *node, entry);
            text += &format!("{}  {object}", std::mem::replace(&mut separator, ",\n"));
        }
        output::print(&text)?;
    }
    output::print(&format!("\n],\n\"warnings\": {:#}}}\n", json!(answer.warnings)))
}

/// The same document. Lists that are printed one after the other make one list.
pub(super) fn print_as_yaml(answer: &Answer<'_>) -> Result<()> {
    let objects = answer.objects();
    output::print(if objects.is_empty() { "objects: []\n" } else { "objects:\n" })?;
    for chunk in objects.chunks(LINES_AT_ONCE) {
        let chunk = chunk.iter().map(|(node, entry)| object(answer.cluster, *node, entry));
        output::print(&output::yaml(&Value::from_iter(chunk))?)?;
    }
    output::print(&output::yaml(&json!({"warnings": answer.warnings}))?)
}

fn object(cluster: &ClusterState, node: Node<'_>, entry: &Entry) -> Value {
    let waits = entry.waits_for(cluster).into_iter();
    let waits =
        waits.map(|(holder, finalizer)| json!({"uid": holder.uid(), "finalizer": finalizer}));
    json!({
        "apiVersion": node.resource().api_version(),
        "kind": node.resource().kind,
        "namespace": node.namespace(),
        "name": node.name(),
        "uid": node.uid(),
        "outcome": entry.outcome,
        "cause": outcomes::cause(&cluster.graph, entry),
        "waitsFor": waits.collect::<Vec<_>>(),
    })
}
