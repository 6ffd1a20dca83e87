//! The wording of `impact`'s warnings.

use api_types::text::count;
use ownership::{
    graph::Graph,
    impact::{ControllerEnd, ServiceUser, Warning},
};
use serde::Serialize;

use super::evidence;

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, strum::VariantArray)]
pub enum Reason {
    FinalizerOutlivesController,
    WebhookOutlivesService,
    #[serde(rename = "APIServiceOutlivesService")]
    ApiServiceOutlivesService,
    InUse,
    VolumeDeleted,
}

impl std::fmt::Display for Reason {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}

#[derive(Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Worded {
    pub reason: Reason,
    pub message: String,
    /// What to do first, as a sentence.
    pub remedy: String,
}

/// The warnings, sorted by reason and then by message.
pub fn all(graph: &Graph, warnings: &[Warning]) -> Vec<Worded> {
    let mut all = Vec::from_iter(warnings.iter().map(|warning| one(graph, warning)));
    all.sort();
    all
}

fn one(graph: &Graph, warning: &Warning) -> Worded {
    let node = |id: &_| graph.node(*id);
    let (reason, message, remedy) = match warning {
        Warning::FinalizerOutlivesController { objects, finalizer, end, evidence: found } => {
            let who = match objects.len() - 1 {
                0 => node(&objects[0]).to_string(),
                others => {
                    format!("{} and {} of its kind", node(&objects[0]), count(others, "other"))
                }
            };
            let remedy = match end {
                ControllerEnd::Deleted(_) | ControllerEnd::LosesRights(_) => {
                    format!("Delete {who} first, and wait until that has finished.")
                }
                _ => "Make sure that the controller runs before you delete.".into(),
            };
            let end = match end {
                ControllerEnd::Gone => " is gone already".into(),
                ControllerEnd::MayBeGone => " may be gone already".into(),
                ControllerEnd::ScaledToZero(id) => format!(", {}, is scaled to zero", node(id)),
                ControllerEnd::Deleted(id) => format!(", {}, goes in the same delete", node(id)),
                ControllerEnd::LosesRights(id) => {
                    format!(", {}, loses its rights in the same delete", node(id))
                }
            };
            let message = format!(
                "{who} will wait on the finalizer {finalizer}, whose likely controller{end} ({})",
                evidence(found)
            );
            (Reason::FinalizerOutlivesController, message, remedy)
        }
        Warning::ServiceLost { service, workload, user } => {
            let loss = match workload {
                None => format!("the Service {service} is deleted"),
                Some(id) => {
                    format!("{}, which is behind the Service {service}, is deleted", node(id))
                }
            };
            let (reason, user, harm) = match user {
                ServiceUser::Webhook { kind, configuration, name } => (
                    Reason::WebhookOutlivesService,
                    format!("{kind} {configuration}"),
                    format!("its webhook {name} then refuses every request that it matches"),
                ),
                ServiceUser::Conversion(crd) => (
                    Reason::WebhookOutlivesService,
                    node(crd).to_string(),
                    "its objects then cannot be converted between versions, which can stall the garbage collector".into(),
                ),
                ServiceUser::Api(name) => (
                    Reason::ApiServiceOutlivesService,
                    format!("APIService {name}"),
                    "discovery then fails, and no namespace can finish terminating".into(),
                ),
            };
            (
                reason,
                format!("{loss}, and {user} stays: {harm}"),
                format!("Remove {user} first, or point it elsewhere."),
            )
        }
        Warning::InUse { claim, pod } => (
            Reason::InUse,
            format!("{} is deleted while {}, which stays, still names it", node(claim), node(pod)),
            format!("Delete {}, or what runs it, first.", node(pod)),
        ),
        Warning::VolumeDeleted { claim, volume } => (
            Reason::VolumeDeleted,
            format!(
                "{} goes, and its data with it: {} has the reclaim policy Delete",
                node(claim),
                node(volume)
            ),
            format!(
                "To keep the data, set the reclaim policy of {} to Retain first.",
                node(volume)
            ),
        ),
    };
    Worded { reason, message, remedy }
}
