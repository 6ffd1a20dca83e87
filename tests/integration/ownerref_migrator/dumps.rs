//! `--from`, on what real tools write.

use harness::dumps::{Files, pack, sample, write};
use harness::migrator::{PLUGIN, WIDGET, at, child};
use harness::process::Scratch;
use harness::{Binary, Kind, Object, Output, Value, json, workloads};

use super::{STILL, UNSERVED, assert_has, exec, ghost};

/// With no kubeconfig.
fn from(path: impl AsRef<std::path::Path>, line: &str) -> Output {
    let path = path.as_ref().to_str().unwrap();
    Binary::new(PLUGIN).exec(&Vec::from_iter(line.split(' ').chain(["--from", path])))
}

fn findings(output: &Output) -> Vec<String> {
    output.json().iter().map(|it| format!("{} {}", it.text("/name"), it.text("/finding"))).collect()
}

#[test]
fn the_real_samples_are_read_with_no_false_alarm() {
    let (Some(gathered), Some(bundle)) = (sample("must-gather"), sample("troubleshoot-k3s")) else {
        return;
    };
    let check = from(&gathered, "check").expect(0);
    assert_eq!(check.stdout, "0 errors and 0 warnings in 15 objects.\n");
    assert_has(&check.stderr, &["1 reference not judged"]);
    let tree = from(&gathered, "tree deploy/csi-nfs-controller").expect(0);
    assert_has(&tree.stdout, &["Pod/csi-nfs-controller-c54d89cd5-gbd5s"]);
    from(&gathered, "why").expect(0);

    let check = from(&bundle, "check").expect(0);
    assert_eq!((&*check.stdout, &*check.stderr), ("0 errors and 0 warnings in 267 objects.\n", ""));
    assert_has(
        &from(&bundle, "impact deploy coredns -n kube-system").expect(0).stdout,
        &["delete 3 objects"],
    );
    from(&bundle, "why -A").expect(0);
    let upgrade = from(&bundle, "preflight --remove helm.cattle.io/v1 -o json").expect(3);
    assert!(upgrade.json().iter().all(|it| it["ownerReference"]["kind"] == "HelmChart"));
}

#[test]
fn what_kubectl_writes_gives_the_cluster_s_findings() {
    let plane = STILL.get();
    let (namespace, folder) = (plane.namespace("dump"), Scratch::default());
    let owner = plane.create(&WIDGET.named(&namespace, "owner"));
    let secret =
        Kind::SECRET.named(&namespace, "lost").with(json!({"stringData": {"password": "hunter2"}}));
    let service =
        workloads::SERVICE.named(&namespace, "gone").with(json!({"metadata": {"uid": "gone"}}));
    plane.create_all([
        child(&namespace, "old", &[at(&owner, UNSERVED)]),
        child(&namespace, "sound", &[owner.reference()]),
        harness::migrator::owned(secret, &[ghost("lost").reference()]),
        harness::migrator::owned(workloads::pod(&namespace, "pod"), &[service.reference()]),
    ]);
    let kubectl = |line: &str| {
        plane
            .tool("kubectl")
            .exec(&Vec::from_iter(line.split(' ').chain(["-n", &namespace])))
            .expect(0)
            .stdout
    };
    let live = findings(&exec(&plane, &namespace, "check -o json").expect(3));
    assert_eq!(live, ["old unserved-version", "pod missing-owner", "lost missing-owner"]);

    for format in ["json", "yaml"] {
        let objects = kubectl(&format!("get cm,secret,pod,widgets -o {format}"));
        let piped = Binary::new(PLUGIN)
            .stdin(&*objects)
            .exec(&["check", "--from=-", "-o", "json"])
            .expect(3);
        assert_eq!(findings(&piped), ["lost missing-owner"]);
        assert_has(&piped.stderr, &["1 reference not judged", "Service"]);

        let files = Files::from([
            (format!("objects.{format}"), objects),
            (format!("crds.{format}"), kubectl(&format!("get crd -o {format}"))),
            (
                format!("info.{format}"),
                kubectl(&format!("cluster-info dump --namespaces={namespace} -o {format}")),
            ),
        ]);
        write(&files, &folder.path().join(format));
        for path in [folder.path().join(format), folder.write("packed", pack(&files))] {
            let check = from(&path, "check -o json").expect(3);
            assert_eq!(findings(&check), live);
            let why = from(&path, &format!("why secret/lost -n {namespace} -o json")).expect(0);
            assert!(!format!("{}{}", check.stdout, why.stdout).contains("aHVudGVyMg"));
        }
    }
    let output = folder.path().join("info");
    kubectl(&format!(
        "cluster-info dump --namespaces={namespace} --output-directory={}",
        output.display()
    ));
    assert_eq!(findings(&from(&output, "check -o json").expect(3)), ["pod missing-owner"]);
}

fn made_up(kind: Kind, name: &str, owners: &[Value]) -> Value {
    kind.named("shop", name).with(json!({"metadata": {"uid": name, "ownerReferences": owners}}))
}

