//! What the API server's audit log says that each user did.

use serde_json::{Value, json};

use crate::{COLLECTOR, Object, Plane};

/// One request that the API server answered.
#[derive(Clone, Debug)]
pub struct Request {
    /// `get`, `list`, `watch`, `create`, `update`, `patch` or `delete`.
    pub verb: String,
    /// The plural; empty for discovery.
    pub resource: String,
    /// Such as `status`, or empty.
    pub subresource: String,
    /// The object's namespace, or empty.
    pub namespace: String,
    /// The object's name, or empty.
    pub name: String,
    /// The path and query.
    pub uri: String,
    /// The HTTP status.
    pub code: u16,
    /// What a write sent. The administrator's bodies are not recorded.
    pub body: Value,
    /// When it came, in RFC 3339 with microseconds, so that text order is time order.
    pub received: String,
}

impl Request {
    /// Whether it asked for a change.
    pub fn is_write(&self) -> bool {
        !["get", "list", "watch"].contains(&self.verb.as_str())
    }

    /// Whether it succeeded.
    pub fn succeeded(&self) -> bool {
        (200..300).contains(&self.code)
    }
}

pub(crate) fn policy() -> Value {
    let reads = ["get", "list", "watch"];
    let machinery = ["admin", COLLECTOR, "system:kube-controller-manager"];
    json!({
        "apiVersion": "audit.k8s.io/v1",
        "kind": "Policy",
        "omitStages": ["RequestReceived"],
        "rules": [
            {"level": "None", "users": ["system:apiserver"]},
            {"level": "None", "users": machinery, "verbs": reads},
            {"level": "None", "userGroups": ["system:serviceaccounts:kube-system"], "verbs": reads},
            {"level": "Metadata", "users": ["admin"]},
            {"level": "Metadata", "verbs": ["watch"], "omitStages": ["ResponseComplete"]},
            {"level": "Metadata", "verbs": reads},
            {"level": "Request"},
        ],
    })
}

impl Plane {
    /// Every request by `user`, oldest first; of the administrator and the collector, only writes.
    /// A request is logged just after its answer, so wait for one that you expect.
    #[track_caller]
    pub fn requests(&self, user: &str) -> Vec<Request> {
        let log = std::fs::read_to_string(self.audit_log()).expect("this plane keeps an audit log");
        let by_user = format!(r#""user":{{"username":"{user}""#);
        let lines = log.lines().filter(|line| line.contains(&by_user));
        let entries = lines.filter_map(|line| serde_json::from_str::<Value>(line).ok());
        let request = |mut entry: Value| Request {
            verb: entry.text("/verb").to_owned(),
            resource: entry.text("/objectRef/resource").to_owned(),
            subresource: entry.text("/objectRef/subresource").to_owned(),
            namespace: entry.text("/objectRef/namespace").to_owned(),
            name: entry.text("/objectRef/name").to_owned(),
            uri: entry.text("/requestURI").to_owned(),
            code: entry["responseStatus"]["code"].as_u64().unwrap_or(0) as u16,
            received: entry.text("/requestReceivedTimestamp").to_owned(),
            body: entry["requestObject"].take(),
        };
        entries.map(request).collect()
    }

    /// The writes that `user` sent, refused ones too, leaving out Leases and Events.
    #[track_caller]
    pub fn writes(&self, user: &str) -> Vec<Request> {
        let mut requests = self.requests(user);
        requests.retain(|r| r.is_write() && r.resource != "leases" && r.resource != "events");
        requests
    }
}
