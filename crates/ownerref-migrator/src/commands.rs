//! The command line: the commands of every controller, those of `ownerrefs`, and `fix`.

use std::process::ExitCode;

use clap::{ArgMatches, Args, Command};
use common::{
    Controller, Result,
    cli::{self, Exit, Global},
};

use crate::{Migrator, fix};

pub fn main() -> ExitCode {
    let fix = cli::with_write_args::<Migrator>(fix::Flags::augment_args(Command::new("fix")))
        .about("Repair owner references once, after showing the plan and asking");
    let command = cli::command::<Migrator>().bin_name(ownerrefs::program_name(&Migrator::ABOUT));
    let command = command.subcommands(ownerrefs::commands()).subcommand(fix);
    match ownerrefs::complete::request() {
        Some(words) => ownerrefs::complete::answer(&Migrator::ABOUT, command, words),
        None => cli::launch(command, dispatch),
    }
}

async fn dispatch(global: &Global, name: &str, matches: &ArgMatches) -> Result<Exit> {
    if name == "fix" {
        return fix::run(global, matches).await;
    }
    match ownerrefs::dispatch(&Migrator::ABOUT, global, name, matches).await? {
        Some(exit) => Ok(exit),
        None => cli::dispatch::<Migrator>(global, name, matches).await,
    }
}
