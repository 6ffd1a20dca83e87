//! What a delete rests on. Each is read live from the management cluster just before it is sent.

use api_types::Query;
use common::{Fact, Scope};
use jiff::Timestamp;

use super::{Copy, Site};
use crate::api::{
    CONFIG_MAPS, ConfigMap, HostedCluster, NAMESPACES, Namespace, NodePool, Pause, kubelet_configs,
};

pub fn cluster_active(scope: &Scope, site: &Site, now: Timestamp) -> Fact {
    let (scope, uid) = (scope.clone(), site.target.uid.clone());
    let is_active = move |cluster: &HostedCluster| {
        let meta = &cluster.metadata;
        let is_running = !meta.is_deleting() && cluster.pause(now) == Pause::No;
        meta.uid == uid && scope.contains(meta) && is_running
    };
    let claim = "is in scope, and is neither paused nor being deleted";
    Fact::test(site.target.query(), claim, move |found| found.iter().any(&is_active))
}

pub fn control_plane_there(site: &Site) -> Fact {
    let query = Query::one(&NAMESPACES, "", &site.cluster.control_plane_namespace()).metadata();
    Fact::test(query, "is there, and is not terminating", |found: &[Namespace]| {
        found.iter().any(|namespace| !namespace.metadata.is_deleting())
    })
}

/// No source has the copy's name or, if one is given, this pool's label. One list answers both,
/// so a source cannot slip between two reads.
pub fn no_source(site: &Site, name: &str, pool: Option<&str>) -> Fact {
    let query = Query::all(&CONFIG_MAPS, &site.cluster.control_plane_namespace());
    let of_pool = pool.map(|pool| format!(", and none of the NodePool {pool}")).unwrap_or_default();
    let claim = format!("has none named {name}{of_pool}");
    let (name, pool) = (name.to_owned(), pool.map(str::to_owned));
    let bears = move |source: &ConfigMap| {
        source.metadata.name == name || pool.is_some() && source.pool() == pool.as_deref()
    };
    let query = query.labels(kubelet_configs()).metadata();
    Fact::test(query, claim, move |found| !found.iter().any(&bears))
}

/// The cluster has a NodePool of this name, or has none.
pub fn pool(site: &Site, copy: &Copy, name: &str, is_there: bool) -> Fact {
    let cluster = site.target.name.clone();
    let claim = if is_there { "is there" } else { "is gone, or belongs to another cluster" };
    Fact::test(Query::one(&copy.pools, cluster.namespace(), name), claim, move |found| {
        found.iter().any(|pool: &NodePool| pool.may_belong_to(cluster.name())) == is_there
    })
}
