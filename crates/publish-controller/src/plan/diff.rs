//! The patch that turns one status into another.

use api_types::text::pointer_part;
use common::Patch;
use serde_json::{Value, json};

/// A status as the API server keeps it, with no nulls.
pub fn document(status: &impl serde::Serialize) -> Value {
    let mut document = json!(status);
    if let Some(fields) = document.as_object_mut() {
        fields.retain(|_, value| !value.is_null());
    }
    document
}

/// Patches only what differs, so that fields which our types lack survive (safety rule 4).
pub fn difference(mut patch: Patch, path: &str, old: &Value, new: &Value) -> Patch {
    match (old, new) {
        _ if old == new => patch,
        (Value::Object(old), Value::Object(new)) => {
            let at = |key: &str| format!("{path}/{}", pointer_part(key));
            for (key, value) in new {
                patch = difference(patch, &at(key), old.get(key).unwrap_or(&Value::Null), value);
            }
            old.keys()
                .filter(|key| !new.contains_key(*key))
                .fold(patch, |p, key| p.remove(&at(key)))
        }
        (Value::Array(old), Value::Array(new)) => {
            for (index, value) in new.iter().enumerate() {
                let before = old.get(index).unwrap_or(&Value::Null);
                patch = difference(patch, &format!("{path}/{index}"), before, value);
            }
            (new.len()..old.len())
                .rev()
                .fold(patch, |p, index| p.remove(&format!("{path}/{index}")))
        }
        // Our lists hold only objects, so this never inserts in the middle of one.
        _ => patch.set(path, new),
    }
}
