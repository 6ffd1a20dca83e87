//! Really sends the delete of every object of a random graph, with each propagation policy, while
//! random objects are protected. Each delete has a copy of the graph to itself.
//!
//! A delete that is refused is sent again without the labels, to see whether it would have done
//! harm. Harm is read off the cluster, and never off the model.

use std::collections::BTreeMap;
use std::fmt;

use serde_json::{Value, json};

use super::{CONTROLLER, is_refusal, label, protected};
use crate::graphs::{self, FINALIZER, Graph, State, settle, sweep};
use crate::situations::{self, Situation};
use crate::workloads::{CLAIM, POD, VOLUME};
use crate::{Kind, Object, Plane, Propagation, Release, Verb, eventually, setting};

const POLICIES: [Propagation; 3] =
    [Propagation::Background, Propagation::Foreground, Propagation::Orphan];
/// How many copies one control plane holds.
const GRAPHS_AT_ONCE: usize = 240;
const SITUATIONS_AT_ONCE: usize = 100;

#[derive(Default)]
pub struct Score {
    pub deletes: usize,
    pub harmless: usize,
    /// Harmful deletes that were refused, although their own object has no label.
    pub refused_by_lien: usize,
    /// It was admitted, and a protected object is lost.
    pub lost: Vec<String>,
    /// It was admitted, and only the refusal of a later request has saved a protected object.
    pub refused_late: Vec<String>,
    /// It was refused, and took nothing protected when it was sent again without the labels.
    pub refused_needlessly: Vec<String>,
}

impl fmt::Display for Score {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { deletes, harmless, refused_by_lien, .. } = self;
        writeln!(
            f,
            "{deletes} deletes: {harmless} harmless, {refused_by_lien} rightly refused by a lien"
        )?;
        let lists = [
            ("lost a protected object", &self.lost),
            ("were admitted, and only a later request was refused", &self.refused_late),
            ("were harmless and refused", &self.refused_needlessly),
        ];
        crate::score::write_lists(f, &lists)
    }
}

/// The seeds to play: `usual` of them, or `KINSHIP_GUARDED`, from `KINSHIP_SEED` (default 1) on.
pub fn seeds(usual: u64) -> std::ops::Range<u64> {
    let count = setting("KINSHIP_GUARDED").map_or(usual, |it| it.parse().expect("a whole number"));
    let first = graphs::seeds(0).start;
    first..first + count
}

/// Plays the graphs of owners that have these seeds.
pub fn on_graphs(seeds: std::ops::Range<u64>) -> Score {
    let copies = seeds.map(Graph::new).flat_map(|graph| {
        (0..graph.nodes.len() * POLICIES.len()).map(move |copy| Graph { copy, ..graph.clone() })
    });
    let batches = Vec::from_iter(Vec::from_iter(copies).chunks(GRAPHS_AT_ONCE).map(<[_]>::to_vec));
    score(sweep(batches, |graphs| {
        let stage = graphs::Stage::new(graphs);
        let release = install(&stage.plane);
        stage.start_controllers();
        let start = end_stalls(&stage.plane, || stage.state());
        let trial = |(graph, objects): (&Graph, &BTreeMap<usize, Value>)| {
            let now = objects.values().map(|it| start.get(it.uid()));
            Trial::new(format!("g{}-{}-", graph.seed, graph.copy), graph.copy, now.collect())
        };
        let trials = stage.graphs.iter().zip(&stage.objects).filter_map(trial).collect();
        play(&stage.plane, &release, || stage.state(), trials)
    }))
}

