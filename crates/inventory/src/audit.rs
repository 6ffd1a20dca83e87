//! A look at everything in scope: scan the metadata, then confirm each doubt live.

mod conclude;
mod confirm;
mod gaps;

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
    time::Duration,
};

use common::{Cluster, Error, OwnerRef, Result};
use indicatif::ProgressBar;
use ownership::{
    catalog::Catalog,
    collector::Standing,
    finalizers::in_foreground_deletion,
    findings::Diagnostic,
    graph::Graph,
    snapshot::{Owner, Seen, Snapshot},
    stall::Patience,
};

use crate::{Child, Source, filter::Filter, reread, scan};

/// The default age at which an object that is terminating counts as stuck.
pub const STUCK_AFTER: Duration = Duration::from_secs(30);
/// A working collector gets this long to act on what the scan saw, and as long again while it does.
const SETTLE: Duration = Duration::from_secs(2);
const SETTLE_ROUNDS: usize = 30;
/// Each live read in flight takes a connection.
pub const LOOKUPS_AT_ONCE: usize = 16;

/// An object that needs attention.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Case {
    pub snapshot: Snapshot,
    pub findings: Vec<Diagnostic>,
    pub has_dependents: bool,
}

#[derive(Debug)]
#[non_exhaustive]
pub struct Audit {
    pub catalog: Arc<Catalog>,
    pub cases: Vec<Arc<Case>>,
    /// What could not be read, each cause once.
    pub unseen: Vec<Error>,
    pub objects: usize,
    /// How many references name each type that a dump has not gathered where they look for it.
    pub unjudged: BTreeMap<String, usize>,
    /// How many objects each Velero restore has made, where none of them has a reference.
    pub bare_restores: BTreeMap<String, usize>,
}

impl Audit {
    pub fn findings(&self) -> impl Iterator<Item = (&Seen, &Diagnostic)> {
        self.cases
            .iter()
            .flat_map(|case| case.findings.iter().map(|finding| (&case.snapshot.object, finding)))
    }
}

/// A reference, and the namespace of the children that hold it.
type Asked = (OwnerRef, String);

pub struct Auditor<'a> {
    source: Source,
    filter: &'a Filter,
    catalog: Arc<Catalog>,
    progress: ProgressBar,
    /// What is in scope.
    graph: Arc<Graph>,
    /// Everything, scanned only if the scope is narrower and a question needs it.
    wide: Option<Arc<Graph>>,
    owners: HashMap<Asked, Owner>,
    unseen: Vec<Error>,
}

impl<'a> Auditor<'a> {
    pub async fn new(cluster: &Cluster, filter: &'a Filter) -> Result<Self> {
        let source = Source::from(cluster);
        let catalog = source.catalog().await?;
        Ok(Self::scan(source, filter, catalog, ProgressBar::hidden()).await)
    }

    pub async fn scan(
        source: Source,
        filter: &'a Filter,
        catalog: Arc<Catalog>,
        progress: ProgressBar,
    ) -> Self {
        let graph = scan::scope(&source, &catalog, filter, &progress).await;
        let mut unseen = graph.unseen.clone();
        crate::unseen::pardon_crds(&mut unseen, &catalog, filter, &graph);
        Self {
            source,
            filter,
            catalog,
            progress,
            graph,
            wide: None,
            owners: HashMap::new(),
            unseen,
        }
    }

    /// See [`scan::require_scope`].
    pub async fn require_scope(&self) -> Result<()> {
        scan::require_scope(&self.source, &self.catalog, self.filter, &self.graph).await
    }

    /// For repairs, whose writes check their own facts: nothing is waited out.
    pub async fn at_once(mut self) -> Result<Audit> {
        let children = self.confirm(None).await?;
        let patience = Patience::new(self.source.now(), STUCK_AFTER);
        Ok(self.conclude(&children, patience, false).await)
    }

    /// For reports: what the collector is busy with is no finding.
    pub async fn settled(mut self, stuck_after: Duration) -> Result<Audit> {
        let mut children =
            self.confirm(Some(Patience::new(self.source.now(), stuck_after))).await?;
        let is_pending = |child: &Child, this: &Self| {
            let is_lost = |link| Standing::of(link) == Some(Standing::Dangling);
            let snapshot = this.snapshot(child);
            let meta = &child.object.meta;
            in_foreground_deletion(meta)
                || !meta.is_deleting() && snapshot.links.iter().any(is_lost)
        };
        for _ in 0..if self.source.dump().is_some() { 0 } else { SETTLE_ROUNDS } {
            let pending: Vec<_> =
                children.extract_if(.., |child| is_pending(child, &self)).collect();
            if pending.is_empty() {
                break;
            }
            self.progress.set_message("giving the garbage collector a moment");
            tokio::time::sleep(SETTLE).await;
            let again = self.reread(pending.iter().map(|child| child.object.target())).await;
            let unmoved = again.iter().filter(|child| is_pending(child, &self)).count();
            children.extend(again);
            if unmoved == pending.len() {
                break;
            }
        }
        let patience = Patience::new(self.source.now(), stuck_after);
        Ok(self.conclude(&children, patience, true).await)
    }

    async fn widen(&mut self) {
        if self.wide.is_none() && self.filter.is_narrowed() {
            let fallback = &self.filter.scope.namespaces;
            self.wide = Some(match &self.source {
                Source::Live(cluster) => Arc::new(
                    scan::everything(cluster, &self.catalog, fallback, &self.progress).await,
                ),
                Source::Dump(dump) => dump.graph.clone(),
            });
        }
    }

    fn everything(&self) -> &Graph {
        self.wide.as_ref().unwrap_or(&self.graph)
    }

    async fn reread(&mut self, objects: impl IntoIterator<Item = common::Target>) -> Vec<Child> {
        let (children, failures) =
            reread::reread(&self.source, objects.into_iter().collect(), &self.progress).await;
        self.unseen.extend(failures);
        children
    }

    fn snapshot(&self, child: &Child) -> Snapshot {
        child.snapshot(|reference| {
            let owner = self.owners.get(&(reference.clone(), child.object.meta.namespace.clone()));
            (self.catalog.verdict(reference), owner.cloned().unwrap_or(Owner::Unasked))
        })
    }
}
