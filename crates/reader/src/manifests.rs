//! Reads manifests, as people and their tools write them. Any fault in one is an error.

pub mod crds;
pub mod objects;

use std::path::{Path, PathBuf};

use api_types::Result;
use serde_json::Value;

use crate::files::{self, File, Found, Problem, Visitor, failure};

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
    visit: impl FnMut(&Path, Document<'_>) -> Result<(), String>,
) -> Result<()> {
    struct Each<F>(F);

    impl<F: FnMut(&Path, Document<'_>) -> Result<(), String>> Visitor for Each<F> {
        fn found(&mut self, file: &File, found: Found<'_>) -> Result<(), String> {
            parse(found, |document| self.0(&file.path, document))
        }

        fn end_file(&mut self, file: &File, read: Result<(), Problem>) -> Result<()> {
            read.map_err(|problem| failure(&file.path, problem))
        }
    }

    files::read(paths, is_recursive, &mut Each(visit))
}

/// Visits every document in one file's content.
fn each_in(
    bytes: &[u8],
    mut visit: impl FnMut(Document<'_>) -> Result<(), String>,
) -> Result<(), Problem> {
    files::each_in(bytes, &mut |found| parse(found, &mut visit))
}

fn parse(
    found: Found<'_>,
    visit: impl FnOnce(Document<'_>) -> Result<(), String>,
) -> Result<(), String> {
    let Found::Document(files::Document { json, kind, api_version, line, .. }) = found else {
        return Ok(());
    };
    let value = serde_json::from_str(json)
        .map_err(|_| "invalid JSON: a number or an escape in it is out of range")?;
    visit(Document { value: &value, kind, api_version, line })
}
