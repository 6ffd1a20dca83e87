//! `impact -o json`: one document, with a line for each object, so that it need not be held whole.

use common::{Result, cli::output};
use serde_json::json;

use super::Answer;

const LINES_AT_ONCE: usize = 1000;

pub(super) fn print(answer: &Answer<'_>) -> Result<()> {
    let inventory = answer.inventory;
    output::print("{\"objects\": [")?;
    let mut separator = "\n";
    for chunk in answer.objects().chunks(LINES_AT_ONCE) {
        let mut text = String::new();
        for (node, entry) in chunk {
            let waits = entry.waits_for(inventory).into_iter();
            let waits = waits
                .map(|(holder, finalizer)| json!({"uid": holder.uid(), "finalizer": finalizer}));
            let object = json!({
                "apiVersion": node.resource().api_version(),
                "kind": node.resource().kind,
                "namespace": node.namespace(),
                "name": node.name(),
                "uid": node.uid(),
                "outcome": entry.outcome,
                "cause": entry.cause(inventory),
                "waitsFor": waits.collect::<Vec<_>>(),
            });
            text += &format!("{}  {object}", std::mem::replace(&mut separator, ",\n"));
        }
        output::print(&text)?;
    }
    output::print(&format!("\n],\n\"warnings\": {:#}}}\n", json!(answer.impact.warnings)))
}
