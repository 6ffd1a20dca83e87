//! Asks `impact`, does the real delete, and compares. Whether a delete did harm is read off the
//! cluster and the generator's own records, and never off the model.

use std::collections::BTreeMap;
use std::fmt;

use serde_json::{Value, json};

use super::Situation;
use super::stage::{MADE, Stage};
use crate::graphs::{State, sweep};
use crate::migrator::PLUGIN;
use crate::workloads::POD;
use crate::{Binary, Object, Output};

/// Each answer reads the whole cluster, so a plane with more situations makes each one dearer.
const BATCH: usize = 84;

/// Each list has a description of every delete of its kind.
#[derive(Default)]
pub struct Score {
    pub deletes: usize,
    /// The objects that are gone or terminating afterwards.
    pub objects: usize,
    /// How many deletes did each kind of harm, of which one can do several.
    pub harms: BTreeMap<&'static str, usize>,
    pub harmless: usize,
    /// It took an object that was not listed, or was said to stay.
    pub unannounced: Vec<String>,
    /// It did harm, and `impact` exited with 0.
    pub missed: Vec<String>,
    /// It did no harm, and `impact` exited with another status.
    pub false_alarms: Vec<String>,
    /// It left an object that was called deleted.
    pub left: Vec<String>,
}

impl fmt::Display for Score {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { deletes, objects, harms, harmless, .. } = self;
        writeln!(f, "{deletes} deletes of {objects} objects: {harmless} harmless, and {harms:?}")?;
        let lists = [
            ("took something unannounced", &self.unannounced),
            ("did harm and were called clean", &self.missed),
            ("were harmless and not called clean", &self.false_alarms),
            ("left something that was called deleted", &self.left),
        ];
        crate::score::write_lists(f, &lists)
    }
}

pub fn differential(mut situations: Vec<Situation>) -> Score {
    // The slow ones wait together.
    situations.sort_by_key(|it| !it.is_slow());
    let mut score = Score::default();
    let batches = situations.chunks(BATCH).map(<[_]>::to_vec).collect();
    sweep(batches, play).iter().flatten().for_each(|trial| trial.count(&mut score));
    score
}

/// One situation's delete, what was said of it, and what came of it.
struct Trial {
    situation: Situation,
    roots: Vec<Value>,
    answer: Output,
    /// What `impact` said of each object, by UID.
    forecast: BTreeMap<String, Value>,
    refusals: Vec<String>,
    before: State,
    after: State,
}

fn play(situations: Vec<Situation>) -> Vec<Trial> {
    let stage = Stage::new(situations);
    let start = stage.state();
    let mut trials =
        Vec::from_iter(stage.situations.iter().map(|it| Trial::ask(&stage, it, &start)));
    trials.iter_mut().for_each(|trial| trial.delete(&stage));
    let end = stage.settle(&start, |state| trials.iter().all(|it| it.is_as_foreseen(state)));
    for trial in &mut trials {
        trial.after = part(&trial.situation, &end);
    }
    trials
}

fn part(situation: &Situation, state: &State) -> State {
    let ours = state.iter().filter(|(_, object)| situation.has(object));
    ours.map(|(uid, object)| (uid.clone(), object.clone())).collect()
}

impl Trial {
    fn ask(stage: &Stage, situation: &Situation, start: &State) -> Self {
        let before = part(situation, start);
        let roots = situation.roots(&before);
        let cascade = format!("--cascade={:?}", situation.cascade).to_lowercase();
        let mut arguments = vec!["impact", "-f", "-", "-o", "json", &cascade];
        arguments.extend(["--force", "--grace-period=0"].iter().filter(|_| situation.is_forced));
        let plugin = Binary::new(PLUGIN).kubeconfig(stage.plane.kubeconfig());
        let answer =
            plugin.stdin(json!({"kind": "List", "items": roots}).to_string()).exec(&arguments);
        assert!(!answer.stdout.is_empty(), "seed {}: {}", situation.seed, answer.stderr);
        let objects = answer.json().remove(0).items("/objects").to_vec();
        let forecast = objects.into_iter().map(|it| (it.text("/uid").to_owned(), it)).collect();
        let (refusals, after) = Default::default();
        Self { situation: situation.clone(), roots, answer, forecast, refusals, before, after }
    }

    fn delete(&mut self, stage: &Stage) {
        let options = json!({
            "propagationPolicy": format!("{:?}", self.situation.cascade),
            "gracePeriodSeconds": self.situation.is_forced.then_some(0),
        });
        for root in &self.roots {
            let answer = stage.plane.raw("DELETE", &stage.plane.path(root), Some(&options));
            // The delete of an earlier object may have taken this one.
            let refusal = answer.err().filter(|it| it.code != 404);
            self.refusals.extend(refusal.map(|it| format!("{}: {it}", root.title())));
        }
    }

