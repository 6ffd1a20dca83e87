//! The stages as `impact` shows them, where the order matters.

use api_types::Result;
use common::{
    cli::Exit,
    output::{Printer, Style},
};
use ownership::impact::{Outcome, Warning, stages};

use super::{last_stage, plan};
use crate::impact::{answer::Answer, verdict};

/// Prints the stages if the plain delete is not clean, and nothing hangs in them. It reads nothing more.
pub(crate) fn print(answer: &Answer<'_>, printer: Printer) -> Result<()> {
    let Answer { question, cluster, .. } = *answer;
    let is_for_a_person = matches!(printer.style, Style::Table | Style::Wide);
    if !is_for_a_person || question.is_forced || verdict::exit(answer) != Exit::Findings {
        return Ok(());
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
        && staged.count(Outcome::Stuck) == 0
        && !staged.warnings.iter().any(hangs);
    if all.list.len() < 2 || !works {
        return Ok(());
    }
    let title = "`kubectl ownerrefs delete` would use these stages:";
    printer.tell(&plan::sections(&cluster.graph, all, title, false))
}
