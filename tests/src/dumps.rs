//! Writes a plane's objects out, in the layouts of the tools that make dumps and backups.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use flate2::{Compression, write::GzEncoder};
use serde_json::{Value, json};

use crate::{Client, Kind, Object, setting};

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
        let versions = groups.iter().flat_map(|group| group.items("/versions"));
        let resources = versions.map(|it| get(&base(it.text("/groupVersion"))));
        let resources = resources.map(|it| it.with(json!({"kind": null, "apiVersion": null})));
        let resources = Vec::from_iter(resources);
        Self::new(get("/version"), groups, resources, |api_version, resource| {
            let typed = json!({"apiVersion": api_version, "kind": resource["kind"]});
            let list = get(&format!("{}/{}", base(api_version), resource.text("/name")));
            list.items("/items").iter().map(|it| it.clone().with(typed.clone())).collect()
        })
    }

    /// A cluster that has the [`Everything::discovery`] of another, and only these objects.
    pub fn with_only(discovery: &Value, objects: &[&Value]) -> Self {
        let [groups, resources] = ["/groups", "/resources"].map(|it| discovery.items(it).to_vec());
        Self::new(discovery["version"].clone(), groups, resources, |api_version, resource| {
            let kind = Kind(api_version, resource.text("/kind"));
            objects.iter().filter(|it| it.kind() == kind).map(|&it| it.clone()).collect()
        })
    }

    /// `list` gives the objects of a resource in an API version.
    fn new(
        version: Value,
        groups: Vec<Value>,
        resources: Vec<Value>,
        list: impl Fn(&str, &Value) -> Vec<Value>,
    ) -> Self {
        let mut lists = Vec::<List>::new();
        for served in &resources {
            let api_version = served.text("/groupVersion");
            let group = api_version.split_once('/').map_or("", |(group, _)| group);
            for resource in served.items("/resources") {
                let name = resource.text("/name");
                let is_known =
                    lists.iter().any(|it| it.group == group && it.resource["name"] == name);
                let is_watchable = resource.items("/verbs").contains(&json!("watch"));
                if is_watchable && name != "events" && !is_known {
                    lists.push(List {
                        group: group.into(),
                        resource: resource.clone(),
                        api_version: api_version.into(),
                        objects: list(api_version, resource),
                    });
                }
            }
        }
        Self { version, groups, resources, lists }
    }

    /// The cluster's `version`, API `groups` and `resources`.
    pub fn discovery(&self) -> Value {
        json!({"version": self.version, "groups": self.groups, "resources": self.resources})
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

fn base(api_version: &str) -> String {
    if api_version == "v1" { "/api/v1".into() } else { format!("/apis/{api_version}") }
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
        header.set_mode(0o644);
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
