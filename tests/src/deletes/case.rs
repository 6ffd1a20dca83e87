//! One delete of a graph or a situation, with the operators that are drawn for it.

use std::collections::BTreeMap;
use std::fmt;

use fastrand::Rng;
use serde_json::{Value, json};

use super::operator::Operator;
use crate::graphs::{DEAD_NODE, FINALIZER, Graph, State};
use crate::situations::Situation;
use crate::{Client, Kind, Object, Propagation};

pub(super) struct Case {
    pub seed: u64,
    /// The first word in the name of each of its namespaces and cluster-scoped objects.
    tag: String,
    /// The objects that the delete names, in their order.
    pub roots: Vec<Value>,
    pub cascade: Propagation,
    pub operators: Vec<Operator>,
    /// The graph, for a report.
    origin: String,
}

/// The tag of the case that an object belongs to. Any other object gives a word that is no tag.
pub(super) fn tag(object: &Value) -> &str {
    let home = Some(object.namespace()).filter(|it| !it.is_empty()).unwrap_or(object.name());
    home.trim_start_matches("customs.").split('-').next().unwrap_or_default()
}

/// The graph with no [`FINALIZER`], as the operators put their own in its place.
pub(super) fn bare(graph: &Graph) -> Graph {
    let mut graph = graph.clone();
    for node in graph.nodes.iter_mut().flatten() {
        node.finalizers.retain(|it| *it != FINALIZER);
        node.is_terminating = false;
    }
    graph
}

impl Case {
    /// `objects` has the graph's objects by place, with their UIDs.
    pub(super) fn of_graph(graph: &Graph, objects: &BTreeMap<usize, Value>) -> Self {
        let case = Self {
            seed: graph.seed,
            tag: format!("g{}", graph.seed),
            roots: graph.roots.iter().map(|root| objects[root].clone()).collect(),
            cascade: graph.cascade,
            operators: Vec::new(),
            origin: bare(graph).to_string(),
        };
        let all =
            graph.iter().map(|(at, node)| (&objects[&at], node.finalizers.contains(&FINALIZER)));
        case.with_operators(&objects[&0], &Vec::from_iter(all))
    }

    /// `state` has the objects of the running application.
    pub(super) fn of_situation(situation: &Situation, state: &State) -> Self {
        let case = Self {
            seed: situation.seed,
            tag: situation.name(),
            roots: situation.roots(state),
            cascade: situation.cascade(),
            operators: Vec::new(),
            origin: String::new(),
        };
        let stored = |it: &Value| state.values().find(|other| other.title() == it.title());
        let all = situation.manifest().iter().filter_map(stored).map(|it| (it, false));
        case.with_operators(&Kind::NAMESPACE.named("", &situation.name()), &Vec::from_iter(all))
    }

