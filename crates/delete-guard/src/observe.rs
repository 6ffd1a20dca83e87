//! Follows the protected objects upwards, and asks the model which deletes would take them.

mod part;
mod survey;
mod watches;

use std::{
    collections::BTreeSet,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use api_client::{Cache, Need};
use api_types::{Category, Kind, Partial, Result};
use common::{Context, Mode};
use futures::future::join_all;
use ownership::{
    builtin::Builtin,
    catalog::Catalog,
    protection::{self, LienSet},
};

pub use self::part::PATIENCE;
use self::{
    survey::Survey,
    watches::{Parts, Watches},
};
use crate::{
    Key,
    api::Binding,
    metrics,
    settings::Settings,
    snapshot::{Policies, Snapshot},
};

/// For how long a CRD that discovery lacks is taken to be on its way there.
const DISCOVERY_LAG: Duration = Duration::from_secs(30);

pub struct Observer {
    watches: Arc<Watches>,
    sets: Cache<LienSet>,
    policies: Cache<Partial>,
    bindings: Cache<Binding>,
    /// Whether it has ever found no LienSet, and so nobody has been told of any object yet.
    is_first: AtomicBool,
}

impl Observer {
    pub fn start(context: Context<Key>, settings: &Arc<Settings>) -> Self {
        let resource = LienSet::resource();
        context.cluster.expect_crds(&[&resource.group]);
        let kind = Kind::new(&resource.group, &resource.kind, &[&resource.version]);
        let sets = Cache::new(kind).labels(&settings.own).page_size(2);
        let policies =
            Cache::new(Builtin::Policy.resource().clone()).labels(&settings.own).metadata();
        let bindings = Cache::new(Builtin::PolicyBinding.resource().clone()).labels(&settings.own);
        // `plan` works before the chart is installed, and `uninstall` after its CRD has gone.
        let need = if context.mode == Mode::Run { Need::Required } else { Need::Expected };
        context.watch_as(need, &sets, |_| [Key]);
        let watches = Watches::new(context.clone(), settings.clone());
        if context.mode != Mode::Uninstall {
            context.watch_as(Need::Expected, &policies, |_| [Key]);
            context.watch_as(Need::Expected, &bindings, |_| [Key]);
            let discovery = context.sources.register("discovery", Need::Required);
            context.spawn(watches.clone().supervise(discovery));
        }
        Self { watches, sets, policies, bindings, is_first: AtomicBool::new(false) }
    }

    pub async fn observe(&self) -> Result<Snapshot> {
        let (watches, mode) = (&self.watches, self.watches.context.mode);
        let sets = || match self.sets.list("") {
            Err(error) if error.is(Category::NotServed) && mode != Mode::Run => Ok(Vec::new()),
            sets => sets,
        };
        if mode == Mode::Uninstall {
            return Ok(Snapshot { sets: sets()?, ..Snapshot::default() });
        }
        let (catalog, parts) = watches.view();
        loop {
            let (sets, policies) = (sets()?, self.policies().unwrap_or(Policies::Unread));
            self.is_first.fetch_or(sets.is_empty(), Ordering::Relaxed);
            let survey = Survey {
                catalog: &catalog,
                parts: &parts,
                settings: &watches.settings,
                is_lagging: self.is_discovery_lagging(&catalog, &parts),
                is_first: self.is_first.load(Ordering::Relaxed),
                lists_all: mode == Mode::Plan,
            };
            if let Some(snapshot) =
                survey.take(Snapshot { sets, policies, ..Snapshot::default() })?
            {
                metrics::PROTECTED.set(snapshot.protected.len() as i64);
                metrics::LIENS.set(snapshot.liens.len() as i64);
                return Ok(snapshot);
            }
            join_all(parts.values().map(|part| watches.answer(part))).await;
        }
    }

    /// An API server that has just started can leave out types that have a CRD and objects.
    fn is_discovery_lagging(&self, catalog: &Catalog, parts: &Parts) -> bool {
        let Some(crds) = parts.get(Builtin::Crd.resource()).map(|it| it.lock()) else {
            return true;
        };
        let served = BTreeSet::from_iter(catalog.types().map(|ty| ty.current().to_string()));
        let lacking = crds
            .objects
            .iter()
            .filter(|(name, it)| it.record.is_some() && !served.contains(name.name()));
        let ages = self.watches.context.seen_each_for(&Key, lacking.map(|(name, _)| name));
        let is_lacking = ages.iter().any(|age| *age < DISCOVERY_LAG);
        if is_lacking {
            self.watches.rediscover.notify_one();
        }
        is_lacking || !crds.has_listed && crds.failure().is_none()
    }

    fn policies(&self) -> Result<Policies> {
        let (policies, bindings) = (self.policies.list("")?, self.bindings.list("")?);
        let denies = |wanted| {
            let policy = policies
                .iter()
                .find(|it| it.metadata.labels.get(protection::POLICY) == Some(wanted))?;
            let binding = bindings
                .iter()
                .find(|it| it.metadata.labels.get(protection::POLICY) == Some(wanted))?;
            Some(binding.spec.denies(&policy.metadata.name))
        };
        Ok(match protection::POLICIES.map(denies) {
            [Some(true), Some(true)] => Policies::Deny,
            [Some(_), Some(_)] => Policies::Warn,
            _ => Policies::Missing,
        })
    }
}
