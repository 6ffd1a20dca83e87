//! Arranges the objects of a simulated delete under their owners.

use std::{
    collections::{HashMap, HashSet, VecDeque},
    sync::Arc,
};

use ownership::{
    ClusterState,
    graph::{Id, Node},
    impact::{Impact, Outcome},
};

use super::{Edge, Entry, Fate, Tree};

pub(super) fn tree(cluster: &ClusterState, impact: &Impact, roots: &[Id]) -> Tree {
    let graph = &cluster.graph;
    let mut branches = branches(cluster, impact);
    let (mut tree, mut fates) = (Tree::default(), HashMap::new());
    let mut pending = VecDeque::from(roots.to_vec());
    let mut known: HashSet<_> = roots.iter().copied().collect();
    let mut unplaced = impact.entries.iter();
    // An object can have many edges, which share its UID.
    let mut uids = HashMap::<_, Arc<str>>::new();
    let mut uid = |id: Id| uids.entry(id).or_insert_with(|| graph.node(id).uid().into()).clone();
    loop {
        while let Some(id) = pending.pop_front() {
            let owner = graph.node(id);
            let (fate, why) = fate(cluster, impact, owner, &fates);
            fates.insert(owner.uid(), fate);
            let fate = if tree.nodes.len() < roots.len() { Fate::Root } else { fate };
            tree.nodes.push(Entry {
                outcome: impact.entry(id).map(|entry| entry.outcome),
                creation_timestamp: Some(owner.created_at()).filter(|it| it.as_second() > 0),
                ..Entry::new(&owner.seen(), fate, why)
            });
            let mut children = branches.remove(owner.uid()).unwrap_or_default();
            children.sort_by_key(|child| (&child.resource().kind, child.namespace(), child.name()));
            children.dedup_by_key(|child| child.id);
            for child in children {
                tree.edges.push(Edge { owner: uid(id), dependent: uid(child.id) });
                pending.extend(known.insert(child.id).then_some(child.id));
            }
        }
        // What the delete reaches in some other way, such as a claim that waited for a pod.
        let Some(entry) = unplaced.find(|entry| known.insert(entry.id)) else { return tree };
        let above = entry.goes_with().filter(|id| fates.contains_key(graph.node(*id).uid()));
        tree.edges.push(Edge { owner: uid(above.unwrap_or(roots[0])), dependent: uid(entry.id) });
        pending.push_back(entry.id);
    }
}

/// The objects under each UID: its dependents, and what goes with it and has no owner beside it.
fn branches<'a>(cluster: &'a ClusterState, impact: &Impact) -> HashMap<&'a str, Vec<Node<'a>>> {
    let mut branches = HashMap::<_, Vec<_>>::new();
    for node in cluster.objects() {
        node.references()
            .for_each(|reference| branches.entry(&*reference.uid).or_default().push(node));
    }
    for entry in &impact.entries {
        let (node, Some(container)) = (cluster.graph.node(entry.id), entry.goes_with()) else {
            continue;
        };
        let is_beside = |uid: &str| {
            let owner = cluster.find(uid).and_then(|owner| impact.entry(owner.id));
            owner.is_some_and(|owner| owner.goes_with() == Some(container))
        };
        if !node.references().any(|reference| is_beside(&reference.uid)) {
            branches.entry(cluster.graph.node(container).uid()).or_default().push(node);
        }
    }
    branches
}

fn fate(
    cluster: &ClusterState,
    impact: &Impact,
    node: Node<'_>,
    above: &HashMap<&str, Fate>,
) -> (Fate, String) {
    if let Some(entry) = impact.entry(node.id) {
        let fate = match entry.outcome {
            _ if entry.must_go => return (Fate::Collect, String::new()),
            Outcome::Kept => Fate::Keep,
            Outcome::Leaked | Outcome::Stuck => Fate::Leak,
            _ => Fate::Unknown,
        };
        return (fate, wording::outcomes::cause(&cluster.graph, entry));
    }
    // The delete does not reach it, so it shares the fate of its owners.
    let has_leaked = |uid: &str| above.get(uid) == Some(&Fate::Leak);
    let keeper = node.references().find(|reference| !has_leaked(&reference.uid));
    match (keeper, node.references().next()) {
        (Some(owner), _) => (Fate::Keep, format!("owned by {}/{}", owner.kind, owner.name)),
        (None, Some(owner)) => (Fate::Leak, format!("with {}/{}", owner.kind, owner.name)),
        (None, None) => (Fate::Keep, String::new()),
    }
}
