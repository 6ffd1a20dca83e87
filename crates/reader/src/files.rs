//! The one reader of files: manifests, dumps and backups. It streams, and unpacks nothing to disk.
//! Such files can hold Secrets, so no message quotes one.
//!
//! `walk` and `archive` find the files, `text` cuts one into documents, `json` and `yaml` take a
//! long list an item at a time, and `lists` opens what is left.

mod archive;
mod json;
mod lists;
#[cfg(test)]
mod tests;
mod text;
mod walk;
mod yaml;

use std::{
    path::{Path, PathBuf},
    thread,
};

use api_types::{Error, Result};
pub(crate) use archive::unpack;
use jiff::Timestamp;
pub(crate) use json::{fields, string};
use serde_json::value::RawValue;
pub(crate) use text::each_in;
pub(crate) use walk::each_file;

/// Of one object. A list may be of any size.
const MAX_MIB: usize = 64;
/// Real CRDs reach about half of this.
const MAX_DEPTH: usize = 120;
/// A list that is longer than this is not parsed at once.
const LONG: usize = 1 << 20;

/// A line, where one is known, and a cause.
pub(crate) type Problem = (Option<u64>, String);

/// A file on disk or in an archive.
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
    pub metadata: Option<&'a RawValue>,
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

/// The YAML parser recurses, so reading gets a stack that is sure to hold [`MAX_DEPTH`] levels.
pub(crate) fn with_deep_stack<T: Send>(read: impl FnOnce() -> T + Send) -> Result<T> {
    thread::scope(|scope| {
        let reader = thread::Builder::new().stack_size(32 << 20).spawn_scoped(scope, read);
        let read = reader.map_err(|error| Error::from_chain("Runtime", &error))?.join();
        read.map_err(|_| Error::new("BadInput", "the parser failed on the input"))
    })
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
