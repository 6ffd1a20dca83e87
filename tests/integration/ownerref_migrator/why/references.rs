//! Stalls and leaks behind faulty references, and the advice that all commands share.

use super::*;

#[test]
fn a_reference_that_cannot_be_resolved_is_mended_and_what_can_be_saved_is() {
    let scene = Scene::new(&[]);
    let [root, restored] =
        ["root", "restored"].map(|name| scene.create(&WIDGET.named("app", name)));
    let shield = controlling(at(&root, UNSERVED));
    let role = Kind("rbac.authorization.k8s.io/v1", "Role").named("app", "it's;$(odd)");
    let role = scene.create(&owned(role, std::slice::from_ref(&shield)));
    let saved =
        scene.create(&child("app", "saved", &[shield.clone(), ghost("restored").reference()]));
    let ignore = json!({"metadata": {"annotations": {"kinship.dev/ignore": "true"}}});
    scene.create(&owned(Kind::SECRET.named("app", "ignored"), &[shield]).with(ignore));
    scene.delete_with(&root, Propagation::Foreground);

    let causes = scene.causes(
        "wg/root",
        &["UnservedVersion it's;$(odd)", "UnservedVersion saved", "UnservedVersion ignored"],
    );
    assert_no_command_has(&causes[1..], " fix ");
    scene.paste(&causes, &["ignored", "root"]);
    assert!(!scene.exists(&role));
    assert_eq!(scene.get(&saved).owners(), [restored.reference()]);
}

#[test]
fn a_living_object_gets_the_finding_of_check_and_no_command_that_deletes_it() {
    let scene = Scene::without_controllers(&[]);
    let far = scene.create(&Kind::SECRET.named("default", "far"));
    let cross = scene.create(&child("app", "cross", &[far.reference()]));
    let causes = scene.causes("cm/cross", &["CrossNamespace cross"]);
    let check = exec(&scene, "app", "check -o json").expect(3).json().remove(0);
    assert_has(causes[0].text("/message"), &[check.text("/finding"), check.text("/message")]);
    assert_has(causes[0].text("/steps/0/text"), &[check.text("/remedy")]);
    assert_has(
        &exec(&scene, "app", "fix --yes").expect(0).stdout,
        &["left alone", check.text("/remedy")],
    );
    insta::assert_snapshot!("cross-namespace", scene.text("cm/cross"));
    scene.paste(&causes, &[]);
    assert!(scene.get(&cross).owners().is_empty());

    scene.create(&child("app", "leaked", &[at(&ghost("gone"), UNSERVED)]));
    assert_has(
        &exec(&scene, "app", "fix --yes").expect(0).stdout,
        &["OwnerMissing", "to mend it, run `fix --collect=all`"],
    );
    scene.paste(&scene.causes("cm/leaked", &["MissingOwner leaked"]), &[]);
    scene.create(&child("app", "garbage", &[ghost("gone").reference()]));
    scene.paste(&scene.causes("cm/garbage", &["CollectorStalled garbage"]), &["garbage"]);

    let top = scene.create(&child("app", "link-0", &[]));
    (1..40).fold(top, |owner, n| {
        scene.create(&child("app", &format!("link-{n}"), &[owner.reference()]))
    });
    scene.paste(&scene.causes("cm/link-39", &["NotDeleted link-0"]), &[]);
    assert_has(&scene.text("cm/link-1"), &["It holds up", "ConfigMap app/link-1"]);
    assert!(!scene.text("cm/link-0").contains("holds up"));
}

#[test]
fn a_mangled_kind_is_mended_where_the_uid_proves_the_owner() {
    let plane = STILL.get();
    let namespace = plane.namespace("mangled");
    let owner = plane.create(&WIDGET.named(&namespace, "owner"));
    let mangled = |name: &str, patch| {
        plane.create(&child(&namespace, name, &[controlling(owner.reference()).with(patch)]))
    };
    let proven = [
        mangled("plural", json!({"apiVersion": "example.com", "kind": "widgets"})),
        mangled("go-type", json!({"kind": "*v2.Widget"})),
    ];
    let unproven = mangled("other-uid", json!({"kind": "*v2.Widget", "uid": "0"}));
    assert_has(
        &exec(&plane, &namespace, "fix --yes").expect(0).stdout,
        &["kind *v2.Widget -> Widget"],
    );
    for object in &proven {
        assert_eq!(plane.get(object).owners(), [controlling(owner.reference())]);
    }

    let later = mangled("later", json!({"kind": "widgets"}));
    let _migrator =
        plane.release(NAME).watching(&namespace).install().run(&["--audit-interval=1s"]);
    plane.wait(&later, "the audit gets it mended", |now| {
        now.owners() == [controlling(owner.reference())]
    });
    assert_untouched(&plane, &[&unproven]);
}

