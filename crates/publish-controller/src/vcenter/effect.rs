//! The three things that we have vCenter do. None of them deletes.

use std::{sync::Arc, time::Instant};

use common::{Error, Performed, Result};
use vsphere::{Capture, Client, CloneSpec, TaskState};

use super::{Attempt, Slot, Vcenter};
use crate::{metrics::METRICS, snapshot::Call};

#[derive(Debug, Clone)]
pub enum Effect {
    Upload {
        attempt: Attempt,
        slot: Arc<Slot>,
        method: Box<Method>,
    },
    Cancel {
        task: String,
    },
    /// Takes the marker's line out of an item's description.
    Unmark {
        item: String,
        marker: String,
    },
}

#[derive(Debug, Clone)]
pub enum Method {
    Capture(Capture),
    Clone(Arc<vsphere::Vm>, CloneSpec),
}

impl Vcenter {
    pub async fn perform(&self, effect: &Effect) -> Result<Performed> {
        match effect {
            Effect::Upload { attempt, slot, method } => {
                let call = upload(self.client.clone(), method.clone());
                let tracked = self.calls.track(attempt.clone(), slot.clone(), call);
                return Ok(Performed::Detached(Box::pin(async {
                    tracked.await;
                    Ok(())
                })));
            }
            Effect::Cancel { task } => self.client.cancel_task(task).await,
            Effect::Unmark { item, marker } => unmark(&self.client, item, marker).await,
        }
        .map(|()| Performed::Done)
        .map_err(|error| Error::new("VCenterFailed", error.to_string()))
    }
}

async fn upload(client: Client, method: Box<Method>) -> Call {
    let started = Instant::now();
    let (kind, call) = match &*method {
        Method::Capture(capture) => {
            ("capture", client.capture(capture).await.map_or_else(failed, Call::Made))
        }
        Method::Clone(vm, spec) => match client.clone_to_template(vm, spec).await {
            Ok(task) => ("clone", follow(&client, &task).await),
            Err(error) => ("clone", failed(error)),
        },
    };
    let outcome = match call {
        Call::Made(_) => {
            METRICS.upload_duration.observe(started.elapsed().as_secs_f64());
            "succeeded"
        }
        Call::Refused(_) => "failed",
        Call::Lost | Call::InFlight => "unknown",
    };
    METRICS.uploads.with_label_values(&[kind, outcome]).inc();
    call
}

/// Waits for a task to end.
pub(super) async fn follow(client: &Client, task: &str) -> Call {
    match client.finished_task(task).await.map(|task| task.state) {
        Ok(TaskState::Succeeded(Some(item))) => Call::Made(item),
        Ok(TaskState::Failed(error)) => Call::Refused(error.to_string()),
        Ok(_) => Call::Lost,
        Err(error) => lost(&error),
    }
}

fn failed(error: vsphere::Error) -> Call {
    if error.may_have_happened() { lost(&error) } else { Call::Refused(error.to_string()) }
}

fn lost(error: &vsphere::Error) -> Call {
    tracing::warn!(reason = "ReplyLost", "lost track of the upload, and will look for it: {error}");
    Call::Lost
}

async fn unmark(client: &Client, item: &str, marker: &str) -> vsphere::Result<()> {
    let description = match client.item(item).await {
        Err(vsphere::Error::NotFound(_)) => return Ok(()),
        found => found?.description,
    };
    let rest = description.replace(&format!("{marker}\n"), "").replace(marker, "");
    if rest == description { Ok(()) } else { client.describe_item(item, &rest).await }
}
