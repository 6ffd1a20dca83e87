//! `--max-uploads`. A request that finds no slot holds no worker: it is woken when one is free.

use std::{
    collections::BTreeSet,
    fmt,
    sync::{Arc, Weak},
};

use api_types::{Meta, Name};
use jiff::Timestamp;
use parking_lot::Mutex;

use crate::metrics::METRICS;

pub struct Slots {
    limit: usize,
    state: Mutex<State>,
    wake: Box<dyn Fn(Name) + Send + Sync>,
}

#[derive(Default)]
struct State {
    taken: usize,
    /// Oldest first.
    waiting: BTreeSet<(Option<Timestamp>, Name)>,
}

/// Room for one upload, until it is dropped.
#[derive(Default)]
pub struct Slot(Weak<Slots>);

impl Slots {
    pub fn new(limit: usize, wake: impl Fn(Name) + Send + Sync + 'static) -> Arc<Self> {
        Arc::new(Self { limit, state: Mutex::default(), wake: Box::new(wake) })
    }

    /// A slot, or a place in the line.
    pub fn take(self: &Arc<Self>, request: &Meta) -> Option<Arc<Slot>> {
        let (mut state, place) = (self.state.lock(), (request.creation_timestamp, request.key()));
        if state.taken >= self.limit {
            state.waiting.insert(place);
            return None;
        }
        state.waiting.remove(&place);
        Some(self.issue(&mut state))
    }

    /// A slot for an upload that is running already, over the limit if need be.
    pub fn seize(self: &Arc<Self>) -> Arc<Slot> {
        self.issue(&mut self.state.lock())
    }

    /// Wakes the next in line if there is room. Every reconcile ends with this, since the request
    /// that was woken last may no longer have wanted a slot.
    pub fn pass_on(&self) {
        let mut state = self.state.lock();
        if state.taken < self.limit
            && let Some((_, name)) = state.waiting.pop_first()
        {
            (self.wake)(name);
        }
    }

    fn issue(self: &Arc<Self>, state: &mut State) -> Arc<Slot> {
        state.taken += 1;
        METRICS.slots_taken.inc();
        Arc::new(Slot(Arc::downgrade(self)))
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        if let Some(slots) = self.0.upgrade() {
            slots.state.lock().taken -= 1;
            METRICS.slots_taken.dec();
            slots.pass_on();
        }
    }
}

impl fmt::Debug for Slot {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Slot")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_freed_slot_wakes_the_oldest_and_is_passed_on_if_unwanted() {
        let woken = Arc::new(Mutex::new(Vec::new()));
        let log = woken.clone();
        let slots = Slots::new(1, move |name| log.lock().push(name.to_string()));
        let take = |name: &str, second| {
            let creation_timestamp = Timestamp::from_second(second).ok();
            slots.take(&Meta { name: name.into(), creation_timestamp, ..Meta::default() })
        };
        let first = take("first", 1).unwrap();
        assert!(take("a-young", 3).is_none() && take("b-old", 2).is_none());
        let adopted = slots.seize();
        drop(first);
        assert!(woken.lock().is_empty(), "an adopted upload counts");
        drop(adopted);
        assert_eq!(*woken.lock(), ["b-old"]);
        slots.pass_on();
        assert_eq!(*woken.lock(), ["b-old", "a-young"]);
    }
}
