//! Asks `impact`, does the real delete, and compares: before the foreign finalizers come off, and
//! after.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use serde_json::{Value, json};

use super::{Graph, Stage, State, batches, sweep};
use crate::{Object, Propagation};

/// One graph in so many is asked about by itself, and also through `tree`. The others share a run.
const ALONE_EVERY: u64 = 8;
const SHRINK_ROUNDS: usize = 6;

#[derive(Default)]
pub struct Score {
    pub graphs: usize,
    /// How often `impact` gave each outcome.
    pub outcomes: BTreeMap<String, usize>,
    /// Those of the deleted that were to wait for a finalizer.
    pub waiting: usize,
    /// Objects that were deleted although they were not listed, or were said to stay.
    pub unannounced: usize,
    /// Objects that were wrongly predicted in any other way.
    pub wrong: usize,
    /// Unknown outcomes whose cause names no race.
    pub unexplained: usize,
    /// The graphs with any of those three, and what was the matter.
    pub failures: Vec<(Graph, Vec<String>)>,
}

impl Score {
    pub fn listed(&self) -> usize {
        self.outcomes.values().sum()
    }

    pub fn unknown(&self) -> usize {
        self.outcomes.get("unknown").copied().unwrap_or_default()
    }

    fn add(mut self, other: Self) -> Self {
        other
            .outcomes
            .into_iter()
            .for_each(|(word, n)| *self.outcomes.entry(word).or_default() += n);
        self.failures.extend(other.failures);
        Self {
            graphs: self.graphs + other.graphs,
            waiting: self.waiting + other.waiting,
            unannounced: self.unannounced + other.unannounced,
            wrong: self.wrong + other.wrong,
            unexplained: self.unexplained + other.unexplained,
            ..self
        }
    }

    /// The first failing graph, with parts taken out for as long as it still fails.
    pub fn shrunk(&self) -> Option<String> {
        let mut failure = self.failures.first()?.clone();
        for _ in 0..SHRINK_ROUNDS {
            // Try the variants, and then all of the removals that kept the failure, at once.
            let still = differential(failure.0.smaller()).failures;
            let Some(first) = still.first() else { break };
            let mut all = failure.0.clone();
            let is_gone =
                |place: &usize| still.iter().any(|(graph, _)| graph.nodes[*place].is_none());
            (0..all.nodes.len()).filter(is_gone).for_each(|place| all.remove(place));
            let is_sound = !all.roots.is_empty() && all.iter().count() < first.0.iter().count();
            failure = differential(is_sound.then_some(all)).failures.pop().unwrap_or(first.clone());
        }
        Some(format!("{}{}", failure.0, failure.1.join("\n")))
    }
}

impl fmt::Display for Score {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { graphs, outcomes, waiting, unannounced, wrong, unexplained, .. } = self;
        let share = 100.0 * self.unknown() as f64 / self.listed() as f64;
        writeln!(f, "{graphs} graphs, {} objects listed: {outcomes:?}", self.listed())?;
        writeln!(f, "{waiting} were to wait for a finalizer; {share:.2}% were unknown")?;
        writeln!(
            f,
            "{unannounced} unannounced, {wrong} wrong, {unexplained} unknown for no named race"
        )?;
        self.failures
            .iter()
            .try_for_each(|(graph, faults)| writeln!(f, "\n{graph}{}", faults.join("\n")))
    }
}

pub fn differential(graphs: impl IntoIterator<Item = Graph>) -> Score {
    sweep(batches(graphs), play).into_iter().fold(Score::default(), Score::add)
}

/// What `impact` said of each object, by UID.
type Forecast = BTreeMap<String, Value>;

