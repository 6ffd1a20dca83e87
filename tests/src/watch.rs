//! Records every revision of some objects.

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use reqwest::Method;
use serde_json::Value;
use tokio::task::JoinHandle;

use crate::{Client, Kind, Object, eventually_some, runtime};

/// One change to an object.
#[derive(Clone, Debug)]
pub struct Revision {
    /// `ADDED`, `MODIFIED` or `DELETED`.
    pub change: String,
    /// The object after the change.
    pub object: Value,
    /// When the change reached us.
    pub seen: Instant,
}

/// The changes since [`Client::watch`] was called.
pub struct Watch {
    revisions: Arc<Mutex<Vec<Revision>>>,
    task: JoinHandle<()>,
}

impl Client {
    /// Records each change from now on to a kind in `namespace`, or everywhere if that is empty.
    #[track_caller]
    pub fn watch(&self, kind: Kind, namespace: &str) -> Watch {
        let path = self.collection(kind, namespace);
        let list = self.raw("GET", &format!("{path}?limit=1"), None);
        let list = list.unwrap_or_else(|error| panic!("cannot list {kind:?}: {error}"));
        let version = list.text("/metadata/resourceVersion").to_owned();
        let revisions = Arc::default();
        let task = runtime().spawn(record(self.clone(), path, version, Arc::clone(&revisions)));
        Watch { revisions, task }
    }
}

async fn record(
    client: Client,
    path: String,
    mut version: String,
    into: Arc<Mutex<Vec<Revision>>>,
) {
    loop {
        let url = format!("{path}?watch=true&resourceVersion={version}");
        let response = client.request(Method::GET, &url).send().await;
        if let Ok(mut response) = response.and_then(reqwest::Response::error_for_status) {
            let mut buffer = Vec::new();
            while let Ok(Some(chunk)) = response.chunk().await {
                buffer.extend_from_slice(&chunk);
                while let Some(end) = buffer.iter().position(|byte| *byte == b'\n') {
                    let mut event: Value = serde_json::from_slice(&buffer[..end]).expect("JSON");
                    buffer.drain(..=end);
                    let (change, object) = (event.text("/type").to_owned(), event["object"].take());
                    assert!(change != "ERROR", "the watch of {path} broke: {object}");
                    version = object.text("/metadata/resourceVersion").to_owned();
                    into.lock().push(Revision { change, object, seen: Instant::now() });
                }
            }
        }
        tokio::time::sleep(Duration::from_millis(200)).await;
    }
}

impl Watch {
    /// The changes that have reached us, oldest first. Panics if any may have been missed.
    #[track_caller]
    pub fn revisions(&self) -> Vec<Revision> {
        assert!(!self.task.is_finished(), "the watch broke, and has missed revisions");
        self.revisions.lock().clone()
    }

    /// Waits for the first change for which `holds`; all before it have then been recorded.
    #[track_caller]
    pub fn wait(&self, what: &str, holds: impl Fn(&Revision) -> bool) -> Revision {
        eventually_some(what, || {
            assert!(!self.task.is_finished(), "the watch broke before {what}");
            self.revisions.lock().iter().find(|revision| holds(revision)).cloned()
        })
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        self.task.abort();
    }
}
