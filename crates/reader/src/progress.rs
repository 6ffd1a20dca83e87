//! Tells the caller how far a long read has come.

use std::sync::Arc;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Update {
    /// A phase with this name and number of steps begins.
    Start(&'static str, u64),
    /// This many more steps are done.
    Advance(u64),
    /// The lists have given this many objects so far.
    Listed(usize),
    /// The files have given this many objects so far.
    Read(usize),
    Finish,
}

/// Passes each [`Update`] to an observer. The default has none.
#[derive(Clone, Default)]
pub struct Progress(Option<Arc<dyn Fn(Update) + Send + Sync>>);

impl Progress {
    pub fn new(observer: impl Fn(Update) + Send + Sync + 'static) -> Self {
        Self(Some(Arc::new(observer)))
    }

    pub fn start(&self, phase: &'static str, steps: usize) {
        self.send(Update::Start(phase, steps as u64));
    }

    pub fn advance(&self, steps: usize) {
        self.send(Update::Advance(steps as u64));
    }

    pub fn finish(&self) {
        self.send(Update::Finish);
    }

    pub(crate) fn send(&self, update: Update) {
        self.0.iter().for_each(|observer| observer(update));
    }
}
