//! Keeps each `VirtualMachineGuestOptions` true to the hardware versions that report its guest OS.
//!
//! Here a *version* is a `VirtualMachineConfigOptions`, a *guest* is a `VirtualMachineGuestOptions`,
//! an *entry* is an item of a guest's `status.hardwareVersions`, and a *target* is a `ConfigTarget`.
//! The rules are in `plan.rs`.

mod answer;
pub mod api;
mod edit;
mod entry;
mod fields;
mod key;
mod name;
mod observe;
mod plan;
mod snapshot;
mod vcenter;

use std::{convert::Infallible, sync::Arc, time::Duration};

use api_types::{Error, Result};
use common::{About, Context, Controller, Plan, cli::duration};
use jiff::Timestamp;

// For the fuzzer.
#[doc(hidden)]
pub use crate::entry::{Entry, StoredEntry};
pub use crate::{key::Key, name::guest_name};
use crate::{observe::Observer, snapshot::Snapshot};

// The controller's own flags.
#[derive(Debug, Clone, clap::Args)]
#[command(next_help_heading = "Guest options")]
pub struct Args {
    /// How long a guest OS or a hardware version must be missing before anything is removed for
    /// it. vCenter is then asked a second time. A delete that the controller sees does not wait
    #[arg(long, value_name = "DURATION", default_value = "5m", value_parser = duration)]
    grace: Duration,

    /// How often to ask vCenter about each hardware version
    #[arg(long, value_name = "DURATION", default_value = "10m", value_parser = refresh)]
    refresh: Duration,

    /// Replace VM Operator's finalizer on each VirtualMachineConfigOptions with this controller's,
    /// and ask vCenter about those objects too
    #[arg(long)]
    take_over: bool,

    /// Create a VirtualMachineConfigOptions for every hardware version of each ConfigTarget's
    /// vSphere cluster, and delete those that no cluster has any more
    #[arg(long)]
    discover_versions: bool,

    #[command(flatten)]
    vcenter: vsphere::Args,
}

fn refresh(text: &str) -> Result<Duration, String> {
    Some(duration(text)?).filter(|d| d.as_secs() > 0).ok_or_else(|| "it must be 1s or more".into())
}

/// The controller.
pub struct GuestOptionsGc(Arc<Observer>);

impl Controller for GuestOptionsGc {
    const ABOUT: About = common::about! {
        // vSphere knows some 200 guests, and all of them go with the last hardware version.
        max_deletes: 500,
        // A guest's status takes most of a megabyte while it is being sent.
        concurrency: 4,
        uninstall: true,
    };

    type Args = Args;
    type Key = Key;
    type Snapshot = Snapshot;
    type Effect = Infallible;

    async fn start(args: Args, context: Context<Key>) -> Result<Self> {
        if args.take_over && args.vcenter.vcenter_url.is_none() {
            return Err(Error::usage("--take-over needs --vcenter-url"));
        }
        if args.discover_versions && args.vcenter.vcenter_url.is_none() {
            return Err(Error::usage("--discover-versions needs --vcenter-url"));
        }
        Observer::start(args, context).await.map(Self)
    }

    fn keys(&self) -> Vec<Key> {
        self.0.keys()
    }

    async fn observe(&self, key: &Key) -> Result<Snapshot> {
        self.0.observe(key).await
    }

    fn plan(&self, snapshot: &Snapshot, now: Timestamp) -> Plan {
        plan::plan(snapshot, now)
    }

    /// Beside a running VM Operator, its webhooks are only out of order, and must stay.
    fn advice(&self, error: &Error) -> Option<&'static str> {
        let names_one = error.message.contains("webhook")
            && error.message.contains(".v1alpha1.vim.vmware.com\"");
        (names_one && self.0.is_standalone()).then_some(
            "VM Operator registers three vim.vmware.com webhooks, but does not serve them while its \
             capability supports_vm_service_vm_config_policy is off; take them out of its \
             ValidatingWebhookConfiguration",
        )
    }

    async fn stop(&self) {
        self.0.stop().await;
    }
}
