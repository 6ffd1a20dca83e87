//! 10,000 protected objects, each with an owner of its own, beside 100,000 others of the same type.

use std::time::{Duration, Instant};

use anyhow::Result;
use harness::protection::{CONTROLLER, LIEN_SET, protected};
use harness::{Kind, Object, Plane, Propagation, Value, eventually, json};

use super::{Options, Report, percentile, reach};

const NAMESPACES: usize = 100;
const DELETES: usize = 500;

pub fn measure(options: &Options, report: &mut Report) -> Result<()> {
    // A larger scale has more protected objects, and no more of the others.
    let (size, others) = (options.size(10_000), options.size(100_000).min(100_000));
    let labels = if options.scale > 1.0 { 20 } else { 200 };
    let plane = Plane::builder().no_audit().start();
    let homes = Vec::from_iter((0..NAMESPACES).map(|_| plane.namespace("guard")));
    let named = |stem: &str, at: usize| {
        Kind::CONFIG_MAP.named(&homes[at % NAMESPACES], &format!("{stem}-{at}"))
    };
    let child = |stem: &str, at, owner: &Value| {
        named(stem, at).with(json!({"metadata": {"ownerReferences": [owner.reference()]}}))
    };
    let fill = |from: usize, to: usize| {
        (from..to).step_by(10_000).for_each(|at| {
            _ = plane.create_all((at..to.min(at + 10_000)).map(|at| named("other", at)))
        });
    };
    let owners = plane.create_all((0..size + labels).map(|at| named("owner", at)));
    plane.create_all((0..size).map(|at| protected(child("data", at, &owners[at]))));
    let late = plane.create_all((size..size + labels).map(|at| child("data", at, &owners[at])));
    let release = plane.release(CONTROLLER).install();
    let start = |what: &str, report: &mut Report| {
        let (started, controller) = (Instant::now(), release.run(&[]));
        reach(&controller, "kinship_liens", &[], size + NAMESPACES.min(size));
        eventually("it is at rest", || {
            let before = controller.usage().cpu;
            std::thread::sleep(Duration::from_millis(500));
            controller.usage().cpu == before
        });
        report.figure(
            &format!("{what}: start until it is at rest"),
            started.elapsed().as_secs_f64(),
            "s",
        );
        report.figure(&format!("{what}: peak memory"), controller.usage().peak_mib, "MiB");
        controller
    };
    drop(start(&format!("{size} protected, first start"), report));
    drop(start(&format!("{size} protected"), report));
    fill(0, others);
    let controller = start(&format!("{size} protected and {others} others"), report);
    report.cpu("start", controller.usage().cpu);
    report.figure("LienSets", plane.list(LIEN_SET, "").len() as f64, "");

    let before = controller.usage().cpu;
    let delays = Vec::from_iter(late.iter().zip(&owners[size..]).map(|(data, owner)| {
        let labelled = Instant::now();
        plane.protect(data);
        while plane.refusal(owner, Propagation::Background).is_none() {
            std::thread::sleep(Duration::from_millis(5));
        }
        labelled.elapsed()
    }));
    let millis =
        |samples: &[Duration], percent| percentile(samples, percent).as_secs_f64() * 1000.0;
    let what = format!("a new label until its owner's delete is refused, {labels} times");
    report.figure(&format!("{what}: median"), millis(&delays, 50), "ms");
    report.at_most(&format!("{what}: p99"), millis(&delays, 99), "ms", options.memory(1000.0));
    let cpu = (controller.usage().cpu - before).as_secs_f64() * 1000.0;
    report.figure("the controller's CPU for each", cpu / labels as f64, "ms");
    report.at_most("peak memory", controller.usage().peak_mib, "MiB", options.memory(40.0));
    drop(controller);

    // The two take turns, so that a busy moment of the machine falls on both.
    let (mut victims, mut samples) =
        ((0..).map(|at| plane.create(&named("victim", at))), [Vec::new(), Vec::new()]);
    let bindings =
        Vec::from_iter(release.objects().iter().filter(|it| it.kind() == Kind::POLICY_BINDING));
    for turn in 0..10 {
        match turn % 2 {
            0 => bindings.iter().for_each(|it| plane.delete(it)),
            _ => bindings.iter().for_each(|it| _ = plane.create(it)),
        }
        eventually("the change is in force", || {
            plane.refusal(&owners[0], Propagation::Background).is_some() == (turn % 2 == 1)
        });
        samples[turn % 2].extend(victims.by_ref().take(DELETES / 5).map(|victim| {
            let sent = Instant::now();
            plane.delete(&victim);
            sent.elapsed()
        }));
    }
    let [bare, guarded] = samples.map(|it| millis(&it, 50));
    report.figure("an unrelated delete with no policy: median", bare, "ms");
    report.at_most("added to it by the policies", guarded - bare, "ms", options.memory(1.0));
    Ok(())
}
