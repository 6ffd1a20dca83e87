//! How well the answers matched what happened.

use std::fmt;

use regex::Regex;
use serde_json::{Value, json};

use super::Run;
use crate::Object;

#[derive(Default)]
pub struct Score {
    pub deletes: usize,
    /// How many of the deletes left something terminating.
    pub hangs: usize,
    /// How many outcomes and losses were stated and right. Objects that are not listed do not count.
    pub right: usize,
    pub unknown: usize,
    /// The outcomes that were wrong, but gave no false sense of safety.
    pub wrong: Vec<String>,
    /// What went unannounced, the hangs that were called clean, and where a dump's answer differed.
    pub grave: Vec<String>,
}

impl Score {
    pub fn of(runs: &[Run]) -> Self {
        let mut score = Self::default();
        runs.iter().for_each(|run| score.count(run));
        score
    }

    /// Whether no fault is grave, 99% of the stated outcomes are right, and at most one in
    /// `unknown_in` is not stated.
    pub fn is_good_enough(&self, unknown_in: usize) -> bool {
        let is_accurate = self.wrong.len() * 99 <= self.right
            && self.unknown * unknown_in <= self.right + self.unknown;
        self.grave.is_empty() && self.right > 0 && is_accurate
    }

    pub fn faults(&self) -> impl Iterator<Item = &String> {
        self.grave.iter().chain(&self.wrong)
    }

    fn count(&mut self, run: &Run) {
        let about = |fault| format!("{}, {}: {fault}", run.situation, run.arguments.join(" "));
        self.deletes += 1;
        self.hangs += usize::from(!run.hung.is_empty());
        for object in run.judged() {
            let (title, said) = (object.title(), run.outcome(object));
            let truth = match (run.went.contains(&title), run.hung.contains(&title)) {
                (true, _) => "deleted",
                (_, true) => "stuck",
                _ => "kept",
            };
            let cause = run.entry(object).map_or("not listed", |it| it.text("/cause"));
            let fault =
                about(format!("{title} is {truth}, not {} ({cause})", said.unwrap_or("kept")));
            match (said, truth) {
                (Some("unknown"), _) => self.unknown += 1,
                (None, "kept") => {}
                (None, "stuck") if object.terminating() => {}
                (Some("leaked"), "kept") => self.right += 1,
                (Some(said), _) if said == truth => self.right += 1,
                (None | Some("kept" | "leaked"), _) => self.grave.push(fault),
                (_, "stuck") if run.answer["status"] == 0 => self.grave.push(fault),
                _ => self.wrong.push(fault),
            }
        }
        for (reason, things) in &run.losses {
            for (name, &is_lost) in things {
                let word = Regex::new(&format!(r"(^|[^\w-]){}($|[^\w-])", regex::escape(name)));
                let word = word.expect("a valid pattern");
                match (run.warnings(reason).any(|it| word.is_match(it.text("/message"))), is_lost) {
                    (true, true) => self.right += 1,
                    (false, false) => {}
                    (true, false) => {
                        self.wrong.push(about(format!("{name} is spared, despite {reason}")))
                    }
                    (false, true) => {
                        self.grave.push(about(format!("{name} is lost, with no {reason}")))
                    }
                }
            }
        }
        let differences = run.from_dump.iter().filter_map(|it| difference(&run.answer, it));
        self.grave.extend(differences.map(about));
    }
}

/// The first thing that only one of the two answers says. The order of their lists does not count.
fn difference(cluster: &Value, dump: &Value) -> Option<String> {
    // The dump lacks the types of the other situations, which an operator may have the right to delete.
    let said = |answer: &Value| {
        let without_types = json!({"mayDelete": null, "message": null});
        let unforeseen =
            answer.items("/unforeseen").iter().map(|it| it.clone().with(without_types.clone()));
        let others = ["/objects", "/warnings"].into_iter().flat_map(|list| answer.items(list));
        Vec::from_iter(others.cloned().chain(unforeseen))
    };
    let only = |one: &Value, other: &Value| {
        let other = said(other);
        said(one).into_iter().find(|it| !other.contains(it))
    };
    let [live, dumped] = [cluster, dump].map(|it| &it["status"]);
    match (only(cluster, dump), only(dump, cluster)) {
        (None, None) if live == dumped => None,
        (one, other) => Some(format!(
            "the cluster gives status {live} and {}, but a dump gives status {dumped} and {}",
            one.unwrap_or_default(),
            other.unwrap_or_default(),
        )),
    }
}

impl fmt::Display for Score {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { deletes, hangs, right, unknown, wrong, grave } = self;
        let (wrong, grave) = (wrong.len(), grave.len());
        write!(f, "{deletes} deletes, of which {hangs} hung: {right} outcomes were right, ")?;
        write!(f, "{unknown} unknown and {wrong} wrong, and {grave} faults were grave")
    }
}
