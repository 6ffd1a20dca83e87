//! What an artifact is made from: a controller's package, at a commit.

use anyhow::{Context, Result};
use harness::{Object, Value};
use jiff::Timestamp;
use xshell::cmd;

use crate::workspace::{self, cargo, shell};

/// A controller, as its `Cargo.toml` and Git describe it.
#[derive(Clone, Debug, Default)]
pub struct Source {
    pub name: String,
    pub version: String,
    pub description: String,
    pub license: String,
    /// Empty unless the package names one.
    pub repository: String,
    /// The commit, with `-dirty` if the tree differs from it.
    pub revision: String,
    /// When the commit was made.
    pub time: Timestamp,
}

impl Source {
    /// The controller that the user named, or all of them.
    pub fn select(controller: Option<&str>) -> Result<Vec<Self>> {
        let shell = shell()?;
        let metadata =
            cargo(&shell).args(["metadata", "--no-deps", "--format-version=1"]).read()?;
        let metadata: Value = serde_json::from_str(&metadata)?;
        let commit = cmd!(shell, "git log -1 --no-show-signature --format=%H%n%ct").read()?;
        let (hash, time) = commit.split_once('\n').context("Git names no commit")?;
        let dirty = if changes()?.is_empty() { "" } else { "-dirty" };

        let controllers = workspace::controllers();
        let table: Vec<_> = controllers.iter().map(|name| (name.as_str(), ())).collect();
        let source = |(name, ()): (&str, ())| {
            let package = metadata.items("/packages").iter().find(|p| p["name"] == name);
            let package = package.with_context(|| format!("the chart {name} has no crate"))?;
            Ok(Self {
                name: name.to_owned(),
                version: package.text("/version").to_owned(),
                description: package.text("/description").to_owned(),
                license: package.text("/license").to_owned(),
                repository: package.text("/repository").to_owned(),
                revision: format!("{hash}{dirty}"),
                time: Timestamp::from_second(time.parse()?)?,
            })
        };
        workspace::select(&table, controller)?.into_iter().map(source).collect()
    }

    /// `name-version`, with which each of its files starts.
    pub fn stem(&self) -> String {
        format!("{}-{}", self.name, self.version)
    }
}

/// How the tree differs from its commit, a line for each file.
pub fn changes() -> Result<String> {
    let shell = shell()?;
    Ok(cmd!(shell, "git status --porcelain --untracked-files=normal").read()?)
}
