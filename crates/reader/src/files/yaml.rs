//! One YAML document. serde-saphyr parses it; this only cuts a long list between its items, where
//! a line has a dash at the indentation of the first.

use serde_json::Value;
use serde_saphyr::{DuplicateKeyPolicy, NonFiniteFloatPolicy, Spanned};

use super::{
    LONG, MAX_DEPTH, MAX_MIB, Problem, Visit,
    json::invalid,
    lists::{self, Head, LongList},
    text::{BOM, LOG_START, Text, utf8},
    too_deep, too_large,
};

/// Bounds what aliases can expand to.
const MAX_NODES: usize = 10_000_000;

/// Whether the line that starts here ends a document.
pub(super) fn is_marker(line: &[u8]) -> bool {
    (line.starts_with(b"---") || line.starts_with(b"..."))
        && line.get(3).is_none_or(u8::is_ascii_whitespace)
}

/// Reads the document that starts here.
pub(super) fn document(text: &mut Text<'_>, visit: Visit<'_>) -> Result<(), Problem> {
    let mut document = Lines { first_line: text.line, ..Lines::default() };
    while let length @ 1.. = text.line_length()? {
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
        document.push(utf8(line, text.line)?, text.line, visit)?;
        text.skip(length);
    }
    document.end(visit)
}

#[derive(Default)]
struct Lines {
    /// The document, less the items that have been visited.
    text: String,
    first_line: u64,
    place: Place,
    /// Set once any items have been visited.
    long: Option<LongList>,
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
    fn repeat(&mut self, line: &[u8]) -> Repeat {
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

    fn push(&mut self, text: &str, line: u64, visit: Visit<'_>) -> Result<(), Problem> {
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
                self.visit_items(visit)?;
                items_from(start)
            }
            place @ Place::InItems { indent, .. } if depth > indent || is_item => place,
            _ => {
                if self.long.is_some() {
                    self.visit_items(visit)?;
                }
                if depth == 0 && content == "items:" {
                    Place::BeforeItems
                } else {
                    Place::Elsewhere
                }
            }
        };
        self.text += text;
        if self.text.len() > MAX_MIB << 20 { Err((Some(line), too_large())) } else { Ok(()) }
    }

    /// Takes the items out of the text.
    fn visit_items(&mut self, visit: Visit<'_>) -> Result<(), Problem> {
        let Place::InItems { start, line, .. } = self.place else { return Ok(()) };
        let items = self.text.split_off(start);
        if self.long.is_none() {
            let list = self.long.insert(LongList::default());
            for (_, head) in parse(&self.text, self.first_line)? {
                for (key, value) in head.as_object().into_iter().flatten() {
                    list.learn(key, value.as_str().unwrap_or_default());
                }
            }
        }
        let (list, parsed) = (self.long.get_or_insert_default(), parse(&items, line)?);
        let mut items = parsed.iter().filter_map(|(_, items)| items.as_array()).flatten();
        items.try_for_each(|item| list.item(&item.to_string(), line, visit))
    }

    fn end(mut self, visit: Visit<'_>) -> Result<(), Problem> {
        if self.long.is_some() {
            self.visit_items(visit)?;
        }
        for (line, value) in parse(&self.text, self.first_line)? {
            // kubectl writes a list's kind after its items, and YAML that is cut short still parses.
            let has_kind = value["kind"].as_str().is_some_and(|kind| kind.ends_with("List"))
                || value["metadata"].is_object();
            if value.get("items").is_some() && value["apiVersion"].is_string() && !has_kind {
                return Err((Some(line), "it is truncated: this list has no `kind`".into()));
            }
            let json = value.to_string();
            match self.long.take() {
                Some(list) => list.end(&json, line, visit)?,
                None => {
                    let head = Head::parse(&json).map_err(|error| invalid(line, &error))?;
                    lists::open(&head, line, ("", ""), visit)?;
                }
            }
        }
        self.long.map_or(Ok(()), |list| list.end("{}", self.first_line, visit))
    }
}

/// Each document with its line. `first_line` is that of the text.
fn parse(text: &str, first_line: u64) -> Result<Vec<(u64, Value)>, Problem> {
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
    let line = |location: serde_saphyr::Location| first_line + location.line().saturating_sub(1);
    let documents = serde_saphyr::from_multiple_with_options::<Spanned<Value>>(text, options)
        .map_err(|error| (error.location().map(line), cause(&error)))?;
    Ok(documents.into_iter().map(|it| (line(it.referenced), it.value)).collect())
}

fn cause(error: &serde_saphyr::Error) -> String {
    use serde_saphyr::{Error::Budget, budget::BudgetBreach::Depth};
    match error {
        Budget { breach: Depth { .. }, .. } => too_deep(),
        Budget { .. } => {
            format!("it is past the limit of {MAX_NODES} values, or has too many aliases")
        }
        // What follows a quote can be from the file.
        error => {
            let text = error.to_string();
            let text = text.split(" at line ").next().unwrap_or_default();
            format!(
                "invalid YAML: {}",
                text.split(['"', '`']).next().unwrap_or_default().trim_end_matches([' ', ':'])
            )
        }
    }
}
