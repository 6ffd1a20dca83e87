//! The deletes of versions that this process has seen, kept until the guests have been dealt with.
//!
//! A delete counts only for the guests that existed at the time. One that a restore brings later
//! has a new UID, and waits for its version. Forgetting a delete only makes its clean-up wait.

use std::{collections::BTreeMap, sync::Arc};

use crate::{
    api::{ConfigOptions, GuestOptions},
    snapshot::Deletion,
};

/// By a guest's UID, and then by hardware version.
#[derive(Default)]
pub struct Deletions(BTreeMap<String, BTreeMap<String, Deletion>>);

impl Deletions {
    pub fn of(&self, guest: &GuestOptions) -> BTreeMap<String, Deletion> {
        self.0.get(&guest.metadata.uid).cloned().unwrap_or_default()
    }

    /// Takes in a change of a version. `was_deleted` is whether the watch reported a delete.
    pub fn on_version(
        &mut self,
        old: Option<&ConfigOptions>,
        new: Option<&ConfigOptions>,
        was_deleted: bool,
        guests: &[Arc<GuestOptions>],
    ) {
        for version in old.into_iter().chain(new) {
            let how = match version.metadata.is_deleting() {
                true if version.is_orphaning() => Deletion::Orphaning,
                is_deleting if is_deleting || was_deleted => Deletion::Cascading,
                _ => continue,
            };
            let name = &version.spec.hardware_version;
            for guest in guests.iter().filter(|it| it.names(version) && is_open(it, name, how)) {
                let seen = self.0.entry(guest.metadata.uid.clone()).or_default();
                if seen.get(name) != Some(&Deletion::Orphaning) {
                    seen.insert(name.clone(), how);
                }
            }
        }
        if let Some(live) = new.filter(|version| !version.metadata.is_deleting()) {
            self.0.retain(|_, seen| {
                seen.remove(&live.spec.hardware_version);
                !seen.is_empty()
            });
        }
    }

    /// Forgets what a change of a guest has settled.
    pub fn on_guest(&mut self, old: Option<&GuestOptions>, new: Option<&GuestOptions>) {
        let Some(uid) = old.map(|guest| &guest.metadata.uid) else { return };
        let Some(mut seen) = self.0.remove(uid) else { return };
        let Some(guest) = new.filter(|guest| guest.metadata.uid == *uid) else { return };
        seen.retain(|version, how| is_open(guest, version, *how));
        if !seen.is_empty() {
            self.0.insert(uid.clone(), seen);
        }
    }
}

/// Whether the guest has yet to be annotated for an orphaning delete, or pruned for another.
fn is_open(guest: &GuestOptions, version: &str, how: Deletion) -> bool {
    !version.is_empty()
        && !guest.orphaned_from().contains(version)
        && (how == Deletion::Orphaning || guest.hardware_versions().any(|entry| entry == version))
}

#[cfg(test)]
mod tests {
    use serde_json::{from_value, json};

    use super::{Deletion::*, *};
    use crate::api::ORPHANED_FROM;

    fn version(finalizer: Option<&str>) -> ConfigOptions {
        let deleted = finalizer.map(|_| "2026-01-01T00:00:00Z");
        let meta = json!({"deletionTimestamp": deleted, "finalizers": Vec::from_iter(finalizer)});
        from_value(json!({"metadata": meta, "spec": {"hardwareVersion": "vmx-21"}})).unwrap()
    }

    fn guest(uid: &str, orphaned_from: &str) -> Arc<GuestOptions> {
        let meta = json!({"uid": uid, "annotations": {ORPHANED_FROM: orphaned_from}});
        let status = json!({"hardwareVersions": [{"hardwareVersion": "vmx-21"}]});
        from_value(json!({"metadata": meta, "status": status})).unwrap()
    }

    #[test]
    fn a_delete_counts_only_if_it_was_seen_and_only_for_the_guests_of_that_time() {
        let (mut seen, guests, live) = (Deletions::default(), [guest("1", "")], version(None));
        seen.on_version(Some(&live), None, false, &guests);
        assert!(seen.of(&guests[0]).is_empty(), "a new list lacks it");
        seen.on_version(Some(&live), None, true, &guests);
        assert_eq!(seen.of(&guests[0])["vmx-21"], Cascading);
        assert!(seen.of(&guest("restored", "")).is_empty());
        seen.on_version(None, Some(&live), false, &guests);
        assert!(seen.0.is_empty(), "the version is back");
    }

    #[test]
    fn an_orphaning_delete_is_remembered_until_the_guest_is_annotated() {
        let (mut seen, guests) = (Deletions::default(), [guest("1", "")]);
        let (orphaning, held) = (version(Some("orphan")), version(Some("other")));
        seen.on_version(Some(&orphaning), Some(&held), false, &guests);
        seen.on_version(Some(&held), None, true, &guests);
        assert_eq!(seen.of(&guests[0])["vmx-21"], Orphaning);
        seen.on_guest(Some(&guests[0]), Some(&guest("1", "vmx-21")));
        assert!(seen.0.is_empty());
    }
}
