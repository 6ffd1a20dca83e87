//! What a controller is given when it starts.

use std::{
    collections::HashMap,
    hash::{DefaultHasher, Hash, Hasher},
    sync::Arc,
    time::Duration,
};

use api_client::{Cache, Change, Cluster, Need, Source, Sources, Task};
use api_types::{Error, Object};
use parking_lot::Mutex;
use tokio::time::Instant;

use super::{About, Key, Queue};
use crate::{Scope, ScopeArgs, write::WritePermit};

/// The command that the controller was started for.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    Run,
    Plan,
    Uninstall,
}

impl Mode {
    /// How long to wait for a CRD to come back. One that is forced out past its finalizer leaves its
    /// objects stored, and they return with it.
    pub fn uninstall_grace(self) -> Duration {
        Duration::from_secs(if self == Self::Run { 10 } else { 0 })
    }
}

type FirstSeen<K> = HashMap<K, Vec<(u64, Instant)>>;

#[derive(Clone)]
pub struct Context<K> {
    pub mode: Mode,
    /// Whether no write will be stored, as in `plan` and under `--dry-run`.
    pub is_dry_run: bool,
    pub cluster: Cluster,
    /// Drops keys while this process is not working; [`Controller::keys`](super::Controller::keys)
    /// makes up for that.
    pub queue: Queue<K>,
    pub sources: Sources,
    pub(super) permit: WritePermit,
    pub(super) about: About,
    pub(super) release: String,
    first_seen: Arc<Mutex<FirstSeen<K>>>,
    tasks: Arc<Mutex<Vec<Task>>>,
    obstacles: Arc<Mutex<Vec<Source>>>,
}

impl<K: Key> Context<K> {
    pub(super) fn new(
        about: About,
        mode: Mode,
        is_dry_run: bool,
        cluster: Cluster,
        release: &str,
        permit: WritePermit,
    ) -> Self {
        let (queue, sources, first_seen, tasks, obstacles) = Default::default();
        let release = release.into();
        Self {
            mode,
            is_dry_run,
            cluster,
            queue,
            sources,
            permit,
            about,
            release,
            first_seen,
            tasks,
            obstacles,
        }
    }

    pub fn release(&self) -> &str {
        &self.release
    }

    /// This release's scope.
    pub fn scope(&self, args: ScopeArgs) -> Scope {
        Scope::new(self.about.name, &self.release, args)
    }

    /// For background work that a standby should not do. Writes are guarded without it.
    pub fn is_leader(&self) -> bool {
        self.permit.is_open()
    }

    /// Whether this process leads, and has its first lists.
    pub fn is_working(&self) -> bool {
        self.is_leader() && self.queue.is_open()
    }

    /// Logs something that would keep `run` from working, whatever the keys are. `plan` then prints
    /// what it can, and exits with an error.
    pub fn fail_plan(&self, error: &Error) {
        let source = self.sources.register(error.category, Need::Expected);
        source.failed(error);
        self.obstacles.lock().push(source);
    }

    /// Fills a cache that the controller cannot work without, and queues the keys that each
    /// change concerns.
    pub fn watch<T: Object, I: IntoIterator<Item = K>>(
        &self,
        cache: &Cache<T>,
        keys: impl Fn(Change<'_, T>) -> I + Send + Sync + 'static,
    ) {
        self.watch_as(Need::Required, cache, keys);
    }

    pub fn watch_as<T: Object, I: IntoIterator<Item = K>>(
        &self,
        need: Need,
        cache: &Cache<T>,
        keys: impl Fn(Change<'_, T>) -> I + Send + Sync + 'static,
    ) {
        let queue = self.queue.clone();
        self.follow(need, cache, move |change| {
            if queue.is_open() {
                queue.extend(keys(change));
            }
        });
    }

    /// Fills a cache, and tells of each change even while this process is not working.
    pub fn follow<T: Object>(
        &self,
        need: Need,
        cache: &Cache<T>,
        tell: impl Fn(Change<'_, T>) + Send + Sync + 'static,
    ) {
        let (queue, watched) = (self.queue.clone(), cache.clone());
        let on_change = move |change: Change<'_, T>| {
            // Any key may have failed for want of this cache, and backed off for minutes.
            if matches!(change, Change::Health)
                && (watched.failure().is_none() || watched.uninstalled().is_some())
            {
                queue.hasten();
            }
            tell(change);
        };
        self.tasks.lock().extend(cache.start(&self.cluster, &self.sources, need, on_change));
    }

    /// Runs background work for the life of the process.
    pub fn spawn(&self, work: impl Future<Output = ()> + Send + 'static) {
        self.tasks.lock().push(Task::spawn(work));
    }

    /// For how long this key has been seen in `state`, for grace periods. Put the UID into the
    /// state. Another state, `None`, a restart or a change of leader starts the count again.
    pub fn seen_for(&self, key: &K, state: Option<impl Hash>) -> Duration {
        self.seen_each_for(key, state).pop().unwrap_or_default()
    }

    /// Starts the count of [`Context::seen_for`] again.
    pub fn restart_grace(&self, key: &K) {
        self.first_seen.lock().remove(key);
    }

    /// [`Context::seen_for`] for several states at once. Those not named are forgotten.
    pub fn seen_each_for(
        &self,
        key: &K,
        states: impl IntoIterator<Item = impl Hash>,
    ) -> Vec<Duration> {
        let (mut first_seen, now) = (self.first_seen.lock(), Instant::now());
        let before = first_seen.remove(key).unwrap_or_default();
        let since = |state| {
            let state = fingerprint(state);
            before.iter().copied().find(|(old, _)| *old == state).unwrap_or((state, now))
        };
        let states: Vec<_> = states.into_iter().map(since).collect();
        let ages = states.iter().map(|(_, since)| now - *since).collect();
        if !states.is_empty() {
            first_seen.insert(key.clone(), states);
        }
        ages
    }

    /// A standby does not look, so what it saw as the leader may have come and gone since.
    pub(super) fn forget_states(&self) {
        self.first_seen.lock().clear();
    }
}

pub(super) fn fingerprint(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}
