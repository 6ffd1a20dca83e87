//! A control plane with a batch of graphs on it.

use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use serde_json::{Value, json};

use super::objects::DEAD_NODE;
use super::{FINALIZER, Graph, HOST, Type};
use crate::migrator::{GADGET, PLUGIN, WIDGET, gadgets, widgets};
use crate::workloads::{CLAIM, POD};
use crate::{Binary, Chart, Crd, Kind, Object, Plane, Propagation, Verb};

/// The API server empties five CRDs at a time, and one that is held keeps its place for a minute.
const CRDS_AT_ONCE: usize = 5;
/// One graph in so many has a CRD of its own.
pub(super) const CRD_EVERY: u64 = 12;
const PLANES_AT_ONCE: usize = 3;
/// The namespace controller waits five seconds before it starts, and eight before it looks again.
const QUIET: Duration = Duration::from_secs(11);
/// How long nothing must move before a result that was not expected is believed. The pod garbage
/// collector can take 80 seconds to remove the pods of a deleted Node.
const PATIENCE: Duration = Duration::from_secs(90);

/// The metadata of every object of the graphs that is there, by UID.
pub type State = BTreeMap<String, Value>;

/// Splits graphs into batches that one plane can play at once.
pub fn batches(graphs: impl IntoIterator<Item = Graph>) -> Vec<Vec<Graph>> {
    let has_crd = |graph: &&Graph| graph.iter().any(|(_, node)| node.kind == Type::Crd);
    let mut batches = Vec::<Vec<Graph>>::new();
    for graph in graphs {
        match batches.last_mut() {
            Some(batch)
                if !has_crd(&&graph) || batch.iter().filter(has_crd).count() < CRDS_AT_ONCE =>
            {
                batch.push(graph);
            }
            _ => batches.push(vec![graph]),
        }
    }
    batches
}

/// Plays each batch, a few at a time, as most of a batch's time is waiting.
pub fn sweep<B: Send, T: Send>(batches: Vec<B>, play: impl Fn(B) -> T + Sync) -> Vec<T> {
    let (batches, results) =
        (Mutex::new(batches.into_iter().enumerate()), Mutex::new(BTreeMap::new()));
    std::thread::scope(|threads| {
        for _ in 0..PLANES_AT_ONCE {
            threads.spawn(|| {
                for (place, batch) in std::iter::from_fn(|| batches.lock().next()) {
                    let result = play(batch);
                    results.lock().insert(place, result);
                }
            });
        }
    });
    results.into_inner().into_values().collect()
}

pub struct Stage {
    pub plane: Plane,
    pub graphs: Vec<Graph>,
    /// Each graph's objects as they were made, by place.
    pub objects: Vec<BTreeMap<usize, Value>>,
}

impl Stage {
    /// Makes the objects, and the guard of bmh-ownerref's chart. No collector runs yet.
    pub fn new(graphs: Vec<Graph>) -> Self {
        let plane = Plane::builder().no_audit().start();
        let hosts = Crd::new("metal3.io", HOST.1, "baremetalhosts").versions(&["v1alpha1"]);
        plane.install(&[widgets(), gadgets(), hosts.stand_in()]);
        plane.node(DEAD_NODE, false);
        let chart = Chart::new("bmh-ownerref").render().into_iter();
        plane.create_all(
            chart.filter(|it| !it.text("/metadata/labels/kinship.dev~1guard").is_empty()),
        );

        let mut objects = vec![BTreeMap::new(); graphs.len()];
        let all = || {
            graphs.iter().enumerate().flat_map(|(at, graph)| graph.iter().map(move |it| (at, it)))
        };
        for is_namespaced in [false, true] {
            let now: Vec<_> =
                all().filter(|(_, (_, node))| node.kind.is_namespaced() == is_namespaced).collect();
            let made =
                plane.create_all(now.iter().map(|(at, (place, _))| graphs[*at].object(*place)));
            made.iter()
                .filter(|it| it.kind().1 == Kind::CRD.1)
                .for_each(|crd| plane.wait_served(crd));
            for ((at, (place, _)), object) in now.into_iter().zip(made) {
                objects[at].insert(place, object);
            }
        }
        let owned = all().filter(|(_, (_, node))| !node.references.is_empty()).map(
            |(at, (place, node))| {
                let references = node.references.iter().map(|it| it.to_json(&objects[at][&it.to]));
                let patch =
                    json!({"metadata": {"ownerReferences": references.collect::<Vec<_>>()}});
                (Verb::Merge(patch), objects[at][&place].clone())
            },
        );
        plane.bulk(8, owned);
        let terminating = all().filter(|(_, (_, node))| node.is_terminating);
        let delete = |(at, (place, _)): (usize, (usize, _))| {
            (Verb::Delete(Propagation::Background), objects[at][&place].clone())
        };
        plane.bulk(8, terminating.map(delete));
        plane.settle_policies();
        Self { plane, graphs, objects }
    }

