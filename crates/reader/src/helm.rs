//! Reads a Helm release from the record that Helm keeps of it in the cluster. A record holds the
//! release's values and Secrets, so only the names of its objects leave this file, and no message
//! quotes it.

use std::{io::Read, sync::Arc};

use api_types::{Category, Error, Name, Query, Resource, Result};
use base64::{Engine, prelude::BASE64_STANDARD};
use flate2::read::GzDecoder;
use ownership::{operators::helm, snapshot::Seen};
use serde::Deserialize;
use serde_json::Value;

use crate::{
    Source,
    files::{self, Found},
    manifests::objects::{self, Named},
};

/// A record is at most 1 MiB before it is unpacked.
const MAX_UNPACKED: u64 = 256 << 20;

/// The last revision of a release.
#[derive(Default)]
pub struct Release {
    /// In the order of the manifest. There are none if it was uninstalled with `--keep-history`.
    pub documents: Vec<Document>,
    pub pre_delete: Vec<Named>,
    pub post_delete: Vec<Named>,
    /// The records of all of its revisions.
    pub records: Vec<Seen>,
}

/// Helm sorts and keeps whole documents, so the annotations of a list's items do not count.
pub struct Document {
    pub kind: String,
    pub is_kept: bool,
    pub objects: Vec<Named>,
}

#[derive(Deserialize)]
struct Record {
    info: Info,
    #[serde(default)]
    manifest: String,
    hooks: Option<Vec<Hook>>,
}

#[derive(Deserialize)]
struct Info {
    #[serde(default)]
    status: String,
}

#[derive(Deserialize)]
struct Hook {
    manifest: String,
    events: Option<Vec<String>>,
}

/// `driver` is the value of `HELM_DRIVER`, which says where Helm keeps its records.
pub async fn read(source: &Source, release: &Name, driver: &str) -> Result<Release> {
    let is_secret = matches!(driver, "" | "secret" | "secrets");
    if !is_secret && !matches!(driver, "configmap" | "configmaps") {
        return Err(Error::usage(format!(
            "HELM_DRIVER is {driver:?}, and only releases in Secrets or ConfigMaps can be read"
        )));
    }
    let resource: Arc<Resource> = match is_secret {
        true => Resource::namespaced("v1", "Secret", "secrets"),
        false => Resource::namespaced("v1", "ConfigMap", "configmaps"),
    };
    let list = Query::all(&resource, release.namespace()).labels(helm::records(release.name()));
    let mut records = Vec::new();
    let add = |item: &api_client::Item| {
        records.push(Seen { resource: resource.clone(), meta: item.meta()? });
        Ok(())
    };
    source.each(&list.metadata(), add).await?;
    let revision = |record: &&Seen| record.meta.labels.get("version")?.parse::<u64>().ok();
    let last = match records.iter().max_by_key(revision) {
        Some(it) => source.one(&Query::one(&resource, release.namespace(), &it.meta.name)).await?,
        None => None,
    };
    let Some(last) = last else {
        source.require_namespace(release.namespace()).await?;
        let (name, namespace) = (release.name(), release.namespace());
        let message = format!("there is no Helm release {name} in the namespace {namespace}");
        return Err(Error::new(Category::NotFound, message));
    };
    let damaged = |cause: String| {
        Error::new(
            "BadInput",
            format!("cannot read the record of the Helm release {release}: {cause}"),
        )
    };
    let record = last.parse().ok().and_then(|object| decode(&object, is_secret));
    let record = record.ok_or_else(|| damaged("it is not in Helm's format".into()))?;
    Ok(Release { records, ..contents(&record).map_err(|error| damaged(error.message))? })
}

/// A record is JSON, usually packed with gzip, in Base64. A Secret encodes that once more.
fn decode(object: &Value, is_secret: bool) -> Option<Record> {
    let mut bytes = BASE64_STANDARD.decode(object["data"]["release"].as_str()?).ok()?;
    if is_secret {
        bytes = BASE64_STANDARD.decode(bytes).ok()?;
    }
    if bytes.starts_with(&[0x1f, 0x8b]) {
        let packed = std::mem::take(&mut bytes);
        GzDecoder::new(&packed[..]).take(MAX_UNPACKED).read_to_end(&mut bytes).ok()?;
    }
    serde_json::from_slice(&bytes).ok()
}

fn contents(record: &Record) -> Result<Release> {
    if record.info.status == "uninstalled" {
        return Ok(Release::default());
    }
    let hooks = |event: &str| {
        let all = record.hooks.iter().flatten();
        let hooks = all.filter(|hook| hook.events.iter().flatten().any(|it| it == event));
        let objects = hooks.map(|hook| objects::parse(hook.manifest.as_bytes(), "a hook"));
        objects.collect::<Result<Vec<_>>>().map(|objects| objects.concat())
    };
    Ok(Release {
        documents: record.manifest.split("\n---").map(document).collect::<Result<_>>()?,
        pre_delete: hooks(helm::PRE_DELETE)?,
        post_delete: hooks(helm::POST_DELETE)?,
        records: Vec::new(),
    })
}

fn document(text: &str) -> Result<Document> {
    let objects = objects::parse(text.as_bytes(), "a document of its manifest")?;
    let mut list = None;
    // Any fault in the text has been reported above.
    _ = files::each_in(text.as_bytes(), &mut |found| {
        if let Found::List(it) = found {
            list = Some(format!("{}List", it.kind));
        }
        Ok(())
    });
    let (kind, is_kept) = match (list, objects.first()) {
        (None, Some(one)) => (one.kind.clone(), one.is_kept_by_helm),
        (list, _) => (list.unwrap_or_default(), false),
    };
    Ok(Document { kind, is_kept, objects })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn release(status: &str, manifest: &str) -> Result<Release> {
        let record = json!({"info": {"status": status}, "manifest": manifest}).to_string();
        let object = json!({"data": {"release": BASE64_STANDARD.encode(record)}});
        contents(&decode(&object, false).unwrap())
    }

    #[test]
    fn the_annotation_of_a_whole_document_decides_what_is_kept() {
        let map = |name, policy| {
            format!(
                "{{apiVersion: v1, kind: ConfigMap, metadata: {{name: {name}, annotations: {{helm.sh/resource-policy: {policy}}}}}}}"
            )
        };
        let (a, b, c) = (map("a", "keep"), map("b", "other"), map("c", "keep"));
        let manifest =
            format!("---\n{a}\n---\n{b}\n---\napiVersion: v1\nkind: List\nitems: [{c}]\n");
        let documents = release("deployed", &manifest).unwrap().documents;
        let found = documents.iter().map(|it| (&*it.kind, &*it.objects[0].name, it.is_kept));
        assert_eq!(
            Vec::from_iter(found),
            [("ConfigMap", "a", true), ("ConfigMap", "b", true), ("List", "c", false)]
        );
        assert!(release("uninstalled", &manifest).unwrap().documents.is_empty());
    }

    #[test]
    fn a_damaged_manifest_is_not_quoted() {
        let manifest = "kind: Secret\nstringData: {password: \"hunter2\n";
        let error = release("deployed", manifest).err().unwrap();
        assert!(!error.message.contains("hunter2"), "{error}");
    }
}
