//! `delete`, beside imitated operators that work only while their workloads and rights exist.

mod shop;

use std::sync::Arc;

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

/// It has a control plane of its own, as types that come and go would disturb the others' scans.
#[test]
fn a_manifest_goes_in_any_order() {
    let (plane, webhooks) = (Arc::new(Plane::start()), "validatingwebhookconfigurations");
    for (seed, is_answering) in [(0, true), (1, true), (2, false)] {
        let group = format!("example{seed}.com");
        let crd = Crd::new(&group, "Database", "databases");
        plane.install(std::slice::from_ref(&crd));
        let shop = Shop::new(plane.clone(), &format!("{group}/v1"));
        let service = plane.create(&service(&shop.name, "database-operator"));
        // Nothing is ever called: one webhook matches no request here, and the other has no Service.
        let (server, operations) = match is_answering {
            true => (service.clone(), &["CREATE"][..]),
            false => (SERVICE.named(&shop.name, "absent"), &["UPDATE", "DELETE"][..]),
        };
        let slice = Kind("discovery.k8s.io/v1", "EndpointSlice").named(&shop.name, "operator");
        plane.create(&slice.with(json!({
            "metadata": {"labels": {"kubernetes.io/service-name": service.name()}},
            "addressType": "IPv4",
            "endpoints": [{"addresses": ["192.0.2.1"], "conditions": {"ready": true}}],
        })));
        let hook = webhook(&shop.name, &server, &shop.name, operations, &["databases"]);
        let others = [crd.manifest(), plane.create(&hook), service, shop.database.clone()];
        let mut objects = [shop.operator.parts.clone(), others].concat();
        fastrand::Rng::with_seed(seed).shuffle(&mut objects);

        let arguments = ["delete", "-f", &shop.manifest(&objects), "--yes", "--timeout=100s"];
        assert_says(shop.plugin().exec(&arguments), 0, &["Deleted 8 objects, as planned."]);
        assert_eq!(shop.operator.cleaned_up(), ["orders"]);
        let first = if is_answering { ["databases", webhooks] } else { [webhooks, "databases"] };
        assert_eq!(shop.writes()[..3], [first[0], first[1], "deployments"]);
        objects.retain(|it| it.kind().1 != "Database");
        assert!(!objects.iter().any(|it| plane.exists(it)));
    }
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
    assert_says(shop.delete(&["--yes", loss, "--dry-run"]), 0, &["only the plan"]);
    let dump = shop.manifest(&[shop.plane.get(&namespace(&shop))]);
    assert_has(&shop.delete(&["--yes", "--from", &dump]).stdout, &["1. Namespace"]);

    let program = shop.plugin().command().get_program().display().to_string();
    let script = Binary::at("script").kubeconfig(shop.plane.folder().join(&shop.name)).stdin("n\n");
    let declined = script.exec(&["-qec", &format!("'{program}' delete {target}"), "/dev/null"]);
    assert_says(declined, 1, &["Carry out this plan?", "Stopped. Nothing was deleted."]);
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
    assert_says(refused, 1, &["nothing was deleted: the dry run of deleting ConfigMap", "frozen"]);

    shop.allow(json!([
        {"apiGroups": ["*"], "resources": ["*"], "verbs": ["get", "list"]},
        {"apiGroups": ["example.com"], "resources": ["*"], "verbs": ["delete"]},
    ]));
    assert_says(shop.delete(&["--yes"]), 1, &["the dry run of deleting Namespace", "forbidden"]);
    assert_eq!(shop.writes(), [""; 0]);
}

#[test]
fn an_object_that_is_made_again_stops_it() {
    let shop = shop();
    let settings = child(&shop.name, "settings", &[]);
    let objects =
        [shop.operator.parts[0].clone(), shop.database.clone(), shop.plane.create(&settings)];
    shop.operator.meanwhile(move |plane| {
        plane.delete(&settings);
        plane.create(&settings);
    });
    let stopped = shop.plugin().exec(&["delete", "-f", &shop.manifest(&objects), "--yes"]);
    assert_says(stopped, 3, &["Stopped at stage 2 of 2", "/settings has been made again"]);
    assert_eq!(shop.writes(), ["databases"]);
}

#[test]
fn a_new_claim_stops_it_even_if_a_planned_object_owns_that() {
    let shop = shop();
    let owners = json!({"metadata": {"ownerReferences": [shop.operator.parts[0].reference()]}});
    let claim = claim(&shop.name, "late").with(owners);
    shop.operator.meanwhile(move |plane| drop(plane.create(&claim)));
    let cause = format!("would now also take PersistentVolumeClaim {}/late", shop.name);
    assert_says(shop.delete(&["--yes", "--accept=VolumeDeleted"]), 3, &[&cause]);
    assert_eq!(shop.writes(), ["databases"]);
}

#[test]
fn a_volume_that_is_no_longer_retained_stops_it() {
    let shop = shop();
    let [_, volume] = shop.plane.bound_claim(&shop.name, "data", &shop.name, "Retain");
    let change = json!({"spec": {"persistentVolumeReclaimPolicy": "Delete"}});
    shop.operator.meanwhile(move |plane| drop(plane.merge(&volume, change)));
    assert_says(shop.delete(&["--yes", "--accept=VolumeDeleted"]), 3, &["did not show this loss"]);
    assert_eq!(shop.writes(), ["databases"]);
}

