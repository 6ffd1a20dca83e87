//! All wording of what the model finds. The model gives values, and no code reads these sentences back.

pub mod causes;
pub mod findings;
pub mod outcomes;
pub mod warnings;

use api_types::text::count;
use ownership::{
    admission::{Operation, Refusal, Refuser},
    controllers::{Evidence, Updaters},
    details::{NodeFault, ServiceFault},
    graph::{Graph, Id},
};

/// "Pod a/b", or "Pod a/b and 2 other objects".
fn several(graph: &Graph, ids: &[Id]) -> String {
    match ids.len() - 1 {
        0 => graph.node(ids[0]).to_string(),
        others => format!("{} and {}", graph.node(ids[0]), count(others, "other object")),
    }
}

fn node_fault(fault: NodeFault) -> &'static str {
    match fault {
        NodeFault::Gone => "is gone",
        NodeFault::NotReady => "is not ready",
    }
}

fn service_fault(fault: ServiceFault) -> &'static str {
    match fault {
        ServiceFault::Gone => "is gone",
        ServiceFault::NoReadyEndpoint => "has no ready endpoint",
        ServiceFault::Unreachable => "does not answer",
    }
}

/// A clause about the object of the request.
fn refusal(Refusal { by, operation, is_sure }: &Refusal) -> String {
    let verb = match operation {
        Operation::Update => "update",
        Operation::Delete => "delete",
        Operation::Finalize => "finalize",
    };
    let sure = match by {
        Refuser::Guard(policy) if !is_sure => {
            return format!(
                "the policy {policy} may guard it, but differs from the guard that Kinship installs"
            );
        }
        Refuser::UnreadGuards if !is_sure => {
            return "a policy may guard it, and the policies could not be read".into();
        }
        Refuser::Guard(_) | Refuser::UnreadGuards => "a policy guards it".into(),
        Refuser::ImmortalNamespace => "the API server refuses to delete this namespace".into(),
        Refuser::Webhook { name, service, fault } => {
            let server =
                service.as_ref().map_or("its server".into(), |it| format!("the Service {it}"));
            format!(
                "the webhook {name} refuses to {verb} it, as {server} {}",
                service_fault(*fault)
            )
        }
    };
    if *is_sure { sure } else { format!("it may be that {sure}") }
}

/// A clause that says why a workload is taken for a finalizer's controller, or why none is.
fn evidence(Evidence { manager, resource, updaters }: &Evidence) -> String {
    let who = match updaters {
        Updaters::Unread => return "the roles and workloads could not be read".into(),
        Updaters::Account(name) => format!("its account {name}"),
        Updaters::Broad => "only workloads with broad rights".into(),
        Updaters::NoneSeen => "no workload in the dump".into(),
        Updaters::None if manager.is_some() => "no workload that fits that name".into(),
        Updaters::None => "no workload in the cluster".into(),
    };
    let manager = manager.as_ref().map(|name| format!("the field manager {name} set it, and "));
    format!("{}{who} may update {resource}", manager.unwrap_or_default())
}
