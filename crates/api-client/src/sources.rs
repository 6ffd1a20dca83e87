//! The state of every list and watch, which is what readiness means.

use std::{collections::BTreeMap, time::Duration};

use api_types::{Category, Error};
use tokio::{sync::watch, time::Instant};

/// How long a [`Need::Expected`] source may be silent before readiness stops waiting for it.
const PATIENCE: Duration = Duration::from_secs(5);

/// How much depends on a source.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Need {
    /// No work starts, and the process is not ready, without it.
    Required,
    /// Readiness waits for its first list, unless that fails or hangs. Work does not wait.
    Expected,
    /// Nothing waits for it. Its owner reports its failures.
    Optional,
}

#[derive(Debug)]
struct State {
    name: String,
    need: Need,
    listed: bool,
    /// Its CRD is gone, so work need not wait for a list.
    is_uninstalled: bool,
    failure: Option<Error>,
    heard: Instant,
    /// A CRD, and how many of the fields in use it lacks.
    missing_fields: Option<(String, usize)>,
}

impl State {
    fn is_pending(&self) -> bool {
        !self.listed && self.failure.is_none()
    }

    /// A type that the controller can do without need not be installed.
    fn is_failing(&self) -> bool {
        let counts = |error: &Error| self.need != Need::Expected || !error.is(Category::NotServed);
        self.failure.as_ref().is_some_and(counts)
    }
}

#[derive(Debug, Default)]
struct Table {
    next_id: u64,
    states: BTreeMap<u64, State>,
    /// Once ready, a type that comes later does not make the process unready.
    was_ready: bool,
}

#[derive(Debug, Clone, Default)]
pub struct Sources(watch::Sender<Table>);

impl Sources {
    pub fn register(&self, name: impl Into<String>, need: Need) -> Source {
        let name = name.into();
        let state = State {
            name,
            need,
            listed: false,
            is_uninstalled: false,
            failure: None,
            heard: Instant::now(),
            missing_fields: None,
        };
        let mut id = 0;
        self.0.send_modify(|table| {
            id = table.next_id;
            table.next_id += 1;
            table.states.insert(id, state);
        });
        Source { sources: self.clone(), id }
    }

    /// Why the process is not ready. Empty if it is.
    pub fn missing(&self) -> Vec<String> {
        let mut missing = Vec::new();
        self.0.send_if_modified(|table| {
            let awaited = |state: &&State| match state.need {
                Need::Required => !state.listed,
                Need::Expected => {
                    !table.was_ready && state.is_pending() && state.heard.elapsed() < PATIENCE
                }
                Need::Optional => false,
            };
            let why = |state: &State| match &state.failure {
                Some(error) => error.to_string(),
                None => format!("waiting for the first list of {}", state.name),
            };
            missing = table.states.values().filter(awaited).map(why).collect();
            table.was_ready |= missing.is_empty();
            false
        });
        missing
    }

    /// How many sources are failing, apart from optional types that are not installed.
    pub fn failing(&self) -> usize {
        self.0.borrow().states.values().filter(|state| state.is_failing()).count()
    }

    /// Each CRD that is compared with the fields in use, and how many of those it lacks.
    pub fn missing_fields(&self) -> Vec<(String, usize)> {
        self.0.borrow().states.values().filter_map(|state| state.missing_fields.clone()).collect()
    }

    /// What is failing now.
    pub fn failures(&self) -> Vec<(Need, Error)> {
        let failure = |state: &State| Some((state.need, state.failure.clone()?));
        self.0.borrow().states.values().filter_map(failure).collect()
    }

    /// Waits until every required source has its first list, or is uninstalled.
    pub async fn required(&self) {
        self.until(|state| state.need != Need::Required || state.listed || state.is_uninstalled)
            .await;
    }

    /// Waits until every source has either been listed or failed.
    pub async fn settled(&self) {
        self.until(|state| !state.is_pending()).await;
    }

    async fn until(&self, holds: fn(&State) -> bool) {
        // The channel cannot close while `self` holds its sender.
        let _ = self.0.subscribe().wait_for(|table| table.states.values().all(holds)).await;
    }
}

/// One entry in [`Sources`], removed when dropped.
#[derive(Debug)]
pub struct Source {
    sources: Sources,
    id: u64,
}

impl Source {
    /// A list is under way, and a page has come.
    pub fn progressed(&self) {
        self.update(|state| state.heard = Instant::now());
    }

    pub fn listed(&self) {
        self.update(|state| (state.listed, state.is_uninstalled) = (true, false));
    }

    pub(super) fn set_uninstalled(&self, is_uninstalled: bool) {
        self.update(|state| {
            if is_uninstalled && !state.is_uninstalled {
                tracing::info!("the CRD for {} is gone, so it has no objects", state.name);
            }
            state.is_uninstalled = is_uninstalled;
        });
    }

    pub(super) fn set_missing_fields(&self, crd: String, count: usize) {
        self.update(|state| state.missing_fields = Some((crd, count)));
    }

    /// All is well. Says so in the log if it was not.
    pub fn working(&self) {
        self.update(|state| {
            state.listed = true;
            if state.failure.take().is_some() && state.need != Need::Optional {
                tracing::info!("can read {} now", state.name);
            }
        });
    }

    /// Records a failure, and warns of it once.
    pub fn failed(&self, error: &Error) {
        self.update(|state| {
            state.listed &= !error.is(Category::NotServed);
            let before = state.failure.replace(error.clone());
            let is_new = before.is_none_or(|before| before.category != error.category);
            if is_new && state.need != Need::Optional {
                tracing::warn!(reason = error.category, "{error}");
            }
        });
    }

    fn update(&self, change: impl FnOnce(&mut State)) {
        self.sources
            .0
            .send_if_modified(|table| table.states.get_mut(&self.id).map(change).is_some());
    }
}

impl Drop for Source {
    fn drop(&mut self) {
        self.sources.0.send_modify(|table| drop(table.states.remove(&self.id)));
    }
}
