//! Writes a cluster as a support bundle has it: discovery, the version, and a typed list for each
//! type in each namespace, even where that is empty.

use std::{
    collections::BTreeMap,
    fs::{self, File},
    io::Write,
    path::Path,
};

use anyhow::Result;
use serde_json::{Value, json};

use crate::{
    case::Case,
    cluster::{Cluster, NOW},
    types::{Type, api_version},
};

pub fn write(case: &Case, cluster: &Cluster, root: &Path) -> Result<()> {
    let write = |name: &str, content: Value| {
        let path = root.join(name);
        fs::create_dir_all(path.parent().unwrap_or(root))?;
        let mut file = File::create(path)?;
        file.write_all(content.to_string().as_bytes())?;
        // The commands take the time of a dump from its files.
        file.set_modified(NOW.into())
    };
    let minor = case.minor.unwrap_or(34).to_string();
    let version = json!({"info": {"gitVersion": format!("v1.{minor}.0"), "minor": minor}});
    write("cluster-info/cluster_version.json", version)?;
    let (groups, resources) = discovery(&cluster.served);
    write("cluster-resources/groups.json", groups)?;
    write("cluster-resources/resources.json", resources)?;

    for ty in cluster.served.iter().filter(|ty| !case.unread.contains(&ty.kind)) {
        let list = |namespace: &str| {
            let is_in_list =
                |it: &&Value| it["kind"] == *ty.kind && it["metadata"]["namespace"] == *namespace;
            json!({
                "apiVersion": ty.api_version(),
                "kind": format!("{}List", ty.kind),
                "metadata": {"resourceVersion": "1"},
                "items": Vec::from_iter(cluster.objects.iter().filter(is_in_list)),
            })
        };
        if ty.cluster_scoped {
            write(&format!("cluster-resources/{}.json", ty.plural), list(""))?;
            continue;
        }
        for namespace in &cluster.namespaces {
            write(&format!("cluster-resources/{}/{namespace}.json", ty.plural), list(namespace))?;
        }
    }
    Ok(())
}

/// The APIGroups, and an APIResourceList for each of their versions.
fn discovery(types: &[Type]) -> (Value, Value) {
    let (mut groups, mut resources) = (BTreeMap::new(), BTreeMap::<_, Vec<_>>::new());
    for ty in types {
        let versions: &mut Vec<_> = groups.entry(&ty.group).or_default();
        for version in &ty.versions {
            let name = api_version(&ty.group, version);
            let entry = json!({"groupVersion": name, "version": version});
            versions.extend((!versions.contains(&entry)).then_some(entry));
            resources.entry(name).or_default().push(ty.discovery());
        }
    }
    let groups = groups
        .into_iter()
        .filter(|(name, _)| !name.is_empty())
        .map(|(name, all)| json!({"name": name, "versions": all, "preferredVersion": all[0]}));
    let resources = resources.into_iter().map(
        |(name, all)| json!({"kind": "APIResourceList", "groupVersion": name, "resources": all}),
    );
    (groups.collect(), resources.collect())
}
