//! What we ask vCenter. Nothing here changes anything there.

use std::{sync::Arc, time::Duration};

use tracing::{Instrument, Span};
use vsphere::{Error, Progress, Task};

use super::{Attempt, Named, Slot, TEMPLATE_MARKER, Vcenter, effect};
use crate::{
    Key,
    api::Library,
    history::{End, History},
    plan,
    settings::Settings,
    snapshot::{Call, Occupant, Policy, Preflight, RequestView, Trail},
};

/// The error is a sentence that names the call and its object.
type Result<T> = std::result::Result<T, String>;

impl Vcenter {
    /// What the request's attempts have left.
    pub async fn trail(&self, settings: &Settings, view: &RequestView) -> Result<Trail> {
        let attempt = Attempt::latest(&view.request);
        let mut trail = Trail { call: self.calls.get(&attempt), ..Trail::default() };
        if trail.product().is_some() || plan::trusts_call(settings, view, &trail) {
            return Ok(trail);
        }
        // The tasks come first: an item that is absent after its task has ended stays absent.
        let latest = self.task(view, attempt.number).await?;
        trail.tasks.extend(latest.map(|task| (attempt.number, task)));
        if trail.running().is_none() && trail.product().is_none() {
            if plan::needs_earlier_tasks(settings, view, &trail) {
                for earlier in History::of(view.request.status()).unsettled() {
                    trail.tasks.extend(self.task(view, earlier).await?.map(|task| (earlier, task)));
                }
            }
            trail.occupant = self.occupant(view).await?;
        }
        match (trail.product(), trail.failure(attempt.number)) {
            (Some(item), _) => self.calls.settle(attempt, Call::Made(item.into())),
            // An earlier attempt's task that is being followed must keep its slot.
            (_, Some(error)) if trail.running().is_none() => {
                self.calls.settle(attempt, Call::Ended(End::of_failure(error), error.to_string()));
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
            match effect::follow(&client, &task).await {
                made @ Call::Made(_) => return made,
                // Or a task that can be found but not followed would be adopted in a tight loop.
                Call::Lost => tokio::time::sleep(Duration::from_secs(2)).await,
                // It may be an earlier attempt's. The next search tells whose failure it is.
                _ => {}
            }
            Call::Lost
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
            let vm_id = &vm.status.unique_id;
            let read = self.client.vm(vm_id).await;
            original = Some(Arc::new(
                read.named("RetrievePropertiesEx", format_args!("of the VM {vm_id}"))?,
            ));
            if let Policy::Named { id, fits } = &mut policy
                && vm.status.has_encrypted_disks()
            {
                let encrypts = self.client.policy_encrypts(id).await;
                *fits = encrypts.named(
                    "PbmQueryIOFiltersFromProfileId",
                    format_args!("of the storage policy {id}"),
                )?;
            }
        }
        Ok(Preflight { slot, occupant: self.occupant(view).await?, original, policy })
    }

    /// Looks among both kinds of task if the library's object is gone.
    async fn task(&self, view: &RequestView, attempt: i64) -> Result<Option<Progress>> {
        let id = view.request.activation_id(attempt);
        let vm = view.vm.as_ref().map(|vm| &vm.status.unique_id).filter(|vm| !vm.is_empty());
        let mut found = Ok(None);
        if is_inventory(view) != Some(true) {
            found = self.client.capture_progress(&id).await;
        }
        if let Some(vm) = vm.filter(|_| found == Ok(None) && is_inventory(view) != Some(false)) {
            found = match self.client.clone_progress(vm, &id).await {
                Err(Error::NotFound(_)) => Ok(None),
                found => found,
            };
        }
        found.named("the search of TaskManager", format_args!("for the activation ID {id}"))
    }

    /// Without the library's object nothing can be looked up, and no attempt can start either.
    async fn occupant(&self, view: &RequestView) -> Result<Occupant> {
        let Some(library) = &view.library else { return Ok(Occupant::Nobody) };
        let (request, name) = (&view.request, view.request.destination().item.name);
        let judged = |is_ours, id| if is_ours { Occupant::Ours(id) } else { Occupant::Stranger };
        let place = &library.spec.id;
        if !library.is_inventory() {
            let found = self.client.find_item(place, &name).await;
            let Some(item) =
                found.named("FindItem", format_args!("of {name} in the library {place}"))?
            else {
                return Ok(Occupant::Nobody);
            };
            return Ok(judged(item.description.contains(&request.marker()), item.id));
        }
        let found = self.client.find_child(place, &name).await;
        let found = found.named("FindChild", format_args!("of {name} in the folder {place}"))?;
        match found {
            None => Ok(Occupant::Nobody),
            Some(child) if child.kind != "VirtualMachine" => Ok(Occupant::Stranger),
            Some(child) => match self.client.vm(&child.id).await {
                Ok(vm) => {
                    let maker = vm.extra_config.get(TEMPLATE_MARKER);
                    Ok(judged(maker == Some(&request.metadata.uid), vm.id))
                }
                Err(Error::Fault { kind, .. }) if kind == "InvalidState" => Ok(Occupant::Unmarked),
                Err(error) => Err(error)
                    .named("RetrievePropertiesEx", format_args!("of the template {}", child.id)),
            },
        }
    }
}

fn is_inventory(view: &RequestView) -> Option<bool> {
    view.library.as_deref().map(Library::is_inventory)
}
