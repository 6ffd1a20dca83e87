//! Kubernetes Events. They are sent in the background, so that a slow one holds up no write.

use std::{sync::Arc, time::Duration};

use api_client::{Cluster, METADATA, Task};
use api_types::{
    Resource, Target,
    text::{printable, shorten},
};
use http::Method;
use jiff::Timestamp;
use k8s_openapi::{
    api::{core::v1::ObjectReference, events::v1::Event},
    apimachinery::pkg::apis::meta::v1::{MicroTime, ObjectMeta},
};
use serde_json::json;
use tokio::sync::{mpsc, oneshot};

use super::RateLimit;

/// Past this many unsent Events, more are dropped. Each has a log line as well.
const BACKLOG: usize = 1000;
/// The API server's limit on an Event's note.
const NOTE_BYTES: usize = 1024;

enum Message {
    Event { namespace: String, body: String },
    Flush(oneshot::Sender<()>),
}

#[derive(Clone)]
pub struct Events {
    controller: &'static str,
    instance: String,
    queue: mpsc::Sender<Message>,
    _sender: Arc<Task>,
}

impl Events {
    pub fn start(cluster: &Cluster, controller: &'static str, instance: &str) -> Self {
        let (queue, messages) = mpsc::channel(BACKLOG);
        let sender = Task::spawn(deliver(cluster.clone(), messages));
        Self { controller, instance: shorten(instance, 128).into(), queue, _sender: sender.into() }
    }

    pub fn publish(&self, on: &Target, warning: bool, reason: &str, note: &str) {
        let Target { resource, name, uid, .. } = on;
        let namespace = if resource.namespaced { name.namespace() } else { "default" };
        let event = Event {
            metadata: ObjectMeta {
                generate_name: Some(format!("{}-", self.controller)),
                ..ObjectMeta::default()
            },
            event_time: Some(MicroTime(Timestamp::now())),
            reporting_controller: Some(format!("kinship.dev/{}", self.controller)),
            reporting_instance: Some(self.instance.clone()),
            type_: Some(if warning { "Warning" } else { "Normal" }.into()),
            action: Some("Reconcile".into()),
            reason: Some(reason.into()),
            note: Some(shorten(&printable(note), NOTE_BYTES).into()),
            regarding: Some(ObjectReference {
                api_version: Some(resource.api_version()),
                kind: Some(resource.kind.clone()),
                namespace: Some(name.namespace().into()),
                name: Some(name.name().into()),
                uid: Some(uid.clone()),
                ..ObjectReference::default()
            }),
            ..Event::default()
        };
        let event = Message::Event { namespace: namespace.into(), body: json!(event).to_string() };
        if self.queue.try_send(event).is_err() {
            tracing::debug!("dropped an Event: too many are waiting");
        }
    }

    /// Waits a few seconds at most for the Events published so far.
    pub async fn flush(&self) {
        let (done, flushed) = oneshot::channel();
        let flush = async {
            let _ = self.queue.send(Message::Flush(done)).await;
            flushed.await
        };
        let _ = tokio::time::timeout(Duration::from_secs(3), flush).await;
    }
}

async fn deliver(cluster: Cluster, mut messages: mpsc::Receiver<Message>) {
    let events = Resource::namespaced("events.k8s.io/v1", "Event", "events");
    let (rate, mut last_failure) = (RateLimit::new(20.0, 100), None);
    while let Some(message) = messages.recv().await {
        let (namespace, body) = match message {
            Message::Event { namespace, body } => (namespace, body),
            Message::Flush(done) => {
                let _ = done.send(());
                continue;
            }
        };
        rate.wait().await;
        let url = events.path(&namespace);
        let sent = cluster.write(Method::POST, &url, METADATA, body);
        let Err(error) = sent.await else { continue };
        // A namespace on its way out takes no new objects, and that is nobody's fault.
        let expected = error.code == Some(404) || error.message.contains("being terminated");
        if !expected && last_failure.replace(error.category) != Some(error.category) {
            tracing::warn!(reason = error.category, "cannot record an Event: {error}");
        }
    }
}
