//! What each controller costs on a cluster that has its CRDs and nothing else.

use std::time::Duration;

use harness::{Plane, Request};

use super::Report;

/// The migrator reads discovery a few more times after it starts.
const WARM_UP: Duration = Duration::from_secs(32);
const WINDOW: Duration = Duration::from_secs(20);

pub fn measure(controllers: &[&str], report: &mut Report) {
    let plane = Plane::start();
    plane.install(&harness::all_crds());
    let releases = Vec::from_iter(controllers.iter().map(|name| plane.release(name).install()));
    let running = Vec::from_iter(releases.iter().map(|release| release.run(&["--leader-elect"])));
    std::thread::sleep(WARM_UP);
    let before = Vec::from_iter(releases.iter().map(|release| release.requests().len()));
    std::thread::sleep(WINDOW);

    let is_other = |request: &&Request| request.verb != "watch" && request.resource != "leases";
    for (index, name) in controllers.iter().enumerate() {
        let usage = running[index].usage();
        report.at_most(&format!("{name}: peak memory"), usage.peak_mib, "MiB", 15.0);
        report.figure(&format!("{name}: data, without its code"), usage.data_mib, "MiB");
        let others = releases[index].requests()[before[index]..].iter().filter(is_other).count();
        let what = format!("{name}: requests in {WINDOW:?}, watches and the Lease aside");
        report.at_most(&what, others as f64, "", 0.0);
    }
}
