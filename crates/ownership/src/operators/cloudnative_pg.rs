//! CloudNativePG. A Cluster's objects go by their owner references, and need no rule.

use super::{Context, Destruction, Doubt, External, Rule, Runs, Teardown};
use crate::graph::Node;

const POLICY: &str = "/spec/databaseReclaimPolicy";

pub(super) const RULES: &[Rule] = &[Rule {
    of: ("postgresql.cnpg.io", "Database"),
    versions: &["v1"],
    finalizers: &["cnpg.io/deleteDatabase"],
    controller: Runs::Anywhere(&["cloudnative-pg", "cnpg"]),
    fields: &[POLICY, "/spec/name"],
    teardown: drop_database,
    recreates: None,
}];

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
