//! Finding, following and cancelling the task behind a capture or a clone.

use std::{sync::atomic::Ordering, time::Duration};

use tracing::Instrument;

use crate::{
    Client, Error, MoRef, Result,
    session::Api,
    soap::{localized_fault, reference},
    xml::Element,
};

const POLL: Duration = Duration::from_millis(500);
const PAGE: usize = 100;

/// A vCenter task.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Task {
    /// Such as `task-42`.
    pub id: String,
    pub state: TaskState,
}

/// How far a task has come.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum TaskState {
    Queued,
    Running,
    /// With the ID of the library item or template that it made, if its result names one.
    Succeeded(Option<String>),
    /// A cancelled task has failed, with the fault `RequestCanceled`.
    Failed(Error),
}

/// A task, and how much of its work is done.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Progress {
    pub task: Task,
    /// vCenter tells it only while the task runs, and not for every task.
    pub percent: Option<u8>,
}

impl Task {
    fn parse(info: &Element) -> Result<Self> {
        let state = match info.text_of("state") {
            "queued" => TaskState::Queued,
            "running" => TaskState::Running,
            "success" => TaskState::Succeeded(info.child("result").and_then(product)),
            "error" => TaskState::Failed(localized_fault(info.child("error").unwrap_or(info))),
            other => return Err(Error::malformed(format!("a task is in the state {other:?}"))),
        };
        Ok(Self { id: reference(info, "task")?.id, state })
    }
}

fn product(result: &Element) -> Option<String> {
    let MoRef { kind, id } = MoRef::of(result)?;
    match kind.as_str() {
        "ContentLibraryItem" => id.strip_prefix("clibitem-").map(Into::into),
        "VirtualMachine" => Some(id),
        _ => None,
    }
}

/// vCenter wraps a clone's operation ID in text of its own. `uid-1` must not match `uid-10`.
fn mentions(activation_id: &str, ours: &str) -> bool {
    activation_id
        .match_indices(ours)
        .any(|(at, _)| !activation_id[at + ours.len()..].starts_with(char::is_alphanumeric))
}

impl Client {
    /// The task of the capture with this activation ID. It can take 30 s to appear.
    pub async fn capture_progress(&self, activation_id: &str) -> Result<Option<Progress>> {
        let filter = Element::leaf("activationId", activation_id);
        self.find_task(filter, "com.vmware.ovfs.LibraryItem.capture", activation_id).await
    }

    /// The task of this VM's clone with this activation ID.
    pub async fn clone_progress(&self, vm: &str, activation_id: &str) -> Result<Option<Progress>> {
        let filter = Element::new("entity")
            .with(MoRef::new("VirtualMachine", vm).element("entity"))
            .leaf_child("recursion", "self");
        self.find_task(filter, "VirtualMachine.clone", activation_id).await
    }

    /// A task, by its ID. vCenter forgets an ID some minutes after the task has ended.
    pub async fn task(&self, id: &str) -> Result<Task> {
        let properties = self.properties(&MoRef::new("Task", id), &["info"]).await?;
        Task::parse(properties.child("info").unwrap_or(&properties))
    }

    /// Follows a task until it has succeeded or failed. An error says nothing about the task.
    pub async fn finished_task(&self, id: &str) -> Result<Task> {
        loop {
            let task = self.task(id).await?;
            if !matches!(task.state, TaskState::Queued | TaskState::Running) {
                return Ok(task);
            }
            tokio::time::sleep(POLL).await;
        }
    }

    /// Asks a task to stop, which it may do later or not at all. One that has ended is no error.
    pub async fn cancel_task(&self, id: &str) -> Result<()> {
        match self.invoke(MoRef::new("Task", id).method("CancelTask")).await {
            Err(Error::Fault { kind, .. }) if kind == "InvalidState" => Ok(()),
            result => result.map(drop),
        }
    }

    async fn find_task(
        &self,
        filter: Element,
        kind: &'static str,
        activation_id: &str,
    ) -> Result<Option<Progress>> {
        let (client, activation_id) = (self.clone(), activation_id.to_owned());
        // The filter only narrows the search: a server may ignore it.
        let wanted = move |info: &Element| {
            info.text_of("descriptionId") == kind
                && mentions(info.text_of("activationId"), &activation_id)
        };
        // Spawned, so that a caller who gives up does not leak one of the session's few collectors.
        let search = async move {
            let _slot = client.0.collectors.acquire().await;
            let collector = client.create_collector(filter).await?;
            let found = client.read_tasks(&collector, wanted).await;
            if let Err(error) = client.invoke(collector.method("DestroyCollector")).await {
                tracing::debug!(%error, "could not destroy a task collector");
            }
            found
        };
        tokio::spawn(search.in_current_span())
            .await
            .map_err(|error| Error::NoReply(error.to_string()))?
    }

    /// A collector whose making or destroying was lost on the way stays with its session, under an ID
    /// that we do not know. Once those fill the session, only ending it frees them.
    async fn create_collector(&self, filter: Element) -> Result<MoRef> {
        let create = self.service("taskManager").await?.method("CreateCollectorForTasks");
        let request = &create.with(Element::new("filter").with(filter)).into();
        let created = self.in_session(Api::Soap, "CreateCollectorForTasks", |session| async move {
            let created = self.soap_in(&session, request).await;
            if !created.as_ref().is_err_and(|error| error.is_fault(&["InvalidState"])) {
                session.has_collected.store(true, Ordering::Relaxed);
            } else if session.has_collected.load(Ordering::Relaxed) {
                tracing::info!(
                    "the vCenter session has no room for a task collector; replacing it"
                );
                // If this is lost too, the session expires by itself.
                let _ = self.soap_logout(&session).await;
                return Err(Error::NotAuthenticated);
            }
            created
        });
        reference(&created.await?, "returnval")
    }

    async fn read_tasks(
        &self,
        collector: &MoRef,
        wanted: impl Fn(&Element) -> bool,
    ) -> Result<Option<Progress>> {
        loop {
            let read = collector.method("ReadNextTasks").leaf_child("maxCount", PAGE);
            let page = self.invoke(read).await.map_err(|error| match error {
                // A collector goes with its session. That must not read as "the VM is gone".
                Error::NotFound(message) => Error::fault("CollectorLost", &message),
                error => error,
            })?;
            let found = page.children.iter().find(|info| wanted(info));
            if found.is_some() || page.children.is_empty() {
                let progress = |info| {
                    Ok(Progress { task: Task::parse(info)?, percent: info.value("progress") })
                };
                return found.map(progress).transpose();
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::mentions;

    #[test]
    fn an_attempt_is_not_taken_for_one_that_begins_like_it() {
        assert!(mentions("uid-1", "uid-1"));
        assert!(mentions("kinship-uid-1-7f", "uid-1"));
        assert!(!mentions("kinship-uid-10-7f", "uid-1"));
        assert!(!mentions("", "uid-1"));
    }
}
