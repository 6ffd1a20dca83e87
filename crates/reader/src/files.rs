//! The one reader of files: manifests, dumps and backups. It streams, and unpacks nothing to disk.
//! Such files can hold Secrets, so no message quotes one.
//!
//! `walk` and `archive` find the files, and `text` cuts one into documents. `json` and `yaml` cut a
//! long list into its items. `queue` has `pieces` parse those, and YAML through `to_json`. `relay`
//! runs all that on other threads, and has `lists` open the result for the visitor.

mod archive;
mod json;
mod lists;
mod pieces;
mod queue;
mod relay;
#[cfg(test)]
mod tests;
mod text;
mod to_json;
mod walk;
mod yaml;

use std::{
    io::Read,
    path::{Path, PathBuf},
};

use api_types::{Error, Result};
use jiff::Timestamp;
pub(crate) use json::{fields, string};

/// Of one object. A list may be of any size.
const MAX_MIB: usize = 64;
/// Real CRDs reach about half of this.
const MAX_DEPTH: usize = 120;
/// A list that is longer than this is not parsed at once.
const LONG: usize = 1 << 20;

/// A line, where one is known, and a cause.
pub(crate) type Problem = (Option<u64>, String);

/// A file on disk or in an archive.
#[derive(Clone, Default)]
pub(crate) struct File {
    /// For one in an archive, the archive's path and then its own. It is never opened again.
    pub path: PathBuf,
    pub modified: Option<Timestamp>,
}

pub(crate) enum Found<'a> {
    Document(Document<'a>),
    /// The end of a list, whose items have been visited.
    List(List<'a>),
}

/// One object, or any other value that stands where one could.
pub(crate) struct Document<'a> {
    /// Valid JSON, whatever the file was written in.
    pub json: &'a str,
    /// The JSON of two of its fields.
    pub metadata: Option<&'a str>,
    pub status: Option<&'a str>,
    /// Its own, or that of the typed list that it is in, whose items need not repeat it.
    pub kind: &'a str,
    pub api_version: &'a str,
    pub line: u64,
}

pub(crate) struct List<'a> {
    /// The type of its items. Both are empty for a plain `List`.
    pub kind: &'a str,
    pub api_version: &'a str,
    pub is_empty: bool,
    /// It is one page of a longer list.
    pub is_partial: bool,
}

type Visit<'v> = &'v mut dyn FnMut(Found<'_>) -> Result<(), String>;

/// Is shown each file, and what is in it, in the order of the input.
pub(crate) trait Visitor {
    fn start_file(&mut self, _file: &File) {}

    /// An error skips the rest of the file, and becomes its problem.
    fn found(&mut self, file: &File, found: Found<'_>) -> Result<(), String>;

    /// An error ends all reading.
    fn end_file(&mut self, file: &File, read: Result<(), Problem>) -> Result<()>;
}

/// Visits these files, and those in these folders and archives. `-` is standard input.
pub(crate) fn read(paths: &[PathBuf], is_recursive: bool, visitor: &mut dyn Visitor) -> Result<()> {
    relay::run(visitor, |queue| {
        walk::each_file(paths, is_recursive, &mut |file, content| queue.add_file(file, content))
    })
}

/// Visits one file's content, which may be an archive, as if it were standard input.
pub(crate) fn read_from(content: impl Read + Send, visitor: &mut dyn Visitor) -> Result<()> {
    let file = File { path: "-".into(), modified: None };
    relay::run(visitor, |queue| {
        archive::unpack(file, content, &mut |file, content| queue.add_file(file, content))
    })
}

/// Visits the documents in one text, up to its first problem.
pub(crate) fn each_in(mut content: impl Read + Send, visit: Visit<'_>) -> Result<(), Problem> {
    struct One<'v>(Visit<'v>, Result<(), Problem>);

    impl Visitor for One<'_> {
        fn found(&mut self, _: &File, found: Found<'_>) -> Result<(), String> {
            self.0(found)
        }

        fn end_file(&mut self, _: &File, read: Result<(), Problem>) -> Result<()> {
            self.1 = read;
            Ok(())
        }
    }

    let mut one = One(visit, Ok(()));
    relay::run(&mut one, |queue| queue.add_file(&File::default(), Ok(&mut content)))
        .map_err(|error| (None, error.message))?;
    one.1
}

fn too_deep() -> String {
    format!("it is nested deeper than the limit of {MAX_DEPTH} levels")
}

fn too_large() -> String {
    format!("one document or list item in it is larger than the limit of {MAX_MIB} MiB")
}

pub(crate) fn place(file: &Path, line: Option<u64>) -> String {
    let name = match file.strip_prefix("-") {
        Ok(rest) if rest.as_os_str().is_empty() => "standard input".into(),
        Ok(rest) => format!("standard input/{}", rest.display()),
        Err(_) => file.display().to_string(),
    };
    line.map_or(name.clone(), |line| format!("{name}:{line}"))
}

pub(crate) fn failure(file: &Path, (line, cause): Problem) -> Error {
    Error::new("BadInput", format!("{}: {cause}", place(file, line)))
}

/// The error for input in which there is nothing to work on.
pub(crate) fn empty(paths: &[PathBuf], what: &str) -> Error {
    let names = paths.iter().map(|path| place(path, None)).collect::<Vec<_>>().join(", ");
    Error::new("BadInput", format!("{names}: found no {what}"))
}
