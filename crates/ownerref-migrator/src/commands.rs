//! The command lines of this crate's two programs. Both have `check`, `preflight` and `fix`. Only
//! the controller has `run` and `plan`, and only the kubectl plugin has `impact`, `delete`, `tree` and `why`.

use std::process::ExitCode;

use clap::{Args, Command, error::ErrorKind};
use common::{
    About, Controller,
    cli::{self, Global},
};
use ownerrefs::Subcommand;

use crate::{Migrator, fix};

const PLUGIN: About = About {
    name: ownerrefs::PLUGIN,
    summary: "Predicts what a delete will do, explains stuck deletions, and audits and repairs owner references",
    ..Migrator::ABOUT
};

/// The `main` of `ownerref-migrator`.
pub fn controller_main() -> ExitCode {
    const READING: [Subcommand; 2] = [ownerrefs::CHECK, ownerrefs::PREFLIGHT];
    let command = cli::command::<Migrator>().subcommands(READING.map(|it| it.command()));
    let command = command.subcommand(fix_command());
    refer_to(ownerrefs::program_name(&PLUGIN), &["impact", "delete", "tree", "why"], &command);
    cli::launch(command, async |global, name, matches| {
        match READING.iter().find(|it| it.name == name) {
            Some(reading) => reading.run(&Migrator::ABOUT, global, matches).await,
            None if name == "fix" => fix::run(global, matches).await,
            None => cli::dispatch::<Migrator>(global, name, matches).await,
        }
    })
}

/// The `main` of `kubectl-ownerrefs`, and of the program that kubectl runs to complete its words.
pub fn plugin_main() -> ExitCode {
    // Every program shares this command. The plugin's help lists it after the plugin's own.
    let completions = cli::command::<Migrator>().find_subcommand("completions").cloned();
    let completions = completions.map(|it| it.display_order(100));
    let command = Global::augment_args(Command::new(PLUGIN.name))
        .bin_name(ownerrefs::program_name(&PLUGIN))
        .version(PLUGIN.version)
        .about(PLUGIN.summary)
        .long_about(None)
        .subcommands(ownerrefs::ALL.map(|it| it.command()))
        .subcommand(fix_command())
        .subcommands(completions)
        .subcommand_required(true)
        .arg_required_else_help(true);
    if let Some(words) = ownerrefs::complete::request() {
        return ownerrefs::complete::answer(&PLUGIN, command, words);
    }
    refer_to(Migrator::ABOUT.name, &["run", "plan"], &command);
    cli::launch(command, async |global, name, matches| {
        match ownerrefs::ALL.iter().find(|it| it.name == name) {
            Some(reading) => reading.run(&PLUGIN, global, matches).await,
            None => fix::run(global, matches).await,
        }
    })
}

fn fix_command() -> Command {
    cli::with_write_args::<Migrator>(fix::Flags::augment_args(Command::new("fix")))
        .about("Repair owner references once, after showing the plan and asking")
}

/// Exits with a usage error if the user has asked for one of these commands of the other program.
fn refer_to(program: &str, names: &[&'static str], command: &Command) {
    let both = cli::complete_command(command.clone()).subcommands(names.iter().map(Command::new));
    let words = cli::command_first(&both, std::env::args_os().collect());
    if let Some(name) = names.iter().find(|name| words.get(1).is_some_and(|word| word == **name)) {
        let message = format!("`{name}` is a command of another program: run `{program} {name}`\n");
        clap::Error::raw(ErrorKind::InvalidSubcommand, message).exit();
    }
}
