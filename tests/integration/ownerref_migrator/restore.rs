//! `fix --restore-from`, and `--relink` in a restore drill.

use std::path::PathBuf;

use harness::dumps::{Files, pack, restored};
use harness::managers::flux::KUSTOMIZATION;
use harness::migrator::{NAME, WIDGET, at, child, controlling, owned};
use harness::workloads::with_finalizers;
use harness::{Binary, Crd, Fate, Kind, Object, Output, Plane, Propagation, Proxy, Value, json};

use super::{CURRENT, OLD, PLANE, STILL, admin, assert_has, assert_untouched, exec};

/// An object as a backup has it.
fn old(object: Value) -> Value {
    let uid = format!("old-{}-{}", object.namespace(), object.name());
    object.with(json!({"metadata": {"uid": uid}}))
}

fn back_up(plane: &Plane, objects: &[&Value]) -> PathBuf {
    let files = objects.iter().map(|it| (format!("resources/{}.json", it.uid()), it.to_string()));
    let path = plane.folder().join(harness::unique("backup"));
    std::fs::write(&path, pack(&Files::from_iter(files))).unwrap();
    path
}

fn fix(binary: Binary, backup: &std::path::Path, more: &[&str]) -> Output {
    binary.exec(
        &[&["fix", "--yes", "-o", "json", "--restore-from", backup.to_str().unwrap()], more]
            .concat(),
    )
}

fn reasons(output: &Output) -> Vec<String> {
    let line = |it: &Value| {
        format!("{} {}", it.text("/object").rsplit('/').next().unwrap(), it.text("/reason"))
    };
    let mut lines: Vec<_> = output.json().iter().map(line).collect();
    lines.sort();
    lines
}

#[test]
fn a_child_gets_all_of_its_owners_or_none() {
    let plane = PLANE.get();
    let namespace = &*plane.namespace("restore");
    let widget = |name| old(WIDGET.named(namespace, name));
    let [a, b, missing, going, rival, remade] =
        ["a", "b", "missing", "going", "rival", "remade"].map(widget);
    let going = going.with(json!({"metadata": {"finalizers": ["example.com/hold"]}}));
    let with = |name, references: &[Value]| old(child(namespace, name, references));
    let both = with("both", &[controlling(at(&a, OLD)), b.reference()]);
    let half = with("half", &[a.reference(), b.reference()]);
    let left = [
        with("one-missing", &[a.reference(), missing.reference()]),
        with("one-going", &[a.reference(), going.reference()]),
        with("adopted", &[controlling(a.reference())]),
        with("was-wrong", &[remade.reference().with(json!({"uid": "older"}))]),
        with("ignored", &[a.reference()])
            .with(json!({"metadata": {"annotations": {api_types::IGNORE: "true"}}})),
    ];
    let restore = |object: &Value| plane.create(&restored(object, "r"));
    let survivor = plane.create(&Kind::CONFIG_MAP.named(namespace, "survivor"));
    let others = [owned(survivor.clone(), &[a.reference()]), with("absent", &[a.reference()])];
    let all =
        [&a, &b, &missing, &going, &remade, &both, &half].into_iter().chain(&left).chain(&others);
    let backup = back_up(&plane, &Vec::from_iter(all));

    let [a, b, going, rival, _, both, half] =
        [&a, &b, &going, &rival, &remade, &both, &half].map(restore);
    let mut left = left.each_ref().map(restore);
    plane.delete(&going);
    // Under the restore's own field manager, these would look like a later label.
    plane.apply(&child(namespace, "half", &[b.reference()]), "operator");
    left[2] =
        plane.apply(&child(namespace, "adopted", &[controlling(rival.reference())]), "operator");

    let dry = fix(admin(&plane), &backup, &["--dry-run"]).expect(0);
    assert_untouched(&plane, &[&both]);
    let output = fix(admin(&plane), &backup, &[]).expect(0);
    assert_eq!(reasons(&output), reasons(&dry));
    assert_eq!(
        reasons(&output),
        [
            "adopted OtherController",
            "both Restored",
            "half Restored",
            "one-going OwnerTerminating",
            "one-missing OwnerMissing",
            "was-wrong WrongInBackup"
        ]
    );
    assert_has(&output.stderr, &["1 not restored", "1 not in the cluster", "2 writes sent"]);
    assert_eq!(plane.get(&both).owners(), [controlling(at(&a, CURRENT)), b.reference()]);
    assert_eq!(plane.get(&half).owners(), [b.reference(), a.reference()]);
    assert_untouched(&plane, &Vec::from_iter(left.iter().chain([&survivor])));
}

