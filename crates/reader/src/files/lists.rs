//! Opens Lists, typed lists and arrays, down to the documents in them.

use std::{borrow::Cow, collections::BTreeMap};

use serde::de::IgnoredAny;
use serde_json::value::RawValue;

use super::{
    Document, Found, List, MAX_MIB, Problem, Visit,
    json::{fields, invalid, string},
    queue::Part,
    to_json,
};

/// The kind and the `apiVersion` that a typed list gives to its items.
type Listed<'a> = (&'a str, &'a str);

/// Opens the pieces of one file.
#[derive(Default)]
pub(super) struct Opener {
    list: LongList,
}

impl Opener {
    pub(super) fn json(
        &mut self,
        part: Part,
        json: &str,
        line: u64,
        visit: Visit<'_>,
    ) -> Result<(), Problem> {
        match part {
            Part::Document => match Head::parse(json) {
                Ok(head) => open(&head, line, ("", ""), visit),
                // YAML can start like this too, but if neither reading works it was meant as JSON.
                Err(error) => match to_json::documents(json, line) {
                    Ok(documents) => self.yaml(part, &documents, line, visit),
                    Err(_) => Err(invalid(line, &error)),
                },
            },
            Part::Head => {
                let head = Head::parse(json).map_err(|error| invalid(line, &error))?;
                (self.list.kind, self.list.api_version) =
                    (head.kind.into(), head.api_version.into());
                Ok(())
            }
            Part::Item => self.list.item(json, line, visit),
            Part::Items => {
                let items: Vec<&RawValue> =
                    serde_json::from_str(json).map_err(|error| invalid(line, &error))?;
                items.iter().try_for_each(|item| self.list.item(item.get(), line, visit))
            }
            Part::End => std::mem::take(&mut self.list).end(json, line, visit),
        }
    }

    /// `documents` are the JSON of the piece of YAML that starts on this line.
    pub(super) fn yaml(
        &mut self,
        part: Part,
        documents: &[(u64, String)],
        line: u64,
        visit: Visit<'_>,
    ) -> Result<(), Problem> {
        if part == Part::End && documents.is_empty() {
            return self.json(part, "{}", line, visit);
        }
        documents.iter().try_for_each(|(line, json)| {
            if !matches!(part, Part::Document | Part::End) {
                return self.json(part, json, *line, visit);
            }
            let head = Head::parse(json).map_err(|error| invalid(*line, &error))?;
            match part {
                _ if head.is_cut_short() => {
                    Err((Some(*line), "it is truncated: this list has no `kind`".into()))
                }
                Part::End => self.json(part, json, *line, visit),
                _ => open(&head, *line, ("", ""), visit),
            }
        })
    }
}

/// What it takes to tell a list from an object. Parsing it checks all of the JSON.
#[derive(Default)]
struct Head<'a> {
    json: &'a str,
    kind: Cow<'a, str>,
    api_version: Cow<'a, str>,
    metadata: Option<&'a RawValue>,
    items: Option<Vec<&'a RawValue>>,
}

impl<'a> Head<'a> {
    fn parse(json: &'a str) -> serde_json::Result<Self> {
        let plain = Self { json, ..Self::default() };
        match json.as_bytes().first() {
            Some(b'{') => {
                let [kind, api_version, metadata, items] =
                    fields(json, ["kind", "apiVersion", "metadata", "items"])?;
                let items = items.and_then(|items| serde_json::from_str(items.get()).ok());
                let (kind, api_version) = (string(kind), string(api_version));
                Ok(Self { json, kind, api_version, metadata, items })
            }
            Some(b'[') => Ok(Self { items: Some(serde_json::from_str(json)?), ..plain }),
            _ => serde_json::from_str::<IgnoredAny>(json).map(|_| plain),
        }
    }

    /// kubectl writes a list's kind after its items, and YAML that is cut short still parses.
    fn is_cut_short(&self) -> bool {
        let keys = || serde_json::from_str::<BTreeMap<String, IgnoredAny>>(self.json);
        !self.kind.ends_with("List")
            && !self.api_version.is_empty()
            && !self.metadata.is_some_and(|metadata| metadata.get().starts_with('{'))
            && keys().is_ok_and(|keys| keys.contains_key("items"))
    }
}

