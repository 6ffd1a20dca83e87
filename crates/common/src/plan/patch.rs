//! JSON Patches that touch only what they name (safety rule 4).

use api_types::{Error, Meta, OwnerRef, Result, text::pointer_part};
use serde::Serialize;
use serde_json::{Value, json};

const FINALIZERS: &str = "/metadata/finalizers";
const OWNERS: &str = "/metadata/ownerReferences";
const ANNOTATIONS: &str = "/metadata/annotations";

/// List indices are safe here, because the write path pins every patch to a resourceVersion.
/// They refer to the `Meta` that is passed in, so remove from one list only once, and last.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize)]
#[must_use]
pub struct Patch(Vec<Value>);

impl Patch {
    pub fn new() -> Self {
        Self::default()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Sets a key of an object, or inserts into a list (`/-` appends).
    pub fn set(self, path: &str, value: impl Serialize) -> Self {
        self.push(json!({"op": "add", "path": path, "value": value}))
    }

    /// Replaces a key or list item that is there.
    pub fn replace(self, path: &str, value: impl Serialize) -> Self {
        self.push(json!({"op": "replace", "path": path, "value": value}))
    }

    pub fn remove(self, path: &str) -> Self {
        self.push(json!({"op": "remove", "path": path}))
    }

    /// Removes the items that `unwanted` picks from the list at `path`, whose content is `items`.
    pub fn remove_items<T>(self, path: &str, items: &[T], unwanted: impl Fn(&T) -> bool) -> Self {
        let picked = items.iter().enumerate().rev().filter(|(_, item)| unwanted(item));
        picked.fold(self, |patch, (index, _)| patch.remove(&format!("{path}/{index}")))
    }

    /// Appends to the list at `path`, which is made first if the object has none.
    pub fn append(self, path: &str, is_absent: bool, value: impl Serialize) -> Self {
        self.make(path, is_absent, json!([])).set(&format!("{path}/-"), value)
    }

    pub fn then(self, next: Self) -> Self {
        next.0.into_iter().fold(self, |patch, op| {
            let is_container = [FINALIZERS, OWNERS, ANNOTATIONS].iter().any(|p| op["path"] == *p);
            if is_container && patch.0.contains(&op) { patch } else { patch.push(op) }
        })
    }

    pub fn add_finalizer(self, meta: &Meta, name: &str) -> Self {
        if meta.has_finalizer(name) {
            self
        } else {
            self.append(FINALIZERS, meta.finalizers.is_empty(), name)
        }
    }

    pub fn remove_finalizers(self, meta: &Meta, unwanted: impl Fn(&str) -> bool) -> Self {
        self.remove_items(FINALIZERS, &meta.finalizers, |name| unwanted(name))
    }

    pub fn add_owner(self, meta: &Meta, owner: &OwnerRef) -> Self {
        self.append(OWNERS, meta.owner_references.is_empty(), owner)
    }

    /// Changes the fields in which `new` differs from the reference at `index`. Its flags stay.
    pub fn retarget_owner(self, meta: &Meta, index: usize, new: &OwnerRef) -> Self {
        let Some(old) = meta.owner_references.get(index) else { return self };
        let fields = [
            ("apiVersion", &old.api_version, &new.api_version),
            ("kind", &old.kind, &new.kind),
            ("name", &old.name, &new.name),
            ("uid", &old.uid, &new.uid),
        ];
        let changed = fields.into_iter().filter(|(_, old, new)| old != new);
        changed.fold(self, |patch, (field, _, new)| {
            patch.replace(&format!("{OWNERS}/{index}/{field}"), new)
        })
    }

    pub fn remove_owners(self, meta: &Meta, unwanted: impl Fn(&OwnerRef) -> bool) -> Self {
        self.remove_items(OWNERS, &meta.owner_references, unwanted)
    }

    pub fn annotate(self, meta: &Meta, key: &str, value: &str) -> Self {
        if meta.annotations.get(key) == Some(value) {
            return self;
        }
        let path = format!("{ANNOTATIONS}/{}", pointer_part(key));
        self.make(ANNOTATIONS, meta.annotations.is_absent(), json!({})).set(&path, value)
    }

    pub fn unannotate(self, meta: &Meta, key: &str) -> Self {
        let path = format!("{ANNOTATIONS}/{}", pointer_part(key));
        if meta.annotations.contains(key) { self.remove(&path) } else { self }
    }

    /// Applies the patch as the API server would. For tests of plans.
    pub fn apply(&self, object: &mut Value) -> Result<()> {
        let bad = |error: &dyn std::error::Error| Error::from_chain("BadPatch", error);
        let ops: json_patch::Patch = serde_json::from_value(json!(self)).map_err(|e| bad(&e))?;
        json_patch::patch(object, &ops).map_err(|error| bad(&error))
    }

    /// The body of its request. Safety rule 3: the server refuses it unless the object is still
    /// the one we saw.
    pub(crate) fn pinned(&self, uid: &str, resource_version: &str) -> String {
        let test = json!({"op": "test", "path": "/metadata/uid", "value": uid});
        let pin = Self::new().push(test).replace("/metadata/resourceVersion", resource_version);
        // No copy of the operations is made: they can hold thousands of small values.
        let operations = Vec::from_iter(pin.0.iter().chain(&self.0));
        serde_json::to_string(&operations).expect("JSON values can be printed")
    }

    fn make(self, path: &str, is_absent: bool, empty: Value) -> Self {
        let op = json!({"op": "add", "path": path, "value": empty});
        if is_absent && !self.0.contains(&op) { self.push(op) } else { self }
    }

    fn push(mut self, op: Value) -> Self {
        self.0.push(op);
        self
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn patched(mut object: Value, patch: impl Fn(&Meta) -> Patch) -> Value {
        patch(&Meta::of(&object).unwrap()).apply(&mut object).unwrap();
        object["metadata"].take()
    }

    #[test]
    fn what_is_not_ours_survives() {
        let object = json!({"metadata": {
            "finalizers": ["ours", "theirs", "ours"],
            "ownerReferences": [{"apiVersion": "a/v1", "uid": "1", "controller": true, "new": 1}],
        }});
        let metadata = patched(object, |meta| {
            let new = OwnerRef { api_version: "a/v2".into(), ..meta.owner_references[0].clone() };
            Patch::new()
                .remove_finalizers(meta, |name| name == "ours")
                .retarget_owner(meta, 0, &new)
        });
        let owner = json!({"apiVersion": "a/v2", "uid": "1", "controller": true, "new": 1});
        assert_eq!(metadata, json!({"finalizers": ["theirs"], "ownerReferences": [owner]}));
    }

    #[test]
    fn a_missing_list_or_map_is_made_once() {
        let metadata = patched(json!({"metadata": {}}), |meta| {
            let half = |name| Patch::new().add_finalizer(meta, name).annotate(meta, name, "x");
            half("a/b").then(half("c")).add_finalizer(meta, "d")
        });
        let annotations = json!({"a/b": "x", "c": "x"});
        assert_eq!(metadata, json!({"finalizers": ["a/b", "c", "d"], "annotations": annotations}));
    }
}
