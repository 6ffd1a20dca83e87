//! Finds the backup's objects and their owners in the cluster.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap, HashSet},
    sync::Arc,
};

use api_client::Cluster;
use api_types::{Error, OwnerRef, Query, Result, text::count};
use jiff::Timestamp;
use ownership::{
    ClusterState,
    builtin::Builtin,
    catalog::{Catalog, dead_group},
    graph::Graph,
    side_effects,
    snapshot::{Link, Seen},
};
use parking_lot::Mutex;
use reader::{
    Child, Source, Survey,
    backup::{Identity, Record},
    filter::Filter,
    lookup,
    reread::reread,
    scan, unseen,
};

use super::{
    evidence::Origin,
    plan::{self, NOT_RESTORED, Now, Ruling, Snapshot},
};
use crate::key::Key;

/// From this many namespaces, one list of each type is cheaper.
const WHOLE_FROM: usize = 5;

pub struct Restorer {
    source: Source,
    catalog: Arc<Catalog>,
    /// The children that have been restored, as they were when the plan was shown.
    snapshots: BTreeMap<Key, Arc<Snapshot>>,
    /// Those whose snapshot has been used. They are read again.
    used: Mutex<HashSet<Key>>,
    /// The UIDs of the objects that Kubernetes would delete even if all went as planned.
    doomed: HashSet<String>,
    /// How many records are of an object that is not there, and of one that has its old UID.
    absent: usize,
    not_restored: usize,
    /// How each of the children and their owners came to be, by UID.
    origins: HashMap<String, Origin>,
    since: Option<Timestamp>,
    pub unseen: Vec<Error>,
}

impl Restorer {
    pub async fn new(
        cluster: &Cluster,
        mut records: BTreeMap<Identity, Record>,
        since: Option<Timestamp>,
        filter: &Filter,
    ) -> Result<Self> {
        let (source, progress) = (Source::from(cluster), ownerrefs::progress_bar());
        let catalog = source.catalog().await?;
        filter.require_types(&catalog, &[])?;
        for namespace in &filter.scope.namespaces {
            source.require_namespace(namespace).await?;
        }
        records.retain(|(group, kind, name), _| {
            filter.scope.has_namespace(name.namespace())
                && catalog.find(group, kind).is_none_or(|ty| filter.covers(ty.current()))
        });
        let namespaces =
            records.keys().map(|(.., name)| name.namespace()).filter(|it| !it.is_empty());
        let namespaces: Vec<_> =
            BTreeSet::from_iter(namespaces).into_iter().map(String::from).collect();
        let is_whole = namespaces.len() >= WHOLE_FROM;
        let mut survey =
            Survey::new(&source, catalog.clone(), namespaces, is_whole, progress.clone()).await;
        // An owner that a guard protects is not doomed, and only a binding puts a guard in force.
        survey.read(vec![Query::all(Builtin::PolicyBinding.resource(), "")]).await;
        if !is_whole {
            survey.read_all(side_effects::from_afar).await;
        }
        survey.read_all(side_effects::wants).await;
        let selected = match filter.scope.selector.is_empty() {
            true => None,
            false => Some(scan::scope(&source, &catalog, filter, &progress).await),
        };

        let (snapshots, used, doomed, origins, unseen) = Default::default();
        let mut this = Self {
            source,
            catalog,
            snapshots,
            used,
            doomed,
            absent: 0,
            not_restored: 0,
            origins,
            since,
            unseen,
        };
        let (graph, mut restored) = (&survey.cluster.graph, HashMap::new());
        for ((group, kind, name), record) in records {
            match this.find(Some(graph), (&group, &kind), name.namespace(), name.name()).await {
                Now::Living(it) | Now::Going(it) if record.uids.contains(&it.meta.uid) => {
                    this.not_restored += 1
                }
                Now::Living(it) | Now::Going(it) => {
                    if selected
                        .as_ref()
                        .is_none_or(|all| all.with_uid(&it.meta.uid).next().is_some())
                    {
                        restored.insert(it.meta.uid.clone(), (it.target(), Arc::new(record)));
                    }
                }
                Now::Missing => this.absent += 1,
                Now::Unknown(error) => this.unseen.push(error),
            }
        }
        let mut owners = HashMap::new();
        for (child, record) in restored.values() {
            for owner @ OwnerRef { kind, name, .. } in &record.owners {
                let found =
                    this.find(Some(graph), (owner.group(), kind), child.name.namespace(), name);
                if let Now::Living(owner) = found.await {
                    owners.insert(owner.meta.uid.clone(), owner.target());
                }
            }
        }
        let (source, owners) = (&this.source, owners.into_values().collect());
        let origin = |_: &_, item: &_| Origin::read(item).map(Some);
        let (origins, mut failures) = reread(source, owners, &progress, origin).await;
        this.origins = origins.into_iter().map(|it| (it.uid.clone(), it)).collect();
        let targets = restored.values().map(|(target, _)| target.clone()).collect();
        let both = |resource: &_, item: &_| {
            Ok(Child::read(resource, item)?.zip(Some(Origin::read(item)?)))
        };
        let (children, unread) = reread(source, targets, &progress, both).await;
        failures.extend(unread);
        let gaps = selected.iter().flat_map(|all| all.unseen.clone());
        this.unseen = unseen::distinct(this.unseen.into_iter().chain(failures).chain(gaps));
        for (Child { object, .. }, origin) in children {
            this.origins.insert(origin.uid.clone(), origin);
            let record = restored[&object.meta.uid].1.clone();
            let (key, snapshot) =
                (Key::from(&object), this.snapshot(Some(graph), object, record).await);
            this.snapshots.insert(key, Arc::new(snapshot));
        }
        progress.finish();
        this.find_doomed(survey.cluster);
        Ok(this)
    }

