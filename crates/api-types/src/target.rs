//! An object as a plan saw it.

use std::{fmt, sync::Arc};

use crate::{Meta, Name, Query, Resource};

/// Names an object, with the UID and resourceVersion that a write to it must still find.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Target {
    /// Another cluster than our own; see `Controller::cluster`.
    pub cluster: Option<Name>,
    pub resource: Arc<Resource>,
    pub name: Name,
    pub uid: String,
    pub resource_version: String,
}

impl Target {
    pub fn new(resource: &Arc<Resource>, meta: &Meta) -> Self {
        let (uid, resource_version) = (meta.uid.clone(), meta.resource_version.clone());
        Self { uid, resource_version, ..Self::unborn(resource, meta.key()) }
    }

    /// An object that an earlier step of the same plan creates.
    pub fn unborn(resource: &Arc<Resource>, name: Name) -> Self {
        let (uid, resource_version) = Default::default();
        Self { cluster: None, resource: resource.clone(), name, uid, resource_version }
    }

    #[must_use]
    pub fn in_cluster(self, cluster: &Name) -> Self {
        Self { cluster: Some(cluster.clone()), ..self }
    }

    /// Reads this object.
    pub fn query(&self) -> Query {
        Query::one(&self.resource, self.name.namespace(), self.name.name())
    }

    /// Whether both name one place, whichever object is in it.
    pub fn same_place(&self, other: &Self) -> bool {
        self.name == other.name
            && self.cluster == other.cluster
            && self.resource.same_type(&other.resource)
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.resource, self.name)?;
        self.cluster.iter().try_for_each(|cluster| write!(f, " in cluster {cluster}"))
    }
}
