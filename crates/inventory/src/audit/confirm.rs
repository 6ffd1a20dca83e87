//! From the scan's doubts to objects and owners that were read live.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use common::Result;
use futures::{FutureExt, StreamExt, stream};
use ownership::{
    catalog::Verdict,
    cycles,
    finalizers::in_foreground_deletion,
    graph::Node,
    snapshot::{Owner, Seen},
    stall::Patience,
};

use super::{Asked, Auditor, LOOKUPS_AT_ONCE};
use crate::{Child, Source, discovery, dump::not_gathered, lookup, scan};

impl Auditor<'_> {
    /// Finds the objects that the scan casts doubt on, looks their owners up, and reads them again.
    /// With `patience`, those include the objects that have been terminating for too long.
    pub(super) async fn confirm(&mut self, patience: Option<Patience>) -> Result<Vec<Child>> {
        let cyclic = cycles::members(&self.graph);
        let is_doubtful = |node: Node<'_>| {
            cyclic.contains_key(&node.id)
                || node.is_in_foreground_deletion()
                || patience.is_some_and(|it| it.is_over(node.deleted_at()))
                || node.has_duplicate()
        };
        let mut verdicts = HashMap::new();
        let mut is_clean = |node: Node<'_>| {
            node.reference_ids().all(|(id, reference)| {
                *verdicts.entry((id, node.namespace_id())).or_insert_with(|| {
                    let owner = self.graph.owner(&self.catalog, node.namespace(), reference);
                    match owner {
                        Some(owner) => {
                            self.catalog.verdict(reference) == Verdict::Current
                                && !owner.is_in_foreground_deletion()
                        }
                        None => self.is_unjudged(node.namespace(), reference),
                    }
                })
            })
        };
        let doubts: Vec<_> = self
            .graph
            .originals(&self.catalog)
            .filter(|node| is_doubtful(*node) || !is_clean(*node))
            .map(|node| node.id)
            .collect();
        if doubts.is_empty() {
            return Ok(Vec::new());
        }
        // A CRD that came during the scan must not look like a type that is gone.
        if let Source::Live(cluster) = &self.source {
            self.catalog = Arc::new(discovery::reload(cluster, &self.catalog).await?);
        }
        let asked = |node: Node<'_>| {
            node.references().map(|r| (r.clone(), node.namespace().to_string())).collect::<Vec<_>>()
        };
        self.look_up(doubts.iter().flat_map(|id| asked(self.graph.node(*id))).collect()).await;

        // In a narrow scope, most doubts were only owners that the scan left out.
        let is_sound = |asked: &Asked| {
            let is_well = |owner: &Seen| {
                owner.resource.group == asked.0.group() && !in_foreground_deletion(&owner.meta)
            };
            self.catalog.verdict(&asked.0) == Verdict::Current
                && matches!(&self.owners[asked], Owner::There(owner) if is_well(owner))
        };
        let doubts = doubts.iter().map(|id| self.graph.node(*id));
        let doubts: Vec<_> = doubts
            .filter(|node| is_doubtful(*node) || !asked(*node).iter().all(is_sound))
            .map(|node| node.seen().target())
            .collect();
        let children = self.reread(doubts).await;
        let references = children.iter().flat_map(|child| {
            let meta = &child.object.meta;
            meta.owner_references
                .iter()
                .map(|reference| (reference.clone(), meta.namespace.clone()))
        });
        self.look_up(references.collect()).await;
        let awaits = |owner: &Owner| matches!(owner, Owner::There(owner) if in_foreground_deletion(&owner.meta));
        if self.source.dump().is_some()
            || self.owners.values().any(awaits)
            || children.iter().any(|child| in_foreground_deletion(&child.object.meta))
        {
            self.widen().await;
        }
        Ok(children)
    }

    /// Fills `owners`. What the scan saw was read live; what it missed is asked for by name.
    async fn look_up(&mut self, mut asked: HashSet<Asked>) {
        asked.retain(|asked| !self.owners.contains_key(asked));
        let (source, catalog) = (&self.source.clone(), self.catalog.clone());
        let mut lookups = Vec::new();
        for (reference, namespace) in asked {
            if let Some(owner) = self.graph.owner(&catalog, &namespace, &reference) {
                self.owners.insert((reference, namespace), Owner::There(Arc::new(owner.seen())));
                continue;
            }
            if let Source::Dump(dump) = source {
                let owner = match dump.graph.link(&catalog, &namespace, &reference).owner {
                    Owner::Unknown(_) => Owner::Unknown(not_gathered(&reference.kind).into()),
                    owner => owner,
                };
                self.owners.insert((reference, namespace), owner);
                continue;
            }
            let catalog = &catalog;
            lookups.push(
                async move {
                    let owner = lookup::owner(source, catalog, &namespace, &reference).await;
                    ((reference, namespace), owner)
                }
                .boxed(),
            );
        }
        scan::phase(&self.progress, "looking owners up", lookups.len());
        // All answers first: a look-up left half done would block a later read that shares its request.
        let answers = stream::iter(lookups).buffer_unordered(LOOKUPS_AT_ONCE);
        let answers: Vec<_> = answers.inspect(|_| self.progress.inc(1)).collect().await;
        for (asked, mut owner) in answers {
            if owner.is_missed() {
                owner = owner.or_found(self.elsewhere(&asked.0.uid).await);
            }
            self.owners.insert(asked, owner);
        }
    }

    /// The object that has this UID, wherever it is.
    async fn elsewhere(&mut self, uid: &str) -> Option<Owner> {
        self.widen().await;
        let found = self.everything().original(&self.catalog, uid)?.seen();
        lookup::elsewhere(&self.source, &found).await
    }
}
