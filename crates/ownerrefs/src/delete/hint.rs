//! The stages as `impact` shows them, where the order matters.

use api_types::Result;
use common::{
    cli::Exit,
    output::{Printer, Style},
};
use ownership::{
    admission::Refuser,
    impact::{
        Entry, Impact, Outcome, Warning,
        stages::{self, Stages},
    },
};

use super::{last_stage, plan};
use crate::impact::{answer::Answer, verdict};

/// The stages, if the plain delete is not clean and nothing hangs in them. It reads nothing more.
pub(crate) fn find(answer: &Answer<'_>) -> Option<Stages> {
    let Answer { question, cluster, impact, .. } = *answer;
    let is_in_doubt = answer.unseen.is_empty() && impact.count(Outcome::Unknown) > 0;
    if question.is_forced
        || verdict::exit(answer) != Exit::Findings && !is_in_doubt
        || !could_help(impact)
    {
        return None;
    }
    let named = question.named.iter().filter_map(|it| Some(cluster.find(&it.meta.uid)?.id));
    // A release's impact can be that of only the deletes which Helm gets to send.
    let (named, plain) = (Vec::from_iter(named), question.helm.release.is_none().then_some(impact));
    let staged = stages::glance(cluster, &named, question.policy, last_stage(question), plain)?;
    let hangs = |warning: &Warning| match warning {
        Warning::FinalizerOutlivesController(it) => !it.survive,
        other => matches!(other, Warning::DeleteRefused { .. }),
    };
    let all = &staged.stages;
    let works = all.unfinished.is_empty()
        && all.made_again.is_empty()
        && staged.count(Outcome::Stuck) + staged.count(Outcome::Unknown) == 0
        && !staged.warnings.iter().any(hangs);
    works.then_some(staged.stages)
}

/// Whether the delete has a fault, and no refusal that lasts in any stages.
fn could_help(impact: &Impact) -> bool {
    let lasts = |warning: &Warning| match warning {
        Warning::DeleteRefused { refusal, .. } => {
            !matches!(refusal.by, Refuser::Webhook { .. } | Refuser::Policy(_))
        }
        _ => false,
    };
    let is_troubled = |it: &Entry| !matches!(it.outcome, Outcome::Deleted | Outcome::Kept);
    (impact.entries.iter().any(is_troubled) || !impact.warnings.iter().all(Warning::is_loss))
        && !impact.warnings.iter().any(lasts)
}

pub(crate) fn print(answer: &Answer<'_>, printer: Printer) -> Result<()> {
    if answer.stages.list.is_empty() || !matches!(printer.style, Style::Table | Style::Wide) {
        return Ok(());
    }
    let title = "`kubectl ownerrefs delete` would use these stages:";
    let gap = if printer.style == Style::Wide { "\n" } else { "" };
    printer.tell(&format!("{gap}{}", plan::sections(answer, title, false)))
}
