//! From confirmed objects to findings.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
    time::Duration,
};

use jiff::Timestamp;
use ownership::{
    cycles,
    finalizers::blocks,
    findings::{self, Finding},
    graph::Graph,
    snapshot::{Link, Owner, Seen, Snapshot},
};

use super::{Audit, Auditor, Case};
use crate::{Child, unseen};

impl Auditor<'_> {
    /// Whether the collector has stopped working on a foreground delete.
    pub(super) async fn stuck(&mut self, owner: &Seen, after: Duration) -> Option<Finding> {
        let blockers: Vec<_> =
            self.everything().blockers(&owner.meta.uid).map(|node| node.seen()).collect();
        let is_unreachable = |blocker: &Seen| {
            blocker.meta.owner_references.iter().any(|r| !self.catalog.verdict(r).resolves())
        };
        let age =
            owner.meta.deletion_timestamp.map(|since| Timestamp::now().duration_since(since))?;
        if age.as_secs_f64() < after.as_secs_f64() && !blockers.iter().any(is_unreachable) {
            return None;
        }
        if blockers.is_empty() {
            return self.everything().unseen.is_empty().then(|| findings::stuck(owner, None));
        }
        // Those that are terminating wait for their own finalizers, not for the collector.
        let idle: Vec<_> = blockers
            .iter()
            .filter(|blocker| !blocker.meta.is_deleting())
            .map(Seen::target)
            .collect();
        let live = self.reread(idle.clone()).await;
        let is_idle = |child: &Child| {
            !child.object.meta.is_deleting() && blocks(&child.object.meta, &owner.meta.uid)
        };
        let is_stuck = live.len() == idle.len() && live.iter().all(is_idle);
        idle.first()
            .filter(|_| is_stuck)
            .map(|blocker| findings::stuck(owner, Some(&blocker.to_string())))
    }

    pub(super) fn conclude(self, children: &[Child], stuck: &HashMap<String, Finding>) -> Audit {
        // Cycles are judged again on the objects as they were last read.
        let confirmed = Graph::of(children.iter().map(|child| &child.object));
        let cyclic = cycles::members(&confirmed);
        let ring = |uid: &str| confirmed.with_uid(uid).next().and_then(|node| cyclic.get(&node.id));
        let owners = self.everything().owner_uids();
        let (mut unseen, mut cases) = (self.unseen.clone(), BTreeMap::new());
        for child in children {
            let (snapshot, uid) = (self.snapshot(child), &child.object.meta.uid);
            let in_scope =
                |link: &&Link| link.groups().any(|group| self.filter.covers_owner_group(group));
            let links: Vec<_> = snapshot.links.iter().filter(in_scope).cloned().collect();
            unseen.extend(links.iter().filter_map(|link| match &link.owner {
                Owner::Unknown(error) => Some((**error).clone()),
                _ => None,
            }));
            let in_ring = links
                .iter()
                .filter(|link| ring(uid).is_some() && ring(uid) == ring(&link.reference.uid));
            let rings: Vec<_> = in_ring.map(findings::cycle).collect();
            let mut findings = findings::of(&Snapshot { links, ..snapshot.clone() });
            findings.extend(rings);
            findings.extend(
                stuck
                    .get(uid)
                    .filter(|_| self.filter.covers_owner_group(&child.object.resource.group))
                    .cloned(),
            );
            let has_dependents = owners.contains(&**uid);
            cases.insert(
                (child.object.resource.clone(), child.object.meta.key()),
                Arc::new(Case { snapshot, findings, has_dependents }),
            );
        }
        self.progress.finish_and_clear();
        Audit {
            objects: self.graph.len(),
            catalog: self.catalog.clone(),
            cases: cases.into_values().collect(),
            unseen: unseen::distinct(unseen),
        }
    }
}
