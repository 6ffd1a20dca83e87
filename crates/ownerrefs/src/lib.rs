//! The commands of `kubectl ownerrefs` that only read, and how they print. Each reads its input
//! through `inventory`, and takes its answers from the `ownership` model.

mod check;
mod impact;
mod preflight;
mod report;
mod source;
mod subject;
mod tree;
mod why;

use clap::{ArgMatches, Args, Command};
use common::{
    About, Error, Result,
    cli::{Exit, Global, output, parse},
    text::printable,
};

pub fn commands() -> [Command; 5] {
    let command = |name, about, flags: fn(Command) -> Command| {
        flags(Command::new(name)).about(about).long_about(None)
    };
    [
        command(
            "impact",
            "Foretell what a delete would remove, keep, leak or leave hanging; reads only",
            impact::Flags::augment_args,
        ),
        command(
            "tree",
            "Draw an object's dependents, and what deleting it would do to them",
            tree::Flags::augment_args,
        ),
        command(
            "why",
            "Say why objects are stuck terminating or still there, and what ends it; reads only",
            why::Flags::augment_args,
        ),
        command(
            "check",
            "Audit the cluster's owner references; reads only",
            check::Flags::augment_args,
        ),
        command(
            "preflight",
            "List what a change of CRDs would break or delete, or a clusterctl move leave behind; reads only",
            preflight::Flags::augment_args,
        ),
    ]
}

/// Carries out one of [`commands`]. `None` if `name` is none of them.
pub async fn dispatch(
    about: &About,
    global: &Global,
    name: &str,
    matches: &ArgMatches,
) -> Result<Option<Exit>> {
    let program = Program { about, global };
    Ok(Some(match name {
        "impact" => impact::run(program, parse(matches)?).await?,
        "tree" => tree::run(program, parse(matches)?).await?,
        "why" => why::run(program, parse(matches)?).await?,
        "check" => check::run(program, parse(matches)?).await?,
        "preflight" => preflight::run(program, parse(matches)?).await?,
        _ => return Ok(None),
    }))
}

/// How the user runs us: kubectl finds the plugin by its file's name.
pub fn program_name(about: &About) -> &'static str {
    let path = std::path::PathBuf::from(std::env::args_os().next().unwrap_or_default());
    match path.file_stem().is_some_and(|name| name == "kubectl-ownerrefs") {
        true => "kubectl ownerrefs",
        false => about.name,
    }
}

/// The binary that mounts these commands, and the flags that it gives them all.
#[derive(Clone, Copy)]
struct Program<'a> {
    about: &'a About,
    global: &'a Global,
}

fn warn(text: &str) {
    output::say(&format!("warning: {}", printable(text)));
}

/// Names what could not be read. That outranks any other exit status.
pub fn conclude(unseen: &[Error], otherwise: Exit) -> Exit {
    unseen.iter().for_each(|error| warn(&format!("not seen: {error}")));
    if unseen.is_empty() {
        return otherwise;
    }
    output::say("error: the result is incomplete; it claims nothing about what was not seen");
    Exit::Failed
}
