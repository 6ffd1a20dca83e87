//! Safety rule 11 on random graphs. The graph knows whom each reference was meant to name, so what
//! could have been saved is judged without the model.

use std::collections::BTreeSet;

use harness::graphs::{Fault, Graph, HOST, Reference, Stage, State, batches, seeds, sweep};
use harness::{Object, Value};

/// Few graphs lose anything when `--collect` does not play its write first. This one does.
const TELLING: [u64; 1] = [102];

/// Most of the danger is where one object has two faulty references.
fn graphs() -> Vec<Vec<Graph>> {
    let seeds = BTreeSet::from_iter(seeds(60).take(480).chain(TELLING));
    batches(seeds.into_iter().map(|seed| Graph::with_faults(seed, 0.45)))
}

fn is_alive(state: &State, object: &Value) -> bool {
    state.get(object.uid()).is_some_and(|now| !now.terminating())
}

/// One reference that an object still has, with the object that it was meant to name.
struct SeenReference<'a> {
    graph: &'a Graph,
    object: &'a Value,
    reference: &'a Reference,
    owner: &'a Value,
}

fn seen_references<'a>(stage: &'a Stage, state: &'a State) -> Vec<SeenReference<'a>> {
    let mut seen_references = Vec::new();
    for (graph, objects) in stage.graphs.iter().zip(&stage.objects) {
        for (place, node) in graph.iter() {
            let Some(object) = state.get(objects[&place].uid()).filter(|it| !it.terminating())
            else {
                continue;
            };
            let real = node
                .references
                .iter()
                .filter(|it| !matches!(it.fault, Some(Fault::NoOwner | Fault::NoOwnerUnserved)));
            let all = real.map(|reference| SeenReference {
                graph,
                object,
                reference,
                owner: &objects[&reference.to],
            });
            seen_references.extend(all.filter(|seen| seen.is_on(object) && seen.leads_to_owner()));
        }
    }
    seen_references
}

impl SeenReference<'_> {
    fn is_on(&self, object: &Value) -> bool {
        object.owners().iter().any(|reference| reference["name"] == self.owner.name())
    }

    /// With another UID, and from another namespace, nothing in the cluster tells whom it meant.
    fn leads_to_owner(&self) -> bool {
        self.reference.fault != Some(Fault::OtherUid)
            || ["", self.object.namespace()].contains(&self.owner.namespace())
    }

    fn is_sound(&self) -> bool {
        self.reference.fault.is_none()
            && ["", self.object.namespace()].contains(&self.owner.namespace())
    }

    /// Whether the object goes with its Namespace or its CRD.
    fn is_swept(&self, stage: &Stage, state: &State) -> bool {
        let crd = format!("customs.{}", self.object.kind().0.trim_end_matches("/v1"));
        let mut all = stage.objects.iter().flat_map(|objects| objects.values());
        all.any(|it| [self.object.namespace(), &crd].contains(&it.name()) && !is_alive(state, it))
    }
}

#[test]
fn fix_costs_no_object_and_no_reference_whose_owner_lives() {
    let results = sweep(graphs(), |graphs| {
        let stage = Stage::new(graphs);
        stage.start_controllers();
        stage.delete(&stage.state());
        let before = stage.settle(|_| true);
        let plan = stage.binary().exec(&["fix", "--yes", "--qps=0", "-o", "json"]).expect(0).json();
        // A collector that starts looks at every object, and fires whatever has been armed.
        stage.start_controllers();
        let after = stage.settle(|_| true);
        for seen in seen_references(&stage, &before) {
            if is_alive(&after, seen.owner) && !seen.is_swept(&stage, &after) {
                let (object, owner) = (seen.object.title(), seen.owner.title());
                assert!(
                    is_alive(&after, seen.object),
                    "{object} is deleted, and {owner} lives\n{}",
                    seen.graph
                );
                assert!(
                    seen.is_on(&after[seen.object.uid()]),
                    "{object} has lost {owner}\n{}",
                    seen.graph
                );
            }
        }
        plan
    });
    assert_both_happened(&results.concat(), "patch");
}

