//! `fix --restore-from`: puts back the references that a restore has dropped.

mod evidence;
mod observe;
mod plan;

use std::{convert::Infallible, path::PathBuf, sync::Arc};

use api_types::{
    Result,
    text::{count, printable},
};
use clap::Args;
use common::{
    About, Context, Controller, Mode, Plan,
    cli::{Exit, Global, WriteArgs},
    output::{self, Style},
    run::once::Once,
};
use jiff::Timestamp;
use observe::Restorer;
use ownerrefs::{FilterArgs, conclude};
use plan::Snapshot;
use reader::{
    backup::{self, Mapping},
    dump::{Absence, Dump, Keep},
};

use crate::{
    Migrator,
    fix::{consent, say_total},
    key::Key,
};

#[derive(Debug, Clone, Args)]
#[command(next_help_heading = "After a restore")]
pub struct RestoreArgs {
    /// Put back the owner references that this backup or dump records, and repair nothing else: a file, a folder, a .tar.gz, or - for standard input (repeatable)
    #[arg(long, value_name = "PATH", conflicts_with_all = ["relink", "collect", "rewrite", "owner_group"])]
    pub restore_from: Vec<PathBuf>,

    /// The namespaces that the restore has renamed, as Velero takes them (repeatable)
    #[arg(long, value_name = "OLD:NEW", value_delimiter = ',', requires = "restore_from", value_parser = mapping)]
    namespace_mappings: Vec<Mapping>,

    /// Take the objects that were created at or after this time, such as 2027-01-02T08:00:00Z, for restored, and no others [default: those that Velero or `kubectl apply` has marked]
    #[arg(long, value_name = "TIME", requires = "restore_from")]
    restored_since: Option<Timestamp>,
}

#[derive(Debug, Args)]
pub struct Job {
    #[command(flatten)]
    pub backup: RestoreArgs,

    #[command(flatten)]
    pub filter: FilterArgs,
}

fn mapping(text: &str) -> Result<Mapping, String> {
    let (old, new) = text.split_once(':').ok_or("write OLD:NEW, such as shop:shop-drill")?;
    Ok(Mapping(common::cli::dns_label(old.trim())?, common::cli::dns_label(new.trim())?))
}

impl Controller for Restorer {
    const ABOUT: About = Migrator::ABOUT;

    type Args = Job;
    type Key = Key;
    /// `None` once the object is gone or asks to be ignored.
    type Snapshot = Option<Arc<Snapshot>>;
    type Effect = Infallible;

    async fn start(Job { backup, filter }: Job, context: Context<Key>) -> Result<Self> {
        let keep = Keep::References(Default::default());
        let dump = Dump::read(
            &backup.restore_from,
            keep,
            Absence::FromAnyObject,
            &ownerrefs::progress_bar(),
        )?;
        // What a damaged file hides could be the very fault that makes a record wrong.
        if let Some(problem) = dump.problems.first() {
            return Err(problem
                .clone()
                .context("nothing was written, as the backup cannot be read whole"));
        }
        let records = backup::records(&dump, &backup.namespace_mappings)?;
        drop(dump);
        Self::new(&context.cluster, records, backup.restored_since, &filter.into()).await
    }

    fn keys(&self) -> Vec<Key> {
        self.rounds().concat()
    }

    async fn observe(&self, key: &Key) -> Result<Self::Snapshot> {
        self.look_at(key).await
    }

    fn plan(&self, snapshot: &Self::Snapshot, _: Timestamp) -> Plan {
        snapshot.as_deref().map(plan::plan).unwrap_or_default()
    }
}

pub async fn run(
    global: &Global,
    job: Job,
    write: WriteArgs,
    style: Style,
    asks: bool,
) -> Result<Exit> {
    let (cluster, name) = (global.connect(&Migrator::ABOUT).await?, Migrator::ABOUT.name);
    let start = async |context| Restorer::start(job, context).await;
    let once = Once::new(cluster, Mode::Run, name, &write, start).await?;
    let restorer = once.controller();
    let (planned, unplanned) = once.print_plan(&restorer.keys(), global.printer(style)).await?;
    output::say(&restorer.summary());

    let mut writes = 0;
    let mut exit = if unplanned == 0 { Exit::Success } else { Exit::Failed };
    if planned > 0 && asks && !write.is_dry_run() && !once.interruptible(consent(planned)).await? {
        output::say("Stopped; this plan was not carried out.");
        exit = Exit::Failed;
    } else if !write.is_dry_run() || write.is_server_dry_run() {
        restorer.reuse_snapshots();
        for keys in restorer.rounds() {
            let applied = once.apply(keys).await?;
            writes += applied.writes;
            if applied.interrupted {
                output::say("Interrupted; it is safe to run this again.");
            } else if applied.unfinished > 0 {
                let (objects, cause) = (count(applied.unfinished, "object"), once.first_obstacle());
                output::say(&printable(&format!("error: {objects} could not be mended: {cause}")));
            } else {
                continue;
            }
            exit = Exit::Failed;
            break;
        }
    }
    let exit = conclude(global, &restorer.unseen, exit);
    once.finish().await;
    say_total(writes, &write);
    Ok(exit)
}
