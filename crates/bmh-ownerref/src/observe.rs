//! Watches hosts, machines, Clusters and the guard, and makes the snapshot for one key from memory.

mod guard_watch;
mod moves;

use std::{collections::BTreeSet, sync::Arc};

use api_client::{Cache, Change, Need};
use api_types::{Category, Crd, Error, Kind, Name, OwnerRef, Partial, Query, Result};
use common::{Context, Mode, Scope};
use ownership::catalog::Catalog;
use parking_lot::Mutex;
use reader::Source;
use tokio::sync::OnceCell;

use self::guard_watch::GuardWatch;
use crate::{
    api::{
        CLUSTER_NAME, CLUSTERCTL, Cluster, Consumer, HOST_CRD, Host, Machine, MachineId, is_ours,
    },
    guard::Guard,
    key::Key,
    snapshot::{ClusterState, Family, Member, Move, Snapshot},
};

/// The machines of one `--consumer` kind.
struct Machines {
    consumer: Arc<Consumer>,
    cache: Cache<Machine>,
    crd: Cache<Crd>,
}

impl Machines {
    fn id(&self, name: Name) -> MachineId {
        MachineId { name, consumer: self.consumer.clone() }
    }

    fn keys(&self, names: impl IntoIterator<Item = Name>) -> impl Iterator<Item = Key> {
        names.into_iter().map(|name| Key::Machine(self.id(name)))
    }
}

struct Caches {
    hosts: Cache<Host>,
    machines: Vec<Machines>,
    clusters: Cache<Cluster>,
    host_crd: Cache<Partial>,
    /// In `uninstall`: the UIDs of the hosts on which a provider has set a reference meanwhile.
    kept_by_provider: Mutex<BTreeSet<String>>,
}

pub struct Observer {
    context: Context<Key>,
    scope: Scope,
    caches: Arc<Caches>,
    guard: GuardWatch,
    /// For the moves that `plan` foretells.
    catalog: OnceCell<Arc<Catalog>>,
}

impl Observer {
    pub fn start(context: Context<Key>, scope: Scope, consumers: Vec<Consumer>) -> Self {
        context.cluster.expect_crds(&[
            "metal3.io",
            "cluster.x-k8s.io",
            "infrastructure.cluster.x-k8s.io",
        ]);
        let namespaces = &scope.namespaces;
        let selector = scope.selector.clone();
        let slim = move |machine: &mut Machine| {
            machine.metadata.labels.retain(|label| label == CLUSTER_NAME || selector.reads(label));
        };
        let machines = |consumer: Consumer| Machines {
            cache: Cache::new(Kind::new(&consumer.group, &consumer.kind, &[]))
                .namespaces(namespaces)
                .metadata()
                .page_size(200)
                .may_be_uninstalled(&consumer.plural(), context.mode.uninstall_grace())
                .slim(slim.clone()),
            crd: Cache::new(Crd::resource()).named(&consumer.crd_name()),
            consumer: consumer.into(),
        };
        // A host carries its hardware inventory, so a page of them is large.
        let hosts = Cache::new(Host::kind())
            .namespaces(namespaces)
            .page_size(50)
            .may_be_uninstalled("baremetalhosts", context.mode.uninstall_grace());
        let caches = Arc::new(Caches {
            // `uninstall` goes by the hosts' metadata alone.
            hosts: if context.mode == Mode::Uninstall {
                hosts
            } else {
                hosts.reads(Host::fields())
            },
            machines: BTreeSet::from_iter(consumers).into_iter().map(machines).collect(),
            clusters: Cache::new(Cluster::kind()).namespaces(namespaces).reads(Cluster::fields()),
            host_crd: Cache::new(Crd::resource()).named(HOST_CRD).metadata(),
            kept_by_provider: Mutex::default(),
        });

        let all = caches.clone();
        if context.mode == Mode::Uninstall {
            context.follow(Need::Required, &caches.hosts, move |it| all.notice_provider(&it));
        } else {
            context.watch(&caches.hosts, move |change| all.after_host(&change));
        }
        for Machines { consumer, cache, .. } in &caches.machines {
            let consumer = consumer.clone();
            context.watch(cache, move |change| {
                let id = |name: &Name| MachineId { name: name.clone(), consumer: consumer.clone() };
                change.name().map(id).map(Key::Machine)
            });
        }
        let mut guard = GuardWatch::new(context.is_dry_run);
        // The rest only decides what may be added. Hosts are protected even while it is unreadable.
        if context.mode != Mode::Uninstall {
            let all = caches.clone();
            context.watch_as(Need::Expected, &caches.clusters, move |c| all.after_cluster(&c));
            context.watch_as(Need::Expected, &caches.host_crd, |_| [Key::Setup]);
            for Machines { crd, .. } in &caches.machines {
                let all = caches.clone();
                context.watch_as(Need::Expected, crd, move |_| all.keys());
            }
            let (all, queue) = (caches.clone(), context.queue.clone());
            guard.start(&context, &scope, move || {
                if queue.is_open() {
                    queue.extend(all.keys())
                }
            });
        }
        Self { context, scope, caches, guard, catalog: OnceCell::new() }
    }

