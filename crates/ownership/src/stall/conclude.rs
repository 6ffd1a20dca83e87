//! Makes the causes of what the walks have met.

use std::collections::{BTreeSet, HashSet};

use super::{Action, Explanation, Step, obstacle::Obstacle, volumes::ClaimsAtStake, walk::Walker};
use crate::{
    graph::Id,
    simulator::{Component, World},
};

impl<'a> Walker<'a> {
    pub(super) fn conclude(mut self, world: &World<'a>) -> Explanation {
        self.prune();
        let found = std::mem::take(&mut self.found);
        let (mut explained, at_stake) = (Vec::new(), ClaimsAtStake::new(world, &mut self.wants));
        let mut started = HashSet::new();
        let mut cause = |(obstacle, held): (&Obstacle<'a>, &BTreeSet<Id>)| {
            match obstacle {
                Obstacle::ApiDown(group) => explained.push((*group).to_owned()),
                Obstacle::Conversion(crd) => explained.push(crd.clone()),
                _ => {}
            }
            let held: Vec<_> = held.iter().copied().collect();
            let mut cause = self.describe(world, obstacle, &held, &found);
            cause.holds = self.held_up(&held);
            // Several finalizers can have one controller, which is started once.
            for step in &mut cause.steps {
                if let [Action::ScaleUp(workload)] = &step.actions[..]
                    && !started.insert(workload.uid.clone())
                {
                    *step = Step { text: "Start it, as above.".into(), actions: Vec::new() };
                }
            }
            let keep = at_stake.keep(held.iter().chain(&cause.holds).copied());
            cause.steps.splice(..0, keep);
            cause
        };
        let causes = found.iter().map(&mut cause).collect();
        let wants = self.wants.queries(self.relations.cluster);
        Explanation { causes, wants, reaches_far: self.reaches_far, explained }
    }

    /// Drops the obstacles that only stand for others.
    fn prune(&mut self) {
        let mut found = std::mem::take(&mut self.found);
        let hosts: HashSet<_> = found
            .keys()
            .filter_map(|it| if let Obstacle::Host(id) = it { Some(*id) } else { None })
            .collect();
        let is_refused =
            found.keys().any(|it| matches!(it, Obstacle::Conversion(_) | Obstacle::Refusal(_)));
        let has_other = found.keys().any(|it| !matches!(it, Obstacle::Stalled(_)));
        let is_overdue = |id: &Id| {
            let waiting =
                self.held_up(&[*id]).into_iter().map(|id| self.relations.node(id).deleted_at());
            waiting.clone().all(|since| since.is_none())
                || waiting.into_iter().any(|it| self.threshold.is_over(it))
        };
        found.retain(|obstacle, held| {
            match obstacle {
                // A host that a machine waits for is told with that machine.
                Obstacle::Finalizer(..) => held.retain(|id| !hosts.contains(id)),
                Obstacle::Stalled(Component::Kubelet) => {}
                Obstacle::Stalled(_) if is_refused => held.clear(),
                // Beside a real cause, a controller that has only just been given work is none.
                Obstacle::Stalled(_) if has_other => held.retain(is_overdue),
                _ => {}
            }
            !held.is_empty()
        });
        self.found = found;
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
}
