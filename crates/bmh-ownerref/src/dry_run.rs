//! Whether the shared flag `--dry-run` was given. It decides how a guard that only warns is judged.

use clap::{ArgMatches, Args, Command, Error, FromArgMatches};

#[derive(Debug)]
pub struct DryRun(pub bool);

impl FromArgMatches for DryRun {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, Error> {
        Ok(Self(matches!(matches.try_get_one("dry_run"), Ok(Some(true)))))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), Error> {
        Self::from_arg_matches(matches).map(|new| *self = new)
    }
}

/// It adds no flag of its own.
impl Args for DryRun {
    fn augment_args(command: Command) -> Command {
        command
    }

    fn augment_args_for_update(command: Command) -> Command {
        command
    }
}
