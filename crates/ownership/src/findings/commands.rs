//! The command that carries out a finding's remedy, where that is one patch.

use api_types::{Crd, Name, Target};
use serde_json::{Value, json};

use super::{Fault, Finding, target::Lack};
use crate::{
    clusterctl::{BLOCK_MOVE, LABEL, MOVE_HIERARCHY, PAUSED},
    command::{Command, PatchForm},
    remedy::Remedy,
    snapshot::Seen,
};

impl Finding {
    /// For a [`Fault::Target`], the command is meant for the target cluster.
    pub fn command(&self, object: &Seen) -> Option<Command> {
        let metadata = |field: &str, pairs: Value| json!({"metadata": {field: pairs}});
        let crd = |name: &str| Target::unborn(&Crd::resource(), Name::new("", name));
        let (object, patch) = match (self.remedy, &self.fault) {
            (Remedy::LabelCrd, _) => {
                (crd(&object.resource.to_string()), metadata("labels", json!({LABEL: ""})))
            }
            (Remedy::CopyCrdLabels, Fault::Target(Lack::Labels(labels))) => {
                let labels = labels.iter().map(|label| (*label, "")).collect();
                (crd(&object.meta.name), metadata("labels", labels))
            }
            (Remedy::LabelHost, _) => {
                (object.target(), metadata("labels", json!({MOVE_HIERARCHY: ""})))
            }
            (Remedy::RemoveBlockMove, _) => {
                (object.target(), metadata("annotations", json!({BLOCK_MOVE: null})))
            }
            (Remedy::Unpause, Fault::Paused { by_spec }) => {
                let mut patch = json!({});
                if object.meta.annotations.contains(PAUSED) {
                    patch = metadata("annotations", json!({PAUSED: null}));
                }
                if *by_spec {
                    patch["spec"] = json!({"paused": false});
                }
                (object.target(), patch)
            }
            _ => return None,
        };
        Some(Command::Patch { object, form: PatchForm::Merge, patch })
    }
}
