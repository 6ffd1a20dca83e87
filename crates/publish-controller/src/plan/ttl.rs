//! The rule for a complete request or group: kept until `completionTime` plus its TTL.

use std::time::Duration;

use common::Fact;
use jiff::Timestamp;

use super::{
    Step,
    draft::{Draft, Writable},
};

/// `now` is exact, where the draft's is cut to whole seconds.
pub fn plan<S: Writable>(
    d: &mut Draft<S>,
    ttl: Option<i64>,
    completed: Option<Timestamp>,
    now: Timestamp,
    facts: impl IntoIterator<Item = Fact>,
) {
    let (Some(ttl), Some(completed)) = (ttl, completed) else { return };
    let Ok(seconds) = u64::try_from(ttl) else {
        return d.warn("InvalidTTL", format!("ttlSecondsAfterFinished is {ttl}, so it is kept"));
    };
    // Nanoseconds in 128 bits hold any int64 of seconds.
    let left =
        completed.as_nanosecond() + i128::from(seconds) * 1_000_000_000 - now.as_nanosecond();
    if left > 0 {
        d.note("AwaitingTTL", format!("kept until {ttl}s after {completed}"));
        d.plan.wake_in(Duration::from_nanos(left.try_into().unwrap_or(u64::MAX)));
    } else {
        let message = format!("it was complete at {completed}, and its TTL of {ttl}s has passed");
        let delete = Step::delete(d.target(), "Expired", message);
        d.plan.step(delete.given(Fact::unchanged(d.target())).given_all(facts));
    }
}
