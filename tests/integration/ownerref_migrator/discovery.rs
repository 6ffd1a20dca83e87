//! The controller follows types that come, go, change or fail.

use harness::migrator::owned;
use harness::{Crd, eventually};

use super::*;

#[test]
fn a_standby_follows_crds_too() {
    let plane = STILL.get();
    let namespace = plane.namespace("standby");
    let release = plane.release(NAME).watching(&namespace).install();
    let holder = json!({"spec": {
        "holderIdentity": "another", "leaseDurationSeconds": 3600,
        "renewTime": "2100-01-01T00:00:00.000000Z",
    }});
    plane.create(&Kind::LEASE.named(release.namespace(), release.name()).with(holder));
    let standby = release.run(&["--leader-elect"]);
    // After this it reads discovery only every five minutes, unless it is told of a change.
    std::thread::sleep(std::time::Duration::from_secs(32));
    plane.install(&[Crd::new("standby.example.com", "Latecomer", "latecomers")]);
    let is_watch = |it: &harness::Request| it.verb == "watch" && it.resource == "latecomers";
    eventually("it watches the new type", || release.requests().iter().any(is_watch));
    assert_eq!(standby.metric("kinship_leader", &[]), 0.0);
}

#[test]
fn it_follows_crds_with_no_restart_and_lists_again_only_what_a_change_hits() {
    let plane = Plane::start();
    let namespace = plane.namespace("crds");
    let release = plane.release(NAME).install();
    let migrator = release.run(&[]);
    let crd = widgets().versions(&["v1"]);
    let parts = Crd::new("example.com", "Part", "parts");
    plane.install(&[crd.clone(), parts.clone()]);
    let owner = plane.create(&Kind(OLD, "Widget").named(&namespace, "owner"));
    let map = plane.create(&child(&namespace, "map", &[owner.reference()]));
    let part = owned(Kind(OLD, "Part").named(&namespace, "part"), &[at(&owner, UNSERVED)]);
    wait_for(&plane, &plane.create(&part), &[OLD]);
    let lists = |resource| {
        let is_list =
            |r: &harness::Request| r.verb == "list" && r.resource == resource && r.name.is_empty();
        release.requests().into_iter().filter(is_list).count()
    };
    let secret_lists = lists("secrets");

    // A new preferred version that is not the storage version moves nothing.
    plane.serve(crd.name(), &["v1", "v2"], "v1");
    let sign = plane.create(&child(&namespace, "sign", &[at(&owner, UNSERVED)]));
    wait_for(&plane, &sign, &[OLD]);
    assert_untouched(&plane, &[&map]);

    plane.serve(crd.name(), &["v1", "v2"], "v2");
    wait_for(&plane, &map, &[CURRENT]);
    let part = wait_for(&plane, &part, &[CURRENT]);

    // A rollback moves nothing back, until the newer version is deprecated or gone.
    plane.serve(crd.name(), &["v1", "v2"], "v1");
    eventually("the migrator sees the rollback", || {
        let sign =
            plane.create(&child(&namespace, &harness::unique("sign"), &[at(&owner, UNSERVED)]));
        let sign =
            plane.wait(&sign, "it is mended", |sign| sign.owners()[0]["apiVersion"] != UNSERVED);
        sign.owners()[0]["apiVersion"] == OLD
    });
    assert_untouched(&plane, &[&part]);
    let deprecate = json!([{"op": "add", "path": "/spec/versions/1/deprecated", "value": true}]);
    plane.patch(&Kind::CRD.named("", crd.name()), deprecate);
    wait_for(&plane, &part, &[OLD]);

    plane.serve(crd.name(), &["v3"], "v3");
    wait_for(&plane, &map, &["example.com/v3"]);
    assert_eq!(lists("secrets"), secret_lists);

    plane.delete(&Kind::CRD.named("", parts.name()));
    plane.wait_gone(&Kind::CRD.named("", parts.name()));
    plane.install(&[parts]);
    let again = owned(Kind(OLD, "Part").named(&namespace, "again"), &[at(&owner, OLD)]);
    wait_for(&plane, &plane.create(&again), &["example.com/v3"]);

    plane.restart_api_server();
    wait_for(
        &plane,
        &plane.create(&child(&namespace, "after", &[at(&owner, OLD)])),
        &["example.com/v3"],
    );
    migrator.wait_metric("kinship_sources_failing", &[], |failing| failing == 0.0);
}

#[test]
fn a_type_that_cannot_be_listed_warns_once_and_holds_up_nothing() {
    let plane = Plane::start();
    let namespace = plane.namespace("blind");
    let closed = Crd::new("closed.example.com", "Safe", "safes");
    plane.install(&[widgets(), closed]);
    let owner = plane.create(&WIDGET.named(&namespace, "owner"));
    let safe = owned(
        Kind("closed.example.com/v1", "Safe").named(&namespace, "safe"),
        &[at(&owner, UNSERVED)],
    );
    let safe = plane.create(&safe);
    let behind_rbac =
        plane.create(&child(&namespace, "behind-rbac", &[at(&safe, "closed.example.com/v0")]));
    let dead = ghost("thing")
        .reference()
        .with(json!({"apiVersion": "dead.example.com/v1", "kind": "Thing"}));
    let behind_dead = plane.create(&child(&namespace, "behind-dead", &[dead, owner.reference()]));
    let service = add_dead_api(&plane);

    let narrow = plane
        .release(NAME)
        .name("narrow")
        .values(json!({"apiGroups": ["core", "example.com"]}))
        .install();
    let migrator = narrow.run(&["--include=*.core,*example.com"]);
    wait_until_looked(&plane, &namespace);
    migrator.wait_metric("kinship_notes", &[("reason", "OwnerUnknown")], |notes| notes == 2.0);
    assert_eq!(migrator.metric("kinship_sources_failing", &[]), 2.0);
    let tries =
        || narrow.requests().iter().filter(|r| r.resource == "safes" && r.name.is_empty()).count();
    eventually("the list is tried again", || tries() >= 3);
    let warnings =
        migrator.logs().into_iter().filter(|line| line["level"] == "WARN" && line["key"].is_null());
    let mut reasons: Vec<_> = warnings.map(|line| line.text("/reason").to_owned()).collect();
    reasons.sort();
    assert_eq!(reasons, ["Forbidden", "Unavailable"]);
    assert_untouched(&plane, &[&safe, &behind_rbac, &behind_dead]);
    narrow.exec(&["plan"]).expect(1);

    // The same gaps, as `check` reports them.
    let check = narrow.exec(&["check", "-o", "json"]).expect(1);
    assert_has(&check.stderr, &["safes.closed.example.com", "dead.example.com", "incomplete"]);
    assert_eq!(check.json(), [] as [Value; 0]);

    plane.delete(&service);
    plane.release(NAME).name("narrow").install();
    wait_for(&plane, &safe, &[CURRENT]);
    migrator.wait_metric("kinship_sources_failing", &[], |failing| failing == 0.0);
}
