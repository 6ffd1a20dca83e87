//! The stages as `impact` shows them, where the order matters.

use api_types::Result;
use common::{
    cli::Exit,
    output::{Printer, Style},
};
use ownership::impact::{
    Outcome, Warning,
    stages::{self, Stages},
};

use super::{last_stage, plan};
use crate::impact::{answer::Answer, verdict};

/// The stages, if the plain delete is not clean and nothing hangs in them. It reads nothing more.
pub(crate) fn find(answer: &Answer<'_>) -> Option<Stages> {
    let Answer { question, cluster, .. } = *answer;
    let is_in_doubt = answer.unseen.is_empty() && answer.impact.count(Outcome::Unknown) > 0;
    if question.is_forced || verdict::exit(answer) != Exit::Findings && !is_in_doubt {
        return None;
    }
    let named = question.named.iter().filter_map(|it| Some(cluster.find(&it.meta.uid)?.id));
    let staged =
        stages::search(cluster, &Vec::from_iter(named), question.policy, last_stage(question));
    let hangs = |warning: &Warning| match warning {
        Warning::FinalizerOutlivesController(it) => !it.survive,
        other => matches!(other, Warning::DeleteRefused { .. }),
    };
    let all = &staged.stages;
    let works = all.unfinished.is_empty()
        && all.made_again.is_empty()
        && staged.count(Outcome::Stuck) + staged.count(Outcome::Unknown) == 0
        && !staged.warnings.iter().any(hangs);
    (all.list.len() > 1 && works).then_some(staged.stages)
}

pub(crate) fn print(answer: &Answer<'_>, printer: Printer) -> Result<()> {
    if answer.stages.list.is_empty() || !matches!(printer.style, Style::Table | Style::Wide) {
        return Ok(());
    }
    let title = "`kubectl ownerrefs delete` would use these stages:";
    let gap = if printer.style == Style::Wide { "\n" } else { "" };
    printer.tell(&format!("{gap}{}", plan::sections(answer, title, false)))
}
