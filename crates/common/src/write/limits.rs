//! How fast we may write, and how much we may delete.

use std::{collections::VecDeque, time::Duration};

use parking_lot::Mutex;
use tokio::time::Instant;

use crate::metrics::SHARED;

/// A token bucket that serves its waiters in order.
#[derive(Debug)]
pub struct RateLimit {
    /// Zero means no limit.
    interval: Duration,
    allowance: Duration,
    /// When the bucket would be full again.
    full_at: Mutex<Instant>,
}

impl RateLimit {
    /// A `qps` of zero or less means no limit.
    pub fn new(qps: f64, burst: u32) -> Self {
        let interval =
            if qps > 0.0 { Duration::from_secs_f64(qps.max(1e-5).recip()) } else { Duration::ZERO };
        let allowance = interval.saturating_mul(burst.max(1));
        Self { interval, allowance, full_at: Mutex::new(Instant::now()) }
    }

    pub async fn wait(&self) {
        let debt = {
            let (mut full_at, now) = (self.full_at.lock(), Instant::now());
            *full_at = now.max(*full_at) + self.interval;
            *full_at - now
        };
        if debt > self.allowance {
            tokio::time::sleep(debt - self.allowance).await;
        }
    }
}

/// Safety rule 9: at most so many deletes in any ten minutes.
#[derive(Debug)]
pub struct Brake {
    limit: usize,
    state: Mutex<Deletes>,
}

#[derive(Debug, Default)]
struct Deletes {
    sent: VecDeque<Instant>,
    under_way: usize,
}

/// Room for one delete. It is given back unless it is spent.
pub struct Ticket<'a>(&'a Brake);

impl Brake {
    const WINDOW: Duration = Duration::from_secs(600);

    pub fn new(limit: usize) -> Self {
        Self { limit, state: Mutex::default() }
    }

    /// A ticket, or how long until there may be one.
    pub fn admit(&self) -> Result<Ticket<'_>, Duration> {
        let mut state = self.state.lock();
        while state.sent.pop_front_if(|sent| sent.elapsed() >= Self::WINDOW).is_some() {}
        if state.sent.len() + state.under_way < self.limit {
            state.under_way += 1;
            return Ok(Ticket(self));
        }
        SHARED.braked.inc();
        Err(match state.sent.front() {
            _ if state.under_way > 0 => Duration::from_secs(1),
            oldest => Self::WINDOW.saturating_sub(oldest.map(Instant::elapsed).unwrap_or_default()),
        })
    }
}

impl Ticket<'_> {
    pub fn spend(self) {
        self.0.state.lock().sent.push_back(Instant::now());
    }
}

impl Drop for Ticket<'_> {
    fn drop(&mut self) {
        self.0.state.lock().under_way -= 1;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_burst_is_free_and_the_rest_is_paced() {
        let (limit, start) = (RateLimit::new(2.0, 3), Instant::now());
        let mut times = Vec::new();
        for _ in 0..5 {
            limit.wait().await;
            times.push(start.elapsed().as_millis());
        }
        assert_eq!(times, [0, 0, 0, 500, 1000]);
    }

    #[tokio::test(start_paused = true)]
    async fn the_brake_counts_deletes_sent_or_under_way_for_ten_minutes() {
        let brake = Brake::new(2);
        brake.admit().unwrap().spend();
        let under_way = brake.admit().unwrap();
        assert!(brake.admit().is_err());
        drop(under_way);
        tokio::time::advance(Duration::from_secs(100)).await;
        brake.admit().unwrap().spend();
        assert_eq!(brake.admit().err(), Some(Duration::from_secs(500)));
        tokio::time::advance(Duration::from_secs(500)).await;
        assert!(brake.admit().is_ok());
        assert!(Brake::new(0).admit().is_err());
    }
}
