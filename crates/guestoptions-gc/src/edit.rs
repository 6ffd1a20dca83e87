//! The status patches that plans send. Each is empty if there is nothing to change, and leaves
//! alone the fields, entries and conditions that it does not know (safety rule 4). A field that
//! the CRD is `lacking` is left out: the API server would drop it, and the write would never end.

use api_types::Condition;
use common::Patch;
use jiff::Timestamp;
use serde_json::{Value, json};

use crate::{
    answer::Offer,
    api::{ConfigOptions, GuestStatus, READY, StoredEntry, Summary},
    entry::Entry,
};

const ENTRIES: &str = "/status/hardwareVersions";
const CONDITIONS: &str = "/status/conditions";

/// Brings a guest's names and entries into line with the offers, and removes `stale` entries.
pub fn guest_status(
    status: Option<&GuestStatus>,
    names: Option<&Offer>,
    offers: &[(&str, &Offer)],
    stale: &[&str],
    lacking: &[&str],
) -> Patch {
    let (mut patch, none) = (Patch::new(), GuestStatus::default());
    let GuestStatus { full_name, family, hardware_versions: entries } = status.unwrap_or(&none);
    if let Some(names) = names {
        let both = [("fullName", full_name, &names.full_name), ("family", family, &names.family)];
        for (field, stored, wanted) in both {
            if stored != wanted && !lacking.contains(&field) {
                patch = patch.set(&format!("/status/{field}"), wanted);
            }
        }
    }
    for &(version, offer) in offers {
        let entry = &*offer.entry.without(lacking);
        patch = match entries.iter().position(|stored| stored.is_for(version)) {
            None => patch.append(ENTRIES, entries.is_empty(), whole(version, entry)),
            Some(index) if entries[index].matches(entry) => patch,
            Some(index) => update(patch, index, &entries[index], entry),
        };
    }
    let is_stale = |entry: &StoredEntry| stale.iter().any(|version| entry.is_for(version));
    within_status(status.is_some(), patch.remove_items(ENTRIES, entries, is_stale))
}

fn whole(version: &str, entry: &Entry) -> Value {
    let fields = entry.fields().filter_map(|(name, value)| Some((name, value?)));
    [("hardwareVersion", version.into())].into_iter().chain(fields).collect()
}

fn update(patch: Patch, index: usize, stored: &StoredEntry, entry: &Entry) -> Patch {
    entry.fields().enumerate().fold(patch, |patch, (field, (name, value))| {
        let path = format!("{ENTRIES}/{index}/{name}");
        match value {
            Some(value) => patch.set(&path, value),
            None if stored.has(field) => patch.remove(&path),
            None => patch,
        }
    })
}

/// Sets a version's `Ready` condition and, if there is an answer, all that goes with it.
pub fn version_status(
    options: &ConfigOptions,
    (is_ready, reason, message): (bool, &str, &str),
    answer: Option<&Summary>,
    lacking: &[&str],
    now: Timestamp,
) -> Patch {
    let (mut patch, stored) = (Patch::new(), options.status.clone().unwrap_or_default());
    let generation = options.metadata.generation;
    let fields = |summary: &Summary| {
        let mut fields = json!(summary).as_object().cloned().unwrap_or_default();
        fields.retain(|field, _| !lacking.contains(&&**field));
        fields
    };
    if let Some(wanted) = answer.map(fields)
        && (wanted != fields(&stored.summary) || stored.observed_generation != Some(generation))
    {
        for (field, value) in wanted {
            patch = patch.set(&format!("/status/{field}"), value);
        }
        patch = patch.set("/status/observedGeneration", generation);
    }
    let mut conditions = stored.conditions.clone();
    Condition::set(&mut conditions, READY, is_ready, reason, message, Condition::time(now));
    for (index, condition) in conditions.iter().enumerate() {
        patch = match stored.conditions.get(index) {
            None => patch.append(CONDITIONS, stored.conditions.is_empty(), condition),
            Some(before) if before == condition => patch,
            Some(_) => patch.replace(&format!("{CONDITIONS}/{index}"), condition),
        };
    }
    within_status(options.status.is_some(), patch)
}

fn within_status(has_status: bool, patch: Patch) -> Patch {
    match has_status || patch.is_empty() {
        true => patch,
        false => Patch::new().set("/status", json!({})).then(patch),
    }
}
