//! Lists a type and then follows its changes, for ever, holding one page or event at a time.

use std::{fmt, sync::Arc, time::Duration};

use api_types::{Category, Error, Kind, Meta, Query, Resource, Result, text::url_part};
use bytes::{Bytes, BytesMut};
use http_body_util::BodyExt;
use serde::Deserialize;
use serde_json::value::RawValue;
use tokio::{
    sync::watch::Receiver,
    time::{Instant, sleep, timeout},
};

use super::{
    Cluster, Item, JSON, Limits, METADATA, Request, Source, client::Status, discovery,
    item::parse_json, limits::check_size, pages::MAX_GROWTH, question::Question, rollback::Newest,
};
use crate::{Backoff, Task};

/// A watch that says nothing for this many request time-outs is opened again. The API server
/// sends a bookmark about once a minute, so a healthy one is not.
const SILENT_TIMEOUTS: u32 = 3;

/// After a watch has sent too much, the next counts as working only once it has lasted this long.
const PROBATION: Duration = Duration::from_secs(3);

/// The type to watch.
#[derive(Debug, Clone)]
pub enum Watched {
    /// Found by discovery before each list, so that CRDs may come, go and change versions.
    Kind(Kind),
    Resource(Arc<Resource>),
}

impl From<Kind> for Watched {
    fn from(kind: Kind) -> Self {
        Self::Kind(kind)
    }
}

impl From<Arc<Resource>> for Watched {
    fn from(resource: Arc<Resource>) -> Self {
        Self::Resource(resource)
    }
}

impl fmt::Display for Watched {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Kind(kind) => kind.fmt(f),
            Self::Resource(resource) => resource.fmt(f),
        }
    }
}

