//! The units of work.

use std::fmt;

use api_types::Name;

use crate::api::MachineId;

#[derive(Debug, Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Key {
    Setup,
    Machine(MachineId),
    /// A host that does not parse, or that has other owners than machines. No machine's key reports
    /// on those.
    Host(Name),
    /// A `clusterctl move` of this namespace. Only `plan` looks at it.
    Move(String),
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Setup => f.write_str("setup"),
            Self::Machine(id) => id.fmt(f),
            Self::Host(name) => write!(f, "BareMetalHost {name}"),
            Self::Move(namespace) => write!(f, "move of {namespace}"),
        }
    }
}

impl common::Key for Key {
    fn lane(&self) -> &str {
        match self {
            Self::Setup => "",
            Self::Move(namespace) => namespace,
            Self::Machine(MachineId { name, .. }) | Self::Host(name) => name.namespace(),
        }
    }
}
