//! Requests to one API server, each with a time limit.

use std::{sync::Arc, time::Duration};

use api_types::{
    Category, Error, Query, Resource, Result,
    text::{shorten, suggestion, url_part},
};
use bytes::{Bytes, BytesMut};
use http::{Method, Response, header};
use http_body_util::BodyExt;
use kube::client::Body;
use serde::{Deserialize, de::DeserializeOwned};

use super::{
    Item, Limits, Pages, aggregated::KnownCrds, item::parse_json, limits, live::SharedReads,
};
use crate::{
    RateLimit,
    connection::{Connection, unreachable},
};

/// The `Accept` header for whole objects.
pub const JSON: &str = "application/json";
/// The `Accept` header for an object's metadata.
pub const METADATA: &str =
    "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json";

/// How often a read is sent again after a 429. A write never is: its facts would be old.
const THROTTLED_RETRIES: usize = 3;

/// A connection to a cluster. Only `common` may [write](Cluster::write) to it, and Clippy checks that.
#[derive(Clone)]
pub struct Cluster {
    connection: Connection,
    timeout: Duration,
    pub(super) limits: &'static Limits,
    read_limit: Option<Arc<RateLimit>>,
    reads: Arc<SharedReads>,
    pub(super) crds: Arc<KnownCrds>,
    pub(super) rollbacks: tokio::sync::watch::Sender<u64>,
}

pub(crate) struct Request<'a> {
    pub method: Method,
    pub url: &'a str,
    pub accept: &'a str,
    pub body: Vec<u8>,
}

impl<'a> Request<'a> {
    pub fn get(url: &'a str, accept: &'a str) -> Self {
        Self { method: Method::GET, url, accept, body: Vec::new() }
    }
}

/// The body of a refusal.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Status {
    pub code: u16,
    pub message: String,
    details: Details,
    metadata: ListMeta,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ListMeta {
    r#continue: String,
}

/// A request that has failed.
pub(super) struct Failure {
    pub error: Error,
    /// For a list that has expired, the token with which it can go on in a newer snapshot.
    pub token: String,
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self { error, token: String::new() }
    }
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        failure.error
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Details {
    name: String,
}

/// Says that there is no such namespace among `all`.
pub fn no_namespace<T: AsRef<str>>(name: &str, all: impl IntoIterator<Item = T>) -> Error {
    Error::new(Category::NotFound, format!("there is no namespace {name}{}", suggestion(name, all)))
}

impl Cluster {
    /// `agent` is the User-Agent, which the API server also takes for the field manager's name.
    pub fn new(config: kube::Config, agent: &str, timeout: Duration) -> Result<Self> {
        Ok(Self::over(Connection::new(config, agent, timeout, &[])?, timeout))
    }

    pub(crate) fn over(connection: Connection, timeout: Duration) -> Self {
        let (reads, crds, rollbacks) = Default::default();
        Self { connection, timeout, limits: &Limits::OWN, read_limit: None, reads, crds, rollbacks }
    }

    /// Accepts no more from this API server than [`Limits::TENANT`].
    #[must_use]
    pub fn of_tenant(self) -> Self {
        Self { limits: &Limits::TENANT, ..self }
    }

    #[must_use]
    pub fn with_read_limit(self, limit: RateLimit) -> Self {
        Self { read_limit: Some(Arc::new(limit)), ..self }
    }

    /// The namespace of the kubeconfig's context, or of the pod.
    pub fn default_namespace(&self) -> &str {
        self.connection.default_namespace()
    }

    pub fn timeout(&self) -> Duration {
        self.timeout
    }

    /// Lists live, a page at a time.
    pub fn pages<'a>(&'a self, query: &'a Query) -> Pages<'a> {
        Pages::new(self, query)
    }

    /// Lists live. Callers that wait at the same moment share one request, sent after each asked.
    pub async fn read(&self, query: &Query) -> Result<Arc<[Item]>> {
        let fetch = async {
            let (mut pages, mut items, mut bytes) = (self.pages(query), Vec::new(), 0);
            while let Some(page) = pages.next().await? {
                bytes += page.items.iter().map(Item::size).sum::<usize>();
                let held = self.limits.check_held(items.len() + page.items.len(), bytes);
                held.map_err(|error| error.listing(query))?;
                items.extend(page.items);
            }
            Ok(items.into())
        };
        self.reads.share(query, fetch).await
    }

    /// Reads one object live. `None` means that it is certainly not there.
    pub async fn find<T: DeserializeOwned>(&self, query: &Query) -> Result<Option<T>> {
        self.read(query).await?.first().map(Item::parse).transpose().map_err(|e| e.context(query))
    }

    /// Reads one object with the verb `get`, for types that must not be listed.
    pub async fn get<T: DeserializeOwned>(
        &self,
        resource: &Resource,
        namespace: &str,
        name: &str,
    ) -> Result<Option<T>> {
        let doing = || format!("reading {resource} {}", api_types::Name::new(namespace, name));
        match self.call(Request::get(&resource.object_path(namespace, name), JSON)).await {
            // The parser's message can quote the object.
            Ok(body) if resource.is_secret() => serde_json::from_slice(&body)
                .map_err(|_| Error::new("Unreadable", "cannot parse it").context(doing())),
            Ok(body) => parse_json(&body).map_err(|error| error.context(doing())),
            Err(error) if error.is(Category::NotFound) => Ok(None),
            Err(error) => Err(error.context(doing())),
        }
    }

