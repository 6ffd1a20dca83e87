//! A queue of keys: each once, never twice at a time, and fair between lanes.

use std::{
    collections::{BTreeSet, HashMap, VecDeque},
    sync::Arc,
    time::Duration,
};

use parking_lot::Mutex;
use tokio::{sync::Notify, time::Instant};

use super::Key;

/// A reconcile older than this is taken to hang: it then counts only against its own lane.
const SLOW: Duration = Duration::from_secs(1);
/// However many lanes hang, at most this many times `--concurrency` reconciles run.
const OVERDRAFT: usize = 16;
/// A longer wait is cut to this, so that no duration overflows the clock. The key then plans again.
const LONGEST_WAIT: Duration = Duration::from_secs(24 * 3600);

pub struct Queue<K>(Arc<Shared<K>>);

struct Shared<K> {
    state: Mutex<State<K>>,
    changed: Notify,
}

struct State<K> {
    is_open: bool,
    /// Keys to run, and since when. One that is running joins its lane when it finishes.
    wanted: HashMap<K, Instant>,
    lanes: HashMap<Box<str>, VecDeque<K>>,
    turns: VecDeque<Box<str>>,
    running: Vec<(K, Instant)>,
    due: HashMap<K, Instant>,
    timers: BTreeSet<(Instant, K)>,
}

impl<K> Default for State<K> {
    fn default() -> Self {
        let (wanted, lanes, turns, running, due, timers) = Default::default();
        Self { is_open: false, wanted, lanes, turns, running, due, timers }
    }
}

impl<K> Default for Queue<K> {
    fn default() -> Self {
        Self(Arc::new(Shared { state: Mutex::default(), changed: Notify::new() }))
    }
}

impl<K> Clone for Queue<K> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}

impl<K: Key> Queue<K> {
    pub fn add(&self, key: K) {
        self.change(|state| state.add(key));
    }

    pub fn extend(&self, keys: impl IntoIterator<Item = K>) {
        keys.into_iter().for_each(|key| self.add(key));
    }

    /// Runs now every key that waits for its back-off or its time to wake.
    pub(super) fn hasten(&self) {
        self.change(|state| {
            std::mem::take(&mut state.timers).into_iter().for_each(|(_, key)| state.add(key));
        });
    }

    pub fn is_open(&self) -> bool {
        self.0.state.lock().is_open
    }

    pub(super) fn open(&self) {
        self.change(|state| state.is_open = true);
    }

    /// Drops all that waits, and takes no more.
    pub(super) fn close(&self) {
        self.change(|state| {
            *state = State { running: std::mem::take(&mut state.running), ..State::default() };
        });
    }

    /// Waits for a key that may run now. The caller must [`finish`](Self::finish) it.
    pub(super) async fn next(&self, concurrency: usize) -> K {
        loop {
            let wake = match self.0.state.lock().take(concurrency) {
                Ok(key) => return key,
                Err(wake) => wake.unwrap_or_else(|| Instant::now() + LONGEST_WAIT),
            };
            let _ = tokio::time::timeout_at(wake, self.0.changed.notified()).await;
        }
    }

    pub(super) fn finish(&self, key: K, again_in: Option<Duration>) {
        self.change(|state| {
            state.running.retain(|(running, _)| *running != key);
            if state.wanted.contains_key(&key) {
                state.join_lane(key);
            } else if let Some(delay) = again_in.filter(|_| state.is_open) {
                let due = Instant::now() + delay.min(LONGEST_WAIT);
                state.due.insert(key.clone(), due);
                state.timers.insert((due, key));
            }
        });
    }

    /// Waits until no reconcile is running.
    pub(super) async fn drained(&self) {
        while !self.0.state.lock().running.is_empty() {
            self.0.changed.notified().await;
        }
    }

    /// How many keys wait, and the age of the oldest that waits or runs.
    pub(super) fn backlog(&self) -> (usize, Duration) {
        let state = self.0.state.lock();
        let oldest = state.wanted.values().chain(state.running.iter().map(|(_, at)| at)).min();
        (state.wanted.len(), oldest.map(Instant::elapsed).unwrap_or_default())
    }

    fn change(&self, change: impl FnOnce(&mut State<K>)) {
        change(&mut self.0.state.lock());
        self.0.changed.notify_one();
    }
}

impl<K: Key> State<K> {
    fn add(&mut self, key: K) {
        if !self.is_open || self.wanted.contains_key(&key) {
            return;
        }
        if let Some(due) = self.due.remove(&key) {
            self.timers.remove(&(due, key.clone()));
        }
        self.wanted.insert(key.clone(), Instant::now());
        if !self.running.iter().any(|(running, _)| *running == key) {
            self.join_lane(key);
        }
    }

