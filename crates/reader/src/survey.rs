//! A cluster's state that grows as the model asks for more.

use std::{collections::HashSet, sync::Arc};

use api_client::{Cluster, Item, Manager};
use api_types::{Error, Meta, Pairs, Propagation, Query, Resource, Result};
use futures::{FutureExt, StreamExt, stream};
use ownership::{
    ClusterState,
    builtin::is_event,
    catalog::Catalog,
    graph::{Graph, Id},
    impact::{self, Impact, Trigger},
    snapshot::Seen,
};
use parking_lot::Mutex;
use serde_json::Value;

use crate::{
    Progress, Source, child::writers, dump::Dump, filter::Filter, scan, unseen, version::Version,
};

const READS_AT_ONCE: usize = 8;

pub struct Survey {
    pub cluster: ClusterState,
    source: Source,
    /// What the cluster serves now. The state's catalog may be one that is yet to come.
    served: Arc<Catalog>,
    types: Filter,
    /// The namespaces that the question is about.
    namespaces: Vec<String>,
    is_whole_cluster: bool,
    asked: HashSet<Query>,
    progress: Progress,
}

impl Survey {
    /// Scans these namespaces and the cluster-scoped types, or else the whole cluster. Where the
    /// whole cluster may not be listed, it falls back on the namespaces. A dump is taken whole.
    pub async fn new(
        source: &Source,
        catalog: Arc<Catalog>,
        namespaces: Vec<String>,
        is_whole_cluster: bool,
        progress: Progress,
    ) -> Self {
        Self::of_types(source, catalog, Filter::default(), namespaces, is_whole_cluster, progress)
            .await
    }

    /// Like [`Survey::new`], but scans only these types. Others are still read where the model asks.
    pub async fn of_types(
        source: &Source,
        catalog: Arc<Catalog>,
        types: Filter,
        namespaces: Vec<String>,
        is_whole_cluster: bool,
        progress: Progress,
    ) -> Self {
        let mut survey = Self {
            types,
            cluster: ClusterState::new(catalog.clone(), Graph::default()),
            source: source.clone(),
            served: catalog,
            namespaces,
            is_whole_cluster: is_whole_cluster || source.dump().is_some(),
            asked: HashSet::new(),
            progress,
        };
        let minor = async {
            match source {
                Source::Live(cluster) => {
                    cluster.document::<Version>("/version", "application/json").await.ok()?.minor()
                }
                Source::Dump(dump) => dump.minor,
            }
        };
        let ((), minor) = tokio::join!(survey.scan(), minor);
        survey.cluster.minor = minor;
        survey
    }

    /// It scans nothing of a cluster, and reads only what it is asked to. A dump is taken whole.
    pub async fn on_demand(source: &Source, catalog: Arc<Catalog>) -> Self {
        let mut survey = Self {
            types: Filter::default(),
            cluster: ClusterState::new(catalog.clone(), Graph::default()),
            source: source.clone(),
            served: catalog,
            namespaces: Vec::new(),
            is_whole_cluster: false,
            asked: HashSet::new(),
            progress: Progress::default(),
        };
        if source.dump().is_some() {
            survey.widen().await;
        }
        survey
    }

    /// Scans the whole cluster, and reports no progress.
    pub async fn quiet(cluster: &Cluster, catalog: Arc<Catalog>) -> Self {
        Self::new(&cluster.into(), catalog, Vec::new(), true, Progress::default()).await
    }

    async fn scan(&mut self) {
        let Self { source, served, types, namespaces, progress, .. } = &*self;
        let graph = match source {
            Source::Dump(dump) if types.is_narrowed() => dump.graph_of(types),
            Source::Dump(dump) => Graph::clone(&dump.graph),
            Source::Live(cluster) if self.is_whole_cluster => {
                scan::all_of(cluster, served, types, namespaces, progress).await
            }
            Source::Live(cluster) => {
                scan::around(cluster, served, types, namespaces, progress).await
            }
        };
        let details = source.dump().map(Dump::take_details).unwrap_or_default();
        (self.cluster.graph, self.cluster.details) = (graph.sorted(), details);
        self.asked.clear();
    }

    /// Scans the whole cluster, unless that has been done. Returns whether it did, and so whether
    /// every [`Id`] has changed.
    pub async fn widen(&mut self) -> bool {
        let was_whole = std::mem::replace(&mut self.is_whole_cluster, true);
        if !was_whole {
            self.scan().await;
        }
        !was_whole
    }

    pub fn is_whole_cluster(&self) -> bool {
        self.is_whole_cluster
    }

    /// The places of these objects in the graph. It adds those that the scan did not take in.
    pub fn place(&mut self, objects: &[Seen]) -> Vec<Id> {
        let cluster = &mut self.cluster;
        let missing: Vec<_> =
            objects.iter().filter(|it| cluster.find(&it.meta.uid).is_none()).collect();
        if !missing.is_empty() {
            missing.iter().for_each(|object| cluster.graph.add(&object.resource, &object.meta));
            cluster.graph = std::mem::take(&mut cluster.graph).indexed();
        }
        objects.iter().filter_map(|object| Some(cluster.find(&object.meta.uid)?.id)).collect()
    }

    /// What deleting these objects would do.
    pub async fn predict(&mut self, objects: &[Seen], policy: Propagation) -> Impact {
        self.impact(objects, |cluster, ids| impact::predict(cluster, Trigger::Delete(ids, policy)))
            .await
    }

    /// What deleting these objects would do, break and lose.
    pub async fn assess(&mut self, objects: &[Seen], policy: Propagation) -> Impact {
        self.impact(objects, |cluster, ids| impact::assess(cluster, Trigger::Delete(ids, policy)))
            .await
    }

