//! The plan for a person: the losses first, then the stages, and then all that `impact` would say.

use api_types::{Result, text::printable};
use common::output::{Printer, Style, Tone};
use wording::{losses, stages};

use crate::impact::{self, answer::Answer};

/// How many objects that come back the short form names.
const SHOWN: usize = 3;

pub(super) fn print(answer: &Answer<'_>, printer: Printer) -> Result<()> {
    let graph = &answer.cluster.graph;
    if let Some(losses) = losses::summary(&answer.impact.warnings, Some(graph)) {
        printer.tell_as(Tone::Bad, &format!("This delete {}.\n", printable(&losses)))?;
    }
    printer.tell(&sections(answer, "Stages:", printer.style == Style::Wide))?;
    impact::print(answer, printer)
}

/// What the stages take beyond a plain delete, the stages, and what is wrong with them.
pub(crate) fn sections(answer: &Answer<'_>, title: &str, is_wide: bool) -> String {
    let (graph, all, mut text) = (&answer.cluster.graph, answer.stages, Vec::new());
    let release = answer.question.helm.release.as_ref().map(|it| it.name.name());
    let mut section = |title: &str, lines: Vec<String>| {
        let lines = String::from_iter(lines.iter().map(|it| format!("  {}\n", printable(it))));
        text.extend(
            (!lines.is_empty()).then(|| format!("{}\n{lines}", Tone::Heading.paint(title))),
        );
    };
    let each = |ids: &[_]| {
        Vec::from_iter(ids.iter().filter(|_| is_wide).map(|id| format!("     {}", graph.node(*id))))
    };
    let more = stages::takes_more(graph, all).into_iter();
    section(
        &format!("Warning {}:", stages::TAKES_MORE),
        more.chain(each(&all.takes_more)).collect(),
    );
    let list = all.list.iter().enumerate().flat_map(|(place, stage)| {
        let line = format!("{}. {}", place + 1, stages::stage(graph, stage, release));
        [line].into_iter().chain(each(&stage.objects))
    });
    section(title, list.collect());
    let made_again = all.made_again.iter().take(if is_wide { usize::MAX } else { SHOWN });
    let mut faults = Vec::from_iter(made_again.map(|it| stages::made_again(graph, it.0, it.1)));
    let rest = all.made_again.len() - faults.len();
    faults.extend((rest > 0).then(|| format!("and {rest} more")));
    faults.extend((!all.unfinished.is_empty()).then(|| stages::unfinished(graph, &all.unfinished)));
    section("These stages do not work:", faults);
    text.join("\n")
}
