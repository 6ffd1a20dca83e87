//! A fake vCenter, over real HTTPS on loopback, that can fail, hang and expire sessions.
//!
//! [`checks`] holds what the client must be able to do with any vCenter. The tests run them against
//! the fake and `cargo xtask interop` against [`Vcsim`], so that the fake cannot drift.

pub mod checks;
mod options;
mod publish;
mod publish_checks;
mod server;
mod site;
mod soap;
mod vcsim;

use std::{ops::Deref, sync::Arc, thread::JoinHandle};

use anyhow::Result;
pub use options::descriptor;
pub use publish::{Item, Template};
pub(crate) use server::call_name;
use server::{Shared, State};
pub use site::{Site, block_on};
use tokio::sync::oneshot;
pub use vcsim::Vcsim;

/// The fake. It has one cluster, VM, folder and library, which its [`Site`] names.
///
/// Calls go by their SOAP method's name, or for REST by `RestLogin`, `RestLogout`, `Capture`,
/// `FindItem`, `GetItem`, `UpdateItem` and `KeepAlive`; `Versions` is the list of API versions. The name `*` stands for every call.
pub struct FakeVcenter {
    site: Site,
    shared: Arc<Shared>,
    server: Option<(oneshot::Sender<()>, JoinHandle<()>)>,
}

/// What can go wrong with a call.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Trouble {
    /// A fault of vCenter's own.
    Fault,
    /// A fault of this type.
    Refuse(&'static str),
    /// The call takes effect, or starts to, and is answered with a fault of this type.
    FaultAfter(&'static str),
    /// A proxy's 503.
    Unavailable,
    /// The call waits, and takes effect after [`FakeVcenter::recover`] if the caller is still there.
    Hang,
    /// The connection closes before the call has any effect.
    LoseRequest,
    /// The call takes effect, or starts to, and the connection closes.
    LoseReply,
    /// The reply has status 200 and this body.
    Reply(String),
}

impl FakeVcenter {
    pub fn start() -> Result<Self> {
        let listener = std::net::TcpListener::bind("127.0.0.1:0")?;
        let site = Site::new(listener.local_addr()?.port())?;
        let shared = Arc::new(Shared::new(&site));
        let server = Some(server::spawn(listener, &site, shared.clone())?);
        Ok(Self { site, shared, server })
    }

    /// Troubles every such call, until [`Self::recover`].
    pub fn trouble(&self, call: &str, trouble: Trouble) {
        self.change(|state| state.troubles.push((call.into(), trouble, usize::MAX)));
    }

    /// Troubles the next such call.
    pub fn trouble_once(&self, call: &str, trouble: Trouble) {
        self.change(|state| state.troubles.push((call.into(), trouble, 1)));
    }

    /// Ends all trouble.
    pub fn recover(&self) {
        self.change(|state| {
            state.troubles.clear();
            state.recoveries += 1;
        });
    }

    /// How many such calls have arrived, whatever became of them.
    pub fn calls(&self, call: &str) -> usize {
        self.read(|state| state.calls.iter().filter(|name| call == "*" || *name == call).count())
    }

    /// How many calls were about a VM, an item, a task or a hardware version.
    pub fn work(&self) -> usize {
        const WORK: [&str; 8] = [
            "RetrievePropertiesEx",
            "CreateCollectorForTasks",
            "CancelTask",
            "Capture",
            "CloneVM_Task",
            "FindChild",
            "FindItem",
            "UpdateItem",
        ];
        WORK.iter().map(|call| self.calls(call)).sum()
    }

    /// Refuses a call whose `SOAPAction` is not the one that govmomi would send.
    pub fn be_strict(&self) {
        self.change(|state| state.is_strict = true);
    }

    /// Has the user's privileges on every object leave out these.
    pub fn deny(&self, privileges: &[&str]) {
        self.change(|state| state.denied = privileges.iter().map(ToString::to_string).collect());
    }

    /// How many logins were tried, on both APIs.
    pub fn logins(&self) -> usize {
        self.calls("Login") + self.calls("RestLogin")
    }

    /// How many sessions are open, on both APIs.
    pub fn sessions(&self) -> usize {
        self.read(|state| state.sessions.len())
    }

    pub fn expire_sessions(&self) {
        self.change(|state| {
            state.sessions.clear();
            state.inventory.end_collectors();
        });
    }

    /// Changes the password that the fake accepts. [`Site::write_password`] changes the client's.
    pub fn require_password(&self, password: &str) {
        self.change(|state| state.password = password.into());
    }

    fn read<T>(&self, read: impl FnOnce(&State) -> T) -> T {
        read(&self.shared.state.lock())
    }

    fn change<T>(&self, change: impl FnOnce(&mut State) -> T) -> T {
        self.shared.change(change)
    }
}

impl Deref for FakeVcenter {
    type Target = Site;

    fn deref(&self) -> &Site {
        &self.site
    }
}

impl Drop for FakeVcenter {
    fn drop(&mut self) {
        if let Some((stop, thread)) = self.server.take() {
            drop(stop);
            let _ = thread.join();
        }
    }
}
