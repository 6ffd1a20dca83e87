//! The commands of `kubectl ownerrefs` that only read, and how they print. Each reads its input
//! through `inventory`, and takes its answers from the `ownership` model.

mod check;
pub mod complete;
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
    cli::{Exit, Global, Manners, output, parse},
    text::printable,
};
use inventory::filter::Filter;

pub fn commands() -> [Command; 5] {
    let command = |name, about, flags: fn(Command) -> Command| {
        flags(Command::new(name)).about(about).long_about(None)
    };
    [
        command(
            "impact",
            "Predict which objects a delete would remove, keep, leak or leave stuck Terminating; reads only",
            impact::Flags::augment_args,
        ),
        command(
            "tree",
            "Draw an object's dependents, and what deleting it would do to them",
            tree::Flags::augment_args,
        ),
        command(
            "why",
            "Explain why objects are stuck Terminating or still exist, and print commands that fix it; reads only",
            why::Flags::augment_args,
        ),
        command(
            "check",
            "Audit the cluster's owner references; reads only",
            check::Flags::augment_args,
        ),
        command(
            "preflight",
            "List what a change of CRDs would break or delete, or what a clusterctl move would leave behind; reads only",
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
    let program = Program { about, global, matches };
    Ok(Some(match name {
        "impact" => impact::run(program, parse(matches)?).await?,
        "tree" => tree::run(program, parse(matches)?).await?,
        "why" => why::run(program, parse(matches)?).await?,
        "check" => check::run(program, parse(matches)?).await?,
        "preflight" => preflight::run(program, parse(matches)?).await?,
        _ => return Ok(None),
    }))
}

/// The name of the file that was run, by which kubectl finds a plugin and its completion.
fn file_name() -> String {
    let path = std::path::PathBuf::from(std::env::args_os().next().unwrap_or_default());
    path.file_stem().unwrap_or_default().to_string_lossy().into()
}

/// How the user runs us.
pub fn program_name(about: &About) -> &'static str {
    if file_name() == "kubectl-ownerrefs" { "kubectl ownerrefs" } else { about.name }
}

/// kubectl would take the context's namespace, so a command that does not says so.
pub fn say_scope(filter: &Filter, matches: &ArgMatches) {
    if filter.scope.namespaces.is_empty() && !matches.get_flag("all_namespaces") {
        output::say("This covers the whole cluster; -n narrows it to a namespace.");
    }
}

/// The binary that mounts these commands, and the flags that it gives them all.
#[derive(Clone, Copy)]
struct Program<'a> {
    about: &'a About,
    global: &'a Global,
    matches: &'a ArgMatches,
}

fn warn(text: &str) {
    output::say(&format!("warning: {}", printable(text)));
}

/// Names what could not be read. That outranks any other exit status.
pub fn conclude(unseen: &[Error], otherwise: Exit) -> Exit {
    match unseen {
        [] => return otherwise,
        [_, _, ..] if !Manners::given().show_unseen => {
            warn(&format!(
                "not seen: {} (--show-unseen lists all)",
                inventory::unseen::summary(unseen)
            ));
        }
        _ => unseen.iter().for_each(|error| warn(&format!("not seen: {error}"))),
    }
    output::say("error: the result is incomplete; it claims nothing about what was not seen");
    Exit::Failed
}
