//! Publishes a VM exactly once, with a status that is never half written.
//!
//! As a companion of VM Operator it only heals torn statuses. Standalone, it does the whole job of
//! VM Operator's two publish controllers. The rules are in `plan`; start at its `request.rs`.

pub mod api;
mod metrics;
mod observe;
mod plan;
mod settings;
mod snapshot;
mod vcenter;

use std::fmt;

use common::{About, Context, Controller, Name, Performed, Plan, Result};
use jiff::Timestamp;

use crate::{observe::Observer, settings::Args, snapshot::Snapshot, vcenter::Effect};

pub struct PublishController(Observer);

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Key {
    Request(Name),
    Group(Name),
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Request(name) => write!(f, "request {name}"),
            Self::Group(name) => write!(f, "group {name}"),
        }
    }
}

impl common::Key for Key {
    fn lane(&self) -> &str {
        let (Self::Request(name) | Self::Group(name)) = self;
        name.namespace()
    }
}

impl Controller for PublishController {
    const ABOUT: About = About {
        name: env!("CARGO_PKG_NAME"),
        version: env!("CARGO_PKG_VERSION"),
        summary: env!("CARGO_PKG_DESCRIPTION"),
        max_deletes: 500,
        concurrency: 16,
        uninstall: true,
    };

    type Args = Args;
    type Key = Key;
    type Snapshot = Snapshot;
    type Effect = Effect;

    async fn start(args: Args, context: Context<Key>) -> Result<Self> {
        Observer::start(args, context).map(Self)
    }

    fn keys(&self) -> Vec<Key> {
        self.0.keys()
    }

    async fn observe(&self, key: &Key) -> Result<Snapshot> {
        self.0.observe(key).await
    }

    fn plan(&self, snapshot: &Snapshot, now: Timestamp) -> Plan<Effect> {
        plan::plan(&self.0.settings, snapshot, now)
    }

    async fn perform(&self, effect: &Effect) -> Result<Performed> {
        self.0.vcenter()?.perform(effect).await
    }

    async fn stop(&self) {
        if let Ok(vcenter) = self.0.vcenter() {
            vcenter.logout().await;
        }
    }
}
