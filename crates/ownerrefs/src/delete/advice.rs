//! The wider delete that would be clean, where the one that was asked for is not.

use api_types::{Result, text::printable};
use common::output::Printer;
use ownership::impact::stages;
use wording::losses;

use super::{consent, search};
use crate::{
    Program,
    impact::answer::{Answer, Question},
    subject::Place,
    why::commands::Shell,
};

/// Beyond this many objects, the warnings say more than a command would.
const MOST_OBJECTS: usize = 20;

/// Prints nothing unless the model finds the wider delete clean, and knows all that it takes.
pub(super) async fn print(
    program: Program<'_>,
    place: &Place,
    answer: &Answer<'_>,
    printer: Printer,
) -> Result<()> {
    let added = stages::left_out(answer.cluster, answer.impact);
    // A dump's whole objects can be taken in only once.
    if !(1..=MOST_OBJECTS).contains(&added.len()) || place.source.dump().is_some() {
        return Ok(());
    }
    let added = Vec::from_iter(added.iter().map(|id| answer.cluster.graph.node(*id).seen()));
    let question = Question {
        named: [&added[..], &answer.question.named].concat(),
        ..answer.question.clone()
    };
    let findings = search(place, &question).await;
    let wider = Answer::new(place, &question, &findings);
    if consent::fault(&wider).is_some() || !wider.impact.stages.unread_pruners.is_empty() {
        return Ok(());
    }
    let graph = &wider.cluster.graph;
    let ids =
        Vec::from_iter(added.iter().filter_map(|it| Some(wider.cluster.find(&it.meta.uid)?.id)));
    let was_doomed = |uid| answer.cluster.find(uid).is_some_and(|it| answer.impact.dooms(it.id));
    let further =
        wider.impact.doomed().filter(|id| !ids.contains(id) && !was_doomed(graph.node(*id).uid()));
    let losses = losses::summary(&wider.impact.warnings, Some(graph));
    let text = wording::stages::clean_with(graph, &ids, &Vec::from_iter(further), losses);
    let targets = Vec::from_iter(added.iter().map(|it| it.target()));
    let commands = Shell::new(program, None).staged_deletes(&targets);
    printer.tell(&format!("{}\n  {}\n", printable(&text), commands.join("\n  ")))
}
