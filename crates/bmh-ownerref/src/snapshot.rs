//! Everything that the plan for one key may look at.

use std::{sync::Arc, time::Duration};

use api_types::{Crd, OwnerRef, Partial, Query, Resource};
use common::Fact;
use ownership::clusterctl;

use crate::{
    api::{Host, Machine, MachineId},
    guard::Guard,
};

pub enum Snapshot {
    Machine(Box<Family>),
    /// What all hosts depend on. `host_crd` is `None` where it cannot be read.
    Setup {
        guard: Guard,
        host_crd: Option<Arc<Partial>>,
    },
    /// A guarded host whose owners are all of other kinds than machines.
    OtherOwners(Arc<Host>, Arc<Resource>),
    Move(Move),
    Nothing,
}

/// What `clusterctl move` would find in one namespace.
pub struct Move {
    pub objects: Vec<clusterctl::Object>,
    /// Whether all that clusterctl sees could be read. If not, some of the objects are assumed.
    pub is_exact: bool,
    pub families: Vec<Family>,
}

/// One machine, there or not, and the hosts that name it as their consumer or as an owner.
pub struct Family {
    pub id: MachineId,
    pub machine: Option<Arc<Machine>>,
    /// `None` only in `uninstall`, which also clears references to a kind that is not installed.
    pub machine_type: Option<Arc<Resource>>,
    /// That the machines' CRD is gone, if it is.
    pub no_machines: Option<Fact>,
    pub machine_crd: Option<Arc<Crd>>,
    pub hosts: Vec<Member>,
    pub host_type: Arc<Resource>,
    /// That the hosts' CRD is gone, if it is.
    pub no_hosts: Option<Fact>,
    pub cluster: ClusterState,
    pub guard: Guard,
    /// For how long the machine has been seen deleted, without its provider's finalizer.
    pub abandoned_for: Duration,
}

pub struct Member {
    pub host: Arc<Host>,
    /// Its references to other machines that are gone or being deleted, and how to read each.
    pub dead: Vec<(OwnerRef, Query)>,
    /// In `uninstall`: its provider has been seen to set a reference on it since the command began.
    pub is_kept_by_provider: bool,
}

/// Whether the machine's Cluster is paused.
pub enum ClusterState {
    /// The machine names none.
    None,
    /// Not paused, or not there; the query reads it.
    Running(Query),
    Paused,
    Unknown(String),
}