#[test]
fn an_object_that_no_restore_made_is_tied_to_nothing() {
    let plane = STILL.get();
    let namespace = &*plane.namespace("namesakes");
    let [owner, own] = ["owner", "own"].map(|name| old(WIDGET.named(namespace, name)));
    let of = |owner: &Value, name| old(child(namespace, name, &[owner.reference()]));
    let kids @ [made, skipped, updated, earlier, stranger] = &[
        of(&owner, "made"),
        of(&owner, "skipped"),
        of(&owner, "updated"),
        of(&owner, "earlier"),
        of(&own, "stranger"),
    ];
    let backup = back_up(&plane, &Vec::from_iter(kids.iter().chain([&owner, &own])));
    let from = |backup, object: &Value| {
        restored(object, backup)
            .with(json!({"metadata": {"labels": {"velero.io/backup-name": backup}}}))
    };
    plane.create(&WIDGET.named(namespace, "own"));
    let [skipped, updated] = [skipped, updated].map(|it| {
        plane.create(&child(namespace, it.name(), &[]).with(json!({"data": {"a": "b"}})))
    });
    let earlier = plane.create(&from("last-week", earlier));
    // Kubernetes records times to the second.
    std::thread::sleep(std::time::Duration::from_millis(1100));
    let updated = plane.merge(
        &updated,
        from("nightly", &child(namespace, "updated", &[]))
            .with(json!({"metadata": {"uid": updated.uid()}})),
    );
    let [_, _, stranger] = [&owner, made, stranger].map(|it| plane.create(&from("nightly", it)));

    let output = fix(admin(&plane), &backup, &[]).expect(0);
    let left = ["earlier", "skipped", "stranger", "updated"].map(|it| format!("{it} NotRestored"));
    assert_eq!(reasons(&output), [&left[..1], &["made Restored".into()], &left[1..]].concat());
    assert_has(&output.stderr, &["give --restored-since"]);
    assert_untouched(&plane, &[&skipped, &updated, &earlier, &stranger]);

    let vouched = fix(admin(&plane), &backup, &["--restored-since=2000-01-01T00:00:00Z"]).expect(0);
    assert_has(&vouched.stderr, &["4 writes sent"]);
}

#[test]
fn a_dump_that_was_applied_with_kubectl_gets_its_references() {
    let plane = STILL.get();
    let namespace = &*plane.namespace("applied");
    let owner = plane.create(&WIDGET.named(namespace, "owner"));
    let [kid, found] =
        ["kid", "found"].map(|it| plane.create(&child(namespace, it, &[owner.reference()])));
    let backup = back_up(&plane, &[&owner, &kid, &found]);
    [&kid, &found, &owner].into_iter().for_each(|it| plane.delete(it));
    plane.create(&child(namespace, "found", &[]));
    std::thread::sleep(std::time::Duration::from_millis(1100));
    let stripped = json!({"metadata": {"ownerReferences": null, "uid": null, "resourceVersion": null, "managedFields": null}});
    let items = [&owner, &kid, &found].map(|it| it.clone().with(stripped.clone()));
    let list = json!({"apiVersion": "v1", "kind": "List", "items": items});
    plane.tool("kubectl").stdin(list.to_string()).exec(&["apply", "-f", "-"]).expect(0);
    let output = fix(admin(&plane), &backup, &[]).expect(0);
    assert_eq!(reasons(&output), ["found NotRestored", "kid Restored"], "{}", output.stdout);
}

