//! From a change to the write that it calls for, beside a bare watch and patch.
//!
//! The bare controller is played by hand while the real one is frozen: the time from the change to
//! its watch event, plus the time from the same write to its watch event. The two take turns.

use std::time::{Duration, Instant};

use harness::hypershift::Fleet;
use harness::publish::Studio;
use harness::{
    Controller, Kind, Object, Plane, Propagation, Value, Verb, guestoptions, json, metal3,
    migrator, publish, unique,
};

use super::{Report, percentile};

const SAMPLES: usize = 100;
const DELETE: Verb = Verb::Delete(Propagation::Background);
/// Lets the controller finish with the last trial, and see the next one's objects.
const PAUSE: Duration = Duration::from_millis(60);

/// A change, and the write that it calls for.
struct Trial {
    change: (Verb<'static>, Value),
    write: (Verb<'static>, Value),
}

pub fn measure(name: &str, report: &mut Report) {
    let plane = Plane::builder().no_audit().start();
    plane.install(&harness::all_crds());
    let (namespace, flags) = (plane.namespace("latency"), ["--max-deletes=100000"]);
    let release = plane.release(name).install();
    let mut compare = |what, controller: &Controller, prepare: &dyn Fn() -> Trial| {
        let (ours, bare): (Vec<_>, Vec<_>) =
            (0..SAMPLES).map(|_| sample(&plane, controller, prepare)).unzip();
        let millis =
            |samples: &[Duration], percent| percentile(samples, percent).as_secs_f64() * 1000.0;
        for percent in [50, 99] {
            report.figure(&format!("{name}, {what}: p{percent}"), millis(&ours, percent), "ms");
            report.figure(&format!("{name}, bare: p{percent}"), millis(&bare, percent), "ms");
        }
        report.at_most(
            &format!("{name}: p99, as a multiple of the bare one"),
            millis(&ours, 99) / millis(&bare, 99),
            "",
            3.0,
        );
    };
    match name {
        migrator::NAME => {
            let owner = plane.create(&Kind::CONFIG_MAP.named(&namespace, "owner"));
            compare("a broken reference to its rewrite", &release.run(&flags), &|| {
                let child = plane.create(&migrator::child(&namespace, &unique("child"), &[]));
                let refer = |reference| {
                    (Verb::Merge(migrator::owned(json!({}), &[reference])), child.clone())
                };
                Trial { change: refer(migrator::at(&owner, "v0")), write: refer(owner.reference()) }
            });
        }
        metal3::CONTROLLER => {
            compare("a host's release to its reference's removal", &release.run(&flags), &|| {
                let node = metal3::Node::create(&plane, &namespace, &unique("node"));
                node.wait_linked(&plane);
                let merge = |patch| (Verb::Merge(patch), node.host.clone());
                Trial {
                    change: merge(json!({"spec": {"consumerRef": null}})),
                    write: merge(migrator::owned(json!({}), &[])),
                }
            })
        }
        harness::hypershift::CONTROLLER => {
            let hosted =
                Fleet { management: &plane, guests: &plane }.host_directly(&namespace, "127.0.0.1");
            compare("a NodePool's delete to its mirror's", &release.run(&flags), &|| {
                let pool = hosted.add_pool(&unique("pool"));
                plane.delete(&pool.source);
                Trial { change: (DELETE, pool.pool), write: (DELETE, pool.mirror) }
            });
        }
        guestoptions::NAME => {
            compare("a version's delete to its only guest's", &release.run(&flags), &|| {
                plane
                    .list(guestoptions::VERSION, "")
                    .iter()
                    .filter(|old| !old.finalizers().is_empty())
                    .for_each(|old| {
                        // It may have gone meanwhile.
                        let _ = plane
                            .attempt(Verb::Merge(json!({"metadata": {"finalizers": null}})), old);
                    });
                let id = unique("os");
                let version = guestoptions::Upstream(&plane)
                    .version(&format!("vmx-{}", fastrand::u32(..)), &[&id]);
                let guest = plane.wait(&guestoptions::guest(&id), "it is owned", |guest| {
                    !guest.owners().is_empty()
                });
                Trial { change: (DELETE, version), write: (DELETE, guest) }
            })
        }
        _ => {
            let studio = Studio::new(&plane);
            let (release, _images) = (studio.standalone(), studio.image_maker());
            let controller = studio.run(&release, &[flags[0], "--qps=0"]);
            let requests =
                Vec::from_iter((0..2 * SAMPLES).map(|_| studio.publish(&unique("web"), "ovf")));
            for request in &requests {
                plane.wait(request, "it is done", |now| {
                    publish::is_complete(now) && now.finalizers().is_empty()
                });
            }
            let requests = std::cell::RefCell::new(requests);
            compare("a TTL of 0 to the request's delete", &controller, &|| {
                let request = requests.borrow_mut().pop().expect("one for each trial");
                let expire = Verb::Merge(json!({"spec": {"ttlSecondsAfterFinished": 0}}));
                Trial { change: (expire, request.clone()), write: (DELETE, request) }
            });
        }
    }
}

/// One trial by the controller, and one by hand.
fn sample(
    plane: &Plane,
    controller: &Controller,
    prepare: &dyn Fn() -> Trial,
) -> (Duration, Duration) {
    let Trial { change, write } = prepare();
    let skip = usize::from(change.1.uid() == write.1.uid());
    let ours = timed(plane, change, &write.1, skip);

    let Trial { change, write } = prepare();
    std::thread::sleep(PAUSE);
    controller.freeze();
    let bare =
        [change, write].map(|(verb, object)| timed(plane, (verb, object.clone()), &object, 0));
    controller.thaw();
    (ours, bare.iter().sum())
}

/// The time from sending a request until `watched` has changed, not counting `skip` changes.
fn timed(plane: &Plane, (verb, object): (Verb, Value), watched: &Value, skip: usize) -> Duration {
    std::thread::sleep(PAUSE);
    let watch = plane.watch(watched.kind(), watched.namespace());
    std::thread::sleep(PAUSE / 4);
    let start = Instant::now();
    plane.attempt(verb, &object).expect("the change is accepted");
    let changes =
        || watch.revisions().into_iter().filter(|change| change.object.uid() == watched.uid());
    harness::eventually_some("the object changes", || changes().nth(skip)).seen - start
}
