//! The units of work.

use std::{fmt, sync::Arc};

use api_types::{Name, Resource};
use ownership::{graph::Node, snapshot::Seen};

/// One object of any type.
#[derive(Debug, Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Key {
    pub resource: Arc<Resource>,
    pub name: Name,
}

impl From<&Seen> for Key {
    fn from(object: &Seen) -> Self {
        Self { resource: object.resource.clone(), name: object.meta.key() }
    }
}

impl From<Node<'_>> for Key {
    fn from(object: Node<'_>) -> Self {
        Self { resource: object.resource().clone(), name: object.key() }
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.resource, self.name)
    }
}

impl common::Key for Key {
    /// A dead webhook hangs the writes to one type.
    fn lane(&self) -> &str {
        &self.resource.plural
    }
}
