//! The rules. Pure: no I/O and no clock. In each table the first row that fits decides.

mod facts;
#[cfg(test)]
mod tests;

use std::time::Duration;

use api_types::{IGNORE, Target, text};
use common::{Note, Plan, Scope, Step};
use jiff::Timestamp;

use crate::{
    api::{CONFIG_MAPS, Pause},
    snapshot::{Absence, Copy, Reach, Site, Snapshot},
};

/// What the flags choose.
pub struct Settings {
    pub scope: Scope,
    pub grace: Duration,
    pub delete_unmirrored: bool,
    pub source_grace: Option<Duration>,
}

pub fn plan(snapshot: &Snapshot, settings: &Settings, now: Timestamp) -> Plan {
    let held = |site| hold(&settings.scope, site, now).or_else(|| shared_guest(site));
    match snapshot {
        Snapshot::Nothing => Plan::new(),
        Snapshot::Cluster(site, reach) => held(site).unwrap_or_else(|| guest(site, reach.as_ref())),
        Snapshot::Copy(site, copy) => match held(site) {
            // The cluster's own key says why, once.
            Some(held) => Plan { notes: Vec::new(), ..held },
            None => judge(settings, site, copy, now),
        },
    }
}

/// Why nothing is done in a cluster's guest, and no connection to it is kept, if so.
pub fn hold(scope: &Scope, site: &Site, now: Timestamp) -> Option<Plan> {
    let Site { cluster, target, control_plane, rival, .. } = site;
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
            return plan.map(|plan| plan.waking_in(end.duration_since(now).unsigned_abs()));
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
        return warn(
            "ControlPlaneShared",
            &format!("{rival} has the same control-plane namespace, {home}"),
        );
    }
    None
}

/// Either HostedCluster would take the other's mirrors for those of deleted NodePools.
fn shared_guest(Site { target, twin, .. }: &Site) -> Option<Plan> {
    let message = format!(
        "leaving the guest alone: the HostedCluster {} has the same guest; \
         annotate the newer of the two with {IGNORE}=true",
        twin.as_ref()?
    );
    Some(Note::warning(target, "GuestShared", message).event(target).into())
}

/// What becomes of one copy.
fn judge(settings: &Settings, site: &Site, copy: &Copy, now: Timestamp) -> Plan {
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
            .given(facts::cluster_active(&settings.scope, site, now))
            .given(facts::control_plane_there(site))
            .given_all(facts)
            .event(&site.target)
            .if_refused("the guest refuses; check its admission policy ntomirroredconfigmaps")
            .into(),
        _ => keep("WaitingForGuest", &format!("{why}, but the guest is unavailable")),
    };
    // An object that was not seen deleted may be one that a restore has yet to bring.
    let wait = |absence: Absence, why: &str| {
        let left = absence.period(settings.grace).saturating_sub(absence.lasted);
        let grace = text::duration(settings.grace);
        let why = format!("{why}; it is deleted if that lasts for {grace} (--grace)");
        (!left.is_zero()).then(|| keep("Grace", &why).waking_in(left))
    };

    if sources.iter().any(|source| source.metadata.name == *name) {
        return keep("SourcePresent", "its source ConfigMap exists");
    }
    if object.metadata.is_ignored() {
        return keep("Ignored", &format!("it is annotated {IGNORE}"));
    }
    if object.metadata.is_deleting() {
        return keep("AlreadyDeleting", "it is being deleted, and waits for a finalizer");
    }
    if !object.is_mirror() {
        let why = "it has no source ConfigMap, and lacks the mirrored-config label";
        return match settings.delete_unmirrored {
            true => wait(copy.source_absence, why).unwrap_or_else(|| {
                delete("UnmirroredDeleted", why, vec![facts::no_source(site, name, None)])
            }),
            false => report("NotAMirror", why),
        };
    }
    let Some(pool) = object.pool() else {
        return report(
            "PoolUnknown",
            "it has no source ConfigMap, and its nodePool label is missing or empty",
        );
    };
    // A pool's cluster never changes, so a namesake in another cluster means that ours is gone.
    if copy.pool.as_ref().is_some_and(|pool| pool.may_belong_to(&site.cluster.metadata.name)) {
        let why = format!("its source is absent, but the NodePool {pool} is there");
        let Some(grace) = settings.source_grace else { return keep("PoolAlive", &why) };
        let grace = grace.max(copy.source_absence.period(settings.grace));
        let period = text::duration(grace);
        if copy.source_absence.lasted < grace {
            let plan = keep(
                "SourceGrace",
                &format!("{why}; it is deleted once the source has been absent for {period}"),
            );
            return plan.waking_in(grace - copy.source_absence.lasted);
        }
        let why =
            format!("its source has been absent for {period}, though the NodePool {pool} exists");
        let facts = vec![facts::no_source(site, name, None), facts::pool(site, copy, pool, true)];
        return delete("SourceGraceExpired", &why, facts);
    }
    if sources.iter().any(|source| source.pool() == Some(pool)) {
        let why = format!(
            "the NodePool {pool} is gone, but another source ConfigMap is still labelled with it"
        );
        return keep("PoolHasSources", &why);
    }
    let why = format!(
        "its source and the NodePool {pool} are absent, but no delete of the NodePool was seen"
    );
    if let Some(waiting) = wait(copy.pool_absence, &why) {
        return waiting;
    }
    let facts =
        vec![facts::no_source(site, name, Some(pool)), facts::pool(site, copy, pool, false)];
    delete("MirrorDeleted", &format!("its source and the NodePool {pool} are gone"), facts)
}

/// What a person should hear about a guest.
fn guest(site: &Site, reach: Option<&Reach>) -> Plan {
    let (reason, what, error) = match reach {
        // A pause has run out since the snapshot was taken.
        None => return Plan::new().waking_in(Duration::ZERO),
        Some(Reach::Connecting | Reach::Connected) => return Plan::new(),
        Some(Reach::NoKubeconfig(error)) => (error.category, "cannot connect to the guest", error),
        Some(Reach::Failing(error)) => match error.code {
            Some(401) => {
                ("GuestUnauthorized", "the guest's credentials are expired or revoked", error)
            }
            Some(403) => ("GuestForbidden", "the guest's credentials lack a right", error),
            _ if error.is(api_types::Category::TooLarge) => {
                ("GuestOverLimit", "the guest's reply exceeds a limit on size or count", error)
            }
            _ => ("GuestUnreachable", "the guest is down or does not answer", error),
        },
    };
    let message = format!("{what}; will try again: {error}");
    Note::warning(&site.target, reason, message).event(&site.target).into()
}
