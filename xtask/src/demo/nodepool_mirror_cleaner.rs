//! A mirror outlives its NodePool; the controller removes it, and leaves a live pool's alone.

use harness::hypershift::{CONTROLLER, Fleet, Hosted};
use harness::{Object, Plane};

use crate::narrate::{act, fault, ok, say, show};

pub fn scene() {
    say("Starting a management cluster and a guest cluster.");
    let (management, guests) = (Plane::start(), Plane::start());
    let fleet = Fleet { management: &management, guests: &guests }.install();
    let hosted = fleet.host(&management.namespace("clusters"), "demo");
    let [blue, green] = ["blue", "green"].map(|name| hosted.add_pool(name));
    say("The NodePools blue and green each have a kubelet configuration, mirrored into the guest.");
    show_guest(&hosted);

    act("Without the controller");
    say("Deleting the NodePool blue. Its source goes with it.");
    hosted.remove_pool(&blue);
    assert!(guests.exists(&blue.mirror));
    fault("Its mirror stays: no owner reference reaches from one cluster into another.");
    say("Meanwhile green's source is away for a moment, as when HyperShift makes it again.");
    management.delete(&green.source);
    say("Judged by their sources alone, the two pools now look the same.");

    act("With the controller");
    let release = management.release(CONTROLLER).install();
    say("nodepool-mirror-cleaner plan --guest-route=service");
    show(release.exec(&["plan", "--guest-route=service"]).expect(0).stdout);
    say("It did not see blue deleted, so it waits in case a restore brings blue back.");
    say("Here --grace is two seconds.");
    let controller = release.run(&["--grace=2s"]);
    guests.wait_gone(&blue.mirror);
    show(management.wait_event(&hosted.cluster, "MirrorDeleted").text("/note"));
    ok("Blue's mirror is gone, and the HostedCluster has an Event that says so.");
    show(controller.wait_log(&[("reason", "PoolAlive")]).text("/message"));
    assert!(guests.exists(&green.mirror));
    ok("Green's mirror is untouched, so its nodes do not roll.");

    say("Deleting the NodePool green.");
    management.delete(&green.pool);
    guests.wait_gone(&green.mirror);
    ok("It saw that delete, so the mirror has followed at once.");
}

fn show_guest(hosted: &Hosted) {
    show(format!("openshift-config-managed: {}", hosted.config_maps().join(", ")));
}
