//! Completion through kubectl, which runs `kubectl_complete-ownerrefs` with the words so far.
//!
//! The last word is the one being typed. The answer is a line for each candidate, and then a line
//! that tells the shell whether to offer files.

use std::{collections::BTreeSet, path::PathBuf, process::ExitCode, time::Duration};

use api_client::Cluster;
use api_types::{Query, Result, text::printable};
use clap::{Arg, ArgMatches, Command};
use common::{
    About,
    cli::{self, Global},
    output,
};
use ownership::{builtin::Builtin, catalog::Catalog};
use reader::{Source, discovery};

/// This is short because a person waits at the prompt.
const TIMEOUT: Duration = Duration::from_secs(5);
const FILES: &str = ":0";
const NO_FILES: &str = ":4";

/// What the word being typed can be.
enum Wanted {
    Words(Vec<String>),
    Files,
    Contexts,
    /// The types that can be listed.
    Types,
    Versions,
    Namespaces,
    Names(String),
}

/// The words, if this process was run to complete them. `__complete` is for where a plugin's
/// installer brings only one file.
pub fn request() -> Option<Vec<String>> {
    let words = std::env::args_os().skip(1).map(|word| word.to_string_lossy().into_owned());
    let mut words = words.peekable();
    let is_asked = words.next_if_eq("__complete").is_some();
    let file = PathBuf::from(std::env::args_os().next()?);
    (is_asked || file.file_stem()? == "kubectl_complete-ownerrefs").then(|| words.collect())
}

/// Prints the candidates. A cluster that cannot be read has none.
pub fn answer(about: &About, command: Command, mut words: Vec<String>) -> ExitCode {
    let (command, typed) = (cli::complete_command(command), words.pop().unwrap_or_default());
    let flag = words.last().and_then(|word| cli::flag_with_value(&command, word));
    // Commands that share a flag may give it different IDs, but they give it the same long name.
    let flag = flag.and_then(Arg::get_long);
    if flag.is_some() {
        words.pop();
    }
    let line = [about.name.into()].into_iter().chain(words.into_iter().map(Into::into));
    let line = cli::command_first(&command, line.collect());
    let matches =
        command.clone().ignore_errors(true).try_get_matches_from(line).unwrap_or_default();
    let (chosen, matches) = match matches.subcommand() {
        Some((name, matches)) => (command.find_subcommand(name), matches),
        None => (None, &matches),
    };
    let others = command.get_subcommands().filter(|_| chosen.is_none());
    let flags = chosen.into_iter().chain([&command]).chain(others).flat_map(Command::get_arguments);
    let flags: Vec<_> = flags.filter(|flag| !flag.is_hide_set()).collect();

    // What is typed is `kept`, which every candidate repeats, and then the start of a value.
    let values_of = |long| value_of(flags.iter().find(|it| it.get_long() == Some(long)));
    let (kept, wanted) = if let Some(long) = flag {
        (0, values_of(long))
    } else if let Some((long, _)) = typed.strip_prefix("--").and_then(|it| it.split_once('=')) {
        (long.len() + 3, values_of(long))
    } else if typed.starts_with('-') {
        let longs = flags.iter().filter_map(|it| Some(format!("--{}", it.get_long()?)));
        (0, Wanted::Words(longs.collect()))
    } else if let Some(chosen) = chosen {
        let first = values(matches, "objects").next().filter(|word| !word.contains('/'));
        match (chosen.get_positionals().next(), typed.split_once('/'), first) {
            (Some(arg), ..) if arg.get_id() != "objects" => (0, value_of(Some(&arg))),
            (Some(_), Some((kind, _)), _) => (kind.len() + 1, Wanted::Names(kind.into())),
            (Some(_), None, Some(kind)) => (0, Wanted::Names(kind.clone())),
            (Some(_), None, None) => (0, Wanted::Types),
            (None, ..) => (0, Wanted::Words(Vec::new())),
        }
    } else {
        (0, Wanted::Words(command.get_subcommands().map(|it| it.get_name().into()).collect()))
    };
    // kubectl's shells take the part before `=` off, and put it back.
    let (before, start) = typed.split_at(kept);
    let before = if before.ends_with('=') { "" } else { before };
    let last = if matches!(wanted, Wanted::Files) { FILES } else { NO_FILES };
    let found = cli::block_on(async {
        tokio::time::timeout(TIMEOUT, find(about, matches, wanted)).await.unwrap_or(Ok(Vec::new()))
    });
    let found = BTreeSet::from_iter(found.unwrap_or_default());
    let found = found.iter().filter(|word| word.starts_with(start) && printable(word) == **word);
    let text: String = found.map(|word| format!("{before}{word}\n")).collect();
    ExitCode::from(u8::from(output::print(&format!("{text}{last}\n")).is_err()))
}

