//! The objects that manifests name, as `kubectl delete -f` reads them.

use std::path::PathBuf;

use api_types::Result;
use ownership::operators::helm::RESOURCE_POLICY;

use super::{Document, each, each_in};
use crate::files::{empty, failure};

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Named {
    pub api_version: String,
    pub kind: String,
    /// Empty where the manifest leaves it out.
    pub namespace: String,
    pub name: String,
    /// Whether it asks `helm uninstall` to leave it.
    pub is_kept_by_helm: bool,
}

/// In the order of the files. A document that names no object is an error, as it is to kubectl.
pub fn read(paths: &[PathBuf], is_recursive: bool) -> Result<Vec<Named>> {
    let mut objects = Vec::new();
    each(paths, is_recursive, |_, document| {
        objects.extend(named(&document)?);
        Ok(())
    })?;
    if objects.is_empty() { Err(empty(paths, "Kubernetes object")) } else { Ok(objects) }
}

/// The objects in a manifest that is no file. An error calls it `what`.
pub fn parse(manifest: &[u8], what: &str) -> Result<Vec<Named>> {
    let mut objects = Vec::new();
    let visited = each_in(manifest, |document| {
        objects.extend(named(&document)?);
        Ok(())
    });
    visited.map(|()| objects).map_err(|problem| failure(what.as_ref(), problem))
}

fn named(
    &Document { value, kind, api_version, .. }: &Document<'_>,
) -> Result<Option<Named>, String> {
    if value.is_null() || value.as_object().is_some_and(|fields| fields.is_empty()) {
        return Ok(None);
    }
    let metadata = &value["metadata"];
    let text = |field: &str| match &metadata[field] {
        serde_json::Value::Null => Ok(""),
        found => {
            found.as_str().ok_or(format!("metadata.{field} is not a string; put it in quotes"))
        }
    };
    let (namespace, name) = (text("namespace")?, text("name")?);
    let fields = [("kind", kind), ("apiVersion", api_version), ("metadata.name", name)];
    if let Some((field, _)) = fields.iter().find(|(_, text)| text.is_empty()) {
        return Err(format!("this document has no `{field}`, so it names no object"));
    }
    let [api_version, kind, namespace, name] =
        [api_version, kind, namespace, name].map(String::from);
    let is_kept_by_helm = !metadata["annotations"][RESOURCE_POLICY].is_null();
    Ok(Some(Named { api_version, kind, namespace, name, is_kept_by_helm }))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn names(text: &str) -> Result<Vec<String>, String> {
        let mut names = Vec::new();
        let visited =
            each_in(text.as_bytes(), |document| {
                let found = named(&document)?;
                names.extend(found.map(|it| {
                    format!("{} {} {}/{}", it.api_version, it.kind, it.namespace, it.name)
                }));
                Ok(())
            });
        visited.map(|()| names).map_err(|(line, cause)| format!("{line:?} {cause}"))
    }

    #[test]
    fn lists_are_opened_and_empty_documents_passed_over() {
        let text = "---\n# Source: empty.yaml\n---\n{}\n---\nkind: List\nitems: null\n---\n\
            apiVersion: v1\nkind: PodList\nitems:\n- metadata: {name: a}\n- metadata: {name: b, namespace: c}\n";
        assert_eq!(names(text).unwrap(), ["v1 Pod /a", "v1 Pod c/b"]);
    }

    #[test]
    fn a_document_that_names_no_object_is_an_error() {
        for (text, cause) in [
            ("apiVersion: v1\nkind: Pod\n", "no `metadata.name`"),
            ("kind: Pod\nmetadata: {name: a}\n", "no `apiVersion`"),
            ("replicas: 3\n", "no `kind`"),
            ("apiVersion: v1\nkind: Pod\nmetadata: {name: a, namespace: 7}\n", "put it in quotes"),
        ] {
            assert!(names(text).unwrap_err().contains(cause), "{text}");
        }
    }
}
