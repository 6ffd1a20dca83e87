//! What the proxy makes of a request or a watch event.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::time::Instant;

use http::Method;
use http::header::AUTHORIZATION;
use http::request::Parts;
use percent_encoding::percent_decode_str;
use serde_json::Value;

use crate::{Object, vcenter};

const VCENTER: &str = "vcenter";

/// A request, or one event of a watch.
#[derive(Clone, Debug)]
pub struct Call {
    /// `discover`, `get`, `list`, `watch`, `create`, `update`, `patch` or `delete`; `probe` for the
    /// one-object list that precedes a resumed watch; for an event, `added`, `modified` or `deleted`.
    pub verb: String,
    /// The API group, which is empty for the core one.
    pub group: String,
    /// The plural; empty for discovery.
    pub resource: String,
    /// Such as `status`, or empty.
    pub subresource: String,
    /// The namespace, or empty.
    pub namespace: String,
    /// The object's name, also where a list selects by it; or empty.
    pub name: String,
    /// The label selector, or empty.
    pub labels: String,
    /// Tells clients apart: a hash of the bearer token.
    pub caller: u64,
    /// What a write sends, or an event's object.
    pub body: Value,
    /// The API server's answer, once there is one. A fate of the proxy's own making leaves none.
    pub code: Option<u16>,
    /// When it reached the proxy.
    pub at: Instant,
}

impl Call {
    pub(super) fn request(head: &Parts, body: &[u8]) -> Self {
        let Parts { method, uri, headers, .. } = head;
        let mut caller = DefaultHasher::new();
        headers.get(AUTHORIZATION).hash(&mut caller);
        let decode = |text: &str| percent_decode_str(text).decode_utf8_lossy().into_owned();
        let parameter = |name: &str| {
            let mut pairs = uri.query()?.split('&').filter_map(|pair| pair.split_once('='));
            pairs.find_map(|(key, value)| (key == name).then(|| decode(value)))
        };
        let path: Vec<_> = uri.path().split('/').skip(1).collect();
        let (group, rest) = match &path[..] {
            ["api", _version, rest @ ..] => ("", rest),
            ["apis", group, rest @ ..] => (*group, rest.get(1..).unwrap_or_default()),
            _ => ("", &[][..]),
        };
        let (namespace, rest) = match rest {
            ["namespaces", namespace, rest @ ..] if !rest.is_empty() => (*namespace, rest),
            _ => ("", rest),
        };
        let [resource, name, subresource] = [0, 1, 2].map(|at| decode(rest.get(at).unwrap_or(&"")));
        let verb = match *method {
            Method::POST => "create",
            Method::PUT => "update",
            Method::PATCH => "patch",
            Method::DELETE => "delete",
            _ if resource.is_empty() => "discover",
            _ if parameter("watch").is_some() => "watch",
            _ if uri.query().is_some_and(|it| it.starts_with("limit=1&resourceVersion=")) => {
                "probe"
            }
            _ if name.is_empty() => "list",
            _ => "get",
        };
        let body: Value = serde_json::from_slice(body).unwrap_or_default();
        let selected = parameter("fieldSelector").unwrap_or_default();
        let names = [&*name, selected.strip_prefix("metadata.name=").unwrap_or(""), body.name()];
        let name = names.into_iter().find(|name| !name.is_empty()).unwrap_or("").to_owned();
        Self {
            verb: verb.to_owned(),
            group: group.to_owned(),
            namespace: namespace.to_owned(),
            name,
            labels: parameter("labelSelector").unwrap_or_default(),
            caller: caller.finish(),
            code: None,
            at: Instant::now(),
            resource,
            subresource,
            body,
        }
    }

    /// A call to vCenter has its name as its resource, and is a `create` if it changes anything.
    pub(super) fn to_vcenter(head: &Parts, body: &[u8]) -> Self {
        let resource = vcenter::call_name(head, body).unwrap_or_default();
        let changes = ["Capture", "CloneVM_Task", "CancelTask", "UpdateItem"].contains(&&*resource);
        let (verb, group) = (if changes { "create" } else { "get" }.to_owned(), VCENTER.to_owned());
        Self { verb, group, resource, name: String::new(), ..Self::request(head, &[]) }
    }

    /// Whether it goes to vCenter.
    pub fn is_to_vcenter(&self) -> bool {
        self.group == VCENTER
    }

    /// The call for one line of this watch, unless that is a bookmark or an error.
    pub(super) fn event(&self, line: &[u8]) -> Option<Self> {
        let mut event: Value = serde_json::from_slice(line).ok()?;
        let (verb, body) = (event.text("/type").to_lowercase(), event["object"].take());
        let (namespace, name) = (body.namespace().to_owned(), body.name().to_owned());
        Some(Self { verb, namespace, name, body, at: Instant::now(), ..self.clone() })
            .filter(Self::is_event)
    }

    /// Whether it is an event of a watch.
    pub fn is_event(&self) -> bool {
        ["added", "modified", "deleted"].contains(&&*self.verb)
    }

    /// Whether it asks for a change, other than to a Lease or an Event.
    pub fn is_write(&self) -> bool {
        ["create", "update", "patch", "delete"].contains(&&*self.verb)
            && !["leases", "events"].contains(&&*self.resource)
    }

    /// Whether the API server has answered with success.
    pub fn succeeded(&self) -> bool {
        self.code.is_some_and(|code| (200..300).contains(&code))
    }
}
