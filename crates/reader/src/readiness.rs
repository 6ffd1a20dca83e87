//! Whether objects say that they are ready. No answer rests on it, so a failed read only leaves it out.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    sync::Arc,
};

use api_client::Item;
use api_types::{Query, Resource, Target};
use futures::{StreamExt, stream};
use serde::{Deserialize, Serialize};

use crate::Source;

const READS_AT_ONCE: usize = 8;
/// Up to this many objects of a type in a namespace are read by name, and more by one list.
const BY_NAME: usize = 50;
/// Built-in types that have no status. A Secret's data must not be fetched for nothing.
const WITHOUT_STATUS: [&str; 6] = [
    "configmaps",
    "controllerrevisions",
    "endpoints",
    "endpointslices",
    "secrets",
    "serviceaccounts",
];

#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize)]
pub struct Readiness {
    /// `True`, `False` or `Unknown`.
    pub status: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub reason: String,
}

#[derive(Deserialize)]
struct Object {
    status: Option<Status>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Status {
    conditions: Option<Vec<Condition>>,
    #[serde(alias = "desiredNumberScheduled")]
    replicas: Option<u64>,
    #[serde(alias = "numberReady")]
    ready_replicas: Option<u64>,
}

#[derive(Deserialize)]
struct Condition {
    r#type: String,
    status: String,
    reason: Option<String>,
}

impl Readiness {
    /// Of a whole object.
    fn of(json: &[u8]) -> Option<Self> {
        Self::from(serde_json::from_slice::<Object>(json).ok()?.status?)
    }

    /// Of an object's `status`.
    pub(crate) fn in_status(json: &str) -> Option<Self> {
        Self::from(serde_json::from_str(json).ok()?)
    }

    /// By the condition `Ready`, or else `Available`, or else by the count of ready replicas.
    fn from(Status { conditions, replicas, ready_replicas }: Status) -> Option<Self> {
        let condition = |name| conditions.iter().flatten().find(|it| it.r#type == name);
        if let Some(Condition { status, reason, .. }) =
            condition("Ready").or(condition("Available"))
        {
            return Some(Self {
                status: status.clone(),
                reason: reason.clone().unwrap_or_default(),
            });
        }
        let (ready, all) = (ready_replicas.unwrap_or(0), replicas?);
        let status = if ready >= all { "True" } else { "False" }.into();
        Some(Self { status, reason: format!("{ready}/{all}") })
    }
}

/// Of those objects that have any, by UID.
pub async fn read(source: &Source, objects: &[Target]) -> HashMap<String, Readiness> {
    if let Some(dump) = source.dump() {
        let nodes = objects.iter().flat_map(|object| dump.graph.with_uid(&object.uid));
        return nodes.filter_map(|it| Some((it.uid().into(), dump.readiness(it)?))).collect();
    }
    let has_status = |it: &&Target| {
        !(it.resource.is_built_in() && WITHOUT_STATUS.contains(&&*it.resource.plural))
    };
    let mut places = BTreeMap::<(&Arc<Resource>, &str), Vec<&Target>>::new();
    for object in objects.iter().filter(has_status) {
        places.entry((&object.resource, object.name.namespace())).or_default().push(object);
    }
    let queries = places.into_iter().flat_map(|((resource, namespace), all)| match all.len() {
        ..=BY_NAME => Vec::from_iter(all.iter().map(|it| it.query())),
        _ => vec![Query::all(resource, namespace)],
    });
    let uids = &HashSet::<_>::from_iter(objects.iter().map(|object| &object.uid));
    let read = async |query: Query| {
        let mut found = Vec::new();
        let visit = |item: &Item| {
            let uid = item.outline()?.uid;
            if let (true, Item::Json(json)) = (uids.contains(&uid), item) {
                found.extend(Readiness::of(json).map(|readiness| (uid, readiness)));
            }
            Ok(())
        };
        let _ = source.each(&query, visit).await;
        stream::iter(found)
    };
    stream::iter(queries).map(read).buffer_unordered(READS_AT_ONCE).flatten().collect().await
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_condition_comes_before_a_count() {
        let condition = |name| json!({"type": name, "status": "False", "reason": name});
        for (status, expected) in [
            (json!({"conditions": [condition("Available"), condition("Ready")]}), "False Ready"),
            (json!({"conditions": [condition("Available")], "replicas": 0}), "False Available"),
            (json!({"conditions": null, "replicas": 2}), "False 0/2"),
            (json!({"desiredNumberScheduled": 2, "numberReady": 2}), "True 2/2"),
            (json!({"conditions": [condition("Synced")]}), ""),
            (json!("not an object"), ""),
        ] {
            let found = Readiness::of(json!({"status": status}).to_string().as_bytes());
            assert_eq!(found.map(|it| it.status + " " + &it.reason).unwrap_or_default(), expected);
        }
    }
}
