//! Whose finalizers each object waits for, read off a world in which no operator has acted yet.

use std::{collections::VecDeque, sync::Arc};

use foldhash::HashMap;

use super::tally::Tally;
use crate::{
    graph::Id,
    simulator::{Hold, Life, World},
};

/// For each object that goes only later: itself if it has such a finalizer, or else the nearest
/// object with one behind each thing that holds it.
pub(super) fn nearest(world: &World<'_>, tally: &Tally) -> HashMap<Id, Arc<Vec<Id>>> {
    let relations = world.relations;
    let is_waiting = |id: &Id| tally.may_go(*id) && world.state(*id).life != Life::Gone;
    let has_finalizer =
        |id: &Id| relations.cluster.foreign_finalizers(relations.node(*id)).next().is_some();
    let waiting: Vec<_> = (0..relations.cluster.graph.len() as Id).filter(is_waiting).collect();
    let next = |id| world.holds(id).into_iter().filter_map(Hold::next).filter(is_waiting);
    let roots = trace(&waiting, has_finalizer, next);
    let sources = |id: Id| {
        let mut sources: Vec<_> = match has_finalizer(&id) {
            true => vec![id],
            false => next(id).filter_map(|next| Some(roots.get(&next)?.1)).collect(),
        };
        sources.sort_unstable();
        sources.dedup();
        (id, sources.into())
    };
    waiting.iter().copied().map(sources).collect()
}

/// For each of `members` that leads to a source by `next`: its first step on a shortest way there,
/// and that source. A source is both to itself.
pub(super) fn trace<I: Iterator<Item = Id>>(
    members: &[Id],
    is_source: impl Fn(&Id) -> bool,
    next: impl Fn(Id) -> I,
) -> HashMap<Id, (Id, Id)> {
    let (sources, rest): (Vec<Id>, Vec<Id>) = members.iter().partition(|id| is_source(id));
    let mut behind: Vec<_> = rest.iter().flat_map(|id| next(*id).map(|to| (to, *id))).collect();
    behind.sort_unstable();
    let mut found: HashMap<_, _> = sources.iter().map(|id| (*id, (*id, *id))).collect();
    let mut pending = VecDeque::from(sources);
    while let Some(id) = pending.pop_front() {
        let (root, from) = (found[&id].1, behind.partition_point(|(to, _)| *to < id));
        for (_, held) in behind[from..].iter().take_while(|(to, _)| *to == id) {
            found.entry(*held).or_insert_with(|| {
                pending.push_back(*held);
                (id, root)
            });
        }
    }
    found
}
