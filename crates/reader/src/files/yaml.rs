//! One YAML document in block style. This only finds where it ends, and cuts a long list between
//! its items, where a line has a dash at the indentation of the first.

use memchr::memchr_iter;

use super::{
    LONG, MAX_MIB, Problem,
    pieces::{Part, Syntax},
    queue::Queue,
    text::{BOM, LOG_START, Text, utf8},
    too_large,
};

/// Whether the line that starts here ends a document.
pub(super) fn is_marker(line: &[u8]) -> bool {
    (line.starts_with(b"---") || line.starts_with(b"..."))
        && line.get(3).is_none_or(u8::is_ascii_whitespace)
}

/// Queues the document that starts here.
pub(super) fn document(text: &mut Text<'_>, queue: &mut Queue<'_>) -> Result<(), Problem> {
    let mut document = Lines { first_line: text.line, ..Lines::default() };
    while let length @ 1.. = text.line_length()? {
        if let inner @ 1.. = document.inner_lines(text.rest()) {
            document.append(utf8(&text.rest()[..inner], text.line)?, text.line)?;
            text.skip(inner);
            continue;
        }
        let line = &text.rest()[..length];
        let line = line.strip_prefix(BOM).unwrap_or(line);
        if !document.text.is_empty() && (is_marker(line) || line.starts_with(LOG_START)) {
            break;
        }
        match document.repeat(line) {
            Repeat::None => {}
            Repeat::StartsAnother => break,
            Repeat::Ambiguous(key) => {
                let cause =
                    format!("`{key}` is given twice; put a line with --- between two documents");
                return Err((Some(text.line), cause));
            }
        }
        document.push(utf8(line, text.line)?, text.line, queue)?;
        text.skip(length);
    }
    document.end(queue)
}

#[derive(Default)]
struct Lines {
    /// The document, less the items that have been queued.
    text: String,
    first_line: u64,
    place: Place,
    /// Whether any items have been queued.
    is_long: bool,
    /// Those of the [`OUTLINE`] that it has had, in their order and with any repeats.
    keys: Vec<&'static str>,
}

/// The top-level keys that make up an object or a list.
const OUTLINE: [&str; 4] = ["apiVersion", "kind", "metadata", "items"];

/// What it means that a line repeats one of the [`OUTLINE`]. `kubectl get -o yaml >> FILE` appends a
/// document with no `---`, and a parser would keep only the last.
enum Repeat {
    None,
    StartsAnother,
    Ambiguous(&'static str),
}

#[derive(Default, Clone, Copy)]
enum Place {
    /// At the start, or right after `items:`.
    #[default]
    BeforeItems,
    /// `start` and `line` are those of the first item that is still in the text.
    InItems {
        indent: usize,
        start: usize,
        line: u64,
    },
    Elsewhere,
}

impl Lines {
    /// The length of the whole lines at the start of `text` that are indented too far to begin or
    /// end anything. Most lines are, and they need no look one by one.
    fn inner_lines(&self, text: &[u8]) -> usize {
        let outer = match self.place {
            Place::BeforeItems => return 0,
            Place::InItems { indent, .. } => indent,
            Place::Elsewhere => 0,
        };
        let mut length = 0;
        for end in memchr_iter(b'\n', text) {
            if !text[length..=end].iter().take(outer + 1).all(|byte| *byte == b' ') {
                break;
            }
            length = end + 1;
        }
        length
    }

    fn repeat(&mut self, line: &[u8]) -> Repeat {
        if line.starts_with(b" ") {
            return Repeat::None;
        }
        let has =
            |key: &&str| line.strip_prefix(key.as_bytes()).is_some_and(|it| it.starts_with(b":"));
        let Some(key) = OUTLINE.into_iter().find(has) else { return Repeat::None };
        let times = |key| self.keys.iter().filter(|it| **it == key).count();
        let repeat = match times(key) {
            0 => Repeat::None,
            _ if key == self.keys[0] && times("metadata") < 2 => Repeat::StartsAnother,
            // Charts do repeat `metadata`, and kubectl takes the last.
            1 if key == "metadata" => Repeat::None,
            _ if key == "metadata" => return Repeat::None,
            _ => Repeat::Ambiguous(key),
        };
        self.keys.push(key);
        repeat
    }

    fn push(&mut self, text: &str, line: u64, queue: &mut Queue<'_>) -> Result<(), Problem> {
        let content = text.trim_start_matches(' ');
        let (depth, content) = (text.len() - content.len(), content.trim_end());
        let is_item = content == "-" || content.starts_with("- ");
        let items_from = |start| Place::InItems { indent: depth, start, line };
        self.place = match self.place {
            place if content.is_empty() || content.starts_with('#') => place,
            Place::BeforeItems if is_item => items_from(self.text.len()),
            Place::InItems { indent, start, .. }
                if is_item && depth == indent && self.text.len() - start > LONG =>
            {
                self.queue_items(queue)?;
                items_from(start)
            }
            place @ Place::InItems { indent, .. } if depth > indent || is_item => place,
            _ => {
                if self.is_long {
                    self.queue_items(queue)?;
                }
                if depth == 0 && content == "items:" {
                    Place::BeforeItems
                } else {
                    Place::Elsewhere
                }
            }
        };
        self.append(text, line)
    }

    fn append(&mut self, text: &str, line: u64) -> Result<(), Problem> {
        self.text += text;
        if self.text.len() > MAX_MIB << 20 { Err((Some(line), too_large())) } else { Ok(()) }
    }

    /// Takes the items out of the text.
    fn queue_items(&mut self, queue: &mut Queue<'_>) -> Result<(), Problem> {
        let Place::InItems { start, line, .. } = self.place else { return Ok(()) };
        if !std::mem::replace(&mut self.is_long, true) {
            queue.add(Part::Head, Syntax::Yaml, self.text[..start].into(), self.first_line)?;
        }
        queue.add(Part::Items, Syntax::Yaml, self.text[start..].into(), line)?;
        self.text.truncate(start);
        Ok(())
    }

    fn end(mut self, queue: &mut Queue<'_>) -> Result<(), Problem> {
        if self.is_long {
            self.queue_items(queue)?;
        }
        let part = if self.is_long { Part::End } else { Part::Document };
        queue.add(part, Syntax::Yaml, self.text, self.first_line)
    }
}
