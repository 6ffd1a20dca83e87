//! Parses one piece of a file as far as that can be done without the pieces before it.

use std::{collections::BTreeMap, ops::Range};

use serde::de::IgnoredAny;
use serde_json::value::RawValue;

use super::{
    Problem,
    json::{fields, invalid},
    to_json::{self, Converted},
};

#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::Display)]
#[strum(serialize_all = "UPPERCASE")]
pub(super) enum Syntax {
    Json,
    Yaml,
}

/// What a piece of text is. A long list comes as its head, its items and its end.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Part {
    Document,
    /// The list's fields that stand before its items.
    Head,
    Item,
    /// A sequence of items in YAML. Each becomes a piece.
    Items,
    /// All of the list but its items.
    End,
}

pub(super) struct Piece {
    pub part: Part,
    pub line: u64,
    /// Valid JSON, whatever the file was written in.
    pub json: String,
    pub outline: Outline,
}

/// What it takes to tell a list from an object. The ranges are places in the JSON.
#[derive(Default)]
pub(super) struct Outline {
    pub kind: String,
    pub api_version: String,
    pub metadata: Option<Range<usize>>,
    pub status: Option<Range<usize>>,
    pub items: Option<Vec<Range<usize>>>,
}

/// The fields of which an [`Outline`] is made.
const FIELDS: [&str; 5] = ["kind", "apiVersion", "metadata", "status", "items"];

/// `line` is the one on which the text starts.
pub(super) fn parse(
    part: Part,
    syntax: Syntax,
    text: String,
    line: u64,
) -> Result<Vec<Piece>, Problem> {
    if syntax == Syntax::Json {
        return match Outline::of(&text) {
            Ok(outline) => Ok(vec![Piece { part, line, json: text, outline }]),
            // YAML can start like this too, but if neither reading works it was meant as JSON.
            Err(error) => match (part == Part::Document).then(|| to_json::documents(&text, line)) {
                Some(Ok(documents)) => of_yaml(part, documents),
                _ => Err(invalid(line, &error)),
            },
        };
    }
    let mut documents = match part {
        Part::Items => to_json::items(&text, line)?,
        _ => to_json::documents(&text, line)?,
    };
    if part == Part::End && documents.is_empty() {
        documents = to_json::documents("{}", line)?;
    }
    of_yaml(part, documents)
}

fn of_yaml(part: Part, documents: Vec<Converted>) -> Result<Vec<Piece>, Problem> {
    let piece = |document: Converted| {
        let outline = match document.fields(FIELDS) {
            Some(found) => Ok(Outline::of_fields(&document.json, found)),
            None => Outline::of(&document.json),
        };
        let Converted { line, json, .. } = document;
        let outline = outline.map_err(|error| invalid(line, &error))?;
        match matches!(part, Part::Document | Part::End) && outline.is_cut_short(&json) {
            true => Err((Some(line), "it is truncated: this list has no `kind`".into())),
            false => Ok(Piece { part, line, json, outline }),
        }
    };
    documents.into_iter().map(piece).collect()
}

impl Outline {
    /// It checks all of the JSON.
    pub(super) fn of(json: &str) -> serde_json::Result<Self> {
        match json.as_bytes().first() {
            Some(b'{') => {
                Ok(Self::of_fields(json, fields(json, FIELDS)?.map(|it| Some(it?.get()))))
            }
            Some(b'[') => Ok(Self { items: Some(places(json, json)?), ..Self::default() }),
            _ => serde_json::from_str::<IgnoredAny>(json).map(|_| Self::default()),
        }
    }

    fn of_fields(
        json: &str,
        [kind, api_version, metadata, status, items]: [Option<&str>; 5],
    ) -> Self {
        let string =
            |it: Option<&str>| it.and_then(|it| serde_json::from_str(it).ok()).unwrap_or_default();
        Self {
            kind: string(kind),
            api_version: string(api_version),
            metadata: metadata.map(|it| place(json, it)),
            status: status.map(|it| place(json, it)),
            items: items.and_then(|it| places(json, it).ok()),
        }
    }

    /// kubectl writes a list's kind after its items, and YAML that is cut short still parses.
    fn is_cut_short(&self, json: &str) -> bool {
        let keys = || serde_json::from_str::<BTreeMap<String, IgnoredAny>>(json);
        !self.kind.ends_with("List")
            && !self.api_version.is_empty()
            && !self.metadata.clone().is_some_and(|metadata| json[metadata].starts_with('{'))
            && keys().is_ok_and(|keys| keys.contains_key("items"))
    }
}

/// Where a part of the JSON lies in it.
fn place(json: &str, part: &str) -> Range<usize> {
    let start = part.as_ptr().addr() - json.as_ptr().addr();
    start..start + part.len()
}

fn places(json: &str, array: &str) -> serde_json::Result<Vec<Range<usize>>> {
    let items = serde_json::from_str::<Vec<&RawValue>>(array)?;
    Ok(items.into_iter().map(|it| place(json, it.get())).collect())
}
