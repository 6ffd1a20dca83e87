//! `delete`, beside imitated operators that work only while their workloads and rights exist.

mod faults;
mod helm;
mod manifest;
mod random;
mod shop;

use std::sync::{Mutex, PoisonError};

use harness::migrator::child;
use harness::workloads::{DELETING_CONTROLLERS, SERVICE, claim, service, webhook};
use harness::{Binary, Crd, Fate, Kind, Object, Output, Plane, Shared, Value, json};
use shop::{Operator, Shop, is_stored};

use super::{assert_has, refuse};

static PLANE: Shared<Plane> = Shared::new(|| {
    let plane = Plane::start();
    plane.install(&[
        Crd::new("example.com", "Database", "databases"),
        Crd::new("example.org", "Meter", "meters"),
    ]);
    plane.start_manager(&[DELETING_CONTROLLERS]);
    plane
});

fn shop() -> Shop {
    Shop::new(PLANE.get(), "example.com/v1")
}

/// Types that come and go would disturb the other tests' scans, so they have a plane of their own.
static CHANGING: Shared<Plane> = Shared::new(|| {
    let plane = Plane::start();
    plane.start_manager(&[DELETING_CONTROLLERS]);
    plane
});

/// Runs `test` on a shop with a CRD of its own, while no other such test runs.
fn with_own_crd(test: impl FnOnce(&Shop, Value)) {
    static TURN: Mutex<()> = Mutex::new(());
    let plane = CHANGING.get();
    let _turn = TURN.lock().unwrap_or_else(PoisonError::into_inner);
    let group = format!("{}.example.com", harness::unique("own"));
    let crd = Crd::new(&group, "Database", "databases");
    plane.install(std::slice::from_ref(&crd));
    test(&Shop::new(plane, &format!("{group}/v1")), crd.manifest());
}

fn namespace(shop: &Shop) -> Value {
    Kind::NAMESPACE.named("", &shop.name)
}

#[track_caller]
fn assert_says(output: Output, code: i32, parts: &[&str]) {
    let output = output.expect(code);
    assert_has(&(output.stdout + &output.stderr), parts);
}

#[test]
fn a_namespace_goes_with_its_database_and_its_operator() {
    let shop = shop();
    shop.password();
    // What a running system makes meanwhile is no reason to stop.
    let (name, workload) = (shop.name.clone(), shop.operator.parts[0].reference());
    shop.operator.meanwhile(move |plane| {
        plane.create(&Kind::LEASE.named(&name, "leader"));
        plane.create(&child(&name, "state", &[workload]));
    });
    assert_says(shop.delete(&["--yes"]), 0, &["Stage 2 of 2", "Deleted 7 objects, as planned."]);
    assert_eq!(shop.operator.cleaned_up(), ["orders"]);
    assert!(!shop.plane.exists(&namespace(&shop)));
    assert_eq!(shop.writes(), ["databases", "namespaces"]);
    let first = shop.proxy.calls().into_iter().find(is_stored).unwrap().body;
    assert_eq!(first["preconditions"]["uid"], shop.database.uid());
    assert_eq!(first["propagationPolicy"], "Background");
}

#[test]
fn a_plan_that_is_not_agreed_to_writes_nothing() {
    let shop = shop();
    shop.plane.bound_claim(&shop.name, "data", &shop.name, "Delete");
    let (target, loss) = (format!("ns/{}", shop.name), "--accept=VolumeDeleted");
    assert_says(shop.delete(&[]), 2, &["no terminal"]);
    assert_says(shop.delete(&["--yes"]), 3, &["This delete destroys 1 volume (1Gi).", loss]);
    let plugin = shop.plugin().env("KINSHIP_YES", "true").env("KINSHIP_ACCEPT", "VolumeDeleted");
    assert_says(plugin.exec(&["delete", &target]), 2, &["no terminal"]);
    assert_says(plugin.exec(&["delete", &target, "--yes"]), 3, &[loss]);
    assert_says(shop.delete(&["--yes", "--exclude=persistentvolume*"]), 3, &[loss]);
    assert_says(shop.delete(&["--yes", loss, "--protect=databases"]), 3, &["1 protected object"]);
    for flag in ["--force", "--grace-period=0", "--now"] {
        assert_says(shop.delete(&["--yes", loss, flag]), 2, &["whole grace period"]);
    }
    assert_says(shop.delete(&["--yes", loss, "--wait=false"]), 2, &["takes no --wait=false"]);
    assert_says(shop.delete(&["--yes", loss, "--dry-run"]), 0, &["only the plan"]);
    let dump = shop.manifest(&[shop.plane.get(&namespace(&shop))]);
    assert_has(&shop.delete(&["--yes", "--from", &dump]).stdout, &["1. Namespace"]);

    let program = shop.plugin().command().get_program().display().to_string();
    let script = Binary::at("script").kubeconfig(shop.plane.folder().join(&shop.name)).stdin("n\n");
    let declined = script.exec(&["-qec", &format!("'{program}' delete {target}"), "/dev/null"]);
    assert_says(declined, 1, &["Delete 8 objects? [y/N]", "Stopped. Nothing was deleted."]);
    assert!(!shop.proxy.calls().iter().any(|it| it.is_write()));

    assert_says(shop.delete(&["--dry-run=server"]), 0, &["would take these deletes"]);
    assert_eq!(shop.proxy.calls().iter().filter(|it| it.is_write()).count(), 2);
    assert_eq!(shop.writes(), [""; 0]);
    assert!(!shop.plane.get(&shop.database).terminating());
}