    fn outcome(&self, object: &Value) -> &str {
        self.forecast.get(object.uid()).map_or("", |it| it.text("/outcome"))
    }

    /// Whether waiting longer could only confirm the forecast.
    fn is_as_foreseen(&self, state: &State) -> bool {
        self.before.values().all(|object| match state.get(object.uid()) {
            None => true,
            Some(now) if self.answer.code == 0 && now.terminating() => false,
            Some(_) => self.outcome(object) != "deleted",
        })
    }

    /// Each kind of harm, with an object that shows it.
    fn harms(&self) -> Vec<(&'static str, String)> {
        let left = || self.after.values();
        // A controller may have made the owner again, which then adopts the object.
        let is_lost = |uid: &str| self.before.contains_key(uid) && !self.after.contains_key(uid);
        let is_leaked = |it: &&Value| {
            let mut owners = it.owners().iter();
            !it.terminating() && owners.len() > 0 && owners.all(|it| is_lost(it.text("/uid")))
        };
        let is_broken = |(app, needed): &&(String, Value)| {
            let is_user = |it: &Value| {
                // A pod that has finished needs nothing any more, and neither does its Job.
                let is_done =
                    it.kind().1 == "Job" || it["metadata"]["labels"]["job-name"].is_string();
                let is_workload = it.kind() == POD || !MADE.contains(&it.kind());
                it["metadata"]["labels"]["app"] == **app && is_workload && !is_done
            };
            !left().any(|it| it.title() == needed.title()) && left().any(is_user)
        };
        let harms = [
            ("refused", self.refusals.first().cloned()),
            (
                "hung",
                left()
                    .find(|it| it.terminating())
                    .map(|it| format!("{} {:?}", it.title(), it.finalizers())),
            ),
            ("leaked", left().find(is_leaked).map(Object::title)),
            ("broke", self.situation.needs.iter().find(is_broken).map(|it| it.1.title())),
        ];
        harms.into_iter().filter_map(|(harm, sign)| Some((harm, sign?))).collect()
    }

    fn count(&self, score: &mut Score) {
        let is_taken = |it: &&Value| self.after.get(it.uid()).is_none_or(Object::terminating);
        let (taken, stayed): (Vec<_>, Vec<_>) = self.before.values().partition(is_taken);
        let harms = self.harms();
        score.deletes += 1;
        score.objects += taken.len();
        score.harmless += usize::from(harms.is_empty());
        harms.iter().for_each(|(harm, _)| *score.harms.entry(harm).or_default() += 1);

        let about = |objects: Vec<&&Value>| {
            let said = objects.iter().map(|it| format!("{} ({})", it.title(), self.outcome(it)));
            (!objects.is_empty()).then(|| self.describe(&Vec::from_iter(said).join(", ")))
        };
        let is_announced = |it: &Value| ["deleted", "stuck", "unknown"].contains(&self.outcome(it));
        score.unannounced.extend(about(taken.iter().filter(|it| !is_announced(it)).collect()));
        let hung = taken.iter().filter(|it| self.after.contains_key(it.uid()));
        score.left.extend(about(
            stayed.iter().chain(hung).filter(|it| self.outcome(it) == "deleted").collect(),
        ));
        match (harms.is_empty(), self.answer.code) {
            (false, 0) => score.missed.push(self.describe(&format!("{harms:?}"))),
            (true, code @ 1..) => {
                score.false_alarms.push(self.describe(&format!("exit status {code}")))
            }
            _ => {}
        }
    }

    fn describe(&self, fault: &str) -> String {
        let Situation { seed, cascade, is_forced, .. } = &self.situation;
        let roots = Vec::from_iter(self.roots.iter().map(Object::title)).join(", ");
        let force = if *is_forced { " with force" } else { "" };
        let mut lines = vec![
            format!("  seed {seed}: {cascade:?} delete of {roots}{force}"),
            format!("! {fault}"),
        ];
        let doubtful = self.forecast.values().filter(|it| it["outcome"] != "deleted");
        lines.extend(doubtful.map(|it| {
            ["/outcome", "/kind", "/name", "/cause"].map(|field| it.text(field)).join(" ")
        }));
        lines.extend(
            self.answer.json()[0]
                .items("/warnings")
                .iter()
                .map(|it| it.text("/message").to_owned()),
        );
        lines.extend(self.answer.stderr.lines().map(str::to_owned));
        lines.join("\n    ")
    }
}
