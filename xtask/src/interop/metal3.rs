//! A cluster's life on the real Cluster API, CAPM3 and baremetal-operator, with `bmh-ownerref`.

use anyhow::{Result, ensure};
use bmh_ownerref::api::CLUSTERCTL;
use harness::managers::metal3::{HARDWARE_DATA, Management, Workload};
use harness::managers::{CAPM3_1_13, CAPM3_1_14, Program, cluster_api::clusterctl, mark_available};
use harness::metal3::{CONTROLLER, FINALIZER, HOST, MACHINE, METAL3_MACHINE};
use harness::migrator::PLUGIN;
use harness::{Binary, Kind, Object, Output, Plane, Propagation, Release, Value, eventually, json};

use super::{assert_at_rest, stop};
use crate::narrate::{act, ok, say};

/// The CRDs that a user labels before a move, so that a host arrives with all that it needs.
const MOVED_CRDS: [&str; 5] = [
    "baremetalhosts",
    "hardwaredata",
    "hostfirmwaresettings",
    "hostfirmwarecomponents",
    "firmwareschemas",
];

pub fn life(capm3: &'static Program) -> Result<()> {
    let source = Management::start(capm3);
    let release = install(&source);
    let controller = release.run(&[]);

    act("Provision");
    let workload = Workload::create(&source, 2);
    let site = Site::new(&source, &workload);
    site.settle(2, &[]);
    assert_at_rest(&release);
    ok("Three machines run, each host has one reference, and the controller is at rest.");

    act("Scale down");
    source.merge(&workload.workers, json!({"spec": {"replicas": 1}}));
    let mut workers = site.settle(1, &[]);
    ok("The released host is available, and has no owner.");

    for propagation in [Propagation::Background, Propagation::Foreground] {
        act(format!("Delete a Machine: {propagation:?}"));
        source.delete_with(&workers[0], propagation);
        workers = site.settle(1, &workers);
        ok("The Machine was replaced, and its host was deprovisioned and kept.");
    }

    act("Reuse a node");
    let host = workload.host_of(&source, &workers[0]);
    workload.roll_out(&source, "second", true);
    let workers = site.settle(1, &workers);
    ensure!(workload.host_of(&source, &workers[0]).uid() == host.uid(), "it got another host");
    ok(format!("The new machine runs on {}, and is its only owner.", host.name()));

    act("Move");
    let target = Management::start(capm3);
    let target_release = install(&target);
    let target_controller = target_release.run(&[]);
    let moved = site.relocate(&target)?;
    stop(&release, controller)?;

    act("Roll out on the target");
    workload.roll_out(&target, "third", false);
    moved.settle(1, &workers);
    assert_at_rest(&target_release);
    ok("A new machine runs on a moved host, with an address from that host's inspection.");

    act("Uninstall");
    stop(&target_release, target_controller)?;
    target_release.uninstall().expect(0);
    let machines = target.list(METAL3_MACHINE, &workload.namespace);
    ensure!(!machines.iter().any(|it| it.finalizers().contains(&FINALIZER)), "a finalizer stayed");
    let is_capm3s = |owner: &Value| owner["controller"] == true;
    ensure!(moved.hosts().iter().flat_map(Object::owners).all(is_capm3s), "a reference stayed");
    ok("No finalizer or reference of the controller's is left.");
    moved.delete_cluster(Propagation::Background);
    ok("The Cluster can be deleted without the controller, and its hosts stay.");
    Ok(())
}

/// CAPM3 1.14 no longer removes the references that 1.13 set, so those would take the hosts along.
pub fn upgrade() -> Result<()> {
    let mut management = Management::start(&CAPM3_1_13);
    act("Provision on CAPM3 1.13, and then install the controller");
    let workload = Workload::create(&management, 1);
    let workers = workload.wait_running(&management, 1, &[]);
    let controller = install(&management).run(&[]);
    let owners = Site::new(&management, &workload).settled_owners(1);
    ensure!(owners.iter().all(|owner| owner["controller"] == true), "CAPM3 set no reference");
    ok("The hosts keep CAPM3's references, and get no second one.");

    act("Upgrade CAPM3 to 1.14");
    management.upgrade(&CAPM3_1_14);
    let (site, release) = (Site::new(&management, &workload), install(&management));
    assert_at_rest(&release);
    ensure!(site.settled_owners(1) == owners, "the upgrade changed a reference");
    workload.roll_out(&management, "second", false);
    site.settle(1, &workers);
    ok("A host with a reference from 1.13 outlives its machine, and is used again.");

    act("Delete the Cluster in the foreground");
    site.delete_cluster(Propagation::Foreground);
    ok("Every machine is gone, and every host is available.");
    stop(&release, controller)
}

pub(super) fn install(plane: &Plane) -> Release<'_> {
    for crd in MOVED_CRDS.map(|plural| Kind::CRD.named("", &format!("{plural}.metal3.io"))) {
        plane.merge(&crd, json!({"metadata": {"labels": {CLUSTERCTL: ""}}}));
    }
    let release = plane.release(CONTROLLER).name(CONTROLLER).install();
    mark_available(plane, &plane.apply(release.object("Deployment"), "helm"));
    release
}

