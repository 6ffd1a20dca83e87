//! A metadata watch on every type in scope, which keeps only the objects that have a fault.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
    time::Duration,
};

use api_client::{Cache, Need, Source, Task, watch};
use api_types::{Crd, Error, Partial, Query};
use common::Context;
use ownership::{builtin::Builtin, catalog::Catalog};
use parking_lot::Mutex;
use reader::{
    Child,
    discovery::{CRD_PAGE, Refreshes, discover},
    filter::Filter,
    scan::SharedScan,
};
use tokio::sync::Notify;

use super::{
    Key,
    feed::{Feed, Part},
    fights::Fights,
    is_suspect,
    operators::Operators,
};
use crate::args::Rules;

pub struct Watches {
    pub context: Context<Key>,
    pub filter: Filter,
    pub fights: Fights,
    pub operators: Operators,
    catalog: Mutex<Arc<Catalog>>,
    parts: Mutex<HashMap<Query, Arc<Mutex<Part>>>>,
    /// Makes it read discovery again.
    pub changed: Arc<Notify>,
}

impl Watches {
    pub fn new(context: Context<Key>, filter: Filter) -> Self {
        let (fights, operators, catalog, parts, changed) = Default::default();
        Self { context, filter, fights, operators, catalog, parts, changed }
    }

    pub fn catalog(&self) -> Arc<Catalog> {
        self.catalog.lock().clone()
    }

    pub fn set_catalog(&self, catalog: Arc<Catalog>) -> Arc<Catalog> {
        std::mem::replace(&mut *self.catalog.lock(), catalog)
    }

    pub fn flagged(&self, key: &Key) -> Option<Child> {
        let namespace =
            if self.filter.scope.namespaces.is_empty() { "" } else { key.name.namespace() };
        let query = Query::all(&key.resource, namespace)
            .metadata()
            .labels(self.filter.scope.selector.to_string());
        let child = self.parts.lock().get(&query)?.lock().child(&key.resource, &key.name)?;
        Some(child).filter(|child| !self.is_copy(child))
    }

    /// Whether it is an aggregated API's view of an object that is flagged under its own type too.
    fn is_copy(&self, Child { object, .. }: &Child) -> bool {
        let catalog = self.catalog();
        let Some(own) = catalog.type_of(&object.resource).filter(|ty| ty.may_be_aggregated())
        else {
            return false;
        };
        let name = object.meta.key();
        self.parts.lock().iter().any(|(query, part)| {
            part.lock()
                .child(&query.resource, &name)
                .is_some_and(|it| it.object.meta.uid == object.meta.uid)
                && catalog.type_of(&query.resource).is_some_and(|ty| ty.rank() < own.rank())
        })
    }

    pub fn keys(&self) -> Vec<Key> {
        self.parts
            .lock()
            .iter()
            .flat_map(|(query, part)| part.lock().keys(&query.resource))
            .collect()
    }

    /// The UIDs that the flagged objects with several owners name.
    pub fn shared_owners(&self) -> HashSet<String> {
        let mut uids = HashSet::new();
        for (query, part) in self.parts.lock().iter() {
            let part = part.lock();
            let owners = part.children(&query.resource).map(|it| it.object.meta.owner_references);
            uids.extend(owners.filter(|all| all.len() > 1).flatten().map(|it| it.uid));
        }
        uids
    }

    /// The lists with which the watches start also go into `first_lists`.
    pub fn start(self: &Arc<Self>, rules: Rules, first_lists: Arc<SharedScan>) {
        let crds = Cache::<Crd>::new(Crd::resource()).page_size(CRD_PAGE);
        let services = Cache::<Partial>::new(Builtin::ApiService.resource().clone()).metadata();
        let (on_crd, on_service) = (self.changed.clone(), self.changed.clone());
        self.context.follow(Need::Required, &crds, move |_| on_crd.notify_one());
        self.context.follow(Need::Optional, &services, move |_| on_service.notify_one());
        let source = self.context.sources.register("discovery", Need::Required);
        self.context.spawn(self.clone().supervise(crds, source, Arc::new(rules), first_lists));
    }

