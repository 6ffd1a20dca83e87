//! Safety rule 11: a write sets off only what it names.

use harness::migrator::{controlling, owned};
use harness::workloads::with_finalizers;
use harness::{Propagation, eventually};

use super::*;

#[test]
fn a_rewrite_waits_while_the_collector_would_drop_an_owner_that_lives() {
    let plane = PLANE.get();
    let namespace = plane.namespace("shield");
    let [old, restored] =
        ["old", "restored"].map(|name| plane.create(&WIDGET.named(&namespace, name)));
    let shield = controlling(at(&old, UNSERVED));
    let map = |name, other| plane.create(&child(&namespace, name, &[shield.clone(), other]));
    let relinkable = map("relinkable", ghost("restored").reference());
    let miskinded =
        map("miskinded", restored.reference().with(json!({"apiVersion": "v1", "kind": "Secret"})));
    let ownerless = map("ownerless", ghost("gone").reference());
    plane.delete_with(&old, Propagation::Foreground);

    let check = exec(&plane, &namespace, "check -o json").expect(3).json();
    let remedy = |name| {
        let line =
            check.iter().find(|it| it["name"] == name && it["finding"] == "unserved-version");
        line.unwrap().text("/remedy")
    };
    assert_has(remedy("relinkable"), &["`fix --relink`"]);
    assert_has(remedy("ownerless"), &["run `fix`,"]);

    let migrator = plane.release(NAME).watching(&namespace).install().run(&[]);
    assert_has(
        plane.wait_event(&relinkable, "SideEffect").text("/note"),
        &["Widget restored", "--relink"],
    );
    assert_has(plane.wait_event(&miskinded, "SideEffect").text("/note"), &["its UID is that of"]);
    plane.wait(&ownerless, "it is mended", |now| {
        now.owners()[0]["apiVersion"] == CURRENT || now.terminating()
    });
    drop(migrator);
    assert_has(
        &exec(&plane, &namespace, "fix --yes").expect(0).stdout,
        &["SideEffect", "--relink"],
    );
    assert_untouched(&plane, &[&relinkable]);

    exec(&plane, &namespace, "fix --yes --relink").expect(0);
    assert_eq!(plane.get(&relinkable).owners().last(), Some(&restored.reference()));
}

#[test]
fn a_rewrite_waits_for_someone_who_can_read_the_other_owner() {
    let plane = PLANE.get();
    let namespace = plane.namespace("unread");
    let widget = plane.create(&WIDGET.named(&namespace, "widget"));
    let secret = plane.create(&Kind::SECRET.named(&namespace, "secret"));
    let map = |name, other| plane.create(&child(&namespace, name, &[at(&widget, UNSERVED), other]));
    let sound = map("sound", secret.reference());
    let restored = map("restored", secret.reference().with(json!({"uid": "before-the-restore"})));
    // Without `delete`, the API server itself would refuse to change a reference.
    let rules = json!([
        {"apiGroups": [""], "resources": ["configmaps"], "verbs": ["get", "list", "patch", "delete"]},
        {"apiGroups": ["example.com", "apiextensions.k8s.io"], "resources": ["*"], "verbs": ["get", "list"]},
    ]);
    plane.account(&namespace, "no-secrets", rules);
    plane.settle_rbac();
    let without_secrets = |command: &[&str]| {
        account_binary(&plane, &namespace, "no-secrets")
            .exec(&[command, &["--include=configmaps", "-n", &namespace]].concat())
    };

    // This account cannot tell the two apart.
    let fix = without_secrets(&["fix", "--yes"]);
    assert_untouched(&plane, &[&sound, &restored]);
    let advice = "run `fix` as someone who can read the object's other owner";
    assert_has(&fix.expect(1).stdout, &["OwnerUnknown", "Secret secret", advice]);
    let findings = without_secrets(&["check", "-o", "json"]).expect(1).json();
    assert_eq!(findings.len(), 2, "{findings:?}");
    for finding in &findings {
        assert_has(finding.text("/remedy"), &[advice]);
    }

    assert_has(&exec(&plane, &namespace, "fix --yes").expect(0).stdout, &["--relink"]);
    assert_eq!(plane.get(&sound).owners(), [at(&widget, CURRENT), secret.reference()]);
    assert_untouched(&plane, &[&restored]);
}

