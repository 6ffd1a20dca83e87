//! One watch's objects, of which only those with a fault are kept.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use api_client::{
    Item,
    watch::{Event, Sink},
};
use api_types::{Category, Meta, Name, OwnerRef, Query, Resource, Result};
use parking_lot::Mutex;
use reader::{
    Child, Packed,
    scan::{self, Share},
};

use super::{Key, Watches, is_suspect};
use crate::args::Rules;

/// What is remembered of one watch.
#[derive(Default)]
pub struct Part {
    /// Each `apiVersion` and `kind` that its objects' references name.
    pub named: HashSet<(String, String)>,
    /// The objects with a fault, and the list during or after which each was last seen.
    flagged: HashMap<Name, (Packed, u32)>,
    round: u32,
}

impl Part {
    pub fn keys(&self, resource: &Arc<Resource>) -> Vec<Key> {
        let key = |name: &Name| Key { resource: resource.clone(), name: name.clone() };
        self.flagged.keys().map(key).collect()
    }

    pub fn child(&self, resource: &Arc<Resource>, name: &Name) -> Option<Child> {
        Some(self.flagged.get(name)?.0.unpack(resource, name.namespace(), name.name()))
    }

    pub fn children(&self, resource: &Arc<Resource>) -> impl Iterator<Item = Child> {
        self.flagged.keys().filter_map(|name| self.child(resource, name))
    }
}

pub struct Feed {
    watches: Arc<Watches>,
    rules: Arc<Rules>,
    query: Query,
    part: Arc<Mutex<Part>>,
    /// Until its first list has ended, that list's part in the first audit.
    share: Option<Share>,
    has_begun: bool,
    is_listing: bool,
}

impl Feed {
    pub fn new(
        watches: Arc<Watches>,
        rules: Arc<Rules>,
        query: Query,
        part: Arc<Mutex<Part>>,
        share: Option<Share>,
    ) -> Self {
        Self { watches, rules, query, part, share, has_begun: false, is_listing: false }
    }

    fn apply(&mut self, item: &Item) -> Result<()> {
        // The audit has to say that it could not read this list.
        let meta = item.outline().inspect_err(|_| self.share = None)?;
        self.share.iter_mut().for_each(|share| share.add(item, &meta));
        self.watches.context.queue.extend(self.watches.operators.changed(&meta.uid, item));
        let (catalog, resource) = (self.watches.catalog(), &self.query.resource);
        let mut part = self.part.lock();
        part.named
            .extend(meta.owner_references.iter().map(|r| (r.api_version.clone(), r.kind.clone())));
        let is_faulty = |reference: &OwnerRef| {
            is_suspect(catalog.verdict(reference), &self.rules)
                && self.watches.filter.may_cover_reference(&catalog, reference)
        };
        let has_fault = meta.owner_references.iter().any(is_faulty);
        if !has_fault && part.flagged.is_empty() {
            return Ok(());
        }
        let child = if has_fault { Child::read(resource, item)? } else { None };
        let (name, round) = (meta.key(), part.round);
        let former = match &child {
            Some(child) => part.flagged.insert(name.clone(), (Packed::new(child), round)),
            None => part.flagged.remove(&name),
        };
        if part.flagged.is_empty() {
            part.flagged.shrink_to_fit();
        }
        if let Some((former, _)) = &former {
            self.count_mended(&former.unpack(resource, &meta.namespace, &meta.name), &meta);
        }
        if former.is_none() && !self.is_listing {
            let replacements = &self.watches.operators.replacements;
            meta.owner_references.iter().for_each(|reference| replacements.created(reference));
        }
        if child.is_some() || former.is_some() {
            self.queue(name);
        }
        Ok(())
    }

    fn count_mended(&self, former: &Child, now: &Meta) {
        for old in &former.object.meta.owner_references {
            let moved = |new: &OwnerRef| new.uid == old.uid && new.api_version != old.api_version;
            if !now.owner_references.contains(old) && now.owner_references.iter().any(moved) {
                self.watches.fights.mended(&now.uid, old);
                self.watches.operators.replacements.rewritten(old);
            }
        }
    }

    fn queue(&self, name: Name) {
        self.watches.context.queue.add(Key { resource: self.query.resource.clone(), name });
    }
}

impl Sink for Feed {
    fn query(&mut self, _: &Arc<Resource>) -> Query {
        Query { page_size: scan::PAGE, ..self.query.clone() }
    }

    /// An older state of an object can only lead to a write that its preconditions refuse.
    fn takes_replays(&self) -> bool {
        true
    }

    fn handle(&mut self, event: Event<'_>) {
        match event {
            Event::Listing => {
                self.is_listing = true;
                self.share.take_if(|_| std::mem::replace(&mut self.has_begun, true));
                let mut part = self.part.lock();
                part.round = part.round.wrapping_add(1);
                part.named.clear();
            }
            Event::Applied(item) => {
                if let Err(error) = self.apply(item) {
                    tracing::warn!(
                        reason = error.category,
                        "skipping one of {}: {error}",
                        self.query
                    );
                }
            }
            Event::Deleted(item) => {
                let name = item.outline().map(|meta| meta.key());
                let flagged =
                    name.ok().filter(|name| self.part.lock().flagged.remove(name).is_some());
                flagged.into_iter().for_each(|name| self.queue(name));
            }
            Event::Listed => {
                self.is_listing = false;
                self.share.take().into_iter().for_each(Share::finish);
                let part = &mut *self.part.lock();
                let vanished = part.flagged.extract_if(|_, (_, round)| *round != part.round);
                vanished.for_each(|(name, _)| self.queue(name));
            }
            Event::Failed(error) => {
                self.share = None;
                if error.is(Category::NotServed) {
                    self.watches.changed.notify_one();
                }
            }
            Event::Working => {}
        }
    }
}
