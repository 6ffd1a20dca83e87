//! Whom a reference names. The rules are the same whether the reads are live or from a [`Graph`].

use std::{collections::HashMap, sync::Arc};

use api_types::{Error, OwnerRef, Query, Resource, Result};

use crate::{
    catalog::{Catalog, Type, Verdict, dead_group},
    graph::{Graph, Id, Node},
    snapshot::{Link, Owner, Seen},
};

/// The category of the error for an object that was not among those listed, and may yet be there.
pub const NOT_SEEN: &str = "NotSeen";

/// What the garbage collector finds where a reference points.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Reach {
    Owner(Id),
    Nothing,
    Unresolvable,
    /// We could not look there.
    Unseen,
}

/// The search for one owner.
pub struct Resolver<'a> {
    reference: &'a OwnerRef,
    /// The dependent's; empty if that is cluster-scoped.
    namespace: &'a str,
    verdict: Verdict,
    /// The type of that kind in the reference's group, at whichever version.
    named: Option<&'a Arc<Resource>>,
    /// The types of that kind in other groups.
    others: Vec<&'a Arc<Resource>>,
}

impl<'a> Resolver<'a> {
    pub fn new(catalog: &'a Catalog, namespace: &'a str, reference: &'a OwnerRef) -> Self {
        let named = catalog.find(reference.group(), &reference.kind);
        // A type that is only named may be another view of the same objects.
        let may_be_wrong = !named.is_some_and(Type::is_only_named);
        let named = named.map(Type::current);
        let others = catalog.of_kind(&reference.kind);
        let others = others.filter(|ty| may_be_wrong && ty.supports(&["list", "delete"]));
        let others = others.map(|ty| ty.current()).filter(|other| Some(*other) != named).collect();
        Self { reference, namespace, verdict: catalog.verdict(reference), named, others }
    }

    /// The reads to make, in order, up to the first that finds the reference's UID.
    pub fn queries(&self) -> Vec<Query> {
        let types = self.named.iter().chain(&self.others).filter(|ty| self.reaches(ty));
        let types = types.filter(|_| self.verdict != Verdict::Unsure);
        types.map(|ty| Query::one(ty, self.namespace, &self.reference.name).metadata()).collect()
    }

    /// The owner, given the answers to [`Resolver::queries`].
    pub fn conclude(
        &self,
        answers: impl IntoIterator<Item = (Query, Result<Option<Arc<Seen>>>)>,
    ) -> Owner {
        if self.verdict == Verdict::Unsure {
            return Owner::Unknown(dead_group(self.reference.group()).into());
        }
        // A group without a dot was never a CRD's, so `core` or `extensions` can only have meant the
        // one type of that kind. Any other unknown group may be a type that is gone.
        let is_renamed = self.others.len() == 1 && !self.reference.group().contains('.');
        let meant = self.named.or(self.others.first().copied().filter(|_| is_renamed));
        let (mut namesake, mut failure) = (None, None);
        for (Query { resource, .. }, answer) in answers {
            match answer {
                Ok(Some(found)) if found.meta.uid == self.reference.uid => {
                    return Owner::There(found);
                }
                Ok(found) if Some(&resource) == meant => namesake = found,
                Ok(_) => {}
                // Where the reference resolves, the collector itself would look no further.
                Err(error) if Some(&resource) == self.named || !self.verdict.resolves() => {
                    failure = failure.or(Some(error));
                }
                Err(_) => {}
            }
        }
        match (failure, namesake, meant) {
            (Some(error), ..) => Owner::Unknown(error.into()),
            (None, Some(namesake), _) => Owner::Namesake(namesake),
            (None, None, Some(meant)) if self.reaches(meant) => Owner::Gone(meant.clone()),
            (None, None, Some(_)) => Owner::Namespaced,
            (None, None, None) => Owner::NoType,
        }
    }

    /// The garbage collector makes only the first of the [`Resolver::queries`], and only if the
    /// reference's version is served.
    fn reach(&self, graph: &Graph) -> Reach {
        match self.named.filter(|named| self.verdict.resolves() && self.reaches(named)) {
            Some(resource) => graph.look_in(resource, self.namespace, self.reference),
            None if self.verdict == Verdict::Unsure => Reach::Unseen,
            None => Reach::Unresolvable,
        }
    }

    fn reaches(&self, resource: &Resource) -> bool {
        !resource.namespaced || !self.namespace.is_empty()
    }
}

