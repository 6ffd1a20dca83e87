//! How `check` and `preflight` print their findings.

use std::collections::BTreeMap;

use common::{
    OwnerRef, Result,
    cli::{
        Exit,
        output::{self, Style, Tone},
    },
    text::printable,
};
use ownership::{
    findings::{Diagnostic, Level},
    snapshot::Seen,
};
use serde::Serialize;
use serde_json::{Value, json};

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
    message: &'a str,
    finding: String,
    consequence: &'a str,
    remedy: &'a str,
}

impl<'a> Line<'a> {
    fn new((Seen { resource, meta }, finding): &'a (&Seen, Diagnostic)) -> Self {
        Self {
            resource: json!({"group": resource.group, "version": resource.version, "resource": resource.plural}),
            kind: json!({"group": resource.group, "version": resource.version, "kind": resource.kind}),
            namespace: &meta.namespace,
            name: &meta.name,
            owner_reference: &finding.reference,
            level: finding.code.level(),
            message: &finding.message,
            finding: finding.code.to_string(),
            consequence: finding.consequence,
            remedy: finding.remedy,
        }
    }
}

/// In a pipe: those of `kubectl-check-ownerreferences`, and `FINDING`.
const PIPED: [&str; 8] =
    ["GROUP", "RESOURCE", "NAMESPACE", "NAME", "OWNER_UID", "LEVEL", "FINDING", "MESSAGE"];
const WIDE: [&str; 7] =
    ["LEVEL", "FINDING", "NAMESPACE", "OBJECT", "OWNER", "OWNER_UID", "MESSAGE"];
/// A terminal shows the messages if it has this many columns left for them.
const MESSAGE_WIDTH: usize = 30;

fn cell((Seen { resource, meta }, finding): &(&Seen, Diagnostic), column: &str) -> String {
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
        "LEVEL" => format!("{:?}", finding.code.level()),
        "FINDING" => finding.code.to_string(),
        _ => finding.message.clone(),
    }
}

/// Prints the findings, then their summary, where it stays on the screen.
pub fn report(findings: &[(&Seen, Diagnostic)], style: Style) -> Result<()> {
    let table = |header: &[&str], width| {
        let row = |finding| header.iter().map(|column| cell(finding, column)).collect();
        output::columns(header, findings.iter().map(row), width)
    };
    let mut summary = summary(findings);
    match (style, output::terminal_width()) {
        (Style::Table, None) => table(&PIPED, None)?,
        (Style::Table, Some(width)) => {
            let mut header = Vec::from(&WIDE[..5]);
            let widest = |column: &&str| {
                findings.iter().map(|it| cell(it, column).len()).fold(column.len(), usize::max) + 2
            };
            if header.iter().map(widest).sum::<usize>() + MESSAGE_WIDTH <= width.into() {
                header.push("MESSAGE");
            } else {
                summary += "-o wide has each finding's message.\n";
            }
            table(&header, Some(width))?;
        }
        (Style::Wide, _) => table(&WIDE, None)?,
        (Style::Name, _) => output::names(findings.iter().map(|(Seen { resource, meta }, _)| {
            (output::name(&resource.api_version(), &resource.kind, &meta.name), &*meta.uid)
        }))?,
        _ => style.values(findings.iter().map(Line::new))?,
    }
    match summary.strip_suffix('\n').filter(|_| !findings.is_empty()) {
        Some(summary) => style.tell(&format!("\n{summary}")),
        None => Ok(()),
    }
}

/// The last line of a command, in the colour of its exit status.
pub fn verdict(text: &str, exit: Exit, style: Style) -> Result<Exit> {
    let tone = match exit {
        Exit::Success => Tone::Good,
        Exit::Failed => Tone::Doubtful,
        Exit::Findings => Tone::Bad,
    };
    style.tell_as(tone, text).map(|()| exit)
}

/// One paragraph for each cause, errors first, with a line for each pair of child and owner types.
fn summary(findings: &[(&Seen, Diagnostic)]) -> String {
    let mut causes = BTreeMap::<_, BTreeMap<_, usize>>::new();
    for (object, Diagnostic { code, reference, consequence, remedy, .. }) in findings {
        let types = match reference.uid == object.meta.uid {
            true => object.resource.to_string(),
            false => {
                format!("{} owned by {} {}", object.resource, reference.api_version, reference.kind)
            }
        };
        *causes
            .entry((code.level(), code, consequence, remedy))
            .or_default()
            .entry(types)
            .or_default() += 1;
    }
    let mut text = String::new();
    for ((level, code, consequence, remedy), types) in causes {
        text += &format!("{level:?} {code}: {}\n", types.values().sum::<usize>());
        for (types, count) in types {
            text += &format!("  {count:>11}  {}\n", printable(&types));
        }
        text += &format!("  Consequence: {consequence}.\n  Remedy:      {remedy}.\n\n");
    }
    text
}
