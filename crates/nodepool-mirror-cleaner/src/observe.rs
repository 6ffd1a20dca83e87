//! Watches the management cluster, and puts together what is known about one key.

use std::{collections::BTreeSet, sync::Arc};

use api_client::{Cache, Change, Need};
use api_types::{Name, Object, Result, Target};
use common::{Context, Mode, Scope};
use jiff::Timestamp;

use crate::{
    api::{self, CONFIG_MAPS, ConfigMap, HostedCluster, NAMESPACES, Namespace, NodePool},
    guests::Guests,
    key::Key,
    kubeconfig::Route,
    plan::{self, Settings},
    seen_deletes::{Part, SeenDeletes, may_predate},
    snapshot::{Absence, Copy, Site, Snapshot},
};

#[derive(Clone)]
pub struct Observer {
    context: Context<Key>,
    scope: Scope,
    clusters: Cache<HostedCluster>,
    pools: Cache<NodePool>,
    namespaces: Cache<Namespace>,
    sources: Cache<ConfigMap>,
    seen_deletes: Arc<SeenDeletes>,
    pub guests: Guests,
}

impl Observer {
    pub async fn start(context: Context<Key>, settings: &Settings, route: Route) -> Self {
        let within = &settings.scope.namespaces;
        let observer = Self {
            // With its history and conditions, a HostedCluster is tens of kilobytes.
            clusters: Cache::new(api::kind("HostedCluster"))
                .namespaces(within)
                .page_size(50)
                .reads(HostedCluster::fields(route)),
            pools: Cache::new(api::kind("NodePool")).namespaces(within).reads(NodePool::fields()),
            // Control planes come and go in namespaces that no flag could name beforehand.
            namespaces: Cache::new(NAMESPACES.clone()).metadata(),
            sources: Cache::new(CONFIG_MAPS.clone()).labels(&api::kubelet_configs()).metadata(),
            guests: Guests::new(&context, route),
            seen_deletes: SeenDeletes::new(settings.grace).into(),
            scope: settings.scope.clone(),
            context,
        };
        observer.watch(&observer.clusters, |_, _| {}, Self::cluster_changed);
        observer.watch(&observer.pools, Self::remember_pool, Self::pool_changed);
        observer.watch(&observer.namespaces, |_, _| {}, |this, name, _| this.keys_at(name.name()));
        observer.watch(&observer.sources, Self::remember_source, Self::source_changed);
        if observer.context.mode == Mode::Plan {
            // `plan` asks for the keys only once, so the guests must be connected by then.
            // A snapshot that fails here fails again there, and is reported.
            observer.context.sources.settled().await;
            observer.keys().iter().for_each(|key| drop(observer.observe(key)));
        }
        observer
    }

    pub fn keys(&self) -> Vec<Key> {
        self.clusters.names().iter().flat_map(|cluster| self.guests.keys(cluster)).collect()
    }

    pub fn observe(&self, key: &Key) -> Result<Snapshot> {
        let snapshot = match key.copy() {
            None => self.cluster(&key.cluster()),
            Some(copy) => self.copy(key, copy),
        };
        if !matches!(snapshot, Ok(Snapshot::Copy(..))) {
            self.context.restart_grace(key);
        }
        snapshot
    }

    /// Also connects to the guest or hangs up, as the HostedCluster's state asks.
    fn cluster(&self, name: &Name) -> Result<Snapshot> {
        let Some(site) = self.site(name)? else {
            self.guests.disconnect(name);
            return Ok(Snapshot::Nothing);
        };
        if plan::hold(&self.scope, &site, Timestamp::now()).is_some() {
            match self.scope.selector.matches(&site.cluster.metadata.labels) {
                true => self.guests.locate(&site.cluster),
                false => self.guests.disconnect(name),
            }
            return Ok(Snapshot::Cluster(site, None));
        }
        let reach = self.guests.connect(&site.cluster, site.twin.as_ref());
        Ok(Snapshot::Cluster(site, Some(reach)))
    }

    fn copy(&self, key: &Key, name: &str) -> Result<Snapshot> {
        let Some(site) = self.site(&key.cluster())? else { return Ok(Snapshot::Nothing) };
        let Some((object, reach)) = self.guests.copy(&site.cluster, name) else {
            return Ok(Snapshot::Nothing);
        };
        let home = site.cluster.control_plane_namespace();
        let has_source = self.sources.get(&Name::new(&home, name))?.is_some();
        let pool = object.pool().filter(|_| !has_source);
        let pool = pool.map(|pool| self.pools.get(&Name::new(site.target.name.namespace(), pool)));
        let (pool, cluster) = (pool.transpose()?.flatten(), &site.cluster.metadata);

        // Time in which a watch was failing, or a twin was there, counts towards no grace period.
        let lacks_source = !has_source && self.sources.failure().is_none() && site.twin.is_none();
        let lacks_pool = lacks_source
            && self.pools.failure().is_none()
            && pool.as_ref().is_none_or(|pool| !pool.may_belong_to(&cluster.name));
        let parts =
            [Part::Source(name.into()), Part::Pool(object.pool().unwrap_or_default().into())];
        let absent =
            parts.iter().zip([lacks_source, lacks_pool]).filter(|(_, is_absent)| *is_absent);
        let states = absent.map(|(part, _)| (&cluster.uid, &object.metadata.uid, part));
        let mut lasted = self.context.seen_each_for(key, states).into_iter();
        let [source_absence, pool_absence] = parts.map(|part| Absence {
            was_seen_deleted: self.seen_deletes.has(&cluster.uid, part),
            lasted: lasted.next().unwrap_or_default(),
        });
        let copy = Copy {
            source_absence,
            sources: self.sources.list(&home)?,
            pool,
            pool_absence,
            pools: self.pools.resource()?,
            object,
            reach,
        };
        Ok(Snapshot::Copy(site, copy))
    }

