//! The units of work.

use std::fmt;

use api_types::Name;

/// Guests are reconciled one by one, so that each is written once for all of its versions.
#[derive(Debug, Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Key {
    Guest(Name),
    Version(Name),
}

impl Key {
    /// Stands for the versions that are yet to be found. No object can have its name.
    pub(crate) fn discovery() -> Self {
        Self::Version(Name::new("", "*"))
    }
}

impl common::Key for Key {
    fn tenant(&self) -> &str {
        ""
    }

    fn lane(&self) -> &str {
        match self {
            Self::Guest(_) => "guest",
            Self::Version(_) => "version",
        }
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (Self::Guest(name) | Self::Version(name)) = self;
        write!(f, "{}/{name}", common::Key::lane(self))
    }
}
