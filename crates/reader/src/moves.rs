//! Reads what a `clusterctl move` of one namespace depends on.

use std::{
    collections::{BTreeSet, HashSet},
    sync::Arc,
};

use api_client::Item;
use api_types::{Error, Meta, Name, OwnerRef, Query, Resource, Result};
use futures::{FutureExt, StreamExt, stream};
use ownership::{
    builtin::is_event,
    catalog::{Catalog, Type},
    clusterctl::{self, BLOCK_MOVE, GROUP, NODE_REUSE, Object, PAUSED, Spec, Treatment},
    snapshot::Seen,
};
use serde::Deserialize;

use crate::{Source, filter::Filter};

const LISTS_AT_ONCE: usize = 4;

pub struct Site {
    pub objects: Vec<Object>,
    /// The lists that failed.
    pub unseen: Vec<Error>,
    /// The types of which `objects` has all.
    whole: HashSet<Arc<Resource>>,
}

/// What clusterctl makes of a type. `None` where a dump has not got its CRD.
pub fn treatment(ty: &Type) -> Option<Treatment> {
    let (resource, crd) = (ty.current(), ty.crd.as_ref().map(|crd| &crd.metadata.labels));
    (ty.has_known_versions() || resource.is_built_in()).then(|| Treatment::of_type(resource, crd))
}

/// The types that clusterctl sees, and those in scope whose objects it could leave behind.
pub fn types<'a>(catalog: &'a Catalog, filter: &Filter) -> Vec<(&'a Type, Treatment)> {
    let types =
        catalog.types().filter(|ty| ty.supports(&["list", "delete"]) && !is_event(ty.current()));
    let types = types.map(|ty| (ty, treatment(ty).unwrap_or(Treatment::Root)));
    let is_wanted = |(ty, treatment): &(&Type, Treatment)| {
        *treatment != Treatment::Unseen || ty.current().namespaced && filter.covers(ty.current())
    };
    types.filter(is_wanted).collect()
}

impl Site {
    /// Lists these types in the namespace, and reads the ClusterClasses that its Clusters use.
    pub async fn read(
        source: &Source,
        catalog: &Catalog,
        namespace: &str,
        types: Vec<(&Type, Treatment)>,
    ) -> Self {
        let mut site = Self { objects: Vec::new(), unseen: Vec::new(), whole: HashSet::new() };
        let all =
            types.iter().map(|(ty, treatment)| (Query::all(ty.current(), namespace), *treatment));
        site.list(source, catalog, all.collect()).await;

        let classes = site.objects.iter().filter_map(|object| object.spec.class.clone());
        let far: BTreeSet<_> = classes.filter(|class| class.namespace() != namespace).collect();
        let is_class =
            |ty: &Type| ty.current().group == GROUP && ty.current().kind == "ClusterClass";
        let queries = types.iter().filter(|(ty, _)| is_class(ty)).flat_map(|(ty, treatment)| {
            far.iter().map(|class| {
                (Query::one(ty.current(), class.namespace(), class.name()), *treatment)
            })
        });
        let queries = queries.collect();
        site.list(source, catalog, queries).await;

        // Of the types that serve one object, that which clusterctl sees counts.
        site.objects.sort_by_key(|object| {
            let rank = catalog.type_of(&object.seen.resource).map(Type::rank);
            (std::cmp::Reverse(object.treatment), rank)
        });
        let mut uids = HashSet::new();
        site.objects.retain(|object| uids.insert(object.seen.meta.uid.clone()));
        site.objects.sort_by_key(|it| (it.seen.resource.clone(), it.seen.meta.key()));
        site
    }

    async fn list(&mut self, source: &Source, catalog: &Catalog, queries: Vec<(Query, Treatment)>) {
        let lists =
            queries.iter().map(|(query, treatment)| list(source, query, *treatment).boxed());
        let lists: Vec<_> =
            stream::iter(Vec::from_iter(lists)).buffered(LISTS_AT_ONCE).collect().await;
        for ((query, _), list) in queries.iter().zip(lists) {
            let is_whole =
                list.is_ok() && query.name.is_none() && source.is_exhaustive(catalog, query);
            self.whole.extend(is_whole.then(|| query.resource.clone()));
            list.map_or_else(|error| self.unseen.push(error), |found| self.objects.extend(found));
        }
    }

