//! Draws a graph from a seed.

use fastrand::Rng;

use super::{FINALIZER, Fault, Graph, NAMESPACES, Node, Reference, Type, stage::CRD_EVERY};
use crate::Propagation;

impl Graph {
    /// One reference in ten is faulty.
    pub fn new(seed: u64) -> Self {
        Self::with_faults(seed, 0.1)
    }

    /// `faults` is the chance that a reference is faulty.
    pub fn with_faults(seed: u64, faults: f64) -> Self {
        let rng = &mut Rng::with_seed(seed.wrapping_mul(0x9e37_79b9_7f4a_7c15));
        let kinds = kinds(rng, seed.is_multiple_of(CRD_EVERY));
        let homes = homes(rng, &kinds);
        let nodes: Vec<_> =
            (0..kinds.len()).map(|at| node(rng, &kinds, &homes, at, faults)).collect();
        let crd = kinds.iter().position(|kind| *kind == Type::Crd);
        let first = match rng.f64() {
            chance if chance < 0.5 && crd.is_some() => crd.unwrap_or_default(),
            chance if chance > 0.88 => 0,
            _ => NAMESPACES + usize::from(rng.f64() < 0.3),
        };
        let second =
            Some(rng.usize(NAMESPACES..kinds.len())).filter(|it| rng.f64() < 0.2 && *it != first);
        let cascades = [Propagation::Background, Propagation::Foreground, Propagation::Orphan];
        Self {
            seed,
            copy: 0,
            nodes: nodes.into_iter().map(Some).collect(),
            roots: [first].into_iter().chain(second).collect(),
            cascade: cascades[[0, 0, 1, 1, 2][rng.usize(..5)]],
        }
    }
}

fn kinds(rng: &mut Rng, has_crd: bool) -> Vec<Type> {
    let mut kinds = vec![Type::Namespace; NAMESPACES];
    let size = NAMESPACES + rng.usize(6..16);
    while kinds.len() < size {
        let claim = kinds.iter().rposition(|kind| *kind == Type::Claim);
        kinds.push(match rng.u8(..100) {
            // Owners come early, and a cluster-scoped one can own anything.
            chance if chance < 30 && kinds.len() < NAMESPACES + 2 => Type::Gadget,
            _ if has_crd && kinds.len() == NAMESPACES + 2 => Type::Crd,
            chance if chance < 35 && kinds.contains(&Type::Crd) => Type::Custom,
            ..35 => Type::ConfigMap,
            35..45 => Type::Secret,
            45..72 => Type::Widget,
            72..78 => Type::Gadget,
            78..84 => Type::Host,
            84..91 => Type::Claim,
            _ => Type::Pod { claim, is_running: rng.f64() < 0.15 },
        });
    }
    kinds
}

/// The namespace of each object.
fn homes(rng: &mut Rng, kinds: &[Type]) -> Vec<usize> {
    let mut homes: Vec<_> = kinds.iter().map(|_| usize::from(rng.f64() < 0.15)).collect();
    // A pod can only name a claim beside it.
    for (place, kind) in kinds.iter().enumerate() {
        if let Type::Pod { claim: Some(claim), .. } = kind {
            homes[place] = homes[*claim];
        }
    }
    homes
}

fn node(rng: &mut Rng, kinds: &[Type], homes: &[usize], place: usize, faults: f64) -> Node {
    let (kind, home) = (kinds[place], homes[place]);
    let number = match (place, rng.u8(..100)) {
        // The first Namespace holds most of the graph, and is seldom owned.
        (0, chance) => usize::from(chance < 5),
        (1, chance) => usize::from(chance < 35),
        (NAMESPACES, chance) => usize::from(chance < 15),
        (_, ..8) => 0,
        (_, 8..70) => 1,
        (_, 70..94) => 2,
        _ => 3,
    };
    let mut references = Vec::<Reference>::new();
    for _ in 0..number {
        // Owners mostly come earlier. Those that do not make the cycles.
        let end = if place <= NAMESPACES || rng.f64() < 0.1 { kinds.len() } else { place };
        let is_careless = rng.f64() < faults / 3.0;
        let can_own = |to: &usize| {
            let is_near = !kinds[*to].is_namespaced() || kind.is_namespaced() && homes[*to] == home;
            *to != place && (is_near || is_careless) && references.iter().all(|it| it.to != *to)
        };
        let start = if rng.f64() < 0.07 { 0 } else { NAMESPACES };
        let owners: Vec<_> = (start..end).filter(can_own).collect();
        let Some(to) = rng.choice(owners) else { continue };
        let fault = (rng.f64() < faults).then(|| match rng.u8(..10) {
            ..5 => Fault::UnservedVersion,
            5..7 => Fault::OtherUid,
            7 => Fault::OtherKind,
            8 => Fault::NoOwner,
            _ => Fault::NoOwnerUnserved,
        });
        references.push(Reference { to, blocks: rng.bool(), fault });
    }
    let own = match rng.u8(..100) {
        ..6 => Some("orphan"),
        6..12 => Some("foregroundDeletion"),
        _ => None,
    };
    let foreign = (rng.f64() < 0.15).then_some(FINALIZER);
    let is_terminating = foreign.is_some() && kind.is_namespaced() && rng.f64() < 0.1;
    Node {
        kind,
        home,
        references,
        finalizers: own.into_iter().chain(foreign).collect(),
        is_terminating,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_graph_without_faults_has_no_reference_into_another_namespace() {
        let home = |node: &Node| node.kind.is_namespaced().then_some(node.home);
        for graph in (1..=2000).map(|seed| Graph::with_faults(seed, 0.0)) {
            for (_, node) in graph.iter() {
                for reference in &node.references {
                    let owner = home(graph.nodes[reference.to].as_ref().unwrap());
                    assert!(owner.is_none() || owner == home(node), "{graph:?}");
                }
            }
        }
    }
}
