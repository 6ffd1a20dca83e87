//! The three things that we have vCenter do. None of them deletes.

use std::{sync::Arc, time::Instant};

use api_types::{Error, Result};
use common::Performed;
use vsphere::{Capture, Client, CloneSpec, TaskState};

use super::{Attempt, Named, Slot, Vcenter};
use crate::{history::End, metrics::METRICS, snapshot::Call};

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
                let call = upload(self.client.clone(), method.clone(), attempt.uid.clone());
                let tracked = self.calls.track(attempt.clone(), slot.clone(), call);
                return Ok(Performed::Detached(Box::pin(async {
                    tracked.await;
                    Ok(())
                })));
            }
            Effect::Cancel { task } => {
                self.client.cancel_task(task).await.named("CancelTask", format_args!("of {task}"))
            }
            Effect::Unmark { item, marker } => unmark(&self.client, item, marker).await,
        }
        .map(|()| Performed::Done)
        .map_err(|cause| Error::new("VCenterFailed", cause))
    }
}

/// All of a request's captures have its UID as their token, so that vCenter makes one item of them.
async fn upload(client: Client, method: Box<Method>, token: String) -> Call {
    let started = Instant::now();
    let (kind, call) = match &*method {
        Method::Capture(capture) => {
            let what =
                format!("Capture of the VM {} to the library {}", capture.vm, capture.library);
            (
                "capture",
                match client.capture(capture, Some(&token)).await {
                    Ok(Ok(item)) => Call::Made(item),
                    Ok(Err(error)) if error.may_have_happened() => {
                        Call::Erred(format!("{what}: {error}"))
                    }
                    Ok(Err(error)) => {
                        Call::Ended(End::of_failure(&error), format!("{what}: {error}"))
                    }
                    Err(error) => failed(&what, &error),
                },
            )
        }
        Method::Clone(vm, spec) => {
            let what = format!("CloneVM_Task of the VM {} to the folder {}", vm.id, spec.folder);
            (
                "clone",
                match client.clone_to_template(vm, spec).await {
                    Ok(task) => follow(&client, &task).await,
                    Err(error) => failed(&what, &error),
                },
            )
        }
    };
    let outcome = match call {
        Call::Made(_) => {
            METRICS.upload_duration.observe(started.elapsed().as_secs_f64());
            "succeeded"
        }
        Call::Ended(..) | Call::Erred(_) => "failed",
        Call::Lost | Call::InFlight => "unknown",
    };
    METRICS.uploads.with_label_values(&[kind, outcome]).inc();
    call
}

/// Waits for a task to end.
pub(super) async fn follow(client: &Client, task: &str) -> Call {
    match client.finished_task(task).await.map(|task| task.state) {
        Ok(TaskState::Succeeded(Some(item))) => Call::Made(item),
        Ok(TaskState::Failed(error)) => {
            Call::Ended(End::of_failure(&error), format!("{task}: {error}"))
        }
        Ok(_) => Call::Lost,
        Err(error) => lost(&format!("RetrievePropertiesEx of {task}: {error}")),
    }
}

fn failed(what: &str, error: &vsphere::Error) -> Call {
    let cause = format!("{what}: {error}");
    if error.may_have_happened() {
        lost(&cause)
    } else if error.is_invalid() {
        Call::Ended(End::Rejected, cause)
    } else if error.is_refusal() {
        Call::Ended(End::Refused, cause)
    } else {
        Call::Erred(cause)
    }
}

fn lost(cause: &str) -> Call {
    tracing::warn!(reason = "ReplyLost", "lost track of the upload, and will look for it: {cause}");
    Call::Lost
}

async fn unmark(client: &Client, item: &str, marker: &str) -> Result<(), String> {
    let description = match client.item(item).await {
        Err(vsphere::Error::NotFound(_)) => return Ok(()),
        found => found.named("GetItem", format_args!("of the item {item}"))?.description,
    };
    let rest = description.replace(&format!("{marker}\n"), "").replace(marker, "");
    if rest == description {
        return Ok(());
    }
    client.describe_item(item, &rest).await.named("UpdateItem", format_args!("of the item {item}"))
}
