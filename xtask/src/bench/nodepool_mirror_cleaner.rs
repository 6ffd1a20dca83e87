//! Memory with 500 hosted clusters, and the time from a NodePool's deletion to its mirror's.
//!
//! Each guest has its own address, TLS connection, Secret and three mirrors. One API server stands
//! behind them all, through the harness's proxy, whose time counts against the controller.

use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use harness::hypershift::{CONTROLLER, Fleet};
use harness::{Call, Kind, Object, Plane, eventually_within};

use super::{Options, Report, percentile, reach};

const POOLS: [&str; 3] = ["a", "b", "c"];
const SAMPLES: usize = 200;

pub fn measure(options: &Options, report: &mut Report) -> Result<()> {
    let size = options.size(500);
    // For each guest the proxy listens, is connected to, and connects. Each delete takes more.
    let (needed, allowed) = (3 * size as u64 + 1500, harness::process::raise_file_limit());
    ensure!(allowed >= needed, "{size} guests need {needed} open files; `ulimit -Hn` is {allowed}");
    let [management, guests] = [(); 2].map(|()| Plane::builder().no_audit().start());
    let fleet = Fleet { management: &management, guests: &guests }.install();
    let release = management.release(CONTROLLER).install();

    let namespace = management.namespace("clusters");
    let host = |number| {
        let hosted = fleet.host(&namespace, &format!("c{number}"));
        let pools = POOLS.map(|pool| hosted.add_pool(&format!("c{number}-{pool}")));
        (hosted, pools)
    };
    let clusters: Vec<_> = std::thread::scope(|scope| {
        let share = |first| scope.spawn(move || Vec::from_iter((first..size).step_by(4).map(host)));
        [0, 1, 2, 3].map(share).into_iter().flat_map(|it| it.join().expect("guests")).collect()
    });

    let started = Instant::now();
    // The one API server is slow to answer thousands of guests' first requests.
    let controller = release.run(&[&format!("--max-deletes={SAMPLES}"), "--request-timeout=10m"]);
    let mirrors = size * POOLS.len();
    reach(&controller, "kinship_notes", &[("reason", "SourcePresent")], mirrors);
    // Or the first delete would queue in the proxy behind the watches that are still to be opened.
    let is_open = |call: &Call| call.verb == "watch" && call.code.is_some();
    for (hosted, _) in &clusters {
        eventually_within(Duration::from_secs(600), "every guest is watched", || {
            hosted.proxy.calls().iter().any(is_open).then_some(()).ok_or_else(String::new)
        });
    }
    let what = format!("start until {mirrors} mirrors in {size} guests are judged");
    report.figure(&what, started.elapsed().as_secs_f64(), "s");
    report.cpu("judge them all", controller.usage().cpu);
    report.figure("memory at rest", controller.usage().rss_mib, "MiB");

    let changes = guests.watch(Kind::CONFIG_MAP, "");
    let sampled = clusters.iter().take(SAMPLES).map(|(_, [pool, ..])| pool);
    let delays = Vec::from_iter(sampled.map(|pool| {
        management.delete(&pool.source);
        let deleted = Instant::now();
        management.delete(&pool.pool);
        changes.wait("the mirror is gone", |it| it.object.uid() == pool.mirror.uid()).seen - deleted
    }));
    let millis = |percent| percentile(&delays, percent).as_secs_f64() * 1000.0;
    let what = format!("NodePool deleted to mirror gone, {} times", delays.len());
    report.figure(&format!("{what}: median"), millis(50), "ms");
    report.figure(&format!("{what}: p99"), millis(99), "ms");
    report.at_most(&format!("{what}: longest"), millis(100), "ms", 1000.0);
    let peak = controller.usage().peak_mib;
    report.at_most("peak memory", peak, "MiB", options.memory(60.0));
    Ok(())
}
