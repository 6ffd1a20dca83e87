//! HyperShift's operator, and its command line.

use super::{Context, Destruction, External, Rule, Runs, Teardown, context::Key};
use crate::{builtin::Builtin, clusterctl, graph::Node};

pub(super) const GROUP: &str = "hypershift.openshift.io";
const CLUSTER: &str = "/spec/clusterName";
const INFRA_ID: &str = "/spec/infraID";
/// The annotation and the label that name an object's NodePool.
pub(super) const NODE_POOL: &str = "hypershift.openshift.io/nodePool";
pub(super) const KEEPS_NAMESPACE: &str =
    "hypershift.openshift.io/skip-delete-hosted-controlplane-namespace";
const OPERATOR: Rule = Rule {
    versions: &["v1beta1"],
    finalizers: &["hypershift.openshift.io/finalizer"],
    controller: Runs::As(&["hypershift"]),
    ..Rule::PLAIN
};

pub(super) const RULES: &[Rule] = &[
    Rule {
        of: (GROUP, "HostedCluster"),
        fields: &[INFRA_ID],
        teardown: hosted_cluster,
        ..OPERATOR
    },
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

/// The control plane's namespace goes last, because the controllers of the machines run in it.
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
    let namespace = control_plane_namespace(cluster.namespace(), cluster.name());
    let infra_id = context.text(cluster, INFRA_ID);
    teardown.delete_and_wait(context.get((clusterctl::GROUP, "Cluster"), &namespace, infra_id));
    let plane = context.get((GROUP, "HostedControlPlane"), &namespace, cluster.name());
    teardown.then_delete_and_wait(plane);
    if context.annotation(cluster, KEEPS_NAMESPACE) != Some("true") {
        teardown.then_delete_and_wait(context.get(("", "Namespace"), "", &namespace));
    }
    teardown
        .destroys
        .push(Destruction::External(External::HostedCluster, vec![cluster.name().into()]));
}

fn node_pool<'a>(context: &mut Context<'a>, pool: Node<'a>, _: &str, teardown: &mut Teardown) {
    let namespace = control_plane_namespace(pool.namespace(), context.text(pool, CLUSTER));
    for kind in ["MachineDeployment", "MachineSet", "MachineHealthCheck"] {
        teardown.delete_and_wait(context.get((clusterctl::GROUP, kind), &namespace, pool.name()));
    }
    let maps = context.find(("", "ConfigMap"), &namespace, Key::Label(NODE_POOL), pool.name());
    let annotated = context.annotated(NODE_POOL, &pool.key().to_string(), &[&namespace]);
    let annotated = annotated.iter().filter(|it| {
        Builtin::Secret.is(it.resource()) || it.resource().kind.ends_with("MachineTemplate")
    });
    teardown.deletes.extend(maps.iter().chain(annotated).map(|it| it.id));
}
