//! A scan that is made of lists which others read anyway, such as those with which watches start.

use std::{collections::HashSet, sync::Arc};

use api_client::Item;
use api_types::{Meta, Query};
use ownership::{catalog::Catalog, graph::Graph};
use parking_lot::Mutex;
use tokio::sync::watch;

use super::{VERBS, add};

/// The objects of some lists, each of which was read to its end.
#[derive(Default)]
pub struct Listed {
    pub(super) graph: Graph,
    pub(super) queries: HashSet<Query>,
}

pub struct SharedScan {
    /// `None` once it is taken, or is of no use.
    listed: Arc<Mutex<Option<Listed>>>,
    /// Each [`Share`] has a receiver.
    shares: watch::Sender<()>,
}

impl SharedScan {
    /// One that is not wanted keeps nothing.
    pub fn new(is_wanted: bool) -> Self {
        let listed = Arc::new(Mutex::new(is_wanted.then(Listed::default)));
        Self { listed, shares: watch::Sender::new(()) }
    }

    /// For one reading of this list, if a scan would make it too.
    pub fn share(&self, catalog: &Catalog, query: &Query) -> Option<Share> {
        let is_scanned = catalog.type_of(&query.resource).is_some_and(|ty| ty.supports(VERBS));
        (is_scanned && self.listed.lock().is_some()).then(|| Share {
            listed: self.listed.clone(),
            query: query.clone(),
            is_partial: false,
            _awaited: self.shares.subscribe(),
        })
    }

    /// Waits for the lists that are under way.
    pub async fn take(&self) -> Option<Listed> {
        self.shares.closed().await;
        self.discard()
    }

    pub fn discard(&self) -> Option<Listed> {
        self.listed.lock().take()
    }
}

/// One list's part in a [`SharedScan`]. If it is dropped unfinished, the scan makes that list itself.
pub struct Share {
    listed: Arc<Mutex<Option<Listed>>>,
    query: Query,
    is_partial: bool,
    _awaited: watch::Receiver<()>,
}

impl Share {
    /// `meta` is the item's outline.
    pub fn add(&mut self, item: &Item, meta: &Meta) {
        self.is_partial = true;
        if let Some(Listed { graph, .. }) = &mut *self.listed.lock() {
            add(graph, &self.query.resource, item, meta);
        }
    }

    /// The list has been read to its end.
    pub fn finish(mut self) {
        self.is_partial = false;
        if let Some(Listed { queries, .. }) = &mut *self.listed.lock() {
            queries.insert(self.query.clone());
        }
    }
}

impl Drop for Share {
    /// Nothing can be taken out of a graph, so half a list spoils it.
    fn drop(&mut self) {
        self.listed.lock().take_if(|_| self.is_partial);
    }
}
