//! Each chart's values, with their defaults.

use harness::{Build, Chart, Object, Value, json, yaml};

use super::{Promises, assert_kept, leaves, released_charts};

fn read(chart: &Chart, file: &str) -> Value {
    let text = std::fs::read_to_string(chart.folder().join(file)).unwrap();
    yaml::documents(&text).unwrap().remove(0)
}

/// The path of each value that a schema takes, and each of its choices.
fn taken(path: &str, schema: &Value) -> Vec<String> {
    let mut lines = vec![path.to_owned()];
    lines.extend(schema.items("/enum").iter().map(|choice| format!("{path}: takes {choice}")));
    for (key, field) in schema["properties"].as_object().into_iter().flatten() {
        lines.extend(taken(&format!("{path}.{key}"), field));
    }
    lines
}

fn promised(build: Build) -> Promises {
    let mut promises = Promises::new();
    for chart in released_charts().map(|chart| Chart { build, ..chart }) {
        let (values, root) = (read(&chart, "values.yaml"), format!("{} ", chart.controller));
        let defaults = leaves(&root, &values).into_iter();
        promises.extend(defaults.map(|(path, value)| format!("{path}: default {value}")));
        promises.extend(taken(&root, &read(&chart, "values.schema.json")).split_off(1));
    }
    promises
}

/// A patch that takes out each of these values which the release did not have.
fn without_new(path: &str, values: &Value, released: &Promises) -> Value {
    let fields = values.as_object().into_iter().flatten().filter_map(|(key, value)| {
        let path = format!("{path}.{key}");
        if !released.iter().any(|promise| promise.starts_with(&path)) {
            return Some((key.clone(), Value::Null));
        }
        let inner = without_new(&path, value, released);
        (inner != json!({})).then(|| (key.clone(), inner))
    });
    Value::Object(fields.collect())
}

#[test]
fn every_released_value_is_taken_and_no_new_one_is_needed() {
    let released = assert_kept("values.txt", promised);
    // `helm upgrade --reuse-values` renders the new chart without its new defaults.
    for chart in released_charts() {
        let root = format!("{} ", chart.controller);
        let values = without_new(&root, &read(&chart, "values.yaml"), &released);
        assert_eq!(Chart { values, ..chart.clone() }.render(), chart.render());
    }
}
