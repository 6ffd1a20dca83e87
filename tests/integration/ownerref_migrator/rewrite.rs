//! Which references the controller rewrites, which it leaves, and what the collector then does.

use harness::migrator::{GADGET, cluster_tree, controlling, owned};
use harness::{Propagation, eventually};

use super::*;

/// Cluster API's own proposed check.
#[test]
fn a_clusters_whole_tree_is_restored_and_then_collected() {
    let plane = PLANE.get();
    for propagation in [Propagation::Background, Propagation::Foreground] {
        let namespace = plane.namespace("tree");
        let tree = cluster_tree(&plane, &namespace, "v1beta2");
        let _migrator = plane.release(NAME).watching(&namespace).install().run(&[]);
        for object in &tree[1..] {
            let path = "/metadata/ownerReferences/0/apiVersion";
            plane.patch(
                object,
                json!([{"op": "replace", "path": path, "value": "cluster.x-k8s.io/v1alpha1"}]),
            );
        }
        for object in &tree[1..] {
            plane.wait(object, "its reference is restored", |now| now.owners() == object.owners());
        }
        plane.delete_with(&tree[0], propagation);
        tree.iter().for_each(|object| plane.wait_gone(object));
    }
}

#[test]
fn only_the_version_changes_in_one_pinned_write_and_then_all_is_quiet() {
    let plane = PLANE.get();
    let namespace = plane.namespace("exact");
    let [a, b, c] = ["a", "b", "c"].map(|name| plane.create(&WIDGET.named(&namespace, name)));
    let references = |old, unserved| [at(&c, old), b.reference(), controlling(at(&a, unserved))];
    let secret = owned(Kind::SECRET.named(&namespace, "child"), &references(OLD, UNSERVED));
    let secret = plane.create(&secret.with(json!({"stringData": {"password": "hunter2"}})));
    let release = plane.release(NAME).watching(&namespace).install();

    let plan = release.exec(&["plan", "-n", &namespace, "-o", "json"]).expect(0).json();
    assert_eq!((plan.len(), plan[0].text("/action")), (1, "patch"));
    assert_has(
        &release.exec(&["plan", "-n", &namespace]).expect(0).stdout,
        &["ACTION", "1 write planned"],
    );
    assert_untouched(&plane, &[&secret]);

    let migrator = release.run(&["--log-level=trace"]);
    let mended =
        plane.wait(&secret, "it is mended", |now| now.owners() == references(CURRENT, CURRENT));
    assert_eq!(mended["data"], secret["data"]);
    let line =
        migrator.wait_log(&[("verb", "patch"), ("key", &format!("secrets {namespace}/child"))]);
    assert_has(
        line.text("/message"),
        &[&format!("{UNSERVED} -> {CURRENT}"), &format!("{OLD} -> {CURRENT}")],
    );

    wait_until_looked(&plane, &namespace);
    eventually("the sign's write is logged", || {
        release.writes().iter().any(|w| w.name.starts_with("sign"))
    });
    let writes = release.writes();
    assert_eq!(writes.len(), 2);
    assert_eq!(writes[0].body[0]["value"], secret.uid());
    assert_eq!(writes[0].body[1]["value"], secret["metadata"]["resourceVersion"]);
    let gets = release.requests().into_iter().filter(|r| r.verb == "get" && !r.resource.is_empty());
    assert_eq!(gets.count(), 0);
    assert!(
        !migrator.stderr().contains("hunter2")
            && !migrator.stderr().contains(secret.text("/data/password"))
    );
}