    fn join_lane(&mut self, key: K) {
        if !self.lanes.contains_key(key.lane()) {
            self.turns.push_back(key.lane().into());
        }
        self.lanes.entry(key.lane().into()).or_default().push_back(key);
    }

    /// The next key, or else when to look again.
    fn take(&mut self, concurrency: usize) -> Result<K, Option<Instant>> {
        let now = Instant::now();
        while self.timers.first().is_some_and(|(due, _)| *due <= now) {
            self.timers.pop_first().into_iter().for_each(|(_, key)| self.add(key));
        }
        let next_timer = self.timers.first().map(|(due, _)| *due);
        let young = || self.running.iter().map(|(_, at)| *at + SLOW).filter(|slow| *slow > now);
        if young().count() >= concurrency || self.running.len() >= concurrency * OVERDRAFT {
            return Err(young().chain(next_timer).min());
        }
        let busy = |lane: &str| self.running.iter().filter(|(key, _)| key.lane() == lane).count();
        let turn = self.turns.iter().position(|lane| busy(lane) < concurrency);
        let lane = turn.and_then(|turn| self.turns.remove(turn)).ok_or(next_timer)?;
        let mut waiting = self.lanes.remove(&lane).unwrap_or_default();
        let key = waiting.pop_front().ok_or(Some(now))?;
        self.wanted.remove(&key);
        // Give back the room that a burst took, as it is worked off.
        if self.wanted.len() <= self.wanted.capacity() / 3 {
            self.wanted.shrink_to(64);
        }
        if waiting.len() <= waiting.capacity() / 3 {
            waiting.shrink_to(64);
        }
        if !waiting.is_empty() {
            self.lanes.insert(lane.clone(), waiting);
            self.turns.push_back(lane);
        }
        self.running.push((key.clone(), now));
        Ok(key)
    }
}

#[cfg(test)]
mod tests {
    use api_types::Name;

    use super::*;

    fn queue(keys: &[(&str, &str)]) -> Queue<Name> {
        let queue = Queue::default();
        queue.open();
        queue.extend(keys.iter().map(|(lane, name)| Name::new(lane, name)));
        queue
    }

    async fn next(queue: &Queue<Name>, concurrency: usize) -> Option<String> {
        let next = tokio::time::timeout(Duration::from_secs(60), queue.next(concurrency)).await;
        next.ok().map(|key| key.to_string())
    }

    #[tokio::test(start_paused = true)]
    async fn a_key_never_runs_twice_at_once_and_no_change_is_lost() {
        let (queue, key) = (queue(&[("a", "1"), ("a", "1")]), Name::new("a", "1"));
        assert_eq!(next(&queue, 4).await.unwrap(), "a/1");
        queue.add(key.clone());
        assert_eq!(next(&queue, 4).await, None);
        queue.finish(key.clone(), None);
        assert_eq!(next(&queue, 4).await.unwrap(), "a/1");
        queue.finish(key.clone(), Some(Duration::from_secs(90)));
        assert_eq!(next(&queue, 4).await, None);
        assert_eq!(next(&queue, 4).await.unwrap(), "a/1");
        queue.finish(key, Some(Duration::MAX));
        assert_eq!(next(&queue, 4).await, None);
    }

    #[tokio::test(start_paused = true)]
    async fn a_burst_keeps_its_order_and_gives_its_room_back() {
        let (queue, key) = (queue(&[]), |number: usize| Name::new("a", &number.to_string()));
        queue.extend((0..10_000).map(key));
        for number in 0..9_900 {
            assert_eq!(queue.next(1).await, key(number));
            queue.finish(key(number), None);
        }
        let state = queue.0.state.lock();
        assert!(state.wanted.capacity() < 1000 && state.lanes["a"].capacity() < 1000);
    }

    #[tokio::test(start_paused = true)]
    async fn a_hastened_key_runs_at_once_and_not_again() {
        let queue = queue(&[("a", "1")]);
        queue.finish(queue.next(1).await, Some(Duration::from_secs(90)));
        queue.hasten();
        assert_eq!(next(&queue, 1).await.unwrap(), "a/1");
        queue.finish(Name::new("a", "1"), None);
        assert_eq!(next(&queue, 1).await, None);
    }

    #[tokio::test(start_paused = true)]
    async fn a_lane_that_hangs_holds_up_no_other() {
        let queue = queue(&[("hung", "1"), ("hung", "2"), ("hung", "3")]);
        assert_eq!(next(&queue, 2).await.unwrap(), "hung/1");
        assert_eq!(next(&queue, 2).await.unwrap(), "hung/2");
        queue.add(Name::new("well", "1"));
        assert_eq!(next(&queue, 2).await.unwrap(), "well/1");
        assert_eq!(next(&queue, 2).await, None);
    }
}
