//! Where objects are read from. A dump answers the same queries as a cluster.

use std::sync::Arc;

use api_client::{Cluster, Item, no_namespace};
use api_types::{Query, Result};
use jiff::Timestamp;
use ownership::catalog::{Catalog, Type};

use crate::{discovery, dump::Dump};

#[derive(Clone)]
pub enum Source {
    Live(Cluster),
    Dump(Arc<Dump>),
}

impl From<&Cluster> for Source {
    fn from(cluster: &Cluster) -> Self {
        Self::Live(cluster.clone())
    }
}

impl Source {
    pub fn dump(&self) -> Option<&Dump> {
        match self {
            Self::Live(_) => None,
            Self::Dump(dump) => Some(dump),
        }
    }

    pub async fn catalog(&self) -> Result<Arc<Catalog>> {
        match self {
            Self::Live(cluster) => discovery::load(cluster).await.map(Arc::new),
            Self::Dump(dump) => Ok(dump.catalog.clone()),
        }
    }

    /// The types in one of kubectl's categories, such as `all`.
    pub async fn category<'a>(&self, catalog: &'a Catalog, name: &str) -> Result<Vec<&'a Type>> {
        match self {
            Self::Live(cluster) => discovery::category(cluster, catalog, name).await,
            Self::Dump(dump) => {
                Ok(catalog.types().filter(|ty| dump.is_in_category(ty.current(), name)).collect())
            }
        }
    }

    /// The moment that ages are counted up to.
    pub fn now(&self) -> Timestamp {
        self.dump().map_or_else(Timestamp::now, |dump| dump.taken_at)
    }

    /// Where names are looked up unless the user says otherwise.
    pub fn default_namespace(&self) -> &str {
        match self {
            Self::Live(cluster) => cluster.default_namespace(),
            Self::Dump(dump) => dump.only_namespace().unwrap_or("default"),
        }
    }

    /// Fails if there is certainly no such namespace.
    pub async fn require_namespace(&self, name: &str) -> Result<()> {
        match self {
            Self::Live(cluster) => cluster.require_namespace(name).await,
            Self::Dump(dump) => {
                let all = dump.namespaces();
                all.contains(name)
                    .then_some(())
                    .ok_or_else(|| no_namespace(name, all).context("in the dump"))
            }
        }
    }

    /// Visits what a query finds, holding little of it at a time.
    pub async fn each(
        &self,
        query: &Query,
        mut visit: impl FnMut(&Item) -> Result<()>,
    ) -> Result<()> {
        match self {
            Self::Live(cluster) => {
                let mut pages = cluster.pages(query).resuming();
                while let Some(page) = pages.next().await? {
                    let visited = page.items.iter().try_for_each(&mut visit);
                    visited.map_err(|error| error.listing(query))?;
                }
                Ok(())
            }
            Self::Dump(dump) => dump.each(query, visit),
        }
    }

    /// The object that a query names. `None` means that it is not there.
    pub async fn one(&self, query: &Query) -> Result<Option<Item>> {
        match self {
            Self::Live(cluster) => Ok(cluster.read(query).await?.first().cloned()),
            Self::Dump(dump) => {
                let mut found = None;
                dump.each(query, |item| {
                    found = Some(item.clone());
                    Ok(())
                })?;
                Ok(found)
            }
        }
    }

    /// Whether an object that this query does not find is not there.
    pub fn is_exhaustive(&self, catalog: &Catalog, query: &Query) -> bool {
        match self {
            Self::Live(_) => crate::scan::is_exhaustive(catalog, query),
            Self::Dump(dump) => dump.graph.covers(query),
        }
    }
}
