//! Notices when another controller keeps undoing a rewrite.

use std::{
    collections::HashMap,
    hash::{BuildHasher, RandomState},
    time::Duration,
};

use api_types::OwnerRef;
use parking_lot::Mutex;
use tokio::time::Instant;

/// A reference is rewritten this often before we back off.
const ROUNDS: u32 = 3;
const FIRST_BACK_OFF: Duration = Duration::from_secs(600);
/// The back-off doubles with each further round, this many times at most: to about 11 hours.
const DOUBLINGS: u32 = 6;
/// A mended reference that has not come back this long after its back-off is forgotten.
const MEMORY: Duration = Duration::from_secs(3600);

/// How often each faulty reference was mended lately, by hash, and when last.
#[derive(Default)]
pub struct Fights {
    hasher: RandomState,
    mended: Mutex<HashMap<u64, (u32, Instant)>>,
}

impl Fights {
    pub fn mended(&self, child: &str, old: &OwnerRef) {
        let mut mended = self.mended.lock();
        let entry = mended.entry(self.id(child, old)).or_insert((0, Instant::now()));
        *entry = (entry.0.saturating_add(1), Instant::now());
    }

    /// For how much longer this reference is to be left alone.
    pub fn back_off(&self, child: &str, reference: &OwnerRef) -> Option<Duration> {
        let (rounds, last) = *self.mended.lock().get(&self.id(child, reference))?;
        length(rounds).checked_sub(last.elapsed()).filter(|left| !left.is_zero())
    }

    pub fn forget_old(&self) {
        let mut mended = self.mended.lock();
        mended.retain(|_, (rounds, last)| last.elapsed() < length(*rounds) + MEMORY);
        mended.shrink_to_fit();
    }

    fn id(&self, child: &str, reference: &OwnerRef) -> u64 {
        self.hasher.hash_one((child, &reference.uid, &reference.api_version))
    }
}

fn length(rounds: u32) -> Duration {
    rounds
        .checked_sub(ROUNDS)
        .map_or(Duration::ZERO, |extra| FIRST_BACK_OFF * (1 << extra.min(DOUBLINGS)))
}
