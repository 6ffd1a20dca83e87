//! An upgrade removes a version: first without the migrator, then with it.

use std::time::Duration;

use harness::migrator::{NAME, PLUGIN, cluster_api, cluster_tree, versions};
use harness::{Binary, Object, Plane, Value, throughout};

use crate::narrate::{act, fault, ok, say, show};

pub fn scene() {
    say("Starting etcd, kube-apiserver and the garbage collector, with Cluster API's types.");
    let plane = Plane::start();
    plane.install(&cluster_api());

    act("Without the migrator");
    let [_, deployment, set, ..] = before_the_upgrade(&plane, "without");
    upgrade(&plane);
    delete(&plane, &deployment);
    plane.wait_for_collector();
    throughout(Duration::from_secs(3), "the MachineSet stays", || plane.exists(&set));
    fault(format!(
        "{} has leaked: the collector cannot resolve {}.",
        set.title(),
        versions(&set)[0]
    ));
    say("`kubectl ownerrefs why machineset/workers-a` explains it:");
    let why = Binary::new(PLUGIN).kubeconfig(plane.kubeconfig()).exec(&[
        "why",
        "machineset/workers-a",
        "-n",
        set.namespace(),
    ]);
    show(why.expect(0).stdout);

    act("The same upgrade, with the migrator running");
    let [_, deployment, dependents @ ..] = before_the_upgrade(&plane, "with");
    let migrator = plane.release(NAME).watching(deployment.namespace()).install().run(&[]);
    upgrade(&plane);
    for object in &dependents {
        let line = migrator.wait_log_containing(&[
            "patch",
            &format!("{}/{}\"", object.namespace(), object.name()),
        ]);
        show(format!("{}: {}", object.title(), line.text("/message")));
    }
    delete(&plane, &deployment);
    dependents.iter().for_each(|object| plane.wait_gone(object));
    ok("The garbage collector has removed the MachineSet, its Machine and the Machine's Secret.");
}

fn before_the_upgrade(plane: &Plane, namespace: &str) -> [Value; 5] {
    for crd in cluster_api() {
        plane.serve(crd.name(), &["v1beta1", "v1beta2"], "v1beta1");
    }
    plane.stop_collector();
    say("A MachineDeployment owns a MachineSet, through a reference to cluster.x-k8s.io/v1beta1.");
    cluster_tree(plane, &plane.namespace(namespace), "v1beta1")
}

fn upgrade(plane: &Plane) {
    say("The upgrade moves storage to v1beta2, and stops serving v1beta1.");
    for crd in cluster_api() {
        plane.serve(crd.name(), &["v1beta2"], "v1beta2");
    }
}

fn delete(plane: &Plane, deployment: &Value) {
    // Started after the upgrade, because a running collector takes 30 s to notice one.
    plane.start_collector();
    say(format!("Deleting {}.", deployment.title()));
    plane.delete(deployment);
}
