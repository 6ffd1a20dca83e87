//! `--discover-versions`, and the rest of the standalone set-up.

use harness::{
    Controller, Kind, Object, Plane, Propagation, Release, Value, dumps, eventually, eventually_eq,
    guestoptions::*,
    json,
    vcenter::{FakeVcenter, Site, Trouble, descriptor},
};
use vsphere::xml::Element;

use super::{deletes, turn};

const LIST: &str = "QueryConfigOptionDescriptor";
const FLAGS: [&str; 3] = ["--discover-versions", "--refresh=1s", "--grace=0s"];

fn run(release: &Release, site: &Site) -> Controller {
    release.run(&flags(&site.args(), &FLAGS))
}

/// Waits until there are just these versions, each written as `name: owner owner`.
#[track_caller]
fn wait_for_versions(plane: &Plane, expected: &[&str]) {
    let line = |it: &Value| format!("{}: {}", it.name(), owners(it).join(" "));
    eventually_eq("the versions", expected.join(", "), || {
        Vec::from_iter(plane.list(VERSION, "").iter().map(line)).join(", ")
    });
}

#[test]
fn targets_share_their_versions_and_the_last_to_drop_one_deletes_it() {
    let (plane, vcenter) = (turn(), FakeVcenter::start().unwrap());
    for (cluster, version) in [("a", "vmx-20"), ("a", "vmx-21"), ("b", "vmx-21"), ("b", "vmx-22")] {
        vcenter.report_in(cluster, version, vec![descriptor("shared"), descriptor(version)]);
    }
    let (_, b) = (target(&plane, "a"), target(&plane, "b"));
    let release = discovering(&plane, &vcenter);
    let plan = release.exec(&[vec!["plan"], flags(&vcenter.args(), &FLAGS)].concat()).expect(0);
    assert!(plan.stdout.contains("reported by a, b"), "{plan:?}");
    version(&plane, "vmx-99", &[], &[]);
    let _controller = run(&release, &vcenter);
    wait_for_versions(&plane, &["vmx-20: a", "vmx-21: a b", "vmx-22: b", "vmx-99: "]);

    let deleted = plane.get(&VERSION.named("", "vmx-22"));
    plane.delete(&deleted);
    eventually("it is made again", || {
        plane.list(VERSION, "").iter().any(|it| it.name() == "vmx-22" && it.uid() != deleted.uid())
    });
    ["vmx-20", "vmx-21"].iter().for_each(|version| vcenter.withdraw_in("a", version));
    wait_for_versions(&plane, &["vmx-21: b", "vmx-22: b", "vmx-99: "]);
    wait_for_guests(
        &plane,
        &[("shared", "vmx-21 vmx-22"), ("vmx-21", "vmx-21"), ("vmx-22", "vmx-22")],
    );

    plane.delete_with(&b, Propagation::Orphan);
    plane.wait_gone(&b);
    let asked = vcenter.calls(LIST);
    eventually("a refresh", || vcenter.calls(LIST) > asked + 1);
    wait_for_versions(&plane, &["vmx-21: ", "vmx-22: ", "vmx-99: "]);
    let b = target(&plane, "b");
    wait_for_versions(&plane, &["vmx-21: b", "vmx-22: b", "vmx-99: "]);
    plane.delete(&b);
    wait_for_versions(&plane, &["vmx-99: "]);
    wait_for_guests(&plane, &[]);
}

#[test]
fn nothing_is_deleted_while_a_target_has_no_answer() {
    let (plane, vcenter) = (turn(), FakeVcenter::start().unwrap());
    vcenter.report("vmx-21", &["kept"]);
    let upstream = Upstream(&plane);
    let kept = upstream.create_guest("kept");
    upstream.add_entry("kept", "vmx-21");
    let owner = target(&plane, &vcenter.cluster);
    vcenter.trouble(LIST, Trouble::Fault);
    let release = discovering(&plane, &vcenter);
    release.exec(&[vec!["plan"], flags(&vcenter.args(), &FLAGS)].concat()).expect(1);
    let controller = run(&release, &vcenter);
    assert!(plane.wait_event(&owner, "QueryFailed").text("/note").contains(LIST));
    controller.wait_metric("kinship_notes", &[("reason", "Held")], |n| n == 1.0);
    vcenter.recover();
    wait_for_guests(&plane, &[("kept", "vmx-21")]);
    assert_eq!(plane.get(&kept).uid(), kept.uid());

    // The only owner drops the version, and a cluster that cannot be asked may have it.
    let unknown = target(&plane, "absent");
    plane.wait_event(&unknown, "QueryFailed");
    vcenter.withdraw("vmx-21");
    controller.wait_log(&[("reason", "Held"), ("key", "version/vmx-21")]);
    assert!(!deletes(&release).contains(&"vmx-21".into()));
    plane.delete(&unknown);
    wait_for_versions(&plane, &[]);
}

#[test]
fn a_cluster_that_drops_a_version_does_not_speak_for_one_that_has_it() {
    let (plane, vcenter) = (turn(), FakeVcenter::start().unwrap());
    for cluster in ["a", "b"] {
        vcenter.report_in(cluster, "vmx-21", vec![descriptor("shared"), descriptor(cluster)]);
        target(&plane, cluster);
    }
    let release = discovering(&plane, &vcenter);
    let _controller = run(&release, &vcenter);
    wait_for_versions(&plane, &["vmx-21: a b"]);
    wait_for_guests(&plane, &[("a", "vmx-21"), ("b", "vmx-21"), ("shared", "vmx-21")]);

    // With no list of versions, the first cluster stays an owner.
    vcenter.trouble(LIST, Trouble::Fault);
    let asked = vcenter.calls(LIST);
    eventually("a refresh", || vcenter.calls(LIST) > asked + 2);
    vcenter.withdraw_in("a", "vmx-21");
    wait_for_guests(&plane, &[("b", "vmx-21"), ("shared", "vmx-21")]);
    assert!(!deletes(&release).contains(&"shared".into()));
}

