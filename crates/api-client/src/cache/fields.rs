//! Keeps comparing a cached type's CRD with the fields that the controller uses.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use api_types::{
    Category, Crd, Error, Fields, Importance, MissingFields, Object, Query, Resource, Result,
};
use parking_lot::Mutex;
use tokio::{sync::Notify, time::sleep};

use super::{Cache, Change, feed::OnChange};
use crate::{
    Backoff, Cluster, Need, Source, Sources, Task,
    watch::{self, Event, Sink},
};

/// The API server learns of a changed CRD through a watch of its own, and prunes by the old schema
/// until then.
const API_SERVER_LAG: Duration = Duration::from_secs(1);

/// What a cache knows of its type's schema.
#[derive(Default)]
pub(super) enum Comparison {
    /// The schema is being read, or could not be for this reason.
    Pending(Option<Error>),
    Done(Arc<Resource>, MissingFields),
    /// The controller has declared no fields, or the type has not been discovered.
    #[default]
    NotNeeded,
}

impl Comparison {
    /// Fails if the schema lacks any of the fields that `select` picks, or could not be read.
    pub(super) fn failure(&self, select: impl Fn(&MissingFields) -> Vec<&str>) -> Option<Error> {
        match self {
            Self::Pending(error) => error.clone(),
            Self::Done(resource, missing) => describe(resource, &select(missing)),
            Self::NotNeeded => None,
        }
    }
}

fn describe(resource: &Resource, missing: &[&str]) -> Option<Error> {
    let (version, fields) = (&resource.version, missing.join(", "));
    let message = format!(
        "version {version} of the CRD {resource} lacks {fields}, so nothing that depends on that \
         is written"
    );
    (!missing.is_empty()).then(|| Error::new(Category::FieldMissing, message))
}

/// The watches of one cache share one of these.
pub(super) struct FieldCheck<T> {
    checker: Arc<Checker<T>>,
    running: Mutex<Option<(Arc<Resource>, [Task; 2])>>,
}

struct Checker<T> {
    cache: Cache<T>,
    fields: Arc<Fields>,
    cluster: Cluster,
    sources: Sources,
    need: Need,
    on_change: Arc<OnChange<T>>,
    read_again: Notify,
    is_crd_watch_failing: AtomicBool,
}

impl<T: Object> FieldCheck<T> {
    pub(super) fn new(
        cache: &Cache<T>,
        cluster: &Cluster,
        sources: &Sources,
        need: Need,
        on_change: &Arc<OnChange<T>>,
    ) -> Option<Arc<Self>> {
        let checker = Checker {
            fields: cache.shape.fields.clone()?,
            cache: cache.clone(),
            cluster: cluster.clone(),
            sources: sources.clone(),
            need,
            on_change: on_change.clone(),
            read_again: Notify::new(),
            is_crd_watch_failing: AtomicBool::new(false),
        };
        Some(Arc::new(Self { checker: Arc::new(checker), running: Mutex::default() }))
    }

    /// Starts to follow the schema of this version, unless it does already.
    pub(super) fn follow(&self, resource: &Arc<Resource>) {
        let (checker, mut running) = (&self.checker, self.running.lock());
        if running.as_ref().is_some_and(|(followed, _)| followed == resource) {
            return;
        }
        checker.set(Comparison::Pending(None));
        let source = checker.sources.register(format!("the schema of {resource}"), checker.need);
        let sink = CrdSink { checker: checker.clone(), name: resource.to_string(), seen: None };
        let unreported = Sources::default().register("", Need::Optional);
        let tasks = [
            watch::spawn(&checker.cluster, Crd::resource().into(), unreported, sink),
            Task::spawn(checker.clone().run(resource.clone(), source)),
        ];
        *running = Some((resource.clone(), tasks));
    }

    /// The API server ends a type's watches a few seconds after its CRD changes. That is the only
    /// sign of a change for an account that cannot watch the CRD.
    pub(super) fn watch_opened(&self) {
        if self.checker.is_crd_watch_failing.load(Ordering::Relaxed) {
            self.checker.read_again.notify_one();
        }
    }
}

