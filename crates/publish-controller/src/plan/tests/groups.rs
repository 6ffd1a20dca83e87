use super::*;
use crate::{
    api::{GROUP_KIND, Group, Library},
    plan::{group::plan, members},
    snapshot::{Child, GroupView},
};

/// A member whose name is in capitals is a nested group.
fn vm_group(name: &str, members: &[&str]) -> Value {
    let member = |name: &&str| {
        let kind =
            if *name == name.to_uppercase() { "VirtualMachineGroup" } else { "VirtualMachine" };
        json!({"kind": kind, "name": name, "conditions": [condition("GroupLinked", "True")]})
    };
    object(name, json!({"status": {"members": members.iter().map(member).collect::<Vec<_>>()}}))
}

fn default_library(name: &str, value: &str) -> Arc<Library> {
    parse(&library(name, json!({"metadata": {"labels": {Library::DEFAULT: value}}})))
}

pub fn child(name: &str, vm: &str, patch: Value) -> Value {
    let owner = json!({"apiVersion": "vmoperator.vmware.com/v1alpha6", "kind": GROUP_KIND, "name": "G", "uid": "uid-G"});
    let own = json!({"metadata": {"ownerReferences": [owner]}, "spec": {"source": {"name": vm}}});
    merged(object(name, own), patch)
}

pub fn group_view(settings: &Settings, group: &Value, children: &[Value]) -> GroupView {
    let group: Arc<Group> = parse(group);
    GroupView {
        subject: subject(settings, GROUP_KIND, &group.metadata),
        group,
        requests: resource("VirtualMachinePublishRequest"),
        children: children
            .iter()
            .map(|c| Child { request: parse(c), namesakes: Vec::new() })
            .collect(),
        taken_names: Vec::new(),
        vanished: Vec::new(),
        dead_versions: Vec::new(),
        vm_groups: vec![parse(&vm_group("G", &["b", "a"]))],
        libraries: vec![default_library("lib", ""), default_library("other", "true")],
    }
}

#[test]
fn members_are_resolved_as_the_webhooks_do_it() {
    let listing = |vms: &[&str]| json!({"virtualMachines": vms});
    #[rustfmt::skip]
    let table: [(Value, &[&str], &[&str], &str); 11] = [
        (json!({}),                   &["b", "H"], &["a"], "lib: a b"),
        (json!({"source": "H", "target": "other"}), &[], &["a"], "other: a"),
        (listing(&["a"]),             &["b", "H"], &["a"], "lib: a"),
        (listing(&["a", "a"]),        &["a"],      &[],    "names a VM twice"),
        (listing(&["c"]),             &["a"],      &[],    "names c, which is no linked member of G"),
        (json!({}),                   &["a", "H"], &["a"], "the VM a is reached twice"),
        (json!({}),                   &["H"],      &["G"], "G is in a cycle"),
        (json!({}),                   &["G"],      &[],    "G is in a cycle"),
        (json!({}),                   &["H"],      &[],    "has no linked members"),
        (json!({}),                   &["I"],      &[],    "no VM group named I"),
        (json!({"target": "absent"}), &["a"],      &[],    "no library named absent"),
    ];
    let outcome = |view: &GroupView| match members::resolve(view) {
        Ok(found) => format!("{}: {}", found.target, Vec::from_iter(found.vms).join(" ")),
        Err(cause) => cause,
    };
    for (spec, outer, inner, expected) in table {
        let mut view = group_view(&standalone(), &object("G", json!({"spec": spec})), &[]);
        view.vm_groups = vec![parse(&vm_group("G", outer)), parse(&vm_group("H", inner))];
        let outcome = outcome(&view);
        assert!(
            outcome == expected || !expected.contains(':') && outcome.contains(expected),
            "{outcome}"
        );
    }
    let mut view = group_view(&standalone(), &object("G", json!({})), &[]);
    view.libraries.push(default_library("second", ""));
    assert!(outcome(&view).contains("lib, second all have the label"));
    view.libraries.clear();
    assert!(outcome(&view).contains("no library has the label"));
}

