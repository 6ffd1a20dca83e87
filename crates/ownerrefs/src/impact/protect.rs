//! The types that `--protect` names.

use std::collections::BTreeSet;

use api_types::{Error, Query, Result};
use ownership::{ClusterState, impact::Impact};
use reader::filter::{Filter, Glob, suggest_type};

use crate::{
    source::noun,
    subject::{Place, home},
    warn,
};

/// A typo must not let a delete pass, so a name that no type has is an error. kubectl's names for
/// a type, such as `pvc`, are taken too.
pub(crate) fn types(place: &Place, globs: Vec<Glob>) -> Result<Vec<Glob>> {
    let Place { source, catalog, types, .. } = place;
    let serves =
        format!("{} {}", noun(source), if source.dump().is_some() { "has" } else { "serves" });
    let resolve = |glob: Glob| {
        let text = glob.to_string();
        if catalog.types().any(|ty| glob.matches(ty.current())) {
            return Ok(glob);
        }
        if text.contains(['*', '?']) {
            warn(&format!("--protect {glob} matches no resource that {serves}"));
            return Ok(glob);
        }
        let named = catalog.named(&text).and_then(|ty| ty.current().to_string().parse().ok());
        named.ok_or_else(|| {
            let meant = suggest_type(catalog, &text);
            Error::usage(format!("--protect {glob} names no resource that {serves}{meant}"))
        })
    };
    let globs = globs.into_iter().map(resolve).collect::<Result<Vec<_>>>()?;
    let is_left_out = |resource: &_| Filter::default().covers(resource) && !types.covers(resource);
    let mut left_out = catalog.types().map(|ty| ty.current()).filter(|it| is_left_out(it));
    match left_out.find(|resource| globs.iter().any(|glob| glob.matches(resource))) {
        Some(resource) => Err(Error::usage(format!(
            "--protect matches {resource}, which --include or --exclude leaves out"
        ))),
        None => Ok(globs),
    }
}

/// A dump cannot vouch for a protected type that it has not gathered where the delete reaches.
pub(super) fn ungathered(
    place: &Place,
    protect: &[Glob],
    impact: &Impact,
    cluster: &ClusterState,
) -> Vec<Error> {
    let Some(dump) = place.source.dump() else { return Vec::new() };
    let reached = impact.entries.iter().map(|entry| home(cluster.graph.node(entry.id)));
    let mut namespaces: BTreeSet<_> = reached.collect();
    if namespaces.remove("") {
        namespaces.extend(dump.graph.namespaces().filter(|name| !name.is_empty()));
    }
    let types = place.catalog.types().map(|ty| ty.current());
    let types = types.filter(|resource| protect.iter().any(|glob| glob.matches(resource)));
    let gap = |resource| {
        let mut queries = namespaces.iter().map(|namespace| Query::all(resource, namespace));
        let query = queries.find(|query| !dump.graph.covers(query))?;
        Some(dump.gap(&query).context("--protect"))
    };
    types.filter_map(gap).collect()
}