#[test]
fn preflight_advises_only_what_would_work() {
    let plane = STILL.get();
    let namespace = plane.namespace("advice");
    let owner = plane.create(&WIDGET.named(&namespace, "owner"));
    plane.apply(&child(&namespace, "applied", &[at(&owner, OLD)]), "gitops");
    plane.create(&child(&namespace, "ownerless", &[at(&ghost("gone"), OLD)]));
    plane.create(&child(&namespace, "plain", &[at(&owner, OLD)]));
    let remedies = |versions: &str| {
        let lines = exec(&plane, &namespace, &format!("preflight -o json --remove {versions}"))
            .expect(3)
            .json();
        lines.iter().map(|line| line.text("/remedy").to_owned()).collect::<Vec<_>>()
    };
    for (remedy, part) in
        remedies(OLD).iter().zip(["server-side-apply", "remove the reference", "`fix` before"])
    {
        assert_has(remedy, &[part]);
    }
    remedies(&format!("{OLD},{CURRENT}"))
        .iter()
        .for_each(|remedy| assert_has(remedy, &["first upgrade"]));
}

#[test]
fn check_says_that_it_cannot_tell_where_an_excluded_api_could_hide_a_blocker() {
    let scene = Scene::without_controllers(&[]);
    scene.delete_with(&scene.create(&child("app", "owner", &[])), Propagation::Foreground);
    let check = || exec(&scene, "app", "check --stuck-after=0s --exclude=*.dead.example.com");
    assert_has(&check().expect(3).stdout, &["stuck-owner"]);
    add_dead_api(&scene);
    assert_has(&check().expect(1).stderr, &["cannot tell whether configmaps app/owner is stuck"]);
}

#[test]
fn an_object_is_kept_while_another_owner_may_yet_be_there_or_more_would_go_with_it() {
    let scene = Scene::new(&[]);
    let root = scene.create(&harness::migrator::GADGET.named("", "root"));
    let shield = controlling(at(&root, UNSERVED));
    let vault = Kind("absent.example/v1", "Vault")
        .named("app", "vault")
        .with(json!({"metadata": {"uid": "0"}}));
    scene.create(&child("app", "of-a-vault", &[shield.clone(), vault.reference()]));
    let tenant = scene.create(&owned(Kind::NAMESPACE.named("", "tenant"), &[shield]));
    scene.create(&Kind::SECRET.named("tenant", "keys"));
    scene.delete_with(&root, Propagation::Foreground);

    let plan = admin(&scene).exec(&["fix", "--yes", "--include=namespaces"]).expect(0).stdout;
    assert_has(&plan, &["SideEffect", "all that belongs to it"]);
    assert_untouched(&scene, &[&tenant]);

    let causes =
        scene.causes("gadget/root", &["UnservedVersion of-a-vault", "UnservedVersion tenant"]);
    assert_no_command_has(&causes, " delete ");
    assert_no_command_has(&causes, " fix ");
    scene.paste(&causes, &[]);
    scene.wait_gone(&root);
    assert!(!scene.get(&tenant).terminating());
}

#[test]
fn a_dead_webhook_brings_no_delete_of_an_object_whose_owner_was_restored() {
    let scene = Scene::new(&[]);
    let [old, _] = ["old", "restored"].map(|name| scene.create(&WIDGET.named("app", name)));
    let owners = [controlling(old.reference()), ghost("restored").reference()];
    let dead = scene.create(&webhook(
        "all",
        &service("default", "gone"),
        "app",
        &["UPDATE", "DELETE"],
        &["secrets"],
    ));
    let probe = scene.create(&Kind::SECRET.named("app", "probe"));
    let path = format!("{}/probe?dryRun=All", scene.collection(Kind::SECRET, probe.namespace()));
    eventually_eq("the webhook refuses", true, || scene.raw("DELETE", &path, None).is_err());
    scene.create(&owned(Kind::SECRET.named("app", "data"), &owners));
    scene.delete_with(&old, Propagation::Foreground);

    let causes =
        scene.causes("wg/old", &[&format!("WebhookDown {}", dead.name()), "UidMismatch data"]);
    assert_no_command_has(&causes, " delete ");
    assert_has(&scene.text("wg/old"), &["Do not mend the webhook yet", "Secret app/data"]);
    // The API server takes a moment to see the webhook's new condition.
    for command in commands(&causes) {
        eventually_eq("the command works", 0, || scene.run(command).code);
    }
    scene.wait_gone(&old);
    assert!(scene.exists(&Kind::SECRET.named("app", "data")));
}

#[test]
fn the_collectors_job_is_done_by_name_where_its_type_has_other_garbage() {
    let scene = Scene::without_controllers(&[]);
    let owner = scene.create(&WIDGET.named("app", "owner"));
    scene.create(&child("app", "blocker", &[controlling(owner.reference())]));
    scene.create(&child("app", "being-restored", &[ghost("not-yet").reference()]));
    scene.delete_with(&owner, Propagation::Foreground);
    let causes = scene.causes("wg/owner", &["CollectorStalled blocker"]);
    scene.paste(&causes, &["blocker", "owner"]);

    let team = scene.create(&harness::migrator::GADGET.named("", "team"));
    scene.create(&owned(Kind::NAMESPACE.named("", "tenant"), &[controlling(team.reference())]));
    scene.delete_with(&team, Propagation::Foreground);
    let causes = scene.causes("gadget/team", &["CollectorStalled tenant"]);
    assert!(matches!(commands(&causes)[..], [only] if only.contains(" impact namespaces/tenant")));
}
