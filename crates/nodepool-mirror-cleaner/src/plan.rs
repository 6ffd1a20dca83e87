//! The rules. Pure: no I/O and no clock. In each table the first row that fits decides.

mod facts;
#[cfg(test)]
mod tests;

use std::{sync::Arc, time::Duration};

use common::{Error, IGNORE, Name, Note, Plan, Resource, Scope, Step, Target, text};
use jiff::Timestamp;

use crate::api::{CONFIG_MAPS, ConfigMap, HostedCluster, Namespace, NodePool, Pause};

/// What the flags choose.
pub struct Rules {
    pub scope: Scope,
    pub delete_unmirrored: bool,
    pub source_grace: Option<Duration>,
}

pub enum Snapshot {
    /// The HostedCluster or the copy is gone, or the guest is not connected.
    Nothing,
    /// With the state of its guest, unless we have hung up.
    Cluster(Site, Option<Reach>),
    Copy(Site, Copy),
}

/// A HostedCluster and its place in the management cluster.
pub struct Site {
    pub cluster: Arc<HostedCluster>,
    pub target: Target,
    pub control_plane: Option<Arc<Namespace>>,
    /// Another HostedCluster whose names add up to the same control-plane namespace.
    pub rival: Option<Name>,
}

/// A kubelet configuration in a guest, and what bears on it.
pub struct Copy {
    pub object: Arc<ConfigMap>,
    pub reach: Reach,
    /// Every source in the control-plane namespace.
    pub sources: Vec<Arc<ConfigMap>>,
    pub source_away_for: Duration,
    /// The NodePool that its label names, whichever cluster that belongs to.
    pub pool: Option<Arc<NodePool>>,
    pub pools: Arc<Resource>,
}

/// The state of the connection to a guest.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Reach {
    Connecting,
    Connected,
    NoKubeconfig(Error),
    Failing(Error),
}

pub fn plan(rules: &Rules, snapshot: &Snapshot, now: Timestamp) -> Plan {
    match snapshot {
        Snapshot::Nothing => Plan::new(),
        Snapshot::Cluster(site, reach) => {
            hold(&rules.scope, site, now).unwrap_or_else(|| guest(site, reach.as_ref()))
        }
        Snapshot::Copy(site, copy) => match hold(&rules.scope, site, now) {
            // The cluster's own key says why, once.
            Some(held) => Plan { notes: Vec::new(), ..held },
            None => judge(rules, site, copy, now),
        },
    }
}

/// Why nothing is done in a cluster's guest, if so.
pub fn hold(scope: &Scope, site: &Site, now: Timestamp) -> Option<Plan> {
    let Site { cluster, target, control_plane, rival } = site;
    let (meta, home) = (&cluster.metadata, cluster.control_plane_namespace());
    let say = |why: &str| format!("leaving the guest alone: {why}");
    let leave = |reason, why: &str| Some(Plan::from(Note::info(target, reason, say(why))));
    let warn =
        |reason, why: &str| Some(Note::warning(target, reason, say(why)).event(target).into());

    if !scope.selector.matches(&meta.labels) {
        return Some(Plan::new());
    }
    if meta.is_ignored() {
        return leave("Ignored", &format!("the HostedCluster is annotated {IGNORE}"));
    }
    if meta.is_deleting() {
        return leave("ClusterDeleting", "the HostedCluster is being deleted");
    }
    match cluster.pause(now) {
        Pause::No => {}
        Pause::Indefinite => return leave("Paused", "the HostedCluster is paused"),
        Pause::Until(end) => {
            let plan = leave("Paused", &format!("the HostedCluster is paused until {end}"));
            return plan.map(|plan| wake(plan, end.duration_since(now).unsigned_abs()));
        }
        Pause::Unreadable => {
            return warn("PauseUnreadable", "spec.pausedUntil is not true, false or a time");
        }
    }
    // Without the namespace every source looks absent.
    if control_plane.as_ref().is_none_or(|namespace| namespace.metadata.is_deleting()) {
        return leave("NoControlPlane", &format!("the namespace {home} is missing or terminating"));
    }
    // One cluster's mirrors could be judged by the other's pools.
    if let Some(rival) = rival {
        return warn("ControlPlaneShared", &format!("{rival} also claims the namespace {home}"));
    }
    None
}

