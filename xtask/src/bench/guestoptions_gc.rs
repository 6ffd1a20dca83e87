//! A fan-out of 20 hardware versions of 200 guests, with every field of every entry set.

use std::time::{Duration, Instant};

use anyhow::Result;
use harness::{
    guestoptions::*,
    vcenter::{FakeVcenter, descriptor},
};

use super::{Options, Report, written};

const VERSIONS: usize = 20;
const MEMORY: f64 = 25.0;

pub fn measure(options: &Options, report: &mut Report) -> Result<()> {
    let (plane, vcenter, guests) = (plane(), FakeVcenter::start()?, options.size(200));
    let memory = options.memory(MEMORY);
    let target = target(&plane, &vcenter.cluster);
    let versions = Vec::from_iter((0..VERSIONS).map(|number| {
        let name = format!("vmx-{}", number + 3);
        let descriptors = (0..guests).map(|guest| descriptor(&format!("system{guest}_64Guest")));
        vcenter.report_in(&vcenter.cluster, &name, descriptors.collect());
        version(&plane, &name, &[&target], &[])
    }));
    let release = standalone(&plane, &vcenter);
    let start = || release.run(&flags(&vcenter.args(), &[]));

    let (started, controller) = (Instant::now(), start());
    written(&controller, "EntriesFilled", guests);
    written(&controller, "StatusWritten", VERSIONS);
    report.figure("fan-out: time", started.elapsed().as_secs_f64(), "s");
    let usage = controller.usage();
    controller.terminate();
    let writes = release.writes().len();
    report.at_most("fan-out: writes, refused ones too", writes as f64, "", 3.5 * guests as f64);
    report.at_most("fan-out: peak memory", usage.peak_mib, "MiB", memory);
    report.cpu("fan-out", usage.cpu);

    let (asked, controller) = (vcenter.calls("QueryConfigOptionEx"), start());
    harness::eventually("every answer", || {
        vcenter.calls("QueryConfigOptionEx") >= asked + VERSIONS
    });
    // The last answer queues every guest.
    std::thread::sleep(Duration::from_secs(5));
    report.at_most("restart: writes", (release.writes().len() - writes) as f64, "", 0.0);
    report.at_most("restart: peak memory", controller.usage().peak_mib, "MiB", memory);

    let started = Instant::now();
    plane.delete(&versions[0]);
    written(&controller, "FinalizerRemoved", 1);
    report.figure("deleting a version: time", started.elapsed().as_secs_f64(), "s");
    report.at_most("deleting a version: peak memory", controller.usage().peak_mib, "MiB", memory);
    controller.terminate();
    report.figure("deleting a version: writes", (release.writes().len() - writes) as f64, "");

    let companion = plane.release(NAME).install();
    let controller = companion.run(&[]);
    let keys = (guests + VERSIONS - 1) as f64;
    controller.wait_metric("kinship_reconciles_total", &[], |count| count >= keys);
    report.at_most("companion: peak memory", controller.usage().peak_mib, "MiB", memory);
    Ok(())
}
