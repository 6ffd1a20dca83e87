//! What is remembered of a key between reconciles: what has been said, and how long to back off.
//! None of it is needed for correctness, and a healthy key has none.

use std::{
    collections::{HashMap, HashSet},
    time::Duration,
};

use api_client::Backoff;
use api_types::Error;
use parking_lot::Mutex;
use tokio::time::Instant;

use super::{Key, context::fingerprint};
use crate::{Note, metrics::SHARED};

/// A key is stalled once this many reconciles in a row, over this long, have done none of their steps.
const STALLED_AFTER: (u32, Duration) = (5, Duration::from_secs(10));

/// How a reconcile ended.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Ending {
    Done,
    Stale(String),
    Braked,
    Failed(Error),
}

/// Kept small, as a dry run on a damaged cluster has one for each fault.
#[derive(Default)]
struct Entry {
    said: Box<[(u64, &'static str)]>,
    retry: Option<Box<Retry>>,
}

#[derive(Default)]
struct Retry {
    /// The last reconcile's back-off, and whether that one failed or was only stale.
    backoff: Option<(Backoff, bool)>,
    stall: Option<Stall>,
}

/// Reconciles that only found that they had to look again.
struct Stall {
    tries: u32,
    since: Instant,
    is_told: bool,
}

impl Entry {
    fn count(&self, by: i64) {
        self.said.iter().for_each(|(_, reason)| SHARED.notes.with_label_values(&[reason]).add(by));
        if let Some(Retry { backoff, stall }) = self.retry.as_deref()
            && (matches!(backoff, Some((_, true))) || stall.as_ref().is_some_and(|it| it.is_told))
        {
            SHARED.keys_failing.add(by);
        }
    }
}

/// By the fingerprint of each key.
#[derive(Default)]
pub struct Memory(Mutex<HashMap<u64, Entry>>);

impl Memory {
    /// Returns the notes that are new. With `complete`, forgets those that are no longer there.
    pub fn news<'a>(&self, key: &impl Key, notes: &'a [Note], complete: bool) -> Vec<&'a Note> {
        self.update(key, |entry| {
            let mark = |note: &Note| (fingerprint((&note.subject, &note.message)), note.reason);
            let mut said = HashSet::<_>::from_iter(std::mem::take(&mut entry.said));
            let news = notes.iter().filter(|note| said.insert(mark(note))).collect();
            if complete {
                said = notes.iter().map(mark).collect();
            }
            entry.said = said.into_iter().collect();
            news
        })
    }

    /// Counts a reconcile that did this many steps. Returns whether the key has become stalled by it,
    /// and so counts as failing from now on.
    pub fn has_stalled(&self, key: &impl Key, ending: &Ending, done: usize) -> bool {
        self.update(key, |entry| {
            let retry = entry.retry.get_or_insert_default();
            if done > 0 || !matches!(ending, Ending::Stale(_)) {
                retry.stall = None;
                return false;
            }
            let first = || Stall { tries: 0, since: Instant::now(), is_told: false };
            let stall = retry.stall.get_or_insert_with(first);
            stall.tries = stall.tries.saturating_add(1);
            let is_stalled =
                stall.tries >= STALLED_AFTER.0 && stall.since.elapsed() >= STALLED_AFTER.1;
            is_stalled && !std::mem::replace(&mut stall.is_told, true)
        })
    }

    /// How long to wait before trying again, if at all.
    pub fn back_off(&self, key: &impl Key, ending: &Ending) -> Option<Duration> {
        self.update(key, |entry| {
            let retry = entry.retry.get_or_insert_default();
            let before = retry.backoff.take();
            let (first, longest, failed) = match ending {
                Ending::Done | Ending::Braked => return None,
                // The watch usually brings the key back sooner.
                Ending::Stale(_) => (Duration::from_millis(50), Duration::from_secs(30), false),
                Ending::Failed(_) => (Duration::from_millis(250), Duration::from_secs(120), true),
            };
            let before = before.filter(|backoff| backoff.1 == failed);
            let fresh = || (Backoff::new(first, longest), failed);
            let backoff = &mut retry.backoff.insert(before.unwrap_or_else(fresh)).0;
            Some(match ending {
                Ending::Failed(error) => backoff.delay_after(error),
                _ => backoff.delay(),
            })
        })
    }

    pub fn clear(&self) {
        self.0.lock().drain().for_each(|(_, entry)| entry.count(-1));
    }

    fn update<T>(&self, key: &impl Key, change: impl FnOnce(&mut Entry) -> T) -> T {
        let (mut entries, key) = (self.0.lock(), fingerprint(key));
        let mut entry = entries.remove(&key).unwrap_or_default();
        entry.count(-1);
        let result = change(&mut entry);
        entry.count(1);
        entry.retry.take_if(|retry| retry.backoff.is_none() && retry.stall.is_none());
        if !entry.said.is_empty() || entry.retry.is_some() {
            entries.insert(key, entry);
        }
        result
    }
}