    /// Fails if there is certainly no such namespace. Not everyone may list them.
    pub async fn require_namespace(&self, name: &str) -> Result<()> {
        let namespaces = &Resource::cluster_scoped("v1", "Namespace", "namespaces");
        if !self
            .read(&Query::one(namespaces, "", name).metadata())
            .await
            .is_ok_and(|it| it.is_empty())
        {
            return Ok(());
        }
        let all = self.read(&Query::all(namespaces, "").metadata()).await.unwrap_or_default();
        Err(no_namespace(name, all.iter().filter_map(|item| Some(item.outline().ok()?.name))))
    }

    /// Reads a document that is not an object, such as discovery.
    pub async fn document<T: DeserializeOwned>(&self, path: &str, accept: &str) -> Result<T> {
        let body = self.call(Request::get(path, accept)).await;
        body.and_then(|body| parse_json(&body)).map_err(|e| e.context(format!("reading {path}")))
    }

    /// Sends a write with no guard at all, and returns the reply.
    pub async fn write(
        &self,
        method: Method,
        url: &str,
        accept: &str,
        body: String,
    ) -> Result<Item> {
        self.call(Request { method, url, accept, body: body.into() }).await.map(Item::Json)
    }

    pub(crate) async fn call(&self, request: Request<'_>) -> Result<Bytes> {
        Ok(self.call_into(request, &mut BytesMut::new()).await?)
    }

    /// Reads the reply into `buffer`, whose memory serves again once the last reply is dropped.
    pub(super) async fn call_into(
        &self,
        request: Request<'_>,
        buffer: &mut BytesMut,
    ) -> Result<Bytes, Failure> {
        let is_read = request.method == Method::GET;
        let mut retries = 0;
        loop {
            if let Some(limit) = self.read_limit.as_ref().filter(|_| is_read) {
                limit.wait().await;
            }
            let reply =
                async { Ok(collect(self.open(&request).await?, buffer, self.limits.reply).await?) };
            match self.timed(reply).await {
                Err(Failure { error, .. })
                    if is_read && error.is(Category::Throttled) && retries < THROTTLED_RETRIES =>
                {
                    retries += 1;
                    let wait = error.retry_after.unwrap_or(Duration::from_secs(1));
                    tokio::time::sleep(wait.min(self.timeout)).await;
                }
                result => return result,
            }
        }
    }

    pub(super) async fn timed<T, E: From<Error>>(
        &self,
        work: impl Future<Output = Result<T, E>>,
    ) -> Result<T, E> {
        let late = || format!("no answer within {}", api_types::text::duration(self.timeout));
        let result = tokio::time::timeout(self.timeout, work).await;
        result.unwrap_or_else(|_| Err(Error::new(Category::Timeout, late()).into()))
    }

    /// Sends a request, and returns the body of a successful reply unread.
    pub(super) async fn open(&self, request: &Request<'_>) -> Result<Body, Failure> {
        match self.send(request).await {
            // The server may have closed an idle connection just as we took it.
            Err(Failure { error, .. })
                if error.is(Category::Unreachable) && request.method == Method::GET =>
            {
                self.send(request).await
            }
            result => result,
        }
    }

    async fn send(&self, request: &Request<'_>) -> Result<Body, Failure> {
        let content = match request.method {
            Method::PATCH => "application/json-patch+json",
            _ => JSON,
        };
        let built = http::Request::builder()
            .method(&request.method)
            .uri(request.url)
            .header(header::ACCEPT, request.accept)
            .header(header::CONTENT_TYPE, content)
            .body(Body::from(request.body.clone()))
            .map_err(|error| Error::from_chain("BadRequest", &error))?;
        let response = self.connection.send(built).await?;
        if response.status().is_success() {
            Ok(response.into_body())
        } else {
            Err(refusal(request.url, response).await)
        }
    }
}

async fn collect(mut body: Body, buffer: &mut BytesMut, limit: usize) -> Result<Bytes> {
    buffer.clear();
    while let Some(frame) = body.frame().await {
        let data = frame.map_err(|error| unreachable(&error))?.into_data().unwrap_or_default();
        limits::check_size("the reply", buffer.len() + data.len(), limit)?;
        buffer.extend_from_slice(&data);
    }
    Ok(buffer.split().freeze())
}

async fn refusal(url: &str, response: Response<Body>) -> Failure {
    let code = response.status();
    let retry_after = response.headers().get(header::RETRY_AFTER);
    let retry_after = retry_after.and_then(|value| value.to_str().ok()?.parse::<u64>().ok());
    let body = collect(response.into_body(), &mut BytesMut::new(), limits::REFUSAL)
        .await
        .unwrap_or_default();
    let status: Status = match body.starts_with(super::protobuf::MAGIC) {
        true => Status {
            message: super::protobuf::refusal(&body),
            metadata: ListMeta { r#continue: super::protobuf::token(&body) },
            ..Status::default()
        },
        false => serde_json::from_slice(&body).unwrap_or_default(),
    };
    let message = match &*status.message {
        "" => code.to_string(),
        message => shorten(message, 800).into(),
    };
    let mut error = Error::from_status(code.as_u16(), message);
    error.retry_after = retry_after.map(|seconds| Duration::from_secs(seconds.min(600)));
    // Safety rule 1: a 404 counts only where it names the object that was asked for.
    let named = format!("/{}", url_part(&status.details.name));
    let asked =
        ["", "/status", "/scale"].iter().any(|part| url.ends_with(&format!("{named}{part}")));
    if code == 404 && !status.details.name.is_empty() && asked {
        error.category = Category::NotFound.into();
    }
    Failure { error, token: status.metadata.r#continue }
}
