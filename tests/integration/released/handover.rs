//! An upgrade in the middle of the work: each released binary hands its Lease, finalizers and
//! status over to today's. Building the releases takes minutes, so `cargo xtask test` runs these
//! tests only with `--full`.

use std::time::Duration;

use harness::metal3::{self, FINALIZER, Node};
use harness::publish::{self, REQUEST, Studio, is_torn};
use harness::{Build, Controller, Kind, Object, Plane, RELEASES, Release};
use harness::{eventually_eq, json, throughout};

const ELECT: [&str; 2] = ["--leader-elect", "--lease-duration=4s"];

fn wait_to_lead(controller: &Controller) {
    controller.wait_metric("kinship_leader", &[], |leader| leader == 1.0);
}

/// Starts today's build beside the old leader, as a rolling update does, and then ends that.
fn take_over(plane: &Plane, old: Controller, release: &Release, flags: &[&str]) -> Controller {
    let lease = Kind::LEASE.named(release.namespace(), release.name());
    let new = release.run(flags);
    let before = plane.get(&lease);
    plane.wait(&lease, "it is renewed", |now| now["spec"] != before["spec"]);
    assert_eq!(new.metric("kinship_leader", &[]), 0.0, "both lead");
    old.kill();
    wait_to_lead(&new);
    new
}

#[test]
#[ignore = "needs `cargo xtask released`"]
fn a_held_deletion_is_held_on_and_then_finished() {
    RELEASES.map(Build::released).into_iter().for_each(upgrade_a_held_deletion);
}

#[test]
#[ignore = "needs `cargo xtask released`"]
fn an_upload_is_followed_to_its_end_and_not_repeated() {
    RELEASES.map(Build::released).into_iter().for_each(upgrade_two_uploads);
}

fn upgrade_a_held_deletion(released: Build) {
    println!("upgrading from {released:?}");
    let plane = metal3::plane();
    let namespace = plane.namespace("fleet");
    let [held, idle] = ["held", "idle"].map(|name| Node::create(&plane, &namespace, name));
    // With a selector, the release also marks its machines.
    let values = json!({"selector": bmh_ownerref::api::CLUSTER_NAME});
    let install = |build| {
        plane.release(metal3::CONTROLLER).name("bmh").of(build).values(values.clone()).install()
    };
    let old_release = install(released);
    let old = old_release.run(&ELECT);
    [&held, &idle].iter().for_each(|node| node.wait_linked(&plane));
    plane.delete(&held.metal3_machine);
    plane.wait_event(&held.metal3_machine, "WaitingForHost");
    held.wait_unowned(&plane);

    let release = install(Build::Current);
    let writes = release.writes().len();
    let new = take_over(&plane, old, &release, &ELECT);
    new.wait_metric("kinship_notes", &[("reason", "WaitingForHost")], |count| count == 1.0);
    throughout(Duration::from_secs(2), "the machine is held, and nothing is written", || {
        plane.get(&held.metal3_machine).finalizers() == [FINALIZER]
            && release.writes().len() == writes
    });
    held.set_state(&plane, "available");
    plane.wait_gone(&held.metal3_machine);
    plane.wait_for_collector();
    idle.wait_linked(&plane);
    assert!(held.host_lives(&plane) && idle.host_lives(&plane));
}

fn upgrade_two_uploads(released: Build) {
    println!("upgrading from {released:?}");
    let plane = publish::plane();
    let studio = Studio::new(&plane);
    let (vcenter, watch) = (&studio.vcenter, plane.watch(REQUEST, &studio.namespace));
    let values = json!({"vcenter": {"url": vcenter.url, "credentialsSecret": "vcenter"}});
    let install = |build| {
        let release = plane.release(publish::CONTROLLER).name("publish").of(build);
        release.values(values.clone()).install()
    };
    let site = vcenter.args();
    let brisk = ["--task-wait=2s", "--retry-delay=100ms"];
    let flags = Vec::from_iter(site.iter().map(String::as_str).chain(ELECT).chain(brisk));

    // The first request is in its second attempt.
    vcenter.fail_uploads(1);
    let old_release = install(released);
    let old = old_release.run(&[&flags[..], &["--qps=2", "--burst=1"]].concat());
    let item = studio.publish("item", "ovf");
    studio.shows(&item, "Uploaded", "UploadFailure");
    vcenter.hold_uploads();
    let template = studio.publish("template", "templates");
    eventually_eq("both uploads run", 2, || vcenter.uploads());
    [&item, &template].iter().for_each(|it| drop(studio.shows(it, "Uploaded", "Uploading")));

    let release = install(Build::Current);
    let new = take_over(&plane, old, &release, &flags);
    new.wait_metric("kinship_reconciles_total", &[], |count| count >= 2.0);
    vcenter.release_uploads();
    let _images = studio.image_maker();
    for (request, attempts) in [(item, 2), (template, 1)] {
        let done = studio.completed(&request);
        let product = studio.products().into_iter().find(|it| it.name == request.name()).unwrap();
        assert_eq!(done["status"]["imageName"], product.image_name());
        assert_eq!(done["status"]["attempts"], attempts);
        plane.wait(&request, "it is let go", |now| now.finalizers().is_empty());
    }
    assert_eq!([vcenter.calls("Capture"), vcenter.calls("CloneVM_Task")], [2, 1]);
    assert_eq!(studio.products().len(), 2);
    assert!(!watch.revisions().iter().any(|it| is_torn(&it.object)));
}

/// A status holds these texts, and a later process reads its state from them.
#[test]
fn the_messages_that_are_state_keep_their_words() {
    use publish_controller::api::RequestStatus;
    let status = RequestStatus { attempts: 3, ..RequestStatus::default() };
    assert_eq!(status.failure_prefix(), "attempt 3 failed: ");
    assert_eq!(RequestStatus::RIVALLED, "no upload starts while VM Operator publishes too");
}
