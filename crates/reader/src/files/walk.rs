//! From the paths that a user gives to the files that may hold objects.

use std::{
    collections::HashSet,
    ffi::OsStr,
    fs,
    io::{self, Read},
    path::{Path, PathBuf},
};

use api_types::Result;

use super::{File, Problem, archive, failure};

/// Is given each file with its content, or with the reason why it has none.
pub(super) type Visit<'v> = &'v mut dyn FnMut(&File, Result<&mut dyn Read, Problem>) -> Result<()>;

/// Visits these files, and those in these folders and archives. `-` is standard input.
pub(super) fn each_file(paths: &[PathBuf], is_recursive: bool, visit: Visit<'_>) -> Result<()> {
    let (mut pending, mut folders) = (Vec::from_iter(paths.iter().rev().cloned()), HashSet::new());
    while let Some(path) = pending.pop() {
        if path == Path::new("-") {
            archive::unpack(File { path, modified: None }, io::stdin().lock(), visit)?;
        } else if path.is_dir() {
            match entries(&path, is_recursive, &mut folders) {
                Ok(entries) => pending.extend(entries.into_iter().rev()),
                Err(error) => unreadable(path, &error, visit)?,
            }
        } else {
            match fs::File::open(&path) {
                Ok(content) => {
                    let modified = content.metadata().and_then(|it| it.modified()).ok();
                    let modified = modified.and_then(|time| time.try_into().ok());
                    archive::unpack_file(File { path, modified }, content, visit)?;
                }
                Err(error) if paths.contains(&path) => {
                    return Err(failure(&path, (None, error.to_string())));
                }
                Err(error) => unreadable(path, &error, visit)?,
            }
        }
    }
    Ok(())
}

fn unreadable(path: PathBuf, error: &io::Error, visit: Visit<'_>) -> Result<()> {
    visit(&File { path, modified: None }, Err((None, error.to_string())))
}

fn entries(
    folder: &Path,
    is_recursive: bool,
    seen: &mut HashSet<PathBuf>,
) -> io::Result<Vec<PathBuf>> {
    // Links can lead in circles.
    if !seen.insert(folder.canonicalize()?) {
        return Ok(Vec::new());
    }
    let entries = fs::read_dir(folder)?.map(|entry| Ok(entry?.path()));
    let mut entries = entries.collect::<io::Result<Vec<_>>>()?;
    entries.retain(|entry| match fs::metadata(entry) {
        Ok(found) if found.is_dir() => is_recursive && !is_hidden(entry),
        // A pipe or a device might never end.
        Ok(found) if !found.is_file() => false,
        _ => may_hold_objects(entry),
    });
    entries.sort();
    Ok(entries)
}

fn is_hidden(path: &Path) -> bool {
    path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."))
}

/// Logs, and whatever else lies beside the objects, have other names.
pub(super) fn may_hold_objects(path: &Path) -> bool {
    let is_known = |extension: &OsStr| {
        ["yaml", "yml", "json"].iter().any(|known| extension.eq_ignore_ascii_case(known))
    };
    !is_hidden(path) && path.extension().is_some_and(is_known)
}
