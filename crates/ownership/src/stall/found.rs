//! The obstacles that a search has found, and which objects wait for which.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use super::{
    Cause, StuckAfter,
    causes::{Context, Obstacle, stalled::Stalled},
};
use crate::{
    graph::Id,
    simulator::{Component, Relations, World},
};

pub(super) struct Found<'a> {
    relations: &'a Relations<'a>,
    /// The objects that the question is about, sorted.
    pub subjects: &'a [Id],
    pub threshold: StuckAfter,
    /// Each obstacle, with the objects that it holds directly.
    pub obstacles: BTreeMap<Obstacle<'a>, BTreeSet<Id>>,
    /// The objects that wait for each object.
    waiters: HashMap<Id, BTreeSet<Id>>,
}

impl<'a> Found<'a> {
    pub(super) fn new(
        relations: &'a Relations<'a>,
        subjects: &'a [Id],
        threshold: StuckAfter,
    ) -> Self {
        Self { relations, subjects, threshold, obstacles: BTreeMap::new(), waiters: HashMap::new() }
    }

    /// Records that the obstacle holds this object, and returns whether that is news.
    pub(super) fn add(&mut self, obstacle: Obstacle<'a>, held: Id) -> bool {
        self.obstacles.entry(obstacle).or_default().insert(held)
    }

    pub(super) fn add_wait(&mut self, waiter: Id, awaited: Id) {
        self.waiters.entry(awaited).or_default().insert(waiter);
    }

    /// These objects and all that wait for them, as far as they are terminating or asked about.
    pub(super) fn held_up(&self, held: &[Id]) -> Vec<Id> {
        let (mut all, mut known) = (held.to_vec(), held.iter().copied().collect::<HashSet<_>>());
        let mut place = 0;
        while let Some(id) = all.get(place) {
            let waiters = self.waiters.get(id).into_iter().flatten();
            all.extend(waiters.filter(|id| known.insert(**id)).collect::<Vec<_>>());
            place += 1;
        }
        all.retain(|id| {
            self.relations.node(*id).deleted_at().is_some()
                || self.subjects.binary_search(id).is_ok()
        });
        all
    }

    /// `world` is as the last run has left it, with every remedy applied.
    pub(super) fn into_causes(mut self, world: &World<'a>) -> Vec<Cause> {
        self.drop_symptoms();
        let seen = World::new(self.relations);
        let mut holders = HashMap::<_, Vec<_>>::new();
        for (obstacle, held) in &self.obstacles {
            held.iter().for_each(|id| holders.entry(*id).or_default().push(obstacle));
        }
        let context = Context {
            relations: self.relations,
            seen: &seen,
            mended: world,
            found: &self,
            holders,
            has_pauses: self.obstacles.keys().any(|it| matches!(it, Obstacle::Paused(_))),
        };
        let cause = |(obstacle, held): (&Obstacle<'a>, &BTreeSet<Id>)| {
            let held = Vec::from_iter(held.iter().copied());
            let (object, problem) = obstacle.rule().explain(&context, &held);
            let holds = self.held_up(&held);
            Cause {
                problem,
                object,
                held,
                holds,
                volumes: None,
                losses: Vec::new(),
                pruned: Vec::new(),
            }
        };
        self.obstacles.iter().map(cause).collect()
    }

    /// Drops the obstacles that are only symptoms of others.
    fn drop_symptoms(&mut self) {
        let mut obstacles = std::mem::take(&mut self.obstacles);
        let host =
            |it: &Obstacle<'_>| if let Obstacle::Host(host) = it { Some(host.0) } else { None };
        let hosts: HashSet<_> = obstacles.keys().filter_map(host).collect();
        let is_refused =
            obstacles.keys().any(|it| matches!(it, Obstacle::Conversion(_) | Obstacle::Refusal(_)));
        let quoted = obstacles.keys().filter_map(|it| {
            if let Obstacle::Refusal(it) = it { Some(it.text(self.relations)) } else { None }
        });
        let quoted = Vec::from_iter(quoted);
        let has_other = obstacles.keys().any(|it| !matches!(it, Obstacle::Stalled(_)));
        let is_overdue = |id: &Id| {
            let waiting =
                self.held_up(&[*id]).into_iter().map(|id| self.relations.node(id).deleted_at());
            waiting.clone().all(|since| since.is_none())
                || waiting.into_iter().any(|it| self.threshold.is_over(it))
        };
        obstacles.retain(|obstacle, held| {
            match obstacle {
                // A host that a machine waits for is reported with that machine.
                Obstacle::Finalizer(_) => held.retain(|id| !hosts.contains(id)),
                Obstacle::Policy(policy)
                    if quoted.iter().any(|it| it.contains(&format!("'{}'", policy.name))) =>
                {
                    held.clear()
                }
                Obstacle::Stalled(Stalled(Component::Kubelet)) => {}
                Obstacle::Stalled(_) if is_refused => held.clear(),
                // A component that has only just been given work is not to blame for the others.
                Obstacle::Stalled(_) if has_other => held.retain(is_overdue),
                _ => {}
            }
            !held.is_empty()
        });
        self.obstacles = obstacles;
    }
}
