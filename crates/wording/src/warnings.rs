//! The wording of `impact`'s warnings.

use api_types::Name;
use ownership::{
    admission::Refuser,
    builtin::Builtin,
    graph::{Graph, Id},
    impact::{ControllerEnd, Outlived, ServiceUser, Takes, Warning},
};
use serde::Serialize;

use super::{evidence, list, losses, nodes, protection, refusal, several, unforeseen::finalizers};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, strum::VariantArray)]
pub enum Reason {
    DeleteRefused,
    FinalizerOutlivesController,
    WebhookOutlivesService,
    #[serde(rename = "APIServiceOutlivesService")]
    ApiServiceOutlivesService,
    InUse,
    VolumeDeleted,
    HostDeprovisioned,
    ExternalDeleted,
}

impl Reason {
    pub fn all() -> &'static [Self] {
        strum::VariantArray::VARIANTS
    }
}

impl std::fmt::Display for Reason {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}

#[derive(Serialize)]
pub struct Worded<'a> {
    pub reason: Reason,
    pub message: String,
    /// What to do first, as a sentence.
    pub remedy: String,
    #[serde(skip)]
    pub warning: &'a Warning,
}

/// The warnings, sorted by reason and then by message.
pub fn all<'a>(graph: &Graph, warnings: &'a [Warning]) -> Vec<Worded<'a>> {
    let mut all = Vec::from_iter(warnings.iter().map(|warning| {
        let (reason, message, remedy) = one(graph, warning);
        Worded { reason, message, remedy, warning }
    }));
    all.sort_by(|a, b| (a.reason, &a.message).cmp(&(b.reason, &b.message)));
    all
}

fn one(graph: &Graph, warning: &Warning) -> (Reason, String, String) {
    let node = |id: &_| graph.node(*id);
    match warning {
        Warning::FinalizerOutlivesController(it) => outlived(graph, it),
        Warning::ServiceLost { service, workload, users } => service_lost(graph, service, *workload, users),
        Warning::InUse { object, users } if Builtin::Claim.is(node(object).resource()) => (
            Reason::InUse,
            format!("{} is deleted while {}, which stays, still names it", node(object), several(graph, users)),
            format!("Delete {}, or what runs it, first.", node(&users[0])),
        ),
        Warning::InUse { object, users } => (
            Reason::InUse,
            format!("{} is deleted, and is still needed by {}", node(object), nodes(graph, users)),
            "Keep it, or first change what needs it. Otherwise the next pod or volume that needs it fails.".into(),
        ),
        Warning::DeleteRefused { objects, refusal: refused } => (
            Reason::DeleteRefused,
            format!("The delete of {} fails: {}", several(graph, objects), refusal(refused)),
            format!("The other objects are deleted all the same. {}.", match refused.by {
                Refuser::Protected => protection::way_out(None),
                Refuser::Lien { deletes, .. } => protection::way_out(Some(deletes)),
                _ => "Mend what refuses it first, or delete it earlier".into(),
            }),
        ),
        Warning::VolumeDeleted { claim, volume, is_recycled, .. } => (
            Reason::VolumeDeleted,
            format!(
                "{} goes, and its data with it: {} has the reclaim policy {}",
                node(claim),
                node(volume),
                if *is_recycled { "Recycle" } else { "Delete" }
            ),
            format!("To keep the data, set the reclaim policy of {} to Retain first.", node(volume)),
        ),
        Warning::HostDeprovisioned(hosts) => (
            Reason::HostDeprovisioned,
            format!("Metal3 deprovisions {}, which wipes what is installed there", nodes(graph, hosts)),
            "To keep a server running, leave its host and its Machine out of the delete. Orphaning them does not save it.".into(),
        ),
        Warning::ExternalDeleted { objects, kind, names } => (
            Reason::ExternalDeleted,
            format!("Deleting {} destroys {}: {}", several(graph, objects), losses::external(*kind, names.len()), list(names)),
            format!("To keep what it manages, leave {} out of the delete.", several(graph, objects)),
        ),
    }
}

