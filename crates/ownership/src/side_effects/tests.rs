use std::sync::Arc;

use api_types::{Meta, OwnerRef};
use serde_json::{Value, json};

use super::*;
use crate::{catalog::Catalog, graph::Graph};

const TYPES: [Builtin; 3] = [Builtin::Claim, Builtin::Volume, Builtin::Secret];

fn object(builtin: Builtin, name: &str, owners: &[&Seen]) -> Seen {
    let (resource, uid) = (builtin.resource().clone(), name.into());
    let namespace = if resource.namespaced { "a" } else { "" }.into();
    let owner_references = owners.iter().map(|it| OwnerRef::to(&it.resource, &it.meta)).collect();
    let meta = Meta { name: name.into(), namespace, uid, owner_references, ..Meta::default() };
    Seen { resource, meta }
}

fn cluster(objects: &[&Seen]) -> ClusterState {
    let resources = TYPES.map(Builtin::resource).map(|it| {
        let scope = if it.namespaced { "Namespaced" } else { "Cluster" };
        let verbs = ["list", "watch", "delete"];
        json!({"resource": it.plural, "responseKind": {"kind": it.kind}, "scope": scope, "verbs": verbs})
    });
    let groups = json!([{"metadata": {}, "versions": [{"version": "v1", "resources": resources}]}]);
    let catalog = Catalog::new(serde_json::from_value(groups).unwrap(), &[]);
    let mut graph = Graph::of(objects.iter().copied());
    TYPES.iter().for_each(|it| graph.cover(&Query::all(it.resource(), "")));
    ClusterState::new(Arc::new(catalog), graph)
}

#[test]
fn the_wanted_reads_show_what_goes_with_a_claim_s_volume() {
    let (owner, volume) =
        (object(Builtin::Secret, "owner", &[]), object(Builtin::Volume, "pv", &[]));
    let claim = object(Builtin::Claim, "data", &[&owner]);
    let restored = object(Builtin::Secret, "restored", &[]);
    let original =
        Seen { meta: Meta { uid: "old".into(), ..restored.meta.clone() }, ..restored.clone() };
    let child = object(Builtin::Secret, "child", &[&volume, &original]);
    let mut cluster = cluster(&[&owner, &volume, &claim, &restored, &child]);

    let whole = |name: &str| -> Value {
        let claim = json!({"namespace": "a", "name": "data", "uid": "data"});
        match name {
            "data" => json!({"metadata": claim, "spec": {"volumeName": "pv"}}),
            _ => json!({"metadata": volume.meta, "status": {"phase": "Bound"}, "spec": {
                "persistentVolumeReclaimPolicy": "Delete", "claimRef": claim, "csi": {"driver": "d"},
            }}),
        }
    };
    while let Some(query) = wants(&cluster).pop() {
        let name = query.name.as_deref().unwrap();
        cluster.details.add(&query.resource, name, whole(name).to_string().as_bytes()).unwrap();
        cluster.details.cover(&query);
    }
    let (owner, write) =
        (cluster.find("owner").unwrap().id, Write::Delete(Propagation::Background));
    let loss = of_collection(&cluster, owner, write, |_| true);
    assert!(matches!(loss, Some(Loss::Mendable(node, _)) if node.name() == "child"));
}

#[test]
fn the_read_of_the_guards_does_not_cover_the_other_policies() {
    let mut details = crate::details::Details::default();
    details.cover(&guard::query());
    assert!(details.has(&guard::query()));
    assert!(!details.has(&Query::all(Builtin::Policy.resource(), "")));
}
