//! The wording of what is not known about a delete.

use ownership::{
    graph::Graph,
    impact::{Unchecked, Unforeseen, gate::Threat},
    operators::Doubt,
};

use super::{evidence, list, nodes, several};

/// A clause that says why Kinship cannot say what the finalizer's controller does.
pub fn doubt(doubt: &Doubt) -> String {
    match doubt {
        Doubt::NoRules => "Kinship has no rules for it".into(),
        Doubt::Reserved => {
            "it belongs to Kubernetes or to one of its add-ons, and Kinship has no rules for it"
                .into()
        }
        Doubt::UnknownVersion(version) => {
            format!("Kinship's rules for it do not know the API version {version}")
        }
        Doubt::UnknownValue(pointer) => {
            format!(
                "{} is missing, or has a value that Kinship does not know",
                pointer[1..].replace('/', ".")
            )
        }
        Doubt::StaleInventory => "the list of what it manages is older than its spec".into(),
        Doubt::Hook(key) => format!("it stays until some controller removes the annotation {key}"),
        Doubt::KeptByAnnotation => {
            "Helm keeps an object with helm.sh/resource-policy only if the chart itself has that annotation, which was not checked".into()
        }
        Doubt::Unread => "not all that its controller acts on could be read".into(),
    }
}

/// Whole sentences about one finalizer, with its threat to a protected object.
pub fn finalizer(graph: &Graph, it: &Unforeseen, threat: Option<Threat>) -> String {
    let controller = match (it.controller.state.workload(), &it.may_delete[..]) {
        (Some(id), []) => format!(
            "Its likely controller, {}, was not found to have any right to delete.",
            graph.node(id)
        ),
        (Some(id), types) => {
            format!("Its likely controller, {}, may delete {}.", graph.node(id), list(types))
        }
        (None, _) => format!("Its controller is not known: {}.", evidence(graph, &it.controller)),
    };
    let threat = match threat {
        Some(Threat::MayDelete { object, protected }) if object == protected => {
            format!(" That includes the protected {}.", graph.node(object))
        }
        Some(Threat::MayDelete { object, protected }) => {
            format!(
                " That includes {}, which would take the protected {} along.",
                graph.node(object),
                graph.node(protected)
            )
        }
        _ => String::new(),
    };
    format!(
        "{} on {}: {}. {controller}{threat}",
        it.finalizer,
        several(graph, &it.objects),
        doubt(&it.doubt)
    )
}

/// "the finalizer a", or "the finalizers a and b".
pub fn finalizers<'a>(names: impl IntoIterator<Item = &'a String>) -> String {
    let names = std::collections::BTreeSet::from_iter(names);
    format!("the finalizer{} {}", if names.len() == 1 { "" } else { "s" }, list(names))
}

pub fn unchecked(graph: &Graph, it: &Unchecked) -> String {
    match it {
        Unchecked::Controllers(names) => format!(
            "Whether a controller is left for {} is not known, as the roles and workloads could not be read.",
            finalizers(names)
        ),
        Unchecked::Volumes(claims) => {
            format!(
                "Whether the data of {} is destroyed is not known, as the PersistentVolumes could not be read.",
                nodes(graph, claims)
            )
        }
        Unchecked::Unserved(crd) => format!(
            "{} serves no version, so its objects cannot be listed. Any that are stored are deleted with it.",
            graph.node(*crd)
        ),
    }
}
