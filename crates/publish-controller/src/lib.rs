//! Publishes a VM exactly once, with a status that is never half written.
//!
//! As a companion of VM Operator it only heals torn statuses. Standalone, it does the whole job of
//! VM Operator's two publish controllers. The rules are in `plan`; start at its `request.rs`.

pub mod api;
mod history;
mod key;
mod metrics;
mod observe;
mod plan;
mod settings;
mod snapshot;
mod vcenter;

use std::time::Duration;

use api_types::{Error, Result};
use common::{About, Context, Controller, Performed, Plan, ScopeArgs, cli::duration};
use jiff::Timestamp;

pub use crate::key::Key;
use crate::{observe::Observer, snapshot::Snapshot, vcenter::Effect};

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Publishing")]
pub struct Args {
    /// How long a status from VM Operator must stay half-written (Complete, but with fields
    /// missing) before it is repaired, and a group's request be missing before it is made again
    #[arg(long, value_name = "DURATION", default_value = "30s", value_parser = duration)]
    grace: Duration,

    /// Take over requests that carry VM Operator's finalizer; its publish controllers must be off
    #[arg(long)]
    take_over: bool,

    /// How many uploads may run at once
    #[arg(long, value_name = "N", default_value = "4", value_parser = clap::value_parser!(u16).range(1..))]
    max_uploads: u16,

    /// How long to wait for an upload's task to appear in vCenter
    #[arg(long, value_name = "DURATION", default_value = "30s", value_parser = duration)]
    task_wait: Duration,

    /// The wait before a second attempt to upload; it doubles with each further one, up to 10m
    #[arg(long, value_name = "DURATION", default_value = "10s", value_parser = duration)]
    retry_delay: Duration,

    /// Remove a deleted request's finalizer after this long, even if its upload could not be
    /// cancelled
    #[arg(long, value_name = "DURATION", default_value = "10m", value_parser = duration)]
    finalizer_timeout: Duration,

    #[command(flatten)]
    vcenter: vsphere::Args,

    #[command(flatten)]
    scope: ScopeArgs,
}

pub struct PublishController(Observer);

impl Controller for PublishController {
    const ABOUT: About = common::about! {
        max_deletes: 500,
        concurrency: 16,
        uninstall: true,
    };

    type Args = Args;
    type Key = Key;
    type Snapshot = Snapshot;
    type Effect = Effect;

    async fn start(args: Args, context: Context<Key>) -> Result<Self> {
        if args.take_over && args.vcenter.vcenter_url.is_none() {
            let why = "--take-over needs --vcenter-url: without it, nothing is published";
            return Err(Error::usage(why));
        }
        Observer::start(args, context).await.map(Self)
    }

    fn keys(&self) -> Vec<Key> {
        self.0.keys()
    }

    async fn observe(&self, key: &Key) -> Result<Snapshot> {
        self.0.observe(key).await
    }

    fn plan(&self, snapshot: &Snapshot, now: Timestamp) -> Plan<Effect> {
        plan::plan(snapshot, &self.0.settings, now)
    }

    async fn perform(&self, effect: &Effect) -> Result<Performed> {
        self.0.vcenter()?.perform(effect).await
    }

    async fn stop(&self) {
        if let Ok(vcenter) = self.0.vcenter() {
            vcenter.client.logout().await;
        }
    }
}