    pub fn keys(&self) -> Vec<Key> {
        let mut keys = self.caches.keys();
        if self.context.mode == Mode::Plan {
            keys.extend(
                self.caches.hosts.names().iter().map(|it| Key::Move(it.namespace().into())),
            );
        }
        keys
    }

    pub async fn observe(&self, key: &Key) -> Result<Snapshot> {
        // Or a reference that only needs a new UID would come off, for want of a first list.
        self.context.sources.settled().await;
        Ok(match key {
            Key::Machine(id) => {
                self.family(key, id)?.map_or(Snapshot::Nothing, |it| Snapshot::Machine(it.into()))
            }
            Key::Host(name) => self.host(name)?,
            Key::Move(namespace) => self.foresee_move(namespace).await?,
            Key::Setup => self.setup(),
        })
    }

    fn setup(&self) -> Snapshot {
        let mut namespaces = self.scope.namespaces.clone();
        // `plan` is often run with no `-n`, beside a release that guards only where the hosts are.
        if self.context.mode == Mode::Plan && namespaces.is_empty() {
            namespaces.extend(self.caches.hosts.names().iter().map(|it| it.namespace().into()));
            namespaces.dedup();
        }
        Snapshot::Setup { guard: self.guard.worst_over(&namespaces), host_crd: self.host_crd() }
    }

    fn host(&self, name: &Name) -> Result<Snapshot> {
        let host = self.caches.hosts.get(name)?.filter(|it| self.caches.has_only_other_owners(it));
        let guard = || self.guard.over(Some(name.namespace()));
        Ok(match host {
            Some(host) if matches!(guard(), Guard::Effective { .. } | Guard::Loading(_)) => {
                Snapshot::OtherOwners(host, self.caches.hosts.resource()?)
            }
            _ => Snapshot::Nothing,
        })
    }

    fn host_crd(&self) -> Option<Arc<Partial>> {
        self.caches.host_crd.get(&Name::new("", HOST_CRD)).ok().flatten()
    }

    async fn foresee_move(&self, namespace: &str) -> Result<Snapshot> {
        // Without the label no host moves, and that has a warning of its own.
        let Some(crd) = self.host_crd().filter(|crd| crd.metadata.labels.contains(CLUSTERCTL))
        else {
            return Ok(Snapshot::Nothing);
        };
        let (source, caches) = (Source::from(&self.context.cluster), &self.caches);
        let catalog = self.catalog.get_or_try_init(|| source.catalog()).await?;
        let consumers: Vec<_> = caches.machines.iter().map(|kind| kind.consumer.clone()).collect();
        let (objects, is_exact) =
            moves::read(&source, catalog, namespace, &consumers, &crd.metadata.labels).await;
        let hosts = caches.hosts.list(namespace).unwrap_or_default();
        let keys: BTreeSet<_> = hosts.iter().flat_map(|host| caches.machines_of(host)).collect();
        let family = |key: &Key| match key {
            Key::Machine(id) => self.family(key, id).ok().flatten(),
            _ => None,
        };
        Ok(Snapshot::Move(Move {
            objects,
            is_exact,
            families: keys.iter().filter_map(family).collect(),
        }))
    }

