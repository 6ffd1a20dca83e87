//! Writes a plane's objects out, in the layouts of the tools that make dumps and backups.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use flate2::{Compression, write::GzEncoder};
use serde_json::{Value, json};

use crate::{Client, Object, setting};

/// Paths and contents.
pub type Files = BTreeMap<String, String>;

/// A cluster's version, its discovery, and all of its objects except Events.
pub struct Everything {
    version: Value,
    groups: Vec<Value>,
    resources: Vec<Value>,
    lists: Vec<List>,
}

struct List {
    group: String,
    /// As discovery has it.
    resource: Value,
    api_version: String,
    objects: Vec<Value>,
}

impl Everything {
    pub fn of(client: &Client) -> Self {
        let get =
            |path: &str| client.raw("GET", path, None).unwrap_or_else(|e| panic!("{path}: {e}"));
        let v1 = json!({"groupVersion": "v1", "version": "v1"});
        let core = json!({"name": "", "versions": [v1], "preferredVersion": v1});
        let groups = [&[core], get("/apis").items("/groups")].concat();
        let (mut resources, mut lists) = (Vec::new(), Vec::<List>::new());
        for group in &groups {
            for api_version in group.items("/versions").iter().map(|it| it.text("/groupVersion")) {
                let base = if api_version == "v1" {
                    "/api/v1".into()
                } else {
                    format!("/apis/{api_version}")
                };
                let served = get(&base);
                for resource in served.items("/resources") {
                    let (group, name) = (group.text("/name").to_owned(), resource.text("/name"));
                    let is_known =
                        lists.iter().any(|it| it.group == group && it.resource["name"] == name);
                    if resource.items("/verbs").contains(&json!("watch"))
                        && name != "events"
                        && !is_known
                    {
                        let typed = json!({"apiVersion": api_version, "kind": resource["kind"]});
                        let items = get(&format!("{base}/{name}")).items("/items").to_vec();
                        let objects = items.into_iter().map(|it| it.with(typed.clone())).collect();
                        lists.push(List {
                            group,
                            resource: resource.clone(),
                            api_version: api_version.into(),
                            objects,
                        });
                    }
                }
                resources.push(served.with(json!({"kind": null, "apiVersion": null})));
            }
        }
        Self { version: get("/version"), groups, resources, lists }
    }

    pub fn objects(&self) -> impl Iterator<Item = &Value> {
        self.lists.iter().flat_map(|list| &list.objects)
    }

    /// As troubleshoot.sh has it: discovery, and a typed list for each type in each namespace.
    pub fn support_bundle(&self) -> Files {
        let namespaces: Vec<_> =
            self.objects().filter(|it| it["kind"] == "Namespace").map(Object::name).collect();
        let mut files = Files::from([
            ("cluster-info/cluster_version.json".into(), json!({"info": self.version}).to_string()),
            ("cluster-resources/groups.json".into(), json!(self.groups).to_string()),
            ("cluster-resources/resources.json".into(), json!(self.resources).to_string()),
        ]);
        for List { group, resource, api_version, objects } in &self.lists {
            let folder = format!("cluster-resources/{}-{group}", resource.text("/name"));
            for namespace in if resource["namespaced"] == true { &namespaces[..] } else { &[""] } {
                let items = objects.iter().filter(|it| it.namespace() == *namespace);
                let items =
                    items.map(|it| it.clone().with(json!({"apiVersion": null, "kind": null})));
                let kind = format!("{}List", resource.text("/kind"));
                let list = json!({"apiVersion": api_version, "kind": kind, "items": Vec::from_iter(items)});
                let path = if namespace.is_empty() {
                    format!("{folder}.json")
                } else {
                    format!("{folder}/{namespace}.json")
                };
                files.insert(path, list.to_string());
            }
        }
        files
    }

    /// Velero's format 1.1, which has each object twice.
    pub fn velero_backup(&self) -> Files {
        let mut files = Files::from([("metadata/version".into(), "1.1.0".into())]);
        for List { group, resource, api_version, objects } in &self.lists {
            let folder = format!("resources/{}.{group}", resource.text("/name"));
            let version = api_version.rsplit('/').next().unwrap_or_default();
            for object in objects {
                let scope = match object.namespace() {
                    "" => "cluster".into(),
                    namespace => format!("namespaces/{namespace}"),
                };
                for again in [String::new(), format!("/{version}-preferredversion")] {
                    let path = format!(
                        "{}{again}/{scope}/{}.json",
                        folder.trim_end_matches('.'),
                        object.name()
                    );
                    files.insert(path, object.to_string());
                }
            }
        }
        files
    }
}

/// The object as Velero would create it in a restore of this name.
pub fn restored(object: &Value, restore: &str) -> Value {
    let metadata = json!({
        "uid": null, "resourceVersion": null, "creationTimestamp": null, "ownerReferences": null,
        "managedFields": null, "generation": null, "labels": {"velero.io/restore-name": restore},
    });
    object.clone().with(json!({"metadata": metadata, "status": null}))
}

/// A `.tar.gz` of these files.
pub fn pack(files: &Files) -> Vec<u8> {
    let mut archive = tar::Builder::new(GzEncoder::new(Vec::new(), Compression::fast()));
    for (path, content) in files {
        let mut header = tar::Header::new_gnu();
        header.set_size(content.len() as u64);
        archive.append_data(&mut header, path, content.as_bytes()).expect("memory takes it");
    }
    archive.into_inner().and_then(GzEncoder::finish).expect("memory takes it")
}

/// Writes these files into a folder.
pub fn write(files: &Files, folder: &Path) {
    for (path, content) in files {
        let path = folder.join(path);
        fs::create_dir_all(path.parent().expect("it is in the folder")).expect("a folder");
        fs::write(path, content).expect("a file");
    }
}

/// One of the real samples in `KINSHIP_SAMPLES`. Without that it says loudly that it has none.
pub fn sample(name: &str) -> Option<PathBuf> {
    let Some(folder) = setting("KINSHIP_SAMPLES") else {
        crate::not_tested(&format!("the sample {name}, as KINSHIP_SAMPLES is not set"));
        return None;
    };
    let path = Path::new(&folder).join(name);
    assert!(path.exists(), "KINSHIP_SAMPLES has no {name}");
    Some(path)
}