    /// Starts, or restarts, every controller of kube-controller-manager.
    pub fn start_controllers(&self) {
        self.plane.start_every_controller();
    }

    /// The plugin, as the administrator.
    pub fn binary(&self) -> Binary {
        Binary::new(PLUGIN).kubeconfig(self.plane.kubeconfig())
    }

    /// The roots of one graph that are still there.
    pub fn roots(&self, at: usize, state: &State) -> Vec<&Value> {
        let roots = self.graphs[at].roots.iter().map(|root| &self.objects[at][root]);
        roots.filter(|root| state.contains_key(root.uid())).collect()
    }

    /// Sends each graph's delete.
    pub fn delete(&self, state: &State) {
        for (at, graph) in self.graphs.iter().enumerate() {
            for root in self.roots(at, state) {
                // The delete of an earlier root may have taken it.
                let refusal = self.plane.attempt(Verb::Delete(graph.cascade), root).err();
                assert!(
                    refusal.as_ref().is_none_or(|it| it.code == 404),
                    "{}: {refusal:?}",
                    root.title()
                );
            }
        }
    }

    pub fn state(&self) -> State {
        let ours: BTreeMap<_, _> =
            self.objects.iter().flat_map(BTreeMap::values).map(|it| (it.uid(), it)).collect();
        let fixed = [
            Kind::NAMESPACE,
            Kind::CRD,
            Kind::CONFIG_MAP,
            Kind::SECRET,
            WIDGET,
            GADGET,
            HOST,
            CLAIM,
            POD,
        ];
        let custom = ours.values().map(|it| it.kind()).filter(|kind| kind.1 == "Custom");
        let paths: BTreeSet<_> =
            fixed.into_iter().chain(custom).map(|it| self.plane.collection(it, "")).collect();
        let mut state = State::new();
        for path in paths {
            let list = match self.plane.raw("GET", &path, None) {
                // Its CRD is gone.
                Err(error) if error.code == 404 => continue,
                list => list.unwrap_or_else(|error| panic!("cannot list {path}: {error}")),
            };
            for item in list.items("/items") {
                let Some(made) = ours.get(item.uid()) else { continue };
                let fields = ["uid", "deletionTimestamp", "finalizers", "ownerReferences"];
                let metadata =
                    Value::from_iter(fields.map(|it| (it, item["metadata"][it].clone())));
                let object = made.kind().named(made.namespace(), made.name());
                state.insert(item.uid().into(), object.with(json!({"metadata": metadata})));
            }
        }
        state
    }

    /// Waits until nothing moves, and for longer if `is_expected` does not hold by then.
    pub fn settle(&self, is_expected: impl Fn(&State) -> bool) -> State {
        settle(|| self.state(), |_| {}, is_expected)
    }

    /// Waits as [`Stage::settle`] does, while playing the operator that takes [`FINALIZER`] off whatever is terminating.
    pub fn settle_with_operator(&self, is_expected: impl Fn(&State) -> bool) -> State {
        let operate = |state: &State| {
            state.values().filter(|it| it.terminating()).for_each(|it| let_go(&self.plane, it));
        };
        settle(|| self.state(), operate, is_expected)
    }
}

/// Takes [`FINALIZER`] off an object that has it.
pub(crate) fn let_go(plane: &Plane, object: &Value) {
    let Some(index) = object.finalizers().iter().position(|it| *it == FINALIZER) else { return };
    let path = format!("/metadata/finalizers/{index}");
    let patch =
        json!([{"op": "test", "path": path, "value": FINALIZER}, {"op": "remove", "path": path}]);
    // If the list has changed, the next round tries again.
    let _ = plane.attempt(Verb::Patch(patch), object);
}

/// Reads the state and acts on it until nothing moves, and for longer if `is_expected` does not
/// hold by then.
pub(crate) fn settle(
    read: impl Fn() -> State,
    act: impl Fn(&State),
    is_expected: impl Fn(&State) -> bool,
) -> State {
    let (mut last, mut since) = (State::new(), Instant::now());
    loop {
        let (asked, state) = (Instant::now(), read());
        if state != last {
            (last, since) = (state, Instant::now());
        } else if asked - since > if is_expected(&last) { QUIET } else { PATIENCE } {
            return last;
        }
        act(&last);
        std::thread::sleep(Duration::from_millis(1500));
    }
}