#[test]
fn one_target_is_enough_for_a_real_vcenter_s_answers() {
    let Some(folder) = dumps::sample("vcenter") else { return };
    let read = |name: &str| {
        Element::parse(&std::fs::read(folder.join(format!("config-option-{name}.xml"))).unwrap())
            .unwrap()
    };
    let (plane, vcenter) = (turn(), FakeVcenter::start().unwrap());
    let descriptors = read("descriptor")
        .children
        .into_iter()
        .map(|it| Element { name: "returnval".into(), ..it });
    let reply = Element::new(&format!("{LIST}Response")).with_all(descriptors);
    let envelope = Element::new("Envelope").with(Element::new("Body").with(reply));
    vcenter.trouble(LIST, Trouble::Reply(envelope.to_xml().unwrap()));
    let mut expected = std::collections::BTreeMap::<_, Vec<_>>::new();
    for name in ["vmx-10", "vmx-22"] {
        let guests: Vec<_> = read(name).all("guestOSDescriptor").cloned().collect();
        for found in &guests {
            expected.entry(guest(found.text_of("id")).name().to_owned()).or_default().push(name);
        }
        vcenter.report_in(&vcenter.cluster, name, guests);
    }
    target(&plane, &vcenter.cluster);
    let release = discovering(&plane, &vcenter);
    let _controller = release.run(&flags(&vcenter.args(), &["--discover-versions", "--qps=0"]));
    let expected: Vec<_> = expected.into_iter().map(|(name, all)| (name, all.join(" "))).collect();
    wait_for_guests(&plane, &Vec::from_iter(expected.iter().map(|(name, all)| (&**name, &**all))));
    let versions = plane.list(VERSION, "");
    assert_eq!((versions.len(), expected.len()), (19, 189));
    assert!(versions.iter().all(|it| owners(it) == [&vcenter.cluster]));
}

#[test]
fn a_webhook_that_is_not_served_is_named_with_the_cure_that_the_docs_give() {
    let (plane, vcenter) = (turn(), FakeVcenter::start().unwrap());
    vcenter.report("vmx-21", &["only"]);
    target(&plane, &vcenter.cluster);
    let hook = |(name, plural): (&str, &str)| {
        json!({
            "name": format!("default.validating.{name}.v1alpha1.vim.vmware.com"),
            "admissionReviewVersions": ["v1"],
            "sideEffects": "None",
            "clientConfig": {"service": {"namespace": "default", "name": "absent"}},
            "rules": [{"apiGroups": ["vim.vmware.com"], "apiVersions": ["*"], "operations": ["CREATE", "UPDATE"], "resources": [plural]}],
        })
    };
    let both = ["virtualmachineconfigoptions", "virtualmachineguestoptions"].map(|it| (it, it));
    let hooks =
        Value::from_iter([("configtarget", "configtargets")].into_iter().chain(both).map(hook));
    let kind = Kind("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration");
    let name = "vmware-system-vmop-validating-webhook-configuration";
    let configuration = plane.create(&kind.named("", name).with(json!({"webhooks": hooks})));
    let probe = TARGET.named("", "probe").with(json!({"spec": {"id": {"id": "probe"}}}));
    let dry_run = format!("{}?dryRun=All", plane.collection(TARGET, ""));
    eventually("the webhooks are in force", || plane.raw("POST", &dry_run, Some(&probe)).is_err());

    let release = discovering(&plane, &vcenter);
    let _controller = run(&release, &vcenter);
    eventually("an Event gives the cure", || {
        plane.list(Kind("events.k8s.io/v1", "Event"), "default").iter().any(|event| {
            event["regarding"]["name"] == "vmx-21"
                && event
                    .text("/note")
                    .contains("take them out of its ValidatingWebhookConfiguration")
        })
    });
    let docs = include_str!("../../../docs/controllers/guestoptions-gc.md");
    let patch =
        docs.split(&format!("{name} --patch '")).nth(1).and_then(|it| it.split('\'').next());
    plane
        .tool("kubectl")
        .exec(&["patch", kind.1, name, "--patch", patch.expect("the docs have the patch")])
        .expect(0);
    wait_for_guests(&plane, &[("only", "vmx-21")]);
    plane.delete(&configuration);
}

#[test]
fn plan_logs_in_and_names_a_missing_privilege_with_no_version_to_ask_about() {
    let (plane, vcenter) = (turn(), FakeVcenter::start().unwrap());
    let release = standalone(&plane, &vcenter);
    let plan = || release.exec(&[vec!["plan"], flags(&vcenter.args(), &[])].concat());
    target(&plane, &vcenter.cluster);
    plan().expect(0);
    vcenter.deny(&["System.Read"]);
    assert!(plan().expect(1).stderr.contains("System.Read on the ClusterComputeResource"));
    vcenter.require_password("rotated");
    assert!(plan().expect(1).stderr.contains("refused the user name or password"));
    let controller = release.run(&flags(&vcenter.args(), &[]));
    eventually_eq("run notices too", Some(0.0), || {
        controller.metrics().get("kinship_vcenter_up", &[])
    });
}