/// Plays the realistic applications that have these seeds.
pub fn on_situations(seeds: std::ops::Range<u64>) -> Score {
    let objects_of = |situation: &Situation, state: &'_ State| {
        let mut objects = Vec::from_iter(state.values().filter(|it| situation.has(it)).cloned());
        objects.sort_by_key(Object::title);
        objects
    };
    // Only a control plane can tell how many objects an application has once it runs.
    let pilot =
        situations::Stage::new(seeds.clone().map(|seed| Situation::healthy(seed, 0)).collect());
    let state = pilot.state();
    let copies = seeds.zip(&pilot.situations).flat_map(|(seed, it)| {
        (0..objects_of(it, &state).len() * POLICIES.len()).map(move |copy| (seed, copy))
    });
    let batches =
        Vec::from_iter(Vec::from_iter(copies).chunks(SITUATIONS_AT_ONCE).map(<[_]>::to_vec));
    drop(pilot);
    score(sweep(batches, |copies| {
        let stage = situations::Stage::new(
            copies.iter().map(|(seed, copy)| Situation::healthy(*seed, *copy)).collect(),
        );
        let (release, start) = (install(&stage.plane), stage.state());
        let trial = |(situation, (_, copy)): (&Situation, &(u64, usize))| {
            let objects = objects_of(situation, &start);
            Trial::new(format!("{}/", situation.name()), *copy, objects.iter().map(Some).collect())
        };
        let trials = stage.situations.iter().zip(&copies).filter_map(trial).collect();
        let first =
            || stage.state().into_iter().filter(|(uid, _)| start.contains_key(uid)).collect();
        play(&stage.plane, &release, first, trials)
    }))
}

/// One delete, in one copy.
struct Trial {
    /// What the names of the copy's objects have in them.
    name: String,
    object: Value,
    policy: Propagation,
    protected: Vec<Value>,
    is_refused: bool,
    is_refused_late: bool,
    lost: Option<String>,
}

impl Trial {
    /// `None` if its object has gone by itself.
    fn new(name: String, copy: usize, objects: Vec<Option<&Value>>) -> Option<Self> {
        let object = objects.get(copy / POLICIES.len()).copied()??.clone();
        let mut rng = fastrand::Rng::with_seed(
            name.bytes().fold(0, |seed: u64, it| seed.wrapping_mul(31).wrapping_add(it.into())),
        );
        let can_be_protected = |it: &&Value| {
            !it.terminating() && !["Pod", "Endpoints", "EndpointSlice"].contains(&it.kind().1)
        };
        let chosen =
            objects.into_iter().flatten().filter(can_be_protected).filter(|_| rng.u8(..5) == 0);
        let (protected, policy) = (chosen.cloned().collect(), POLICIES[copy % POLICIES.len()]);
        Some(Self {
            name,
            object,
            policy,
            protected,
            is_refused: false,
            is_refused_late: false,
            lost: None,
        })
    }

    fn describe(&self) -> String {
        let protected = Vec::from_iter(self.protected.iter().map(Object::title)).join(", ");
        format!(
            "{:?} delete of {}, protecting {protected}; lost: {:?}",
            self.policy,
            self.object.title(),
            self.lost
        )
    }
}

fn install(plane: &Plane) -> Release<'_> {
    plane.release(CONTROLLER).values(json!({"apiGroups": ["*"]})).install()
}

