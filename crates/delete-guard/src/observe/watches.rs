//! A watch on every type that the release reads, and the reads that come before a watch can tell.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use api_client::{
    Need, Source, Task,
    watch::{self, Event, Sink},
};
use api_types::{Category, Error, Name, Query, Resource, Result};
use common::Context;
use futures::{StreamExt, TryStreamExt, stream};
use ownership::{builtin::Builtin, catalog::Catalog};
use parking_lot::Mutex;
use reader::discovery::{Refreshes, discover};
use tokio::{
    sync::{Notify, watch::Receiver},
    time::{Instant, timeout},
};

use super::part::{Depth, PATIENCE, Part, every_crd};
use crate::{Key, settings::Settings};

/// From this many objects of one type, one list is cheaper than a read of each.
const LIST_FROM: usize = 1000;
const READS_AT_ONCE: usize = 16;

pub type Parts = BTreeMap<Arc<Resource>, Arc<Mutex<Part>>>;

pub struct Watches {
    pub context: Context<Key>,
    pub settings: Arc<Settings>,
    view: Mutex<(Arc<Catalog>, Parts)>,
    /// Makes it read discovery again.
    pub rediscover: Arc<Notify>,
}

impl Watches {
    pub fn new(context: Context<Key>, settings: Arc<Settings>) -> Arc<Self> {
        Arc::new(Self { context, settings, view: Mutex::default(), rediscover: Arc::default() })
    }

    /// What the cluster serves, and what is kept of each type that is read.
    pub fn view(&self) -> (Arc<Catalog>, Parts) {
        self.view.lock().clone()
    }

    /// Keeps the set of watches in step with discovery, for ever.
    pub async fn supervise(self: Arc<Self>, discovery: Source) {
        let (mut tasks, mut refreshes) = (BTreeMap::new(), Refreshes::default());
        loop {
            match discover(&self.context.cluster).await {
                Ok(groups) => {
                    self.adjust(Catalog::new(groups, &[]), &mut tasks);
                    discovery.working();
                }
                Err(error) => {
                    discovery.failed(&error);
                    refreshes.hasten();
                }
            }
            // Installing an operator changes many CRDs at once; take them together.
            tokio::time::sleep(Duration::from_millis(100)).await;
            refreshes.next(&self.rediscover).await;
        }
    }

    fn adjust(self: &Arc<Self>, catalog: Catalog, tasks: &mut BTreeMap<Arc<Resource>, Task>) {
        let ((before, mut old), mut parts) = (self.view(), Parts::new());
        let types = catalog.types().filter(|ty| ty.is_collected()).map(|ty| ty.current());
        for resource in types.filter(|it| self.settings.reads(it)) {
            let part = old.remove(resource).unwrap_or_else(|| {
                let mut part = Part::new(resource.clone());
                if Builtin::Crd.is(resource) {
                    part.wanted.add(&every_crd());
                }
                let part = Arc::new(Mutex::new(part));
                let feed =
                    Feed { watches: self.clone(), part: part.clone(), depth: Depth::Labelled };
                let source = self.context.sources.register(resource.to_string(), Need::Expected);
                let task =
                    watch::spawn(&self.context.cluster, resource.clone().into(), source, feed);
                tasks.insert(resource.clone(), task);
                part
            });
            parts.insert(resource.clone(), part);
        }
        tasks.retain(|resource, _| parts.contains_key(resource));
        let served = |it: &Catalog| Vec::from_iter(it.types().map(|ty| ty.current().clone()));
        if served(&before) != served(&catalog) || !before.unavailable().eq(catalog.unavailable()) {
            *self.view.lock() = (Arc::new(catalog), parts);
            self.context.queue.add(Key);
        }
    }

    /// Reads the places that are wanted of a type and not yet known.
    pub async fn answer(&self, part: &Mutex<Part>) {
        let (queries, round, is_list) = {
            let mut part = part.lock();
            if !part.is_worth_a_read() {
                return;
            }
            part.heard = Some(Default::default());
            let everywhere = Name::new("", "");
            let is_list =
                part.unanswered.len() >= LIST_FROM || part.unanswered.contains(&everywhere);
            let queries = match is_list {
                true => vec![part.query(&everywhere)],
                false => part.unanswered.iter().map(|place| part.query(place)).collect(),
            };
            (queries, part.round, is_list)
        };
        let read = |query| self.read(part, query, round, is_list);
        let result =
            stream::iter(queries).map(read).buffer_unordered(READS_AT_ONCE).try_collect().await;
        let mut part = part.lock();
        part.heard = None;
        match result {
            Ok(()) => (part.unanswered, part.read_failure) = Default::default(),
            Err(error) => part.read_failure = Some((error, Instant::now())),
        }
    }

    async fn read(
        &self,
        part: &Mutex<Part>,
        query: Query,
        round: u32,
        is_long: bool,
    ) -> Result<()> {
        let patience = if is_long { self.context.cluster.timeout() } else { PATIENCE };
        let late =
            |_| Error::new(Category::Timeout, "the API server is slow to answer").listing(&query);
        let mut pages = self.context.cluster.pages(&query).resuming();
        while let Some(page) = timeout(patience, pages.next()).await.map_err(late)?? {
            let mut part = part.lock();
            // A list that has begun and ended since the read was sent knows better.
            if part.round != round && !part.is_listing {
                break;
            }
            for item in &page.items {
                let name = item.outline()?.key();
                if !part.heard.as_ref().is_some_and(|heard| heard.contains(&name)) {
                    part.apply(item, &self.settings, round)?;
                }
            }
        }
        Ok(())
    }
}

struct Feed {
    watches: Arc<Watches>,
    part: Arc<Mutex<Part>>,
    /// That of the list or watch which is open now.
    depth: Depth,
}

impl Sink for Feed {
    fn query(&mut self, _: &Arc<Resource>) -> Query {
        let part = self.part.lock();
        self.depth = part.wanted.depth;
        part.query(&Name::new("", ""))
    }

    fn relists(&self) -> Option<Receiver<()>> {
        Some(self.part.lock().relist.subscribe())
    }

    fn handle(&mut self, event: Event<'_>) {
        let (mut part, Watches { context, settings, rediscover, .. }) =
            (self.part.lock(), &*self.watches);
        let round = part.round;
        let has_changed = match event {
            // A deeper list is about to begin.
            _ if self.depth < part.wanted.depth => Ok(false),
            Event::Listing => {
                (part.round, part.is_listing) = (round.wrapping_add(1), true);
                Ok(false)
            }
            Event::Applied(item) => part.apply(item, settings, round),
            Event::Deleted(item) => item.outline().map(|meta| part.remove(&meta.key())),
            Event::Listed => {
                part.end_list();
                Ok(true)
            }
            Event::Working => Ok(part.watch_failure.take().is_some()),
            Event::Failed(error) => {
                if error.is(Category::NotServed) {
                    rediscover.notify_one();
                }
                Ok(part.watch_failure.replace(error.clone()).is_none())
            }
        };
        if Builtin::Crd.is(&part.resource) && matches!(event, Event::Applied(_) | Event::Deleted(_))
        {
            rediscover.notify_one();
        }
        match has_changed {
            // The end of a list queues the key once for all of its objects.
            Ok(true) if !part.is_listing || part.watch_failure.is_some() => context.queue.add(Key),
            Ok(_) => {}
            Err(error) => tracing::warn!(
                reason = error.category,
                "skipping one of {}: {error}",
                part.resource
            ),
        }
    }
}
