//! The units of work.

use std::fmt;

use api_types::Name;

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Key {
    Request(Name),
    Group(Name),
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Request(name) => write!(f, "request {name}"),
            Self::Group(name) => write!(f, "group {name}"),
        }
    }
}

impl common::Key for Key {
    fn lane(&self) -> &str {
        let (Self::Request(name) | Self::Group(name)) = self;
        name.namespace()
    }
}