fn play(
    plane: &Plane,
    release: &Release,
    read: impl Fn() -> State,
    mut trials: Vec<Trial>,
) -> Vec<Trial> {
    let _controller = release.run(&[]);
    let set_labels = |trials: &[&Trial], is_on| {
        plane.bulk(
            8,
            trials.iter().flat_map(|it| &it.protected).map(|it| (label(is_on), it.clone())),
        );
        catch_up(plane, release);
    };
    set_labels(&Vec::from_iter(&trials), true);
    let volumes = plane.list(VOLUME, "");
    for trial in &mut trials {
        let refusal = plane.attempt(Verb::Delete(trial.policy), &trial.object).err();
        assert!(refusal.as_ref().is_none_or(|it| is_refusal(&it.message)), "{refusal:?}");
        trial.is_refused = refusal.is_some();
    }
    let refused = Vec::from_iter(trials.iter().filter(|it| it.is_refused));
    set_labels(&refused, false);
    refused.iter().for_each(|it| plane.delete_with(&it.object, it.policy));

    let (end, log) = (end_stalls(plane, read), plane.collector_log());
    let going =
        |kind| Vec::from_iter(end.values().filter(|it| it.kind() == kind && it.terminating()));
    let (namespaces, crds) = (going(Kind::NAMESPACE), going(Kind::CRD));
    let is_going = |uid: &str| end.get(uid).is_none_or(Object::terminating);
    let is_lost = |object: &&Value| {
        let is_erased = |volume: &Value| {
            let policy = volume.text("/spec/persistentVolumeReclaimPolicy");
            volume.uid() == object.uid()
                && (policy == "Recycle" || policy == "Delete" && volume["spec"]["csi"].is_object())
                && volume["spec"]["claimRef"]["kind"] == CLAIM.1
                && is_going(volume.text("/spec/claimRef/uid"))
        };
        let group = object.kind().0.split('/').next().unwrap_or_default();
        is_going(object.uid())
            || namespaces.iter().any(|it| it.name() == object.namespace())
            || crds.iter().any(|it| it.name().ends_with(&format!(".{group}")))
            || volumes.iter().any(is_erased)
    };
    // bmh-ownerref's guard keeps a host from the collector anyway. Of two policies that refuse a
    // request, the API server names only one.
    let is_of_a_host = |line: &str| line.contains(r#"baremetalhosts.metal3.io \""#);
    let late = Vec::from_iter(log.lines().filter(|line| is_refusal(line) && !is_of_a_host(line)));
    for trial in &mut trials {
        trial.lost = trial.protected.iter().find(is_lost).map(Object::title);
        // These deletes are always admitted, and a Node takes only pods along.
        let is_exempt =
            trial.object.terminating() || ["Pod", "Node"].contains(&trial.object.kind().1);
        trial.is_refused_late = !is_exempt && late.iter().any(|line| line.contains(&trial.name));
    }
    trials
}

/// Waits until the controller has nothing to write, and the API server has seen what it wrote.
fn catch_up(plane: &Plane, release: &Release) {
    let plan = ["plan", "-o", "name", "--secrets", "--release", release.name()];
    // A plan is incomplete while a busy API server is slow to answer.
    eventually("every lien is written", || {
        let plan = release.exec(&plan);
        plan.code == 0 && plan.stdout.is_empty()
    });
    let namespace = plane.namespace("marker");
    plane.create(&protected(Kind::CONFIG_MAP.named(&namespace, "marker")));
    plane.wait_refused(&Kind::NAMESPACE.named("", &namespace));
}

/// Waits until nothing moves, while it plays an operator that lets go of whatever is terminating,
/// and a person who forces the pods of a dead node.
fn end_stalls(plane: &Plane, read: impl Fn() -> State) -> State {
    let act = |state: &State| {
        for object in state.values().filter(|it| it.terminating()) {
            graphs::let_go(plane, object);
            if object.kind() == POD && object.finalizers().iter().all(|it| *it != FINALIZER) {
                let options =
                    json!({"gracePeriodSeconds": 0, "preconditions": {"uid": object.uid()}});
                let _ = plane.raw("DELETE", &plane.path(object), Some(&options));
            }
        }
    };
    settle(read, act, |_| true)
}

fn score(batches: Vec<Vec<Trial>>) -> Score {
    let mut score = Score::default();
    for trial in batches.iter().flatten() {
        score.deletes += 1;
        let has_label = trial.protected.iter().any(|it| it.uid() == trial.object.uid());
        match (trial.is_refused, trial.lost.is_some()) {
            (true, true) => score.refused_by_lien += usize::from(!has_label),
            (false, true) => score.lost.push(trial.describe()),
            (false, false) if trial.is_refused_late => score.refused_late.push(trial.describe()),
            (is_refused, false) => {
                score.harmless += 1;
                score.refused_needlessly.extend(is_refused.then(|| trial.describe()));
            }
        }
    }
    score
}
