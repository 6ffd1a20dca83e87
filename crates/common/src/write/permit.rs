//! Whether this process may write right now.

use tokio::{sync::watch, time::Instant};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum State {
    Standby,
    /// Open until this moment of our own clock, or for good if there is no election.
    Open(Option<Instant>),
    Stopping,
}

impl State {
    fn is_open(self) -> bool {
        matches!(self, Self::Open(until) if until.is_none_or(|until| Instant::now() < until))
    }
}

/// Whether this process may write. It closes by the clock alone, so a process that was frozen or cut off needs to be told nothing.
#[derive(Debug, Clone)]
pub struct WritePermit(watch::Sender<State>);

impl WritePermit {
    pub fn standby() -> Self {
        Self(watch::Sender::new(State::Standby))
    }

    pub fn unelected() -> Self {
        Self(watch::Sender::new(State::Open(None)))
    }

    /// Whether a Lease opens it. Ask before it is stopped.
    pub fn is_elected(&self) -> bool {
        *self.0.borrow() != State::Open(None)
    }

    pub fn is_open(&self) -> bool {
        self.0.borrow().is_open()
    }

    pub fn open_until(&self, deadline: Instant) {
        self.set(State::Open(Some(deadline)));
    }

    pub fn step_down(&self) {
        self.set(State::Standby);
    }

    /// Closes the permit for good.
    pub fn stop(&self) {
        self.set(State::Stopping);
    }

    pub async fn opened(&self) {
        let _ = self.0.subscribe().wait_for(|state| state.is_open()).await;
    }

    pub async fn closed(&self) {
        let mut changes = self.0.subscribe();
        loop {
            let state = *changes.borrow_and_update();
            match state {
                State::Open(None) => drop(changes.changed().await),
                State::Open(Some(until)) if state.is_open() => {
                    let _ = tokio::time::timeout_at(until, changes.changed()).await;
                }
                _ => return,
            }
        }
    }

    fn set(&self, new: State) {
        self.0.send_modify(|state| {
            if *state != State::Stopping {
                *state = new;
            }
        });
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn it_closes_by_the_clock_and_stays_closed_once_stopping() {
        let (permit, term) = (WritePermit::standby(), Duration::from_secs(10));
        permit.open_until(Instant::now() + term);
        assert!(permit.is_open());
        tokio::time::advance(term).await;
        assert!(!permit.is_open());
        permit.stop();
        permit.open_until(Instant::now() + term);
        assert!(!permit.is_open());
    }
}
