//! A watched copy of one type's objects. It may trigger a destructive write, never justify one.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use parking_lot::RwLock;

use super::{
    Cluster, Item, Need, Query, Sources,
    watch::{self, Event, Sink, Watched},
};
use crate::{Error, Name, Object, Resource, Result, Task};

/// What a cache tells its owner.
#[derive(Debug)]
pub enum Change<'a, T> {
    /// An object came, changed or went. An unreadable one is `None` too, so look it up.
    Object { name: &'a Name, old: Option<&'a T>, new: Option<&'a T> },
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
}

struct Store<T> {
    resource: Option<Arc<Resource>>,
    entries: BTreeMap<Name, Entry<T>>,
    index: BTreeSet<(Box<str>, Name)>,
    /// One per watched namespace, or one under the empty name for all.
    parts: BTreeMap<String, Part>,
}

#[derive(Default)]
struct Part {
    listed: bool,
    failure: Option<Error>,
}

struct Entry<T> {
    object: Result<Arc<T>, Box<Error>>,
    /// The list during or after which it was last seen.
    round: u32,
}

impl<T> Clone for Cache<T> {
    fn clone(&self) -> Self {
        let (watched, shape) = (self.watched.clone(), self.shape.clone());
        Self { watched, shape, slim: self.slim.clone(), store: self.store.clone() }
    }
}

