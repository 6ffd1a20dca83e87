//! The flags that say what the migrator may change.

use std::time::Duration;

use api_types::{Error, Result};
use clap::{Args, ValueEnum};
use common::cli::duration;
use ownerrefs::FilterArgs;
use reader::filter::Glob;

#[derive(Debug, Clone, Args)]
pub struct ControllerArgs {
    #[command(flatten)]
    pub filter: FilterArgs,

    #[command(flatten)]
    pub rules: Rules,

    /// How often to scan the cluster as `check` does, for the metrics and for --collect; 0s for never
    #[arg(long, value_name = "DURATION", default_value = "30m", value_parser = duration, help_heading = "Rules")]
    pub audit_interval: Duration,
}

#[derive(Debug, Clone, Default, Args)]
#[command(next_help_heading = "Rules")]
pub struct Rules {
    /// Which owner references to rewrite to the current API version
    #[arg(long, value_name = "WHICH", default_value = "all")]
    pub rewrite: Rewrite,

    /// Delete the dependents that the garbage collector should have deleted
    #[arg(long, value_name = "WHICH", default_value = "off")]
    pub collect: Collect,

    /// The only resources that --collect may delete: globs on resource.group (repeatable)
    #[arg(long, value_name = "GLOB", value_delimiter = ',')]
    pub collect_resources: Vec<Glob>,

    /// How long --collect waits for the garbage collector before it acts itself
    #[arg(long, value_name = "DURATION", default_value = "5m", value_parser = duration)]
    pub grace: Duration,

    /// Set by `fix --relink`.
    #[arg(skip)]
    pub relink: bool,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, ValueEnum)]
pub enum Rewrite {
    /// Broken references, and those that name an older version that is still served, unless an operator still works at that version
    #[default]
    All,
    /// Only references whose API version or kind is not served
    Broken,
    /// As `all`, without waiting for an operator that seems to work at the older version
    Force,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, ValueEnum)]
pub enum Collect {
    /// Delete nothing
    #[default]
    Off,
    /// Dependents whose references are correct and whose owners are all gone or in foreground deletion; also finish foreground deletions that nothing blocks
    Stalled,
    /// Also dependents whose owner is gone and whose reference names a version that is not served (`fix` only)
    All,
}

impl Rules {
    pub fn validate(&self) -> Result<()> {
        if self.collect != Collect::Off && self.collect_resources.is_empty() {
            return Err(Error::usage(
                "--collect needs --collect-resources, to name the resources that it may delete",
            ));
        }
        Ok(())
    }
}
