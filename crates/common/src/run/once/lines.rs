//! A plan as it is printed.

use std::collections::HashMap;

use serde::Serialize;

use crate::{
    Action, Patch, Plan, Result,
    cli::{
        Format,
        output::{self, Style},
    },
    text::count,
};

/// For each resource as a [`Line`] writes it, the start of its objects' names in `-o name`.
pub(super) type Kinds = HashMap<String, String>;

/// One line of a printed plan.
#[derive(Debug, Serialize)]
pub struct Line {
    pub key: String,
    /// The verb of a write, or `keep`, `warn` or `wait`.
    pub action: &'static str,
    pub object: String,
    pub reason: &'static str,
    pub message: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub patch: Option<Patch>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub facts: Vec<String>,
    #[serde(skip)]
    pub is_write: bool,
}

pub(super) fn describe<E>(key: &str, plan: Plan<E>) -> Vec<Line> {
    let line = |action, object, reason, message| {
        let (key, patch, facts) = (key.into(), None, Vec::new());
        Line { key, action, object, reason, message, patch, facts, is_write: false }
    };
    let steps = plan.steps.into_iter().map(|step| {
        let line = line(step.action.verb(), step.target.to_string(), step.reason, step.message);
        let patch = match step.action {
            Action::Patch(patch) | Action::Status(patch) => Some(patch),
            _ => None,
        };
        Line {
            patch,
            facts: step.facts.iter().map(ToString::to_string).collect(),
            is_write: true,
            ..line
        }
    });
    let notes = plan.notes.into_iter().map(|note| {
        let action = match (note.warning, plan.wake) {
            (true, _) => "warn",
            (false, Some(_)) => "wait",
            (false, None) => "keep",
        };
        line(action, note.subject, note.reason, note.message)
    });
    steps.chain(notes).collect()
}

/// Prints a plan: a table with a closing count, or one JSON object per line.
pub fn print(lines: &[Line], format: Format) -> Result<()> {
    show(lines, format.into(), &Kinds::new())
}

/// Prints a plan in any style. Only the objects that it writes to have a name printed.
pub(super) fn show(lines: &[Line], style: Style, kinds: &Kinds) -> Result<()> {
    let writes = || lines.iter().filter(|line| line.is_write);
    let cells =
        |line: &Line| [line.action, &line.object, line.reason, &line.message].map(String::from);
    let header = ["ACTION", "OBJECT", "REASON", "MESSAGE", "READ FIRST"];
    match style {
        Style::Json | Style::Yaml => return style.values(lines),
        Style::Name => {
            output::names(writes().filter_map(|line| Some((line.name(kinds)?, &*line.object))))?
        }
        Style::Wide => {
            let row = |line| cells(line).into_iter().chain([line.facts.join("; ")]).collect();
            output::columns(&header, lines.iter().map(row), None)?;
        }
        Style::Table => {
            let rows = lines.iter().map(|line| cells(line).into());
            output::columns(&header[..4], rows, output::terminal_width())?;
        }
    }
    style.tell(&format!("{} planned.", count(writes().count(), "write")))
}

impl Line {
    /// `kind.group/name`, from the way that a [`Target`](crate::Target) is written.
    fn name(&self, kinds: &Kinds) -> Option<String> {
        let (resource, place) = self.object.split_once(' ')?;
        let place = place.rsplit_once(" in cluster ").map_or(place, |(place, _)| place);
        Some(format!("{}{}", kinds.get(resource)?, place.rsplit('/').next()?))
    }
}
