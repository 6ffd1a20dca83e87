//! Lists many types' metadata into a graph.

mod shared;

use std::{
    collections::{HashMap, HashSet},
    sync::{Arc, LazyLock},
};

use api_client::{Cluster, Item, RareLabel};
use api_types::{Category, Error, Meta, Query, Resource, Result};
use futures::{FutureExt, StreamExt, stream};
use ownership::{
    builtin::Builtin,
    catalog::{Catalog, Type},
    graph::Graph,
};
use parking_lot::Mutex;
pub use shared::{Listed, Share, SharedScan};

use crate::{
    Progress, RESTORE_LABEL, Source, Update,
    dump::{Dump, is_not_gathered},
    filter::Filter,
};

/// What a delete can reach. The namespace controller needs no `watch`, as the collector does.
const VERBS: &[&str] = &["list", "delete"];
/// Twice the usual, as the API server's work on a long list grows with the number of its pages.
pub const PAGE: u32 = 1000;
/// How many lists run at once. Each takes a connection, whose TLS handshake pays off only over
/// [`LISTS_PER_CONNECTION`] lists.
const FEWEST_AT_ONCE: usize = 4;
const MOST_AT_ONCE: usize = 12;
const LISTS_PER_CONNECTION: usize = 32;

pub async fn scope(
    source: &Source,
    catalog: &Catalog,
    filter: &Filter,
    progress: &Progress,
) -> Arc<Graph> {
    match source {
        Source::Live(cluster) => {
            Arc::new(rest_of_scope(cluster, catalog, filter, Listed::default(), progress).await)
        }
        Source::Dump(dump) if filter.is_narrowed() => Arc::new(part(dump, filter)),
        Source::Dump(dump) => dump.graph.clone(),
    }
}

/// Adds to `listed` what it lacks of the scope.
pub async fn rest_of_scope(
    cluster: &Cluster,
    catalog: &Catalog,
    filter: &Filter,
    listed: Listed,
    progress: &Progress,
) -> Graph {
    let mut queries = filter.queries(catalog, VERBS);
    // A type may have gone since, or changed its version.
    let fits = listed.queries.is_subset(&queries.iter().cloned().collect());
    let Listed { mut graph, queries: done } = if fits { listed } else { Listed::default() };
    done.iter().filter(|query| is_exhaustive(catalog, query)).for_each(|query| graph.cover(query));
    queries.retain(|query| !done.contains(query));
    graph.unseen = catalog.gaps(|group| filter.may_cover(group));
    list(cluster, catalog, queries, &[], graph, progress).await
}

pub(crate) fn part(dump: &Dump, filter: &Filter) -> Graph {
    let restores = dump.graph.restores.iter();
    let restores: HashMap<_, _> =
        restores.flat_map(|(name, ids)| ids.iter().map(move |id| (*id, name))).collect();
    let (mut graph, mut types) = (Graph::default(), HashMap::new());
    for node in dump.graph.nodes() {
        if *types.entry(node.resource_id()).or_insert_with(|| filter.covers(node.resource()))
            && filter.scope.has_namespace(node.namespace())
            && dump.matches(node, &filter.scope.selector)
        {
            graph.add(node.resource(), &node.seen().meta);
            restores.get(&node.id).inspect(|name| graph.add_to_restore(name.to_string()));
        }
    }
    graph.unseen.clone_from(&dump.graph.unseen);
    graph.indexed()
}

/// Fails if a part of the scope is not there at all, as that is mostly a typo. `graph` is its scan.
pub async fn require_scope(
    source: &Source,
    catalog: &Catalog,
    filter: &Filter,
    graph: &Graph,
) -> Result<()> {
    // Objects can outlive their namespace, and references their owner's API group.
    for name in
        filter.scope.namespaces.iter().filter(|name| graph.namespaces().all(|it| it != *name))
    {
        source.require_namespace(name).await?;
    }
    if !graph.unseen.iter().all(is_not_gathered) {
        return Ok(());
    }
    let served = catalog.types().map(|ty| &*ty.current().group).chain(catalog.unavailable());
    filter.require_owner_groups(&Vec::from_iter(
        served.chain(graph.references().map(|it| it.group())),
    ))?;
    match &filter.scope.selector {
        selector if graph.is_empty() && !selector.is_empty() => Err(Error::new(
            "NotFound",
            format!("no object in scope matches the selector {selector}"),
        )),
        _ => Ok(()),
    }
}

/// The whole cluster. A type that may not be listed everywhere is tried in the `fallback` namespaces.
pub async fn everything(
    cluster: &Cluster,
    catalog: &Catalog,
    fallback: &[String],
    progress: &Progress,
) -> Graph {
    all_of(cluster, catalog, &Filter::default(), fallback, progress).await
}

/// The objects of these types in the whole cluster.
pub(crate) async fn all_of(
    cluster: &Cluster,
    catalog: &Catalog,
    types: &Filter,
    fallback: &[String],
    progress: &Progress,
) -> Graph {
    list(cluster, catalog, types.queries(catalog, VERBS), fallback, start(catalog), progress).await
}

