//! The changes to an installed CRD that the API server refuses.

use vocabulary::{Crd, Meta, OwnerRef};

use crate::{
    findings::{Code, Diagnostic},
    snapshot::Seen,
};

/// A finding on the installed CRD for each reason why it cannot be replaced by `new`.
pub fn refusals(installed: &Crd, new: &Crd, changes_scope: bool) -> Vec<(Seen, Diagnostic)> {
    const MIGRATE: &str = "first migrate the stored objects to a version that stays, and take the old one out of status.storedVersions; or keep it in spec.versions with `served: false`";
    const KEEP: &str =
        "keep the installed value: deleting the CRD to change it deletes all of its objects";
    let stored = installed.status.iter().flat_map(|it| it.stored_versions.iter().flatten());
    let dropped = stored.filter(|version| new.version(version).is_none()).map(|version| {
        (format!("the new CRD drops {version}, which is still in status.storedVersions"), MIGRATE)
    });
    let changes_kind = installed.spec.names.kind != new.spec.names.kind;
    let changed = [("spec.scope", changes_scope), ("spec.names.kind", changes_kind)];
    let changed = changed.into_iter().filter(|(_, is_changed)| *is_changed);
    let changed = changed
        .map(|(field, _)| (format!("the new CRD changes {field}, which is immutable"), KEEP));

    let crd = Seen { resource: Crd::resource(), meta: Meta::clone(&installed.metadata) };
    let finding = |(message, remedy)| Diagnostic {
        code: Code::UpgradeRefused,
        reference: OwnerRef::to(&crd.resource, &crd.meta),
        message,
        consequence: "the API server refuses this CRD, and the upgrade stops half done",
        remedy,
    };
    dropped.chain(changed).map(|it| (crd.clone(), finding(it))).collect()
}
