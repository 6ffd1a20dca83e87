//! The audit behind `check`, `fix` and the migrator's metrics. It scans the metadata of everything
//! in scope, and then confirms each doubt with a live read.

mod cases;
mod conclude;
mod confirm;
mod gaps;
mod owners;

use std::{
    collections::{BTreeMap, HashSet},
    sync::Arc,
    time::Duration,
};

use api_client::Cluster;
use api_types::{Error, Result};
pub use cases::{Case, Cases};
use owners::Owners;
use ownership::{
    catalog::Catalog,
    collector::ReferenceClass,
    finalizers::in_foreground_deletion,
    graph::{Graph, Id},
    snapshot::Link,
    stall::StuckAfter,
};
use reader::{
    Progress, Source,
    filter::Filter,
    reread::Children,
    scan::{self, Listed},
};

/// The default age at which an object that is terminating counts as stuck.
pub const STUCK_AFTER: Duration = Duration::from_secs(30);
/// A working collector gets this long to act on what the scan saw, and as long again while it does.
const SETTLE: Duration = Duration::from_secs(2);
const SETTLE_ROUNDS: usize = 30;

pub struct Audit {
    pub catalog: Arc<Catalog>,
    pub cases: Cases,
    /// What could not be read, each cause once.
    pub unseen: Vec<Error>,
    pub objects: usize,
    /// How many references name each type that a dump has not gathered where they look for it.
    pub unjudged: BTreeMap<String, usize>,
    /// How many objects have no reference, for each Velero restore that has not been mended.
    pub bare_restores: BTreeMap<String, usize>,
}

pub struct Auditor<'a> {
    source: Source,
    filter: &'a Filter,
    progress: Progress,
    owners: Owners,
    /// The objects that the scan has cast doubt on.
    children: Children,
    /// Those that it has seen on a cycle.
    cyclic: HashSet<Id>,
    unseen: Vec<Error>,
}

impl<'a> Auditor<'a> {
    pub async fn scan(
        source: Source,
        filter: &'a Filter,
        catalog: Arc<Catalog>,
        progress: Progress,
    ) -> Self {
        let graph = scan::scope(&source, &catalog, filter, &progress).await;
        Self::new(source, filter, catalog, graph, progress)
    }

    /// Scans what has not been `listed` yet, and reports no progress.
    pub async fn scan_rest(
        cluster: &Cluster,
        filter: &'a Filter,
        catalog: Arc<Catalog>,
        listed: Listed,
    ) -> Self {
        let progress = Progress::default();
        let graph = scan::rest_of_scope(cluster, &catalog, filter, listed, &progress).await;
        Self::new(cluster.into(), filter, catalog, graph.into(), progress)
    }

    fn new(
        source: Source,
        filter: &'a Filter,
        catalog: Arc<Catalog>,
        graph: Arc<Graph>,
        progress: Progress,
    ) -> Self {
        let mut unseen = graph.unseen.clone();
        reader::unseen::pardon_crds(&mut unseen, &catalog, filter, &graph);
        let (children, owners) = (Children::none(graph.clone()), Owners::new(catalog, graph));
        Self { source, filter, progress, owners, children, cyclic: HashSet::new(), unseen }
    }

    /// The objects in scope, as the scan saw them.
    pub fn graph(&self) -> Arc<Graph> {
        self.owners.graph.clone()
    }

    /// See [`scan::require_scope`].
    pub async fn require_scope(&self) -> Result<()> {
        let Owners { catalog, graph, .. } = &self.owners;
        scan::require_scope(&self.source, catalog, self.filter, graph).await
    }

    /// For repairs, whose writes check their own facts: nothing is waited out.
    pub async fn at_once(mut self) -> Result<Audit> {
        self.confirm(None).await?;
        let threshold = StuckAfter::new(self.source.now(), STUCK_AFTER);
        Ok(self.conclude(threshold, false).await)
    }

    /// For reports: what the collector is busy with is no finding.
    pub async fn settled(mut self, stuck_after: Duration) -> Result<Audit> {
        self.confirm(Some(StuckAfter::new(self.source.now(), stuck_after))).await?;
        let mut pending = if self.source.dump().is_some() { Vec::new() } else { self.pending() };
        for _ in 0..SETTLE_ROUNDS {
            if pending.is_empty() {
                break;
            }
            self.progress.start("giving the garbage collector a moment", 0);
            tokio::time::sleep(SETTLE).await;
            self.reread(&pending).await;
            if std::mem::replace(&mut pending, self.pending()).len() == pending.len() {
                break;
            }
        }
        let threshold = StuckAfter::new(self.source.now(), stuck_after);
        Ok(self.conclude(threshold, true).await)
    }

    /// The objects on which a working collector is about to act.
    fn pending(&self) -> Vec<Id> {
        let is_lost = |link: &Link| ReferenceClass::of(link) == Some(ReferenceClass::Dangling);
        let pending = self.children.iter().filter(|(node, child)| {
            let meta = &child.object.meta;
            in_foreground_deletion(meta)
                || !meta.is_deleting()
                    && self.owners.snapshot(*node, child).links.iter().any(is_lost)
        });
        pending.map(|(node, _)| node.id).collect()
    }

    async fn widen(&mut self) {
        if self.owners.wide.is_none() && self.filter.is_narrowed() {
            let (catalog, fallback) = (&self.owners.catalog, &self.filter.scope.namespaces);
            self.owners.wide = Some(match &self.source {
                Source::Live(cluster) => {
                    Arc::new(scan::everything(cluster, catalog, fallback, &self.progress).await)
                }
                Source::Dump(dump) => dump.graph.clone(),
            });
        }
    }

    async fn reread(&mut self, objects: &[Id]) {
        self.unseen.extend(self.children.read(&self.source, objects, &self.progress).await);
    }
}
