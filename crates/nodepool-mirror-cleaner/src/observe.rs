//! Watches the management cluster, and puts together what is known about one key.

use common::{Cache, Change, Context, Mode, Name, Object, Result, Scope, Target};
use jiff::Timestamp;

use crate::{
    api::{self, CONFIG_MAPS, ConfigMap, HostedCluster, NAMESPACES, Namespace, NodePool},
    guests::Guests,
    key::Key,
    kubeconfig::Route,
    plan,
    snapshot::{Copy, Site, Snapshot},
};

#[derive(Clone)]
pub struct Observer {
    context: Context<Key>,
    scope: Scope,
    clusters: Cache<HostedCluster>,
    pools: Cache<NodePool>,
    namespaces: Cache<Namespace>,
    sources: Cache<ConfigMap>,
    pub guests: Guests,
}

impl Observer {
    pub async fn start(context: Context<Key>, scope: &Scope, route: Route) -> Self {
        let within = &scope.namespaces;
        let observer = Self {
            // With its history and conditions, a HostedCluster is tens of kilobytes.
            clusters: Cache::new(api::kind("HostedCluster")).namespaces(within).page_size(50),
            pools: Cache::new(api::kind("NodePool")).namespaces(within),
            // Control planes come and go in namespaces that no flag could name beforehand.
            namespaces: Cache::new(NAMESPACES.clone()).metadata(),
            sources: Cache::new(CONFIG_MAPS.clone()).labels(&api::kubelet_configs()).metadata(),
            guests: Guests::new(&context, route),
            scope: scope.clone(),
            context,
        };
        observer.watch(&observer.clusters, Self::cluster_changed);
        observer.watch(&observer.pools, Self::pool_changed);
        observer.watch(&observer.namespaces, |this, name, _| this.keys_at(name.name()));
        observer.watch(&observer.sources, Self::source_changed);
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
            self.guests.disconnect(name);
            return Ok(Snapshot::Cluster(site, None));
        }
        let reach = self.guests.connect(&site.cluster);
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
        // Time in which we could not see the sources does not count towards the grace period.
        let is_away = !has_source && self.sources.failure().is_none();
        let copy = Copy {
            source_away_for: self.context.seen_for(key, is_away.then_some(&object.metadata.uid)),
            sources: self.sources.list(&home)?,
            pool: pool.transpose()?.flatten(),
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
            cluster,
        }))
    }

    fn watch<T: Object>(&self, cache: &Cache<T>, keys: Changed<T>) {
        let this = self.clone();
        self.context.watch(cache, move |change| match change {
            Change::Object { name, old, new, .. } => keys(&this, name, [old, new]),
            Change::Health => this.keys(),
        });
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
        homes.flat_map(|home| self.keys_at(&home)).chain(self.guests.keys(name)).collect()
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