fn outlived(graph: &Graph, it: &Outlived) -> (Reason, String, String) {
    let (node, who) = (|id| graph.node(id), several(graph, &it.objects));
    let remedy = match (it.end.is_new(), it.survive) {
        (true, false) => {
            format!("Delete {who} first, and wait until that has finished.{}", takes(graph, it))
        }
        (true, true) => {
            format!("Keep the controller, or else delete {who} first.{}", takes(graph, it))
        }
        (false, _) => "Make sure that the controller runs before you delete.".into(),
    };
    let end = match it.end {
        ControllerEnd::Gone => " is gone already".into(),
        ControllerEnd::MayBeGone => " may be gone already".into(),
        ControllerEnd::ScaledToZero(id) => format!(", {}, is scaled to zero", node(id)),
        ControllerEnd::Down(id, reason) => format!(", {}, is down with {reason}", node(id)),
        ControllerEnd::Deleted(id) => format!(", {}, goes in the same delete", node(id)),
        ControllerEnd::LosesRights(id) => {
            format!(", {}, loses its rights in the same delete", node(id))
        }
    };
    let verb = if it.survive { "will stay, and later hang" } else { "will wait" };
    let (finalizers, evidence) = (finalizers(&it.finalizers), evidence(graph, &it.controller));
    let message =
        format!("{who} {verb} on {finalizers}, whose likely controller{end} ({evidence})");
    (Reason::FinalizerOutlivesController, message, remedy)
}

/// What stops the controller of one of these finalizers from deleting what it has applied.
pub(super) fn how_to_keep<'a>(
    mut finalizers: impl Iterator<Item = &'a String>,
) -> Option<&'static str> {
    finalizers.find_map(|it| match it {
        it if it.starts_with("finalizers.fluxcd.io") => {
            Some("set spec.suspend to true: Flux then prunes nothing")
        }
        it if it.starts_with("resources-finalizer.argocd.argoproj.io") => {
            Some("take Argo CD's finalizer off")
        }
        _ => None,
    })
}

/// Sentences that name what deleting the objects first would take, and how to keep that.
fn takes(
    graph: &Graph,
    Outlived { takes: Takes { objects, losses }, finalizers, .. }: &Outlived,
) -> String {
    let deleted = (!objects.is_empty()).then(|| format!("deletes {}", nodes(graph, objects)));
    let effects = Vec::from_iter(deleted.into_iter().chain(losses::summary(losses, Some(graph))));
    let keep = if let Some(how) = how_to_keep(finalizers.iter()) {
        &format!(" To keep all that, first {how}.")
    } else if losses.iter().any(|it| matches!(it, Warning::VolumeDeleted { .. })) {
        " To keep the data, first set the reclaim policy of each volume to Retain."
    } else {
        ""
    };
    if effects.is_empty() {
        String::new()
    } else {
        format!(" That also {}.{keep}", effects.join(", and "))
    }
}

fn service_lost(
    graph: &Graph,
    service: &Name,
    workload: Option<Id>,
    users: &[ServiceUser],
) -> (Reason, String, String) {
    let loss = match workload {
        None => format!("the Service {service} is deleted"),
        Some(id) => {
            format!("{}, which is behind the Service {service}, is deleted", graph.node(id))
        }
    };
    let (mut webhooks, mut crds, mut apis) = (Vec::new(), Vec::new(), Vec::new());
    for user in users {
        match user {
            ServiceUser::Webhook { kind, configuration } => {
                webhooks.push(format!("{kind} {configuration}"))
            }
            ServiceUser::Conversion(crd) => crds.push(graph.node(*crd).to_string()),
            ServiceUser::Api(name) => apis.push(format!("APIService {name}")),
        }
    }
    let harms = [
        (&webhooks, "every request that a webhook there matches is then refused"),
        (
            &crds,
            "the custom resources then cannot be converted between versions, which can stall the garbage collector",
        ),
        (&apis, "discovery then fails, and no namespace can finish terminating"),
    ];
    let harms = harms.iter().filter(|(users, _)| !users.is_empty());
    let harms = harms.map(|(users, harm)| {
        format!("{} {}: {harm}", list(*users), if users.len() == 1 { "stays" } else { "stay" })
    });
    let removable = [&webhooks[..], &apis].concat();
    let remedies = [
        // Removing a CRD would delete all of its objects.
        (!crds.is_empty()).then(|| "Keep the server for as long as the custom resources exist, or point the conversion elsewhere.".into()),
        (!removable.is_empty()).then(|| format!("Remove {} first, or point it elsewhere.", list(&removable))),
    ];
    let reason = if apis.is_empty() {
        Reason::WebhookOutlivesService
    } else {
        Reason::ApiServiceOutlivesService
    };
    (
        reason,
        format!("{loss}, and {}", Vec::from_iter(harms).join("; and ")),
        Vec::from_iter(remedies.into_iter().flatten()).join(" "),
    )
}
