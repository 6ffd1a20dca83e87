//! Reads manifests, as people and their tools write them. Any fault in one is an error.

pub mod crds;
pub mod objects;

use std::{
    io::Read,
    path::{Path, PathBuf},
};

use api_types::Result;
use serde_json::Value;

use crate::files::{self, Found, Problem, failure};

/// One object of a manifest, or any other value that stands where one could.
struct Document<'a> {
    value: &'a Value,
    /// Its own, or that of the typed list that it is in, whose items need not repeat it.
    kind: &'a str,
    api_version: &'a str,
    line: u64,
}

/// Visits every document in these files and folders, with its file.
fn each(
    paths: &[PathBuf],
    is_recursive: bool,
    mut visit: impl FnMut(&Path, Document<'_>) -> Result<(), String> + Send,
) -> Result<()> {
    files::with_deep_stack(|| {
        files::each_file(paths, is_recursive, &mut |file, content| {
            let visited = content.and_then(|it| documents(it, |found| visit(&file.path, found)));
            visited.map_err(|problem| failure(&file.path, problem))
        })
    })?
}

/// Visits every document in one file's content.
fn each_in(
    mut bytes: &[u8],
    visit: impl FnMut(Document<'_>) -> Result<(), String> + Send,
) -> Result<(), Problem> {
    files::with_deep_stack(|| documents(&mut bytes, visit))
        .map_err(|error| (None, error.message))?
}

fn documents(
    content: &mut dyn Read,
    mut visit: impl FnMut(Document<'_>) -> Result<(), String>,
) -> Result<(), Problem> {
    files::each_in(content, &mut |found| {
        let Found::Document(files::Document { json, kind, api_version, line, .. }) = found else {
            return Ok(());
        };
        let value = serde_json::from_str(json)
            .map_err(|_| "invalid JSON: a number or an escape in it is out of range")?;
        visit(Document { value: &value, kind, api_version, line })
    })
}
