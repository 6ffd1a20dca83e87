//! Lists a type and then follows its changes, for ever, holding one page or event at a time.

use std::{fmt, sync::Arc, time::Duration};

use bytes::{Bytes, BytesMut};
use http_body_util::BodyExt;
use serde::Deserialize;
use serde_json::value::RawValue;
use tokio::time::{Instant, sleep, timeout};

use super::{
    Cluster, Item, JSON, METADATA, Query, Request, Source,
    client::{Status, unreachable},
    discovery,
    item::parse_json,
};
use crate::{Backoff, Error, Kind, Resource, Result, Task, text::url_part};

/// A watch that says nothing for this many request time-outs is opened again. The API server
/// sends a bookmark about once a minute, so a healthy one is not.
const SILENT_TIMEOUTS: u32 = 3;

/// Pages grow to at most this many times their usual size.
const MAX_GROWTH: u32 = Query::GROWTH.pow(2);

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
}

pub fn spawn(cluster: &Cluster, watched: Watched, source: Source, sink: impl Sink) -> Task {
    let backoff = Backoff::new(Duration::from_millis(250), Duration::from_secs(30));
    let (cluster, sink) = (cluster.clone(), Box::new(sink));
    let watch = Watch { cluster, watched, source, sink, backoff, growth: 1 };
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
}

impl Watch {
    async fn run(mut self) {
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
                Some(_) => matches!(error.category, "Expired" | Error::NOT_SERVED),
                None => self.resize_pages(&error),
            };
            // While the server is away a watch can resume where it was. Otherwise list again.
            if !matches!(error.category, "Unreachable" | "Throttled" | "Forbidden") {
                listed = None;
            }
            if !is_routine {
                self.sink.handle(Event::Failed(&error));
                self.source.failed(&error);
            }
            let delay = self.backoff.delay_after(&error);
            // Asking whether a CRD has come is cheap, and somebody is waiting for it.
            let waiting = error.category == Error::NOT_SERVED;
            sleep(if waiting { delay.min(Duration::from_secs(5)) } else { delay }).await;
        }
    }

    /// Fits the pages to the way in which a list failed. Says whether they have grown.
    fn resize_pages(&mut self, error: &Error) -> bool {
        let grows = error.category == "Expired" && self.growth < MAX_GROWTH;
        if grows {
            self.growth *= Query::GROWTH;
            let again = "took too long, and starts again in larger pages";
            tracing::info!(reason = error.category, "the list of {} {again}", self.watched);
        } else if error.category == "Timeout" {
            self.growth = self.growth.div_ceil(Query::GROWTH);
        }
        grows
    }

    async fn step(&mut self, listed: &mut Option<(Query, String)>) -> Result<()> {
        let (query, version) = match listed {
            Some(listed) => listed,
            // Boxed, so that an idle watch does not carry a list's state around.
            None => listed.insert(Box::pin(self.list()).await?),
        };
        self.follow(query, version).await.map_err(|e| e.context(format!("watching {query}")))
    }

    async fn list(&mut self) -> Result<(Query, String)> {
        let resource = match &self.watched {
            Watched::Kind(kind) => discovery::resolve(&self.cluster, kind).await?,
            Watched::Resource(resource) => resource.clone(),
        };
        let query = self.sink.query(&resource);
        let query = Query { page_size: query.page_size.saturating_mul(self.growth), ..query };
        let (mut pages, mut version) = (self.cluster.pages(&query), String::new());
        self.sink.handle(Event::Listing);
        while let Some(page) = pages.next().await? {
            page.items.iter().for_each(|item| self.sink.handle(Event::Applied(item)));
            version = page.resource_version;
            self.source.progressed();
        }
        self.sink.handle(Event::Listed);
        self.source.listed();
        Ok((query, version))
    }

    /// Follows one watch request to its end, keeping `version` at the last change seen.
    async fn follow(&mut self, query: &Query, version: &mut String) -> Result<()> {
        let url = query.url(&format!(
            "watch=true&allowWatchBookmarks=true&timeoutSeconds={}&resourceVersion={}",
            fastrand::u32(300..600),
            url_part(version),
        ));
        let request = Request::get(&url, if query.metadata_only { METADATA } else { JSON });
        let mut body = Box::pin(self.cluster.timed(self.cluster.open(&request))).await?;
        self.sink.handle(Event::Working);
        self.source.working();

        let mut pending = BytesMut::new();
        let silence = self.cluster.timeout().saturating_mul(SILENT_TIMEOUTS);
        // A stream that breaks is opened again like one that ends; that shows any real fault.
        while let Ok(Some(frame)) = timeout(silence, body.frame()).await {
            let Ok(frame) = frame.map_err(unreachable) else { break };
            let data = frame.into_data().unwrap_or_default();
            for piece in data.split_inclusive(|byte| *byte == b'\n') {
                pending.extend_from_slice(piece);
                if piece.ends_with(b"\n") {
                    *version = self.deliver(&std::mem::take(&mut pending).freeze())?;
                    self.backoff.reset();
                }
            }
        }
        Ok(())
    }

    /// Hands one line of the stream to the sink, and returns its resourceVersion.
    fn deliver(&mut self, line: &Bytes) -> Result<String> {
        let (r#type, item) = parse_line(line)?;
        match r#type {
            "ADDED" | "MODIFIED" => self.sink.handle(Event::Applied(&item)),
            "DELETED" => self.sink.handle(Event::Deleted(&item)),
            "ERROR" => {
                let status: Status = item.parse()?;
                return Err(Error::from_status(status.code, status.message));
            }
            _ => {}
        }
        Ok(item.outline()?.resource_version)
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
