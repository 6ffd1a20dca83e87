//! How `check` and `preflight` print their findings.

use std::collections::{BTreeMap, BTreeSet};

use api_types::{OwnerRef, Result, text::printable};
use common::{
    cli::Exit,
    output::{self, Columns, Names, Printer, Style, Tone},
};
use ownership::{
    findings::{Code, Finding, Level},
    snapshot::Seen,
};
use serde::Serialize;
use serde_json::{Value, json};

use wording::findings as words;

/// The fields of `kubectl-check-ownerreferences`, and then ours.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Line<'a> {
    resource: Value,
    kind: Value,
    namespace: &'a str,
    name: &'a str,
    owner_reference: &'a OwnerRef,
    level: Level,
    message: String,
    finding: String,
    consequence: &'a str,
    remedy: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    command: Option<String>,
}

impl<'a> Line<'a> {
    fn new(
        Seen { resource, meta }: &'a Seen,
        finding: &'a Finding,
        command: Option<String>,
    ) -> Self {
        Self {
            resource: json!({"group": resource.group, "version": resource.version, "resource": resource.plural}),
            kind: json!({"group": resource.group, "version": resource.version, "kind": resource.kind}),
            namespace: &meta.namespace,
            name: &meta.name,
            owner_reference: &finding.reference,
            level: finding.level(),
            message: words::message(finding),
            finding: finding.code().to_string(),
            consequence: words::consequence(finding.consequence),
            remedy: words::remedy(finding.remedy),
            command,
        }
    }
}

/// In a pipe: those of `kubectl-check-ownerreferences`, and `FINDING`.
const PIPED: [&str; 8] =
    ["GROUP", "RESOURCE", "NAMESPACE", "NAME", "OWNER_UID", "LEVEL", "FINDING", "MESSAGE"];
const WIDE: [&str; 7] =
    ["LEVEL", "FINDING", "NAMESPACE", "OBJECT", "OWNER", "OWNER_UID", "MESSAGE"];
const NARROW: [&str; 6] = ["LEVEL", "FINDING", "NAMESPACE", "OBJECT", "OWNER", "MESSAGE"];
/// A terminal shows the messages if it has this many columns left for them.
const MESSAGE_WIDTH: usize = 30;

fn cell(Seen { resource, meta }: &Seen, finding: &Finding, column: &str) -> String {
    let owner = &finding.reference;
    match column {
        "GROUP" => resource.group.clone(),
        "RESOURCE" => resource.plural.clone(),
        "NAMESPACE" => meta.namespace.clone(),
        "NAME" => meta.name.clone(),
        "OBJECT" => format!("{}/{}", resource.kind, meta.name),
        "OWNER" if owner.uid == meta.uid => String::new(),
        "OWNER" => format!("{}/{}", owner.kind, owner.name),
        "OWNER_UID" => owner.uid.clone(),
        "LEVEL" => format!("{:?}", finding.level()),
        "FINDING" => finding.code().to_string(),
        _ => words::message(finding),
    }
}

/// A finding's level, code, consequence and remedy.
type Cause = (Level, Code, &'static str, String);

/// The findings that share a cause.
#[derive(Default)]
struct Group {
    /// How many findings each pair of child and owner types has.
    types: BTreeMap<String, usize>,
    commands: BTreeSet<String>,
}

/// Takes the findings one at a time, as there can be very many.
pub struct Report {
    printer: Printer,
    header: &'static [&'static str],
    table: Columns,
    names: Names,
    causes: BTreeMap<Cause, Group>,
}

impl Report {
    pub fn new(printer: Printer) -> Self {
        let header: &[_] = match (printer.style, output::terminal_width()) {
            (Style::Table, None) => &PIPED,
            (Style::Table, Some(_)) => &NARROW,
            _ => &WIDE,
        };
        let (names, causes) = Default::default();
        Self { printer, header, table: printer.columns(header), names, causes }
    }

    pub fn add(&mut self, object: &Seen, finding: &Finding) -> Result<()> {
        self.add_with(object, finding, None)
    }

    /// Adds a finding with the command that carries out its remedy.
    pub fn add_with(
        &mut self,
        object: &Seen,
        finding: &Finding,
        command: Option<String>,
    ) -> Result<()> {
        let (Seen { resource, meta }, Finding { reference, .. }) = (object, finding);
        let code = finding.code();
        let types = match reference.uid == meta.uid || code == Code::MissingConsumer {
            true => resource.to_string(),
            false => format!("{resource} owned by {} {}", reference.api_version, reference.kind),
        };
        let cause = (
            finding.level(),
            code,
            words::consequence(finding.consequence),
            words::remedy(finding.remedy),
        );
        let group = self.causes.entry(cause).or_default();
        *group.types.entry(types).or_default() += 1;
        group.commands.extend(command.clone());
        match self.printer.style {
            Style::Table | Style::Wide => {
                self.table.add(self.header.iter().map(|column| cell(object, finding, column)));
                Ok(())
            }
            Style::Name => {
                let name = output::name(&resource.api_version(), &resource.kind, &meta.name);
                self.names.print([(name, &*meta.uid)])
            }
            _ => self.printer.style.values([Line::new(object, finding, command)]),
        }
    }

    /// How many findings of this level it has been given.
    pub fn count(&self, level: Level) -> usize {
        let causes = self.causes.iter().filter(|(cause, _)| cause.0 == level);
        causes.flat_map(|(_, group)| group.types.values()).sum()
    }

    /// Prints the table, and then the summary, where it stays on the screen.
    pub fn finish(mut self) -> Result<()> {
        let mut summary = self.summary();
        let width = output::terminal_width().filter(|_| self.printer.style == Style::Table);
        if width.is_some_and(|width| self.table.start_of_last() + MESSAGE_WIDTH > width.into()) {
            self.table.drop_last();
            summary += "-o wide has each finding's message.\n";
        }
        self.table.print(width)?;
        match summary.strip_suffix('\n').filter(|_| !self.causes.is_empty()) {
            Some(summary) => self.printer.tell(&format!("\n{summary}")),
            None => Ok(()),
        }
    }

    /// One paragraph for each cause, errors first.
    fn summary(&self) -> String {
        let mut text = String::new();
        for ((level, code, consequence, remedy), Group { types, commands }) in &self.causes {
            text += &format!("{level:?} {code}: {}\n", types.values().sum::<usize>());
            for (types, count) in types {
                text += &format!("  {count:>11}  {}\n", printable(types));
            }
            text += &format!("  Consequence: {consequence}.\n  Remedy:      {remedy}.\n");
            text.extend(commands.iter().map(|command| format!("    {command}\n")));
            text += "\n";
        }
        text
    }
}

/// The last line of a command, in the colour of its exit status.
pub fn verdict(text: &str, exit: Exit, printer: Printer) -> Result<Exit> {
    let tone = match exit {
        Exit::Success => Tone::Good,
        Exit::Failed => Tone::Doubtful,
        Exit::Findings => Tone::Bad,
    };
    printer.tell_as(tone, text).map(|()| exit)
}
