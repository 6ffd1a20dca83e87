//! Whose turn it is. Kubernetes' controllers run side by side, and some deletes end differently by
//! who comes first.
//!
//! An order ranks the *kinds* of act, such as "all orphaning before any dropping of references".
//! One run therefore tips every race between two kinds the same way, however many a graph has, and
//! the number of orders needed does not grow with the graph.

use std::collections::VecDeque;

use fastrand::Rng;

use super::Task;
use crate::collector::Propagation;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Order {
    /// First come, first served.
    AsTheyCome,
    /// Ranks drawn from this seed.
    Seeded(u64),
}

/// What a task is about to do.
#[derive(Debug, Clone, Copy)]
pub(super) enum Act {
    Request,
    /// The collector reads an object, and has yet to decide.
    Look,
    Delete(Propagation),
    DropReferences,
    FinishForeground,
    Orphan,
    Empty,
    Finalize,
}

const KINDS: usize = 10;
const RANKS: usize = 8;

impl Act {
    fn kind(self) -> usize {
        match self {
            Self::Request => 0,
            Self::Look => 1,
            Self::Delete(Propagation::Background) => 2,
            Self::Delete(Propagation::Foreground) => 3,
            Self::Delete(Propagation::Orphan) => 4,
            Self::DropReferences => 5,
            Self::FinishForeground => 6,
            Self::Orphan => 7,
            Self::Empty => 8,
            Self::Finalize => 9,
        }
    }

    fn of(task: Task) -> Self {
        match task {
            Task::Request(_) => Self::Request,
            Task::Collect(_) => Self::Look,
            Task::Orphan(_) => Self::Orphan,
            Task::EmptyNamespace(_)
            | Task::DeleteContent(_)
            | Task::EmptyCrd(_)
            | Task::DeleteInstance(_) => Self::Empty,
            Task::Unprotect(_) | Task::Reclaim(_) | Task::StopPod(_) | Task::Finalize(_) => {
                Self::Finalize
            }
        }
    }
}

/// The tasks that wait. The lowest rank goes first.
pub(super) struct Agenda {
    queues: [VecDeque<Task>; RANKS],
    ranks: [usize; KINDS],
    /// The rank of the task that is under way.
    current: usize,
    /// Picks among tasks of one rank, and gives a few another rank.
    chance: Option<(Rng, f32)>,
}

impl Agenda {
    pub(super) fn new(order: Order) -> Self {
        let mut agenda =
            Self { queues: Default::default(), ranks: [0; KINDS], current: 0, chance: None };
        if let Order::Seeded(seed) = order {
            let mut rng = Rng::with_seed(seed);
            agenda.ranks.fill_with(|| rng.usize(..RANKS));
            agenda.ranks[Act::Look.kind()] = 0;
            let strays = [0.0, 0.2, 0.5][(seed % 3) as usize];
            agenda.chance = Some((rng, strays));
        }
        agenda
    }

    pub(super) fn push(&mut self, task: Task) {
        let stray = self
            .chance
            .as_mut()
            .and_then(|(rng, strays)| (rng.f32() < *strays).then(|| rng.usize(..RANKS)));
        self.queues[stray.unwrap_or(self.ranks[Act::of(task).kind()])].push_back(task);
    }

    pub(super) fn pop(&mut self) -> Option<Task> {
        self.current = self.queues.iter().position(|queue| !queue.is_empty())?;
        let queue = &mut self.queues[self.current];
        match &mut self.chance {
            Some((rng, _)) => queue.swap_remove_back(rng.usize(..queue.len())),
            None => queue.pop_front(),
        }
    }

    /// Whether `task` may do this now. If not, it is put off until its rank comes.
    pub(super) fn is_turn_of(&mut self, act: Act, task: Task) -> bool {
        let rank = self.ranks[act.kind()];
        if rank > self.current {
            self.queues[rank].push_back(task);
        }
        rank <= self.current
    }
}