impl<T: Object> Checker<T> {
    fn set(&self, comparison: Comparison) {
        self.cache.store.write().comparison = comparison;
    }

    async fn run(self: Arc<Self>, resource: Arc<Resource>, source: Source) {
        let (mut last, mut _alarm) = (None::<MissingFields>, None);
        self.read_again.notified().await;
        loop {
            let missing = tokio::select! {
                biased;
                () = self.read_again.notified() => continue,
                missing = self.compare(&resource, &source, last.as_ref()) => missing,
            };
            let before = last.replace(missing.clone());
            if before.as_ref() != Some(&missing) {
                let faults = missing.at_least(Importance::Separable).len();
                source.set_missing_fields(resource.to_string(), faults);
                _alarm = self.alarm(&resource, &missing);
                if let Some(before) = before {
                    if faults == 0 && !before.at_least(Importance::Separable).is_empty() {
                        tracing::info!("the CRD {resource} no longer lacks a field");
                    }
                    // The cached objects were pruned by the earlier schema.
                    self.cache.list_again();
                }
            }
            self.set(Comparison::Done(resource.clone(), missing));
            source.working();
            (self.on_change)(Change::Health);
            self.read_again.notified().await;
        }
    }

    /// Reports missing fields as a failing source, which the log and `plan` show.
    fn alarm(&self, resource: &Resource, missing: &MissingFields) -> Option<Source> {
        let error = describe(resource, &missing.at_least(Importance::Separable))?;
        let need = match self.need {
            Need::Required if !missing.at_least(Importance::Essential).is_empty() => Need::Required,
            _ => Need::Expected,
        };
        let source = self.sources.register(resource.to_string(), need);
        source.listed();
        source.failed(&error);
        Some(source)
    }

    /// Tries until the schema has been read.
    async fn compare(
        &self,
        resource: &Resource,
        source: &Source,
        last: Option<&MissingFields>,
    ) -> MissingFields {
        let mut backoff = Backoff::new(Duration::from_millis(250), Duration::from_secs(30));
        loop {
            match self.read_missing(resource).await {
                Ok(missing) => {
                    if last.is_some_and(|last| *last != missing) {
                        self.set(Comparison::Pending(None));
                        sleep(API_SERVER_LAG).await;
                    }
                    return missing;
                }
                Err(error) => {
                    source.failed(&error);
                    self.set(Comparison::Pending(Some(error.clone())));
                    sleep(backoff.delay_after(&error)).await;
                }
            }
        }
    }

    async fn read_missing(&self, resource: &Resource) -> Result<MissingFields> {
        let schema = Box::pin(self.cluster.schema(resource)).await?;
        Ok(schema.map(|it| self.fields.missing_from(&it, &resource.version)).unwrap_or_default())
    }
}

/// Has the schema read again whenever the CRD's spec changes.
struct CrdSink<T> {
    checker: Arc<Checker<T>>,
    name: String,
    /// The CRD's UID and generation.
    seen: Option<(String, i64)>,
}

impl<T: Object> Sink for CrdSink<T> {
    fn query(&mut self, crds: &Arc<Resource>) -> Query {
        Query::one(crds, "", &self.name).metadata()
    }

    fn handle(&mut self, event: Event<'_>) {
        let Checker { read_again, is_crd_watch_failing, .. } = &*self.checker;
        match event {
            Event::Applied(crd) => {
                let now = crd.meta().ok().map(|meta| (meta.uid, meta.generation));
                if std::mem::replace(&mut self.seen, now) != self.seen {
                    self.checker.set(Comparison::Pending(None));
                    read_again.notify_one();
                }
            }
            Event::Deleted(_) | Event::Listed => read_again.notify_one(),
            Event::Failed(_) if !is_crd_watch_failing.swap(true, Ordering::Relaxed) => {
                read_again.notify_one();
            }
            Event::Working => is_crd_watch_failing.store(false, Ordering::Relaxed),
            Event::Listing | Event::Failed(_) => {}
        }
    }
}
