//! Reads manifests, as people and their tools write them.
//! Such files can hold Secrets, so no message quotes one.

pub mod crds;
pub mod objects;

use std::{
    collections::HashSet,
    fs::{self, File},
    io::{self, Read},
    path::{Path, PathBuf},
    thread,
};

use common::{Error, Result};
use serde_json::{Value, value::RawValue};
use serde_saphyr::{DuplicateKeyPolicy, NonFiniteFloatPolicy, Spanned};

const MAX_MIB: u64 = 64;
/// Real CRDs reach about half of this.
const MAX_DEPTH: usize = 120;
/// Bounds what aliases can expand to.
const MAX_NODES: usize = 10_000_000;

/// A line, where one is known, and a cause.
type Problem = (Option<u64>, String);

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
    mut visit: impl FnMut(&Path, Document<'_>) -> Result<(), String>,
) -> Result<()> {
    let (mut files, mut folders) = (Vec::new(), HashSet::new());
    for path in paths {
        gather(path, is_recursive, &mut files, &mut folders)
            .map_err(|(path, error)| failure(&path, (None, error.to_string())))?;
    }
    files.iter().try_for_each(|file| {
        let visited =
            bytes(file).and_then(|bytes| each_in(&bytes, |document| visit(file, document)));
        visited.map_err(|problem| failure(file, problem))
    })
}

/// The error for input in which there is nothing to work on.
fn empty(paths: &[PathBuf], what: &str) -> Error {
    let names = paths.iter().map(|path| place(path, None)).collect::<Vec<_>>().join(", ");
    Error::new("BadInput", format!("{names}: found no {what}"))
}

fn gather(
    path: &Path,
    is_recursive: bool,
    files: &mut Vec<PathBuf>,
    folders: &mut HashSet<PathBuf>,
) -> Result<(), (PathBuf, io::Error)> {
    if path == Path::new("-") || !path.is_dir() {
        files.push(path.into());
        return Ok(());
    }
    let failed = |error| (path.to_path_buf(), error);
    // Links can lead in circles.
    if !folders.insert(path.canonicalize().map_err(failed)?) {
        return Ok(());
    }
    let entries =
        fs::read_dir(path).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let mut entries: Vec<PathBuf> = entries.map_err(failed)?;
    entries.sort();
    let is_hidden = |entry: &Path| {
        entry.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."))
    };
    let is_manifest = |entry: &Path| {
        entry.extension().is_some_and(|e| {
            ["yaml", "yml", "json"].iter().any(|known| e.eq_ignore_ascii_case(known))
        })
    };
    let wanted = entries.iter().filter(|entry| {
        !is_hidden(entry) && if entry.is_dir() { is_recursive } else { is_manifest(entry) }
    });
    wanted.into_iter().try_for_each(|entry| gather(entry, is_recursive, files, folders))
}

fn bytes(file: &Path) -> Result<Vec<u8>, Problem> {
    let (limit, mut bytes) = (MAX_MIB << 20, Vec::new());
    let read = match file == Path::new("-") {
        true => io::stdin().take(limit + 1).read_to_end(&mut bytes),
        false => File::open(file).and_then(|file| file.take(limit + 1).read_to_end(&mut bytes)),
    };
    match read {
        Ok(size) if size as u64 > limit => {
            Err((None, format!("it is larger than the limit of {MAX_MIB} MiB")))
        }
        Ok(_) => Ok(bytes),
        Err(error) => Err((None, error.to_string())),
    }
}