impl<T: Object> Cache<T> {
    /// Takes a [`Kind`](crate::Kind) for a custom type, or a [`Resource`] for a built-in one.
    pub fn new(watched: impl Into<Watched>) -> Self {
        let (entries, index, parts) = Default::default();
        let store = Arc::new(RwLock::new(Store { resource: None, entries, index, parts }));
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

    /// Drops more than [`Object::slim`] does, where that depends on flags.
    #[must_use]
    pub fn slim(self, slim: impl Fn(&mut T) + Send + Sync + 'static) -> Self {
        Self { slim: Arc::new(slim), ..self }
    }

    /// Fills the cache until the tasks are dropped. Most controllers call
    /// [`Context::watch`](crate::Context::watch) instead.
    pub fn start(
        &self,
        cluster: &Cluster,
        sources: &Sources,
        need: Need,
        on_change: impl Fn(Change<'_, T>) + Send + Sync + 'static,
    ) -> Vec<Task> {
        let on_change: Arc<OnChange<T>> = Arc::new(on_change);
        let start = |namespace: &str| {
            self.store.write().parts.insert(namespace.into(), Part::default());
            let (cache, on_change) = (self.clone(), on_change.clone());
            let feed = Feed { cache, on_change, namespace: namespace.into(), round: 0 };
            let source = sources.register(self.watched.to_string(), need);
            watch::spawn(cluster, self.watched.clone(), source, feed)
        };
        Query::spread(&self.shape.namespaces).map(start).collect()
    }

    /// The type at the version that is being watched.
    pub fn resource(&self) -> Result<Arc<Resource>> {
        let resource = self.store.read().resource.clone();
        resource.ok_or_else(|| self.failure().unwrap_or_else(|| self.not_listed()))
    }

    /// Why the watch is failing, if it is. Reads still answer, from what was last seen.
    pub fn failure(&self) -> Option<Error> {
        self.store.read().parts.values().find_map(|part| part.failure.clone())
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
        match parts.find(|(_, part)| !part.listed) {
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

type OnChange<T> = dyn Fn(Change<'_, T>) + Send + Sync;

/// Feeds one watch into a cache.
struct Feed<T> {
    cache: Cache<T>,
    on_change: Arc<OnChange<T>>,
    namespace: String,
    round: u32,
}

impl<T: Object> Feed<T> {
    fn apply(&self, item: &Item) {
        let (name, object) = match item.parse::<T>() {
            Ok(mut object) => {
                object.slim();
                (self.cache.slim)(&mut object);
                (object.meta().key(), Ok(Arc::new(object)))
            }
            Err(error) => {
                let Ok(meta) = item.outline() else { return };
                let error = error.context(format!("{} {}", self.cache.watched, meta.key()));
                (meta.key(), Err(Box::new(error)))
            }
        };
        self.put(&name, Some(Entry { object, round: self.round }));
    }

    fn put(&self, name: &Name, entry: Option<Entry<T>>) {
        let new = readable(&entry);
        let old = readable(&self.cache.store.write().put(name, entry));
        if let (Some(old), Some(new)) = (&old, &new)
            && old.meta().resource_version == new.meta().resource_version
        {
            return;
        }
        (self.on_change)(Change::Object { name, old: old.as_deref(), new: new.as_deref() });
    }

    fn sweep(&self) {
        let store = self.cache.store.read();
        let missed = store.within(&self.namespace).filter(|(_, entry)| entry.round != self.round);
        let vanished: Vec<Name> = missed.map(|(name, _)| name.clone()).collect();
        drop(store);
        vanished.iter().for_each(|name| self.put(name, None));
    }

    fn update(&self, change: impl FnOnce(&mut Part) -> bool) {
        let changed = self.cache.store.write().parts.get_mut(&self.namespace).is_some_and(change);
        if changed {
            (self.on_change)(Change::Health);
        }
    }
}

impl<T: Object> Sink for Feed<T> {
    fn query(&mut self, resource: &Arc<Resource>) -> Query {
        self.cache.store.write().resource = Some(resource.clone());
        let shape = &self.cache.shape;
        let query = Query::all(resource, &self.namespace).labels(&shape.labels);
        let query = if shape.metadata_only { query.metadata() } else { query };
        let page_size = shape.page_size.unwrap_or(query.page_size);
        Query { name: shape.name.clone(), page_size, ..query }
    }

    fn handle(&mut self, event: Event<'_>) {
        match event {
            Event::Listing => self.round = self.round.wrapping_add(1),
            Event::Applied(item) => self.apply(item),
            Event::Deleted(item) => item.outline().iter().for_each(|m| self.put(&m.key(), None)),
            Event::Listed => {
                self.sweep();
                self.update(|part| {
                    part.listed = true;
                    true
                });
            }
            Event::Working => self.update(|part| part.failure.take().is_some()),
            Event::Failed(error) => self.update(|part| {
                part.listed &= error.category != Error::NOT_SERVED;
                part.failure.replace(error.clone()).is_none_or(|old| old.category != error.category)
            }),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;
    use crate::Meta;

    #[derive(serde::Deserialize)]
    struct Pet {
        metadata: Meta,
        keeper: String,
    }

    impl Object for Pet {
        fn meta(&self) -> &Meta {
            &self.metadata
        }

        fn index(&self) -> Vec<String> {
            vec![self.keeper.clone()]
        }
    }

    fn feed() -> Feed<Pet> {
        let cache = Cache::new(Resource::namespaced("zoo/v1", "Pet", "pets"));
        cache.store.write().parts.insert("a".into(), Part::default());
        Feed { cache, on_change: Arc::new(|_| ()), namespace: "a".into(), round: 0 }
    }

    fn list(feed: &mut Feed<Pet>, pets: &[(&str, Value)]) {
        feed.handle(Event::Listing);
        for (name, keeper) in pets {
            let pet = json!({"metadata": {"namespace": "a", "name": name}, "keeper": keeper});
            feed.handle(Event::Applied(&Item::from(&pet)));
        }
        feed.handle(Event::Listed);
    }

    #[test]
    fn not_knowing_is_not_absence() {
        let mut feed = feed();
        let found = |feed: &Feed<Pet>, namespace, name| {
            feed.cache.get(&Name::new(namespace, name)).map(|pet| pet.is_some()).ok()
        };
        assert_eq!(found(&feed, "a", "rex"), None, "before the first list");
        list(&mut feed, &[("rex", json!("kim")), ("bad", json!(7))]);
        assert_eq!(found(&feed, "a", "rex"), Some(true));
        assert_eq!(found(&feed, "a", "none"), Some(false));
        assert_eq!(found(&feed, "a", "bad"), None, "an object that will not parse");
        assert_eq!(found(&feed, "b", "rex"), None, "a namespace that is not watched");
        feed.handle(Event::Failed(&Error::new(Error::NOT_SERVED, "no CRD")));
        assert_eq!(found(&feed, "a", "none"), None, "a type that is not served");
    }

    #[test]
    fn a_relist_drops_what_vanished_and_moves_the_index() {
        let mut feed = feed();
        list(&mut feed, &[("rex", json!("kim")), ("tom", json!("kim"))]);
        assert_eq!(feed.cache.indexed("kim").unwrap().len(), 2);
        list(&mut feed, &[("tom", json!("kimberly"))]);
        assert_eq!(feed.cache.names(), [Name::new("a", "tom")]);
        assert_eq!(feed.cache.indexed("kim").unwrap().len(), 0);
        assert_eq!(feed.cache.indexed("kimberly").unwrap().len(), 1);
    }
}
