//! Aggregated APIs that ignore selectors, hide objects, or show objects of other types.

use harness::migrator::owned;
use harness::openshift::{self, project};
use harness::{Mock, Propagation};

use super::*;

const RBAC: &str = "rbac.authorization.k8s.io/v1";

static OPENSHIFT: Shared<(Plane, Mock)> = Shared::new(|| {
    let plane = Plane::start();
    plane.install(&[widgets()]);
    let mock = openshift::install(&plane);
    (plane, mock)
});

/// A new namespace, and a reference to it as a Project.
fn new_project(plane: &Plane) -> (String, Value) {
    let name = plane.namespace("team");
    let reference = project(&plane.get(&Kind::NAMESPACE.named("", &name))).reference();
    (name, reference)
}

fn collect_in(binary: &Binary, namespace: &str) -> Output {
    let line =
        "fix --yes --include=*.example.com --collect=all --collect-resources=* --grace=0s -n";
    binary.exec(&Vec::from_iter(line.split(' ').chain([namespace])))
}

/// Lets a user `get` Projects.
fn let_get(plane: &Plane, user: &str) {
    let name = harness::unique("get");
    let rule =
        json!({"apiGroups": ["project.openshift.io"], "resources": ["projects"], "verbs": ["get"]});
    plane.create(&Kind(RBAC, "ClusterRole").named("", &name).with(json!({"rules": [rule]})));
    plane.create(&Kind(RBAC, "ClusterRoleBinding").named("", &name).with(json!({
        "roleRef": {"kind": "ClusterRole", "name": name}, "subjects": [{"kind": "User", "name": user}],
    })));
    plane.settle_rbac();
}

#[test]
fn a_list_that_ignores_the_name_gives_no_stranger() {
    let (plane, _) = &*OPENSHIFT.get();
    let (team, reference) = new_project(plane);
    let healthy = plane.create(&child(&team, "healthy", std::slice::from_ref(&reference)));
    exec(plane, &team, "check").expect(0);
    let tree = exec(plane, &team, &format!("tree project/{team}")).expect(0).stdout;
    assert!(tree.starts_with(&format!("Project/{team}")), "{tree}");

    let restored = plane.create(&child(
        &team,
        "restored",
        &[reference.clone().with(json!({"uid": "before"}))],
    ));
    exec(plane, &team, "fix --relink --yes").expect(0);
    assert_eq!(plane.get(&restored).owners(), [reference]);
    assert_untouched(plane, &[&healthy]);
}

#[test]
fn an_empty_list_justifies_no_delete_and_a_404_does() {
    let (plane, _) = &*OPENSHIFT.get();
    let (team, reference) = new_project(plane);
    let gone = reference.clone().with(json!({"name": "gone", "uid": "gone"}));
    let [wanted, leaked] = [("wanted", reference), ("leaked", gone)]
        .map(|(name, owner)| plane.create(&owned(WIDGET.named(&team, name), &[owner])));
    // It may not list Namespaces, so it cannot find the Project by its UID either.
    let collect = json!({"mode": "stalled", "resources": ["widgets.example.com"]});
    let values = json!({"apiGroups": ["example.com", "project.openshift.io"], "collect": collect});
    let release = plane.release(NAME).values(values).install();
    let fix = || collect_in(&release.binary(), &team);

    let refused = fix();
    assert_untouched(plane, &[&wanted, &leaked]);
    assert_has(
        &refused.expect(1).stderr,
        &["cannot tell whether it is gone", "cannot get resource"],
    );

    let_get(plane, &release.user());
    fix().expect(0);
    assert_eq!((plane.exists(&wanted), plane.exists(&leaked)), (true, false));
}

#[test]
fn collect_spares_a_dependent_that_could_be_relinked_to_its_project() {
    let (plane, _) = &*OPENSHIFT.get();
    let (team, reference) = new_project(plane);
    let leaked = plane.create(&owned(WIDGET.named(&team, "leaked"), &[ghost("gone").reference()]));
    let restored = reference.with(json!({"uid": "before"}));
    plane.create(&child(&team, "restored", &[leaked.reference(), restored]));
    assert_has(&collect_in(&admin(plane), &team).stdout, &["SideEffect", "--relink"]);
    assert_untouched(plane, &[&leaked]);
}

#[test]
fn a_list_that_may_hide_a_blocker_ends_no_foreground_deletion() {
    let (plane, _) = &*OPENSHIFT.get();
    let team = plane.namespace("team");
    let owner = plane.create(&WIDGET.named(&team, "owner"));
    plane.delete_with(&owner, Propagation::Foreground);
    let collect = json!({"mode": "stalled", "resources": ["widgets.example.com"]});
    let release = plane.release(NAME).values(json!({"collect": collect})).install();
    let fix = || collect_in(&release.binary(), &team);

    let refused = fix();
    assert!(plane.exists(&owner));
    assert_has(&refused.expect(1).stderr, &["let this account get projects.project.openshift.io"]);

    let_get(plane, &release.user());
    fix().expect(0);
    assert!(!plane.exists(&owner));
}

#[test]
fn an_object_under_two_types_is_told_and_patched_once() {
    let (plane, _) = &*OPENSHIFT.get();
    let team = plane.namespace("twins");
    let owner = plane.create(&WIDGET.named(&team, "owner"));
    let binding = Kind(RBAC, "RoleBinding")
        .named(&team, "twin")
        .with(json!({"roleRef": {"kind": "ClusterRole", "name": "view"}}));
    let binding = plane.create(&owned(binding, &[at(&owner, OLD)]));

    let preflight =
        exec(plane, &team, &format!("preflight --remove={OLD} -o json")).expect(3).json();
    let check = exec(plane, &team, "check -o json").json();
    for lines in [preflight, check] {
        let groups: Vec<_> = lines.iter().map(|line| line.text("/resource/group")).collect();
        assert_eq!(groups, ["rbac.authorization.k8s.io"]);
    }
    assert_has(&exec(plane, &team, "fix --yes").expect(0).stderr, &["1 write sent"]);
    wait_for(plane, &binding, &[CURRENT]);
    let tree = exec(plane, &team, "tree widget/owner").expect(0).stdout;
    assert_has(&tree, &["RoleBinding/twin  [collect]", "collect 1, keep 0"]);
}

#[test]
fn the_controller_plans_one_write_for_an_object_that_two_of_its_watches_show() {
    let (plane, _) = &*OPENSHIFT.get();
    let role = plane.create(&Kind(RBAC, "ClusterRole").named("", &harness::unique("owner")));
    let namespace = Kind::NAMESPACE.named("", &harness::unique("owned"));
    let namespace =
        plane.create(&owned(namespace, &[at(&role, "rbac.authorization.k8s.io/v1beta1")]));
    let plan = program_for(plane, "plan")
        .exec(&["plan", "-o", "json", "--include=namespaces,projects*"])
        .expect(0)
        .json();
    let objects: Vec<_> = plan.iter().map(|line| line.text("/object")).collect();
    assert_eq!(objects, [format!("namespaces {}", namespace.name())]);
}
