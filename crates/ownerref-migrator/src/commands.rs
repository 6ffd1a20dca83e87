//! The command line: the shared commands, and the migrator's own.

mod check;
mod fix;
pub mod manifests;
mod preflight;
mod subject;
mod tree;
mod why;

use std::process::ExitCode;

use clap::{ArgMatches, Args, Command};
use common::{
    Cluster, Controller, Error, Result,
    cli::{self, Exit, Global, output, parse},
    text::printable,
    write::RateLimit,
};

use crate::Migrator;

pub fn main() -> ExitCode {
    let command =
        |name, about, flags: fn(Command) -> Command| flags(Command::new(name)).about(about);
    let own = [
        command(
            "check",
            "Audit the cluster's owner references; reads only",
            check::Flags::augment_args,
        ),
        command(
            "preflight",
            "List the references that an upgrade would break; reads only",
            preflight::Flags::augment_args,
        ),
        command("fix", "Do the controller's work once, after showing the plan", |command| {
            cli::with_write_args::<Migrator>(fix::Flags::augment_args(command))
        }),
        command(
            "tree",
            "Draw an object's dependents, and what deleting it would do to them",
            tree::Flags::augment_args,
        ),
        command(
            "why",
            "Say why an object is stuck terminating, or is still there",
            why::Flags::augment_args,
        ),
    ];
    cli::launch(cli::command::<Migrator>().bin_name(program()).subcommands(own), dispatch)
}

async fn dispatch(global: &Global, name: &str, matches: &ArgMatches) -> Result<Exit> {
    match name {
        "check" => check::run(global, parse(matches)?).await,
        "preflight" => preflight::run(global, parse(matches)?).await,
        "fix" => fix::run(global, parse(matches)?, parse(matches)?).await,
        "tree" => tree::run(global, parse(matches)?).await,
        "why" => why::run(global, parse(matches)?).await,
        _ => cli::dispatch::<Migrator>(global, name, matches).await,
    }
}

/// How the user runs us: kubectl finds the plugin by its file's name.
fn program() -> &'static str {
    let path = std::path::PathBuf::from(std::env::args_os().next().unwrap_or_default());
    match path.file_stem().is_some_and(|name| name == "kubectl-ownerrefs") {
        true => "kubectl ownerrefs",
        false => Migrator::ABOUT.name,
    }
}

// The pace of the commands that only read.
#[derive(Debug, Args)]
#[command(next_help_heading = "Pace")]
struct Pace {
    /// Requests per second; 0 or less for no limit
    #[arg(long, value_name = "RATE", default_value = "200", value_parser = cli::rate, allow_negative_numbers = true)]
    qps: f64,

    /// Requests that may go at once before --qps applies
    #[arg(long, value_name = "N", default_value = "400")]
    burst: u32,
}

impl Pace {
    async fn connect(&self, global: &Global) -> Result<Cluster> {
        Ok(global
            .connect(&Migrator::ABOUT)
            .await?
            .with_read_limit(RateLimit::new(self.qps, self.burst)))
    }
}

fn warn(text: &str) {
    output::say(&format!("warning: {}", printable(text)));
}

/// Names what could not be read. That outranks any other exit status.
fn conclude(unseen: &[Error], otherwise: Exit) -> Exit {
    unseen.iter().for_each(|error| warn(&format!("not seen: {error}")));
    if unseen.is_empty() {
        return otherwise;
    }
    output::say("error: the result is incomplete; it claims nothing about what was not seen");
    Exit::Failed
}