impl Graph {
    /// The object that a reference in this namespace names by group, kind, name and UID.
    pub fn owner(
        &self,
        catalog: &Catalog,
        namespace: &str,
        reference: &OwnerRef,
    ) -> Option<Node<'_>> {
        let resource = catalog.find(reference.group(), &reference.kind)?.current();
        self.owner_in(resource, namespace, reference)
    }

    fn owner_in(&self, resource: &Resource, namespace: &str, owner: &OwnerRef) -> Option<Node<'_>> {
        self.with_uid(&owner.uid).find(|node| node.is_at(resource, namespace, &owner.name))
    }

    /// Whether the graph shows if the owner is an object of this type that is in reach of this
    /// namespace. Even in a list that may hide objects, a namesake shows that it is not, and so does
    /// its UID in another place.
    pub fn can_tell(&self, resource: &Arc<Resource>, namespace: &str, owner: &OwnerRef) -> bool {
        self.covers(&Query::one(resource, namespace, &owner.name))
            || self.with_uid(&owner.uid).any(|node| node.resource().same_type(resource))
            || self.named(resource, namespace, &owner.name).is_some()
    }

    /// What a read of the owner's name in this type would find.
    fn look_in(&self, resource: &Arc<Resource>, namespace: &str, owner: &OwnerRef) -> Reach {
        match self.owner_in(resource, namespace, owner) {
            Some(node) => Reach::Owner(node.id),
            None if self.can_tell(resource, namespace, owner) => Reach::Nothing,
            None => Reach::Unseen,
        }
    }

    /// Visits every reference of every object, with the [`Graph::original`] that has its UID and
    /// what the garbage collector finds for it.
    pub(crate) fn resolve_all(
        &self,
        catalog: &Catalog,
        mut visit: impl FnMut(Id, &OwnerRef, Option<Id>, Reach),
    ) {
        // A resolver is made once for each type of owner, and many objects share a reference.
        let mut resolvers = HashMap::new();
        let referents = self.referents(catalog);
        let mut last = vec![None; referents.len()];
        for node in self.nodes() {
            for (place, reference) in node.reference_ids() {
                let (by_uid, last) = (referents[place as usize], &mut last[place as usize]);
                last.take_if(|(namespace, _)| *namespace != node.namespace_id());
                let (_, reach) = *last.get_or_insert_with(|| {
                    let of_type = resolvers
                        .entry((&reference.api_version, &reference.kind))
                        .or_insert_with(|| Resolver::new(catalog, "", reference));
                    (of_type.namespace, of_type.reference) = (node.namespace(), reference);
                    (node.namespace_id(), of_type.reach(self))
                });
                let reach = match (reach, by_uid) {
                    (Reach::Owner(_), Some(original)) => Reach::Owner(original),
                    _ => reach,
                };
                visit(node.id, reference, by_uid, reach);
            }
        }
    }

    /// A reference in this namespace with its owner, as far as the graph can tell.
    pub fn link(&self, catalog: &Catalog, namespace: &str, reference: &OwnerRef) -> Link {
        let resolver = Resolver::new(catalog, namespace, reference);
        let answer = |query: Query| {
            let found = match self.look_in(&query.resource, namespace, reference) {
                Reach::Owner(id) => Ok(Some(self.node(id))),
                Reach::Nothing => Ok(self.named(&query.resource, namespace, &reference.name)),
                _ => Err(Error::new(NOT_SEEN, format!("{query} could not be read"))),
            };
            (query, found.map(|found| found.map(|node| Arc::new(node.seen()))))
        };
        let owner = resolver.conclude(resolver.queries().into_iter().map(answer));
        let elsewhere = self.original(catalog, &reference.uid).filter(|_| owner.is_missed());
        let owner = owner.or_found(elsewhere.map(|node| Owner::Elsewhere(node.seen().into())));
        Link::new(reference, resolver.verdict, owner)
    }
}

impl Owner {
    /// Whether it is not where the reference says, so that its UID may yet be on another object.
    pub fn is_missed(&self) -> bool {
        matches!(self, Self::Namesake(_) | Self::Gone(_) | Self::NoType | Self::Namespaced)
    }

    /// What a search for its UID has found, if anything. But a living namesake of an original in
    /// another namespace stays the answer: it is a restored copy, and the reference can be relinked.
    #[must_use]
    pub fn or_found(self, found: Option<Self>) -> Self {
        match (&self, found) {
            (Self::Namesake(copy), Some(Self::Elsewhere(original)))
                if copy.is_copy_of(&original) && !copy.meta.is_deleting() =>
            {
                self
            }
            (_, found) => found.unwrap_or(self),
        }
    }
}
