//! A force-deleted hardware version leaves its guests behind, until they have owners.

use harness::{
    Object, Plane,
    guestoptions::*,
    vcenter::{FakeVcenter, Trouble},
};

use crate::narrate::{act, fault, ok, say, show};

const UBUNTU: &str = "ubuntu64Guest";

pub fn scene() {
    let plane = plane();
    let upstream = Upstream(&plane);

    act("VM Operator alone");
    say("Three hardware versions report Ubuntu. vmx-19 also reports DOS, and vmx-20 Solaris.");
    let oldest = upstream.version("vmx-19", &[UBUNTU, "dosGuest"]);
    let older = upstream.version("vmx-20", &[UBUNTU, "solaris10Guest"]);
    let newest = upstream.version("vmx-21", &[UBUNTU]);
    say("Somebody force-deletes vmx-19.");
    force_delete(&plane, &oldest);
    plane.wait_for_collector();
    show_guests(&plane);
    assert_eq!(entries(&plane.get(&guest("dosGuest"))), ["vmx-19"]);
    fault("DOS stays for good, and Ubuntu still claims vmx-19.");

    act("With guestoptions-gc beside it");
    let companion = plane.release(NAME).install();
    say("guestoptions-gc plan");
    show(companion.exec(&["plan"]).expect(0).stdout);
    say("A restore could still bring vmx-19 back, so it waits for --grace. Here that is a second.");
    let controller = companion.run(&["--grace=1s"]);
    wait_for_guests(&plane, &[("solaris10guest", "vmx-20"), ("ubuntu64guest", "vmx-20 vmx-21")]);
    show_guests(&plane);
    ok("The leftovers are gone, and each guest is owned by the versions that report it.");

    say("The controller is killed, and then vmx-20 is force-deleted.");
    controller.kill();
    force_delete(&plane, &older);
    plane.wait_gone(&guest("solaris10Guest"));
    ok("The garbage collector takes Solaris, and spares Ubuntu.");
    let controller = companion.run(&["--grace=1s"]);
    wait_for_guests(&plane, &[("ubuntu64guest", "vmx-21")]);
    ok("Started again, the controller prunes Ubuntu's entry for vmx-20.");
    drop(controller);

    act("Standalone, with a fake vCenter");
    let vcenter = FakeVcenter::start().expect("the fake vCenter starts");
    vcenter.report("vmx-21", &[UBUNTU, "windows11_64Guest"]);
    let owner = target(&plane, &vcenter.cluster).reference();
    plane.merge(&newest, harness::json!({"metadata": {"ownerReferences": [owner]}}));
    let release = standalone(&plane, &vcenter);
    let controller = release.run(&flags(&vcenter.args(), &["--take-over", "--refresh=1s"]));
    let both = [("ubuntu64guest", "vmx-21"), ("windows11-64guest", "vmx-21")];
    wait_for_guests(&plane, &both);
    show_guests(&plane);
    ok("It takes vmx-21 over, and makes the guests that vCenter reports.");

    say("vCenter goes down.");
    vcenter.trouble("*", Trouble::Unavailable);
    show(plane.wait_event(&newest, "QueryFailed").text("/note"));
    controller.wait_metric("kinship_notes", &[("reason", "Held")], |held| held == 2.0);
    wait_for_guests(&plane, &both);
    ok("A failed query prunes nothing.");
}

fn show_guests(plane: &Plane) {
    let row =
        |name: &str, entries: &str, owners: &str| show(format!("{name:20}{entries:23}{owners}"));
    row("GUEST", "ENTRIES", "OWNERS");
    for guest in plane.list(GUEST, "") {
        row(guest.name(), &entries(&guest).join(" "), &owners(&guest).join(" "));
    }
}
