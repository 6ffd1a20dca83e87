//! Keeps owner references on an API version that the garbage collector can resolve.
//!
//! The controller and `fix` share one [`plan`]. What the collector does, and what a write would set
//! off, they ask of the `ownership` crate. The package also builds the kubectl plugin, so that
//! one `cargo install` gives both programs.

pub mod args;
mod commands;
mod fix;
mod key;
mod metrics;
mod observe;
pub mod plan;
mod restore;

use std::convert::Infallible;

use api_types::{Error, Result};
use common::{About, Context, Controller, Mode, Plan};
use jiff::Timestamp;
use ownership::snapshot::Snapshot;

use crate::{
    args::{Collect, ControllerArgs},
    key::Key,
};
pub use crate::{
    commands::{controller_main, plugin_main},
    observe::Migrator,
};

impl Controller for Migrator {
    const ABOUT: About = common::about! {
        max_deletes: 100,
        concurrency: 16,
        uninstall: false,
    };

    type Args = ControllerArgs;
    type Key = Key;
    /// `None` once the object is healthy, gone or out of scope.
    type Snapshot = Option<Snapshot>;
    type Effect = Infallible;

    async fn start(args: ControllerArgs, context: Context<Key>) -> Result<Self> {
        let ControllerArgs { rules, audit_interval, .. } = &args;
        rules.validate()?;
        if context.mode == Mode::Run && rules.collect == Collect::All {
            return Err(Error::usage(
                "--collect=all is for `fix`, where a person sees the plan; `run` takes --collect=stalled",
            ));
        }
        if rules.collect != Collect::Off && audit_interval.is_zero() {
            return Err(Error::usage(
                "--collect finds its work in the periodic audit, so --audit-interval must not be 0s",
            ));
        }
        Self::watching(args, context).await
    }

    fn keys(&self) -> Vec<Key> {
        self.all_keys()
    }

    async fn observe(&self, key: &Key) -> Result<Option<Snapshot>> {
        self.look_at(key).await
    }

    fn plan(&self, snapshot: &Option<Snapshot>, _: Timestamp) -> Plan {
        let plan = |snapshot| plan::plan(snapshot, self.rules(), self.filter());
        snapshot.as_ref().map(plan).unwrap_or_default()
    }
}
