//! HyperShift's operator, and its command line.

use super::{Context, Destruction, External, Rule, Runs, Teardown, context::Key};
use crate::{clusterctl, graph::Node};

pub(super) const GROUP: &str = "hypershift.openshift.io";
const CLUSTER: &str = "/spec/clusterName";
const OPERATOR: Rule = Rule {
    versions: &["v1beta1"],
    finalizers: &["hypershift.openshift.io/finalizer"],
    controller: Runs::As(&["hypershift"]),
    ..Rule::PLAIN
};

pub(super) const RULES: &[Rule] = &[
    Rule { of: (GROUP, "HostedCluster"), teardown: hosted_cluster, ..OPERATOR },
    Rule { of: (GROUP, "NodePool"), fields: &[CLUSTER], teardown: node_pool, ..OPERATOR },
    // `hcp destroy cluster` sets this, and takes it off once it has destroyed the cloud's resources.
    Rule {
        of: (GROUP, "HostedCluster"),
        finalizers: &["openshift.io/destroy-cluster"],
        controller: Runs::Never,
        ..Rule::PLAIN
    },
];

fn control_plane_namespace(namespace: &str, cluster: &str) -> String {
    format!("{namespace}-{}", cluster.replace('.', "-"))
}

fn hosted_cluster<'a>(
    context: &mut Context<'a>,
    cluster: Node<'a>,
    _: &str,
    teardown: &mut Teardown,
) {
    teardown.delete_and_wait(context.find(
        (GROUP, "NodePool"),
        cluster.namespace(),
        Key::Field(CLUSTER),
        cluster.name(),
    ));
    teardown.delete_and_wait(context.get(
        ("", "Namespace"),
        "",
        &control_plane_namespace(cluster.namespace(), cluster.name()),
    ));
    teardown
        .destroys
        .push(Destruction::External(External::HostedCluster, vec![cluster.name().into()]));
}

fn node_pool<'a>(context: &mut Context<'a>, pool: Node<'a>, _: &str, teardown: &mut Teardown) {
    let namespace = control_plane_namespace(pool.namespace(), context.text(pool, CLUSTER));
    for kind in ["MachineDeployment", "MachineSet"] {
        teardown.delete_and_wait(context.get((clusterctl::GROUP, kind), &namespace, pool.name()));
    }
}
