//! The changes to an installed CRD that the API server refuses.

use api_types::Crd;

use crate::{
    findings::{Consequence, Fault, Finding},
    remedy::Remedy,
    snapshot::Seen,
};

#[derive(Debug, Clone)]
pub enum CrdChange {
    /// It drops this version, which is still in `status.storedVersions`.
    DropsStoredVersion(String),
    /// It changes the immutable field at this path.
    Immutable(&'static str),
}

/// A finding on the installed CRD for each reason why it cannot be replaced by `new`.
pub fn refusals(installed: &Crd, new: &Crd, changes_scope: bool) -> Vec<(Seen, Finding)> {
    let stored = installed.status.iter().flat_map(|it| it.stored_versions.iter().flatten());
    let dropped = stored.filter(|version| new.version(version).is_none());
    let dropped =
        dropped.map(|it| (CrdChange::DropsStoredVersion(it.clone()), Remedy::MigrateStorage));
    let changes_kind = installed.spec.names.kind != new.spec.names.kind;
    let changed =
        [changes_scope.then_some("spec.scope"), changes_kind.then_some("spec.names.kind")];
    let changed =
        changed.into_iter().flatten().map(|it| (CrdChange::Immutable(it), Remedy::KeepCrdField));

    let crd = Seen { resource: Crd::resource(), meta: installed.metadata.clone() };
    let finding = |(change, remedy)| {
        Finding::on_object(&crd, Fault::UpgradeRefused(change), Consequence::UpgradeStops, remedy)
    };
    dropped.chain(changed).map(|it| (crd.clone(), finding(it))).collect()
}
