//! The fault campaign's scenarios. `harness::campaign` drives them; see `docs/testing.md`.

mod migrator;
mod mirrors;

use std::time::Duration;

use harness::campaign::{Run, conduct};
use harness::{Call, Fate, Plane, Rule};

fn prepare(plane: &Plane) {
    migrator::prepare(plane);
    mirrors::prepare(plane);
}

#[test]
fn one_fault_at_any_point_changes_no_outcome() {
    conduct(&[migrator::UPGRADE, migrator::COLLECT, mirrors::POOLS], prepare);
}

/// Makes the controller's cache of `resource` hear of each new object late. With an object that is
/// deleted and made again, that is a plan whose facts no longer hold, in the clean run too.
fn late_news_of(run: &Run, resource: &'static str) -> Rule {
    let is_news = move |call: &Call| call.verb == "added" && call.resource == resource;
    run.proxy().rule(Fate::Delay(Duration::from_millis(200)), is_news)
}
