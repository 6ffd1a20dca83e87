//! Feeds one watch into a cache.

use std::{sync::Arc, time::Duration};

use api_types::{Category, Meta, Name, Object, Query, Resource};

use super::{Cache, Change, Entry, FieldCheck, Part, readable};
use crate::{
    Item,
    watch::{Event, Sink},
};

pub(super) type OnChange<T> = dyn Fn(Change<'_, T>) + Send + Sync;

pub(super) struct Feed<T> {
    cache: Cache<T>,
    on_change: Arc<OnChange<T>>,
    namespace: String,
    check: Option<Arc<FieldCheck<T>>>,
    round: u32,
    /// Its entries, and the sum of their sizes.
    held: (usize, usize),
}

impl<T: Object> Feed<T> {
    pub(super) fn new(
        cache: Cache<T>,
        on_change: Arc<OnChange<T>>,
        namespace: &str,
        check: Option<Arc<FieldCheck<T>>>,
    ) -> Self {
        cache.store.write().parts.insert(namespace.into(), Part::default());
        Self { cache, on_change, namespace: namespace.into(), check, round: 0, held: (0, 0) }
    }

    fn apply(&mut self, item: &Item) {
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
        self.put(&name, Some(Entry { object, round: self.round, size: item.size() as u32 }), None);
    }

    fn put(&mut self, name: &Name, entry: Option<Entry<T>>, deleted: Option<&Meta>) {
        let new = readable(&entry);
        let weigh =
            |entry: &Option<Entry<T>>| entry.as_ref().map_or((0, 0), |it| (1, it.size as usize));
        let added = weigh(&entry);
        let old = self.cache.store.write().put(name, entry);
        let (removed, (objects, bytes), old) = (weigh(&old), self.held, readable(&old));
        self.held = (
            (objects + added.0).saturating_sub(removed.0),
            (bytes + added.1).saturating_sub(removed.1),
        );
        if let (Some(old), Some(new)) = (&old, &new)
            && old.meta().resource_version == new.meta().resource_version
        {
            return;
        }
        (self.on_change)(Change::Object {
            name,
            old: old.as_deref(),
            new: new.as_deref(),
            deleted,
        });
    }

    fn sweep(&mut self) {
        let store = self.cache.store.read();
        let missed = store.within(&self.namespace).filter(|(_, entry)| entry.round != self.round);
        let vanished: Vec<Name> = missed.map(|(name, _)| name.clone()).collect();
        drop(store);
        vanished.iter().for_each(|name| self.put(name, None, None));
    }

    fn clear(&mut self) {
        self.round = self.round.wrapping_add(1);
        self.sweep();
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
        self.check.iter().for_each(|check| check.follow(resource));
        let shape = &self.cache.shape;
        let query = Query::all(resource, &self.namespace).labels(&shape.labels);
        let query = if shape.metadata_only { query.metadata() } else { query };
        let page_size = shape.page_size.unwrap_or(query.page_size);
        Query { name: shape.name.clone(), page_size, ..query }
    }

    fn handle(&mut self, event: Event<'_>) {
        match event {
            Event::Listing => {
                self.round = self.round.wrapping_add(1);
                self.set_uninstalled(false);
            }
            Event::Applied(item) => self.apply(item),
            Event::Deleted(item) => {
                item.outline().iter().for_each(|m| self.put(&m.key(), None, Some(m)))
            }
            Event::Listed => {
                self.sweep();
                self.update(|part| {
                    part.listed = true;
                    true
                });
            }
            Event::Working => {
                self.check.iter().for_each(|check| check.watch_opened());
                self.update(|part| part.failure.take().is_some());
            }
            Event::Failed(error) => {
                let is_too_large = error.is(Category::TooLarge);
                self.update(|part| {
                    part.listed &= !is_too_large && !error.is(Category::NotServed);
                    part.failure
                        .replace(error.clone())
                        .is_none_or(|old| old.category != error.category)
                });
                if is_too_large {
                    self.clear();
                }
            }
        }
    }

    fn relists(&self) -> Option<tokio::sync::watch::Receiver<()>> {
        Some(self.cache.store.read().relist.subscribe())
    }

    fn held(&self) -> (usize, usize) {
        self.held
    }

    fn crd(&self) -> Option<(String, Duration)> {
        self.cache.crd_name().zip(self.cache.shape.crd.as_ref().map(|crd| crd.grace))
    }

    fn set_uninstalled(&mut self, is_uninstalled: bool) {
        if is_uninstalled {
            self.clear();
        }
        self.update(|part| {
            std::mem::replace(&mut part.is_uninstalled, is_uninstalled) != is_uninstalled
        });
    }
}

#[cfg(test)]
mod tests {
    use api_types::Error;
    use serde_json::{Value, json};

    use super::*;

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
        Feed::new(cache, Arc::new(|_| ()), "a", None)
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
        feed.handle(Event::Failed(&Error::new(Category::NotServed, "no CRD")));
        assert_eq!(found(&feed, "a", "none"), None, "a type that is not served");
    }

    #[test]
    fn a_cache_that_grows_too_large_is_emptied_and_knows_nothing() {
        let mut feed = feed();
        list(&mut feed, &[("rex", json!("kim")), ("tom", json!("kim"))]);
        assert_eq!(feed.held().0, 2);
        feed.handle(Event::Failed(&Error::new(Category::TooLarge, "too many")));
        assert_eq!((feed.held(), feed.cache.names()), ((0, 0), vec![]));
        assert!(feed.cache.get(&Name::new("a", "rex")).is_err());
    }

    #[test]
    fn an_uninstalled_type_has_no_objects_until_it_is_listed_again() {
        let (mut feed, rex) = (feed(), Name::new("a", "rex"));
        list(&mut feed, &[("rex", json!("kim"))]);
        feed.handle(Event::Failed(&Error::new(Category::NotServed, "no CRD")));
        feed.set_uninstalled(true);
        assert!(feed.cache.get(&rex).unwrap().is_none());
        feed.handle(Event::Listing);
        assert!(feed.cache.get(&rex).is_err());
    }

    #[test]
    fn only_a_delete_that_the_watch_delivers_is_a_seen_delete() {
        let (mut feed, gone) = (feed(), Arc::new(parking_lot::Mutex::new(Vec::new())));
        list(&mut feed, &[("rex", json!("kim")), ("tom", json!("kim"))]);
        let told = gone.clone();
        feed.on_change = Arc::new(move |change| {
            told.lock()
                .extend(change.name().map(|it| (it.to_string(), change.deleted().is_some())));
        });
        let rex = json!({"metadata": {"namespace": "a", "name": "rex"}});
        feed.handle(Event::Deleted(&Item::from(&rex)));
        list(&mut feed, &[]);
        assert_eq!(*gone.lock(), [("a/rex".into(), true), ("a/tom".into(), false)]);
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
