//! Which deletes are refused, and which are admitted.

use std::time::Duration;

use harness::Propagation::{Background, Foreground, Orphan};
use harness::migrator::WIDGET;
use harness::protection::{PROTECT, protected};
use harness::workloads::{self, VOLUME};
use harness::{Crd, Kind, Object, Plane, Verb, eventually, json, throughout, unique};

use super::{config_map, install, object, stage};

const TOP: Kind = Kind("first.test/v1", "Top");

#[test]
fn the_first_request_is_refused_and_says_why_and_how_to_go_on() {
    let (plane, namespace) = stage();
    let crd = Crd::new("first.test", TOP.1, "tops");
    plane.install(std::slice::from_ref(&crd));
    let release = install(&plane, &namespace, json!({"apiGroups": ["first.test"]}));
    let _controller = release.run(&[]);
    let top = plane.create(&object(TOP, &namespace, "top", &[]));
    let middle = plane.create(&config_map(&namespace, "middle", &[&top]));
    let data = plane.create(&protected(config_map(&namespace, "data", &[&middle])));
    let other = plane.create(&config_map(&namespace, "other", &[&top]));
    let crd = crd.manifest();

    let binding =
        format!("ValidatingAdmissionPolicyBinding {}.{}", release.name(), release.namespace());
    for object in [&data, &middle, &top, &namespace, &crd] {
        let refusal = plane.wait_refused(object);
        assert!(refusal.contains(&data.title()) && refusal.contains(&binding), "{refusal}");
        assert!(plane.attempt(Verb::Delete(Foreground), object).is_err());
        let can_orphan = [&middle, &top].contains(&object);
        assert_eq!(plane.refusal(object, Orphan).is_none(), can_orphan, "{}", object.title());
        assert_eq!(refusal.contains("--cascade=orphan"), can_orphan);
        // A request with no options at all, as most clients send it.
        assert!(plane.raw("DELETE", &plane.path(object), None).is_err());
    }
    plane.wait_event(&data, "Protected");
    plane.delete(&other);
    let collection = plane.collection(TOP, namespace.name());
    assert!(plane.raw("DELETE", &collection, None).is_err() && plane.exists(&top));

    // Orphaning saves it, and what is then above it may go.
    plane.delete_with(&middle, Orphan);
    [&top, &crd].into_iter().for_each(|it| plane.wait_admitted(it));
    plane.wait_refused(&namespace);
    assert_eq!(plane.get(&data)["metadata"]["labels"], json!({PROTECT: "true"}));
    plane.unprotect(&data);
    plane.wait_admitted(&namespace);
    let mut writes = release.writes().into_iter();
    assert!(writes.all(|it| ["liensets", "events"].contains(&&*it.resource)));
    assert!(release.requests().iter().all(|it| it.code != 403 && it.resource != "secrets"));
}

#[test]
fn one_of_two_owners_may_go_and_both_at_once_do_not_take_the_object() {
    let (plane, namespace) = stage();
    let release = install(&plane, &namespace, json!({}));
    let controller = release.run(&[]);
    let [a, b, c, d] =
        ["a", "b", "c", "d"].map(|it| plane.create(&config_map(&namespace, it, &[])));
    let slow = plane.create(&protected(config_map(&namespace, "slow", &[&a, &b])));
    let quick = plane.create(&protected(config_map(&namespace, "quick", &[&c, &d])));
    plane.wait_event(&slow, "Protected");
    plane.wait_event(&quick, "Protected");
    plane.delete(&a);
    assert!(plane.wait_refused(&b).contains(&slow.title()));

    controller.freeze();
    plane.delete(&c);
    plane.delete(&d);
    let refusal = format!("{} is protected", quick.title());
    eventually("the garbage collector is refused", || plane.collector_log().contains(&refusal));
    assert!(!plane.get(&quick).terminating());
}

