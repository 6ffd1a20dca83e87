//! `check`: reports every fault in the cluster's ownership.

mod controllers;

use std::time::Duration;

use api_types::{
    Result,
    text::{count, printable},
};
use audit::{Audit, Auditor, Case};
use clap::{Args, ValueEnum};
use common::{
    cli::{Exit, duration},
    output::{self, Style},
};
use ownership::findings::Level;
use reader::{dump::Keep, filter::Filter};

use crate::{
    FilterArgs, Program, conclude, program_name,
    report::{Report, verdict},
    say_scope,
    source::SourceArgs,
};

#[derive(Debug, Args)]
pub struct Flags {
    /// How to print the findings
    #[arg(short, long, value_name = "FORMAT", default_value = "table")]
    output: Style,

    /// The level of finding that gives exit status 3
    #[arg(long, value_name = "LEVEL", default_value = "error")]
    fail_on: FailOn,

    /// How long an object has to be terminating to count as stuck
    #[arg(long, value_name = "DURATION", default_value = "30s", value_parser = duration)]
    stuck_after: Duration,

    #[command(flatten)]
    filter: FilterArgs,

    #[command(flatten)]
    source: SourceArgs,
}

#[derive(Debug, Clone, Copy, ValueEnum)]
enum FailOn {
    Error,
    Warning,
    Never,
}

pub async fn run(program: Program<'_>, mut flags: Flags) -> Result<Exit> {
    // A finding destroys nothing, and a missing owner is what a dump is checked for.
    flags.source.whole_lists = true;
    let filter = Filter::from(flags.filter);
    let source =
        flags.source.open(program, Keep::References(filter.scope.selector.clone())).await?;
    let catalog = source.catalog().await?;
    filter.require_types(&catalog, &[])?;
    if source.dump().is_none() {
        say_scope(&filter, program.matches);
    }
    let auditor = Auditor::scan(source.clone(), &filter, catalog, crate::progress_bar()).await;
    auditor.require_scope().await?;
    let graph = auditor.graph();
    let mut audit = auditor.settled(flags.stuck_after).await?;
    let mut report = Report::new(program.global.printer(flags.output));
    for Case { snapshot, findings, .. } in audit.cases.iter() {
        findings.iter().try_for_each(|finding| report.add(&snapshot.object, finding))?;
    }
    let more = controllers::check(&source, &audit.catalog, &filter, &graph).await;
    more.findings.iter().try_for_each(|(object, finding)| report.add(object, finding))?;
    audit.unseen = reader::unseen::distinct([audit.unseen, more.unseen].concat());
    let at = |level| report.count(level);
    let (errors, warnings) = (at(Level::Error), at(Level::Warning));
    let total = format!(
        "{} and {} in {}.",
        count(errors, "error"),
        count(warnings, "warning"),
        count(audit.objects, "object")
    );
    report.finish()?;
    remark(&audit, program);
    more.unjudged
        .iter()
        .for_each(|question| output::say(&printable(&format!("Not judged: {question}."))));
    let failing = match flags.fail_on {
        FailOn::Error => errors,
        FailOn::Warning => errors + warnings,
        FailOn::Never => 0,
    };
    let exit = conclude(
        program.global,
        &audit.unseen,
        if failing > 0 { Exit::Findings } else { Exit::Success },
    );
    verdict(&total, exit, program.global.printer(flags.output))
}

/// What is no finding, and still tells how far the findings can be trusted.
fn remark(audit: &Audit, program: Program<'_>) {
    const TYPES: usize = 5;
    if !audit.unjudged.is_empty() {
        let mut types = Vec::from_iter(&audit.unjudged);
        types.sort_by_key(|(_, number)| usize::MAX - **number);
        let names = Vec::from_iter(types.iter().take(TYPES).map(|(name, _)| &***name)).join(", ");
        let more = if types.len() > TYPES { ", and others" } else { "" };
        output::say(&printable(&format!(
            "{} not judged, as the dump has not gathered the owner's type there: {names}{more}.",
            count(audit.unjudged.values().sum(), "reference"),
        )));
    }
    for (restore, objects) in &audit.bare_restores {
        output::say(&printable(&format!(
            "hint: the Velero restore {restore} made {} with no owner reference. A restore \
             drops those; `{} fix --restore-from BACKUP` puts them back.",
            count(*objects, "object"),
            program_name(program.about),
        )));
    }
}
