//! `why`'s answer, as text and as JSON.

use std::time::Duration;

use api_types::{
    Resource, Result,
    text::{count, duration, printable},
};
use common::output::{self, Tone};
use ownership::{
    graph::{Graph, Id, Node},
    stall::Cause,
};
use serde_json::{Value, json};

use super::commands::Shell;
use wording::causes::{Instruction, Worded};

/// How many held objects, and commands of one step, the short form shows.
const SHOWN: usize = 5;

pub(super) struct Answer<'a> {
    pub graph: &'a Graph,
    pub causes: Vec<(&'a Cause, Worded)>,
    pub subjects: &'a [Id],
    /// Where no object was named: the namespace, if one, and `--stuck-after`.
    pub scope: Option<(Option<&'a str>, Duration)>,
    pub shell: Shell,
}

impl Answer<'_> {
    fn commands(&self, step: &Instruction) -> Vec<String> {
        step.commands.iter().map(|action| self.shell.command(action)).collect()
    }

    pub(super) fn names(&self) -> Result<()> {
        output::names(self.causes.iter().map(|(Cause { object, .. }, _)| {
            let resource = &object.resource;
            (
                output::name(&resource.api_version(), &resource.kind, object.name.name()),
                &*object.uid,
            )
        }))
    }

    pub(super) fn document(&self) -> Value {
        let identity = |resource: &Resource, namespace: &str, name: &str, uid: &str| json!({"apiVersion": resource.api_version(), "kind": resource.kind, "namespace": namespace, "name": name, "uid": uid});
        let cause = |(Cause { object, holds, .. }, Worded { reason, message, steps }): &(
            &Cause,
            Worded,
        )| {
            let held = holds.iter().map(|id| self.graph.node(*id));
            json!({
                "reason": reason,
                "object": identity(&object.resource, object.name.namespace(), object.name.name(), &object.uid),
                "message": message,
                "holds": Value::from_iter(held.map(|it| identity(it.resource(), it.namespace(), it.name(), it.uid()))),
                "commands": Value::from_iter(steps.iter().flat_map(|step| self.commands(step))),
                "steps": Value::from_iter(steps.iter().map(|it| json!({"text": it.text, "commands": self.commands(it)}))),
            })
        };
        json!({"causes": Value::from_iter(self.causes.iter().map(cause))})
    }

    /// With `is_short`, long lists are cut, and it says so.
    pub(super) fn text(&self, is_short: bool) -> Result<()> {
        let cut = |all: Vec<String>, noun| match all.len() {
            length if is_short && length > SHOWN + 1 => {
                let more = format!("and {} (-o wide shows them)", count(length - SHOWN, noun));
                all.into_iter().take(SHOWN).chain([more]).collect()
            }
            _ => all,
        };
        let mut lines = self.headline();
        for (place, (cause, worded)) in self.causes.iter().enumerate() {
            let number = if self.causes.len() > 1 {
                format!(" {} of {}", place + 1, self.causes.len())
            } else {
                String::new()
            };
            lines.extend([
                String::new(),
                format!("Cause{number}: {}", worded.reason),
                format!("  {}", worded.message),
            ]);
            let held: Vec<_> =
                cause.holds.iter().map(|id| self.graph.node(*id).to_string()).collect();
            // An object that nobody has deleted does not hold itself up.
            let is_idle =
                |node: Node| node.uid() == &*cause.object.uid && node.deleted_at().is_none();
            if !cause.holds.iter().all(|id| is_idle(self.graph.node(*id))) {
                lines.push(format!(
                    "  It holds up {}: {}.",
                    count(held.len(), "object"),
                    cut(held, "other").join(", ")
                ));
            }
            for step in &worded.steps {
                let commands = cut(self.commands(step), "more command");
                lines.push(format!(
                    "  {}{}",
                    step.text,
                    if commands.is_empty() { "" } else { ":" }
                ));
                lines.extend(commands.into_iter().map(|command| format!("    {command}")));
            }
        }
        if self.causes.is_empty() && !self.subjects.is_empty() {
            lines.push("No cause was found in what could be read.".into());
        }
        let paint = |line: &String| match line.starts_with("Cause") {
            true => Tone::Bad.paint(&printable(line)) + "\n",
            false => printable(line).into_owned() + "\n",
        };
        output::print(&lines.iter().map(paint).collect::<String>())
    }

    fn headline(&self) -> Vec<String> {
        let Some((namespace, after)) = self.scope else {
            let state = |id: &Id| match self.graph.node(*id) {
                node if node.deleted_at().is_none() => format!("{node} is not being deleted."),
                node => format!(
                    "{node} has been terminating since {}.",
                    node.deleted_at().unwrap_or_default()
                ),
            };
            return self.subjects.iter().map(state).collect();
        };
        let place = namespace.map_or("the cluster".into(), |name| format!("the namespace {name}"));
        let who = match self.subjects.len() {
            0 => format!("Nothing in {place} has"),
            1 => format!("1 object in {place} has"),
            number => format!("{number} objects in {place} have"),
        };
        vec![format!("{who} been terminating for over {}.", duration(after))]
    }
}