    fn site(&self, name: &Name) -> Result<Option<Site>> {
        let Some(cluster) = self.clusters.get(name)? else { return Ok(None) };
        let home = cluster.control_plane_namespace();
        let claimants = self.clusters.indexed(&home)?;
        Ok(Some(Site {
            target: Target::new(&self.clusters.resource()?, &cluster.metadata),
            control_plane: self.namespaces.get(&Name::new("", &home))?,
            rival: claimants.iter().map(|other| other.metadata.key()).find(|other| other != name),
            twin: self.twins(&cluster).into_iter().find(|twin| {
                let twin = self.clusters.get(twin);
                !matches!(twin, Ok(Some(twin)) if twin.is_ignored_copy_of(&cluster))
            }),
            cluster,
        }))
    }

    /// The other HostedClusters that have this one's `clusterID`, or lead to its guest.
    fn twins(&self, cluster: &HostedCluster) -> BTreeSet<Name> {
        let name = cluster.metadata.key();
        let same_id = cluster.id_key().and_then(|id| self.clusters.indexed(&id).ok());
        let same_id = same_id.iter().flatten().map(|other| other.metadata.key());
        same_id.chain(self.guests.twins.of(&name)).filter(|other| *other != name).collect()
    }

    /// A standby also calls `remember`, so that it knows of the deletes when it takes over.
    fn watch<T: Object>(
        &self,
        cache: &Cache<T>,
        remember: fn(&Self, &Change<'_, T>),
        keys: Changed<T>,
    ) {
        let this = self.clone();
        self.context.follow(Need::Required, cache, move |change| {
            remember(&this, &change);
            if this.context.queue.is_open() {
                this.context.queue.extend(match change {
                    Change::Object { name, old, new, .. } => keys(&this, name, [old, new]),
                    Change::Health => this.keys(),
                });
            }
        });
    }

    fn remember_pool(&self, change: &Change<'_, NodePool>) {
        for pool in change.objects() {
            let cluster = Name::new(&pool.metadata.namespace, &pool.spec.cluster_name);
            if let Ok(Some(cluster)) = self.clusters.get(&cluster) {
                self.remember(&cluster, Part::Pool(pool.metadata.name.clone()), change);
            }
        }
    }

    fn remember_source(&self, change: &Change<'_, ConfigMap>) {
        let Some(name) = change.name() else { return };
        for cluster in self.clusters.indexed(name.namespace()).unwrap_or_default() {
            self.remember(&cluster, Part::Source(name.name().into()), change);
        }
    }

    fn remember<T: Object>(&self, cluster: &HostedCluster, part: Part, change: &Change<'_, T>) {
        match change.deleted().filter(|it| !may_predate(it, &cluster.metadata)) {
            Some(_) => self.seen_deletes.record(&cluster.metadata.uid, part),
            None => self.seen_deletes.forget(&cluster.metadata.uid, part),
        }
    }

    // Both kinds' status changes often. Passing that on would cut a failing key's back-off short.

    fn cluster_changed(&self, name: &Name, change: [Option<&HostedCluster>; 2]) -> Vec<Key> {
        let [old, new] = change.map(|cluster| {
            let HostedCluster { metadata: meta, spec, status } = cluster?;
            Some((&meta.uid, meta.is_deleting(), &meta.labels, &meta.annotations, spec, status))
        });
        if old.is_some() && old == new {
            return Vec::new();
        }
        let homes = change.into_iter().flatten().map(HostedCluster::control_plane_namespace);
        let twins = change.into_iter().flatten().flat_map(|cluster| self.twins(cluster));
        let own = twins.chain([name.clone()]).flat_map(|cluster| self.guests.keys(&cluster));
        homes.flat_map(|home| self.keys_at(&home)).chain(own).collect()
    }

    fn pool_changed(&self, name: &Name, change: [Option<&NodePool>; 2]) -> Vec<Key> {
        let [old, new] = change.map(|pool| pool.map(|pool| &pool.spec.cluster_name));
        let clusters = [old, new].into_iter().flatten().filter(|_| old != new);
        clusters
            .flat_map(|cluster| self.guests.keys(&Name::new(name.namespace(), cluster)))
            .collect()
    }

    fn source_changed(&self, name: &Name, _: [Option<&ConfigMap>; 2]) -> Vec<Key> {
        let keys = self.keys_at(name.namespace());
        // A source can come and go between two reconciles, and has then not stayed away.
        let its_copies = keys.iter().filter(|key| key.copy() == Some(name.name()));
        its_copies.for_each(|key| self.context.restart_grace(key));
        keys
    }

    /// The keys of the HostedCluster whose control plane is in this namespace.
    fn keys_at(&self, namespace: &str) -> Vec<Key> {
        let clusters = self.clusters.indexed(namespace).unwrap_or_default();
        clusters.iter().flat_map(|cluster| self.guests.keys(&cluster.metadata.key())).collect()
    }
}

/// The keys that an object concerns, given its name and its state before and after.
type Changed<T> = fn(&Observer, &Name, [Option<&T>; 2]) -> Vec<Key>;
