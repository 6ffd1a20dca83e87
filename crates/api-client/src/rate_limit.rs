//! Limits the rate of requests.

use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;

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
}
