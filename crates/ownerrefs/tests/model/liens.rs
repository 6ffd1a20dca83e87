//! delete-guard looks upwards from a protected object, and keeps little of what it finds. `impact`
//! looks downwards from a delete, with the whole cluster. On the operators' cases the two must agree.

use std::{collections::BTreeSet, path::Path, sync::Arc};

use anyhow::{Context, Result, ensure};
use api_types::{Meta, Propagation, Query, Resource, split_api_version};
use ownership::{
    ClusterState,
    catalog::Catalog,
    graph::{Graph, Id},
    impact::{self, Trigger, gate},
    protection::{Takers, is_always_admitted, record::Record},
};
use reader::dump::{Dump, Keep};
use serde_json::{Value, json};

use crate::{case::Case, cluster::Cluster};

const POLICIES: [Propagation; 3] =
    [Propagation::Background, Propagation::Foreground, Propagation::Orphan];

struct Object {
    resource: Arc<Resource>,
    meta: Meta,
    json: Vec<u8>,
}

pub fn check(path: &Path) -> Result<()> {
    let all = Cluster::new(&Case::read(path)?)?.objects;
    let list = json!({"apiVersion": "v1", "kind": "List", "items": all});
    let catalog = Dump::parse(list.to_string().as_bytes(), Keep::Details)?.catalog;
    let mut objects = Vec::new();
    for object in all.iter().filter(|it| it["metadata"]["deletionTimestamp"].is_null()) {
        let text = |key: &str| object.get(key).and_then(Value::as_str).unwrap_or_default();
        let ty = catalog.find(split_api_version(text("apiVersion")).0, text("kind"));
        let resource = ty.context("an object has no type")?.current().clone();
        objects.push(Object { resource, meta: Meta::of(object)?, json: object.to_string().into() });
    }

    let whole = whole(&catalog, &objects)?;
    let name = |id: Id| whole.graph.node(id).to_string();
    let may_be_refused = |id: &Id| !is_always_admitted(whole.graph.node(*id).resource());
    let ids = Vec::from_iter((0..objects.len() as Id).filter(may_be_refused));
    let mut expected = BTreeSet::new();
    for (&id, policy) in ids.iter().flat_map(|id| POLICIES.map(|it| (id, it))) {
        let lost =
            gate::lost(&whole, &impact::assess(&whole, Trigger::Delete(&[id], policy)), |_| true);
        let lost = lost.into_iter().filter(|it| *it != id).filter(may_be_refused);
        expected.extend(lost.map(|lost| format!("{policy:?} {} takes {}", name(id), name(lost))));
    }
    let mut found = BTreeSet::new();
    for &id in &ids {
        found.extend(liens(&catalog, &objects, id as usize)?);
    }
    let differences =
        [expected.difference(&found), found.difference(&expected)].map(Vec::from_iter);
    ensure!(
        !expected.is_empty() && found == expected,
        "not refused, and refused needlessly: {differences:#?}"
    );
    Ok(())
}

fn whole(catalog: &Arc<Catalog>, objects: &[Object]) -> Result<ClusterState> {
    let mut cluster = ClusterState::new(catalog.clone(), Graph::default());
    for Object { resource, meta, json } in objects {
        cluster.graph.add(resource, meta);
        cluster.details.add_metadata(meta, Default::default(), Vec::new());
        cluster.details.add(resource, &meta.uid, json)?;
    }
    cluster.graph = std::mem::take(&mut cluster.graph).indexed();
    Ok(cluster)
}

/// Each delete that a lien refuses if only this object is protected.
fn liens(catalog: &Arc<Catalog>, objects: &[Object], protected: usize) -> Result<Vec<String>> {
    let mut wants = Vec::<Query>::new();
    loop {
        let mut cluster = ClusterState::new(catalog.clone(), Graph::default());
        for (place, Object { resource, meta, json }) in objects.iter().enumerate() {
            let mut reads = wants.iter().filter(|it| {
                it.resource == *resource
                    && ["", &meta.namespace].contains(&&*it.namespace)
                    && it.name.as_ref().is_none_or(|name| *name == meta.name)
            });
            let json = reads.clone().any(|it| !it.metadata_only).then_some(&json[..]);
            if let Some(record) = Record::new(resource, meta, json)
                .filter(|_| place == protected || reads.next().is_some())
            {
                record.add_to(&mut cluster, resource, &meta.key())?;
            }
        }
        cluster.graph = std::mem::take(&mut cluster.graph).indexed();
        let object = cluster.find(&objects[protected].meta.uid).context("it has no record")?;
        let (takers, known) = (Takers::of(&cluster, &[object.id]), wants.len());
        takers.wants(|_, query| {
            if !wants.contains(query) {
                wants.push(query.clone());
            }
        });
        if wants.len() == known {
            let liens = takers.liens();
            let refused = liens
                .iter()
                .flat_map(|lien| POLICIES.map(|it| (lien, it)))
                .filter(|(lien, it)| lien.deletes.include(*it));
            return Ok(refused
                .map(|(lien, it)| {
                    format!("{it:?} {} takes {object}", cluster.graph.node(lien.object))
                })
                .collect());
        }
    }
}
