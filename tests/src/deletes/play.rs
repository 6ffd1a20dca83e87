//! Runs the deletes on a control plane. What came of each is read off the cluster, and never off
//! the model.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use api_types::Resource;
use parking_lot::Mutex;
use serde_json::{Value, json};

use super::Score;
use super::case::{Case, bare, tag};
use super::model::Model;
use crate::graphs::{self, Graph, State, batches};
use crate::migrator::PLUGIN;
use crate::situations::{self, Situation};
use crate::{Binary, Kind, Object, Output, Plane};

const SITUATIONS_ON_A_PLANE: usize = 40;
const DELETES_AT_ONCE: usize = 4;
const ACCEPT: &str = "--accept=VolumeDeleted,HostDeprovisioned,ExternalDeleted,TakesMore";
/// How long nothing must move. The namespace controller waits up to eight seconds between its looks.
const QUIET: Duration = Duration::from_secs(3);
const QUIET_WITH_NAMESPACE: Duration = Duration::from_secs(11);
/// How long a plain delete must stand still before it counts as hanging.
const HANGING: Duration = Duration::from_secs(20);

/// With `tries_plain`, each delete that had to be reordered is also given to kubectl, on a new plane.
pub fn on_graphs(graphs: Vec<Graph>, tries_plain: bool) -> Score {
    let stage = |graphs: Vec<Graph>, play: &Play| {
        let stage = graphs::Stage::new(graphs.iter().map(bare).collect());
        let cases =
            graphs.iter().zip(&stage.objects).map(|(it, objects)| Case::of_graph(it, objects));
        let arena = Arena::new(
            &stage.plane,
            cases.collect(),
            stage.objects.iter().flat_map(BTreeMap::values),
        );
        stage.start_controllers();
        play(&arena)
    };
    score(graphs, |it| it.seed, batches, stage, tries_plain)
}

/// As [`on_graphs`]. No delete is forced, as `delete` refuses that.
pub fn on_situations(situations: Vec<Situation>, tries_plain: bool) -> Score {
    let stage = |situations: Vec<Situation>, play: &Play| {
        let stage = situations::Stage::new(situations);
        let state = stage.state();
        let cases = stage.situations.iter().map(|it| Case::of_situation(it, &state));
        play(&Arena::new(&stage.plane, cases.collect(), state.values()))
    };
    let split = |all: Vec<_>| all.chunks(SITUATIONS_ON_A_PLANE).map(<[_]>::to_vec).collect();
    score(situations, |it| it.seed, split, stage, tries_plain)
}

type Play = dyn Fn(&Arena<'_>) -> Score;

/// One plane runs at a time, as each delete scans it several times and so keeps the cores busy.
fn score<T: Clone>(
    mut all: Vec<T>,
    seed: fn(&T) -> u64,
    split: impl Fn(Vec<T>) -> Vec<Vec<T>>,
    stage: impl Fn(Vec<T>, &Play) -> Score,
    tries_plain: bool,
) -> Score {
    let mut score = Score::default();
    for batch in split(all.clone()) {
        score = score.add(stage(batch, &|it| it.play_in_stages()));
        eprintln!("So far, {score}");
    }
    if tries_plain {
        all.retain(|it| score.reordered.contains(&seed(it)));
        let plain = split(all).into_iter().map(|batch| stage(batch, &|it| it.play_with_kubectl()));
        let counts = plain.filter_map(|it| it.plain);
        score.plain = Some(counts.fold((0, 0), |sum, it| (sum.0 + it.0, sum.1 + it.1)));
    }
    score
}

/// A control plane with its cases, and their operators.
struct Arena<'a> {
    plane: &'a Plane,
    cases: Vec<Case>,
    types: Vec<Arc<Resource>>,
}