    /// Like [`Survey::assess`], for a delete with a grace period of zero.
    pub async fn assess_forced(&mut self, objects: &[Seen], policy: Propagation) -> Impact {
        self.impact(objects, |cluster, ids| impact::assess(cluster, Trigger::Force(ids, policy)))
            .await
    }

    /// What the garbage collector would do to these objects if the cluster served `catalog`.
    pub async fn predict_serving(&mut self, catalog: Catalog, objects: &[Seen]) -> Impact {
        self.cluster.catalog = Arc::new(catalog);
        self.impact(objects, |cluster, ids| impact::predict(cluster, Trigger::Resolvable(ids)))
            .await
    }

    /// Puts a question about these objects, and again after each round of the reads that it wants.
    pub async fn impact(
        &mut self,
        objects: &[Seen],
        ask: impl Fn(&ClusterState, &[Id]) -> Impact,
    ) -> Impact {
        loop {
            let ids = self.place(objects);
            if self.read(impact::first_wants(&self.cluster, &ids)).await {
                continue;
            }
            let mut impact = ask(&self.cluster, &ids);
            let has_widened = impact.reaches_far && self.widen().await;
            if !has_widened && !self.read(std::mem::take(&mut impact.wants)).await {
                return impact;
            }
        }
    }

    /// Makes the reads that the model asks for, and asks it again, until it has no new ones.
    pub async fn read_all(&mut self, wants: impl Fn(&ClusterState) -> Vec<Query>) {
        while self.read(wants(&self.cluster)).await {}
    }

    /// Makes those of the reads that have not been made yet. Returns whether there were any.
    pub async fn read(&mut self, mut wants: Vec<Query>) -> bool {
        // A dump's whole objects were taken in as it was read.
        wants.retain(|query| query.metadata_only || self.source.dump().is_none());
        wants.retain(|query| self.asked.insert(query.clone()));
        self.progress.start("reading details", wants.len());
        let (source, served, progress) = (&self.source, &self.served, &self.progress);
        let found = Mutex::new(Found { cluster: &mut self.cluster, added: HashSet::new() });
        let reads: Vec<_> =
            wants.iter().map(|query| read(source, served, query, &found).boxed()).collect();
        let results = stream::iter(reads).buffered(READS_AT_ONCE).inspect(|_| progress.advance(1));
        let results: Vec<_> = results.collect().await;
        let Found { cluster, added } = found.into_inner();
        cluster.graph.unseen.extend(results.into_iter().filter_map(Result::err));
        if !added.is_empty() {
            cluster.graph = std::mem::take(&mut cluster.graph).indexed();
        }
        !wants.is_empty()
    }

    /// Ends the progress bar, and gives what could not be read, each cause once.
    pub fn finish(&self) -> Vec<Error> {
        self.progress.finish();
        unseen::distinct(self.cluster.graph.unseen.clone())
    }
}

struct Found<'a> {
    cluster: &'a mut ClusterState,
    /// The UIDs that the graph's index does not have yet.
    added: HashSet<String>,
}

async fn read(
    source: &Source,
    served: &Catalog,
    wanted: &Query,
    found: &Mutex<Found<'_>>,
) -> Result<()> {
    // A type that is yet to come has no objects, and a version that is yet to come cannot be read.
    if let Some(ty) = served.type_of(&wanted.resource) {
        let is_served = ty.versions().any(|version| version == wanted.resource.version);
        let resource = if is_served { &wanted.resource } else { ty.current() };
        let query = Query { resource: resource.clone(), ..wanted.clone() };
        match source.dump().filter(|_| query.metadata_only) {
            Some(dump) => dump.each_metadata(&query, |meta, managers| {
                found.lock().add_metadata(&query, meta, managers);
            })?,
            None => source.each(&query, |item| found.lock().add(&query, item)).await?,
        }
    }
    let cluster = &mut found.lock().cluster;
    if served.type_of(&wanted.resource).is_none() || source.is_exhaustive(served, wanted) {
        cluster.graph.cover(wanted);
    }
    if !wanted.metadata_only {
        cluster.details.cover(wanted);
    }
    Ok(())
}

impl Found<'_> {
    fn add(&mut self, query: &Query, item: &Item) -> Result<()> {
        let meta = item.meta()?;
        match item {
            Item::Json(json) if !query.metadata_only => {
                self.add_to_graph(&query.resource, &meta);
                self.cluster.details.add(&query.resource, &meta.uid, json)
            }
            _ => item.managers().map(|managers| self.add_metadata(query, &meta, &managers)),
        }
    }

    fn add_metadata(&mut self, query: &Query, meta: &Meta, managers: &[Manager]) {
        self.add_to_graph(&query.resource, meta);
        let (finalizers, writers) = (finalizer_managers(meta, managers), writers(meta, managers));
        self.cluster.details.add_metadata(meta, finalizers, writers);
    }

    fn add_to_graph(&mut self, resource: &Arc<Resource>, meta: &Meta) {
        if !is_event(resource)
            && self.cluster.find(&meta.uid).is_none()
            && self.added.insert(meta.uid.clone())
        {
            self.cluster.graph.add(resource, meta);
        }
    }
}

fn finalizer_managers(meta: &Meta, managers: &[Manager]) -> Pairs {
    let manager = |finalizer: &String| {
        let key = format!("v:{}", Value::from(finalizer.as_str()));
        let found =
            managers.iter().find(|it| !it.fields["f:metadata"]["f:finalizers"][&key].is_null());
        Some((finalizer.clone(), found?.manager.clone()))
    };
    meta.finalizers.iter().filter_map(manager).collect()
}
