//! The errors that `fix` leaves alone, each with what would mend it. The advice is that of `check`.

use std::collections::HashMap;

use common::run::once::Line;
use inventory::audit::Case;
use ownership::{
    findings::{Class, Code, Diagnostic, Level},
    remedy::Remedy,
};

use crate::{Migrator, args::Rules, key::Key, plan::collect};

/// Adds the remedy to each warning of the plan, and a line for each error that it does not mention.
pub fn explain(lines: &mut Vec<Line>, cases: impl Iterator<Item = Case>, migrator: &Migrator) {
    let (rules, filter) = (migrator.rules(), migrator.filter());
    let warnings = lines.iter().enumerate().filter(|(_, line)| line.action == "warn");
    let warnings: HashMap<_, _> = warnings.map(|(place, line)| (line.key.clone(), place)).collect();
    for case in cases.filter(|it| collect::task(&it.snapshot, rules, filter).is_none()) {
        let key = Key::from(&case.snapshot.object).to_string();
        for finding in &case.findings {
            let Some(class) = left_alone(finding, rules) else { continue };
            let advice = format!("; to mend it, {}", finding.remedy);
            match warnings.get(&key).filter(|_| !is_silent(&case, finding)) {
                Some(&place) if lines[place].message.contains(&advice) => {}
                Some(&place) => lines[place].message += &advice,
                None => lines.push(Line {
                    action: "warn",
                    object: key.clone(),
                    key: key.clone(),
                    reason: class.reason(),
                    message: format!("left alone: {}{advice}", finding.message),
                    patch: None,
                    facts: Vec::new(),
                    is_write: false,
                }),
            }
        }
    }
}

fn left_alone(finding: &Diagnostic, rules: &Rules) -> Option<Class> {
    let is = |remedies: [Remedy; 2]| remedies.iter().any(|remedy| remedy.text() == finding.remedy);
    let is_mended = is([Remedy::Fix, Remedy::FixAndChangeApplier])
        || rules.relink && is([Remedy::Relink, Remedy::RelinkTheOther]);
    match finding.code {
        Code::Class(class) if class.level() == Level::Error && !is_mended => Some(class),
        _ => None,
    }
}

/// Whether the plan has no word on it: it warns only of references that do not resolve.
fn is_silent(case: &Case, finding: &Diagnostic) -> bool {
    let mut links = case.snapshot.links.iter();
    links
        .find(|link| link.reference == finding.reference)
        .is_none_or(|link| link.verdict.resolves())
}
