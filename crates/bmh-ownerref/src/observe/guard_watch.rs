//! Keeps track of the guard's policies and bindings, and of its metric. Standbys do so too.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use api_client::{Cache, Need, Task};
use api_types::{Error, Object, Result};
use common::{Context, Scope};
use ownership::guard;
use parking_lot::Mutex;

use crate::{
    guard::{Binding, Guard, LABEL, Policy},
    key::Key,
    metrics::GUARD_EFFECTIVE,
};

/// An API server reloads its policies once a second.
const LOADING: Duration = Duration::from_secs(3);

/// The labelled policies and bindings at one moment.
struct Objects {
    policies: Vec<Arc<Policy>>,
    bindings: Vec<Arc<Binding>>,
}

struct History {
    now: Result<Objects>,
    /// What an API server may still be applying, and when each was replaced. The latest is last.
    earlier: Vec<(Objects, Instant)>,
}

pub struct GuardWatch {
    history: Arc<Mutex<History>>,
    dry_run: bool,
    tasks: Vec<Task>,
}

impl GuardWatch {
    pub fn new(dry_run: bool) -> Self {
        let now = Err(Error::new("NotListed", "it has not been listed yet"));
        let history = Arc::new(Mutex::new(History { now, earlier: Vec::new() }));
        Self { history, dry_run, tasks: Vec::new() }
    }

    /// Calls `changed` whenever a verdict may have changed.
    pub fn start(
        &mut self,
        context: &Context<Key>,
        scope: &Scope,
        changed: impl Fn() + Send + Sync + 'static,
    ) {
        GUARD_EFFECTIVE.set(0);
        let policies = Cache::<Policy>::new(guard::policies()).labels(LABEL);
        let bindings = Cache::<Binding>::new(guard::bindings()).labels(LABEL);
        let (history, namespaces) = (self.history.clone(), scope.namespaces.clone());
        let caches = (policies.clone(), bindings.clone());
        let update = Arc::new(move || {
            let now = current(&caches.0)
                .and_then(|policies| Ok(Objects { policies, bindings: current(&caches.1)? }));
            let is_effective =
                |now: &Objects| each(&namespaces).all(|it| now.judge(it).is_effective());
            GUARD_EFFECTIVE.set(now.as_ref().is_ok_and(is_effective).into());
            let mut history = history.lock();
            let before = std::mem::replace(&mut history.now, now);
            history.earlier.retain(|(_, until)| until.elapsed() < LOADING);
            history.earlier.extend(before.map(|objects| (objects, Instant::now())));
            drop(history);
            changed();
        });
        let (Context { cluster, sources, .. }, again) = (context, update.clone());
        self.tasks.extend(policies.start(cluster, sources, Need::Expected, move |_| update()));
        self.tasks.extend(bindings.start(cluster, sources, Need::Expected, move |_| again()));
    }

    /// The verdict for a namespace, or for the whole cluster.
    pub fn over(&self, namespace: Option<&str>) -> Guard {
        let history = self.history.lock();
        let now = match &history.now {
            Ok(now) => now,
            Err(error) => return Guard::Unknown(error.message.clone()),
        };
        let loading = history.earlier.iter().rev().find_map(|(objects, until)| {
            LOADING
                .checked_sub(until.elapsed())
                .filter(|_| !objects.judge(namespace).is_effective())
        });
        match (now.judge(namespace), loading) {
            (Guard::Effective { .. }, Some(left)) => Guard::Loading(left),
            (guard, _) if self.dry_run => guard.in_dry_run(&now.bindings),
            (guard, _) => guard,
        }
    }

    /// The worst verdict for any of these namespaces. None means the whole cluster.
    pub fn worst_over(&self, namespaces: &[String]) -> Guard {
        let rank =
            |guard: &Guard| (!matches!(guard, Guard::Missing { .. }), *guard != Guard::DryRun);
        each(namespaces)
            .map(|namespace| self.over(namespace))
            .min_by_key(rank)
            .expect("there is always one")
    }
}

impl Objects {
    fn judge(&self, namespace: Option<&str>) -> Guard {
        Guard::judge(&self.policies, &self.bindings, namespace)
    }
}

/// Each of these namespaces or, if there is none, the whole cluster.
fn each(namespaces: &[String]) -> impl Iterator<Item = Option<&str>> {
    namespaces.iter().map(|it| Some(&**it)).chain(namespaces.is_empty().then_some(None))
}

/// All of a cache's objects, unless it may be out of date or incomplete.
fn current<T: Object>(cache: &Cache<T>) -> Result<Vec<Arc<T>>> {
    let unreadable = |name| Error::new("Unreadable", format!("cannot parse {name}"));
    match cache.failure().or_else(|| cache.unreadable("").pop().map(unreadable)) {
        Some(error) => Err(error),
        None => cache.list(""),
    }
}