    /// `None` if there is nothing to look after.
    fn family(&self, key: &Key, id: &MachineId) -> Result<Option<Family>> {
        let caches = &self.caches;
        let Some(kind) = caches.machines.iter().find(|kind| kind.consumer == id.consumer) else {
            return Ok(None);
        };
        // A missing CRD must not block `helm uninstall` where nothing would be stranded.
        let excused =
            |error: &Error| self.context.mode == Mode::Uninstall && error.is(Category::NotServed);
        let (machine, machine_type) = match kind.cache.get(&id.name) {
            Err(error) if excused(&error) => (None, None),
            found => (found?, Some(kind.cache.resource()?)),
        };
        let abandoned = machine.as_ref().map(|machine| &machine.metadata).filter(|meta| {
            meta.is_deleting() && !meta.has_finalizer(&id.consumer.provider_finalizer())
        });
        let abandoned_for = self.context.seen_for(key, abandoned.map(|meta| &meta.uid));

        let is_held = machine.as_ref().is_some_and(|machine| self.scope.holds(&machine.metadata));
        let mut hosts = match caches.hosts.indexed(&id.name.to_string()) {
            Err(error) if excused(&error) && !is_held => return Ok(None),
            hosts => hosts?,
        };
        hosts.retain(|host| host.consumer_like(id).is_some() || host.references(id).count() > 0);
        let member = |host: Arc<Host>| Member {
            dead: caches.dead_owners(&host, id),
            is_kept_by_provider: caches.kept_by_provider.lock().contains(&host.metadata.uid),
            host,
        };
        Ok(Some(Family {
            id: id.clone(),
            cluster: caches.cluster_of(machine.as_deref()),
            machine,
            machine_type,
            no_machines: kind.cache.uninstalled().map(common::Fact::absent),
            machine_crd: kind.crd.list("").unwrap_or_default().pop(),
            hosts: hosts.into_iter().map(member).collect(),
            host_type: caches.hosts.resource()?,
            no_hosts: caches.hosts.uninstalled().map(common::Fact::absent),
            guard: self.guard.over(Some(id.name.namespace())),
            abandoned_for,
        }))
    }
}

impl Caches {
    fn keys(&self) -> Vec<Key> {
        let mut keys = BTreeSet::from([Key::Setup]);
        for kind in &self.machines {
            keys.extend(kind.keys(kind.cache.names()));
        }
        for name in self.hosts.names() {
            match self.hosts.get(&name) {
                Ok(host) => keys.extend(host.iter().flat_map(|host| self.keys_of(host))),
                Err(_) => keys.extend([Key::Host(name)]),
            }
        }
        keys.into_iter().collect()
    }

    fn kind(&self, api_version: &str, kind: &str) -> Option<&Machines> {
        self.machines.iter().find(|machines| machines.consumer.is(api_version, kind))
    }

    /// The machines that a host names, as its consumer or as an owner.
    fn machines_of(&self, host: &Host) -> Vec<Key> {
        let consumer = host.spec.consumer_ref.iter().map(|c| (&*c.api_version, &*c.kind, &*c.name));
        let owners = host.metadata.owner_references.iter();
        let named = consumer.chain(owners.map(|o| (&*o.api_version, &*o.kind, &*o.name)));
        let key = |(api_version, kind, name)| {
            let name = Name::new(&host.metadata.namespace, name);
            Some(Key::Machine(self.kind(api_version, kind)?.id(name)))
        };
        named.filter_map(key).collect()
    }