impl<'a> Arena<'a> {
    fn new<'b>(
        plane: &'a Plane,
        cases: Vec<Case>,
        objects: impl Iterator<Item = &'b Value>,
    ) -> Self {
        cases.iter().flat_map(|it| &it.operators).for_each(|it| it.install(plane));
        Self { plane, cases, types: crate::modelled::types(objects) }
    }

    /// Every object of the cases, whole, and those others that bear on a delete.
    fn state(&self) -> State {
        let mut state = State::new();
        for resource in &self.types {
            let mut list = match self.plane.raw("GET", &resource.path(""), None) {
                // Its CRD is gone.
                Err(error) if error.code == 404 => continue,
                list => list.unwrap_or_else(|error| panic!("cannot list {resource}: {error}")),
            };
            let kind = json!({"apiVersion": resource.api_version(), "kind": resource.kind});
            for object in list["items"].as_array_mut().into_iter().flatten() {
                let object = object.take().with(kind.clone());
                if is_shared(&object) || self.cases.iter().any(|it| it.has(&object)) {
                    state.insert(object.uid().into(), object);
                }
            }
        }
        state
    }

    /// Plays the operators until nothing moves, for at least `quiet`.
    fn settle(&self, quiet: Duration) -> State {
        let (mut last, mut since) = (Vec::new(), Instant::now());
        loop {
            self.plane.wait_for_collector();
            self.cases.iter().for_each(|it| it.let_operators_work(self.plane));
            let (asked, state) = (Instant::now(), self.state());
            let outline = |it: &Value| {
                json!([it.uid(), it.terminating(), it.finalizers(), it.owners().len()])
            };
            let now = Vec::from_iter(state.values().map(outline));
            let is_slow = state.values().any(|it| it.terminating() && it.kind() == Kind::NAMESPACE);
            if now != last {
                (last, since) = (now, Instant::now());
            } else if asked - since >= if is_slow { quiet.max(QUIET_WITH_NAMESPACE) } else { quiet }
            {
                return state;
            }
            std::thread::sleep(Duration::from_secs(1));
        }
    }

    /// Runs `program` with each case's manifest, several at a time, while the case's operators work.
    fn run(&self, program: &Binary, flags: &[&str], start: &State) -> Vec<(&Case, Output)> {
        let one = |case: &Case, manifest: String| {
            let (program, cascade) = (program.clone().stdin(manifest), case.cascade_flag());
            let arguments = [&["delete", "-f", "-", &cascade], flags].concat();
            std::thread::scope(|threads| {
                let running = threads.spawn(|| program.exec(&arguments));
                while !running.is_finished() {
                    case.let_operators_work(self.plane);
                    std::thread::sleep(Duration::from_millis(400));
                }
                running.join().expect("the delete has ended")
            })
        };
        let cases = self.cases.iter().filter_map(|case| Some((case, case.manifest(start)?)));
        let (cases, results) = (Mutex::new(cases), Mutex::new(Vec::new()));
        std::thread::scope(|threads| {
            for _ in 0..DELETES_AT_ONCE {
                threads.spawn(|| {
                    for (case, manifest) in std::iter::from_fn(|| cases.lock().next()) {
                        let output = one(case, manifest);
                        results.lock().push((case, output));
                    }
                });
            }
        });
        results.into_inner()
    }

    fn play_in_stages(&self) -> Score {
        let (start, mut score) = (self.settle(QUIET), Score::default());
        let plugin = Binary::new(PLUGIN).kubeconfig(self.plane.kubeconfig());
        let outputs = self.run(&plugin, &["--yes", ACCEPT, "--timeout=200s", "-o=json"], &start);
        let end = self.settle(QUIET);
        for (case, output) in outputs {
            let plan = output.json().pop().unwrap_or_default();
            let is_accepted = output.code == 0;
            let listed = plan
                .items("/objects")
                .iter()
                .filter(|it| is_accepted && it["outcome"] == "deleted");
            let listed = Vec::from_iter(listed.map(|it| it.text("/uid")));
            let mut faults = Vec::new();
            for object in start.values().filter(|it| case.has(it)) {
                let now = end.get(object.uid());
                let fault = match (listed.contains(&object.uid()), now) {
                    (_, Some(now)) if now.terminating() && !object.terminating() => "is stuck",
                    (true, Some(_)) => "was listed, and is still there",
                    (false, None) => "was not listed, and is gone",
                    _ => continue,
                };
                faults.push(format!("  ! {} {fault}\n", object.title()));
            }
            if !is_accepted && !output.stderr.contains("Nothing was deleted.") {
                faults.push(format!("  ! it stopped with the status {}\n", output.code));
            }
            if !faults.is_empty() {
                score.faults.push(format!("{case}{}{}", faults.concat(), output.stderr));
            }
            if is_accepted {
                score.accept(case, plan.items("/stages").len());
            } else {
                let ours = start.values().filter(|it| case.has(it) || is_shared(it)).cloned();
                score.refuse(case, &Model::new(case, &Vec::from_iter(ours)), &output.stderr);
            }
        }
        score
    }

    fn play_with_kubectl(&self) -> Score {
        let start = self.settle(QUIET);
        let flags = ["--wait=false", "--ignore-not-found"];
        let outputs = self.run(&self.plane.tool("kubectl"), &flags, &start);
        let end = self.settle(HANGING);
        let hangs = |case: &Case| {
            let mut ours = start.values().filter(|it| case.has(it) && !it.terminating());
            ours.any(|it| end.get(it.uid()).is_some_and(Object::terminating))
        };
        let (hung, others): (Vec<_>, Vec<_>) = outputs.iter().partition(|it| hangs(it.0));
        let refused = others.iter().filter(|it| it.1.code != 0).count();
        Score { plain: Some((hung.len(), refused)), ..Score::default() }
    }
}

/// Whether the object belongs to no case, and bears on the deletes of all.
fn is_shared(object: &Value) -> bool {
    let is_of_a_case = tag(object).get(1..).is_some_and(|it| it.parse::<u64>().is_ok());
    let kinds =
        [Kind::NAMESPACE, Kind::CRD, Kind::POLICY, Kind::POLICY_BINDING, Kind("v1", "Node")];
    !is_of_a_case
        && (kinds.contains(&object.kind()) || object.name().ends_with(situations::PROVISIONER))
}