    /// Each of the `objects` says whether it must get a finalizer. `namespace` holds most of them.
    fn with_operators(mut self, namespace: &Value, objects: &[(&Value, bool)]) -> Self {
        let rng = &mut Rng::with_seed(self.seed.wrapping_mul(0xd134_2543_de82_ef95));
        let names = &["alpha", "beta"][..1 + usize::from(rng.u8(..100) < 30)];
        let mut charges = vec![Vec::new(); names.len()];
        for (object, is_held) in objects {
            let is_inside = object.namespace() == namespace.name();
            if *is_held || is_inside && rng.u8(..100) < 15 {
                charges[rng.usize(..names.len())].push((*object).clone());
            }
        }
        let mut is_manifest = false;
        for (name, charges) in names.iter().zip(charges).filter(|it| !it.1.is_empty()) {
            let name = format!("{}-{name}", self.tag);
            let home = if rng.u8(..100) < 60 { namespace.name() } else { &name }.to_owned();
            let mut operator = Operator::new(&name, &home, charges, rng.bool());
            let owners = objects.iter().filter(|it| ["", &*home].contains(&it.0.namespace()));
            if let Some((owner, _)) =
                rng.choice(Vec::from_iter(owners)).filter(|_| rng.u8(..100) < 25)
            {
                operator.parts[0]["metadata"]["ownerReferences"] = json!([owner.reference()]);
            }
            // The delete names all of the operator, one part of it, its namespace, or nothing of it.
            let named = match rng.u8(..100) {
                ..30 => operator.parts.clone(),
                30..45 => rng.choice(operator.parts.clone()).into_iter().collect(),
                45..65 => vec![Kind::NAMESPACE.named("", &home)],
                _ => Vec::new(),
            };
            if !named.is_empty() && rng.u8(..100) < 80 {
                let is_contained = |it: &&Value| {
                    named
                        .iter()
                        .any(|ns| ns.kind() == Kind::NAMESPACE && ns.name() == it.namespace())
                };
                self.roots.extend(operator.charges.iter().filter(|it| !is_contained(it)).cloned());
            }
            is_manifest |= !named.is_empty();
            self.roots.extend(named);
            self.operators.push(operator);
        }
        if is_manifest {
            self.roots.sort_by_key(Object::title);
            self.roots.dedup_by_key(|it| it.title());
            rng.shuffle(&mut self.roots);
        }
        self.roots =
            self.roots.iter().map(|it| it.kind().named(it.namespace(), it.name())).collect();
        self
    }

    pub(super) fn has(&self, object: &Value) -> bool {
        tag(object) == self.tag
    }

    /// The objects with the operators added, as a cluster would have them.
    pub(super) fn imagine(&self, mut objects: Vec<Value>) -> Vec<Value> {
        let down = json!({"status": {"conditions": [{"type": "Ready", "status": "Unknown"}]}});
        let node = Kind("v1", "Node").named("", DEAD_NODE).with(down);
        let added = self.operators.iter().flat_map(Operator::objects).chain([node]);
        objects.extend(added.map(|it| it.clone().with(json!({"metadata": {"uid": it.title()}}))));
        for object in &mut objects {
            if object.kind() == Kind::NAMESPACE {
                object["spec"] = json!({"finalizers": ["kubernetes"]});
            }
            let mut finalizers = object.finalizers();
            finalizers.retain(|it| *it != FINALIZER);
            let mut finalizers = Vec::from_iter(finalizers.into_iter().map(String::from));
            let keeps = |it: &&Operator| it.charges.iter().any(|it| it.uid() == object.uid());
            finalizers.extend(self.operators.iter().filter(keeps).map(Operator::finalizer));
            if object.kind().1 == "PersistentVolumeClaim" {
                finalizers.push("kubernetes.io/pvc-protection".into());
            }
            object["metadata"]["finalizers"] = finalizers.into();
        }
        objects
    }

    pub(super) fn let_operators_work(&self, client: &Client) {
        self.operators.iter().for_each(|it| it.work(client));
    }

    /// Those of the roots that are in `state`, as a manifest.
    pub(super) fn manifest(&self, state: &State) -> Option<String> {
        let is_there = |root: &&Value| state.values().any(|it| it.title() == root.title());
        let roots = Vec::from_iter(self.roots.iter().filter(is_there));
        (!roots.is_empty())
            .then(|| json!({"apiVersion": "v1", "kind": "List", "items": roots}).to_string())
    }

    pub(super) fn cascade_flag(&self) -> String {
        format!("--cascade={:?}", self.cascade).to_lowercase()
    }
}

impl fmt::Display for Case {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let titles = |all: &[Value]| Vec::from_iter(all.iter().map(Object::title)).join(", ");
        write!(f, "{}", self.origin)?;
        writeln!(f, "{}: {:?} delete of {}", self.tag, self.cascade, titles(&self.roots))?;
        self.operators.iter().try_for_each(|Operator { parts, charges, .. }| {
            let owner = parts[0].owners().first().map(|it| format!(", owned by {}", it["name"]));
            let owner = owner.unwrap_or_default();
            writeln!(f, "  {}{owner} looks after {}", parts[0].title(), titles(charges))
        })
    }
}