/// The workload on one plane, and the hosts that it must never lose there.
pub(super) struct Site<'a> {
    plane: &'a Plane,
    workload: &'a Workload,
    inventory: Vec<Value>,
}

impl<'a> Site<'a> {
    pub(super) fn new(plane: &'a Plane, workload: &'a Workload) -> Self {
        Self { plane, workload, inventory: plane.list(HOST, &workload.namespace) }
    }

    /// The hosts as they are now. It is a failure if one has been deleted.
    #[track_caller]
    fn hosts(&self) -> Vec<Value> {
        let now = |host: &Value| {
            let found =
                self.plane.find(host).filter(|it| it.uid() == host.uid() && !it.terminating());
            found.unwrap_or_else(|| panic!("{} was deleted", host.title()))
        };
        self.inventory.iter().map(now).collect()
    }

    /// Waits until the workers run, and each host is owned by exactly the machine that uses it.
    #[track_caller]
    pub(super) fn settle(&self, workers: usize, replaced: &[Value]) -> Vec<Value> {
        let machines = self.workload.wait_running(self.plane, workers, replaced);
        for host in self.hosts() {
            let consumer = host.text("/spec/consumerRef/name");
            if consumer.is_empty() {
                self.wait_free(&host);
                continue;
            }
            let machine = METAL3_MACHINE.named(host.namespace(), consumer);
            let machine =
                self.plane.wait(&machine, "it is held", |it| it.finalizers().contains(&FINALIZER));
            self.plane.wait(
                &host,
                "its machine owns it",
                |host| matches!(host.owners(), [owner] if owner["uid"] == machine.uid()),
            );
        }
        machines
    }

    #[track_caller]
    fn settled_owners(&self, workers: usize) -> Vec<Value> {
        self.settle(workers, &[]);
        self.hosts().iter().flat_map(Object::owners).cloned().collect()
    }

    #[track_caller]
    fn wait_free(&self, host: &Value) {
        self.plane.wait(host, "it is available, with no owner", |host| {
            host.owners().is_empty() && host.text("/status/provisioning/state") == "available"
        });
    }

    #[track_caller]
    pub(super) fn delete_cluster(&self, propagation: Propagation) {
        let Workload { cluster, namespace, .. } = self.workload;
        self.plane.delete_with(cluster, propagation);
        // The workers go first, and then the control plane.
        self.inventory.iter().for_each(|host| self.wait_free(host));
        self.plane.wait_gone(cluster);
        eventually("the machines are gone", || {
            [MACHINE, METAL3_MACHINE]
                .iter()
                .all(|kind| self.plane.list(*kind, namespace).is_empty())
        });
        self.plane.wait_for_collector();
        self.hosts();
    }

    /// Moves the cluster as the manual says, and checks that no host was provisioned again.
    pub(super) fn relocate<'b>(&self, target: &'b Plane) -> Result<Site<'b>>
    where
        'a: 'b,
    {
        let (source, namespace) = (self.plane, &*self.workload.namespace);
        let to = format!("--to-kubeconfig={}", target.kubeconfig().display());
        let ours = |program| Binary::new(program).kubeconfig(source.kubeconfig());
        say("$ bmh-ownerref plan");
        ensure_clean(&ours(CONTROLLER).exec(&["plan", "-o", "json"]))?;
        say("$ kubectl ownerrefs preflight --move --to-kubeconfig");
        ensure_clean(&ours(PLUGIN).exec(&[
            "preflight",
            "--move",
            "-n",
            namespace,
            &to,
            "-o",
            "json",
        ]))?;

        say("$ clusterctl move");
        let watch = target.watch(HOST, namespace);
        let (used, spare): (Vec<_>, Vec<_>) =
            self.hosts().into_iter().partition(|host| !host.owners().is_empty());
        let from = format!("--kubeconfig={}", source.kubeconfig().display());
        clusterctl(source)?.exec(&["move", "-n", namespace, &from, &to]).expect(0);

        let moved = Site::new(target, self.workload);
        moved.settle(used.len() - 1, &[]);
        for host in &used {
            source.wait_gone(host);
            target.get(host);
            target.get(&HARDWARE_DATA.named(namespace, host.name()));
        }
        for revision in watch.revisions() {
            let state = revision.object.text("/status/provisioning/state");
            ensure!(["", "provisioned"].contains(&state), "a moved host was {state}");
        }
        source.wait_for_collector();
        ensure!(spare.iter().all(|host| source.exists(host)), "a spare host was deleted");
        ok("The used hosts moved with their hardware data, and stayed provisioned.");
        Ok(moved)
    }
}

/// Checks that a command found nothing in the way of the move.
fn ensure_clean(output: &Output) -> Result<()> {
    ensure!(output.json().is_empty() && output.code == 0, "{}{}", output.stdout, output.stderr);
    Ok(())
}
