//! `check`: reports every fault in the cluster's ownership.

use std::time::Duration;

use clap::{Args, ValueEnum};
use common::{
    Result,
    cli::{Exit, Format, duration},
    text::count,
};
use inventory::{
    audit::Auditor,
    discovery,
    filter::{Filter, FilterArgs},
    scan,
};
use ownership::findings::Level;

use crate::{Pace, Program, conclude, report::report};

#[derive(Debug, Args)]
pub struct Flags {
    /// A table, or one JSON object per finding
    #[arg(short, long, value_name = "FORMAT", default_value = "table")]
    output: Format,

    /// The level of finding that gives exit status 3
    #[arg(long, value_name = "LEVEL", default_value = "error")]
    fail_on: FailOn,

    /// How long an object has to be terminating to count as stuck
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

pub async fn run(program: Program<'_>, flags: Flags) -> Result<Exit> {
    let (cluster, filter) = (program.connect(&flags.pace).await?, Filter::from(flags.filter));
    let catalog = discovery::load(&cluster).await?;
    filter.warn_of_misses(&catalog, &[]);
    let auditor = Auditor::scan(&cluster, &filter, catalog, scan::progress_bar()).await;
    let audit = auditor.settled(flags.stuck_after).await?;
    let findings: Vec<_> = audit.findings().map(|(object, it)| (object, it.clone())).collect();
    let at = |level| findings.iter().filter(|(_, finding)| finding.code.level() == level).count();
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