    /// Safety rule 11: no child is given an owner that would take it along. An owner that only has
    /// references to old UIDs is safe if it is mended itself.
    fn find_doomed(&mut self, mut cluster: ClusterState) {
        let scanned = std::mem::take(&mut cluster.graph);
        let mended = |snapshots: &BTreeMap<Key, Arc<Snapshot>>| -> HashMap<_, _> {
            let of = |it: &Arc<Snapshot>| {
                Some((
                    scanned.with_uid(&it.child.meta.uid).next()?.id,
                    plan::in_place_of_stale(it)?,
                ))
            };
            snapshots.values().filter_map(of).collect()
        };
        let mut changes = mended(&self.snapshots);
        loop {
            cluster.graph = scanned.with_references(&changes);
            let doomed = side_effects::doomed(&cluster).into_iter();
            self.doomed.extend(doomed.map(|id| scanned.node(id).uid().into()));
            for owner in self.snapshots.values_mut().flat_map(|it| &mut Arc::make_mut(it).owners) {
                if let Now::Living(it) = owner
                    && self.doomed.contains(&it.meta.uid)
                {
                    *owner = Now::Going(it.clone());
                }
            }
            let planned = std::mem::replace(&mut changes, mended(&self.snapshots));
            if planned.len() == changes.len() {
                return;
            }
        }
    }

    /// The object of a group and kind that a name leads to from a namespace. What the `scan` cannot
    /// tell is read live.
    async fn find(
        &self,
        scan: Option<&Graph>,
        (group, kind): (&str, &str),
        namespace: &str,
        name: &str,
    ) -> Now {
        let Some(resource) = self.catalog.find(group, kind).map(|ty| ty.current()) else {
            let is_down = self.catalog.unavailable().any(|it| it == group);
            return if is_down { Now::Unknown(dead_group(group)) } else { Now::Missing };
        };
        let query = Query::one(resource, namespace, name);
        let found = match scan
            .map(|graph| (graph.named(resource, namespace, name), graph.covers(&query)))
        {
            _ if resource.namespaced && namespace.is_empty() => Ok(None),
            Some((Some(node), _)) => Ok(Some(node.seen())),
            Some((None, true)) => Ok(None),
            _ => lookup::read(&self.source, &query).await.map(|it| it.map(Arc::unwrap_or_clone)),
        };
        match found {
            Ok(Some(it)) if it.meta.is_deleting() || self.doomed.contains(&it.meta.uid) => {
                Now::Going(it)
            }
            Ok(found) => found.map_or(Now::Missing, Now::Living),
            Err(error) => Now::Unknown(error),
        }
    }

