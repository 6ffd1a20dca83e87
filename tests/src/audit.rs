//! What the API server's audit log says that each user did.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};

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
    fn parse(line: &str) -> Option<Self> {
        let mut entry: Value = serde_json::from_str(line).ok()?;
        Some(Self {
            verb: entry.text("/verb").to_owned(),
            resource: entry.text("/objectRef/resource").to_owned(),
            subresource: entry.text("/objectRef/subresource").to_owned(),
            namespace: entry.text("/objectRef/namespace").to_owned(),
            name: entry.text("/objectRef/name").to_owned(),
            uri: entry.text("/requestURI").to_owned(),
            code: entry["responseStatus"]["code"].as_u64().unwrap_or(0) as u16,
            received: entry.text("/requestReceivedTimestamp").to_owned(),
            body: entry["requestObject"].take(),
        })
    }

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
        self.requests_since(user, &mut 0)
    }

    /// As [`Plane::requests`], from `offset` on. It moves `offset` on, so that a long log is read
    /// only once.
    #[track_caller]
    pub fn requests_since(&self, user: &str, offset: &mut u64) -> Vec<Request> {
        let by_user = format!(r#""user":{{"username":"{user}""#);
        self.logged_since(offset, |line| line.contains(&by_user))
    }

    /// The present end of the audit log, as an offset.
    #[track_caller]
    pub fn audit_end(&self) -> u64 {
        std::fs::metadata(self.audit_log()).expect("this plane keeps an audit log").len()
    }

    /// The deletes that have succeeded since `offset`, by anyone but the administrator. It moves
    /// `offset` on.
    #[track_caller]
    pub fn deletes_since(&self, offset: &mut u64) -> Vec<Request> {
        let mut deletes = self.logged_since(offset, |line| {
            line.contains(r#""verb":"delete","user":"#) && !line.contains(r#""username":"admin""#)
        });
        deletes.retain(Request::succeeded);
        deletes
    }

    #[track_caller]
    fn logged_since(&self, offset: &mut u64, wanted: impl Fn(&str) -> bool) -> Vec<Request> {
        let mut bytes = Vec::new();
        let read = File::open(self.audit_log()).and_then(|mut log| {
            log.seek(SeekFrom::Start(*offset))?;
            log.read_to_end(&mut bytes)
        });
        read.expect("this plane keeps an audit log");
        bytes.truncate(bytes.iter().rposition(|byte| *byte == b'\n').map_or(0, |end| end + 1));
        *offset += bytes.len() as u64;
        let log = String::from_utf8_lossy(&bytes);
        log.lines().filter(|line| wanted(line)).filter_map(Request::parse).collect()
    }

    /// The writes that `user` sent, refused ones too, leaving out Leases and Events.
    #[track_caller]
    pub fn writes(&self, user: &str) -> Vec<Request> {
        let mut requests = self.requests(user);
        requests.retain(|r| r.is_write() && r.resource != "leases" && r.resource != "events");
        requests
    }
}
