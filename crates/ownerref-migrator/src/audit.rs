//! A look at everything in scope: scan the metadata, then confirm each doubt live.

mod cycles;
pub mod graph;
pub mod reread;
pub mod scan;

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    sync::Arc,
    time::Duration,
};

use common::{Cluster, Error, OwnerRef, Result};
use futures::{FutureExt, StreamExt, stream};
use graph::{Graph, Node};
use indicatif::ProgressBar;
use jiff::Timestamp;

use crate::{
    api::in_foreground_deletion,
    catalog::{Catalog, Verdict},
    filter::Filter,
    findings::{self, Finding},
    observe::{Key, lookup},
    snapshot::{Child, Link, Owner, Seen, Snapshot},
};

/// The default age at which a foreground delete that is not moving counts as stuck.
pub const STUCK_AFTER: Duration = Duration::from_secs(30);
/// A working collector gets this long to act on what the scan saw, and as long again while it does.
const SETTLE: Duration = Duration::from_secs(2);
const SETTLE_ROUNDS: usize = 30;
const LOOKUPS_AT_ONCE: usize = 16;

/// An object that needs attention.
#[derive(Debug, Clone)]
pub struct Case {
    pub snapshot: Snapshot,
    pub findings: Vec<Finding>,
    pub has_dependents: bool,
}

#[derive(Debug)]
pub struct Audit {
    pub catalog: Arc<Catalog>,
    pub cases: Vec<Arc<Case>>,
    /// What could not be read, each cause once.
    pub unseen: Vec<Error>,
    pub objects: usize,
}

impl Audit {
    pub fn findings(&self) -> impl Iterator<Item = (&Seen, &Finding)> {
        self.cases
            .iter()
            .flat_map(|case| case.findings.iter().map(|finding| (&case.snapshot.object, finding)))
    }
}

/// A reference, and the namespace of the children that hold it.
type Asked = (OwnerRef, String);

pub struct Auditor<'a> {
    cluster: &'a Cluster,
    filter: &'a Filter,
    catalog: Arc<Catalog>,
    progress: ProgressBar,
    /// What is in scope.
    graph: Graph,
    /// Everything, scanned only if the scope is narrower and a question needs it.
    wide: Option<Graph>,
    owners: HashMap<Asked, Owner>,
    unseen: Vec<Error>,
}

impl<'a> Auditor<'a> {
    pub async fn new(cluster: &'a Cluster, filter: &'a Filter) -> Result<Self> {
        Ok(Self::scan(cluster, filter, Catalog::load(cluster).await?, ProgressBar::hidden()).await)
    }

    pub async fn scan(
        cluster: &'a Cluster,
        filter: &'a Filter,
        catalog: Catalog,
        progress: ProgressBar,
    ) -> Self {
        let graph = scan::scope(cluster, &catalog, filter, &progress).await;
        let (catalog, unseen) = (Arc::new(catalog), graph.unseen.clone());
        Self {
            cluster,
            filter,
            catalog,
            progress,
            graph,
            wide: None,
            owners: HashMap::new(),
            unseen,
        }
    }

    /// For repairs, whose writes check their own facts: nothing is waited out.
    pub async fn at_once(mut self) -> Result<Audit> {
        let children = self.confirm().await?;
        Ok(self.conclude(&children, &HashMap::new()))
    }

