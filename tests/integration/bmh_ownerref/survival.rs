//! The host outlives every way of deleting its machine.

use harness::metal3::{Node, controller_reference, lists_all_hosts};
use harness::{COLLECTOR, Object, Plane, Propagation, json};

use super::{install, site};

#[derive(Clone, Copy, Debug, PartialEq)]
enum Victim {
    Metal3Machine,
    Machine,
    Cluster,
}

struct Case {
    node: Node,
    victim: Victim,
    propagation: Propagation,
    strip: bool,
    blocking: bool,
}

impl Case {
    /// Each delete of each ancestor, with and without stripped finalizers, and with our reference
    /// and with CAPM3's.
    fn all(plane: &Plane, namespace: &str) -> Vec<Self> {
        let mut cases = Vec::new();
        for victim in [Victim::Metal3Machine, Victim::Machine, Victim::Cluster] {
            for propagation in
                [Propagation::Background, Propagation::Foreground, Propagation::Orphan]
            {
                for (strip, blocking) in [(false, false), (true, false), (false, true)] {
                    let name = format!("{victim:?}-{propagation:?}-{strip}-{blocking}");
                    let node = Node::create(plane, namespace, &name.to_lowercase());
                    if blocking {
                        node.set_owners(plane, &[controller_reference(&node.metal3_machine)]);
                    }
                    cases.push(Self { node, victim, propagation, strip, blocking });
                }
            }
        }
        cases
    }

    fn target(&self) -> &harness::Value {
        match self.victim {
            Victim::Metal3Machine => &self.node.metal3_machine,
            Victim::Machine => &self.node.machine,
            Victim::Cluster => &self.node.cluster,
        }
    }

    fn reaches_the_machine(&self) -> bool {
        self.victim == Victim::Metal3Machine || self.propagation != Propagation::Orphan
    }
}

/// Deletes in every case, and waits until that has come as far as the Metal3Machine.
fn delete_all(plane: &Plane, cases: &[Case]) {
    // The collector must know of the references, or it would have nothing to try.
    plane.wait_for_collector();
    cases.iter().for_each(|case| plane.delete_with(case.target(), case.propagation));
    for case in cases {
        if !case.reaches_the_machine() {
            plane.wait_gone(case.target());
            continue;
        }
        plane.wait(&case.node.metal3_machine, "it is terminating", Object::terminating);
        if case.strip {
            case.node.strip_finalizers(plane);
        }
    }
}

fn assert_all_live(plane: &Plane, namespace: &str, cases: &[Case]) {
    plane.wait_for_collector();
    for Case { node, .. } in cases {
        assert!(node.host_lives(plane), "{} is lost", node.host.title());
    }
    let mut deletes = plane.writes(COLLECTOR);
    deletes.retain(|r| {
        r.namespace == namespace && r.resource == "baremetalhosts" && r.verb == "delete"
    });
    assert!(deletes.iter().all(|delete| !delete.succeeded()), "{deletes:?}");
}

/// The machines go once their hosts are deprovisioned, and leave no reference behind.
fn deprovision_all(plane: &Plane, cases: &[Case]) {
    let deleted = || cases.iter().filter(|case| case.reaches_the_machine());
    deleted().for_each(|case| case.node.wait_unowned(plane));
    deleted().for_each(|case| case.node.set_state(plane, "available"));
    deleted().for_each(|case| plane.wait_gone(&case.node.metal3_machine));
    cases.iter().for_each(|case| plane.wait_gone(case.target()));
    cases.iter().filter(|case| !case.reaches_the_machine()).for_each(|c| c.node.wait_linked(plane));
}

#[test]
fn with_the_controller_running() {
    let (plane, namespace) = site("running");
    let release = install(&plane, &namespace, json!({}));
    let cases = Case::all(&plane, &namespace);
    let _controller = release.run(&[]);
    cases.iter().for_each(|case| case.node.wait_linked(&plane));

    delete_all(&plane, &cases);
    deprovision_all(&plane, &cases);
    assert_all_live(&plane, &namespace, &cases);

    for write in release.writes() {
        assert_eq!((&*write.verb, &*write.subresource), ("patch", ""), "{write:?}");
        let paths: Vec<_> = write.body.items("").iter().map(|op| op.text("/path")).collect();
        assert_eq!(paths[..2], ["/metadata/uid", "/metadata/resourceVersion"]);
        assert!(paths.iter().all(|path| path.starts_with("/metadata/")), "{write:?}");
    }
    let mut lists = release.requests();
    lists.retain(lists_all_hosts);
    assert_eq!(lists.len(), 1, "all hosts are listed once: {lists:?}");
}

#[test]
fn with_the_controller_stopped() {
    let (plane, namespace) = site("stopped");
    let release = install(&plane, &namespace, json!({}));
    let cases = Case::all(&plane, &namespace);
    let controller = release.run(&[]);
    cases.iter().for_each(|case| case.node.wait_linked(&plane));
    controller.kill();

    delete_all(&plane, &cases);
    // Here only the guard stands between the collector and the host. With a reference that does
    // not block it, a foreground delete may be over before the collector gets to the host.
    let exposed = |case: &&Case| match case.propagation {
        Propagation::Background => case.strip,
        Propagation::Foreground => case.strip || case.blocking,
        Propagation::Orphan => false,
    };
    for case in cases.iter().filter(exposed) {
        assert_eq!(case.node.wait_attempt(&plane).code, 403, "{}", case.node.host.title());
    }
    assert_all_live(&plane, &namespace, &cases);

    let _controller = release.run(&[]);
    deprovision_all(&plane, &cases);
    assert_all_live(&plane, &namespace, &cases);
}
