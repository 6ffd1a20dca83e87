//! Which Kinship a test runs: this checkout, or a release with which it must stay compatible.

use std::path::PathBuf;

use crate::{Binary, root, target};

/// The released commits, the newest first. Scripts that worked with the newest must keep working,
/// and what any of them has stored in a cluster must stay understood.
pub const RELEASES: [&str; 2] = ["df1476d", "835cdc3"];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Build {
    Current,
    /// One of [`RELEASES`].
    Released(&'static str),
}

impl Build {
    /// The release at this commit, which `cargo xtask released` must have built.
    #[track_caller]
    pub fn released(commit: &'static str) -> Self {
        let build = Self::Released(commit);
        assert!(build.mark().exists(), "{commit} is not built: run `cargo xtask released`");
        build
    }

    /// The file that exists once a release has been built to its end.
    pub fn mark(self) -> PathBuf {
        self.root().join(".complete")
    }

    /// The folder of its source.
    pub fn root(self) -> PathBuf {
        match self {
            Self::Current => root().to_owned(),
            Self::Released(commit) => target().join(format!("released-{commit}")),
        }
    }

    #[track_caller]
    pub fn binary(self, program: &str) -> Binary {
        match self {
            Self::Current => Binary::new(program),
            Self::Released(_) => Binary::at(self.root().join("bin").join(program)),
        }
    }
}
