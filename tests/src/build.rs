//! Which Kinship a test runs: this checkout, or the release with which it must stay compatible.

use std::path::PathBuf;

use crate::{Binary, not_tested, root, target};

/// The commit of that release. What it stores in a cluster is format version 1.
pub const RELEASED: &str = "835cdc3";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Build {
    Current,
    Released,
}

impl Build {
    /// The release, if `cargo xtask released` has built it. Otherwise it says loudly what is not
    /// tested.
    pub fn released(for_what: &str) -> Option<Self> {
        let is_built = Self::released_mark().exists();
        if !is_built {
            not_tested(&format!("{for_what}, as `cargo xtask released` has not built {RELEASED}"));
        }
        is_built.then_some(Self::Released)
    }

    /// The file that says that the release is built.
    pub fn released_mark() -> PathBuf {
        Self::Released.root().join(".complete")
    }

    /// The folder of its source.
    pub fn root(self) -> PathBuf {
        match self {
            Self::Current => root().to_owned(),
            Self::Released => target().join(format!("released-{RELEASED}")),
        }
    }

    #[track_caller]
    pub fn binary(self, controller: &str) -> Binary {
        match self {
            Self::Current => Binary::new(controller),
            Self::Released => Binary::at(self.root().join("bin").join(controller)),
        }
    }
}
