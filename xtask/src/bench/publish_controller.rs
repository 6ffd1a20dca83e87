//! 1,000 requests from creation to completion, and how soon one moves on beside them.

use std::time::{Duration, Instant};

use anyhow::Result;
use harness::publish::{self, REQUEST, Studio, is_complete};
use harness::{Object, Plane, Value, eventually_eq};

use super::{Options, Report, percentile, reach, written};

const LIBRARIES: [&str; 2] = ["ovf", "templates"];
const MEMORY: f64 = 30.0;
const LATENCY: f64 = 1000.0;
const SAMPLES: usize = 10;

pub fn measure(options: &Options, report: &mut Report) -> Result<()> {
    let (plane, count) =
        (Plane::builder().no_audit().start(), options.size(1000).next_multiple_of(2));
    plane.install(&publish::crds());
    let (studio, memory) = (Studio::new(&plane), options.memory(MEMORY));
    let release = studio.standalone();
    populate(&studio, count);

    let (started, images) = (Instant::now(), studio.image_maker());
    let controller = studio.run(&release, &["--qps=0"]);
    written(&controller, "FinalizerRemoved", count);
    drop(images);
    let what = |figure| format!("{count} requests, each with its VM and image: {figure}");
    report.figure(&what("time"), started.elapsed().as_secs_f64(), "s");
    report.at_most(&what("peak memory"), controller.usage().peak_mib, "MiB", memory);
    report.cpu("publish them all", controller.usage().cpu);
    let uploads = studio.vcenter.captures() + studio.vcenter.clones();
    report.at_most(&what("uploads"), uploads as f64, "", count as f64);
    let writes = controller.metric("kinship_writes_total", &[("outcome", "done")]);
    report.figure("writes for each request, vCenter's too", writes / count as f64, "");
    controller.terminate();

    for (mode, controller) in
        [("companion", studio.companion().run(&[])), ("standalone", studio.run(&release, &[]))]
    {
        reach(&controller, "kinship_reconciles_total", &[], count);
        report.at_most(
            &format!("restart, {mode}: peak memory"),
            controller.usage().peak_mib,
            "MiB",
            memory,
        );
        let writes = controller.metric("kinship_writes_total", &[]);
        report.at_most(&format!("restart, {mode}: writes"), writes, "", 0.0);
    }

    if options.scale > 1.0 {
        return Ok(());
    }
    for (what, library, restart) in [
        ("capture", "ovf", false),
        ("clone", "templates", false),
        ("capture of an earlier process", "ovf", true),
    ] {
        let mut controller = studio.run(&release, &[]);
        let sample = |_| {
            moves_on(&studio, library, || {
                if restart {
                    controller.kill();
                    controller = studio.run(&release, &[]);
                    controller.wait_metric("kinship_publish_uploads_running", &[], |n| n == 1.0);
                }
            })
        };
        let (uploaded, completed): (Vec<_>, Vec<_>) = (0..SAMPLES).map(sample).unzip();
        for (event, samples) in [("end to Uploaded", uploaded), ("image to Complete", completed)] {
            let millis = |percent| percentile(&samples, percent).as_secs_f64() * 1000.0;
            report.figure(&format!("{what}: {event}, median"), millis(50), "ms");
            report.at_most(
                &format!("{what}: {event}, worst of {SAMPLES}"),
                millis(100),
                "ms",
                LATENCY,
            );
        }
    }
    Ok(())
}

/// Makes `count` requests, each for a VM of its own, half for each library.
fn populate(studio: &Studio, count: usize) {
    let pair = |number: usize| format!("machine-{number:06}");
    let names = |number| LIBRARIES.map(|library| format!("{}-{library}", pair(number)));
    let first = names(0).into_iter().zip(LIBRARIES).flat_map(|(name, library)| {
        let request = publish::request(&studio.namespace, &name, &name, library);
        [studio.add_vm(&name), studio.plane.create(&request)]
    });
    studio.plane.replicate(&Vec::from_iter(first), &pair(0), (1..count / 2).map(pair));
    (1..count / 2).flat_map(names).for_each(|name| _ = studio.add_vm_to_vcenter(&name));
}

/// Publishes once. Gives the times from the upload's end, and from the first write towards its
/// image, until a watch shows the request move on.
fn moves_on(studio: &Studio, library: &str, meanwhile: impl FnOnce()) -> (Duration, Duration) {
    let watch = studio.plane.watch(REQUEST, &studio.namespace);
    studio.vcenter.hold_uploads();
    let request = studio.publish(&harness::unique("sample"), library);
    eventually_eq("the upload runs", 1, || studio.vcenter.uploads());
    meanwhile();
    let seen = |holds: fn(&Value) -> bool| {
        watch
            .wait("it moves on", |new| new.object.uid() == request.uid() && holds(&new.object))
            .seen
    };

    let ended = Instant::now();
    studio.vcenter.release_uploads();
    let uploaded = seen(|request| request.condition("ImageAvailable").is_some());
    let product = studio.products().into_iter().find(|product| product.name == request.name());
    let appeared = Instant::now();
    product.expect("the upload made an item").make_image(studio.plane, &studio.namespace);
    (uploaded - ended, seen(is_complete) - appeared)
}
