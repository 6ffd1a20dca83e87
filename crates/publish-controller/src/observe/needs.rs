//! The privileges that publishing takes in vCenter, as far as the cluster names their objects.

use std::collections::BTreeMap;

use vsphere::{MoRef, Need, Needs};

use super::Caches;

const CAPTURE: &str = "VApp.Export";
const CLONE: &str = "VirtualMachine.Provisioning.CreateTemplateFromVM";
const IN_FOLDER: &str = "VirtualMachine.Inventory.CreateFromExisting";
const IN_LIBRARY: [&str; 2] = ["ContentLibrary.AddLibraryItem", "ContentLibrary.UpdateLibraryItem"];

/// A namespace's VMs share a folder, so one VM stands for them all. vCenter cannot be asked about a
/// content library. With no library to publish to, it is taken that one of those is to come.
pub fn of(caches: &Caches) -> Needs {
    let mut libraries = caches.libraries.list("").unwrap_or_default();
    libraries.retain(|library| library.spec.allow_publish && !library.spec.id.is_empty());
    let mut on_objects = BTreeMap::<_, Vec<_>>::new();
    let mut anywhere = Vec::new();
    if libraries.is_empty() {
        anywhere.push(CAPTURE);
    }
    if libraries.is_empty() || libraries.iter().any(|library| !library.is_inventory()) {
        anywhere.extend(IN_LIBRARY);
    }
    for library in &libraries {
        let on_vm = if library.is_inventory() { CLONE } else { CAPTURE };
        let vms = caches.vms.list(&library.metadata.namespace).unwrap_or_default();
        match vms.iter().map(|vm| &vm.status.unique_id).find(|id| !id.is_empty()) {
            Some(id) => on_objects.entry(("VirtualMachine", id.clone())).or_default().push(on_vm),
            None => anywhere.push(on_vm),
        }
        if library.is_inventory() {
            on_objects.entry(("Folder", library.spec.id.clone())).or_default().push(IN_FOLDER);
        }
    }
    let on_objects =
        on_objects.into_iter().map(|((kind, id), all)| (Some(MoRef::new(kind, &id)), all));
    let need = |(on, mut privileges): (_, Vec<_>)| {
        privileges.push("System.Read");
        privileges.sort_unstable();
        privileges.dedup();
        Need { on, privileges }
    };
    let anywhere = (!anywhere.is_empty()).then_some((None, anywhere));
    Needs {
        libraries: true,
        privileges: anywhere.into_iter().chain(on_objects).map(need).collect(),
    }
}