#[test]
fn collect_deletes_only_what_has_no_owner_and_endangers_nothing_that_has() {
    let results = sweep(graphs(), |graphs| {
        let stage = Stage::new(graphs);
        stage.delete(&stage.state());
        let before = stage.state();
        let collect =
            ["--collect=all", "--collect-resources=*", "--grace=0s", "--max-deletes=9999"];
        let fix = stage
            .binary()
            .exec(&[&["fix", "--yes", "--qps=0", "-o", "json"], &collect[..]].concat());
        let (plan, after) = (fix.expect(0).json(), stage.state());
        let is_taken = |object: &Value| is_alive(&before, object) && !is_alive(&after, object);
        let is_named = |object: &Value| {
            let mut deletes = plan.iter().filter(|line| line["action"] == "delete");
            deletes.any(|line| line.text("/object").ends_with(object.name()))
        };
        // An owner that orphans gives the collector no cause to look at its dependents.
        let lets_go = |owner: &Value| {
            after.get(owner.uid()).is_some_and(|it| it.finalizers().contains(&"orphan"))
        };
        let seen_references = seen_references(&stage, &before);
        for seen in seen_references.iter().filter(|seen| is_alive(&after, seen.owner)) {
            let (object, owner) = (seen.object.title(), seen.owner.title());
            // The API server itself empties a CRD that has been deleted, whoever owns its objects.
            if is_taken(seen.object) && !is_named(seen.object) && seen.is_swept(&stage, &after) {
                continue;
            }
            assert!(
                !is_taken(seen.object),
                "{object} is deleted, and {owner} lives\n{}",
                seen.graph
            );
            let is_shielded = after[seen.object.uid()]
                .owners()
                .iter()
                .any(|it| it.text("/apiVersion").ends_with("v0"));
            let is_restored = seen.reference.fault == Some(Fault::OtherUid)
                && ["", seen.object.namespace()].contains(&seen.owner.namespace());
            if is_restored
                && !is_shielded
                && seen.object.kind().1 != HOST.1
                && !seen.object.namespace().is_empty()
            {
                let others =
                    seen_references.iter().filter(|it| it.object == seen.object && it.is_sound());
                let taken = others.map(|it| it.owner).find(|it| is_taken(it) && !lets_go(it));
                assert!(
                    taken.is_none(),
                    "{object} could be relinked, and has lost {taken:?}\n{}",
                    seen.graph
                );
            }
        }
        for object in before.values().filter(|object| is_taken(object)) {
            let has_host = |it: &Value| {
                it.kind().1 == HOST.1
                    && !it.terminating()
                    && (it == object || it.namespace() == object.name())
            };
            assert!(!before.values().any(has_host), "a host goes with {}", object.title());
            // Only an owner in foreground deletion overrides `orphan`.
            let now = after.get(object.uid()).map(Object::finalizers).unwrap_or_default();
            let was_awaited = plan.iter().any(|line| {
                line.text("/object").ends_with(object.name())
                    && line.text("/message").contains("in foreground deletion")
            });
            assert!(
                !object.finalizers().contains(&"orphan") || now.contains(&"orphan") || was_awaited,
                "{object}"
            );
        }
        plan
    });
    assert_both_happened(&results.concat(), "delete");
}

/// The sample must have writes that went ahead, and writes that waited.
fn assert_both_happened(plan: &[Value], action: &str) {
    let count = |field, value| plan.iter().filter(|line| line[field] == value).count();
    let (sent, waited) = (count("action", action), count("reason", "SideEffect"));
    println!("{sent} writes went ahead, and {waited} waited");
    assert!(sent > 0 && waited > 0, "{sent} writes went ahead, and {waited} waited");
}
