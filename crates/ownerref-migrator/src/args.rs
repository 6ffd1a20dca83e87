//! The flags that say what the migrator may change.

use std::time::Duration;

use clap::{Args, ValueEnum};
use common::{Error, Result, cli::duration};
use inventory::filter::{FilterArgs, Glob};

#[derive(Debug, Clone, Args)]
pub struct ControllerArgs {
    #[command(flatten)]
    pub filter: FilterArgs,

    #[command(flatten)]
    pub rules: Rules,

    /// How often to audit the cluster, for the metrics and for --collect; 0s for never
    #[arg(long, value_name = "DURATION", default_value = "30m", value_parser = duration, help_heading = "Rules")]
    pub audit_interval: Duration,
}

#[derive(Debug, Clone, Default, Args)]
#[command(next_help_heading = "Rules")]
pub struct Rules {
    /// Which references to rewrite
    #[arg(long, value_name = "WHICH", default_value = "all")]
    pub rewrite: Rewrite,

    /// Finish the garbage collector's job, by deleting
    #[arg(long, value_name = "WHICH", default_value = "off")]
    pub collect: Collect,

    /// The only resources that --collect may delete in: globs on resource.group (repeatable)
    #[arg(long, value_name = "GLOB", value_delimiter = ',')]
    pub collect_resources: Vec<Glob>,

    /// How long --collect leaves the garbage collector to act first
    #[arg(long, value_name = "DURATION", default_value = "5m", value_parser = duration)]
    pub grace: Duration,

    /// Set by `fix --relink`.
    #[arg(skip)]
    pub relink: bool,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, ValueEnum)]
pub enum Rewrite {
    /// Also those that resolve, but are not on the current version
    #[default]
    All,
    /// Only those that no longer resolve
    Broken,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, ValueEnum)]
pub enum Collect {
    /// Delete nothing
    #[default]
    Off,
    /// Where the references are right and the collector is stuck
    Stalled,
    /// Also children leaked behind an unserved version (`fix` only)
    All,
}

impl Rules {
    pub fn validate(&self) -> Result<()> {
        if self.collect != Collect::Off && self.collect_resources.is_empty() {
            return Err(Error::usage(
                "--collect needs --collect-resources, to name the resources that it may delete in",
            ));
        }
        Ok(())
    }
}
