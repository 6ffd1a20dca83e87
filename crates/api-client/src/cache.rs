//! A watched copy of one type's objects. It may trigger a destructive write, never justify one.

mod feed;
mod fields;

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::Duration,
};

use api_types::{Crd, Error, Fields, Importance, Meta, Name, Object, Query, Resource, Result};
use parking_lot::RwLock;

use self::{
    feed::{Feed, OnChange},
    fields::{Comparison, FieldCheck},
};
use super::{
    Cluster, Need, Sources,
    watch::{self, Watched},
};
use crate::Task;

/// What a cache tells its owner.
#[derive(Debug)]
pub enum Change<'a, T> {
    /// An object came, changed or went. An unreadable one is `None` too, so look it up.
    Object {
        name: &'a Name,
        old: Option<&'a T>,
        new: Option<&'a T>,
        /// See [`Change::deleted`].
        deleted: Option<&'a Meta>,
    },
    /// A list has finished, or the watch has begun or ceased to fail. See [`Cache::failure`].
    Health,
}

impl<'a, T> Change<'a, T> {
    pub fn name(&self) -> Option<&'a Name> {
        match self {
            Self::Object { name, .. } => Some(name),
            Self::Health => None,
        }
    }

    /// The object's last metadata, if the watch saw its delete happen. An object that is merely
    /// absent from a new list gives `None`. Under a label selector, the API server also reports an
    /// object as deleted when it ceases to match.
    pub fn deleted(&self) -> Option<&'a Meta> {
        match self {
            Self::Object { deleted, .. } => *deleted,
            Self::Health => None,
        }
    }

    /// The object before and after, as far as there is one.
    pub fn objects(&self) -> impl Iterator<Item = &'a T> + use<'a, T> {
        match self {
            Self::Object { old, new, .. } => [*old, *new].into_iter().flatten(),
            Self::Health => [None, None].into_iter().flatten(),
        }
    }
}

/// Every read fails until the first list is in, so that "not listed yet" never reads as "absent".
pub struct Cache<T> {
    watched: Watched,
    shape: Shape,
    slim: Arc<dyn Fn(&mut T) + Send + Sync>,
    store: Arc<RwLock<Store<T>>>,
}

#[derive(Clone, Default)]
struct Shape {
    namespaces: Vec<String>,
    name: Option<String>,
    labels: String,
    metadata_only: bool,
    page_size: Option<u32>,
    crd: Option<Box<Removable>>,
    fields: Option<Arc<Fields>>,
}

/// See [`Cache::may_be_uninstalled`].
#[derive(Clone)]
struct Removable {
    /// Stands in for the type until that has been discovered.
    resource: Arc<Resource>,
    grace: Duration,
}

struct Store<T> {
    resource: Option<Arc<Resource>>,
    entries: BTreeMap<Name, Entry<T>>,
    index: BTreeSet<(Box<str>, Name)>,
    /// One per watched namespace, or one under the empty name for all.
    parts: BTreeMap<String, Part>,
    comparison: Comparison,
    /// Makes every part list again.
    relist: tokio::sync::watch::Sender<()>,
}

#[derive(Default)]
struct Part {
    listed: bool,
    is_uninstalled: bool,
    failure: Option<Error>,
}

struct Entry<T> {
    object: Result<Arc<T>, Box<Error>>,
    /// The list during or after which it was last seen.
    round: u32,
    /// Its bytes on the wire.
    size: u32,
}

impl<T> Clone for Cache<T> {
    fn clone(&self) -> Self {
        let (watched, shape) = (self.watched.clone(), self.shape.clone());
        Self { watched, shape, slim: self.slim.clone(), store: self.store.clone() }
    }
}

impl<T: Object> Cache<T> {
    /// Takes a [`Kind`](api_types::Kind) for a custom type, or a [`Resource`] for a built-in one.
    pub fn new(watched: impl Into<Watched>) -> Self {
        let (resource, entries, index, parts, comparison, relist) = Default::default();
        let store = Store { resource, entries, index, parts, comparison, relist };
        let store = Arc::new(RwLock::new(store));
        Self { watched: watched.into(), shape: Shape::default(), slim: Arc::new(|_| ()), store }
    }

    /// Only these namespaces; none means all.
    #[must_use]
    pub fn namespaces(mut self, namespaces: &[String]) -> Self {
        self.shape.namespaces = namespaces.to_vec();
        self
    }

