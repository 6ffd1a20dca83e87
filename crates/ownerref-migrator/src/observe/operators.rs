//! Reads who writes an owner at which API version, and notices when that changes.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    sync::Arc,
    time::Duration,
};

use api_client::{Cluster, Item};
use api_types::Result;
use ownership::{
    catalog::Verdict,
    snapshot::{Link, Owner, Seen, Snapshot},
};
use parking_lot::Mutex;
use tokio::time::Instant;

use super::{Key, replacements::Replacements};
use crate::plan::{
    RETRY_OLD_OPERATOR,
    old_operator::{self, Write},
};

/// The dependents of one owner are looked at in a row, and share one read of it for this long.
const FRESH: Duration = Duration::from_secs(5);
const MAX_RECENT: usize = 256;

type Writes = Arc<[Write]>;

#[derive(Default)]
pub struct Operators {
    pub replacements: Replacements,
    /// By the UID of the object that was read.
    recent: Mutex<HashMap<String, (Instant, Writes)>>,
    /// By the UID of the owner.
    waits: Mutex<HashMap<String, Wait>>,
}

/// The dependents whose rewrite waits for an owner's operator to be upgraded.
struct Wait {
    versions_used: BTreeMap<String, Vec<String>>,
    dependents: HashSet<Key>,
    renewed: Instant,
}

impl Operators {
    /// Sets `old_operator` on each reference that works, and could be rewritten to a newer version.
    pub async fn look_for(&self, cluster: &Cluster, key: &Key, snapshot: &mut Snapshot) {
        let could_wait =
            |link: &&mut Link| link.verdict == Verdict::Behind && !link.has_wrong_group();
        for link in snapshot.links.iter_mut().filter(could_wait) {
            let Some(owner) = link.found().cloned() else { continue };
            match self.find(cluster, key, link, [&owner, &snapshot.object]).await {
                Ok(found) => link.old_operator = found,
                Err(error) => link.owner = Owner::Unknown(error.into()),
            }
        }
    }

    async fn find(
        &self,
        cluster: &Cluster,
        key: &Key,
        link: &Link,
        [owner, dependent]: [&Seen; 2],
    ) -> Result<Option<String>> {
        let on_owner = self.writes(cluster, owner).await?;
        let mut on_dependent = match dependent.resource.group == owner.resource.group {
            true => self.writes(cluster, dependent).await?.to_vec(),
            false => Vec::new(),
        };
        if self.replacements.keep_coming(&link.reference) {
            on_dependent.extend(Write::of_replacer(link));
        }
        let Some(operator) = old_operator::find(link, &on_owner, &on_dependent) else {
            return Ok(None);
        };
        let mut waits = self.waits.lock();
        let wait = waits.entry(owner.meta.uid.clone()).or_insert_with(|| Wait {
            versions_used: old_operator::versions_used(&on_owner),
            dependents: HashSet::new(),
            renewed: Instant::now(),
        });
        wait.dependents.insert(key.clone());
        wait.renewed = Instant::now();
        Ok(Some(operator.to_owned()))
    }

    async fn writes(&self, cluster: &Cluster, object: &Seen) -> Result<Writes> {
        let recent = self.recent.lock().get(&object.meta.uid).cloned();
        if let Some((_, writes)) = recent.filter(|(read, _)| read.elapsed() < FRESH) {
            return Ok(writes);
        }
        let found = cluster.read(&object.query()).await?;
        let writes = found.first().map(writes_of).transpose()?.unwrap_or_default();
        let mut recent = self.recent.lock();
        if recent.len() >= MAX_RECENT {
            recent.clear();
        }
        recent.insert(object.meta.uid.clone(), (Instant::now(), writes.clone()));
        Ok(writes)
    }

    /// Takes note of an object that a watch has sent. Gives the dependents whose wait may be over.
    pub fn changed(&self, uid: &str, item: &Item) -> HashSet<Key> {
        self.recent.lock().remove(uid);
        let mut waits = self.waits.lock();
        let is_unchanged = |wait: &Wait| {
            writes_of(item).is_ok_and(|now| old_operator::versions_used(&now) == wait.versions_used)
        };
        if waits.get(uid).is_none_or(is_unchanged) {
            return HashSet::new();
        }
        waits.remove(uid).map(|wait| wait.dependents).unwrap_or_default()
    }

    /// Drops the waits that no dependent has renewed, as each that still waits does at its retry.
    pub fn forget_old(&self) {
        self.replacements.forget_old();
        self.waits.lock().retain(|_, wait| wait.renewed.elapsed() < RETRY_OLD_OPERATOR * 2);
    }
}

fn writes_of(item: &Item) -> Result<Writes> {
    Ok(item.managers()?.into_iter().map(Write::from).collect())
}
