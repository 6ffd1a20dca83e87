//! What can be told only of the confirmed objects together: stuck owners, cycles and guards.

use std::collections::{HashMap, HashSet};

use api_client::Item;
use api_types::Error;
use ownership::{
    collector::ReferenceClass,
    cycles,
    finalizers::{blocks, in_foreground_deletion},
    findings::{self, Finding},
    graph::{Graph, Node},
    guard,
    snapshot::{Owner, Seen},
    stall::StuckAfter,
};

use crate::{Audit, Auditor, cases::Cases};
use reader::{Child, guards::all_guards, reread::Children, unseen};

impl Auditor<'_> {
    /// Whether the collector has stopped working on a foreground delete.
    async fn stuck(&mut self, owner: &Seen, threshold: StuckAfter) -> Option<Finding> {
        let (graph, catalog) = (self.owners.everything().clone(), &self.owners.catalog);
        let is_original = |node: &Node<'_>| {
            graph.original(catalog, node.uid()).is_some_and(|it| it.id == node.id)
        };
        let blockers: Vec<_> = graph.blockers(&owner.meta.uid).filter(is_original).collect();
        let is_skipped = |node: &Node<'_>| {
            let mut links = node.references().map(|it| graph.link(catalog, node.namespace(), it));
            links.any(|link| ReferenceClass::of(&link) == Some(ReferenceClass::Unresolvable))
        };
        if !threshold.is_over(owner.meta.deletion_timestamp) && !blockers.iter().any(is_skipped) {
            return None;
        }
        if blockers.is_empty() {
            // A dependent that was not seen may block it rightly, so this says that it cannot tell.
            let doubt =
                |gap: &Error| gap.clone().context(format!("cannot tell whether {owner} is stuck"));
            let doubt = graph.unseen.first().map(doubt);
            let is_sure = doubt.is_none();
            self.unseen.extend(doubt);
            return is_sure.then(|| findings::stuck_owner(owner, None));
        }
        // Those that are terminating wait for their own finalizers, not for the collector.
        let idle = blockers.iter().filter(|blocker| blocker.deleted_at().is_none());
        let (idle, mut live) =
            (Vec::from_iter(idle.map(|it| it.id)), Children::none(graph.clone()));
        self.unseen.extend(live.read(&self.source, &idle, &self.progress).await);
        let is_idle = |(_, Child { object, .. })| {
            !object.meta.is_deleting() && blocks(&object.meta, &owner.meta.uid)
        };
        let is_stuck = live.len() == idle.len() && live.iter().all(is_idle);
        let blocker = graph.node(*idle.first().filter(|_| is_stuck)?).seen();
        Some(findings::stuck_owner(owner, Some(blocker)))
    }

    /// The resources that guards name. They bear only on advice, so a failure is passed over.
    async fn guarded(&self) -> Vec<String> {
        if !self.owners.has_answer(|owner| matches!(owner, Owner::Gone(_))) {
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

    /// Judges the scan's cycles again, on the objects as they were last read. Gives the UID of each
    /// object that is on one, with a number that its ring shares.
    fn rings(&self) -> HashMap<String, u32> {
        let mut confirmed = Graph::default();
        for place in 0..self.children.len() {
            if self.cyclic.contains(&self.children.node(place).id) {
                let Seen { resource, meta } = self.children.get(place).object;
                confirmed.add(&resource, &meta);
            }
        }
        let confirmed = confirmed.indexed();
        let members = cycles::members(&confirmed).into_iter();
        members.map(|(id, ring)| (confirmed.node(id).uid().into(), ring)).collect()
    }

    /// A report also says what has been terminating for too long, and where it cannot tell.
    pub(crate) async fn conclude(mut self, threshold: StuckAfter, is_report: bool) -> Audit {
        let (mut stuck, known) = (HashMap::new(), self.unseen.len());
        for place in 0..self.children.len() {
            let object = self.children.get(place).object;
            if in_foreground_deletion(&object.meta)
                && self.filter.covers_owner_group(&object.resource.group)
            {
                stuck.extend(self.stuck(&object, threshold).await.map(|it| (place, it.into())));
            }
        }
        if !is_report {
            self.unseen.truncate(known);
        }
        let (graph, catalog) = (self.owners.everything(), self.owners.catalog.clone());
        let (uids, may_hide_dependents) = (graph.owner_uids(), graph.failure(&catalog).is_some());
        let nodes = (0..self.children.len()).map(|place| self.children.node(place));
        let have_dependents: HashSet<_> = nodes
            .filter(|it| may_hide_dependents || uids.contains(it.uid()))
            .map(|it| it.id)
            .collect();
        drop(uids);

        let objects = self.owners.graph.originals(&catalog).count();
        let unjudged = self.unjudged();
        let bare_restores = if is_report { self.bare_restores().await } else { Default::default() };
        let cases = Cases {
            guarded: self.guarded().await,
            rings: self.rings(),
            filter: self.filter.clone(),
            threshold: is_report.then_some(threshold),
            stuck,
            have_dependents,
            owners: self.owners,
            children: self.children,
        };
        let unseen = unseen::distinct(self.unseen.into_iter().chain(cases.failures()));
        self.progress.finish();
        Audit { catalog, cases, unseen, objects, unjudged, bare_restores }
    }
}
