//! Whether an object was made by a restore. A new UID does not prove that: Velero skips an object
//! that exists, and the target cluster may have an application of its own under the same names.

use api_client::Item;
use api_types::{LAST_APPLIED, Meta, Result};
use jiff::Timestamp;
use reader::RESTORE_LABEL;

const BACKUP_LABEL: &str = "velero.io/backup-name";

/// What a live object's metadata says of how it came to be.
#[derive(Debug, Clone, Default)]
pub struct Origin {
    pub uid: String,
    created: Option<Timestamp>,
    mark: Option<Mark>,
    /// Whether the mark was written after the object was created. Velero's
    /// `--existing-resource-policy=update` and `kubectl apply` both mark an object that they find.
    was_marked_later: bool,
}

#[derive(Debug, Clone)]
enum Mark {
    /// Velero's labels, with the name of the backup if they give it.
    Velero(Option<String>),
    /// `kubectl apply` was given a copy of an object that was created at this time.
    AppliedCopy(Timestamp),
}

impl Origin {
    pub fn read(item: &Item) -> Result<Self> {
        let Meta { uid, labels, creation_timestamp: created, .. } = item.meta()?;
        let (mark, map, key) = if labels.contains(RESTORE_LABEL) {
            (Mark::Velero(labels.get(BACKUP_LABEL).map(String::from)), "f:labels", RESTORE_LABEL)
        } else if let Some(copied) = item.applied_creation_time() {
            (Mark::AppliedCopy(copied), "f:annotations", LAST_APPLIED)
        } else {
            return Ok(Self { uid, created, ..Self::default() });
        };
        let (managers, key) = (item.managers()?, format!("f:{key}"));
        let markers = managers.iter().filter(|it| !it.fields["f:metadata"][map][&key].is_null());
        let was_marked_later = match markers.map(|it| it.time).min().flatten() {
            Some(marked) => Some(marked) > created,
            // Velero puts the backup's field managers in place of its own. kubectl does not.
            None => matches!(mark, Mark::AppliedCopy(_)),
        };
        Ok(Self { uid, created, mark: Some(mark), was_marked_later })
    }

    /// Why the object cannot be taken for the restored copy of an original that was created at
    /// `original`, as a clause. `since` is the user's word on when the restore began.
    pub fn doubt(
        &self,
        original: Option<Timestamp>,
        since: Option<Timestamp>,
    ) -> Option<&'static str> {
        if let Some(since) = since {
            return (self.created < Some(since)).then_some("was created before --restored-since");
        }
        Some(match &self.mark {
            _ if self.created < original => "is older than the one in the backup",
            Some(Mark::Velero(_)) if !self.was_marked_later => return None,
            Some(Mark::AppliedCopy(copied)) if original.is_none_or(|it| it == *copied) => {
                match self.was_marked_later {
                    true => "was there before the backup was applied",
                    false => return None,
                }
            }
            Some(Mark::Velero(_)) => "was there before the restore labelled it",
            _ => "has no label of a Velero restore, and was not applied from this backup",
        })
    }

    /// Whether Velero restored the two objects from different backups.
    pub fn is_of_another_backup(&self, other: &Self) -> bool {
        matches!(
            (&self.mark, &other.mark),
            (Some(Mark::Velero(Some(ours))), Some(Mark::Velero(Some(theirs)))) if ours != theirs
        )
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn time(hour: u32) -> Timestamp {
        format!("2026-01-01T{hour:02}:00:00Z").parse().unwrap()
    }

    /// An object that was created at `created`, and got this label or annotation at `marked`.
    fn origin(created: u32, marked: u32, (map, key, value): (&str, &str, String)) -> Origin {
        let fields = json!({"f:metadata": {format!("f:{map}"): {format!("f:{key}"): {}}}});
        let object: Value = json!({"metadata": {
            "creationTimestamp": time(created), map: {key: value},
            "managedFields": [{"time": time(marked), "fieldsV1": fields}],
        }});
        Origin::read(&Item::from(&object)).unwrap()
    }

    #[test]
    fn only_an_object_that_a_restore_created_counts_as_restored() {
        let velero = || ("labels", RESTORE_LABEL, "r".to_owned());
        let applied =
            |metadata| ("annotations", LAST_APPLIED, json!({"metadata": metadata}).to_string());
        let copy_of = |hour| applied(json!({"creationTimestamp": time(hour)}));
        let unmarked = || ("labels", "app", "db".to_owned());
        for (origin, since, is_restored) in [
            (origin(9, 9, velero()), None, true),
            (origin(9, 9, copy_of(5)), None, true),
            (origin(9, 9, unmarked()), None, false),
            (origin(9, 9, applied(json!({"name": "from-git"}))), None, false),
            (origin(9, 9, copy_of(6)), None, false),
            (origin(7, 9, velero()), None, false),
            (origin(7, 9, copy_of(5)), None, false),
            (origin(4, 4, velero()), None, false),
            (origin(9, 9, unmarked()), Some(time(9)), true),
            (origin(8, 8, velero()), Some(time(9)), false),
        ] {
            assert_eq!(origin.doubt(Some(time(5)), since).is_none(), is_restored, "{origin:?}");
        }
    }
}
