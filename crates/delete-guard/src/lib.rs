//! Has the API server refuse any delete that would take an object with the label
//! `kinship.dev/protect=true`. The chart's admission policies do the refusing. This controller keeps
//! the *liens* that one of them reads: an entry for each object whose delete would take a protected
//! one along. The model, in `ownership::protection`, says which objects those are.

pub mod api;
mod metrics;
mod observe;
mod plan;
mod settings;
mod snapshot;

use std::{convert::Infallible, fmt, sync::Arc};

use api_types::Result;
use common::{About, Context, Controller, Plan, ScopeArgs};
use jiff::Timestamp;

use crate::{observe::Observer, settings::Settings, snapshot::Snapshot};

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Types")]
pub struct Args {
    /// Read only the types of this API group, where `core` stands for the one with no name
    /// (repeatable) [default: all]
    #[arg(long = "api-group", value_name = "GROUP", value_delimiter = ',')]
    api_groups: Vec<String>,

    /// Also read the metadata of Secrets
    #[arg(long)]
    secrets: bool,

    #[command(flatten)]
    scope: ScopeArgs,
}

/// There is one unit of work, as one lien can stand for objects in any number of namespaces.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Key;

impl common::Key for Key {}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("liens")
    }
}

pub struct DeleteGuard {
    observer: Observer,
    settings: Arc<Settings>,
}

impl Controller for DeleteGuard {
    const ABOUT: About = common::about! {
        max_deletes: 100,
        concurrency: 1,
        uninstall: true,
    };

    type Args = Args;
    type Key = Key;
    type Snapshot = Snapshot;
    type Effect = Infallible;

    async fn start(args: Args, context: Context<Key>) -> Result<Self> {
        let settings = Arc::new(Settings::new(args, &context));
        Ok(Self { observer: Observer::start(context, &settings), settings })
    }

    fn keys(&self) -> Vec<Key> {
        vec![Key]
    }

    async fn observe(&self, _: &Key) -> Result<Snapshot> {
        self.observer.observe().await
    }

    fn plan(&self, snapshot: &Snapshot, _: Timestamp) -> Plan {
        plan::plan(snapshot, &self.settings)
    }
}
