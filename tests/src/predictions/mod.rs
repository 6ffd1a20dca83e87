//! Holds `impact` to what real operators do: asks it, sends the delete, and compares.
//!
//! Many situations share one control plane. An object belongs to the situation `PREFIX-SEED` if
//! its namespace has that in its name, or else if its own name has. Every other object, such as
//! an operator's Deployment, is shared.
//!
//! ```text
//! let mut round = Round::begin(&plane, "flux");
//! round.ask(7, &kustomization, Propagation::Orphan);
//! let runs = round.settle(|| true);   // sends the deletes, and waits
//! assert!(Score::of(&runs).is_good_enough(10));
//! record("flux", &runs);
//! ```

mod fixtures;
mod run;
mod score;
mod trim;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use regex::Regex;
use serde_json::{Value, json};

pub use fixtures::{record, replay};
pub use run::Run;
pub use score::Score;

use crate::dumps::Everything;
use crate::graphs::{State, settle};
use crate::migrator::PLUGIN;
use crate::{Binary, Kind, Object, Plane, Propagation, runtime};
use run::Surroundings;

/// Deletes that are asked about on one state of the cluster, and then take place together.
pub struct Round<'a> {
    plane: &'a Plane,
    prefix: String,
    surroundings: Arc<Surroundings>,
    /// Each situation's objects, by its seed.
    situations: BTreeMap<u64, Vec<Value>>,
    /// The path of each type that has an object, by its `apiVersion` and kind.
    collections: BTreeMap<(String, String), String>,
    deletes: Vec<(Value, Propagation)>,
    runs: Vec<Run>,
}

impl<'a> Round<'a> {
    /// Reads the cluster, whose situations must be at rest.
    pub fn begin(plane: &'a Plane, prefix: &str) -> Self {
        let pattern = Regex::new(&format!(r"\b{}-(\d+)\b", regex::escape(prefix)));
        let pattern = pattern.expect("a valid pattern");
        let seed = |text: &str| pattern.captures(text)?[1].parse::<u64>().ok();
        let everything = Everything::of(plane);
        let (mut shared, mut situations) = (Vec::new(), BTreeMap::<_, Vec<_>>::new());
        let mut collections = BTreeMap::new();
        for object in everything.objects().filter_map(trim::object) {
            let kind = object.kind();
            collections.insert((kind.0.into(), kind.1.into()), plane.collection(kind, ""));
            match seed(object.namespace()).or_else(|| seed(object.name())) {
                Some(seed) => situations.entry(seed).or_default().push(object),
                None => shared.push(object),
            }
        }
        let discovery = trim::discovery(everything.discovery(), |group| seed(group).is_some());
        let surroundings = Arc::new(Surroundings { discovery, shared });
        let (prefix, deletes, runs) = (prefix.to_owned(), Vec::new(), Vec::new());
        Self { plane, prefix, surroundings, situations, collections, deletes, runs }
    }

    /// Asks both the cluster and a dump about the delete of `object`. [`Round::settle`] sends it.
    #[track_caller]
    pub fn ask(&mut self, seed: u64, object: &Value, propagation: Propagation) -> &Run {
        let cascade = format!("--cascade={propagation:?}").to_lowercase();
        let subject = subject(object);
        let mut arguments = vec![&*subject, &cascade];
        if !object.namespace().is_empty() {
            arguments.extend(["-n", object.namespace()]);
        }
        self.deletes.push((object.clone(), propagation));
        self.ask_cluster(Binary::new(PLUGIN), seed, &arguments);
        let run = self.runs.last_mut().expect("it has just been asked");
        run.from_dump = Some(run.ask_dump());
        run
    }

    /// Asks only the cluster, with these arguments of `impact`. The caller does the delete.
    #[track_caller]
    pub fn ask_cluster(&mut self, plugin: Binary, seed: u64, arguments: &[&str]) -> &Run {
        let name = format!("{}-{seed}", self.prefix);
        let objects = self.situations.remove(&seed);
        let objects =
            objects.unwrap_or_else(|| panic!("{name} has no objects, or was asked twice"));
        let mut run = Run::new(name, arguments, objects, self.surroundings.clone());
        run.answer = run.ask(&plugin.kubeconfig(self.plane.kubeconfig()), &[]);
        self.runs.push(run);
        &self.runs[self.runs.len() - 1]
    }

    /// Sends the deletes, waits until nothing moves, and notes what went and what hangs. It waits
    /// for longer while an announced delete is outstanding, or `is_done` does not hold.
    #[track_caller]
    pub fn settle(mut self, is_done: impl Fn() -> bool) -> Vec<Run> {
        for (object, propagation) in &self.deletes {
            self.plane.delete_with(object, *propagation);
        }
        let is_expected =
            |state: &State| self.runs.iter().all(|run| run.is_as_announced(state)) && is_done();
        let end = settle(|| self.state(), |_| {}, is_expected);
        self.runs.iter_mut().for_each(|run| run.observe(&end));

        let is_listed = |it: &Value| self.runs.iter().any(|run| run.outcome(it).is_some());
        let mut lost = self.surroundings.shared.iter().filter(|it| !end.contains_key(it.uid()));
        let unannounced = lost.find(|it| it.kind() != Kind::LEASE && !is_listed(it));
        assert!(unannounced.is_none(), "a shared object went unannounced: {unannounced:?}");
        self.runs
    }

    /// The finalizers and deletion times of the objects that were there at the beginning.
    fn state(&self) -> State {
        let before = self.runs.iter().flat_map(|run| &run.objects).chain(&self.surroundings.shared);
        let before = BTreeSet::from_iter(before.map(Object::uid));
        let lists = Vec::from_iter(self.collections.values().map(|path| self.metadata(path)));
        let left = lists.iter().flat_map(|it| it.items("/items"));
        let brief = |it: &Value| {
            let since = it.text("/metadata/deletionTimestamp");
            let metadata = json!({"deletionTimestamp": since, "finalizers": it.finalizers()});
            (it.uid().to_owned(), json!({"metadata": metadata}))
        };
        left.filter(|it| before.contains(it.uid())).map(brief).collect()
    }

    /// A list with only the metadata of its items. It is null once the type is no longer served.
    fn metadata(&self, path: &str) -> Value {
        const ACCEPT: &str = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1";
        crate::eventually_some(&format!("{path} is listed"), || {
            let request = self.plane.request(reqwest::Method::GET, path).header("accept", ACCEPT);
            let response = runtime().block_on(request.send()).ok()?;
            match response.status().as_u16() {
                200 => serde_json::from_slice(&runtime().block_on(response.bytes()).ok()?).ok(),
                404 => Some(Value::Null),
                _ => None,
            }
        })
    }
}

/// How the plugin's commands name this object.
pub fn subject(object: &Value) -> String {
    let Kind(api_version, kind) = object.kind();
    match api_version.split_once('/') {
        Some((group, _)) => format!("{kind}.{group}/{}", object.name()),
        None => format!("{kind}/{}", object.name()),
    }
}