fn play(graphs: Vec<Graph>) -> Score {
    let stage = Stage::new(graphs);
    stage.start_controllers();
    let start = stage.settle(|_| true);
    let forecast = predict(&stage, &start);
    let judge = Judge { stage: &stage, forecast: &forecast, start: &start };
    stage.delete(&start);
    let all = || start.values();
    let before = stage.settle(|state| all().all(|object| judge.before(object, state).is_none()));
    let after = stage
        .settle_with_operator(|state| all().all(|object| judge.after(object, state).is_none()));

    let mut score = Score { graphs: stage.graphs.len(), ..Score::default() };
    for (graph, objects) in stage.graphs.iter().zip(&stage.objects) {
        let mut faults = Vec::new();
        for (place, object) in
            objects.iter().filter_map(|(place, it)| Some((place, start.get(it.uid())?)))
        {
            let said = forecast.get(object.uid()).unwrap_or(&Value::Null);
            let (outcome, cause) = (said.text("/outcome"), said.text("/cause"));
            if !outcome.is_empty() {
                *score.outcomes.entry(outcome.into()).or_default() += 1;
            }
            score.waiting +=
                usize::from(outcome == "deleted" && !said.items("/waitsFor").is_empty());
            // A stuck object is announced as deleted, and `--protect` counts it. If it finishes, the
            // outcome was wrong all the same.
            let is_announced = ["deleted", "stuck"].contains(&outcome);
            let (counter, fault) =
                match judge.after(object, &after).or(judge.before(object, &before)) {
                    Some(fault) if !after.contains_key(object.uid()) && !is_announced => {
                        (&mut score.unannounced, fault)
                    }
                    Some(fault) => (&mut score.wrong, fault),
                    None if outcome == "unknown" && !cause.contains("a race") => {
                        (&mut score.unexplained, "no race")
                    }
                    None => continue,
                };
            *counter += 1;
            faults.push(format!(
                "  ! {place}: {fault}; said {outcome:?}, {cause:?}, {}",
                said["waitsFor"]
            ));
        }
        score.failures.extend((!faults.is_empty()).then(|| (graph.clone(), faults)));
    }
    score
}

fn predict(stage: &Stage, state: &State) -> Forecast {
    let ask = |cascade: Propagation, roots: Vec<&Value>| {
        let cascade = format!("--cascade={cascade:?}").to_lowercase();
        let manifest = json!({"kind": "List", "items": roots}).to_string();
        let output =
            stage.binary().stdin(manifest).exec(&["impact", "-f", "-", "-o", "json", &cascade]);
        assert!(
            !output.stderr.contains("not seen") && !output.stdout.is_empty(),
            "{}",
            output.stderr
        );
        let objects = output.json().remove(0).items("/objects").to_vec();
        objects
            .into_iter()
            .map(|object| (object.text("/uid").to_owned(), object))
            .collect::<Forecast>()
    };
    let (mut forecast, mut together) = (Forecast::new(), Vec::new());
    for (at, graph) in stage.graphs.iter().enumerate() {
        match &stage.roots(at, state)[..] {
            [root] if graph.seed % ALONE_EVERY == 1 => {
                let alone = ask(graph.cascade, vec![root]);
                assert_tree_agrees(stage, graph, root, &alone);
                forecast.extend(alone);
            }
            roots => together.extend(roots.iter().map(|root| (graph.cascade, *root))),
        }
    }
    for cascade in [Propagation::Background, Propagation::Foreground, Propagation::Orphan] {
        let roots: Vec<_> = together.iter().filter(|it| it.0 == cascade).map(|it| it.1).collect();
        forecast.extend(if roots.is_empty() { Forecast::new() } else { ask(cascade, roots) });
    }
    forecast
}

fn assert_tree_agrees(stage: &Stage, graph: &Graph, root: &Value, forecast: &Forecast) {
    let group = root.kind().0.split_once('/').map_or("", |(group, _)| group);
    let name = format!("{}.{group}/{}", root.kind().1, root.name());
    let cascade = format!("--cascade={:?}", graph.cascade).to_lowercase();
    let namespace = Some(root.namespace()).filter(|it| !it.is_empty()).unwrap_or("default");
    let tree = stage
        .binary()
        .exec(&["tree", &name, "-n", namespace, "-o", "json", &cascade])
        .expect(0)
        .json();
    let outcomes = |objects: &mut dyn Iterator<Item = &Value>| {
        let listed = objects.filter(|object| !object["outcome"].is_null());
        listed.map(|it| format!("{} {}", it["name"], it["outcome"])).collect::<BTreeSet<_>>()
    };
    assert_eq!(
        outcomes(&mut tree[0].items("/nodes").iter()),
        outcomes(&mut forecast.values()),
        "{graph}"
    );
}

