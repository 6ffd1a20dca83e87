//! Whether a plan may be carried out: what speaks against it, and what the user has agreed to.

use std::{collections::BTreeSet, io::Write, str::FromStr};

use common::cli::Exit;
use wildmatch::WildMatch;
use wording::stages::TAKES_MORE;

use crate::impact::{accept::Accept, answer::Answer, verdict};

/// A value of `--accept`.
#[derive(Debug, Clone)]
pub(super) enum Accepted {
    Warning(Accept),
    TakesMore(WildMatch),
}

impl FromStr for Accepted {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (reason, glob) = text.split_once('=').unwrap_or((text, "*"));
        match glob.trim() {
            "" => Err("the glob after = is empty".into()),
            glob if reason.trim().eq_ignore_ascii_case(TAKES_MORE) => {
                Ok(Self::TakesMore(WildMatch::new(glob)))
            }
            _ => {
                text.parse().map(Self::Warning).map_err(|it| format!("{it}, and also {TAKES_MORE}"))
            }
        }
    }
}

pub(super) struct Consent {
    takes_more: Vec<WildMatch>,
    /// With `--yes` nobody reads the plan, so each kind of loss needs its `--accept`.
    is_unattended: bool,
}

impl Consent {
    /// Also gives the values that `impact` knows.
    pub(super) fn new(flags: Vec<Accepted>, is_unattended: bool) -> (Self, Vec<Accept>) {
        let (mut takes_more, mut warnings) = (Vec::new(), Vec::new());
        for flag in flags {
            match flag {
                Accepted::Warning(it) => warnings.push(it),
                Accepted::TakesMore(glob) => takes_more.push(glob),
            }
        }
        (Self { takes_more, is_unattended }, warnings)
    }

    /// Why the plan must not be carried out, with the exit status.
    pub(super) fn refusal(&self, answer: &Answer<'_>) -> Option<(Exit, String)> {
        let is_accepted = |id: &_| {
            let it = answer.cluster.graph.node(*id);
            let spellings = [it.name().into(), it.key().to_string(), it.resource().to_string()];
            self.takes_more.iter().any(|glob| spellings.iter().any(|it| glob.matches(it)))
        };
        let stages = &answer.impact.stages;
        let takes_more = !stages.takes_more.iter().chain(&stages.unread_pruners).all(is_accepted);
        if let Some((exit, why)) = fault(answer) {
            let more = format!(" It also takes more than a plain delete might ({TAKES_MORE}).");
            return Some((exit, why + if takes_more { &more } else { "" }));
        }
        let losses = answer.warnings.iter().filter(|it| it.it.warning.is_loss());
        let losses = losses.filter(|it| self.is_unattended && !it.is_accepted);
        let mut reasons = BTreeSet::from_iter(losses.map(|it| it.it.reason.to_string()));
        reasons.extend(takes_more.then(|| TAKES_MORE.into()));
        let reasons = Vec::from_iter(reasons).join(",");
        let why = format!("If you mean to lose what is named above, add --accept={reasons}.");
        (!reasons.is_empty()).then_some((Exit::Findings, why))
    }
}

/// What is wrong with the stages, or not known about them, with the exit status.
pub(super) fn fault(answer: &Answer<'_>) -> Option<(Exit, String)> {
    let stages = &answer.impact.stages;
    match verdict::exit(answer) {
        Exit::Success if !stages.made_again.is_empty() => {
            Some((Exit::Findings, "A controller would undo this delete.".into()))
        }
        Exit::Success if !stages.unfinished.is_empty() => {
            Some((Exit::Findings, "A stage of this delete may not finish.".into()))
        }
        Exit::Success => None,
        exit => Some((exit, verdict::line(answer))),
    }
}

/// Puts a question on standard error, and reads the answer from standard input. Anything but a
/// yes is a no.
pub async fn confirm(question: &str) -> bool {
    let _ = write!(std::io::stderr(), "{question} [y/N] ");
    let answer = tokio::task::spawn_blocking(|| std::io::stdin().lines().next()).await;
    matches!(answer, Ok(Some(Ok(line))) if ["y", "yes"].contains(&&*line.trim().to_lowercase()))
}
