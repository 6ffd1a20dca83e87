//! `check`: reports every fault in the cluster's ownership.

use std::{collections::BTreeMap, time::Duration};

use clap::{Args, ValueEnum};
use common::{
    OwnerRef, Result,
    cli::{Exit, Format, Global, duration, output},
    text::{count, printable},
};
use serde::Serialize;
use serde_json::{Value, json};

use super::{Pace, conclude};
use crate::{
    audit::{Auditor, scan},
    catalog::Catalog,
    filter::{Filter, FilterArgs},
    findings::{Class, Finding, Level},
    snapshot::Seen,
};

#[derive(Debug, Args)]
pub struct Flags {
    /// A table, or one JSON object per finding
    #[arg(short, long, value_name = "FORMAT", default_value = "table")]
    output: Format,

    /// The level of finding that gives exit status 3
    #[arg(long, value_name = "LEVEL", default_value = "error")]
    fail_on: FailOn,

    /// The age at which a foreground delete that is not moving counts as stuck
    #[arg(long, value_name = "DURATION", default_value = "30s", value_parser = duration)]
    stuck_after: Duration,

    #[command(flatten)]
    filter: FilterArgs,

    #[command(flatten)]
    pace: Pace,
}

#[derive(Debug, Clone, Copy, ValueEnum)]
enum FailOn {
    Error,
    Warning,
    Never,
}

pub async fn run(global: &Global, flags: Flags) -> Result<Exit> {
    let (cluster, filter) = (flags.pace.connect(global).await?, Filter::from(flags.filter));
    let catalog = Catalog::load(&cluster).await?;
    filter.warn_of_misses(&catalog, &[]);
    let auditor = Auditor::scan(&cluster, &filter, catalog, scan::progress_bar()).await;
    let audit = auditor.settled(flags.stuck_after).await?;
    let findings: Vec<_> = audit.findings().collect();
    let at = |level| findings.iter().filter(|(_, finding)| finding.class.level() == level).count();
    let (errors, warnings) = (at(Level::Error), at(Level::Warning));
    let total = format!(
        "{} and {} in {}.",
        count(errors, "error"),
        count(warnings, "warning"),
        count(audit.objects, "object")
    );
    report(&findings, flags.output, &total)?;
    let failing = match flags.fail_on {
        FailOn::Error => errors,
        FailOn::Warning => errors + warnings,
        FailOn::Never => 0,
    };
    Ok(conclude(&audit.unseen, if failing > 0 { Exit::Findings } else { Exit::Success }))
}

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
    finding: Class,
    consequence: &'a str,
    remedy: &'a str,
}

/// Prints the findings, then their summary, where it stays on the screen.
pub fn report(findings: &[(&Seen, &Finding)], format: Format, total: &str) -> Result<()> {
    let summary = summary(findings) + total;
    if format == Format::Json {
        output::json_lines(findings.iter().map(|(Seen { resource, meta }, finding)| Line {
            resource: json!({"group": resource.group, "version": resource.version, "resource": resource.plural}),
            kind: json!({"group": resource.group, "version": resource.version, "kind": resource.kind}),
            namespace: &meta.namespace,
            name: &meta.name,
            owner_reference: &finding.reference,
            level: finding.class.level(),
            message: &finding.message,
            finding: finding.class,
            consequence: finding.consequence,
            remedy: finding.remedy,
        }))?;
        output::say(&summary);
        return Ok(());
    }
    let header =
        ["GROUP", "RESOURCE", "NAMESPACE", "NAME", "OWNER_UID", "LEVEL", "FINDING", "MESSAGE"];
    let rows = findings.iter().map(
        |(Seen { resource, meta }, Finding { class, reference, message, .. })| {
            let (level, class) = (format!("{:?}", class.level()), class.to_string());
            [
                &resource.group,
                &resource.plural,
                &meta.namespace,
                &meta.name,
                &reference.uid,
                &level,
                &class,
                message,
            ]
            .map(String::clone)
        },
    );
    output::table(header, rows)?;
    output::print(&format!("{}{summary}\n", if findings.is_empty() { "" } else { "\n" }))
}

/// One paragraph for each cause, errors first, with a line for each pair of child and owner types.
fn summary(findings: &[(&Seen, &Finding)]) -> String {
    let mut causes = BTreeMap::<_, BTreeMap<_, usize>>::new();
    for (object, Finding { class, reference, consequence, remedy, .. }) in findings {
        let types = match class {
            Class::StuckOwner => object.resource.to_string(),
            _ => {
                format!("{} owned by {} {}", object.resource, reference.api_version, reference.kind)
            }
        };
        *causes
            .entry((class.level(), class, consequence, remedy))
            .or_default()
            .entry(types)
            .or_default() += 1;
    }
    let mut text = String::new();
    for ((level, class, consequence, remedy), types) in causes {
        text += &format!("{level:?} {class}: {}\n", types.values().sum::<usize>());
        for (types, count) in types {
            text += &format!("  {count:>11}  {}\n", printable(&types));
        }
        text += &format!("  Consequence: {consequence}.\n  Remedy:      {remedy}.\n\n");
    }
    text
}