#[test]
fn the_hint_outlasts_an_adoption_and_ends_with_the_repair() {
    let plane = STILL.get();
    let namespace = &*plane.namespace("hint");
    let owner = old(WIDGET.named(namespace, "owner"));
    let kids = ["a", "b", "c", "left"].map(|it| old(child(namespace, it, &[owner.reference()])));
    let backup = back_up(&plane, &Vec::from_iter(kids.iter().chain([&owner])));
    let owner = plane.create(&restored(&owner, "r"));
    for adopted in &kids[..3] {
        plane.create(&owned(restored(adopted, "r"), &[controlling(owner.reference())]));
    }
    plane.create(&restored(&kids[3], "r"));
    let has_hint = || exec(&plane, namespace, "check").expect(0).stderr.contains("--restore-from");
    assert!(has_hint());
    fix(admin(&plane), &backup, &[]).expect(0);
    assert!(!has_hint());
}

#[test]
fn an_owner_that_is_deleted_after_the_plan_gets_no_child() {
    let plane = PLANE.get();
    let (namespace, proxy) = (&*plane.namespace("restore-race"), Proxy::start(&plane));
    let owner = old(WIDGET.named(namespace, "owner"));
    let kid = old(child(namespace, "kid", &[owner.reference()]));
    let backup = back_up(&plane, &[&owner, &kid]);
    let [owner, kid] = [&owner, &kid].map(|it| plane.create(&restored(it, "r")));

    let release = plane.release(NAME).install();
    let binary = Binary::new(NAME).kubeconfig(release.kubeconfig_via(proxy.url()));
    let reread = proxy.trap(|call| call.name == "kid");
    let process = binary.spawn(&["fix", "--yes", "--restore-from", backup.to_str().unwrap()]);
    reread.wait();
    plane.delete(&owner);
    reread.release(Fate::Pass);
    process.wait();
    assert_has(&process.stdout(), &["Restored", "1 write planned"]);
    plane.wait_for_collector();
    assert_untouched(&plane, &[&kid]);
}

#[test]
fn no_child_is_tied_to_an_owner_that_is_about_to_go() {
    // A plain `kubectl apply` keeps the old UIDs. No collector runs here, or they would be gone.
    let plane = STILL.get();
    let namespace = &*plane.namespace("restore-doomed");
    let widget = |name, references: &[Value]| old(owned(WIDGET.named(namespace, name), references));
    let (top, lost, waiting) = (widget("top", &[]), widget("lost", &[]), widget("waiting", &[]));
    let (stale, doomed) =
        (widget("stale", &[top.reference()]), widget("doomed", &[lost.reference()]));
    let taken = widget("taken", &[]);
    let kids = [&stale, &doomed, &taken]
        .map(|it| old(child(namespace, &format!("of-{}", it.name()), &[it.reference()])));
    let backup = back_up(
        &plane,
        &Vec::from_iter([&top, &lost, &stale, &doomed, &taken].into_iter().chain(&kids)),
    );
    let [top, waiting, kids @ ..] =
        [&top, &waiting, &kids[0], &kids[1], &kids[2]].map(|it| plane.create(&restored(it, "r")));
    let [stale, _] =
        [&stale, &doomed].map(|it| plane.create(&owned(restored(it, "r"), it.owners())));
    plane.create(&owned(restored(&taken, "r"), &[waiting.reference()]));
    plane.delete_with(&waiting, Propagation::Foreground);

    let output = fix(admin(&plane), &backup, &[]).expect(0);
    assert_eq!(
        reasons(&output),
        [
            "doomed OwnerMissing",
            "of-doomed SideEffect",
            "of-stale Restored",
            "of-taken SideEffect",
            "stale Restored"
        ]
    );
    assert_eq!(plane.get(&stale).owners(), [top.reference()]);
    assert_untouched(&plane, &[&kids[1], &kids[2]]);
}