#[test]
fn a_broken_file_is_named_and_the_others_are_still_judged() {
    let (folder, lost) = (Scratch::default(), made_up(Kind::CONFIG_MAP, "lost", &[]));
    folder.write("good.json", made_up(Kind::CONFIG_MAP, "child", &[lost.reference()]).to_string());
    folder.write("redacted.yaml", "kind: Secret\ndata:\n  password: *hunter2\n");
    for line in [
        "check -o json",
        "tree cm/child",
        "tree cm/child --up",
        "why",
        "impact cm/child",
        "preflight --remove a.io/v1",
        // What these ask for may be in the broken file.
        "impact secret/s",
        "impact cm/other --whole-lists",
        "impact cm -l app=web",
        "tree cm/other",
        "why cm/other",
        "check -n other",
        "preflight --move -n shop",
    ] {
        let output = from(folder.path(), line).expect(1);
        let mentions = output.stderr.matches("redacted.yaml:3: invalid YAML").count();
        assert_eq!(mentions, 1, "{line}: {}", output.stderr);
        assert!(!output.stderr.contains("hunter2"), "{}", output.stderr);
    }
    assert_eq!(findings(&from(folder.path(), "check -o json")), ["child missing-owner"]);
    assert_has(
        &from(folder.path().join("typo"), "check").expect(1).stderr,
        &["typo: No such file"],
    );
}

#[test]
fn an_object_with_a_mistyped_field_is_named_without_the_value() {
    let folder = Scratch::default();
    let pod = made_up(workloads::POD, "web", &[]).with(json!({"spec": {"volumes": "hunter2"}}));
    let output = from(folder.write("pod.json", pod.to_string()), "impact pod/web").expect(1);
    assert_has(&output.stderr, &["Pod shop/web has a missing or mistyped field"]);
    assert!(!output.stderr.contains("hunter2"), "{}", output.stderr);
}

#[test]
fn a_dump_vouches_for_nothing_that_it_lacks() {
    let (folder, owner) = (Scratch::default(), made_up(Kind::CONFIG_MAP, "owner", &[]));
    let shared =
        made_up(Kind::CONFIG_MAP, "shared", &[owner.reference(), ghost("other").reference()]);
    let elsewhere = Kind::SECRET.named("other", "s").with(json!({"metadata": {"uid": "s"}}));
    let dump = folder.write("dump.json", json!([owner, shared, elsewhere]).to_string());

    let impact = from(&dump, "impact cm/owner -n shop -o json").expect(1);
    assert_eq!(impact.json()[0]["objects"][1]["outcome"], "unknown");
    assert_has(&impact.stderr, &["The dump may lack some types"]);
    from(&dump, "impact cm/shared -n shop").expect(0);
    let protected = from(&dump, "impact cm/shared -n shop --protect secrets").expect(1);
    assert_has(&protected.stderr, &["the dump has not gathered secrets in shop"]);
    assert_has(&from(&dump, "tree secret/s -n shop").expect(1).stderr, &["has not gathered"]);
    let crd = folder.write("crd.json", harness::migrator::widgets().manifest().to_string());
    let install = from(&dump, &format!("preflight -f {}", crd.display())).expect(1);
    assert_has(&install.stderr, &["does not show whether Widget is installed"]);
}

#[test]
fn an_object_is_stuck_by_the_time_of_the_dump() {
    let (folder, since) = (Scratch::default(), "2024-05-01T10:00:00Z");
    let going =
        json!({"metadata": {"deletionTimestamp": since, "finalizers": ["example.com/hold"]}});
    let dump =
        folder.write("dump.json", made_up(Kind::CONFIG_MAP, "going", &[]).with(going).to_string());
    for (seconds, expected) in [(5, 0), (60, 1)] {
        let taken =
            since.parse::<jiff::Timestamp>().unwrap() + jiff::SignedDuration::from_secs(seconds);
        std::fs::File::open(&dump).unwrap().set_modified(taken.into()).unwrap();
        assert_eq!(from(&dump, "check -o json").expect(0).json().len(), expected);
    }
}

#[test]
fn the_many_objects_of_a_manifest_are_found_with_a_list() {
    let (plane, folder) = (STILL.get(), Scratch::default());
    let namespace = plane.namespace("manifest");
    let named = |number| child(&namespace, &format!("c{number}"), &[]);
    plane.create_all((0..40).map(named));
    let everything = json!([{"apiGroups": ["*"], "resources": ["*"], "verbs": ["get", "list"]}]);
    plane.account(&namespace, "reader", everything);
    plane.settle_rbac();
    let manifest = folder.write("all.json", json!(Vec::from_iter((10..41).map(named))).to_string());

    let arguments = ["impact", "-o", "json", "-f", manifest.to_str().unwrap()];
    let impact = super::account_binary(&plane, &namespace, "reader").exec(&arguments).expect(0);
    let mut names = Vec::from_iter(
        impact.json()[0].items("/objects").iter().map(|it| it.text("/name").to_owned()),
    );
    names.sort();
    assert_eq!(names, Vec::from_iter((10..40).map(|number| format!("c{number}"))));
    assert_has(&impact.stderr, &[&format!("passed over: ConfigMap {namespace}/c40\n")]);
    let requests = plane.requests(&format!("system:serviceaccount:{namespace}:reader"));
    assert_eq!(requests.iter().filter(|it| it.resource == "configmaps").count(), 2);
}
