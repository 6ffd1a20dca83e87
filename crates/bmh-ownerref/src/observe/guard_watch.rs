//! Keeps the verdict on the guard, and its metric, up to date. Standbys do so too.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use common::{Cache, Context, Error, Need, Object, Result, Task, api::guard};
use parking_lot::Mutex;

use crate::{
    guard::{Binding, Guard, LABEL, Policy},
    key::Key,
    metrics::GUARD_EFFECTIVE,
};

/// An API server reloads its policies once a second.
const LOADING: Duration = Duration::from_secs(3);

struct Verdict {
    guard: Guard,
    /// When a guard that was missing came back.
    mended: Option<Instant>,
}

pub struct GuardWatch {
    verdict: Arc<Mutex<Verdict>>,
    tasks: Vec<Task>,
}

impl GuardWatch {
    pub fn new() -> Self {
        let guard = Guard::Unknown("it has not been listed yet".into());
        Self { verdict: Arc::new(Mutex::new(Verdict { guard, mended: None })), tasks: Vec::new() }
    }

    /// Calls `changed` after each new verdict.
    pub fn start(&mut self, context: &Context<Key>, changed: impl Fn() + Send + Sync + 'static) {
        GUARD_EFFECTIVE.set(0);
        let policies = Cache::<Policy>::new(guard::policies()).labels(LABEL);
        let bindings = Cache::<Binding>::new(guard::bindings()).labels(LABEL);
        let (verdict, caches) = (self.verdict.clone(), (policies.clone(), bindings.clone()));
        let update = Arc::new(move || {
            let guard = judge(&caches.0, &caches.1).unwrap_or_else(|e| Guard::Unknown(e.message));
            let mut verdict = verdict.lock();
            if verdict.guard != guard {
                GUARD_EFFECTIVE.set(guard.is_effective().into());
                if matches!(verdict.guard, Guard::Missing { .. }) {
                    verdict.mended = Some(Instant::now());
                }
                verdict.guard = guard;
                drop(verdict);
                changed();
            }
        });
        let (Context { cluster, sources, .. }, again) = (context, update.clone());
        self.tasks.extend(policies.start(cluster, sources, Need::Expected, move |_| update()));
        self.tasks.extend(bindings.start(cluster, sources, Need::Expected, move |_| again()));
    }

    pub fn now(&self) -> Guard {
        let verdict = self.verdict.lock();
        match verdict.mended.and_then(|mended| LOADING.checked_sub(mended.elapsed())) {
            Some(left) if verdict.guard.is_effective() => Guard::Loading(left),
            _ => verdict.guard.clone(),
        }
    }
}

fn judge(policies: &Cache<Policy>, bindings: &Cache<Binding>) -> Result<Guard> {
    Ok(Guard::judge(&current(policies)?, &current(bindings)?))
}

/// All of a cache's objects, unless it may be out of date or incomplete.
fn current<T: Object>(cache: &Cache<T>) -> Result<Vec<Arc<T>>> {
    let unreadable = |name| Error::new("Unreadable", format!("cannot parse {name}"));
    match cache.failure().or_else(|| cache.unreadable("").pop().map(unreadable)) {
        Some(error) => Err(error),
        None => cache.list(""),
    }
}
