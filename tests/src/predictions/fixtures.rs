//! Keeps a sample of a trial's runs, so that tests hold the rules to them with no operator.
//!
//! A fixture has a JSON value on each line: the discovery data, the shared objects, and then each
//! run, followed by its objects.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;

use serde_json::{Value, json};

use super::run::Surroundings;
use super::{Run, Score};
use crate::Object;

const SAMPLE: usize = 12;

fn folder() -> PathBuf {
    crate::root().join("tests/fixtures/operators")
}

/// Writes the most varied of one round's runs as the fixture `name`, if `KINSHIP_REWRITE` is set.
pub fn record(name: &str, runs: &[Run]) {
    if !crate::is_rewriting() {
        return;
    }
    // A race can end otherwise on another day, so only the runs with a sure answer are kept.
    let is_sure = |run: &&Run| {
        let score = Score::of(std::slice::from_ref(run));
        score.unknown == 0 && score.faults().next().is_none()
    };
    let mut candidates = Vec::from_iter(runs.iter().filter(is_sure).map(|it| (it, traits(it))));
    let Surroundings { discovery, shared } = &*runs[0].surroundings;
    let mut lines = [std::slice::from_ref(discovery), shared].concat();
    for _ in 0..SAMPLE {
        let best = candidates.iter().max_by_key(|it| it.1.len()).filter(|it| !it.1.is_empty());
        let Some((run, covered)) = best.cloned() else { break };
        candidates.iter_mut().for_each(|it| it.1 = &it.1 - &covered);
        lines.push(json!(run));
        lines.extend(run.objects.iter().cloned());
    }
    let text = String::from_iter(lines.iter().map(|line| format!("{line}\n")));
    crate::dumps::write(&[(format!("{name}.jsonl"), text)].into(), &folder());
}

/// What sets a run apart: its command, and the settings that its objects had, each with its fate.
fn traits(run: &Run) -> BTreeSet<String> {
    let mut traits = BTreeSet::from([run.arguments.join(" ")]);
    for object in &run.objects {
        let fate = run.outcome(object).unwrap_or("not listed");
        let parts = ["/metadata/labels", "/metadata/annotations", "/spec"];
        let fields = parts.iter().filter_map(|it| object.pointer(it)?.as_object()).flatten();
        traits.extend(fields.map(|(key, value)| format!("{fate} {key} {value}")));
        traits.insert(format!("{fate} {} {:?}", object.kind().1, object.finalizers()));
    }
    // Seeds, UIDs and hashes differ between any two runs.
    let is_plain = |word: &&str| !word.contains(|it: char| it.is_ascii_digit());
    let plain =
        |text: &String| text.split(|it: char| !it.is_alphanumeric()).filter(is_plain).collect();
    traits.iter().map(plain).collect()
}

/// Every fixture's name, and its runs with the answers that `impact` gives today.
pub fn replay() -> Vec<(String, Vec<Run>)> {
    let files = std::fs::read_dir(folder()).expect("the fixtures can be listed");
    let fixture = |path: PathBuf| {
        let text = std::fs::read_to_string(&path).expect("a fixture can be read");
        let lines = text.lines().map(|it| serde_json::from_str(it).expect("a line is JSON"));
        let lines: Vec<Value> = lines.collect();
        let mut parts = lines.chunk_by(|_, next| next.get("situation").is_none());
        let first = parts.next().expect("a fixture is not empty");
        let (discovery, shared) = (first[0].clone(), first[1..].to_vec());
        let surroundings = Arc::new(Surroundings { discovery, shared });
        let runs = parts.map(|part| {
            let run = serde_json::from_value(part[0].clone()).expect("this line is a run");
            let run =
                Run { objects: part[1..].to_vec(), surroundings: surroundings.clone(), ..run };
            Run { answer: run.ask_dump(), ..run }
        });
        (path.display().to_string(), runs.collect())
    };
    files.map(|entry| fixture(entry.expect("a fixture can be listed").path())).collect()
}
