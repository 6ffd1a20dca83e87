//! Seeded random graphs of owners, and the means to play a delete on them on a real control plane.
//!
//! `generate` draws a graph, `objects` turns it into Kubernetes objects, `stage` puts a batch of
//! graphs on a plane and watches it settle, and `compare` holds `impact` to what really happened.

mod compare;
mod generate;
mod objects;
mod stage;

use std::fmt;

pub use compare::{Score, differential};
pub use objects::{DEAD_NODE, FINALIZER, HOST};
pub use stage::{Stage, State, batches, sweep};
pub(crate) use stage::{let_go, settle};

use crate::{Propagation, setting};

/// The first two objects of every graph are its two Namespaces.
const NAMESPACES: usize = 2;

/// Some objects, and a delete.
#[derive(Clone, Debug)]
pub struct Graph {
    pub seed: u64,
    /// Tells the names of a shrunk copy from those of its original.
    pub copy: usize,
    /// A place is empty where shrinking has taken the object out.
    pub nodes: Vec<Option<Node>>,
    pub roots: Vec<usize>,
    pub cascade: Propagation,
}

#[derive(Clone, Debug)]
pub struct Node {
    pub kind: Type,
    /// Which of the two Namespaces it is in, if its type is namespaced.
    pub home: usize,
    pub references: Vec<Reference>,
    pub finalizers: Vec<&'static str>,
    /// It has been deleted beforehand, and waits for [`FINALIZER`].
    pub is_terminating: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Type {
    Namespace,
    ConfigMap,
    Secret,
    Widget,
    /// Cluster-scoped.
    Gadget,
    /// Guarded.
    Host,
    Claim,
    /// It is scheduled, so it holds its claim. Its node is not ready, so one that is running never stops.
    Pod {
        claim: Option<usize>,
        is_running: bool,
    },
    /// The graph's own CRD.
    Crd,
    /// An object of that CRD.
    Custom,
}

#[derive(Clone, Copy, Debug)]
pub struct Reference {
    /// The object that it was meant to name.
    pub to: usize,
    pub blocks: bool,
    pub fault: Option<Fault>,
}

/// A reference is also wrong where it crosses namespaces, or leads from no namespace into one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    UnservedVersion,
    /// The name is right and the UID is not, as after a restore.
    OtherUid,
    /// The UID is right and the kind is not.
    OtherKind,
    /// Neither name nor UID is any object's.
    NoOwner,
    /// No object has its name or UID, and its version is not served.
    NoOwnerUnserved,
}

impl Type {
    pub fn is_namespaced(self) -> bool {
        !matches!(self, Self::Namespace | Self::Gadget | Self::Crd)
    }
}

/// The seeds to play: `usual` of them, or `KINSHIP_GRAPHS`, from `KINSHIP_SEED` (default 1) on.
pub fn seeds(usual: u64) -> std::ops::Range<u64> {
    let number = |name| setting(name).map(|text| text.parse::<u64>().expect("a whole number"));
    let first = number("KINSHIP_SEED").unwrap_or(1);
    first..first + number("KINSHIP_GRAPHS").unwrap_or(usual)
}

impl Graph {
    /// Its objects, each with its place.
    pub fn iter(&self) -> impl Iterator<Item = (usize, &Node)> {
        self.nodes.iter().enumerate().filter_map(|(place, node)| Some((place, node.as_ref()?)))
    }

    /// Every graph that has one object, reference, finalizer or root less.
    fn smaller(&self) -> Vec<Self> {
        let mut smaller = Vec::new();
        let mut variant = |change: &dyn Fn(&mut Self)| {
            let mut graph = Self { copy: smaller.len() + 1, ..self.clone() };
            change(&mut graph);
            smaller.extend((!graph.roots.is_empty()).then_some(graph));
        };
        for (place, _) in self.iter().filter(|(place, _)| *place >= NAMESPACES) {
            variant(&|graph| graph.remove(place));
        }
        for (place, node) in self.iter() {
            let node_of = |graph: &mut Self, change: &dyn Fn(&mut Node)| {
                graph.nodes[place].iter_mut().for_each(change);
            };
            for index in 0..node.references.len() {
                variant(&|graph| node_of(graph, &|node| _ = node.references.remove(index)));
            }
            for index in 0..node.finalizers.len() {
                variant(&|graph| {
                    node_of(graph, &|node| {
                        node.is_terminating &= node.finalizers.remove(index) != FINALIZER;
                    });
                });
            }
        }
        (0..self.roots.len()).for_each(|index| variant(&|graph| _ = graph.roots.remove(index)));
        smaller
    }

    fn remove(&mut self, place: usize) {
        let was = self.nodes[place].take().map(|node| node.kind);
        self.roots.retain(|root| *root != place);
        for node in self.nodes.iter_mut().flatten() {
            node.references.retain(|reference| reference.to != place);
            match &mut node.kind {
                Type::Pod { claim, .. } => *claim = claim.filter(|claim| *claim != place),
                kind @ Type::Custom if was == Some(Type::Crd) => *kind = Type::Widget,
                _ => {}
            }
        }
    }
}

impl fmt::Display for Graph {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "seed {}: delete {:?}, {:?}", self.seed, self.roots, self.cascade)?;
        for (place, Node { kind, home, references, finalizers, is_terminating }) in self.iter() {
            write!(f, "  {place}: {kind:?}")?;
            if kind.is_namespaced() {
                write!(f, " in {home}")?;
            }
            for Reference { to, blocks, fault } in references {
                write!(f, ", {} {to}", if *blocks { "blocks" } else { "owned by" })?;
                fault.iter().try_for_each(|fault| write!(f, " ({fault:?})"))?;
            }
            finalizers.iter().try_for_each(|finalizer| write!(f, ", {finalizer}"))?;
            writeln!(f, "{}", if *is_terminating { ", terminating" } else { "" })?;
        }
        Ok(())
    }
}
