//! The wording of what `delete-guard` refuses.

use ownership::protection::{Deletes, PROTECT, ProtectedName};

use super::list;

/// A clause about an object that has the label.
pub(crate) fn labelled() -> String {
    format!("delete-guard protects it, as it has the label {PROTECT}")
}

/// A clause about an object that has a lien.
pub(crate) fn lien(protected: &[ProtectedName]) -> String {
    format!(
        "delete-guard refuses to delete it, as that would take the protected {}",
        list(protected)
    )
}

/// What a user can do whose delete is refused, with no full stop.
pub(crate) fn way_out(lien: Option<Deletes>) -> String {
    let unlabel = format!("If the protected objects may go, first remove their label {PROTECT}");
    match lien {
        Some(Deletes::Cascading) => format!("With --cascade=orphan they stay. {unlabel}"),
        Some(Deletes::Foreground) => format!("With --cascade=background they stay. {unlabel}"),
        Some(Deletes::Any) | None => unlabel,
    }
}
