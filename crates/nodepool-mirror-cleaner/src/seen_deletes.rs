//! The deletes that the watches have delivered lately. Any other absence may be a restore that is
//! still under way, and waits for `--grace`.

use std::{
    collections::{HashMap, VecDeque},
    time::{Duration, Instant},
};

use api_types::Meta;
use parking_lot::Mutex;

/// A NodePool or a source, by its name.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Part {
    Pool(String),
    Source(String),
}

/// A part and the UID of its HostedCluster. A restored HostedCluster has a new UID, so it inherits
/// no delete from the one that it replaces.
type Entry = (String, Part);

pub struct SeenDeletes {
    /// After this long an absence counts whether or not its delete was seen.
    grace: Duration,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    seen_at: HashMap<Entry, Instant>,
    oldest_first: VecDeque<(Entry, Instant)>,
}

impl SeenDeletes {
    pub fn new(grace: Duration) -> Self {
        Self { grace, state: Mutex::default() }
    }

    pub fn record(&self, cluster_uid: &str, part: Part) {
        let (mut state, now) = (self.state.lock(), Instant::now());
        while let Some((entry, at)) =
            state.oldest_first.pop_front_if(|(_, at)| now - *at > self.grace)
        {
            if state.seen_at.get(&entry) == Some(&at) {
                state.seen_at.remove(&entry);
            }
        }
        let entry = (cluster_uid.to_owned(), part);
        state.seen_at.insert(entry.clone(), now);
        state.oldest_first.push_back((entry, now));
    }

    /// Call it when the part is there again.
    pub fn forget(&self, cluster_uid: &str, part: Part) {
        self.state.lock().seen_at.remove(&(cluster_uid.to_owned(), part));
    }

    pub fn has(&self, cluster_uid: &str, part: Part) -> bool {
        let state = self.state.lock();
        let seen_at = state.seen_at.get(&(cluster_uid.to_owned(), part));
        seen_at.is_some_and(|at| at.elapsed() <= self.grace)
    }
}

/// Whether an object may have been deleted before this HostedCluster was created. Each watch has
/// its own delay, so such a delete can arrive after the restored HostedCluster has. Resource
/// versions of different types need not compare, but a wrong "yes" only costs the grace period.
pub fn may_predate(deleted: &Meta, cluster: &Meta) -> bool {
    let revision = |meta: &Meta| meta.resource_version.parse::<u128>().ok();
    deleted.creation_timestamp <= cluster.creation_timestamp
        && revision(deleted)
            .zip(revision(cluster))
            .is_none_or(|(deleted, cluster)| deleted < cluster)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_an_older_object_with_an_earlier_revision_predates_the_cluster() {
        let meta = |second, revision: &str| Meta {
            creation_timestamp: jiff::Timestamp::from_second(second).ok(),
            resource_version: revision.into(),
            ..Meta::default()
        };
        let deleted = [meta(4, "9"), meta(5, "9"), meta(4, "?"), meta(6, "9"), meta(4, "11")];
        let answers = deleted.map(|deleted| may_predate(&deleted, &meta(5, "10")));
        assert_eq!(answers, [true, true, true, false, false]);
    }
}
