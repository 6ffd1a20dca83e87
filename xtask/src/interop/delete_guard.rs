//! `delete-guard` beside the real Cluster API, CAPM3, baremetal-operator and `clusterctl move`.

use anyhow::{Result, ensure};
use harness::managers::CAPM3_1_14;
use harness::managers::metal3::{Management, Workload};
use harness::metal3::{MACHINE, METAL3_MACHINE};
use harness::protection::{CONTROLLER, is_refusal};
use harness::{Kind, Object, Propagation, Verb};

use super::metal3::{Site, install};
use super::stop;
use crate::narrate::{act, ok, show};

pub fn trial() -> Result<()> {
    let source = Management::start(&CAPM3_1_14);
    let _references = install(&source).run(&[]);
    let release = source.release(CONTROLLER).install();
    let guard = release.run(&[]);
    let workload = Workload::create(&source, 1);
    let (namespace, site) = (&*workload.namespace, Site::new(&source, &workload));
    let worker = site.settle(1, &[]).remove(0);

    act("Protect the worker's host");
    let host = source.protect(&workload.host_of(&source, &worker));
    let words = source.wait_refused(&workload.cluster);
    show(&words);
    ensure!(words.contains(host.name()), "the refusal does not name the host");
    let wipers = [
        &workload.cluster,
        &workload.workers,
        &worker,
        &METAL3_MACHINE.named(namespace, host.text("/spec/consumerRef/name")),
        &Kind::NAMESPACE.named("", namespace),
        &host,
    ];
    for object in wipers {
        source.wait_refused(object);
        for policy in [Propagation::Background, Propagation::Foreground, Propagation::Orphan] {
            let refusal = source.attempt(Verb::Delete(policy), object).err();
            let is_refused = refusal.is_some_and(|it| is_refusal(&it.message));
            ensure!(is_refused, "the {policy:?} delete of {} was admitted", object.title());
        }
    }
    source.wait_admitted(&MACHINE.named(namespace, "control-plane"));
    ok("Each delete that would wipe the host is refused, and that of another Machine is not.");

    act("Move the cluster, with delete-guard on both sides");
    let target = Management::start(&CAPM3_1_14);
    let _target_references = install(&target).run(&[]);
    let target_release = target.release(CONTROLLER).install();
    let target_guard = target_release.run(&[]);
    let moved = site.relocate(&target)?;
    source.wait_gone(&workload.cluster);
    source.wait_admitted(&Kind::NAMESPACE.named("", namespace));
    target.wait_refused(&workload.cluster);
    ok("The protection moved with the host, and nothing is left protected on the source.");
    stop(&release, guard)?;

    act("Remove the label");
    target.unprotect(&host);
    target.wait_admitted(&workload.cluster);
    moved.delete_cluster(Propagation::Background);
    ok("The Cluster can be deleted, and its hosts are deprovisioned.");
    stop(&target_release, target_guard)
}
