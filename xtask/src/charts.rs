//! `cargo xtask charts`: copies what the charts share from `deploy/shared` into each chart.
//!
//! A chart gets the shared templates, the values of the parts that its `schema.yaml` names (below
//! its own, in `values.yaml`), and a `values.schema.json` made of its schema and theirs.
//! delete-guard's also gets the CRD that is derived from its Rust type.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use harness::{Object, Value, json};

use crate::workspace;

const MARKER: &str = "# The rest is copied from deploy/shared/parts by `cargo xtask charts`.\n";
const COPIES: &str = "templates/shared";

/// Brings every copy up to date, or with `check` only says which are not.
pub fn run(check: bool) -> Result<()> {
    let deploy = harness::root().join("deploy");
    let mut drifted = Vec::new();
    for name in workspace::controllers() {
        let chart = deploy.join("charts").join(name);
        for (path, content) in changes(&deploy.join("shared"), &chart)? {
            match content {
                _ if check => drifted.push(path.display().to_string()),
                Some(content) => workspace::shell()?.write_file(path, content)?,
                None => fs::remove_file(path)?,
            }
        }
    }
    ensure!(
        drifted.is_empty(),
        "these differ from their source; edit deploy/shared or the chart's schema.yaml, \
         and run `cargo xtask charts`:\n{}",
        drifted.join("\n")
    );
    Ok(())
}

/// The files of `chart` that are not as they should be, each with its right content, if any.
fn changes(shared: &Path, chart: &Path) -> Result<BTreeMap<PathBuf, Option<String>>> {
    let mut wanted = BTreeMap::new();
    for copy in fs::read_dir(chart.join(COPIES)).into_iter().flatten() {
        wanted.insert(copy?.path(), None);
    }
    for template in fs::read_dir(shared.join("templates"))? {
        let template = template?;
        // Helm shows only the notes that lie directly in templates/.
        let folder = if template.file_name() == "NOTES.txt" { "templates" } else { COPIES };
        wanted.insert(chart.join(folder).join(template.file_name()), Some(read(&template.path())?));
    }

    let own = read_schema(chart)?;
    let values = read(&chart.join("values.yaml"))?;
    let mut values =
        format!("{}\n\n{MARKER}", values.split(MARKER).next().unwrap_or("").trim_end());
    let mut schema = json!({"$schema": "http://json-schema.org/draft-07/schema#"});
    for part in own.items("/parts").iter().filter_map(Value::as_str).chain(["base"]) {
        let part = shared.join("parts").join(part);
        values = format!("{values}\n{}", read(&part.join("values.yaml"))?);
        schema = schema.with(read_schema(&part)?);
    }
    let mut schema = schema.with(own).with(json!({"parts": null}));
    close(&mut schema);
    wanted.insert(chart.join("values.yaml"), Some(values));
    wanted.insert(chart.join("values.schema.json"), Some(format!("{schema:#}\n")));
    if chart.ends_with(harness::protection::CONTROLLER) {
        let crd = format!("{:#}\n", harness::protection::crd());
        wanted.insert(chart.join("crds/liensets.json"), Some(crd));
    }
    wanted.insert(chart.join(".helmignore"), Some("/schema.yaml\n".to_owned()));

    wanted.retain(|path, content| content.is_none() || read(path).ok() != *content);
    Ok(wanted)
}

/// Makes each schema that lists `properties` an object that refuses any other.
fn close(schema: &mut Value) {
    let Some(schema) = schema.as_object_mut() else { return };
    if schema.contains_key("properties") {
        schema.entry("type").or_insert("object".into());
        schema.entry("additionalProperties").or_insert(false.into());
    }
    for (keyword, value) in schema {
        match (keyword.as_str(), value) {
            ("properties" | "definitions", Value::Object(named)) => {
                named.values_mut().for_each(close)
            }
            ("items", items) => close(items),
            _ => {}
        }
    }
}

fn read(path: &Path) -> Result<String> {
    fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()))
}

fn read_schema(folder: &Path) -> Result<Value> {
    let path = folder.join("schema.yaml");
    let documents = harness::yaml::documents(&read(&path)?);
    let mut documents = documents.with_context(|| format!("cannot parse {}", path.display()))?;
    Ok(documents.pop().unwrap_or(json!({})))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_edited_missing_or_stray_copy_is_drift() {
        let (deploy, copy) = (harness::root().join("deploy"), tempfile::tempdir().unwrap());
        let (source, chart) = (deploy.join("charts/ownerref-migrator"), copy.path().join("chart"));
        workspace::shell().unwrap().cmd("cp").arg("-R").args([&source, &chart]).run().unwrap();
        let drift =
            || changes(&deploy.join("shared"), &chart).unwrap().into_keys().collect::<Vec<_>>();
        assert_eq!(drift(), [""; 0].map(PathBuf::from));

        let [missing, edited, stray] =
            ["network.yaml", "rbac.yaml", "stray.yaml"].map(|name| chart.join(COPIES).join(name));
        fs::remove_file(&missing).unwrap();
        fs::write(&edited, "").unwrap();
        fs::write(&stray, "").unwrap();
        assert_eq!(drift(), [missing, edited, stray]);
    }
}
