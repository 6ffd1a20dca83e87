//! The objects of one run, in a form that compares between runs.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use crate::{Call, Client, Kind, Object, Propagation, Verb};

/// The objects that are there at one moment, by `Kind namespace/name`.
pub type Objects = BTreeMap<String, Value>;

/// What is left out when one run is compared with another.
#[derive(Clone)]
pub struct Blur {
    pub namespace: String,
    /// Whether numbers, hashes and UUIDs differ too.
    pub numbers: bool,
    /// The calls that count as one.
    pub alike: fn(&Call) -> bool,
}

impl Blur {
    pub fn text(&self, text: &str) -> String {
        let is_number = |word: &str| {
            let is_hex = word.chars().all(|c| c.is_ascii_hexdigit());
            self.numbers
                && is_hex
                && (word.len() > 3 || word.contains(|c: char| c.is_ascii_digit()))
        };
        let text = text.replace(&self.namespace, "NS");
        let words = text.split_inclusive(|c: char| !c.is_ascii_alphanumeric()).map(|piece| {
            let word = piece.trim_end_matches(|c: char| !c.is_ascii_alphanumeric());
            if is_number(word) { piece.replacen(word, "#", 1) } else { piece.to_owned() }
        });
        words.collect()
    }
}

/// The objects of one kind in one namespace, or cluster-wide if that is empty.
pub struct Observed {
    pub kind: Kind<'static>,
    pub namespace: String,
    /// The plural.
    pub resource: String,
}

impl Observed {
    pub fn new(client: &Client, kind: Kind<'static>, namespace: &str) -> Self {
        Self { kind, namespace: namespace.to_owned(), resource: client.plural(kind) }
    }

    /// Its CRD, if it has one.
    pub fn crd(&self) -> Option<Value> {
        let (group, _) = self.kind.0.split_once('/')?;
        Some(Kind::CRD.named("", &format!("{}.{group}", self.resource)))
    }
}

/// What is there now, without what rightly differs between runs: UIDs, times, failed attempts, the
/// order of lists, and the names of namespaces. A UID becomes whether its object is there.
pub fn read(client: &Client, observed: &[Observed], blur: &Blur) -> Objects {
    let lists: Vec<_> = observed.iter().map(|of| client.list(of.kind, &of.namespace)).collect();
    let uids: BTreeSet<_> = lists.iter().flatten().map(Object::uid).collect();
    let mut objects = Objects::new();
    for (place, (of, list)) in observed.iter().zip(&lists).enumerate() {
        for object in list {
            let mut plain = object.clone().with(json!({"metadata": {"namespace": null}}));
            scrub(&mut plain, &uids, blur);
            let title = format!("{} {place}/{}", of.kind.1, plain.name());
            assert!(objects.insert(title, plain).is_none(), "{} has a double", object.title());
        }
    }
    objects
}

fn scrub(value: &mut Value, uids: &BTreeSet<&str>, blur: &Blur) {
    const COUNTS: [&str; 5] =
        ["resourceVersion", "generation", "observedGeneration", "managedFields", "attempts"];
    match value {
        // Only the values of a map by UID compare between runs.
        Value::Object(fields) if !fields.is_empty() && fields.keys().all(|key| is_uid(key)) => {
            *value = std::mem::take(fields).into_values().collect();
            scrub(value, uids, blur);
        }
        Value::Object(fields) => {
            fields.retain(|name, _| !COUNTS.contains(&name.as_str()));
            for (name, field) in fields {
                match name.as_str() {
                    "uid" => *field = json!(field.as_str().is_some_and(|uid| uids.contains(uid))),
                    _ if name.ends_with("Time") || name.ends_with("Timestamp") => *field = json!(0),
                    _ => scrub(field, uids, blur),
                }
            }
        }
        Value::Array(items) => {
            items.retain(|item| item["type"] != "kinship.dev/Attempts");
            items.iter_mut().for_each(|item| scrub(item, uids, blur));
            items.sort_by_cached_key(Value::to_string);
        }
        Value::String(text) => *text = blur.text(text),
        _ => {}
    }
}

fn is_uid(text: &str) -> bool {
    text.len() == 36 && text.chars().all(|c| c == '-' || c.is_ascii_hexdigit())
}

/// How `actual` differs from `expected`; empty if it does not.
pub fn difference(expected: &Objects, actual: &Objects) -> String {
    let titles: BTreeSet<_> = expected.keys().chain(actual.keys()).collect();
    let lines = titles.into_iter().map(|title| match (expected.get(title), actual.get(title)) {
        (Some(expected), Some(actual)) if expected == actual => String::new(),
        (Some(expected), Some(actual)) => {
            format!("{title} differs\n    clean: {expected}\n    found: {actual}\n")
        }
        (Some(_), None) => format!("{title} is missing\n"),
        (None, _) => format!("{title} should not be there\n"),
    });
    lines.collect()
}

/// Deletes an object at once, whatever finalizers it has.
pub fn erase(client: &Client, object: &Value) {
    let _ = client.attempt(Verb::Delete(Propagation::Background), object);
    if !object.finalizers().is_empty() {
        let _ = client.attempt(Verb::Merge(json!({"metadata": {"finalizers": null}})), object);
    }
}

/// An object as a create would take it again.
pub fn unborn(object: Value) -> Value {
    let assigned = ["uid", "resourceVersion", "creationTimestamp", "generation", "managedFields"];
    object.with(json!({"metadata": Value::from_iter(assigned.map(|field| (field, Value::Null)))}))
}

/// The resourceVersion of an object or a list.
pub fn revision(object: &Value) -> u64 {
    object.text("/metadata/resourceVersion").parse().unwrap_or_default()
}
