//! Reads single objects.

use std::sync::Arc;

use api_types::{OwnerRef, Query, Result};
use ownership::{
    catalog::Catalog,
    resolve::Resolver,
    snapshot::{Owner, Seen},
};

use crate::Source;

/// Each live read in flight takes a connection.
pub const LOOKUPS_AT_ONCE: usize = 16;

/// The owner behind a reference. `namespace` is the dependent's, and empty if that is cluster-scoped.
pub async fn owner(
    source: &Source,
    catalog: &Catalog,
    namespace: &str,
    reference: &OwnerRef,
) -> Owner {
    let (resolver, mut answers) = (Resolver::new(catalog, namespace, reference), Vec::new());
    for query in resolver.queries() {
        let answer = read(source, &query).await;
        let is_it = matches!(&answer, Ok(Some(found)) if found.meta.uid == reference.uid);
        answers.push((query, answer));
        if is_it {
            break;
        }
    }
    resolver.conclude(answers)
}

/// The owner that a scan found by its UID on this object, if it is still there.
pub async fn elsewhere(source: &Source, found: &Seen) -> Option<Owner> {
    match read(source, &found.query()).await {
        Ok(live) => live.filter(|live| live.meta.uid == found.meta.uid).map(Owner::Elsewhere),
        Err(error) => Some(Owner::Unknown(error.into())),
    }
}

/// The metadata of the object that a query names.
pub async fn read(source: &Source, query: &Query) -> Result<Option<Arc<Seen>>> {
    let found = source.one(&query.clone().metadata()).await?;
    let seen = |meta| Arc::new(Seen { resource: query.resource.clone(), meta });
    found.map(|item| item.outline().map(seen)).transpose()
}
