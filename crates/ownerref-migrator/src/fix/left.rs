//! The errors that `fix` leaves alone, each with what would mend it. The advice is that of `check`.

use std::collections::{HashMap, HashSet};

use audit::Case;
use common::run::once::Line;
use ownership::{
    findings::{Finding, Level},
    remedy::Remedy,
};
use wording::findings as words;

use crate::{Migrator, args::Rules, key::Key, plan::collect};

/// Adds the remedy to each warning of the plan, and a line for each error that it does not mention.
pub fn explain(lines: &mut Vec<Line>, cases: impl Iterator<Item = Case>, migrator: &Migrator) {
    let (rules, filter) = (migrator.rules(), migrator.filter());
    let warnings = lines.iter().enumerate().filter(|(_, line)| line.action == "warn");
    let warnings: HashMap<_, _> = warnings.map(|(place, line)| (line.key.clone(), place)).collect();
    for case in cases.filter(|it| collect::task(&it.snapshot, rules, filter).is_none()) {
        let key = Key::from(&case.snapshot.object).to_string();
        let mut advised = HashSet::new();
        for finding in case.findings.iter().filter(|it| is_left_alone(it, rules)) {
            let advice = format!("; to mend it, {}", words::remedy(finding.remedy));
            match warnings.get(&key).filter(|_| !is_silent(&case, finding)) {
                Some(&place) if advised.insert(finding.remedy) => lines[place].message += &advice,
                Some(_) => {}
                None => lines.push(Line {
                    action: "warn",
                    object: key.clone(),
                    key: key.clone(),
                    reason: words::reason(finding.code()),
                    message: format!("left alone: {}{advice}", words::message(finding)),
                    patch: None,
                    facts: Vec::new(),
                    is_write: false,
                }),
            }
        }
    }
}

fn is_left_alone(finding: &Finding, rules: &Rules) -> bool {
    let is_mended = match finding.remedy {
        Remedy::Fix | Remedy::FixAndChangeApplier => true,
        Remedy::Relink | Remedy::RelinkTheOther => rules.relink,
        _ => false,
    };
    finding.code().level() == Level::Error && !is_mended
}

/// Whether the plan has no word on it: it warns only of references that do not resolve.
fn is_silent(case: &Case, finding: &Finding) -> bool {
    let mut links = case.snapshot.links.iter();
    links
        .find(|link| link.reference == finding.reference)
        .is_none_or(|link| link.verdict.resolves())
}
