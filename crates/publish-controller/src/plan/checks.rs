//! Whether a request's source and target are fit, as far as the cluster tells.

use crate::{
    api::{Library, QUOTA_CAPACITY, QUOTA_CHECK, QUOTA_MESSAGE, QUOTA_STATUS, Reason, Vm},
    snapshot::RequestView,
};

pub type Checked<T> = Result<T, (Reason, String)>;

pub fn source(view: &RequestView) -> Checked<&Vm> {
    let source = view.request.source();
    let (name, kind) = (&source.name, &source.kind);
    let is_cloned = view.library.as_deref().is_some_and(Library::is_inventory);
    match view.vm.as_deref() {
        _ if !matches!(&**kind, "" | "VirtualMachine") => Err((
            Reason::SourceVirtualMachineNotExist,
            format!("spec.source.kind is {kind}, and must be VirtualMachine"),
        )),
        None => Err((Reason::SourceVirtualMachineNotExist, format!("there is no VM named {name}"))),
        Some(vm) if vm.status.unique_id.is_empty() => Err((
            Reason::SourceVirtualMachineNotCreated,
            format!("the VM {name} has no status.uniqueID yet"),
        )),
        Some(vm) if is_cloned && vm.status.has_encrypted_disks() && vm.status.has_plain_disks() => {
            Err((
                Reason::SourceVirtualMachineUnsupportedEncryption,
                format!(
                    "only some disks of the VM {name} are encrypted, so it cannot become a template"
                ),
            ))
        }
        Some(vm) => Ok(vm),
    }
}

pub fn target(view: &RequestView) -> Checked<&Library> {
    let location = view.request.destination().location;
    let (name, kind) = (&location.name, &location.kind);
    let absent = |message| Err((Reason::TargetContentLibraryNotExist, message));
    match view.library.as_deref() {
        _ if name.is_empty() => absent("spec.target.location.name must name a library".into()),
        _ if !matches!(&**kind, "" | "ContentLibrary") => {
            absent(format!("spec.target.location.kind is {kind}, and must be ContentLibrary"))
        }
        None => absent(format!("there is no library named {name}")),
        Some(library) if !library.spec.allow_publish => Err((
            Reason::TargetContentLibraryNotWritable,
            format!("the library {name} does not allow publishing"),
        )),
        Some(library) if !library.has_known_type() => Err((
            Reason::TargetContentLibraryNotWritable,
            format!("the library {name} has the unknown type {}", library.spec.library_type),
        )),
        Some(library) if !library.is_ready() || library.spec.id.is_empty() => {
            Err((Reason::TargetContentLibraryNotReady, format!("the library {name} is not ready")))
        }
        Some(library) => Ok(library),
    }
}

/// Where the handshake with the quota checker stands.
#[derive(Debug, PartialEq, Eq)]
pub enum Quota {
    /// Or not needed.
    Passed,
    Unasked,
    Asked,
    Refused(String),
}

pub fn quota(view: &RequestView, library: &Library) -> Quota {
    let annotations = &view.request.metadata.annotations;
    match annotations.get(QUOTA_STATUS) {
        _ if !library.needs_quota_check() => Quota::Passed,
        Some(status) => {
            let why = annotations.get(QUOTA_MESSAGE).unwrap_or("no cause given");
            Quota::Refused(format!("the quota check ended with the status {status}: {why}"))
        }
        None if !annotations.contains(QUOTA_CHECK) => Quota::Unasked,
        None if annotations.contains(QUOTA_CAPACITY) => Quota::Asked,
        None => Quota::Passed,
    }
}

/// The room that a VM's template needs, as a Kubernetes quantity. Snapshots make it too high.
pub fn capacity(vm: &vsphere::Vm) -> Option<String> {
    let kinds = ["config", "nvram", "diskDescriptor", "diskExtent"];
    let copied = vm.files.iter().filter(|file| kinds.contains(&&*file.kind));
    let bytes = copied.fold(0_i64, |sum, file| sum.saturating_add(file.bytes));
    let units = ["", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei"];
    let power = (bytes > 0).then(|| bytes.trailing_zeros() / 10)?;
    Some(format!("{}{}", bytes >> (10 * power), units[power as usize]))
}
