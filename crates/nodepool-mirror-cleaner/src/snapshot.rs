//! Everything that the plan for one key may look at.

use std::{sync::Arc, time::Duration};

use api_types::{Error, Name, Resource, Target};

use crate::api::{ConfigMap, HostedCluster, Namespace, NodePool};

pub enum Snapshot {
    /// The HostedCluster or the copy is gone, or the guest is not connected.
    Nothing,
    /// With the state of its guest, unless we have hung up.
    Cluster(Site, Option<Reach>),
    Copy(Site, Copy),
}

/// A HostedCluster and its place in the management cluster.
pub struct Site {
    pub cluster: Arc<HostedCluster>,
    pub target: Target,
    pub control_plane: Option<Arc<Namespace>>,
    /// Another HostedCluster whose names add up to the same control-plane namespace.
    pub rival: Option<Name>,
    /// Another HostedCluster for the same guest.
    pub twin: Option<Name>,
}

/// A kubelet configuration in a guest, and what bears on it.
pub struct Copy {
    pub object: Arc<ConfigMap>,
    pub reach: Reach,
    /// Every source in the control-plane namespace.
    pub sources: Vec<Arc<ConfigMap>>,
    pub source_absence: Absence,
    /// The NodePool that its label names, whichever cluster that belongs to.
    pub pool: Option<Arc<NodePool>>,
    pub pool_absence: Absence,
    pub pools: Arc<Resource>,
}

/// What is known of an object that is not there.
#[derive(Debug, Clone, Copy)]
pub struct Absence {
    pub was_seen_deleted: bool,
    /// For how long it has been seen absent without a break.
    pub lasted: Duration,
}

impl Absence {
    /// How long it must last before the object counts as gone.
    pub fn period(self, grace: Duration) -> Duration {
        if self.was_seen_deleted { Duration::ZERO } else { grace }
    }
}

/// The state of the connection to a guest.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Reach {
    Connecting,
    Connected,
    NoKubeconfig(Error),
    Failing(Error),
}
