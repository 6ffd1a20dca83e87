//! The rules. Pure: a snapshot and the time go in, and steps, notes and a time to wake come out.
//!
//! | File | Rules for |
//! |---|---|
//! | `request` | a request, from end to end |
//! | `checks`, `attempt`, `track`, `cancel` | its source and target; starting, following and stopping an upload |
//! | `group`, `members` | a group request, and whom it publishes |
//! | `heal`, `ttl` | both: torn statuses, and finished ones |
//! | `restored` | both: those that a restore has made |

mod attempt;
mod cancel;
mod checks;
mod diff;
mod draft;
mod group;
mod heal;
mod members;
mod request;
mod restored;
#[cfg(test)]
mod tests;
mod track;
mod ttl;

pub use attempt::needs_preflight;
use jiff::Timestamp;
pub use request::needs_trail;
pub use track::{needs_earlier_tasks, trusts_call};

use crate::{settings::Settings, snapshot::Snapshot, vcenter::Effect};

type Plan = common::Plan<Effect>;
type Step = common::Step<Effect>;

/// For a write that VM Operator's webhooks may refuse.
const PRIVILEGED: &str = "if VM Operator's webhook refused this, add this controller's service \
                          account to VM Operator's PRIVILEGED_USERS";

pub fn plan(snapshot: &Snapshot, settings: &Settings, now: Timestamp) -> Plan {
    match snapshot {
        Snapshot::Nothing | Snapshot::Outdated => Plan::new(),
        Snapshot::Request(view) => request::plan(settings, view, now),
        Snapshot::Group(view) => group::plan(settings, view, now),
    }
}
