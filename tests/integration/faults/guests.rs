//! guestoptions-gc, beside VM Operator and in its place.

use harness::campaign::{Objects, Run, Scenario};
use harness::guestoptions::{
    self, GUEST, NAME, TARGET, Upstream, VERSION, entries, force_delete, owners,
};
use harness::vcenter::{FakeVcenter, descriptor};
use harness::{Object, Plane, Value, json};

pub const COMPANION: Scenario = Scenario {
    name: "companion",
    controller: NAME,
    values: || json!({}),
    cluster_scoped: true,
    play: companion,
};

pub const STANDALONE: Scenario =
    Scenario { name: "fanout", values: super::standalone, play: fan_out, ..COMPANION };

pub const DISCOVERY: Scenario = Scenario {
    name: "versions",
    values: || super::standalone().with(json!({"discoverVersions": true})),
    play: discover,
    ..COMPANION
};

pub const BAD_ANSWERS: Scenario = Scenario { name: "answers", play: bad_answers, ..DISCOVERY };

pub const RESTORE: Scenario = Scenario { name: "reorder", play: restore, ..COMPANION };

fn observe(run: &mut Run) {
    run.observe(TARGET, "");
    run.observe(VERSION, "");
    run.observe_leaves(GUEST, "");
}

/// Whether there are just these guests, each with the entries and owners of just these versions.
pub fn guests_are(plane: &Plane, expected: &[(&str, &str)]) -> bool {
    let guests = plane.list(GUEST, "");
    let is_as = |(guest, (name, versions)): (&Value, &(&str, &str))| {
        guest.name() == *name
            && [entries(guest), owners(guest)].iter().all(|its| its.join(" ") == *versions)
    };
    guests.len() == expected.len() && guests.iter().zip(expected).all(is_as)
}

fn companion(run: &mut Run) {
    let (plane, upstream) = (run.plane, Upstream(run.plane));
    observe(run);
    let (old, new) = run.start(&["--grace=300ms"], || {
        (
            upstream.version("vmx-20", &["dropped", "shared"]),
            upstream.version("vmx-21", &["shared"]),
        )
    });
    let both = ("shared", "vmx-20 vmx-21");
    run.until("the guests are owned", || guests_are(plane, &[("dropped", "vmx-20"), both]));

    upstream.list(&old, &["shared"]);
    run.until("a guest that nobody reports is gone", || guests_are(plane, &[both]));

    run.at_once(|| force_delete(plane, &old));
    run.until("a force-deleted version's entry is gone", || {
        guests_are(plane, &[("shared", "vmx-21")])
    });

    run.at_once(|| {
        upstream.create_guest("dropped");
        upstream.add_entry("dropped", "vmx-21");
        upstream.list(&new, &["dropped", "shared"]);
    });
    let end = [("dropped", "vmx-21"), ("shared", "vmx-21")];
    run.until("the dropped guest is back, under another version", || guests_are(plane, &end));
    run.finish();
}

/// Safety rule 6: the finalizer stays until no guest has the version's entry.
fn no_entry_outlives_its_version(objects: &Objects) -> bool {
    let guests = objects.values().filter(|object| object["kind"] == GUEST.1);
    guests.flat_map(entries).all(|entry| objects.values().any(|version| version.name() == entry))
}

fn fan_out(run: &mut Run) {
    let (plane, vcenter) = (run.plane, FakeVcenter::start().unwrap());
    observe(run);
    run.always("no entry outlives its version", no_entry_outlives_its_version);
    vcenter.report("vmx-20", &["old", "shared"]);
    vcenter.report("vmx-21", &["shared"]);
    run.use_vcenter(&vcenter);
    let old = run.start(&["--grace=300ms"], || {
        let target = guestoptions::target(plane, &vcenter.cluster);
        let [old, _] =
            ["vmx-20", "vmx-21"].map(|name| guestoptions::version(plane, name, &[&target], &[]));
        old
    });
    run.until("the guests are made", || {
        let is_ready = |version: &Value| version.condition("Ready").is_some();
        guests_are(plane, &[("old", "vmx-20"), ("shared", "vmx-20 vmx-21")])
            && plane.list(VERSION, "").iter().all(is_ready)
    });

    plane.delete(&old);
    run.until("a deleted version has taken its own with it", || {
        !plane.exists(&old) && guests_are(plane, &[("shared", "vmx-21")])
    });
    run.finish();
}