/// Visits every document in one file's content. Lists are opened.
fn each_in(
    bytes: &[u8],
    mut visit: impl FnMut(Document<'_>) -> Result<(), String>,
) -> Result<(), Problem> {
    // Files joined with `cat` have their byte order marks in the middle.
    let text = decode(bytes)?.replace("\n\u{feff}", "\n");
    let text = text.trim_start_matches('\u{feff}');
    let documents = match text.trim_start().starts_with(['{', '[']) {
        // YAML can start like this too, but if neither reading works it was meant as JSON.
        true => json(text).or_else(|problem| yaml(text).map_err(|_| problem))?,
        false => yaml(text)?,
    };
    for (line, value) in &documents {
        let mut pending = vec![(value, "", "")];
        while let Some((value, listed_kind, listed_version)) = pending.pop() {
            let kind = value["kind"].as_str().unwrap_or(listed_kind);
            let api_version = value["apiVersion"].as_str().unwrap_or(listed_version);
            let items =
                value.as_array().or(value["items"].as_array().filter(|_| kind.ends_with("List")));
            let Some(items) = items else {
                let document = Document { value, kind, api_version, line: *line };
                visit(document).map_err(|cause| (Some(*line), cause))?;
                continue;
            };
            let kind = kind.strip_suffix("List").unwrap_or_default();
            let api_version = if kind.is_empty() { "" } else { api_version };
            pending.extend(items.iter().rev().map(|item| (item, kind, api_version)));
        }
    }
    Ok(())
}

/// UTF-8, or the UTF-16 that PowerShell's `>` writes.
fn decode(bytes: &[u8]) -> Result<String, Problem> {
    let utf16 = |unit: fn([u8; 2]) -> u16| {
        let units: Vec<_> = bytes.as_chunks().0.iter().copied().map(unit).collect();
        String::from_utf16(&units).map_err(|_| (None, "it is not valid UTF-16".into()))
    };
    match bytes {
        [0xff, 0xfe, ..] => utf16(u16::from_le_bytes),
        [0xfe, 0xff, ..] => utf16(u16::from_be_bytes),
        _ => String::from_utf8(bytes.into()).map_err(|error| {
            (
                Some(line_of(&bytes[..error.utf8_error().valid_up_to()])),
                "it is not UTF-8 text; save it as UTF-8".into(),
            )
        }),
    }
}

fn json(text: &str) -> Result<Vec<(u64, Value)>, Problem> {
    let (mut documents, mut line, mut counted) = (Vec::new(), 1, 0);
    let mut stream = serde_json::Deserializer::from_str(text).into_iter::<&RawValue>();
    while let Some(raw) = stream.next() {
        let problem = |first_line: u64, error: serde_json::Error| {
            let cause = error.to_string();
            let cause = match cause.split(" at line ").next().unwrap_or_default() {
                "recursion limit exceeded" => too_deep(),
                cause => format!("invalid JSON: {cause}"),
            };
            (Some(first_line + error.line() as u64 - 1), cause)
        };
        let raw = raw.map_err(|error| problem(1, error))?.get();
        let start = stream.byte_offset() - raw.len();
        line += line_of(&text.as_bytes()[counted..start]) - 1;
        counted = start;
        documents.push((line, serde_json::from_str(raw).map_err(|error| problem(line, error))?));
    }
    Ok(documents)
}

/// The parser recurses, so it gets a stack that is sure to hold [`MAX_DEPTH`] levels.
fn yaml(text: &str) -> Result<Vec<(u64, Value)>, Problem> {
    thread::scope(|scope| {
        let parser = thread::Builder::new()
            .stack_size(32 << 20)
            .spawn_scoped(scope, || yaml_documents(text));
        let parsed = parser.map_err(|error| (None, error.to_string()))?.join();
        parsed.unwrap_or_else(|_| Err((None, "the YAML parser failed on it".into())))
    })
}

fn yaml_documents(text: &str) -> Result<Vec<(u64, Value)>, Problem> {
    let options = serde_saphyr::options! {
        with_snippet: false,
        // As kubectl has it; charts do repeat keys.
        duplicate_keys: DuplicateKeyPolicy::LastWins,
        non_finite_float_policy: NonFiniteFloatPolicy::PassThrough,
        budget: serde_saphyr::budget! {
            max_depth: MAX_DEPTH,
            max_nodes: MAX_NODES,
            max_events: 2 * MAX_NODES,
            max_documents: MAX_NODES,
            enforce_alias_anchor_ratio: false,
        },
    };
    let documents = serde_saphyr::from_multiple_with_options::<Spanned<Value>>(text, options)
        .map_err(|error| {
            let cause = match &error {
                serde_saphyr::Error::Budget {
                    breach: serde_saphyr::budget::BudgetBreach::Depth { .. },
                    ..
                } => too_deep(),
                serde_saphyr::Error::Budget { .. } => {
                    format!("it is past the limit of {MAX_NODES} values, or has too many aliases")
                }
                error => format!(
                    "invalid YAML: {}",
                    error.to_string().split(" at line ").next().unwrap_or_default()
                ),
            };
            (error.location().map(|location| location.line()), cause)
        })?;
    Ok(documents.into_iter().map(|document| (document.referenced.line(), document.value)).collect())
}

fn too_deep() -> String {
    format!("it is nested deeper than the limit of {MAX_DEPTH} levels")
}

/// The number of the line on which this start of a text ends.
fn line_of(start: &[u8]) -> u64 {
    start.iter().filter(|byte| **byte == b'\n').count() as u64 + 1
}

fn place(file: &Path, line: Option<u64>) -> String {
    let name =
        if file == Path::new("-") { "standard input".into() } else { file.display().to_string() };
    line.map_or(name.clone(), |line| format!("{name}:{line}"))
}

fn failure(file: &Path, (line, cause): Problem) -> Error {
    Error::new("BadInput", format!("{}: {cause}", place(file, line)))
}
