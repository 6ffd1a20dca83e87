//! The commands that a remedy consists of. One that writes holds only for the object's UID.

use std::sync::Arc;

use api_types::{Propagation, Resource, Target};
use serde_json::{Value, json};

use crate::graph::Node;

#[derive(Debug, Clone)]
pub enum Command {
    Describe(Target),
    Impact(Target),
    Delete {
        object: Target,
        policy: Propagation,
        force: bool,
    },
    Patch {
        object: Target,
        form: PatchForm,
        patch: Value,
    },
    /// A JSON Patch to a Namespace, sent through its `finalize` subresource.
    Finalize(Target, Value),
    /// A JSON Patch that sets a volume's reclaim policy to `Retain`.
    Retain(Target, Value),
    CreateNamespace(String),
    /// Scales a workload from zero to one.
    ScaleUp(Target),
    /// Runs `fix` on these types, in one namespace or in all. With `collect`, it may delete so many
    /// objects of those types.
    Fix {
        namespace: String,
        include: Vec<Arc<Resource>>,
        collect: Option<(Vec<Arc<Resource>>, usize)>,
    },
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum PatchForm {
    Json,
    Merge,
    Strategic,
}

impl Command {
    pub(crate) fn delete(node: Node<'_>, policy: Propagation) -> Self {
        Self::Delete { object: node.target(), policy, force: false }
    }

    /// Deletes a pod without waiting for its kubelet.
    pub(crate) fn force_delete(pod: Node<'_>) -> Self {
        Self::Delete { object: pod.target(), policy: Propagation::Background, force: true }
    }

    pub(crate) fn patch(node: Node<'_>, form: PatchForm, patch: Value) -> Self {
        Self::Patch { object: node.target(), form, patch }
    }

    /// Removes the object's references whose indices `pick` accepts.
    pub(crate) fn remove_references(node: Node<'_>, pick: impl Fn(usize) -> bool) -> Self {
        let picked =
            Vec::from_iter(node.references().enumerate().filter(|(index, _)| pick(*index)));
        let edits = picked.into_iter().rev().flat_map(|(index, reference)| {
            let path = format!("/metadata/ownerReferences/{index}");
            [
                json!({"op": "test", "path": format!("{path}/uid"), "value": reference.uid}),
                json!({"op": "remove", "path": path}),
            ]
        });
        Self::patch(node, PatchForm::Json, edits.collect())
    }
}