#[test]
fn a_wrong_group_is_mended_on_children_of_either_scope() {
    let plane = PLANE.get();
    let namespace = plane.namespace("group");
    let labels = json!({"a": "b"});
    let template = json!({"metadata": {"labels": labels}, "spec": {"containers": [{"name": "a", "image": "a"}]}});
    let spec = json!({"spec": {"selector": {"matchLabels": labels}, "template": template}});
    let deployment =
        plane.create(&Kind("apps/v1", "Deployment").named(&namespace, "web").with(spec));
    let home = plane.get(&Kind::NAMESPACE.named("", &namespace));
    let mine = json!({"metadata": {"labels": {"test": namespace}}});
    let map = plane.create(
        &child(&namespace, "map", &[at(&deployment, "extensions/v1beta1")]).with(mine.clone()),
    );
    let gadget =
        plane.create(&owned(GADGET.named("", &namespace), &[at(&home, "core/v1")]).with(mine));

    let _migrator = plane.release(NAME).install().run(&[&format!("--selector=test={namespace}")]);
    wait_for(&plane, &map, &["apps/v1"]);
    wait_for(&plane, &gadget, &["v1"]);
}

#[test]
fn a_reference_whose_owner_is_not_there_is_reported_and_never_armed() {
    let plane = Plane::start();
    plane.install(&[widgets()]);
    let namespace = plane.namespace("lost");
    let keeper = plane.create(&WIDGET.named(&namespace, "keeper"));
    plane.create(&WIDGET.named(&namespace, "restored"));
    let create = |name, references: &[Value]| plane.create(&child(&namespace, name, references));
    let lost = at(&ghost("gone"), UNSERVED);
    let orphan = create("orphan", std::slice::from_ref(&lost));
    let mismatch = create("mismatch", &[at(&ghost("restored"), UNSERVED), keeper.reference()]);
    let typeless =
        create("typeless", &[at(&ghost("gone"), "gone.example.com/v1"), keeper.reference()]);
    let kept = create("kept", &[lost, keeper.reference()]);

    let migrator = plane.release(NAME).install().run(&[]);
    for (object, reason) in
        [(&orphan, "OwnerMissing"), (&mismatch, "UidMismatch"), (&typeless, "NoSuchType")]
    {
        assert_eq!(plane.wait_event(object, reason)["type"], "Warning");
        assert_eq!(migrator.metric("kinship_notes", &[("reason", reason)]), 1.0);
    }
    wait_for(&plane, &kept, &[CURRENT, CURRENT]);

    // A collector that starts looks at every object, and would now fire whatever was armed.
    plane.start_collector();
    plane.wait(&kept, "the collector drops the lost owner", |now| {
        now.owners() == [keeper.reference()]
    });
    plane.wait_for_collector();
    assert_untouched(&plane, &[&orphan, &mismatch, &typeless]);
    plane.delete(&keeper);
    plane.wait_gone(&kept);

    plane.delete(&orphan);
    migrator.wait_metric("kinship_notes", &[("reason", "OwnerMissing")], |notes| notes == 0.0);
}

#[test]
fn an_owner_that_goes_while_the_write_waits_for_the_rate_limit_stops_it() {
    let plane = STILL.get();
    let namespace = plane.namespace("late");
    let migrator = plane.release(NAME).watching(&namespace).install().run(&[
        "--qps=0.1",
        "--burst=1",
        "--log-level=debug",
    ]);
    let owner = plane.create(&WIDGET.named(&namespace, "owner"));
    wait_until_looked(&plane, &namespace);
    let late = plane.create(&child(&namespace, "late", &[at(&owner, UNSERVED)]));
    migrator.wait_metric("kinship_queue_oldest_seconds", &[], |age| age >= 1.0);
    plane.delete(&owner);
    plane.create(&WIDGET.named(&namespace, "owner"));

    migrator.wait_log_containing(&["no longer true", owner.uid()]);
    plane.wait_event(&late, "UidMismatch");
    assert_untouched(&plane, &[&late]);
}

