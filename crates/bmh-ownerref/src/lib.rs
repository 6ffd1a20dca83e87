//! A Metal3 host moves with its machine, and is never deleted with it.
//!
//! `clusterctl move` follows owner references, so a consumed host gets one to its machine. The
//! garbage collector follows them too, so a finalizer holds the machine until the reference is off
//! again, and an admission policy, the guard, covers the deletes that a finalizer cannot.
//!
//! The rules are in `plan.rs`.

pub mod api;
mod guard;
mod key;
mod metrics;
mod observe;
mod plan;
mod snapshot;

use std::{convert::Infallible, time::Duration};

use api_types::Result;
use common::{About, Context, Controller, Mode, Plan, ScopeArgs, cli};
use jiff::Timestamp;

use crate::{api::Consumer, key::Key, observe::Observer, plan::Settings, snapshot::Snapshot};

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Hosts and machines")]
pub struct Args {
    /// A kind of machine that a BareMetalHost's consumerRef may name (repeatable)
    #[arg(
        long = "consumer",
        value_name = "KIND.GROUP",
        value_delimiter = ',',
        default_value = "Metal3Machine.infrastructure.cluster.x-k8s.io"
    )]
    consumers: Vec<Consumer>,

    /// How long a deleted machine stays Terminating when nothing is deprovisioning its host
    #[arg(long, value_name = "DURATION", default_value = "10m", value_parser = cli::duration)]
    max_hold: Duration,

    /// Add no owner references or finalizers; for when labels on the BareMetalHost CRD make
    /// clusterctl move every host
    #[arg(long)]
    no_references: bool,

    #[command(flatten)]
    scope: ScopeArgs,
}

pub struct BmhOwnerRef {
    observer: Observer,
    settings: Settings,
}

impl Controller for BmhOwnerRef {
    const ABOUT: About = common::about! {
        // No plan has a delete, and the write path would send none.
        max_deletes: 0,
        // Each worker reads several facts at once, and each read takes a connection.
        concurrency: 8,
        uninstall: true,
    };

    type Args = Args;
    type Key = Key;
    type Snapshot = Snapshot;
    type Effect = Infallible;

    async fn start(args: Args, context: Context<Key>) -> Result<Self> {
        let settings = Settings {
            scope: context.scope(args.scope),
            max_hold: args.max_hold,
            references: !args.no_references,
            uninstall: context.mode == Mode::Uninstall,
        };
        let observer = Observer::start(context, settings.scope.clone(), args.consumers);
        Ok(Self { observer, settings })
    }

    fn keys(&self) -> Vec<Key> {
        self.observer.keys()
    }

    async fn observe(&self, key: &Key) -> Result<Snapshot> {
        self.observer.observe(key).await
    }

    fn plan(&self, snapshot: &Snapshot, now: Timestamp) -> Plan {
        plan::plan(snapshot, &self.settings, now)
    }
}