#[test]
fn an_operator_that_dies_between_two_stages_stops_it() {
    let shop = shop();
    let meter = Kind("example.org/v1", "Meter").named(&shop.name, "visits");
    let (other, meter) = Operator::start(&shop.plane, &shop.name, meter);
    let (workload, scaled) = (other.parts[0].clone(), json!({"spec": {"replicas": 0}}));
    shop.operator.meanwhile(move |plane| drop(plane.merge(&workload, scaled)));
    let objects = [shop.operator.parts[0].clone(), shop.database.clone(), meter];
    let stopped = shop.plugin().exec(&["delete", "-f", &shop.manifest(&objects), "--yes"]);
    let parts = ["meter-operator, is scaled to zero", "Stopped at stage 2 of 2, after 1 delete."];
    assert_says(stopped, 3, &parts);
    assert_eq!(shop.writes(), ["databases"]);
}

/// Makes a Helm release of the shop's objects, and gives the plugin with Helm on its PATH.
fn release(shop: &Shop, helm: &Binary) -> Binary {
    let chart = shop.plane.folder().join(format!("{}-chart", shop.name));
    std::fs::create_dir_all(chart.join("templates")).unwrap();
    std::fs::write(chart.join("Chart.yaml"), "{apiVersion: v2, name: shop, version: 1.0.0}")
        .unwrap();
    for object in shop.operator.parts.iter().chain([&shop.database]) {
        let mut plain = object.clone();
        plain["metadata"] = json!({"name": object.name()});
        std::fs::write(
            chart.join(format!("templates/{}.yaml", object.kind().1)),
            plain.to_string(),
        )
        .unwrap();
    }
    let chart = chart.to_str().unwrap();
    helm.exec(&["upgrade", "--install", "shop", chart, "-n", &shop.name, "--take-ownership"])
        .expect(0);
    let program = std::path::PathBuf::from(helm.command().get_program());
    // Over TLS, as Helm sends no token otherwise.
    let plugin = shop.plugin().kubeconfig(shop.plane.kubeconfig()).home(shop.plane.folder());
    plugin.env("PATH", program.parent().unwrap())
}

#[test]
fn a_helm_release_goes_after_its_database_unless_it_has_changed() {
    for is_upgraded in [false, true] {
        let shop = shop();
        let helm = shop.plane.tool("helm");
        let plugin = release(&shop, &helm).env("HELM_KUBECONTEXT", "another");
        let (namespace, again) = (shop.name.clone(), helm.clone());
        if is_upgraded {
            shop.operator.meanwhile(move |_| {
                drop(again.exec(&["rollback", "shop", "1", "-n", &namespace]).expect(0))
            });
        }
        let output = plugin.exec(&["delete", "--helm=shop", "-n", &shop.name, "--yes"]);
        match is_upgraded {
            false => {
                assert_says(output, 0, &["`helm uninstall shop`", "Deleted 6 objects, as planned."])
            }
            true => {
                assert_says(output, 1, &["sh.helm.release.v1.shop.v2, which the plan did not show"])
            }
        }
        assert_eq!(shop.operator.cleaned_up(), ["orders"]);
        assert_eq!(shop.plane.exists(&shop.operator.parts[0]), is_upgraded);
        assert_eq!(helm.exec(&["status", "shop", "-n", &shop.name]).code == 0, is_upgraded);
    }
}

#[test]
fn a_timeout_says_why_and_sends_no_further_stage() {
    let shop = shop();
    let (workload, scaled) = (&shop.operator.parts[0], json!({"spec": {"replicas": 0}}));
    let trap = shop.proxy.trap(is_stored);
    let run = shop.plugin().spawn(&["delete", "ns", &shop.name, "--yes", "--timeout=1s"]);
    trap.wait();
    shop.plane.merge(workload, scaled);
    drop(trap);
    assert_eq!(run.wait().code(), Some(1));
    assert_has(&run.stdout(), &["Cause: ", "scaled to zero", "The --timeout of 1s ran out"]);
    assert_eq!(shop.writes(), ["databases"]);
}

#[test]
fn a_second_run_finishes_one_that_was_killed_after_any_write() {
    for writes in 1..=3 {
        let shop = shop();
        let [workload, _, _, binding] = shop.operator.parts.clone();
        let objects = [binding, workload, shop.database.clone()];
        let names = objects.each_ref().map(|it| format!("{}/{}", it.kind().1, it.name()));
        let mut arguments = vec!["delete", &names[0], &names[1], &names[2], "--yes"];
        let mut seen = 0;
        let trap = shop.proxy.trap(move |call| {
            seen += usize::from(is_stored(call));
            seen == writes
        });
        let run = shop.plugin().spawn(&arguments);
        trap.wait();
        run.kill();
        trap.release(Fate::Pass);
        let last = &objects[objects.len() - writes];
        harness::eventually("the write lands", || {
            shop.plane.find(last).is_none_or(|it| it.terminating())
        });
        arguments.extend((writes == objects.len()).then_some("--ignore-not-found"));
        shop.plugin().exec(&arguments).expect(0);
        assert_eq!(shop.operator.cleaned_up(), ["orders"]);
        assert!(!objects.iter().any(|it| shop.plane.exists(it)));
    }
}
