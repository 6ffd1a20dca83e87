//! How `check` and `preflight` print their findings.

use std::collections::BTreeMap;

use common::{
    OwnerRef, Result,
    cli::{Format, output},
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

/// Prints the findings, then their summary, where it stays on the screen.
pub fn report(findings: &[(&Seen, Diagnostic)], format: Format, total: &str) -> Result<()> {
    let summary = summary(findings) + total;
    if format == Format::Json {
        output::json_lines(findings.iter().map(|(Seen { resource, meta }, finding)| Line {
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
        }))?;
        output::say(&summary);
        return Ok(());
    }
    let header =
        ["GROUP", "RESOURCE", "NAMESPACE", "NAME", "OWNER_UID", "LEVEL", "FINDING", "MESSAGE"];
    let rows = findings.iter().map(
        |(Seen { resource, meta }, Diagnostic { code, reference, message, .. })| {
            let (level, code) = (format!("{:?}", code.level()), code.to_string());
            [
                &resource.group,
                &resource.plural,
                &meta.namespace,
                &meta.name,
                &reference.uid,
                &level,
                &code,
                message,
            ]
            .map(String::clone)
        },
    );
    output::table(header, rows)?;
    output::print(&format!("{}{summary}\n", if findings.is_empty() { "" } else { "\n" }))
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
