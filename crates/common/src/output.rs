//! Results on standard output, and words for a person on standard error.

mod columns;

use std::{
    collections::HashSet,
    hash::{BuildHasher, RandomState},
    io::{self, ErrorKind, Write},
};

use api_types::{Error, Result, split_api_version, text::printable};
pub use columns::Columns;
use console::Term;
use serde::Serialize;

/// A long result is printed in parts of this size, so that it is never held whole.
pub const LINES_AT_ONCE: usize = 1000;

/// The exit statuses. Wrong usage, status 2, is an [`Error::usage`].
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Exit {
    Success = 0,
    /// Failed, or could not see everything.
    Failed = 1,
    Findings = 3,
}

/// The values of `-o`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Style {
    /// For a person
    #[value(alias = "text")]
    Table,
    /// For a person, with nothing left out
    Wide,
    Json,
    Yaml,
    /// Only the objects' names, as kubectl takes them
    Name,
}

/// How a command prints its result.
#[derive(Debug, Clone, Copy)]
pub struct Printer {
    pub style: Style,
    /// Whether a table's rows stand alone on standard output.
    pub no_headers: bool,
}

impl Printer {
    pub fn columns(self, header: &[&str]) -> Columns {
        Columns::new(header, !self.no_headers)
    }

    /// Prints columns as kubectl does, or nothing if there are no rows.
    pub fn table<const N: usize>(
        self,
        header: [&str; N],
        rows: impl Iterator<Item = [String; N]>,
    ) -> Result<()> {
        let mut columns = self.columns(&header);
        rows.for_each(|row| columns.add(row));
        columns.print(None)
    }

    /// Whether words for a person may stand beside the result.
    fn has_words(self) -> bool {
        matches!(self.style, Style::Table | Style::Wide) && !self.no_headers
    }

    /// Prints words that go with a result: beside a table, and apart from what a program reads.
    pub fn tell(self, text: &str) -> Result<()> {
        if self.has_words() {
            return print(&format!("{text}\n"));
        }
        say(text.trim_start_matches('\n'));
        Ok(())
    }

    /// Tells a person something, in colour.
    pub fn tell_as(self, tone: Tone, text: &str) -> Result<()> {
        let style = if self.has_words() { tone.style() } else { tone.style().for_stderr() };
        self.tell(&style.apply_to(text).to_string())
    }
}

impl Style {
    /// Prints a line of JSON for each value, or a YAML document.
    pub fn values<T: Serialize>(self, values: impl IntoIterator<Item = T>) -> Result<()> {
        match self {
            Self::Yaml => {
                values.into_iter().try_for_each(|it| print(&format!("---\n{}", yaml(&it)?)))
            }
            _ => json_lines(values),
        }
    }
}

/// What a colour says. There is none in a pipe, or with `NO_COLOR`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Tone {
    Bad,
    Doubtful,
    Good,
    Heading,
}

impl Tone {
    /// Of a word that begins a row or a message.
    fn of(word: &str) -> Option<Self> {
        match word {
            "error:" | "Error" | "delete" | "stuck" | "leaked" => Some(Self::Bad),
            "warning:" | "Warning" | "warn" | "wait" | "unknown" => Some(Self::Doubtful),
            "keep" | "kept" => Some(Self::Good),
            _ => None,
        }
    }

    fn style(self) -> console::Style {
        match self {
            Self::Bad => console::Style::new().red(),
            Self::Doubtful => console::Style::new().yellow(),
            Self::Good => console::Style::new().green(),
            Self::Heading => console::Style::new().bold(),
        }
    }

    /// For standard output. The text must be safe for a terminal already.
    pub fn paint(self, text: &str) -> String {
        self.style().apply_to(text).to_string()
    }
}

/// Colours a line's first word, if that has a tone.
fn with_tone(line: &str, stream: fn(console::Style) -> console::Style) -> String {
    let word = line.split(' ').next().unwrap_or_default();
    match Tone::of(word) {
        Some(tone) => format!("{}{}", stream(tone.style()).apply_to(word), &line[word.len()..]),
        None => line.into(),
    }
}

/// The number of columns, if standard output is a terminal.
pub fn terminal_width() -> Option<u16> {
    let terminal = Term::stdout();
    terminal.is_term().then(|| terminal.size().1)
}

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
    let _ = io::stderr().write_all((with_tone(line, console::Style::for_stderr) + "\n").as_bytes());
}

pub fn json_lines<T: Serialize>(values: impl IntoIterator<Item = T>) -> Result<()> {
    values.into_iter().try_for_each(|value| {
        let line = serde_json::to_string(&value).map_err(|e| Error::from_chain("Output", &e))?;
        print(&(line + "\n"))
    })
}

pub fn yaml(value: &impl Serialize) -> Result<String> {
    serde_saphyr::to_string(value).map_err(|error| Error::from_chain("Output", &error))
}

/// An object as `kubectl get -o name` prints it, such as `deployment.apps/web`.
pub fn name(api_version: &str, kind: &str, name: &str) -> String {
    match split_api_version(api_version).0 {
        "" => format!("{}/{name}", kind.to_lowercase()),
        group => format!("{}.{group}/{name}", kind.to_lowercase()),
    }
}

/// Prints the lines of `-o name`, each object once.
#[derive(Default)]
pub struct Names {
    hasher: RandomState,
    printed: HashSet<u64>,
}

impl Names {
    /// Each object is given as its name, and anything that tells it from others of that name.
    pub fn print<'a>(
        &mut self,
        objects: impl IntoIterator<Item = (String, &'a str)>,
    ) -> Result<()> {
        let new = objects.into_iter().filter(|it| self.printed.insert(self.hasher.hash_one(it)));
        print(&new.map(|(name, _)| printable(&name).into_owned() + "\n").collect::<String>())
    }
}

/// [`Names::print`], for all of the objects at once.
pub fn names<'a>(objects: impl IntoIterator<Item = (String, &'a str)>) -> Result<()> {
    Names::default().print(objects)
}
