//! The connections to the guest clusters. Each has a task of its own, so none waits for another.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
    time::Duration,
};

use api_client::{Backoff, Cache, Change, Cluster, Need, Source, Sources, Task};
use api_types::{Category, Error, Name, Result};
use common::{Context, Mode};
use parking_lot::Mutex;
use tokio::{
    sync::{Notify, Semaphore},
    time::{sleep, timeout},
};

use crate::{
    api::{CONFIG_MAPS, ConfigMap, GUEST_NAMESPACE, HostedCluster, kubelet_configs},
    key::Key,
    kubeconfig::{self, Origin, Route},
    metrics::Counted,
    snapshot::Reach,
    twins::{Sighting, Sign, Twins},
};

/// Secrets are not watched, so a healthy guest's is read again after this many seconds.
const REFRESH: std::ops::Range<u64> = 600..900;
/// A start with hundreds of guests must not open as many connections to the management cluster.
const SECRET_READS: usize = 4;

#[derive(Clone)]
pub struct Guests {
    context: Context<Key>,
    route: Route,
    secret_reads: Arc<Semaphore>,
    pub twins: Arc<Twins>,
    all: Arc<Mutex<HashMap<Name, Guest>>>,
}

struct Guest {
    /// The HostedCluster's. A namesake is another guest.
    uid: String,
    origin: Origin,
    purpose: Purpose,
    line: Arc<Line>,
    /// The twin that its copies were last judged with.
    twin: Option<Name>,
    counted: Option<Counted>,
    _keeper: Task,
}

/// Why a guest's kubeconfig is read.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Purpose {
    Connect,
    /// Only to learn the guest's address, so that no twin works there in its place.
    Locate,
}

/// What a guest's task shares with the reconciles.
struct Line {
    /// `None` until the Secret has been read.
    link: Mutex<Option<Result<Link>>>,
    /// Asks for the Secret to be read again.
    doubt: Arc<Notify>,
    /// The last address that its kubeconfig was known to have.
    address: Mutex<Option<Sighting>>,
}

/// A connection made from one revision of the Secret, and the copies seen through it.
struct Link {
    revision: String,
    cluster: Cluster,
    copies: Cache<ConfigMap>,
    _watch: Vec<Task>,
}

impl Line {
    fn with_link<T>(&self, read: impl FnOnce(&Link) -> T) -> Option<T> {
        self.link.lock().as_ref()?.as_ref().ok().map(read)
    }

    fn names(&self) -> Vec<Name> {
        self.with_link(|link| link.copies.names()).unwrap_or_default()
    }

    fn reach(&self) -> Reach {
        match &*self.link.lock() {
            None => Reach::Connecting,
            Some(Err(error)) => Reach::NoKubeconfig(error.clone()),
            Some(Ok(link)) => match link.copies.failure() {
                Some(error) => Reach::Failing(error),
                None if link.copies.is_listed() => Reach::Connected,
                None => Reach::Connecting,
            },
        }
    }
}

impl Guests {
    pub fn new(context: &Context<Key>, route: Route) -> Self {
        let secret_reads = Arc::new(Semaphore::new(SECRET_READS));
        let queue = context.queue.clone();
        let twins = Twins::new(move |cluster| queue.add(Key::of(cluster)));
        let guests =
            Self { context: context.clone(), route, secret_reads, twins, all: Arc::default() };
        if context.mode == Mode::Run {
            context.spawn(guests.clone().hang_up_on_standby());
        }
        guests
    }

    /// A standby holds no tenant's credentials. Every key is queued when it leads again.
    async fn hang_up_on_standby(self) {
        loop {
            sleep(Duration::from_secs(5)).await;
            if !self.context.queue.is_open() {
                self.all.lock().clear();
            }
        }
    }

    /// Connects to the cluster's guest unless that is under way, and says how it is going.
    pub fn connect(&self, cluster: &HostedCluster, twin: Option<&Name>) -> Reach {
        self.with_guest(cluster, Purpose::Connect, |guest| {
            if guest.twin.as_ref() != twin {
                guest.twin = twin.cloned();
                let key = Key::of(&cluster.metadata.key());
                self.context
                    .queue
                    .extend(guest.line.names().iter().map(|it| key.with_copy(it.name())));
            }
            let reach = guest.line.reach();
            guest.counted = Some(Counted::new(&reach));
            reach
        })
    }

