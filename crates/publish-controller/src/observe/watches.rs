//! Which change wakes which keys.

use api_client::{Cache, Change, Need, Task};
use api_types::{Meta, Object};
use common::Mode;

use super::{Caches, Observer, ages};
use crate::{
    Key,
    api::{By, Group, Image, Item, Library, Phase, Request, Vm, VmGroup},
    metrics::METRICS,
};

impl Observer {
    pub(super) fn watch(&self) -> Vec<Task> {
        let Caches { requests, groups, images, items, vms, vm_groups, libraries } = &self.caches;
        let (deleted, caches) = (self.deleted.clone(), self.caches.clone());
        let follow = move |change: &Change<'_, Request>| deleted.follow_request(&caches, change);
        let mut tasks = self.subjects(
            requests,
            "request",
            Need::Required,
            Request::phase,
            Caches::family,
            follow,
        );
        if self.settings.mode == Mode::Uninstall {
            return tasks;
        }
        // VM Operator has no groups before v1alpha5, so nothing waits for those types.
        let deleted = self.deleted.clone();
        let follow = move |change: &Change<'_, Group>| deleted.follow_group(change);
        let keys = |_: &Caches, group: &Group| vec![Key::Group(group.metadata.key())];
        tasks.extend(self.subjects(groups, "group", Need::Expected, Group::phase, keys, follow));

        let calls = self.vcenter.as_ref().map(|vcenter| vcenter.calls.clone());
        self.surroundings(
            images,
            Need::Required,
            |_, _| false,
            move |caches, image: &Image| {
                let namespace = &image.metadata.namespace;
                let named = caches.requests_by(By::ItemName(image.item_name()), namespace);
                let makers =
                    calls.iter().zip(image.item_id()).flat_map(|(calls, id)| calls.makers(id));
                named
                    .iter()
                    .flat_map(|r| caches.family(r))
                    .chain(makers.map(Key::Request))
                    .collect()
            },
        );
        self.surroundings(
            items,
            Need::Required,
            |a, b| (a.library(), a.made()) == (b.library(), b.made()),
            |caches, item: &Item| {
                let torn = caches.requests_by(By::Torn, &item.metadata.namespace);
                torn.iter().flat_map(|request| caches.family(request)).collect()
            },
        );
        self.context.spawn(ages::keep_timing(self.caches.clone(), self.settings.clone()));
        if !self.settings.standalone {
            return tasks;
        }

        self.surroundings(
            vms,
            Need::Required,
            |a, b| a.status == b.status,
            |caches, vm: &Vm| waiting(caches, By::Vm(&vm.metadata.name), &vm.metadata),
        );
        self.surroundings(
            libraries,
            Need::Required,
            |_, _| false,
            |caches, library: &Library| {
                let meta = &library.metadata;
                let groups = caches.groups_by(By::Unstarted, &meta.namespace);
                [waiting(caches, By::Library(&meta.name), meta), groups].concat()
            },
        );
        self.surroundings(
            vm_groups,
            Need::Expected,
            |_, _| false,
            |caches, group: &VmGroup| caches.groups_by(By::Unstarted, &group.metadata.namespace),
        );
        tasks
    }

    /// Watches requests or groups. A standby also counts their phases, and looks out for a rival.
    fn subjects<T: Object>(
        &self,
        cache: &Cache<T>,
        kind: &'static str,
        need: Need,
        phase: fn(&T) -> Phase,
        keys: fn(&Caches, &T) -> Vec<Key>,
        follow: impl Fn(&Change<'_, T>) + Send + Sync + 'static,
    ) -> Vec<Task> {
        METRICS.declare(kind);
        let (context, caches, own) = (self.context.clone(), self.caches.clone(), cache.clone());
        let (settings, rival) = (self.settings.clone(), self.rival.clone());
        cache.start(&self.context.cluster, &self.context.sources, need, move |change| {
            follow(&change);
            let Change::Object { name, old, new, .. } = change else {
                return context.queue.extend(caches.keys());
            };
            let counted = |object: Option<&T>| {
                object.filter(|object| settings.scope.contains(object.meta())).map(phase)
            };
            METRICS.moved(kind, counted(old), counted(new), context.is_leader());
            if settings.standalone && own.is_listed() {
                rival.notice(&settings.scope, old.map(T::meta), new.map(T::meta));
            }
            if context.queue.is_open() {
                // An object that will not parse is known only by its name.
                let key = if kind == "group" { Key::Group } else { Key::Request };
                context.queue.add(key(name.clone()));
                context.queue.extend(change.objects().flat_map(|object| keys(&caches, object)));
            }
        })
    }

    /// Watches a type that is only read. A change after which it is the `same` wakes nothing.
    fn surroundings<T: Object>(
        &self,
        cache: &Cache<T>,
        need: Need,
        same: fn(&T, &T) -> bool,
        keys: impl Fn(&Caches, &T) -> Vec<Key> + Send + Sync + 'static,
    ) {
        let caches = self.caches.clone();
        self.context.watch_as(need, cache, move |change| match change {
            Change::Health => caches.keys(),
            Change::Object { old: Some(old), new: Some(new), .. } if same(old, new) => Vec::new(),
            _ => change.objects().flat_map(|object| keys(&caches, object)).collect(),
        });
    }
}

fn waiting(caches: &Caches, by: By<'_>, on: &Meta) -> Vec<Key> {
    let requests = caches.requests_by(by, &on.namespace);
    requests.iter().map(|request| Key::Request(request.metadata.key())).collect()
}
