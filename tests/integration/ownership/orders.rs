//! The model finds its races without playing every order of events. No control plane is needed.

use api_types::Propagation;
use harness::graphs::{Graph, seeds};
use harness::{Object, json, modelled};
use ownership::ClusterState;
use ownership::impact::{Outcome, Trigger, predict_in_orders};

/// Each object has its place in the graph as its UID.
fn inventory(graph: &Graph) -> ClusterState {
    let object = |place| graph.object(place).with(json!({"metadata": {"uid": place.to_string()}}));
    let objects = graph.iter().map(|(place, node)| {
        let references =
            Vec::from_iter(node.references.iter().map(|it| it.to_json(&object(it.to))));
        let since = node.is_terminating.then_some("2030-01-01T00:00:00Z");
        object(place)
            .with(json!({"metadata": {"ownerReferences": references, "deletionTimestamp": since}}))
    });
    modelled::cluster(&Vec::from_iter(objects), |_| None)
}

/// A large delete is played in the fewest orders, and must still announce all that it may delete.
/// This guards against a regression on a sample. `docs/plugin/impact.md` has the rate on a larger
/// one.
#[test]
fn few_orders_find_every_delete_that_many_find() {
    let (mut listed, mut racy, mut missed, mut unannounced) = (0, 0, Vec::new(), Vec::new());
    for graph in seeds(150).take(150).map(Graph::new) {
        let inventory = inventory(&graph);
        let id = |place: &usize| inventory.find(&place.to_string()).unwrap().id;
        let roots = Vec::from_iter(graph.roots.iter().map(id));
        let policy = match graph.cascade {
            harness::Propagation::Background => Propagation::Background,
            harness::Propagation::Foreground => Propagation::Foreground,
            harness::Propagation::Orphan => Propagation::Orphan,
        };
        let [few, usual, many] = [Some(48), None, Some(3000)]
            .map(|orders| predict_in_orders(&inventory, Trigger::Delete(&roots, policy), orders));
        for entry in &many.entries {
            listed += 1;
            racy += usize::from(entry.outcome == Outcome::Unknown);
            if usual.entry(entry.id).map(|it| it.outcome) != Some(entry.outcome) {
                missed.push(format!("{} of {graph}", entry.id));
            }
            if entry.may_go && !few.entry(entry.id).is_some_and(|it| it.may_go) {
                unannounced.push(format!("{} of {graph}", entry.id));
            }
        }
    }
    println!(
        "{listed} objects, {racy} with a race, {} of those missed, {} unannounced",
        missed.len(),
        unannounced.len()
    );
    assert!(racy > 0, "the sample has no race to find");
    assert!(unannounced.is_empty(), "{}", unannounced.join("\n"));
    // More orders also find races that a control plane hardly runs. Whether the stated outcomes are
    // right is for the differential test to say.
    assert!(missed.len() * 200 <= listed, "{}", missed.join("\n"));
}
