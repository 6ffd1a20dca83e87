//! Watches and audits feed keys, and live look-ups turn each into a snapshot.

mod audited;
mod feed;
mod fights;
mod operators;
mod periodic;
mod replacements;
mod search;
mod watches;

use std::{collections::HashMap, sync::Arc};

use api_types::{Query, Result};
use audit::Audit;
use audited::{Audited, Searched};
use common::{Context, Mode};
use futures::{FutureExt, StreamExt, stream};
use ownership::{
    catalog::Verdict,
    snapshot::{Collecting, Link, Owner, Snapshot},
};
use parking_lot::Mutex;
use reader::{
    Child,
    filter::Filter,
    guards::guards,
    lookup::{self, LOOKUPS_AT_ONCE},
    scan::SharedScan,
};
use search::{Searches, Whereabouts};
use watches::Watches;

use crate::{
    args::{Collect, ControllerArgs, Rewrite, Rules},
    key::Key,
    plan::collect,
};

#[derive(Clone)]
pub struct Migrator(Arc<State>);

struct State {
    context: Context<Key>,
    rules: Rules,
    watches: Arc<Watches>,
    /// The objects that the last audit handed over.
    audited: Mutex<HashMap<Key, Audited>>,
    searches: Searches,
    whereabouts: Whereabouts,
}

impl Migrator {
    /// A migrator that watches nothing, and works on what [`Migrator::work_from`] gives it.
    pub(crate) fn new(context: Context<Key>, rules: Rules, filter: Filter) -> Self {
        let watches = Arc::new(Watches::new(context.clone(), filter));
        Self(Arc::new(State {
            context,
            rules,
            watches,
            audited: Mutex::default(),
            searches: Searches::default(),
            whereabouts: Whereabouts::default(),
        }))
    }

    /// Lets it plan from this audit, with no look-up of its own.
    pub(crate) fn work_from(&self, audit: &Arc<Audit>) {
        self.0.watches.set_catalog(audit.catalog.clone());
        *self.0.audited.lock() = Audited::all(audit);
    }

    /// Lets it plan from that audit once more.
    pub(crate) async fn reuse_audit(&self) {
        self.0.searches.forget().await;
        self.0.audited.lock().values_mut().for_each(Audited::refresh);
    }

    pub(crate) async fn forget_audit(&self) {
        self.hand_over(HashMap::new()).await;
    }

    /// Replaces the audited objects, and returns the former ones.
    async fn hand_over(&self, audited: HashMap<Key, Audited>) -> HashMap<Key, Audited> {
        self.0.searches.forget().await;
        std::mem::replace(&mut *self.0.audited.lock(), audited)
    }

    /// A migrator that watches, and audits as its command needs.
    pub(crate) async fn watching(args: ControllerArgs, context: Context<Key>) -> Result<Self> {
        let ControllerArgs { filter, rules, audit_interval } = args;
        let audits = match context.mode {
            Mode::Run => !audit_interval.is_zero(),
            Mode::Plan => rules.collect != Collect::Off,
            Mode::Uninstall => false,
        };
        let migrator = Self::new(context.clone(), rules.clone(), filter.into());
        let first_lists = Arc::new(SharedScan::new(audits));
        migrator.0.watches.start(rules, first_lists.clone());
        if audits && context.mode == Mode::Run {
            context.spawn(periodic::audits(migrator.clone(), audit_interval, first_lists));
        } else if audits {
            context.sources.settled().await;
            periodic::audit(&migrator, first_lists.take().await).await?;
        }
        Ok(migrator)
    }

    pub(crate) fn all_keys(&self) -> Vec<Key> {
        self.0.audited.lock().keys().cloned().chain(self.0.watches.keys()).collect()
    }

    pub(crate) async fn look_at(&self, key: &Key) -> Result<Option<Snapshot>> {
        let State { context, rules, watches, .. } = &*self.0;
        let mut snapshot = self.look_at_owners(key).await?;
        if let Some(snapshot) = snapshot.as_mut().filter(|_| rules.rewrite == Rewrite::All) {
            watches.operators.look_for(&context.cluster, key, snapshot).await;
        }
        Ok(snapshot)
    }

    async fn look_at_owners(&self, key: &Key) -> Result<Option<Snapshot>> {
        let audited = self.0.audited.lock().get_mut(key).map(Audited::take);
        if let Some((searched, fresh)) = audited {
            let snapshot = match fresh {
                Some(snapshot) => Some(snapshot),
                None => self.look_at_audited(key, &searched).await?,
            };
            if let Some(snapshot) = snapshot {
                let collecting =
                    self.prepare_collection(key, &snapshot, searched.has_dependents).await;
                if collecting.is_some()
                    || has_mangled_kind(&snapshot)
                    || self.0.watches.flagged(key).is_none()
                {
                    return Ok(Some(Snapshot { collecting, ..snapshot }));
                }
            }
        }
        self.0.context.restart_grace(key);
        Ok(match self.0.watches.flagged(key) {
            Some(child) => Some(self.look_at_flagged(&child).await),
            None => None,
        })
    }

