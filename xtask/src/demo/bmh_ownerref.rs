//! A host that would not move, a host that is lost, and a host that moves and survives.

use harness::metal3::{self, CONTROLLER, Node, controller_reference};
use harness::{Object, Propagation};

use crate::narrate::{act, fault, ok, say, show};

pub fn scene() {
    let plane = metal3::plane();
    let namespace = plane.namespace("metal3");
    let [lost, first, second] =
        ["lost", "first", "second"].map(|n| Node::create(&plane, &namespace, n));

    act("Without bmh-ownerref");
    say("Three Metal3Machines each consume a BareMetalHost.");
    assert!(plane.get(&first.host).owners().is_empty());
    fault("No host has an owner, so `clusterctl move` would leave them all behind.");
    say(
        "Give one host a reference to its machine, as CAPM3 up to v1.13 did, and delete the machine.",
    );
    lost.set_owners(&plane, &[controller_reference(&lost.metal3_machine)]);
    plane.delete(&lost.metal3_machine);
    plane.wait_gone(&lost.host);
    fault("The garbage collector deleted the host: a server wiped, and gone from the inventory.");

    act("With it");
    let release = plane.release(CONTROLLER).name(CONTROLLER).install();
    say("$ bmh-ownerref plan");
    show(release.exec(&["plan"]).expect(0).stdout);
    let controller = release.run(&[]);
    first.wait_linked(&plane);
    second.wait_linked(&plane);
    ok("Each host has a reference to its machine, and each machine has our finalizer.");

    say("Delete the first machine.");
    plane.delete(&first.metal3_machine);
    first.wait_unowned(&plane);
    show(plane.wait_event(&first.metal3_machine, "WaitingForHost").text("/note"));
    say("Its host is deprovisioned.");
    first.set_state(&plane, "available");
    plane.wait_gone(&first.metal3_machine);
    plane.wait_for_collector();
    assert!(first.host_lives(&plane));
    ok("The machine is gone, and the host is available for the next one.");

    act("With the controller down");
    controller.kill();
    say("Delete the second machine in the foreground, and strip its finalizers.");
    plane.delete_with(&second.metal3_machine, Propagation::Foreground);
    second.strip_finalizers(&plane);
    assert_eq!(second.wait_attempt(&plane).code, 403);
    assert!(second.host_lives(&plane));
    ok("The garbage collector tried to delete the host, and the guard refused.");
    let _controller = release.run(&[]);
    second.wait_unowned(&plane);
    ok("The controller is back, and has taken the dead reference off.");
}
