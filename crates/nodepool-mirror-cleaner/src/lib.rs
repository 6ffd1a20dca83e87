//! Removes a deleted NodePool's mirrored ConfigMaps from HyperShift guest clusters, and never a
//! live one's. The rules are in `plan.rs`.
//!
//! A *source* is a kubelet configuration in a hosted control plane's namespace. A *copy* is one in
//! the guest cluster, and a *mirror* is a copy that HyperShift has labelled as its own work.

pub mod api;
mod guests;
mod key;
mod kubeconfig;
mod metrics;
mod observe;
mod plan;
mod seen_deletes;
mod snapshot;
mod twins;

use std::{convert::Infallible, time::Duration};

use api_client::Cluster;
use api_types::{Name, Result};
use common::{About, Context, Controller, Plan, ScopeArgs};
use jiff::Timestamp;

// For the fuzzer.
#[doc(hidden)]
pub use crate::kubeconfig::{Origin, Route};
use crate::{key::Key, observe::Observer, plan::Settings, snapshot::Snapshot};

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Mirrors")]
pub struct Args {
    /// How to reach each guest cluster's API server
    #[arg(long, value_name = "ROUTE", default_value = "external")]
    guest_route: Route,

    /// How long a NodePool or a ConfigMap must stay absent if the controller did not see it
    /// deleted, since a restore may be about to bring it back
    #[arg(long, value_name = "DURATION", default_value = "5m", value_parser = common::cli::duration)]
    grace: Duration,

    /// Also delete a guest's kubelet ConfigMap that lacks the mirrored-config label, once its
    /// original in the control-plane namespace is gone
    #[arg(long)]
    delete_unmirrored: bool,

    /// Also delete an existing NodePool's ConfigMap from the guest once its original has been gone
    /// this long; this can set off a rolling update of the nodes [default: never]
    #[arg(long, value_name = "DURATION", value_parser = source_grace)]
    source_grace: Option<Duration>,

    #[command(flatten)]
    scope: ScopeArgs,
}

/// Zero reads as "off" to many, and would mean "at once".
fn source_grace(text: &str) -> Result<Duration, String> {
    let grace = Some(common::cli::duration(text)?).filter(|grace| !grace.is_zero());
    grace.ok_or_else(|| "it must not be 0; leave the flag out to keep such mirrors".into())
}

pub struct MirrorCleaner {
    observer: Observer,
    settings: Settings,
}

impl Controller for MirrorCleaner {
    const ABOUT: About = common::about! {
        max_deletes: 50,
        concurrency: 16,
        uninstall: false,
    };

    type Args = Args;
    type Key = Key;
    type Snapshot = Snapshot;
    type Effect = Infallible;

    async fn start(args: Args, context: Context<Key>) -> Result<Self> {
        let Args { guest_route, grace, delete_unmirrored, source_grace, scope } = args;
        context.cluster.expect_crds(&[api::GROUP]);
        let settings =
            Settings { scope: context.scope(scope), grace, delete_unmirrored, source_grace };
        Ok(Self { observer: Observer::start(context, &settings, guest_route).await, settings })
    }

    fn keys(&self) -> Vec<Key> {
        self.observer.keys()
    }

    async fn observe(&self, key: &Key) -> Result<Snapshot> {
        self.observer.observe(key)
    }

    fn plan(&self, snapshot: &Snapshot, now: Timestamp) -> Plan {
        plan::plan(snapshot, &self.settings, now)
    }

    fn cluster(&self, name: &Name) -> Result<Cluster> {
        self.observer.guests.connection(name)
    }
}
