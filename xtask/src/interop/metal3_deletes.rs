//! `kubectl ownerrefs delete` beside the real Cluster API, CAPM3 and baremetal-operator.

use anyhow::{Result, ensure};
use harness::managers::CAPM3_1_14;
use harness::managers::metal3::{Management, Workload};
use harness::metal3::HOST;
use harness::migrator::PLUGIN;
use harness::{Binary, Kind, Object};

use super::metal3::install;
use crate::narrate::{act, ok, show};

pub fn delete_namespace() -> Result<()> {
    let management = Management::start(&CAPM3_1_14);
    let _controller = install(&management).run(&[]);
    let workload = Workload::create(&management, 2);
    workload.add_host(&management, 3);
    workload.wait_running(&management, 2, &[]);
    let namespace = Kind::NAMESPACE.named("", &workload.namespace);
    let delete = |flags: &[&str]| {
        let plugin = Binary::new(PLUGIN).kubeconfig(management.kubeconfig());
        let output = plugin.exec(&[&["delete", "ns", namespace.name(), "--yes"], flags].concat());
        show(format!("{}{}", output.stdout, output.stderr));
        output
    };
    let hosts = management.list(HOST, namespace.name());
    let watch = management.watch(HOST, namespace.name());

    act("Delete a namespace with three provisioned hosts and a spare one");
    ensure!(delete(&[]).code == 3, "it did not refuse to wipe the servers unasked");
    ensure!(!management.get(&namespace).terminating(), "a refused delete was sent");
    ensure!(!watch.revisions().iter().any(|it| it.object.terminating()), "a host was deleted");
    ok("It refuses until the loss is accepted.");

    act("Accept the loss");
    ensure!(delete(&["--accept=HostDeprovisioned"]).code == 0, "the delete did not end well");
    ensure!(!management.exists(&namespace), "the namespace is still there");
    let (state, revisions) = ("/status/provisioning/state", watch.revisions());
    for host in hosts.iter().filter(|it| it.text(state) == "provisioned") {
        let mut states = revisions.iter().map(|it| &it.object).filter(|it| it.uid() == host.uid());
        let is_wiped = states.any(|it| it.text(state) == "deprovisioning");
        ensure!(is_wiped, "{} went without being deprovisioned", host.title());
    }
    ok("One command removed the namespace, and each used host was deprovisioned first.");
    Ok(())
}
