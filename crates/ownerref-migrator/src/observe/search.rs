//! The unfiltered scans of the whole cluster that some writes must wait for.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
    time::Duration,
};

use api_client::{Cluster, Task};
use api_types::Result;
use ownership::{
    ClusterState,
    catalog::Catalog,
    graph::Id,
    side_effects::{self, Write, is_container},
    snapshot::{Owner, Search, Seen},
};
use reader::{Progress, Survey, discovery, lookup, scan};
use tokio::sync::Mutex;

use crate::args::Rules;

/// Objects that come due together share a scan for this long. The write reads its facts anew.
const SHARED_FOR: Duration = Duration::from_secs(5);

/// Lets one scan run at a time, so that many objects do not swamp the API server.
#[derive(Default)]
pub struct Searches {
    recent: Arc<Mutex<Option<Recent>>>,
}

/// A scan, and the task that lets go of it.
type Recent = (Arc<Scan>, Task);

struct Scan {
    cluster: ClusterState,
    at_risk: HashSet<Id>,
}

impl Searches {
    /// What stands in the way of this write to an object, if anything does.
    pub async fn before(
        &self,
        (cluster, catalog): (&Cluster, &Catalog),
        rules: &Rules,
        object: &Seen,
        write: Write,
    ) -> Result<Search> {
        let scan = self.scan(cluster, catalog).await?;
        let Scan { cluster, at_risk } = &*scan;
        let (graph, uid) = (&cluster.graph, &object.meta.uid);
        let blocker = match write {
            Write::FinishForeground => {
                graph.blockers(uid).next().map(|node| node.seen().to_string())
            }
            _ => None,
        };
        let loss = || {
            let may_delete =
                |resource: &_| rules.collect_resources.iter().any(|it| it.matches(resource));
            let object = cluster.find(uid).filter(|node| at_risk.contains(&node.id))?;
            side_effects::of_collection(cluster, object.id, write, may_delete)
        };
        let blocker = blocker.or_else(|| loss().as_ref().map(wording::findings::loss));
        // A plain delete may go ahead on what the account can list. These two may not.
        let needs_all = matches!(write, Write::FinishForeground) || is_container(&object.resource);
        let gap = if needs_all { graph.unseen.first() } else { graph.failure(&cluster.catalog) };
        if let (None, Some(gap)) = (&blocker, gap) {
            return Err(gap.clone());
        }
        let types = cluster.catalog.types().filter(|ty| ty.supports(&["list", "delete"]));
        // The collector does not know the objects of a type that it cannot watch, so those block nothing.
        let types = types.filter(|ty| ty.is_collected() || !ty.may_be_aggregated());
        Ok(Search { scanned: types.map(|ty| ty.current().clone()).collect(), blocker })
    }

    /// Makes the next search scan again.
    pub async fn forget(&self) {
        self.recent.lock().await.take();
    }

    async fn scan(&self, cluster: &Cluster, catalog: &Catalog) -> Result<Arc<Scan>> {
        let mut recent = self.recent.lock().await;
        if let Some((scan, _)) = &*recent {
            return Ok(scan.clone());
        }
        let catalog = Arc::new(discovery::reload(cluster, catalog).await?);
        let mut survey = Survey::quiet(cluster, catalog).await;
        survey.read_all(side_effects::wants).await;
        let (at_risk, cluster) = (side_effects::at_risk(&survey.cluster), survey.cluster);
        let (scan, slot) = (Arc::new(Scan { cluster, at_risk }), self.recent.clone());
        let expiry = Task::spawn(async move {
            tokio::time::sleep(SHARED_FOR).await;
            slot.lock().await.take();
        });
        *recent = Some((scan.clone(), expiry));
        Ok(scan)
    }
}

/// Where the UIDs that faulty references name have been found. No UID is ever given twice, so
/// "nowhere" stays true.
#[derive(Default)]
pub struct Whereabouts(Mutex<HashMap<String, Option<Seen>>>);

impl Whereabouts {
    /// The object that has this UID, among those that may be listed. One scan also answers for the
    /// UIDs in `others`.
    pub async fn find(
        &self,
        (cluster, catalog): (&Cluster, &Catalog),
        namespaces: &[String],
        uid: &str,
        others: impl FnOnce() -> HashSet<String>,
    ) -> Option<Owner> {
        let mut known = self.0.lock().await;
        if !known.contains_key(uid) {
            let wanted = others().into_iter().chain([uid.into()]);
            let graph = scan::everything(cluster, catalog, namespaces, &Progress::default()).await;
            let place = |uid: String| {
                let found = graph.original(catalog, &uid).map(|node| node.seen());
                (uid, found)
            };
            *known = wanted.map(place).collect();
        }
        let found = known.get(uid)?.clone()?;
        drop(known);
        lookup::elsewhere(&cluster.into(), &found).await
    }
}
