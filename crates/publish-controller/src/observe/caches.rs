//! The watched types, and the look-ups that cross them.

use std::sync::Arc;

use api_client::Cache;
use api_types::{Kind, Name, Object, Result};
use common::Mode;

use crate::{
    Key,
    api::{
        By, GROUP_KIND, Group, Image, Item, Library, Request, Vm, VmGroup, fields, registry_kind,
        vm_operator_kind,
    },
    settings::Settings,
    snapshot::Namesake,
};

/// None of them uses the selector, so that out of scope is never taken for gone.
#[derive(Clone)]
pub struct Caches {
    pub requests: Cache<Request>,
    pub groups: Cache<Group>,
    pub images: Cache<Image>,
    pub items: Cache<Item>,
    pub vms: Cache<Vm>,
    pub vm_groups: Cache<VmGroup>,
    pub libraries: Cache<Library>,
}

impl Caches {
    pub fn new(settings: &Settings) -> Self {
        fn cache<T: Object>(kind: Kind, settings: &Settings) -> Cache<T> {
            Cache::new(kind).namespaces(&settings.scope.namespaces)
        }
        /// A deleted request loses our finalizer even if this type's CRD has gone first.
        fn dispensable<T: Object>(kind: Kind, plural: &str, settings: &Settings) -> Cache<T> {
            let cache = cache(kind, settings);
            if settings.standalone {
                cache.may_be_uninstalled(plural, settings.mode.uninstall_grace())
            } else {
                cache
            }
        }
        let requests = cache(vm_operator_kind("VirtualMachinePublishRequest"), settings);
        let images = vm_operator_kind("VirtualMachineImage");
        let (items, libraries) =
            (registry_kind("ContentLibraryItem"), registry_kind("ContentLibrary"));
        let (vms, vm_groups) =
            (vm_operator_kind("VirtualMachine"), vm_operator_kind("VirtualMachineGroup"));
        Self {
            requests: match settings.mode {
                // `uninstall` uses only the metadata.
                Mode::Uninstall => requests,
                Mode::Run | Mode::Plan => requests.reads(fields::request(settings.standalone)),
            },
            groups: cache(vm_operator_kind(GROUP_KIND), settings).reads(fields::group()),
            images: dispensable(images, "virtualmachineimages", settings).reads(fields::image()),
            items: dispensable(items, "contentlibraryitems", settings).reads(fields::item()),
            vms: dispensable(vms, "virtualmachines", settings).reads(fields::vm()),
            vm_groups: cache(vm_groups, settings).reads(fields::vm_group()),
            libraries: dispensable(libraries, "contentlibraries", settings)
                .reads(fields::library()),
        }
    }

    pub fn keys(&self) -> Vec<Key> {
        let groups = self.groups.names().into_iter().map(Key::Group);
        self.requests.names().into_iter().map(Key::Request).chain(groups).collect()
    }

    /// The images that have a request's item name, and lead to its library.
    pub fn namesakes(&self, request: &Request) -> Result<Vec<Namesake>> {
        let (namespace, target) = (&request.metadata.namespace, request.destination());
        let mut names = Vec::new();
        for image in self.images.indexed(&By::ItemName(&target.item.name).within(namespace))? {
            let Some(provider) = image.provider() else { continue };
            let item = self.items.get(&Name::new(namespace, provider))?;
            if let Some(item) = item.filter(|item| item.library() == Some(&target.location.name)) {
                let name = image.metadata.name.clone();
                let naming = self.requests.indexed(&By::Image(&name).within(namespace))?;
                let other = naming.iter().find(|other| other.metadata.uid != request.metadata.uid);
                names.push(Namesake {
                    name,
                    made: item.made(),
                    created: image.metadata.creation_timestamp,
                    named_by: other.map(|other| other.metadata.name.clone()),
                });
            }
        }
        Ok(names)
    }

    pub fn image_of(&self, namespace: &str, item: &str) -> Result<Option<Arc<Image>>> {
        Ok(self.images.indexed(&By::ItemId(item).within(namespace))?.into_iter().next())
    }

    /// The requests with this index key. Before the first list there are none to wake.
    pub fn requests_by(&self, by: By<'_>, namespace: &str) -> Vec<Arc<Request>> {
        self.requests.indexed(&by.within(namespace)).unwrap_or_default()
    }

    pub fn groups_by(&self, by: By<'_>, namespace: &str) -> Vec<Key> {
        let groups = self.groups.indexed(&by.within(namespace)).unwrap_or_default();
        groups.iter().map(|group| Key::Group(group.metadata.key())).collect()
    }

    /// A request's own key, and those of the groups that made it, own it or name it.
    pub fn family(&self, request: &Request) -> Vec<Key> {
        let meta = &request.metadata;
        let owners = request.groups().map(|(_, group)| &*group.name).chain(request.made_by());
        let owners = owners.map(|group| Name::new(&meta.namespace, group));
        let mut keys = vec![Key::Request(meta.key())];
        if self.groups.is_listed() {
            keys.extend(owners.map(Key::Group));
        }
        keys.extend(self.groups_by(By::Child(&meta.name), &meta.namespace));
        keys
    }
}
