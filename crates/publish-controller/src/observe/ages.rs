//! The gauges that tell how long requests have been waiting.

use std::time::Duration;

use common::Scope;
use jiff::Timestamp;

use super::Caches;
use crate::{
    api::{By, Phase, Stage},
    metrics::METRICS,
    settings::Settings,
};

pub async fn keep_timing(caches: Caches, settings: Settings) {
    loop {
        time_finalizer(&caches, &settings.scope);
        if settings.standalone {
            time_phases(&caches, &settings.scope);
        }
        tokio::time::sleep(Duration::from_secs(5)).await;
    }
}

/// A companion has a finalizer to time if it follows a standalone release.
fn time_finalizer(caches: &Caches, scope: &Scope) {
    let deleting = caches.requests_by(By::Deleting, "");
    let held = deleting.iter().map(|r| &r.metadata).filter(|m| scope.contains(m) && scope.holds(m));
    METRICS.finalizer_held.set(oldest(held.map(|meta| meta.deletion_timestamp)));
}

fn time_phases(caches: &Caches, scope: &Scope) {
    let (requests, groups) = (caches.requests.list(""), caches.groups.list(""));
    let requests = requests.iter().flatten().filter(|it| scope.contains(&it.metadata)).map(|it| {
        let since = match it.phase() {
            Phase::Uploading => it.status().last_attempt_time,
            Phase::AwaitingImage => it.status().since(Stage::Uploaded),
            _ => None,
        };
        (it.phase(), since.or(it.metadata.creation_timestamp))
    });
    // Once a group has started, its requests speak for it.
    let groups = groups.iter().flatten().filter(|it| scope.contains(&it.metadata));
    let groups = groups.filter(|it| it.phase() == Phase::Pending);
    let all: Vec<_> =
        requests.chain(groups.map(|it| (Phase::Pending, it.metadata.creation_timestamp))).collect();
    for phase in [Phase::Pending, Phase::Uploading, Phase::AwaitingImage] {
        let times = all.iter().filter(|(of, _)| *of == phase).map(|(_, since)| *since);
        METRICS.oldest.with_label_values(&[phase.name()]).set(oldest(times));
    }
}

/// The seconds since the earliest of these times.
fn oldest(times: impl Iterator<Item = Option<Timestamp>>) -> i64 {
    times.flatten().min().map_or(0, |since| Timestamp::now().duration_since(since).as_secs().max(0))
}
