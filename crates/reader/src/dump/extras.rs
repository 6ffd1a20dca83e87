//! What a dump keeps of an object besides its record in the graph. Most objects share theirs.

use std::collections::{BTreeMap, HashMap};

use api_client::Item;
use api_types::{IGNORE, Meta, Pairs, Resource};
use foldhash::fast::RandomState;
use indexmap::IndexSet;
use ownership::{
    clusterctl,
    details::Details,
    graph::{Id, Node},
    guard,
};
use serde::de::IgnoredAny;
use serde_json::{Value, json, value::RawValue};

use super::{Keep, objects::field};
use crate::{
    RESTORE_LABEL,
    files::{fields, string},
    readiness::Readiness,
};

type Map = Vec<(String, String)>;

#[derive(Default)]
pub(super) struct Extras {
    distinct: IndexSet<Extra, RandomState>,
    /// Each object's place among those.
    places: Vec<u32>,
    /// The few specs that a move and the checks of hosts depend on.
    specs: HashMap<Id, Box<RawValue>>,
}

#[derive(Default, PartialEq, Eq, Hash)]
struct Extra {
    labels: Map,
    annotations: Map,
    managers: Vec<Manager>,
    readiness: Option<Readiness>,
}

/// An entry of `managedFields`.
#[derive(PartialEq, Eq, Hash)]
struct Manager {
    name: String,
    operation: String,
    /// By their places in the object's list.
    references: Vec<usize>,
    /// As `fieldsV1` spells them.
    finalizers: Vec<String>,
}

/// An object, its status, and parts of its metadata.
pub(super) struct Raw<'a> {
    pub json: &'a str,
    pub status: Option<&'a str>,
    pub labels: Option<&'a RawValue>,
    pub annotations: Option<&'a RawValue>,
    pub managers: Option<&'a RawValue>,
}

impl Extras {
    /// For the object that the graph gets next. Gives the labels that it has kept.
    pub(super) fn add(
        &mut self,
        keep: &Keep,
        resource: &Resource,
        meta: &Meta,
        raw: &Raw<'_>,
    ) -> Result<&Map, String> {
        let may_matter =
            |map: &&RawValue| ["kinship.dev", "velero.io"].iter().any(|it| map.get().contains(it));
        let (labels, annotations, has_managed) = match keep {
            Keep::References(selector) => (
                pairs(
                    raw.labels.filter(|it| !selector.is_empty() || may_matter(it)),
                    "labels",
                    |key| selector.reads(key) || [guard::LABEL, RESTORE_LABEL].contains(&key),
                )?,
                pairs(raw.annotations.filter(may_matter), "annotations", |key| key == IGNORE)?,
                // Only a manager that applies bears on a remedy.
                !meta.owner_references.is_empty()
                    && raw.managers.is_some_and(|it| it.get().contains("\"Apply\"")),
            ),
            Keep::Details => (
                pairs(raw.labels, "labels", |_| true)?,
                pairs(raw.annotations, "annotations", |key| {
                    Details::reads_annotation(key) || key == clusterctl::BLOCK_MOVE
                })?,
                !meta.owner_references.is_empty() || !meta.finalizers.is_empty(),
            ),
        };
        let entries = raw.managers.filter(|_| has_managed);
        let entries: Option<Vec<&RawValue>> =
            entries.and_then(|it| serde_json::from_str(it.get()).ok());
        let managers = entries.into_iter().flatten().filter_map(|it| manager(meta, it)).collect();
        if clusterctl::reads_spec(resource)
            && let Ok([Some(spec)]) = fields(raw.json, ["spec"])
        {
            self.specs.insert(self.places.len() as Id, spec.to_owned());
        }
        let readiness =
            raw.status.filter(|_| matches!(keep, Keep::Details)).and_then(Readiness::in_status);
        let (place, _) =
            self.distinct.insert_full(Extra { labels, annotations, managers, readiness });
        self.places.push(place as u32);
        Ok(&self.distinct[place].labels)
    }

    fn of(&self, node: Node<'_>) -> &Extra {
        &self.distinct[self.places[node.id as usize] as usize]
    }

    pub(super) fn readiness(&self, node: Node<'_>) -> Option<Readiness> {
        self.of(node).readiness.clone()
    }

    pub(super) fn labels(&self, node: Node<'_>) -> Pairs {
        self.of(node).labels.iter().cloned().collect()
    }

    /// All that has been kept of the object's metadata.
    pub(super) fn metadata(&self, node: Node<'_>) -> (Meta, Vec<api_client::Manager>) {
        let (extra, meta) = (self.of(node), node.seen().meta);
        let entry = |Manager { name, operation, references, finalizers }: &Manager| {
            let references =
                references.iter().map(|it| reference_key(&meta.owner_references[*it].uid));
            let set =
                |keys: Vec<String>| Value::from_iter(keys.into_iter().map(|key| (key, json!({}))));
            let fields = json!({"f:ownerReferences": set(references.collect()), "f:finalizers": set(finalizers.clone())});
            let (manager, operation, fields) =
                (name.clone(), operation.clone(), json!({"f:metadata": fields}));
            api_client::Manager { manager, operation, fields, ..Default::default() }
        };
        let managers = extra.managers.iter().map(entry).collect();
        let metadata = Meta {
            creation_timestamp: Some(node.created_at()),
            labels: self.labels(node),
            annotations: extra.annotations.iter().cloned().collect(),
            ..meta
        };
        (metadata, managers)
    }

    /// All that has been kept of the object, as an API server would send it.
    pub(super) fn item(&self, node: Node<'_>) -> Item {
        let (metadata, managers) = self.metadata(node);
        let entry = |it: api_client::Manager| json!({"manager": it.manager, "operation": it.operation, "fieldsV1": it.fields});
        let spec =
            self.specs.get(&node.id).and_then(|it| serde_json::from_str::<Value>(it.get()).ok());
        let mut object = json!({"metadata": metadata, "spec": spec});
        object["metadata"]["managedFields"] = managers.into_iter().map(entry).collect();
        Item::from(&object)
    }
}

fn pairs(map: Option<&RawValue>, name: &str, keeps: impl Fn(&str) -> bool) -> Result<Map, String> {
    let map: BTreeMap<String, Option<String>> = field(map, name)?;
    let kept = map.into_iter().filter(|(key, _)| keeps(key));
    Ok(kept.map(|(key, value)| (key, value.unwrap_or_default())).collect())
}

fn reference_key(uid: &str) -> String {
    format!("k:{}", json!({"uid": uid}))
}

/// `None` if it manages neither a reference nor a finalizer.
fn manager(meta: &Meta, entry: &RawValue) -> Option<Manager> {
    let [name, operation, all] = fields(entry.get(), ["manager", "operation", "fieldsV1"]).ok()?;
    let [metadata] = fields(all?.get(), ["f:metadata"]).ok()?;
    let sets = fields(metadata?.get(), ["f:ownerReferences", "f:finalizers"]).ok()?;
    let [references, finalizers] =
        sets.map(|set| field::<BTreeMap<String, IgnoredAny>>(set, "").unwrap_or_default());
    let has =
        |place: &usize| references.contains_key(&reference_key(&meta.owner_references[*place].uid));
    let references: Vec<_> = (0..meta.owner_references.len()).filter(has).collect();
    (!references.is_empty() || !finalizers.is_empty()).then(|| Manager {
        name: string(name).into(),
        operation: string(operation).into(),
        references,
        finalizers: finalizers.into_keys().collect(),
    })
}
