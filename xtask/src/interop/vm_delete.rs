//! `impact` and `why` on a paused VirtualMachine, beside the real VM Operator and `vcsim`.

use std::time::Duration;

use anyhow::{Result, ensure};
use harness::managers::vm_operator::Supervisor;
use harness::migrator::PLUGIN;
use harness::{Binary, Kind, Object, json, throughout};

use super::vm_operator::create_source_and_target;
use crate::narrate::{act, ok};

const FINALIZER: &str = "vmoperator.vmware.com/virtualmachine";
const PAUSED: &str = "vmoperator.vmware.com/paused";
const KEEP: &str = "vmoperator.vmware.com.protected/skip-delete-platform-resource";

pub fn trial() -> Result<()> {
    let supervisor = Supervisor::start()?;
    let (plane, namespace) = (&supervisor.plane, &supervisor.plane.namespace("vm"));
    create_source_and_target(&supervisor, namespace);
    let machine = Kind("vmoperator.vmware.com/v1alpha3", "VirtualMachine").named(namespace, "web");
    let metadata = json!({"annotations": {KEEP: ""}, "finalizers": [FINALIZER]});
    plane.merge(&machine, json!({"metadata": metadata}));
    let ask = |arguments: &[&str]| {
        let plugin = Binary::new(PLUGIN).kubeconfig(plane.kubeconfig());
        let subject = ["virtualmachine/web", "-n", namespace, "-o=json"];
        plugin.exec(&[arguments, &subject].concat()).json().remove(0)
    };
    let is_in_vcenter = || supervisor.vcsim.find("DC0/vm/DC0_C0_RP0_VM0").is_ok();

    act("Delete a paused VirtualMachine");
    let answer = ask(&["impact"]);
    ensure!(answer["objects"][0]["outcome"] == "stuck", "no hang was announced: {answer}");
    let is_announced = answer.items("/warnings").iter().any(|it| it["reason"] == "ExternalDeleted");
    ensure!(is_announced, "the loss of the virtual machine was not announced: {answer}");
    plane.delete(&machine);
    throughout(Duration::from_secs(5), "it hangs", || plane.exists(&machine) && is_in_vcenter());
    let why = ask(&["why", "--stuck-after=1s"]);
    ensure!(why["causes"][0]["reason"] == "Paused", "`why` did not name the pause: {why}");
    ok("It hangs as announced, and `why` names the pause.");

    act("Unpause it");
    plane.merge(&machine, json!({"metadata": {"annotations": {PAUSED: null}}}));
    plane.wait_gone(&machine);
    ensure!(!is_in_vcenter(), "the virtual machine was not destroyed");
    ok(
        "The virtual machine is destroyed as announced: this version ignores the annotation that keeps it.",
    );
    Ok(())
}
