//! Finds the objects that own each other.

use std::collections::{HashMap, HashSet};

use crate::graph::Graph;

/// Each object that is on a cycle, with a number that the objects of one ring share.
pub fn members(graph: &Graph) -> HashMap<u32, u32> {
    // Only an object that owns another can be on one.
    let owners = graph.owner_uids().into_iter().flat_map(|uid| graph.with_uid(uid));
    rings(owners.flat_map(|node| {
        let owners = node.references().flat_map(|reference| graph.with_uid(&reference.uid));
        owners.map(move |owner| (node.id, owner.id))
    }))
}

/// Like [`members`], for pairs of a dependent and its owner. It is Kosaraju's algorithm, without
/// recursion.
pub(crate) fn rings(pairs: impl Iterator<Item = (u32, u32)>) -> HashMap<u32, u32> {
    let (mut up, mut down) = (HashMap::<u32, Vec<u32>>::new(), HashMap::<u32, Vec<u32>>::new());
    for (dependent, owner) in pairs {
        up.entry(dependent).or_default().push(owner);
        down.entry(owner).or_default().push(dependent);
    }
    let (mut visited, mut finished) = (HashSet::new(), Vec::new());
    up.keys().for_each(|start| finished.extend(walk(&up, *start, &mut visited)));
    visited.clear();
    let mut members = HashMap::new();
    for start in finished.into_iter().rev() {
        let ring = walk(&down, start, &mut visited);
        if ring.len() > 1
            || !ring.is_empty() && up.get(&start).is_some_and(|owners| owners.contains(&start))
        {
            members.extend(ring.into_iter().map(|id| (id, start)));
        }
    }
    members
}

/// The unvisited nodes that `start` reaches, each after those that it reaches.
fn walk(edges: &HashMap<u32, Vec<u32>>, start: u32, visited: &mut HashSet<u32>) -> Vec<u32> {
    let next = |id| edges.get(&id).map_or(&[][..], Vec::as_slice).iter();
    let mut stack = Vec::from_iter(visited.insert(start).then(|| (start, next(start))));
    let mut finished = Vec::new();
    while let Some((id, rest)) = stack.last_mut() {
        match rest.next().copied() {
            Some(to) => stack.extend(visited.insert(to).then(|| (to, next(to)))),
            None => {
                finished.push(*id);
                stack.pop();
            }
        }
    }
    finished
}

#[cfg(test)]
mod tests {
    use api_types::{Meta, OwnerRef, Resource};
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    fn graph(owners: &[Vec<usize>]) -> Graph {
        let (mut graph, resource) = (Graph::default(), Resource::namespaced("v1", "Pod", "pods"));
        for (id, owners) in owners.iter().enumerate() {
            let reference =
                |owner: &usize| OwnerRef { uid: owner.to_string(), ..Default::default() };
            let owner_references = owners.iter().map(reference).collect();
            graph.add(
                &resource,
                &Meta { uid: id.to_string(), owner_references, ..Default::default() },
            );
        }
        graph.indexed()
    }

    #[test]
    fn a_very_long_ring_needs_no_stack() {
        let ring: Vec<_> = (0..30_000).map(|id| vec![(id + 1) % 30_000]).collect();
        assert_eq!(members(&graph(&ring)).len(), 30_000);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn two_objects_share_a_ring_if_each_reaches_the_other(
            owners in prop::collection::vec(prop::collection::vec(0..7usize, 0..3), 7),
        ) {
            let reaches = |from: usize, to: usize| {
                let step = |set: HashSet<usize>, _| set.iter().flat_map(|id| &owners[*id]).chain(&set).copied().collect();
                (0..7).fold(owners[from].iter().copied().collect(), step).contains(&to)
            };
            let members = members(&graph(&owners));
            for (a, b) in (0..7).flat_map(|a| (0..7).map(move |b| (a, b))) {
                let ring = |id: usize| members.get(&(id as u32));
                prop_assert_eq!(ring(a).is_some() && ring(a) == ring(b), reaches(a, b) && reaches(b, a));
            }
        }
    }
}
