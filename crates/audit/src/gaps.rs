//! What an audit cannot find fault with, and should still mention.

use std::collections::{BTreeMap, HashMap};

use api_types::OwnerRef;
use ownership::graph::Node;

use crate::Auditor;
use reader::reread::Children;

/// The field managers under which `fix` writes.
const OUR_MANAGERS: [&str; 2] = ["ownerref-migrator", "kubectl-ownerrefs"];

impl Auditor<'_> {
    /// Whether a dump has not gathered the owner's type where this reference looks for it.
    pub(crate) fn is_unjudged(&self, namespace: &str, reference: &OwnerRef) -> bool {
        let (Some(dump), catalog) = (self.source.dump(), &self.owners.catalog) else {
            return false;
        };
        match catalog.find(reference.group(), &reference.kind).map(|ty| ty.current()) {
            Some(resource) if resource.namespaced && namespace.is_empty() => false,
            Some(resource) => {
                dump.graph.owner(catalog, namespace, reference).is_none()
                    && !dump.graph.can_tell(resource, namespace, reference)
            }
            None => catalog.unavailable().any(|group| group == reference.group()),
        }
    }

    pub(crate) fn unjudged(&self) -> BTreeMap<String, usize> {
        let (mut answers, mut counts) = (HashMap::new(), BTreeMap::<_, usize>::new());
        for node in self
            .owners
            .graph
            .originals(&self.owners.catalog)
            .take_while(|_| self.source.dump().is_some())
        {
            for (id, reference) in node.reference_ids() {
                if *answers.entry((id, node.namespace_id())).or_insert_with(|| {
                    self.filter.covers_owner_group(reference.group())
                        && self.is_unjudged(node.namespace(), reference)
                }) {
                    *counts.entry((&reference.kind, reference.group())).or_default() += 1;
                }
            }
        }
        let name =
            |(kind, group): (&String, &str)| api_types::Kind::new(group, kind, &[]).to_string();
        counts.into_iter().map(|(key, count)| (name(key), count)).collect()
    }

    /// How many objects have no reference, for each Velero restore whose references have not been
    /// put back. A controller adopts some objects by itself, which says nothing of the others.
    pub(crate) async fn bare_restores(&self) -> BTreeMap<String, usize> {
        let (graph, mut bare) = (&self.owners.graph, BTreeMap::new());
        for (name, ids) in &graph.restores {
            let nodes = ids.iter().map(|id| graph.node(*id));
            let (owned, unowned): (Vec<_>, Vec<_>) =
                nodes.partition(|node| node.references().next().is_some());
            if !unowned.is_empty() && !self.were_put_back(&owned, unowned.len()).await {
                bare.insert(name.clone(), unowned.len());
            }
        }
        bare
    }

    /// Whether `fix` wrote any reference of these restored objects. Most dumps have no field
    /// managers. It is then taken to have, if most objects have an owner that would not adopt them.
    async fn were_put_back(&self, owned: &[Node<'_>], unowned: usize) -> bool {
        let mut read = Children::none(self.owners.graph.clone());
        // This only decides on a hint, so an object that cannot be read is passed over.
        read.read(&self.source, &Vec::from_iter(owned.iter().map(|it| it.id)), &self.progress)
            .await;
        let writers = Vec::from_iter(read.iter().flat_map(|(_, child)| child.writers).flatten());
        let would_adopt =
            |owner: &OwnerRef| matches!(owner.group(), "apps" | "batch") || owner.is("", "Service");
        match &writers[..] {
            [] => owned.iter().filter(|it| !it.references().all(would_adopt)).count() > unowned,
            writers => writers.iter().any(|it| OUR_MANAGERS.contains(&&*it.name)),
        }
    }
}
