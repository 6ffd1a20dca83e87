//! Long lists: how often they are read, and what happens when the API server drops their snapshot.

use harness::{Call, Fate, Proxy, Release, Rule};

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

/// Holds the request for the second page of ConfigMaps.
fn trap_second_page(proxy: &Proxy) -> Rule {
    let mut pages = 0;
    proxy.trap(move |call| {
        pages += usize::from(is_page(call));
        is_page(call) && pages == 2
    })
}

/// For each page of ConfigMaps that it has asked for: whether that continued a list, and the status.
fn pages(release: &Release<'_>) -> Vec<(bool, u16)> {
    let requests = release.requests().into_iter();
    let pages = requests.filter(|it| it.verb == "list" && it.resource == "configmaps");
    let pages = pages.filter(|it| !it.uri.contains("fieldSelector"));
    pages.map(|it| (it.uri.contains("continue="), it.code)).collect()
}

/// A plane whose lists really expire.
static UNCACHED: Shared<Plane> = Shared::new(|| {
    let plane = Plane::builder().argument("--watch-cache=false").start();
    plane.install(&[widgets()]);
    plane
});

/// Lets no list of ConfigMaps reach its second page, and gives no token to go on with.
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

#[test]
fn a_list_that_expires_goes_on_from_its_token_and_misses_nothing() {
    let plane = UNCACHED.get();
    let resumed = [(false, 200), (true, 410), (true, 200)];

    let (namespace, last) = crowded(&plane);
    let (release, proxy) = (plane.release(NAME).install(), Proxy::start(&plane));
    let second_page = trap_second_page(&proxy);
    let binary = Binary::new(NAME).kubeconfig(release.kubeconfig_via(proxy.url()));
    let check = binary.spawn(&["check", "-n", &namespace, "--include=configmaps"]);
    second_page.wait();
    plane.compact();
    second_page.release(Fate::Pass);
    assert_eq!(check.wait().code(), Some(3), "{}", check.stderr());
    assert_has(&check.stdout(), &["last", UNSERVED, &format!(" {} objects", OBJECTS + 1)]);
    assert_eq!(pages(&release), resumed);

    // What changes on the first page, once that is read, is in no later page.
    let (release, proxy) =
        (plane.release(NAME).watching(&namespace).install(), Proxy::start(&plane));
    let second_page = trap_second_page(&proxy);
    let flags = release.flags(&["--audit-interval=0s"]);
    let binary = release.binary().kubeconfig(release.kubeconfig_via(proxy.url()));
    let _migrator = binary.run_unready(&Vec::from_iter(flags.iter().map(String::as_str)));
    second_page.wait();
    let first = plane.create(&child(&namespace, "a-first", last.owners()));
    plane.compact();
    second_page.release(Fate::Pass);
    wait_for(&plane, &last, &[CURRENT]);
    wait_for(&plane, &first, &[CURRENT]);
    assert_eq!(pages(&release)[..3], resumed);
}

#[test]
fn the_first_audit_reads_no_list_again_unless_that_broke_off() {
    let plane = STILL.get();
    let (namespace, _) = crowded(&plane);
    let owner = plane.get(&WIDGET.named(&namespace, "owner"));
    plane.create(&child(&namespace, "a-stale", &[at(&owner, OLD)]));
    let audited = |breaks_off: bool| {
        let (release, proxy) =
            (plane.release(NAME).watching(&namespace).install(), Proxy::start(&plane));
        let second_page = trap_second_page(&proxy);
        let flags = release.flags(&["--audit-interval=10s", "--dry-run"]);
        let binary = release.binary().kubeconfig(release.kubeconfig_via(proxy.url()));
        // The half of a list that was read has an owner which is gone before the audit.
        let gone = breaks_off.then(|| plane.create(&Kind::CONFIG_MAP.named(&namespace, "a-gone")));
        if let Some(gone) = &gone {
            plane.create(&child(&namespace, "left", &[gone.reference()]));
        }
        let migrator = binary.run_unready(&Vec::from_iter(flags.iter().map(String::as_str)));
        second_page.wait();
        gone.iter().for_each(|gone| plane.delete(gone));
        second_page.release(if breaks_off { Fate::Refuse(500) } else { Fate::Pass });
        migrator.wait_metric("kinship_audit_timestamp_seconds", &[], |time| time > 0.0);
        let lists = pages(&release).into_iter().filter(|(continues, _)| !continues).count();
        let found = |finding| migrator.metric("kinship_findings", &[("finding", finding)]);
        assert_eq!([found("stale-version"), found("unserved-version")], [1.0, 1.0]);
        (lists, found("missing-owner"))
    };
    assert_eq!(audited(false), (1, 0.0));
    let (_, missing_owners) = audited(true);
    assert_eq!(missing_owners, 1.0);
}

#[test]
fn a_report_of_any_length_has_each_object_once_in_straight_columns() {
    let plane = STILL.get();
    let namespace = plane.namespace("long");
    let broken = [at(&plane.create(&WIDGET.named(&namespace, "owner")), UNSERVED)];
    let name = |number| format!("map-{number:04}");
    let first = plane.create(&child(&namespace, &name(0), &broken));
    plane.replicate(&[first], &name(0), (1..OBJECTS).map(name));
    plane.create(&child(&namespace, "map-with-the-longest-name-comes-last", &broken));
    for (line, code, next_cell) in
        [("check", 3, "unserved-version"), ("fix --dry-run", 0, "UnservedVersion")]
    {
        let table = exec(&plane, &namespace, line).expect(code).stdout;
        let rows = table.lines().filter(|row| row.contains("map-"));
        let starts = Vec::from_iter(rows.map(|row| row.find(next_cell).expect(row)));
        assert_eq!(starts, vec![starts[0]; OBJECTS + 1]);
        let names = exec(&plane, &namespace, &format!("{line} -o name")).expect(code).stdout;
        let distinct: std::collections::HashSet<_> = names.lines().collect();
        assert_eq!([names.lines().count(), distinct.len()], [OBJECTS + 1; 2]);
    }
}
