//! `ownerref-migrator` through a real upgrade of Cluster API from `v1beta1` to `v1beta2`.

use anyhow::{Result, ensure};
use harness::managers::{CLUSTER_API, Manager, OLD_CLUSTER_API};
use harness::migrator::{NAME, child, versions};
use harness::{Crd, Kind, Object, Plane, Propagation, Value, eventually, eventually_eq, json};

use super::{assert_at_rest, stop};
use crate::narrate::{act, ok, say};

const OLD: &str = "cluster.x-k8s.io/v1beta1";
const NEW: &str = "cluster.x-k8s.io/v1beta2";
const KINDS: [&str; 4] = ["Cluster", "MachineDeployment", "MachineSet", "Machine"];
/// An infrastructure provider's types. No provider runs, so the machines are never provisioned.
const SERVER: Kind = Kind("infrastructure.cluster.x-k8s.io/v1", "ExampleMachine");
const SITE: Kind = Kind(SERVER.0, "ExampleCluster");
const TEMPLATE: Kind = Kind(SERVER.0, "ExampleMachineTemplate");

pub fn trial() -> Result<()> {
    let plane = Plane::start();
    plane.install(&[SITE, SERVER, TEMPLATE].map(provider_crd));
    let old = Manager::start(&plane, &OLD_CLUSTER_API);
    let namespace = &plane.namespace("fleet");
    // The chart's default scope is the one that is meant for Cluster API.
    let release = plane.release(NAME).values(json!({"apiGroups": []})).install();
    let migrator = release.run(&[]);

    act("A cluster on the old Cluster API");
    let cluster = create_cluster(&plane, namespace);
    eventually("Cluster API has made two machines", || {
        let owned = |server: &&Value| server.owners().iter().any(|it| it["kind"] == "Machine");
        plane.list(SERVER, namespace).iter().filter(owned).count() == 2
    });
    // Cluster API mends its own references after an upgrade, but not those of an add-on.
    let owners = KINDS.iter().flat_map(|kind| plane.list(Kind(OLD, kind), namespace));
    let add_on = |owner: Value| {
        let name = format!("{}-{}", owner.kind().1.to_lowercase(), owner.name());
        child(namespace, &name, &[owner.reference()])
    };
    let add_ons = plane.create_all(owners.map(add_on));
    let before = count_old(&plane, namespace, OLD);
    assert_at_rest(&release);
    ensure!(release.writes().is_empty(), "the migrator wrote before the upgrade");
    ok(format!("{before} references name v1beta1, and the migrator writes nothing."));

    act("Upgrade Cluster API");
    drop(old);
    let _new = Manager::start(&plane, &CLUSTER_API);
    eventually_eq("no reference names v1beta1", 0, || count_old(&plane, namespace, NEW));
    assert_at_rest(&release);
    let writes = release.writes().into_iter().filter(|it| it.verb == "patch" && it.code == 200);
    say(format!("The migrator rewrote {} objects, and Cluster API the rest.", writes.count()));
    ensure!(migrator.logged(&[("reason", "Contested")]).is_empty(), "Cluster API undid a rewrite");
    let workers = Kind(NEW, "MachineDeployment").named(namespace, "workers");
    plane.merge(&workers, json!({"spec": {"replicas": 3}}));
    eventually_eq("there are three machines", 3, || plane.list(SERVER, namespace).len());
    ensure!(plane.list(Kind(NEW, "MachineSet"), namespace).len() == 1, "it made a second set");
    ok("Every reference names v1beta2, nobody fights, and the workers still scale.");

    act("Stop serving v1beta1, and delete the Cluster");
    for kind in KINDS {
        let crd = format!("{}s.cluster.x-k8s.io", kind.to_lowercase());
        plane.serve(&crd, &["v1beta2"], "v1beta2");
    }
    plane.start_collector();
    plane.delete_with(
        &Kind(NEW, "Cluster").named(namespace, cluster.name()),
        Propagation::Foreground,
    );
    add_ons.iter().for_each(|add_on| plane.wait_gone(add_on));
    eventually("the Cluster is gone", || plane.list(Kind(NEW, "Cluster"), namespace).is_empty());
    ok(format!("The Cluster is gone, and so are the {} objects of the add-on.", add_ons.len()));
    stop(&release, migrator)
}

fn provider_crd(Kind(api_version, kind): Kind) -> Crd {
    let (group, version) = api_version.split_once('/').expect("a group");
    let crd = Crd::new(group, kind, &format!("{}s", kind.to_lowercase())).status::<Value>();
    crd.with(json!({"metadata": {"labels": {OLD: version}}}))
}

fn create_cluster(plane: &Plane, namespace: &str) -> Value {
    let site = json!({
        "spec": {"controlPlaneEndpoint": {"host": "api.invalid", "port": 6443}},
        "status": {"ready": true},
    });
    let site = plane.create_with_status(&SITE.named(namespace, "prod").with(site));
    let spec = json!({"infrastructureRef": site.reference().with(json!({"uid": null}))});
    let cluster =
        plane.create(&Kind(OLD, "Cluster").named(namespace, "prod").with(json!({"spec": spec})));
    let template = json!({"spec": {"template": {"spec": {"size": "small"}}}});
    let template = plane.create(&TEMPLATE.named(namespace, "workers").with(template));
    plane.create(&Kind(OLD, "MachineDeployment").named(namespace, "workers").with(
        json!({"spec": {
            "clusterName": cluster.name(),
            "replicas": 2,
            "selector": {},
            "template": {"spec": {
                "clusterName": cluster.name(),
                "bootstrap": {"dataSecretName": "bootstrap"},
                "infrastructureRef": template.reference().with(json!({"uid": null})),
            }},
        }}),
    ));
    cluster
}

/// How many references in the namespace name the old version. Cluster API's types are read at `at`.
fn count_old(plane: &Plane, namespace: &str, at: &str) -> usize {
    let kinds = KINDS.map(|kind| Kind(at, kind)).into_iter().chain([
        SITE,
        SERVER,
        TEMPLATE,
        Kind::CONFIG_MAP,
    ]);
    let objects = kinds.flat_map(|kind| plane.list(kind, namespace));
    objects.map(|object| versions(&object).iter().filter(|it| **it == OLD).count()).sum()
}
