//! A plan as it is printed.

use std::collections::HashMap;

use api_types::{
    Result,
    text::{count, printable},
};
use serde::Serialize;

use crate::{
    Action, Patch, Plan,
    output::{self, Columns, Names, Printer, Style},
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

/// A plan that is printed a part at a time, in any style.
pub struct Printout {
    printer: Printer,
    table: Columns,
    names: Names,
    writes: usize,
}

impl Printout {
    pub fn new(printer: Printer) -> Self {
        let header = ["ACTION", "OBJECT", "REASON", "MESSAGE", "READ FIRST"];
        let table = printer.columns(&header[..if printer.style == Style::Wide { 5 } else { 4 }]);
        Self { printer, table, names: Names::default(), writes: 0 }
    }

    /// Only the objects that the plan writes to have a name printed. Warnings then go to standard
    /// error, as one can be the cause of the exit status.
    pub(super) fn add(&mut self, lines: &[Line], kinds: &Kinds) -> Result<()> {
        let writes = || lines.iter().filter(|line| line.is_write);
        self.writes += writes().count();
        match self.printer.style {
            Style::Json | Style::Yaml => self.printer.style.values(lines)?,
            Style::Name => {
                self.names
                    .print(writes().filter_map(|line| Some((line.name(kinds)?, &*line.object))))?;
                for Line { object, message, .. } in lines.iter().filter(|it| it.action == "warn") {
                    output::say(&printable(&format!("warning: {object}: {message}")));
                }
            }
            Style::Table | Style::Wide => {
                for Line { action, object, reason, message, facts, .. } in lines {
                    self.table.add([*action, object, reason, message, &facts.join("; ")]);
                }
            }
        }
        Ok(())
    }

    pub fn finish(self) -> Result<()> {
        match self.printer.style {
            Style::Json | Style::Yaml => return Ok(()),
            Style::Table => self.table.print(output::terminal_width())?,
            Style::Wide => self.table.print(None)?,
            Style::Name => {}
        }
        self.printer.tell(&format!("{} planned.", count(self.writes, "write")))
    }
}

impl Line {
    /// `kind.group/name`, from the way that a [`Target`](api_types::Target) is written.
    fn name(&self, kinds: &Kinds) -> Option<String> {
        let (resource, place) = self.object.split_once(' ')?;
        let place = place.rsplit_once(" in cluster ").map_or(place, |(place, _)| place);
        Some(format!("{}{}", kinds.get(resource)?, place.rsplit('/').next()?))
    }
}
