//! CloudNativePG. A Cluster's objects go by their owner references, and need no rule.

use std::collections::HashMap;

use super::{Context, Destruction, Doubt, External, Rule, Runs, Teardown};
use crate::{
    ClusterState,
    builtin::Builtin,
    graph::{Id, Node},
};

const GROUP: &str = "postgresql.cnpg.io";
const POLICY: &str = "/spec/databaseReclaimPolicy";

pub(super) const RULES: &[Rule] = &[Rule {
    of: (GROUP, "Database"),
    versions: &["v1"],
    finalizers: &["cnpg.io/deleteDatabase"],
    controller: Runs::Anywhere(&["cloudnative-pg", "cnpg"]),
    fields: &[POLICY, "/spec/name"],
    teardown: drop_database,
    ..Rule::PLAIN
}];

/// Each Cluster that is alone in its namespace, with the copy of the default monitoring queries
/// there. The operator deletes that ConfigMap with the last Cluster, although nothing owns it.
pub(crate) fn companions(cluster: &ClusterState) -> Vec<(Id, Id)> {
    let Some(resource) = cluster.catalog.find(GROUP, "Cluster").map(|it| it.current()) else {
        return Vec::new();
    };
    let mut only = HashMap::new();
    for node in cluster.objects().filter(|it| it.resource().same_type(resource)) {
        only.entry(node.namespace()).and_modify(|it| *it = None).or_insert(Some(node.id));
    }
    let queries = |namespace| {
        cluster.graph.named(Builtin::ConfigMap.resource(), namespace, "cnpg-default-monitoring")
    };
    only.into_iter().filter_map(|(namespace, id)| Some((id?, queries(namespace)?.id))).collect()
}

fn drop_database<'a>(
    context: &mut Context<'a>,
    database: Node<'a>,
    finalizer: &str,
    teardown: &mut Teardown,
) {
    match context.text(database, POLICY) {
        "" | "retain" => {}
        "delete" => teardown.destroys.push(Destruction::External(
            External::Database,
            vec![context.text(database, "/spec/name").into()],
        )),
        _ => teardown.doubt(finalizer, Doubt::UnknownValue(POLICY)),
    }
}
