//! What we ask vCenter. Nothing here changes anything there.

use std::{sync::Arc, time::Duration};

use tracing::{Instrument, Span};
use vsphere::{Error, Result, Task, TaskState};

use super::{Attempt, Slot, TEMPLATE_MARKER, Vcenter, effect};
use crate::{
    Key,
    api::Library,
    snapshot::{Call, Occupant, Policy, Preflight, RequestView, Trail},
};

/// How many attempts that left no task are passed over in a search through earlier ones.
const LOOK_BACK: i64 = 20;

impl Vcenter {
    /// What the request's attempts have left. With `trusting`, a call in flight is answer enough.
    pub async fn trail(&self, view: &RequestView, trusting: bool) -> Result<Trail> {
        let attempt = Attempt::latest(&view.request);
        let mut trail = Trail { call: self.calls.get(&attempt), ..Trail::default() };
        if trail.product().is_some() || trusting && trail.call == Some(Call::InFlight) {
            return Ok(trail);
        }
        // The task comes first: an item that is absent after its task has ended stays absent.
        trail.task = self.task(view, attempt.number).await?;
        if trail.running().is_none() && trail.product().is_none() {
            trail.occupant = self.occupant(view).await?;
            match (&trail.occupant, trail.state()) {
                (_, Some(TaskState::Succeeded(_))) => {}
                (Occupant::Ours(_) | Occupant::Unmarked, _) => {
                    let (earlier, failures) = self.earlier_task(view).await?;
                    let has_failed = matches!(trail.state(), Some(TaskState::Failed(_)));
                    trail.failures = failures + i64::from(has_failed);
                    trail.task = earlier.or(trail.task);
                }
                (_, Some(TaskState::Failed(_))) => trail.failures = self.failures(view).await?,
                _ => {}
            }
        }
        match (trail.product(), trail.state()) {
            (Some(item), _) => self.calls.settle(attempt, Call::Made(item.into())),
            (_, Some(TaskState::Failed(error))) => {
                self.calls.settle(attempt, Call::Refused(error.to_string()));
            }
            _ => {}
        }
        Ok(trail)
    }

    /// Follows a task that no call of ours is waiting for, and queues its request when it ends.
    pub fn adopt(&self, attempt: Attempt, task: &Task) {
        if self
            .calls
            .get(&attempt)
            .is_some_and(|call| matches!(call, Call::InFlight | Call::Made(_)))
        {
            return;
        }
        let (client, queue, task) = (self.client.clone(), self.queue.clone(), task.id.clone());
        let key = Key::Request(attempt.request.clone());
        let followed = self.calls.track(attempt, self.slots.seize(), async move {
            let call = effect::follow(&client, &task).await;
            if call == Call::Lost {
                // Or a task that can be found but not followed would be adopted in a tight loop.
                tokio::time::sleep(Duration::from_secs(2)).await;
            }
            call
        });
        let work = async move {
            followed.await;
            queue.add(key);
        };
        tokio::spawn(work.instrument(Span::current()));
    }

    /// `policy` is as the library's storage class gives it; whether it fits is found here.
    pub async fn preflight(
        &self,
        view: &RequestView,
        slot: Arc<Slot>,
        mut policy: Policy,
    ) -> Result<Preflight> {
        let mut original = None;
        if let Some(vm) = view.vm.as_ref().filter(|_| is_inventory(view) == Some(true)) {
            original = Some(Arc::new(self.client.vm(&vm.status.unique_id).await?));
            if let Policy::Named { id, fits } = &mut policy
                && vm.status.has_encrypted_disks()
            {
                *fits = self.client.policy_encrypts(id).await?;
            }
        }
        Ok(Preflight { slot, occupant: self.occupant(view).await?, original, policy })
    }

    /// Looks among both kinds of task if the library's object is gone.
    async fn task(&self, view: &RequestView, attempt: i64) -> Result<Option<Task>> {
        let id = view.request.activation_id(attempt);
        if is_inventory(view) != Some(true)
            && let Some(task) = self.client.capture_task(&id).await?
        {
            return Ok(Some(task));
        }
        let vm = view.vm.as_ref().map(|vm| &vm.status.unique_id).filter(|vm| !vm.is_empty());
        match vm.filter(|_| is_inventory(view) != Some(false)) {
            Some(vm) => match self.client.clone_task(vm, &id).await {
                Err(Error::NotFound(_)) => Ok(None),
                found => found,
            },
            None => Ok(None),
        }
    }

    /// An earlier attempt that was given up for lost can turn up late, and make the item. Also
    /// counts the failed tasks that it passes.
    async fn earlier_task(&self, view: &RequestView) -> Result<(Option<Task>, i64)> {
        let mut failures = 0;
        for attempt in (1..view.request.status().attempts).rev().take(LOOK_BACK as usize) {
            match self.task(view, attempt).await? {
                Some(Task { state: TaskState::Failed(_), .. }) => failures += 1,
                None => {}
                task => return Ok((task, failures)),
            }
        }
        Ok((None, failures))
    }

    /// Counts failed tasks as far as `backoffLimit`, given that the latest attempt has one.
    async fn failures(&self, view: &RequestView) -> Result<i64> {
        let attempts = view.request.status().attempts;
        let Some(limit) = view.request.backoff_limit().filter(|limit| attempts >= *limit) else {
            return Ok(1);
        };
        let (mut failed, mut lost) = (1, 0);
        for attempt in (1..attempts).rev() {
            if failed >= limit || lost >= LOOK_BACK {
                break;
            }
            match self.task(view, attempt).await? {
                Some(Task { state: TaskState::Failed(_), .. }) => failed += 1,
                _ => lost += 1,
            }
        }
        Ok(failed)
    }

    /// Without the library's object nothing can be looked up, and no attempt can start either.
    async fn occupant(&self, view: &RequestView) -> Result<Occupant> {
        let Some(library) = &view.library else { return Ok(Occupant::Nobody) };
        let (request, name) = (&view.request, view.request.destination().item.name);
        let judged = |is_ours, id| if is_ours { Occupant::Ours(id) } else { Occupant::Stranger };
        if !library.is_inventory() {
            let Some(item) = self.client.find_item(&library.spec.id, &name).await? else {
                return Ok(Occupant::Nobody);
            };
            return Ok(judged(item.description.contains(&request.marker()), item.id));
        }
        match self.client.find_child(&library.spec.id, &name).await? {
            None => Ok(Occupant::Nobody),
            Some(child) if child.kind != "VirtualMachine" => Ok(Occupant::Stranger),
            Some(child) => match self.client.vm(&child.id).await {
                Ok(vm) => {
                    let maker = vm.extra_config.get(TEMPLATE_MARKER);
                    Ok(judged(maker == Some(&request.metadata.uid), vm.id))
                }
                Err(Error::Fault { kind, .. }) if kind == "InvalidState" => Ok(Occupant::Unmarked),
                Err(error) => Err(error),
            },
        }
    }
}

fn is_inventory(view: &RequestView) -> Option<bool> {
    view.library.as_deref().map(Library::is_inventory)
}
