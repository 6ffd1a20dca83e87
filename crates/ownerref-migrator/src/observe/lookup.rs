//! Finds the owner behind a reference, live.

use std::sync::Arc;

use common::{Cluster, OwnerRef, Query, Resource, Result};

use crate::{
    catalog::{Catalog, Verdict, dead_group},
    snapshot::{Owner, Seen},
};

pub async fn owner(
    cluster: &Cluster,
    catalog: &Catalog,
    child: &Seen,
    reference: &OwnerRef,
) -> Owner {
    in_namespace(cluster, catalog, &child.meta.namespace, reference).await
}

/// `namespace` is the child's, and empty if that is cluster-scoped.
pub async fn in_namespace(
    cluster: &Cluster,
    catalog: &Catalog,
    namespace: &str,
    reference: &OwnerRef,
) -> Owner {
    search(cluster, catalog, namespace, reference)
        .await
        .unwrap_or_else(|error| Owner::Unknown(error.into()))
}

async fn search(
    cluster: &Cluster,
    catalog: &Catalog,
    namespace: &str,
    reference: &OwnerRef,
) -> Result<Owner> {
    let verdict = catalog.verdict(reference);
    if verdict == Verdict::Unsure {
        return Err(dead_group(reference.group()));
    }
    let named = catalog.find(reference.group(), &reference.kind).map(|ty| ty.current());
    let others = catalog.of_kind(&reference.kind).filter(|ty| ty.supports(&["list", "delete"]));
    let others: Vec<_> =
        others.map(|ty| ty.current()).filter(|other| Some(*other) != named).collect();
    // A group without a dot was never a CRD's, so `core` or `extensions` can only have meant the
    // one type of that kind. Any other unknown group may be a type that is gone.
    let renamed = others.first().filter(|_| others.len() == 1 && !reference.group().contains('.'));
    let meant = named.or(renamed.copied());

    let reachable = |resource: &&Arc<Resource>| !resource.namespaced || !namespace.is_empty();
    let (mut namesake, mut failure) = (None, None);
    for resource in named.into_iter().chain(others).filter(reachable) {
        match read(cluster, resource, namespace, &reference.name).await {
            Ok(Some(found)) if found.meta.uid == reference.uid => return Ok(Owner::There(found)),
            Ok(found) if Some(resource) == meant => namesake = found,
            Ok(_) => {}
            // Where the reference resolves, the collector itself would look no further.
            Err(error) if Some(resource) == named || !verdict.resolves() => {
                failure = failure.or(Some(error))
            }
            Err(_) => {}
        }
    }
    match (failure, namesake, meant) {
        (Some(error), ..) => Err(error),
        (None, Some(namesake), _) => Ok(Owner::Namesake(namesake)),
        (None, None, Some(meant)) if reachable(&meant) => Ok(Owner::Gone(meant.clone())),
        (None, None, Some(_)) => Ok(Owner::Namespaced),
        (None, None, None) => Ok(Owner::NoType),
    }
}

pub async fn read(
    cluster: &Cluster,
    resource: &Arc<Resource>,
    namespace: &str,
    name: &str,
) -> Result<Option<Arc<Seen>>> {
    let found = cluster.read(&Query::one(resource, namespace, name).metadata()).await?;
    found
        .first()
        .map(|item| Ok(Arc::new(Seen { resource: resource.clone(), meta: item.outline()? })))
        .transpose()
}