/// Visits a document, or the documents in it if it is a list.
fn open(head: &Head<'_>, line: u64, listed: Listed<'_>, visit: Visit<'_>) -> Result<(), Problem> {
    open_after(0, head, line, listed, visit)
}

/// `visited` of its items have been taken out of it and visited.
fn open_after(
    visited: usize,
    head @ &Head { json, metadata, .. }: &Head<'_>,
    line: u64,
    listed: Listed<'_>,
    visit: Visit<'_>,
) -> Result<(), Problem> {
    let kind = if head.kind.is_empty() { listed.0 } else { &head.kind };
    let api_version = if head.api_version.is_empty() { listed.1 } else { &head.api_version };
    let is_discovery = matches!(kind, "APIGroupList" | "APIResourceList");
    let may_be_list =
        kind.ends_with("List") && !is_discovery || kind.is_empty() && head.items.is_some();
    let about = may_be_list.then(|| {
        let found = metadata.and_then(|it| fields(it.get(), ["name", "continue"]).ok());
        let [name, token] = found.unwrap_or_default().map(string);
        // support-bundle-kit writes "null" for an empty string.
        [!name.is_empty(), !matches!(&*token, "" | "null")]
    });
    // An object's kind can end in `List` too, but a list has no name.
    let Some([false, is_partial]) = about else {
        let document = Document { json, metadata, kind, api_version, line };
        return visit(Found::Document(document)).map_err(|cause| (Some(line), cause));
    };
    let (listed @ (kind, api_version), items) =
        (of_items(kind, api_version), head.items.as_deref());
    for item in items.unwrap_or_default() {
        open(
            &Head::parse(item.get()).map_err(|error| invalid(line, &error))?,
            line,
            listed,
            visit,
        )?;
    }
    let is_empty = visited == 0 && items.is_none_or(<[_]>::is_empty);
    visit(Found::List(List { kind, api_version, is_empty, is_partial }))
        .map_err(|cause| (Some(line), cause))
}

fn of_items<'a>(kind: &'a str, api_version: &'a str) -> Listed<'a> {
    let kind = kind.strip_suffix("List").unwrap_or_default();
    (kind, if kind.is_empty() { "" } else { api_version })
}

/// A list that is given an item at a time.
#[derive(Default)]
struct LongList {
    kind: String,
    api_version: String,
    items: usize,
    /// The items that came before the list's type and have none of their own, with their lines.
    held: Vec<(String, u64)>,
    held_bytes: usize,
}

impl LongList {
    fn item(&mut self, json: &str, line: u64, visit: Visit<'_>) -> Result<(), Problem> {
        self.items += 1;
        let head = Head::parse(json).map_err(|error| invalid(line, &error))?;
        let is_typed = |kind: &str, api_version: &str| !kind.is_empty() && !api_version.is_empty();
        if is_typed(&head.kind, &head.api_version)
            || is_typed(&self.kind, &self.api_version)
            || head.metadata.is_none()
        {
            return open(&head, line, of_items(&self.kind, &self.api_version), visit);
        }
        self.held_bytes += json.len() + size_of::<(String, u64)>();
        if self.held_bytes > MAX_MIB << 20 {
            let cause = format!(
                "over {MAX_MIB} MiB of items have no `kind`; put the list's `kind` and `apiVersion` before its `items`"
            );
            return Err((Some(line), cause));
        }
        self.held.push((json.into(), line));
        Ok(())
    }

    /// `others` is the list without its items, as a JSON object.
    fn end(self, others: &str, line: u64, visit: Visit<'_>) -> Result<(), Problem> {
        let head = Head::parse(others).map_err(|error| invalid(line, &error))?;
        for (json, line) in &self.held {
            let item = Head::parse(json).map_err(|error| invalid(*line, &error))?;
            open(&item, *line, of_items(&head.kind, &head.api_version), visit)?;
        }
        let items = (self.items > 0).then(Vec::new);
        open_after(self.items, &Head { items, ..head }, line, ("", ""), visit)
    }
}
