//! The exit status and the last line, which agree. Safety rule 12: a delete is called clean only if
//! nothing unknown could make it otherwise.

use api_types::text::count;
use common::cli::Exit;
use ownership::{impact::Outcome, operators::helm::Version};
use wording::{losses, unforeseen::finalizers};

use super::Answer;

const HOOKS: &str = "what Helm's delete hooks do is not foreseen";

pub(crate) fn exit(answer: &Answer<'_>) -> Exit {
    judge(worse_order(answer).map_or(answer, |(_, other)| other)).0
}

/// The order of Helm's with the worst verdict, if that is worse than the answer's own.
pub(super) fn worse_order<'a, 'b>(answer: &'b Answer<'a>) -> Option<&'b (Version, Answer<'a>)> {
    let badness = |it: &Answer<'_>| (!it.protected.is_empty(), judge(it).0 as u8);
    let worse = answer.other_orders.iter().filter(|(_, other)| badness(other) > badness(answer));
    worse.max_by_key(|(_, other)| badness(other))
}

/// The losses come first.
pub(crate) fn line(answer: &Answer<'_>) -> String {
    if let Some((version, other)) = worse_order(answer) {
        return format!("{}: {}", wording::helm::in_order_of(*version), line(other));
    }
    let losses =
        losses::summary(&answer.impact.warnings, None).map(|it| format!("This delete {it}. "));
    losses.unwrap_or_default() + &judge(answer).1
}

fn judge(answer: &Answer<'_>) -> (Exit, String) {
    let outcomes = |outcome| answer.impact.count(outcome);
    // A loss can be just what is meant.
    let faults = || answer.warnings.iter().filter(|it| !it.it.warning.is_loss());
    let troubles = [
        (answer.protected.len(), "protected object", " deleted"),
        (outcomes(Outcome::Stuck), "object", " stuck"),
        (outcomes(Outcome::Leaked), "object", " leaked"),
        (faults().filter(|it| !it.is_accepted).count(), "warning", ""),
    ];
    let troubles = troubles.iter().filter(|(number, ..)| *number > 0);
    let troubles =
        Vec::from_iter(troubles.map(|(number, noun, state)| count(*number, noun) + state));
    let threats = answer.unforeseen.iter().filter(|it| !it.is_accepted && it.it.1.is_some());
    let threats = Vec::from_iter(threats.map(|it| &it.it.0.finalizer));
    if !troubles.is_empty() {
        (Exit::Findings, format!("This delete is not clean: {}.", troubles.join(", ")))
    } else if !answer.unseen.is_empty() || !answer.impact.unchecked.is_empty() {
        (Exit::Failed, "This answer may be incomplete, as not everything could be read.".into())
    } else if outcomes(Outcome::Unknown) > 0 {
        (
            Exit::Failed,
            format!(
                "The outcome for {} is not known.",
                count(outcomes(Outcome::Unknown), "object")
            ),
        )
    } else if !threats.is_empty() {
        let text = format!(
            "A protected object may be deleted, as what happens for {} is not foreseen.",
            finalizers(threats)
        );
        (Exit::Failed, text)
    } else if !answer.question.protect.is_empty() && answer.hooks.iter().any(|it| !it.is_accepted) {
        (Exit::Failed, format!("A protected object may be deleted, as {HOOKS}."))
    } else {
        let which = match (answer.is_narrowed, answer.is_partial_dump) {
            (true, _) => " that was looked at",
            (_, true) => " that is in the dump",
            _ => "",
        };
        let unforeseen = finalizers(answer.impact.unforeseen.iter().map(|it| &it.finalizer));
        let unforeseen = (!answer.unforeseen.is_empty())
            .then(|| format!("what happens for {unforeseen} is not foreseen"));
        let hooks = (!answer.hooks.is_empty()).then(|| HOOKS.into());
        let reviewers = (!answer.impact.reviewers.is_empty())
            .then(|| "a policy or a webhook may refuse it".into());
        let accepted = Some(faults().count())
            .filter(|it| *it > 0)
            .map(|it| format!("you accept {}", count(it, "warning")));
        let text = match Vec::from_iter(
            accepted.into_iter().chain(unforeseen).chain(hooks).chain(reviewers),
        )
        .join(", and ")
        {
            reservations if reservations.is_empty() => {
                format!("Nothing{which} would be stuck or leaked.")
            }
            reservations => {
                format!("Kinship finds no fault in this delete, except that {reservations}.")
            }
        };
        (Exit::Success, text)
    }
}
