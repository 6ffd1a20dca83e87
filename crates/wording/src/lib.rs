//! All wording of what the model finds. The model gives values, and no code reads these sentences back.

pub mod causes;
pub mod findings;
pub mod helm;
pub mod losses;
pub mod outcomes;
mod protection;
pub mod stages;
pub mod unforeseen;
pub mod warnings;

use api_types::text::count;
use ownership::{
    admission::{Operation, Refusal, Refuser},
    controllers::{Controller, ControllerState, Evidence},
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

/// The first three items, and how many more there are.
fn list<T: std::fmt::Display>(items: impl IntoIterator<Item = T>) -> String {
    const NAMED: usize = 3;
    let mut items = items.into_iter();
    let mut names = Vec::from_iter(items.by_ref().take(NAMED).map(|it| it.to_string()));
    names.extend(Some(items.count()).filter(|rest| *rest > 0).map(|rest| format!("{rest} more")));
    enumerate(names)
}

/// "a", "a and b", or "a, b and c".
fn enumerate(names: Vec<String>) -> String {
    match names.split_last() {
        Some((last, [])) => last.clone(),
        Some((last, rest)) => format!("{} and {last}", rest.join(", ")),
        None => String::new(),
    }
}

fn nodes(graph: &Graph, ids: &[Id]) -> String {
    list(ids.iter().map(|id| graph.node(*id)))
}

/// The policies and webhook configurations that see a request.
pub fn reviewers(all: &[api_types::Target]) -> String {
    list(all.iter().map(|it| format!("{} {}", it.resource.kind, it.name)))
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
        ServiceFault::Deleted => "goes earlier in the same delete, or loses its pods",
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
        Refuser::Policy(policy) => format!("the policy {policy} refuses to {verb} it"),
        Refuser::Protected => protection::labelled(),
        Refuser::Lien { protected, .. } => protection::lien(protected),
        Refuser::NamespaceGone => {
            format!("the API server refuses to {verb} it, as its namespace does not exist")
        }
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
fn evidence(graph: &Graph, Controller { state, evidence }: &Controller) -> String {
    let Evidence { manager, resource, account, candidates } = evidence;
    let (who, rest) = match (account, state) {
        (_, ControllerState::Unread) => {
            return "the roles and workloads could not be read".into();
        }
        (Some(name), _) if candidates.is_empty() => (format!("its account {name}"), String::new()),
        (Some(name), _) => (
            format!("its account {name}"),
            format!("; {} would fit as well", nodes(graph, candidates)),
        ),
        _ if !candidates.is_empty() => {
            (format!("only {}", nodes(graph, candidates)), String::new())
        }
        _ => ("none of the running workloads that".into(), " fits".into()),
    };
    let manager = manager.as_ref().map(|name| format!("the field manager {name} set it, and "));
    format!("{}{who} may update {resource}{rest}", manager.unwrap_or_default())
}
