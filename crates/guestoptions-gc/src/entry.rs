//! Entries, held small: there are thousands, and one takes some 10 kB as parsed JSON.

use std::{
    borrow::Cow,
    hash::{DefaultHasher, Hash, Hasher},
};

use serde::Deserialize;
use serde_json::{Map, Value};
use vsphere::xml::Element;

use crate::fields::FIELDS;

/// An entry as vCenter would have it: a JSON array with a value, or null, for each of [`FIELDS`].
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Entry(Box<str>);

/// An entry that a guest has: only enough to tell whether it must change, and how.
#[derive(Debug, Clone, Deserialize)]
#[serde(from = "Map<String, Value>")]
pub struct StoredEntry {
    pub hardware_version: Option<String>,
    /// Of the fields that we know, so that a newer CRD's others cause no write.
    digest: u64,
    /// A bit for each of [`FIELDS`] that is set.
    present: u128,
}

impl Entry {
    pub fn of(descriptor: &Element) -> Self {
        Self::from_values(FIELDS.iter().map(|field| field.read(descriptor)))
    }

    fn from_values(values: impl Iterator<Item = Option<Value>>) -> Self {
        let mut values: Value = values.map(Option::unwrap_or_default).collect();
        values.sort_all_objects();
        Self(values.to_string().as_str().into())
    }

    /// Each field's name, and its value if it has one.
    pub fn fields(&self) -> impl Iterator<Item = (&'static str, Option<Value>)> {
        let values: Vec<Option<Value>> = serde_json::from_str(&self.0).unwrap_or_default();
        FIELDS.iter().map(|field| field.name).zip(values)
    }

    /// The entry with no value for these fields.
    pub(crate) fn without(&self, names: &[&str]) -> Cow<'_, Self> {
        if names.is_empty() {
            return Cow::Borrowed(self);
        }
        let values = self.fields().map(|(name, value)| value.filter(|_| !names.contains(&name)));
        Cow::Owned(Self::from_values(values))
    }

    fn digest(&self) -> u64 {
        let mut hasher = DefaultHasher::new();
        self.hash(&mut hasher);
        hasher.finish()
    }
}

impl StoredEntry {
    pub(crate) fn is_for(&self, hardware_version: &str) -> bool {
        self.hardware_version.as_deref() == Some(hardware_version)
    }

    pub fn matches(&self, entry: &Entry) -> bool {
        self.digest == entry.digest()
    }

    /// Whether the field at this index of [`FIELDS`] is set.
    pub(crate) fn has(&self, field: usize) -> bool {
        self.present & (1 << field) != 0
    }
}

impl From<Map<String, Value>> for StoredEntry {
    fn from(mut entry: Map<String, Value>) -> Self {
        let bit = |name| u128::from(entry.contains_key(name));
        let present = FIELDS.iter().rev().fold(0, |bits, field| bits << 1 | bit(field.name));
        let version = entry.get("hardwareVersion").and_then(Value::as_str);
        Self {
            hardware_version: version.filter(|version| !version.is_empty()).map(Into::into),
            digest: Entry::from_values(FIELDS.iter().map(|f| entry.remove(f.name))).digest(),
            present,
        }
    }
}

const _: () = assert!(FIELDS.len() <= u128::BITS as usize);
