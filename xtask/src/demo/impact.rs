//! `impact` predicts the deletion of a namespace, and of a Cluster with its servers.

use harness::metal3::{self, Node};
use harness::migrator::{PLUGIN, WIDGET, at, child, gadgets, widgets};
use harness::workloads::{DELETING_CONTROLLERS, claim, with_finalizers};
use harness::{Binary, Kind, Object, Plane, Value, json};

use crate::narrate::{act, ok, say, show};

pub fn scene() {
    namespace();
    servers();
}

/// The real deletion of a namespace agrees with the prediction.
fn namespace() {
    say("Starting etcd, kube-apiserver, the garbage collector and the namespace controller.");
    let plane = Plane::start();
    plane.install(&[widgets(), gadgets()]);
    plane.start_manager(&[DELETING_CONTROLLERS]);

    say("The namespace shop holds an operator, its Widget, a claim and a Secret.");
    let [shop, _] = ["shop", "reports"].map(|name| plane.create(&Kind::NAMESPACE.named("", name)));
    plane.operator("shop", "widget-operator", "example.com");
    let store = plane.apply(
        &with_finalizers(WIDGET.named("shop", "store"), &["example.com/widget"]),
        "widget-operator",
    );
    plane.create(&claim("shop", "data"));
    plane.create(&Kind::SECRET.named("shop", "db-password"));
    say("Three ConfigMaps in the namespace reports name shop as their owner.");
    let archive = plane.create(&child("reports", "archive", &[]));
    plane.create(&child("reports", "sales", &[shop.reference()]));
    plane.create(&child("reports", "totals", &[shop.reference(), archive.reference()]));
    plane.create(&child("reports", "legacy", &[at(&shop, "v1beta1")]));

    act("Before the delete: `kubectl ownerrefs impact ns/shop`");
    let impact = |format| {
        let binary = Binary::new(PLUGIN).kubeconfig(plane.kubeconfig());
        binary.exec(&["impact", "ns/shop", "-o", format]).expect(3)
    };
    show(impact("text").stdout);
    let predicted = impact("json").json().remove(0);
    let those = |outcome: &str, waits: bool| -> Vec<Value> {
        let is_it =
            |it: &&Value| it["outcome"] == outcome && it.items("/waitsFor").is_empty() != waits;
        let named = |it: &Value| it.kind().named(it.text("/namespace"), it.text("/name"));
        predicted.items("/objects").iter().filter(is_it).map(named).collect()
    };
    let titles =
        |objects: &[Value]| objects.iter().map(Object::title).collect::<Vec<_>>().join(", ");

    act("The real delete");
    plane.delete(&shop);
    let (at_once, later) = (those("deleted", false), those("deleted", true));
    at_once.iter().for_each(|object| plane.wait_gone(object));
    ok(format!("Gone, as predicted: {}.", titles(&at_once)));
    plane.wait_for_collector();
    assert!(later.iter().all(|object| plane.exists(object)));
    ok(format!(
        "The operator is gone, and these wait for its finalizer, as predicted: {}.",
        titles(&later)
    ));

    say("Taking the finalizer off by hand.");
    plane.merge(&store, json!({"metadata": {"finalizers": null}}));
    later.iter().for_each(|object| plane.wait_gone(object));
    plane.wait_for_collector();
    let (kept, leaked) = (those("kept", false), those("leaked", false));
    assert!(
        [&kept, &leaked].iter().all(|all| !all.is_empty() && all.iter().all(|it| plane.exists(it)))
    );
    ok(format!(
        "They are gone too. {} is kept and {} has leaked, as predicted.",
        titles(&kept),
        titles(&leaked)
    ));
}

/// `impact` names the servers that the delete of a Cluster would wipe.
fn servers() {
    act("Another cluster: Cluster API and Metal3 run two servers");
    let plane = metal3::plane();
    let [fleet, operators] = ["fleet", "operators"].map(|name| plane.namespace(name));
    plane.operator(&operators, "capi-controller-manager", "cluster.x-k8s.io");
    plane.operator(&operators, "capm3-controller-manager", "infrastructure.cluster.x-k8s.io");
    let cluster = plane.create_with_status(&with_finalizers(
        metal3::cluster(&fleet, "edge"),
        &["cluster.cluster.x-k8s.io"],
    ));
    for name in ["rack-1", "rack-2"] {
        let node = Node::join(&plane, &cluster, name);
        plane.merge(&node.machine, with_finalizers(json!({}), &["machine.cluster.x-k8s.io"]));
        plane.merge(&node.metal3_machine, with_finalizers(json!({}), &[metal3::CAPM3_FINALIZER]));
    }
    say("$ kubectl ownerrefs impact cluster/edge --cascade=orphan --protect baremetalhosts");
    let arguments =
        ["impact", "cluster/edge", "-n", &fleet, "--cascade=orphan", "--protect", "baremetalhosts"];
    let answer =
        Binary::new(PLUGIN).kubeconfig(plane.kubeconfig()).exec(&arguments).expect(3).stdout;
    show(&answer);
    assert!(answer.contains("This delete wipes 2 servers."));
    ok("Orphaning would save neither server, so the gate refuses the delete.");
}
