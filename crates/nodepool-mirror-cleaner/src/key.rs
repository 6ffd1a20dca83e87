//! The units of work.

use std::{fmt, sync::Arc};

use api_types::Name;

/// A HostedCluster, or one copy in its guest. Each copy has a key of its own, so that one whose
/// delete is refused holds up no other.
#[derive(Debug, Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Key {
    /// `namespace/name`.
    cluster: Arc<str>,
    copy: Option<Arc<str>>,
}

impl Key {
    pub fn of(cluster: &Name) -> Self {
        Self { cluster: cluster.to_string().into(), copy: None }
    }

    /// The key of a copy in the same guest.
    pub fn with_copy(&self, name: &str) -> Self {
        Self { cluster: self.cluster.clone(), copy: Some(name.into()) }
    }

    /// This key, and those of some copies in the same guest.
    pub fn and_copies(&self, copies: &[Name]) -> Vec<Self> {
        let copies = copies.iter().map(|copy| self.with_copy(copy.name()));
        std::iter::once(self.clone()).chain(copies).collect()
    }

    pub fn cluster(&self) -> Name {
        let (namespace, name) = self.cluster.split_once('/').unwrap_or(("", &self.cluster));
        Name::new(namespace, name)
    }

    pub fn copy(&self) -> Option<&str> {
        self.copy.as_deref()
    }
}

impl common::Key for Key {
    fn lane(&self) -> &str {
        &self.cluster
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.cluster)?;
        self.copy.iter().try_for_each(|copy| write!(f, "/{copy}"))
    }
}
