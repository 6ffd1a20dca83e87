//! Reads scanned objects again, in full.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use common::{Error, Query, Result, Target, read::Item};
use futures::{FutureExt, StreamExt, stream};
use indicatif::ProgressBar;

use crate::{Child, Source, audit::LOOKUPS_AT_ONCE, scan};

/// From this many objects of one type, listing is cheaper than asking for each.
const LIST_FROM: usize = 50;

/// The objects that are still there and not ignored, and what could not be read.
pub async fn reread(
    source: &Source,
    objects: Vec<Target>,
    progress: &ProgressBar,
) -> (Vec<Child>, Vec<Error>) {
    let uids: HashSet<&str> = objects.iter().map(|object| &*object.uid).collect();
    let mut by_type = BTreeMap::<_, Vec<&Target>>::new();
    objects.iter().for_each(|object| by_type.entry(&object.resource).or_default().push(object));
    let mut reads = Vec::new();
    for (resource, objects) in by_type {
        let namespaces: BTreeSet<_> =
            objects.iter().map(|object| object.name.namespace()).collect();
        let queries: Vec<_> = match objects.len() {
            few if few < LIST_FROM || few < 2 * namespaces.len() => {
                objects.iter().map(|object| object.query()).collect()
            }
            _ => namespaces.iter().map(|namespace| Query::all(resource, namespace)).collect(),
        };
        reads
            .extend(queries.into_iter().map(|query| read(source, query.metadata(), &uids).boxed()));
    }
    scan::phase(progress, "confirming", reads.len());
    let mut results = stream::iter(reads).buffer_unordered(LOOKUPS_AT_ONCE);
    let (mut children, mut failures) = (Vec::new(), Vec::new());
    while let Some(result) = results.next().await {
        progress.inc(1);
        match result {
            Ok(found) => children.extend(found),
            Err(error) => failures.push(error),
        }
    }
    (children, failures)
}

async fn read(source: &Source, query: Query, uids: &HashSet<&str>) -> Result<Vec<Child>> {
    let mut children = Vec::new();
    let keep = |item: &Item| {
        if uids.contains(&*item.outline()?.uid) {
            children.extend(Child::read(&query.resource, item)?);
        }
        Ok(())
    };
    source.each(&query, keep).await.map(|()| children)
}
