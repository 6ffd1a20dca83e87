//! The snapshot of one request. vCenter is asked only what the plan will need.

use api_types::{Category, Name, Query, Resource, Result};
use common::Mode;

use super::Observer;
use crate::{
    Key,
    api::{Library, Phase, Stage, Status, StorageClass, fields},
    plan,
    settings::Role,
    snapshot::{Answer, Call, Policy, RequestView, Snapshot, Trail},
    vcenter::{Attempt, Vcenter},
};

impl Observer {
    pub(super) async fn request(&self, name: &Name) -> Result<Snapshot> {
        let Some(request) = self.caches.requests.get(name)? else {
            self.vcenter.iter().for_each(|vcenter| vcenter.calls.forget(name));
            return Ok(Snapshot::Nothing);
        };
        let (resource, phase) = (self.caches.requests.resource()?, request.phase());
        if self.vcenter.as_ref().is_some_and(|vcenter| vcenter.calls.is_ahead_of(&request)) {
            return Ok(Snapshot::Outdated);
        }
        let (key, attempts) = (Key::Request(name.clone()), request.status().attempts);
        let subject = self.subject(key, &resource, &request.metadata, phase, attempts)?;
        let role = subject.role;
        let (vm, library, namesakes, image) = Default::default();
        let mut view = RequestView {
            subject,
            request,
            vm,
            library,
            namesakes,
            image,
            vcenter: Answer::Unasked,
        };

        if matches!(role, Role::Companion | Role::Publisher)
            && (phase == Phase::Torn || view.request.status().says(Stage::ImageAvailable))
            && view.request.status().image_name.is_empty()
            && !view.request.metadata.is_deleting()
        {
            view.namesakes = self.caches.namesakes(&view.request)?;
        }
        match (&self.vcenter, role, phase) {
            (None, ..) => {}
            (Some(vcenter), _, Phase::Complete | Phase::Torn | Phase::Failed) => {
                vcenter.calls.forget(name);
            }
            (Some(vcenter), Role::Publisher, _) => self.in_progress(vcenter, &mut view).await?,
            (Some(vcenter), ..) => vcenter.calls.forget_unless_in_flight(&view.request),
        }
        Ok(Snapshot::Request(Box::new(view)))
    }

    async fn in_progress(&self, vcenter: &Vcenter, view: &mut RequestView) -> Result<()> {
        let (request, age) = (view.request.clone(), view.subject.age);
        let (meta, phase) = (&request.metadata, request.phase());
        let local = |name: &str| Name::new(&meta.namespace, name);
        let vm = self.caches.vms.get(&local(&request.source().name));
        let library = self.caches.libraries.get(&local(&request.destination().location.name));
        if meta.is_deleting() {
            (view.vm, view.library) = (if_understood(vm)?, if_understood(library)?);
        } else {
            (view.vm, view.library) = (vm?, library?);
            view.image = self.caches.images.get(&local(&request.status().image_name))?;
            if phase == Phase::Pending && view.library.as_deref().is_some_and(Library::is_inventory)
            {
                fields::ENCRYPTION.into_iter().try_for_each(|it| self.caches.vms.require(it))?;
            }
        }
        let attempt = Attempt::latest(&request);
        vcenter.calls.forget_before(&attempt);
        match vcenter.calls.get(&attempt) {
            // The status has the attempt as failed, so its call holds a slot for nothing.
            Some(_) if phase == Phase::Pending => vcenter.calls.forget(&attempt.request),
            Some(Call::Lost) if age >= self.settings.task_wait => {
                vcenter.calls.forget(&attempt.request);
            }
            _ => {}
        }

        let answer = if plan::needs_trail(&self.settings, view) {
            vcenter.trail(&self.settings, view).await.map(Answer::Trail)
        } else if plan::needs_preflight(&self.settings, view)
            && let Some(slot) = vcenter.slots.take(meta)
        {
            let policy = self.policy(view.library.as_deref()).await?;
            vcenter.preflight(view, slot, policy).await.map(Answer::Preflight)
        } else {
            Ok(Answer::Unasked)
        };
        view.vcenter = answer.unwrap_or_else(Answer::Failed);

        if let Answer::Trail(trail) = &view.vcenter {
            self.keep_up(vcenter, view, trail);
            if let Some(item) = trail.item().filter(|_| !meta.is_deleting()) {
                view.image = self.caches.image_of(&meta.namespace, item)?;
            }
        }
        Ok(())
    }

    /// Sees to it that the next news of an upload wakes the request, and needs no second search.
    fn keep_up(&self, vcenter: &Vcenter, view: &RequestView, trail: &Trail) {
        let attempt = Attempt::latest(&view.request);
        match (trail.running(), trail.item()) {
            (Some(task), _) if self.settings.mode == Mode::Run => vcenter.adopt(attempt, task),
            (None, Some(item)) if view.request.phase() == Phase::AwaitingImage => {
                vcenter.calls.settle(attempt, Call::Made(item.into()));
            }
            _ => {}
        }
    }

    async fn policy(&self, library: Option<&Library>) -> Result<Policy> {
        let class = library.filter(|library| library.is_inventory()).map(|l| &l.spec.storage_class);
        let Some(name) = class.filter(|name| !name.is_empty()) else {
            return Ok(Policy::Inherited);
        };
        let classes =
            Resource::cluster_scoped("storage.k8s.io/v1", "StorageClass", "storageclasses");
        let query = Query::one(&classes, "", name);
        let class: Option<StorageClass> = self.context.cluster.find(&query).await?;
        let id = class.as_ref().and_then(StorageClass::policy);
        Ok(id.map_or(Policy::Missing, |id| Policy::Named { id: id.into(), fits: true }))
    }
}

/// An upload is cancelled even if another type's CRD lacks a field. The plan then warns that it
/// could not look for everything.
fn if_understood<T>(found: Result<Option<T>>) -> Result<Option<T>> {
    found.or_else(|error| if error.is(Category::FieldMissing) { Ok(None) } else { Err(error) })
}
