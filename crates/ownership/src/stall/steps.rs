//! What every cause builds its steps from.

use serde_json::{Value, json};
use vocabulary::text::count;

use super::{Action, PatchForm, Step, target};
use crate::{
    collector::Propagation,
    graph::{Id, Node},
    simulator::Relations,
};

pub(super) fn step(text: impl Into<String>, actions: impl IntoIterator<Item = Action>) -> Step {
    Step { text: text.into(), actions: actions.into_iter().collect() }
}

/// "Pod a/b", or "Pod a/b and 2 other objects".
pub(super) fn several(relations: &Relations<'_>, ids: &[Id]) -> String {
    match ids.len() - 1 {
        0 => relations.node(ids[0]).to_string(),
        others => format!("{} and {}", relations.node(ids[0]), count(others, "other object")),
    }
}

pub(super) fn patches<'a>(
    edits: impl IntoIterator<Item = (Node<'a>, PatchForm, Value)>,
) -> Vec<Action> {
    let action = |(node, form, patch)| Action::Patch { object: target(node), form, patch };
    edits.into_iter().map(action).collect()
}

pub(super) fn deletes<'a>(
    objects: impl IntoIterator<Item = (Node<'a>, Propagation)>,
    force: bool,
) -> Vec<Action> {
    let action = |(node, policy)| Action::Delete { object: target(node), policy, force };
    objects.into_iter().map(action).collect()
}

/// The deletes that the collector owes, once what kept it from them is mended.
pub(super) fn overdue<'a>(
    objects: impl IntoIterator<Item = (Node<'a>, Propagation)>,
) -> Option<Step> {
    let text =
        "The garbage collector may not try again for a quarter of an hour. To do its part now";
    Some(step(text, deletes(objects, false))).filter(|step| !step.actions.is_empty())
}

/// A JSON Patch that removes the object's references whose indices `pick` accepts.
pub(super) fn remove_references(node: Node<'_>, pick: impl Fn(usize) -> bool) -> Value {
    let picked: Vec<_> = node.references().enumerate().filter(|(index, _)| pick(*index)).collect();
    let edits = picked.into_iter().rev().flat_map(|(index, reference)| {
        let path = format!("/metadata/ownerReferences/{index}");
        [
            json!({"op": "test", "path": format!("{path}/uid"), "value": reference.uid}),
            json!({"op": "remove", "path": path}),
        ]
    });
    edits.collect()
}
