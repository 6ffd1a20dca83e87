//! Everything that the plan for one key may look at.

use std::{sync::Arc, time::Duration};

use common::{Error, Name, Resource, Target};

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
}

/// A kubelet configuration in a guest, and what bears on it.
pub struct Copy {
    pub object: Arc<ConfigMap>,
    pub reach: Reach,
    /// Every source in the control-plane namespace.
    pub sources: Vec<Arc<ConfigMap>>,
    pub source_away_for: Duration,
    /// The NodePool that its label names, whichever cluster that belongs to.
    pub pool: Option<Arc<NodePool>>,
    pub pools: Arc<Resource>,
}

/// The state of the connection to a guest.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Reach {
    Connecting,
    Connected,
    NoKubeconfig(Error),
    Failing(Error),
}