    pub(crate) fn rules(&self) -> &Rules {
        &self.0.rules
    }

    pub(crate) fn filter(&self) -> &Filter {
        &self.0.watches.filter
    }

    /// For an object that a watch flagged. It looks up only the owners that a rule depends on.
    async fn look_at_flagged(&self, child: &Child) -> Snapshot {
        let (catalog, cluster) = (self.0.watches.catalog(), &self.0.context.cluster);
        let source = &cluster.into();
        let mut snapshot = child.snapshot(|reference| (catalog.verdict(reference), Owner::Unasked));
        // Mending such a reference lets the collector act on all of the others.
        let may_unshield = |link: &Link| {
            !link.verdict.resolves() && matches!(link.owner, Owner::There(_) | Owner::Gone(_))
        };
        for suspects in [true, false] {
            if !suspects && !snapshot.links.iter().any(may_unshield) {
                break;
            }
            let links = snapshot
                .links
                .iter_mut()
                .filter(|link| is_suspect(link.verdict, &self.0.rules) == suspects);
            let lookups = links.map(|link| {
                async {
                    link.owner = lookup::owner(
                        source,
                        &catalog,
                        &child.object.meta.namespace,
                        &link.reference,
                    )
                    .await;
                }
                .boxed()
            });
            let lookups = stream::iter(lookups.collect::<Vec<_>>());
            lookups.buffer_unordered(LOOKUPS_AT_ONCE).collect::<()>().await;
        }
        let could_lose_one = snapshot.links.iter().any(may_unshield)
            && snapshot.links.iter().any(|link| link.found().is_some());
        for link in &mut snapshot.links {
            if could_lose_one && link.owner.is_missed() {
                let (namespaces, uid) = (&self.filter().scope.namespaces, &link.reference.uid);
                let others = || self.0.watches.shared_owners();
                let found =
                    self.0.whereabouts.find((cluster, &catalog), namespaces, uid, others).await;
                link.owner = link.owner.clone().or_found(found);
            }
            link.back_off = self.0.watches.fights.back_off(&child.object.meta.uid, &link.reference);
        }
        snapshot
    }

    /// For an object from an audit, which has searched for the UIDs of its missing owners.
    async fn look_at_audited(&self, key: &Key, searched: &Searched) -> Result<Option<Snapshot>> {
        let (catalog, cluster) = (self.0.watches.catalog(), &self.0.context.cluster);
        let query = Query::one(&key.resource, key.name.namespace(), key.name.name());
        let found = cluster
            .read(&query.metadata().labels(self.filter().scope.selector.to_string()))
            .await?;
        let child =
            found.first().map(|item| Child::read(&key.resource, item)).transpose()?.flatten();
        let Some(child) = child.filter(|child| child.object.meta.uid == *searched.uid) else {
            return Ok(None);
        };
        let mut snapshot = child.snapshot(|reference| (catalog.verdict(reference), Owner::Unasked));
        let (source, namespace) = (cluster.into(), &child.object.meta.namespace);
        for link in &mut snapshot.links {
            let owner = lookup::owner(&source, &catalog, namespace, &link.reference).await;
            link.owner = searched.complete(&link.reference.uid, owner);
        }
        Ok(Some(snapshot))
    }

    async fn prepare_collection(
        &self,
        key: &Key,
        snapshot: &Snapshot,
        has_dependents: bool,
    ) -> Option<Collecting> {
        let State { context, rules, searches, watches, .. } = &*self.0;
        let task = collect::task(snapshot, rules, self.filter());
        let meta = &snapshot.object.meta;
        let waited =
            context.seen_for(key, task.map(|task| (task, &meta.uid, &meta.owner_references)));
        let task = task?;
        let guards = context.cluster.read(&guards(&key.resource)).await;
        let mut collecting = Collecting {
            waited,
            guarded: Some(guards.map(|policies| !policies.is_empty())),
            has_dependents,
            search: None,
        };
        let reaches_others = task == collect::Task::Release
            || has_dependents
            || ownership::side_effects::acts_beyond_dependents(&snapshot.object);
        if reaches_others && waited >= rules.grace {
            let (catalog, write) = (watches.catalog(), collect::write(task, snapshot, &collecting));
            let search =
                searches.before((&context.cluster, &catalog), rules, &snapshot.object, write);
            collecting.search = Some(search.await);
        }
        Some(collecting)
    }
}

/// Whether it has a reference that only a search for the owner's UID can mend.
fn has_mangled_kind(Snapshot { object, links, .. }: &Snapshot) -> bool {
    links.iter().any(|link| link.found().is_none() && link.owner_to_name(object).is_some())
}

/// Whether a reference of this verdict may need a rewrite.
fn is_suspect(verdict: Verdict, rules: &Rules) -> bool {
    !verdict.resolves() || verdict == Verdict::Behind && rules.rewrite != Rewrite::Broken
}
