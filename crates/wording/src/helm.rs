//! The wording of what `helm uninstall` does.

use std::collections::BTreeSet;

use api_types::Name;
use ownership::operators::helm::{RESOURCE_POLICY, Version};

use super::list;

pub fn kept_by_policy() -> String {
    format!("Helm keeps it for its annotation {RESOURCE_POLICY}")
}

pub fn kept_by_failure() -> String {
    "Helm stops before it gets this far, as a delete is refused".into()
}

/// Whole sentences about the hooks of one event, each of which is a kind and a name.
pub fn hooks(event: &str, objects: &[(String, Name)]) -> String {
    let objects = list(objects.iter().map(|(kind, name)| format!("{kind} {name}")));
    format!(
        "Helm runs the {event} hooks {objects}. They may delete anything, or stop the uninstall."
    )
}

/// For a manifest whose objects belong to these releases.
pub fn pointer(releases: &BTreeSet<Name>) -> Option<String> {
    let first = releases.first()?;
    Some(format!(
        "This answer is for `kubectl delete -f`, and the objects belong to the Helm release{} {}. To predict `helm uninstall`, give --helm {} -n {} in place of -f.",
        if releases.len() == 1 { "" } else { "s" },
        list(releases),
        first.name(),
        first.namespace()
    ))
}

/// The start of a sentence about another order than that of the answer.
pub fn in_order_of(version: Version) -> String {
    format!("In the order in which {version} uninstalls")
}
