//! In VM Operator's place, against the fake vCenter.

use ::guestoptions_gc::api::{FINALIZER, UPSTREAM_FINALIZER};
use harness::{
    Controller, Object, Plane, Release, Value, eventually, eventually_eq,
    guestoptions::*,
    json,
    vcenter::{FakeVcenter, Site, Trouble, descriptor},
};

use super::{deletes, turn, wait_idle};

const BOTH: &str = "vmx-20 vmx-21";
const QUERY: &str = "QueryConfigOptionEx";

/// A vCenter that reports these guests, and a ConfigOptions for each of its hardware versions.
fn reporting(plane: &Plane, reports: &[(&str, &[&str])]) -> (FakeVcenter, Vec<Value>) {
    let vcenter = FakeVcenter::start().expect("the fake starts");
    let target = target(plane, &vcenter.cluster);
    let versions = reports.iter().map(|(name, ids)| {
        vcenter.report(name, ids);
        version(plane, name, &[&target], &[])
    });
    let versions = versions.collect();
    (vcenter, versions)
}

fn run(release: &Release, site: &Site, more: &[&str]) -> Controller {
    release.run(&flags(&site.args(), &[&["--refresh=1s", "--grace=0s"], more].concat()))
}

fn wait_reason(plane: &Plane, version: &Value, reason: &str) -> Value {
    plane.wait(version, reason, |v| v.condition("Ready").is_some_and(|c| c["reason"] == reason))
}

/// Waits until each of so many versions has been asked about again.
fn wait_refresh(vcenter: &FakeVcenter, versions: usize) {
    let before = vcenter.calls(QUERY);
    eventually("a refresh", || vcenter.calls(QUERY) > before + versions);
}

#[test]
fn fans_out_with_two_writes_for_each_object_and_then_rests() {
    let plane = turn();
    let names: Vec<_> = (10..20).map(|n| format!("vmx-{n}")).collect();
    let ids: Vec<_> = (10..22).map(|n| format!("os{n}")).collect();
    let ids: Vec<_> = ids.iter().map(String::as_str).collect();
    let reports: Vec<_> = names.iter().map(|name| (name.as_str(), &ids[..])).collect();
    let (vcenter, versions) = reporting(&plane, &reports);
    let release = standalone(&plane, &vcenter);

    let plan = release.exec(&[vec!["plan", "-o", "json"], flags(&vcenter.args(), &[])].concat());
    assert_eq!(plan.expect(0).json().len(), 2 * (10 + 12));

    let (guests, statuses) = (plane.watch(GUEST, ""), plane.watch(VERSION, ""));
    let controller = run(&release, &vcenter, &[]);
    let all = names.join(" ");
    wait_for_guests(&plane, &Vec::from_iter(ids.iter().map(|id| (*id, all.as_str()))));
    versions.iter().for_each(|version| drop(wait_reason(&plane, version, "True")));
    assert!(guests.revisions().iter().all(|revision| owners(&revision.object) == names));
    for status in statuses.revisions().iter().filter_map(|r| r.object.get("status")) {
        assert_eq!(status["guestOSIdentifiers"], json!(ids));
        assert_eq!(status["observedGeneration"], 1);
    }

    wait_refresh(&vcenter, 10);
    assert!(controller.terminate().success());
    assert_eq!(vcenter.sessions(), 0, "it logs out");
    let again = run(&release, &vcenter, &[]);
    wait_refresh(&vcenter, 10);
    wait_idle(&again, 22);
    let done = || release.writes().iter().filter(|write| write.succeeded()).count();
    eventually_eq("the writes of both processes", 2 * (10 + 12), done);
}

#[test]
fn fills_every_field_and_follows_vcenter() {
    let plane = turn();
    let (vcenter, versions) =
        reporting(&plane, &[("vmx-20", &["winShared", "old"]), ("vmx-21", &["winShared"])]);
    let release = standalone(&plane, &vcenter);
    let _controller = run(&release, &vcenter, &[]);
    wait_for_guests(&plane, &[("old", "vmx-20"), ("winshared", BOTH)]);

    let shared = plane.get(&guest("winShared"));
    assert_eq!(shared["spec"]["id"], "winShared");
    assert_eq!(shared["status"]["fullName"], "The winShared system");
    assert_eq!(shared["status"]["family"], "Windows");
    let entry = &shared["status"]["hardwareVersions"][0];
    // The descriptor also has an ID, a family and a name, and the entry a hardware version.
    let fields = descriptor("x").children.into_iter().map(|field| field.name);
    let fields = fields.collect::<std::collections::BTreeSet<_>>().len();
    assert_eq!(entry.as_object().unwrap().len() - 1, fields - 3, "{entry}");
    assert_eq!(entry["supportedFirmware"], json!(["BIOS", "EFI"]));
    assert_eq!(entry["recommendedMem"], "2Gi");

    // A changed descriptor, with a word that the CRD does not know; and a guest deleted by hand.
    let mut changed = descriptor("winShared");
    changed.children.retain(|field| field.name != "supportLevel");
    vcenter.report_in(
        &vcenter.cluster,
        "vmx-20",
        vec![changed.leaf_child("supportLevel", "novel")],
    );
    plane.wait(&shared, "to follow", |g| {
        g["status"]["hardwareVersions"][0]["supportLevel"].is_null()
    });
    wait_for_guests(&plane, &[("winshared", BOTH)]);
    plane.delete(&shared);
    plane.wait(&guest("winShared"), "to be back", |guest| guest.uid() != shared.uid());

    vcenter.withdraw("vmx-20");
    let none = wait_reason(&plane, &versions[0], "NotFound");
    assert_eq!(none["status"]["guestOSIdentifiers"], json!([]));
    wait_for_guests(&plane, &[("winshared", "vmx-21")]);

    plane.delete(&versions[1]);
    plane.wait_gone(&versions[1]);
    assert_eq!(plane.list(GUEST, ""), [] as [Value; 0]);
}

