//! Whose turn it is. Kubernetes' controllers run side by side, and some deletes end differently by
//! who comes first.

use std::{
    cmp::Reverse,
    collections::{BinaryHeap, VecDeque},
};

use api_types::Propagation;
use fastrand::Rng;

use super::Task;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Order {
    /// First come, first served.
    AsTheyCome,
    /// An order that a real control plane takes. The collector's workers share one queue, so one of
    /// its tasks can overtake a neighbour, but not one that is two steps ahead. Every other actor
    /// has a pace of its own, drawn from this seed.
    Likely(u64),
    /// An order that takes a worker to be held up, as by a failed request. It ranks the *kinds* of
    /// act, such as "all orphaning before any dropping of references". So one run tips every race
    /// between two kinds the same way, and a larger graph needs no more runs.
    Unlikely(u64),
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
/// The least time that a task of the collector takes.
const STEP: u64 = 100;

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
            Task::Unprotect(_)
            | Task::Reclaim(_)
            | Task::DeleteCompanion(_)
            | Task::StopPod(_)
            | Task::Finalize(_)
            | Task::Prune(_) => Self::Finalize,
        }
    }
}

/// The tasks that wait.
pub(super) enum Agenda {
    Queue(VecDeque<Task>),
    Timed(Timed),
    Ranked(Box<Ranked>),
}

pub(super) struct Timed {
    due: BinaryHeap<Reverse<(u64, Task)>>,
    now: u64,
    /// The least time that each kind of act takes.
    paces: [u64; KINDS],
    rng: Rng,
}

/// The lowest rank goes first.
pub(super) struct Ranked {
    queues: [Vec<Task>; RANKS],
    ranks: [usize; KINDS],
    /// The rank of the task that is under way.
    current: usize,
    /// The share of tasks that get another rank than that of their kind.
    strays: f32,
    rng: Rng,
}

impl Agenda {
    pub(super) fn new(order: Order) -> Self {
        match order {
            Order::AsTheyCome => Self::Queue(VecDeque::new()),
            Order::Likely(seed) => {
                let (mut rng, mut paces) = (Rng::with_seed(seed), [STEP; KINDS]);
                paces[Act::Request.kind()] = [STEP / 10, STEP / 2, STEP, 3 * STEP][rng.usize(..4)];
                paces[Act::Orphan.kind()] = [STEP / 2, STEP][rng.usize(..2)];
                for act in [Act::Empty, Act::Finalize] {
                    paces[act.kind()] = [STEP / 4, STEP, 3 * STEP, 10_000 * STEP][rng.usize(..4)];
                }
                Self::Timed(Timed { due: BinaryHeap::new(), now: 0, paces, rng })
            }
            Order::Unlikely(seed) => {
                let mut rng = Rng::with_seed(seed);
                let mut ranks = [0; KINDS].map(|_| rng.usize(..RANKS));
                ranks[Act::Look.kind()] = 0;
                let (queues, strays) = (Default::default(), [0.0, 0.2, 0.5][(seed % 3) as usize]);
                Self::Ranked(Box::new(Ranked { queues, ranks, current: 0, strays, rng }))
            }
        }
    }

    pub(super) fn push(&mut self, task: Task) {
        self.push_within(task, 2);
    }

    /// For a task that can take up to this many times the least that its kind takes.
    pub(super) fn push_within(&mut self, task: Task, times: u64) {
        let kind = Act::of(task).kind();
        match self {
            Self::Queue(queue) => queue.push_back(task),
            Self::Timed(Timed { due, now, paces, rng }) => {
                due.push(Reverse((*now + rng.u64(paces[kind]..times * paces[kind]), task)));
            }
            Self::Ranked(ranked) => {
                let stray = (ranked.rng.f32() < ranked.strays).then(|| ranked.rng.usize(..RANKS));
                ranked.queues[stray.unwrap_or(ranked.ranks[kind])].push(task);
            }
        }
    }

    pub(super) fn pop(&mut self) -> Option<Task> {
        match self {
            Self::Queue(queue) => queue.pop_front(),
            Self::Timed(timed) => {
                let Reverse((time, task)) = timed.due.pop()?;
                timed.now = time;
                Some(task)
            }
            Self::Ranked(ranked) => {
                ranked.current = ranked.queues.iter().position(|queue| !queue.is_empty())?;
                let queue = &mut ranked.queues[ranked.current];
                Some(queue.swap_remove(ranked.rng.usize(..queue.len())))
            }
        }
    }

    /// Whether `task` may do this now. If not, it is put off until its rank comes.
    pub(super) fn is_turn_of(&mut self, act: Act, task: Task) -> bool {
        let Self::Ranked(ranked) = self else { return true };
        let rank = ranked.ranks[act.kind()];
        if rank > ranked.current {
            ranked.queues[rank].push(task);
        }
        rank <= ranked.current
    }

    /// Settles what differs between releases of Kubernetes.
    pub(super) fn toss(&mut self) -> bool {
        match self {
            Self::Queue(_) => false,
            Self::Timed(timed) => timed.rng.bool(),
            Self::Ranked(ranked) => ranked.rng.bool(),
        }
    }

    pub(super) fn is_unlikely(&self) -> bool {
        matches!(self, Self::Ranked(_))
    }
}