/// What becomes of one copy.
fn judge(rules: &Rules, site: &Site, copy: &Copy, now: Timestamp) -> Plan {
    let Copy { object, sources, .. } = copy;
    let name = &object.metadata.name;
    let target = Target::new(&CONFIG_MAPS, &object.metadata).in_cluster(&site.target.name);
    let say = |why: &str| format!("keeping {name}: {why}");
    let keep = |reason, why: &str| Plan::from(Note::info(&target, reason, say(why)));
    let report = |reason, why: &str| {
        Plan::from(Note::warning(&target, reason, say(why)).event(&site.target))
    };
    let delete = |reason, why: &str, facts: Vec<_>| match copy.reach {
        Reach::Connected => Step::delete(&target, reason, format!("removing {name}: {why}"))
            .given(facts::cluster_active(&rules.scope, site, now))
            .given(facts::control_plane_there(site))
            .given_all(facts)
            .event(&site.target)
            .if_refused("the guest refuses; check its admission policy ntomirroredconfigmaps")
            .into(),
        _ => keep("WaitingForGuest", &format!("{why}, but the guest is unavailable")),
    };

    if sources.iter().any(|source| source.metadata.name == *name) {
        return keep("SourcePresent", "its source is there");
    }
    if object.metadata.is_ignored() {
        return keep("Ignored", &format!("it is annotated {IGNORE}"));
    }
    if object.metadata.is_deleting() {
        return keep("AlreadyDeleting", "it is being deleted, and waits for a finalizer");
    }
    if !object.is_mirror() {
        let why = "it has no source, and is not labelled as a mirror";
        return match rules.delete_unmirrored {
            true => delete("UnmirroredDeleted", why, vec![facts::no_source(site, name, None)]),
            false => report("NotAMirror", why),
        };
    }
    let Some(pool) = object.pool() else {
        return report("PoolUnknown", "it has no source, and its label names no NodePool");
    };
    // A pool's cluster never changes, so a namesake in another cluster means that ours is gone.
    if copy.pool.as_ref().is_some_and(|pool| pool.spec.cluster_name == site.cluster.metadata.name) {
        let why = format!("its source is absent, but the NodePool {pool} is there");
        let Some(grace) = rules.source_grace else { return keep("PoolAlive", &why) };
        let period = text::duration(grace);
        if copy.source_away_for < grace {
            let plan = keep("SourceGrace", &format!("{why}; it goes after {period} of that"));
            return wake(plan, grace - copy.source_away_for);
        }
        let why =
            format!("its source has been absent for {period}, though the NodePool {pool} lives");
        let facts = vec![facts::no_source(site, name, None), facts::pool(site, copy, pool, true)];
        return delete("SourceGraceExpired", &why, facts);
    }
    if sources.iter().any(|source| source.pool() == Some(pool)) {
        let why = format!("the NodePool {pool} is gone, but another source carries its label");
        return keep("PoolHasSources", &why);
    }
    let facts =
        vec![facts::no_source(site, name, Some(pool)), facts::pool(site, copy, pool, false)];
    delete("MirrorDeleted", &format!("its source and the NodePool {pool} are gone"), facts)
}

/// What a person should hear about a guest.
fn guest(site: &Site, reach: Option<&Reach>) -> Plan {
    let (reason, what, error) = match reach {
        // A pause has run out since the snapshot was taken.
        None => return wake(Plan::new(), Duration::ZERO),
        Some(Reach::Connecting | Reach::Connected) => return Plan::new(),
        Some(Reach::NoKubeconfig(error)) => (error.category, "cannot connect to the guest", error),
        Some(Reach::Failing(error)) => match error.code {
            Some(401) => {
                ("GuestUnauthorized", "the guest's credentials are expired or revoked", error)
            }
            Some(403) => ("GuestForbidden", "the guest's credentials lack a right", error),
            _ => ("GuestUnreachable", "the guest is down or does not answer", error),
        },
    };
    let message = format!("{what}; will try again: {error}");
    Note::warning(&site.target, reason, message).event(&site.target).into()
}

fn wake(mut plan: Plan, delay: Duration) -> Plan {
    plan.wake_in(delay);
    plan
}
