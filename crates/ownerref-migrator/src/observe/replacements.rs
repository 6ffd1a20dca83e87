//! Notices when an operator answers rewrites with new dependents at the old version.

use std::{
    collections::HashMap,
    hash::{BuildHasher, RandomState},
    time::Duration,
};

use api_types::OwnerRef;
use parking_lot::Mutex;
use tokio::time::Instant;

/// A new dependent follows a rewrite this often before that counts as a pattern.
const ROUNDS: u32 = 3;
/// An owner is forgotten this long after it was last asked about, or had a dependent rewritten.
const MEMORY: Duration = Duration::from_secs(3600);

/// What has happened to the dependents that each owner controls at one version, by hash.
#[derive(Default)]
pub struct Replacements {
    hasher: RandomState,
    owners: Mutex<HashMap<u64, Record>>,
}

struct Record {
    rounds: u32,
    was_rewritten_last: bool,
    used: Instant,
}

impl Replacements {
    pub fn rewritten(&self, old: &OwnerRef) {
        let Some(id) = self.id(old) else { return };
        let mut owners = self.owners.lock();
        let rounds = owners.get(&id).map_or(0, |record| record.rounds);
        owners.insert(id, Record { rounds, was_rewritten_last: true, used: Instant::now() });
    }

    /// A dependent with this reference has just been created.
    pub fn created(&self, reference: &OwnerRef) {
        let mut owners = self.owners.lock();
        if let Some(record) = self.id(reference).and_then(|id| owners.get_mut(&id)) {
            let follows_rewrite = std::mem::take(&mut record.was_rewritten_last);
            record.rounds = record.rounds.saturating_add(follows_rewrite.into());
        }
    }

    pub fn keep_coming(&self, reference: &OwnerRef) -> bool {
        let mut owners = self.owners.lock();
        self.id(reference).and_then(|id| owners.get_mut(&id)).is_some_and(|record| {
            record.used = Instant::now();
            record.rounds >= ROUNDS
        })
    }

    pub fn forget_old(&self) {
        let mut owners = self.owners.lock();
        owners.retain(|_, record| record.used.elapsed() < MEMORY);
        owners.shrink_to_fit();
    }

    fn id(&self, reference: &OwnerRef) -> Option<u64> {
        let id = || self.hasher.hash_one((&reference.uid, &reference.api_version));
        (reference.controller == Some(true)).then(id)
    }
}
