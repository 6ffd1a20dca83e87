//! Runs a controller: the queue, the workers, leader election, health, and the one-shot commands.

mod admin;
mod context;
mod engine;
mod halt;
mod leader;
mod memory;
pub mod once;
mod queue;
mod serve;

use std::{fmt::Display, hash::Hash};

pub use context::{Context, Mode};
use futures::future::BoxFuture;
pub(crate) use halt::halt;
use jiff::Timestamp;
pub use queue::Queue;
pub(crate) use serve::serve;

use api_client::Cluster;
use api_types::{Error, Name, Result};

use crate::Plan;

/// What the shared command line needs to know of a controller.
#[derive(Debug, Clone, Copy)]
pub struct About {
    /// Of the package, binary, image and chart.
    pub name: &'static str,
    pub version: &'static str,
    pub summary: &'static str,
    /// The default of `--max-deletes`.
    pub max_deletes: usize,
    /// The default of `--concurrency`, where it writes.
    pub concurrency: u16,
    /// Whether it adds references or finalizers, and so offers `uninstall`.
    pub uninstall: bool,
}

/// An [`About`] with the calling package's name, version and description, and the other fields as
/// given.
#[macro_export]
macro_rules! about {
    ($($field:ident: $value:expr),* $(,)?) => {
        $crate::About {
            name: env!("CARGO_PKG_NAME"),
            version: env!("CARGO_PKG_VERSION"),
            summary: env!("CARGO_PKG_DESCRIPTION"),
            $($field: $value),*
        }
    };
}

/// One unit of work. No two reconciles of one key run at once.
pub trait Key: Clone + Ord + Hash + Display + Send + Sync + 'static {
    /// Keys that tend to hang together share a lane. Lanes take turns, and one whose reconciles
    /// hang holds up no other (safety rule 8).
    fn lane(&self) -> &str {
        ""
    }

    /// Tenants share `--max-deletes`, so that a busy one cannot use it all up.
    fn tenant(&self) -> &str {
        self.lane()
    }
}

impl Key for Name {
    fn lane(&self) -> &str {
        self.namespace()
    }
}

/// How far an effect has got when [`Controller::perform`] returns.
pub enum Performed {
    Done,
    /// It goes on in the background. The step counts as done, and the key is queued at its end.
    Detached(BoxFuture<'static, Result<()>>),
}

pub trait Controller: Sized + Send + Sync + 'static {
    const ABOUT: About;

    /// The controller's own flags, for `run`, `plan` and `uninstall`.
    type Args: clap::Args;
    type Key: Key;
    type Snapshot: Send;
    /// `Infallible` if the controller only writes to clusters.
    type Effect: Send + Sync + 'static;

    /// Starts the watches. It should not wait for them: health is served only once it returns.
    fn start(args: Self::Args, context: Context<Self::Key>) -> impl Future<Output = Result<Self>>;

    /// Every key that may need work. Asked on becoming the leader, and by the one-shot commands.
    fn keys(&self) -> Vec<Self::Key>;

    fn observe(&self, key: &Self::Key) -> impl Future<Output = Result<Self::Snapshot>> + Send;

    /// Pure: no I/O and no clock. In [`Mode::Uninstall`] it plans the removal of what is ours.
    fn plan(&self, snapshot: &Self::Snapshot, now: Timestamp) -> Plan<Self::Effect>;

    /// Carries out an [`Action::Effect`](crate::Action::Effect), once it has passed the guards.
    fn perform(&self, _effect: &Self::Effect) -> impl Future<Output = Result<Performed>> + Send {
        async { Err(Error::new("NoEffects", "this controller has no effects")) }
    }

    /// The connection to another cluster that a step or fact names.
    fn cluster(&self, name: &Name) -> Result<Cluster> {
        Err(Error::new("NoCluster", format!("there is no connection to {name}")))
    }

    /// What a person can do about a write that has failed so, whichever step it was. A step's own
    /// [`if_refused`](crate::Step::if_refused) comes first.
    fn advice(&self, _error: &Error) -> Option<&'static str> {
        None
    }

    /// Called once, after the last write and before the process exits.
    fn stop(&self) -> impl Future<Output = ()> {
        async {}
    }
}