fn discover(run: &mut Run) {
    let (plane, vcenter) = (run.plane, FakeVcenter::start().unwrap());
    observe(run);
    run.always("no entry outlives its version", no_entry_outlives_its_version);
    for (cluster, version) in [("a", "vmx-20"), ("a", "vmx-21"), ("b", "vmx-21")] {
        vcenter.report_in(cluster, version, vec![descriptor("shared")]);
    }
    run.use_vcenter(&vcenter);
    let have = |expected: &[&str]| {
        let versions = plane.list(VERSION, "");
        versions.iter().all(|version| version.condition("Ready").is_some())
            && versions.iter().map(|version| owners(version).join(" ")).eq(expected.iter().copied())
    };
    run.start(&["--discover-versions", "--refresh=1s", "--grace=300ms"], || {
        ["a", "b"].map(|cluster| guestoptions::target(plane, cluster))
    });
    run.until("the versions are made", || {
        have(&["a", "a b"]) && guests_are(plane, &[("shared", "vmx-20 vmx-21")])
    });

    ["vmx-20", "vmx-21"].iter().for_each(|version| vcenter.withdraw_in("a", version));
    run.until("only the version that no cluster has is gone", || {
        have(&["b"]) && guests_are(plane, &[("shared", "vmx-21")])
    });
    run.finish();
}

/// vCenter gives less than it has, and is then well again. Nothing may be deleted or pruned.
fn bad_answers(run: &mut Run) {
    let (plane, vcenter) = (run.plane, FakeVcenter::start().unwrap());
    observe(run);
    let is_well = || ["vmx-20", "vmx-21"].iter().for_each(|it| vcenter.report(it, &["a", "b"]));
    is_well();
    run.use_vcenter(&vcenter);
    run.start(&["--discover-versions", "--refresh=1s"], || {
        guestoptions::target(plane, &vcenter.cluster)
    });
    let is_whole = || {
        let lists_both = |it: &Value| it["status"]["guestOSIdentifiers"] == json!(["a", "b"]);
        guests_are(plane, &[("a", "vmx-20 vmx-21"), ("b", "vmx-20 vmx-21")])
            && plane.list(VERSION, "").iter().filter(|it| lists_both(it)).count() == 2
    };
    run.until("the guests are made", is_whole);

    // The answer about one version is empty, and the other answers are partial.
    vcenter.withdraw("vmx-20");
    vcenter.report("vmx-21", &["a"]);
    let asked = vcenter.calls("QueryConfigOptionDescriptor");
    run.until("the bad answers have changed nothing", || {
        vcenter.calls("QueryConfigOptionDescriptor") > asked + 1 && is_whole()
    });

    is_well();
    let is_ready = |it: &Value| it.condition("Ready").is_some_and(|it| it["status"] == "True");
    run.until("all is as before", || is_whole() && plane.list(VERSION, "").iter().all(is_ready));
    run.finish();
}

/// A restore brings each object with a new UID, and its status later. `early` comes before its
/// version, `bare` comes first and gets its status last, and `late` comes after its version.
fn restore(run: &mut Run) {
    let (plane, upstream) = (run.plane, Upstream(run.plane));
    observe(run);
    run.start(&[], || {
        upstream.create_guest("bare");
        upstream.create_guest("early");
        upstream.add_entry("early", "vmx-20");
        upstream.add_entry("early", "vmx-21");
    });
    let early_is_owned_by = |expected: &[&str]| {
        let early = plane.find(&guestoptions::guest("early"));
        early.is_some_and(|it| entries(&it).len() == 2 && owners(&it) == expected)
            && plane.exists(&guestoptions::guest("bare"))
    };
    run.until("the guests wait for their versions", || early_is_owned_by(&[]));

    let old = guestoptions::version(plane, "vmx-20", &[], &[]);
    run.until("a version with no status owns its guest", || early_is_owned_by(&["vmx-20"]));

    run.at_once(|| {
        let new = guestoptions::version(plane, "vmx-21", &[], &[]);
        upstream.create_guest("late");
        for (version, ids) in [(&new, ["early", "late"]), (&old, ["bare", "early"])] {
            upstream.ready(version, "True", "True");
            upstream.list(version, &ids);
        }
        upstream.add_entry("late", "vmx-21");
        upstream.add_entry("bare", "vmx-20");
    });
    let end = [("bare", "vmx-20"), ("early", "vmx-20 vmx-21"), ("late", "vmx-21")];
    run.until("every guest has its owners", || guests_are(plane, &end));
    run.finish();
}
