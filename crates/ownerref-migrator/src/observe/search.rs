//! The complete, unfiltered scan that must come before a foreground delete is released.

use common::{Cluster, Query, Result};
use tokio::sync::Mutex;

use crate::{catalog::Catalog, snapshot::Search};

/// Lets one scan run at a time, so that many stuck owners do not swamp the API server.
#[derive(Default)]
pub struct Searches(Mutex<()>);

impl Searches {
    /// Looks for a dependent that blocks the owner with this UID. Any gap in the scan is an error.
    pub async fn dependents(
        &self,
        cluster: &Cluster,
        catalog: &Catalog,
        uid: &str,
    ) -> Result<Search> {
        let _turn = self.0.lock().await;
        let catalog = catalog.rediscover(cluster).await?;
        let mut failure = catalog.gaps(|_| true).pop();
        let mut search = Search::default();
        for ty in catalog.types().filter(|ty| ty.supports(&["list", "delete"])) {
            search.scanned.push(ty.current().clone());
            match blocker(cluster, &Query::all(ty.current(), "").metadata(), uid).await {
                Ok(None) => {}
                Ok(blocker) => return Ok(Search { blocker, ..search }),
                Err(error) => failure = failure.or(Some(error)),
            }
        }
        failure.map_or(Ok(search), Err)
    }
}

async fn blocker(cluster: &Cluster, query: &Query, uid: &str) -> Result<Option<String>> {
    let mut pages = cluster.pages(query);
    while let Some(page) = pages.next().await? {
        for item in &page.items {
            let meta = item.outline()?;
            if crate::api::blocks(&meta, uid) {
                return Ok(Some(format!("{} {}", query.resource, meta.key())));
            }
        }
    }
    Ok(None)
}