    /// Hangs up on the cluster's guest, but keeps track of its address.
    pub fn locate(&self, cluster: &HostedCluster) {
        self.with_guest(cluster, Purpose::Locate, |_| ());
    }

    fn with_guest<T>(
        &self,
        cluster: &HostedCluster,
        purpose: Purpose,
        then: impl FnOnce(&mut Guest) -> T,
    ) -> T {
        let (name, origin) = (cluster.metadata.key(), Origin::new(self.route, cluster));
        let is_outdated = |guest: &&Guest| {
            guest.uid != cluster.metadata.uid || guest.origin != origin || guest.purpose != purpose
        };
        let outdated = self.all.lock().get(&name).filter(is_outdated).map(|old| old.line.clone());
        // A twin must not get its turn while the Secret is read again.
        let address = outdated.and_then(|line| {
            self.disconnect(&name);
            line.address.lock().take()
        });
        let mut all = self.all.lock();
        then(all.entry(name).or_insert_with(|| self.start(cluster, origin, purpose, address)))
    }

    pub fn disconnect(&self, cluster: &Name) {
        let guest = self.all.lock().remove(cluster);
        // The copies' keys run once more, which drops their notes and grace periods.
        if let Some(guest) = guest {
            self.context.queue.extend(Key::of(cluster).and_copies(&guest.line.names()));
        }
    }

    /// The keys of a HostedCluster and of the copies in its guest.
    pub fn keys(&self, cluster: &Name) -> Vec<Key> {
        let copies = self.all.lock().get(cluster).map(|guest| guest.line.names());
        Key::of(cluster).and_copies(&copies.unwrap_or_default())
    }

    /// A copy as last seen, and the state of its guest. `None` where we know of no such copy.
    pub fn copy(&self, cluster: &HostedCluster, name: &str) -> Option<(Arc<ConfigMap>, Reach)> {
        let all = self.all.lock();
        let guest = all.get(&cluster.metadata.key())?;
        let copy = guest.line.with_link(|link| link.copies.get(&Name::new(GUEST_NAMESPACE, name)));
        (guest.uid == cluster.metadata.uid).then_some((copy?.ok()??, guest.line.reach()))
    }

    /// The connection for a delete.
    pub fn connection(&self, cluster: &Name) -> Result<Cluster> {
        let all = self.all.lock();
        let connection = all.get(cluster).and_then(|guest| {
            // An open watch outlives its credentials, so a delete may be the first to be turned
            // away. Its next try then finds the new ones.
            guest.line.doubt.notify_one();
            guest.line.with_link(|link| link.cluster.clone())
        });
        connection
            .ok_or_else(|| Error::new(Category::Unreachable, "the guest has been disconnected"))
    }

    fn start(
        &self,
        cluster: &HostedCluster,
        origin: Origin,
        purpose: Purpose,
        address: Option<Sighting>,
    ) -> Guest {
        let line = Arc::new(Line {
            link: Mutex::default(),
            doubt: Arc::default(),
            address: address.into(),
        });
        let key = Key::of(&cluster.metadata.key());
        // `plan` must not succeed without a guest. `run` reports it, and is ready all the same.
        let need = if self.context.mode == Mode::Run { Need::Optional } else { Need::Expected };
        let source = self.context.sources.register(format!("the kubeconfig of {key}"), need);
        let keeper = Keeper {
            context: self.context.clone(),
            secret_reads: self.secret_reads.clone(),
            twins: self.twins.clone(),
            origin: origin.clone(),
            purpose,
            line: line.clone(),
            key,
            need,
            source,
        };
        let (uid, _keeper) = (cluster.metadata.uid.clone(), Task::spawn(keeper.run()));
        Guest { uid, origin, purpose, line, twin: None, counted: None, _keeper }
    }
}

