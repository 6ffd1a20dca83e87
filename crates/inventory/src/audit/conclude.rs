//! From confirmed objects to findings.

use std::{collections::BTreeMap, sync::Arc};

use common::{Resource, read::Item};
use ownership::{
    collector::Standing,
    cycles,
    finalizers::{blocks, in_foreground_deletion},
    findings::{self, Class, Diagnostic, Finding},
    graph::{Graph, Node},
    guard,
    snapshot::{Link, Owner, Seen},
    stall::Patience,
};

use super::{Audit, Auditor, Case};
use crate::{Child, guards::all_guards, unseen};

impl Auditor<'_> {
    /// Whether the collector has stopped working on a foreground delete.
    async fn stuck(&mut self, owner: &Seen, patience: Patience) -> Option<Finding> {
        let graph = self.everything();
        let is_original = |node: &Node<'_>| {
            graph.original(&self.catalog, node.uid()).is_some_and(|it| it.id == node.id)
        };
        let blockers = graph.blockers(&owner.meta.uid).filter(is_original);
        let blockers: Vec<_> = blockers.map(|node| node.seen()).collect();
        let is_skipped = |Seen { meta, .. }: &Seen| {
            let mut links = meta
                .owner_references
                .iter()
                .map(|it| graph.link(&self.catalog, &meta.namespace, it));
            links.any(|link| Standing::of(&link) == Some(Standing::Unresolvable))
        };
        if !patience.is_over(owner.meta.deletion_timestamp) && !blockers.iter().any(is_skipped) {
            return None;
        }
        if blockers.is_empty() {
            // A dependent that was not seen may block it rightly, so this says that it cannot tell.
            let doubt = |gap: &common::Error| {
                gap.clone().context(format!("cannot tell whether {owner} is stuck"))
            };
            let doubt = graph.unseen.first().map(doubt);
            let is_sure = doubt.is_none();
            self.unseen.extend(doubt);
            return is_sure.then(|| findings::stuck(owner, None));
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

    /// After a restore into another namespace, the reference still leads to the original.
    fn with_original(&self, finding: Finding) -> Finding {
        let original = self.everything().original(&self.catalog, &finding.reference.uid);
        match original.filter(|_| finding.class == Class::UidMismatch) {
            Some(original) => findings::with_original(finding, original.namespace()),
            None => finding,
        }
    }

    /// The resources that guards name. They bear only on advice, so a failure is passed over.
    async fn guarded(&self) -> Vec<String> {
        if !self.owners.values().any(|owner| matches!(owner, Owner::Gone(_))) {
            return Vec::new();
        }
        let mut guarded = Vec::new();
        let add = |item: &Item| {
            guarded.extend(item.meta()?.labels.get(guard::LABEL).map(String::from));
            Ok(())
        };
        let _ = self.source.each(&all_guards(), add).await;
        guarded
    }

    /// A report also says what has been terminating for too long, and where it cannot tell.
    pub(super) async fn conclude(
        mut self,
        children: &[Child],
        patience: Patience,
        is_report: bool,
    ) -> Audit {
        let (mut stalls, known) = (BTreeMap::<_, Vec<Diagnostic>>::new(), self.unseen.len());
        let is_in_scope = |object: &&Seen| self.filter.covers_owner_group(&object.resource.group);
        for object in
            children.iter().map(|child| &child.object).filter(is_in_scope).collect::<Vec<_>>()
        {
            if in_foreground_deletion(&object.meta) {
                let stuck = self.stuck(object, patience).await;
                stalls.entry(&object.meta.uid).or_default().extend(stuck.map(Diagnostic::from));
            }
            if is_report && patience.is_over(object.meta.deletion_timestamp) {
                stalls
                    .entry(&object.meta.uid)
                    .or_default()
                    .push(findings::stuck_terminating(object));
            }
        }
        if !is_report {
            self.unseen.truncate(known);
        }
        let guarded = self.guarded().await;
        let is_guarded = |resource: &Resource| {
            guard::label_values(resource).iter().any(|it| guarded.contains(it))
        };

        // Cycles are judged again on the objects as they were last read.
        let confirmed = Graph::of(children.iter().map(|child| &child.object));
        let cyclic = cycles::members(&confirmed);
        let ring = |uid: &str| confirmed.with_uid(uid).next().and_then(|node| cyclic.get(&node.id));
        let owners = self.everything().owner_uids();
        let may_hide_dependents = self.everything().failure(&self.catalog).is_some();
        let (mut unseen, mut cases) = (self.unseen.clone(), BTreeMap::new());
        for child in children {
            let (snapshot, object) = (self.snapshot(child), &child.object);
            let uid = &object.meta.uid;
            let in_scope =
                |link: &&Link| link.groups().any(|group| self.filter.covers_owner_group(group));
            let links = || snapshot.links.iter().filter(in_scope);
            unseen.extend(links().filter_map(|link| match &link.owner {
                Owner::Unknown(error) => Some((**error).clone()),
                _ => None,
            }));
            let of_links =
                findings::of_links(object, &snapshot.links, is_guarded(&object.resource))
                    .into_iter();
            let of_links =
                of_links.filter(|(index, _)| in_scope(&&snapshot.links[*index])).map(|(_, it)| it);
            let of_links = of_links.map(|finding| self.with_original(finding));
            let in_ring = links()
                .filter(|link| ring(uid).is_some() && ring(uid) == ring(&link.reference.uid));
            let findings = of_links.chain(in_ring.map(findings::cycle)).map(Diagnostic::from);
            let findings = findings.chain(stalls.remove(uid).unwrap_or_default()).collect();
            let has_dependents = may_hide_dependents || owners.contains(&**uid);
            let case = Case { snapshot, findings, has_dependents };
            cases.insert((object.resource.clone(), object.meta.key()), Arc::new(case));
        }
        self.progress.finish_and_clear();
        Audit {
            objects: self.graph.originals(&self.catalog).count(),
            unjudged: self.unjudged(),
            bare_restores: self.bare_restores(),
            catalog: self.catalog.clone(),
            cases: cases.into_values().collect(),
            unseen: unseen::distinct(unseen),
        }
    }
}