#[test]
fn an_owner_that_asks_to_orphan_is_refused_only_where_that_is_overridden() {
    let (plane, namespace) = stage();
    let release = install(&plane, &namespace, json!({}));
    let _controller = release.run(&[]);
    let top = plane.create(&config_map(&namespace, "top", &[]));
    let orphans = json!({"metadata": {"finalizers": ["orphan"]}});
    let middle = plane.create(&config_map(&namespace, "middle", &[&top]).with(orphans));
    let data = plane.create(&protected(config_map(&namespace, "data", &[&middle])));
    plane.wait_refused(&middle);
    plane.raw("DELETE", &format!("{}?dryRun=All", plane.path(&middle)), None).unwrap();
    assert!(plane.refusal(&top, Foreground).unwrap().contains("--cascade=background"));

    plane.delete_with(&top, Background);
    plane.wait_gone(&middle);
    assert!(plane.get(&data).owners().is_empty());
}

#[test]
fn a_protected_volume_holds_its_claim_unless_it_is_retained() {
    // Every release on a plane would see the label of a cluster-scoped object.
    let plane = Plane::start();
    let namespace = plane.create(&Kind::NAMESPACE.named("", "shop"));
    let release = install(&plane, &namespace, json!({}));
    let _controller = release.run(&[]);
    let claim = plane.create(&workloads::claim(namespace.name(), "data"));
    let volume = plane.create_with_status(&protected(VOLUME.named("", "volume")).with(json!({
        "spec": {
            "accessModes": ["ReadWriteOnce"],
            "capacity": {"storage": "1Gi"},
            "csi": {"driver": "csi.example.com", "volumeHandle": "a"},
            "persistentVolumeReclaimPolicy": "Delete",
            "claimRef": {"namespace": namespace.name(), "name": "data", "uid": claim.uid()},
        },
        "status": {"phase": "Bound"},
    })));
    for object in [&claim, &namespace] {
        assert!(plane.wait_refused(object).contains(&volume.title()));
    }
    plane.merge(&volume, json!({"spec": {"persistentVolumeReclaimPolicy": "Retain"}}));
    [&claim, &namespace].into_iter().for_each(|it| plane.wait_admitted(it));
}

#[test]
fn a_drain_a_move_and_a_deletion_under_way_go_on_and_their_labels_get_an_event() {
    let (plane, namespace) = stage();
    let release = install(&plane, &namespace, json!({}));
    let _controller = release.run(&[]);
    let home = namespace.name();
    let held = json!({"metadata": {"finalizers": ["example.com/hold"]}});
    let going = plane.create(&config_map(&namespace, "going", &[]).with(held));
    plane.delete(&going);
    let moved =
        json!({"metadata": {"annotations": {"clusterctl.cluster.x-k8s.io/delete-for-move": ""}}});
    let slice = json!({"addressType": "IPv4", "endpoints": []});
    let mistyped = json!({"metadata": {"labels": {PROTECT: "yes"}}});
    let exempt = [
        plane.protect(&going),
        plane.create(&protected(config_map(&namespace, "moved", &[]).with(moved.clone()))),
        plane.create(&protected(workloads::pod(home, "pod"))),
        plane.create(&protected(Kind("v1", "Endpoints").named(home, "web"))),
        plane.create(&protected(
            Kind("discovery.k8s.io/v1", "EndpointSlice").named(home, "web").with(slice),
        )),
        plane.create(&config_map(&namespace, "mistyped", &[]).with(mistyped)),
    ];
    for object in &exempt {
        let event = plane.wait_event(object, "ProtectsNothing");
        assert_eq!(event["type"] == "Warning", object.name() != "moved");
        assert_eq!(plane.refusal(object, Background), None, "{}", object.title());
    }
    assert_eq!(plane.refusal(&namespace, Background), None);

    // An owner that is moved may go too.
    let owner = plane.create(&config_map(&namespace, "owner", &[]));
    plane.create(&protected(config_map(&namespace, "child", &[&owner])));
    plane.wait_refused(&owner);
    assert_eq!(plane.refusal(&plane.merge(&owner, moved), Background), None);

    // The pod of a protected claim is evicted, and the claim outlives it.
    let node = unique("node");
    plane.node(&node, true);
    let at_once = json!({"spec": {"terminationGracePeriodSeconds": 0}});
    let pod =
        plane.create(&workloads::using(workloads::pod(home, "db"), &node, "scratch").with(at_once));
    let owned = json!({"metadata": {"ownerReferences": [pod.reference()]}});
    let claim = plane.create(&protected(workloads::claim(home, "scratch")).with(owned));
    plane.wait_event(&claim, "Protected");
    plane.tool("kubectl").exec(&["drain", &node, "--force", "--timeout=60s"]).expect(0);
    let refusal = format!("{} is protected", claim.title());
    eventually("the garbage collector is refused", || plane.collector_log().contains(&refusal));
    assert!(!plane.exists(&pod) && !plane.get(&claim).terminating());
}

