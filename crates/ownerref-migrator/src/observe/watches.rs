//! A metadata watch on every type in scope, which keeps only the objects that have a fault.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
    time::Duration,
};

use common::{
    Cache, Category, Context, Error, Name, Need, OwnerRef, Partial, Query, Resource, Task,
    api::Crd,
    read::{
        Item, Source,
        watch::{self, Event, Sink},
    },
};
use inventory::{
    Child,
    discovery::{CRD_PAGE, discover},
    filter::Filter,
};
use ownership::{builtin::Builtin, catalog::Catalog};
use parking_lot::Mutex;
use tokio::{sync::Notify, time::timeout};

use super::{Key, fights::Fights, is_suspect};
use crate::args::Rules;

/// Discovery lags behind a CRD's change, so it is read again after each of these pauses, in
/// seconds. The last one repeats, for what no watch announces.
const REFRESHES: [u64; 5] = [1, 2, 5, 20, 300];

pub struct Watches {
    context: Context<Key>,
    pub filter: Filter,
    pub fights: Fights,
    catalog: Mutex<Arc<Catalog>>,
    parts: Mutex<HashMap<Query, Arc<Mutex<Part>>>>,
    changed: Arc<Notify>,
}

/// What is remembered of one watch.
#[derive(Default)]
struct Part {
    /// Each `apiVersion` and `kind` that its objects' references name.
    named: HashSet<(String, String)>,
    /// The objects with a fault, and the list during or after which each was last seen.
    flagged: HashMap<Name, (Arc<Child>, u32)>,
    round: u32,
}

impl Watches {
    pub fn new(context: Context<Key>, filter: Filter) -> Self {
        let (fights, catalog, parts, changed) = Default::default();
        Self { context, filter, fights, catalog, parts, changed }
    }

    pub fn catalog(&self) -> Arc<Catalog> {
        self.catalog.lock().clone()
    }

    pub fn set_catalog(&self, catalog: Arc<Catalog>) -> Arc<Catalog> {
        std::mem::replace(&mut *self.catalog.lock(), catalog)
    }

    pub fn flagged(&self, key: &Key) -> Option<Arc<Child>> {
        let namespace =
            if self.filter.scope.namespaces.is_empty() { "" } else { key.name.namespace() };
        let query = Query::all(&key.resource, namespace)
            .metadata()
            .labels(self.filter.scope.selector.to_string());
        let child = self.parts.lock().get(&query)?.lock().flagged.get(&key.name)?.0.clone();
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
                .flagged
                .get(&name)
                .is_some_and(|(it, _)| it.object.meta.uid == object.meta.uid)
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
        for part in self.parts.lock().values() {
            let part = part.lock();
            let owners =
                part.flagged.values().map(|(child, _)| &child.object.meta.owner_references);
            uids.extend(owners.filter(|all| all.len() > 1).flatten().map(|it| it.uid.clone()));
        }
        uids
    }

    pub fn start(self: &Arc<Self>, rules: Rules) {
        let crds = Cache::<Crd>::new(Crd::resource()).page_size(CRD_PAGE);
        let notify = || {
            let changed = self.changed.clone();
            move || {
                changed.notify_one();
                None
            }
        };
        let (on_crd, on_service) = (notify(), notify());
        self.context.watch(&crds, move |_| on_crd());
        let services = Cache::<Partial>::new(Builtin::ApiService.resource().clone()).metadata();
        self.context.watch_as(Need::Optional, &services, move |_| on_service());
        let source = self.context.sources.register("discovery", Need::Required);
        self.context.spawn(self.clone().supervise(crds, source, Arc::new(rules)));
    }