    /// Only the object of this name.
    #[must_use]
    pub fn named(mut self, name: &str) -> Self {
        self.shape.name = Some(name.into());
        self
    }

    #[must_use]
    pub fn labels(mut self, selector: &str) -> Self {
        self.shape.labels = selector.into();
        self
    }

    /// Asks the server for metadata only.
    #[must_use]
    pub fn metadata(mut self) -> Self {
        self.shape.metadata_only = true;
        self
    }

    /// Smaller pages bound the memory that a list of large objects takes.
    #[must_use]
    pub fn page_size(mut self, objects: u32) -> Self {
        self.shape.page_size = Some(objects);
        self
    }

    /// Makes a custom type whose CRD is seen to be gone read as having no objects, so that
    /// finalizers can come off. That takes the right to list the CRD by name. The CRD has to be gone
    /// for `grace`. A write that rests on it has to check [`Cache::uninstalled`] live.
    #[must_use]
    pub fn may_be_uninstalled(mut self, plural: &str, grace: Duration) -> Self {
        if let Watched::Kind(kind) = &self.watched {
            let version = kind.versions.first().map_or("v1", String::as_str);
            let resource =
                Resource::namespaced(&format!("{}/{version}", kind.group), &kind.kind, plural);
            self.shape.crd = Some(Box::new(Removable { resource, grace }));
        }
        self
    }

    /// Compares the type's CRD with these fields, now and whenever it changes. While it lacks an
    /// essential one, every read fails. For the other fields, see [`Cache::require`].
    #[must_use]
    pub fn reads(mut self, fields: Fields) -> Self {
        self.shape.fields = Some(Arc::new(fields));
        self
    }

    /// Drops more than [`Object::slim`] does, where that depends on flags.
    #[must_use]
    pub fn slim(self, slim: impl Fn(&mut T) + Send + Sync + 'static) -> Self {
        Self { slim: Arc::new(slim), ..self }
    }

