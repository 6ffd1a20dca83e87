//! Waiting on conditions.

use std::fmt::Debug;
use std::time::{Duration, Instant};

/// Long enough for a busy machine and two rounds of the collector's discovery.
/// `KINSHIP_WAIT` sets other seconds, to see a failing test fail sooner.
pub(crate) fn limit() -> Duration {
    let seconds =
        crate::setting("KINSHIP_WAIT").map(|s| s.parse().expect("KINSHIP_WAIT in seconds"));
    Duration::from_secs(seconds.unwrap_or(120))
}

/// Tries `probe` until it succeeds; after `limit`, panics with `what` and its last error.
#[track_caller]
pub fn eventually_within<T>(
    limit: Duration,
    what: &str,
    mut probe: impl FnMut() -> Result<T, String>,
) -> T {
    let start = Instant::now();
    loop {
        match probe() {
            Ok(value) => return value,
            Err(last) if start.elapsed() > limit => {
                panic!("waited {limit:?} in vain until {what}\n{last}")
            }
            Err(_) => {
                let pause = start.elapsed() / 8;
                std::thread::sleep(pause.clamp(Duration::from_millis(20), Duration::from_secs(1)));
            }
        }
    }
}

/// Waits until `holds`.
#[track_caller]
pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    eventually_some(what, || holds().then_some(()));
}

/// Waits until `probe` gives a value.
#[track_caller]
pub fn eventually_some<T>(what: &str, mut probe: impl FnMut() -> Option<T>) -> T {
    eventually_within(limit(), what, || probe().ok_or_else(String::new))
}

/// Waits until `probe` gives `expected`; a failure shows what it gave last.
#[track_caller]
pub fn eventually_eq<T: PartialEq<E> + Debug, E: Debug>(
    what: &str,
    expected: E,
    mut probe: impl FnMut() -> T,
) {
    eventually_within(limit(), what, || match probe() {
        actual if actual == expected => Ok(()),
        actual => Err(format!("expected: {expected:?}\n    last: {actual:?}")),
    });
}

/// Checks that `holds` stays true for `period`. First wait for a sign that whoever could break it
/// has looked, or this proves nothing.
#[track_caller]
pub fn throughout(period: Duration, what: &str, mut holds: impl FnMut() -> bool) {
    let start = Instant::now();
    loop {
        let over = start.elapsed() >= period;
        assert!(holds(), "after {:?} it no longer held that {what}", start.elapsed());
        if over {
            return;
        }
        std::thread::sleep(Duration::from_millis(200));
    }
}
