//! A blocking client for the API server.
//!
//! A call finds its object by the `apiVersion`, `kind`, namespace and name of the value that it is
//! given, so any copy of an object, or [`Kind::named`], stands for it.

use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::StreamExt;
use parking_lot::Mutex;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use reqwest::{Method, RequestBuilder};
use serde_json::{Value, json};

use crate::wait::limit;
use crate::{Kind, Object, eventually_within, http, runtime, unique};

/// A request that failed.
#[derive(Debug)]
pub struct ApiError {
    /// The HTTP status, or 0 where there was no answer.
    pub code: u16,
    /// What the server said.
    pub message: String,
    about_object: bool,
}

impl fmt::Display for ApiError {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} (HTTP {})", self.message, self.code)
    }
}

impl std::error::Error for ApiError {}

/// What a delete does to dependents.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Propagation {
    /// They are collected afterwards.
    Background,
    /// They are collected first.
    Foreground,
    /// They lose their reference, and stay.
    Orphan,
}

/// What to do with an object; see [`Client::attempt`].
#[derive(Debug)]
pub enum Verb<'a> {
    /// Read it.
    Get,
    /// Create it.
    Create,
    /// Replace it.
    Replace,
    /// Send a merge patch.
    Merge(Value),
    /// Send a merge patch to its status.
    Status(Value),
    /// Send a JSON Patch.
    Patch(Value),
    /// Apply it on the server as this field manager, without force.
    Apply(&'a str),
    /// Apply it on the server as this field manager, taking the fields over.
    ForceApply(&'a str),
    /// Delete it.
    Delete(Propagation),
}

/// A connection to one API server, as one user.
#[derive(Clone)]
pub struct Client {
    pub(crate) http: reqwest::Client,
    pub(crate) server: String,
    pub(crate) authority: String,
    pub(crate) token: String,
    user: Option<String>,
    /// The plural and whether it is namespaced, by `apiVersion` and kind.
    resources: Arc<Mutex<HashMap<String, (String, bool)>>>,
}

impl Client {
    pub(crate) fn new(server: &str, authority: &str, token: &str) -> Self {
        Self {
            http: http::client(Some(authority)),
            server: server.to_owned(),
            authority: authority.to_owned(),
            token: token.to_owned(),
            user: None,
            resources: Arc::default(),
        }
    }

    /// The API server's URL.
    pub fn server(&self) -> &str {
        &self.server
    }

    /// This client, as the bearer of `token`.
    pub fn with_token(&self, token: &str) -> Self {
        Self { token: token.to_owned(), user: None, ..self.clone() }
    }

    /// This client, impersonating `user`. The audit log files its requests under `admin`.
    pub fn as_user(&self, user: &str) -> Self {
        Self { user: Some(user.to_owned()), ..self.clone() }
    }

    /// Creates a namespace with a new name that starts with `prefix`, and gives that name.
    #[track_caller]
    pub fn namespace(&self, prefix: &str) -> String {
        self.create(&Kind::NAMESPACE.named("", &unique(prefix))).name().to_owned()
    }

    /// Creates `object`, and gives it as stored.
    #[track_caller]
    pub fn create(&self, object: &Value) -> Value {
        self.must(Verb::Create, object)
    }

    /// Creates `object`, and then writes its `status`, which a create drops.
    #[track_caller]
    pub fn create_with_status(&self, object: &Value) -> Value {
        self.status(&self.create(object), object["status"].clone())
    }

    /// `object` as it is now; `None` if it is gone. A type that is not served is a panic.
    #[track_caller]
    pub fn find(&self, object: &Value) -> Option<Value> {
        match self.attempt(Verb::Get, object) {
            Ok(found) => Some(found),
            Err(error) if error.code == 404 && error.about_object => None,
            Err(error) => panic!("cannot get {}: {error}", object.title()),
        }
    }

    /// `object` as it is now.
    #[track_caller]
    pub fn get(&self, object: &Value) -> Value {
        self.must(Verb::Get, object)
    }

    /// Whether `object` is there, and has the same UID, if it carries one.
    #[track_caller]
    pub fn exists(&self, object: &Value) -> bool {
        self.find(object).is_some_and(|now| object.uid().is_empty() || now.uid() == object.uid())
    }

    /// Every object of a kind in `namespace`, or everywhere if that is empty.
    #[track_caller]
    pub fn list(&self, kind: Kind, namespace: &str) -> Vec<Value> {
        let list = self.raw("GET", &self.collection(kind, namespace), None);
        let mut list = list.unwrap_or_else(|error| panic!("cannot list {kind:?}: {error}"));
        let items: Vec<Value> = serde_json::from_value(list["items"].take()).unwrap_or_default();
        let typed = |item: Value| item.with(json!({"apiVersion": kind.0, "kind": kind.1}));
        items.into_iter().map(typed).collect()
    }

    /// Sends a merge patch.
    #[track_caller]
    pub fn merge(&self, object: &Value, patch: Value) -> Value {
        self.must(Verb::Merge(patch), object)
    }

    /// Merges `status` into the object's status.
    #[track_caller]
    pub fn status(&self, object: &Value, status: Value) -> Value {
        self.must(Verb::Status(status), object)
    }

    /// Sends a JSON Patch.
    #[track_caller]
    pub fn patch(&self, object: &Value, operations: Value) -> Value {
        self.must(Verb::Patch(operations), object)
    }

    /// Applies `object` on the server as the field manager `manager`, with force.
    #[track_caller]
    pub fn apply(&self, object: &Value, manager: &str) -> Value {
        self.must(Verb::ForceApply(manager), object)
    }

    /// Deletes `object` in the background, without waiting.
    #[track_caller]
    pub fn delete(&self, object: &Value) {
        self.delete_with(object, Propagation::Background);
    }

    /// Deletes `object`, without waiting.
    #[track_caller]
    pub fn delete_with(&self, object: &Value, propagation: Propagation) {
        self.must(Verb::Delete(propagation), object);
    }

    /// Waits until `object` is there and `holds` for it; a failure shows it as last seen.
    #[track_caller]
    pub fn wait(&self, object: &Value, what: &str, mut holds: impl FnMut(&Value) -> bool) -> Value {
        eventually_within(limit(), &format!("{}: {what}", object.title()), || {
            match self.find(object) {
                Some(now) if holds(&now) => Ok(now),
                Some(now) => Err(shown(now)),
                None => Err("it is not there".to_owned()),
            }
        })
    }

    /// Waits until there is no object of that name.
    #[track_caller]
    pub fn wait_gone(&self, object: &Value) {
        eventually_within(limit(), &format!("{} is gone", object.title()), || {
            self.find(object).map_or(Ok(()), |now| Err(shown(now)))
        });
    }

    /// The Events about `object`, in the form of `events.k8s.io`: `reason`, `note`, `type`.
    #[track_caller]
    pub fn events(&self, object: &Value) -> Vec<Value> {
        let namespace = Some(object.namespace()).filter(|n| !n.is_empty()).unwrap_or("default");
        let mut events = self.list(Kind::EVENT, namespace);
        events.retain(|event| {
            event["regarding"]["kind"] == object["kind"]
                && event["regarding"]["name"] == object.name()
        });
        events
    }

    /// Waits for an Event about `object` with this reason.
    #[track_caller]
    pub fn wait_event(&self, object: &Value, reason: &str) -> Value {
        eventually_within(limit(), &format!("{} has the Event {reason}", object.title()), || {
            let events = self.events(object);
            let found = events.iter().find(|event| event["reason"] == reason).cloned();
            let line = |event: &Value| format!("{}: {}\n", event["reason"], event["note"]);
            found.ok_or_else(|| events.iter().map(line).collect())
        })
    }

    /// Creates many objects, several at a time, and gives them in the same order.
    #[track_caller]
    pub fn create_all(&self, objects: impl IntoIterator<Item = Value>) -> Vec<Value> {
        self.bulk(16, objects.into_iter().map(|object| (Verb::Create, object)))
    }

    /// Sends many requests, `concurrency` at a time, and gives the answers in the same order.
    #[track_caller]
    pub fn bulk<'a>(
        &self,
        concurrency: usize,
        requests: impl IntoIterator<Item = (Verb<'a>, Value)>,
    ) -> Vec<Value> {
        let requests = requests.into_iter().map(|(verb, object)| self.prepare(verb, &object));
        let requests = futures::stream::iter(requests.collect::<Vec<_>>());
        let answers: Vec<_> =
            runtime().block_on(requests.map(send).buffered(concurrency).collect());
        let answers: Result<_, _> = answers.into_iter().collect();
        answers.unwrap_or_else(|error| panic!("a request of many failed: {error}"))
    }

    /// Sends one request, and gives a refusal as an error.
    #[track_caller]
    pub fn attempt(&self, verb: Verb, object: &Value) -> Result<Value, ApiError> {
        runtime().block_on(send(self.prepare(verb, object)))
    }

    /// Sends a request to any path. An answer that is not JSON comes as a string.
    pub fn raw(&self, method: &str, path: &str, body: Option<&Value>) -> Result<Value, ApiError> {
        let request = self.request(method.parse().expect("an HTTP method"), path);
        runtime().block_on(send(match body {
            Some(body) => with_body(request, "application/json", body),
            None => request,
        }))
    }

    /// The path of `object`.
    #[track_caller]
    pub fn path(&self, object: &Value) -> String {
        let name = utf8_percent_encode(object.name(), NON_ALPHANUMERIC);
        format!("{}/{name}", self.collection(object.kind(), object.namespace()))
    }

    /// The path of a kind's objects in `namespace`, or everywhere if that is empty.
    #[track_caller]
    pub fn collection(&self, kind: Kind, namespace: &str) -> String {
        let (base, (plural, namespaced)) = (base(kind), self.resource(kind));
        if namespaced && !namespace.is_empty() {
            format!("{base}/namespaces/{namespace}/{plural}")
        } else {
            format!("{base}/{plural}")
        }
    }

    /// A kind's name in paths.
    #[track_caller]
    pub(crate) fn plural(&self, kind: Kind) -> String {
        self.resource(kind).0
    }

    /// A kind's plural, and whether it is namespaced.
    #[track_caller]
    fn resource(&self, kind: Kind) -> (String, bool) {
        let base = base(kind);
        let key = format!("{base} {}", kind.1);
        let known = self.resources.lock().get(&key).cloned();
        let resource = known.unwrap_or_else(|| self.discover(&base, kind));
        self.resources.lock().insert(key, resource.clone());
        resource
    }

    #[track_caller]
    fn discover(&self, base: &str, kind: Kind) -> (String, bool) {
        eventually_within(limit() / 4, &format!("{kind:?} is served"), || {
            let list = self.raw("GET", base, None).map_err(|error| error.to_string())?;
            let is_it = |r: &&Value| r["kind"] == kind.1 && !r.text("/name").contains('/');
            let resource = list.items("/resources").iter().find(is_it).ok_or("no such kind")?;
            Ok((resource.text("/name").to_owned(), resource["namespaced"] == true))
        })
    }

    #[track_caller]
    fn must(&self, verb: Verb, object: &Value) -> Value {
        let action = format!("{verb:?}");
        match self.attempt(verb, object) {
            Ok(answer) => answer,
            Err(error) => panic!("{action} of {} failed: {error}", object.title()),
        }
    }

    #[track_caller]
    fn prepare(&self, verb: Verb, object: &Value) -> RequestBuilder {
        const JSON: &str = "application/json";
        const MERGE: &str = "application/merge-patch+json";
        const APPLY: &str = "application/apply-patch+yaml";
        let path = self.path(object);
        let to = |method, suffix: &str| self.request(method, &format!("{path}{suffix}"));
        match verb {
            Verb::Get => to(Method::GET, ""),
            Verb::Create => {
                let collection = self.collection(object.kind(), object.namespace());
                with_body(self.request(Method::POST, &collection), JSON, object)
            }
            Verb::Replace => with_body(to(Method::PUT, ""), JSON, object),
            Verb::Merge(patch) => with_body(to(Method::PATCH, ""), MERGE, &patch),
            Verb::Status(status) => {
                with_body(to(Method::PATCH, "/status"), MERGE, &json!({"status": status}))
            }
            Verb::Patch(operations) => {
                with_body(to(Method::PATCH, ""), "application/json-patch+json", &operations)
            }
            Verb::Apply(manager) => {
                with_body(to(Method::PATCH, &format!("?fieldManager={manager}")), APPLY, object)
            }
            Verb::ForceApply(manager) => {
                let query = format!("?fieldManager={manager}&force=true");
                with_body(to(Method::PATCH, &query), APPLY, object)
            }
            Verb::Delete(policy) => to(Method::DELETE, &format!("?propagationPolicy={policy:?}")),
        }
    }

    pub(crate) fn request(&self, method: Method, path: &str) -> RequestBuilder {
        let request = self.http.request(method, format!("{}{path}", self.server));
        let request = request.bearer_auth(&self.token).header("user-agent", "harness");
        match &self.user {
            Some(user) => request.header("impersonate-user", user),
            None => request,
        }
    }
}

fn with_body(request: RequestBuilder, content_type: &str, body: &Value) -> RequestBuilder {
    request.header("content-type", content_type).body(body.to_string())
}

/// With a current etcd, the API server turns lists away while it fills a new type's cache.
async fn send(request: RequestBuilder) -> Result<Value, ApiError> {
    let start = Instant::now();
    loop {
        match send_once(request.try_clone().expect("the body is no stream")).await {
            Err(error) if error.code == 429 && start.elapsed() < limit() => {
                tokio::time::sleep(Duration::from_millis(50)).await;
            }
            result => return result,
        }
    }
}

async fn send_once(request: RequestBuilder) -> Result<Value, ApiError> {
    let unanswered = |error: reqwest::Error| ApiError {
        code: 0,
        message: format!("{:#}", anyhow::Error::from(error)),
        about_object: false,
    };
    let response = request.timeout(limit()).send().await.map_err(unanswered)?;
    let status = response.status();
    let text = response.text().await.map_err(unanswered)?;
    let body = serde_json::from_str(&text).unwrap_or_else(|_| Value::from(text.as_str()));
    if status.is_success() {
        return Ok(body);
    }
    Err(ApiError {
        code: status.as_u16(),
        message: body["message"].as_str().map_or(text, str::to_owned),
        about_object: !body.text("/details/name").is_empty(),
    })
}

fn shown(object: Value) -> String {
    format!("last seen: {:#}", object.with(json!({"metadata": {"managedFields": null}})))
}

fn base(kind: Kind) -> String {
    format!("/{}/{}", if kind.0.contains('/') { "apis" } else { "api" }, kind.0)
}