    /// For reports: what the collector is busy with is no finding.
    pub async fn settled(mut self, stuck_after: Duration) -> Result<Audit> {
        let mut children = self.confirm().await?;
        let is_pending = |child: &Child, this: &Self| {
            let is_lost = |link: &Link| link.verdict.resolves() && link.found().is_none();
            let meta = &child.object.meta;
            in_foreground_deletion(meta)
                || !meta.is_deleting() && this.snapshot(child).links.iter().any(is_lost)
        };
        for _ in 0..SETTLE_ROUNDS {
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
        let mut stuck = HashMap::new();
        for child in children.iter().filter(|child| in_foreground_deletion(&child.object.meta)) {
            if let Some(finding) = self.stuck(&child.object, stuck_after).await {
                stuck.insert(child.object.meta.uid.clone(), finding);
            }
        }
        Ok(self.conclude(&children, &stuck))
    }

    /// Finds the objects that the scan casts doubt on, looks their owners up, and reads them again.
    async fn confirm(&mut self) -> Result<Vec<Child>> {
        let cyclic = cycles::members(&self.graph);
        let is_doubtful = |node: Node<'_>| {
            cyclic.contains_key(&node.id)
                || node.is_in_foreground_deletion()
                || node.has_duplicate()
        };
        let mut verdicts = HashMap::new();
        let mut is_clean = |node: Node<'_>| {
            node.reference_ids().all(|(id, reference)| {
                *verdicts.entry((id, node.namespace_id())).or_insert_with(|| {
                    let owner = self.graph.owner(&self.catalog, node.namespace(), reference);
                    self.catalog.verdict(reference) == Verdict::Current
                        && owner.is_some_and(|o| !o.is_in_foreground_deletion())
                })
            })
        };
        let doubts: Vec<_> = self
            .graph
            .nodes()
            .filter(|node| is_doubtful(*node) || !is_clean(*node))
            .map(|node| node.id)
            .collect();
        if doubts.is_empty() {
            return Ok(Vec::new());
        }
        // A CRD that came during the scan must not look like a type that is gone.
        self.catalog = Arc::new(self.catalog.rediscover(self.cluster).await?);
        let asked = |node: Node<'_>| {
            node.references().map(|r| (r.clone(), node.namespace().to_string())).collect::<Vec<_>>()
        };
        self.look_up(doubts.iter().flat_map(|id| asked(self.graph.node(*id))).collect()).await;

        // In a narrow scope, most doubts were only owners that the scan left out.
        let is_sound = |asked: &Asked| {
            let is_well = |owner: &Seen| {
                owner.resource.group == asked.0.group() && !in_foreground_deletion(&owner.meta)
            };
            self.catalog.verdict(&asked.0) == Verdict::Current
                && matches!(&self.owners[asked], Owner::There(owner) if is_well(owner))
        };
        let doubts = doubts.iter().map(|id| self.graph.node(*id));
        let doubts: Vec<_> = doubts
            .filter(|node| is_doubtful(*node) || !asked(*node).iter().all(is_sound))
            .map(|node| node.seen().target())
            .collect();
        let children = self.reread(doubts).await;
        let references = children.iter().flat_map(|child| {
            let meta = &child.object.meta;
            meta.owner_references
                .iter()
                .map(|reference| (reference.clone(), meta.namespace.clone()))
        });
        self.look_up(references.collect()).await;
        let awaits = |owner: &Owner| matches!(owner, Owner::There(owner) if in_foreground_deletion(&owner.meta));
        if self.owners.values().any(awaits)
            || children.iter().any(|child| in_foreground_deletion(&child.object.meta))
        {
            self.widen().await;
        }
        Ok(children)
    }

    /// Fills `owners`. What the scan saw was read live; what it missed is asked for by name.
    async fn look_up(&mut self, mut asked: HashSet<Asked>) {
        asked.retain(|asked| !self.owners.contains_key(asked));
        let (cluster, catalog) = (self.cluster, self.catalog.clone());
        let mut lookups = Vec::new();
        for (reference, namespace) in asked {
            if let Some(owner) = self.graph.owner(&catalog, &namespace, &reference) {
                self.owners.insert((reference, namespace), Owner::There(Arc::new(owner.seen())));
                continue;
            }
            let catalog = &catalog;
            lookups.push(
                async move {
                    let owner =
                        lookup::in_namespace(cluster, catalog, &namespace, &reference).await;
                    ((reference, namespace), owner)
                }
                .boxed(),
            );
        }
        scan::phase(&self.progress, "looking owners up", lookups.len());
        // All answers first: a look-up left half done would block a later read that shares its request.
        let answers = stream::iter(lookups).buffer_unordered(LOOKUPS_AT_ONCE);
        let answers: Vec<_> = answers.inspect(|_| self.progress.inc(1)).collect().await;
        for (asked, mut owner) in answers {
            if !matches!(owner, Owner::There(_) | Owner::Unknown(_)) {
                owner = self.elsewhere(&asked.0.uid).await.unwrap_or(owner);
            }
            self.owners.insert(asked, owner);
        }
    }

    /// The object that has this UID, wherever it is.
    async fn elsewhere(&mut self, uid: &str) -> Option<Owner> {
        self.widen().await;
        let found = self.everything().with_uid(uid).next()?.seen();
        match lookup::read(self.cluster, &found.resource, &found.meta.namespace, &found.meta.name)
            .await
        {
            Ok(live) => live.filter(|live| live.meta.uid == uid).map(Owner::Elsewhere),
            Err(error) => Some(Owner::Unknown(error.into())),
        }
    }

    async fn widen(&mut self) {
        if self.wide.is_none() && self.filter.is_narrowed() {
            let fallback = &self.filter.scope.namespaces;
            self.wide =
                Some(scan::everything(self.cluster, &self.catalog, fallback, &self.progress).await);
        }
    }

    fn everything(&self) -> &Graph {
        self.wide.as_ref().unwrap_or(&self.graph)
    }

    async fn reread(&mut self, objects: impl IntoIterator<Item = common::Target>) -> Vec<Child> {
        let (children, failures) =
            reread::reread(self.cluster, objects.into_iter().collect(), &self.progress).await;
        self.unseen.extend(failures);
        children
    }

    /// Whether the collector has stopped working on a foreground delete.
    async fn stuck(&mut self, owner: &Seen, after: Duration) -> Option<Finding> {
        let blockers: Vec<_> =
            self.everything().blockers(&owner.meta.uid).map(|node| node.seen()).collect();
        let is_unreachable = |blocker: &Seen| {
            blocker.meta.owner_references.iter().any(|r| !self.catalog.verdict(r).resolves())
        };
        let age =
            owner.meta.deletion_timestamp.map(|since| Timestamp::now().duration_since(since))?;
        if age.as_secs_f64() < after.as_secs_f64() && !blockers.iter().any(is_unreachable) {
            return None;
        }
        if blockers.is_empty() {
            return self.everything().unseen.is_empty().then(|| findings::stuck(owner, None));
        }
        // Those that are terminating wait for their own finalizers, not for the collector.
        let idle: Vec<_> = blockers
            .iter()
            .filter(|blocker| !blocker.meta.is_deleting())
            .map(Seen::target)
            .collect();
        let live = self.reread(idle.clone()).await;
        let is_idle = |child: &Child| {
            !child.object.meta.is_deleting()
                && crate::api::blocks(&child.object.meta, &owner.meta.uid)
        };
        let is_stuck = live.len() == idle.len() && live.iter().all(is_idle);
        idle.first()
            .filter(|_| is_stuck)
            .map(|blocker| findings::stuck(owner, Some(&blocker.to_string())))
    }

    fn snapshot(&self, child: &Child) -> Snapshot {
        child.snapshot(|reference| {
            let owner = self.owners.get(&(reference.clone(), child.object.meta.namespace.clone()));
            (self.catalog.verdict(reference), owner.cloned().unwrap_or(Owner::Unasked))
        })
    }

    fn conclude(self, children: &[Child], stuck: &HashMap<String, Finding>) -> Audit {
        // Cycles are judged again on the objects as they were last read.
        let confirmed = Graph::of(children.iter().map(|child| &child.object));
        let cyclic = cycles::members(&confirmed);
        let ring = |uid: &str| confirmed.with_uid(uid).next().and_then(|node| cyclic.get(&node.id));
        let owners = self.everything().owner_uids();
        let (mut unseen, mut cases) = (self.unseen.clone(), BTreeMap::new());
        for child in children {
            let (snapshot, uid) = (self.snapshot(child), &child.object.meta.uid);
            let in_scope =
                |link: &&Link| link.groups().any(|group| self.filter.covers_owner_group(group));
            let links: Vec<_> = snapshot.links.iter().filter(in_scope).cloned().collect();
            unseen.extend(links.iter().filter_map(|link| match &link.owner {
                Owner::Unknown(error) => Some((**error).clone()),
                _ => None,
            }));
            let in_ring = links
                .iter()
                .filter(|link| ring(uid).is_some() && ring(uid) == ring(&link.reference.uid));
            let rings: Vec<_> = in_ring.map(findings::cycle).collect();
            let mut findings = findings::of(&Snapshot { links, ..snapshot.clone() });
            findings.extend(rings);
            findings.extend(
                stuck
                    .get(uid)
                    .filter(|_| self.filter.covers_owner_group(&child.object.resource.group))
                    .cloned(),
            );
            let has_dependents = owners.contains(&**uid);
            cases.insert(
                Key::from(&child.object),
                Arc::new(Case { snapshot, findings, has_dependents }),
            );
        }
        self.progress.finish_and_clear();
        // One forbidden type fails each look-up in it, and is still one cause.
        let mut causes = HashSet::new();
        unseen.retain(|error| causes.insert(cause(error)));
        Audit {
            objects: self.graph.len(),
            catalog: self.catalog.clone(),
            cases: cases.into_values().collect(),
            unseen,
        }
    }
}

/// A failed list's type and category, without the name of the object that was asked for.
fn cause(error: &Error) -> (&'static str, String) {
    let resource =
        error.message.strip_prefix("listing ").and_then(|rest| rest.split([' ', ':']).next());
    (error.category, resource.unwrap_or(&error.message).into())
}
