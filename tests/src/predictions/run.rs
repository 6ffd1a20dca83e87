//! One delete: what was there, what `impact` said, and what came of it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::dumps::{Everything, pack};
use crate::graphs::State;
use crate::migrator::PLUGIN;
use crate::{Binary, Kind, Object};

/// What the situations of one control plane have in common.
#[derive(Default)]
pub(super) struct Surroundings {
    pub discovery: Value,
    pub shared: Vec<Value>,
}

/// The fields that are serialized are facts about the cluster, and none of them is `impact`'s.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Run {
    pub situation: String,
    /// The arguments of `impact`.
    pub arguments: Vec<String>,
    /// The objects that are gone afterwards, by kind and name.
    pub went: BTreeSet<String>,
    /// The objects that are still terminating afterwards.
    pub hung: BTreeSet<String>,
    /// By a warning's reason, the things that could be lost, and whether each of them was.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub(super) losses: BTreeMap<String, BTreeMap<String, bool>>,
    /// The situation's objects before the delete.
    #[serde(skip)]
    pub objects: Vec<Value>,
    /// `impact`'s JSON, with its exit status as `status`.
    #[serde(skip)]
    pub answer: Value,
    #[serde(skip)]
    pub(super) from_dump: Option<Value>,
    #[serde(skip)]
    pub(super) surroundings: Arc<Surroundings>,
}

impl Run {
    pub(super) fn new(
        situation: String,
        arguments: &[&str],
        objects: Vec<Value>,
        surroundings: Arc<Surroundings>,
    ) -> Self {
        let arguments = arguments.iter().map(|&it| it.to_owned()).collect();
        Self { situation, arguments, objects, surroundings, ..Self::default() }
    }

    /// Notes whether something was destroyed that a warning with this reason has to name, such as
    /// the server of a host for `HostDeprovisioned`. `name` is a whole word of that warning.
    pub fn note_loss(&mut self, reason: &str, name: &str, is_lost: bool) {
        self.losses.entry(reason.into()).or_default().insert(name.into(), is_lost);
    }

    /// The answer's warnings with this reason.
    pub fn warnings(&self, reason: &str) -> impl Iterator<Item = &Value> {
        self.answer.items("/warnings").iter().filter(move |it| it["reason"] == reason)
    }

    /// The answer's entry for this object, if it lists the object.
    pub(super) fn entry(&self, object: &Value) -> Option<&Value> {
        self.answer.items("/objects").iter().find(|it| it["uid"] == object.uid())
    }

    pub(super) fn outcome(&self, object: &Value) -> Option<&str> {
        self.entry(object).map(|it| it.text("/outcome"))
    }

    /// The situation's objects, and the shared ones that the answer lists or that the delete took.
    pub(super) fn judged(&self) -> impl Iterator<Item = &Value> {
        let is_involved = |it: &&Value| self.entry(it).is_some() || self.went.contains(&it.title());
        self.objects.iter().chain(self.surroundings.shared.iter().filter(is_involved))
    }

    #[track_caller]
    pub(super) fn ask(&self, plugin: &Binary, flags: &[&str]) -> Value {
        let arguments = Vec::from_iter(self.arguments.iter().map(String::as_str));
        let output = plugin.exec(&[&["impact", "-o=json"], &arguments[..], flags].concat());
        assert!(!output.stdout.is_empty(), "{}: {}", self.situation, output.stderr);
        output.json().remove(0).with(json!({"status": output.code}))
    }

    /// Asks about a support bundle that has this situation and the shared objects.
    #[track_caller]
    pub(super) fn ask_dump(&self) -> Value {
        let objects = Vec::from_iter(self.objects.iter().chain(&self.surroundings.shared));
        let mut discovery = self.surroundings.discovery.clone();
        for crd in self.objects.iter().filter(|it| it.kind() == Kind::CRD) {
            serve(&mut discovery, crd);
        }
        let bundle = Everything::with_only(&discovery, &objects).support_bundle();
        self.ask(&Binary::new(PLUGIN).stdin(pack(&bundle)), &["--from=-"])
    }

    /// Whether all is gone that was called deleted, and nothing hangs that was not said to.
    pub(super) fn is_as_announced(&self, state: &State) -> bool {
        self.judged().all(|object| match (state.get(object.uid()), self.outcome(object)) {
            (None, _) | (_, Some("unknown")) => true,
            (Some(_), Some("deleted")) => false,
            (Some(now), Some("stuck")) => now.terminating(),
            (Some(now), _) => now.terminating() == object.terminating(),
        })
    }

    pub(super) fn observe(&mut self, state: &State) {
        let titles = |holds: fn(Option<&Value>) -> bool| {
            self.judged().filter(|it| holds(state.get(it.uid()))).map(Object::title).collect()
        };
        (self.went, self.hung) =
            (titles(|now| now.is_none()), titles(|now| now.is_some_and(Object::terminating)));
    }
}

/// Adds a situation's own type, which has an API group to itself, to the shared discovery data.
fn serve(discovery: &mut Value, crd: &Value) {
    let (group, version) = (crd.text("/spec/group"), crd.text("/spec/versions/0/name"));
    let api_version = format!("{group}/{version}");
    let served = json!({"groupVersion": api_version, "version": version});
    let resource = json!({
        "name": crd.text("/spec/names/plural"),
        "kind": crd.text("/spec/names/kind"),
        "namespaced": crd["spec"]["scope"] == "Namespaced",
        "verbs": ["create", "delete", "deletecollection", "get", "list", "patch", "update", "watch"],
    });
    let entries = [
        ("groups", json!({"name": group, "versions": [served], "preferredVersion": served})),
        ("resources", json!({"groupVersion": api_version, "resources": [resource]})),
    ];
    for (list, entry) in entries {
        discovery[list].as_array_mut().expect("discovery has this list").push(entry);
    }
}
