//! What the newest release promised, and what each release left in a cluster. `promises/` has a
//! line for each promise, so that those tests need no Git history. `KINSHIP_REWRITE=1` writes the
//! lists anew, from the release's own binaries and charts. `promises/withdrawn.txt` has the lines
//! that are broken on purpose.

mod charts;
mod flags;
mod handover;
mod outputs;

use std::collections::BTreeSet;

use harness::{Build, Chart, RELEASES, Value, root};

type Promises = BTreeSet<String>;

/// The charts that the newest release had.
fn released_charts() -> impl Iterator<Item = Chart> {
    Chart::all().into_iter().filter(|it| it.controller != harness::protection::CONTROLLER)
}

/// The promises in this file, each of which `observe` must still find in today's build.
#[track_caller]
fn assert_kept(file: &str, observe: impl Fn(Build) -> Promises) -> Promises {
    let folder = root().join("tests/integration/released/promises");
    let read = |file| {
        let text = std::fs::read_to_string(folder.join(file)).unwrap();
        Promises::from_iter(text.lines().map(str::to_owned))
    };
    let withdrawn = read("withdrawn.txt");
    if harness::is_rewriting() {
        let promises = &observe(Build::released(RELEASES[0])) - &withdrawn;
        let lines = promises.into_iter().map(|line| line + "\n");
        std::fs::write(folder.join(file), String::from_iter(lines)).unwrap();
    }
    let promises = &read(file) - &withdrawn;
    assert!(!promises.is_empty());
    let kept = observe(Build::Current);
    let broken = Vec::from_iter(promises.difference(&kept));
    assert!(broken.is_empty(), "the release had these, and this build has not: {broken:#?}");
    promises
}

/// Each value that is no object and no array with items, after its path. All items of an array
/// have the same path.
fn leaves<'a>(path: &str, value: &'a Value) -> Vec<(String, &'a Value)> {
    match value {
        Value::Object(fields) if !fields.is_empty() => {
            fields.iter().flat_map(|(key, it)| leaves(&format!("{path}.{key}"), it)).collect()
        }
        Value::Array(items) if !items.is_empty() => {
            items.iter().flat_map(|it| leaves(&format!("{path}[]"), it)).collect()
        }
        _ => vec![(path.to_owned(), value)],
    }
}
