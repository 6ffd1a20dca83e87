//! Parses one piece of a file as far as that can be done without the pieces before it.

use std::{collections::BTreeMap, ops::Range};

use serde::de::IgnoredAny;
use serde_json::value::RawValue;

use super::{
    Problem,
    json::{fields, invalid, string},
    to_json,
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
        documents.push((line, "{}".into()));
    }
    of_yaml(part, documents)
}

fn of_yaml(part: Part, documents: Vec<(u64, String)>) -> Result<Vec<Piece>, Problem> {
    let piece = |(line, json): (u64, String)| {
        let outline = Outline::of(&json).map_err(|error| invalid(line, &error))?;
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
        let place = |value: &RawValue| {
            let start = value.get().as_ptr().addr() - json.as_ptr().addr();
            start..start + value.get().len()
        };
        let places = |array| {
            serde_json::from_str::<Vec<&RawValue>>(array)
                .map(|items| items.into_iter().map(place).collect())
        };
        match json.as_bytes().first() {
            Some(b'{') => {
                let [kind, api_version, metadata, status, items] =
                    fields(json, ["kind", "apiVersion", "metadata", "status", "items"])?;
                Ok(Self {
                    kind: string(kind).into(),
                    api_version: string(api_version).into(),
                    metadata: metadata.map(place),
                    status: status.map(place),
                    items: items.and_then(|items| places(items.get()).ok()),
                })
            }
            Some(b'[') => Ok(Self { items: Some(places(json)?), ..Self::default() }),
            _ => serde_json::from_str::<IgnoredAny>(json).map(|_| Self::default()),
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