    fn has_only_other_owners(&self, host: &Host) -> bool {
        let owners = &host.metadata.owner_references;
        !owners.is_empty() && owners.iter().all(|it| self.kind(&it.api_version, &it.kind).is_none())
    }

    fn keys_of(&self, host: &Host) -> Vec<Key> {
        let mut keys = self.machines_of(host);
        keys.extend(self.has_only_other_owners(host).then(|| Key::Host(host.metadata.key())));
        keys
    }

    fn notice_provider(&self, change: &Change<'_, Host>) {
        let Change::Object { old: Some(old), new: Some(new), .. } = change else { return };
        let has_one = |host: &Host| {
            !host
                .metadata
                .owner_references
                .iter()
                .all(|it| is_ours(it) || self.kind(&it.api_version, &it.kind).is_none())
        };
        if !has_one(old) && has_one(new) {
            self.kept_by_provider.lock().insert(new.metadata.uid.clone());
        }
    }

    fn after_host(&self, change: &Change<'_, Host>) -> Vec<Key> {
        // A change of the CRD's fields changes the hosts, but not their resource versions.
        if matches!(change, Change::Health) && self.hosts.is_listed() {
            return self.keys();
        }
        let mut keys: Vec<_> = change.objects().flat_map(|host| self.keys_of(host)).collect();
        if let Change::Object { name, old, new, .. } = change
            && (old.is_none() || new.is_none())
        {
            keys.push(Key::Host((*name).clone()));
        }
        keys
    }

    fn after_cluster(&self, change: &Change<'_, Cluster>) -> Vec<Key> {
        let Change::Object { name, old, new, .. } = change else { return self.keys() };
        // `None` may stand for unreadable, which counts as neither. The first list's end wakes all.
        if old.map(Cluster::is_paused) == new.map(Cluster::is_paused) || !self.clusters.is_listed()
        {
            return Vec::new();
        }
        let members = |kind: &Machines| -> Vec<Key> {
            let mut machines = kind.cache.list(name.namespace()).unwrap_or_default();
            machines.retain(|machine| machine.cluster().as_ref() == Some(name));
            kind.keys(machines.iter().map(|machine| machine.metadata.key())).collect()
        };
        self.machines.iter().flat_map(members).collect()
    }

    fn cluster_of(&self, machine: Option<&Machine>) -> ClusterState {
        let Some(name) = machine.and_then(Machine::cluster) else { return ClusterState::None };
        match self.clusters.get(&name).and_then(|found| Ok((found, self.clusters.resource()?))) {
            Ok((Some(cluster), _)) if cluster.is_paused() => ClusterState::Paused,
            Ok((_, of)) => ClusterState::Running(Query::one(&of, name.namespace(), name.name())),
            Err(error) => ClusterState::Unknown(error.message),
        }
    }

    /// A host's references to machines, but for `except`, that are known to be gone or going.
    fn dead_owners(&self, host: &Host, except: &MachineId) -> Vec<(OwnerRef, Query)> {
        let namespace = &host.metadata.namespace;
        let dead = |owner: &OwnerRef| {
            let cache = &self.kind(&owner.api_version, &owner.kind)?.cache;
            // The collector cannot follow a reference to a kind that is not installed.
            let cache = Some(cache).filter(|cache| cache.uninstalled().is_none())?;
            let machine = cache.get(&Name::new(namespace, &owner.name)).ok()?;
            let query = Query::one(&cache.resource().ok()?, namespace, &owner.name);
            let lives = machine.is_some_and(|machine| machine.lives_as(&owner.uid));
            (!lives).then(|| (owner.clone(), query))
        };
        let owners = host.metadata.owner_references.iter();
        owners.filter(|owner| !except.is_named_by(owner)).filter_map(dead).collect()
    }
}
