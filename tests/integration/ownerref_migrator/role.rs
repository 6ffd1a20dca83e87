//! The rights with which the plugin's answers are complete.

use super::*;

#[test]
fn the_shipped_role_gives_the_answers_of_an_administrator() {
    let plane = STILL.get();
    let namespace = &plane.namespace("role");
    let file = std::fs::read_to_string(harness::root().join("deploy/plugin-role.yaml")).unwrap();
    let role = harness::yaml::documents(&file).unwrap().remove(0);
    plane.account(namespace, "gate", plane.create(&role)["rules"].clone());
    let root = plane.create(&workloads::with_finalizers(
        WIDGET.named(namespace, "root"),
        &["example.com/hold"],
    ));
    let secret = Kind::SECRET.named(namespace, "key");
    plane.create(&harness::migrator::owned(secret, &[root.reference()]));
    plane.delete(&root);

    let account = account_binary(&plane, namespace, "gate");
    let run = |program: &Binary, line: &str| {
        program.exec(&Vec::from_iter(line.split(' ').chain(["-n", namespace])))
    };
    harness::eventually("the role is in force", || run(&account, "tree wg/root").code == 0);
    let whole = format!("impact ns/{namespace} -o name");
    for line in ["impact wg/root -o name", &whole, "tree wg/root", "why -o name", "check"] {
        let (ours, theirs) = (run(&account, line), run(&admin(&plane), line));
        assert_eq!((ours.code, &ours.stdout), (theirs.code, &theirs.stdout), "{line}");
        assert!(!ours.stderr.contains("not seen"), "{line}: {}", ours.stderr);
    }
}

#[test]
fn only_a_gap_that_could_change_the_answer_fails_it() {
    // The roles name the API groups, to which another test must not add.
    let plane = Plane::start();
    let namespace = &plane.namespace("gap");
    plane.create(&child(namespace, "settings", &[]));
    let served = plane.raw("GET", "/apis", None).unwrap();
    let impact_without = |account: &str, lacking: &[&str]| {
        let groups = served.items("/groups").iter().map(|it| it.text("/name")).chain([""]);
        let groups = Vec::from_iter(groups.filter(|it| !lacking.contains(it)));
        let rules = json!([{"apiGroups": groups, "resources": ["*"], "verbs": ["list"]}]);
        plane.account(namespace, account, rules);
        let program = account_binary(&plane, namespace, account);
        harness::eventually_some("the role is in force", || {
            Some(program.exec(&["impact", "cm/settings"])).filter(|it| !it.stdout.is_empty())
        })
    };
    impact_without("enough", &["node.k8s.io", "flowcontrol.apiserver.k8s.io"]).expect(0);
    assert_has(&impact_without("no-jobs", &["batch"]).expect(1).stderr, &["jobs.batch"]);
    impact_without("no-webhooks", &["admissionregistration.k8s.io"]).expect(1);
}