    /// Fills the cache until the tasks are dropped. Most controllers call
    /// `Context::watch` instead.
    pub fn start(
        &self,
        cluster: &Cluster,
        sources: &Sources,
        need: Need,
        on_change: impl Fn(Change<'_, T>) + Send + Sync + 'static,
    ) -> Vec<Task> {
        let on_change: Arc<OnChange<T>> = Arc::new(on_change);
        let check = FieldCheck::new(self, cluster, sources, need, &on_change);
        let start = |namespace: &str| {
            let feed = Feed::new(self.clone(), on_change.clone(), namespace, check.clone());
            let source = sources.register(self.watched.to_string(), need);
            watch::spawn(cluster, self.watched.clone(), source, feed)
        };
        Query::spread(&self.shape.namespaces).map(start).collect()
    }

    /// The type at the version that is being watched.
    pub fn resource(&self) -> Result<Arc<Resource>> {
        let resource = self.store.read().resource.clone();
        let resource = resource.or_else(|| self.uninstalled().and_then(|_| self.stand_in()));
        resource.ok_or_else(|| self.failure().unwrap_or_else(|| self.not_listed()))
    }

    /// The query for the CRD, if the cache is empty because that is gone.
    pub fn uninstalled(&self) -> Option<Query> {
        let is_uninstalled = self.store.read().parts.values().any(|part| part.is_uninstalled);
        let name = is_uninstalled.then(|| self.crd_name()).flatten()?;
        Some(Query::one(&Crd::resource(), "", &name))
    }

    fn stand_in(&self) -> Option<Arc<Resource>> {
        self.shape.crd.as_ref().map(|crd| crd.resource.clone())
    }

    fn crd_name(&self) -> Option<String> {
        let stand_in = self.stand_in()?;
        Some(self.store.read().resource.as_ref().unwrap_or(&stand_in).to_string())
    }

    /// Why the watch is failing, if it is. Reads still answer, from what was last seen, unless the
    /// CRD lacks an essential field.
    pub fn failure(&self) -> Option<Error> {
        let store = self.store.read();
        let failure = store.parts.values().find_map(|part| part.failure.clone());
        failure.or_else(|| store.comparison.failure(|it| it.at_least(Importance::Essential)))
    }

    /// Fails unless the CRD has this field of [`Cache::reads`], and all those below it.
    pub fn require(&self, path: &str) -> Result<()> {
        let store = self.store.read();
        self.known(&store, "")?;
        store.comparison.failure(|missing| missing.around(path)).map_or(Ok(()), Err)
    }

    /// Whether [`Cache::require`] fails.
    pub fn lacks(&self, path: &str) -> bool {
        self.require(path).is_err()
    }

    /// Answers no read until every part has been listed again.
    fn list_again(&self) {
        let mut store = self.store.write();
        store.parts.values_mut().for_each(|part| part.listed = false);
        store.relist.send_replace(());
    }

    /// Whether every first list is in.
    pub fn is_listed(&self) -> bool {
        self.known(&self.store.read(), "").is_ok()
    }

    /// `None` means absent as far as the cache knows; an unreadable object is an error.
    pub fn get(&self, name: &Name) -> Result<Option<Arc<T>>> {
        let store = self.store.read();
        self.known(&store, name.namespace())?;
        store.entries.get(name).map(|entry| entry.object.clone().map_err(|e| *e)).transpose()
    }

    /// The readable objects of a namespace, or of all if it is empty. See [`Cache::unreadable`].
    pub fn list(&self, namespace: &str) -> Result<Vec<Arc<T>>> {
        let store = self.store.read();
        self.known(&store, namespace)?;
        Ok(store.within(namespace).filter_map(|(_, entry)| entry.object.clone().ok()).collect())
    }

    /// The readable objects whose [`Object::index`] has this key.
    pub fn indexed(&self, key: &str) -> Result<Vec<Arc<T>>> {
        let store = self.store.read();
        self.known(&store, "")?;
        let from = store.index.range((Box::from(key), Name::new("", ""))..);
        let names = from.take_while(|(found, _)| **found == *key);
        Ok(names.filter_map(|(_, name)| store.entries.get(name)?.object.clone().ok()).collect())
    }

    /// The name of every object seen so far, readable or not.
    pub fn names(&self) -> Vec<Name> {
        self.store.read().entries.keys().cloned().collect()
    }

    /// The objects of a namespace, or of all, that are there but would not parse.
    pub fn unreadable(&self, namespace: &str) -> Vec<Name> {
        let store = self.store.read();
        let bad = store.within(namespace).filter(|(_, entry)| entry.object.is_err());
        bad.map(|(name, _)| name.clone()).collect()
    }

    fn known(&self, store: &Store<T>, namespace: &str) -> Result<()> {
        let covers = |name: &str| namespace.is_empty() || name.is_empty() || name == namespace;
        let mut parts = store.parts.iter().filter(|(name, _)| covers(name)).peekable();
        parts.peek().ok_or_else(|| self.not_listed())?;
        let is_uninstalled = store.parts.values().any(|part| part.is_uninstalled);
        match store.comparison.failure(|missing| missing.at_least(Importance::Essential)) {
            _ if is_uninstalled => {}
            Some(error) => return Err(error),
            None if matches!(store.comparison, Comparison::Pending(_)) => {
                return Err(self.not_listed());
            }
            None => {}
        }
        match parts.find(|(_, part)| !part.listed && !part.is_uninstalled) {
            Some((_, part)) => Err(part.failure.clone().unwrap_or_else(|| self.not_listed())),
            None => Ok(()),
        }
    }

    fn not_listed(&self) -> Error {
        Error::new("NotListed", format!("{} has not been listed there yet", self.watched))
    }
}

impl<T: Object> Store<T> {
    fn within(&self, namespace: &str) -> impl Iterator<Item = (&Name, &Entry<T>)> {
        let entries = match namespace {
            "" => self.entries.range::<Name, _>(..),
            _ => self.entries.range(Name::new(namespace, "")..),
        };
        entries.take_while(move |(name, _)| namespace.is_empty() || name.namespace() == namespace)
    }

    /// Sets or removes an entry, and returns the old one.
    fn put(&mut self, name: &Name, entry: Option<Entry<T>>) -> Option<Entry<T>> {
        let keys = |entry: &Option<Entry<T>>| {
            readable(entry).map(|object| object.index()).unwrap_or_default()
        };
        let after = keys(&entry);
        let old = match entry {
            Some(entry) => self.entries.insert(name.clone(), entry),
            None => self.entries.remove(name),
        };
        // Most changes leave the keys as they are, and each one costs a search of the whole index.
        let before = keys(&old);
        if before != after {
            for key in before {
                self.index.remove(&(key.into(), name.clone()));
            }
            self.index.extend(after.into_iter().map(|key| (key.into(), name.clone())));
        }
        old
    }
}

fn readable<T>(entry: &Option<Entry<T>>) -> Option<Arc<T>> {
    entry.as_ref()?.object.clone().ok()
}
