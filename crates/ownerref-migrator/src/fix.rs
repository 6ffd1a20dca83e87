//! `fix`: the controller's work, once, with a person's consent.

mod left;

use std::{
    collections::HashSet,
    io::{IsTerminal, Write},
    time::Duration,
};

use clap::{ArgMatches, Args};
use common::{
    Cluster, Controller, Error, Mode, Result,
    cli::{
        Exit, Global, WriteArgs,
        output::{self, Style},
        parse,
    },
    run::once::{self, Line, Once},
    text::{self, count},
};
use futures::FutureExt;
use inventory::{
    Source,
    audit::{Audit, Auditor},
    filter::{Filter, FilterArgs},
    scan,
};
use ownerrefs::{conclude, say_scope};

use crate::{
    Migrator,
    args::{Collect, Rules},
    key::Key,
    plan::collect::GRACE,
    restore::{self, RestoreArgs},
};

/// Each level of a tree takes a few looks to collect. On a cluster that keeps making work, stop.
const MAX_LOOKS: usize = 40;

#[derive(Debug, Args)]
pub struct Flags {
    /// Do not ask
    #[arg(short, long)]
    yes: bool,

    /// How to print the plan
    #[arg(short, long, value_name = "FORMAT", default_value = "table")]
    output: Style,

    #[command(flatten)]
    filter: FilterArgs,

    #[command(flatten)]
    rules: Rules,

    /// Point each reference whose UID is not found in its namespace at the owner that now has that name
    #[arg(long, help_heading = "Rules")]
    relink: bool,

    #[command(flatten)]
    backup: RestoreArgs,
}

pub async fn run(global: &Global, matches: &ArgMatches) -> Result<Exit> {
    let (flags, write): (Flags, WriteArgs) = (parse(matches)?, parse(matches)?);
    let mut rules = Rules { relink: flags.relink, ..flags.rules };
    rules.validate()?;
    if !flags.yes && !write.dry_run && !std::io::stdin().is_terminal() {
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
    if collects && write.dry_run {
        output::say("A dry run does not wait: it plans as if --grace were over.");
        rules.grace = Duration::ZERO;
    }
    let cluster = global.connect(&Migrator::ABOUT).await?;
    say_scope(&filter, matches);
    let start = async |context| Ok(Migrator::new(context, rules.clone(), filter.clone()));
    let once = Once::new(cluster.clone(), Mode::Run, Migrator::ABOUT.name, &write, start).await?;

    let (mut shown, mut writes, mut has_waited) = (HashSet::new(), 0, false);
    let mut exit = Exit::Failed;
    for look in 1..=MAX_LOOKS {
        let audit =
            once.interruptible(audit(&cluster, &filter, (look == 1).then_some(&rules))).await?;
        let keys = hand_over(&once, &audit).await;
        let (mut lines, unplanned) =
            once.interruptible(async { Ok(once.lines(keys.clone()).await) }).await?;
        left::explain(&mut lines, &audit, &rules, &filter);
        let is_waiting = lines.iter().any(|line| line.reason == GRACE);
        let writing: HashSet<_> =
            lines.iter().filter(|line| line.is_write).map(|line| line.key.clone()).collect();
        let is_news =
            |line: &Line| shown.insert((line.key.clone(), line.message.clone())) || line.is_write;
        let news: Vec<_> = lines.into_iter().filter(is_news).collect();
        if look == 1 || !news.is_empty() {
            once.show(&news, flags.output)?;
        }

        let mut applied = once::Applied::default();
        if !writing.is_empty() && (!write.dry_run || write.is_server_dry_run()) {
            if !flags.yes && !write.dry_run && !once.interruptible(consent(writing.len())).await? {
                output::say("Stopped; this plan was not carried out.");
                break;
            }
            hand_over(&once, &audit).await;
            applied = once
                .apply(keys.into_iter().filter(|key| writing.contains(&key.to_string())).collect())
                .await?;
            writes += applied.writes;
        }
        // One write can make another due, but a look that only finds new waits is the last.
        has_waited &= applied.writes == 0;
        let goes_on =
            collects && !write.dry_run && (applied.writes > 0 || is_waiting && !has_waited);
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
    let auditor = Auditor::scan(source, filter, catalog, scan::progress_bar()).await;
    if rules.is_some() {
        auditor.require_scope().await?;
    }
    auditor.at_once().await
}

/// Lets the controller plan from the audit. Children of one owner are kept together, so that their
/// writes share the live read of it.
async fn hand_over(once: &Once<Migrator>, audit: &Audit) -> Vec<Key> {
    once.controller().set_catalog(audit.catalog.clone());
    once.controller().hand_over(&audit.cases, true).await;
    let mut objects: Vec<_> = audit.cases.iter().map(|case| &case.snapshot.object).collect();
    objects.sort_by_key(|object| {
        object.meta.owner_references.first().map(|owner| (&owner.name, &owner.uid))
    });
    objects.into_iter().map(Key::from).collect()
}

pub async fn consent(objects: usize) -> Result<bool> {
    let _ = write!(std::io::stderr(), "Write to {}? [y/N] ", count(objects, "object"));
    let answer = tokio::task::spawn_blocking(|| std::io::stdin().lines().next()).await;
    Ok(matches!(answer, Ok(Some(Ok(line))) if ["y", "yes"].contains(&&*line.trim().to_lowercase())))
}
