//! The scenarios of the fault campaign, which `harness::campaign` drives and describes.

mod guests;
mod hosts;
mod liens;
mod migrator;
mod mirrors;
mod publishing;
mod together;

use std::time::Duration;

use harness::campaign::{Run, Venue, conduct};
use harness::{Call, Fate, Plane, Rule, Value, json};

fn prepare(plane: &Plane) {
    mirrors::prepare(plane);
    harness::metal3::install(plane);
    plane.install(&harness::guestoptions::crds());
    plane.install(&harness::publish::crds());
}

#[test]
fn one_or_two_faults_at_any_points_change_no_outcome() {
    let scenarios = [
        hosts::HANDOVER,
        hosts::FOREGROUND,
        hosts::RESTORE,
        hosts::NEIGHBOUR,
        mirrors::POOLS,
        mirrors::ELECTED,
        mirrors::RESTORE,
        guests::COMPANION,
        guests::STANDALONE,
        guests::DISCOVERY,
        guests::BAD_ANSWERS,
        guests::RESTORE,
        publishing::REQUEST,
        publishing::GROUP,
        publishing::RESTORE,
        publishing::HEAL,
        publishing::BRAKE,
    ];
    // The migrator reads every CRD as it starts, and upstream's come to megabytes.
    let apart = [migrator::UPGRADE, migrator::COLLECT, liens::LIENS];
    conduct(&[
        Venue { prepare, scenarios: &scenarios },
        Venue { prepare: migrator::prepare, scenarios: &apart },
    ]);
}

/// Makes the controller's cache of `resource` hear of each new object late. With an object that is
/// deleted and made again, that is a plan whose facts no longer hold, in the clean run too.
fn late_news_of(run: &Run, resource: &'static str) -> Rule {
    let is_news = move |call: &Call| call.verb == "added" && call.resource == resource;
    run.proxy().rule(Fate::Delay(Duration::from_millis(200)), is_news)
}

/// The chart values that grant the rights of standalone mode. Each run names its own fake vCenter.
fn standalone() -> Value {
    json!({"vcenter": {"url": "https://127.0.0.1:1", "credentialsSecret": "vcenter"}})
}