#[test]
fn collect_deletes_with_the_policy_that_the_collector_would_choose() {
    let plane = Plane::start();
    let namespace = plane.namespace("policy");
    let gone =
        [Kind::CONFIG_MAP.named("", "gone").with(json!({"metadata": {"uid": "0"}})).reference()];
    let family = |object: Value, finalizers: &[&str]| {
        let parent = plane.create(&owned(with_finalizers(object, finalizers), &gone));
        let dependent = plane
            .create(&owned(Kind::SECRET.named(&namespace, parent.name()), &[parent.reference()]));
        (parent, dependent)
    };
    let map = |name| Kind::CONFIG_MAP.named(&namespace, name);
    // With no policy, a Job would orphan its pods.
    let template =
        json!({"spec": {"restartPolicy": "Never", "containers": [{"name": "c", "image": "none"}]}});
    let job = |name| {
        Kind("batch/v1", "Job")
            .named(&namespace, name)
            .with(json!({"spec": {"template": template}}))
    };
    let families = [
        (family(map("both"), &["orphan", "example.com/hold"]), true),
        (family(map("orphan"), &["orphan"]), true),
        (family(map("foreground"), &["foregroundDeletion"]), false),
        (family(job("plain-job"), &[]), false),
        (family(job("orphan-job"), &["orphan"]), true),
    ];
    let fix = "fix --yes --collect=stalled --collect-resources=configmaps,jobs.batch --grace=0s";
    exec(&plane, &namespace, fix).expect(0);
    assert!(
        families
            .iter()
            .all(|((parent, _), _)| plane.find(parent).is_none_or(|now| now.terminating()))
    );

    plane.start_collector();
    for ((_, dependent), survives) in &families {
        match survives {
            true => drop(plane.wait(dependent, "it is orphaned", |now| now.owners().is_empty())),
            false => plane.wait_gone(dependent),
        }
    }
}

#[test]
fn collect_waits_where_a_delete_would_take_more_than_it_names() {
    let plane = Plane::start();
    plane.install(&[widgets(), gadgets()]);
    let gone = harness::migrator::GADGET.named("", "gone").with(json!({"metadata": {"uid": "0"}}));
    let tenant = plane.create(&owned(Kind::NAMESPACE.named("", "tenant"), &[gone.reference()]));
    plane.create(&Kind::SECRET.named("tenant", "keys"));
    let parent = plane.create(&child("default", "parent", &[gone.reference()]));
    plane.create(&WIDGET.named("default", "restored"));
    plane.create(&child("default", "shared", &[parent.reference(), ghost("restored").reference()]));
    let fix = |flags: &[&str]| {
        admin(&plane)
            .exec(&[&["fix", "--yes", "--collect=stalled", "--grace=0s"], flags].concat())
            .expect(0)
            .stdout
    };

    let plan = fix(&["--collect-resources=namespaces,configmaps"]);
    assert_has(
        &plan,
        &["Secret tenant/keys, and secrets is not in", "ConfigMap default/shared, whose reference"],
    );
    assert_untouched(&plane, &[&tenant, &parent]);

    let guard = refuse(&plane, &plane.namespace("guard"), "DELETE");
    plane.merge(&guard, json!({"metadata": {"labels": {"kinship.dev/guard": "secrets"}}}));
    assert_has(&fix(&["--collect-resources=namespaces,secrets"]), &["policy protects"]);
    assert_untouched(&plane, &[&tenant]);
    plane.delete(&guard);

    fix(&["--collect-resources=namespaces,secrets,configmaps", "--relink"]);
    assert!(plane.get(&tenant).terminating() && !plane.exists(&parent));
}

