//! From a change to the write that it calls for, beside a bare watch and patch.
//!
//! The two take turns: the real controller is frozen while the bare one has its trial.

use std::time::{Duration, Instant};

use harness::hypershift::Fleet;
use harness::publish::Studio;
use harness::{
    Controller, Kind, Object, Plane, Propagation, Value, Verb, eventually, eventually_some,
    guestoptions, json, metal3, migrator, publish, unique,
};

use super::{Report, bare, percentile};

const SAMPLES: usize = 200;
const DELETE: Verb = Verb::Delete(Propagation::Background);
/// Lets the controller finish with the last trial, and see the next one's objects.
const PAUSE: Duration = Duration::from_millis(30);

/// A change, and the write that it calls for.
struct Trial {
    change: (Verb<'static>, Value),
    write: (Verb<'static>, Value),
}

pub fn measure(name: &str, report: &mut Report) {
    // Its own benchmark times a new label, beside many others.
    if name == harness::protection::CONTROLLER {
        return;
    }
    let plane = Plane::builder().no_audit().start();
    plane.install(&harness::all_crds());
    let (namespace, flags) = (plane.namespace("latency"), ["--max-deletes=100000", "--qps=0"]);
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
                let refer = |reference| (set_owners(json!([reference])), child.clone());
                Trial { change: refer(migrator::at(&owner, "v0")), write: refer(owner.reference()) }
            });
        }
        metal3::CONTROLLER => {
            compare("a host's release to its reference's removal", &release.run(&flags), &|| {
                let node = metal3::Node::create(&plane, &namespace, &unique("node"));
                node.wait_linked(&plane);
                Trial {
                    change: (
                        Verb::Merge(json!({"spec": {"consumerRef": null}})),
                        node.host.clone(),
                    ),
                    write: (set_owners(json!([])), node.host),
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
            let controller = studio.run(&release, &flags);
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

fn set_owners(references: Value) -> Verb<'static> {
    Verb::Patch(json!([{"op": "add", "path": "/metadata/ownerReferences", "value": references}]))
}

/// One trial by the controller, and one by the bare one.
fn sample(
    plane: &Plane,
    controller: &Controller,
    prepare: &dyn Fn() -> Trial,
) -> (Duration, Duration) {
    let ours = timed(plane, prepare());

    let trial = prepare();
    std::thread::sleep(PAUSE);
    controller.freeze();
    let (changed, (verb, written)) = (plane.get(&trial.change.1), &trial.write);
    let watch = format!(
        "{}?watch=true&fieldSelector=metadata.name%3D{}&resourceVersion={}",
        plane.collection(changed.kind(), changed.namespace()),
        changed.name(),
        changed.text("/metadata/resourceVersion"),
    );
    let mut arguments = vec!["react".to_owned(), watch, plane.path(written)];
    if let Verb::Patch(patch) = verb {
        arguments.push(patch.to_string());
    }
    let process = bare(plane).spawn(&Vec::from_iter(arguments.iter().map(String::as_str)));
    eventually("the bare controller watches", || !process.stdout().is_empty());
    let theirs = timed(plane, trial);
    assert!(process.wait().success(), "{}", process.stderr());
    controller.thaw();
    (ours, theirs)
}

/// The time from sending the change until a watch shows the write.
fn timed(plane: &Plane, Trial { change: (verb, changed), write: (_, written) }: Trial) -> Duration {
    std::thread::sleep(PAUSE);
    let watch = plane.watch(written.kind(), written.namespace());
    std::thread::sleep(PAUSE / 2);
    let (start, skip) = (Instant::now(), usize::from(changed.uid() == written.uid()));
    plane.attempt(verb, &changed).expect("the change is accepted");
    let changes = || watch.revisions().into_iter().filter(|it| it.object.uid() == written.uid());
    eventually_some("the write is done", || changes().nth(skip)).seen - start
}