#[test]
fn ids_that_share_a_name_or_give_none_cause_no_loop() {
    let plane = turn();
    let (vcenter, versions) =
        reporting(&plane, &[("vmx-20", &["a_b", "A.B", "___"]), ("vmx-21", &["a-b"])]);
    let release = standalone(&plane, &vcenter);
    let _controller = run(&release, &vcenter, &[]);
    wait_for_guests(&plane, &[("a-b", BOTH)]);
    assert!(plane.wait_event(&versions[0], "InvalidGuestId").text("/note").contains("___"));

    // The ID that the guest was made for goes, and its namesakes stay.
    let before = plane.get(&guest("a-b"));
    assert_eq!(before["spec"]["id"], "A.B");
    vcenter.report("vmx-20", &["a_b"]);
    plane.wait(&versions[0], "to follow", |v| v["status"]["guestOSIdentifiers"] == json!(["a_b"]));
    wait_refresh(&vcenter, 2);
    assert_eq!(plane.get(&before), before);
}

#[test]
fn a_first_install_while_every_query_fails_prunes_nothing() {
    let plane = turn();
    let (vcenter, versions) = reporting(&plane, &[("vmx-20", &["shared"]), ("vmx-21", &[])]);
    let upstream = Upstream(&plane);
    for id in ["shared", "bare"] {
        upstream.create_guest(id);
    }
    versions.iter().for_each(|version| upstream.add_entry("shared", version.name()));
    vcenter.trouble(QUERY, Trouble::Fault);
    let release = standalone(&plane, &vcenter);
    let plan = release.exec(&[vec!["plan"], flags(&vcenter.args(), &[])].concat()).expect(1);
    assert!(plan.stdout.contains("SystemError") && !plan.stdout.contains("\ndelete "), "{plan:?}");

    let controller = run(&release, &vcenter, &[]);
    controller.wait_metric("kinship_notes", &[("reason", "Held")], |notes| notes == 2.0);
    wait_for_guests(&plane, &[("bare", ""), ("shared", BOTH)]);
    wait_reason(&plane, &versions[0], "QueryFailed");
    assert!(plane.wait_event(&versions[0], "QueryFailed").text("/note").contains("SystemError"));

    vcenter.recover();
    wait_for_guests(&plane, &[("shared", "vmx-20")]);
}

#[test]
fn an_outage_shows_in_conditions_and_metrics_and_holds_up_no_clean_up() {
    let plane = turn();
    let (vcenter, versions) =
        reporting(&plane, &[("vmx-20", &["shared", "old"]), ("vmx-21", &["shared"])]);
    let release = standalone(&plane, &vcenter);
    let controller = run(&release, &vcenter, &[]);
    wait_for_guests(&plane, &[("old", "vmx-20"), ("shared", BOTH)]);

    vcenter.require_password("rotated");
    vcenter.expire_sessions();
    for version in &versions {
        let failed = wait_reason(&plane, version, "QueryFailed");
        assert!(failed.items("/status/guestOSIdentifiers").contains(&json!("shared")));
    }
    assert_eq!(controller.metrics().get("kinship_vcenter_up", &[]), Some(0.0));
    assert!(controller.ready());
    assert_eq!(vcenter.logins(), 2, "the refused password is tried once");
    vcenter.write_password("rotated").unwrap();
    versions.iter().for_each(|version| drop(wait_reason(&plane, version, "True")));
    assert_eq!(controller.metric("kinship_vcenter_up", &[]), 1.0);
    assert!(deletes(&release).is_empty());

    vcenter.trouble("*", Trouble::Hang);
    let calls = vcenter.calls("*");
    eventually("a call to hang", || vcenter.calls("*") > calls);
    plane.delete(&versions[0]);
    plane.wait_gone(&versions[0]);
    wait_for_guests(&plane, &[("shared", "vmx-21")]);
    assert!(["s3cret", "rotated", "session-"].iter().all(|s| !controller.stderr().contains(s)));
}