pub enum Event<'a> {
    /// A list starts. What it does not apply before `Listed` has vanished meanwhile.
    Listing,
    Applied(&'a Item),
    Deleted(&'a Item),
    Listed,
    /// The watch is open; any earlier failure is over.
    Working,
    Failed(&'a Error),
}

/// Where a watch delivers.
pub trait Sink: Send + Sync + 'static {
    /// The request to make, now that the type's version is known.
    fn query(&mut self, resource: &Arc<Resource>) -> Query;

    fn handle(&mut self, event: Event<'_>);

    /// How many objects it keeps, and their bytes on the wire. Past the cluster's
    /// [`Limits`] the watch fails, and the sink should let them go.
    fn held(&self) -> (usize, usize) {
        (0, 0)
    }

    /// The name of the type's CRD, and for how long that must be gone for the type to count as
    /// uninstalled. With `None` it never does.
    fn crd(&self) -> Option<(String, Duration)> {
        None
    }

    /// Whether it can be told of a change that is older than what it has listed. A list that expires
    /// then goes on where it was, and the watch replays all that has happened since its first page.
    fn takes_replays(&self) -> bool {
        false
    }

    /// Each change of this channel makes the watch list again.
    fn relists(&self) -> Option<Receiver<()>> {
        None
    }

    /// Follows each failure, and says whether the type is uninstalled.
    fn set_uninstalled(&mut self, _is_uninstalled: bool) {}
}

pub fn spawn(cluster: &Cluster, watched: Watched, source: Source, sink: impl Sink) -> Task {
    let backoff = Backoff::new(Duration::from_millis(250), Duration::from_secs(30));
    let (cluster, sink) = (cluster.clone(), Box::new(sink));
    let watch = Watch {
        cluster,
        watched,
        source,
        sink,
        backoff,
        growth: 1,
        crd_gone_since: None,
        has_overflowed: false,
        abandoned: None,
    };
    Task::spawn(watch.run())
}

struct Watch {
    cluster: Cluster,
    watched: Watched,
    source: Source,
    sink: Box<dyn Sink>,
    backoff: Backoff,
    /// How many times its usual size a page is.
    growth: u32,
    crd_gone_since: Option<Instant>,
    /// Whether the last watch sent too much. Without [`PROBATION`] that failure would come and go.
    has_overflowed: bool,
    /// The position that was given up for a new list.
    abandoned: Option<Box<Position>>,
}

/// How far a watch has got since its list.
struct Position {
    query: Query,
    /// The revision of the last event or bookmark.
    version: String,
    /// The revision of the last event, or else of the list.
    last_change: String,
    newest: Newest,
    /// [`Cluster::rollbacks`] when the list began.
    rollbacks: u64,
    /// Whether the last request ended before its time, so that etcd may have been restored since.
    was_interrupted: bool,
    /// Whether the server has been out of reach since then.
    was_cut_off: bool,
}

impl Watch {
    async fn run(mut self) {
        let (mut relists, mut rollbacks) = (self.sink.relists(), self.cluster.on_rollback());
        loop {
            let asked = async {
                match &mut relists {
                    Some(relists) if relists.has_changed().is_ok() => drop(relists.changed().await),
                    _ => std::future::pending().await,
                }
            };
            tokio::select! {
                biased;
                () = asked => {}
                _ = rollbacks.changed() => self.backoff.reset(),
                () = self.list_and_follow() => {}
            }
        }
    }

    async fn list_and_follow(&mut self) {
        use Category::{Expired, Forbidden, NotServed, Throttled, Unreachable};
        let mut listed = None;
        loop {
            let started = Instant::now();
            let result = Task::contain(self.step(&mut listed)).await;
            if started.elapsed() > Duration::from_secs(10) && result.is_ok() {
                self.backoff.reset();
                continue;
            }
            let Err(error) = result else {
                sleep(self.backoff.delay().min(Duration::from_secs(2))).await;
                continue;
            };
            let is_routine = match listed {
                // A version that goes takes its watch with it. The next list tells if that matters.
                Some(_) => matches!(error.kind(), Some(Expired | NotServed)),
                None => self.resize_pages(&error),
            };
            // While the server is away a watch can resume where it was. Otherwise list again.
            let resumes = match error.kind() {
                // A restore takes the server away for a while, and a tenant's list is short.
                Some(Unreachable) => *self.cluster.limits != Limits::TENANT,
                kind => matches!(kind, Some(Throttled | Forbidden)),
            };
            if let Some(at) = listed.take_if(|_| !resumes) {
                self.abandoned = Some(Box::new(at));
            }
            listed.iter_mut().for_each(|at| at.was_cut_off |= error.is(Unreachable));
            if !is_routine {
                let is_uninstalled = Box::pin(self.is_uninstalled(&error)).await;
                self.sink.handle(Event::Failed(&error));
                self.sink.set_uninstalled(is_uninstalled);
                self.source.set_uninstalled(is_uninstalled);
                self.source.failed(&error);
            }
            let delay = self.backoff.delay_after(&error);
            // Asking whether a CRD has come is cheap, and somebody is waiting for it.
            let waiting = error.is(NotServed);
            sleep(if waiting { delay.min(Duration::from_secs(5)) } else { delay }).await;
        }
    }

    /// A type that is not served may only be out of reach. It has no objects if its CRD is gone too.
    async fn is_uninstalled(&mut self, error: &Error) -> bool {
        let since = self.crd_gone_since.take();
        let Some((crd, grace)) = self.sink.crd().filter(|_| error.is(Category::NotServed)) else {
            return false;
        };
        self.cluster.has_crd(&crd).await == Ok(false)
            && self.crd_gone_since.insert(since.unwrap_or_else(Instant::now)).elapsed() >= grace
    }

    fn check_held(&self) -> Result<()> {
        let (objects, bytes) = self.sink.held();
        self.cluster.limits.check_held(objects, bytes)
    }

    /// Fits the pages to the way in which a list failed. Says whether they have grown.
    fn resize_pages(&mut self, error: &Error) -> bool {
        let grows = error.is(Category::Expired) && self.growth < MAX_GROWTH;
        if grows {
            self.growth *= Query::GROWTH;
            let again = "took too long, and starts again in larger pages";
            tracing::info!(reason = error.category, "the list of {} {again}", self.watched);
        } else if error.is(Category::Timeout) {
            self.growth = self.growth.div_ceil(Query::GROWTH);
        }
        grows
    }

    async fn step(&mut self, listed: &mut Option<Position>) -> Result<()> {
        let at = match listed {
            Some(listed) => listed,
            // Boxed, so that an idle watch does not carry a list's state around.
            None => listed.insert(Box::pin(self.list()).await?),
        };
        // This cache is right again, but the rest of the process has to hear of a restore too.
        if let Some(abandoned) = self.abandoned.take() {
            let _ = Box::pin(self.check_history(&abandoned)).await;
        }
        let result = self.follow(at).await;
        self.has_overflowed |= result.as_ref().is_err_and(|error| error.is(Category::TooLarge));
        result.map_err(|error| error.context(format!("watching {}", at.query)))
    }

    fn working(&mut self) {
        self.has_overflowed = false;
        self.sink.handle(Event::Working);
        self.source.working();
    }

    /// Fails with `Expired` if etcd has been restored since the watch was last open.
    async fn check_history(&self, at: &Position) -> Result<()> {
        let found = self.cluster.find_rollback(&at.query, &at.version, &at.newest).await?;
        let Some(evidence) = found else { return Ok(()) };
        // An aggregated API's revisions say nothing about the other types.
        if self.cluster.may_be_aggregated(&at.query.resource).await != Ok(true) {
            self.cluster.report_rollback(at.rollbacks, &evidence);
        }
        Err(Error::new(Category::Expired, evidence))
    }

    async fn list(&mut self) -> Result<Position> {
        let rollbacks = self.cluster.rollbacks();
        let resource = match &self.watched {
            Watched::Kind(kind) => discovery::resolve(&self.cluster, kind).await?,
            Watched::Resource(resource) => resource.clone(),
        };
        let query = self.sink.query(&resource);
        let query = Query { page_size: query.page_size.saturating_mul(self.growth), ..query };
        let (pages, mut version) = (self.cluster.pages(&query), String::new());
        let mut pages = if self.sink.takes_replays() { pages.resuming() } else { pages };
        self.crd_gone_since = None;
        self.sink.handle(Event::Listing);
        let (mut newest, mut meta) = (Newest::default(), Meta::default());
        while let Some(page) = pages.next().await? {
            for item in &page.items {
                self.sink.handle(Event::Applied(item));
                if !pages.has_resumed() && item.outline_into(&mut meta).is_ok() {
                    newest.applied(&meta);
                }
            }
            self.check_held().map_err(|error| error.listing(&query))?;
            if !pages.has_resumed() {
                version = page.resource_version;
            }
            self.source.progressed();
        }
        // The API server may refuse to replay that much. The next list then has to be quicker.
        if pages.has_resumed() {
            self.growth = MAX_GROWTH.min(self.growth * Query::GROWTH);
        }
        self.sink.handle(Event::Listed);
        self.source.listed();
        let last_change = version.clone();
        Ok(Position {
            query,
            version,
            last_change,
            newest,
            rollbacks,
            was_interrupted: false,
            was_cut_off: false,
        })
    }

    /// Follows one watch request to its end, and keeps `at` up to date.
    async fn follow(&mut self, at: &mut Position) -> Result<()> {
        if std::mem::replace(&mut at.was_interrupted, true) {
            Box::pin(self.check_history(at)).await?;
        }
        // A bookmark may have passed over changes that a restored cluster has made since. The
        // server now replays those, or refuses the watch.
        if std::mem::take(&mut at.was_cut_off) {
            at.version.clone_from(&at.last_change);
        }
        let (query, seconds, opened) = (&at.query.clone(), fastrand::u64(300..600), Instant::now());
        let url = query.url(&format!(
            "watch=true&allowWatchBookmarks=true&timeoutSeconds={seconds}&resourceVersion={}",
            url_part(&at.version),
        ));
        let request = Request::get(&url, if query.metadata_only { METADATA } else { JSON });
        let mut body = Box::pin(self.cluster.timed(self.cluster.open(&request))).await?;
        if !self.has_overflowed {
            self.working();
        }

        let (mut pending, question) = (BytesMut::new(), Question::new(query));
        let silence = match self.has_overflowed {
            true => PROBATION,
            false => self.cluster.timeout().saturating_mul(SILENT_TIMEOUTS),
        };
        let mut heard = Instant::now();
        // A stream that breaks is opened again like one that ends; that shows any real fault.
        while let Ok(Some(Ok(frame))) =
            timeout(silence.saturating_sub(heard.elapsed()), body.frame()).await
        {
            let data = frame.into_data().unwrap_or_default();
            for piece in data.split_inclusive(|byte| *byte == b'\n') {
                check_size("an event", pending.len() + piece.len(), self.cluster.limits.object)?;
                pending.extend_from_slice(piece);
                if piece.ends_with(b"\n") {
                    self.deliver(&std::mem::take(&mut pending).freeze(), &question, at)?;
                    self.check_held()?;
                    if !self.has_overflowed {
                        heard = Instant::now();
                        self.backoff.reset();
                    }
                }
            }
        }
        at.was_interrupted = !(seconds..seconds + 2).contains(&opened.elapsed().as_secs());
        if self.has_overflowed && pending.is_empty() {
            self.working();
        }
        Ok(())
    }

    /// Hands one line of the stream to the sink.
    fn deliver(&mut self, line: &Bytes, question: &Question<'_>, at: &mut Position) -> Result<()> {
        let (r#type, item) = parse_line(line)?;
        if r#type == "ERROR" {
            let status: Status = item.parse()?;
            return Err(Error::from_status(status.code, status.message));
        }
        let meta = item.outline()?;
        match r#type {
            "ADDED" | "MODIFIED" if question.is_about(&item) => {
                at.newest.applied(&meta);
                self.sink.handle(Event::Applied(&item));
            }
            // A server that heeds the selector reports an object which ceases to match as deleted.
            "MODIFIED" | "DELETED" => {
                at.newest.deleted(&meta);
                self.sink.handle(Event::Deleted(&item));
            }
            _ => {}
        }
        if r#type != "BOOKMARK" {
            at.last_change.clone_from(&meta.resource_version);
        }
        at.version = meta.resource_version;
        Ok(())
    }
}

/// The type and the object of one line of a watch.
#[doc(hidden)]
pub fn parse_line(line: &Bytes) -> Result<(&str, Item)> {
    #[derive(Deserialize)]
    struct Line<'a> {
        r#type: &'a str,
        #[serde(borrow)]
        object: &'a RawValue,
    }
    let Line { r#type, object } = parse_json(line)?;
    Ok((r#type, Item::Json(line.slice_ref(object.get().as_bytes()))))
}
