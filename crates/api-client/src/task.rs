//! Background work: tasks that end with their owner, and the delay between their retries.

use std::{panic::AssertUnwindSafe, time::Duration};

use api_types::{Category, Error, Result};
use backon::{BackoffBuilder, ExponentialBackoff, ExponentialBuilder};
use futures::FutureExt;

/// A spawned task that is cancelled when this handle is dropped.
#[derive(Debug)]
#[must_use = "the task stops when this is dropped"]
pub struct Task(tokio::task::AbortHandle);

impl Task {
    pub fn spawn(work: impl Future<Output = ()> + Send + 'static) -> Self {
        Self(tokio::spawn(work).abort_handle())
    }

    /// Turns a panic in `work` into an error of the category `Panic`.
    pub async fn contain<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
        let panicked = |_| Err(Error::new(Category::Panic, "panicked; this is a bug in Kinship"));
        AssertUnwindSafe(work).catch_unwind().await.unwrap_or_else(panicked)
    }
}

impl Drop for Task {
    fn drop(&mut self) {
        self.0.abort();
    }
}

/// Delays that double from `first` up to `longest`, each stretched by a random part of itself.
#[derive(Debug)]
pub struct Backoff {
    builder: ExponentialBuilder,
    delays: ExponentialBackoff,
}

impl Backoff {
    pub fn new(first: Duration, longest: Duration) -> Self {
        let builder = ExponentialBuilder::new()
            .with_min_delay(first)
            .with_max_delay(longest / 2)
            .with_jitter()
            .without_max_times();
        Self { builder, delays: builder.build() }
    }

    pub fn delay(&mut self) -> Duration {
        self.delays.next().unwrap_or_default()
    }

    /// The next delay, or longer if the server asked for that.
    pub fn delay_after(&mut self, error: &Error) -> Duration {
        self.delay().max(error.retry_after.unwrap_or_default())
    }

    pub fn reset(&mut self) {
        self.delays = self.builder.build();
    }
}