#[test]
fn a_refusal_prints_the_command_that_makes_it_clean() {
    let shop = shop();
    shop.password();
    let operator = ["delete", "deploy/database-operator", "--yes"];
    let command = format!("delete databases.example.com/orders -n {}", shop.name);
    let also = format!("That also deletes Secret {}/orders-password.", shop.name);
    assert_says(
        shop.plugin().exec(&operator),
        3,
        &[&format!("kubectl ownerrefs {command}\n"), &also],
    );
    assert_eq!(shop.writes(), [""; 0]);
    shop.plugin().exec(&Vec::from_iter(command.split(' ').chain(["--yes"]))).expect(0);
    shop.plugin().exec(&operator).expect(0);
}

#[test]
fn what_would_fail_later_is_found_before_the_first_write() {
    let shop = shop();
    let unread = shop.proxy.rule(Fate::Refuse(403), |it| it.resource == "secrets");
    assert_says(shop.delete(&["--yes"]), 1, &["incomplete", "Nothing was deleted."]);
    drop(unread);

    // The model cannot evaluate this policy, so only the server's dry run finds it.
    let settings = shop.plane.create(&child(&shop.name, "settings", &[]));
    let policy = refuse(&shop.plane, &shop.name, "DELETE");
    let rule = json!({"expression": "oldObject.metadata.name != 'settings'", "message": "frozen"});
    shop.plane.merge(&policy, json!({"spec": {"validations": [rule]}}));
    let objects = [shop.operator.parts[0].clone(), shop.database.clone(), settings];
    let refused = shop.plugin().exec(&["delete", "-f", &shop.manifest(&objects), "--yes"]);
    assert_says(
        refused,
        1,
        &["The dry run of deleting ConfigMap", "frozen", "Nothing was deleted."],
    );

    shop.allow(json!([
        {"apiGroups": ["*"], "resources": ["*"], "verbs": ["get", "list"]},
        {"apiGroups": ["example.com"], "resources": ["*"], "verbs": ["delete"]},
    ]));
    assert_says(shop.delete(&["--yes"]), 1, &["The dry run of deleting Namespace", "forbidden"]);
    assert_eq!(shop.writes(), [""; 0]);
}

#[test]
fn a_variable_for_another_command_does_not_widen_it() {
    let (shop, other) = (shop(), shop());
    let labels = json!({"metadata": {"labels": {"stack": shop.name}}});
    let [ours, theirs] = [&shop, &other]
        .map(|it| it.plane.create(&child(&it.name, "settings", &[]).with(labels.clone())));
    let plugin = shop.plugin().env("KINSHIP_ALL_NAMESPACES", "true");
    let selector = format!("--selector=stack={}", shop.name);
    assert_says(plugin.exec(&["delete", "cm", &selector, "--yes"]), 0, &["Deleted 1 object,"]);
    assert!(!shop.plane.exists(&ours) && shop.plane.exists(&theirs));
    let plugin = shop.plugin().env("KINSHIP_ALL", "true");
    assert_says(plugin.exec(&["delete", "cm", "--yes"]), 2, &["give a name too"]);
}

#[test]
fn a_refusal_does_not_count_if_an_earlier_stage_removes_its_cause() {
    let shop = shop();
    let settings = shop.plane.create(&child(&shop.name, "settings", &[]));
    let policy = refuse(&shop.plane, &shop.name, "DELETE");
    let absent = SERVICE.named(&shop.name, "absent");
    let hook = webhook(&shop.name, &absent, &shop.name, &["DELETE"], &["secrets"]);
    // The server's words about a Secret are withheld, so they do not name the webhook.
    let secret = shop.plane.create(&Kind::SECRET.named(&shop.name, "key"));
    let objects = [settings, secret.clone(), policy, shop.plane.create(&hook)];
    let dry_run = format!("{}?dryRun=All", shop.plane.path(&secret));
    harness::eventually("the webhook is called", || {
        shop.plane.raw("DELETE", &dry_run, None).is_err()
    });
    let output = shop.plugin().exec(&["delete", "-f", &shop.manifest(&objects), "--yes"]);
    assert_says(output, 0, &["An earlier stage removes what refuses it.", "Stage 3 of 3"]);
    assert!(!objects.iter().any(|it| shop.plane.exists(it)));
}

#[test]
fn an_object_whose_last_finalizer_the_policy_replaces_goes() {
    let plane = PLANE.get();
    let namespace = plane.namespace("policy");
    for finalizer in ["orphan", "foregroundDeletion"] {
        let object = Kind::CONFIG_MAP.named(&namespace, "a");
        let object = plane.create(&object.with(json!({"metadata": {"finalizers": [finalizer]}})));
        let plugin = Binary::new(harness::migrator::PLUGIN).kubeconfig(plane.kubeconfig());
        plugin.exec(&["delete", "cm/a", "-n", &namespace, "--yes"]).expect(0);
        assert!(!plane.exists(&object));
    }
}
