//! Lists that take longer than the API server keeps their snapshot.

use harness::{Call, Fate, Proxy, Rule};

use super::*;

/// More than one usual page of a watch, and of a scan.
const OBJECTS: usize = 1001;

/// A namespace full of ConfigMaps, of which the last has a broken reference.
fn crowded(plane: &Plane) -> (String, Value) {
    let namespace = plane.namespace("crowded");
    let name = |number| format!("filler-{number:04}");
    let first = plane.create(&Kind::CONFIG_MAP.named(&namespace, &name(0)));
    plane.replicate(&[first], &name(0), (1..OBJECTS).map(name));
    let owner = plane.create(&WIDGET.named(&namespace, "owner"));
    let last = plane.create(&child(&namespace, "last", &[at(&owner, UNSERVED)]));
    (namespace, last)
}

fn is_page(call: &Call) -> bool {
    call.verb == "list" && call.resource == "configmaps" && call.name.is_empty()
}

/// Lets no list of ConfigMaps reach its second page.
fn expire_after_one_page(proxy: &Proxy) -> Rule {
    let mut pages = 0;
    proxy.rule(Fate::Refuse(410), move |call| {
        pages += usize::from(is_page(call));
        is_page(call) && pages % 2 == 0
    })
}

#[test]
fn a_watch_whose_list_expires_takes_larger_pages() {
    let plane = STILL.get();
    let (namespace, last) = crowded(&plane);
    let (release, proxy) =
        (plane.release(NAME).watching(&namespace).install(), Proxy::start(&plane));
    let _expiry = expire_after_one_page(&proxy);
    let migrator = release.run_via(&proxy, &["--audit-interval=0s"]);
    wait_for(&plane, &last, &[CURRENT]);
    migrator.wait_log_containing(&["Expired", "configmaps", "larger pages"]);
    assert_eq!(migrator.metric("kinship_sources_failing", &[]), 0.0);
}

#[test]
fn a_list_that_expires_at_every_size_counts_as_failing_until_it_ends() {
    let plane = STILL.get();
    let namespace = plane.namespace("expiring");
    let (release, proxy) =
        (plane.release(NAME).watching(&namespace).install(), Proxy::start(&plane));
    let expiry = proxy.rule(Fate::Refuse(410), is_page);
    let migrator = release.run_via(&proxy, &["--audit-interval=0s"]);
    migrator.wait_log(&[("level", "WARN"), ("reason", "Expired")]);
    migrator.wait_metric("kinship_sources_failing", &[], |failing| failing == 1.0);

    drop(expiry);
    wait_until_looked(&plane, &namespace);
    migrator.wait_metric("kinship_sources_failing", &[], |failing| failing == 0.0);
}

#[test]
fn a_scan_whose_list_expires_takes_larger_pages() {
    let plane = STILL.get();
    let (namespace, _) = crowded(&plane);
    let (release, proxy) = (plane.release(NAME).install(), Proxy::start(&plane));
    let expiry = expire_after_one_page(&proxy);
    let binary = Binary::new(NAME).kubeconfig(release.kubeconfig_via(proxy.url()));
    let check = binary.exec(&["check", "-n", &namespace, "--include=configmaps"]);
    assert_has(&check.expect(3).stdout, &["last", UNSERVED]);
    assert!(expiry.caught().is_some(), "no list expired");
}