#[test]
fn no_child_is_tied_to_an_owner_that_is_pruned_from_another_namespace() {
    const GROUP: &str = "kustomize.toolkit.fluxcd.io";
    let plane = Plane::start();
    plane.install(&[Crd::new(GROUP, "Kustomization", "kustomizations").status::<Value>()]);
    let namespace = &*plane.namespace("restore-pruned");
    let labels = json!({format!("{GROUP}/name"): "apps", format!("{GROUP}/namespace"): "default"});
    let secret = |name| old(Kind::SECRET.named(namespace, name));
    let owners = [secret("pruned").with(json!({"metadata": {"labels": labels}})), secret("stays")];
    let kids = owners
        .each_ref()
        .map(|it| old(child(namespace, &format!("of-{}", it.name()), &[it.reference()])));
    let all = Vec::from_iter(owners.iter().chain(&kids));
    let backup = back_up(&plane, &all);
    let all = Vec::from_iter(all.into_iter().map(|it| plane.create(&restored(it, "r"))));

    let apps = with_finalizers(KUSTOMIZATION.named("default", "apps"), &["finalizers.fluxcd.io"]);
    let apps = plane.create(&apps.with(json!({"spec": {"prune": true}})));
    let entries = json!([{"id": format!("{namespace}_pruned__Secret")}]);
    plane.status(&apps, json!({"inventory": {"entries": entries}}));
    plane.delete(&apps);

    let output = fix(admin(&plane), &backup, &[]).expect(0);
    assert_eq!(reasons(&output), ["of-pruned SideEffect", "of-stays Restored"]);
    assert_untouched(&plane, &[&all[2]]);
}

#[test]
fn nothing_is_written_from_a_backup_that_cannot_be_read_whole() {
    let plane = STILL.get();
    let namespace = &*plane.namespace("restore-bad");
    let owner = old(WIDGET.named(namespace, "owner"));
    let kid = old(child(namespace, "kid", &[owner.reference()]));
    let (backup, text) = (back_up(&plane, &[&owner, &kid]), kid.to_string());
    let [_, kid] = [&owner, &kid].map(|it| plane.create(&restored(it, "r")));
    let whole = std::fs::read(&backup).unwrap();

    assert_has(
        &fix(admin(&plane), &backup, &["--namespace-mappings=typo:x"]).expect(2).stderr,
        &["no namespace typo"],
    );
    for (content, cause) in [
        (whole[..whole.len() - 4].to_vec(), "the archive is truncated"),
        (
            pack(&[("a.json".into(), text), ("b.json".into(), "{".into())].into()),
            "b.json:1: invalid JSON",
        ),
        (pack(&Files::from([("a.log".into(), "a".into())])), "found no Kubernetes object"),
    ] {
        std::fs::write(&backup, content).unwrap();
        assert_has(
            &fix(admin(&plane), &backup, &[]).expect(1).stderr,
            &[backup.to_str().unwrap(), cause],
        );
    }
    assert_untouched(&plane, &[&kid]);
}

#[test]
fn relink_finds_the_copy_while_the_original_lives_in_another_namespace() {
    let plane = STILL.get();
    let [shop, drill] = ["shop", "drill"].map(|prefix| plane.namespace(prefix));
    let [original, alone] = ["owner", "alone"].map(|name| plane.create(&WIDGET.named(&shop, name)));
    let copy = plane.create(&WIDGET.named(&drill, "owner"));
    let kid = plane.create(&child(&drill, "kid", &[controlling(original.reference())]));
    let stray = plane.create(&child(&drill, "stray", &[alone.reference()]));

    let check = exec(&plane, &drill, "check -o json").expect(3).json();
    assert!(check.iter().all(|line| line["finding"] == "cross-namespace"), "{check:?}");
    assert_has(check[0].text("/remedy"), &["--relink"]);
    assert_has(check[1].text("/remedy"), &["remove the reference"]);
    exec(&plane, &drill, "fix --yes").expect(0);
    assert_untouched(&plane, &[&kid]);
    exec(&plane, &drill, "fix --yes --relink").expect(0);
    assert_eq!(plane.get(&kid).owners(), [controlling(copy.reference())]);
    assert_untouched(&plane, &[&stray]);
}
