//! What could not be read.

use std::collections::HashSet;

use api_types::{Error, OwnerRef, Resource};
use ownership::{builtin::Builtin, catalog::Catalog, graph::Graph};

use crate::{dump::is_not_gathered, filter::Filter};

/// Each cause once. One forbidden type fails every look-up in it, and is still one cause. What a
/// dump has not gathered is no failure, and is left out.
pub fn distinct(errors: impl IntoIterator<Item = Error>) -> Vec<Error> {
    let mut causes = HashSet::new();
    let is_new = |error: &Error| {
        let cause = || listed(error).unwrap_or_else(|| error.message.clone());
        !is_not_gathered(error) && causes.insert((error.category, cause()))
    };
    errors.into_iter().filter(is_new).collect()
}

/// Whether it is the failure of this API group's discovery, or of a list of this `resource.group`.
pub fn is_about(error: &Error, name: &str) -> bool {
    listed(error).as_deref() == Some(name) || *error == ownership::catalog::dead_group(name)
}

/// All of it in one line, which names a few of the types that are forbidden and of the other causes.
pub fn summary(errors: &[Error]) -> String {
    const NAMED: usize = 3;
    let is_forbidden = |error: &&Error| error.code == Some(403) && error.query.is_some();
    let (forbidden, others): (Vec<_>, Vec<_>) = errors.iter().partition(is_forbidden);
    let types: Vec<_> = forbidden.into_iter().filter_map(listed).collect();
    let mut types: Vec<_> = types.iter().map(String::as_str).collect();
    // What a reader is most likely to miss comes first: Secrets, then custom and core types.
    let is_custom =
        |name: &str| name.split_once('.').is_some_and(|(_, it)| !Resource::is_built_in_group(it));
    types.sort_by_key(|name| (*name != "secrets", !is_custom(name), name.contains('.'), *name));
    let some = |all: &[&str], separator| match all.split_at(all.len().min(NAMED)) {
        (named, []) => named.join(separator),
        (named, rest) => format!("{}{separator}and {} more", named.join(separator), rest.len()),
    };
    let others: Vec<_> = others.iter().map(|error| &*error.message).collect();
    let parts = [
        (!types.is_empty()).then(|| format!("it is forbidden to list {}", some(&types, ", "))),
        (!others.is_empty()).then(|| some(&others, "; ")),
    ];
    Vec::from_iter(parts.into_iter().flatten()).join("; ")
}

/// The type whose list failed, as `resource.group`.
fn listed(error: &Error) -> Option<String> {
    error.query.as_ref().map(|query| query.resource.to_string())
}

/// Takes out the failure to list CRDs where no reference names a custom type, as those alone have
/// storage versions, or where the user has excluded them.
pub fn pardon_crds(errors: &mut Vec<Error>, catalog: &Catalog, filter: &Filter, graph: &Graph) {
    let crds = Builtin::Crd.resource();
    let is_custom = |reference: &OwnerRef| {
        let ty = catalog.find(reference.group(), &reference.kind);
        ty.is_some_and(|ty| !ty.current().is_built_in())
    };
    if filter.excludes(crds) || !filter.covers(crds) && !graph.references().any(is_custom) {
        errors.retain(|error| !is_about(error, &crds.to_string()));
    }
}