    /// Whether every object of this type has been read.
    pub fn has_all(&self, resource: &Arc<Resource>) -> bool {
        self.whole.contains(resource)
    }

    /// Takes those owners to move that have not been read, and that `is_likely` accepts, and so too
    /// what has a host in use or in reserve. Returns how many they are.
    pub fn assume_owners(&mut self, catalog: &Catalog, is_likely: impl Fn(&Type) -> bool) -> usize {
        let mut uids: HashSet<_> = self.objects.iter().map(|it| &it.seen.meta.uid).collect();
        let mut owners = Vec::new();
        for Seen { meta, .. } in self.objects.iter().map(|object| &object.seen) {
            for reference @ OwnerRef { name, uid, .. } in &meta.owner_references {
                let ty = catalog.find(reference.group(), &reference.kind);
                let ty = ty.filter(|ty| !self.has_all(ty.current()) && is_likely(ty));
                if let Some(ty) = ty.filter(|_| uids.insert(uid)) {
                    let (name, namespace, uid) =
                        (name.clone(), meta.namespace.clone(), uid.clone());
                    let meta = Meta { name, namespace, uid, ..Meta::default() };
                    owners.push(Object::assumed(Seen { resource: ty.current().clone(), meta }));
                }
            }
        }
        let known = self.objects.len();
        self.objects.extend(owners);
        self.assume_claimants(catalog, is_likely);
        self.objects.len() - known
    }

    fn assume_claimants(&mut self, catalog: &Catalog, is_likely: impl Fn(&Type) -> bool) {
        let is_unread = |ty: &&Type| !self.has_all(ty.current()) && is_likely(ty);
        let pools = catalog.types().filter(is_unread).map(Type::current);
        let pools = Vec::from_iter(pools.filter_map(|it| Some((it, clusterctl::pool_prefix(it)?))));
        let mut claimants = BTreeSet::new();
        for Object { seen: Seen { meta, .. }, spec, .. } in &self.objects {
            let mut add = |resource: &Arc<Resource>, name: &str| {
                claimants.insert((resource.clone(), Name::new(&meta.namespace, name)));
            };
            match (&spec.consumer, meta.labels.get(NODE_REUSE)) {
                (Some(consumer), _) if spec.consumer_namespace == meta.namespace => {
                    let ty = catalog.find(consumer.group(), &consumer.kind).filter(is_unread);
                    ty.inspect(|ty| add(ty.current(), &consumer.name));
                }
                (None, Some(pool)) => {
                    for (resource, prefix) in &pools {
                        pool.strip_prefix(prefix).inspect(|name| add(resource, name));
                    }
                }
                _ => {}
            }
        }
        for Seen { resource, meta } in self.objects.iter().map(|object| &object.seen) {
            claimants.remove(&(resource.clone(), meta.key()));
        }
        self.objects.extend(claimants.into_iter().map(|(resource, name)| {
            let meta = placeholder(&resource, &name);
            Object::assumed(Seen { resource, meta })
        }));
    }
}

/// The metadata of an object that could not be read, and of which only the name is known.
pub fn placeholder(resource: &Resource, name: &Name) -> Meta {
    let (uid, namespace) = (format!("{resource} {name}"), name.namespace().into());
    Meta { uid, namespace, name: name.name().into(), ..Meta::default() }
}

/// The objects that a query finds, with as much of each as a move depends on.
pub async fn list(source: &Source, query: &Query, treatment: Treatment) -> Result<Vec<Object>> {
    #[derive(Deserialize)]
    struct Whole {
        #[serde(default)]
        spec: serde_json::Value,
    }
    let has_spec = clusterctl::reads_spec(&query.resource);
    let query = if has_spec { query.clone() } else { query.clone().metadata() };
    let mut objects = Vec::new();
    let add = |item: &Item| {
        let mut meta = item.meta()?;
        meta.annotations.retain(|key| [BLOCK_MOVE, PAUSED].contains(&key));
        let spec = match has_spec {
            true => Spec::new(&meta.namespace, &item.parse::<Whole>()?.spec),
            false => Spec::default(),
        };
        objects.push(Object::new(Seen { resource: query.resource.clone(), meta }, spec, treatment));
        Ok(())
    };
    source.each(&query, add).await.map(|()| objects)
}
