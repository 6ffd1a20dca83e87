//! Follows objects' references up to their first owners.

use std::collections::{HashSet, VecDeque};

use api_types::Error;
use ownership::{
    findings,
    snapshot::{Link, Owner, Seen},
};
use reader::lookup;

use super::{Edge, Entry, Fate, Tree};
use crate::subject::Place;

/// Also gives what could not be read.
pub(super) async fn tree(place: &Place, roots: &[Seen]) -> (Tree, Vec<Error>) {
    let Place { source, catalog, types, .. } = place;
    let nodes = roots.iter().map(|root| Entry::new(root, Fate::Root, String::new()));
    let mut tree = Tree { nodes: nodes.collect(), edges: Vec::new() };
    let mut known: HashSet<_> = roots.iter().map(|root| root.meta.uid.clone()).collect();
    let (mut pending, mut unseen) = (VecDeque::from(roots.to_vec()), Vec::new());
    while let Some(child) = pending.pop_front() {
        let namespace = &child.meta.namespace;
        for reference in &child.meta.owner_references {
            tree.edges
                .push(Edge { owner: (*reference.uid).into(), dependent: (*child.meta.uid).into() });
            if !known.insert(reference.uid.clone()) {
                continue;
            }
            let ty = catalog.find(reference.group(), &reference.kind);
            if types.is_narrowed() && ty.is_some_and(|ty| !types.covers(ty.current())) {
                tree.nodes.push(Entry::named(
                    reference,
                    namespace,
                    Fate::Unknown,
                    "left out".into(),
                ));
                continue;
            }
            let owner = lookup::owner(source, catalog, namespace, reference).await;
            let link = Link::new(reference, catalog.verdict(reference), owner);
            let why = findings::of_link(&child, &link).map(|finding| finding.code().to_string());
            let why = why.unwrap_or_default();
            tree.nodes.push(match link.owner {
                Owner::There(owner) => {
                    pending.push_back(Seen::clone(&owner));
                    Entry::new(&owner, Fate::Owner, why)
                }
                Owner::Unknown(error) => {
                    unseen.push(*error);
                    Entry::named(reference, namespace, Fate::Unknown, why)
                }
                _ => Entry::named(reference, namespace, Fate::Missing, why),
            });
        }
    }
    unseen.extend(source.dump().into_iter().flat_map(|dump| dump.problems.clone()));
    (tree, reader::unseen::distinct(unseen))
}
