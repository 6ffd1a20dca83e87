//! The commands of `kubectl ownerrefs` other than `fix`, and how they print. Each reads its input
//! through `reader`, and takes its answers from the `ownership` model. Only `delete` writes.

mod check;
pub mod complete;
mod delete;
mod filter_args;
mod impact;
mod preflight;
mod progress;
mod report;
mod source;
mod subject;
mod tools;
mod tree;
mod why;

use std::cell::RefCell;

use api_types::{Error, Result, text::printable};
use clap::{ArgMatches, Args, Command};
use common::{
    About,
    cli::{Exit, Global, parse},
    output,
};
pub use delete::confirm;
pub use filter_args::FilterArgs;
use futures::future::LocalBoxFuture;
pub use progress::progress_bar;
use reader::filter::Filter;

/// The file by which kubectl finds the plugin.
pub const PLUGIN: &str = "kubectl-ownerrefs";

/// A command that a program can offer. A program's binary has the code of only those that it names.
pub struct Subcommand {
    pub name: &'static str,
    about: &'static str,
    flags: fn(Command) -> Command,
    run: fn(Program<'_>) -> LocalBoxFuture<'_, Result<Exit>>,
}

/// Describes the command whose `Flags` and `run` are in the module of the same name.
macro_rules! subcommand {
    ($module:ident, $about:literal) => {
        Subcommand {
            name: stringify!($module),
            about: $about,
            flags: $module::Flags::augment_args,
            run: |program| {
                Box::pin(async move { $module::run(program, parse(program.matches)?).await })
            },
        }
    };
}

pub const IMPACT: Subcommand = subcommand!(
    impact,
    "Predict which objects a delete would remove, keep, leak or leave stuck Terminating; reads only"
);
pub const DELETE: Subcommand = subcommand!(
    delete,
    "Delete objects in stages in which nothing hangs, after showing the plan and asking"
);
pub const TREE: Subcommand =
    subcommand!(tree, "Draw an object's dependents, and what deleting it would do to them");
pub const WHY: Subcommand = subcommand!(
    why,
    "Explain why objects are stuck Terminating or still exist, and print commands that fix it; reads only"
);
pub const CHECK: Subcommand =
    subcommand!(check, "Audit the cluster's owner references; reads only");
pub const PREFLIGHT: Subcommand = subcommand!(
    preflight,
    "List what a change of CRDs would break or delete, or what a clusterctl move would leave behind; reads only"
);

pub const ALL: [Subcommand; 6] = [IMPACT, DELETE, TREE, WHY, CHECK, PREFLIGHT];

impl Subcommand {
    pub fn command(&self) -> Command {
        (self.flags)(Command::new(self.name)).about(self.about).long_about(None)
    }

    pub async fn run(&self, about: &About, global: &Global, matches: &ArgMatches) -> Result<Exit> {
        let unread = &RefCell::default();
        let result = (self.run)(Program { about, global, matches, unread }).await;
        // A command that ends early has not named these yet, and they may be the cause.
        result.inspect_err(|_| warn_of_unseen(global, &unread.borrow()))
    }
}

/// What the user types to run this program.
pub fn program_name(about: &About) -> &'static str {
    if about.name == PLUGIN { "kubectl ownerrefs" } else { about.name }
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
    /// The files of the opened dumps that could not be read.
    unread: &'a RefCell<Vec<Error>>,
}

fn warn(text: &str) {
    output::say(&format!("warning: {}", printable(text)));
}

/// Names what could not be read. That outranks any other exit status.
pub fn conclude(global: &Global, unseen: &[Error], otherwise: Exit) -> Exit {
    if unseen.is_empty() {
        return otherwise;
    }
    warn_of_unseen(global, unseen);
    output::say("error: the result is incomplete; it claims nothing about what was not seen");
    Exit::Failed
}

fn warn_of_unseen(global: &Global, unseen: &[Error]) {
    match unseen {
        [_, _, ..] if !global.show_unseen => {
            warn(&format!(
                "not seen: {} (--show-unseen lists all)",
                reader::unseen::summary(unseen)
            ));
        }
        _ => unseen.iter().for_each(|error| warn(&format!("not seen: {error}"))),
    }
}
