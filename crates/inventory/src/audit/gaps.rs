//! What an audit cannot find fault with, and should still mention.

use std::collections::{BTreeMap, HashMap};

use common::OwnerRef;
use ownership::graph::Id;

use super::Auditor;

impl Auditor<'_> {
    /// Whether a dump has not gathered the owner's type where this reference looks for it.
    pub(super) fn is_unjudged(&self, namespace: &str, reference: &OwnerRef) -> bool {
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

    pub(super) fn unjudged(&self) -> BTreeMap<String, usize> {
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
        let name = |(kind, group): (&String, &str)| common::Kind::new(group, kind, &[]).to_string();
        counts.into_iter().map(|(key, count)| (name(key), count)).collect()
    }

    pub(super) fn bare_restores(&self) -> BTreeMap<String, usize> {
        // An EndpointSlice is given its Service's labels, and was not restored.
        let is_owned = |id: &Id| {
            let node = self.owners.graph.node(*id);
            node.references().next().is_some() && node.resource().plural != "endpointslices"
        };
        let bare = self.owners.graph.restores.iter().filter(|(_, ids)| !ids.iter().any(is_owned));
        bare.map(|(name, ids)| (name.clone(), ids.len())).collect()
    }
}