#[test]
fn a_group_follows_its_children() {
    let fresh = object("G", json!({}));
    let first = plan(&standalone(), &group_view(&standalone(), &fresh, &[]), now());
    assert_eq!(summary(&first), "UIDRecorded Progress ChildCreated ChildCreated");
    let fixed = applied(&first, &fresh);
    let (a, b) = (|patch| child("ca", "a", patch), |patch| child("cb", "b", patch));
    let fatal = json!({"status": {"conditions": [condition("Complete", "Fatal")]}});
    let stripped = json!({"metadata": {"ownerReferences": null}});
    #[rustfmt::skip]
    let table = [
        (vec![],                                  "ChildCreated ChildCreated"),
        (vec![a(whole())],                        "Progress ChildCreated"),
        (vec![a(whole()), b(torn())],             "Progress"),
        (vec![a(whole()), b(fatal)],              "Fatal (Fatal)"),
        (vec![a(whole()), b(stripped)],           "Progress ReferenceRestored"),
        (vec![a(whole()), b(whole())],            "Published"),
        (vec![a(whole()), b(whole()), child("cc", "b", json!({}))], "Published"),
    ];
    for (children, expected) in table {
        let plan_for =
            |group| plan(&standalone(), &group_view(&standalone(), group, &children), now());
        let plan = plan_for(&fixed);
        assert_eq!(summary(&plan), expected);
        let after = applied(&plan, &fixed);
        let again = plan_for(&after);
        assert!(
            again.steps.iter().all(|step| step.target.name.name() != "G"),
            "{}",
            summary(&again)
        );
        assert!(again.steps.iter().all(|step| !step.facts.is_empty()));
    }

    let half = applied(
        &plan(&standalone(), &group_view(&standalone(), &fixed, &[a(whole())]), now()),
        &fixed,
    );
    let mut view = group_view(&standalone(), &half, &[]);
    assert_eq!(
        summary(&plan(&standalone(), &view, now())),
        "ChildCreated",
        "a is done, though its child is gone"
    );
    (view.vanished, view.subject.age) = (vec![view.group.child_name("b")], MINUTE / 3);
    assert_eq!(summary(&plan(&standalone(), &view, now())), "(ChildMissing)");
    view.subject.age = MINUTE / 2;
    assert_eq!(summary(&plan(&standalone(), &view, now())), "ChildCreated");
    view.taken_names = vec![view.group.child_name("b")];
    assert_eq!(summary(&plan(&standalone(), &view, now())), "(NameTaken)");
    view.subject.rival = Some(api_types::Name::new("ns", "x"));
    assert_eq!(summary(&plan(&standalone(), &view, now())), "(VMOperatorPublishing)");
}

#[test]
fn a_group_is_healed_only_by_one_answer_for_each_vm_and_expires_only_when_whole() {
    let spec = json!({"spec": {"virtualMachines": ["a", "b"], "ttlSecondsAfterFinished": 0}});
    let named = |vm| json!({"source": vm, "publishRequestName": vm, "imageName": "vmi"});
    let with = |images: Value| json!({"status": {"completionTime": EARLIER, "images": images}});
    let b = || child("cb", "b", whole());
    let other = child("cc", "b", merged(whole(), json!({"status": {"imageName": "other"}})));
    let ignored = merged(b(), json!({"metadata": {"annotations": {api_types::IGNORE: "true"}}}));
    #[rustfmt::skip]
    let table = [
        (json!({}),                              vec![child("ca", "a", whole()), b()], "Healed"),
        (json!({}),                              vec![b()],                            "(CannotHeal)"),
        (with(json!([named("a")])),              vec![b()],                            "Healed"),
        (with(json!([named("a")])),              vec![b(), other],                     "(CannotHeal)"),
        (with(json!([named("a")])),              vec![child("cb", "b", torn())],       "(CannotHeal)"),
        (with(json!([named("a"), named("b")])),  vec![],                               "Expired"),
        (with(json!([named("a"), named("b")])),  vec![ignored],                        "(ChildIgnored)"),
    ];
    for (status, children, expected) in table {
        let group = object("G", merged(merged(spec.clone(), torn()), status));
        let plan = plan(&standalone(), &group_view(&standalone(), &group, &children), now());
        assert_eq!(summary(&plan), expected);
        let is_whole =
            parse::<Group>(&applied(&plan, &group)).phase() == crate::api::Phase::Complete;
        assert_eq!(is_whole, expected != "(CannotHeal)");
    }
}