#[test]
fn it_leaves_what_an_applier_owns_and_backs_off_from_a_fight() {
    let plane = STILL.get();
    let namespace = plane.namespace("fight");
    let owner = plane.create(&WIDGET.named(&namespace, "owner"));
    let applied = plane.apply(&child(&namespace, "applied", &[at(&owner, OLD)]), "gitops");
    let migrator = plane.release(NAME).watching(&namespace).install().run(&[]);
    migrator.wait_log_containing(&["Applied", "gitops"]);

    let contested = child(&namespace, "contested", &[at(&owner, UNSERVED)]);
    for _ in 0..3 {
        wait_for(&plane, &plane.apply(&contested, "old-operator"), &[CURRENT]);
    }
    let contested = plane.apply(&contested, "old-operator");
    assert_has(
        plane.wait_event(&contested, "Contested").text("/note"),
        &["old-operator", UNSERVED],
    );
    wait_until_looked(&plane, &namespace);
    assert_untouched(&plane, &[&applied, &contested]);
}

#[test]
fn every_scope_holds() {
    let plane = STILL.get();
    let (namespace, other) = (plane.namespace("scope"), plane.namespace("other"));
    let inside = json!({"metadata": {"labels": {"tier": "in"}}});
    let owner = plane.create(&WIDGET.named(&namespace, "owner"));
    let (stranger, core) = (
        plane.create(&WIDGET.named(&other, "owner")),
        plane.create(&child(&namespace, "core", &[])),
    );
    let broken = [at(&owner, UNSERVED)];
    let ignore = json!({"metadata": {"annotations": {"kinship.dev/ignore": "true"}}});
    let event = Kind("v1", "Event")
        .named(&namespace, "event")
        .with(json!({"involvedObject": {"namespace": namespace}}));
    let outside = [
        child(&namespace, "unlabelled", &broken),
        child(&other, "elsewhere", &[at(&stranger, UNSERVED)]).with(inside.clone()),
        child(&namespace, "ignored", &broken).with(inside.clone()).with(ignore),
        child(&namespace, "resolves", &[at(&owner, OLD)]).with(inside.clone()),
        child(&namespace, "other-group", &[at(&core, "v0")]).with(inside.clone()),
        owned(Kind::SECRET.named(&namespace, "excluded"), &broken).with(inside.clone()),
        owned(Kind("v1", "ServiceAccount").named(&namespace, "not-included"), &broken)
            .with(inside.clone()),
        owned(event, &broken).with(inside.clone()),
    ]
    .map(|object| plane.create(&object));

    let scope = format!("--namespace={namespace}");
    let flags = [
        &scope,
        "--selector=tier=in",
        "--include=*ts,*maps,se*s",
        "--exclude=secrets,serviceaccounts",
        "--owner-group=example.com",
        "--rewrite=broken",
    ];
    let _migrator = plane.release(NAME).install().run(&flags);
    wait_until_looked(&plane, &namespace);
    assert_untouched(&plane, &outside.each_ref());

    plane.merge(&outside[0], inside);
    plane.merge(&outside[2], json!({"metadata": {"annotations": null}}));
    wait_for(&plane, &outside[0], &[CURRENT]);
    wait_for(&plane, &outside[2], &[CURRENT]);
}

#[test]
fn a_refused_patch_warns_once_holds_up_nothing_and_is_tried_again() {
    let plane = STILL.get();
    let namespace = plane.namespace("refused");
    let broken = [at(&plane.create(&WIDGET.named(&namespace, "owner")), UNSERVED)];
    let frozen = plane.create(&child(&namespace, "frozen", &broken));
    let free = plane.create(&owned(WIDGET.named(&namespace, "free"), &broken));
    let policy = refuse(&plane, &namespace, "UPDATE");

    let migrator = plane.release(NAME).watching(&namespace).install().run(&["--concurrency=1"]);
    wait_for(&plane, &free, &[CURRENT]);
    migrator.wait_metric("kinship_writes_total", &[("outcome", "failed")], |tries| tries >= 3.0);
    assert_has(plane.wait_event(&frozen, "Refused").text("/note"), &["frozen for the holidays"]);
    assert_eq!((migrator.logged(&[("level", "WARN")]).len(), plane.events(&frozen).len()), (1, 1));
    assert!(migrator.ready());

    plane.delete(&policy);
    wait_for(&plane, &frozen, &[CURRENT]);
    migrator.wait_metric("kinship_keys_failing", &[], |keys| keys == 0.0);
}