#[test]
fn a_label_outside_the_namespaces_blocks_nothing() {
    let ((plane, namespace), (_, elsewhere)) = (stage(), stage());
    let release = install(&plane, &namespace, json!({}));
    let _controller = release.run(&[]);
    let outside = plane.create(&protected(config_map(&elsewhere, "data", &[])));
    plane.create(&protected(config_map(&namespace, "data", &[])));
    plane.wait_refused(&namespace);
    throughout(Duration::from_millis(500), "the other deletes are admitted", || {
        [&outside, &elsewhere].iter().all(|it| plane.refusal(it, Background).is_none())
    });
}

#[test]
fn in_warn_mode_the_delete_goes_ahead_with_a_warning() {
    let (plane, namespace) = stage();
    let release = install(&plane, &namespace, json!({"mode": "warn"}));
    let _controller = release.run(&[]);
    let owner = plane.create(&config_map(&namespace, "owner", &[]));
    let data = plane.create(&protected(config_map(&namespace, "data", &[&owner])));
    plane.wait_event(&data, "WarnsOnly");
    let delete = |flag| {
        plane.tool("kubectl").exec(&["delete", "cm/owner", "-n", namespace.name(), flag]).expect(0)
    };
    eventually("it warns", || delete("--dry-run=server").stderr.contains(&data.title()));
    assert!(delete("--wait").stderr.starts_with("Warning"));
    plane.wait_gone(&data);
}

#[test]
fn what_it_does_not_read_is_told() {
    let (plane, namespace) = stage();
    let release = install(&plane, &namespace, json!({}));
    let controller = release.run(&[]);
    let widget = plane.create(&object(WIDGET, &namespace, "widget", &[]));
    let data = plane.create(&protected(config_map(&namespace, "data", &[&widget])));
    let event = plane.wait_event(&data, "OwnerUnreadable");
    assert!(event.text("/note").contains("apiGroups"), "{event}");
    controller.wait_metric("kinship_notes", &[("reason", "OwnerUnreadable")], |it| it == 1.0);
    plane.wait_refused(&namespace);

    let secret = plane.create(&Kind::SECRET.named(namespace.name(), "key"));
    let label = ["label", "secret/key", "kinship.dev/protect=true", "-n", namespace.name()];
    let said = plane.tool("kubectl").exec(&label).expect(0).stderr;
    assert!(said.contains("does not read secrets") && said.contains("Add core"), "{said}");
    plane.wait_refused(&secret);
}

#[test]
fn the_application_that_prunes_it_is_held_whatever_others_write_into_their_annotations() {
    const APPLICATION: Kind = Kind("argoproj.io/v1alpha1", "Application");
    let (plane, namespace) = stage();
    plane.install(&[Crd::new("argoproj.io", APPLICATION.1, "applications")
        .versions(&["v1alpha1"])
        .stand_in()]);
    let release = install(&plane, &namespace, json!({}));
    let _controller = release.run(&[]);
    let home = namespace.name();
    let tracked = |name, id: &str| {
        let annotations =
            json!({"metadata": {"annotations": {"argocd.argoproj.io/tracking-id": id}}});
        plane.create(&protected(config_map(&namespace, name, &[])).with(annotations))
    };
    let odd = tracked("odd", ".._web:x");
    let data = tracked("data", &format!("web:/ConfigMap:{home}/data"));
    let application = plane.create(&APPLICATION.named(home, "web").with(json!({
        "metadata": {"finalizers": ["resources-finalizer.argocd.argoproj.io"]},
        "spec": {"destination": {"name": "in-cluster", "namespace": home}},
    })));
    assert!(plane.wait_refused(&application).contains(&data.title()));
    assert!(plane.refusal(&application, Orphan).is_some());
    plane.wait_event(&odd, "Protected");
    plane.merge(&application, json!({"metadata": {"finalizers": null}}));
    plane.wait_admitted(&application);
}
