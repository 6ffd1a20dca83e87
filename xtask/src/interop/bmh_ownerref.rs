//! A real `clusterctl move` between two control planes, there and back, in each way that hosts move.

use anyhow::Result;
use bmh_ownerref::api::MOVE_LABELS;
use harness::metal3::{self, CAPM3_FINALIZER, CONTROLLER, Node, controller_reference};
use harness::{Binary, Kind, Object, Plane, Value, json};

use crate::narrate::{act, fault, ok, say};

pub fn trial() -> Result<()> {
    let planes = [metal3::plane(), metal3::plane()];
    let clusterctl = harness::managers::cluster_api::clusterctl(&planes[0])?;
    let [here, there] = &planes;

    act("Without the controller");
    let site = Site::create(here, "bare");
    site.relocate(&clusterctl, here, there);
    let node = &site.nodes[0];
    assert!(there.find(&node.metal3_machine).is_some() && there.find(&node.host).is_none());
    fault("The machine moved, and its host stayed behind.");

    let ways = [
        ("By references", false, true),
        ("By the CRD's move labels, under --no-references", true, false),
        ("By the labels and references at once", true, true),
    ];
    for (title, labelled, references) in ways {
        act(title);
        let site = Site::create(here, "move");
        let _controllers = planes.each_ref().map(|plane| {
            if labelled {
                let labels = Value::from_iter(MOVE_LABELS.map(|label| (label, "")));
                plane.merge(&metal3::host_crd(), json!({"metadata": {"labels": labels}}));
            }
            let release = plane.release(CONTROLLER).name(CONTROLLER);
            release.values(json!({"noReferences": !references})).install().run(&[])
        });
        site.check(here, references);
        for (direction, from, to) in [("there", here, there), ("back", there, here)] {
            site.relocate(&clusterctl, from, to);
            site.check(to, references);
            site.check_left(from, to, labelled);
            ok(format!(
                "Moved {direction}: the hosts arrived, and nothing is stuck on either side."
            ));
        }
        site.check_delete(here);
        ok("After both moves, a deleted machine still leaves its host.");
    }
    Ok(())
}

/// A cluster of three nodes, whose last host has CAPM3's own reference, and a spare host.
struct Site {
    nodes: [Node; 3],
    spare: Value,
    /// The first host's BMC credentials, which it owns.
    secret: Value,
}

impl Site {
    fn create(plane: &Plane, prefix: &str) -> Self {
        let namespace = plane.namespace(prefix);
        let cluster = plane.create_with_status(&metal3::cluster(&namespace, "edge"));
        let nodes = ["a", "b", "c"].map(|name| Node::join(plane, &cluster, name));
        let finalizer = |name| json!({"metadata": {"finalizers": [name]}});
        for node in &nodes {
            plane.merge(&node.host, finalizer("baremetalhost.metal3.io"));
            plane.merge(&node.metal3_machine, finalizer(CAPM3_FINALIZER));
        }
        nodes[2].set_owners(plane, &[controller_reference(&nodes[2].metal3_machine)]);
        let spare =
            metal3::HOST.named(&namespace, "spare").with(json!({"spec": {"online": false}}));
        let owned = json!({"metadata": {"ownerReferences": [nodes[0].host.reference()]}});
        let secret = plane.create(&Kind::SECRET.named(&namespace, "bmc").with(owned));
        Self { spare: plane.create(&spare), secret, nodes }
    }

    fn relocate(&self, clusterctl: &Binary, from: &Plane, to: &Plane) {
        // A move drops each status, and the controllers that would write it again do not run here.
        for Node { cluster, machine, .. } in &self.nodes {
            from.status(cluster, cluster["status"].clone());
            from.status(machine, machine["status"].clone());
        }
        let from = format!("--kubeconfig={}", from.kubeconfig().display());
        let to = format!("--to-kubeconfig={}", to.kubeconfig().display());
        say("$ clusterctl move");
        clusterctl.exec(&["move", "-n", self.spare.namespace(), &from, &to]).expect(0);
    }

    /// Each host is on `plane`, with just the reference that it should have.
    fn check(&self, plane: &Plane, references: bool) {
        for (index, node) in self.nodes.iter().enumerate() {
            let machine = plane.get(&node.metal3_machine);
            let owners = match index {
                2 => vec![controller_reference(&machine)],
                _ => Vec::from_iter(references.then(|| machine.reference())),
            };
            let host = plane.wait(&node.host, "it has its reference", |h| h.owners() == owners);
            node.wait_held(plane, references);
            assert!(!host.terminating() && !machine.terminating());
            assert_ne!(plane.get(&node.cluster)["spec"]["paused"], true);
        }
        plane.get(&self.secret);
    }

    /// Nothing of the cluster is left on `from`. The spare host has moved only by the labels.
    fn check_left(&self, from: &Plane, to: &Plane, labelled: bool) {
        for Node { cluster, machine, metal3_machine, host } in &self.nodes {
            [cluster, machine, metal3_machine, host].into_iter().for_each(|o| from.wait_gone(o));
        }
        if labelled {
            from.wait_gone(&self.spare);
            to.get(&self.spare);
        } else {
            assert!(from.exists(&self.spare) != to.exists(&self.spare), "it stays where it was");
        }
    }

    fn check_delete(&self, plane: &Plane) {
        for node in &self.nodes {
            plane.delete(&node.metal3_machine);
            node.wait_unowned(plane);
            node.release(plane);
            let only_capm3 = |machine: &Value| machine.finalizers() == [CAPM3_FINALIZER];
            plane.wait(&node.metal3_machine, "we have let it go", only_capm3);
            node.strip_finalizers(plane);
        }
        plane.wait_for_collector();
        assert!(self.nodes.iter().all(|node| !plane.get(&node.host).terminating()));
    }
}