/// Says what is wrong with the forecast for an object, if anything is.
struct Judge<'a> {
    stage: &'a Stage,
    forecast: &'a Forecast,
    start: &'a State,
}

impl Judge<'_> {
    fn before(&self, object: &Value, state: &State) -> Option<&'static str> {
        let now = state.get(object.uid());
        let Some(said) = self.forecast.get(object.uid()) else {
            return (now != Some(object)).then_some("it was not listed, and has changed");
        };
        let is_on = |wait: &Value| {
            state
                .get(wait.text("/uid"))
                .is_some_and(|it| it.finalizers().contains(&wait.text("/finalizer")))
        };
        match (said.text("/outcome"), said.items("/waitsFor"), now) {
            ("deleted", [], Some(_)) => Some("it did not go by itself"),
            ("deleted", [_, ..], None) => Some("it did not wait"),
            ("deleted", waits, _) if !waits.iter().all(is_on) => {
                Some("a finalizer in waitsFor is not there")
            }
            _ => None,
        }
    }

    fn after(&self, object: &Value, state: &State) -> Option<&'static str> {
        let now = state.get(object.uid());
        let outcome = self.forecast.get(object.uid()).map_or("", |said| said.text("/outcome"));
        let has_owner = |now: &Value| {
            now.owners()
                .iter()
                .any(|it| state.get(it.text("/uid")).is_some_and(|owner| !owner.terminating()))
        };
        match (outcome, now) {
            ("unknown", _) | ("deleted", None) => None,
            ("", _) if now == Some(object) || self.was_going(object) => None,
            ("", _) => Some("it was not listed, and has changed"),
            (_, None) => Some("it is gone"),
            ("deleted", Some(_)) => Some("it is still there"),
            ("stuck", Some(now)) => (!now.terminating()).then_some("it is not terminating"),
            (_, Some(now)) if now.terminating() => Some("it is terminating"),
            ("leaked", Some(now)) if now.owners().is_empty() => Some("it has no reference"),
            ("leaked", Some(now)) if has_owner(now) && self.has_only_sound_references(now) => {
                Some("it has an owner")
            }
            _ => None,
        }
    }

    fn has_only_sound_references(&self, object: &Value) -> bool {
        object.owners().iter().all(|reference| {
            self.start.get(reference.text("/uid")).is_none_or(|owner| {
                reference["kind"] == owner["kind"]
                    && ["", object.namespace()].contains(&owner.namespace())
            })
        })
    }

    /// Whether it, or anything that owns or holds it, was terminating before the delete. Taking the
    /// finalizers off can then make it go, whatever was deleted.
    fn was_going(&self, object: &Value) -> bool {
        let made =
            self.stage.objects.iter().find(|all| all.values().any(|it| it.uid() == object.uid()));
        let family: Vec<_> = made
            .into_iter()
            .flat_map(BTreeMap::values)
            .filter_map(|it| self.start.get(it.uid()))
            .collect();
        let is_above = |upper: &Value, lower: &Value| {
            lower.owners().iter().any(|it| it.text("/uid") == upper.uid())
                || lower.namespace() == upper.name()
                || lower.kind().1 == "Custom" && upper.kind().1 == crate::Kind::CRD.1
        };
        let mut above = vec![object];
        while let Some(next) = family
            .iter()
            .find(|it| !above.contains(it) && above.iter().any(|lower| is_above(it, lower)))
        {
            above.push(next);
        }
        above.iter().any(|it| it.terminating())
    }
}