/// Keeps one guest's link made from the latest revision of its Secret.
struct Keeper {
    context: Context<Key>,
    secret_reads: Arc<Semaphore>,
    twins: Arc<Twins>,
    origin: Origin,
    purpose: Purpose,
    line: Arc<Line>,
    key: Key,
    need: Need,
    source: Source,
}

impl Keeper {
    async fn run(self) {
        let mut backoff = Backoff::new(Duration::from_millis(500), Duration::from_secs(120));
        loop {
            // Boxed, so that an idle guest does not carry a request's state around.
            let result = Box::pin(Task::contain(self.refresh())).await;
            match &result {
                Err(error) if self.purpose == Purpose::Connect => self.fail(error),
                _ => self.source.working(),
            }
            if result.is_ok() && !matches!(self.line.reach(), Reach::Failing(_)) {
                backoff.reset();
                let rest = Duration::from_secs(fastrand::u64(REFRESH));
                let _ = timeout(rest, self.line.doubt.notified()).await;
            }
            sleep(match result {
                Ok(()) => backoff.delay(),
                Err(error) => backoff.delay_after(&error),
            })
            .await;
        }
    }

    async fn refresh(&self) -> Result<()> {
        let home = &self.context.cluster;
        let secret = {
            let _turn = self.secret_reads.acquire().await;
            self.origin.read(home).await?
        };
        if self.line.with_link(|link| link.revision == secret.revision()) == Some(true) {
            return Ok(());
        }
        let config = self.origin.config_in(&secret)?;
        let address = Sign::Address(kubeconfig::address(&config));
        *self.line.address.lock() = Some(self.twins.sight(&self.key.cluster(), address));
        if self.purpose == Purpose::Connect {
            let link = self.watch(self.origin.connect(config, home)?, secret.revision());
            *self.line.link.lock() = Some(Ok(link));
        }
        Ok(())
    }

    fn watch(&self, cluster: Cluster, revision: &str) -> Link {
        let copies = Cache::new(CONFIG_MAPS.clone())
            .namespaces(&[GUEST_NAMESPACE.into()])
            .labels(&kubelet_configs())
            .metadata();
        let (queue, key, cache) = (self.context.queue.clone(), self.key.clone(), copies.clone());
        // What the last link saw may have gone by the time that this one has listed.
        let (doubt, earlier) = (self.line.doubt.clone(), self.line.names());
        let (twins, sightings) = (self.twins.clone(), Mutex::new(BTreeMap::new()));
        let on_change = move |change: Change<'_, ConfigMap>| match change {
            Change::Object { name, new, .. } => {
                let sight = |copy: &ConfigMap| {
                    twins.sight(&key.cluster(), Sign::Copy(copy.metadata.uid.clone()))
                };
                match new.filter(|copy| !copy.metadata.uid.is_empty()) {
                    Some(copy) => sightings.lock().insert(name.clone(), sight(copy)),
                    None => sightings.lock().remove(name),
                };
                queue.add(key.with_copy(name.name()));
            }
            Change::Health => {
                queue.extend(key.and_copies(&[cache.names(), earlier.clone()].concat()));
                cache.failure().into_iter().for_each(|_| doubt.notify_one());
            }
        };
        let sources = match self.need {
            Need::Optional => &Sources::default(),
            _ => &self.context.sources,
        };
        let _watch = copies.start(&cluster, sources, self.need, on_change);
        Link { revision: revision.into(), cluster, copies, _watch }
    }

    fn fail(&self, error: &Error) {
        self.source.failed(&error.clone().context(&self.key));
        // Credentials that were withdrawn or spoilt are given up. A failed read says nothing of them.
        if error.category == kubeconfig::UNREADABLE && self.line.reach() == Reach::Connected {
            return;
        }
        if self.need == Need::Optional {
            // From here on it counts as an unavailable guest, which has an alert of its own.
            self.source.working();
        }
        let keys = self.key.and_copies(&self.line.names());
        *self.line.link.lock() = Some(Err(error.clone()));
        self.context.queue.extend(keys);
    }
}