#[test]
fn every_owning_cluster_counts() {
    let plane = turn();
    let (vcenter, _) = reporting(&plane, &[]);
    vcenter.report_in("domain-c10", "vmx-21", vec![descriptor("both"), descriptor("ten")]);
    vcenter.report_in("domain-c9", "vmx-21", vec![descriptor("both"), descriptor("nine")]);
    let (ten, nine) = (target(&plane, "domain-c10"), target(&plane, "domain-c9"));
    let orphan = version(&plane, "vmx-20", &[], &[]);
    let shared = version(&plane, "vmx-21", &[&nine, &ten], &[]);
    let release = standalone(&plane, &vcenter);
    let controller = run(&release, &vcenter, &[]);
    let all = [("both", "vmx-21"), ("nine", "vmx-21"), ("ten", "vmx-21")];
    wait_for_guests(&plane, &all);
    wait_reason(&plane, &orphan, "ConfigTargetNotFound");
    let status = wait_reason(&plane, &shared, "True")["status"].take();
    assert_eq!(status["guestOSIdentifiers"], json!(["both", "ten", "nine"]));

    // An owner that vCenter does not know sorts first, and may be the one that has `ten`.
    let unknown = target(&plane, "domain-c1");
    let owners = [&unknown, &nine, &ten].map(Object::reference);
    plane.merge(&shared, json!({"metadata": {"ownerReferences": owners}}));
    controller.wait_log_containing(&["QueryFailed", "cluster domain-c1 about"]);
    vcenter.withdraw_in("domain-c10", "vmx-21");
    controller.wait_log(&[("key", "guest/ten"), ("reason", "Held")]);
    wait_for_guests(&plane, &all);
    plane.wait(&shared, "to keep `ten`, after the others", |it| {
        it["status"]["guestOSIdentifiers"] == json!(["both", "nine", "ten"])
    });
    wait_reason(&plane, &shared, "True");

    plane.delete(&unknown);
    wait_for_guests(&plane, &all[..2]);
    eventually_eq("the deletes", vec!["ten".to_owned()], || deletes(&release));
}

#[test]
fn leaves_upstreams_versions_to_companion_rules_until_told_to_take_over() {
    let plane = turn();
    let (vcenter, versions) = reporting(&plane, &[("vmx-21", &["shared"])]);
    vcenter.report("vmx-20", &["shared", "fromVcenter"]);
    let theirs = Upstream(&plane).version("vmx-20", &["shared", "fromStatus"]);
    plane.merge(&theirs, json!({"metadata": {"ownerReferences": versions[0].owners()}}));
    let release = standalone(&plane, &vcenter);
    let controller = run(&release, &vcenter, &[]);
    controller.wait_log(&[("reason", "LeftToUpstream")]);
    wait_for_guests(&plane, &[("fromstatus", "vmx-20"), ("shared", BOTH)]);
    assert_eq!(plane.get(&theirs)["status"], theirs["status"]);
    assert_eq!(plane.get(&theirs).finalizers(), [UPSTREAM_FINALIZER, FINALIZER]);
    drop(controller);

    let controller = run(&release, &vcenter, &["--take-over"]);
    wait_for_guests(&plane, &[("fromvcenter", "vmx-20"), ("shared", BOTH)]);
    plane.wait(&theirs, "to be ours alone", |v| v.finalizers() == [FINALIZER]);
    let filled = |entry: &Value| entry["supportedMaxCPUs"] == 768;
    plane.wait(&guest("shared"), "to be filled", |g| {
        g.items("/status/hardwareVersions").iter().all(filled)
    });

    // VM Operator is still running after all.
    plane.merge(&theirs, json!({"metadata": {"finalizers": [FINALIZER, UPSTREAM_FINALIZER]}}));
    controller.wait_log(&[("reason", "UpstreamActive")]);
    assert_eq!(plane.get(&theirs).finalizers(), [FINALIZER, UPSTREAM_FINALIZER]);
}

#[test]
fn a_standby_asks_nothing_until_it_leads() {
    let plane = turn();
    let (vcenter, _) = reporting(&plane, &[("vmx-21", &["first"])]);
    let release = standalone(&plane, &vcenter);
    let elect = ["--leader-elect", &format!("--lease-namespace={}", release.namespace())];
    let leader = run(&release, &vcenter, &elect);
    wait_for_guests(&plane, &[("first", "vmx-21")]);
    let standby = run(&release, &vcenter, &elect);
    wait_refresh(&vcenter, 1);
    assert_eq!((vcenter.logins(), standby.metrics().get("kinship_vcenter_up", &[])), (1, None));

    assert!(leader.terminate().success());
    vcenter.report("vmx-21", &["second"]);
    wait_for_guests(&plane, &[("second", "vmx-21")]);
}
