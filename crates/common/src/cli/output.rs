//! Results on standard output, and words for a person on standard error.

use std::io::{self, ErrorKind, Write};

use comfy_table::{Table, presets};
use serde::Serialize;

use crate::{Error, Result, text::printable};

/// Prints text that is already safe for a terminal. A closed pipe is not an error.
pub fn print(text: &str) -> Result<()> {
    let mut out = io::stdout().lock();
    match out.write_all(text.as_bytes()).and_then(|()| out.flush()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => {
            Err(Error::new("Output", format!("cannot write the output: {error}")))
        }
        _ => Ok(()),
    }
}

/// One line on standard error. If that is closed, there is nobody left to tell.
pub fn say(line: &str) {
    let _ = io::stderr().write_all(format!("{line}\n").as_bytes());
}

pub fn json_lines<T: Serialize>(values: impl IntoIterator<Item = T>) -> Result<()> {
    values.into_iter().try_for_each(|value| {
        let line = serde_json::to_string(&value).map_err(|e| Error::from_chain("Output", &e))?;
        print(&(line + "\n"))
    })
}

/// Prints columns as kubectl does, or nothing if there are no rows.
pub fn table<const N: usize>(
    header: [&str; N],
    rows: impl Iterator<Item = [String; N]>,
) -> Result<()> {
    let mut table = Table::new();
    table.load_style(presets::NOTHING).set_header(header);
    table.add_rows(rows.map(|row| row.map(|cell| printable(&cell).into_owned())));
    table.column_iter_mut().for_each(|column| _ = column.set_padding((0, 2)));
    if table.is_empty() { Ok(()) } else { print(&(table.trim_fmt() + "\n")) }
}