    async fn snapshot(&self, scan: Option<&Graph>, child: Seen, record: Arc<Record>) -> Snapshot {
        let (catalog, namespace) = (&self.catalog, &child.meta.namespace);
        let (mut links, mut owners) = (Vec::new(), Vec::new());
        for reference in &child.meta.owner_references {
            links.push(match scan {
                Some(graph) => graph.link(catalog, namespace, reference),
                None => {
                    let owner = lookup::owner(&self.source, catalog, namespace, reference).await;
                    Link::new(reference, catalog.verdict(reference), owner)
                }
            });
        }
        for owner @ OwnerRef { kind, name, .. } in &record.owners {
            owners.push(self.find(scan, (owner.group(), kind), namespace, name).await);
        }
        // Of an object that has come since the plan was shown, nothing says that it was restored.
        let origin =
            |object: &Seen| self.origins.get(&object.meta.uid).cloned().unwrap_or_default();
        let of_owner =
            |now: &Now| if let Now::Living(it) = now { origin(it) } else { Origin::default() };
        let (origin, owner_origins) = (origin(&child), owners.iter().map(of_owner).collect());
        Snapshot { child, links, record, owners, origin, owner_origins, since: self.since }
    }

    pub async fn look_at(&self, key: &Key) -> Result<Option<Arc<Snapshot>>> {
        let Some(shown) = self.snapshots.get(key) else { return Ok(None) };
        if self.used.lock().insert(key.clone()) {
            return Ok(Some(shown.clone()));
        }
        let item = self.source.one(&shown.child.query()).await?;
        let child = item.map(|item| Child::read(&key.resource, &item)).transpose()?.flatten();
        Ok(match child.filter(|child| child.object.meta.uid == shown.child.meta.uid) {
            Some(child) => {
                Some(Arc::new(self.snapshot(None, child.object, shown.record.clone()).await))
            }
            None => None,
        })
    }

    /// Lets the writes start from the plan that was shown. Each still reads its facts live.
    pub fn reuse_snapshots(&self) {
        self.used.lock().clear();
    }

    /// First the children that the collector may delete until they are mended, as those can be
    /// owners of the others. Children of one owner are kept together, to share the live read of it.
    pub fn rounds(&self) -> [Vec<Key>; 2] {
        let mut all = Vec::from_iter(&self.snapshots);
        all.sort_by_key(|(_, it)| it.record.owners.first().map(|owner| &owner.uid));
        let (first, rest): (Vec<_>, _) =
            all.into_iter().partition(|(_, it)| plan::in_place_of_stale(it).is_some());
        [first, rest].map(|round| round.into_iter().map(|(key, _)| key.clone()).collect())
    }

    /// Accounts for the records that the plan has no line for.
    pub fn summary(&self) -> String {
        let whole =
            self.snapshots.values().filter(|it| matches!(plan::rule(it), Ruling::Whole)).count();
        let all = self.snapshots.len() + self.absent + self.not_restored;
        let parts = [
            (whole, "with all of their owners already"),
            (self.not_restored, "not restored (same UID as in the backup)"),
            (self.absent, "not in the cluster"),
        ];
        let parts = parts.iter().filter(|(number, _)| *number > 0);
        let parts: String = parts.map(|(number, state)| format!("; {number} {state}")).collect();
        let is_doubted =
            |it: &Arc<Snapshot>| matches!(plan::rule(it), Ruling::Refuse(NOT_RESTORED, _));
        let hint = if self.snapshots.is_empty() && all > 0 {
            " If the restore went into other namespaces, give --namespace-mappings."
        } else if self.since.is_none() && self.snapshots.values().any(is_doubted) {
            " If you know that the restore made the objects marked NotRestored, give --restored-since with the time at which it began."
        } else {
            ""
        };
        format!("The backup has {} with references in scope{parts}.{hint}", count(all, "object"))
    }
}
