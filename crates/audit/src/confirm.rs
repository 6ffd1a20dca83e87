//! From the scan's doubts to objects and owners that were read live.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use api_types::{OwnerRef, Result};
use ownership::{
    catalog::Verdict,
    cycles,
    finalizers::in_foreground_deletion,
    graph::{Id, Node},
    snapshot::{Link, Owner, Seen},
    stall::StuckAfter,
};

use crate::{Auditor, owners::Question};
use reader::{Source, discovery};

impl Auditor<'_> {
    /// Finds the objects that the scan casts doubt on, looks their owners up, and reads them again.
    /// With `threshold`, those include the objects that have been terminating for too long.
    pub(crate) async fn confirm(&mut self, threshold: Option<StuckAfter>) -> Result<()> {
        let graph = self.owners.graph.clone();
        self.cyclic = cycles::members(&graph).into_keys().collect();
        let is_doubtful = |node: Node<'_>, this: &Self| {
            this.cyclic.contains(&node.id)
                || node.is_in_foreground_deletion()
                || threshold.is_some_and(|it| it.is_over(node.deleted_at()))
                || node.has_duplicate()
        };
        let mut doubts = self.doubts(|node| is_doubtful(node, self));
        if doubts.is_empty() {
            return Ok(());
        }
        // A CRD that came during the scan must not look like a type that is gone.
        if let Source::Live(cluster) = &self.source {
            self.owners.catalog = Arc::new(discovery::reload(cluster, &self.owners.catalog).await?);
        }
        let questions = doubts.iter().map(|id| graph.node(*id)).flat_map(|node| {
            let namespace = node.namespace_id();
            node.reference_ids()
                .map(move |(reference, _)| Question::Scanned { reference, namespace })
        });
        self.look_up(distinct(questions)).await;

        // In a narrow scope, most doubts were only owners that the scan left out.
        let is_sound = |node: Node<'_>, reference: &OwnerRef| {
            let is_well = |owner: &Seen| {
                owner.resource.group == reference.group() && !in_foreground_deletion(&owner.meta)
            };
            self.owners.catalog.verdict(reference) == Verdict::Current
                && matches!(self.owners.of(node, reference), Owner::There(owner) if is_well(&owner))
        };
        doubts.retain(|id| {
            let node = graph.node(*id);
            is_doubtful(node, self) || !node.references().all(|it| is_sound(node, it))
        });
        self.reread(&doubts).await;
        let questions = self.children.changed().flat_map(|(node, child)| {
            let references = child.object.meta.owner_references.into_iter();
            references.map(move |reference| Question::new(node, &reference))
        });
        self.look_up(distinct(questions)).await;

        let is_awaited =
            |link: &Link| link.found().is_some_and(|it| in_foreground_deletion(&it.meta));
        if self.source.dump().is_some()
            || self.filter.is_narrowed()
                && self.children.iter().any(|(node, child)| {
                    in_foreground_deletion(&child.object.meta)
                        || self.owners.snapshot(node, &child).links.iter().any(is_awaited)
                })
        {
            self.widen().await;
        }
        Ok(())
    }

    /// The objects that are doubtful, or have a reference that the scan does not bear out.
    fn doubts(&self, is_doubtful: impl Fn(Node<'_>) -> bool) -> Vec<Id> {
        let (graph, catalog, mut verdicts) =
            (&self.owners.graph, &self.owners.catalog, HashMap::new());
        let mut is_clean = |node: Node<'_>| {
            node.reference_ids().all(|(id, reference)| {
                *verdicts.entry((id, node.namespace_id())).or_insert_with(|| {
                    match graph.owner(catalog, node.namespace(), reference) {
                        Some(owner) => {
                            catalog.verdict(reference) == Verdict::Current
                                && !owner.is_in_foreground_deletion()
                        }
                        None => self.is_unjudged(node.namespace(), reference),
                    }
                })
            })
        };
        let doubts = graph.originals(catalog).filter(|node| is_doubtful(*node) || !is_clean(*node));
        doubts.map(|node| node.id).collect()
    }
}

fn distinct(questions: impl Iterator<Item = Question>) -> Vec<Question> {
    let mut set = HashSet::new();
    questions.for_each(|question| _ = set.insert(question));
    set.into_iter().collect()
}