fn values<'a>(matches: &'a ArgMatches, id: &str) -> impl Iterator<Item = &'a String> {
    matches.try_get_many(id).ok().flatten().into_iter().flatten()
}

fn value_of(flag: Option<&&Arg>) -> Wanted {
    let Some(flag) = flag else { return Wanted::Words(Vec::new()) };
    let placeholder = flag.get_value_names().and_then(<[_]>::first).map_or("", |it| it.as_str());
    match (flag.get_long().unwrap_or_default(), placeholder) {
        ("namespace" | "lease-namespace", _) => Wanted::Namespaces,
        ("context", _) => Wanted::Contexts,
        ("include" | "exclude" | "protect" | "collect-resources", _) => Wanted::Types,
        ("remove", _) => Wanted::Versions,
        ("dry-run", _) => Wanted::Words(placeholder.split('|').map(String::from).collect()),
        (_, "PATH" | "FILE") => Wanted::Files,
        _ => Wanted::Words(
            flag.get_possible_values().iter().map(|it| it.get_name().into()).collect(),
        ),
    }
}

async fn find(about: &About, matches: &ArgMatches, wanted: Wanted) -> Result<Vec<String>> {
    let global = || cli::parse::<Global>(matches);
    let cluster = async || global()?.connect(about).await;
    // The CRDs are not needed, and can be megabytes.
    let catalog = async |cluster: &Cluster| {
        Ok::<_, api_types::Error>(Catalog::new(discovery::discover(cluster).await?, &[]))
    };
    Ok(match wanted {
        Wanted::Words(words) => words,
        Wanted::Files => Vec::new(),
        Wanted::Contexts => global()?.access().contexts(),
        Wanted::Types => {
            let catalog = catalog(&cluster().await?).await?;
            let types = catalog.types().filter(|ty| ty.supports(&["list"]));
            types.map(|ty| ty.current().to_string()).collect()
        }
        Wanted::Versions => {
            let catalog = catalog(&cluster().await?).await?;
            let types = catalog.types().filter(|ty| !ty.current().group.is_empty());
            types
                .flat_map(|ty| ty.versions().map(|it| format!("{}/{it}", ty.current().group)))
                .collect()
        }
        Wanted::Namespaces => {
            names(&cluster().await?, Query::all(Builtin::Namespace.resource(), "")).await?
        }
        Wanted::Names(kind) => {
            let cluster = cluster().await?;
            let namespace = values(matches, "namespace").last().map(String::as_str);
            let namespace = namespace.unwrap_or(cluster.default_namespace());
            match catalog(&cluster).await?.named(&kind) {
                Some(ty) => names(&cluster, Query::all(ty.current(), namespace)).await?,
                None => Vec::new(),
            }
        }
    })
}

async fn names(cluster: &Cluster, query: Query) -> Result<Vec<String>> {
    let mut names = Vec::new();
    let add = |item: &api_client::Item| item.outline().map(|meta| names.push(meta.name));
    Source::from(cluster).each(&query.metadata(), add).await?;
    Ok(names)
}
