//! Labels and annotations.

use std::collections::BTreeMap;

use serde::{Deserialize, Deserializer, Serialize, Serializer};

/// This annotation repeats the whole object, a Secret's data included, so its value is never kept.
pub const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

type Pair = (Box<str>, Box<str>);

/// A small map of strings. A `BTreeMap` would cost half a kilobyte for its first entry.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub struct Pairs(Option<Box<[Pair]>>);

impl Pairs {
    pub fn get(&self, key: &str) -> Option<&str> {
        self.iter().find(|(name, _)| *name == key).map(|(_, value)| value)
    }

    pub fn contains(&self, key: &str) -> bool {
        self.get(key).is_some()
    }

    pub fn iter(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().flatten().map(|(key, value)| (&**key, &**value))
    }

    /// Whether the object has no such map at all, which a JSON Patch must know.
    pub fn is_absent(&self) -> bool {
        self.0.is_none()
    }

    /// Forgets the other keys, to save memory. Patches made from the result are still right.
    pub fn retain(&mut self, keep: impl Fn(&str) -> bool) {
        let kept = |pairs: Box<[Pair]>| pairs.into_iter().filter(|(key, _)| keep(key)).collect();
        self.0 = self.0.take().map(kept);
    }
}

impl<K: Into<Box<str>>, V: Into<Box<str>>> FromIterator<(K, V)> for Pairs {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(pairs: I) -> Self {
        let pair = |(key, value): (K, V)| match key.into() {
            key if &*key == LAST_APPLIED => (key, "".into()),
            key => (key, value.into()),
        };
        let pairs: Box<[Pair]> = pairs.into_iter().map(pair).collect();
        Self((!pairs.is_empty()).then_some(pairs))
    }
}

impl<'de> Deserialize<'de> for Pairs {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let map = Option::<BTreeMap<String, String>>::deserialize(deserializer)?;
        Ok(map.into_iter().flatten().collect())
    }
}

impl Serialize for Pairs {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.iter())
    }
}
