//! Finds the versions at which a cluster serves one kind, without asking any other group.

use std::sync::Arc;

use api_types::{Category, Error, Kind, Resource, Result, group_path, text::url_part};
use serde::Deserialize;

use super::{Cluster, JSON};

#[derive(Deserialize)]
struct Group {
    versions: Vec<Version>,
}

#[derive(Deserialize)]
struct Version {
    version: String,
}

#[derive(Deserialize)]
struct Resources {
    resources: Vec<Listed>,
}

#[derive(Deserialize)]
struct Listed {
    name: String,
    kind: String,
    namespaced: bool,
}

/// The kind at each version that serves it, most preferred first. Empty if none does.
pub async fn served(cluster: &Cluster, group: &str, kind: &str) -> Result<Vec<Arc<Resource>>> {
    let base = group_path(group);
    let versions = match group {
        "" => vec![Version { version: "v1".into() }],
        _ => unless_unserved(cluster.document::<Group>(&base, JSON).await)?
            .map_or_else(Vec::new, |group| group.versions),
    };
    let mut served = Vec::new();
    for Version { version } in versions {
        let path = format!("{base}/{}", url_part(&version));
        let listed = unless_unserved(cluster.document::<Resources>(&path, JSON).await)?;
        let mut listed = listed.into_iter().flat_map(|list| list.resources);
        if let Some(found) = listed.find(|r| r.kind == kind && !r.name.contains('/')) {
            let Listed { name: plural, kind, namespaced } = found;
            served.push(Arc::new(Resource {
                group: group.into(),
                plural,
                version,
                kind,
                namespaced,
            }));
        }
    }
    Ok(served)
}

/// The best version of a kind that is both served and understood.
pub async fn resolve(cluster: &Cluster, kind: &Kind) -> Result<Arc<Resource>> {
    let served = served(cluster, &kind.group, &kind.kind).await?;
    let at = |version: &String| served.iter().find(|resource| resource.version == *version);
    let best =
        if kind.versions.is_empty() { served.first() } else { kind.versions.iter().find_map(at) };
    best.cloned().ok_or_else(|| {
        let message = match served.is_empty() {
            true => format!("the CRD for {kind} is not installed"),
            false => format!("{kind} is served at none of {}", kind.versions.join(", ")),
        };
        Error::new(Category::NotServed, message)
    })
}

fn unless_unserved<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(error) if error.code == Some(404) => Ok(None),
        result => result.map(Some),
    }
}
