//! What a write rests on. Each is read live just before the write is sent.

use std::{collections::BTreeMap, sync::Arc};

use api_types::{Meta, Name, Partial, Query, Resource};
use common::Fact;

use super::GUESTS_PER_PAGE;
use crate::{
    api::GuestOptions,
    snapshot::{GuestView, Version, VersionView},
};

/// What the versions say about the guest holds for as long as none of them changes.
pub fn versions_unchanged(view: &GuestView) -> Fact {
    let seen = view.versions.iter().map(|(version, _)| &version.options.metadata);
    unchanged(&view.types.versions, seen, &view.unreadable)
}

/// That a type has just these objects, at these revisions, beside those that would not parse.
pub fn unchanged<'a>(
    resource: &Arc<Resource>,
    seen: impl Iterator<Item = &'a Meta>,
    unreadable: &[Name],
) -> Fact {
    let revision = |meta: &Meta| (meta.uid.clone(), meta.resource_version.clone());
    let seen: BTreeMap<_, _> = seen.map(revision).collect();
    let (query, unreadable) = (Query::all(resource, ""), unreadable.to_vec());
    Fact::test(query.metadata(), "are as the plan saw them", move |live: &[Partial]| {
        let readable = live.iter().filter(|version| !unreadable.contains(&version.metadata.key()));
        readable.map(|version| revision(&version.metadata)).collect::<BTreeMap<_, _>>() == seen
    })
}

/// A guest born of a version that has gone would be the garbage collector's at once.
pub fn all_live(view: &GuestView, versions: &[&Version]) -> Fact {
    let uids: Vec<_> = versions.iter().map(|it| it.options.metadata.uid.clone()).collect();
    let query = Query::all(&view.types.versions, "").metadata();
    Fact::test(
        query,
        "that report it are there, and not being deleted",
        move |live: &[Partial]| {
            uids.iter().all(|uid| live.iter().any(|version| version.metadata.lives_as(uid)))
        },
    )
}

pub fn no_guest(
    view: &VersionView,
    names_it: impl Fn(&GuestOptions) -> bool + Send + Sync + 'static,
) -> Fact {
    let query = Query { page_size: GUESTS_PER_PAGE, ..Query::all(&view.types.guests, "") };
    let claim = format!("do not name {}", view.version.name());
    let none = || Fact::none(query, claim, move |item| Ok(names_it(&item.parse()?)));
    view.no_guests.clone().unwrap_or_else(none)
}
