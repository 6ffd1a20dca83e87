//! `fix`: the controller's work, once, with a person's consent.

mod left;
mod look;

use std::{io::IsTerminal, sync::Arc, time::Duration};

use api_client::Cluster;
use api_types::{
    Error, Result,
    text::{self, count},
};
use audit::{Audit, Auditor};
use clap::{ArgMatches, Args};
use common::{
    Controller, Mode,
    cli::{Exit, Global, WriteArgs, parse},
    output::{self, Style},
    run::once::{self, Once},
};
use futures::FutureExt;
use look::{Look, Looks};
use ownerrefs::{FilterArgs, conclude, say_scope};
use reader::{Source, filter::Filter};

use crate::{
    Migrator,
    args::{Collect, Rules},
    restore::{self, RestoreArgs},
};

/// Each level of a tree takes a few looks to collect. On a cluster that keeps making work, stop.
const MAX_LOOKS: usize = 40;

#[derive(Debug, Args)]
pub struct Flags {
    /// Write without asking for confirmation
    #[arg(short, long)]
    yes: bool,

    /// How to print the plan
    #[arg(short, long, value_name = "FORMAT", default_value = "table")]
    output: Style,

    #[command(flatten)]
    filter: FilterArgs,

    #[command(flatten)]
    rules: Rules,

    /// Where an owner was restored with a new UID, point the reference at the object that now has the owner's name
    #[arg(long, help_heading = "Rules")]
    relink: bool,

    #[command(flatten)]
    backup: RestoreArgs,
}

pub async fn run(global: &Global, matches: &ArgMatches) -> Result<Exit> {
    let (flags, write): (Flags, WriteArgs) = (parse(matches)?, parse(matches)?);
    let mut rules = Rules { relink: flags.relink, ..flags.rules };
    rules.validate()?;
    if !flags.yes && !write.is_dry_run() && !std::io::stdin().is_terminal() {
        return Err(Error::usage(
            "there is no terminal to ask on; give --yes to write, or --dry-run to only see the plan",
        ));
    }
    if !flags.backup.restore_from.is_empty() {
        let job = restore::Job { backup: flags.backup, filter: flags.filter };
        return restore::run(global, job, write, flags.output, !flags.yes).await;
    }
    let filter = Filter::from(flags.filter);
    let collects = rules.collect != Collect::Off;
    if collects && write.is_dry_run() {
        output::say("A dry run does not wait: it plans as if --grace were over.");
        rules.grace = Duration::ZERO;
    }
    let cluster = global.connect(&Migrator::ABOUT).await?;
    say_scope(&filter, matches);
    let start = async |context| Ok(Migrator::new(context, rules.clone(), filter.clone()));
    let once = Once::new(cluster.clone(), Mode::Run, Migrator::ABOUT.name, &write, start).await?;

    let (mut looks, mut writes, mut has_waited) =
        (Looks::new(global.printer(flags.output)), 0, false);
    let mut exit = Exit::Failed;
    for look in 1..=MAX_LOOKS {
        once.controller().forget_audit().await;
        let audit = audit(&cluster, &filter, (look == 1).then_some(&rules));
        let audit = Arc::new(once.interruptible(audit).await?);
        once.controller().work_from(&audit);
        let Look { writing, unplanned, is_waiting } =
            once.interruptible(looks.next(&once, &audit.cases)).await?;

        let mut applied = once::Applied::default();
        if !writing.is_empty() && (!write.is_dry_run() || write.is_server_dry_run()) {
            if !flags.yes
                && !write.is_dry_run()
                && !once.interruptible(consent(writing.len())).await?
            {
                output::say("Stopped; this plan was not carried out.");
                break;
            }
            once.controller().reuse_audit().await;
            applied = once.apply(writing).await?;
            writes += applied.writes;
        }
        // One write can make another due, but a look that only finds new waits is the last.
        has_waited &= applied.writes == 0;
        let goes_on =
            collects && !write.is_dry_run() && (applied.writes > 0 || is_waiting && !has_waited);
        if applied.interrupted {
            output::say("Interrupted; it is safe to run this again.");
            break;
        } else if !goes_on {
            if applied.unfinished > 0 {
                let (objects, cause) = (count(applied.unfinished, "object"), once.first_obstacle());
                output::say(&text::printable(&format!(
                    "error: {objects} could not be mended: {cause}"
                )));
            }
            exit = conclude(
                global,
                &audit.unseen,
                if applied.unfinished + unplanned == 0 { Exit::Success } else { Exit::Failed },
            );
            break;
        } else if look == MAX_LOOKS {
            output::say("error: the cluster keeps making new work; run this again");
        } else if applied.writes == 0 {
            output::say(&format!(
                "Waiting {} for the garbage collector, then looking again.",
                text::duration(rules.grace)
            ));
            once.interruptible(tokio::time::sleep(rules.grace).map(Ok)).await?;
            has_waited = true;
        }
    }
    once.finish().await;
    say_total(writes, &write);
    Ok(exit)
}

pub fn say_total(writes: usize, write: &WriteArgs) {
    output::say(&match write.is_server_dry_run() {
        true => format!("The API server would take {}; none was stored.", count(writes, "write")),
        false => format!("{} sent.", count(writes, "write")),
    });
}

/// The first look, which has the `rules`, also fails on a scope that matches nothing.
async fn audit(cluster: &Cluster, filter: &Filter, rules: Option<&Rules>) -> Result<Audit> {
    let source = Source::from(cluster);
    let catalog = source.catalog().await?;
    if let Some(rules) = rules {
        filter.require_types(&catalog, &rules.collect_resources)?;
    }
    let auditor = Auditor::scan(source, filter, catalog, ownerrefs::progress_bar()).await;
    if rules.is_some() {
        auditor.require_scope().await?;
    }
    auditor.at_once().await
}

pub async fn consent(objects: usize) -> Result<bool> {
    Ok(ownerrefs::confirm(&format!("Write to {}?", count(objects, "object"))).await)
}
