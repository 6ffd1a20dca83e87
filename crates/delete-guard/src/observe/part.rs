//! What is kept of one type: the objects that have the label, and those that the model has asked for.

use std::{
    collections::{BTreeMap, HashSet},
    sync::Arc,
    time::Duration,
};

use api_client::Item;
use api_types::{Error, Meta, Name, Query, Resource, Result, Selector};
use ownership::{
    builtin::Builtin,
    protection::{Exemption, PROTECT, record::Record},
};
use tokio::{sync::watch, time::Instant};

use crate::settings::Settings;

/// A type whose reads take longer than this, or fail, is left alone for as long again, so that it
/// holds up no other type (safety rule 8).
pub const PATIENCE: Duration = Duration::from_secs(5);

/// How much a type's watch hears. It only ever grows.
#[derive(Debug, Default, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Depth {
    /// The metadata of the objects that have the label.
    #[default]
    Labelled,
    /// The metadata of every object.
    Metadata,
    Whole,
}

/// The objects that the model wants of a type. An empty namespace or name stands for any.
#[derive(Default)]
pub struct Wanted {
    pub places: HashSet<Name>,
    pub depth: Depth,
}

/// This is always wanted, as the CRDs show when discovery lags.
pub fn every_crd() -> Query {
    Query::all(Builtin::Crd.resource(), "").metadata()
}

pub struct Part {
    pub resource: Arc<Resource>,
    pub objects: BTreeMap<Name, Entry>,
    pub wanted: Wanted,
    /// The wanted places that have not been read yet.
    pub unanswered: HashSet<Name>,
    /// The objects of which the watch has told since a read was sent. The watch has the last word,
    /// because it also tells of every later change.
    pub heard: Option<HashSet<Name>>,
    /// How many lists have begun.
    pub round: u32,
    pub is_listing: bool,
    pub has_listed: bool,
    pub watch_failure: Option<Error>,
    pub read_failure: Option<(Error, Instant)>,
    pub relist: watch::Sender<()>,
}

pub struct Entry {
    pub record: Option<Record>,
    pub label: Option<Label>,
    /// The list during or after which it was last seen.
    round: u32,
}

pub struct Label {
    pub uid: Box<str>,
    pub exemption: Option<Exemption>,
    pub news: News,
}

/// Whether a user has yet to be told that an object is protected.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum News {
    /// It had the label when the process started.
    Found,
    Untold,
    Told,
}

impl Part {
    pub fn new(resource: Arc<Resource>) -> Self {
        let (objects, wanted, unanswered, heard, round, is_listing, has_listed) =
            Default::default();
        let (watch_failure, read_failure, relist) = Default::default();
        Self {
            resource,
            objects,
            wanted,
            unanswered,
            heard,
            round,
            is_listing,
            has_listed,
            watch_failure,
            read_failure,
            relist,
        }
    }

    /// Reads a place to the type's depth.
    pub fn query(&self, place: &Name) -> Query {
        let name = Some(place.name()).filter(|it| !it.is_empty()).map(String::from);
        let query = Query { name, ..Query::all(&self.resource, place.namespace()) };
        match self.wanted.depth {
            Depth::Labelled => query.labels(PROTECT).metadata(),
            Depth::Metadata => query.metadata(),
            Depth::Whole => query,
        }
    }

    pub fn failure(&self) -> Option<&Error> {
        self.watch_failure.as_ref().or(self.read_failure.as_ref().map(|(error, _)| error))
    }

    /// Whether it has every object that has the label.
    pub fn is_current(&self) -> bool {
        self.has_listed && self.watch_failure.is_none()
    }

    /// Whether something is wanted that is not known, and a read of it could succeed now.
    pub fn is_worth_a_read(&self) -> bool {
        let is_resting = self.read_failure.as_ref().is_some_and(|(_, at)| at.elapsed() < PATIENCE);
        !self.unanswered.is_empty() && self.is_current() && !is_resting
    }

    /// Takes on the model's wishes. With `is_final` they replace the earlier ones, and the objects
    /// that are no longer wanted are forgotten.
    pub fn want(&mut self, Wanted { places, depth }: Wanted, is_final: bool) {
        if depth > self.wanted.depth {
            self.wanted = Wanted { depth, ..Wanted::default() };
            self.relist.send_replace(());
        }
        self.unanswered.extend(places.difference(&self.wanted.places).cloned());
        if !is_final {
            return self.wanted.places.extend(places);
        }
        self.wanted.places = places;
        self.unanswered.retain(|place| self.wanted.places.contains(place));
        self.objects.retain(|name, entry| entry.label.is_some() || self.wanted.has(name));
        self.read_failure.take_if(|_| self.unanswered.is_empty());
    }

    /// Takes in an object that the watch or a read has given. Returns whether that changes anything.
    pub fn apply(&mut self, item: &Item, settings: &Settings, round: u32) -> Result<bool> {
        let meta = item.meta()?;
        let (name, is_labelled) = (meta.key(), settings.is_labelled(&self.resource, &meta));
        if !is_labelled && !self.wanted.has(&name) {
            return Ok(self.remove(&name));
        }
        self.heard.iter_mut().for_each(|heard| _ = heard.insert(name.clone()));
        let whole = match item {
            Item::Json(json) if self.wanted.depth == Depth::Whole => Some(&json[..]),
            _ => None,
        };
        let record = Record::new(&self.resource, &meta, whole);
        let old = self.objects.remove(&name);
        let (old_record, old_label) = old.map_or((None, None), |it| (it.record, it.label));
        let was = old_label.as_ref().map(|it| it.exemption);
        let label = is_labelled.then(|| self.label(&meta, old_label));
        let has_changed = record != old_record || was != label.as_ref().map(|it| it.exemption);
        self.objects.insert(name, Entry { record, label, round });
        Ok(has_changed)
    }

    fn label(&self, meta: &Meta, old: Option<Label>) -> Label {
        let exemption = Exemption::of(&self.resource, meta);
        let news = if self.has_listed { News::Untold } else { News::Found };
        old.filter(|it| *it.uid == meta.uid && it.exemption == exemption).unwrap_or_else(|| Label {
            uid: meta.uid.as_str().into(),
            exemption,
            news,
        })
    }

    /// Returns whether the object was kept.
    pub fn remove(&mut self, name: &Name) -> bool {
        if let Some(heard) = self.heard.as_mut().filter(|_| self.wanted.has(name)) {
            heard.insert(name.clone());
        }
        self.objects.remove(name).is_some()
    }

    /// Forgets the objects that the list which has just ended did not have.
    pub fn end_list(&mut self) {
        (self.is_listing, self.has_listed) = (false, true);
        self.objects.retain(|_, entry| entry.round == self.round);
    }
}

impl Wanted {
    /// A namespace can come from an annotation. The read of one that cannot exist would fail, and
    /// with it the reads of the whole type.
    pub fn add(&mut self, query: &Query) {
        if !Selector::is_value(&query.namespace) {
            return;
        }
        self.places.insert(Name::new(&query.namespace, query.name.as_deref().unwrap_or_default()));
        self.depth =
            self.depth.max(if query.metadata_only { Depth::Metadata } else { Depth::Whole });
    }

    pub fn covers(&self, other: &Self) -> bool {
        self.depth >= other.depth && self.places.is_superset(&other.places)
    }

    fn has(&self, name: &Name) -> bool {
        let wider = [(name.namespace(), ""), ("", name.name()), ("", "")];
        !self.places.is_empty()
            && (self.places.contains(name)
                || wider
                    .iter()
                    .any(|(namespace, name)| self.places.contains(&Name::new(namespace, name))))
    }
}