    /// Keeps the catalog and the set of watches in step with the cluster.
    async fn supervise(self: Arc<Self>, crds: Cache<Crd>, source: Source, rules: Arc<Rules>) {
        let (mut tasks, mut dead_groups) = (HashMap::new(), HashMap::new());
        let (mut refreshes, mut is_first) = (0, true);
        loop {
            let pause = Duration::from_secs(REFRESHES[refreshes.min(REFRESHES.len() - 1)]);
            refreshes = if timeout(pause, self.changed.notified()).await.is_ok() {
                0
            } else {
                refreshes + 1
            };
            self.fights.forget_old();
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
                    refreshes = refreshes.min(2);
                    continue;
                }
            };
            if std::mem::take(&mut is_first) {
                self.filter.warn_of_misses(&catalog, &rules.collect_resources);
            }
            self.report(&mut dead_groups, catalog.gaps(|group| self.filter.may_cover(group)));
            let before = self.set_catalog(catalog.clone());
            self.adjust(&mut tasks, &before, &catalog, &rules);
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
    ) {
        let wanted: HashSet<_> =
            self.filter.queries(now, &["list", "watch", "patch"]).into_iter().collect();
        let mut parts = self.parts.lock();
        for (query, part) in parts.extract_if(|query, _| !wanted.contains(query)) {
            tasks.remove(&query);
            self.context.queue.extend(part.lock().keys(&query.resource));
        }
        // What a reference's fate depends on: its verdict, and where its owner could be.
        let standing = |catalog: &Catalog, (api_version, kind): &(String, String)| {
            let verdict = catalog.judge(api_version, kind);
            let places =
                || catalog.of_kind(kind).map(|ty| ty.current().clone()).collect::<Vec<_>>();
            is_suspect(verdict, rules).then(|| (verdict, places()))
        };
        for query in wanted {
            let part = parts.entry(query.clone()).or_default().clone();
            let is_hit = part
                .lock()
                .named
                .iter()
                .any(|named| standing(before, named) != standing(now, named));
            if is_hit || !tasks.contains_key(&query) {
                tracing::debug!("listing {query}");
                let source = self.context.sources.register(query.to_string(), Need::Expected);
                let feed = Feed {
                    watches: self.clone(),
                    rules: rules.clone(),
                    query: query.clone(),
                    part,
                };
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

impl Part {
    fn keys(&self, resource: &Arc<Resource>) -> Vec<Key> {
        self.flagged
            .keys()
            .map(|name| Key { resource: resource.clone(), name: name.clone() })
            .collect()
    }
}

struct Feed {
    watches: Arc<Watches>,
    rules: Arc<Rules>,
    query: Query,
    part: Arc<Mutex<Part>>,
}

impl Feed {
    fn apply(&self, item: &Item) -> common::Result<()> {
        let (meta, catalog) = (item.outline()?, self.watches.catalog());
        let mut part = self.part.lock();
        part.named
            .extend(meta.owner_references.iter().map(|r| (r.api_version.clone(), r.kind.clone())));
        let is_faulty = |reference: &OwnerRef| {
            is_suspect(catalog.verdict(reference), &self.rules)
                && self.watches.filter.may_cover_reference(&catalog, reference)
        };
        let has_fault = meta.owner_references.iter().any(is_faulty);
        if !has_fault && part.flagged.is_empty() {
            return Ok(());
        }
        let child = if has_fault { Child::read(&self.query.resource, item)? } else { None };
        let (name, round) = (meta.key(), part.round);
        let former = match &child {
            Some(child) => part.flagged.insert(name.clone(), (Arc::new(child.clone()), round)),
            None => part.flagged.remove(&name),
        };
        if part.flagged.is_empty() {
            part.flagged.shrink_to_fit();
        }
        for old in former.iter().flat_map(|(former, _)| &former.object.meta.owner_references) {
            let moved = |new: &OwnerRef| new.uid == old.uid && new.api_version != old.api_version;
            if !meta.owner_references.contains(old) && meta.owner_references.iter().any(moved) {
                self.watches.fights.mended(&meta.uid, old);
            }
        }
        if child.is_some() || former.is_some() {
            self.queue(name);
        }
        Ok(())
    }

    fn queue(&self, name: Name) {
        self.watches.context.queue.add(Key { resource: self.query.resource.clone(), name });
    }
}

impl Sink for Feed {
    fn query(&mut self, _: &Arc<Resource>) -> Query {
        self.query.clone()
    }

    fn handle(&mut self, event: Event<'_>) {
        match event {
            Event::Listing => {
                let mut part = self.part.lock();
                part.round = part.round.wrapping_add(1);
                part.named.clear();
            }
            Event::Applied(item) => {
                if let Err(error) = self.apply(item) {
                    tracing::warn!(
                        reason = error.category,
                        "skipping one of {}: {error}",
                        self.query
                    );
                }
            }
            Event::Deleted(item) => {
                let name = item.outline().map(|meta| meta.key());
                let flagged =
                    name.ok().filter(|name| self.part.lock().flagged.remove(name).is_some());
                flagged.into_iter().for_each(|name| self.queue(name));
            }
            Event::Listed => {
                let part = &mut *self.part.lock();
                let vanished = part.flagged.extract_if(|_, (_, round)| *round != part.round);
                vanished.for_each(|(name, _)| self.queue(name));
            }
            Event::Failed(error) if error.is(Category::NotServed) => {
                self.watches.changed.notify_one()
            }
            Event::Working | Event::Failed(_) => {}
        }
    }
}