#[test]
fn collect_waits_where_an_operator_would_prune_more_than_it_names() {
    const GROUP: &str = "kustomize.toolkit.fluxcd.io";
    let plane = Plane::start();
    plane.install(&[harness::Crd::new(GROUP, "Kustomization", "kustomizations").status::<Value>()]);
    let gone = Kind::CONFIG_MAP.named("", "gone").with(json!({"metadata": {"uid": "0"}}));
    let kustomization = |name: &str, owner: &Value, prune: bool| {
        let labels =
            json!({format!("{GROUP}/name"): name, format!("{GROUP}/namespace"): "default"});
        plane.create(
            &Kind::SECRET.named("default", name).with(json!({"metadata": {"labels": labels}})),
        );
        let object = Kind("kustomize.toolkit.fluxcd.io/v1", "Kustomization").named("default", name);
        let object =
            with_finalizers(owned(object, &[owner.reference()]), &["finalizers.fluxcd.io"]);
        let object = plane.create(&object.with(json!({"spec": {"prune": prune}})));
        plane.status(
            &object,
            json!({"inventory": {"entries": [{"id": format!("default_{name}__Secret")}]}}),
        );
        plane.get(&object)
    };
    let parent = plane.create(&child("default", "parent", &[gone.reference()]));
    kustomization("below", &parent, true);
    let (pruning, harmless) =
        (kustomization("direct", &gone, true), kustomization("harmless", &gone, false));
    let fix = |more: &str| {
        let resources = format!("--collect-resources=configmaps,kustomizations.{GROUP}{more}");
        admin(&plane)
            .exec(&["fix", "--yes", "--collect=stalled", "--grace=0s", &resources])
            .expect(0)
            .stdout
    };

    let plan = fix("");
    assert_untouched(&plane, &[&pruning, &parent]);
    assert_has(
        &plan,
        &["Secret default/direct, and secrets is not in", "Secret default/below, and"],
    );
    assert!(plane.get(&harmless).terminating());

    fix(",secrets");
    assert!(plane.get(&pruning).terminating() && !plane.exists(&parent));
}

#[test]
fn preflight_lists_what_installing_a_crd_would_delete() {
    let plane = Plane::start();
    plane.start_collector();
    let lodgers = harness::Crd::new("back.example.com", "Lodger", "lodgers").cluster_scoped();
    let lodger = Kind("back.example.com/v1", "Lodger")
        .named("", "one")
        .with(json!({"metadata": {"uid": "0"}}));
    let tenant = plane.create(&owned(Kind::NAMESPACE.named("", "tenant"), &[lodger.reference()]));
    let data = plane.create(&Kind::SECRET.named("tenant", "data"));
    let keeper = plane.create(&child("default", "keeper", &[]));
    let kept = plane.create(&child("default", "kept", &[lodger.reference(), keeper.reference()]));
    let preflight = |crd: &harness::Crd| {
        admin(&plane).stdin(crd.manifest().to_string()).exec(&[
            "preflight",
            "-f",
            "-",
            "-o",
            "json",
        ])
    };

    let lines = preflight(&lodgers).expect(3).json();
    let found: Vec<_> = lines.iter().map(|it| (it.text("/name"), it.text("/finding"))).collect();
    assert_eq!(found, [("tenant", "deleted-on-install"), ("data", "deleted-on-install")]);
    // The collector goes on skipping what it cannot resolve.
    preflight(&lodgers.clone().versions(&["v2"])).expect(0);
    preflight(&lodgers.clone().with(json!({"spec": {"scope": "Namespaced"}}))).expect(0);
    assert_has(
        &admin(&plane).exec(&["check", "--include=namespaces"]).expect(3).stdout,
        &["installed again"],
    );

    plane.install(&[lodgers]);
    plane.start_collector();
    plane.wait_gone(&data);
    eventually("the namespace goes", || !plane.exists(&tenant));
    assert!(plane.exists(&kept));
}