/// These namespaces, and the cluster-scoped types. The catalog must have just been loaded.
pub(crate) async fn around(
    cluster: &Cluster,
    catalog: &Catalog,
    types: &Filter,
    namespaces: &[String],
    progress: &Progress,
) -> Graph {
    let queries = types.queries(catalog, VERBS).into_iter();
    let queries = queries.flat_map(|Query { resource, .. }| {
        let places = Query::spread(if resource.namespaced { namespaces } else { &[] });
        places.map(move |namespace| Query::all(&resource, namespace).metadata())
    });
    let (mut queries, mut graph) = (Vec::from_iter(queries), start(catalog));
    // Even for their metadata the API server decodes every CRD, which is most of a small scan.
    if let Some(crds) = catalog.listed_crds() {
        for query in queries.extract_if(.., |query| Builtin::Crd.is(&query.resource)) {
            crds.iter().for_each(|crd| graph.add(&query.resource, &crd.metadata));
            graph.cover(&query);
        }
    }
    list(cluster, catalog, queries, &[], graph, progress).await
}

/// A graph with no objects, which knows of the API groups that do not answer.
fn start(catalog: &Catalog) -> Graph {
    let mut graph = Graph::default();
    graph.unseen = catalog.gaps(|_| true);
    graph
}

/// Adds what the queries find to `graph`.
async fn list(
    cluster: &Cluster,
    catalog: &Catalog,
    queries: Vec<Query>,
    fallback: &[String],
    graph: Graph,
    progress: &Progress,
) -> Graph {
    progress.start("listing", queries.len());
    let graph = Mutex::new(graph);
    let mut lists = Vec::new();
    for query in queries {
        let graph = &graph;
        let list = async move |query: Query| {
            list_type(cluster, &query, graph, progress).await?;
            if is_exhaustive(catalog, &query) {
                graph.lock().cover(&query);
            }
            Ok::<_, Error>(())
        };
        lists.push(
            async move {
                let failure = list(query.clone()).await.err();
                if failure.as_ref().is_some_and(|error| error.code == Some(403))
                    && query.resource.namespaced
                {
                    for namespace in fallback {
                        // The failure above stands for these too.
                        let _ = list(Query::all(&query.resource, namespace).metadata()).await;
                    }
                }
                progress.advance(1);
                failure
            }
            .boxed(),
        );
    }
    let at_once = (lists.len() / LISTS_PER_CONNECTION).clamp(FEWEST_AT_ONCE, MOST_AT_ONCE);
    let failures: Vec<_> = stream::iter(lists).buffer_unordered(at_once).collect().await;
    let mut graph = graph.into_inner().indexed();
    graph.unseen.extend(failures.into_iter().flatten());
    graph.unseen.sort_by(|a, b| a.message.cmp(&b.message));
    graph.unseen.dedup();
    graph
}

/// Whether an object that this query does not find is not there.
pub(crate) fn is_exhaustive(catalog: &Catalog, query: &Query) -> bool {
    query.name.is_some() || !catalog.type_of(&query.resource).is_some_and(Type::may_be_aggregated)
}

async fn list_type(
    cluster: &Cluster,
    query: &Query,
    graph: &Mutex<Graph>,
    progress: &Progress,
) -> Result<()> {
    let query = Query { page_size: PAGE, ..query.clone() };
    match list_pages(cluster, &query, graph, &HashSet::new(), progress).await {
        // The server has dropped the list's snapshot, and gives no token to go on with.
        Err(error) if error.is(Category::Expired) => {
            let known = {
                let graph = graph.lock();
                graph
                    .nodes()
                    .filter(|node| *node.resource() == query.resource)
                    .map(|node| node.uid().into())
                    .collect()
            };
            let query = Query { page_size: query.page_size * Query::GROWTH, ..query };
            list_pages(cluster, &query, graph, &known, progress).await
        }
        result => result,
    }
}

async fn list_pages(
    cluster: &Cluster,
    query: &Query,
    graph: &Mutex<Graph>,
    known: &HashSet<String>,
    progress: &Progress,
) -> Result<()> {
    let (pages, mut meta) = (cluster.pages(query).resuming(), Meta::default());
    // A list that starts again has to be quicker than it was.
    let mut pages = if query.page_size > PAGE { pages } else { pages.bounded() };
    while let Some(page) = pages.next().await? {
        let mut graph = graph.lock();
        for item in &page.items {
            item.outline_into(&mut meta).map_err(|error| error.listing(query))?;
            if !known.contains(&meta.uid) {
                add(&mut graph, &query.resource, item, &meta);
            }
        }
        progress.send(Update::Listed(graph.len()));
    }
    Ok(())
}

/// `meta` is the item's outline.
fn add(graph: &mut Graph, resource: &Arc<Resource>, item: &Item, meta: &Meta) {
    static RESTORE: LazyLock<RareLabel> = LazyLock::new(|| RareLabel::new(RESTORE_LABEL));
    graph.add(resource, meta);
    RESTORE.of(item).into_iter().for_each(|restore| graph.add_to_restore(restore));
}
