//! The wider delete that would be clean, where the one that was asked for is not.

use std::collections::HashSet;

use api_types::{Propagation, Result, text::printable};
use ownership::{impact::stages, snapshot::Seen};
use wording::losses;

use super::{consent, search};
use crate::{
    Program,
    impact::{
        answer::{Answer, Findings, Question},
        helm::Helm,
    },
    subject::Place,
    why::commands::Shell,
};

/// Beyond this many objects, the warnings say more than a command would.
const MOST_OBJECTS: usize = 20;
/// What is added can leave further objects without their operator, and those are then added too.
const MOST_ROUNDS: usize = 3;

/// A sentence and its commands. There are none unless the model finds them clean, and the whole
/// delete too, and the sentence names all that they take.
pub(super) async fn find(
    program: Program<'_>,
    place: &Place,
    asked: &Question,
    mut findings: Findings,
) -> Result<Option<String>> {
    let shown = doomed(&Answer::new(place, asked, &findings));
    let (mut wider, mut added) = (asked.clone(), Vec::new());
    for _ in 0..MOST_ROUNDS {
        let Answer { cluster, impact, .. } = Answer::new(place, &wider, &findings);
        let more = stages::left_out(cluster, impact);
        added.extend(more.iter().map(|id| cluster.graph.node(*id).seen()));
        if more.is_empty() || added.len() > MOST_OBJECTS {
            break;
        }
        findings.give_back(place);
        wider.named = [&added[..], &asked.named].concat();
        findings = search(place, &wider).await?;
        let answer = Answer::new(place, &wider, &findings);
        if !is_clean(&answer) {
            continue;
        }
        let (text, named) = (sentence(&answer, &added, &shown), doomed(&answer));
        findings.give_back(place);
        let first = Question { named: added, helm: Helm::default(), ..wider };
        let findings = search(place, &first).await?;
        let answer = Answer::new(place, &first, &findings);
        let is_sound = is_clean(&answer) && doomed(&answer).is_subset(&named);
        return Ok(is_sound.then(|| format!("{}\n{}", printable(&text), commands(program, &first))));
    }
    Ok(None)
}

fn is_clean(answer: &Answer<'_>) -> bool {
    consent::fault(answer).is_none() && answer.impact.stages.unread_pruners.is_empty()
}

/// The UIDs of what the delete may take.
fn doomed(answer: &Answer<'_>) -> HashSet<String> {
    answer.impact.doomed().map(|id| answer.cluster.graph.node(id).uid().into()).collect()
}

/// `shown` has the UIDs that the refused plan has listed.
fn sentence(wider: &Answer<'_>, added: &[Seen], shown: &HashSet<String>) -> String {
    let graph = &wider.cluster.graph;
    let ids =
        Vec::from_iter(added.iter().filter_map(|it| Some(wider.cluster.find(&it.meta.uid)?.id)));
    let further = wider
        .impact
        .doomed()
        .filter(|id| !ids.contains(id) && !shown.contains(graph.node(*id).uid()));
    let losses = losses::summary(&wider.impact.warnings, Some(graph));
    wording::stages::clean_with(graph, &ids, &Vec::from_iter(further), losses)
}

fn commands(program: Program<'_>, Question { named, policy, .. }: &Question) -> String {
    let cascade = match policy {
        Propagation::Background => String::new(),
        other => format!(" --cascade={other:?}").to_lowercase(),
    };
    let targets = Vec::from_iter(named.iter().map(Seen::target));
    let commands = Shell::new(program, None).staged_deletes(&targets);
    commands.iter().map(|it| format!("  {it}{cascade}\n")).collect()
}
