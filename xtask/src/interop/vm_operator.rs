//! `publish-controller` as the companion of the real VM Operator, which publishes to `vcsim`.

use anyhow::{Context, Result, ensure};
use harness::managers::vm_operator::{ITEM, LIBRARY, Supervisor};
use harness::publish::{self, CONTROLLER, condition, is_complete, is_torn};
use harness::vcenter::block_on;
use harness::{Kind, Object, Value, eventually_some, json};

use super::{assert_at_rest, stop};
use crate::narrate::{act, fault, ok};

const API: &str = "vmoperator.vmware.com/v1alpha3";
const IMAGE: Kind = Kind(API, publish::IMAGE.1);

pub fn trial() -> Result<()> {
    let supervisor = Supervisor::start()?;
    let plane = &supervisor.plane;
    let namespace = &plane.namespace("publish");
    create_source_and_target(&supervisor, namespace);
    let release = plane.release(CONTROLLER).install();

    act("VM Operator publishes, and its last status patch is refused");
    let refusal = refuse_last_patch(&supervisor, "torn");
    let [torn, whole] = ["torn", "whole"].map(|name| request(&supervisor, namespace, name));
    let image = announce_item(&supervisor, &torn)?;
    let now = plane.wait(&torn, "it says that it is complete", is_complete);
    ensure!(is_torn(&now), "VM Operator wrote a whole status: {}", now["status"]);
    plane.delete(&refusal);
    plane.settle_policies();
    plane.merge(&torn, json!({"metadata": {"annotations": {"example.com/look": "again"}}}));
    let is_still_torn = || is_torn(&plane.get(&torn));
    harness::throughout(std::time::Duration::from_secs(3), "it stays half-written", is_still_torn);
    fault("The request says Complete, and VM Operator never finishes its status.");

    act("With the controller");
    let controller = release.run(&[]);
    let healed = plane.wait(&torn, "it is repaired", |now| is_complete(now) && !is_torn(now));
    ensure!(healed.text("/status/imageName") == image.name(), "{}", healed["status"]);
    ok(format!("The status is whole, and names the image {}.", image.name()));

    let image = announce_item(&supervisor, &whole)?;
    let done = plane.wait(&whole, "it is complete", |now| is_complete(now) && !is_torn(now));
    ensure!(done.text("/status/imageName") == image.name(), "{}", done["status"]);
    assert_at_rest(&release);
    ensure!(plane.get(&torn)["status"] == healed["status"], "VM Operator undid the repair");
    ok("An ordinary request completes beside it, and the controller is at rest.");

    act("Delete and uninstall");
    plane.merge(&torn, json!({"spec": {"ttlSecondsAfterFinished": 1}}));
    plane.wait_gone(&torn);
    ok("VM Operator deletes the repaired request after its TTL.");
    stop(&release, controller)?;
    plane.delete(&whole);
    plane.wait_gone(&whole);
    ok("A request can be deleted once the controller is gone.");
    Ok(())
}

/// Creates the VM `web` and the library `ovf`. The VM is paused, since the simulator has it already.
pub(super) fn create_source_and_target(
    Supervisor { plane, vcsim, .. }: &Supervisor,
    namespace: &str,
) {
    plane.create_with_status(&Kind(API, publish::VM.1).named(namespace, "web").with(json!({
        "metadata": {"annotations": {"vmoperator.vmware.com/paused": ""}},
        "spec": {
            "className": "small",
            "image": {"kind": IMAGE.1, "name": "vmi-base"},
            "network": {"disabled": true},
        },
        "status": {"uniqueID": vcsim.vm},
    })));
    plane.create_with_status(&LIBRARY.named(namespace, "ovf").with(json!({
        "spec": {"uuid": vcsim.library, "writable": true},
        "status": {"conditions": [condition("Ready")]},
    })));
}

fn request(supervisor: &Supervisor, namespace: &str, name: &str) -> Value {
    let request = publish::request(namespace, name, "web", "ovf");
    supervisor.plane.create(&request.with(json!({"apiVersion": API})))
}

/// Refuses the second of VM Operator's two patches on the request `name`. Gives the binding.
fn refuse_last_patch(Supervisor { plane, .. }: &Supervisor, name: &str) -> Value {
    let rule = json!({
        "apiGroups": ["vmoperator.vmware.com"], "apiVersions": ["*"], "operations": ["UPDATE"],
        "resources": ["virtualmachinepublishrequests/status"], "resourceNames": [name],
    });
    plane.create(&Kind::POLICY.named("", name).with(json!({"spec": {
        "matchConstraints": {"resourceRules": [rule]},
        "validations": [{"expression": "!has(object.status.imageName)"}],
    }})));
    let binding = json!({"spec": {"policyName": name, "validationActions": ["Deny"]}});
    let binding = plane.create(&Kind::POLICY_BINDING.named("", name).with(binding));
    plane.settle_policies();
    binding
}

/// Waits for a request's item in the simulator, and creates its `ContentLibraryItem`, as the image
/// registry would. Gives the image that VM Operator makes of that.
fn announce_item(Supervisor { plane, vcsim, .. }: &Supervisor, request: &Value) -> Result<Value> {
    let (namespace, name) = (request.namespace(), request.name());
    let find = || block_on(async { Ok(vcsim.client()?.find_item(&vcsim.library, name).await?) });
    let id = eventually_some("VM Operator has published the VM", || find().transpose());
    let id = id.context("cannot ask the simulator")?.id;
    plane.create_with_status(&ITEM.named(namespace, &format!("clitem-{id}")).with(json!({
        "spec": {"uuid": id},
        "status": {
            "name": name,
            "type": "OVF",
            "securityCompliance": true,
            "cached": true,
            "contentVersion": "1",
            "metadataVersion": "1",
            "contentLibraryRef": {"kind": LIBRARY.1, "name": "ovf"},
            "creationTime": jiff::Timestamp::now().strftime("%FT%TZ").to_string(),
            "conditions": [condition("Ready")],
        },
    })));
    let image = IMAGE.named(namespace, &format!("vmi-{id}"));
    Ok(plane.wait(&image, "it names its item", |it| it.text("/status/providerItemID") == id))
}
