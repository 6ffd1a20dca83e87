//! Scope, `plan`, `--dry-run` and `uninstall`.

use harness::publish::{self, FINALIZER, Product, REQUEST};
use harness::vcenter::Trouble;
use harness::{Binary, Object, eventually_eq, json};

use super::{PLANE, Watched, key, ttl};

#[test]
fn plan_and_a_dry_run_change_nothing_in_the_cluster_or_in_vcenter() {
    let plane = PLANE.get();
    let s = Watched::new(&plane);
    let controller = s.start(&[]);
    let uploaded = s.shows(&s.publish("uploaded", "ovf"), "Complete", "ImageUnavailable");
    s.vcenter.hold_uploads();
    let flying = s.publish("flying", "ovf");
    eventually_eq("it uploads", 1, || s.vcenter.uploads());
    controller.kill();
    plane.delete(&flying);
    s.products()[0].make_image(&plane, &s.namespace);
    let fresh = s.publish_with("fresh", "templates", ttl(0));
    Product::new("ovf", "1", "torn").make_old_image(&plane, &s.namespace);
    let torn = publish::create_torn(&plane, &publish::request(&s.namespace, "torn", "web", "ovf"));
    let state = || {
        let changes = ["Capture", "CloneVM_Task", "CancelTask", "UpdateItem"];
        (plane.list(REQUEST, &s.namespace), changes.map(|call| s.vcenter.calls(call)))
    };
    let before = state();

    let site = s.vcenter.args();
    let arguments = ["plan", "-o", "json", "-n", &s.namespace, "--release", s.release.name()];
    let arguments = arguments.into_iter();
    let arguments: Vec<_> = arguments.chain(site.iter().map(String::as_str)).collect();
    let lines = s.release.exec(&arguments).expect(0).json();
    let planned = |request| {
        let own = lines.iter().filter(|line| line["key"] == key(request));
        own.map(|line| line.text("/reason")).collect::<Vec<_>>()
    };
    assert_eq!(planned(&fresh), ["FinalizerAdded", "Attempt", "Upload"]);
    assert_eq!(planned(&uploaded), ["ImageFound", "Unmark", "Published", "FinalizerRemoved"]);
    assert_eq!((planned(&flying), planned(&torn)), (vec!["Cancel"], vec!["Healed"]));

    let controller = s.start(&["--dry-run"]);
    for reason in ["Upload", "Unmark", "Cancel", "Healed"] {
        let labels = [("reason", reason), ("outcome", "dry_run")];
        controller.wait_metric("kinship_writes_total", &labels, |n| n >= 1.0);
    }
    assert_eq!(state(), before);
    s.vcenter.trouble("*", Trouble::Unavailable);
    s.release.exec(&arguments).expect(1);
}

#[test]
fn two_releases_share_a_namespace_and_what_leaves_the_scope_only_loses_our_finalizer() {
    let plane = PLANE.get();
    let s = Watched::new(&plane);
    let other = s.standalone();
    let (a, b) = (s.start(&["--selector=shard=a"]), s.run(&other, &["--selector=shard=b"]));
    let shard = |name| json!({"metadata": {"labels": {"shard": name}}});
    s.vcenter.hold_uploads();
    plane.create_with_status(&publish::vm_group(&s.namespace, "shop", &["web"], &[]));
    let group = plane.create(&publish::group(&s.namespace, "shop").with(shard("b")));
    let [stays, leaves, ignored] =
        ["stays", "leaves", "ignored"].map(|n| s.publish_with(n, "ovf", shard("a")));
    eventually_eq("all upload", 4, || s.vcenter.uploads());

    plane.merge(&leaves, shard("neither"));
    plane.merge(&ignored, json!({"metadata": {"annotations": {"kinship.dev/ignore": "true"}}}));
    let left = [&leaves, &ignored]
        .map(|r| plane.wait(r, "it is let go", |now| now.finalizers().is_empty()));
    assert_eq!((plane.get(&stays).finalizers(), s.vcenter.uploads()), (vec![FINALIZER], 4));
    let _images = s.image_maker();
    s.vcenter.release_uploads();
    s.completed(&stays);
    s.completed(&group);
    assert!(left.iter().all(|request| plane.get(request) == *request));
    assert!(other.writes().iter().all(|write| write.name.starts_with("shop")));
    let uploads = [a, b].map(|release| release.logged(&[("reason", "Upload")]).len());
    assert_eq!(uploads, [3, 1]);
}

#[test]
fn a_release_with_a_selector_leaves_the_finalizers_of_one_without() {
    let plane = PLANE.get();
    let s = Watched::new(&plane);
    s.vcenter.hold_uploads();
    let (_controller, edge) = (s.start(&[]), s.standalone());
    let request = s.publish("unlabelled", "ovf");
    eventually_eq("it uploads", 1, || s.vcenter.uploads());
    let other = s.run(&edge, &["--selector=tier=edge"]);
    other.wait_metric("kinship_reconciles_total", &[], |count| count >= 1.0);
    other.kill();
    let uninstall = ["uninstall", "-n", &s.namespace, "--release", edge.name()];
    edge.exec(&[&uninstall[..], &["--selector=tier=edge"]].concat()).expect(0);
    let output = edge.exec(&uninstall);
    assert!((output.stdout + &output.stderr).contains(s.release.name()));
    assert!(edge.writes().is_empty());

    plane.delete(&request);
    plane.wait_gone(&request);
    assert_eq!(s.vcenter.uploads(), 0, "the delete cancels the upload");
}

#[test]
fn uninstall_takes_our_finalizer_off_and_needs_no_vcenter() {
    let plane = PLANE.get();
    let s = Watched::new(&plane);
    let controller = s.start(&[]);
    s.vcenter.hold_uploads();
    let kept =
        s.publish_with("kept", "ovf", json!({"metadata": {"finalizers": ["example.com/theirs"]}}));
    let deleted = s.publish("deleted", "ovf");
    eventually_eq("both upload", 2, || s.vcenter.uploads());
    controller.kill();
    plane.delete(&deleted);
    let calls = s.vcenter.calls("*");
    s.release.uninstall().expect(0);
    assert_eq!(plane.get(&kept).finalizers(), ["example.com/theirs"]);
    assert_eq!((plane.exists(&deleted), s.vcenter.calls("*")), (false, calls));
}

#[test]
fn a_release_that_becomes_a_companion_takes_its_finalizer_off() {
    let plane = PLANE.get();
    let s = Watched::new(&plane);
    let controller = s.start(&[]);
    s.vcenter.hold_uploads();
    let (kept, deleted) = (s.publish("kept", "ovf"), s.publish("deleted", "ovf"));
    eventually_eq("both upload", 2, || s.vcenter.uploads());
    controller.kill();
    plane.delete(&deleted);
    let companion =
        plane.release(publish::CONTROLLER).name(s.release.name()).watching(&s.namespace);
    let _controller = companion.install().run(&[]);
    plane.wait_gone(&deleted);
    plane.wait(&kept, "it is let go", |now| now.finalizers().is_empty());
}

#[test]
fn wrong_usage_is_explained() {
    let plane = PLANE.get();
    let binary = Binary::new(publish::CONTROLLER).kubeconfig(plane.kubeconfig());
    for (flags, why) in [
        (&["--take-over"][..], "--vcenter-url"),
        (&["--max-uploads=0"], "--max-uploads"),
        (&["--vcenter-url=127.0.0.1:1", "--vcenter-credentials=/absent"], "/absent"),
    ] {
        let output = binary.exec(&[&["plan"], flags].concat()).expect(2);
        assert!(output.stderr.contains(why), "{output:?}");
    }
}
