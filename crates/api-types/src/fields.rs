//! The fields of a custom resource that a controller uses, and which of them a schema lacks.

use std::collections::BTreeMap;

use schemars::{JsonSchema, generate::SchemaSettings};
use serde::{Deserialize, de::IgnoredAny};
use serde_json::Value;

use crate::is_newer;

/// The fields that a controller reads or writes. A path joins names with dots, as in
/// `status.conditions.type`, and passes through lists without an index.
#[derive(Debug, Clone, Default)]
pub struct Fields(BTreeMap<String, Field>);

#[derive(Debug, Clone, Default)]
struct Field {
    importance: Importance,
    /// The first API version that has the field.
    since: Option<&'static str>,
}

/// What follows when a schema lacks a field.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Importance {
    /// A supported release lacks the field, so its absence is no fault.
    Optional,
    /// It is a fault, but it holds up only the work that asks for the field.
    Separable,
    /// No object of the type can be understood.
    #[default]
    Essential,
}

/// The fields that a schema lacks. A field is left out if its parent is listed.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct MissingFields(BTreeMap<String, Importance>);

/// The structure of an OpenAPI schema, without its descriptions and rules.
#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Schema {
    properties: BTreeMap<String, Schema>,
    items: Option<Box<Schema>>,
    additional_properties: Option<IgnoredAny>,
    #[serde(rename = "x-kubernetes-preserve-unknown-fields")]
    preserves_unknown_fields: bool,
}

impl Fields {
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds `path`, and every field below it that `T` has.
    #[must_use]
    pub fn of<T: JsonSchema>(mut self, path: &str) -> Self {
        let settings =
            SchemaSettings::openapi3().with(|settings| settings.inline_subschemas = true);
        self.add_all(path, settings.into_generator().into_root_schema_for::<T>().as_value());
        self
    }

    /// Adds one field.
    #[must_use]
    pub fn and(mut self, path: &str) -> Self {
        self.0.entry(path.into()).or_default();
        self
    }

    /// Makes a field, and all below it, [`Importance::Optional`] in API versions before `version`.
    #[must_use]
    pub fn since(self, version: &'static str, path: &str) -> Self {
        self.adjust(path, |field| field.since = Some(version))
    }

    /// Makes a field, and all below it, [`Importance::Optional`].
    #[must_use]
    pub fn optional(self, path: &str) -> Self {
        self.adjust(path, |field| field.importance = Importance::Optional)
    }

    /// Makes a field, and all below it, [`Importance::Separable`].
    #[must_use]
    pub fn separable(self, path: &str) -> Self {
        self.adjust(path, |field| field.importance = Importance::Separable)
    }

    /// Compares the fields with the schema of one API version.
    pub fn missing_from(&self, schema: &Schema, version: &str) -> MissingFields {
        let mut missing = BTreeMap::new();
        for (path, field) in &self.0 {
            let Some(absent) = schema.first_absent(path) else { continue };
            let is_too_old = field.since.is_some_and(|since| is_newer(since, version));
            let importance = if is_too_old { Importance::Optional } else { field.importance };
            let highest = missing.entry(absent.into()).or_insert(importance);
            *highest = importance.max(*highest);
        }
        MissingFields(missing)
    }

    fn adjust(self, path: &str, change: impl Fn(&mut Field)) -> Self {
        let mut this = self.and(path);
        this.0.iter_mut().filter(|(it, _)| is_within(it, path)).for_each(|(_, it)| change(it));
        this
    }

    fn add_all(&mut self, path: &str, schema: &Value) {
        self.0.entry(path.into()).or_default();
        for (name, inner) in schema["properties"].as_object().into_iter().flatten() {
            self.add_all(&format!("{path}.{name}"), inner);
        }
        let variants = ["allOf", "anyOf", "oneOf"].into_iter().flat_map(|it| schema[it].as_array());
        for inner in variants.flatten().chain(schema.get("items")) {
            self.add_all(path, inner);
        }
    }
}

impl Schema {
    /// The shortest start of `path` that the API server would prune.
    fn first_absent<'a>(&self, path: &'a str) -> Option<&'a str> {
        let (mut node, mut end) = (self, 0);
        for name in path.split('.') {
            // The API server passes this mark on from a list to its items.
            let mut keeps_all = node.preserves_unknown_fields;
            while let Some(items) = &node.items {
                node = items;
                keeps_all |= node.preserves_unknown_fields;
            }
            end += name.len();
            match node.properties.get(name) {
                Some(field) => node = field,
                None if keeps_all || node.additional_properties.is_some() => return None,
                None => return Some(&path[..end]),
            }
            end += 1;
        }
        None
    }
}

impl MissingFields {
    /// The missing fields that are at least this important.
    pub fn at_least(&self, importance: Importance) -> Vec<&str> {
        self.0.iter().filter(|(_, it)| **it >= importance).map(|(path, _)| &**path).collect()
    }

    /// The missing fields that are `path`, above it or below it.
    pub fn around(&self, path: &str) -> Vec<&str> {
        let paths = self.0.keys().map(String::as_str);
        paths.filter(|missing| is_within(missing, path) || is_within(path, missing)).collect()
    }
}

fn is_within(path: &str, parent: &str) -> bool {
    path.strip_prefix(parent).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::{Importance::*, *};

    #[derive(JsonSchema)]
    #[serde(rename_all = "camelCase")]
    #[expect(dead_code)]
    struct Spec {
        source: Option<Source>,
        mirrors: Vec<Source>,
        backoff_limit: Option<i64>,
    }

    #[derive(JsonSchema)]
    #[expect(dead_code)]
    struct Source {
        name: String,
    }

    fn missing(fields: &Fields, spec: &Value, version: &str) -> MissingFields {
        let schema = serde_json::from_value(json!({"properties": {"spec": spec}})).unwrap();
        fields.missing_from(&schema, version)
    }

    #[test]
    fn a_renamed_field_is_missing_at_any_depth() {
        let spec = json!({"properties": {
            "from": {"properties": {"name": {}}},
            "mirrors": {"items": {"properties": {"id": {}}}},
            "backoffLimit": {},
        }});
        let missing = missing(&Fields::new().of::<Spec>("spec"), &spec, "v1");
        assert_eq!(missing.at_least(Essential), ["spec.mirrors.name", "spec.source"]);
        assert_eq!(missing.around("spec.source.name"), ["spec.source"]);
        assert_eq!(missing.around("spec.mirrors"), ["spec.mirrors.name"]);
        assert!(missing.around("spec.sources").is_empty());
    }

    #[test]
    fn unknown_fields_are_preserved_only_until_a_known_one_prunes_again() {
        let spec = json!({
            "x-kubernetes-preserve-unknown-fields": true,
            "properties": {"source": {"type": "object"}},
        });
        let missing = missing(&Fields::new().of::<Spec>("spec"), &spec, "v1");
        assert_eq!(missing.at_least(Optional), ["spec.source.name"]);
    }

    #[test]
    fn a_field_that_older_releases_lack_is_no_fault_there() {
        let fields = Fields::new()
            .of::<Spec>("spec")
            .since("v1alpha5", "spec.backoffLimit")
            .optional("spec.mirrors")
            .separable("spec.source");
        let [old, new] = ["v1alpha4", "v1alpha5"].map(|it| missing(&fields, &json!({}), it));
        assert_eq!(old.at_least(Optional), ["spec.backoffLimit", "spec.mirrors", "spec.source"]);
        assert_eq!(old.at_least(Separable), ["spec.source"]);
        assert!(old.at_least(Essential).is_empty());
        assert_eq!(new.at_least(Essential), ["spec.backoffLimit"]);
    }
}
