//! What a controller decides, as plain values. Nothing here does I/O or reads a clock.

mod fact;
mod note;
mod patch;
mod step;

use std::{convert::Infallible, time::Duration};

pub use fact::{Expect, Fact};
pub use note::Note;
pub use patch::Patch;
pub use step::{Action, Announcement, Step};

/// The outcome of planning one key. `E` is the controller's own kind of effect, if it has one.
#[derive(Debug, Clone)]
pub struct Plan<E = Infallible> {
    /// Carried out in order, up to the first that is not done.
    pub steps: Vec<Step<E>>,
    pub notes: Vec<Note>,
    /// When to plan again although nothing has changed.
    pub wake: Option<Duration>,
    /// Something could not be read, as a note says. The `plan` command then exits with status 1.
    pub incomplete: bool,
}

impl<E> Default for Plan<E> {
    fn default() -> Self {
        Self { steps: Vec::new(), notes: Vec::new(), wake: None, incomplete: false }
    }
}

impl<E> Plan<E> {
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a step, unless it is an empty patch.
    pub fn step(&mut self, step: Step<E>) {
        if !matches!(&step.action, Action::Patch(patch) | Action::Status(patch) if patch.is_empty())
        {
            self.steps.push(step);
        }
    }

    pub fn note(&mut self, note: Note) {
        self.notes.push(note);
    }

    /// The earliest of several wishes wins.
    pub fn wake_in(&mut self, delay: Duration) {
        self.wake = Some(self.wake.map_or(delay, |wake| wake.min(delay)));
    }

    /// [`Plan::wake_in`], for a plan that is otherwise done.
    #[must_use]
    pub fn waking_in(mut self, delay: Duration) -> Self {
        self.wake_in(delay);
        self
    }
}

impl<E> From<Step<E>> for Plan<E> {
    fn from(step: Step<E>) -> Self {
        let mut plan = Self::new();
        plan.step(step);
        plan
    }
}

impl<E> From<Note> for Plan<E> {
    fn from(note: Note) -> Self {
        Self { notes: vec![note], ..Self::new() }
    }
}
