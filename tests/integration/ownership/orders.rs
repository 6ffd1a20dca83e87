//! The model finds its races without playing every order of events. No control plane is needed.

use std::collections::BTreeMap;
use std::sync::Arc;

use api_types::{Meta, Propagation, Query, Resource};
use harness::graphs::{Graph, seeds};
use harness::{Object, Value, json};
use ownership::builtin::Builtin;
use ownership::catalog::Catalog;
use ownership::impact::{Outcome, Trigger, predict_in_orders};
use ownership::{ClusterState, graph};

fn inventory(graph: &Graph) -> ClusterState {
    let with_uid =
        |place| graph.object(place).with(json!({"metadata": {"uid": place.to_string()}}));
    let objects: BTreeMap<_, _> = graph.iter().map(|(place, _)| (place, with_uid(place))).collect();
    let (mut found, mut groups) =
        (graph::Graph::default(), BTreeMap::<_, BTreeMap<_, Value>>::new());
    for (place, node) in graph.iter() {
        let references: Vec<_> =
            node.references.iter().map(|it| it.to_json(&objects[&it.to])).collect();
        let since = node.is_terminating.then_some("2030-01-01T00:00:00Z");
        let object = objects[&place].clone();
        let object = object
            .with(json!({"metadata": {"ownerReferences": references, "deletionTimestamp": since}}));
        let (api_version, kind) = (object.kind().0, object.kind().1);
        let plural = format!("{}s", kind.to_lowercase());
        let resource = Resource::new(api_version, kind, &plural, node.kind.is_namespaced());
        found.add(&resource, &Meta::of(&object).unwrap());
        found.cover(&Query::all(&resource, ""));
        let entry = json!({
            "resource": plural, "responseKind": {"kind": kind}, "verbs": ["list", "watch", "delete"],
            "scope": if resource.namespaced { "Namespaced" } else { "Cluster" },
        });
        groups
            .entry((resource.group.clone(), resource.version.clone()))
            .or_default()
            .insert(plural, entry);
    }
    let group = |((name, version), resources): ((String, String), BTreeMap<_, Value>)| {
        let resources: Vec<_> = resources.into_values().collect();
        json!({"metadata": {"name": name}, "versions": [{"version": version, "resources": resources}]})
    };
    let catalog =
        Catalog::new(serde_json::from_value(groups.into_iter().map(group).collect()).unwrap(), &[]);
    let mut inventory = ClusterState::new(Arc::new(catalog), found.indexed());
    for pod in objects.values().filter(|object| object["kind"] == "Pod") {
        inventory
            .details
            .add(Builtin::Pod.resource(), pod.uid(), pod.to_string().as_bytes())
            .unwrap();
    }
    inventory.details.cover(&Query::all(Builtin::Node.resource(), ""));
    inventory
}

/// A large delete is played in the fewest orders, and must still announce all that it may delete.
/// This guards against a regression on a sample. `docs/plugin/impact.md` has the rate on a larger
/// one.
#[test]
fn few_orders_find_every_delete_that_many_find() {
    let (mut listed, mut racy, mut missed, mut unannounced) = (0, 0, Vec::new(), Vec::new());
    for graph in seeds(150).take(150).map(Graph::new) {
        let inventory = inventory(&graph);
        let roots: Vec<_> = graph.roots.iter().map(|root| *root as u32).collect();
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
