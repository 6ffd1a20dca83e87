//! Opens Lists, typed lists and arrays, down to the documents in them.

use super::{
    Document, Found, List, MAX_MIB, Problem, Visit,
    json::{fields, invalid, string},
    pieces::{Outline, Part, Piece},
};

/// The kind and the `apiVersion` that a typed list gives to its items.
type Listed<'a> = (&'a str, &'a str);

/// Opens the pieces of one file. Its fields are about the long list that is under way.
#[derive(Default)]
pub(super) struct Opener {
    kind: String,
    api_version: String,
    items: usize,
    /// The items that came before the list's type and have none of their own.
    held: Vec<Piece>,
    held_bytes: usize,
}

impl Opener {
    pub(super) fn open(&mut self, piece: Piece, visit: Visit<'_>) -> Result<(), Problem> {
        match piece.part {
            Part::Document => piece.open(("", ""), visit),
            Part::Head => {
                (self.kind, self.api_version) = (piece.outline.kind, piece.outline.api_version);
                Ok(())
            }
            Part::Item | Part::Items => self.item(piece, visit),
            Part::End => std::mem::take(self).end(piece, visit),
        }
    }

    fn item(&mut self, item: Piece, visit: Visit<'_>) -> Result<(), Problem> {
        self.items += 1;
        let is_typed = |kind: &str, api_version: &str| !kind.is_empty() && !api_version.is_empty();
        if is_typed(&item.outline.kind, &item.outline.api_version)
            || is_typed(&self.kind, &self.api_version)
            || item.outline.metadata.is_none()
        {
            return item.open(of_items(&self.kind, &self.api_version), visit);
        }
        self.held_bytes += item.json.len() + size_of::<Piece>();
        if self.held_bytes > MAX_MIB << 20 {
            let cause = format!(
                "over {MAX_MIB} MiB of items have no `kind`; put the list's `kind` and `apiVersion` before its `items`"
            );
            return Err((Some(item.line), cause));
        }
        self.held.push(item);
        Ok(())
    }

    /// `list` is the list without its items.
    fn end(self, list: Piece, visit: Visit<'_>) -> Result<(), Problem> {
        let listed = of_items(&list.outline.kind, &list.outline.api_version);
        self.held.iter().try_for_each(|item| item.open(listed, visit))?;
        let outline = Outline { items: (self.items > 0).then(Vec::new), ..list.outline };
        open(self.items, (&list.json, &outline), list.line, ("", ""), visit)
    }
}

impl Piece {
    fn open(&self, listed: Listed<'_>, visit: Visit<'_>) -> Result<(), Problem> {
        open(0, (&self.json, &self.outline), self.line, listed, visit)
    }
}

/// Visits a document, or the documents in it if it is a list. `visited` of a list's items have been
/// taken out of it and visited.
fn open(
    visited: usize,
    (json, outline): (&str, &Outline),
    line: u64,
    listed: Listed<'_>,
    visit: Visit<'_>,
) -> Result<(), Problem> {
    let kind = if outline.kind.is_empty() { listed.0 } else { &outline.kind };
    let api_version = if outline.api_version.is_empty() { listed.1 } else { &outline.api_version };
    let [metadata, status] =
        [&outline.metadata, &outline.status].map(|it| Some(&json[it.clone()?]));
    let is_discovery = matches!(kind, "APIGroupList" | "APIResourceList");
    let may_be_list =
        kind.ends_with("List") && !is_discovery || kind.is_empty() && outline.items.is_some();
    let about = may_be_list.then(|| {
        let found = metadata.and_then(|it| fields(it, ["name", "continue"]).ok());
        let [name, token] = found.unwrap_or_default().map(string);
        // support-bundle-kit writes "null" for an empty string.
        [!name.is_empty(), !matches!(&*token, "" | "null")]
    });
    // An object's kind can end in `List` too, but a list has no name.
    let Some([false, is_partial]) = about else {
        let document = Document { json, metadata, status, kind, api_version, line };
        return visit(Found::Document(document)).map_err(|cause| (Some(line), cause));
    };
    let (listed @ (kind, api_version), items) =
        (of_items(kind, api_version), outline.items.as_deref().unwrap_or_default());
    for item in items.iter().map(|place| &json[place.clone()]) {
        let outline = Outline::of(item).map_err(|error| invalid(line, &error))?;
        open(0, (item, &outline), line, listed, visit)?;
    }
    let is_empty = visited == 0 && items.is_empty();
    visit(Found::List(List { kind, api_version, is_empty, is_partial }))
        .map_err(|cause| (Some(line), cause))
}

fn of_items<'a>(kind: &'a str, api_version: &'a str) -> Listed<'a> {
    let kind = kind.strip_suffix("List").unwrap_or_default();
    (kind, if kind.is_empty() { "" } else { api_version })
}