    /// Keeps the catalog and the set of watches in step with the cluster.
    async fn supervise(
        self: Arc<Self>,
        crds: Cache<Crd>,
        source: Source,
        rules: Arc<Rules>,
        first_lists: Arc<SharedScan>,
    ) {
        let (mut tasks, mut dead_groups) = (HashMap::new(), HashMap::new());
        let (mut refreshes, mut first_lists) = (Refreshes::default(), Some(first_lists));
        loop {
            refreshes.next(&self.changed).await;
            self.fights.forget_old();
            self.operators.forget_old();
            let read = match crds.list("") {
                Ok(crds) => {
                    discover(&self.context.cluster).await.map(|groups| Catalog::new(groups, &crds))
                }
                Err(error) if crds.failure().is_some() => Err(error),
                Err(_) => continue,
            };
            let catalog = match read {
                Ok(catalog) => Arc::new(catalog),
                Err(error) => {
                    source.failed(&error);
                    refreshes.hasten();
                    continue;
                }
            };
            if first_lists.is_some() {
                self.filter.warn_of_misses(&catalog, &rules.collect_resources);
            }
            self.report(&mut dead_groups, catalog.gaps(|group| self.filter.may_cover(group)));
            let before = self.set_catalog(catalog.clone());
            self.adjust(&mut tasks, &before, &catalog, &rules, first_lists.take().as_deref());
            source.working();
            // Installing an operator changes many CRDs at once; take them together.
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
    }

    /// Keeps one failing source for each group that does not answer.
    fn report(&self, dead_groups: &mut HashMap<String, Source>, gaps: Vec<Error>) {
        dead_groups.retain(|message, _| gaps.iter().any(|gap| gap.message == *message));
        for gap in gaps {
            let register = || self.context.sources.register("an API group", Need::Expected);
            dead_groups.entry(gap.message.clone()).or_insert_with(register).failed(&gap);
        }
    }

    /// Starts and stops watches, and lists again only the types whose references the change hit.
    fn adjust(
        self: &Arc<Self>,
        tasks: &mut HashMap<Query, Task>,
        before: &Catalog,
        now: &Catalog,
        rules: &Arc<Rules>,
        scan: Option<&SharedScan>,
    ) {
        let wanted: HashSet<_> =
            self.filter.queries(now, &["list", "watch", "patch"]).into_iter().collect();
        let mut parts = self.parts.lock();
        for (query, part) in parts.extract_if(|query, _| !wanted.contains(query)) {
            tasks.remove(&query);
            self.context.queue.extend(part.lock().keys(&query.resource));
        }
        // What a reference's fate depends on: its verdict, and where its owner could be.
        let class = |catalog: &Catalog, (api_version, kind): &(String, String)| {
            let verdict = catalog.judge(api_version, kind);
            let places =
                || catalog.of_kind(kind).map(|ty| ty.current().clone()).collect::<Vec<_>>();
            is_suspect(verdict, rules).then(|| (verdict, places()))
        };
        for query in wanted {
            let part = parts.entry(query.clone()).or_default().clone();
            let is_hit =
                part.lock().named.iter().any(|named| class(before, named) != class(now, named));
            if is_hit || !tasks.contains_key(&query) {
                tracing::debug!("listing {query}");
                let source = self.context.sources.register(query.to_string(), Need::Expected);
                let share = scan.and_then(|scan| scan.share(now, &query));
                let feed = Feed::new(self.clone(), rules.clone(), query.clone(), part, share);
                let task = watch::spawn(
                    &self.context.cluster,
                    query.resource.clone().into(),
                    source,
                    feed,
                );
                tasks.insert(query, task);
            }
        }
    }
}
